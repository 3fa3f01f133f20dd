"""Owns the shared boards, this device's outbox and, on one member, the coordinator's role."""

from typing import assert_never

from uniclip_actors.actors.workspace.arrival import arrive
from uniclip_actors.actors.workspace.parts import Parts
from uniclip_actors.actors.workspace.scene import Scene
from uniclip_actors.actors.workspace.store import SCHEMA, Store
from uniclip_actors.messages.base import Message
from uniclip_actors.messages.mail.backup import BackupWanted, SectionFound
from uniclip_actors.messages.mail.engine import Request, Restarted
from uniclip_actors.messages.mail.history import ClipLoaded, ClipMissing
from uniclip_actors.messages.mail.membership import Roster
from uniclip_actors.messages.mail.network import FromPeer, Presence
from uniclip_actors.messages.mail.space import Profile, Space
from uniclip_actors.messages.mail.workspace import WORKSPACE
from uniclip_actors.messages.operations.gist import GistOperation
from uniclip_actors.messages.operations.workspace import WorkspaceOperation
from uniclip_actors.messages.wire.workspace import WorkspaceWire
from uniclip_actors.runtime.actor import Actor
from uniclip_actors.runtime.cell import Cell
from uniclip_actors.runtime.tasks import Tasks, Wake
from uniclip_actors.storage.damage import RenewableDatabase, stores_set_aside
from uniclip_actors.storage.vault import Vault


class _Settle(Message, frozen=True):
    """Follows other mail, so that a burst of it is acted on once."""


Mail = (
    Request[WorkspaceOperation | GistOperation]
    | FromPeer[WorkspaceWire]
    | Roster
    | Presence
    | ClipLoaded
    | ClipMissing
    | BackupWanted
    | SectionFound
    | Restarted
    | Wake
    | _Settle
)


class Workspace(Actor[Mail]):
    address = WORKSPACE

    def __init__(self, cell: Cell, profile: Profile, space: Space) -> None:
        super().__init__(cell)
        path = profile.data_folder / "workspace.db"
        database = RenewableDatabase(self.ports.disk, path, profile.database_key, SCHEMA, self.fail)
        self._renewed = path.stem in stores_set_aside(profile.data_folder)
        self._store = Store(self.own(database), Vault(space.vault, self.ports.random))
        self._tasks = self.own(Tasks(self))
        self._me = profile.device_id
        self._space = space
        self._parts: Parts | None = None
        self._early: list[Mail] = []
        self._settling = False

    def summary(self) -> str:
        if not self._parts:
            return "waiting for the roster"
        role = "coordinator" if self._parts.scene.coordinating else "member"
        drafts = len(self._parts.outbox.drafts)
        return f"{role}, revision {self._store.head.revision.number}, {drafts} drafts"

    def receive(self, message: Mail) -> None:
        if self._parts:
            self._handle(self._parts, message)
        elif isinstance(message, Roster) and message.space_id == self._space.id:
            self._start(message)
        else:
            self._early.append(message)

    def _start(self, roster: Roster) -> None:
        arrive(self._store, self._space, roster, self._me, renewed=self._renewed)
        self._parts = parts = Parts(Scene(self, self._tasks, self._store, self._me, roster))
        while self._early:
            self._handle(parts, self._early.pop(0))
        self._settle_soon()

    def _handle(self, parts: Parts, message: Mail) -> None:
        match message:
            case _Settle():
                self._settling = False
                if not parts.settle():
                    return
            case Request(operation_id, operation):
                self._tasks.serve(operation_id, parts.perform(operation))
            case FromPeer(device, wire):
                parts.hear(device, wire)
            case Wake():
                self._tasks.wake(message)
            case Roster():
                if message.space_id == self._space.id:
                    parts.scene.roster = message
            case Presence():
                parts.replica.sessions_changed(message)
                parts.scene.presence = message
            case ClipLoaded(token) | ClipMissing(token):
                self._tasks.answered(token, message)
            case BackupWanted(token):
                parts.imports.offer_section(token)
            case SectionFound(owner=owner):
                if owner == self.address.name:
                    self._tasks.start(parts.imports.restore_section(message))
            case Restarted(actor):
                self._tasks.restarted(actor)
            case _:
                assert_never(message)
        self._settle_soon()

    def _settle_soon(self) -> None:
        if not self._settling:
            self._settling = True
            self.post(_Settle())
