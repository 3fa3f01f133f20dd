"""The kinds of message. Each is a frozen struct, tagged with its class name when encoded."""

from typing import Any, ClassVar, Generic, TypeVar, get_args

from msgspec import Struct

R = TypeVar("R")
M_contra = TypeVar("M_contra", contravariant=True)


class Message(Struct, frozen=True, tag=True, omit_defaults=True):
    """Frozen data that never shows its fields, because reprs reach logs and tracebacks."""

    def __repr__(self) -> str:
        return f"<{type(self).__name__}>"

    def __rich_repr__(self) -> list[Any]:
        return []


class Operation(Message, Generic[R], frozen=True):
    """What a host asks of the engine. `R` is the type of its result."""

    deadline_s: ClassVar[float] = 30.0
    """How long it may take, unless the host names its own deadline."""

    @classmethod
    def result_type(cls) -> object:
        (base,) = cls.__orig_bases__  # type: ignore[attr-defined]
        return get_args(base)[0]


class Event(Message, frozen=True):
    """What the engine tells every event reader."""


class Notice(Message, frozen=True):
    """What an actor publishes. It reaches each actor whose mailbox type names it."""

    @property
    def topic(self) -> type:
        return type(self)


class Fact(Notice, frozen=True):
    """A notice that states the present, so the bus repeats the latest to an actor that starts.

    The bus forgets a fact when the actor that published it is stopped.
    """


class Wire(Message, frozen=True):
    """What one device sends to another."""


class Address(Message, Generic[M_contra], frozen=True):
    """Names an actor, across its restarts, and the messages that others may tell it."""

    name: str
