"""Confirms outputs, and keeps those in this device's folders in step with their boards."""

from collections.abc import Iterable
from functools import partial

from uniclip_actors.actors.workspace import names, terms
from uniclip_actors.actors.workspace.boards import Boards
from uniclip_actors.actors.workspace.outbox import Outbox
from uniclip_actors.actors.workspace.render import render
from uniclip_actors.actors.workspace.scene import Scene
from uniclip_actors.messages.base import Message
from uniclip_actors.messages.errors import EngineError
from uniclip_actors.messages.operations import gist as gist_op
from uniclip_actors.messages.operations import workspace as op
from uniclip_actors.messages.wire.workspace import Change, Collection, Item, Revision, Target
from uniclip_actors.runtime.capabilities import CapabilityError
from uniclip_actors.runtime.tasks import Turns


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
        self._turns = Turns(scene.actor, scene.tasks)

    def targets(self) -> list[Target]:
        items = self._store.live(Collection.TARGETS)
        return [item.value for item in items if isinstance(item.value, Target)]

    async def publish(self, wish: op.PublishBoard) -> op.Edited:
        if fault := names.output_name_fault(wish.name):
            raise EngineError(fault)
        if not wish.plaintext_confirmed:
            raise EngineError(op.PLAINTEXT_UNCONFIRMED)
        board, folder = self._boards.named(wish.board), wish.folder
        target = Target(wish.name, board, None if folder is None else self._scene.me)
        if self._target(wish.name) not in (None, target):
            raise EngineError(op.OUTPUT_NAME_TAKEN)
        if folder is not None:
            return await self._publish_to_folder(_Confirmed(target, folder))
        if not self._store.head.binding:
            raise EngineError(gist_op.NO_GIST)
        return await self._outbox.submit(Change(names.target_place(target.name), target))

    async def unpublish(self, name: str) -> op.Edited:
        if fault := names.output_name_fault(name):
            raise EngineError(fault)
        if not self._target(name):
            raise EngineError(op.NO_SUCH_OUTPUT)
        return await self._outbox.submit(Change(names.target_place(name), None))

    async def write_outputs(self) -> None:
        async with self._turns:
            revision, failed = self._store.head.revision, set()
            due = {
                name: (output, self._store.live(Collection.SNIPPETS, output.target.board))
                for name, output in self._confirmed.items()
                if self._committed(name) == output.target and self._is_stale(name)
            }
            for name, (output, snippets) in due.items():
                if await self._scene.tasks.work(partial(self._write, output, snippets)):
                    self._written[name] = revision
                else:
                    failed.add(name)
            self.failing = failed

    def _write(self, output: _Confirmed, snippets: Iterable[Item]) -> bool:
        data = render(output.target.name, output.target.board, snippets)
        try:
            self._files.replace(output.folder, output.target.name, data)
        except (OSError, CapabilityError):
            return False
        return True

    async def _publish_to_folder(self, output: _Confirmed) -> op.Edited:
        place = names.target_place(output.target.name)
        ours = self._target(place.name) and self._confirmed.get(place.name) == output

        def check_folder() -> None:
            try:
                files = list(self._files.children(self._files.describe(output.folder)))
            except (OSError, CapabilityError) as error:
                raise EngineError(op.OUTPUT_UNWRITABLE) from error
            if not ours and any(names.folded(file.name) == place.name for file in files):
                raise EngineError(op.OUTPUT_NAME_TAKEN)

        await self._scene.tasks.work(check_folder)
        mutation = self._outbox.add(
            [Change(place, output.target)],
            also=lambda: self._store.put_record("output", place.name, output),
        )
        self._confirmed[place.name] = output
        edited = await self._outbox.fate(mutation)
        self._written.pop(place.name, None)
        await self.write_outputs()
        if place.name in self.failing:
            raise EngineError(op.OUTPUT_UNWRITABLE)
        return edited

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
