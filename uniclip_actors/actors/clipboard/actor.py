"""Clipboard sync."""

from functools import partial
from typing import assert_never

from uniclip_actors.actors.clipboard.active import Active, PassOnDue
from uniclip_actors.actors.clipboard.bulk import Bulk, StreamEnded
from uniclip_actors.actors.clipboard.deliveries import Deliveries
from uniclip_actors.actors.clipboard.files import Files
from uniclip_actors.actors.clipboard.history_client import HistoryClient, Memo, SaveDue
from uniclip_actors.actors.clipboard.journal import CommitDue, Journal
from uniclip_actors.actors.clipboard.outbox import Outbox
from uniclip_actors.actors.clipboard.peers import Peers
from uniclip_actors.actors.clipboard.privacy import Privacy
from uniclip_actors.actors.clipboard.purging import Purging
from uniclip_actors.actors.clipboard.questions import Questions
from uniclip_actors.actors.clipboard.recall import Recall
from uniclip_actors.actors.clipboard.receiving import Receiving
from uniclip_actors.actors.clipboard.sending import Copy, Digested, PatienceOver, Sending
from uniclip_actors.actors.clipboard.store import Store
from uniclip_actors.actors.clipboard.system_clipboard import (
    ClipboardAnswered,
    ClipboardChanged,
    SystemClipboard,
)
from uniclip_actors.messages.errors import Failure
from uniclip_actors.messages.mail.bin import PurgeStep
from uniclip_actors.messages.mail.clipboard import (
    CLIPBOARD,
    ClipboardMail,
    EntriesInUse,
    ForgetEntries,
)
from uniclip_actors.messages.mail.engine import Failing, Request, Restarted
from uniclip_actors.messages.mail.files import (
    CopyFiles,
    FilesDescribed,
    FilesPlaced,
    WithdrawFiles,
)
from uniclip_actors.messages.mail.history import (
    HISTORY,
    CaptureChecked,
    ClipLoaded,
    ClipMissing,
    ClipNotSaved,
    ClipSaved,
    MemosRead,
)
from uniclip_actors.messages.mail.membership import Roster
from uniclip_actors.messages.mail.network import (
    NETWORK,
    FromPeer,
    Presence,
    StreamFailed,
    StreamOpened,
)
from uniclip_actors.messages.mail.space import CurrentSettings, Profile, Space
from uniclip_actors.messages.operations import clipboard as op
from uniclip_actors.messages.settings import Settings
from uniclip_actors.messages.values import TEXT, Representation, Snapshot
from uniclip_actors.messages.wire import clipboard as wire
from uniclip_actors.runtime.actor import Actor
from uniclip_actors.runtime.cell import Cell

Mail = (
    Request[op.ClipboardOperation]
    | FromPeer[wire.ClipboardWire]
    | ClipboardMail
    | PurgeStep
    | Roster
    | Presence
    | CurrentSettings
    | Restarted
    | Failing
    | ClipboardChanged
    | ClipboardAnswered
    | Digested
    | StreamEnded
    | SaveDue
    | CommitDue
    | PassOnDue
    | PatienceOver
)


