"""What `DiagnoseNetwork` can say at once, and what it has the network try."""

from uniclip_actors.actors.session.peers import Peers
from uniclip_actors.actors.session.servers import Servers
from uniclip_actors.messages.errors import EngineError, Failure
from uniclip_actors.messages.operations import network as op
from uniclip_actors.messages.operations.network import Check
from uniclip_actors.runtime.network import Examination


def plan_examination(peers: Peers, servers: Servers, device: str | None) -> Examination:
    if device and device not in peers.members():
        raise EngineError(op.NOT_A_PEER)
    missing = [each for each in _chosen(peers, device) if each not in peers.lines]
    return Examination(
        server=servers.rendezvous,
        relays=servers.relays,
        addresses={each: tuple(peers.addresses_of(each)) for each in missing},
        callees=tuple(filter(None, (peers.caller.callee(each, None) for each in missing))),
    )


def own_checks(peers: Peers, down: Failure | None, discovered: int | None) -> list[Check]:
    """`discovered` is None if discovery is off."""
    return [
        Check("listen", ", ".join(peers.gossip.own_addresses), down),
        Check("discovery", "off" if discovered is None else f"{discovered} nearby"),
    ]


def link_checks(peers: Peers, device: str | None) -> list[Check]:
    checks = []
    for each in _chosen(peers, device):
        if line := peers.lines.get(each):
            checks.append(Check("link", line.connection.path, None, each))
        else:
            problem = op.PEER_INCOMPATIBLE if each in peers.mismatched else op.PEER_OFFLINE
            checks.append(Check("link", "none", problem, each))
    return checks


def _chosen(peers: Peers, device: str | None) -> list[str]:
    return [each for each in peers.members() if device in (None, each)]
