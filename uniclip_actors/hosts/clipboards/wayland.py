"""The Wayland clipboard, through data control, which needs no window and never takes the focus.

A compositor reports an owner that quits exactly as it reports a clear. Putting the content back
could undo a deliberate clear, so it is never put back.
"""

import fcntl
import os
import select
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass

from uniclip_actors.hosts.clipboards import selection, targets
from uniclip_actors.hosts.clipboards import wayland_wire as wire
from uniclip_actors.hosts.clipboards.selection import EMPTY, Answer, SelectionClipboard
from uniclip_actors.messages.values import Snapshot
from uniclip_actors.runtime.capabilities import CapabilityError, ClipTooLargeError

MANAGERS = ("ext_data_control_manager_v1", "zwlr_data_control_manager_v1")
"""The standard protocol and its forerunner, which number their messages alike."""
PIPE_BYTES = 1 << 20

# Requests.
_BIND = 0
_CREATE_SOURCE, _GET_DEVICE = 0, 1
_SET_SELECTION = 0
_OFFER = _RECEIVE = 0
_DESTROY = 1
# Events.
_GLOBAL = 0
_DATA_OFFER, _SELECTION, _FINISHED, _PRIMARY_SELECTION = range(4)
_SEND = 0


@dataclass(slots=True)
class _Paste:
    rest: memoryview
    deadline_s: float


