"""Where a revision must be durable before it counts as committed."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

from uniclip_actors.messages.errors import Failure
from uniclip_actors.messages.wire.workspace import Head, Item


class Commit(NamedTuple):
    head: Head
    items: list[Item]
    """Those that changed since the revision in the coordinator's store."""


class Authority(Protocol):
    @property
    def problem(self) -> Failure | None:
        """Why it takes no commit at present."""

    def commit(self, commit: Commit, done: Callable[[Commit | Failure], None]) -> None:
        """Answers with what the authority now holds, for the coordinator to save and announce.

        That is another commit if an earlier one, which was given up for lost, had got through.
        """


class OwnStore:
    """The coordinator's saving of a revision is itself the commit."""

    problem = None

    def commit(self, commit: Commit, done: Callable[[Commit | Failure], None]) -> None:
        done(commit)
