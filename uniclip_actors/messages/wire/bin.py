"""Retracting copies from other members."""

from typing import Annotated

from msgspec import Meta

from uniclip_actors.messages.base import Wire
from uniclip_actors.messages.values import Id
from uniclip_actors.messages.wire.channel import Channel, Right

CAPTURES_MAX = 1000

CaptureIds = Annotated[tuple[Id, ...], Meta(min_length=1, max_length=CAPTURES_MAX)]


class Retract(Wire, frozen=True):
    """Names acts of copying, never content. It is repeated until `Retracted` answers it."""

    capture_ids: CaptureIds


class Retracted(Wire, frozen=True):
    capture_ids: CaptureIds


BinWire = Retract | Retracted
CHANNELS = (Channel(40, Right.CONTENT, 128 << 10, BinWire),)
