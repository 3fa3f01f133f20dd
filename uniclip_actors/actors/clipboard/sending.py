"""A copy made here: stamp it, send it, save it, and finish its operation."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from uniclip_actors.actors.clipboard.active import Active
from uniclip_actors.actors.clipboard.deliveries import Deliveries
from uniclip_actors.actors.clipboard.files import Files, names_files
from uniclip_actors.actors.clipboard.history_client import HistoryClient, Memo
from uniclip_actors.actors.clipboard.outbox import Outbox
from uniclip_actors.actors.clipboard.peers import Peers
from uniclip_actors.actors.clipboard.privacy import Privacy
from uniclip_actors.actors.clipboard.register import Stamp
from uniclip_actors.actors.clipboard.store import Parcel
from uniclip_actors.actors.clipboard.system_clipboard import SystemClipboard
from uniclip_actors.crypto.identity import content_digest
from uniclip_actors.messages.base import Message
from uniclip_actors.messages.errors import CANCELLED, EngineError, Failure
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
        history: HistoryClient,
        active: Active,
        outbox: Outbox,
        deliveries: Deliveries,
        clipboard: SystemClipboard,
        privacy: Privacy,
        files: Files,
    ) -> None:
        self.digesting = 0
        self._actor = actor
        self._peers = peers
        self._history = history
        self._active = active
        self._outbox = outbox
        self._deliveries = deliveries
        self._clipboard = clipboard
        self._privacy = privacy
        self._files = files
        self._waiting: dict[str, _Waiting] = {}
        self._file_sends: dict[str, CopyFiles] = {}

    def send(self, copy: Copy) -> None:
        """Carries out an operation. Raises `EngineError` if the copy is not acceptable."""
        copy.snapshot = _tidied(copy.snapshot)
        if not copy.snapshot.representations:
            raise EngineError(op.EMPTY_CLIP)
        if copy.snapshot.size > CLIP_BYTES_MAX:
            raise EngineError(op.CLIP_TOO_LARGE)
        if not all(map(self._peers.is_member, copy.targets or ())):
            raise EngineError(op.UNKNOWN_TARGET)
        if not self._is_awaited(copy):
            self._fail(copy, CANCELLED)
        elif copy.on_clipboard:
            then, wanted = partial(self._written, copy), partial(self._is_awaited, copy)
            self._clipboard.write(copy.pasteable or copy.snapshot, then, wanted)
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

    def digested(self, copy: Copy, stamp: Stamp, digest: bytes) -> None:
        self.digesting -= 1
        if self._is_awaited(copy):
            self._send_and_save(copy, stamp, digest)
        else:
            self._fail(copy, CANCELLED)

    def _send_and_save(self, copy: Copy, stamp: Stamp, digest: bytes) -> None:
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
        self._outbox.add(activation, snapshot)
        if copy.on_clipboard:
            self._active.advance(activation, snapshot)
        memo = Memo(activation, copy.on_clipboard, owed=True)
        then, in_passing = partial(self._saved, copy, activation), copy.operation_id is None
        self._history.save(snapshot, memo, then, in_passing=in_passing)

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
                deliveries = self._deliveries.of(entry_id) if audience else ()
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

    def captured(self, snapshot: Snapshot) -> None:
        excluded = self._privacy.follow_exclusion(snapshot)
        snapshot = _tidied(snapshot)
        if too_large := snapshot.size > CLIP_BYTES_MAX:
            self._actor.emit(CaptureFailed(op.CLIP_TOO_LARGE))
        if (
            excluded
            or self._privacy.is_paused()
            or too_large
            or snapshot.secret
            or not snapshot.representations
        ):
            self._active.go_private()
        else:
            self._stamp(Copy(snapshot))

    def _is_awaited(self, copy: Copy) -> bool:
        return copy.operation_id is None or self._actor.is_awaited(copy.operation_id)

    def _written(self, copy: Copy, succeeded: bool) -> None:
        assert copy.operation_id
        if not succeeded:
            self._fail(copy, op.CLIPBOARD_UNAVAILABLE)
        elif not self._is_awaited(copy):
            self._active.go_private()
            self._fail(copy, CANCELLED)
        elif copy.snapshot.secret or (copy.automatic and self._privacy.is_paused()):
            self._active.go_private()
            self._finish(copy.operation_id, op.Sent(None, duplicate=False, deliveries=()))
        else:
            self._stamp(copy)

    def _stamp(self, copy: Copy) -> None:
        """The stamp comes first, so that a small copy made during a large one's digest wins."""
        describe = names_files(copy.snapshot)
        if copy.snapshot.size <= INLINE_BYTES_MAX and not describe:
            self._send_and_save(copy, self._active.next_stamp(), content_digest(copy.snapshot))
            return
        stamp = self._active.go_private() if copy.on_clipboard else self._active.next_stamp()
        if describe:
            self._files.describe(copy.snapshot, partial(self._digest, copy, stamp))
        else:
            self._digest(copy, stamp, copy.snapshot)

    def _digest(self, copy: Copy, stamp: Stamp, snapshot: Snapshot | Failure) -> None:
        if isinstance(snapshot, Failure):
            self._fail(copy, snapshot)
        else:
            copy.snapshot = snapshot
            self.digesting += 1
            self._actor.work(lambda: Digested(copy, stamp, content_digest(copy.snapshot)))

    def _saved(self, copy: Copy, activation: Activation, answer: ClipSaved | ClipNotSaved) -> None:
        if isinstance(answer, ClipNotSaved):
            self._outbox.not_saved(activation)
            self._fail(copy, answer.failure)
            return
        parcel = Parcel(activation, answer.entry_id)
        self._active.saved(parcel.id, answer.entry_id)
        self._outbox.saved(parcel)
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
