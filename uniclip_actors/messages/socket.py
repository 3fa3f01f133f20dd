"""What a daemon and its local clients say to each other.

`Hello`, `Welcome` and `Stop` only ever gain optional fields, so that any version can stop another.
"""

from typing import Annotated, Any

from msgspec import Meta

from uniclip_actors.messages.base import Message
from uniclip_actors.messages.errors import Category, Failure

DISPLAY_VARIABLES = ("DISPLAY", "XAUTHORITY", "WAYLAND_DISPLAY", "XDG_RUNTIME_DIR")
"""All that a process needs from its environment to reach a display."""

CallId = Annotated[int, Meta(ge=0, lt=1 << 53)]

NO_DAEMON = Failure(
    "no_daemon",
    Category.UNAVAILABLE,
    "No daemon is running for this profile; start one with `uniclip start`.",
    retryable=True,
)
DAEMON_GONE = Failure(
    "daemon_gone",
    Category.UNAVAILABLE,
    "The daemon stopped before it answered; check whether the change was made, then try again.",
    retryable=True,
)
DAEMON_SILENT = Failure(
    "daemon_silent",
    Category.DEADLINE_EXCEEDED,
    "The daemon does not answer; try again, or end its process if this lasts.",
    retryable=True,
)
DAEMON_FOREIGN = Failure(
    "daemon_foreign",
    Category.UNAUTHORIZED,
    "This profile's daemon belongs to another user; run the command as that user.",
)
VERSION_MISMATCH = Failure(
    "version_mismatch",
    Category.CONFLICT,
    "The daemon runs another version of UniClip; stop it with `uniclip stop` and start it again.",
)
TOO_MANY_CLIENTS = Failure(
    "too_many_clients",
    Category.UNAVAILABLE,
    "The daemon has too many clients; close some, such as `uniclip watch`, and try again.",
    retryable=True,
)
FRAME_TOO_LARGE = Failure(
    "frame_too_large",
    Category.INVALID_INPUT,
    "That is more than the daemon's socket carries at once; send it as a file instead.",
)


class Hello(Message, frozen=True):
    """Opens a connection. The encoding of this frame is the encoding of all that follow."""

    display: dict[str, str] | None = None
    """The client's `DISPLAY_VARIABLES`, for a daemon that has no clipboard yet."""
    token: str = ""
    """Only where the socket is loopback TCP."""


class Welcome(Message, frozen=True):
    version: str
    pid: int
    clipboard_problem: str | None = None
    """Why the daemon has no system clipboard, as a sentence for people."""
    token: str = ""


class Call(Message, frozen=True):
    """Starts an operation. Exactly one `Reply` with the same id ends it."""

    id: CallId
    operation: dict[str, Any]
    deadline_s: Annotated[float, Meta(gt=0, le=1e9)] | None = None


class Cancel(Message, frozen=True):
    """Ends a call as cancelled, unless it has ended already."""

    id: CallId


class Subscribe(Message, frozen=True):
    """Every event after the `Reply` comes as an `Announcement`."""

    id: CallId


class Inspect(Message, frozen=True):
    """Its result is an `Inspection`."""

    id: CallId


class ReloadPhones(Message, frozen=True):
    """Makes the phone line follow its saved configuration. The `Reply` says why it cannot."""

    id: CallId


class Stop(Message, frozen=True):
    """Ends the daemon. There is no reply: the connection closes when the process ends."""


class Reply(Message, frozen=True):
    id: CallId
    result: Any = None
    failure: Failure | None = None


class Announcement(Message, frozen=True):
    event: dict[str, Any]


ToDaemon = Call | Cancel | Subscribe | Inspect | ReloadPhones | Stop
ToClient = Reply | Announcement
