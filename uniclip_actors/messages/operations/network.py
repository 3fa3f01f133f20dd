"""Addresses, servers, recovery and diagnosis."""

from typing import Annotated, ClassVar

from msgspec import Meta

from uniclip_actors.messages.base import Message, Operation
from uniclip_actors.messages.errors import Category, Failure
from uniclip_actors.messages.mail.network import HostPort, Url
from uniclip_actors.messages.values import Id

RELAYS_MAX = 8
Token = Annotated[str, Meta(pattern=r"^[ -~]{1,256}\Z")]


class SetDeviceAddress(Operation[None], frozen=True):
    """Adds an address to those at which a member is dialled, or with None removes it."""

    device: Id
    address: HostPort | None


class RelayView(Message, frozen=True):
    url: str
    username: str | None
    has_token: bool


class ServersView(Message, frozen=True):
    """The servers that the space uses. Their tokens are never returned."""

    rendezvous: str | None
    rendezvous_has_token: bool
    relays: tuple[RelayView, ...]


class QueryServers(Operation[ServersView], frozen=True):
    pass


class SetRelay(Operation[ServersView], frozen=True):
    """Adds or changes a relay together with its token, for every member."""

    url: Url
    """`turn:HOST[:PORT]`, `turns:HOST[:PORT]`, or `stun:HOST[:PORT]`, which relays nothing."""
    token: Token | None = None
    """coturn's `static-auth-secret` or, with a username, that user's password."""
    username: Token | None = None


class RemoveRelay(Operation[ServersView], frozen=True):
    url: Url


class SetRendezvousToken(Operation[ServersView], frozen=True):
    """Sets the token of the server in `network.rendezvous`. It is sent to no other."""

    token: Token | None


class RecoverNetwork(Operation[None], frozen=True):
    """Closes every link and builds the network session anew."""

    deadline_s: ClassVar[float] = 60.0


class Check(Message, frozen=True):
    step: str
    """`listen`, `discovery`, `rendezvous` or `relay`; for a peer, `link`, `address` or `call`."""
    subject: str
    problem: Failure | None = None
    device: str | None = None


class DiagnoseNetwork(Operation[tuple[Check, ...]], frozen=True):
    """Tries each server, and each way to each member that has no link, or to just one."""

    device: Id | None = None


NetworkOperation = (
    SetDeviceAddress
    | QueryServers
    | SetRelay
    | RemoveRelay
    | SetRendezvousToken
    | RecoverNetwork
    | DiagnoseNetwork
)


def _invalid(code: str, advice: str) -> Failure:
    return Failure(code, Category.INVALID_INPUT, advice)


def _unavailable(code: str, advice: str) -> Failure:
    return Failure(code, Category.UNAVAILABLE, advice, retryable=True)


BAD_ADDRESS = _invalid(
    "bad_address", "That is not an address; write HOST:PORT, with an IPv6 host in square brackets."
)
BAD_RELAY = _invalid(
    "bad_relay", "That is not a relay; write turn:HOST:PORT, turns:HOST:PORT or stun:HOST:PORT."
)
TOO_MANY_RELAYS = _invalid("too_many_relays", "A space has at most eight relays; remove one first.")
CANNOT_LISTEN = _invalid(
    "cannot_listen",
    "This machine does not have the address to listen on, or forbids its port; choose another.",
)
NOT_A_PEER = Failure(
    "not_a_peer", Category.NOT_FOUND, "No other member has that id; list the devices to find it."
)
NO_SUCH_RELAY = Failure(
    "no_such_relay", Category.NOT_FOUND, "There is no such relay; list the relays to find it."
)
NO_RENDEZVOUS = Failure(
    "no_rendezvous",
    Category.INVALID_STATE,
    "No rendezvous server is set; put its URL in the setting network.rendezvous first.",
)
PORT_IN_USE = Failure(
    "port_in_use",
    Category.CONFLICT,
    "The port to listen on is already in use; stop what holds it, or choose another.",
)
NETWORK_DOWN = _unavailable(
    "network_down",
    "This device cannot listen for others, so nothing is syncing; free its port, then reconnect.",
)
NETWORK_REBUILT = _unavailable(
    "network_rebuilt", "The network session was rebuilt before the operation finished; try again."
)
NAME_UNKNOWN = _unavailable(
    "name_unknown", "A server's or a device's host name does not resolve; check it, and the DNS."
)
CERTIFICATE_REFUSED = _unavailable(
    "certificate_refused",
    "A server's TLS certificate is not trusted here; renew it, or check the name and the clock.",
)
RENDEZVOUS_UNREACHABLE = _unavailable(
    "rendezvous_unreachable",
    "The rendezvous server does not answer; check that it runs and that its port is open.",
)
NOT_A_RENDEZVOUS = _unavailable(
    "not_a_rendezvous",
    "Something else answers at the rendezvous URL; check it, and that a proxy passes WebSockets.",
)
RENDEZVOUS_BUSY = _unavailable(
    "rendezvous_busy", "The rendezvous server is overloaded or has lost its Redis; try again soon."
)
RENDEZVOUS_TOKEN_REFUSED = Failure(
    "rendezvous_token_refused",
    Category.UNAUTHORIZED,
    "The rendezvous server refuses this device's token; set the right one (relay token).",
)
RELAY_TOKEN_REFUSED = Failure(
    "relay_token_refused",
    Category.UNAUTHORIZED,
    "The relay refuses the token; add it again with its static-auth-secret, and check the clock.",
)
RELAY_REFUSES = _unavailable(
    "relay_refuses", "The relay will not lend an address; check its quotas and its range of ports."
)
RELAY_SILENT_UDP = _unavailable(
    "relay_silent_udp",
    "The relay does not answer over UDP, which direct links need; open its port in the firewalls.",
)
RELAY_SILENT_TCP = _unavailable(
    "relay_silent_tcp",
    "The relay does not answer over TCP; check that it runs and that its port is open.",
)
PEER_REFUSES = _unavailable(
    "peer_refuses", "Nothing listens there; start and unlock UniClip on that device."
)
PEER_SILENT = _unavailable(
    "peer_silent",
    "The device is off, elsewhere or behind a firewall; open its port, or set its address.",
)
NOT_AT_RENDEZVOUS = _unavailable(
    "not_at_rendezvous",
    "The device is not at the rendezvous; start and unlock it, and compare its network.rendezvous.",
)
PEER_OFFLINE = _unavailable(
    "peer_offline",
    "There is no link; on another network, it takes a rendezvous and perhaps a relay to make one.",
)
PEER_INCOMPATIBLE = Failure(
    "peer_incompatible",
    Category.INVALID_STATE,
    "The device speaks another version of the protocol; upgrade the older of the two.",
)
