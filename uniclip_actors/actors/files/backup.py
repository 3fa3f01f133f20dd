"""File transfer's section of a backup: for each copy, its manifest, its chunks and an end mark."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import groupby
from operator import itemgetter

from uniclip_actors.actors.files.content import Content, Places
from uniclip_actors.actors.files.copying import as_clip
from uniclip_actors.actors.files.layout import CHUNK_BYTES
from uniclip_actors.crypto.identity import content_digest
from uniclip_actors.messages.base import Message
from uniclip_actors.messages.errors import INTERRUPTED, EngineError, ProtocolError

_MANIFEST, _CHUNK, _END = b"mce"


class BackupRead(Message, frozen=True):
    token: str
    contents: tuple[Content, ...]


def records(contents: Iterable[Content]) -> Iterator[bytes]:
    for content in contents:
        for start in range(0, len(content.encoded), CHUNK_BYTES):
            yield bytes([_MANIFEST]) + content.encoded[start : start + CHUNK_BYTES]
        with suppress(EngineError):  # Content that is lost here stays lost, and the rest is saved.
            for data in content.read(content.layout.chunks):
                yield bytes([_CHUNK]) + data
        yield bytes([_END])


def restore(places: Places, section: Iterator[bytes]) -> Iterator[Content]:
    """Seals each copy that is whole."""
    content = None
    for kind, run in groupby(section, itemgetter(0)):
        payloads = (memoryview(record)[1:] for record in run)
        if kind == _MANIFEST:
            encoded = b"".join(payloads)
            content = Content(places, content_digest(as_clip(encoded)), encoded)
        elif content:
            with suppress(ProtocolError):
                if not content.is_sealed():
                    content.seal_from(_whole(places, content, payloads if kind == _CHUNK else ()))
                yield content
            content = None


def _whole(places: Places, content: Content, chunks: Iterable[memoryview]) -> Iterator[memoryview]:
    size = 0
    for chunk in chunks:
        if places.ending():
            raise EngineError(INTERRUPTED)
        size += len(chunk)
        yield chunk
    if size != content.layout.size:
        raise ProtocolError("part of a copy is missing")
