"""Turns an exception into what a host may see of it."""

import errno
from collections.abc import Callable

from uniclip_actors.messages.errors import DISK_FULL, STORAGE_UNAVAILABLE, EngineError, Failure

_BY_ERRNO: dict[int | None, Failure] = {
    errno.ENOSPC: DISK_FULL,
    errno.EDQUOT: DISK_FULL,
    errno.EACCES: STORAGE_UNAVAILABLE,
    errno.EPERM: STORAGE_UNAVAILABLE,
    errno.EROFS: STORAGE_UNAVAILABLE,
    errno.ENOTDIR: STORAGE_UNAVAILABLE,
    errno.EIO: STORAGE_UNAVAILABLE,
}


def expected_failure(error: BaseException) -> Failure | None:
    """Gives None for a bug."""
    if isinstance(error, EngineError):
        return error.failure
    return _BY_ERRNO.get(error.errno) if isinstance(error, OSError) else None


def failure_from(work: Callable[[], object]) -> Failure | None:
    """Does work on the disk, and gives what kept it from finishing."""
    try:
        work()
    except (EngineError, OSError) as error:
        return expected_failure(error) or STORAGE_UNAVAILABLE
    return None
