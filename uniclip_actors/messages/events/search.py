from uniclip_actors.messages.base import Event


class SearchIndexProgress(Event, frozen=True):
    """A rebuild has come this far. It starts at 0, and 100 means that the index is ready."""

    percent: int
