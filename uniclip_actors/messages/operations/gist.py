"""Keeping the workspace's document in a GitHub gist, and auditing a download of it."""

from typing import Annotated, ClassVar

from msgspec import Meta

from uniclip_actors.messages.base import Message, Operation
from uniclip_actors.messages.errors import Category, Failure
from uniclip_actors.messages.operations.workspace import WorkspaceStatus

GIST_FILE_BYTES_MAX = 10_000_000
"""GitHub serves larger files only through git."""
GITHUB = "https://api.github.com"

GistId = Annotated[str, Meta(pattern=r"^[0-9a-f]{1,64}\Z")]

UNREADABLE_DOCUMENT = Failure(
    "unreadable_document",
    Category.INVALID_INPUT,
    "The workspace document is damaged, or sealed under a key that this device never held.",
)
NEWER_DOCUMENT = Failure(
    "newer_document",
    Category.INVALID_STATE,
    "A newer UniClip wrote the workspace document, which was left untouched; upgrade.",
)
OTHER_WORKSPACE = Failure(
    "other_workspace", Category.CONFLICT, "The document belongs to another workspace."
)
NO_GIST = Failure(
    "no_gist", Category.INVALID_STATE, "The workspace is in no gist; connect one first."
)
BAD_GIST_SERVER = Failure(
    "bad_gist_server",
    Category.INVALID_INPUT,
    "The server must be an https:// address, such as https://api.github.com.",
)
GIST_SIGNED_OUT = Failure(
    "gist_signed_out",
    Category.UNAUTHORIZED,
    "The coordinator has no GitHub token, so edits wait; give it one (workspace gist connect).",
)
GIST_TOKEN_REFUSED = Failure(
    "gist_token_refused",
    Category.UNAUTHORIZED,
    "GitHub refused the token; connect with one that is current and may write gists.",
)
GIST_TOKEN_NOT_KEPT = Failure(
    "gist_token_not_kept",
    Category.UNAVAILABLE,
    "Secure storage is absent or closed; unlock it, or do not ask to remember the token.",
)
GIST_NOT_FOUND = Failure(
    "gist_not_found",
    Category.NOT_FOUND,
    "GitHub shows this token no such gist; check the token's account and its gist permission.",
)
GIST_AMBIGUOUS = Failure(
    "gist_ambiguous",
    Category.CONFLICT,
    "Several gists claim this workspace, so none was chosen; name one by its id.",
)
GIST_INVALID = Failure(
    "gist_invalid",
    Category.CONFLICT,
    "The gist is public, or is not this workspace's, so it was left untouched.",
)
GIST_ALREADY_BOUND = Failure(
    "gist_already_bound",
    Category.CONFLICT,
    "The workspace is in another gist; leave that one first.",
)
GIST_TOO_LARGE = Failure(
    "gist_too_large",
    Category.INVALID_INPUT,
    "GitHub cannot hold or did not accept the workspace; remove large snippets, or leave the gist.",
)
GIST_RATE_LIMITED = Failure(
    "gist_rate_limited",
    Category.UNAVAILABLE,
    "GitHub's rate limit is used up; edits wait until it is lifted.",
    retryable=True,
)
GIST_UNREACHABLE = Failure(
    "gist_unreachable",
    Category.UNAVAILABLE,
    "GitHub did not answer properly; edits wait until it does.",
    retryable=True,
)
GIST_GIVEN_UP = Failure(
    "gist_given_up",
    Category.UNAVAILABLE,
    "GitHub has failed for hours, so edits wait; try again when it is back (workspace retry).",
)


class ConnectGist(Operation[WorkspaceStatus], frozen=True):
    """Signs in. A workspace that is in no gist yet is bound to its own, or to a new one."""

    deadline_s: ClassVar[float] = 180.0

    token: str
    gist_id: GistId | None = None
    remember: bool = False
    """Keep the token in secure storage."""
    server: str = GITHUB


class SignOutOfGist(Operation[None], frozen=True):
    """Forgets the token, and keeps the binding and the outbox."""

    deadline_s: ClassVar[float] = 120.0


class LeaveGist(Operation[WorkspaceStatus], frozen=True):
    """Makes the coordinator's own store the authority again. The gist stays as it is."""

    deadline_s: ClassVar[float] = 120.0


class DocumentAudit(Message, frozen=True):
    workspace_id: str
    schema: int
    term: int
    revision: int
    changed_at_ms: int
    mutation_id: str
    boards: int
    snippets: int
    outputs: int
    tombstones: int


class AuditDocument(Operation[DocumentAudit], frozen=True):
    """Opens a document that was downloaded from the gist. It uses no network."""

    document: bytes
    workspace_id: str | None = None
    """Fail unless it is this workspace's."""
    export_to: str | None = None
    """The handle of a new file, for its text snippets as JSON."""


GistOperation = ConnectGist | SignOutOfGist | LeaveGist | AuditDocument
