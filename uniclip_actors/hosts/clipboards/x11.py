"""The X11 clipboard: XFixes reports each new owner of CLIPBOARD, whose content is then read."""

from collections import deque
from collections.abc import Callable, Mapping
from struct import unpack_from
from typing import NamedTuple

from uniclip_actors.hosts.clipboards import targets
from uniclip_actors.hosts.clipboards import x11_wire as wire
from uniclip_actors.hosts.clipboards.selection import (
    EMPTY,
    Answer,
    SelectionClipboard,
    StalledError,
    SupersededError,
)
from uniclip_actors.hosts.clipboards.x11_owner import Owner
from uniclip_actors.messages.values import Snapshot
from uniclip_actors.runtime.capabilities import CapabilityError, ClipTooLargeError

SLICE_BYTES = 1 << 20
"""The server shifts a reply's unsent rest after every write, so a huge reply is quadratic."""
INBOXES = 16

_PROTOCOL_ATOMS = [
    *("CLIPBOARD", "TARGETS", "TIMESTAMP", "MULTIPLE", "INCR"),
    *("UTF8_STRING", "STRING", "_NET_CLIENT_LIST", "_NET_ACTIVE_WINDOW"),
]
_TARGETS_BYTES_MAX = 1 << 14
_WINDOWS_BYTES_MAX = 1 << 12
_OWNER_SET = 0  # Otherwise the owner has quit.


class _Claim(NamedTuple):
    window: int
    snapshot: Snapshot
    offered: dict[str, bytes]


