from uniclip_actors.messages.base import Event


class SessionChanged(Event, frozen=True):
    """The device was locked or unlocked, or changed space."""

    locked: bool
    space_id: str | None


class SettingsChanged(Event, frozen=True):
    keys: tuple[str, ...]
