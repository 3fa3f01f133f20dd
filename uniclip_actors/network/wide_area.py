"""Being reachable at the rendezvous, and calling others there. It runs on the loop's thread."""

import asyncio
import os
import time
from collections.abc import Callable, Sequence
from contextlib import AsyncExitStack, suppress
from typing import TYPE_CHECKING, Any

from aiohttp import ClientWebSocketResponse, WSMsgType

from uniclip_actors.crypto.identity import device_id
from uniclip_actors.crypto.sodium import dh_public
from uniclip_actors.messages.codec import decode, encode
from uniclip_actors.messages.errors import EngineError, ProtocolError
from uniclip_actors.messages.rendezvous import NAMES_MAX, Listen, Reply, Ring
from uniclip_actors.network import signalling
from uniclip_actors.network.loop import Loop, Tasks, preload
from uniclip_actors.network.pulse import Pulse
from uniclip_actors.network.relays import Way, ways_of
from uniclip_actors.network.rendezvous import Rendezvous
from uniclip_actors.network.signalling import Knock, Opening, Proposal, SealedProposal
from uniclip_actors.runtime.network import (
    AliasAsked,
    Attendance,
    Attending,
    Callee,
    LookedUp,
    Report,
)

if TYPE_CHECKING:
    from uniclip_actors.network.webrtc import RtcPeer

_WEBRTC = "uniclip_actors.network.webrtc"
_RETRIES_S = (0.5, 1, 2, 5, 10, 30)
_HEAD_START_S = 1.0
"""What each way of connecting gets over the next, which is worse."""
_ANSWERING_MAX = 32


