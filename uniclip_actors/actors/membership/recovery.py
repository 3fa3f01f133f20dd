"""Branch recovery: a member moves to another branch by an MLS external commit.

    RecoveryWanted -> RecoveryOffer -> RecoveryCommit -> RecoveryPackage

Each side saves before it sends. After any interruption the mover starts again from the top, with
the rejoin that it saved if that still fits, so two servers cannot fork the branch over it.
"""

from contextlib import suppress
from typing import Any

from msgspec.structs import replace

from uniclip_actors.actors.membership import choices, rules, views
from uniclip_actors.actors.membership.books import Books
from uniclip_actors.actors.membership.gate import Reconciler
from uniclip_actors.actors.membership.gossip import Gossip
from uniclip_actors.actors.membership.ledger import Grant, Recovery
from uniclip_actors.actors.membership.survey import Fork
from uniclip_actors.crypto import lineage
from uniclip_actors.crypto.lineage import Node
from uniclip_actors.messages.base import Message
from uniclip_actors.messages.codec import decode, encode
from uniclip_actors.messages.errors import ProtocolError
from uniclip_actors.messages.lineage import Package, Remove, Signed, Ticket
from uniclip_actors.messages.mail.admission import AwaitGeneration
from uniclip_actors.messages.mail.membership import Entrance
from uniclip_actors.messages.mail.space import SPACE, Activate
from uniclip_actors.messages.operations.membership import ChoiceOption, ChoiceOutcome
from uniclip_actors.messages.wire import membership as wire
from uniclip_actors.runtime.actor import Actor

TICKET_MS = 300_000
ATTEMPT_S = 3.0
ATTEMPT_S_MAX = 60.0
_ATTEMPTS_AWAITED = 3
"""After so many, the operation answers that the move waits."""


class AttemptOver(Message, frozen=True):
    attempt: int


class Server:
    """Serves a member that wants to come over to this branch."""

    def __init__(self, actor: Actor[Any], books: Books, reconciler: Reconciler) -> None:
        self._actor = actor
        self._books = books
        self._reconciler = reconciler

    def offer(self, device: str, conflict: str, branch: str) -> None:
        ledger, now_ms = self._books.ledger, self._actor.ports.clock.now_ms()
        if not (self._serves(device, branch) and ledger.group):
            return
        grant = ledger.marks.grants.get(device)
        wanted = Ticket(conflict, branch, device, now_ms + TICKET_MS, self._actor.new_id())
        if not (grant and self._usable(grant) and _move(grant.ticket) == _move(wanted)):
            grant = Grant(wanted)
            self._books.commit(ledger.marked(grants=ledger.marks.grants | {device: grant}))
        offer = wire.RecoveryOffer(grant.ticket, ledger.head.id, ledger.group.group_info())
        self._actor.send(device, offer)

    def _spend(self, device: str, commit: wire.RecoveryCommit, *, reconciled: bool) -> None:
        survey, ledger, ticket = self._books.survey, self._books.ledger, commit.ticket
        grant, event = ledger.marks.grants.get(device), lineage.id_of(commit.event.body)
        if not (grant and grant.ticket == ticket and self._serves(device, ticket.branch)):
            return
        if grant.spent_on != event:
            held = event in ledger.nodes and survey.on_path(ledger.nodes[event])
            fits = held or lineage.parent_of(commit.event) == ledger.head.id
            if not (fits and self._usable(grant)):
                self.offer(device, ticket.conflict, ticket.branch)
                return
            if not (held or reconciled):
                self._reconciler.then(device, lambda: self.commit(device, commit, reconciled=True))
                return
            if not held:
                ledger = rules.readmit(ledger, device, ticket.conflict, commit.event)
            grants = ledger.marks.grants | {device: Grant(ticket, event)}
            self._books.commit(ledger.marked(grants=grants))
        self._actor.send(device, wire.RecoveryPackage(ledger.sign(Package(ticket, event))))

    def commit(self, device: str, commit: wire.RecoveryCommit, *, reconciled: bool = False) -> None:
        with suppress(ProtocolError):  # A rejoin that does not verify gets no answer.
            self._spend(device, commit, reconciled=reconciled)

    def _serves(self, device: str, branch: str) -> bool:
        survey = self._books.survey
        root = survey.ledger.nodes.get(branch)
        welcome = device in survey.head.members and device not in survey.paused
        return bool(root and survey.on_path(root) and welcome and survey.may_author)

    def _usable(self, grant: Grant) -> bool:
        return not grant.spent_on and self._actor.ports.clock.now_ms() < grant.ticket.expires_at_ms


