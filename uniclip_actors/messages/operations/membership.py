"""The devices of a space, and the decisions that removals and forks ask of the user."""

from enum import StrEnum
from typing import Annotated

from msgspec import Meta

from uniclip_actors.messages.base import Message, Operation
from uniclip_actors.messages.errors import Category, Failure
from uniclip_actors.messages.values import DeviceName, Id

UNKNOWN_DEVICE = Failure(
    "unknown_device", Category.NOT_FOUND, "No member has that id; list the devices to find it."
)
CANNOT_REMOVE_SELF = Failure(
    "cannot_remove_self",
    Category.INVALID_INPUT,
    "A device cannot remove itself; remove it from another device, or reset this one.",
)
DECISION_FIRST = Failure(
    "decision_first",
    Category.INVALID_STATE,
    "A removal or a change of group is unfinished on this device; see its choices first.",
)
NOT_A_MEMBER = Failure(
    "not_a_member",
    Category.INVALID_STATE,
    "This device was removed from its space; join again with a new invitation, or reset.",
)


class MemberState(StrEnum):
    ACTIVE = "Active"
    REMOVED = "Removed"


class Relation(StrEnum):
    """How a peer's history stands to this device's."""

    UNKNOWN = "Unknown"
    CONSISTENT = "Consistent"
    PENDING_REMOVAL_DECISION = "PendingRemovalDecision"
    DIVERGED = "Diverged"
    INVALID = "Invalid"
    INCOMPATIBLE = "Incompatible"


class Device(Message, frozen=True):
    id: str
    name: str
    online: bool
    membership: MemberState
    relation: Relation
    path: str | None
    """`tcp`, `webrtc` or `relay`, while it is linked."""
    local: bool
    paused: bool
    """No content flows with it until a removal is decided."""


class ListDevices(Operation[tuple[Device, ...]], frozen=True):
    """Gives this device, the other members, and then those that were removed."""


class RenameDevice(Operation[None], frozen=True):
    """Renames this device. Each device signs its own name."""

    name: DeviceName


class DeviceRemoved(Message, frozen=True):
    undecided: tuple[str, ...]
    """The members that have yet to accept the removal."""


class RemoveDevice(Operation[DeviceRemoved], frozen=True):
    """Applies here at once. Each other member pauses the device, and asks its user."""

    device: Id


class ChoiceKind(StrEnum):
    REMOVAL = "removal"
    CONFLICT = "conflict"


class ChoiceOption(StrEnum):
    ACCEPT = "accept"
    REJECT = "reject"
    KEEP = "keep"
    SWITCH = "switch"


class Consequence(Message, frozen=True):
    members: tuple[str, ...]
    """The ids of the devices in the group that this option leads to."""
    complete: bool
    """False where no member of that group is linked to vouch that the list is its latest."""
    explanation: str


class Choice(Message, frozen=True):
    id: str
    kind: ChoiceKind
    summary: str
    options: tuple[ChoiceOption, ...]
    consequences: dict[ChoiceOption, Consequence]
    waiting: bool
    """False once the user has answered, where the answer can still be changed."""
    same_devices: bool = False
    recommended: ChoiceOption | None = None
    """Where both branches keep the same devices, each device recommends the same branch."""


class DeviceGroupChoices(Message, frozen=True):
    revision: str
    choices: tuple[Choice, ...]


class QueryDeviceGroupChoices(Operation[DeviceGroupChoices], frozen=True):
    """Lists pending removals and conflicts together."""

    kept: bool = False
    """Also lists conflicts already answered. To change such an answer, name the revision."""


class ChoiceOutcome(StrEnum):
    DONE = "done"
    STATE_CHANGED = "state_changed"
    CONFIRMATION_NEEDED = "confirmation_needed"
    """The choice removes this very device, so it must be repeated with `confirmed`."""
    PAIR_AGAIN = "pair_again"
    """This device is no member of the other branch, so it needs an invitation from there."""
    WAITING = "waiting"
    """The choice is saved, and takes effect when a member of the other branch can serve it."""


class ChooseDeviceGroup(Operation[ChoiceOutcome], frozen=True):
    id: Id
    option: ChoiceOption
    revision: Annotated[str, Meta(max_length=64)] | None = None
    """That of the list which the user saw."""
    confirmed: bool = False


class MembershipDiagnostics(Message, frozen=True):
    branch: str
    """The first event after the last fork that is still open, or else the root."""
    head: str
    epoch: int
    members: int
    pending_removals: int
    conflicts: int
    partial_suffixes: int
    recovering: bool


class QueryMembership(Operation[MembershipDiagnostics], frozen=True):
    pass
