"""Operations on their way to an owner and back, and supervision."""

from typing import Generic, TypeVar

from uniclip_actors.messages.base import Address, Event, Fact, Message, Notice
from uniclip_actors.messages.errors import Failure
from uniclip_actors.messages.mail.space import Profile, Space

O_co = TypeVar("O_co", bound=Message, covariant=True)


class Request(Message, Generic[O_co], frozen=True):
    """An operation. It goes to the one actor whose mailbox type names `Request[ThatOperation]`."""

    id: str
    operation: O_co


class Abandoned(Notice, frozen=True):
    """An operation was cancelled or ran out of time. Its owner should stop working on it."""

    operation_id: str
    by_host: bool = False
    """Its host cancelled it, as opposed to a deadline, a lock or a shutdown."""


class Restarted(Notice, frozen=True):
    """An actor lost its mail, so others repeat their unfinished steps towards it."""

    actor: str


class Failing(Notice, frozen=True):
    """An actor keeps failing, so others should not pile up work for it. Each failure says so."""

    actor: str
    failure: Failure


class Concerns(Fact, frozen=True):
    """What status should say about an actor's work, in a fixed sentence each.

    The bus keeps the latest from each publisher. No mailbox names it, so a repeat wakes nobody.
    """

    sentences: tuple[str, ...]


class Submitted(Message, frozen=True):
    id: str
    operation: Message
    deadline_s: float


class HandedOver(Message, frozen=True):
    """An operation goes on, under the same id and deadline, as another that has another owner."""

    id: str
    operation: Message


class Finished(Message, frozen=True):
    id: str
    result: object
    """A `Failure`, if it failed."""


class Withdrawn(Message, frozen=True):
    id: str
    failure: Failure


class Emitted(Message, frozen=True):
    event: Event


class Staff(Message, frozen=True):
    """Run the actors that can work with this profile and this space, and stop the others."""

    profile: Profile | None
    space: Space | None
    locked_on_purpose: bool = False
    """So the keyring must not unlock the device when the space session next starts."""


class ChildStarted(Message, frozen=True):
    actor: str


class ChildEnded(Message, frozen=True):
    """Its workers have returned and its resources are closed."""

    actor: str
    failure: Failure | None


EngineMail = (
    Submitted | HandedOver | Finished | Withdrawn | Emitted | Staff | ChildStarted | ChildEnded
)
ENGINE: Address[EngineMail] = Address("engine")
