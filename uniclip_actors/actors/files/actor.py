"""The file transfer actor. Clipboard sync delivers a copy's manifest, and this moves its bytes."""

from typing import assert_never

from uniclip_actors.actors.files import backup
from uniclip_actors.actors.files.backup import BackupRead
from uniclip_actors.actors.files.content import Places
from uniclip_actors.actors.files.copying import Copier, Described, PatienceEnded
from uniclip_actors.actors.files.peers import Peers
from uniclip_actors.actors.files.purging import Purger
from uniclip_actors.actors.files.receiving import Receiver, RetryDue, Stepped
from uniclip_actors.actors.files.sending import Sender, Served
from uniclip_actors.actors.files.shelf import Removed, Sealed, Shelf, TidyDue
from uniclip_actors.actors.files.store import SCHEMA, Store
from uniclip_actors.actors.files.tidying import RETRY_S, Tidier
from uniclip_actors.actors.files.timelines import Progressed, Timelines, cancel_outcome
from uniclip_actors.messages.errors import EngineError, Failure
from uniclip_actors.messages.mail.backup import (
    BackupWanted,
    SectionFound,
    SectionOffered,
    SectionRestored,
)
from uniclip_actors.messages.mail.bin import PurgeStep
from uniclip_actors.messages.mail.clipboard import CLIPBOARD
from uniclip_actors.messages.mail.engine import Abandoned, Request, Restarted
from uniclip_actors.messages.mail.files import (
    FILE_TRANSFER,
    DescribeFiles,
    FilesCopied,
    FilesDelivered,
    FilesInUse,
    FilesMail,
    PlaceFiles,
)
from uniclip_actors.messages.mail.history import HISTORY, FileEntriesRead, ReadFileEntries
from uniclip_actors.messages.mail.membership import Roster
from uniclip_actors.messages.mail.network import FromPeer, Presence, StreamFailed, StreamOpened
from uniclip_actors.messages.mail.space import CurrentSettings, Profile, Space
from uniclip_actors.messages.operations.files import (
    UNKNOWN_TRANSFER,
    CancelTransfer,
    FilesOperation,
    ListTransfers,
    SendFiles,
    Transfer,
    TransferState,
)
from uniclip_actors.messages.wire.files import (
    AskOutcome,
    ChunksRefused,
    FilesWire,
    ReceivingEnded,
    StopReceiving,
    StopServing,
    WantChunks,
)
from uniclip_actors.runtime.actor import Actor
from uniclip_actors.runtime.cell import Cell
from uniclip_actors.storage.blobs import Blobs
from uniclip_actors.storage.damage import RenewableDatabase
from uniclip_actors.storage.durable import make_folder
from uniclip_actors.storage.vault import Vault

WAITING_MS_MAX = 7 * 24 * 3_600_000

Notices = (
    Presence
    | Roster
    | CurrentSettings
    | FilesInUse
    | FilesDelivered
    | Abandoned
    | Restarted
    | PurgeStep
    | BackupWanted
    | SectionFound
)
Results = Described | Stepped | Served | Progressed | Sealed | Removed | BackupRead
Timers = PatienceEnded | RetryDue | TidyDue
Mail = Request[FilesOperation] | FromPeer[FilesWire] | FilesMail | Notices | Results | Timers