class WideArea:
    def __init__(self, loop: Loop, pulse: Pulse, report: Callable[[Report], None]) -> None:
        self._loop = loop
        self._pulse = pulse
        self._report = report
        self._signalling = Tasks(loop)
        self._tasks = Tasks(loop)
        self._attendance: Attendance | None = None
        self._socket: ClientWebSocketResponse | None = None
        self._calls: dict[str, asyncio.Task[None]] = {}
        self._answering = 0

    def attend(self, attendance: Attendance | None) -> None:
        before, self._attendance = self._attendance, attendance
        if not (before and attendance and before.server == attendance.server):
            self.start_afresh()
        elif self._socket and _names(before) != _names(attendance):
            self._send(self._socket, Listen(_names(attendance)))

    def start_afresh(self) -> None:
        """Drops what was begun on another network, or with another server. Links live on."""
        self._signalling.cancel()
        self._socket, self._calls = None, {}
        if self._attendance:
            self._signalling.spawn(self._attend(*self._attendance.server))

    def call(self, callee: Callee, purpose: object) -> None:
        if callee.device not in self._calls or self._calls[callee.device].done():
            self._calls[callee.device] = self._signalling.spawn(self._call(callee, purpose))

    def look_up(self, url: str, lookup_id: bytes) -> None:
        self._tasks.spawn(self._look_up(url, lookup_id))

    def close(self) -> None:
        self._attendance = None
        self._signalling.cancel()
        self._tasks.cancel()

    async def _look_up(self, url: str, lookup_id: bytes) -> None:
        with suppress(EngineError):
            async with Rendezvous(url) as rendezvous:
                sealed = await rendezvous.ask(signalling.alias_name(lookup_id), b"")
                self._report(LookedUp(lookup_id, sealed))

    async def _attend(self, url: str, token: str | None) -> None:
        failures = 0
        while True:
            started_s = time.monotonic()
            try:
                async with Rendezvous(url) as rendezvous, rendezvous.listening(token) as socket:
                    await self._serve(socket)
            except EngineError as error:
                self._report(Attending(error.failure))
            failures = 0 if time.monotonic() - started_s > _RETRIES_S[-1] else failures + 1
            await asyncio.sleep(_RETRIES_S[min(failures, len(_RETRIES_S) - 1)])

    async def _serve(self, socket: ClientWebSocketResponse) -> None:
        assert self._attendance
        self._socket = socket
        await socket.send_bytes(encode(Listen(_names(self._attendance))))
        self._report(Attending(None))
        async for message in socket:
            if message.type is WSMsgType.BINARY:
                with suppress(ProtocolError):
                    self._rung(socket, decode(message.data, Ring))

    def _rung(self, socket: ClientWebSocketResponse, ring: Ring) -> None:
        def reply(body: bytes | None) -> None:
            self._loop.soon(self._send, socket, Reply(ring.call, body or b""))

        if (own := self._attendance) is None:
            return None
        for lookup_id in own.aliases:
            if ring.name == signalling.alias_name(lookup_id):
                return self._report(AliasAsked(lookup_id, reply))
        with suppress(ProtocolError):
            match signalling.open_signal(own.door, ring.body, Knock | SealedProposal):
                case Knock(reply_key):
                    self._tasks.spawn(preload(_WEBRTC))  # While the caller loads it too.
                    lending = time.time() * 1000 < own.inviting_until_ms
                    lent = ways_of(own.relays, lent=True) if lending else ()
                    opening = Opening(dh_public(own.link_key), tuple(lent))
                    return reply(signalling.seal_signal(reply_key, opening, os.urandom))
                case SealedProposal() as sealed if self._answering < _ANSWERING_MAX:
                    proposal = signalling.open_proposal(own.link_key, sealed)
                    self._answering += 1
                    self._tasks.spawn(self._answer(proposal, ways_of(own.relays), reply))
                    return None
        return reply(None)

    def _send(self, socket: ClientWebSocketResponse, message: Listen | Reply) -> None:
        async def send() -> None:
            with suppress(OSError):  # `_attend` notices too, and connects again.
                await socket.send_bytes(encode(message))

        self._tasks.spawn(send())

    async def _answer(
        self, proposal: Proposal, ways: list[Way], reply: Callable[[bytes | None], None]
    ) -> None:
        # A caller only chooses among this device's own relays: it cannot send it elsewhere.
        relay = next((way for way in _relays(ways) if way.url == proposal.relay), None)
        async with AsyncExitStack() as cleanup:
            try:
                if proposal.relay and not relay:
                    raise ProtocolError("unknown relay")
                peer = await cleanup.enter_async_context(await self._new_peer(ways, relay))
                sdp = await peer.answer(proposal.sdp)
                reply(signalling.seal_signal(proposal.reply_key, sdp, os.urandom))
                connected = await peer.connects()
            except ProtocolError:
                reply(None)
                return
            finally:
                self._answering -= 1
            if connected:
                await peer.wait_until_closed()

    async def _call(self, callee: Callee, purpose: object) -> None:
        """Ends when one way has connected, or all have failed."""
        with suppress(EngineError, ProtocolError):
            # Only a device that is there makes this one load WebRTC.
            if opening := await knock(callee):
                await preload(_WEBRTC)
                own = {way.url: way for way in ways_of(callee.relays)}
                ways = list(({way.url: way for way in opening.lent} | own).values())
                await self._race(callee, opening, ways, purpose)

    async def _race(
        self, callee: Callee, opening: Opening, ways: list[Way], purpose: object
    ) -> None:
        connected = asyncio.get_running_loop().create_future()
        attempts = []
        for relay in (None, *([] if callee.direct_only else _relays(ways))):
            attempt = self._propose(callee, opening, ways, relay, purpose, connected)
            attempts.append(self._tasks.spawn(attempt))
            await _first_of(connected, attempts[-1], timeout_s=_HEAD_START_S)
            if connected.done():
                return
        for running in attempts:
            await _first_of(connected, running)

    async def _propose(
        self,
        callee: Callee,
        opening: Opening,
        ways: Sequence[Way],
        relay: Way | None,
        purpose: object,
        connected: "asyncio.Future[None]",
    ) -> None:
        with suppress(EngineError, ProtocolError):
            async with await self._new_peer(ways, relay) as peer:
                sdp, reply_key = await peer.offer(purpose), os.urandom(32)
                if "a=candidate" not in sdp or (relay and connected.done()):
                    return
                proposal = Proposal(reply_key, sdp, relay.url if relay else None)
                sealed = signalling.seal_proposal(opening.link_public_key, proposal, os.urandom)
                if (answer := await _signal(callee, sealed, reply_key, str)) is None:
                    return
                await peer.accept(answer)
                if await peer.connects():
                    if not connected.done():
                        connected.set_result(None)
                    await peer.wait_until_closed()

    async def _new_peer(self, ways: Sequence[Way], relay: Way | None) -> "RtcPeer":
        await preload(_WEBRTC)
        from uniclip_actors.network.webrtc import RtcPeer

        return RtcPeer(self._loop, self._pulse, self._report, ways, relay)


async def knock(callee: Callee) -> Opening | None:
    """Gives None if the device is not at the rendezvous."""
    reply_key = os.urandom(32)
    opening: Opening | None = await _signal(callee, Knock(reply_key), reply_key, Opening)
    if opening and device_id(opening.link_public_key) != callee.device:
        raise ProtocolError("another device answered")
    return opening


async def _signal(callee: Callee, message: object, reply_key: bytes, shape: type) -> Any:
    async with Rendezvous(callee.rendezvous) as rendezvous:
        body = signalling.seal_signal(callee.door, message, os.urandom)
        reply = await rendezvous.ask(signalling.door_name(callee.door), body)
    return None if reply is None else signalling.open_signal(reply_key, reply, shape)


async def _first_of(*futures: "asyncio.Future[Any]", timeout_s: float | None = None) -> None:
    await asyncio.wait(futures, timeout=timeout_s, return_when=asyncio.FIRST_COMPLETED)


def _names(attendance: Attendance) -> tuple[bytes, ...]:
    aliases = map(signalling.alias_name, attendance.aliases[1 - NAMES_MAX :])
    return signalling.door_name(attendance.door), *aliases


def _relays(ways: Sequence[Way]) -> list[Way]:
    return [way for way in ways if way.scheme != "stun"]
