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
    ProtocolError,
)
from uniclip_actors.runtime.failures import expected_failure
from uniclip_actors.runtime.ports import Disk
from uniclip_actors.storage.durable import flush_folder, make_folder, replace_file
from uniclip_actors.storage.layout import log_of, setback_of
from uniclip_actors.storage.wal import PAGE_BYTES, LogWatch, log_of_pages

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
        self._relies_on_log = True
        self._watch = LogWatch(path)
        self.is_damaged = False
        self._connect()
        try:
            if self._watch.noted_bytes:
                self._look_for_lost_commits()
            if schema is not None:
                self._check_version(schema, version)
        except BaseException:
            self.close()
            raise

    def _connect(self) -> None:
        try:
            self._connection = driver.connect(str(self._path), isolation_level=None)
        except driver.Error as error:
            raise _translated(error) from error
        self._must_reconnect = False
        try:
            self._configure()
        except BaseException:
            self.close()
            self._must_reconnect = True
            raise

    def _disconnect(self) -> None:
        """SQLite empties the log into the file, and removes it."""
        self._must_reconnect = True
        self._watch.forget()
        self._connection.close()

    def _configure(self) -> None:
        self.execute(f"PRAGMA key = \"x'{self._key.hex()}'\"")
        if not self.rows("PRAGMA cipher_version"):
            raise RuntimeError("the driver is plain SQLite, which would ignore the key")
        is_new = not (self._path.exists() and self._path.stat().st_size)
        for pragma in (
            "cipher_log_level = NONE",
            "cipher_compatibility = 3",  # So that either driver opens the other's files.
            f"cipher_page_size = {PAGE_BYTES}",
            "locking_mode = EXCLUSIVE",  # One connection needs no shared memory, or its locks.
            f"synchronous = {'FULL' if self._disk.flushes else 'OFF'}",
            "fullfsync = ON",
            # Setting it again would cost a flushed write at every start.
            *(["auto_vacuum = INCREMENTAL"] if is_new else []),
            "journal_mode = WAL",
            "secure_delete = ON",
            *([] if self._relies_on_log else ["wal_autocheckpoint = 1"]),
            "temp_store = MEMORY",  # Temporary files would not be encrypted.
            "foreign_keys = ON",
        ):
            self.execute(f"PRAGMA {pragma}")

    def _look_for_lost_commits(self) -> None:
        try:
            ((_, frames_recovered, _),) = self.rows("PRAGMA wal_checkpoint(PASSIVE)")
        except EngineError as error:
            if error.failure == DISK_FULL:
                return  # What is stored must stay readable.
            raise
        if self._watch.has_lost_commits(frames_recovered):
            setback = setback_of(self._path)
            make_folder(self._disk, setback.parent)
            setback.touch(0o600)
            flush_folder(self._disk, setback.parent)
        self._empty_log()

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
        if self._must_reconnect and not self._in_transaction:
            self._disconnect()
            self._connect()
        try:
            return list(self._connection.execute(sql, parameters).fetchall())
        except (driver.Error, MemoryError) as error:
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
        except (driver.Error, MemoryError) as error:
            raise self._failure(error) from error

    def _failure(self, error: Exception) -> Exception:
        if isinstance(error, MemoryError):
            # That is also how SQLCipher 4 refuses to write after a bad page. A read tells which.
            try:
                self._connection.execute("PRAGMA user_version")
            except driver.Error as cause:
                error = cause
        translated = _translated(error)
        if getattr(translated, "failure", None) == STORAGE_DAMAGED:
            # After one bad page, SQLCipher 4 fails everything that a connection tries.
            self.is_damaged = self._must_reconnect = True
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
            if self._relies_on_log:
                self._watch.committed()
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
            raise _disk_trouble(error) from error

    def checkpoint_each_commit(self) -> None:
        """For a store that must never go back, as it would if its log were lost."""
        self._relies_on_log = False
        self._watch.forget()
        self.execute("PRAGMA wal_autocheckpoint = 1")

    def checkpoint(self) -> None:
        """Gives freed pages back and empties the log into the file."""
        with self._commit():
            self.execute("PRAGMA incremental_vacuum")
            self._empty_log()

    def _empty_log(self) -> None:
        self._watch.forget()
        self.execute("PRAGMA wal_checkpoint(TRUNCATE)")

    def scrub(self) -> None:
        """Leaves no copy of deleted rows, in the log or in the unused parts of pages.

        The cleared pages reach the file through a log, so that a crash cannot tear one.
        """
        from uniclip_actors.storage.pages import Pages

        self.checkpoint()
        if not self.value("PRAGMA auto_vacuum") or log_of(self._path).stat().st_size:
            raise RuntimeError("a scrub needs the store's page maps, and an empty log to replace")
        self._disconnect()
        try:
            with self._path.open("rb", buffering=16 * PAGE_BYTES) as file:
                pages = Pages(file, self._key)
                log = log_of_pages(pages.cleared(), pages.count)
                replace_file(self._disk, log_of(self._path), log)
        except ProtocolError as error:
            raise self._failure(error) from error
        except OSError as error:
            raise _disk_trouble(error) from error
        self._empty_log()

    def close(self) -> None:
        self._disconnect()
        self._must_reconnect = False


def _disk_trouble(error: OSError) -> EngineError:
    return EngineError(expected_failure(error) or STORAGE_UNAVAILABLE)


def _translated(error: Exception) -> Exception:
    if isinstance(error, ProtocolError):
        return EngineError(STORAGE_DAMAGED)
    for text, failure in _FAILURES.items():
        if text in str(error):
            return EngineError(failure)
    return RuntimeError("SQL failed")
