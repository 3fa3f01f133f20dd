"""The workspace's parts, which start together once the roster is known."""

from typing import assert_never

from msgspec.structs import replace

from uniclip_actors.actors.workspace import rules, status
from uniclip_actors.actors.workspace.boards import Boards
from uniclip_actors.actors.workspace.coordinator import Coordinator
from uniclip_actors.actors.workspace.gist import GistAuthority
from uniclip_actors.actors.workspace.imports import Imports
from uniclip_actors.actors.workspace.outbox import Outbox
from uniclip_actors.actors.workspace.publisher import Publisher
from uniclip_actors.actors.workspace.replica import Replica
from uniclip_actors.actors.workspace.scene import Scene
from uniclip_actors.messages.errors import EngineError
from uniclip_actors.messages.events.workspace import WorkspaceChanged
from uniclip_actors.messages.mail.engine import Concerns
from uniclip_actors.messages.operations import gist as gist_op
from uniclip_actors.messages.operations import workspace as op
from uniclip_actors.messages.wire import workspace as wire
from uniclip_actors.messages.wire.workspace import Binding

TIDY_DELAY_S = 1.0


class Parts:
    def __init__(self, scene: Scene) -> None:
        self.scene = scene
        self.replica = Replica(scene)
        self.outbox = Outbox(scene, self.replica)
        self._boards = Boards(scene, self.outbox)
        self.imports = Imports(scene, self.outbox, self._boards)
        self._actor = scene.actor
        self._gist = GistAuthority(scene)
        self._coordinator = Coordinator(scene, self.replica, self.outbox, self._gist)
        self._publisher = Publisher(scene, self.outbox, self._boards)
        self._concerns: tuple[str, ...] | None = None
        self._reported = self._change()
        self._tidy_due = False
        self._tidy_soon()

    async def perform(self, operation: op.WorkspaceOperation | gist_op.GistOperation) -> object:
        match operation:
            case op.QueryWorkspace():
                return self._status()
            case op.RetryEdits():
                self._gist.try_again()
                self._tidy_soon()
                return await self.outbox.retry()
            case op.DiscardEdits(fingerprint):
                self.outbox.discard(fingerprint)
                return None
            case op.PublishBoard():
                return await self._publisher.publish(operation)
            case op.UnpublishBoard(name):
                return await self._publisher.unpublish(name)
            case op.HandOverWorkspace(device):
                return await self._hand_over(device)
            case gist_op.ConnectGist():
                return await self._connect(operation)
            case gist_op.SignOutOfGist():
                await self._gist.sign_out()
                return None
            case gist_op.LeaveGist():
                return await self._leave_gist()
            case gist_op.AuditDocument():
                from uniclip_actors.actors.workspace.audit import audit

                keys, files = self.scene.store.records("key", bytes), self._actor.capabilities.files
                return await self.scene.tasks.work(lambda: audit(operation, keys, files))
            case op.PreviewImport() | op.ApplyImport() | op.ReadImportBackup():
                return await self.imports.perform(operation)
            case _:
                return await self._boards.perform(operation)

    def hear(self, device: str, message: wire.WorkspaceWire) -> None:
        match message:
            case wire.Holding():
                self.replica.hear(device, message)
                self._tidy_soon()
            case wire.AskItems():
                self.replica.serve(device, message)
            case wire.Items():
                self.replica.take(device, message)
                self.outbox.refresh()
            case wire.Propose():
                self._coordinator.propose(device, message)
            case wire.Declined():
                self.outbox.declined(message)
            case _:
                assert_never(message)

    def settle(self) -> bool:
        """Does whatever the present state calls for, and says whether there may be more."""
        self.replica.catch_up()
        self.outbox.judge()
        more = self._coordinator.step()
        problem = self._coordinator.problem
        self.replica.announce(stalled=bool(problem), urgent_only=True)
        self.outbox.send(stalled_here=bool(problem))
        more |= self.scene.wake_satisfied()
        if (change := self._change()) != self._reported:
            self._reported = change
            self._actor.emit(change)
            self._tidy_soon()
        concerns = tuple(status.concerns(self.scene, self.outbox, self._publisher, problem))
        if concerns != self._concerns:
            self._concerns = concerns
            self._actor.publish(Concerns(concerns))
        return more

    def _tidy_soon(self) -> None:
        if not self._tidy_due:
            self._tidy_due = True
            self.scene.tasks.start(self._tidy())

    async def _tidy(self) -> None:
        """What can wait, so that a burst of edits pays for it once."""
        await self.scene.tasks.sleep(TIDY_DELAY_S)
        self._tidy_due = False
        self.replica.announce(stalled=bool(self._coordinator.problem), urgent_only=False)
        self.outbox.prune()
        await self._publisher.write_outputs()

    def _change(self) -> WorkspaceChanged:
        revision, outbox = self.scene.store.head.revision, self.outbox
        return WorkspaceChanged(
            revision.term, revision.number, len(outbox.drafts), bool(outbox.conflict)
        )

    def _status(self) -> op.WorkspaceStatus:
        return status.status(self.scene, self.outbox, self._publisher, self._coordinator.problem)

    async def _hand_over(self, device: str) -> op.WorkspaceStatus:
        if self.scene.coordinating and device not in (self.scene.me, *self.replica.heard):
            raise EngineError(op.SUCCESSOR_OFFLINE)
        await self._coordinator.amend(lambda head: replace(head, coordinator=device))
        return self._status()

    async def _connect(self, wish: gist_op.ConnectGist) -> op.WorkspaceStatus:
        store = self.scene.store
        if not store.head.binding and not self.scene.coordinating:
            raise EngineError(op.NOT_COORDINATOR)
        if store.head.size > rules.GIST_DOCUMENT_BYTES_MAX and not store.head.binding:
            raise EngineError(gist_op.GIST_TOO_LARGE)
        gist_id = await self._gist.connect(wish)
        if not store.head.binding:
            binding = Binding(gist_id, self._actor.ports.random(32))
            await self._coordinator.amend(lambda x: replace(x, binding=binding, gist_lost=False))
        return self._status()

    async def _leave_gist(self) -> op.WorkspaceStatus:
        head = self.scene.store.head
        if not (head.binding or head.gist_lost):
            raise EngineError(gist_op.NO_GIST)
        await self._coordinator.amend(lambda head: replace(head, binding=None, gist_lost=False))
        await self._gist.sign_out()
        return self._status()
