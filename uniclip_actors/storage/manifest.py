"""The one file that names a profile's live generations and holds its wrapped keys.

    "UCAM" | format (2) | MessagePack | BLAKE3 of all that (32)

The checksum tells a damaged file from a wrong passphrase.
"""

import shutil
from pathlib import Path

from blake3 import blake3

from uniclip_actors.messages.base import Message
from uniclip_actors.messages.codec import decode, encode
from uniclip_actors.messages.errors import MANIFEST_DAMAGED, NEWER_FORMAT, EngineError
from uniclip_actors.runtime.ports import Disk
from uniclip_actors.storage import upgrade
from uniclip_actors.storage.durable import flush_folder, replace_file

_NAME = "manifest"
_DESTROYED = "destroyed"
"""An empty file that says, until the generations are gone too, that the manifest is not lost."""
_MAGIC = b"UCAM"


class Manifest(Message, frozen=True):
    format: int
    device_id: str
    keyslot: bytes
    """The master key under the passphrase."""
    keyring_slot: bytes
    """The master key under a key that lives in the host's secure storage, if it has any."""
    data: str
    control: str | None
    space_id: str | None
    provisional: bool
    """Made for a join whose passphrase nobody has confirmed yet."""
    sealed: bytes
    """The vault, the space's secrets and the settings, under the master key."""

    def data_folder(self, root: Path) -> Path:
        return root / f"data-{self.data}-v{self.format}"

    def control_folder(self, root: Path) -> Path:
        return root / f"control-{self.control}-v{self.format}"


def read_manifest(root: Path) -> Manifest | None:
    try:
        stored = (root / _NAME).read_bytes()
    except FileNotFoundError:
        # Taking this for a new profile would sweep away what a copy of the manifest still opens.
        if any(root.glob("control-*")) and not (root / _DESTROYED).exists():
            raise EngineError(MANIFEST_DAMAGED) from None
        return None
    if not stored.startswith(_MAGIC) or blake3(stored[:-32]).digest() != stored[-32:]:
        raise EngineError(MANIFEST_DAMAGED)
    if int.from_bytes(stored[4:6]) > upgrade.current_format():
        raise EngineError(NEWER_FORMAT)
    return decode(stored[6:-32], Manifest)


def replace_manifest(disk: Disk, root: Path, manifest: Manifest) -> None:
    body = _MAGIC + manifest.format.to_bytes(2) + encode(manifest)
    replace_file(disk, root / _NAME, [body, blake3(body).digest()])


def destroy_manifest(disk: Disk, root: Path) -> None:
    """With the manifest go the keys, so whatever a crash leaves after this is unreadable."""
    (root / _DESTROYED).touch(0o600)
    with disk.commit():
        (root / _NAME).unlink(missing_ok=True)
        flush_folder(disk, root)


def remove_dead_generations(root: Path, manifest: Manifest | None) -> None:
    live = (manifest.data_folder(root), manifest.control_folder(root)) if manifest else ()
    for folder in (*root.glob("data-*"), *root.glob("control-*")):
        if folder not in live:
            shutil.rmtree(folder, ignore_errors=True)
    if manifest or not any(root.glob("control-*")):
        (root / _DESTROYED).unlink(missing_ok=True)
