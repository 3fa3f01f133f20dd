"""Drives attempts: look on this device, prepare the cache, fetch what is missing, publish."""

from collections.abc import Awaitable, Callable
from typing import Any

from uniclip_actors.actors.files.attempt import (
    Attempt,
    Cleared,
    Outcome,
    Prepared,
    Published,
    Searched,
    StreamEnded,
)
from uniclip_actors.actors.files.peers import Peers, proof
from uniclip_actors.actors.files.shelf import Shelf
from uniclip_actors.actors.files.timelines import Meter, Timelines, failure_of, why_ended
from uniclip_actors.messages.base import Message
from uniclip_actors.messages.errors import DISK_FULL, EngineError, Failure
from uniclip_actors.messages.events.files import FilesAnnounced
from uniclip_actors.messages.mail.files import FILE_TRANSFER, FilesPlaced, PlaceFiles
from uniclip_actors.messages.mail.network import NETWORK, OpenStream, Stream
from uniclip_actors.messages.operations.files import (
    FILES_LOST,
    FILES_NOT_WRITTEN,
    FILES_WITHHELD,
    NO_ROOM_FOR_FILES,
    TRANSFER_ABANDONED,
    TRANSFER_BROKEN,
    TRANSFER_CANCELLED,
    Transfer,
)
from uniclip_actors.messages.operations.files import TransferState as State
from uniclip_actors.messages.values import FILES, Snapshot
from uniclip_actors.messages.wire.files import ChunksRefused, ReceivingEnded, WantChunks
from uniclip_actors.runtime.actor import Actor

STREAMS_MAX = 8
BREAKS_MAX = 8
RETRY_FIRST_S = 0.05
ASK_AGAIN_S = 30.0
"""While the sender is away, a member that lacked the files may come to have them."""

_ACTIVE = (State.WAITING, State.RECEIVING)


class Stepped(Message, frozen=True):
    digest: bytes
    outcome: Outcome | Failure


class RetryDue(Message, frozen=True):
    digest: bytes
    forget_refusals: bool = False


