"""The dozen X11 requests that a clipboard needs, packed by hand.

python-xlib builds each packet field by field and copies a large reply over and over, which costs
more than all the rest of a sync. Layouts are from the X Window System Protocol, appendix B, and
the XFixes protocol. Everything is little-endian.
"""

import re
import select
import socket
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from ipaddress import ip_address
from pathlib import Path
from struct import pack, unpack_from
from typing import NamedTuple

from uniclip_actors.hosts.clipboards.sessions import FORWARDED, X11_SOCKETS, is_forwarded
from uniclip_actors.runtime.capabilities import CapabilityError

NONE = CURRENT_TIME = 0
ATOM, INTEGER, WM_CLASS = 4, 19, 67
PROPERTY_NOTIFY, SELECTION_REQUEST, SELECTION_NOTIFY = 28, 30, 31

_ERROR, _REPLY = 0, 1
_PACKET_BYTES = 32
_CONNECT_S = 3.0
_EVENT_MASK_ATTRIBUTE, _PROPERTY_CHANGE_MASK = 1 << 11, 1 << 22
_COOKIE = b"MIT-MAGIC-COOKIE-1"
_FAMILY_LOCAL, _FAMILY_WILD = b"\x01\x00", b"\xff\xff"

OnReply = Callable[[bytes], None]
"""Takes the whole reply. An error arrives as a reply of zeros: no owner, atom or property."""
Request = bytes | tuple[bytes, OnReply]


