"""Shared boards: editing, reading, publishing and importing them, and who commits the edits."""

from enum import StrEnum
from typing import Annotated, ClassVar

from msgspec import Meta

from uniclip_actors.messages.base import Message, Operation
from uniclip_actors.messages.errors import Category, Failure
from uniclip_actors.messages.values import Id, Kind, Snapshot

NAME_CHARACTERS_MAX = 200
SNIPPET_BYTES_MAX = 1 << 20
IMPORT_BYTES_MAX = 4 << 20
IMPORT_SNIPPETS_MAX = 20_000

BAD_BOARD_NAME = Failure(
    "bad_board_name",
    Category.INVALID_INPUT,
    f"Boards and snippets have names of 1 to {NAME_CHARACTERS_MAX} characters, "
    "without control characters.",
)
BAD_SNIPPET = Failure(
    "bad_snippet",
    Category.INVALID_INPUT,
    "A snippet holds text, rich text or an image; it cannot be empty, a secret or files.",
)
SNIPPET_TOO_LARGE = Failure(
    "snippet_too_large",
    Category.INVALID_INPUT,
    f"A snippet holds at most {SNIPPET_BYTES_MAX >> 20} MiB; pin larger things in history.",
)
NO_SUCH_BOARD = Failure(
    "no_such_board", Category.NOT_FOUND, "No board has that name; check the list of boards."
)
NO_SUCH_SNIPPET = Failure(
    "no_such_snippet", Category.NOT_FOUND, "That board has no such snippet; check its list."
)
NO_ENTRY_TO_KEEP = Failure(
    "no_entry_to_keep", Category.NOT_FOUND, "No readable entry has that id; check the history."
)
OUTBOX_PAUSED = Failure(
    "outbox_paused",
    Category.CONFLICT,
    "An earlier edit is in conflict; settle it first (workspace retry, or workspace discard).",
)
OUTBOX_FULL = Failure(
    "outbox_full",
    Category.UNAVAILABLE,
    "Too many edits wait for the coordinator; bring it online, or discard them.",
)
OUTBOX_NOT_EMPTY = Failure(
    "outbox_not_empty",
    Category.CONFLICT,
    "An import needs an empty outbox; wait until its edits are committed, or discard them.",
)
OUTBOX_CHANGED = Failure(
    "outbox_changed",
    Category.CONFLICT,
    "The workspace changed meanwhile, so nothing was discarded; look at it again.",
)
CANNOT_RETRY = Failure(
    "cannot_retry",
    Category.CONFLICT,
    "The edit would bring back something deleted, or overfill the workspace; "
    "copy what you need from the drafts, then discard them.",
)
WORKSPACE_READ_ONLY = Failure(
    "workspace_read_only",
    Category.INVALID_STATE,
    "This device was removed from its space, so it can only read its boards; reset or join one.",
)
NOT_COORDINATOR = Failure(
    "not_coordinator",
    Category.INVALID_STATE,
    "Only the coordinator can do this; do it there, or hand the role to this device first.",
)
SUCCESSOR_OFFLINE = Failure(
    "successor_offline",
    Category.UNAVAILABLE,
    "The role can go only to a member that is online; check the device list.",
    retryable=True,
)
BAD_OUTPUT_NAME = Failure(
    "bad_output_name",
    Category.INVALID_INPUT,
    "An output's name is a short file name that starts with a letter or a digit, "
    "and ends in .txt, .md or .json.",
)
RESERVED_OUTPUT_NAME = Failure(
    "reserved_output_name",
    Category.INVALID_INPUT,
    "That name is reserved for the workspace's own files; choose another.",
)
OUTPUT_NAME_TAKEN = Failure(
    "output_name_taken",
    Category.CONFLICT,
    "A file or another output already has that name, and was left alone; choose another.",
)
NO_SUCH_OUTPUT = Failure(
    "no_such_output", Category.NOT_FOUND, "Nothing is published under that name."
)
PLAINTEXT_UNCONFIRMED = Failure(
    "plaintext_unconfirmed",
    Category.INVALID_INPUT,
    "A published board is not encrypted; confirm that to publish it.",
)
OUTPUT_UNWRITABLE = Failure(
    "output_unwritable",
    Category.UNAVAILABLE,
    "A file for the boards cannot be written; check that its folder exists and is writable.",
    retryable=True,
)
SOURCE_CHANGED = Failure(
    "source_changed",
    Category.CONFLICT,
    "The source has changed since its preview, so nothing was imported; preview it again.",
)
IMPORT_BACKUP_MISMATCH = Failure(
    "import_backup_mismatch",
    Category.CONFLICT,
    "The backup kept under that digest does not match it, so nothing was changed.",
)
NO_IMPORT_BACKUP = Failure(
    "no_import_backup", Category.NOT_FOUND, "This device has imported no file with that digest."
)


class EditState(StrEnum):
    COMMITTED = "committed"
    """The only success."""
    QUEUED = "queued"
    UNCONFIRMED = "unconfirmed"
    """It was sent, and the coordinator may or may not have committed it."""
    RETRYING = "retrying"
    """The coordinator cannot write to its gist at present."""
    CONFLICT = "conflict"


class ConflictCause(StrEnum):
    CHANGED = "changed"
    """Another member changed what the edit touches."""
    DELETED = "deleted"
    FULL = "full"
    """The workspace would pass its size limit."""


