"""Fetching the content of a copy of files. The receiver asks, of any member that may have it."""

from typing import Annotated

from msgspec import Meta

from uniclip_actors.messages.base import Wire
from uniclip_actors.messages.values import Digest, Id
from uniclip_actors.messages.wire.channel import Channel, Right

RANGES_MAX = 256

_Chunk = Annotated[int, Meta(ge=0, le=1 << 32)]
_Code = Annotated[str, Meta(max_length=64)]


class WantChunks(Wire, frozen=True):
    """The answer is their bytes, in order, on the stream, or `ChunksRefused`."""

    digest: Digest
    proof: Digest
    """Shows that the asker holds the manifest, and so was meant to have the files."""
    cause: Id
    """The capture that brought the manifest, or the attempt itself if a user asked."""
    stream_id: Id
    ranges: Annotated[tuple[tuple[_Chunk, _Chunk], ...], Meta(min_length=1, max_length=RANGES_MAX)]
    hashes_only: bool = False
    """The asker may hold the bytes already, so it wants the BLAKE3 hash of each chunk instead."""


class ChunksRefused(Wire, frozen=True):
    stream_id: Id
    code: _Code


class StopReceiving(Wire, frozen=True):
    """The sender's user cancelled."""

    digest: Digest


class StopServing(Wire, frozen=True):
    """The transfer to `device` was cancelled, so nobody is to pass these files on to it."""

    digest: Digest
    cause: Id
    device: Id


class ReceivingEnded(Wire, frozen=True):
    digest: Digest
    cause: Id
    code: _Code | None
    """That of a failure."""


class AskOutcome(Wire, frozen=True):
    """Asks for a `ReceivingEnded` that a lost link may have swallowed."""

    digest: Digest
    cause: Id


FilesWire = WantChunks | ChunksRefused | StopReceiving | StopServing | ReceivingEnded | AskOutcome
CHANNELS = (Channel(30, Right.CONTENT, 8 << 10, FilesWire),)
