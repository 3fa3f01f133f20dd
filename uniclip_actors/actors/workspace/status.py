"""What people are told about the workspace."""

from collections.abc import Iterator

from uniclip_actors.actors.workspace.outbox import Outbox
from uniclip_actors.actors.workspace.publisher import Publisher
from uniclip_actors.actors.workspace.scene import Scene
from uniclip_actors.messages.errors import Failure
from uniclip_actors.messages.operations.workspace import (
    OUTPUT_UNWRITABLE,
    ConflictCause,
    Draft,
    Output,
    WorkspaceStatus,
)
from uniclip_actors.messages.wire.workspace import Collection, Mutation, Target

_CONFLICTS = {
    ConflictCause.CHANGED: "A board edit conflicts with another device's; "
    "send yours again (workspace retry) or drop it (workspace discard).",
    ConflictCause.DELETED: "A board edit touches something that another device deleted; "
    "copy what you need (board list --drafts), then drop it (workspace discard).",
    ConflictCause.FULL: "A board edit would make the workspace too large; "
    "drop it (workspace discard) and remove some snippets.",
}
_STALLED = "Board edits wait, because the coordinator cannot write to its gist; see its status."
_WAITING = "Board edits wait for the coordinator; if it is gone for good, remove that device."
_GIST_LOST = (
    "The removed coordinator held a GitHub token: revoke it at github.com/settings/tokens, "
    "then bind a new gist (workspace gist connect) or do without (workspace gist leave)."
)


def concerns(
    scene: Scene, outbox: Outbox, publisher: Publisher, problem: Failure | None
) -> Iterator[str]:
    if outbox.conflict:
        yield _CONFLICTS[outbox.conflict]
    if problem:
        yield problem.advice
    elif outbox.first and outbox.stalled:
        yield _STALLED
    elif outbox.first and not outbox.coordinator_is_near():
        yield _WAITING
    if scene.store.head.gist_lost:
        yield _GIST_LOST
    if publisher.failing:
        yield OUTPUT_UNWRITABLE.advice


def status(
    scene: Scene, outbox: Outbox, publisher: Publisher, problem: Failure | None
) -> WorkspaceStatus:
    head = scene.store.head
    return WorkspaceStatus(
        workspace_id=scene.workspace_id,
        term=head.revision.term,
        revision=head.revision.number,
        coordinator=scene.coordinator,
        gist_id=head.binding.gist_id if head.binding else None,
        drafts=tuple(
            Draft(x.mutation.id, outbox.state_of(x.mutation), _summary(x.mutation), x.returned)
            for x in outbox.drafts
        ),
        conflict=outbox.conflict,
        outputs=tuple(Output(x.name, x.board, x.device) for x in publisher.targets()),
        concerns=tuple(concerns(scene, outbox, publisher, problem)),
        fingerprint=outbox.fingerprint(),
    )


def _summary(mutation: Mutation) -> str:
    if mutation.imported:
        return f"import {len(mutation.changes)} snippets"
    if mutation.inherited:
        return f"repeat {len(mutation.changes)} deletions by a removed device"
    (change,) = mutation.changes
    place = change.place
    if isinstance(change.value, Target):
        return f"publish {change.value.board} as {change.value.name}"
    if place.collection is Collection.TARGETS:
        return f"unpublish {place.name}"
    if place.collection is Collection.BOARDS:
        return f"remove the board {place.board}"
    return f"{'remove' if change.value is None else 'add'} {place.board}/{place.name}"
