"""Saving clips and reading them back."""

from uniclip_actors.messages.base import Address, Message
from uniclip_actors.messages.errors import Failure
from uniclip_actors.messages.operations.clipboard import Unavailable
from uniclip_actors.messages.values import Clip


class ClipSaved(Message, frozen=True):
    """The entry is durable, and any later search will see it."""

    token: str
    entry_id: str
    duplicate: bool


class ClipNotSaved(Message, frozen=True):
    token: str
    failure: Failure


class SaveClip(Message, frozen=True):
    """Adds an entry, or moves up the one with the same digest. Entries keep the order of asking.

    Repeating a capture that is already saved changes nothing.
    """

    token: str
    clip: Clip
    reply_to: Address[ClipSaved | ClipNotSaved]


class ClipLoaded(Message, frozen=True):
    token: str
    entry_id: str
    clip: Clip
    """With the entry's latest capture."""
    copied_here: bool
    """Any of its captures was made on this device."""


class ClipMissing(Message, frozen=True):
    token: str
    reason: Unavailable


class LoadClip(Message, frozen=True):
    token: str
    which: str | bytes
    """An entry id, or a content digest."""
    reply_to: Address[ClipLoaded | ClipMissing]


HistoryMail = SaveClip | LoadClip
HISTORY: Address[HistoryMail] = Address("history")
