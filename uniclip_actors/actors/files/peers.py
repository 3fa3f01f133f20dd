"""Whom files may be exchanged with now."""

from uniclip_actors.crypto.sealing import derive
from uniclip_actors.messages.mail.membership import Roster
from uniclip_actors.messages.mail.network import Presence
from uniclip_actors.messages.operations.clipboard import DeliveryState
from uniclip_actors.messages.settings import Settings
from uniclip_actors.messages.values import Kind


class Peers:
    def __init__(self, device_id: str) -> None:
        self.me = device_id
        self.settings = Settings()
        self.roster: Roster | None = None
        self._presence = Presence({}, {})

    @property
    def sessions(self) -> dict[str, int]:
        return self._presence.content

    def follow(self, presence: Presence) -> list[str]:
        """Gives the devices whose content session has begun, ended or been replaced."""
        before, now, self._presence = self.sessions, presence.content, presence
        return sorted(device for device in before | now if before.get(device) != now.get(device))

    def state_while_owed(self, device: str) -> DeliveryState:
        if device in self.sessions:
            return DeliveryState.PENDING
        return DeliveryState.WAITING if device in self._presence.links else DeliveryState.OFFLINE

    def has_left(self, device: str) -> bool:
        if self.roster is None:
            return False
        return device not in self.roster.peers or not self.roster.peers[device].active

    def may_send(self, device: str) -> bool:
        return self.settings.may_send(device, Kind.FILE)

    def may_receive(self, device: str) -> bool:
        return self.settings.may_receive(device, Kind.FILE)


def proof(version: bytes, *, asker: str, asked: str) -> bytes:
    """A member that is asked for a copy learns its digest, but cannot ask for it in turn."""
    return derive(version, "want chunks", f"{asker}\0{asked}".encode())
