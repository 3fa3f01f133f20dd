"""A channel is a set of messages with one size limit and one rule for who may use it."""

from enum import Enum, auto

from uniclip_actors.messages.base import Message


class Right(Enum):
    ANYONE = auto()
    """Strangers too, within their small allowance."""
    KNOWN = auto()
    """Any device in the roster, even a removed or diverged one."""
    CONTENT = auto()
    """Only inside a content session, sealed under the epoch's key."""


class Channel(Message, frozen=True):
    number: int
    """0-9 links and presence, 10-19 admission and membership, 20-29 clipboard, 30-39 files,
    40-49 the bin, 50-59 the workspace."""
    right: Right
    bytes_max: int
    messages: object
    """A union of `Wire` types."""