class Receiver:
    def __init__(self, actor: Actor[Any], shelf: Shelf, timelines: Timelines, peers: Peers) -> None:
        self._actor = actor
        self._shelf = shelf
        self._timelines = timelines
        self._peers = peers
        self._now_s = actor.ports.clock.monotonic_s
        self.attempts: dict[bytes, Attempt] = {}
        self._deferred: list[PlaceFiles] = []
        self._cancels: dict[str, list[Callable[[], None]]] = {}
        for timeline in timelines.open(incoming=True):
            transfer = timeline.transfer
            copy = shelf.copy(timeline.digest)
            # With no manifest, the attempt fails as any with a damaged one does.
            content = shelf.content(copy) if copy else shelf.content_of(timeline.digest, b"")
            attempt = self.attempts[timeline.digest] = Attempt(
                content, [], transfer.device, transfer.id
            )
            self._run(attempt, attempt.search if transfer.state in _ACTIVE else attempt.clear)

    def moving(self) -> set[bytes]:
        return {digest for digest, each in self.attempts.items() if each.working or each.stream_id}

    def place(self, request: PlaceFiles) -> None:
        capture, attempt = request.clip.capture, self.attempts.get(request.clip.capture.digest)
        if self._shelf.is_held(capture.digest) or (attempt and attempt.stopped):
            self._deferred.append(request)
        elif request.offered_by and self._timelines.was_cancelled(
            capture.digest, capture.id, to=None
        ):
            self._answer(request, TRANSFER_CANCELLED)
        elif attempt:
            attempt.requests.append(request)
            attempt.offered_by = attempt.offered_by or request.offered_by
            attempt.refusals.clear()
            if attempt.transfer_id and request.offered_by:
                self._timelines.adopt(attempt.transfer_id, capture.id, owed=False)
            self._advance(attempt)
        else:
            content = self._shelf.content_of(
                capture.digest, request.clip.snapshot.get(FILES) or b""
            )
            self.attempts[capture.digest] = attempt = Attempt(
                content, [request], request.offered_by
            )
            self._run(attempt, attempt.search)

    def place_deferred(self) -> None:
        deferred, self._deferred = self._deferred, []
        for request in deferred:
            self.place(request)

    def on_stepped(self, stepped: Stepped) -> None:
        attempt = self.attempts[stepped.digest]
        attempt.working, attempt.written_s = False, self._now_s()
        self._hang_up(attempt)
        match stepped.outcome:
            case Cleared():
                self._end(attempt, why_ended(self._timelines[attempt.transfer_id or ""]))
            case _ if attempt.stopped:
                self._run(attempt, attempt.clear)
            case Failure() as failure:
                self._fail(attempt, failure)
            case Searched(None):
                self._begin(attempt)
            case Searched(Snapshot() as pasteable):
                self._end(attempt, pasteable)
            case Prepared():
                self._advance(attempt)
            case StreamEnded(advanced):
                self._retry(attempt, advanced)
            case Published(pasteable, renamed):
                self._timelines.note_renamed(attempt.transfer_id or "", renamed)
                self._end(attempt, pasteable)
        self._advance_all()

    def on_stream(self, stream_id: str, stream: Stream | None) -> bool:
        """Gives False if the stream is not one of its own."""
        attempt = self._awaiting(stream_id)
        if not attempt or attempt.working or not attempt.transfer_id:
            return False
        if stream is None:
            self._hang_up(attempt)
            self._retry(attempt, advanced=False)
            self._advance_all()
            return True
        attempt.stream = stream
        self._timelines.move(attempt.transfer_id, State.RECEIVING)
        actor = self._actor
        meter = Meter(self._timelines[attempt.transfer_id], actor.ports.clock, actor.post)
        self._run(attempt, lambda: attempt.receive(stream, meter, actor.ports.clock))
        return True

    def on_refused(self, device: str, refused: ChunksRefused) -> None:
        for attempt in list(self.attempts.values()):
            # A stream closes before its refusal comes, so the refusal may be of the last one.
            if attempt.asked.get(device) == refused.stream_id:
                failure = attempt.refusals[device] = failure_of(refused.code)
                if attempt.source == device:
                    self._hang_up(attempt)
                    attempt.resting = False
                if failure == TRANSFER_CANCELLED:
                    self.on_stop(device, attempt.content.digest)
        self._advance_all()

    def on_stop(self, device: str, digest: bytes) -> None:
        attempt = self.attempts.get(digest)
        if (
            attempt
            and attempt.transfer_id
            and device == self._timelines[attempt.transfer_id].device
        ):
            self._stop(attempt, State.CANCELLING, None)

    def on_ask(self, device: str, digest: bytes, cause: str) -> None:
        if (attempt := self.attempts.get(digest)) and attempt.transfer_id:
            attempt.asked.setdefault(device, "")
            return
        latest = self._timelines.latest(digest, to=None)
        self._report(
            device, digest, cause, why_ended(latest.transfer) if latest else TRANSFER_BROKEN
        )

    def on_retry(self, due: RetryDue) -> None:
        if attempt := self.attempts.get(due.digest):
            attempt.resting = False
            if due.forget_refusals:
                attempt.refusals.clear()
            self._advance(attempt)

    def on_sessions(self, devices: list[str]) -> None:
        for attempt in self.attempts.values():
            for device in devices:
                attempt.refusals.pop(device, None)
            if attempt.source in devices:
                self._hang_up(attempt)
                attempt.breaks, attempt.resting = 0, False
        self._advance_all()

    def on_settings(self) -> None:
        for attempt in list(self.attempts.values()):
            device = attempt.source or attempt.offered_by
            if attempt.transfer_id and device and not self._peers.may_receive(device):
                self._stop(attempt, State.FAILING, FILES_WITHHELD)

    def cancel(self, transfer_id: str, done: Callable[[], None]) -> None:
        """Calls `done` when the claim is lost, or when the files are gone."""
        attempt = self.attempts.get(self._timelines.all[transfer_id].digest)
        if attempt and attempt.transfer_id == transfer_id:
            self._stop(attempt, State.CANCELLING, None)
        if self._timelines[transfer_id].state is State.CANCELLING:
            self._cancels.setdefault(transfer_id, []).append(done)
        else:
            done()

    def expire(self, is_hopeless: Callable[[Transfer], bool]) -> None:
        for timeline in self._timelines.open(incoming=True):
            if is_hopeless(timeline.transfer):
                self._stop(self.attempts[timeline.digest], State.FAILING, TRANSFER_ABANDONED)

    def interrupt(self) -> None:
        for attempt in self.attempts.values():
            attempt.stopped = True
            self._hang_up(attempt)

    def _begin(self, attempt: Attempt) -> None:
        """This device lacks the files, so the attempt becomes a transfer, if it should."""
        content = attempt.content
        if not attempt.transfer_id:
            unasked = all(each.offered_by and not each.explicit for each in attempt.requests)
            if unasked and content.layout.size > self._peers.settings.files.automatic_bytes_max:
                self._actor.emit(
                    FilesAnnounced(attempt.offered_by or "", content.title, content.layout.size)
                )
                return self._end(attempt, None)
            if not (device := attempt.offered_by or self._next_source(attempt)):
                return self._end(attempt, FILES_LOST)
            try:
                copy = self._shelf.add(content)
            except EngineError as error:
                return self._fail(attempt, error.failure)
            offers = [each.clip.capture.id for each in attempt.requests if each.offered_by]
            cause = offers[-1] if offers else self._actor.new_id()
            attempt.transfer_id = self._timelines.start(copy, device, cause, incoming=True)
        if len(content.layout.chunks) > 1:
            attempt.twins = self._shelf.twins(content)
            attempt.earlier = self._shelf.earlier_version(content)
        return self._run(attempt, attempt.prepare)

    def _advance_all(self) -> None:
        for attempt in list(self.attempts.values()):
            self._advance(attempt)

    def _advance(self, attempt: Attempt) -> None:
        """Takes the next step of an attempt that is not already waiting for something."""
        transfer_id, content = attempt.transfer_id, attempt.content
        if not transfer_id or attempt.working or attempt.stream_id or attempt.resting:
            return
        if not attempt.missing:
            if self._timelines.move(transfer_id, State.COMMITTING):
                self._run(attempt, attempt.publish)
            return
        self._timelines.progress(transfer_id, content.layout.size - attempt.bytes_missing)
        source = self._next_source(attempt)
        if source and sum(bool(each.stream_id) for each in self.attempts.values()) < STREAMS_MAX:
            self._ask(attempt, source, self._timelines.all[transfer_id].cause)
            return
        failure = attempt.refusals.get(attempt.offered_by or self._timelines[transfer_id].device)
        if failure and not source:
            self._stop(attempt, State.FAILING, failure)
            return
        self._timelines.move(transfer_id, State.WAITING)
        self._wait(attempt)

    def _wait(self, attempt: Attempt) -> None:
        """No member can serve it now. If that lasts, its partial files are sealed."""
        attempt.cancel_timer()
        delays_s = [ASK_AGAIN_S] if attempt.refusals else []
        if not attempt.paused:
            left_s = attempt.written_s + self._peers.settings.files.grace_s - self._now_s()
            if left_s < RETRY_FIRST_S:
                self._run(attempt, attempt.pause)
                return
            delays_s.append(left_s)
        if delays_s:
            due = RetryDue(attempt.content.digest, forget_refusals=True)
            attempt.cancel_timer = self._actor.after(min(delays_s), due)

    def _next_source(self, attempt: Attempt) -> str | None:
        peers = self._peers
        devices = sorted(peers.sessions, key=lambda device: (device != attempt.offered_by, device))
        willing = (device for device in devices if device not in attempt.refusals)
        return next(filter(peers.may_receive, willing), None)

    def _ask(self, attempt: Attempt, source: str, cause: str) -> None:
        content, stream_id = attempt.content, self._actor.new_id()
        attempt.source, attempt.stream_id, attempt.asked[source] = source, stream_id, stream_id
        ranges = tuple((chunks.start, chunks.stop) for chunks in attempt.wanted())
        shown = proof(content.manifest.version, asker=self._peers.me, asked=source)
        want = WantChunks(content.digest, shown, cause, stream_id, ranges, bool(attempt.twins))
        self._actor.send(source, want)
        self._actor.tell(NETWORK, OpenStream(source, stream_id, FILE_TRANSFER))

    def _awaiting(self, stream_id: str) -> Attempt | None:
        return next((each for each in self.attempts.values() if each.stream_id == stream_id), None)

    def _hang_up(self, attempt: Attempt) -> None:
        if attempt.stream:
            attempt.stream.close()
        attempt.stream = attempt.stream_id = None

    def _retry(self, attempt: Attempt, advanced: bool) -> None:
        attempt.breaks = 0 if advanced else attempt.breaks + 1
        if attempt.breaks >= BREAKS_MAX and attempt.source:
            attempt.refusals[attempt.source], attempt.breaks = TRANSFER_BROKEN, 0
        if attempt.breaks and attempt.source not in attempt.refusals:
            attempt.resting = True
            self._actor.after(RETRY_FIRST_S * 2**attempt.breaks, RetryDue(attempt.content.digest))

    def _fail(self, attempt: Attempt, failure: Failure) -> None:
        if attempt.offered_by and failure != failure_of(failure.code):  # Its sender hears it too.
            failure = NO_ROOM_FOR_FILES if failure == DISK_FULL else FILES_NOT_WRITTEN
        if not (attempt.transfer_id and self._stop(attempt, State.FAILING, failure)):
            self._end(attempt, failure)

    def _stop(self, attempt: Attempt, claim: State, failure: Failure | None) -> bool:
        if not (attempt.transfer_id and self._timelines.move(attempt.transfer_id, claim, failure)):
            return False
        attempt.stopped = True
        self._hang_up(attempt)
        if not attempt.working:
            self._run(attempt, attempt.clear)
        return True

    def _end(self, attempt: Attempt, result: Snapshot | Failure | None) -> None:
        digest = attempt.content.digest
        timeline = self._timelines.all.get(attempt.transfer_id or "")
        del self.attempts[digest]
        attempt.cancel_timer()
        failure = result if isinstance(result, Failure) else None
        if timeline:
            self._timelines.end(timeline.transfer.id, failure)
            for done in self._cancels.pop(timeline.transfer.id, ()):
                done()
        if timeline or failure:
            cause = timeline.cause if timeline else attempt.requests[-1].clip.capture.id
            for device in filter(None, dict.fromkeys([attempt.offered_by, *attempt.asked])):
                self._report(device, digest, cause, failure)
        for request in attempt.requests:
            self._answer(request, result)
        if isinstance(result, Snapshot):
            self._shelf.placed = digest, self._now_s()
        self._shelf.used(digest)
        self.place_deferred()

    def _report(self, device: str, digest: bytes, cause: str, failure: Failure | None) -> None:
        self._actor.send(device, ReceivingEnded(digest, cause, failure.code if failure else None))

    def _answer(self, request: PlaceFiles, result: Snapshot | Failure | None) -> None:
        self._actor.tell(request.reply_to, FilesPlaced(request.token, result))

    def _run(self, attempt: Attempt, step: Callable[[], Outcome | Awaitable[Outcome]]) -> None:
        async def job() -> Stepped:
            try:
                outcome = step()
                return Stepped(digest, await outcome if isinstance(outcome, Awaitable) else outcome)
            except EngineError as error:
                return Stepped(digest, error.failure)

        digest, attempt.working = attempt.content.digest, True
        self._actor.work(job)
