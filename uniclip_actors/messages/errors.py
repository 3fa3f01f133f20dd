"""How an operation fails. Failures particular to one operation are defined beside it."""

from enum import StrEnum

from uniclip_actors.messages.base import Message


class Category(StrEnum):
    INVALID_INPUT = "InvalidInput"
    INVALID_STATE = "InvalidState"
    UNAUTHORIZED = "Unauthorized"
    NOT_FOUND = "NotFound"
    CONFLICT = "Conflict"
    UNAVAILABLE = "Unavailable"
    DEADLINE_EXCEEDED = "DeadlineExceeded"
    INTERNAL = "Internal"


class Failure(Message, frozen=True):
    """A stable code with one fixed sentence that tells a person what to do."""

    code: str
    category: Category
    advice: str
    retryable: bool = False


class EngineError(Exception):
    """A `Failure`, raised."""

    def __init__(self, failure: Failure) -> None:
        super().__init__(failure.advice)
        self.failure = failure
        self.code = failure.code
        self.category = failure.category
        self.retryable = failure.retryable


class ProtocolError(Exception):
    """Bytes from a peer or a file are malformed or do not authenticate."""


INTERNAL = Failure(
    "internal",
    Category.INTERNAL,
    "Part of the engine failed and is restarting; try again.",
    retryable=True,
)
INVALID_OPERATION = Failure(
    "invalid_operation",
    Category.INVALID_INPUT,
    "The operation has a missing, mistyped or out-of-range field; compare it with the schema.",
)
DEADLINE_EXCEEDED = Failure(
    "deadline_exceeded",
    Category.DEADLINE_EXCEEDED,
    "The operation ran out of time and may still have taken effect; check before repeating it.",
    retryable=True,
)
CANCELLED = Failure(
    "cancelled",
    Category.INVALID_STATE,
    "The operation was cancelled before it finished; repeat it if you still want it.",
)
INTERRUPTED = Failure(
    "interrupted",
    Category.UNAVAILABLE,
    "The device was locked or changed space before the operation finished; try again.",
    retryable=True,
)
BUSY = Failure(
    "busy",
    Category.UNAVAILABLE,
    "Too many operations are in flight; wait for some to finish and try again.",
    retryable=True,
)
NOT_RUNNING = Failure(
    "not_running",
    Category.INVALID_STATE,
    "The engine is suspended or stopped; resume it or start a new one.",
)
WOULD_DEADLOCK = Failure(
    "would_deadlock",
    Category.INVALID_STATE,
    "This thread serves the engine, so it cannot also wait for it; submit the operation instead.",
)
PROFILE_IN_USE = Failure(
    "profile_in_use",
    Category.CONFLICT,
    "Another process is running this profile; stop it first, or connect to it.",
)
LOCKED = Failure("locked", Category.UNAUTHORIZED, "This device is locked; unlock it first.")
NO_SPACE = Failure(
    "no_space",
    Category.INVALID_STATE,
    "This device is in no space yet; create one (init) or join one (join).",
)
DISK_FULL = Failure(
    "disk_full",
    Category.UNAVAILABLE,
    "The disk is full; free some space and try again.",
    retryable=True,
)
STORAGE_UNAVAILABLE = Failure(
    "storage_unavailable",
    Category.UNAVAILABLE,
    "The profile's folder cannot be read or written; check its permissions and its disk.",
    retryable=True,
)
STORAGE_DAMAGED = Failure(
    "storage_damaged",
    Category.INTERNAL,
    "Stored data is damaged and was left untouched; restore the profile from a copy, or reset.",
)
STORE_RENEWED = Failure(
    "store_renewed",
    Category.UNAVAILABLE,
    "A damaged store was set aside, and a new one is in use; see the status, and try again.",
    retryable=True,
)
MANIFEST_DAMAGED = Failure(
    "manifest_damaged",
    Category.INTERNAL,
    "The profile's manifest, which holds its keys, is damaged or missing; put back a copy of it,"
    " or start again with a factory reset.",
)
NEWER_FORMAT = Failure(
    "newer_format",
    Category.INVALID_STATE,
    "A newer UniClip wrote this profile, which was left untouched; upgrade to open it.",
)
LIBSODIUM_MISSING = Failure(
    "libsodium_missing",
    Category.UNAVAILABLE,
    "libsodium is not installed; install it (apt install libsodium23, brew install libsodium).",
)
