"""The workspace's parts, which start together once the roster is known."""

from collections.abc import Callable
from typing import assert_never

from msgspec.structs import replace

from uniclip_actors.actors.workspace import rules, status
from uniclip_actors.actors.workspace.boards import Boards
from uniclip_actors.actors.workspace.coordinator import Coordinator, Order
from uniclip_actors.actors.workspace.gist import GistAuthority
from uniclip_actors.actors.workspace.imports import Imports
from uniclip_actors.actors.workspace.outbox import Outbox
from uniclip_actors.actors.workspace.publisher import Publisher
from uniclip_actors.actors.workspace.replica import Replica
from uniclip_actors.actors.workspace.scene import Scene
from uniclip_actors.messages.errors import EngineError, Failure
from uniclip_actors.messages.events.workspace import WorkspaceChanged
from uniclip_actors.messages.mail.engine import Concerns
from uniclip_actors.messages.operations import gist as gist_op
from uniclip_actors.messages.operations import workspace as op
from uniclip_actors.messages.wire import workspace as wire
from uniclip_actors.messages.wire.workspace import Binding, Head

TIDY_DELAY_S = 1.0


class Parts:
    def __init__(self, scene: Scene) -> None:
        self.scene = scene
        self.replica = Replica(scene)
        self.outbox = Outbox(scene, self.replica)
        self.boards = Boards(scene, self.outbox)
        self.imports = Imports(scene, self.outbox, self.boards)
        self._actor = scene.actor
        self._gist = GistAuthority(scene)
        self._coordinator = Coordinator(scene, self.replica, self.outbox, self._gist)
        self._publisher = Publisher(scene, self.outbox, self.boards)
        self._reported = self._change()
        self._tidy_due = False
        self._tidy_soon()

    def perform(
        self, operation_id: str, operation: op.WorkspaceOperation | gist_op.GistOperation
    ) -> None:
        match operation:
            case op.QueryWorkspace():
                self._report_status(operation_id)
            case op.RetryEdits():
                self._retry(operation_id)
            case op.DiscardEdits(fingerprint):
                if fingerprint != self.outbox.fingerprint():
                    raise EngineError(op.OUTBOX_CHANGED)
                self.outbox.discard()
                self._actor.finish(operation_id)
            case op.PublishBoard():
                self._publisher.publish(operation_id, operation)
            case op.UnpublishBoard(name):
                self._publisher.unpublish(operation_id, name)
            case op.HandOverWorkspace(device):
                self._hand_over(operation_id, device)
            case gist_op.ConnectGist():
                self._connect(operation_id, operation)
            case gist_op.SignOutOfGist():
                self._gist.sign_out(operation_id, lambda: self._actor.finish(operation_id))
            case gist_op.LeaveGist():
                self._leave_gist(operation_id)
            case gist_op.AuditDocument():
                from uniclip_actors.actors.workspace.audit import audit

                keys, files = self.scene.store.records("key", bytes), self._actor.capabilities.files
                self.scene.answer(operation_id, lambda: audit(operation, keys, files))
            case op.PreviewImport() | op.ApplyImport() | op.ReadImportBackup():
                self.imports.perform(operation_id, operation)
            case _:
                self.boards.perform(operation_id, operation)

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
        more = self._coordinator.step()
        problem = self._coordinator.problem
        self.replica.announce(stalled=bool(problem), urgent_only=True)
        self.outbox.send(stalled_here=bool(problem))
        self.outbox.report_settled()
        if (change := self._change()) != self._reported:
            self._reported = change
            self._actor.emit(change)
            self._tidy_soon()
        concerns = status.concerns(self.scene, self.outbox, self._publisher, problem)
        self._actor.publish(Concerns(tuple(concerns)))
        return more

    def _tidy_soon(self) -> None:
        if not self._tidy_due:
            self._tidy_due = True
            self.scene.later(TIDY_DELAY_S, self._tidy)

    def _tidy(self) -> None:
        """What can wait, so that a burst of edits pays for it once."""
        self._tidy_due = False
        self.replica.announce(stalled=bool(self._coordinator.problem), urgent_only=False)
        self._publisher.write_outputs()
        self.outbox.prune()

    def _change(self) -> WorkspaceChanged:
        revision, outbox = self.scene.store.head.revision, self.outbox
        return WorkspaceChanged(
            revision.term, revision.number, len(outbox.drafts), bool(outbox.conflict)
        )

    def _report_status(self, operation_id: str) -> None:
        problem = self._coordinator.problem
        self._actor.finish(
            operation_id, status.status(self.scene, self.outbox, self._publisher, problem)
        )

    def _retry(self, operation_id: str) -> None:
        self._gist.try_again()
        self._tidy_soon()
        if mutation := self.outbox.retry():
            self.outbox.follow(mutation, lambda edited: self._actor.finish(operation_id, edited))
        else:
            self._actor.finish(operation_id)

    def _hand_over(self, operation_id: str, device: str) -> None:
        if self.scene.coordinating and device not in (self.scene.me, *self.replica.heard):
            raise EngineError(op.SUCCESSOR_OFFLINE)
        self._order(operation_id, lambda head: replace(head, coordinator=device))

    def _connect(self, operation_id: str, wish: gist_op.ConnectGist) -> None:
        store = self.scene.store
        if not store.head.binding and not self.scene.coordinating:
            raise EngineError(op.NOT_COORDINATOR)
        if store.head.size > rules.GIST_DOCUMENT_BYTES_MAX and not store.head.binding:
            raise EngineError(gist_op.GIST_TOO_LARGE)

        def bind(gist_id: str) -> None:
            if store.head.binding:
                self._report_status(operation_id)
                return
            binding = Binding(gist_id, self._actor.ports.random(32))
            self._order(operation_id, lambda head: replace(head, binding=binding, gist_lost=False))

        self._gist.connect(operation_id, wish, bind)

    def _leave_gist(self, operation_id: str) -> None:
        head = self.scene.store.head
        if not (head.binding or head.gist_lost):
            raise EngineError(gist_op.NO_GIST)
        self._order(
            operation_id,
            lambda head: replace(head, binding=None, gist_lost=False),
            then=lambda: self._gist.sign_out(
                operation_id, lambda: self._report_status(operation_id)
            ),
        )

    def _order(
        self,
        operation_id: str,
        change: Callable[[Head], Head],
        then: Callable[[], None] | None = None,
    ) -> None:
        def done(failure: Failure | None) -> None:
            if failure:
                self._actor.finish(operation_id, failure)
            elif then:
                then()
            else:
                self._report_status(operation_id)

        self._coordinator.order(Order(change, done))
