"""Confirms outputs, and keeps those in this device's folders in step with their boards."""

from uniclip_actors.actors.workspace import names, terms
from uniclip_actors.actors.workspace.boards import Boards
from uniclip_actors.actors.workspace.outbox import Outbox
from uniclip_actors.actors.workspace.render import render
from uniclip_actors.actors.workspace.scene import Scene
from uniclip_actors.messages.base import Message
from uniclip_actors.messages.errors import EngineError
from uniclip_actors.messages.operations import gist as gist_op
from uniclip_actors.messages.operations import workspace as op
from uniclip_actors.messages.wire.workspace import Change, Collection, Revision, Target
from uniclip_actors.runtime.capabilities import CapabilityError


class _Confirmed(Message, frozen=True):
    """Kept outside the document, so that no other member can choose where this device writes."""

    target: Target
    folder: str


class Publisher:
    def __init__(self, scene: Scene, outbox: Outbox, boards: Boards) -> None:
        self.failing: set[str] = set()
        self._scene = scene
        self._store = scene.store
        self._outbox = outbox
        self._boards = boards
        self._files = scene.actor.capabilities.files
        self._confirmed: dict[str, _Confirmed] = scene.store.records("output", _Confirmed)
        self._written: dict[str, Revision] = {}
        self._writing = False
        self._waiting: list[tuple[str, str, op.Edited]] = []

    def targets(self) -> list[Target]:
        items = self._store.live(Collection.TARGETS)
        return [item.value for item in items if isinstance(item.value, Target)]

    def publish(self, operation_id: str, wish: op.PublishBoard) -> None:
        if fault := names.output_name_fault(wish.name):
            raise EngineError(fault)
        if not wish.plaintext_confirmed:
            raise EngineError(op.PLAINTEXT_UNCONFIRMED)
        board, folder = self._boards.named(wish.board), wish.folder
        target = Target(wish.name, board, None if folder is None else self._scene.me)
        if self._target(wish.name) not in (None, target):
            raise EngineError(op.OUTPUT_NAME_TAKEN)
        if folder is not None:
            self._publish_to_folder(operation_id, _Confirmed(target, folder))
        elif self._store.head.binding:
            self._outbox.submit(operation_id, Change(names.target_place(target.name), target))
        else:
            raise EngineError(gist_op.NO_GIST)

    def unpublish(self, operation_id: str, name: str) -> None:
        if fault := names.output_name_fault(name):
            raise EngineError(fault)
        if not self._target(name):
            raise EngineError(op.NO_SUCH_OUTPUT)
        self._outbox.submit(operation_id, Change(names.target_place(name), None))

    def write_outputs(self) -> None:
        if self._writing:
            return
        revision, waiting, self._waiting = self._store.head.revision, self._waiting, []
        due = {
            name: (output, self._store.live(Collection.SNIPPETS, output.target.board))
            for name, output in self._confirmed.items()
            if self._committed(name) == output.target and self._is_stale(name)
        }

        def write() -> set[str]:
            failed = set()
            for name, (output, snippets) in due.items():
                data = render(output.target.name, output.target.board, snippets)
                try:
                    self._files.replace(output.folder, output.target.name, data)
                except (OSError, CapabilityError):
                    failed.add(name)
            return failed

        def written(failed: set[str]) -> None:
            self._writing, self.failing = False, failed
            self._written |= {name: revision for name in due if name not in failed}
            for operation_id, name, edited in waiting:
                result = op.OUTPUT_UNWRITABLE if name in failed else edited
                self._scene.actor.finish(operation_id, result)
            if self._waiting or self._store.head.revision != revision:
                self.write_outputs()

        if due:
            self._writing = True
            self._scene.work(write, written)
        else:
            written(set())

    def _publish_to_folder(self, operation_id: str, output: _Confirmed) -> None:
        place = names.target_place(output.target.name)
        ours = self._target(place.name) and self._confirmed.get(place.name) == output

        def check_folder() -> None:
            try:
                files = list(self._files.children(self._files.describe(output.folder)))
            except (OSError, CapabilityError) as error:
                raise EngineError(op.OUTPUT_UNWRITABLE) from error
            if not ours and any(names.folded(file.name) == place.name for file in files):
                raise EngineError(op.OUTPUT_NAME_TAKEN)

        def confirm(_: None) -> None:
            mutation = self._outbox.add(
                [(Change(place, output.target),)],
                also=lambda: self._store.put_record("output", place.name, output),
            )
            self._confirmed[place.name] = output
            self._outbox.follow(mutation, write_before_finishing)

        def write_before_finishing(edited: op.Edited) -> None:
            self._written.pop(place.name, None)
            self._waiting.append((operation_id, place.name, edited))
            self.write_outputs()

        self._scene.work(check_folder, confirm, operation_id)

    def _is_stale(self, name: str) -> bool:
        written = self._written.get(name)
        if not (written and terms.descends(self._store.head, written)):
            return True
        if self._confirmed[name].target.board in self._store.boards_changed_since(written.number):
            return True
        self._written[name] = self._store.head.revision
        return False

    def _committed(self, name: str) -> object:
        item = self._store.item(names.target_place(name))
        return item and item.value

    def _target(self, name: str) -> object:
        """As it will be once the drafts are committed."""
        place = names.target_place(name)
        drafted = [change.value for change in self._outbox.changes if change.place == place]
        return drafted[-1] if drafted else self._committed(name)
