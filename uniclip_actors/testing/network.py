"""The simulated network: ordered connections between named nodes, and the faults they meet.

Signs of life are not simulated one by one, so idle time is free. Instead, a connection ends once
its two nodes have been apart for as long as a real one would put up with.
"""

from collections import deque
from collections.abc import Callable, Iterable
from itertools import count

from uniclip_actors.messages.errors import EngineError
from uniclip_actors.messages.operations.network import PORT_IN_USE
from uniclip_actors.network.records import Inflow
from uniclip_actors.runtime.config import DEFAULT_PORT, EngineConfig
from uniclip_actors.runtime.network import (
    DIAL_S_MAX,
    SILENCE_S_MAX,
    Attendance,
    Buffer,
    Callee,
    DialFailed,
    Discovered,
    Examination,
    Examined,
    NetworkChanged,
    Opened,
    Readable,
    Report,
)
from uniclip_actors.testing.scheduler import Pause, Process, Scheduler

_PIPE_BYTES_MAX = 1 << 20


class SimulatedNetwork:
    def __init__(self, scheduler: Scheduler) -> None:
        self.scheduler = scheduler
        self.delay_s = 0.001
        """One way."""
        self.multicast = True
        self.tap: Callable[[bytes], None] | None = None
        """Sees every byte on the wire."""
        self.ports_taken: set[str] = set()
        """The nodes that cannot start to listen."""
        self.hosts: dict[str, str] = {}
        self.nodes: dict[str, _Node] = {}
        self.ends: dict[_End, None] = {}
        self._groups: dict[str, int] = {}
        self._bridges: set[frozenset[str]] = set()
        self._numbers = count(1)

    def attach(self, name: str, process: Process) -> "_Node":
        self.detach(name)
        self.address(name)
        self.nodes[name] = _Node(self, name, process)
        return self.nodes[name]

    def detach(self, name: str) -> None:
        """The node's process has died, so its peers see resets."""
        if node := self.nodes.pop(name, None):
            node.stop()

    def address(self, name: str) -> str:
        if name not in self.hosts:
            number = next(self._numbers)
            self.hosts[name] = f"10.0.{number >> 8}.{number & 255}"
        return f"{self.hosts[name]}:{DEFAULT_PORT}"

    def partition(self, *groups: Iterable[str]) -> None:
        """Loses all between the groups, silently. Unnamed nodes form one more group."""
        self._groups = {name: number for number, group in enumerate(groups) for name in group}
        self._bridges.clear()
        self._rewire()

    def bridge(self, a: str, b: str) -> None:
        self._bridges.add(frozenset((a, b)))
        self._rewire()

    def heal(self) -> None:
        self.partition()

    def cut(self, a: str, b: str) -> None:
        """Resets the connections between two nodes, half-way through what is in flight."""
        for end in list(self.ends):
            if {end.node.name, end.other.node.name} == {a, b}:
                end.cut()

    def move(self, name: str) -> None:
        """Gives a node a new address. Its connections die silently."""
        del self.hosts[name]
        self.address(name)
        if node := self.nodes.get(name):
            node.report(NetworkChanged())
        self._rewire()

    def joins(self, a: str, b: str) -> bool:
        return self._groups.get(a) == self._groups.get(b) or frozenset((a, b)) in self._bridges

    def later(self, call: Callable[[], object]) -> None:
        self.scheduler.call_later(self.delay_s * (0.75 + self.scheduler.random.random() / 2), call)

    def announce(self) -> None:
        """Tells each node what has changed in what it can discover."""
        for node in self.nodes.values():
            node.discover(
                {
                    other.label: self.address(other.name)
                    for other in self.nodes.values()
                    if self.multicast and other.label and other is not node
                    if node.discovers and other.discovers and self.joins(node.name, other.name)
                }
            )

    def _rewire(self) -> None:
        for end in list(self.ends):
            end.check_route()
        self.later(self.announce)


class _Node:
    """Both the `Network` and the `Stack` of one process."""

    def __init__(self, network: SimulatedNetwork, name: str, process: Process) -> None:
        self.network = network
        self.name = name
        self.label: str | None = None
        self.discovers = False
        self._process = process
        self._report: Callable[[Report], None] | None = None
        self._session: object = None
        self._discovered: dict[str, str] = {}

    def open(self, report: Callable[[Report], None]) -> "_Node":
        self._report = report
        return self

    def report(self, report: Report) -> None:
        if self._report and self._process.alive:
            self._report(report)

    def start(self, config: EngineConfig, usual_port: int) -> int:
        if self.name in self.network.ports_taken:
            raise EngineError(PORT_IN_USE)
        self._session, self.discovers = object(), config.discovery
        self.network.later(self.network.announce)
        return DEFAULT_PORT

    def stop(self) -> None:
        self._session, self.discovers, self._discovered = None, False, {}
        self.advertise(None)
        for end in list(self.network.ends):
            if end.node is self:
                end.close()

    def close(self) -> None:
        self.stop()
        self._report = None

    def addresses(self) -> tuple[str, ...]:
        return (self.network.address(self.name),) if self._session else ()

    def advertise(self, label: str | None) -> None:
        self.label = label
        if label and self.discovers and self.network.tap:
            self.network.tap(label.encode())
        self.network.later(self.network.announce)

    def attend(self, attendance: Attendance | None) -> None:
        """The simulated network has no servers, so this and the next two do nothing."""

    def call(self, callee: Callee, purpose: object) -> None:
        pass

    def look_up(self, rendezvous: str, lookup_id: bytes) -> None:
        pass

    def examine(self, plan: Examination, id: str) -> None:
        self.report(Examined(id, ()))

    def discover(self, found: dict[str, str]) -> None:
        before, self._discovered = self._discovered, found
        for label in before | found:
            if before.get(label) != found.get(label):
                self.report(Discovered(label, (found[label],) if label in found else ()))

    def dial(self, address: str, purpose: object) -> None:
        network, session = self.network, self._session
        name = next((name for name in network.hosts if network.address(name) == address), None)

        def arrive() -> None:
            if session is None or session is not self._session:
                return
            other = network.nodes.get(name or "")
            if other is None or other._session is None or not network.joins(self.name, other.name):
                self.report(DialFailed(purpose))
                return
            near, far = _End(self, other), _End(other, self)
            near.other, far.other = far, near
            other.report(Opened(far))
            self.report(Opened(near, purpose))

        if name and network.joins(self.name, name):
            network.later(arrive)
        else:
            network.scheduler.call_later(DIAL_S_MAX, arrive)


