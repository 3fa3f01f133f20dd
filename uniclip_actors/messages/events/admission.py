from uniclip_actors.messages.base import Event


class InvitationEnded(Event, frozen=True):
    state: str
    """`consumed` or `revoked`. An invitation expires without an event."""
    device_id: str | None = None
    """The device that used it."""
