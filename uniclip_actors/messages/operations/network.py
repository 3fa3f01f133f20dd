"""Addresses, relays, recovery and diagnosis."""

from uniclip_actors.messages.base import Operation
from uniclip_actors.messages.errors import Category, Failure
from uniclip_actors.messages.mail.network import HostPort
from uniclip_actors.messages.values import Id

BAD_ADDRESS = Failure(
    "bad_address",
    Category.INVALID_INPUT,
    "That is not an address; write HOST:PORT, with an IPv6 host in square brackets.",
)
NOT_A_PEER = Failure(
    "not_a_peer",
    Category.NOT_FOUND,
    "No other member has that id; list the devices to find it.",
)
PORT_IN_USE = Failure(
    "port_in_use",
    Category.CONFLICT,
    "The port to listen on is already in use; stop what holds it, or choose another.",
)
CANNOT_LISTEN = Failure(
    "cannot_listen",
    Category.INVALID_INPUT,
    "This machine does not have the address to listen on, or forbids its port; choose another.",
)


class SetDeviceAddress(Operation[None], frozen=True):
    """Adds an address to those at which a member is dialled, or with None removes it."""

    device: Id
    address: HostPort | None
