"""Between PNG and the bitmaps that older macOS and Windows applications insist on."""

from io import BytesIO

from PIL import Image

DIB_PIXELS_MAX = 40_000_000
"""More than an 8K screen has. A picture of a few KiB may unfold to gigabytes."""
_UNREADABLE = (OSError, ValueError, SyntaxError, Image.DecompressionBombError)
_FROM_PEERS = ("PNG", "JPEG", "GIF", "BMP", "TIFF", "WEBP")  # Pillow's other readers stay unused.


def to_png(data: bytes, kind: str) -> bytes:
    """`kind` is `DIB` or `TIFF`. A damaged picture gives nothing."""
    out = BytesIO()
    try:
        picture = Image.open(BytesIO(data), formats=[kind])
        mode = "RGBA" if picture.has_transparency_data else "RGB"
        picture.convert(mode).save(out, "PNG", compress_level=1)
    except _UNREADABLE:
        return b""
    return out.getvalue()


def to_dib(data: bytes) -> bytes:
    """On white, because most readers of a DIB ignore alpha. A damaged picture gives nothing."""
    out = BytesIO()
    try:
        packed = Image.open(BytesIO(data), formats=_FROM_PEERS)
        if packed.width * packed.height > DIB_PIXELS_MAX:
            return b""
        picture = packed.convert("RGBA")
        paper = Image.new("RGB", picture.size, "white")
        paper.paste(picture, mask=picture)
        paper.save(out, "DIB")
    except _UNREADABLE:
        return b""
    return out.getvalue()
