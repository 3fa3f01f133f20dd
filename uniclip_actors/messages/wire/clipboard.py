"""Deliveries of clips, and reports of the active clipboard."""

from typing import Annotated

from msgspec import Meta

from uniclip_actors.messages.base import Message, Wire
from uniclip_actors.messages.operations.clipboard import DeliveryState
from uniclip_actors.messages.values import (
    CLIP_BYTES_MAX,
    FORMATS_MAX,
    Capture,
    Id,
    Kind,
    Milliseconds,
    Mime,
    Snapshot,
)
from uniclip_actors.messages.wire.channel import Channel, Right

INLINE_BYTES_MAX = 2 << 20
"""Larger clips travel on a stream of their own, so that text never waits behind them."""


class Activation(Message, frozen=True):
    """A value of the active clipboard. It is passed on unaltered."""

    space: Id
    at_ms: Milliseconds
    by: Id
    audience: Annotated[tuple[Id, ...], Meta(max_length=256)]
    capture: Capture
    kind: Kind
    explicit: bool = False
    """Files that were sent, and not just copied: they are fetched whatever their size."""
    local: bool = False
    """The user kept it on its device. In a space of one, the audience alone cannot say so."""

    @property
    def stamp(self) -> tuple[int, str]:
        return self.at_ms, self.by


class Format(Message, frozen=True):
    mime: Mime
    size: Annotated[int, Meta(ge=0, le=CLIP_BYTES_MAX)]


class Outline(Message, frozen=True):
    """Stands for content that is too large to go inline."""

    formats: Annotated[tuple[Format, ...], Meta(max_length=FORMATS_MAX)]


class Offer(Wire, frozen=True):
    """Delivers a clip, or answers a `Pull`. The receiver answers with a `Receipt`."""

    activation: Activation
    content: Snapshot | Outline
    sent_at_ms: Milliseconds
    live: bool = False
    """It was copied just now, so it is the newest whatever the two clocks say."""
    store_only: bool = False
    """It is a missed copy, for history alone."""


class Fetch(Wire, frozen=True):
    """Asks for the content of an outlined offer, on this stream."""

    capture_id: Id
    stream_id: Id


class Receipt(Wire, frozen=True):
    capture_id: Id
    state: DeliveryState


class Greeting(Wire, frozen=True):
    """Opens a content session. The receiver then sends what it owes, and a `Report`."""

    sent_at_ms: Milliseconds
    wants_missed: bool
    wants_greeting: bool = False
    """The sender's settings changed, so both catch up again."""


class Report(Wire, frozen=True):
    """Says what is active on the sender."""

    activation: Activation
    sent_at_ms: Milliseconds


class Pull(Wire, frozen=True):
    """Asks for an offer of what was reported."""

    capture_id: Id


ClipboardWire = Offer | Fetch | Receipt | Greeting | Report | Pull
CHANNELS = (
    Channel(20, Right.CONTENT, INLINE_BYTES_MAX + (512 << 10), Offer | Fetch | Receipt),
    Channel(21, Right.CONTENT, 96 << 10, Greeting | Report | Pull),
)
