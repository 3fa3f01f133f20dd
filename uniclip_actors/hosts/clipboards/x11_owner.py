"""Serves other applications' pastes while this process owns CLIPBOARD (ICCCM, section 2)."""

import time
from dataclasses import dataclass
from struct import pack, unpack_from

from uniclip_actors.hosts.clipboards import selection, targets
from uniclip_actors.hosts.clipboards import x11_wire as wire
from uniclip_actors.messages.values import FORMATS_MAX

CHUNK_BYTES = 96 << 10
"""A chunk fits a socket's buffer, so a reader gets it in one read. Larger ones measure slower."""


@dataclass(slots=True)
class _Transfer:
    """An INCR paste. It keeps its own bytes, so a newer copy does not tear it."""

    kind: int
    rest: memoryview
    deadline_s: float


class Owner:
    def __init__(self, connection: wire.Connection) -> None:
        self._connection = connection
        self._atoms = connection.atoms
        self._offered: dict[str, bytes] = {}
        self._since = wire.CURRENT_TIME
        self._transfers: dict[tuple[int, int], _Transfer] = {}

    def hold(self, offered: dict[str, bytes], since: int) -> None:
        self._offered, self._since = offered, since

    def on_request(self, event: bytes) -> None:
        asked_at, window, clipboard, target, slot = unpack_from("<4xI4x4I", event)
        slot = slot or target  # Clients older than the ICCCM name no property.

        def finish(requests: list[bytes]) -> None:
            answered = slot if requests else wire.NONE
            notify = wire.send_selection_notify(window, clipboard, target, answered, asked_at)
            self._connection.send(*requests, notify)

        if self._connection.same_client(window, self._connection.id_base):
            finish([])  # Our own read of the copy that we have just replaced.
        elif target == self._atoms["MULTIPLE"]:
            pairs = wire.get_property(window, slot, 0, 8 * FORMATS_MAX)
            self._connection.send(
                (pairs, lambda reply: finish(self._convert_pairs(window, slot, reply)))
            )
        else:
            finish(self._convert(window, target, slot))

    def on_property_deleted(self, window: int, slot: int) -> None:
        """The reader has taken a chunk, and so asks for the next. An empty one is the last."""
        if not (transfer := self._transfers.get((window, slot))):
            return
        chunk, transfer.rest = transfer.rest[:CHUNK_BYTES], transfer.rest[CHUNK_BYTES:]
        transfer.deadline_s = _deadline_s()
        self._connection.send(wire.change_property(window, slot, transfer.kind, 8, chunk))
        if not chunk:
            self._end(window, slot)

    def expire(self) -> float | None:
        """Drops pastes whose readers have quit or hang. Returns the time until the next is due."""
        if not self._transfers:
            return None
        now_s = time.monotonic()
        for key in [key for key, each in self._transfers.items() if each.deadline_s <= now_s]:
            self._end(*key)
        return min((each.deadline_s - now_s for each in self._transfers.values()), default=None)

    def _end(self, window: int, slot: int) -> None:
        del self._transfers[window, slot]
        if all(other != window for other, _ in self._transfers):
            self._connection.send(wire.watch_properties(window, on=False))

    def _convert(self, window: int, target: int, slot: int) -> list[bytes]:
        """The requests that answer for one target. None is a refusal."""
        if (window, slot) in self._transfers:
            self._end(window, slot)  # Its reader quit, and the server gave its id to this one.
        name = self._connection.names.get(target, "")
        if (data := self._offered.get(name)) is not None:
            data = targets.encode(name, data)
            kind = self._atoms["UTF8_STRING"] if name == "TEXT" else target
            if len(data) <= CHUNK_BYTES:
                return [wire.change_property(window, slot, kind, 8, data)]
            self._transfers[window, slot] = _Transfer(kind, memoryview(data), _deadline_s())
            announce = _numbers(window, slot, self._atoms["INCR"], [len(data)])
            return [wire.watch_properties(window, on=True), announce]
        if self._offered and name == "TARGETS":
            names = "TARGETS", "TIMESTAMP", "MULTIPLE", *self._offered
            return [_numbers(window, slot, wire.ATOM, [self._atoms[each] for each in names])]
        if self._offered and name == "TIMESTAMP":
            return [_numbers(window, slot, wire.INTEGER, [self._since])]
        return []

    def _convert_pairs(self, window: int, slot: int, reply: bytes) -> list[bytes]:
        listed = wire.Property.parse(reply)
        if not (pairs := list(listed.numbers())):
            return []
        requests = []
        for at in range(0, len(pairs) - 1, 2):
            if answer := self._convert(window, pairs[at], pairs[at + 1]):
                requests += answer
            else:
                pairs[at + 1] = wire.NONE
        return [*requests, _numbers(window, slot, listed.type, pairs)]


def _numbers(window: int, slot: int, kind: int, values: list[int]) -> bytes:
    return wire.change_property(window, slot, kind, 32, pack(f"<{len(values)}I", *values))


def _deadline_s() -> float:
    return time.monotonic() + selection.FETCH_S_MAX
