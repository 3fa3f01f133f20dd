"""Rounds of dialling: all of a device's addresses at once, again and again until it is linked."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, Protocol

from uniclip_actors.messages.base import Message
from uniclip_actors.runtime.actor import Actor
from uniclip_actors.runtime.network import DIAL_S_MAX, Stack

PAUSES_S = (0.02, 0.05, *(0.1,) * 10, *(0.25,) * 8, 0.5, 1.0, 2.0, 2.0, 5.0, 5.0, 10.0, 20.0)
"""Short at first, because a peer that has just gone is often just restarting."""


class Dial(Message, frozen=True):
    """Why a connection was dialled."""

    device: str | None
    """None for whoever answers."""
    address: str | None
    """None through the rendezvous."""
    started_s: float
    round: int = 0


class RoundDue(Message, frozen=True):
    """Ends a round of dialling, or the pause after one."""

    device: str
    round: int


class Guide(Protocol):
    def addresses_of(self, device: str) -> list[str]: ...
    def dialling(self, device: str) -> None: ...
    def round_failed(self, device: str, tried: tuple[str, ...]) -> None: ...


@dataclass(slots=True, repr=False)
class _Pursuit:
    round: int = 0
    failures: int = 0
    dialling: bool = False
    tried: list[str] = field(default_factory=list)
    pending: int = 0
    cancel_timer: Callable[[], None] = lambda: None


class Dialler:
    def __init__(self, actor: Actor[Any], stack: Stack, guide: Guide) -> None:
        self._actor = actor
        self._stack = stack
        self._guide = guide
        self._pursuits: dict[str, _Pursuit] = {}
        self._failures: dict[str, int] = {}
        """Kept across a short-lived link, so that one which keeps breaking is not hammered."""
        self._rounds = 0

    def pursue(self, devices: Iterable[str]) -> None:
        """Dials just these."""
        wanted = dict.fromkeys(devices)
        for device in [each for each in self._pursuits if each not in wanted]:
            pursuit = self._pursuits.pop(device)
            pursuit.cancel_timer()
            self._failures[device] = pursuit.failures + 1
        for device in wanted:
            if device not in self._pursuits:
                pursuit = self._pursuits[device] = _Pursuit(failures=self._failures.pop(device, 0))
                if pursuit.failures:
                    self._pause(device, pursuit)
                else:
                    self._dial(device, pursuit)

    def pursues(self, device: str) -> bool:
        return device in self._pursuits

    def forgive(self, device: str | None = None) -> None:
        for each in [device] if device else list(self._failures):
            self._failures.pop(each, None)

    def hurry(self, device: str | None = None) -> None:
        """There is news of one device, or of the network, so its pause ends now."""
        for each, pursuit in list(self._pursuits.items()):
            if device in (None, each):
                pursuit.failures = min(pursuit.failures, PAUSES_S.index(0.5))
                self._dial(each, pursuit)

    def failed(self, dial: Dial) -> None:
        pursuit = self._pursuits.get(dial.device or "")
        if dial.device and pursuit and pursuit.round == dial.round:
            pursuit.pending -= 1
            if not pursuit.pending:
                self._end_round(dial.device, pursuit)

    def due(self, due: RoundDue) -> None:
        pursuit = self._pursuits.get(due.device)
        if pursuit and pursuit.round == due.round:
            if pursuit.dialling:
                pursuit.failures += 4  # A slow round has used up several of the short pauses.
                self._end_round(due.device, pursuit)
            else:
                self._dial(due.device, pursuit)

    def _dial(self, device: str, pursuit: _Pursuit) -> None:
        """Starts a round, or adds new addresses to the one under way."""
        if not pursuit.dialling:
            pursuit.dialling, pursuit.tried, pursuit.pending = True, [], 0
            self._set_timer(device, pursuit, DIAL_S_MAX)
        self._guide.dialling(device)
        now_s = self._actor.ports.clock.monotonic_s()
        for address in self._guide.addresses_of(device):
            if address not in pursuit.tried:
                pursuit.tried.append(address)
                pursuit.pending += 1
                self._stack.dial(address, Dial(device, address, now_s, pursuit.round))

    def _end_round(self, device: str, pursuit: _Pursuit) -> None:
        pursuit.dialling = False
        self._pause(device, pursuit)
        pursuit.failures += 1
        self._guide.round_failed(device, tuple(pursuit.tried))

    def _pause(self, device: str, pursuit: _Pursuit) -> None:
        self._set_timer(device, pursuit, PAUSES_S[min(pursuit.failures, len(PAUSES_S) - 1)])

    def _set_timer(self, device: str, pursuit: _Pursuit, delay_s: float) -> None:
        pursuit.cancel_timer()
        self._rounds += 1
        pursuit.round = self._rounds
        pursuit.cancel_timer = self._actor.after(delay_s, RoundDue(device, pursuit.round))
