"""The retractions that this device owes. Each is repeated until its member acknowledges it."""

from collections.abc import Callable
from typing import Any

from uniclip_actors.messages.base import Message
from uniclip_actors.messages.mail.membership import Roster
from uniclip_actors.messages.mail.network import Presence
from uniclip_actors.messages.wire.bin import CAPTURES_MAX, Retract
from uniclip_actors.runtime.actor import Actor
from uniclip_actors.storage.database import Database

_REPEAT_S_MIN = 5.0
_REPEAT_S_MAX = 300.0


class RepeatDue(Message, frozen=True):
    pass


class Retractions:
    def __init__(self, actor: Actor[Any], db: Database) -> None:
        self.members: tuple[str, ...] = ()
        self.enabled = False
        """The master sync switch."""
        self._actor = actor
        self._db = db
        self._sessions: dict[str, int] = {}
        self._repeat_s = _REPEAT_S_MIN
        self._cancel_repeat: Callable[[], None] = lambda: None

    def follow_roster(self, roster: Roster) -> None:
        self.members = tuple(sorted(device for device, peer in roster.peers.items() if peer.active))
        owed = {device for (device,) in self._db.rows("SELECT DISTINCT device FROM retractions")}
        for device in sorted(owed.difference(self.members)):
            with self._db.transaction():
                self._db.execute("DELETE FROM retractions WHERE device = ?", device)

    def follow_presence(self, presence: Presence) -> None:
        if presence.content != self._sessions:
            self._sessions = presence.content
            self.send()

    def follow_switch(self, enabled: bool) -> None:
        if enabled != self.enabled:
            self.enabled = enabled
            self.send()

    def acknowledged(self, device: str, capture_ids: tuple[str, ...]) -> None:
        with self._db.transaction():
            sql = "DELETE FROM retractions WHERE device = ? AND capture = ?"
            self._db.execute_many(sql, ((device, each) for each in capture_ids))
        self._send_to(device)

    def send(self, *, repeating: bool = False) -> None:
        self._cancel_repeat()
        self._repeat_s = min(2 * self._repeat_s, _REPEAT_S_MAX) if repeating else _REPEAT_S_MIN
        if [device for device in self._sessions if self._send_to(device)]:
            self._cancel_repeat = self._actor.after(self._repeat_s, RepeatDue())

    def _send_to(self, device: str) -> bool:
        sql = "SELECT capture FROM retractions WHERE device = ? LIMIT ?"
        rows = self._db.rows(sql, device, CAPTURES_MAX) if self.enabled else []
        if rows:
            self._actor.send(device, Retract(tuple(capture for (capture,) in rows)))
        return bool(rows)