class Mover:
    """Takes this device to the branch that its user chose."""

    def __init__(self, actor: Actor[Any], books: Books, gossip: Gossip) -> None:
        self._actor = actor
        self._books = books
        self._gossip = gossip
        self._operations: list[str] = []
        self._attempt = self._failures = 0
        self._asked: str | None = None
        self._offer: wire.RecoveryOffer | None = None

    def await_end(self, operation_id: str) -> None:
        self._operations.append(operation_id)
        self._asked = self._offer = None
        self._failures = 0

    def attempt_over(self, over: AttemptOver) -> None:
        if over.attempt == self._attempt:
            self._asked = self._offer = None
            self._failures += 1
            if self._failures >= _ATTEMPTS_AWAITED:
                self._answer(ChoiceOutcome.WAITING)

    def proceed(self) -> None:
        """Takes whatever step has become possible."""
        if not (recovery := self._books.ledger.marks.recovery):
            return
        fork = self._fork(recovery)
        if recovery.granted:
            self._activate(recovery)
        elif not fork:
            self._abandon(ChoiceOutcome.STATE_CHANGED)
        elif self._books.ledger.me not in fork.tip.members:
            self._abandon(ChoiceOutcome.PAIR_AGAIN)
        elif self._offer and self._asked:
            # The offered head may be one that anti-entropy is still fetching.
            if head := self._books.ledger.nodes.get(self._offer.head):
                offer, self._offer = self._offer, None
                with suppress(ProtocolError):
                    self._rejoin(recovery, self._asked, offer, head)
        elif not self._asked:
            self._ask(recovery, fork)

    def offered(self, device: str, offer: wire.RecoveryOffer) -> None:
        recovery, me = self._books.ledger.marks.recovery, self._books.ledger.me
        wanted = recovery and (recovery.conflict, recovery.branch, me)
        if device == self._asked and _move(offer.ticket) == wanted:
            self._offer = offer

    def granted(self, device: str, signed: Signed) -> None:
        ledger, recovery = self._books.ledger, self._books.ledger.marks.recovery
        if not (recovery and recovery.ticket and recovery.event and device == recovery.server):
            return
        node = self._own_node(recovery.event)
        # The server may have joined since a rejoin that another had applied.
        at = next(each for each in (node, *ledger.nodes.values()) if device in each.members)
        with suppress(ProtocolError):
            lineage.verify(at.members[device].signing_key, signed)
            if decode(signed.body, Package) == Package(recovery.ticket, node.id):
                self._books.commit(ledger.marked(recovery=replace(recovery, granted=True)))
                self._asked = None

    def _ask(self, recovery: Recovery, fork: Fork) -> None:
        # Movers try servers in one order, so that their rejoins line up instead of forking.
        servers = sorted(filter(self._gossip.head_of, fork.holders))
        if not servers:
            self._answer(ChoiceOutcome.WAITING)
            return
        server = servers[self._failures % len(servers)]
        self._start_attempt(server)
        self._actor.send(server, wire.RecoveryWanted(recovery.conflict, recovery.branch))

    def _rejoin(
        self, recovery: Recovery, server: str, offer: wire.RecoveryOffer, head: Node
    ) -> None:
        ledger, seen = self._books.ledger, self._books.ledger.nodes[recovery.tip]
        if not (head.follows(seen) and server in head.members and ledger.me in head.members):
            raise ProtocolError("an offer of another branch")
        event, group = recovery.event, recovery.group
        own = self._own_node(event) if event else None
        if not (event and own and (head.follows(own) or lineage.parent_of(event) == head.id)):
            if any(isinstance(node.event, Remove) for node in head.path()[seen.epoch + 1 :]):
                self._abandon(ChoiceOutcome.STATE_CHANGED)  # The user has not seen that removal.
                return
            entered, own = lineage.rejoin(
                head,
                offer.group_info,
                device=ledger.me,
                signing_key=ledger.profile.signing_key,
                name=views.name(self._books.survey, ledger.me),
                tenure=ledger.next_tenure(ledger.me, head),
                join_id=recovery.conflict,
                random=self._actor.ports.random,
            )
            event, group = own.signed, entered.to_bytes()
        recovery = replace(recovery, server=server, ticket=offer.ticket, event=event, group=group)
        self._books.commit(ledger.marked(recovery=recovery))
        self._actor.send(server, wire.RecoveryCommit(offer.ticket, event))

    def _activate(self, recovery: Recovery) -> None:
        while self._operations:
            done = AwaitGeneration(recovery.generation, ChoiceOutcome.DONE)
            self._actor.hand_over(self._operations.pop(), done)
        if self._asked or not recovery.event:
            return
        self._start_attempt(recovery.server)
        survey, space, own = self._books.survey, self._books.space, self._own_node(recovery.event)
        # Choosing a branch undoes the removals that only the old one made.
        undone = (node.id for node, _ in survey.applied if not own.follows(node))
        ledger = choices.rejecting(survey.ledger, undone).decided(
            recovery.conflict, ChoiceOption.SWITCH
        )
        # What follows the rejoin is fetched again, once there are keys to check its commits with.
        events = [node.signed for node in ledger.nodes.values() if not node.follows(own)]
        notes = tuple(each.signed for each in ledger.notes.values())
        seed = encode(Entrance((*events, own.signed), own.id, recovery.group, notes))
        self._actor.tell(SPACE, Activate(recovery.generation, space.id, space.secret, seed))

    def _start_attempt(self, server: str) -> None:
        self._asked = server
        self._attempt += 1
        delay_s = min(ATTEMPT_S * 2 ** min(self._failures // _ATTEMPTS_AWAITED, 8), ATTEMPT_S_MAX)
        self._actor.after(delay_s, AttemptOver(self._attempt))

    def _fork(self, recovery: Recovery) -> Fork | None:
        """The branch that was chosen, while some device is still on it."""
        tip = self._books.ledger.nodes[recovery.tip]
        for fork in self._books.survey.conflicts:
            if holders := {d: at for d, at in fork.holders.items() if at.follows(tip)}:
                return fork._replace(holders=holders)
        return None

    def _own_node(self, event: Signed) -> Node:
        parent = self._books.ledger.nodes[lineage.parent_of(event) or ""]
        return lineage.extend(parent, event, trusted=True)

    def _abandon(self, outcome: ChoiceOutcome) -> None:
        self._books.commit(self._books.ledger.marked(recovery=None))
        self._asked = self._offer = None
        self._answer(outcome)

    def _answer(self, outcome: ChoiceOutcome) -> None:
        while self._operations:
            self._actor.finish(self._operations.pop(), outcome)


def _move(ticket: Ticket) -> tuple[str, str, str]:
    return ticket.conflict, ticket.branch, ticket.recipient
