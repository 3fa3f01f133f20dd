"""Changes to the boards and to the outbox."""

from uniclip_actors.messages.base import Event


class WorkspaceChanged(Event, frozen=True):
    term: int
    revision: int
    drafts: int
    """How many edits wait in the outbox."""
    conflict: bool


class EditsReturned(Event, frozen=True):
    """A new coordinator never saw these edits, so they are back in the outbox."""

    edit_ids: tuple[str, ...]
