"""One process at a time owns a profile."""

from pathlib import Path

from filelock import FileLock, Timeout

from uniclip_actors.messages.errors import PROFILE_IN_USE, EngineError

LEASE_NAME = "lease"


class Lease:
    """A kernel lock, which ends with its process however that ends."""

    def __init__(self, folder: Path) -> None:
        self._lock = FileLock(folder / LEASE_NAME, mode=0o600, thread_local=False)
        try:
            self._lock.acquire(blocking=False)
        except Timeout as error:
            raise EngineError(PROFILE_IN_USE) from error

    def close(self) -> None:
        self._lock.release()
