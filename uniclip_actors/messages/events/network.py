from uniclip_actors.messages.base import Event
from uniclip_actors.messages.errors import Failure


class NetworkRebuilt(Event, frozen=True):
    """The network session was built anew, on request or after the local network changed."""

    failure: Failure | None = None
    """Set if every try failed, so that nothing is syncing."""
