from uniclip_actors.messages.base import Event


class InvitationEnded(Event, frozen=True):
    state: str
    """`consumed`, `revoked` or `expired`."""
    device_id: str | None = None
    """The device that used it."""