class FileTransfer(Actor[Mail]):
    address = FILE_TRANSFER

    def __init__(self, cell: Cell, profile: Profile, space: Space) -> None:
        super().__init__(cell)
        disk, vault = self.ports.disk, Vault(space.vault, self.ports.random)
        path, blobs = profile.data_folder / "files.db", profile.data_folder / "file-blobs"
        database = RenewableDatabase(disk, path, profile.database_key, SCHEMA, self.fail, blobs)
        store = Store(self.own(database), vault, profile.naming_key)
        cache = profile.cache_folder.absolute() / "files"
        make_folder(disk, cache)
        sealed = Blobs(disk, blobs, vault)
        places = Places(
            disk, self.capabilities.files, cache, sealed, profile.naming_key, lambda: self.ending
        )
        self._peers = Peers(profile.device_id)
        self._shelf = Shelf(self, store, places)
        self._tidier = Tidier(self, store, self._shelf)
        self._timelines = Timelines(store, self.ports.clock, self.new_id, self.emit)
        parts = self._shelf, self._timelines, self._peers
        self._copier = Copier(self, *parts)
        self._sender = Sender(self, *parts)
        self._receiver = Receiver(self, *parts)
        self._purger = Purger(
            self, store, self._shelf, self._timelines, self._sender, self._receiver
        )
        cell.resources.callback(self._put_away)

    def receive(self, message: Mail) -> None:
        match message:
            case Progressed(transfer_id, bytes_done):
                self._timelines.progress(transfer_id, bytes_done)
            case Request(operation_id, operation):
                self._on_operation(operation_id, operation)
            case FromPeer(device, wire):
                self._on_wire(device, wire)
            case DescribeFiles():
                self._copier.describe(message)
            case Described():
                self._copier.on_described(message)
            case FilesCopied():
                self._copier.on_copied(message)
            case PatienceEnded(operation_id):
                self._copier.settle(operation_id)
            case FilesDelivered():
                self._sender.on_delivered(message)
                self._copier.on_delivered(message)
            case FilesInUse():
                self._sender.follow_owed(message.owed, first=self._tidier.in_use is None)
                self._tidier.follow(message)
            case Served():
                self._sender.on_served(message)
            case PlaceFiles():
                self._receiver.place(message)
            case Stepped():
                self._receiver.on_stepped(message)
            case RetryDue():
                self._receiver.on_retry(message)
            case StreamOpened(id, stream):
                if not (self._receiver.on_stream(id, stream) or self._sender.on_stream(id, stream)):
                    stream.close()
            case StreamFailed(id):
                if not self._receiver.on_stream(id, None):
                    self._sender.on_stream(id, None)
            case Presence():
                changed = self._peers.follow(message)
                self._sender.on_sessions(changed)
                self._receiver.on_sessions(changed)
                self._copier.on_presence()
            case Roster():
                self._peers.roster = message
                self._shelf.tidy_soon()
            case CurrentSettings(settings):
                self._peers.settings = settings
                self._sender.on_settings()
                self._receiver.on_settings()
                self._shelf.tidy_soon()
            case TidyDue():
                self.tell(HISTORY, ReadFileEntries("", FILE_TRANSFER))
            case FileEntriesRead():
                self._tidy(message)
            case Sealed():
                self._shelf.on_sealed(message)
                self._purger.proceed()
            case Removed():
                self._shelf.on_removed(message)
                self._purger.proceed(message.failure)
                self._receiver.place_deferred()
            case PurgeStep():
                self._purger.on_step(message)
            case BackupWanted(token, digests):
                contents = self._shelf.for_backup(digests)
                self.tell(
                    HISTORY, SectionOffered(token, self.address.name, backup.records(contents))
                )
            case SectionFound():
                self._restore(message)
            case BackupRead():
                self._on_backup_read(message)
            case Abandoned():
                self._copier.on_abandoned(message)
            case Restarted(actor):
                if actor == CLIPBOARD.name:
                    self._copier.on_clipboard_restarted()
                self._shelf.tidy_soon()
            case _:
                assert_never(message)

    def summary(self) -> str:
        receiving, sending = len(self._receiver.attempts), len(self._sender.moving())
        return f"{receiving} receiving, {sending} sending, {len(self._shelf.sealing)} sealing"

    def interrupt(self) -> None:
        self._sender.interrupt()
        self._receiver.interrupt()
        self._shelf.stop_sealing(self._shelf.sealing)

    def _put_away(self) -> None:
        """Not after a failure: the actor is back in a moment, and a paste may be under way."""
        if self.ending and not self._cell.failed:
            self._tidier.put_away()

    def _on_operation(self, operation_id: str, operation: FilesOperation) -> None:
        timelines = self._timelines
        match operation:
            case SendFiles():
                self._copier.send(operation_id, operation)
            case ListTransfers():
                transfers = [each.transfer for each in reversed(timelines.all.values())]
                transfers.sort(key=lambda each: (each.state.ended, -each.started_at_ms))
                self.finish(operation_id, tuple(transfers))
            case CancelTransfer(id):

                def done() -> None:
                    self.finish(operation_id, cancel_outcome(timelines[id].state))

                if id not in timelines.all:
                    raise EngineError(UNKNOWN_TRANSFER)
                if timelines[id].incoming:
                    self._receiver.cancel(id, done)
                else:
                    self._sender.cancel(id)
                    done()
            case _:
                assert_never(operation)

    def _on_wire(self, device: str, wire: FilesWire) -> None:
        match wire:
            case WantChunks():
                self._sender.on_want(device, wire)
            case ReceivingEnded():
                self._sender.on_ended(device, wire)
            case ChunksRefused():
                self._receiver.on_refused(device, wire)
            case StopReceiving(digest):
                self._receiver.on_stop(device, digest)
            case StopServing():
                self._sender.on_stop(wire)
            case AskOutcome(digest, cause):
                self._receiver.on_ask(device, digest, cause)
            case _:
                assert_never(wire)

    def _tidy(self, read: FileEntriesRead) -> None:
        self._sender.expire(self._is_hopeless)
        self._receiver.expire(self._is_hopeless)
        busy = {*self._receiver.attempts, *self._sender.moving()}
        quiet = not (self._receiver.moving() or self._sender.moving())
        try:
            self._tidier.round(read.entries, self._peers.settings.files, busy, quiet)
        except (EngineError, OSError):
            self._shelf.tidy_soon(RETRY_S)

    def _is_hopeless(self, transfer: Transfer) -> bool:
        stale = transfer.started_at_ms < self.ports.clock.now_ms() - WAITING_MS_MAX
        return transfer.state is TransferState.WAITING and (
            stale or self._peers.has_left(transfer.device)
        )

    def _restore(self, found: SectionFound) -> None:
        if found.owner == self.address.name:
            self._tidier.restoring += 1
            places = self._shelf.places
            self.work(
                lambda: BackupRead(found.token, tuple(backup.restore(places, found.records))),
                lambda failure: self._restored(found.token, failure),
            )

    def _on_backup_read(self, read: BackupRead) -> None:
        try:
            for content in read.contents:
                if not self._shelf.copy(content.digest):
                    self._shelf.add(content)
        except EngineError as error:
            self._restored(read.token, error.failure)
        else:
            self._restored(read.token, None)

    def _restored(self, token: str, failure: Failure | None) -> None:
        self._tidier.restoring -= 1
        self.tell(HISTORY, SectionRestored(token, failure))
