"""The bounds on what links bring in. Mailboxes have none of their own."""

from collections import deque

from uniclip_actors.messages.errors import ProtocolError
from uniclip_actors.network.allowance import Allowance
from uniclip_actors.runtime.recorder import Gauges

FRAME_COST_BYTES = 16 << 10
"""What a frame counts for beyond its size, so that one limit bounds both bytes and frames."""
_UNDIGESTED_BYTES_MAX = 16 << 20
_HOSTS_REMEMBERED = 256


class Undigested:
    """The frames that have been passed on, and still wait in some actor's mailbox."""

    def __init__(self) -> None:
        self._frames: deque[tuple[Gauges, int, int]] = deque()
        self._bytes = 0

    def add(self, reader: Gauges, cost: int) -> None:
        self._frames.append((reader, reader.posted, cost))
        self._bytes += cost

    def is_full(self) -> bool:
        while self._frames:
            reader, place, cost = self._frames[0]
            if reader.taken < place <= reader.posted:  # A restart sets both counts back.
                break
            self._frames.popleft()
            self._bytes -= cost
        return self._bytes > _UNDIGESTED_BYTES_MAX


class Strangers:
    """What strangers share, so that a new key and a new link earn them nothing."""

    def __init__(self) -> None:
        self.undigested = Undigested()
        self._links = Allowance(burst=50, per_s=10)
        self._bytes: dict[str, Allowance] = {}

    def admit(self, now_s: float) -> None:
        if not self._links.spend(1, now_s):
            raise ProtocolError("too many strangers")

    def charge(self, host: str, cost: int, now_s: float) -> None:
        allowance = self._bytes.pop(host, None) or Allowance(burst=8 << 20, per_s=512 << 10)
        self._bytes[host] = allowance
        if len(self._bytes) > _HOSTS_REMEMBERED:
            del self._bytes[next(iter(self._bytes))]
        if not allowance.spend(cost, now_s):
            raise ProtocolError("a stranger has used up its allowance")
