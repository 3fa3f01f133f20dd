"""Bulk streams: Noise NNpsk0 on a connection of their own, keyed by a content session."""

from uniclip_actors.crypto import noise
from uniclip_actors.crypto.sealing import derive
from uniclip_actors.crypto.sodium import Random
from uniclip_actors.messages.errors import ProtocolError
from uniclip_actors.network.frames import RECORD_OVERHEAD_BYTES, seal_records
from uniclip_actors.network.records import LENGTH_BYTES
from uniclip_actors.runtime.network import Buffer, Pipe

STREAM_PREFIX = b"uniclip bulk"

# Enough to make system calls cheap, and little enough to stay in the processor's cache.
_BATCH_RECORDS = 8
_BATCH_BYTES = _BATCH_RECORDS * noise.PAYLOAD_BYTES_MAX
_BUFFER_BYTES = _BATCH_BYTES + _BATCH_RECORDS * RECORD_OVERHEAD_BYTES


def stream_opening(stream_key: bytes) -> bytes:
    """Starts a stream's first record, and tells the other end which key to use."""
    return STREAM_PREFIX + derive(stream_key, "stream name")[:16]


def stream_handshake(stream_key: bytes, random: Random, *, dialled: bool) -> noise.Handshake:
    return noise.Handshake(
        noise.NN_PSK0, initiator=dialled, random=random, prologue=STREAM_PREFIX, psk=stream_key
    )


class NoiseStream:
    """The `Stream` that a worker is given."""

    def __init__(self, pipe: Pipe, transport: noise.Transport, early: bytes = b"") -> None:
        """`early` holds the records that came before the pipe was made."""
        self.closed = False
        self._pipe = pipe
        self._transport = transport
        self._outgoing = memoryview(b"")
        self._incoming = memoryview(early)
        self._start, self._end = 0, len(early)
        self._surplus = memoryview(b"")

    async def send(self, data: Buffer) -> None:
        self._check_open()
        view = memoryview(data)
        needed = min(len(view) + _BATCH_RECORDS * RECORD_OVERHEAD_BYTES, _BUFFER_BYTES)
        if len(self._outgoing) < needed:
            self._outgoing = memoryview(bytearray(needed))
        buffer = self._outgoing
        for start in range(0, len(view), _BATCH_BYTES):
            size = seal_records(self._transport.send, view[start : start + _BATCH_BYTES], buffer)
            await self._pipe.send(buffer[:size])

    async def receive_into(self, buffer: memoryview) -> None:
        self._check_open()
        cipher = self._transport.receive
        try:
            while buffer:
                if self._surplus:
                    size = min(len(buffer), len(self._surplus))
                    buffer[:size], self._surplus = self._surplus[:size], self._surplus[size:]
                    buffer = buffer[size:]
                elif (message := self._next_record()) is None:
                    await self._fill()
                elif len(message) - noise.TAG_BYTES <= len(buffer):
                    buffer = buffer[cipher.decrypt_into(message, buffer) :]
                else:
                    self._surplus = memoryview(cipher.decrypt(message))
        except ProtocolError as error:
            self.close()
            raise ConnectionAbortedError("the stream does not authenticate") from error

    def close(self) -> None:
        self.closed = True
        self._pipe.close()

    def _check_open(self) -> None:
        if self.closed:
            raise ConnectionAbortedError("the stream is closed")

    def _next_record(self) -> memoryview | None:
        start = self._start + LENGTH_BYTES
        end = start + int.from_bytes(self._incoming[self._start : start])
        if end > self._end:
            return None
        self._start = end
        return self._incoming[start:end]

    async def _fill(self) -> None:
        partial = self._incoming[self._start : self._end]
        if self._incoming.readonly:
            self._incoming = memoryview(bytearray(_BUFFER_BYTES))
        self._incoming[: len(partial)] = partial
        self._start, self._end = 0, len(partial)
        self._end += await self._pipe.receive_into(self._incoming[self._end :])
