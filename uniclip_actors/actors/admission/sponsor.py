"""The inviting side of a join, and the help that any member can give to finish one.

This side decides who may ask the ledger. Every answer from Candidate to Commit is the ledger's,
so a repeated message gets the same reply, and a crash here cannot leave half a member.
"""

from contextlib import suppress
from enum import StrEnum
from itertools import islice
from typing import Any, NamedTuple, assert_never

from msgspec.structs import replace

from uniclip_actors.actors.admission.invitation import Alias, FullInvitation, ShortCode, parse
from uniclip_actors.actors.admission.store import Store
from uniclip_actors.actors.admission.surroundings import Surroundings
from uniclip_actors.crypto import opaque
from uniclip_actors.messages.base import Message
from uniclip_actors.messages.errors import NO_SPACE, EngineError, ProtocolError
from uniclip_actors.messages.events.admission import InvitationEnded
from uniclip_actors.messages.mail.membership import MEMBERSHIP, Admit, Roster, Verdict
from uniclip_actors.messages.mail.network import INVITATIONS_MAX, NETWORK, OfferAlias, WithdrawAlias
from uniclip_actors.messages.operations.admission import Invitation, Refusal
from uniclip_actors.messages.operations.membership import DECISION_FIRST, NOT_A_MEMBER
from uniclip_actors.messages.wire import admission as wire
from uniclip_actors.runtime.actor import Actor

ATTEMPTS_MAX = 5


class State(StrEnum):
    PENDING = "pending"
    CONSUMED = "consumed"
    REVOKED = "revoked"
    EXPIRED = "expired"
    """The clock alone expires an invitation. Saving that keeps it so if the clock is put back."""


class Claim(Message, frozen=True):
    """The join of a device that has proved the passphrase."""

    device: str
    join_id: str
    name: str
    refusal: Refusal | None = None


class Issued(Message, frozen=True):
    invitation: FullInvitation
    code: ShortCode
    lookup_id: bytes
    space_id: str
    alias: bytes
    """The invitation as its code opens it."""
    last_removal: str
    state: State = State.PENDING
    attempts: int = 0
    claim: Claim | None = None


class Invitations(Message, frozen=True):
    issued: tuple[Issued, ...] = ()


class CodeDrawn(Message, frozen=True):
    operation_id: str
    lifetime_s: int
    code: ShortCode
    alias: Alias


class ExpiryDue(Message, frozen=True):
    invitation_id: bytes


class _Login(NamedTuple):
    asked: wire.Login
    server: opaque.ServerLogin