class WaylandClipboard(SelectionClipboard):
    name = "wayland"

    def __init__(
        self, session: Mapping[str, str], lost: Callable[[], None], *, local_only: bool
    ) -> None:
        super().__init__(lost)
        self._names: dict[int, list[str]] = {}
        """The formats of each offer."""
        self._offer = 0
        self._held: tuple[int, Snapshot] | None = None
        """Our source and its content, from just before it takes the selection until cancelled."""
        self._pastes: dict[int, _Paste] = {}
        self._readable: set[int] = set()
        self._poll = select.poll()
        try:
            self._connection = wire.Connection(session, local_only=local_only)
            try:
                self._set_up()
            except BaseException:
                self._connection.close()
                raise
        except OSError:
            raise CapabilityError(
                "The Wayland display does not answer; check WAYLAND_DISPLAY."
            ) from None
        self._thread.start()

    def _set_up(self) -> None:
        connection = self._connection
        available: dict[str, int] = {}

        def on_registry(opcode: int, arguments: bytes) -> None:
            if opcode == _GLOBAL:
                available.setdefault(wire.string(arguments[4:]), wire.number(arguments))

        registry = connection.create(on_registry)
        connection.round_trip(wire.message(wire.DISPLAY, wire.GET_REGISTRY, registry))
        protocol = next((name for name in MANAGERS if name in available), None)
        if protocol is None or "wl_seat" not in available:
            raise CapabilityError(
                "This Wayland desktop does not let programs watch the clipboard; "
                "turn on XWayland and use the x11 clipboard."
            )
        seat, self._manager = connection.create(), connection.create()
        self._device = connection.create(self._on_device)
        connection.round_trip(
            wire.message(registry, _BIND, available["wl_seat"], "wl_seat", 1, seat),
            wire.message(registry, _BIND, available[protocol], protocol, 1, self._manager),
            wire.message(self._manager, _GET_DEVICE, self._device, seat),
        )
        connection.socket.settimeout(None)
        self._poll.register(connection.socket, select.POLLIN)

    def _after_events(self, action: Callable[[], None]) -> None:
        with self._connection.lock:
            self._connection.send(self._connection.marker(action))

    def _claim(self, snapshot: Snapshot, answer: Answer) -> None:
        connection = self._connection
        offered = targets.offer(snapshot)
        source, requests = 0, []

        def begin() -> None:
            self._held = source, snapshot if source else EMPTY

        def end() -> None:
            if not source:
                self._held = None
            answer(snapshot)

        with connection.lock:
            if offered:
                source = connection.create(lambda *event: self._on_source(source, offered, *event))
                requests.append(wire.message(self._manager, _CREATE_SOURCE, source))
                requests += [wire.message(source, _OFFER, name) for name in offered]
            connection.send(
                *requests,
                connection.marker(begin),
                wire.message(self._device, _SET_SELECTION, source),
                connection.marker(end),
            )

    def _hang_up(self) -> None:
        self._connection.hang_up()

    def _release(self) -> None:
        self._connection.close()
        for fd in list(self._pastes):
            self._end_paste(fd)

    def _idle(self) -> None:
        now_s = time.monotonic()
        for fd in [fd for fd, paste in self._pastes.items() if paste.deadline_s <= now_s]:
            self._end_paste(fd)
        self._pump(min((paste.deadline_s - now_s for paste in self._pastes.values()), default=None))

    def _pump(self, timeout_s: float | None) -> None:
        for fd, _ in self._poll.poll(None if timeout_s is None else timeout_s * 1000):
            if fd == self._connection.socket.fileno():
                self._connection.receive()
            elif fd in self._pastes:
                self._continue_paste(fd)
            else:
                self._readable.add(fd)

    def _on_device(self, opcode: int, arguments: bytes) -> None:
        if opcode == _FINISHED:
            raise ConnectionResetError
        offer = wire.number(arguments)
        if opcode == _DATA_OFFER:
            names = self._names[offer] = []
            self._connection.handlers[offer] = lambda _, name: names.append(wire.string(name))
        elif opcode == _PRIMARY_SELECTION:
            self._discard(offer)
        elif opcode == _SELECTION:
            self._discard(self._offer)
            self._offer = offer
            if self._held:
                self._changed(self._held[1], by_us=True)
            else:
                self._changed(None if offer else EMPTY, by_us=False)

    def _discard(self, offer: int) -> None:
        if self._names.pop(offer, None) is not None:
            del self._connection.handlers[offer]
            self._connection.send(wire.message(offer, _DESTROY))

    def _on_source(
        self, source: int, offered: dict[str, bytes], opcode: int, arguments: bytes
    ) -> None:
        if opcode == _SEND:
            name, fd = wire.string(arguments), self._connection.fds.popleft()
            data = targets.encode(name, offered.get(name, b""))
            os.set_blocking(fd, False)
            _widen(fd)
            self._pastes[fd] = _Paste(memoryview(data), 0)
            self._poll.register(fd, select.POLLOUT)
            self._continue_paste(fd)
        else:  # Cancelled: another source has the selection.
            if self._held and self._held[0] == source:
                self._held = None
            self._connection.send(wire.message(source, _DESTROY))

    def _continue_paste(self, fd: int) -> None:
        paste = self._pastes[fd]
        paste.deadline_s = time.monotonic() + selection.FETCH_S_MAX
        try:
            paste.rest = paste.rest[os.write(fd, paste.rest) :]
        except BlockingIOError:
            return
        except OSError:
            paste.rest = paste.rest[:0]  # The reader has quit.
        if not paste.rest:
            self._end_paste(fd)

    def _end_paste(self, fd: int) -> None:
        del self._pastes[fd]
        self._poll.unregister(fd)
        os.close(fd)

    def _list_names(self) -> list[str]:
        return self._names.get(self._offer, [])

    def _pull(self, name: str, bytes_max: int) -> bytes:
        ours, theirs = os.pipe()
        self._poll.register(ours, select.POLLIN)
        try:
            try:
                _widen(theirs)
                self._connection.send_with_fd(wire.message(self._offer, _RECEIVE, name), theirs)
            finally:
                os.close(theirs)
            data = self._drain(ours, bytes_max)
        finally:
            self._poll.unregister(ours)
            self._readable.clear()
            os.close(ours)
        # An owner that dies halfway closes the pipe too. Only the compositor can tell.
        still_there: list[bool] = []
        self._after_events(lambda: still_there.append(True))
        self._wait(lambda: still_there)
        return data

    def _drain(self, fd: int, bytes_max: int) -> bytes:
        parts: list[bytes] = []
        while not parts or parts[-1]:
            self._wait(lambda: fd in self._readable)
            self._readable.clear()
            parts.append(os.read(fd, PIPE_BYTES))
            if (bytes_max := bytes_max - len(parts[-1])) < 0:
                raise ClipTooLargeError
        return b"".join(parts)


def _widen(fd: int) -> None:
    """Fewer wake-ups for a large clip, where the system allows it and `fd` is a pipe."""
    with suppress(AttributeError, OSError):
        fcntl.fcntl(fd, fcntl.F_SETPIPE_SZ, PIPE_BYTES)
