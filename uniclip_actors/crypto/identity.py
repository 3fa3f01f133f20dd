"""Names that follow from what they name."""

from blake3 import blake3

from uniclip_actors.messages.values import Snapshot


def device_id(link_public_key: bytes) -> str:
    """A Noise handshake therefore proves which device is at the other end."""
    return blake3(link_public_key, derive_key_context="uniclip device id").hexdigest(16)


def content_digest(snapshot: Snapshot) -> bytes:
    """Covers every format, in whatever order a clipboard lists them."""
    hasher = blake3(derive_key_context="uniclip content digest")
    for each in sorted(snapshot.representations, key=lambda each: each.mime):
        mime = each.mime.encode()
        hasher.update(len(mime).to_bytes(2) + mime + len(each.data).to_bytes(8))
        hasher.update(each.data)
    return hasher.digest()
