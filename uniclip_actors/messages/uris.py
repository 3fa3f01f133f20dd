"""`text/uri-list`, the form in which files stand on a clipboard (RFC 2483)."""

from collections.abc import Iterable

from uniclip_actors.messages.values import URI_LIST, Representation, Snapshot


def uri_lines(uri_list: bytes) -> list[bytes]:
    """Applications end lines in either way, and some end the list with a NUL."""
    lines = uri_list.rstrip(b"\0").removeprefix(b"\xef\xbb\xbf").splitlines()
    return [line for line in lines if line.strip() and not line.startswith(b"#")]


def read_uris(uri_list: bytes) -> list[str]:
    return [line.decode(errors="surrogateescape") for line in uri_lines(uri_list)]


def pasteable(uris: Iterable[str]) -> Snapshot:
    uri_list = "".join(f"{uri}\r\n" for uri in uris).encode()
    return Snapshot((Representation(URI_LIST, uri_list),))
