"""What X11 and Wayland share: the content lives in its owner, which hands it over when asked.

One thread serves the display. It reads a copy in straight-line code, and handles events, such as
other applications' pastes, wherever that code waits.
"""

import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import suppress
from queue import Empty, SimpleQueue

from uniclip_actors.hosts.clipboards import targets
from uniclip_actors.messages.values import CLIP_BYTES_MAX, Representation, Snapshot
from uniclip_actors.runtime.capabilities import CapabilityError, ClipTooLargeError

STALL_S = 5.0
"""How long another program may stay silent. Editors take seconds to render a large picture."""
FETCH_S_MAX = 30.0
"""Bounds an owner that trickles."""

Outcome = Snapshot | CapabilityError
Answer = Callable[[Outcome], None]
Listener = Callable[[Snapshot | None], object]
EMPTY = Snapshot()


class SupersededError(Exception):
    """The clipboard changed while it was being read."""


class StalledError(Exception):
    """The owner hangs or has quit."""


class SelectionClipboard(ABC):
    name: str
    reports_own_writes = False

    def __init__(self, lost: Callable[[], None]) -> None:
        self._lost = lost
        self._listener: Listener | None = None
        self._unanswered: set[Answer] = set()
        self._thread = threading.Thread(target=self._run, name="clipboard", daemon=True)
        # The rest belongs to that thread.
        self._known: Outcome | None = None
        """What the clipboard holds, if it was written from here or has been read."""
        self._unreported = False
        self._readers: list[Answer] = []
        self._superseded = False
        self._fetch_deadline_s = 0.0
        self._source: str | None = None

    def read(self) -> Snapshot:
        return self._call(
            lambda answer: self._after_events(lambda: self._readers.append(answer)),
            FETCH_S_MAX + STALL_S,
        )

    def write(self, snapshot: Snapshot) -> None:
        self._call(lambda answer: self._claim(snapshot, answer), STALL_S)

    def watch(self, changed: Listener | None) -> None:
        if changed and not self._listener:
            # Events already on their way tell of what was there before, so they pass unheard.
            with suppress(CapabilityError):
                self._call(lambda answer: self._after_events(lambda: answer(EMPTY)), 0.5)
        self._listener = changed

    def close(self) -> None:
        self._hang_up()
        self._thread.join(STALL_S)

    @abstractmethod
    def _after_events(self, action: Callable[[], None]) -> None:
        """Runs `action` on the display's thread, after every event up to now. Any thread."""

    @abstractmethod
    def _claim(self, snapshot: Snapshot, answer: Answer) -> None:
        """Takes the selection, and answers when the display has confirmed it. Any thread."""

    @abstractmethod
    def _hang_up(self) -> None:
        """Makes `_pump` raise OSError. Any thread."""

    @abstractmethod
    def _release(self) -> None:
        """Closes every file descriptor."""

    @abstractmethod
    def _pump(self, timeout_s: float | None) -> None:
        """Waits for events and handles them."""

    @abstractmethod
    def _list_names(self) -> list[str]:
        """The formats that the owner offers."""

    @abstractmethod
    def _pull(self, name: str, bytes_max: int) -> bytes:
        """One format, or nothing if the owner refuses it."""

    def _idle(self) -> None:
        self._pump(None)

    def _changed(self, known: Snapshot | None, *, by_us: bool) -> None:
        self._superseded = True
        self._known = known
        self._unreported = not by_us and self._listener is not None

    def _wait(self, ready: Callable[[], object]) -> None:
        deadline_s = min(time.monotonic() + STALL_S, self._fetch_deadline_s)
        while not self._superseded:
            if ready():
                return
            if (left_s := deadline_s - time.monotonic()) <= 0:
                raise StalledError
            self._pump(left_s)
        raise SupersededError

    def _call(self, start: Callable[[Answer], None], timeout_s: float) -> Snapshot:
        outcomes: SimpleQueue[Outcome] = SimpleQueue()
        answer = outcomes.put
        self._unanswered.add(answer)
        try:
            start(answer)
            outcome = outcomes.get(timeout=timeout_s)
        except (OSError, Empty):
            raise CapabilityError("The display does not answer.") from None
        finally:
            self._unanswered.discard(answer)
        if isinstance(outcome, CapabilityError):
            raise type(outcome)(*outcome.args)
        return outcome

    def _run(self) -> None:
        try:
            while True:
                with suppress(SupersededError):
                    if self._unreported:
                        self._report()
                    elif self._readers:
                        self._answer_readers()
                    else:
                        self._idle()
        except OSError:
            pass  # The display has gone, or `close` hung up.
        finally:
            self._release()
            for answer in self._unanswered.copy():
                answer(CapabilityError("The display has gone."))
            self._lost()

    def _report(self) -> None:
        outcome = self._known or self._fetch(secrets=False)
        if not (isinstance(outcome, Snapshot) and outcome.secret):
            self._known = outcome
        self._unreported = False
        listener = self._listener
        if listener and listener(outcome if isinstance(outcome, Snapshot) else None):
            self._known = None

    def _answer_readers(self) -> None:
        outcome = self._known or self._fetch(secrets=True)
        if type(outcome) is CapabilityError:
            self._known = None  # An owner that hung may answer the next time.
        while self._readers:
            self._readers.pop()(outcome)

    def _fetch(self, *, secrets: bool) -> Outcome:
        self._superseded = False
        self._fetch_deadline_s = time.monotonic() + FETCH_S_MAX
        self._source = None
        found: list[Representation] = []
        room = CLIP_BYTES_MAX
        secret = False
        try:
            names = self._list_names()
            secret = targets.is_secret(names)
            for mime, tried in targets.choose(names) if secrets or not secret else ():
                for name in tried:
                    if data := targets.decode(name, self._pull(name, room)):
                        if (room := room - len(data)) < 0:
                            raise ClipTooLargeError
                        found.append(Representation(mime, data))
                        break
        except ClipTooLargeError:
            return ClipTooLargeError(f"The copy is over the limit of {CLIP_BYTES_MAX >> 20} MiB.")
        except StalledError:
            if not found:
                return CapabilityError("The application that made the copy does not answer.")
        return Snapshot(tuple(found), secret, self._source)
