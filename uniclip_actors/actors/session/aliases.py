"""Short codes: the aliases that this device offers, and its searches for another's."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from hmac import compare_digest
from typing import Any

from uniclip_actors.actors.session.dialling import Dial
from uniclip_actors.actors.session.directory import Directory
from uniclip_actors.actors.session.line import Line
from uniclip_actors.actors.session.store import Store
from uniclip_actors.crypto.sealing import derive, unseal
from uniclip_actors.messages.base import Message
from uniclip_actors.messages.errors import EngineError, ProtocolError
from uniclip_actors.messages.mail.network import (
    INVITATIONS_MAX,
    AliasNotFound,
    AliasResolved,
    OfferAlias,
    ResolveAlias,
)
from uniclip_actors.messages.wire.network import AliasAnswer, AskAlias
from uniclip_actors.runtime.actor import Actor
from uniclip_actors.runtime.network import Stack

_TICK_S = 1.0
_TICKS_MIN = 3
"""A denial ends the search no sooner, because the sponsor may not be discovered yet."""
_TICKS_MAX = 8
_ADDRESSES_MAX = 64


@dataclass(slots=True, eq=False, repr=False)
class Search:
    request: ResolveAlias
    tried: dict[str, None] = field(default_factory=dict)
    denied: bool = False
    ticks: int = 0


class SearchTick(Message, frozen=True):
    search: Search


class Aliases:
    def __init__(self, actor: Actor[Any], stack: Stack, store: Store, directory: Directory) -> None:
        self._actor = actor
        self._stack = stack
        self._store = store
        self._directory = directory
        self._offers: dict[bytes, OfferAlias] = {}
        self._spent: tuple[bytes, ...] = store.get("spent aliases", tuple[bytes, ...], ())
        self._searches: dict[bytes, Search] = {}
        self._dialled: set[str] = set()
        """The addresses that a search is dialling or has reached."""

    @property
    def inviting_until_ms(self) -> int:
        """An invitation outlasts its alias, which its joiner spends first."""
        return max((offer.expires_at_ms for offer in self._offers.values()), default=0)

    def offer(self, offer: OfferAlias) -> None:
        self._offers = {each.lookup_id: each for each in (*self._live_offers(), offer)}

    def withdraw(self, lookup_id: bytes) -> None:
        self._offers.pop(lookup_id, None)

    def offered(self) -> tuple[bytes, ...]:
        unspent = (x for x in self._live_offers() if x.sealed and x.lookup_id not in self._spent)
        return tuple(offer.lookup_id for offer in unspent)

    def spend(self, lookup_id: bytes) -> bytes | None:
        """Every lookup comes here, whichever way it came, so only the first gets anything.

        That is saved before the answer leaves, or a crash would allow a second.
        """
        if lookup_id not in self.offered():
            return None
        spent = (*self._spent, lookup_id)[-INVITATIONS_MAX:]
        try:
            self._store.save("spent aliases", spent)
        except EngineError:
            return None
        self._spent = spent
        return self._offers[lookup_id].sealed

    def asked(self, line: Line, question: AskAlias) -> None:
        meant = (x for x in self.offered() if compare_digest(_proof(x, line), question.proof))
        line.send(AliasAnswer(question.proof, self.spend(next(meant, b""))))

    def resolve(self, request: ResolveAlias, lines: Iterable[Line]) -> None:
        if request.lookup_id in self._searches:
            return
        search = self._searches[request.lookup_id] = Search(request)
        self._dialled.clear()
        for line in lines:
            line.send(AskAlias(_proof(request.lookup_id, line)))
        self.tick(search)

    def linked(self, line: Line) -> None:
        for lookup_id in self._searches:
            line.send(AskAlias(_proof(lookup_id, line)))

    def dial_failed(self, dial: Dial) -> None:
        self._dialled.discard(dial.address or "")

    def dial_around(self) -> None:
        now_s = self._actor.ports.clock.monotonic_s()
        for search in self._searches.values():
            typed = [search.request.address] if search.request.address else []
            # Those not tried yet come first, so that a crowd of others hides nobody.
            nearby = sorted(self._directory.nearby(), key=search.tried.__contains__)
            for address in (*typed, *nearby[:_ADDRESSES_MAX]):
                search.tried[address] = None
                if address not in self._dialled:
                    self._dialled.add(address)
                    self._stack.dial(address, Dial(None, address, now_s))

    def answered(self, line: Line, answer: AliasAnswer) -> None:
        for lookup_id, search in list(self._searches.items()):
            # Where a rendezvous is named, a neighbour's denial says nothing about the code.
            telling = answer.sealed is not None or not search.request.rendezvous
            if telling and _proof(lookup_id, line) == answer.proof:
                self.found(lookup_id, answer.sealed)

    def tick(self, search: Search) -> None:
        lookup_id = search.request.lookup_id
        if self._searches.get(lookup_id) is not search:
            return
        if search.ticks >= (_TICKS_MIN if search.denied else _TICKS_MAX):
            del self._searches[lookup_id]
            self._actor.publish(AliasNotFound(lookup_id, tuple(search.tried), search.denied))
            return
        search.ticks += 1
        self.dial_around()
        if rendezvous := search.request.rendezvous:
            search.tried[rendezvous] = None
            self._stack.look_up(rendezvous, lookup_id)
        self._actor.after(_TICK_S, SearchTick(search))

    def found(self, lookup_id: bytes, sealed: bytes | None) -> None:
        if (search := self._searches.get(lookup_id)) and sealed is None:
            search.denied = True
        elif search and sealed is not None:
            with suppress(ProtocolError):  # Anyone who is asked can answer, so the search goes on.
                opened = unseal(search.request.key, sealed, lookup_id)
                del self._searches[lookup_id]
                self._actor.publish(AliasResolved(lookup_id, opened))

    def _live_offers(self) -> list[OfferAlias]:
        now_ms = self._actor.ports.clock.now_ms()
        return [offer for offer in self._offers.values() if offer.expires_at_ms > now_ms]


def _proof(lookup_id: bytes, line: Line) -> bytes:
    return derive(lookup_id, "alias proof", line.link.binding)
