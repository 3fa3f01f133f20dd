"""Search follows history's notices, so all that it is told is the answers to its own questions."""

from uniclip_actors.messages.base import Address
from uniclip_actors.messages.mail.history import ChangesRead

SEARCH: Address[ChangesRead] = Address("search")
