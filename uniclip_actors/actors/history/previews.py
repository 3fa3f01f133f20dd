"""What stands for an entry in a list: a line of text, or a small picture."""

import html
import re
from io import BytesIO

from uniclip_actors.messages.entries import PREVIEW_CHARACTERS_MAX
from uniclip_actors.messages.errors import ProtocolError
from uniclip_actors.messages.manifest import read_manifest
from uniclip_actors.messages.operations.clipboard import Unavailable
from uniclip_actors.messages.operations.history import Thumbnail
from uniclip_actors.messages.values import FILES, HTML, RTF, TEXT, Snapshot

_HTML_BYTES_READ = 16 << 10
_UNESCAPED_MAX = 4000
"""Fewer than the digits of a character reference at which `html.unescape` raises."""
_MARKUP = re.compile(r"<(style|script|head)\b.*?(?:</\1>|\Z)|<[^<>]*>?", re.DOTALL | re.IGNORECASE)
_PIXELS_MAX = 80_000_000
_SIDE_MAX = 1 << 17
"""Resizing takes some fifty bytes for each pixel of a side, however thin the picture is."""
_IMAGE_FORMATS = ("PNG", "JPEG", "GIF", "WEBP", "BMP", "DIB", "TIFF")
"""Pictures come from other devices, so Pillow's rarer decoders stay out of reach."""


def describe(snapshot: Snapshot) -> tuple[str, int]:
    """Gives a clip's preview and its size."""
    if (data := snapshot.get(FILES)) is not None:
        try:
            manifest = read_manifest(data)
        except ProtocolError:
            return f"[{FILES}]", snapshot.size
        return ", ".join(manifest.top_names)[:PREVIEW_CHARACTERS_MAX], manifest.size
    mime = main_format([each.mime for each in snapshot.representations])
    data = snapshot.get(mime) or b""
    if mime == HTML:
        words = _MARKUP.sub(" ", data[:_HTML_BYTES_READ].decode(errors="replace")).split()
        preview = html.unescape(" ".join(words)[:_UNESCAPED_MAX]) or f"[{mime}]"
    elif mime.startswith("text/") and mime != RTF:
        preview = data[: 4 * PREVIEW_CHARACTERS_MAX].decode(errors="replace")
    else:
        preview = f"[{mime}]"
    return preview[:PREVIEW_CHARACTERS_MAX], snapshot.size


def main_format(mimes: list[str]) -> str:
    """The format that previews and exports: plain text, a picture, HTML, other text, the first."""
    order = (TEXT, "image/", HTML, "text/", "")
    return next((mime for start in order for mime in mimes if mime.startswith(start)), "")


def thumbnail(data: bytes, side: int) -> Thumbnail | Unavailable:
    from PIL import Image, ImageOps

    try:
        with Image.open(BytesIO(data), formats=_IMAGE_FORMATS) as image:
            width, height = image.size
            if width * height > _PIXELS_MAX or max(width, height) > _SIDE_MAX:
                return Unavailable.NOT_APPLICABLE
            image.thumbnail((side, side))
            ImageOps.exif_transpose(image).convert("RGBA").save(png := BytesIO(), "PNG")
    except Exception:  # Pillow raises whatever a malformed file leads to, even AttributeError.
        return Unavailable.NOT_APPLICABLE
    return Thumbnail(png.getvalue(), width, height)
