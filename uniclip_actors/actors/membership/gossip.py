"""Anti-entropy: peers announce their heads, and each pulls what it lacks, a page at a time."""

from collections.abc import Callable
from dataclasses import dataclass, field
from hmac import compare_digest
from typing import Any, assert_never

from uniclip_actors.actors.membership import disclosure, rules, views
from uniclip_actors.actors.membership.books import Books
from uniclip_actors.crypto import lineage
from uniclip_actors.crypto.sealing import derive
from uniclip_actors.messages.base import Message
from uniclip_actors.messages.errors import ProtocolError
from uniclip_actors.messages.lineage import PAGE_RECORDS_MAX, Signed
from uniclip_actors.messages.mail.network import LinkInfo
from uniclip_actors.messages.wire import membership as wire
from uniclip_actors.runtime.actor import Actor

TURN_S = 2.0
REST_S_MAX = 300.0
REFRESH_S = 300.0


class TurnOver(Message, frozen=True):
    device: str
    turn: int


class RefreshDue(Message, frozen=True):
    pass


@dataclass(repr=False)
class _Talk:
    """What was said on one link."""

    link: LinkInfo
    tag: bytes
    said: tuple[str, ...] | None = None
    heard: wire.Heads | None = None
    notes_sent: set[Signed] = field(default_factory=set)
    dismissed: bool = False
    refused: set[str] = field(default_factory=set)
    """Tips whose events did not verify."""
    asking: str | None = None
    turn: int = 0
    strikes: int = 0
    resting: bool = False
    end_turn: Callable[[], None] = lambda: None


