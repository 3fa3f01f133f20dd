from uniclip_actors.messages.base import Event


class HistoryChanged(Event, frozen=True):
    """Entries were pinned, tagged, deleted, expired or restored. A new copy has its own events."""
