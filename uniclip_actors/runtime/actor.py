"""The base of every actor."""

from collections.abc import Callable, Iterator
from contextlib import closing
from typing import Any, ClassVar, Generic, Protocol, TypeVar, get_args, get_origin

from uniclip_actors.messages.base import Address, Event, Message, Notice, Wire
from uniclip_actors.messages.errors import Failure
from uniclip_actors.messages.mail.engine import ENGINE, Emitted, Finished, HandedOver, Request
from uniclip_actors.messages.mail.network import NETWORK, FromPeer, ToPeer
from uniclip_actors.runtime.cell import Cell, Fail
from uniclip_actors.runtime.ports import Job


class Closable(Protocol):
    def close(self) -> object: ...


M = TypeVar("M", bound=Message)
T = TypeVar("T", bound=Message)
C = TypeVar("C", bound=Closable)


class Actor(Generic[M]):
    """An actor whose mailbox is the closed union `M`.

    The union also routes: naming `Request[X]` makes this the owner of operation X, and naming a
    notice or `FromPeer[X]` subscribes to it. The constructor runs on the actor's own thread, at
    each start. An `EngineError` raised while a `Request` is handled fails that operation. Any
    other exception fails the actor, which the engine then restarts from its store.
    """

    address: ClassVar[Address[Any]]

    def __init__(self, cell: Cell) -> None:
        self._cell = cell
        self._bus = cell.environment.bus
        self.ports = cell.environment.ports
        self.config = cell.environment.config
        self.capabilities = cell.environment.capabilities

    @classmethod
    def topics(cls) -> Iterator[type]:
        (mailbox,) = get_args(cls.__orig_bases__[0])  # type: ignore[attr-defined]
        for member in _members(mailbox):
            if get_origin(member) in (Request, FromPeer):
                yield from _members(get_args(member)[0])
            elif issubclass(member, Notice):
                yield member

    def receive(self, message: M) -> None:
        raise NotImplementedError

    def summary(self) -> str:
        """A few words for the console, from memory: counts and states only."""
        return ""

    def is_saving(self) -> bool:
        """While it is, a stop waits, and mail is still received. A failure does not wait."""
        return False

    def interrupt(self) -> None:
        """The actor is ending and will receive nothing more: make its workers return soon."""

    def survive(self, failure: Failure) -> bool:
        """Whether to go on after an exception. Only the root does, having no supervisor."""
        return False

    @property
    def ending(self) -> bool:
        """A long job checks this between its slices."""
        return self._cell.ending

    def is_awaited(self, operation_id: str) -> bool:
        """Checked before a step that takes effect, if it comes after a wait. Any thread may ask."""
        return operation_id in self._bus.awaited

    def own(self, resource: C) -> C:
        """Closes `resource` when the actor ends, after its workers unless one is stuck."""
        return self._cell.resources.enter_context(closing(resource))

    def fail(self, failure: Failure) -> None:
        """Has the engine restart this actor, after the mail that it already has."""
        self._cell.post(Fail(failure))

    def put_off_all_but(self, *kinds: type[Message]) -> None:
        """Other mail waits, in order, and still counts against the bounds on intake."""
        self._cell.wanted = kinds

    def take_all_mail(self) -> None:
        self._cell.wanted = None

    def new_id(self) -> str:
        return self.ports.random(16).hex()

    def tell(self, address: Address[T], message: T) -> None:
        self._bus.post(address.name, message, self._cell.name, self._cell.operation)

    def publish(self, notice: Notice) -> None:
        self._bus.publish(notice, self._cell.name, self._cell.operation)

    def send(self, device: str, message: Wire) -> None:
        self.tell(NETWORK, ToPeer(device, message))

    def emit(self, event: Event) -> None:
        self.tell(ENGINE, Emitted(event))

    def finish(self, operation_id: str, result: object = None) -> None:
        """Ends an operation with its result, or with a `Failure`. Only the first end counts."""
        self._bus.post(ENGINE.name, Finished(operation_id, result), self._cell.name, operation_id)

    def hand_over(self, operation_id: str, operation: Message) -> None:
        self.tell(ENGINE, HandedOver(operation_id, operation))

    def post(self, message: M) -> None:
        """Adds to this actor's own mailbox. Workers and callbacks may call it, and nothing else."""
        self._cell.post(message)

    def after(self, delay_s: float, message: M) -> Callable[[], None]:
        """Posts later, and returns a function that cancels. The message may be posted already."""
        return self._cell.after(delay_s, message)

    def work(self, job: Job[M | None], failed: Callable[[Failure], None] | None = None) -> None:
        """Runs `job` on a worker, and receives the message that it returns.

        If it raises an `EngineError` or a disk error, `failed` is called on the actor's thread.
        Without `failed`, and on any other exception, the actor fails.
        """
        self._cell.work(job, failed)


def _members(union: Any) -> tuple[Any, ...]:
    return (union,) if get_origin(union) in (None, Request, FromPeer) else get_args(union)
