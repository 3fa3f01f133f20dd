"""A join until the passphrase is confirmed: resolving a code, dialling and the OPAQUE login.

It needs the passphrase, which is never saved, so this part lives in memory.
"""

from typing import Any, assert_never

from uniclip_actors.actors.admission.advice import refused
from uniclip_actors.actors.admission.invitation import Alias, FullInvitation, ShortCode
from uniclip_actors.actors.admission.join import Join
from uniclip_actors.actors.admission.store import Store
from uniclip_actors.actors.admission.surroundings import Surroundings
from uniclip_actors.crypto import opaque
from uniclip_actors.messages.base import Message
from uniclip_actors.messages.codec import decode
from uniclip_actors.messages.errors import ProtocolError
from uniclip_actors.messages.mail.network import NETWORK, AliasNotFound, AliasResolved, ResolveAlias
from uniclip_actors.messages.mail.space import SPACE, BeginJoin, PassphraseConfirmed, ProfileKept
from uniclip_actors.messages.operations.admission import JoinRefused, JoinStage, Refusal
from uniclip_actors.messages.wire import admission as wire
from uniclip_actors.runtime.actor import Actor


class Lookup(Message, frozen=True):
    """The last short code asked for. Asking spends it, so a retry needs the saved answer."""

    lookup_id: bytes
    invitation: FullInvitation | None = None


class Worked(Message, frozen=True):
    join_id: str


class CodeStretched(Worked, frozen=True):
    alias: Alias


class Registered(Worked, frozen=True):
    credential: bytes


class Proved(Worked, frozen=True):
    request: bytes
    outcome: bytes | Refusal


Progress = CodeStretched | Registered | Proved | AliasResolved | AliasNotFound | ProfileKept
Outcome = FullInvitation | Join | JoinRefused | None
"""An invitation to dial, the join to save, its end, or nothing yet."""


class Approach:
    def __init__(
        self,
        actor: Actor[Any],
        store: Store,
        around: Surroundings,
        operation_id: str,
        begin: BeginJoin,
    ) -> None:
        self.id = actor.new_id()
        self.operation_id = operation_id
        self.address = begin.join.address
        self.invitation: FullInvitation | None = None
        self._actor = actor
        self._store = store
        self._around = around
        self._begin = begin
        self._alias: Alias | None = None
        self._asked_before = False
        self._login: opaque.ClientLogin | None = None
        self._binding = b""
        self._challenged = False
        self._credential = self._proof = b""
        self._kept = False
        # This device's own record is stretched while the rest goes on.
        ports = actor.ports
        self._actor.work(
            lambda: Registered(
                self.id,
                opaque.register(begin.passphrase, random=ports.random, stretch=ports.stretch),
            )
        )

    def resolve(self, code: ShortCode) -> None:
        self._actor.work(lambda: CodeStretched(self.id, code.alias(self._actor.ports.stretch)))

    def repeat(self) -> None:
        """Sends the login, which is a new one on each link."""
        if self._proof:
            self._actor.tell(SPACE, PassphraseConfirmed())
        elif self.invitation and (link := self._around.presence.links.get(self.invitation.sponsor)):
            if not self._login or link.binding != self._binding:
                self._binding, self._challenged = link.binding, False
                self._login = opaque.start_login(
                    self._begin.passphrase, random=self._actor.ports.random
                )
            login = wire.Login(self.id, self.invitation.id, self._login.request)
            self._actor.send(self.invitation.sponsor, login)

    def challenged(self, challenge: wire.Challenge) -> None:
        if self._challenged or not (self.invitation and self._login):
            return
        self._challenged = True
        login, context = self._login, self.invitation.login_context(self._binding)
        wrong = Refusal.WRONG_PASSPHRASE if challenge.attempts_left else Refusal.TOO_MANY_ATTEMPTS

        def prove() -> bytes | Refusal:
            try:
                return opaque.finish_login(
                    login, challenge.response, context=context, stretch=self._actor.ports.stretch
                )[0]
            except opaque.WrongPassphraseError:
                return wrong
            except ProtocolError:
                return Refusal.INVALID

        self._actor.work(lambda: Proved(self.id, login.request, prove()))

    def advance(self, progress: Progress) -> Outcome:
        if isinstance(progress, Worked) and progress.join_id != self.id:
            return None
        match progress:
            case CodeStretched(_, alias):
                return self._look_up(alias)
            case AliasResolved() | AliasNotFound():
                return self._answered(progress)
            case Registered(_, credential):
                self._credential = credential
            case Proved(_, request, outcome):
                if not self._login or request != self._login.request:
                    return None
                if isinstance(outcome, Refusal):
                    return refused(outcome)
                self._proof = outcome
                self.repeat()
            case ProfileKept():
                self._kept = bool(self._proof)
            case _:
                assert_never(progress)
        return self._request()

    def _look_up(self, alias: Alias) -> Outcome:
        saved = self._store.load(Lookup)
        if saved and saved.lookup_id == alias.lookup_id:
            if saved.invitation:
                return saved.invitation
            self._asked_before = True
        self._store.save(Lookup(alias.lookup_id))
        self._alias, join = alias, self._begin.join
        self._actor.tell(NETWORK, ResolveAlias(*alias, join.address, join.rendezvous))
        return None

    def _answered(self, answer: AliasResolved | AliasNotFound) -> Outcome:
        if not self._alias or self._alias.lookup_id != answer.lookup_id:
            return None
        alias, self._alias = self._alias, None
        if isinstance(answer, AliasNotFound):
            self._store.erase(Lookup)
            unknown = Refusal.ANSWER_LOST if self._asked_before else Refusal.CODE_UNKNOWN
            return refused(unknown if answer.answered else Refusal.NOBODY_FOUND, answer.tried)
        try:
            invitation = decode(answer.opened, FullInvitation)
        except ProtocolError:
            return refused(Refusal.INVALID)
        self._store.save(Lookup(alias.lookup_id, invitation))
        return invitation

    def _request(self) -> Join | None:
        # A sponsor must never commit a device whose keys a crash would still erase.
        if not (self.invitation and self._credential and self._kept):
            return None
        name = self._begin.join.device_name
        return Join(
            self.id,
            self.invitation,
            self.address,
            name,
            JoinStage.REQUESTED,
            wire.JoinRequest(self.id, self._proof, name),
            self._credential,
            self._begin.keyslot,
        )
