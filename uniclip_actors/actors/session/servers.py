"""The space's rendezvous and relays, with their tokens. Members pass each change on.

Each server is noted on its own, and the later note wins. So two members that change different
things while apart lose neither change, and a token is only ever sent to the URL it was given for.
"""

from msgspec import ValidationError, convert
from msgspec.structs import replace

from uniclip_actors.actors.session.store import Store
from uniclip_actors.messages.base import Message
from uniclip_actors.messages.errors import EngineError
from uniclip_actors.messages.mail.membership import Roster
from uniclip_actors.messages.operations import network as op
from uniclip_actors.messages.settings import NetworkSettings
from uniclip_actors.messages.wire.network import SERVER_NOTES_MAX, ServerNote, ServerNotes
from uniclip_actors.network.relays import normal_relay_url
from uniclip_actors.runtime.network import Relay, Server
from uniclip_actors.runtime.ports import Clock

_UNSHARED = 0
"""The time of a note from an earlier space, which the new one has no business knowing."""
_AHEAD_MS_MAX = 1 << 42
"""Past any wrong clock. A fixed limit would let a member write a note that none can follow."""


class _Saved(Message, frozen=True, tag=False):
    space_id: str = ""
    setting: str = ""
    """What `network.rendezvous` last read, so that a change by the user shows."""
    notes: tuple[ServerNote, ...] = ()


class Servers:
    def __init__(self, store: Store, clock: Clock) -> None:
        self._store = store
        self._clock = clock
        self._saved = store.get("servers", _Saved, _Saved())
        self._asked_for: set[str] = set()
        """What the setting was told to become. Reading one of these is no change by the user."""

    @property
    def rendezvous(self) -> Server | None:
        chosen = self._note("rendezvous", "")
        if chosen is None or not chosen.url:
            return None
        token = self._note("token", chosen.url)
        return Server(chosen.url, token.token if token else None)

    @property
    def relays(self) -> tuple[Relay, ...]:
        live = (x for x in self._saved.notes if x.kind == "relay" and not x.removed)
        return tuple(Relay(x.url, x.token, x.username) for x in live)[: op.RELAYS_MAX]

    def view(self) -> op.ServersView:
        url, token = self.rendezvous or (None, None)
        relays = tuple(op.RelayView(x.url, x.username, bool(x.token)) for x in self.relays)
        return op.ServersView(url, bool(token), relays)

    def shared(self) -> ServerNotes:
        return ServerNotes(tuple(x for x in self._saved.notes if x.at_ms != _UNSHARED))

    def change(self, operation: op.SetRelay | op.RemoveRelay | op.SetRendezvousToken) -> None:
        urls = [relay.url for relay in self.relays]
        match operation:
            case op.SetRelay(url, token, username):
                url = normal_relay_url(url)
                if url not in urls and len(urls) >= op.RELAYS_MAX:
                    raise EngineError(op.TOO_MANY_RELAYS)
                note = ServerNote("relay", url, token=token, username=username)
            case op.RemoveRelay(url):
                note = ServerNote("relay", normal_relay_url(url), removed=True)
                if note.url not in urls:
                    raise EngineError(op.NO_SUCH_RELAY)
            case op.SetRendezvousToken(token):
                if not self.rendezvous:
                    raise EngineError(op.NO_RENDEZVOUS)
                note = ServerNote("token", self.rendezvous.url, token=token)
        changed = self._with_own(note)
        self._store.save("servers", changed)
        self._saved = changed

    def follow_setting(self, url: str) -> None:
        if url != self._saved.setting:
            if url != self._url() and url not in self._asked_for:
                self._saved = self._with_own(ServerNote("rendezvous", url))
            self._keep(replace(self._saved, setting=url))
        if url == self._url():
            self._asked_for.clear()

    def setting_due(self) -> str | None:
        """What the setting should become, because another member changed it."""
        if self._url() == self._saved.setting:
            return None
        self._asked_for.add(self._url())
        return self._url()

    def enter(self, roster: Roster) -> None:
        if self._saved.notes and self._saved.space_id != roster.space_id:
            # A device that starts a space brings its servers; one that joins keeps them to itself.
            at_ms = _UNSHARED if roster.peers else self._clock.now_ms()
            notes = tuple(replace(note, at_ms=at_ms) for note in self._saved.notes)
            self._keep(replace(self._saved, space_id=roster.space_id, notes=notes))
        self._saved = replace(self._saved, space_id=roster.space_id)

    def learn(self, notes: tuple[ServerNote, ...]) -> bool:
        """Says whether any was news."""
        latest_ms = self._clock.now_ms() + _AHEAD_MS_MAX
        sound = (note for note in notes if _is_sound(note) and note.at_ms <= latest_ms)
        merged = _merged(self._saved.notes, tuple(sound))
        if merged == self._saved.notes:
            return False
        self._keep(replace(self._saved, notes=merged))
        return True

    def _url(self) -> str:
        return self.rendezvous.url if self.rendezvous else ""

    def _with_own(self, note: ServerNote) -> _Saved:
        before = self._note(*_subject(note))
        at_ms = max(self._clock.now_ms(), before.at_ms + 1 if before else 1)
        return replace(self._saved, notes=_merged(self._saved.notes, (replace(note, at_ms=at_ms),)))

    def _keep(self, saved: _Saved) -> None:
        self._saved = saved
        self._store.note("servers", saved)

    def _note(self, kind: str, url: str) -> ServerNote | None:
        return next((note for note in self._saved.notes if _subject(note) == (kind, url)), None)


def _subject(note: ServerNote) -> tuple[str, str]:
    return note.kind, "" if note.kind == "rendezvous" else note.url


def _age(note: ServerNote) -> tuple[int, str, str, bool]:
    return note.at_ms, note.url, note.token or "", note.removed


def _merged(old: tuple[ServerNote, ...], new: tuple[ServerNote, ...]) -> tuple[ServerNote, ...]:
    latest = {_subject(note): note for note in sorted((*new, *old), key=_age)}
    chosen = latest.get(("rendezvous", ""))

    def in_use(note: ServerNote) -> bool:
        return bool(chosen and chosen.url == note.url) if note.kind == "token" else not note.removed

    ranked = sorted(latest.values(), key=lambda note: (in_use(note), _age(note), note.kind))
    return tuple(ranked[-SERVER_NOTES_MAX:])


def _is_sound(note: ServerNote) -> bool:
    try:
        if note.kind == "relay":
            return normal_relay_url(note.url) == note.url
        return bool(convert({"rendezvous": note.url}, NetworkSettings))
    except (EngineError, ValidationError):
        return False
