"""Creating, joining, locking and resetting a space, and its settings."""

from typing import Annotated, Any

from msgspec import Meta

from uniclip_actors.messages.base import Message, Operation
from uniclip_actors.messages.errors import Category, EngineError, Failure
from uniclip_actors.messages.operations.admission import JoinSpace
from uniclip_actors.messages.settings import MemberPreferences
from uniclip_actors.messages.values import DeviceName, Id, Kind, Passphrase

WRONG_PASSPHRASE = Failure(
    "wrong_passphrase", Category.UNAUTHORIZED, "That is not this device's passphrase; try again."
)
PASSPHRASE_NEEDED = Failure(
    "passphrase_needed",
    Category.UNAUTHORIZED,
    "The keyring is closed or holds no key for this device; unlock with the passphrase.",
)
PASSPHRASE_TOO_SHORT = Failure(
    "passphrase_too_short",
    Category.INVALID_INPUT,
    "A new passphrase needs at least 8 characters; a few random words make a good one.",
)
ALREADY_IN_SPACE = Failure(
    "already_in_space",
    Category.CONFLICT,
    "This device is already in a space; invite others to it, or reset to start a new one.",
)
UNKNOWN_SETTING = Failure(
    "unknown_setting",
    Category.INVALID_INPUT,
    "There is no such setting; list them to see the keys.",
)
INVALID_SETTING = Failure(
    "invalid_setting",
    Category.INVALID_INPUT,
    "That value has the wrong type or range for the setting; nothing was changed.",
)


def check_new_passphrase(passphrase: str) -> None:
    """Whoever has the disk or a backup can guess at it without limit."""
    if len(passphrase) < 8:
        raise EngineError(PASSPHRASE_TOO_SHORT)


class SpaceReady(Message, frozen=True):
    space_id: str
    device_id: str


class CreateSpace(Operation[SpaceReady], frozen=True):
    device_name: DeviceName
    passphrase: Passphrase


class Unlock(Operation[None], frozen=True):
    passphrase: Passphrase | None = None
    """With none, the key comes from the host's secure storage."""


class Lock(Operation[None], frozen=True):
    """Stops all work and drops the keys."""


class ChangePassphrase(Operation[None], frozen=True):
    """Sets the passphrase that unlocks this device and admits the devices that it sponsors."""

    new: Passphrase
    current: Passphrase | None = None
    """With none, the host's secure storage must hold this device's key."""


class ResetSpace(Operation[SpaceReady], frozen=True):
    """Leaves the space and starts one with this device alone. History and settings stay."""


class FactoryReset(Operation[None], frozen=True):
    """Destroys the keys and all data. It needs no passphrase, so that a lost one is no dead end."""


class DeriveKey(Operation[bytes], frozen=True):
    """Gives a host 32 secret bytes to seal its own data with, the same until a factory reset."""

    purpose: Annotated[str, Meta(max_length=64)]


class QuerySettings(Operation[dict[str, Any]], frozen=True):
    """Gives every setting by its dotted key."""


class UpdateSettings(Operation[dict[str, Any]], frozen=True):
    """Changes settings by their dotted keys, all or none, and gives every setting."""

    changes: Annotated[dict[str, Any], Meta(max_length=256)]


class SetMemberPreferences(Operation[MemberPreferences], frozen=True):
    """Sets the kinds that go to a member and are taken from it. None keeps what is set."""

    device: Id
    send: tuple[Kind, ...] | None = None
    receive: tuple[Kind, ...] | None = None


SpaceOperation = (
    CreateSpace
    | JoinSpace
    | Unlock
    | Lock
    | ChangePassphrase
    | ResetSpace
    | FactoryReset
    | DeriveKey
    | QuerySettings
    | UpdateSettings
    | SetMemberPreferences
)
