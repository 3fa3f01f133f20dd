"""A bare aiortc data channel: `receive`, or `send FILE`. The two trade descriptions as lines.

The sender then prints the seconds from its first byte to the receiver's word that it has the last.
"""

import asyncio
import json
import sys
import time
from pathlib import Path

# aiortc is slower with larger messages or a longer queue, and these are also the sizes we use.
MESSAGE_BYTES = 32 << 10
QUEUED_BYTES_MAX = 64 << 10


async def connect(*, offering):
    from aiortc import RTCConfiguration, RTCPeerConnection, RTCSessionDescription

    async def hear():
        line = await asyncio.to_thread(sys.stdin.readline)
        await peer.setRemoteDescription(RTCSessionDescription(*json.loads(line)))

    async def say():
        await peer.setLocalDescription()
        print(json.dumps([peer.localDescription.sdp, peer.localDescription.type]), flush=True)

    peer = RTCPeerConnection(RTCConfiguration(iceServers=[]))
    channel = peer.createDataChannel("", negotiated=True, id=0)
    for step in (say, hear) if offering else (hear, say):
        await step()
    return channel


def event(channel, name):
    happened = asyncio.Future()
    channel.once(name, lambda *_: happened.set_result(None))
    return happened


async def send(path):
    data = Path(path).read_bytes()
    channel = await connect(offering=True)
    await event(channel, "open")
    channel.bufferedAmountLowThreshold = QUEUED_BYTES_MAX // 2
    counted = asyncio.Future()
    channel.once("message", counted.set_result)
    started = time.perf_counter()
    for start in range(0, len(data), MESSAGE_BYTES):
        channel.send(data[start : start + MESSAGE_BYTES])
        if channel.bufferedAmount > QUEUED_BYTES_MAX:
            await event(channel, "bufferedamountlow")
    channel.send("end")
    assert int(await counted) == len(data)
    print(time.perf_counter() - started, flush=True)


async def receive():
    channel, sizes = await connect(offering=False), []

    @channel.on("message")
    def count(message):
        if message == "end":
            channel.send(str(sum(sizes)))
        sizes.append(len(message))

    await asyncio.Future()


if __name__ == "__main__":
    asyncio.run(send(sys.argv[2]) if sys.argv[1] == "send" else receive())
