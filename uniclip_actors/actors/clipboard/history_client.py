"""What clipboard sync asks of history, and how far their two stores agree."""

from collections.abc import Callable
from functools import partial
from typing import Any

from uniclip_actors.actors.clipboard.questions import Questions
from uniclip_actors.messages.base import Message
from uniclip_actors.messages.codec import decode, encode
from uniclip_actors.messages.errors import BUSY, Failure
from uniclip_actors.messages.mail.clipboard import CLIPBOARD
from uniclip_actors.messages.mail.history import (
    HISTORY,
    CheckCapture,
    ClipLoaded,
    ClipMissing,
    ClipNotSaved,
    ClipSaved,
    LoadClip,
    MemosRead,
    ReadMemos,
    SaveClip,
)
from uniclip_actors.messages.values import CLIP_BYTES_MAX, Clip, Snapshot
from uniclip_actors.messages.wire.clipboard import Activation
from uniclip_actors.runtime.actor import Actor

HEAD_START_S_MIN = 0.004
"""A save would compete with the clip's own way for the interpreter, and for a core."""
HEAD_START_S_MAX = 0.06
PASTE_BYTES_PER_S = 150e6
BURST_GAP_S = 0.05
"""Clips that come closer together than this are saved at once, to keep up."""
UNSAVED_BYTES_MAX = 8 * CLIP_BYTES_MAX
"""Nothing slows an application that copies faster than the disk writes, so some must be refused."""


class SaveDue(Message, frozen=True):
    pass


class Memo(Message, frozen=True):
    """What a saved clip means for the register and the deliveries."""

    activation: Activation
    on_clipboard: bool
    owed: bool


class HistoryClient:
    def __init__(self, actor: Actor[Any], questions: Questions, mark: str) -> None:
        self.answered_mark = mark
        """This actor's memory reflects history's saves up to here."""
        self.settled_mark = mark
        """And its store, up to here."""
        self._actor = actor
        self._waiting: tuple[Snapshot, Memo, Callable[[Any], None]] | None = None
        self._last_save_s = float("-inf")
        self._questions = questions
        self._ask = partial(questions.ask, HISTORY)
        self._unsaved_bytes = 0

    def save(
        self,
        snapshot: Snapshot,
        memo: Memo,
        then: Callable[[ClipSaved | ClipNotSaved], None],
        *,
        in_passing: bool = False,
    ) -> None:
        """A clip `in_passing` is on its way to a paste, which gets a head start on the save."""
        now_s = self._actor.ports.clock.monotonic_s()
        is_alone, self._last_save_s = now_s > self._last_save_s + BURST_GAP_S, now_s
        if in_passing and is_alone and not self._waiting:
            self._waiting = snapshot, memo, then
            head_start_s = HEAD_START_S_MIN + snapshot.size / PASTE_BYTES_PER_S
            self._actor.after(min(head_start_s, HEAD_START_S_MAX), SaveDue())
        else:
            self.save_waiting()
            self._save(snapshot, memo, then)

    def save_waiting(self) -> None:
        waiting, self._waiting = self._waiting, None
        if waiting:
            self._save(*waiting)

    def _save(self, snapshot: Snapshot, memo: Memo, then: Callable[[Any], None]) -> None:
        token, clip = self._actor.new_id(), Clip(memo.activation.capture, snapshot)
        size = snapshot.size
        if self._unsaved_bytes + size > UNSAVED_BYTES_MAX:
            then(ClipNotSaved(token, BUSY))
            return

        def answered(answer: ClipSaved | ClipNotSaved) -> None:
            self._unsaved_bytes -= size
            if isinstance(answer, ClipSaved):
                self.answered_mark = answer.mark
            then(answer)

        self._unsaved_bytes += size
        self._ask(SaveClip(token, clip, CLIPBOARD, encode(memo), self.settled_mark), answered)

    def read_memos(self, then: Callable[[list[tuple[str, Memo]]], None]) -> None:
        def opened(answer: MemosRead) -> None:
            self.answered_mark = answer.mark
            then([(entry_id, decode(memo, Memo)) for entry_id, memo in answer.memos])

        self._ask(ReadMemos(self._actor.new_id(), self.settled_mark, CLIPBOARD), opened)

    def load(self, which: str | bytes, then: Callable[[ClipLoaded | ClipMissing], None]) -> None:
        self.save_waiting()
        self._ask(LoadClip(self._actor.new_id(), which, CLIPBOARD), then)

    def is_refused(self, capture_id: str, then: Callable[[bool], None]) -> None:
        question = CheckCapture(self._actor.new_id(), capture_id, CLIPBOARD)
        self._ask(question, lambda answer: then(answer.refused))

    def give_up_saves(self, failure: Failure) -> None:
        """Each holds a clip, so they must not pile up while history cannot start."""
        for token in self._questions.unanswered(SaveClip):
            self._questions.answered(ClipNotSaved(token, failure))
