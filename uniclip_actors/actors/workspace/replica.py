"""Keeps the cache at the newest committed revision, which any member may pass on."""

from dataclasses import dataclass, field

from uniclip_actors.actors.workspace import rules, terms
from uniclip_actors.actors.workspace.scene import Scene
from uniclip_actors.actors.workspace.store import SealedItem
from uniclip_actors.messages.mail.network import Presence
from uniclip_actors.messages.wire.workspace import (
    AskItems,
    Bookmark,
    Change,
    Head,
    Holding,
    Items,
    Place,
)

_STAGED_BYTES_MAX = 2 * rules.DOCUMENT_BYTES_MAX


@dataclass(repr=False)
class _Pull:
    """Pages wait here until the last has come, so the cache is always one whole revision."""

    number: int
    device: str
    onto: Head
    head: Head
    whole: bool
    items: dict[Place, SealedItem] = field(default_factory=dict)
    size: int = 0


class Replica:
    def __init__(self, scene: Scene) -> None:
        self.heard: dict[str, Holding] = {}
        """What each member has said in its present session."""
        self._scene = scene
        self._store = scene.store
        self._told: dict[str, Holding] = {}
        self._held: dict[str, int] = {}
        self._pull: _Pull | None = None
        self._pulls = scene.actor.ports.clock.now_ms()

    @property
    def behind(self) -> bool:
        return self._pull is not None

    def held_by_all(self) -> int:
        """The newest of this device's mutations that no takeover can lose."""
        own = self._store.head.last_edit(self._scene.me).sequence
        return min([own, *(self._held.get(device, 0) for device in self._scene.others)])

    def sessions_changed(self, presence: Presence) -> None:
        for device, generation in self._scene.presence.content.items():
            if presence.content.get(device) != generation:
                self.heard.pop(device, None)
                self._told.pop(device, None)
                if self._pull and self._pull.device == device:
                    self._pull = None

    def announce(self, *, stalled: bool, urgent_only: bool) -> None:
        """Only the coordinator's news is urgent. The others' would just repeat it."""
        holding = Holding(self._store.head, stalled)
        for device in self._scene.presence.content:
            told = self._told.get(device)
            if told == holding:
                continue
            if not (urgent_only and told) or self._scene.me in (
                holding.head.coordinator,
                told.head.coordinator,
            ):
                self._told[device] = holding
                self._scene.actor.send(device, holding)

    def hear(self, device: str, holding: Holding) -> None:
        self.heard[device] = holding
        self._held[device] = holding.head.last_edit(self._scene.me).sequence

    def serve(self, device: str, ask: AskItems) -> None:
        items, following = self._store.page(ask.start)
        self._scene.actor.send(device, Items(ask.pull, self._store.head, items, following))

    def catch_up(self) -> None:
        if self._pull:
            return
        offers = [(x.head, device) for device, x in self.heard.items() if self._wants(x.head)]
        if not offers:
            return
        head, device = max(offers, key=lambda x: (x[0].revision, x[0].coordinator == x[1]))
        own = self._store.head
        whole = not terms.descends(head, own.revision)
        self._pulls += 1
        self._pull = _Pull(self._pulls, device, own, head, whole)
        start = Bookmark(0 if whole else own.revision.number + 1)
        self._scene.actor.send(device, AskItems(self._pulls, start))

    def take(self, device: str, page: Items) -> None:
        pull = self._pull
        if not pull or (pull.device, pull.number) != (device, page.pull):
            return
        self._pull = None
        self.hear(device, Holding(page.head, self.heard[device].stalled))
        if not terms.descends(page.head, pull.head.revision):
            return  # The sender has moved to another term meanwhile.
        pull.head = page.head
        pull.items.update((item.place, self._store.sealed(item)) for item in page.items)
        pull.size += sum(map(rules.size_of, page.items))
        if pull.size > _STAGED_BYTES_MAX or not all(map(rules.is_valid, page.items)):
            del self.heard[device]
        elif page.next and page.items:
            self._pull = pull
            self._scene.actor.send(device, AskItems(pull.number, page.next))
        elif self._store.head is pull.onto and self._wants(pull.head):
            if pull.whole:
                self._change_line(pull)
            else:
                self._store.install(pull.head, pull.items.values())

    def _change_line(self, pull: _Pull) -> None:
        """A removed device cannot send its lost deletions again, so those who saw them do."""
        scene, store = self._scene, self._store
        shared = terms.last_shared(store.head, pull.head)
        removed = {
            removal.target
            for removal in scene.roster.removals
            if removal.id not in store.head.settled
            or removal.target not in (scene.me, *scene.others)
        }
        lost = [x for x in store.since(shared) if x.value is None and x.author in removed]
        inherited = scene.mutations([Change(x.place, None) for x in lost], shared, inherited=True)
        store.replace_document(pull.head, pull.items.values(), scene.me, inherited)

    def _wants(self, offered: Head) -> bool:
        return terms.should_adopt(offered, self._store.head, self._scene.roster, self._scene.me)