class Gossip:
    def __init__(self, actor: Actor[Any], books: Books) -> None:
        self._actor = actor
        self._books = books
        self._talks: dict[str, _Talk] = {}
        self._turns = 0
        self._refresh_set = False

    def linked(self, links: dict[str, LinkInfo]) -> None:
        def talk(device: str, link: LinkInfo) -> _Talk:
            earlier = self._talks.get(device)
            if earlier and earlier.link == link:
                return earlier
            return _Talk(link, derive(self._books.space.secret, "membership", link.binding))

        self._talks = {device: talk(device, link) for device, link in links.items()}
        if links and not self._refresh_set:
            self._refresh_set = True
            self._actor.after(REFRESH_S, RefreshDue())

    def refresh(self) -> None:
        """Repeats everything, in case a message was lost with an actor at either end."""
        self._refresh_set = False
        for talk in self._talks.values():
            talk.said, talk.dismissed = None, False
            talk.refused.clear()
            talk.notes_sent.clear()
        self.linked({device: talk.link for device, talk in self._talks.items()})

    def head_of(self, device: str) -> str | None:
        """Where a device stands, if it has said so on the present link."""
        talk = self._talks.get(device)
        return talk.heard.head if talk and talk.heard else None

    def probe(self, number: int) -> list[str]:
        """Asks each linked member for its heads."""
        members = [device for device in self._talks if device in self._books.survey.head.members]
        for device in members:
            self._announce(device, self._talks[device], ask=number)
        return members

    def has_answered(self, device: str, number: int) -> bool:
        """Whether a probe's answer has come, and all that it named has been fetched."""
        talk = self._talks.get(device)
        return not talk or bool(
            talk.heard and talk.heard.echo >= number and not self._lacking(device, talk)
        )

    def heard(self, device: str, message: wire.GossipWire) -> None:
        if not (talk := self._talks.get(device)):
            return
        books = self._books
        try:
            match message:
                case wire.Heads():
                    self._heads(device, talk, message)
                case wire.Want(tip, have):
                    if events := disclosure.page(books.survey, device, tip, have):
                        self._actor.send(device, wire.Page(tip, events))
                case wire.Page():
                    self._page(device, talk, message)
                case wire.Dismissal(event):
                    self._dismissal(device, event)
                case wire.DismissalHeard(event):
                    removal = views.owed_dismissal(books.survey, device)
                    if removal and removal.id == event:
                        heard = (*books.ledger.marks.dismissals_heard, event)
                        books.commit(books.ledger.marked(dismissals_heard=heard))
                case wire.Notes(notes):
                    books.commit(rules.take_notes(books.survey, device, notes))
                case _:
                    assert_never(message)
        except ProtocolError:
            self._distrust(device)

    def turn_over(self, over: TurnOver) -> None:
        """A peer that does not deliver rests, for longer each time, and others get their turn."""
        talk = self._talks.get(over.device)
        if not talk or talk.turn != over.turn:
            return
        talk.resting = talk.asking is not None
        if talk.resting:
            talk.asking = None
            talk.strikes += 1
            self._start_turn(
                over.device, talk, min(TURN_S * 2 ** min(talk.strikes, 10), REST_S_MAX)
            )

    def speak(self) -> None:
        """Records what peers announced, and says and asks whatever is now due."""
        self._record_heads()
        survey = self._books.survey
        asked = {talk.asking for talk in self._talks.values()}
        for device, talk in sorted(self._talks.items(), key=lambda item: item[1].strikes):
            if survey.speaks(device):
                self._announce(device, talk)
                self._send_notes(device, talk)
            elif not talk.dismissed and (removal := views.owed_dismissal(survey, device)):
                talk.dismissed = True
                self._actor.send(device, wire.Dismissal(removal.signed))
            lacking = self._lacking(device, talk)
            if talk.asking not in lacking:
                talk.asking = None
            # Its head comes first, so that a device that is merely behind follows its peer.
            if lacking and lacking[0] not in asked and not (talk.asking or talk.resting):
                asked.add(lacking[0])
                self._ask(device, talk, lacking[0])
                self._start_turn(device, talk, TURN_S)

    def _heads(self, device: str, talk: _Talk, heads: wire.Heads) -> None:
        if not compare_digest(heads.tag, talk.tag):
            return
        if heads.fresh:
            talk.asking, talk.dismissed = None, False
            talk.notes_sent.clear()
        echo = max(heads.echo, talk.heard.echo if talk.heard else 0)
        talk.heard = wire.Heads(heads.tag, heads.head, heads.tips, echo=echo)
        if self._books.survey.speaks(device) and (heads.fresh or heads.ask):
            self._announce(device, talk, echo=heads.ask, again=True)

    def _page(self, device: str, talk: _Talk, page: wire.Page) -> None:
        books = self._books
        if not page.events or page.tip not in self._lacking(device, talk):
            return
        before = books.ledger.suffixes.get(device)
        is_its_head = bool(talk.heard and talk.heard.head == page.tip)
        try:
            books.commit(
                rules.take_page(
                    books.survey, device, page.tip, page.events, is_its_head=is_its_head
                )
            )
        except ProtocolError:
            talk.refused.add(page.tip)
            books.commit(rules.discard_suffix(books.ledger, device))
            # It may only have passed on the evidence of a branch whose keys it lacks.
            if is_its_head:
                raise
            return
        after = books.ledger.suffixes.get(device)
        if not after:
            talk.strikes, talk.resting = 0, False
        elif talk.asking == page.tip and not (before and before.end.id == after.end.id):
            self._ask(device, talk, page.tip)

    def _dismissal(self, device: str, event: Signed) -> None:
        survey, event_id = self._books.survey, lineage.id_of(event.body)
        if survey.speaks(device):
            self._books.commit(rules.take_dismissal(survey.ledger, device, event))
        elif survey.ledger.group and device not in survey.removed:
            return
        self._actor.send(device, wire.DismissalHeard(event_id))

    def _distrust(self, device: str) -> None:
        ledger = self._books.ledger
        if device in ledger.head.members and device not in ledger.marks.invalid:
            self._talks[device].heard = None
            self._books.commit(ledger.marked(invalid=(*ledger.marks.invalid, device)))

    def _record_heads(self) -> None:
        survey, ledger = self._books.survey, self._books.ledger
        news = {}
        for device, talk in self._talks.items():
            node = ledger.nodes.get(talk.heard.head) if talk.heard and ledger.group else None
            if not node or (
                ledger.marks.heads.get(device) == node.id and device not in ledger.marks.invalid
            ):
                continue
            if device in survey.head.members or survey.credible(device, node):
                news[device] = node.id
        if news:
            self._books.commit(rules.stand(ledger, news))

    def _lacking(self, device: str, talk: _Talk) -> list[str]:
        survey, heard = self._books.survey, talk.heard
        if not (heard and survey.ledger.group):
            return []
        tips = (heard.head, *heard.tips) if survey.speaks(device) else (heard.head,)
        return [tip for tip in tips if tip not in survey.ledger.nodes and tip not in talk.refused]

    def _ask(self, device: str, talk: _Talk, tip: str) -> None:
        talk.asking = tip
        self._actor.send(device, wire.Want(tip, disclosure.locator(self._books.survey, device)))

    def _start_turn(self, device: str, talk: _Talk, length_s: float) -> None:
        talk.end_turn()
        self._turns += 1
        talk.turn = self._turns
        talk.end_turn = self._actor.after(length_s, TurnOver(device, talk.turn))

    def _announce(
        self, device: str, talk: _Talk, *, ask: int = 0, echo: int = 0, again: bool = False
    ) -> None:
        survey = self._books.survey
        tips = tuple(tip.id for tip in disclosure.tips(survey, device))
        if ask or again or talk.said != (survey.head.id, *tips):
            fresh = talk.said is None and talk.heard is None
            talk.said = (survey.head.id, *tips)
            self._actor.send(device, wire.Heads(talk.tag, survey.head.id, tips, fresh, ask, echo))

    def _send_notes(self, device: str, talk: _Talk) -> None:
        survey = self._books.survey
        if survey.ledger.notes and talk.heard and (at := survey.ledger.nodes.get(talk.heard.head)):
            notes = [n for n in disclosure.notes(survey, device, at) if n not in talk.notes_sent]
            talk.notes_sent.update(notes)
            for start in range(0, len(notes), PAGE_RECORDS_MAX):
                self._actor.send(device, wire.Notes(tuple(notes[start : start + PAGE_RECORDS_MAX])))
