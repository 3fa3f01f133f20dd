"""The workspace hears from other actors only in answer to its own questions."""

from uniclip_actors.messages.base import Address
from uniclip_actors.messages.mail.history import ClipLoaded, ClipMissing

WORKSPACE: Address[ClipLoaded | ClipMissing] = Address("workspace")