class Property(NamedTuple):
    type: int
    bytes_after: int
    value: memoryview

    @classmethod
    def parse(cls, reply: bytes) -> "Property":
        bits, kind, bytes_after, count = unpack_from("<xB6xIII", reply)
        return cls(kind, bytes_after, memoryview(reply)[32 : 32 + count * bits // 8])

    def numbers(self) -> tuple[int, ...]:
        return unpack_from(f"<{len(self.value) // 4}I", self.value)


def create_window(window: int, root: int) -> bytes:
    """Never mapped, so it is never seen and never takes the focus."""
    geometry, input_only = (0, 0, 1, 1, 0), 2
    attributes = _EVENT_MASK_ATTRIBUTE, _PROPERTY_CHANGE_MASK
    return pack("<BxHII5HH4xII", 1, 9, window, root, *geometry, input_only, *attributes)


def watch_properties(window: int, *, on: bool) -> bytes:
    return pack("<BxHIII", 2, 4, window, _EVENT_MASK_ATTRIBUTE, _PROPERTY_CHANGE_MASK * on)


def destroy_window(window: int) -> bytes:
    return pack("<BxHI", 4, 2, window)


def intern_atom(name: str) -> bytes:
    return _named(16, name.encode())


def get_atom_name(atom: int) -> bytes:
    return pack("<BxHI", 17, 2, atom)


def change_property(
    window: int, slot: int, kind: int, bits: int, data: bytes | memoryview
) -> bytes:
    size = len(data)
    head = pack("<BxHIIIB3xI", 18, 6 + (size + 3) // 4, window, slot, kind, bits, size * 8 // bits)
    return b"".join((head, data, bytes(-size % 4)))


def delete_property(window: int, slot: int) -> bytes:
    return pack("<BxHII", 19, 3, window, slot)


def get_property(window: int, slot: int, offset: int, size: int, *, delete: bool = False) -> bytes:
    """The server deletes only once the last byte has been read."""
    return pack("<BBHII4xII", 20, delete, 6, window, slot, offset // 4, size // 4)


def set_selection_owner(window: int, selection: int, time: int) -> bytes:
    return pack("<BxHIII", 22, 4, window, selection, time)


def get_selection_owner(selection: int) -> bytes:
    return pack("<BxHI", 23, 2, selection)


def convert_selection(window: int, selection: int, target: int, slot: int, time: int) -> bytes:
    return pack("<BxH5I", 24, 6, window, selection, target, slot, time)


def send_selection_notify(window: int, selection: int, target: int, slot: int, time: int) -> bytes:
    event = SELECTION_NOTIFY, time, window, selection, target, slot
    return pack("<BxHI4xB3x5I8x", 25, 11, window, *event)


def query_extension(name: str) -> bytes:
    return _named(98, name.encode())


def xfixes_query_version(opcode: int) -> bytes:
    return pack("<BBHII", opcode, 0, 3, 1, 0)


def xfixes_watch_selection(opcode: int, window: int, selection: int) -> bytes:
    mask = 0b111  # A new owner, the owner's window destroyed, and the owner disconnected.
    return pack("<BBHIII", opcode, 2, 4, window, selection, mask)


def number(reply: bytes) -> int:
    """The atom or window that a reply names."""
    return int.from_bytes(reply[8:12], "little")


class Connection:
    """Any thread may send. One thread pumps, and there replies and events are handled in order."""

    def __init__(self, session: Mapping[str, str], *, local_only: bool) -> None:
        self.on_event: Callable[[bytes], None] = lambda event: None
        self._lock = threading.Lock()
        self._sequence = 0
        self._awaited: dict[int, OnReply] = {}
        self._partial = b""
        self._socket, display = _connect(session.get("DISPLAY", ""), local_only=local_only)
        try:
            if local_only and is_forwarded(self._socket):
                raise CapabilityError(FORWARDED)
            host = None if self._socket.family == socket.AF_UNIX else self._socket.getpeername()[0]
            setup = self._greet(find_cookie(session.get("XAUTHORITY"), host, display))
        except BaseException:
            self._socket.close()
            raise
        self.id_base, self._id_mask, vendor_bytes, formats = unpack_from("<4xII4xH3xB", setup)
        (self.root,) = unpack_from("<I", setup, 32 + (vendor_bytes + 3) // 4 * 4 + 8 * formats)
        self._socket.settimeout(None)
        self._poll = select.poll()
        self._poll.register(self._socket, select.POLLIN)
        self.atoms: dict[str, int] = {}
        self.names: dict[int, str] = {}

    def send(self, *requests: Request) -> None:
        packets = []
        with self._lock:
            for request in requests:
                self._sequence = (self._sequence + 1) & 0xFFFF
                if isinstance(request, tuple):
                    request, self._awaited[self._sequence] = request
                packets.append(request)
            self._socket.sendall(b"".join(packets))

    def learn_atoms(self, names: list[str]) -> list[Request]:
        """Requests after whose replies `atoms` holds all of `names`."""
        return [self._learn_atom(name) for name in names if name not in self.atoms]

    def learn_names(self, atoms: tuple[int, ...]) -> list[Request]:
        """Requests after whose replies `names` holds those of `atoms` that exist."""
        return [self._learn_name(atom) for atom in atoms if atom not in self.names]

    def same_client(self, window: int, other: int) -> bool:
        return not (window ^ other) & ~self._id_mask

    def expect(self, *requests: Request) -> list[bytes]:
        """Sends them. Pumping will put the reply to the last one in the list."""
        *earlier, last = requests
        assert isinstance(last, bytes)
        replies: list[bytes] = []
        self.send(*earlier, (last, replies.append))
        return replies

    def ask(self, *requests: Request) -> bytes:
        """The reply to the last request. Only for setting up, before a thread pumps."""
        replies = self.expect(*requests)
        while not replies:
            if not self.pump(_CONNECT_S):
                raise TimeoutError
        return replies[0]

    def pump(self, timeout_s: float | None) -> bool:
        """Handles what the server has sent. Returns False if it sent nothing in time."""
        if timeout_s is not None and not self._poll.poll(timeout_s * 1000):
            return False
        if not (data := self._socket.recv(1 << 14)):
            raise ConnectionResetError
        data, at = self._partial + data, 0
        while len(data) - at >= _PACKET_BYTES:
            kind, sequence, extra_words = unpack_from("<BxHI", data, at)
            size = _PACKET_BYTES + (4 * extra_words if kind == _REPLY else 0)
            packet = data[at : at + size]
            at += size
            if len(packet) < size:
                packet += self._receive(size - len(packet))
            if kind > _REPLY:
                self.on_event(packet)
            # Other errors are about windows that have vanished, which is their owners' right.
            elif on_reply := self._awaited.pop(sequence, None):
                on_reply(bytes(_PACKET_BYTES) if kind == _ERROR else packet)
        self._partial = data[at:]
        return True

    def hang_up(self) -> None:
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        self.hang_up()
        with self._lock:
            self._socket.close()

    def _learn_atom(self, name: str) -> Request:
        return intern_atom(name), lambda reply: self._remember(name, number(reply))

    def _learn_name(self, atom: int) -> Request:
        def on_reply(reply: bytes) -> None:
            (size,) = unpack_from("<H", reply, 8)
            self._remember(reply[32 : 32 + size].decode(errors="replace"), atom)

        return get_atom_name(atom), on_reply

    def _remember(self, name: str, atom: int) -> None:
        self.names[atom] = name
        self.atoms[name] = atom

    def _receive(self, size: int) -> bytes:
        data = b""
        while len(data) < size:
            if not (more := self._socket.recv(size - len(data), socket.MSG_WAITALL)):
                raise ConnectionResetError
            data += more
        return data

    def _greet(self, cookie: bytes) -> bytes:
        method = _COOKIE if cookie else b""
        head = pack("<cxHHHH2x", b"l", 11, 0, len(method), len(cookie))
        self._socket.sendall(head + _padded(method) + _padded(cookie))
        status, words = unpack_from("<B5xH", self._receive(8))
        if status != 1:
            raise CapabilityError("The X11 display refused the connection; check XAUTHORITY.")
        return self._receive(4 * words)


def _connect(display: str, *, local_only: bool) -> tuple[socket.socket, str]:
    if not (match := re.fullmatch(r"(.*):([0-9]{1,5})(\.[0-9]+)?", display)):
        raise CapabilityError("There is no X11 display; set DISPLAY, as in DISPLAY=:0.")
    host, display_number = match[1], match[2]
    if host not in ("", "unix"):
        if local_only:  # `ssh -X` listens on TCP.
            raise CapabilityError(FORWARDED)
        remote = socket.create_connection((host, 6000 + int(display_number)), _CONNECT_S)
        remote.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return remote, display_number
    local = socket.socket(socket.AF_UNIX)
    local.settimeout(_CONNECT_S)
    # Not the abstract socket, whose name any local user can take.
    if local.connect_ex(str(X11_SOCKETS / f"X{display_number}")):
        local.close()
        raise ConnectionRefusedError
    return local, display_number


def find_cookie(authority: str | None, host: str | None, display_number: str) -> bytes:
    """The key of the first entry for the display, as Xlib chooses. `host` is an IP address.

    An entry is a family, then an address, a display, a method and a key, each after its size.
    """
    try:
        data = Path(authority or "~/.Xauthority").expanduser().read_bytes()
    except (OSError, RuntimeError):
        return b""
    remote = ip_address(host).packed if host and not ip_address(host).is_loopback else None
    wanted, renamed, at = remote or socket.gethostname().encode(), b"", 0
    while at < len(data):
        family, fields, at = data[at : at + 2], [], at + 2
        for _ in range(4):
            end = at + 2 + int.from_bytes(data[at : at + 2], "big")
            fields.append(data[at + 2 : end])
            at = end
        address, display, method, key = fields
        if method == _COOKIE and display in (b"", display_number.encode()):
            if family == _FAMILY_WILD or address == wanted:
                return key
            if family == _FAMILY_LOCAL and not remote:
                renamed = key  # This machine, before a network gave it another name.
    return renamed


def _named(opcode: int, name: bytes) -> bytes:
    return pack("<BxHH2x", opcode, 2 + (len(name) + 3) // 4, len(name)) + _padded(name)


def _padded(data: bytes) -> bytes:
    return data + bytes(-len(data) % 4)
