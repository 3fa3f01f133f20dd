"""What follows from a ledger: open forks, pending removals, pauses and each peer's relation."""

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from itertools import takewhile
from typing import NamedTuple

from uniclip_actors.actors.membership.ledger import Ledger
from uniclip_actors.crypto import lineage
from uniclip_actors.crypto.lineage import Node
from uniclip_actors.messages.lineage import Add, Decision, Remove
from uniclip_actors.messages.operations.membership import ChoiceOption, Relation


class Fork(NamedTuple):
    """A branch that leaves this device's history, and that some device is still on."""

    base: Node
    """The common parent."""
    root: Node
    ours: Node | None
    """The sibling of `root` in this device's history. With none, the branch lies ahead."""
    holders: dict[str, Node]
    removals: dict[str, Remove]

    @property
    def id(self) -> str:
        """The same on both sides."""
        pair = sorted((self.root.id, (self.ours or self.base).id))
        return lineage.id_of("".join(pair).encode())

    @property
    def tip(self) -> Node:
        return max(self.holders.values(), key=lambda node: (node.epoch, node.id))


class Survey:
    def __init__(self, ledger: Ledger) -> None:
        self.ledger = ledger
        self.head = ledger.head
        self.path = ledger.head.path()
        self.applied = [(n, n.event) for n in self.path if isinstance(n.event, Remove)]
        """The removals in this device's history."""

    def on_path(self, node: Node) -> bool:
        return node.epoch < len(self.path) and self.path[node.epoch].id == node.id

    def beyond(self, node: Node) -> list[Node]:
        """The events from the end of the common history to `node`."""
        return list(takewhile(lambda each: not self.on_path(each), node.ancestry()))[::-1]

    def credible(self, device: str, node: Node) -> bool:
        """Whether it is a member there by the word of one that this history has not removed.

        A removed device can still sign children of old events. This is why they count for nothing.
        """
        if device not in node.members:
            return False
        admission = self._admissions(device, node, self.on_path)[-1]
        origin = self.head.members.get(subject(admission))
        return bool(origin and origin.admission == admission.id)

    @cached_property
    def places(self) -> dict[str, Node]:
        """The latest event at which each other device is known to have stood.

        Only a device's own word takes it off a branch. If a sponsor's did, a thief could bury its
        removal by claiming to have admitted the author elsewhere.
        """
        nodes = self.ledger.nodes
        authored = self._latest((node.event.author, node) for node in nodes.values())
        places = dict(authored)
        for device, head in self.ledger.marks.heads.items():
            said, signed = nodes[head], authored.get(device)
            counts = self._counts(device, said) or self._went_back(device, said)
            if counts and not (signed and _supersedes(device, signed, said)):
                places[device] = said
        admitted = self._latest((subject(node), node) for node in nodes.values())
        for device, node in admitted.items():
            if device not in places or node.follows(places[device]):
                places[device] = node
        places.pop(self.ledger.me, None)
        return places

    @cached_property
    def forks(self) -> list[Fork]:
        forks: dict[str, Fork] = {}
        for device, place in self.places.items() if self.ledger.group else ():
            if not (branch := self.beyond(place)):
                continue
            root = branch[0]
            ours = self.path[root.epoch] if root.epoch < len(self.path) else None
            fork = forks.setdefault(root.id, Fork(self.path[root.epoch - 1], root, ours, {}, {}))
            fork.holders[device] = place
            fork.removals.update((n.id, n.event) for n in branch if isinstance(n.event, Remove))
        return [forks[root] for root in sorted(forks)]

    @cached_property
    def pending(self) -> dict[str, Remove]:
        """The removals that wait for the user, by event id. Nothing applies past them."""
        waiting = {
            fork.root.id: fork.root.event
            for fork in self.forks
            if not fork.ours and isinstance(fork.root.event, Remove)
        }
        if self.ledger.group and (dismissal := self.ledger.marks.dismissal):
            waiting[lineage.id_of(dismissal.body)] = lineage.removal(dismissal)
        return {key: event for key, event in waiting.items() if not self.rejected(key)}

    @cached_property
    def conflicts(self) -> list[Fork]:
        return [fork for fork in self.forks if fork.ours or self.rejected(fork.root.id)]

    @cached_property
    def pauses(self) -> dict[str, list[str]]:
        """The members that each undecided removal pauses."""
        pauses = {key: [event.device] for key, event in self.pending.items()}
        for fork in self.forks:
            for key, event in fork.removals.items():
                if not self.rejected(key) and (paused := list(self._through(event.device, fork))):
                    pauses[key] = paused
        return pauses

    @cached_property
    def paused(self) -> frozenset[str]:
        return frozenset(device for devices in self.pauses.values() for device in devices)

    @cached_property
    def removed(self) -> dict[str, Node]:
        """The event that removed each device that is no member now."""
        return {e.device: node for node, e in self.applied if e.device not in self.head.members}

    @cached_property
    def foreign(self) -> dict[str, Node]:
        """The devices that are members of another branch only."""
        return {
            device: place
            for fork in self.forks
            for device, place in fork.holders.items()
            if device not in self.head.members
        }

    @property
    def may_author(self) -> bool:
        return bool(self.ledger.group) and not self.pending and not self.ledger.marks.recovery

    @property
    def may_remove(self) -> bool:
        """Once the user has rejected a removal here, further ones do not hold theirs back.

        A thief could issue them for ever. They still pause their targets, from their own branch.
        """
        ledger = self.ledger
        notes = (note for _, note in ledger.notes.values() if isinstance(note, Decision))
        rejected = (ledger.nodes.get(note.subject) for note in notes if self.rejected(note.subject))
        here = any(not node or (node.parent or node).id == self.head.id for node in rejected)
        return self.may_author or (here and not ledger.marks.recovery)

    @property
    def decisions_waiting(self) -> int:
        return len(self.pending) + sum(map(self.waits, self.conflicts))

    def speaks(self, device: str) -> bool:
        """Whether evidence and decisions are exchanged with it."""
        return bool(self.ledger.group) and (device in self.head.members or device in self.foreign)

    def rejected(self, removal: str) -> bool:
        return self.ledger.answer(removal) == ChoiceOption.REJECT

    def waits(self, conflict: Fork) -> bool:
        recovery = self.ledger.marks.recovery
        if recovery and recovery.conflict == conflict.id:
            return False
        answered = self.ledger.answer(conflict.id) or self.rejected(conflict.root.id)
        return not answered or any(key in self.pauses for key in conflict.removals)

    def relation(self, device: str) -> Relation:
        marks, place = self.ledger.marks, self.places.get(device)
        if not (place and self.ledger.group):
            return Relation.UNKNOWN
        if device in marks.invalid:
            return Relation.INVALID
        if marks.dismissal and device in marks.dismissers:
            return self._over(lineage.id_of(marks.dismissal.body), self.ledger.me)
        if branch := self.beyond(place):
            if branch[0].epoch <= self.head.epoch:
                return Relation.DIVERGED
            return self._over(branch[0].id, self.ledger.me)
        if device not in marks.heads:
            return Relation.UNKNOWN
        unapplied = (node for node, _ in self.applied if node.epoch > place.epoch)
        removal = next(unapplied, None)
        return self._over(removal.id, device) if removal else Relation.CONSISTENT

    def _over(self, removal: str, decider: str) -> Relation:
        """How two devices stand when only one of them has applied a removal."""
        decision = self.ledger.decision(decider, removal)
        rejected = decision and decision.option == ChoiceOption.REJECT
        return Relation.DIVERGED if rejected else Relation.PENDING_REMOVAL_DECISION

    def _latest(self, sightings: Iterable[tuple[str, Node]]) -> dict[str, Node]:
        latest: dict[str, Node] = {}
        for device, node in sightings:
            earlier = latest.get(device)
            newer = not earlier or _recency(device, node) > _recency(device, earlier)
            if newer and self._counts(device, node):
                latest[device] = node
        return latest

    def _counts(self, device: str, node: Node) -> bool:
        return device in node.members and (self.on_path(node) or self.credible(device, node))

    def _went_back(self, device: str, said: Node) -> bool:
        """Whether a member that was admitted anew has since left for a branch that kept it."""
        here, there = self.head.members.get(device), said.members.get(device)
        return bool(here and there and there.tenure >= here.tenure)

    def _through(self, target: str, fork: Fork) -> Iterator[str]:
        """The target, and the members admitted through it since the fork."""
        for device in self.head.members:
            chain = self._admissions(device, self.head, lambda add: add.epoch <= fork.base.epoch)
            if target in map(subject, chain):
                yield device

    def _admissions(self, device: str, at: Node, is_old: Callable[[Node], bool]) -> list[Node]:
        """The event that admitted a device, then its sponsor's, and so on to an old one."""
        chain = [self.ledger.nodes[at.members[device].admission]]
        while (add := chain[-1]).parent and not is_old(add):
            chain.append(self.ledger.nodes[add.parent.members[add.event.author].admission])
        return chain


def subject(node: Node) -> str:
    """The device that an event lets in, or else its author."""
    return node.event.device if isinstance(node.event, Add) else node.event.author


def _recency(device: str, node: Node) -> tuple[int, int, str]:
    return node.members[device].tenure, node.epoch, node.id


def _supersedes(device: str, signed: Node, said: Node) -> bool:
    """Whether an event shows that a device has moved on from where it said that it stood."""
    return signed.members[device].tenure > said.members[device].tenure or signed.follows(said)
