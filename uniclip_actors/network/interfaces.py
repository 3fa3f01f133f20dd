"""This machine's addresses, and noticing when they or its routes change."""

import socket
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from ipaddress import ip_address
from pathlib import Path

import ifaddr

from uniclip_actors.network.loop import Loop

_BRIDGES = ("br-", "cni", "docker", "lxc", "lxd", "podman", "veth", "virbr", "vmnet")
"""A machine can have so many of these that they would crowd its real address out of a list."""
_SETTLE_S = 0.1
_POLL_S = 5.0
_NETLINK_GROUPS = 0x1 | 0x10 | 0x40 | 0x100  # Links, IPv4 addresses and routes, IPv6 addresses.


def local_hosts(*, link_local: bool = False) -> list[str]:
    """Every address that another machine might dial, a VPN's included, the likeliest first.

    A link-local IPv6 address means nothing without the other machine's name for the interface,
    which only discovery can tell it. It counts on request, for an interface that has no other.
    """
    found = []
    for adapter in ifaddr.get_adapters():
        ips = [ip_address(x.ip if isinstance(x.ip, str) else x.ip[0]) for x in _ready(adapter)]
        bridge = adapter.name.startswith(_BRIDGES)
        usable = [ip for ip in ips if not (ip.version == 6 and ip.is_link_local)]
        if link_local and not (usable or bridge):
            usable = ips
        found += [(bridge, ip) for ip in usable if not ip.is_loopback]
    ranked = sorted(found, key=lambda each: (each[0], each[1].version))
    return list(dict.fromkeys(str(ip) for _, ip in ranked))


def _ready(adapter: ifaddr.Adapter) -> Iterator[ifaddr.IP]:
    """A new IPv6 address is listed at once, but is of no use until it has proved unique."""
    for each in adapter.ips:
        with suppress(OSError):
            if not isinstance(each.ip, str):
                with socket.socket(socket.AF_INET6, socket.SOCK_DGRAM) as trial:
                    trial.bind((each.ip[0], 0, *each.ip[1:]))
            yield each


class Watcher:
    """Linux says when to look, and other systems are polled. Only the loop's thread may call it."""

    def __init__(self, loop: Loop, changed: Callable[[], None]) -> None:
        self._loop = loop.asyncio
        self._changed = changed
        self._netlink = _open_netlink()
        self._seen = _look()
        self._timer = None if self._netlink else self._loop.call_later(_POLL_S, self._compare)
        if self._netlink:
            self._loop.add_reader(self._netlink, self._stirred, self._netlink)

    def close(self) -> None:
        if self._timer:
            self._timer.cancel()
        if self._netlink:
            self._loop.remove_reader(self._netlink)
            self._netlink.close()

    def _stirred(self, netlink: socket.socket) -> None:
        with suppress(OSError):
            netlink.recv(1)  # That there is news is enough.
        self._timer = self._timer or self._loop.call_later(_SETTLE_S, self._compare)

    def _compare(self) -> None:
        self._timer = None if self._netlink else self._loop.call_later(_POLL_S, self._compare)
        before, self._seen = self._seen, _look()
        if self._seen != before:
            self._changed()


def _open_netlink() -> socket.socket | None:
    if sys.platform == "linux":
        with suppress(OSError):  # A sandbox may forbid it.
            netlink = socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, socket.NETLINK_ROUTE)
            netlink.bind((0, _NETLINK_GROUPS))
            netlink.setblocking(False)
            return netlink
    return None


def _look() -> tuple[list[str], str]:
    routes = ""
    with suppress(OSError):
        routes = Path("/proc/net/route").read_text()
    return local_hosts(link_local=True), routes
