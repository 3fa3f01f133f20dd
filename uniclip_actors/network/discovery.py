"""zeroconf on the LAN. A device shows only a label, which is new each time and names nothing."""

import asyncio
import socket
from collections.abc import Callable

from zeroconf import (  # type: ignore[attr-defined]  # Its __all__ leaves out the first two.
    DNSOutgoing,
    DNSQuestion,
    IPVersion,
    ServiceStateChange,
)
from zeroconf.asyncio import AsyncServiceBrowser, AsyncServiceInfo, AsyncZeroconf

from uniclip_actors.messages.mail.network import ADDRESSES_MAX
from uniclip_actors.network.addresses import join_address
from uniclip_actors.runtime.network import Discovered

SERVICE = "_uniclip._tcp.local."
_ANSWER_MS_MAX = 3000
_DEVICES_MAX = 256
_POINTER, _INTERNET_BY_UNICAST = 12, 0x8001


async def discover(
    label: str | None, hosts: list[str], port: int, report: Callable[[Discovered], None]
) -> None:
    """Announces `label` and looks for others, on the interfaces of `hosts`, until cancelled."""
    found: dict[str, asyncio.Task[None]] = {}

    async def resolve(name: str) -> None:
        info = AsyncServiceInfo(SERVICE, name)
        if await info.async_request(zeroconf.zeroconf, _ANSWER_MS_MAX) and info.port:
            its_hosts = sorted(info.parsed_scoped_addresses())[:ADDRESSES_MAX]
            report(Discovered(_label(name), tuple(join_address(x, info.port) for x in its_hosts)))

    def forget(name: str) -> None:
        found.pop(name).cancel()
        report(Discovered(_label(name), ()))

    def changed(name: str, state_change: ServiceStateChange, **_: object) -> None:
        if _label(name) == label:
            return
        if state_change is ServiceStateChange.Removed:
            if name in found:
                forget(name)
        elif name not in found or found[name].done():
            found[name] = asyncio.create_task(resolve(name))
            if len(found) > _DEVICES_MAX:
                forget(next(iter(found)))

    zeroconf = AsyncZeroconf(interfaces=hosts, ip_version=_version(hosts))
    browser = AsyncServiceBrowser(zeroconf.zeroconf, SERVICE, handlers=[changed])
    try:
        if label:
            own = AsyncServiceInfo(
                SERVICE,
                f"{label}.{SERVICE}",
                port,
                server=f"{label}.local.",
                parsed_addresses=hosts,
            )
            # A random name cannot clash, so the second of probing for one is left out.
            await zeroconf.async_register_service(own, cooperating_responders=True)
        else:
            # The browser waits up to 120 ms before it asks, lest many machines ask in step
            # (RFC 6762, 5.2). One question on a user's word needs no such wait.
            await zeroconf.zeroconf.async_wait_for_start()
            query = DNSOutgoing(flags=0)
            query.add_question(DNSQuestion(SERVICE, _POINTER, _INTERNET_BY_UNICAST))
            zeroconf.zeroconf.async_send(query)
        await asyncio.Future()
    finally:
        for name in list(found):
            forget(name)
        await browser.async_cancel()
        await zeroconf.async_close()


def _label(name: str) -> str:
    return name.removesuffix(f".{SERVICE}")


def _version(hosts: list[str]) -> IPVersion:
    families = {socket.AF_INET6 if ":" in host else socket.AF_INET for host in hosts}
    if len(families) > 1:
        return IPVersion.All
    return IPVersion.V6Only if socket.AF_INET6 in families else IPVersion.V4Only
