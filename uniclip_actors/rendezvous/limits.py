"""What one client, and all together, may ask of the server."""

import time
from collections import Counter, OrderedDict
from collections.abc import Iterator
from contextlib import contextmanager
from ipaddress import ip_address, ip_network

from aiohttp import web

from uniclip_actors.network.allowance import Allowance

REQUESTS_BURST = 120
REQUESTS_PER_S = 10
_CLIENTS_REMEMBERED = 50_000


def client_of(request: web.Request, *, behind_proxy: bool) -> str:
    """An IPv4 address, or an IPv6 network: one customer has a whole /64."""
    remote = request.remote or ""
    if behind_proxy and (forwarded := request.headers.getall("X-Forwarded-For", None)):
        remote = forwarded[-1].rpartition(",")[2].strip()  # The rest is the client's own word.
    try:
        address = ip_address(remote.removeprefix("::ffff:"))
    except ValueError:
        return ""
    return str(address if address.version == 4 else ip_network((address.packed, 64), strict=False))


class Rates:
    def __init__(self) -> None:
        self._allowances: OrderedDict[str, Allowance] = OrderedDict()

    def charge(self, client: str) -> None:
        if client not in self._allowances:
            self._allowances[client] = Allowance(burst=REQUESTS_BURST, per_s=REQUESTS_PER_S)
            if len(self._allowances) > _CLIENTS_REMEMBERED:
                self._allowances.popitem(last=False)
        self._allowances.move_to_end(client)
        if not self._allowances[client].spend(1, time.monotonic()):
            raise web.HTTPTooManyRequests(headers={"Retry-After": "1"})


class Places:
    """A limit on what is held at once."""

    def __init__(self, *, each_max: int, total_max: int) -> None:
        self.total = 0
        self._each_max = each_max
        self._total_max = total_max
        self._held: Counter[str] = Counter()

    @contextmanager
    def take(self, client: str) -> Iterator[None]:
        if self._held[client] >= self._each_max:
            raise web.HTTPTooManyRequests
        if self.total >= self._total_max:
            raise web.HTTPServiceUnavailable
        self._held[client] += 1
        self.total += 1
        try:
            yield
        finally:
            self.total -= 1
            self._held[client] -= 1
            if not self._held[client]:
                del self._held[client]
