"""A copy made here: stamp it, send it, save it, and finish its operation."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from uniclip_actors.actors.clipboard.active import Active
from uniclip_actors.actors.clipboard.archive import Archive, Memo
from uniclip_actors.actors.clipboard.board import Board
from uniclip_actors.actors.clipboard.files import Files, names_files
from uniclip_actors.actors.clipboard.outbox import Outbox
from uniclip_actors.actors.clipboard.peers import Peers
from uniclip_actors.actors.clipboard.register import Stamp
from uniclip_actors.actors.clipboard.store import Parcel
from uniclip_actors.crypto.identity import content_digest
from uniclip_actors.messages.base import Message
from uniclip_actors.messages.errors import EngineError, Failure
from uniclip_actors.messages.events.clipboard import CaptureFailed
from uniclip_actors.messages.mail.files import CopyFiles, FilesCopied
from uniclip_actors.messages.mail.history import ClipNotSaved, ClipSaved
from uniclip_actors.messages.operations import clipboard as op
from uniclip_actors.messages.values import (
    CLIP_BYTES_MAX,
    FORMATS_MAX,
    Capture,
    Clip,
    Kind,
    Snapshot,
)
from uniclip_actors.messages.wire.clipboard import INLINE_BYTES_MAX, Activation
from uniclip_actors.runtime.actor import Actor

RECEIPT_PATIENCE_S = 5.0


@dataclass(repr=False)
class Copy:
    snapshot: Snapshot
    operation_id: str | None = None
    """None for a copy made in an application."""
    targets: tuple[str, ...] | None = None
    automatic: bool = True
    waits: bool = False
    """The operation waits for receipts."""
    on_clipboard: bool = True
    pasteable: Snapshot | None = None
    """What stands on the clipboard for a manifest."""


class Digested(Message, frozen=True):
    copy: Copy
    stamp: Stamp
    digest: bytes


class PatienceOver(Message, frozen=True):
    operation_id: str


@dataclass
class _Waiting:
    parcel: Parcel
    saved: ClipSaved
    cancel_patience: Callable[[], None] | None


class Sending:
    def __init__(
        self,
        actor: Actor[Any],
        peers: Peers,
        archive: Archive,
        active: Active,
        outbox: Outbox,
        files: Files,
    ) -> None:
        self.board = Board(actor, self._captured)
        self._actor = actor
        self._peers = peers
        self._archive = archive
        self._active = active
        self._outbox = outbox
        self._files = files
        self._waiting: dict[str, _Waiting] = {}
        self._file_sends: dict[str, CopyFiles] = {}
        self._excluded: set[int] = set()
        """Hashes of the last copy's formats, if it came from an excluded application."""

    def send(self, copy: Copy) -> None:
        """Carries out an operation. Raises `EngineError` if the copy is not acceptable."""
        copy.snapshot = _tidied(copy.snapshot)
        if not copy.snapshot.representations:
            raise EngineError(op.EMPTY_CLIP)
        if copy.snapshot.size > CLIP_BYTES_MAX:
            raise EngineError(op.CLIP_TOO_LARGE)
        self.check_targets(copy.targets)
        if copy.on_clipboard:
            self.board.write(copy.pasteable or copy.snapshot, partial(self._written, copy))
        else:
            self._stamp(copy)

    def send_files(self, request: CopyFiles) -> None:
        """As an operation, but the result goes to file transfer, which waits for the bytes."""

        def send(pasteable: Snapshot | Failure) -> None:
            try:
                if isinstance(pasteable, Failure):
                    raise EngineError(pasteable)
                copy = Copy(request.snapshot, request.token, request.targets, automatic=False)
                copy.pasteable = pasteable
                self.send(copy)
            except EngineError as error:
                self._finish(request.token, error.failure)

        self._file_sends[request.token] = request
        if request.pasteable:
            send(request.pasteable)
        else:
            capture = Capture(request.token, self._peers.me, 0, content_digest(request.snapshot))
            self._files.place(Clip(capture, request.snapshot), send)

    def check_targets(self, targets: tuple[str, ...] | None) -> None:
        if not all(map(self._peers.is_member, targets or ())):
            raise EngineError(op.UNKNOWN_TARGET)

    def digested(self, copy: Copy, stamp: Stamp, digest: bytes) -> None:
        peers, snapshot = self._peers, copy.snapshot
        targets = () if copy.automatic and not peers.settings.sync.automatic else copy.targets
        capture = Capture(self._actor.new_id(), peers.me, self._actor.ports.clock.now_ms(), digest)
        kind = snapshot.kind
        # A copy takes over the deliveries of the same content, so it inherits what they owe.
        lasting = kind is Kind.FILE and (
            not copy.automatic
            or any(owed.activation.capture.digest == digest for _, owed in self._outbox.lasting())
        )
        audience = peers.audience(kind, targets)
        local = targets == () or not peers.settings.sync.enabled
        activation = Activation(peers.space_id, *stamp, audience, capture, kind, lasting, local)
        parcel = Parcel(activation)
        self._outbox.add(parcel, snapshot)
        if copy.on_clipboard:
            self._active.advance(activation, snapshot)
        memo = Memo(activation, copy.on_clipboard, owed=True)
        then, in_passing = partial(self._saved, copy, parcel), copy.operation_id is None
        self._archive.save(snapshot, memo, then, in_passing=in_passing)

    def stop_waiting(self, operation_id: str) -> None:
        if (waiting := self._waiting.get(operation_id)) and waiting.cancel_patience:
            waiting.cancel_patience()
            waiting.cancel_patience = None

    def finish_operations(self) -> None:
        """Called when the deliveries are on disk, or can be repaired from what is."""
        for operation_id, waiting in list(self._waiting.items()):
            if not waiting.cancel_patience or not self._outbox.is_on_its_way(waiting.parcel):
                self.stop_waiting(operation_id)
                del self._waiting[operation_id]
                entry_id, audience = waiting.saved.entry_id, waiting.parcel.activation.audience
                deliveries = self._outbox.deliveries(entry_id) if audience else ()
                deliveries = tuple(each for each in deliveries if each.device in audience)
                sent = op.Sent(entry_id, waiting.saved.duplicate, deliveries)
                self._finish(operation_id, sent)

    def _finish(self, operation_id: str, result: op.Sent | Failure) -> None:
        if request := self._file_sends.pop(operation_id, None):
            self._actor.tell(request.reply_to, FilesCopied(operation_id, result))
        else:
            self._actor.finish(operation_id, result)

    def _fail(self, copy: Copy, failure: Failure) -> None:
        if copy.operation_id:
            self._finish(copy.operation_id, failure)
        else:
            self._actor.emit(CaptureFailed(failure))

    def is_private(self, snapshot: Snapshot) -> bool:
        """It reads only frozen values, so any thread may call it."""
        return self._is_from_excluded(snapshot) or self._paused()

    def _is_from_excluded(self, snapshot: Snapshot) -> bool:
        applications = self._peers.settings.capture.excluded_applications
        return (snapshot.source or "").casefold() in map(str.casefold, applications)

    def _follow_exclusion(self, snapshot: Snapshot) -> bool:
        """A clipboard manager that takes an excluded copy over announces it under its own name."""
        is_from_excluded = self._is_from_excluded(snapshot)
        if not (is_from_excluded or self._excluded):
            return False
        hashes = {hash(each.data) for each in snapshot.representations if each.data}
        if is_from_excluded:
            self._excluded = hashes
        elif not hashes <= self._excluded:
            self._excluded = set()
        return bool(self._excluded)

    def _captured(self, snapshot: Snapshot) -> None:
        excluded = self._follow_exclusion(snapshot)
        snapshot = _tidied(snapshot)
        if too_large := snapshot.size > CLIP_BYTES_MAX:
            self._actor.emit(CaptureFailed(op.CLIP_TOO_LARGE))
        if (
            excluded
            or self._paused()
            or too_large
            or snapshot.secret
            or not snapshot.representations
        ):
            self._active.go_private()
        else:
            self._stamp(Copy(snapshot))

    def _paused(self) -> bool:
        return self._actor.ports.clock.now_ms() < self._peers.settings.capture.paused_until_ms

    def _written(self, copy: Copy, succeeded: bool) -> None:
        assert copy.operation_id
        if not succeeded:
            self._fail(copy, op.CLIPBOARD_UNAVAILABLE)
        elif copy.snapshot.secret or (copy.automatic and self._paused()):
            self._active.go_private()
            self._actor.finish(copy.operation_id, op.Sent(None, duplicate=False, deliveries=()))
        else:
            self._stamp(copy)

    def _stamp(self, copy: Copy) -> None:
        """The stamp comes first, so that a small copy made during a large one's digest wins."""
        describe = names_files(copy.snapshot)
        if copy.snapshot.size <= INLINE_BYTES_MAX and not describe:
            self.digested(copy, self._active.next_stamp(), content_digest(copy.snapshot))
            return
        if copy.on_clipboard:
            self._active.go_private()
        stamp = self._active.next_stamp()
        if describe:
            self._files.describe(copy.snapshot, partial(self._digest, copy, stamp))
        else:
            self._digest(copy, stamp, copy.snapshot)

    def _digest(self, copy: Copy, stamp: Stamp, snapshot: Snapshot | Failure) -> None:
        if isinstance(snapshot, Failure):
            self._fail(copy, snapshot)
        else:
            copy.snapshot = snapshot
            self._actor.work(lambda: Digested(copy, stamp, content_digest(copy.snapshot)))

    def _saved(self, copy: Copy, parcel: Parcel, answer: ClipSaved | ClipNotSaved) -> None:
        if isinstance(answer, ClipNotSaved):
            self._outbox.not_saved(parcel)
            self._fail(copy, answer.failure)
            return
        self._active.saved(parcel.id, answer.entry_id)
        self._outbox.saved(parcel, answer.entry_id)
        if copy.operation_id:
            cancel = None
            if copy.waits and self._outbox.is_on_its_way(parcel):
                cancel = self._actor.after(RECEIPT_PATIENCE_S, PatienceOver(copy.operation_id))
            self._waiting[copy.operation_id] = _Waiting(parcel, answer, cancel)


def _tidied(snapshot: Snapshot) -> Snapshot:
    """Without its source, which stays on this device, and without empty or repeated formats."""
    formats = {
        each.mime: each
        for each in snapshot.representations
        if each.data and 0 < len(each.mime) < 256
    }
    return Snapshot(tuple(formats.values())[:FORMATS_MAX], snapshot.secret)
