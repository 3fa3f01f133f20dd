from uniclip_actors.messages.base import Event


class DevicesChanged(Event, frozen=True):
    """A member came, went, was renamed or stands differently to this device."""

    members: int
    decisions_waiting: int
