"""One actor's SQLCipher file. SQL must parse on SQLite 3.15: no UPSERT, JSON, FTS5 or windows."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from uniclip_actors.messages.errors import (
    DISK_FULL,
    NEWER_FORMAT,
    STORAGE_DAMAGED,
    STORAGE_UNAVAILABLE,
    EngineError,
)
from uniclip_actors.runtime.failures import expected_failure
from uniclip_actors.runtime.heap import release_free_memory
from uniclip_actors.runtime.ports import Disk

try:
    from pysqlcipher3 import dbapi2 as driver
except ImportError:
    from sqlcipher3 import dbapi2 as driver

# SQLite 3.15's driver gives no result codes, only these texts.
_FAILURES = {
    "disk is full": DISK_FULL,
    "disk I/O error": STORAGE_UNAVAILABLE,
    "unable to open": STORAGE_UNAVAILABLE,
    "readonly database": STORAGE_UNAVAILABLE,
    "malformed": STORAGE_DAMAGED,
    "not a database": STORAGE_DAMAGED,
    "SQL logic error": STORAGE_DAMAGED,  # From SQLCipher, for some pages that do not authenticate.
}

REBUILT_BYTES_MAX = 128 << 20
"""A rebuild holds the whole store in memory."""


class Database:
    """A connection, for the thread that opened it. Disk trouble raises `EngineError`."""

    def __init__(
        self, disk: Disk, path: Path, key: bytes, schema: str | None, version: int = 1
    ) -> None:
        """Opens the store. A new one is made from `schema`, statements that end in semicolons.

        With no schema it opens a store of any version, for an upgrade.
        """
        self._disk = disk
        self._path = path
        self._key = key
        self._in_transaction = False
        self.is_damaged = False
        self._connect()
        try:
            if schema is not None:
                self._check_version(schema, version)
        except BaseException:
            self.close()
            raise

    def _connect(self) -> None:
        self._met_damage = False
        try:
            self._connection = driver.connect(str(self._path), isolation_level=None)
        except driver.Error as error:
            raise _translated(error) from error
        try:
            self._configure(self._key)
        except BaseException:
            self.close()
            raise

    def _configure(self, key: bytes) -> None:
        self.execute(f"PRAGMA key = \"x'{key.hex()}'\"")
        if not self.rows("PRAGMA cipher_version"):
            raise RuntimeError("the driver is plain SQLite, which would ignore the key")
        is_new = not (self._path.exists() and self._path.stat().st_size)
        for pragma in (
            "cipher_log_level = NONE",
            "cipher_compatibility = 3",  # So that either driver opens the other's files.
            "cipher_page_size = 4096",
            "locking_mode = EXCLUSIVE",  # One connection needs no shared memory, or its locks.
            f"synchronous = {'FULL' if self._disk.flushes else 'OFF'}",
            "fullfsync = ON",
            # Setting it again would cost a flushed write at every start.
            *(["auto_vacuum = INCREMENTAL"] if is_new else []),
            "journal_mode = WAL",
            "secure_delete = ON",
            # Temporary files would not be encrypted, and SQLCipher 3 corrupts a VACUUM through one.
            "temp_store = MEMORY",
            "foreign_keys = ON",
        ):
            self.execute(f"PRAGMA {pragma}")

    def _check_version(self, schema: str, version: int) -> None:
        found = self.value("PRAGMA user_version")
        if found > version:
            raise EngineError(NEWER_FORMAT)
        if 0 < found < version:
            raise EngineError(STORAGE_DAMAGED)  # The profile's upgrade would have moved it on.
        if found == 0:
            with self.transaction():
                for statement in schema.split(";"):
                    self.execute(statement)
                self.execute(f"PRAGMA user_version = {version}")

    def rows(self, sql: str, *parameters: object) -> list[Any]:
        if self._met_damage and not self._in_transaction:
            # After one bad page, SQLCipher 4 fails everything that a connection tries.
            self._connection.close()
            self._connect()
        try:
            return list(self._connection.execute(sql, parameters).fetchall())
        except driver.Error as error:
            raise self._failure(error) from error

    def value(self, sql: str, *parameters: object) -> Any:
        """The first column of the first row, or None."""
        rows = self.rows(sql, *parameters)
        return rows[0][0] if rows else None

    def execute(self, sql: str, *parameters: object) -> None:
        self.rows(sql, *parameters)

    def execute_many(self, sql: str, rows: Iterable[Sequence[object]]) -> None:
        try:
            self._connection.executemany(sql, rows)
        except driver.Error as error:
            raise self._failure(error) from error

    def _failure(self, error: Exception) -> Exception:
        translated = _translated(error)
        self._met_damage |= getattr(translated, "failure", None) == STORAGE_DAMAGED
        self.is_damaged |= self._met_damage
        return translated

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Every write belongs in one. It is flushed when the block ends."""
        self.execute("BEGIN")
        self._in_transaction = True
        try:
            yield
            with self._commit():
                self.execute("COMMIT")
        except BaseException:
            self._connection.rollback()
            raise
        finally:
            self._in_transaction = False

    @contextmanager
    def _commit(self) -> Iterator[None]:
        try:
            with self._disk.commit():
                yield
        except OSError as error:
            raise EngineError(expected_failure(error) or STORAGE_UNAVAILABLE) from error

    def checkpoint_each_commit(self) -> None:
        """For a store that must never go back: SQLite drops a damaged log without a word."""
        self.execute("PRAGMA wal_autocheckpoint = 1")

    def checkpoint(self) -> None:
        """Gives freed pages back and empties the log into the file."""
        with self._commit():
            self.execute("PRAGMA incremental_vacuum")
            self.execute("PRAGMA wal_checkpoint(TRUNCATE)")

    def scrub(self) -> None:
        """Leaves no copy of deleted rows.

        `secure_delete` clears a row where it is. It misses the copy that SQLite may have left in
        an unused part of another page when it moved the row earlier, which only a rebuild clears.
        """
        self.checkpoint()
        if self._path.stat().st_size <= REBUILT_BYTES_MAX:
            self.execute("VACUUM")
            self.execute("PRAGMA wal_checkpoint(TRUNCATE)")
            release_free_memory()

    def close(self) -> None:
        self._connection.close()


def _translated(error: Exception) -> Exception:
    for text, failure in _FAILURES.items():
        if text in str(error):
            return EngineError(failure)
    return RuntimeError("SQL failed")
