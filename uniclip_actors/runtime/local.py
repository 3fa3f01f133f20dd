"""The daemon's socket, from both ends: reaching it, and the frames on it.

Every command imports this module, so it imports next to nothing.
"""

import os
import socket
import struct
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from uniclip_actors.messages import codec
from uniclip_actors.messages.errors import EngineError, ProtocolError
from uniclip_actors.messages.socket import FRAME_TOO_LARGE

UNIX_SOCKETS = hasattr(socket, "AF_UNIX")
"""Python on Windows has none. There the socket's path is a file that holds a `Loopback`."""
FRAME_BYTES_MAX = 384 << 20
"""The largest clip, in Base64."""
GREETING_BYTES_MAX = 64 << 10
_PATH_BYTES_MAX = 100
_ONE_WRITE_BYTES_MAX = 64 << 10
_LENGTH = struct.Struct(">I")


class Loopback(NamedTuple):
    """Any user can reach a TCP port or take it over, so each end proves that it read this."""

    port: int
    client_token: str
    daemon_token: str


class Channel:
    """Frames of a four-byte length and one message, in MessagePack or JSON."""

    def __init__(self, connection: socket.socket) -> None:
        self.socket = connection
        self.json = False

    def send(self, message: object) -> None:
        body = msgspec.json.encode(message) if self.json else codec.encode(message)
        if len(body) > FRAME_BYTES_MAX:
            raise EngineError(FRAME_TOO_LARGE)
        header = _LENGTH.pack(len(body))
        for part in [header + body] if len(body) <= _ONE_WRITE_BYTES_MAX else [header, body]:
            self.socket.sendall(part)

    def receive(self, shape: object) -> Any:
        return self.decode(self.read_frame(FRAME_BYTES_MAX), shape)

    def read_frame(self, bytes_max: int) -> bytearray:
        (size,) = _LENGTH.unpack(self._read(_LENGTH.size))
        if size > bytes_max:
            raise ProtocolError("frame too large")
        return self._read(size)

    def decode(self, frame: bytearray, shape: Any) -> Any:
        if not self.json:
            return codec.decode(frame, shape)
        try:
            return msgspec.json.decode(frame, type=shape)
        except (ValueError, RecursionError, msgspec.DecodeError) as error:
            raise ProtocolError("malformed message") from error

    def convert(self, value: object, shape: Any) -> Any:
        """Gives its type to the operation, result or event inside a decoded frame."""
        try:
            return msgspec.convert(value, shape, builtin_types=None if self.json else (bytes,))
        except (RecursionError, msgspec.ValidationError) as error:
            raise ProtocolError("malformed message") from error

    def interrupt(self) -> None:
        """Wakes every thread that is reading or writing, which closing would not."""
        try:  # noqa: SIM105 - contextlib is one more import for every command.
            self.socket.shutdown(socket.SHUT_RDWR)
        except OSError:
            pass

    def _read(self, size: int) -> bytearray:
        data = bytearray(size)
        rest = memoryview(data)
        while rest:
            if not (count := self.socket.recv_into(rest)):
                raise ConnectionResetError
            rest = rest[count:]
        return data


def at_socket_path(path: Path, use: Callable[[str], None]) -> None:
    """Binds or connects. A path too long for a socket address is reached through a short link."""
    if len(os.fsencode(path)) <= _PATH_BYTES_MAX:
        use(str(path))
        return
    import tempfile

    with tempfile.TemporaryDirectory(dir="/tmp") as private:
        link = Path(private, "to")
        link.symlink_to(path.parent)
        use(str(link / path.name))


def is_mine(path: Path) -> bool:
    try:
        return sys.platform != "win32" and path.lstat().st_uid == os.geteuid()
    except OSError:
        return False


def is_same_user(connection: socket.socket) -> bool:
    """Backs up the socket's permissions, which alone decide where the system does not say."""
    if sys.platform != "linux" or connection.family != socket.AF_UNIX:
        return True
    credentials = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
    _, user, _ = struct.unpack("iII", credentials)
    return bool(user == os.geteuid())