class ClipboardSync(Actor[Mail]):
    address = CLIPBOARD

    def __init__(self, cell: Cell, profile: Profile, space: Space) -> None:
        super().__init__(cell)
        self._store = store = Store(self, profile, space)
        self._peers = peers = Peers(self, profile.device_id, space.id)
        self._questions = questions = Questions(self)
        self._history = history = HistoryClient(self, questions, store.mark)
        self._bulk = Bulk(self)
        self._files = files = Files(self, questions)
        self._active = active = Active(self, store, peers)
        self._deliveries = deliveries = Deliveries(self, store, peers)
        self._outbox = outbox = Outbox(self, store, peers, history, deliveries)
        self._clipboard = clipboard = self.own(SystemClipboard(self, self._captured))
        self._privacy = privacy = Privacy(peers, self.ports.clock)
        self._sending = sending = Sending(
            self, peers, history, active, outbox, deliveries, clipboard, privacy, files
        )
        self._receiving = Receiving(
            self, peers, history, active, outbox, clipboard, self._bulk, files
        )
        self._recall = Recall(self, history, active, outbox, sending, clipboard, files)
        self._purging = Purging(self, outbox, self._erase)
        self._watching = False
        self._in_use: EntriesInUse | None = None
        self._journal = Journal(self, store, history, active, outbox, deliveries)
        self._is_repaired = False
        self.put_off_all_but(MemosRead, Restarted, Failing)
        history.read_memos(self._repair)

    def receive(self, message: Mail) -> None:
        self._handle(message)
        if self._journal.keep_up(repairable=_is_repairable(message)):
            self._publish_in_use()
        self._sending.finish_operations()

    def _repair(self, memos: list[tuple[str, Memo]]) -> None:
        self._journal.repair(memos)
        self._publish_in_use()
        self._is_repaired = True
        self.take_all_mail()

    def _handle(self, message: Mail) -> None:
        match message:
            case ClipboardChanged(snapshot):
                self._clipboard.changed(snapshot)
            case FromPeer(device, inner):
                self._hear(device, inner)
            case ClipboardAnswered(outcome):
                self._clipboard.answered(outcome)
            case ClipSaved() | ClipNotSaved() | ClipLoaded() | ClipMissing():
                self._questions.answered(message)
            case Request(id, operation):
                self._perform(id, operation)
            case Digested(copy, stamp, digest):
                self._sending.digested(copy, stamp, digest)
            case StreamOpened() | StreamFailed() | StreamEnded():
                self._bulk.receive(message)
            case FilesDescribed() | FilesPlaced() | CaptureChecked() | MemosRead():
                self._questions.answered(message)
            case CopyFiles():
                self._sending.send_files(message)
            case WithdrawFiles(digest, device):
                self._outbox.withdraw(digest, device)
            case SaveDue():
                self._history.save_waiting()
            case CommitDue():
                self._journal.catch_up()
            case PassOnDue():
                self._active.pass_on(message)
            case PatienceOver(operation_id):
                self._sending.stop_waiting(operation_id)
            case ForgetEntries(entry_ids):
                self._forget(entry_ids)
            case PurgeStep():
                self._purging.take(message)
            case Roster():
                self._follow_roster(message)
            case Presence():
                self._follow_presence(message)
            case CurrentSettings(settings):
                self._follow_settings(settings)
            case Restarted(actor):
                self._questions.ask_again(actor)
                if actor == NETWORK.name:
                    self._bulk.fail_unopened()
            case Failing(actor, failure):
                if actor == HISTORY.name:
                    self._do_without_history(failure)
            case _:
                assert_never(message)

    def summary(self) -> str:
        return f"{len(list(self._outbox.owed()))} owed, {len(self._receiving)} arriving"

    def finish(self, operation_id: str, result: object = None) -> None:
        self._purging.end_use(operation_id)
        super().finish(operation_id, result)

    def is_saving(self) -> bool:
        return self._sending.digesting > 0 or self._clipboard.is_capturing

    def interrupt(self) -> None:
        self._bulk.interrupt()
        self._history.save_waiting()
        if not self._cell.failed:
            self._journal.catch_up()

    def _captured(self, snapshot: Snapshot) -> None:
        self._sending.captured(snapshot)

    def _perform(self, id: str, operation: op.ClipboardOperation) -> None:
        self._history.save_waiting()
        match operation:
            case op.Send(snapshot, targets, automatic, waits):
                self._sending.send(Copy(snapshot, id, targets, automatic, waits))
            case op.SendText(text, targets):
                snapshot = Snapshot((Representation(TEXT, text.encode()),))
                self._sending.send(Copy(snapshot, id, targets, automatic=False, waits=True))
            case op.Paste(entry_id):
                self._recall.paste(id, entry_id)
            case op.Restore(entry_id):
                self._purging.begin_use(id, entry_id)
                self._recall.restore(id, operation)
            case op.Resend(entry_id):
                self._purging.begin_use(id, entry_id)
                self._recall.resend(id, operation)
            case op.QueryActiveClipboard():
                self.finish(id, self._active.view())
            case op.QueryDeliveries(entry_id):
                self.finish(id, self._deliveries.of(entry_id))
            case _:
                assert_never(operation)

    def _hear(self, device: str, message: wire.ClipboardWire) -> None:
        match message:
            case wire.Offer():
                self._receiving.offered(device, message)
            case wire.Receipt(capture_id, state):
                self._outbox.receipt(device, capture_id, state)
            case wire.Fetch(capture_id, stream_id):
                if snapshot := self._outbox.outlined(device, capture_id):
                    self._bulk.serve(device, stream_id, snapshot)
            case wire.Report():
                self._receiving.reported(device, message)
            case wire.Pull(capture_id):
                self._recall.serve(device, capture_id)
            case wire.Greeting(sent_at_ms, wants_missed, wants_greeting):
                self._peers.compare_clocks(device, sent_at_ms)
                if wants_greeting:
                    self._greet(device)
                self._journal.catch_up()
                self._outbox.greeted(
                    device,
                    wants_missed=wants_missed or self._peers.settings.sync.catch_up == "all",
                    caught_up=partial(self._active.report, device),
                )
            case _:
                assert_never(message)

    def _follow_roster(self, roster: Roster) -> None:
        if roster.space_id != self._peers.space_id:
            return
        self._peers.take_roster(roster.peers)
        self._outbox.drop_former_members()
        if not self._watching:  # Any sooner, and a copy would have no audience.
            self._watching = True
            self._clipboard.watch(self._privacy.is_private)

    def _follow_presence(self, presence: Presence) -> None:
        old, self._peers.presence = self._peers.presence.content, presence
        for device, generation in old.items():
            if presence.content.get(device) != generation:
                self._outbox.session_ended(device)
        for device, generation in presence.content.items():
            if old.get(device) != generation:
                self._greet(device)

    def _follow_settings(self, settings: Settings) -> None:
        old, self._peers.settings = self._peers.settings, settings
        if (old.sync, old.members) != (settings.sync, settings.members):
            for device in self._peers.presence.content:
                self._greet(device, wants_greeting=True)

    def _greet(self, device: str, *, wants_greeting: bool = False) -> None:
        sync = self._peers.settings.sync
        if sync.enabled:
            now_ms = self.ports.clock.now_ms()
            self.send(device, wire.Greeting(now_ms, sync.catch_up == "all", wants_greeting))

    def _do_without_history(self, failure: Failure) -> None:
        if self._is_repaired:
            self._history.give_up_saves(failure)
        else:
            self.fail(failure)

    def _forget(self, entry_ids: tuple[str, ...]) -> None:
        self._active.forget(entry_ids)
        self._outbox.forget(entry_ids)

    def _erase(self, entry_ids: tuple[str, ...]) -> None:
        self._forget(entry_ids)
        self._journal.commit()
        self._store.database.scrub()

    def _publish_in_use(self) -> None:
        owed = {parcel.entry_id: 0 for _, parcel in self._outbox.owed()}
        in_use = EntriesInUse(self._active.register.entry_id, tuple(owed))
        if in_use != self._in_use:
            self._in_use = in_use
            self.publish(in_use)
        self._files.publish_in_use(self._active.register.activation, self._outbox.lasting())


def _is_repairable(message: Mail) -> bool:
    """Whether what a message changes follows from history's memos. A repeated save leaves none."""
    match message:
        case ClipSaved(duplicate=False) | FromPeer(message=wire.Receipt()):
            return True
        case _:
            return False
