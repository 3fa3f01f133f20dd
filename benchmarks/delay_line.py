"""A link with a delay, for kernels without netem: two tunnel devices, and a queue between them."""

import fcntl
import os
import select
import struct
import sys
import time
from collections import deque
from pathlib import Path

from benchmarks.harness import wait_for

_TUNSETIFF, _TUN_WITHOUT_HEADER = 0x400454CA, 0x1001
_MTU = 65_000
"""Packets this large keep the relay itself from being the bottleneck."""


def delay(a, b, round_trip_ms):
    """Replaces the LAN between two hosts, which keep their addresses."""
    root = Path(__file__).parent.parent
    a.start(sys.executable, "-m", __name__, round_trip_ms / 2000, cwd=root)
    wait_for(lambda: "far" in a.run("ip", "link"), step_s=0.05)
    a.run("ip", "link", "set", "far", "netns", b.prefix[-1])
    for host, device in ((a, "near"), (b, "far")):
        host.run("ip", "link", "delete", "eth0")
        host.run("ip", "address", "add", f"{host.address}/24", "dev", device)
        host.run("ip", "link", "set", device, "mtu", _MTU, "up")


def _open(name):
    descriptor = os.open("/dev/net/tun", os.O_RDWR)
    fcntl.ioctl(descriptor, _TUNSETIFF, struct.pack("16sH", name, _TUN_WITHOUT_HEADER))
    return descriptor


def _relay(one_way_s):
    near, far = _open(b"near"), _open(b"far")
    queue = deque()
    while True:
        wait_s = max(0, queue[0][0] - time.monotonic()) if queue else None
        for source in select.select([near, far], [], [], wait_s)[0]:
            target = far if source == near else near
            queue.append((time.monotonic() + one_way_s, target, os.read(source, _MTU)))
        while queue and queue[0][0] <= time.monotonic():
            _, target, packet = queue.popleft()
            try:
                os.write(target, packet)
            except OSError:
                continue  # The other end is not up yet.


if __name__ == "__main__":
    _relay(float(sys.argv[1]))
