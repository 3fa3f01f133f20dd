"""The user's files, for exports and backups. These calls are for workers."""

from collections.abc import Iterable

from uniclip_actors.messages.errors import DISK_FULL, EngineError
from uniclip_actors.messages.operations.history import (
    BACKUP_UNREADABLE,
    DESTINATION_EXISTS,
    DESTINATION_UNWRITABLE,
)
from uniclip_actors.runtime.capabilities import CapabilityError, Files
from uniclip_actors.runtime.failures import expected_failure


def write_file(files: Files, handle: str, chunks: Iterable[bytes]) -> None:
    try:
        files.write(handle, chunks)
    except FileExistsError as error:
        raise EngineError(DESTINATION_EXISTS) from error
    except (OSError, ValueError, CapabilityError) as error:
        is_full = expected_failure(error) == DISK_FULL
        raise EngineError(DISK_FULL if is_full else DESTINATION_UNWRITABLE) from error


class SourceFile:
    """One version of a file, however often it is read."""

    def __init__(self, files: Files, handle: str) -> None:
        self._files = files
        try:
            self._info = files.describe(handle)
        except (OSError, CapabilityError) as error:
            raise EngineError(BACKUP_UNREADABLE) from error
        if self._info.kind not in ("file", "executable"):
            raise EngineError(BACKUP_UNREADABLE)
        self.size = self._info.size

    def read(self, offset: int, size: int) -> bytearray:
        """Gives fewer bytes only at the file's end."""
        buffer = bytearray(max(0, min(size, self.size - offset)))
        try:
            self._files.read_into(self._info, offset, memoryview(buffer))
        except (OSError, CapabilityError) as error:
            raise EngineError(BACKUP_UNREADABLE) from error
        return buffer