class Edited(Message, frozen=True):
    edit_id: str
    state: EditState
    revision: int
    """The revision that holds the edit if it is committed, and otherwise the newest known."""


class AddSnippet(Operation[Edited], frozen=True):
    """Adds or replaces a snippet, and makes its board if need be.

    Like every edit, it is durable when it finishes, and waits up to 10 s for a coordinator that
    is online.
    """

    board: str
    name: str
    content: Snapshot


class KeepEntry(Operation[Edited], frozen=True):
    """`AddSnippet`, with the content of a history entry."""

    board: str
    name: str
    entry_id: Id


class RemoveSnippet(Operation[Edited], frozen=True):
    board: str
    name: str


class RemoveBoard(Operation[Edited], frozen=True):
    """Removes its snippets and its outputs with it."""

    board: str


class Shelf(StrEnum):
    """Which snippets to read."""

    CURRENT = "current"
    """The document with this device's drafts on top, unless those are in conflict."""
    DRAFTS = "drafts"
    FORMER = "former"
    """What this device held before a reset, a switch, a branch recovery or a takeover."""


class SnippetSummary(Message, frozen=True):
    board: str
    name: str
    kind: Kind
    preview: str
    size: int
    draft: bool


class ListSnippets(Operation[tuple[SnippetSummary, ...]], frozen=True):
    """In order of board and name."""

    board: str | None = None
    shelf: Shelf = Shelf.CURRENT


class FindSnippets(Operation[tuple[SnippetSummary, ...]], frozen=True):
    """Matches a search query against each snippet's board, name and text."""

    query: Annotated[str, Meta(max_length=1024)]
    limit: Annotated[int, Meta(ge=1, le=1000)] = 20


class ReadSnippet(Operation[Snapshot], frozen=True):
    board: str
    name: str
    shelf: Shelf = Shelf.CURRENT


class ForgetFormerBoards(Operation[None], frozen=True):
    pass


class Draft(Message, frozen=True):
    """An edit in the outbox."""

    edit_id: str
    state: EditState
    summary: str
    returned: bool
    """It was committed once, by a coordinator whose successor never saw it."""


class Output(Message, frozen=True):
    name: str
    board: str
    device: str | None
    """The member that writes it to a folder, or None for the gist."""


class WorkspaceStatus(Message, frozen=True):
    workspace_id: str
    term: int
    revision: int
    coordinator: str | None
    """None while a takeover is due."""
    gist_id: str | None
    drafts: tuple[Draft, ...]
    conflict: ConflictCause | None
    outputs: tuple[Output, ...]
    concerns: tuple[str, ...]
    fingerprint: str
    """Changes with the document, the binding and the outbox."""


class QueryWorkspace(Operation[WorkspaceStatus], frozen=True):
    pass


class RetryEdits(Operation[Edited | None], frozen=True):
    """Sends the first draft again, based on the newest revision if it is in conflict."""


class DiscardEdits(Operation[None], frozen=True):
    """Empties the outbox, unless anything has changed since the status with this fingerprint."""

    fingerprint: str


class HandOverWorkspace(Operation[WorkspaceStatus], frozen=True):
    deadline_s: ClassVar[float] = 120.0

    device: Id


class PublishBoard(Operation[Edited], frozen=True):
    """Keeps a plaintext file in step with a board. The name's ending gives the format."""

    board: str
    name: str
    folder: str | None
    """A file handle, or None for the gist."""
    plaintext_confirmed: bool = False


class UnpublishBoard(Operation[Edited], frozen=True):
    """Deletes an output from the gist. One in a folder stays there, and changes no more."""

    name: str


class ImportSource(Message, frozen=True):
    data: bytes | None
    """A JSON or CSV file, or None for the former boards."""
    board: str = "imported"
    """For snippets that name none."""
    encoding: str | None = None
    """By default Unicode."""
    include_deleted: bool = False
    """Also add snippets whose name, or board, was deleted from the workspace."""


class ImportPreview(Message, frozen=True):
    sha256: str
    new: int
    boards: int
    """How many boards the new ones go on."""
    same: int
    different: int
    """The name is taken by other content, which stays."""
    deleted: int


class UnreadableSource(Message, frozen=True):
    problem: str
    """A sentence with the place and the cause."""


class PreviewImport(Operation[ImportPreview | UnreadableSource], frozen=True):
    source: ImportSource


class Imported(Message, frozen=True):
    added: int
    state: EditState
    revision: int


class ApplyImport(Operation[Imported | UnreadableSource], frozen=True):
    deadline_s: ClassVar[float] = 120.0

    source: ImportSource
    sha256: str


class ReadImportBackup(Operation[bytes], frozen=True):
    """Gives back an imported file, byte for byte."""

    sha256: str


BoardOperation = (
    AddSnippet
    | KeepEntry
    | RemoveSnippet
    | RemoveBoard
    | ListSnippets
    | FindSnippets
    | ReadSnippet
    | ForgetFormerBoards
)
ImportOperation = PreviewImport | ApplyImport | ReadImportBackup
WorkspaceOperation = (
    BoardOperation
    | ImportOperation
    | QueryWorkspace
    | RetryEdits
    | DiscardEdits
    | HandOverWorkspace
    | PublishBoard
    | UnpublishBoard
)
