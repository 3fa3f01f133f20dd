"""What the bus remembers of its traffic, for the console and the stage timings."""

from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from uniclip_actors.messages.inspection import ActorView, Hop, StageView
from uniclip_actors.runtime.ports import Clock

HOPS_KEPT = 2000


@dataclass(slots=True)
class Gauges:
    """The figures of one address, across restarts. Other threads only read them."""

    state: str = "stopped"
    summary: str = ""
    posted: int = 0
    taken: int = 0
    handled: int = 0
    handler_s: float = 0.0
    restarts: int = 0
    failure: str | None = None
    fault: str = ""
    """Where in the code it last failed."""
    handling: str | None = None
    handling_since_s: float = 0.0


class Recorder:
    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self.gauges: dict[str, Gauges] = {}
        self.hops: deque[Hop] = deque(maxlen=HOPS_KEPT)
        self.stages: dict[str, StageView] = {}

    def add_stage(self, name: str, took_s: float) -> None:
        old = self.stages.get(name) or StageView(name, 0, 0.0, 0.0)
        longest_s = max(old.longest_s, took_s)
        self.stages[name] = StageView(name, old.count + 1, old.total_s + took_s, longest_s)

    @contextmanager
    def stage(self, name: str) -> Iterator[None]:
        started_s = self._clock.monotonic_s()
        try:
            yield
        finally:
            self.add_stage(name, self._clock.monotonic_s() - started_s)

    def tree(self) -> ActorView:
        root, *children = self.gauges
        return self._view(root, tuple(self._view(name, ()) for name in children))

    def _view(self, name: str, children: tuple[ActorView, ...]) -> ActorView:
        gauges = self.gauges[name]
        handling = gauges.handling
        return ActorView(
            name=name,
            state=gauges.state,
            summary=gauges.summary,
            mailbox=max(0, gauges.posted - gauges.taken),
            restarts=gauges.restarts,
            handled=gauges.handled,
            handler_s=gauges.handler_s,
            handling=handling,
            handling_s=self._clock.monotonic_s() - gauges.handling_since_s if handling else 0.0,
            failure=gauges.failure,
            children=children,
        )
