"""Tries each step on the way to a server or a peer, and says which one fails."""

import asyncio
import socket
import ssl
from collections.abc import Awaitable
from contextlib import closing

from aioice import stun, turn

from uniclip_actors.messages.errors import EngineError, Failure, ProtocolError
from uniclip_actors.messages.operations import network as op
from uniclip_actors.messages.operations.network import Check
from uniclip_actors.network.addresses import split_address
from uniclip_actors.network.relays import Way, ways_of
from uniclip_actors.network.rendezvous import Rendezvous
from uniclip_actors.network.tcp import connect
from uniclip_actors.network.wide_area import knock
from uniclip_actors.runtime.network import DIAL_S_MAX, Callee, Examination

_RELAY_S_MAX = 4.0


async def examine(plan: Examination) -> tuple[Check, ...]:
    checks = [_check("rendezvous", plan.server.url, _listen(*plan.server))] if plan.server else []
    checks += [_check("relay", way.url, _allocate(way)) for way in ways_of(plan.relays)]
    for device, addresses in plan.addresses.items():
        checks += [_check("address", each, _dial(each), device) for each in addresses]
    checks += [_check("call", x.rendezvous, _knock(x), x.device) for x in plan.callees]
    return tuple(await asyncio.gather(*checks))


async def _check(
    step: str, subject: str, trial: Awaitable[Failure | None], device: str | None = None
) -> Check:
    try:
        problem = await trial
    except EngineError as error:
        problem = error.failure
    except (socket.gaierror, UnicodeError):
        problem = op.NAME_UNKNOWN
    return Check(step, subject, problem, device)


async def _listen(url: str, token: str | None) -> None:
    async with Rendezvous(url) as rendezvous, rendezvous.listening(token):
        pass


async def _knock(callee: Callee) -> Failure | None:
    try:
        return None if await knock(callee) else op.NOT_AT_RENDEZVOUS
    except ProtocolError:
        return op.NOT_AT_RENDEZVOUS


async def _dial(address: str) -> Failure | None:
    try:
        (await asyncio.wait_for(connect(*split_address(address)), DIAL_S_MAX)).close()
    except socket.gaierror:
        raise
    except OSError as error:
        return op.PEER_REFUSES if isinstance(error, ConnectionRefusedError) else op.PEER_SILENT
    return None


async def _allocate(way: Way) -> Failure | None:
    """Asks for a relayed address. A STUN server is asked only for this device's public one."""
    try:
        async with asyncio.timeout(_RELAY_S_MAX):
            await (_bind(way) if way.scheme == "stun" else _borrow_address(way))
    except stun.TransactionFailed as error:
        code, _ = error.response.attributes.get("ERROR-CODE", (0, ""))
        return op.RELAY_TOKEN_REFUSED if code in (400, 401) else op.RELAY_REFUSES
    except socket.gaierror:
        raise
    except ssl.SSLError:
        return op.CERTIFICATE_REFUSED
    except (OSError, stun.TransactionError):
        return op.RELAY_SILENT_UDP if way.transport == "udp" else op.RELAY_SILENT_TCP
    return None


async def _borrow_address(way: Way) -> None:
    transport, _ = await turn.create_turn_endpoint(
        asyncio.DatagramProtocol,
        (way.host, way.port),
        way.username,
        way.password,
        ssl=way.scheme == "turns" or None,
        transport=way.transport,
    )
    transport.close()


async def _bind(way: Way) -> None:
    address = way.host, way.port
    transport, client = await asyncio.get_running_loop().create_datagram_endpoint(
        lambda: turn.TurnClientUdpProtocol(address, None, None, 0, 0), remote_addr=address
    )
    with closing(transport):
        await client.request(stun.Message(stun.Method.BINDING, stun.Class.REQUEST))
