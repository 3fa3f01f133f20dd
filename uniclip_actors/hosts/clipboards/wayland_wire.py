"""Wayland's wire format: words in the machine's byte order, and file descriptors beside them."""

import os
import socket
import threading
from collections import deque
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from struct import pack, unpack_from

from uniclip_actors.hosts.clipboards.sessions import FORWARDED, is_forwarded
from uniclip_actors.runtime.capabilities import CapabilityError

DISPLAY = 1
_SYNC, GET_REGISTRY = 0, 1
_ERROR, _DELETE_ID = 0, 1
_HEADER_BYTES = 8
_FDS_MAX = 253  # The kernel's limit for one message.
_CONNECT_S = 3.0

Handler = Callable[[int, bytes], None]
"""Takes an event's opcode and its arguments."""


def message(target: int, opcode: int, *arguments: int | str) -> bytes:
    body = b"".join(_string(it) if isinstance(it, str) else pack("I", it) for it in arguments)
    return pack("II", target, (_HEADER_BYTES + len(body)) << 16 | opcode) + body


def number(arguments: bytes) -> int:
    return int(unpack_from("I", arguments)[0])


def string(arguments: bytes) -> str:
    return arguments[4 : 3 + number(arguments)].decode(errors="replace")


def _string(text: str) -> bytes:
    data = text.encode() + b"\0"
    return pack("I", len(data)) + data + bytes(-len(data) % 4)


class Connection:
    """Any thread may send. One thread receives, and there events are handled in order."""

    def __init__(self, session: Mapping[str, str], *, local_only: bool) -> None:
        self.lock = threading.RLock()
        """Held from `create` to `send`: the compositor takes new ids only in order."""
        self.handlers: dict[int, Handler] = {DISPLAY: self._on_display}
        self.fds: deque[int] = deque()
        self._last_id = DISPLAY
        self._free_ids: list[int] = []
        self._partial = b""
        path = Path(session.get("XDG_RUNTIME_DIR", ""), session.get("WAYLAND_DISPLAY", ""))
        if "WAYLAND_DISPLAY" not in session or not path.is_absolute():
            raise CapabilityError(
                "There is no Wayland display; set WAYLAND_DISPLAY and XDG_RUNTIME_DIR."
            )
        self.socket = socket.socket(socket.AF_UNIX)
        try:
            self.socket.settimeout(_CONNECT_S)
            self.socket.connect(str(path))
            if local_only and is_forwarded(self.socket):
                raise CapabilityError(FORWARDED)
        except BaseException:
            self.socket.close()
            raise

    def create(self, handler: Handler = lambda opcode, arguments: None) -> int:
        if self._free_ids:
            new_id = self._free_ids.pop()
        else:
            new_id = self._last_id = self._last_id + 1
        self.handlers[new_id] = handler
        return new_id

    def marker(self, action: Callable[[], None]) -> bytes:
        """A request that runs `action` after the events of all earlier requests."""
        return message(DISPLAY, _SYNC, self.create(lambda opcode, arguments: action()))

    def send(self, *messages: bytes) -> None:
        with self.lock:
            self.socket.sendall(b"".join(messages))

    def send_with_fd(self, request: bytes, fd: int) -> None:
        with self.lock:
            socket.send_fds(self.socket, [request], [fd])

    def round_trip(self, *messages: bytes) -> None:
        """Only for setting up, before a thread receives."""
        done: list[bool] = []
        self.send(*messages, self.marker(lambda: done.append(True)))
        while not done:
            self.receive()

    def receive(self) -> None:
        data, fds, _, _ = socket.recv_fds(self.socket, 1 << 16, _FDS_MAX)
        for fd in fds:
            os.set_inheritable(fd, False)
        self.fds += fds
        if not data:
            raise ConnectionResetError
        data, at = self._partial + data, 0
        while len(data) - at >= _HEADER_BYTES:
            sender, size_and_opcode = unpack_from("II", data, at)
            size, opcode = divmod(size_and_opcode, 1 << 16)
            if size < _HEADER_BYTES:
                raise ConnectionAbortedError
            if at + size > len(data):
                break
            if handler := self.handlers.get(sender):
                handler(opcode, data[at + _HEADER_BYTES : at + size])
            at += size
        self._partial = data[at:]

    def hang_up(self) -> None:
        with suppress(OSError):
            self.socket.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        self.hang_up()
        with self.lock:
            self.socket.close()
        while self.fds:
            os.close(self.fds.pop())

    def _on_display(self, opcode: int, arguments: bytes) -> None:
        if opcode == _ERROR:
            raise ConnectionAbortedError
        if opcode == _DELETE_ID:
            del self.handlers[number(arguments)]
            self._free_ids.append(number(arguments))
