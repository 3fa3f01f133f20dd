"""A WebRTC peer connection. Its first data channel carries the link, and the others streams."""

import asyncio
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
_CANDIDATES_MAX = 32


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
        await self._peer.setLocalDescription()
        return self._peer.localDescription.sdp

    async def accept(self, answer: str) -> None:
        await self._describe_remote(answer, "answer")

    async def answer(self, offer: str) -> str:
        self._peer.on("datachannel", self._opened)
        await self._describe_remote(offer, "offer")
        await self._peer.setLocalDescription()
        return self._peer.localDescription.sdp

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
        if self._closed.is_set():
            self.report(DialFailed(purpose))
        else:
            channel = self._peer.createDataChannel("")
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

    async def _describe_remote(self, sdp: str, kind: str) -> None:
        lines = sdp.splitlines()
        media = [line.split()[0] for line in lines if line.startswith("m=")]
        candidates = [line for line in lines if line.startswith("a=candidate")]
        # A `.local` candidate would make this device multicast, whatever its settings say.
        if media != ["m=application"] or len(candidates) > _CANDIDATES_MAX or ".local" in sdp:
            raise ProtocolError("not a description of data channels")
        try:
            await self._peer.setRemoteDescription(RTCSessionDescription(sdp, kind))
        except Exception as error:  # aiortc's parser raises whatever it happens to meet.
            raise ProtocolError("malformed session description") from error


def _configuration(ways: Sequence[Way], relay: Way | None) -> RTCConfiguration:
    if relay:
        server = RTCIceServer(relay.url, relay.username, relay.password)
        return RTCConfiguration([server], iceTransportPolicy=RTCIceTransportPolicy.RELAY)
    # With None rather than an empty list, aiortc would ask a public STUN server.
    stun = [RTCIceServer(f"stun:{way.host}:{way.port}") for way in ways if way.transport == "udp"]
    return RTCConfiguration(stun[:1])
