"""What a clipboard holds."""

from enum import StrEnum
from typing import Annotated

from msgspec import Meta

from uniclip_actors.messages.base import Message

CLIP_BYTES_MAX = 256 << 20
"""All formats of one clip together."""
FORMATS_MAX = 256

TEXT = "text/plain"
"""Plain text is UTF-8 and has this one name, whatever the system calls it."""
HTML = "text/html"
RTF = "text/rtf"
PNG = "image/png"
URI_LIST = "text/uri-list"
FILES = "application/x-uniclip-files"
"""A manifest of files, which stands for them in history and between devices."""

Id = Annotated[str, Meta(min_length=1, max_length=64)]
"""Names a device, a space, an entry or an operation. Ids are lower-case hex."""
Key = Annotated[bytes, Meta(min_length=32, max_length=32)]
Digest = Key
DeviceName = Annotated[str, Meta(min_length=1, max_length=64)]
Passphrase = Annotated[str, Meta(min_length=1, max_length=1024)]
Mime = Annotated[str, Meta(min_length=1, max_length=255)]
Milliseconds = Annotated[int, Meta(ge=0, le=1 << 62)]


class Kind(StrEnum):
    TEXT = "text"
    RICH_TEXT = "rich_text"
    IMAGE = "image"
    FILE = "file"
    OTHER = "other"


class Representation(Message, frozen=True):
    """One format of a clip, byte for byte."""

    mime: Mime
    data: bytes


class Snapshot(Message, frozen=True):
    """Every format that a clipboard offers at one moment. With none, the clipboard is empty."""

    representations: Annotated[tuple[Representation, ...], Meta(max_length=FORMATS_MAX)] = ()
    secret: bool = False
    """A password manager marked it, so it is neither stored nor sent."""
    source: str | None = None
    """The application that it came from, where the system says."""

    def get(self, mime: str) -> bytes | None:
        return next((each.data for each in self.representations if each.mime == mime), None)

    @property
    def size(self) -> int:
        return sum(len(each.data) for each in self.representations)

    @property
    def kind(self) -> Kind:
        """What the user copied. Text beside a picture of it, as from a spreadsheet, is text."""
        mimes = [each.mime for each in self.representations]
        if FILES in mimes:
            return Kind.FILE
        if TEXT not in mimes and any(mime.startswith("image/") for mime in mimes):
            return Kind.IMAGE
        if HTML in mimes or RTF in mimes:
            return Kind.RICH_TEXT
        return Kind.TEXT if any(mime.startswith("text/") for mime in mimes) else Kind.OTHER


class Capture(Message, frozen=True):
    """One act of copying. Its id is the same on every device that receives it."""

    id: Id
    origin: Id
    at_ms: Milliseconds
    digest: Digest


class Clip(Message, frozen=True):
    capture: Capture
    snapshot: Snapshot
