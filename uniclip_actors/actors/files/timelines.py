"""Every transfer's state, and the one place where it changes.

Commit, cancel and failure all claim a transfer here, on the actor's thread, so one of them wins.
"""

from collections.abc import Callable, Collection
from contextlib import suppress

from msgspec.structs import replace

from uniclip_actors.actors.files.store import Copy, Store, Timeline
from uniclip_actors.messages.base import Event, Message
from uniclip_actors.messages.errors import EngineError, Failure
from uniclip_actors.messages.events.files import TransferEnded, TransferProgressed, TransferStarted
from uniclip_actors.messages.operations import files
from uniclip_actors.messages.operations.files import CancelOutcome, Renamed, Transfer
from uniclip_actors.messages.operations.files import TransferState as State
from uniclip_actors.runtime.ports import Clock

ENDED_KEPT_MAX = 200
PROGRESS_INTERVAL_S = 0.1

_CLAIMS = (State.COMMITTING, State.CANCELLING, State.FAILING)
_ENDS = (State.COMPLETED, State.CANCELLED, State.FAILED)
_NEXT: dict[State, tuple[State, ...]] = {
    State.WAITING: (State.SENDING, State.RECEIVING, *_CLAIMS, *_ENDS),
    State.SENDING: (State.WAITING, *_ENDS),
    State.RECEIVING: (State.WAITING, *_CLAIMS),
    State.COMMITTING: (State.COMPLETED, State.FAILED),
    State.CANCELLING: (State.CANCELLED,),
    State.FAILING: (State.FAILED,),
}
_DURABLE = (State.CANCELLING, State.FAILING, *_ENDS)
"""After a restart, a transfer in any other state simply goes on."""

_FAILURES = {each.code: each for each in vars(files).values() if isinstance(each, Failure)}


def failure_of(code: str) -> Failure:
    """A peer sends only a code: the sentence that a user reads is always this device's own."""
    return _FAILURES.get(code, files.TRANSFER_BROKEN)


def why_ended(transfer: Transfer) -> Failure | None:
    cancelled = transfer.state in (State.CANCELLING, State.CANCELLED)
    return files.TRANSFER_CANCELLED if cancelled else transfer.failure


def cancel_outcome(state: State) -> CancelOutcome:
    """The answer to a cancel, once it has made its claim or lost it."""
    if state in (State.COMMITTING, State.COMPLETED):
        return CancelOutcome.TOO_LATE
    if state in (State.FAILING, State.FAILED):
        return CancelOutcome.SUPERSEDED
    return CancelOutcome.CANCELLED


class Progressed(Message, frozen=True):
    transfer_id: str
    bytes_done: int


class Meter:
    """Counts a worker's bytes, and reports them a few times a second."""

    def __init__(self, transfer: Transfer, clock: Clock, post: Callable[[Progressed], None]):
        self._id = transfer.id
        self._done = transfer.bytes_done
        self._clock = clock
        self._post = post
        self._due_s = 0.0

    def add(self, count: int) -> None:
        self._done += count
        if (now_s := self._clock.monotonic_s()) >= self._due_s:
            self._due_s = now_s + PROGRESS_INTERVAL_S
            self._post(Progressed(self._id, self._done))


class Timelines:
    def __init__(
        self, store: Store, clock: Clock, new_id: Callable[[], str], emit: Callable[[Event], None]
    ) -> None:
        self._store = store
        self._clock = clock
        self._new_id = new_id
        self._emit = emit
        self.all = {each.transfer.id: each for each in store.timelines()}

    def __getitem__(self, transfer_id: str) -> Transfer:
        return self.all[transfer_id].transfer

    def open(self, *, incoming: bool) -> list[Timeline]:
        return [
            each
            for each in self.all.values()
            if each.transfer.incoming == incoming and not each.transfer.state.ended
        ]

    def latest(self, digest: bytes, *, to: str | None) -> Timeline | None:
        """The newest that goes to that device or, with None, that comes to this one."""
        for each in reversed(self.all.values()):
            transfer = each.transfer
            if each.digest == digest and to == (None if transfer.incoming else transfer.device):
                return each
        return None

    def was_cancelled(self, digest: bytes, cause: str, *, to: str | None) -> bool:
        """A copy that was cancelled must not come back with the next report of the clipboard."""
        latest = self.latest(digest, to=to)
        return bool(latest and latest.cause == cause and latest.transfer.state is State.CANCELLED)

    def start(
        self, copy: Copy, device: str, cause: str, *, incoming: bool, owed: bool = False
    ) -> str:
        now_ms = self._clock.now_ms()
        transfer = Transfer(
            self._new_id(), incoming, device, copy.title, State.WAITING, 0, copy.size, now_ms
        )
        self._save(Timeline(transfer, copy.digest, cause, owed))
        self._emit(TransferStarted(transfer))
        return transfer.id

    def adopt(self, transfer_id: str, cause: str, *, owed: bool) -> None:
        """The same files may be copied again while they are on their way."""
        timeline = self.all[transfer_id]
        if (timeline.cause, timeline.owed) != (cause, owed):
            self._save(replace(timeline, cause=cause, owed=owed))

    def move(self, transfer_id: str, state: State, failure: Failure | None = None) -> bool:
        """Gives False, and changes nothing, if another has claimed the transfer."""
        timeline = self.all[transfer_id]
        transfer = timeline.transfer
        if state not in _NEXT.get(transfer.state, ()):
            return False
        done = transfer.bytes_total if state is State.COMPLETED else transfer.bytes_done
        transfer = replace(transfer, state=state, bytes_done=done, failure=failure)
        self.all[transfer_id] = replace(timeline, transfer=transfer)
        if state in _DURABLE:
            self._save(self.all[transfer_id])
        self._emit(TransferEnded(transfer) if state.ended else TransferProgressed(transfer))
        return True

    def end(self, transfer_id: str, failure: Failure | None) -> bool:
        if failure == files.TRANSFER_CANCELLED:
            return self.move(transfer_id, State.CANCELLED)
        return self.move(transfer_id, State.FAILED if failure else State.COMPLETED, failure)

    def progress(self, transfer_id: str, bytes_done: int) -> None:
        timeline = self.all.get(transfer_id)
        if timeline and timeline.transfer.state in (State.WAITING, State.SENDING, State.RECEIVING):
            transfer = replace(timeline.transfer, bytes_done=bytes_done)
            self.all[transfer_id] = replace(timeline, transfer=transfer)
            if transfer.state is not State.WAITING:
                self._emit(TransferProgressed(transfer))

    def note_renamed(self, transfer_id: str, renamed: tuple[Renamed, ...]) -> None:
        timeline = self.all[transfer_id]
        self.all[transfer_id] = replace(
            timeline, transfer=replace(timeline.transfer, renamed=renamed)
        )

    def ids_of(self, digests: Collection[bytes]) -> list[str]:
        return [id for id, each in self.all.items() if each.digest in digests]

    def _save(self, timeline: Timeline) -> None:
        self.all.pop(timeline.transfer.id, None)
        self.all[timeline.transfer.id] = timeline
        dropped = [id for id, each in self.all.items() if each.transfer.state.ended]
        del dropped[-ENDED_KEPT_MAX:]
        for id in dropped:
            del self.all[id]
        # A full disk must not keep a transfer from failing, which is what frees the space.
        with suppress(EngineError, OSError):
            self._store.save_timeline(timeline, dropped)
