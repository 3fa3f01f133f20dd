"""Whom to call through the rendezvous, and when."""

import math
from typing import Any

from uniclip_actors.actors.session.dialling import Dial
from uniclip_actors.actors.session.servers import Servers
from uniclip_actors.crypto.sealing import derive
from uniclip_actors.messages.base import Message
from uniclip_actors.messages.mail.network import Routes
from uniclip_actors.runtime.actor import Actor
from uniclip_actors.runtime.network import Callee, Stack

_HEAD_START_S = 0.25
"""Direct dials get this long first, so that devices on one LAN never load WebRTC."""
_PAUSES_S = {None: 1.0, "relay": 300.0}
"""The least time between calls, by the path of the link there is. Others cannot be bettered."""


class CallDue(Message, frozen=True):
    device: str


class Caller:
    def __init__(self, actor: Actor[Any], stack: Stack, servers: Servers) -> None:
        self.secret: bytes | None = None
        """The space's."""
        self._actor = actor
        self._stack = stack
        self._servers = servers
        self._called_s: dict[str, float] = {}

    def routes_to(self, member: str, addresses: tuple[str, ...] = ()) -> Routes:
        server = self._servers.rendezvous
        if not (server and self.secret):
            return Routes(addresses)
        return Routes(addresses, server.url, derive(self.secret, "door", member.encode()))

    def callee(self, device: str, given: Routes | None, *, relayed: bool = False) -> Callee | None:
        routes = given if given and given.door else self.routes_to(device)
        if not (routes.rendezvous and routes.door):
            return None
        return Callee(device, routes.rendezvous, routes.door, self._servers.relays, relayed)

    def call_soon(self, device: str, given: Routes | None) -> None:
        if self.callee(device, given):
            self._actor.after(_HEAD_START_S, CallDue(device))

    def call(self, device: str, given: Routes | None, path: str | None) -> None:
        now_s = self._actor.ports.clock.monotonic_s()
        callee = self.callee(device, given, relayed=path == "relay")
        rested_s = now_s - self._called_s.get(device, -math.inf)
        if callee and path in _PAUSES_S and rested_s >= _PAUSES_S[path]:
            self._called_s[device] = now_s
            self._stack.call(callee, Dial(device, None, now_s))

    def end_pauses(self) -> None:
        self._called_s.clear()
