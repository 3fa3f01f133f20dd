"""The system clipboard: one call at a time, in order, with the engine's own writes filtered out."""

from collections import deque
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from uniclip_actors.messages.base import Message
from uniclip_actors.messages.errors import Failure
from uniclip_actors.messages.events.clipboard import CaptureFailed
from uniclip_actors.messages.operations.clipboard import CLIP_TOO_LARGE, CLIPBOARD_UNAVAILABLE
from uniclip_actors.messages.values import Snapshot
from uniclip_actors.runtime.actor import Actor
from uniclip_actors.runtime.capabilities import CapabilityError, Clipboard, ClipTooLargeError

ECHO_S = 2.0
"""For this long after a write, the same content is its echo, or a clipboard manager taking it
over. Later, it is the user copying it again."""


class ClipboardChanged(Message, frozen=True):
    snapshot: Snapshot | None


class ClipboardAnswered(Message, frozen=True):
    """What the clipboard holds after a call, or why the call failed."""

    outcome: Snapshot | Failure


class _Call(NamedTuple):
    write: Snapshot | None
    wanted: Callable[[], bool]
    then: Callable[[Any], None]


class SystemClipboard:
    def __init__(self, actor: Actor[Any], captured: Callable[[Snapshot], None]) -> None:
        self._actor = actor
        self._clipboard = actor.capabilities.clipboard
        self._captured = captured
        self._calls: deque[_Call] = deque()
        self._busy: _Call | None = None
        self._raced: list[Snapshot | None] = []
        """Changes that were announced during a call."""
        self._written: Snapshot | None = None
        self._read_back: Snapshot | None = None
        self._written_s = 0.0

    def watch(self, is_private: Callable[[Snapshot], bool]) -> None:
        """`is_private` is called on the clipboard's own thread."""

        def listen(snapshot: Snapshot | None) -> bool:
            self._actor.post(ClipboardChanged(snapshot))
            return bool(snapshot and is_private(snapshot))

        self._clipboard.watch(listen)

    @property
    def is_capturing(self) -> bool:
        """A copy may have been made that `captured` has yet to get."""
        return bool(self._raced or (self._busy and self._busy.write is None))

    def close(self) -> None:
        self._clipboard.watch(None)

    def write(
        self,
        snapshot: Snapshot,
        then: Callable[[bool], None],
        wanted: Callable[[], bool] = lambda: True,
    ) -> None:
        """Writes if it is still `wanted` when its turn comes, and tells `then` whether it did."""
        self._add(_Call(snapshot, wanted, lambda outcome: then(isinstance(outcome, Snapshot))))

    def read(self, then: Callable[[Snapshot | Failure], None]) -> None:
        self._add(_Call(None, lambda: True, then))

    def changed(self, snapshot: Snapshot | None) -> None:
        if self._busy:
            self._raced.append(snapshot)
        elif snapshot is None:
            self.read(self._take)
        else:
            self._take(snapshot)

    def answered(self, outcome: Snapshot | Failure) -> None:
        call, raced, self._raced = self._busy, self._raced, []
        assert call
        read_back = outcome if call.write is not None and isinstance(outcome, Snapshot) else None
        if read_back:
            self._written, self._read_back = call.write, read_back
            self._written_s = self._actor.ports.clock.monotonic_s()
        call.then(outcome)
        copies = [each for each in raced if each and not self._is_echo(each)]
        for copy in copies:
            self._take(copy)
        if None in raced:
            self._calls.appendleft(_Call(None, lambda: True, self._take))
        elif read_back and copies and copies[-1].representations:
            # The user's copy is the newer, but the write may have landed on top of it.
            self._calls.appendleft(_Call(copies[-1], lambda: True, lambda _: None))
        self._busy = None
        self._next()

    def _add(self, call: _Call) -> None:
        self._calls.append(call)
        self._next()

    def _next(self) -> None:
        while self._calls and not self._busy:
            call = self._calls.popleft()
            if call.wanted():
                self._busy = call
                self._actor.work(partial(_perform, self._clipboard, call.write))
            else:
                call.then(None)

    def _take(self, outcome: Snapshot | Failure) -> None:
        if isinstance(outcome, Failure):
            self._actor.emit(CaptureFailed(outcome))
            outcome = Snapshot(secret=True)  # Whatever it is, no older clip may replace it.
        elif self._is_echo(outcome):
            return
        self._written = self._read_back = None
        self._captured(outcome)

    def _is_echo(self, snapshot: Snapshot) -> bool:
        # A skip-once flag would not do: a system may announce one write twice, late, or with its
        # line ends changed. Sending the changed form on would bounce it between devices for ever.
        if not self._written or not self._read_back or not snapshot.representations:
            return False
        if self._actor.ports.clock.monotonic_s() < self._written_s + ECHO_S:
            return _within(snapshot, self._read_back) or _within(snapshot, self._written)
        return _within(snapshot, self._read_back) and not _within(snapshot, self._written)


def _within(part: Snapshot, whole: Snapshot) -> bool:
    return all(whole.get(each.mime) == each.data for each in part.representations)


def _perform(clipboard: Clipboard, write: Snapshot | None) -> ClipboardAnswered:
    try:
        if write is not None:
            clipboard.write(write)
            if not clipboard.reports_own_writes:
                return ClipboardAnswered(write)
        return ClipboardAnswered(clipboard.read())
    except ClipTooLargeError:
        return ClipboardAnswered(CLIP_TOO_LARGE)
    except CapabilityError:
        return ClipboardAnswered(CLIPBOARD_UNAVAILABLE)