class Sponsor:
    def __init__(self, actor: Actor[Any], store: Store, around: Surroundings) -> None:
        self._actor = actor
        self._store = store
        self._around = around
        saved = store.load(Invitations) or Invitations()
        self._issued = {each.invitation.id: each for each in saved.issued}
        self._logins: dict[str, _Login] = {}
        for issued in saved.issued:
            if issued.state is State.PENDING:
                self._await_expiry(issued.invitation)
        self.offer_aliases()

    def draw_code(self, operation_id: str, lifetime_s: int) -> None:
        roster, ports = self._around.roster, self._actor.ports
        if roster and not roster.may_author:
            raise EngineError(DECISION_FIRST if roster.active else NOT_A_MEMBER)
        code = ShortCode.draw(ports.random)
        self._actor.work(
            lambda: CodeDrawn(operation_id, lifetime_s, code, code.alias(ports.stretch))
        )

    def issue(self, drawn: CodeDrawn) -> Invitation:
        around, ports = self._around, self._actor.ports
        if not around.space:
            raise EngineError(NO_SPACE)
        expires_at_ms = ports.clock.now_ms() + drawn.lifetime_s * 1000
        invitation = FullInvitation(
            ports.random(32), around.profile.device_id, around.routes.routes, expires_at_ms
        )
        lookup_id, sealed = drawn.alias.lookup_id, drawn.alias.seal(invitation, ports.random)
        removal = _last_removal(around.roster)
        self._save(Issued(invitation, drawn.code, lookup_id, around.space.id, sealed, removal))
        self._await_expiry(invitation)
        self.offer_aliases()
        return Invitation(drawn.code.text(), invitation.text(), expires_at_ms)

    def offer_aliases(self) -> None:
        now_ms = self._actor.ports.clock.now_ms()
        for issued in self._issued.values():
            expires_at_ms = issued.invitation.expires_at_ms
            if issued.state in (State.PENDING, State.CONSUMED) and now_ms < expires_at_ms:
                self._actor.tell(NETWORK, OfferAlias(issued.lookup_id, issued.alias, expires_at_ms))

    def expire(self, invitation_id: bytes) -> None:
        if (issued := self._issued.get(invitation_id)) and issued.state is State.PENDING:
            with suppress(EngineError):  # On a full disk, the clock still says so.
                self._end(issued, State.EXPIRED)

    def follow_removals(self, roster: Roster) -> None:
        """A removed device has the passphrase, and may have seen any invitation from before."""
        ours = (each for each in self._issued.values() if each.space_id == roster.space_id)
        older = (each for each in ours if each.last_removal != _last_removal(roster))
        self._revoke([each for each in older if not self._lapse(each)])

    def revoke(self, typed: str | None) -> int:
        form = None if typed is None else parse(typed)
        named = [e for e in self._issued.values() if form in (None, e.code, e.invitation)]
        return self._revoke(named)

    def _revoke(self, named: list[Issued]) -> int:
        pending = [e for e in named if e.state is State.PENDING and not self._lapse(e)]
        for issued in named:
            if issued in pending:
                self._end(issued, State.REVOKED)
            elif issued.claim and not issued.claim.refusal:
                self._close_claim(issued, Refusal.REVOKED)  # It may have yet to be committed.
        return len(pending)

    def issued_code(self, code: ShortCode) -> bool:
        return any(issued.code == code for issued in self._issued.values())

    def heard(self, device: str, message: wire.ToSponsor) -> None:
        match message:
            case wire.Login():
                self._actor.send(device, self._challenge(device, message))
            case wire.JoinRequest():
                self._requested(device, message)
            case wire.Prepared():
                self._ask_ledger(device, message.join_id, message)
            case wire.Withdraw():
                self._withdrawn(device, message.join_id)
            case wire.Applied() if self._around.space and self._around.space.id != message.space_id:
                self._actor.send(device, wire.Refused(message.join_id, Refusal.SPONSOR_LEFT))
            case wire.Applied():
                if self._around.space and self._around.is_member(device):
                    secret = self._around.space.secret
                    self._actor.send(device, wire.Complete(message.join_id, secret))
                else:
                    self._ask_ledger(device, message.join_id, None)
            case wire.CompleteAck():
                self._actor.send(device, wire.Settled(message.join_id))
            case _:
                assert_never(message)

    def judged(self, verdict: Verdict) -> None:
        reply = verdict.reply
        issued = self._claimed(verdict.device, reply.join_id)
        if isinstance(reply, wire.Refused) and issued:
            self._close_claim(issued, reply.reason)
        elif isinstance(reply, wire.Candidate):
            helpers = islice(self._around.routes.members.items(), wire.HELPERS_MAX)
            reply = replace(reply, helpers=dict(helpers))
        self._actor.send(verdict.device, reply)

    def _challenge(self, device: str, login: wire.Login) -> wire.Challenge | wire.Refused:
        issued = self._issued.get(login.invitation_id)
        space, link = self._around.space, self._around.presence.links.get(device)
        if not (issued and space and link):
            return wire.Refused(login.join_id, Refusal.UNKNOWN)
        earlier = self._logins.get(device)
        if not (earlier and earlier.asked == login):
            self._revoke_if_exhausted(issued)
            if refusal := self._obstacle(self._issued[login.invitation_id], device):
                return wire.Refused(login.join_id, refusal)
            context = issued.invitation.login_context(link.binding)
            try:
                server = opaque.respond(
                    space.credential,
                    login.request,
                    context=context,
                    random=self._actor.ports.random,
                )
            except ProtocolError:
                return wire.Refused(login.join_id, Refusal.INVALID)
            # The response alone tells the joiner whether it guessed right, so it counts now.
            issued = self._save(replace(issued, attempts=issued.attempts + 1))
            earlier = self._logins[device] = _Login(login, server)
        return wire.Challenge(
            login.join_id, earlier.server.response, ATTEMPTS_MAX - issued.attempts
        )

    def _requested(self, device: str, request: wire.JoinRequest) -> None:
        if not self._claimed(device, request.join_id) and (refusal := self._claim(device, request)):
            self._actor.send(device, wire.Refused(request.join_id, refusal))
        else:
            self._ask_ledger(device, request.join_id, None)

    def _claim(self, device: str, request: wire.JoinRequest) -> Refusal | None:
        login = self._logins.pop(device, None)
        issued = self._issued.get(login.asked.invitation_id) if login else None
        if not (login and issued and login.asked.join_id == request.join_id):
            return Refusal.INTERRUPTED
        try:
            opaque.verify(login.server, request.proof)
        except ProtocolError:
            return Refusal.WRONG_PASSPHRASE
        if refusal := self._obstacle(issued, device):
            return refusal
        claim = Claim(device, request.join_id, request.name)
        self._save(replace(issued, attempts=issued.attempts - 1, claim=claim))
        return None

    def _withdrawn(self, device: str, join_id: str) -> None:
        login = self._logins.pop(device, None)
        if login and (tried := self._issued.get(login.asked.invitation_id)):
            self._revoke_if_exhausted(tried)
        if issued := self._claimed(device, join_id):
            self._close_claim(issued, Refusal.CANCELLED)
        self._ask_ledger(device, join_id, None)

    def _ask_ledger(self, device: str, join_id: str, prepared: wire.Prepared | None) -> None:
        issued = self._claimed(device, join_id)
        if not (issued and issued.claim):
            admit = Admit(device, join_id, refusal=Refusal.UNKNOWN)
        elif refusal := issued.claim.refusal or self._lapse(issued):
            admit = Admit(device, join_id, refusal=refusal)
        else:
            if prepared and prepared.entry and issued.state is State.PENDING:
                self._end(issued, State.CONSUMED)
            admit = Admit(device, join_id, issued.claim.name, prepared)
        self._actor.tell(MEMBERSHIP, admit)

    def _obstacle(self, issued: Issued, device: str) -> Refusal | None:
        """Why a device may not start a join on this invitation."""
        claim = issued.claim
        if issued.state is State.CONSUMED or (claim and claim.device != device):
            return Refusal.USED
        return self._lapse(issued)

    def _lapse(self, issued: Issued) -> Refusal | None:
        if issued.state is State.REVOKED:
            return Refusal.TOO_MANY_ATTEMPTS if issued.attempts >= ATTEMPTS_MAX else Refusal.REVOKED
        now_ms = self._actor.ports.clock.now_ms()
        if issued.state is State.EXPIRED or now_ms >= issued.invitation.expires_at_ms:
            return Refusal.EXPIRED
        space = self._around.space
        return None if space and space.id == issued.space_id else Refusal.SPONSOR_LEFT

    def _claimed(self, device: str, join_id: str) -> Issued | None:
        for issued in self._issued.values():
            if issued.claim and (issued.claim.device, issued.claim.join_id) == (device, join_id):
                return issued
        return None

    def _close_claim(self, issued: Issued, refusal: Refusal) -> None:
        if issued.state is State.PENDING:
            self._save(replace(issued, claim=None))
        elif issued.claim and not issued.claim.refusal:
            self._save(replace(issued, claim=replace(issued.claim, refusal=refusal)))

    def _revoke_if_exhausted(self, issued: Issued) -> None:
        if issued.state is State.PENDING and issued.attempts >= ATTEMPTS_MAX:
            self._end(issued, State.REVOKED)

    def _await_expiry(self, invitation: FullInvitation) -> None:
        left_ms = invitation.expires_at_ms - self._actor.ports.clock.now_ms()
        self._actor.after(max(0, left_ms) / 1000, ExpiryDue(invitation.id))

    def _end(self, issued: Issued, state: State) -> None:
        self._save(replace(issued, state=state, alias=b""))
        if state is not State.CONSUMED:
            self._actor.tell(NETWORK, WithdrawAlias(issued.lookup_id))
        self.offer_aliases()
        user = issued.claim.device if issued.claim and state is State.CONSUMED else None
        self._actor.emit(InvitationEnded(state.value, user))

    def _save(self, issued: Issued) -> Issued:
        kept = tuple((self._issued | {issued.invitation.id: issued}).values())[-INVITATIONS_MAX:]
        self._store.save(Invitations(kept))
        if len(self._issued) == INVITATIONS_MAX and issued.invitation.id not in self._issued:
            self._actor.tell(NETWORK, WithdrawAlias(next(iter(self._issued.values())).lookup_id))
        self._issued = {each.invitation.id: each for each in kept}
        return issued


def _last_removal(roster: Roster | None) -> str:
    return roster.removals[-1].id if roster and roster.removals else ""