class _End:
    """One end of a connection, and the pipe that it may become."""

    path = "tcp"
    other: "_End"

    def __init__(self, node: _Node, far: _Node) -> None:
        self.node = node
        self._network = network = node.network
        self.host = network.hosts[far.name]
        self._inflow = Inflow(lambda: node.report(Readable(self)))
        self._in_flight: deque[bytes] = deque()
        """What this end has sent. An empty item is the end of the connection."""
        self._unread_bytes = 0
        self._piped: bytearray | None = None
        self._ended = self._closed = False
        self._outage: object = None
        self._wakers: list[Callable[[], None]] = []
        network.ends[self] = None

    def send(self, records: Buffer) -> None:
        if not self._closed:
            self._launch(bytes(records))

    def take(self) -> list[memoryview] | None:
        return self._inflow.take()

    def keep_alive(self) -> None:
        pass

    def trust(self) -> None:
        pass

    def branch(self, purpose: object) -> None:
        self.node.dial(f"{self.host}:{DEFAULT_PORT}", purpose)

    def into_pipe(self) -> "_Pipe":
        self._piped = bytearray(self._inflow.unread())
        return _Pipe(self)

    def close(self) -> None:
        if not self._closed:
            self._closed = True
            self._launch(b"")
            self._wake()

    def cut(self) -> None:
        if self._in_flight and (half := self._in_flight[0][: len(self._in_flight[0]) // 2]):
            self.other._arrive(half)
        self._sever()

    def check_route(self) -> None:
        if self._routed():
            self._outage = None
            for _ in self._in_flight:
                self._network.later(self._land)
        elif self._outage is None:
            self._outage = outage = object()
            self._network.scheduler.call_later(SILENCE_S_MAX, lambda: self._give_up(outage))

    async def write(self, data: Buffer) -> None:
        other = self.other
        while not (self._closed or self._ended):
            if self._unread_bytes + len(other._piped or b"") < _PIPE_BYTES_MAX:
                return self.send(data)
            await Pause(self._wakers.append)
        raise ConnectionResetError("the stream has ended")

    async def read_into(self, buffer: memoryview) -> int:
        while not self._closed and (self._piped or not self._ended):
            if self._piped:
                size = min(len(buffer), len(self._piped))
                buffer[:size] = self._piped[:size]
                del self._piped[:size]
                self.other._wake()
                return size
            await Pause(self._wakers.append)
        raise ConnectionResetError("the stream has ended")

    def _routed(self) -> bool:
        network, here, there = self._network, self.node.name, self.other.node.name
        unmoved = (network.hosts[here], network.hosts[there]) == (self.other.host, self.host)
        return unmoved and network.joins(here, there)

    def _launch(self, data: bytes) -> None:
        if self not in self._network.ends:
            return
        if data and self._network.tap:
            self._network.tap(data)
        self._in_flight.append(data)
        self._unread_bytes += len(data)
        self._network.later(self._land)

    def _land(self) -> None:
        if self._in_flight and self._outage is None:
            data = self._in_flight.popleft()
            self._unread_bytes -= len(data)
            self.other._arrive(data)
            self._wake()
            if not data:
                self._network.ends.pop(self, None)

    def _give_up(self, outage: object) -> None:
        if self._outage is outage:
            self._sever()

    def _sever(self) -> None:
        self._in_flight.clear()
        self._network.ends.pop(self, None)
        self._arrive(b"")
        self.other._arrive(b"")

    def _arrive(self, data: bytes) -> None:
        if self._closed or self._ended:
            return
        self._ended = not data
        if self._piped is not None:
            self._piped += data
            self._wake()
        elif data:
            self._inflow.feed(data)
        else:
            self._inflow.end()

    def _wake(self) -> None:
        while self._wakers:
            self._wakers.pop()()


class _Pipe:
    def __init__(self, end: _End) -> None:
        self.send = end.write
        self.receive_into = end.read_into
        self.close = end.close
