"""Uses of content that is already here: paste, restore, resend, and a member's pull."""

from collections.abc import Callable
from functools import partial
from typing import Any

from uniclip_actors.actors.clipboard.active import Active
from uniclip_actors.actors.clipboard.files import Files, as_paths
from uniclip_actors.actors.clipboard.history_client import HistoryClient
from uniclip_actors.actors.clipboard.outbox import Outbox
from uniclip_actors.actors.clipboard.sending import Copy, Sending
from uniclip_actors.actors.clipboard.system_clipboard import SystemClipboard
from uniclip_actors.messages.errors import EngineError, Failure
from uniclip_actors.messages.mail.history import ClipLoaded, ClipMissing
from uniclip_actors.messages.operations.clipboard import (
    CLIPBOARD_MOVED_ON,
    Resend,
    Restore,
    RestoreMode,
    Unavailable,
)
from uniclip_actors.messages.operations.files import FILES_LOST
from uniclip_actors.messages.values import TEXT, Clip, Kind, Representation, Snapshot
from uniclip_actors.runtime.actor import Actor


class Recall:
    def __init__(
        self,
        actor: Actor[Any],
        history: HistoryClient,
        active: Active,
        outbox: Outbox,
        sending: Sending,
        clipboard: SystemClipboard,
        files: Files,
    ) -> None:
        self._actor = actor
        self._history = history
        self._active = active
        self._outbox = outbox
        self._sending = sending
        self._clipboard = clipboard
        self._files = files

    def paste(self, operation_id: str, entry_id: str | None) -> None:
        finish, register = partial(self._actor.finish, operation_id), self._active.register

        def read(outcome: Snapshot | Failure) -> None:
            is_empty = isinstance(outcome, Snapshot) and not outcome.representations
            finish(Unavailable.NOTHING_ACTIVE if is_empty else outcome)

        def give(clip: Clip) -> None:
            if clip.snapshot.kind is Kind.FILE:
                self._place(operation_id, clip, finish)
            else:
                finish(clip.snapshot)

        if not entry_id and self._active.snapshot and register.activation:
            give(Clip(register.activation.capture, self._active.snapshot))
        elif entry_id := entry_id or register.entry_id:
            self._load(operation_id, entry_id, lambda loaded: give(loaded.clip))
        elif register.deleted:
            finish(Unavailable.NOTHING_ACTIVE)
        else:
            self._clipboard.read(read)

    def restore(self, operation_id: str, restore: Restore) -> None:
        stamp = self._active.register.stamp

        def put_files_back(manifest: Snapshot, pasteable: Snapshot) -> None:
            if self._active.register.stamp != stamp:
                self._actor.finish(operation_id, CLIPBOARD_MOVED_ON)
            elif restore.mode is RestoreMode.FILE_PATHS:
                self._sending.send(Copy(as_paths(pasteable), operation_id, targets=()))
            else:
                self._sending.send(Copy(manifest, operation_id, pasteable=pasteable))

        def put_back(loaded: ClipLoaded) -> None:
            clip = loaded.clip
            if clip.snapshot.kind is Kind.FILE and restore.mode is not RestoreMode.PLAIN_TEXT:
                self._place(operation_id, clip, partial(put_files_back, clip.snapshot))
            elif snapshot := _in_mode(loaded.clip.snapshot, restore.mode):
                self._sending.send(Copy(snapshot, operation_id))
            else:
                self._actor.finish(operation_id, Unavailable.NOT_APPLICABLE)

        self._load(operation_id, restore.entry_id, put_back)

    def resend(self, operation_id: str, resend: Resend) -> None:
        def send(loaded: ClipLoaded) -> None:
            if not loaded.copied_here:
                self._actor.finish(operation_id, Unavailable.NOT_APPLICABLE)
                return
            snapshot, targets = loaded.clip.snapshot, resend.targets
            self._sending.send(
                Copy(
                    snapshot, operation_id, targets, automatic=False, waits=True, on_clipboard=False
                )
            )

        self._load(operation_id, resend.entry_id, send)

    def serve(self, device: str, capture_id: str) -> None:
        """Offers the active clip, if it is still the one asked for and the device may have it."""

        def offer(snapshot: Snapshot) -> None:
            activation = self._active.servable(device)
            is_asked_for = self._active.register.holds(capture_id)
            if activation and is_asked_for and not self._outbox.has_offered(device, capture_id):
                self._outbox.offer(device, activation, snapshot)

        def loaded(answer: ClipLoaded | ClipMissing) -> None:
            if isinstance(answer, ClipLoaded):
                offer(answer.clip.snapshot)

        register = self._active.register
        if self._active.snapshot:
            offer(self._active.snapshot)
        elif register.entry_id and register.holds(capture_id):
            self._history.load(register.entry_id, loaded)

    def _place(self, operation_id: str, clip: Clip, then: Callable[[Snapshot], None]) -> None:
        def placed(result: Snapshot | Failure) -> None:
            if isinstance(result, Snapshot):
                then(result)
            else:
                self._actor.finish(
                    operation_id, Unavailable.LOST if result == FILES_LOST else result
                )

        self._files.place(clip, placed)

    def _load(self, operation_id: str, entry_id: str, then: Callable[[ClipLoaded], None]) -> None:
        def answered(answer: ClipLoaded | ClipMissing) -> None:
            if isinstance(answer, ClipMissing):
                self._actor.finish(operation_id, answer.reason)
                return
            try:
                then(answer)
            except EngineError as error:
                self._actor.finish(operation_id, error.failure)

        self._history.load(entry_id, answered)


def _in_mode(snapshot: Snapshot, mode: RestoreMode) -> Snapshot | None:
    if mode is RestoreMode.ALL_FORMATS:
        return snapshot
    text = snapshot.get(TEXT) if mode is RestoreMode.PLAIN_TEXT else None
    return Snapshot((Representation(TEXT, text),)) if text else None
