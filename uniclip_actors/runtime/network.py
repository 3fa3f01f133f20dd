"""The network port. Nothing in it blocks, except a pipe: what happens is reported as messages."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

from uniclip_actors.messages.base import Message
from uniclip_actors.messages.errors import Failure
from uniclip_actors.messages.operations.network import Check
from uniclip_actors.runtime.config import EngineConfig

Buffer = bytes | bytearray | memoryview

PATHS = ("tcp", "webrtc", "relay")
"""The best comes first."""
DIAL_S_MAX = 2.0
SILENCE_S_MAX = 4.5


class Pipe(Protocol):
    """Plain bytes, for one worker. Its calls raise OSError once it is broken."""

    async def send(self, data: Buffer) -> None: ...

    async def receive_into(self, buffer: memoryview) -> int:
        """Waits for at least one byte."""

    def close(self) -> None:
        """Lets what was sent arrive. Any thread may call it."""


class Connection(Protocol):
    """Carries records, in order: see `network.records`."""

    path: str
    host: str
    """The other end's IP address, or empty if it has none that could be dialled."""

    def send(self, records: Buffer) -> None:
        """Takes whole records. A connection whose backlog grows too long ends."""

    def take(self) -> list[memoryview] | None:
        """The records that have arrived, or None at the end. Reading pauses while they wait."""

    def keep_alive(self) -> None:
        """From now on, the connection ends if the other end is silent for `SILENCE_S_MAX`."""

    def trust(self) -> None:
        """Lifts the limits on its buffers from a stranger's to a member's."""

    def branch(self, purpose: object) -> None:
        """Dials the other end again, by the same way. Only the end that dialled can."""

    def into_pipe(self) -> Pipe:
        """Hands the connection to a worker, with all that was not taken yet."""

    def close(self) -> None: ...


class Opened(Message, frozen=True):
    connection: Connection
    purpose: object = None
    """What the dial was given. None if the other end dialled."""


class DialFailed(Message, frozen=True):
    purpose: object


class Readable(Message, frozen=True):
    """Not repeated for a connection until `take` has been called."""

    connection: Connection


class Discovered(Message, frozen=True):
    label: str
    addresses: tuple[str, ...]
    """Empty if the device has gone."""


class NetworkChanged(Message, frozen=True):
    """This machine's addresses or routes changed, or it woke from sleep."""


class Server(NamedTuple):
    """A rendezvous."""

    url: str
    token: str | None

    def __repr__(self) -> str:
        return "<Server>"


class Relay(Message, frozen=True):
    url: str
    token: str | None
    username: str | None


class Attendance(Message, frozen=True):
    """What it takes to be reached at a rendezvous."""

    server: Server
    relays: tuple[Relay, ...]
    door: bytes
    link_key: bytes
    aliases: tuple[bytes, ...]
    """Their lookup ids."""
    inviting_until_ms: int


class Attending(Message, frozen=True):
    problem: Failure | None


class AliasAsked(Message, frozen=True):
    lookup_id: bytes
    reply: Callable[[bytes | None], None]


class LookedUp(Message, frozen=True):
    lookup_id: bytes
    sealed: bytes | None


class Callee(Message, frozen=True):
    device: str
    rendezvous: str
    door: bytes
    relays: tuple[Relay, ...]
    direct_only: bool


class Examination(Message, frozen=True):
    server: Server | None
    relays: tuple[Relay, ...]
    addresses: dict[str, tuple[str, ...]]
    """By device."""
    callees: tuple[Callee, ...]


class Examined(Message, frozen=True):
    id: str
    checks: tuple[Check, ...]


Report = (
    Opened
    | DialFailed
    | Readable
    | Discovered
    | NetworkChanged
    | Attending
    | AliasAsked
    | LookedUp
    | Examined
)


class Stack(Protocol):
    """The network, for one life of the session supervisor. It runs one session at a time."""

    def start(self, config: EngineConfig, usual_port: int) -> int:
        """Starts a session and gives its port, or raises `EngineError`."""

    def stop(self) -> None:
        """Ends the session's listeners, discovery, dials and connections."""

    def addresses(self) -> tuple[str, ...]:
        """Where the session listens, each as `HOST:PORT`."""

    def dial(self, address: str, purpose: object) -> None:
        """Reports `Opened` or, within `DIAL_S_MAX`, `DialFailed`."""

    def advertise(self, label: str | None) -> None:
        """Announces the session on the LAN, if discovery is on. With None, it only looks."""

    def attend(self, attendance: Attendance | None) -> None:
        """Keeps the session reachable at a rendezvous, and reports how that goes."""

    def call(self, callee: Callee, purpose: object) -> None:
        """Reports `Opened` for each way that works. One call to a device runs at a time."""

    def look_up(self, rendezvous: str, lookup_id: bytes) -> None:
        """Reports `LookedUp`, if the server answers."""

    def examine(self, plan: Examination, id: str) -> None:
        """Reports `Examined`."""

    def close(self) -> None:
        """Leaves no socket and no thread."""


class Network(Protocol):
    def open(self, report: Callable[[Report], None]) -> Stack:
        """`report` may be called from any thread."""
