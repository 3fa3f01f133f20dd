"""A WebRTC peer connection. Its first data channel carries the link, and the others streams."""

import asyncio
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Self

from aiortc import (
    RTCConfiguration,
    RTCDataChannel,
    RTCIceServer,
    RTCIceTransportPolicy,
    RTCPeerConnection,
    RTCSessionDescription,
)

from uniclip_actors.messages.errors import ProtocolError
from uniclip_actors.network.data_channel import ChannelConnection
from uniclip_actors.network.loop import Loop
from uniclip_actors.network.pulse import Pulse
from uniclip_actors.network.relays import Way
from uniclip_actors.runtime.network import DialFailed, Opened, Report

CONNECT_S_MAX = 10.0
_CHANNELS_MAX = 64
_CHANNEL_IDS = range(1, 65535, 2)
"""Those of the end that offers, which is the only one to open channels."""
_CANDIDATES_MAX = 4
"""In each IP version: of the machine's own addresses, and of those that a server tells it."""


class RtcPeer:
    """It belongs to the loop's thread, but `keep_alive` and `branch` may come from any.

    It is either direct or relayed, never left to choose: ICE takes the first pair that answers,
    and that is often the relay even where a direct way works.
    """

    def __init__(
        self,
        loop: Loop,
        pulse: Pulse,
        report: Callable[[Report], None],
        ways: Sequence[Way],
        relay: Way | None,
    ) -> None:
        self.loop = loop
        self.report = report
        self.path = "relay" if relay else "webrtc"
        self.heard_s = 0.0
        self._pulse = pulse
        self._peer = RTCPeerConnection(_configuration(ways, relay))
        self._peer.on("connectionstatechange", self._check_state)
        self._link: ChannelConnection | None = None
        self._channels: set[ChannelConnection] = set()
        self._ids = iter(_CHANNEL_IDS)
        self._settled = asyncio.Event()
        """The link has opened, or never will."""
        self._closed = asyncio.Event()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        self._pulse.discard(self)
        self.close()
        await self._peer.close()

    async def offer(self, purpose: object) -> str:
        self._open_channel(purpose)
        return await self._describe_local()

    async def accept(self, answer: str) -> None:
        await self._describe_remote(answer, "answer")

    async def answer(self, offer: str) -> str:
        self._peer.on("datachannel", self._opened)
        await self._describe_remote(offer, "offer")
        return await self._describe_local()

    async def connects(self) -> bool:
        with suppress(TimeoutError):
            await asyncio.wait_for(self._settled.wait(), CONNECT_S_MAX)
        return self._link is not None

    async def wait_until_closed(self) -> None:
        await self._closed.wait()

    def keep_alive(self) -> None:
        self.loop.soon(self._pulse.add, self)

    def branch(self, purpose: object) -> None:
        self.loop.soon(self._open_channel, purpose)

    def beat(self) -> None:
        if self._link:
            self._link.signal("")

    def close(self) -> None:
        self._closed.set()
        self._settled.set()
        for channel in list(self._channels):
            channel.abort()

    def ended(self, channel: ChannelConnection) -> None:
        self._channels.discard(channel)
        if channel is self._link:
            self.close()

    def _open_channel(self, purpose: object) -> None:
        # aiortc would use an id again as soon as it is free here. If a packet was lost, it is not
        # free at the other end yet, which then ignores the new channel.
        number = next(self._ids, None)
        if number is None or self._closed.is_set():
            self.close()  # A new link has all its ids again.
            self.report(DialFailed(purpose))
        else:
            channel = self._peer.createDataChannel("", id=number)
            channel.on("open", lambda: self._opened(channel, purpose))

    def _opened(self, channel: RTCDataChannel, purpose: object = None) -> None:
        if self._closed.is_set() or len(self._channels) >= _CHANNELS_MAX:
            channel.close()
            if purpose:
                self.report(DialFailed(purpose))
            return
        connection = ChannelConnection(channel, self)
        self._channels.add(connection)
        self._link = self._link or connection
        self._settled.set()
        self.report(Opened(connection, purpose))

    def _check_state(self) -> None:
        if self._peer.connectionState in ("failed", "closed"):
            self.close()

    async def _describe_local(self) -> str:
        await self._peer.setLocalDescription()
        return self._thinned(self._peer.localDescription.sdp)

    async def _describe_remote(self, sdp: str, kind: str) -> None:
        media = [line.split()[0] for line in sdp.splitlines() if line.startswith("m=")]
        # A `.local` candidate would make this device multicast, whatever its settings say.
        if media != ["m=application"] or ".local" in sdp:
            raise ProtocolError("not a description of data channels")
        try:
            await self._peer.setRemoteDescription(RTCSessionDescription(self._thinned(sdp), kind))
        except Exception as error:  # aiortc's parser raises whatever it happens to meet.
            raise ProtocolError("malformed session description") from error

    def _thinned(self, sdp: str) -> str:
        """A machine with containers has dozens of candidates, and ICE checks 50 pairs a second.

        A relay is given no private one: coturn ends an allocation that sends where it has no route.
        """
        lines, counts = [], Counter[tuple[bool, bool]]()
        for line in sdp.splitlines(keepends=True):
            if line.startswith("a=candidate"):
                own, ipv6 = " typ host" in line, line.count(":") > 1
                counts[own, ipv6] += 1
                if counts[own, ipv6] > _CANDIDATES_MAX or (own and self.path == "relay"):
                    continue
            lines.append(line)
        return "".join(lines)


def _configuration(ways: Sequence[Way], relay: Way | None) -> RTCConfiguration:
    if relay and not relay.withheld:
        server = RTCIceServer(relay.url, relay.username, relay.password)
        return RTCConfiguration([server], iceTransportPolicy=RTCIceTransportPolicy.RELAY)
    # aiortc asks only one STUN server. With None rather than an empty list, it is a public one.
    stun = [relay] if relay else [way for way in ways if way.transport == "udp" or way.withheld]
    return RTCConfiguration([RTCIceServer(f"stun:{way.host}:{way.port}") for way in stun[:1]])
