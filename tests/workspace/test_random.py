"""Five members edit at once, through every fault, a handover and a takeover."""

from collections import Counter
from contextlib import suppress
from itertools import pairwise
from random import Random

import pytest

from tests.workspace.support import add, choose, discard, heal, snippets, status, text
from uniclip_actors.actors.workspace import terms
from uniclip_actors.actors.workspace.store import Store
from uniclip_actors.messages import operations as op
from uniclip_actors.messages.errors import EngineError
from uniclip_actors.messages.mail.network import ToPeer
from uniclip_actors.messages.values import Snapshot
from uniclip_actors.messages.wire.workspace import Propose
from uniclip_actors.testing import World
from uniclip_actors.testing.node import NodeCrashedError


@pytest.fixture
def revisions(monkeypatch):
    """Every revision that any store has held, with its content, which may never differ."""
    seen, clashes = {}, []

    def record_after(method):
        def recorded(store, *arguments):
            method(store, *arguments)
            if store.head.revision.number:
                held = store.head, frozenset(store.since(0))
                if seen.setdefault(store.head.revision, held) != held:
                    clashes.append(store.head.revision)

        monkeypatch.setattr(Store, method.__name__, recorded)

    for method in (Store.__init__, Store.install, Store.replace_document):
        record_after(method)
    yield seen
    assert not clashes


class Story:
    def __init__(self, world):
        self.world = world
        self.random = Random(world.seed)
        self.members = world.paired(*"abcde")
        self.edits = []
        self.proposed = {}
        """The revision that each mutation's author had seen, when it last asked for a commit."""
        world.watchers.append(self._note_proposal)

    def _note_proposal(self, node, receiver, letter):
        if isinstance(letter.message, ToPeer) and isinstance(letter.message.message, Propose):
            proposal = letter.message.message
            self.proposed[proposal.mutation.id] = proposal.seen.number

    def edit(self, node):
        random, board = self.random, self.random.choice("xy")
        shared = f"shared {random.randrange(6)}"
        content = text(f"edit {len(self.edits)}")
        operation = random.choices(
            [
                op.AddSnippet(board, f"own {len(self.edits)}", content),
                op.AddSnippet(board, shared, content),
                op.RemoveSnippet(board, shared),
                op.RemoveBoard(board),
            ],
            weights=[30, 10, 8, 1],
        )[0]
        self.edits.append((node, node.submit(operation)))

    def disturb(self):
        random, world = self.random, self.world
        node, other = random.sample(self.members, 2)
        match random.randrange(12):
            case 0:
                world.partition(random.sample(self.members, random.randint(1, 2)))
            case 1 | 2:
                world.heal()
            case 3 | 4:
                # A moment after the edits were sent, so that it is often a reply that is lost.
                world.advance(random.random() * 0.01)
                world.network.cut(node.name, other.name)
            case 5:
                node.crash_at_commit(random.randint(1, 6))
            case 6 if node.alive:
                node.kill_actor("workspace")

    def play(self, rounds):
        for _ in range(rounds):
            for node in self.members:
                if node.alive and self.random.random() < 0.6:
                    self.edit(node)
            self.disturb()
            self.world.advance(self.random.choice([0.01, 0.1, 1, 4]))
            node = self.random.choice(self.members)
            with suppress(EngineError, NodeCrashedError):
                if not node.alive:
                    node.restart()
                self.resolve(node)

    def resolve(self, node):
        """Drafts that a takeover returned are never discarded, so that the end can count them."""
        found = status(node)
        if found.conflict == "changed":
            node.execute(op.RetryEdits())
        elif found.conflict and not any(draft.returned for draft in found.drafts):
            node.execute(op.DiscardEdits(found.fingerprint))

    def calm(self):
        for node in self.members:
            node.crash_at_commit(None)
            if not node.alive:
                node.restart()
        heal(self.world)

    def reported_committed(self):
        for node, pending in self.edits:
            with suppress(EngineError):
                if node in self.members and pending.future.done():
                    edited = pending.wait()
                    if edited.state == "committed":
                        yield node, edited.edit_id


def run(seed, revisions):
    with World(seed) as world:
        story = Story(world)
        a, b, c, d, e = story.members
        story.play(12)
        story.calm()
        for node in story.members:
            story.edit(node)
        a.execute(op.HandOverWorkspace(b.id))
        story.play(12)

        story.calm()
        world.partition([b, d])
        discard(d)
        doomed = add(d, "z/doomed", "committed beyond the successor's reach")
        world.advance(15)
        c.execute(op.RemoveDevice(b.id))
        world.advance(1)
        choose(a, "accept")
        story.members = [a, c, e]
        story.play(4)
        story.members = [a, c, d, e]
        story.calm()
        for node in (d, e):
            choose(node, "accept")
        story.play(10)
        story.calm()

        check(story, revisions)
        assert (status(a).term, status(a).coordinator) == (1, c.id)
        assert doomed.state == "committed"
        assert "z/doomed" in snippets(d) | snippets(d, "drafts")


def check(story, revisions):
    final = revisions[max(revisions)][0]
    line = [revisions[each] for each in sorted(revisions) if terms.descends(final, each)]
    assert len(line) == final.revision.number
    applied = Counter(head.mutation_id for head, _ in line)
    assert set(applied.values()) == {1}

    returned = {
        node: {draft.edit_id for draft in status(node).drafts if draft.returned}
        for node in story.members
    }
    committed = list(story.reported_committed())
    assert len(committed) > 10
    for node, edit_id in committed:
        assert applied[edit_id] + (edit_id in returned[node]) == 1

    # Each text is written by one edit, so one that is seen again after a gap has come back.
    present, gone = set(), set()
    for _, items in line:
        now = {item.value for item in items if isinstance(item.value, Snapshot)}
        assert not now & gone
        gone |= present - now
        present = now

    for (parent, before), (head, after) in pairwise(line):
        authors = {item.place: item.author for item in after - before if item.place.name}
        for old in before - after:
            if authors.get(old.place, old.author) not in (old.author, parent.coordinator):
                assert old.number <= story.proposed[head.mutation_id], "it was replaced unseen"

    for node in story.members:
        assert not status(node).drafts or status(node).conflict
        assert status(node).revision == final.revision.number
        assert snippets(node) == snippets(story.members[0])


@pytest.mark.parametrize("seed", range(3))
def test_every_committed_edit_is_there_once_or_back_with_its_author(seed, revisions):
    run(seed, revisions)


@pytest.mark.long
@pytest.mark.parametrize("seed", range(3, 50))
def test_the_same_holds_for_many_more_seeds(seed, revisions):
    run(seed, revisions)