class X11Clipboard(SelectionClipboard):
    name = "x11"

    def __init__(
        self, session: Mapping[str, str], lost: Callable[[], None], *, local_only: bool
    ) -> None:
        super().__init__(lost)
        self._owner_window = wire.NONE
        self._owner_since = wire.CURRENT_TIME
        self._orphan_since: int | None = None
        """When the owner that has just quit took the selection."""
        self._claiming: _Claim | None = None
        """The claim that the server is working on."""
        self._notified: dict[int, int] = {}
        """The property in which the owner has answered for each target."""
        self._filled: set[int] = set()
        """The inbox's properties that have a new value."""
        try:
            self._connection = wire.Connection(session, local_only=local_only)
            try:
                self._set_up()
            except BaseException:
                self._connection.close()
                raise
        except OSError:
            raise CapabilityError("The X11 display does not answer; check DISPLAY.") from None
        self._thread.start()

    def _set_up(self) -> None:
        connection = self._connection
        self._atoms = connection.atoms
        self._owner = Owner(connection)
        self._window = connection.id_base + 1
        # Each abandoned read moves on to another window, where its owner's late answers cannot
        # be taken for those of the next.
        self._inboxes = deque(range(self._window + 1, self._window + 1 + INBOXES))
        reply = connection.ask(
            *connection.learn_atoms(_PROTOCOL_ATOMS), wire.query_extension("XFIXES")
        )
        present, xfixes, self._owner_event = unpack_from("<8xBBB", reply)
        if not present:
            raise CapabilityError("The X11 display lacks XFixes, so copies cannot be noticed.")
        self._clipboard = self._atoms["CLIPBOARD"]
        self._owner_window = wire.number(
            connection.ask(
                wire.create_window(self._window, connection.root),
                wire.create_window(self._inboxes[0], connection.root),
                wire.xfixes_query_version(xfixes),
                wire.xfixes_watch_selection(xfixes, self._window, self._clipboard),
                wire.get_selection_owner(self._clipboard),
            )
        )
        connection.on_event = self._on_event

    def _after_events(self, action: Callable[[], None]) -> None:
        self._connection.send(self._marker(action))

    def _marker(self, action: Callable[[], None]) -> wire.Request:
        return wire.get_selection_owner(self._clipboard), lambda _: action()

    def _claim(self, snapshot: Snapshot, answer: Answer, time: int = wire.CURRENT_TIME) -> None:
        offered = targets.offer(snapshot)
        claim = _Claim(self._window, snapshot, offered) if offered else _Claim(wire.NONE, EMPTY, {})

        def begin() -> None:
            self._claiming = claim

        def end() -> None:
            self._claiming = None
            answer(snapshot)

        # The markers bracket the event that this claim causes, which is how a clear made here is
        # told from one made by an application.
        self._connection.send(
            *self._connection.learn_atoms(list(offered)),
            self._marker(begin),
            wire.set_selection_owner(claim.window, self._clipboard, time),
            self._marker(end),
        )

    def _hang_up(self) -> None:
        self._connection.hang_up()

    def _release(self) -> None:
        self._connection.close()

    def _pump(self, timeout_s: float | None) -> None:
        self._connection.pump(timeout_s)

    def _idle(self) -> None:
        since, self._orphan_since = self._orphan_since, None
        if since is not None:
            self._rescue(since)
        self._pump(self._owner.expire())

    def _rescue(self, since: int) -> None:
        """Keeps the content of an owner that has quit. A private copy is never `_known`."""
        if isinstance(self._known, Snapshot) and self._known.representations:
            # With the old owner's time, the server ignores this if a copy or a clear came since.
            self._claim(self._known, lambda _: None, since)

    def _on_event(self, event: bytes) -> None:
        kind = event[0] & 0x7F  # The top bit marks an event that a client sent.
        if kind == wire.SELECTION_REQUEST:
            self._owner.on_request(event)
        elif kind == wire.SELECTION_NOTIFY:
            window, target, slot = unpack_from("<8xI4xII", event)
            if window == self._inboxes[0]:
                self._notified[target] = slot
        elif kind == wire.PROPERTY_NOTIFY:
            self._on_property(*unpack_from("<4xII4x?", event))
        elif kind == self._owner_event:
            self._on_owner(*unpack_from("<xB6xI8xI", event))

    def _on_property(self, window: int, slot: int, deleted: bool) -> None:
        if deleted:
            self._owner.on_property_deleted(window, slot)
        elif window == self._inboxes[0]:
            self._filled.add(slot)
        elif window in self._inboxes:
            # An abandoned INCR transfer runs to its end, because simple owners serve no paste
            # until it has.
            self._connection.send(wire.delete_property(window, slot))

    def _on_owner(self, cause: int, window: int, since: int) -> None:
        self._owner_window, self._owner_since = window, since
        if cause != _OWNER_SET:
            self._owner_window, self._orphan_since = wire.NONE, since
            return
        self._orphan_since = None
        if (claim := self._claiming) and claim.window == window:
            self._owner.hold(claim.offered, since)
            self._changed(claim.snapshot, by_us=True)
        else:
            self._owner.hold({}, since)
            self._changed(None if window else EMPTY, by_us=False)

    def _list_names(self) -> list[str]:
        if not self._owner_window:
            return []
        listed = self._convert(self._atoms["TARGETS"], _TARGETS_BYTES_MAX, *self._ask_source())
        if not listed:
            return ["UTF8_STRING", "STRING"]  # An owner too simple to list has only text.
        atoms = unpack_from(f"<{len(listed) // 4}I", listed)
        if lookups := self._connection.learn_names(atoms):
            self._ask(*lookups, wire.get_selection_owner(self._clipboard))
        return [self._connection.names[atom] for atom in atoms]

    def _ask_source(self) -> list[wire.Request]:
        """Requests that set `_source` while the owner is busy answering.

        Toolkits own the selection through a hidden window with no class. Another window of the same
        client stands in for it: the focused one, or else any, since a password manager may
        minimise itself as it copies.
        """
        connection, owner = self._connection, self._owner_window

        def on_class(reply: bytes) -> None:
            if names := bytes(wire.Property.parse(reply).value).rstrip(b"\0"):
                self._source = names.rpartition(b"\0")[2].decode("latin-1")

        def ask_class(window: int) -> wire.Request:
            return wire.get_property(window, wire.WM_CLASS, 0, 256), on_class

        def on_windows(reply: bytes) -> None:
            for window in wire.Property.parse(reply).numbers():
                if connection.same_client(window, owner):
                    connection.send(ask_class(window))
                    break

        lists = self._atoms["_NET_CLIENT_LIST"], self._atoms["_NET_ACTIVE_WINDOW"]
        asks = (wire.get_property(connection.root, each, 0, _WINDOWS_BYTES_MAX) for each in lists)
        return [ask_class(owner), *((ask, on_windows) for ask in asks)]  # The last answer wins.

    def _pull(self, name: str, bytes_max: int) -> bytes:
        return self._convert(self._atoms[name], bytes_max)

    def _convert(self, target: int, bytes_max: int, *meanwhile: wire.Request) -> bytes:
        """One target at a time: simple owners drop requests that come during an INCR transfer."""
        inbox = self._inboxes[0]
        self._connection.send(
            wire.convert_selection(inbox, self._clipboard, target, target, self._owner_since),
            *meanwhile,
        )
        try:
            self._wait_for_owner(lambda: target in self._notified)
            slot = self._notified.pop(target)
            return self._receive(slot, bytes_max) if slot else b""
        except (SupersededError, StalledError, ClipTooLargeError):
            self._abandon_inbox(target)
            raise

    def _receive(self, slot: int, bytes_max: int) -> bytes:
        parts: list[memoryview] = []
        kind, size = self._take(slot, parts, bytes_max)
        if kind == self._atoms["INCR"]:
            if int.from_bytes(parts.pop(), "little") > bytes_max:
                raise ClipTooLargeError
            kind = wire.NONE
            while size or kind == wire.NONE:  # An empty chunk ends it; a missing one does not.
                self._wait_for_owner(lambda: slot in self._filled)
                kind, size = self._take(slot, parts, bytes_max)
                bytes_max -= size
        return b"".join(parts)

    def _take(self, slot: int, parts: list[memoryview], bytes_max: int) -> tuple[int, int]:
        """Moves one property of the inbox into `parts`. Returns its type and size."""
        self._filled.discard(slot)
        size = 0
        while True:
            request = wire.get_property(self._inboxes[0], slot, size, SLICE_BYTES, delete=True)
            piece = wire.Property.parse(self._ask(request))
            parts.append(piece.value)
            size += len(piece.value)
            if size + piece.bytes_after > bytes_max:
                raise ClipTooLargeError
            if not piece.bytes_after:
                return piece.type, size

    def _ask(self, *requests: wire.Request) -> bytes:
        replies = self._connection.expect(*requests)
        self._wait(lambda: replies)
        return replies[0]

    def _wait_for_owner(self, ready: Callable[[], bool]) -> None:
        self._wait(lambda: ready() or not self._owner_window)
        if not ready():
            raise StalledError

    def _abandon_inbox(self, slot: int) -> None:
        abandoned = self._inboxes[0]
        self._inboxes.rotate(-1)
        self._notified.clear()
        self._connection.send(
            wire.delete_property(abandoned, slot),
            wire.destroy_window(self._inboxes[0]),  # With whatever is left in it from last time.
            wire.create_window(self._inboxes[0], self._connection.root),
        )
