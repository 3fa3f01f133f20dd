"""The rendezvous protocol. The server passes a request to whoever listens for its name, and the
reply back. Names are opaque and bodies are sealed, so it learns nothing but who talks to whom.
"""

from typing import Annotated

from msgspec import Meta

from uniclip_actors.messages.base import Message
from uniclip_actors.messages.values import Key

HEALTH_PATH = "/health"
LISTEN_PATH = "/v1/listen"
CALL_PATH = "/v1/call/"
"""Followed by the name, in hex."""

BODY_BYTES_MAX = 16 << 10
MESSAGE_BYTES_MAX = BODY_BYTES_MAX + 256
NAMES_MAX = 16
REPLY_S_MAX = 10.0
HEARTBEAT_S = 30.0

Body = Annotated[bytes, Meta(max_length=BODY_BYTES_MAX)]


class Listen(Message, frozen=True):
    """From a device: all the names that it answers to."""

    names: Annotated[tuple[Key, ...], Meta(max_length=NAMES_MAX)]


class Ring(Message, frozen=True):
    """To a device: a request for one of its names."""

    call: Key
    name: Key
    body: Body


class Reply(Message, frozen=True):
    call: Key
    body: Body
    """Empty to refuse, which the caller cannot tell from there being no such name."""
