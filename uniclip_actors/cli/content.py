"""Content on its way in from an argument or a pipe, and out to standard output."""

import os
import sys

from uniclip_actors.cli import core
from uniclip_actors.messages.values import PNG, TEXT, Representation, Snapshot

_SIGNATURES = {b"\x89PNG\r\n\x1a\n": PNG, b"\xff\xd8\xff": "image/jpeg"}
"""Neither start is valid UTF-8, so no text is mistaken for a picture."""


def mime_type(text: str) -> str:
    """An option's `type`."""
    if not (1 <= len(text) <= 255 and text.isprintable()):
        raise ValueError("write it as a MIME type, such as text/html.")
    plain = text.lower().replace(" ", "") in (TEXT, f"{TEXT};charset=utf-8", "utf8_string")
    return TEXT if plain else text


def given(text: str | None, mime: str | None, bytes_max: int) -> Representation:
    """The argument, or else standard input, of which it reads one byte past the limit at most."""
    if text is not None:
        data = os.fsencode(text)
    else:
        if core.interactive():
            core.warn("Type the text, then Ctrl-D.")
        data = sys.stdin.buffer.read(bytes_max + 1) if sys.stdin else b""
    mime = mime or next((m for start, m in _SIGNATURES.items() if data.startswith(start)), TEXT)
    return Representation(mime, data)


def write_format(snapshot: Snapshot, mime: str | None) -> None:
    """By default its text, or else its picture."""
    offered = [each.mime for each in snapshot.representations]
    mime = mime or min(offered, key=lambda each: (each != TEXT, each != PNG))
    if (data := snapshot.get(mime)) is None:
        raise core.Failed(f"It has no {mime}, only {core.safe(', '.join(offered))}.")
    core.write_content(data, is_text=mime.startswith("text/"))
