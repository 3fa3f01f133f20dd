"""A WebRTC data channel as a connection, and then perhaps as a pipe.

aiortc takes all that arrives and queues all that is sent, so back-pressure is added here: a
sender may be one window ahead of what the other end has taken. Bytes travel as binary messages,
and three signals as text: the count of bytes taken, the end, and an empty sign of life.
"""

import time
from collections import deque
from collections.abc import Callable
from threading import Condition
from typing import Protocol

from aiortc import RTCDataChannel

from uniclip_actors.network.loop import Loop
from uniclip_actors.network.records import Inflow
from uniclip_actors.network.tcp import (
    MEMBER_BACKLOG_BYTES_MAX,
    STALL_S_MAX,
    STRANGER_BACKLOG_BYTES_MAX,
)
from uniclip_actors.runtime.network import Buffer, Readable, Report

_WINDOW_BYTES = 1 << 20
_MESSAGE_BYTES = 32 << 10
# All channels share one queue in aiortc, so a long one would hold text up behind a transfer.
_QUEUED_BYTES_MAX = 64 << 10
_END = "end"


class Carrier(Protocol):
    """The peer connection."""

    path: str
    heard_s: float
    loop: Loop
    report: Callable[[Report], None]

    def keep_alive(self) -> None: ...
    def branch(self, purpose: object) -> None: ...
    def ended(self, channel: "ChannelConnection") -> None: ...


class ChannelConnection:
    host = ""

    def __init__(self, channel: RTCDataChannel, carrier: Carrier) -> None:
        self.path = carrier.path
        self.keep_alive = carrier.keep_alive
        self.branch = carrier.branch
        self._channel = channel
        self._carrier = carrier
        self._loop = carrier.loop
        self._inflow = Inflow(lambda: carrier.report(Readable(self)))
        self._changed = Condition()
        self._backlog: deque[memoryview] = deque()
        self._backlog_bytes = 0
        self._backlog_bytes_max = STRANGER_BACKLOG_BYTES_MAX
        self._credit = _WINDOW_BYTES
        self._uncredited = self._taken = 0
        """Bytes received for which the sender has no new credit yet, and how many were taken."""
        self._piped: deque[memoryview] | None = None
        self._closing = self._ended = False
        channel.bufferedAmountLowThreshold = _QUEUED_BYTES_MAX // 2
        channel.on("message", self._receive)
        channel.on("bufferedamountlow", self._pump)
        channel.on("close", self.abort)

    def send(self, records: Buffer) -> None:
        with self._changed:
            if self._closing or self._ended:
                return
            self._backlog.append(memoryview(records))
            self._backlog_bytes += len(records)
            overfull = self._backlog_bytes > self._backlog_bytes_max
        self._loop.soon(self.abort if overfull else self._pump)

    def take(self) -> list[memoryview] | None:
        with self._changed:
            self._give_credit(self._uncredited - self._taken)
            return self._inflow.take()

    def trust(self) -> None:
        self._backlog_bytes_max = MEMBER_BACKLOG_BYTES_MAX

    def into_pipe(self) -> "_ChannelPipe":
        with self._changed:
            unread = self._inflow.unread()
            self._piped = deque([memoryview(unread)] if unread else [])
            self._taken = self._uncredited - len(unread)
        return _ChannelPipe(self)

    def close(self) -> None:
        with self._changed:
            self._closing = True
            self._changed.notify_all()
        self._loop.soon(self._pump)

    def write(self, data: Buffer) -> None:
        """Returns once there is credit for all of `data`, so that closing loses none of it."""
        with self._changed:
            too_late = self._ended
            self.send(bytes(data))
            self._wait(lambda: self._backlog_bytes <= self._credit)
            if too_late or (self._ended and self._backlog_bytes):
                raise ConnectionResetError("the stream has ended")

    def read_into(self, buffer: memoryview) -> int:
        with self._changed:
            self._wait(lambda: bool(self._piped))
            if not self._piped:
                raise ConnectionResetError("the stream has ended")
            size = 0
            while self._piped and size < len(buffer):
                piece, room = self._piped.popleft(), len(buffer) - size
                if len(piece) > room:
                    self._piped.appendleft(piece[room:])
                buffer[size : size + len(piece)] = piece[:room]
                size += min(len(piece), room)
            self._give_credit(size)
            return size

    def signal(self, text: str) -> None:
        if self._channel.readyState == "open":
            self._channel.send(text)

    def abort(self) -> None:
        with self._changed:
            if self._ended:
                return
            self._ended = True
            self._backlog.clear()
            self._changed.notify_all()
        self._inflow.end()
        self._carrier.ended(self)

    def _wait(self, ready: Callable[[], bool]) -> None:
        if not self._changed.wait_for(lambda: ready() or self._closing or self._ended, STALL_S_MAX):
            raise TimeoutError
        if self._closing:
            raise ConnectionAbortedError("the stream is closed")

    def _give_credit(self, size: int) -> None:
        self._taken += size
        if self._taken >= _WINDOW_BYTES // 4:
            self._loop.soon(self.signal, str(self._taken))
            self._uncredited, self._taken = self._uncredited - self._taken, 0

    def _receive(self, message: bytes | str) -> None:
        self._carrier.heard_s = time.monotonic()
        if isinstance(message, str) and len(message) < 10 and message.isdecimal():
            with self._changed:
                self._credit += int(message)
                self._changed.notify_all()
            self._pump()
        elif message and not (isinstance(message, bytes) and self._store(message)):
            self._channel.close()  # It was the end, or against the rules.
            self.abort()

    def _store(self, data: bytes) -> bool:
        with self._changed:
            self._uncredited += len(data)
            if self._uncredited > _WINDOW_BYTES:
                return False
            if self._piped is None:
                self._inflow.feed(data)
            else:
                self._piped.append(memoryview(data))
                self._changed.notify_all()
            return True

    def _pump(self) -> None:
        channel = self._channel
        with self._changed:
            while self._backlog and self._credit and channel.readyState == "open":
                if channel.bufferedAmount >= _QUEUED_BYTES_MAX:
                    return
                data, size = self._backlog.popleft(), min(self._credit, _MESSAGE_BYTES)
                if len(data) > size:
                    self._backlog.appendleft(data[size:])
                channel.send(piece := bytes(data[:size]))
                self._credit -= len(piece)
                self._backlog_bytes -= len(piece)
            # Read under the lock: once it is free, a worker may write its last bytes and close.
            finished = self._closing and not self._ended
        if finished:
            self.signal(_END)
            self.abort()


class _ChannelPipe:
    def __init__(self, connection: ChannelConnection) -> None:
        self._connection = connection
        self.close = connection.close

    async def send(self, data: Buffer) -> None:
        self._connection.write(data)

    async def receive_into(self, buffer: memoryview) -> int:
        return self._connection.read_into(buffer)
