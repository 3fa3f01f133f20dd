"""The files of this machine. A handle is an absolute path, or a `file:` URI."""

import errno
import os
import socket
import stat
import struct
import time
from collections.abc import Iterable, Iterator
from io import FileIO
from pathlib import Path
from typing import Any
from urllib.parse import unquote_to_bytes

from uniclip_actors.hosts.private import write_whole
from uniclip_actors.runtime.capabilities import FileChangedError, FileInfo

_VERSION = struct.Struct("<5Q")
_64_BITS = (1 << 64) - 1
_TIMESTAMP_TICK_NS = 10_000_000
_NAMES_ANOTHER_PLACE = 0x20000000
"""The bit of a Windows reparse tag that links and junctions have, and cloud files lack."""
_USER = os.geteuid() if os.name == "posix" else None


def handle_of(path: str | os.PathLike[str]) -> str:
    """A handle that survives any encoding, even if the path is not valid text."""
    return Path(path).absolute().as_uri()


def path_of(handle: str) -> str:
    if not handle.startswith("file:"):
        return handle
    path = handle.removeprefix("file:")
    if path.startswith("//"):
        host, slash, rest = path[2:].partition("/")
        path = path if os.name == "nt" and not _is_this_host(host) else slash + rest
    # Not urlsplit: applications leave `#` and `?` unescaped, and a file has no fragment or query.
    path = os.fsdecode(unquote_to_bytes(os.fsencode(path)))
    return path[1:] if os.name == "nt" and path[2:3] == ":" else path


class LocalFiles:
    def describe(self, handle: str) -> FileInfo:
        path = Path(path_of(handle))
        if not path.is_absolute() or "\0" in str(path):
            raise FileNotFoundError(errno.ENOENT, "not an absolute path")
        name = (path.resolve() if path.name == ".." else path).name
        return _info(str(path), name, path.stat())

    def children(self, folder: FileInfo) -> Iterator[FileInfo]:
        with os.scandir(folder.handle) as entries:
            for entry in entries:
                try:
                    # Not entry.stat(), which on Windows leaves out the file's identity.
                    yield _info(entry.path, entry.name, os.lstat(entry.path))
                except OSError:
                    yield FileInfo(entry.path, entry.name, "unreadable", 0, 0, b"")

    def read_into(self, file: FileInfo, offset: int, buffer: memoryview) -> None:
        with FileIO(file.handle, opener=_open_without_waiting) as source:
            if offset:
                source.seek(offset)
            while buffer and (count := source.readinto(buffer)):
                buffer = buffer[count:]
            if buffer or _version(os.fstat(source.fileno())) != file.version:
                raise FileChangedError

    def write(self, handle: str, chunks: Iterable[bytes]) -> None:
        path = Path(path_of(handle))
        if os.path.lexists(path):
            raise FileExistsError(errno.EEXIST, "the file exists")
        write_whole(_draft_in(path.parent), path, chunks, move_to_free_name)

    def replace(self, folder: str, name: str, data: bytes) -> None:
        draft = _draft_in(Path(path_of(folder)))
        write_whole(draft, draft.with_name(name), [data])

    def from_uri(self, uri: str) -> str | None:
        scheme, _, rest = uri.partition(":")
        if scheme.lower() != "file" or not rest.startswith("/"):
            return None
        host = rest[2:].partition("/")[0] if rest.startswith("//") else ""
        return (
            handle_of(path_of(f"file:{rest}")) if os.name == "nt" or _is_this_host(host) else None
        )

    def to_uri(self, handle: str) -> str:
        return handle_of(path_of(handle))


def move_to_free_name(source: Path, target: Path) -> None:
    """Renames, or raises `FileExistsError`. POSIX's own rename would replace the target."""
    if os.name == "nt":
        source.rename(target)
        return
    if source.is_dir():
        target.mkdir()
    else:
        try:
            os.link(source, target)
        except FileExistsError:
            raise
        except OSError:  # FAT and some network disks have no hard links.
            target.touch(exist_ok=False)
        else:
            source.unlink()
            return
    source.replace(target)


def _draft_in(folder: Path) -> Path:
    return folder / f".uniclip-{os.urandom(8).hex()}"


def _is_this_host(host: str) -> bool:
    return host.lower() in ("", "localhost", socket.gethostname().lower())


def _open_without_waiting(path: str, flags: int) -> int:
    """A pipe that has taken a file's place would otherwise block for ever."""
    flags |= getattr(os, "O_NOCTTY", 0)
    try:
        return os.open(path, flags | getattr(os, "O_NONBLOCK", 0))
    except BlockingIOError:  # A file server holds a lease on it, and has now been told to let go.
        return os.open(path, flags)


def _version(status: os.stat_result) -> bytes:
    changed_ns = status.st_ctime_ns if os.name == "posix" else 0
    return _VERSION.pack(
        status.st_dev & _64_BITS,
        status.st_ino & _64_BITS,
        status.st_size,
        status.st_mtime_ns & _64_BITS,
        changed_ns & _64_BITS,
    )


def _info(path: str, name: str, status: os.stat_result) -> FileInfo:
    mode, size, target = status.st_mode, 0, ""
    kind: Any = "special"
    if stat.S_ISLNK(mode) or getattr(status, "st_reparse_tag", 0) & _NAMES_ANOTHER_PLACE:
        kind, target = "link", Path(path).readlink().as_posix()
    elif stat.S_ISDIR(mode):
        kind = "folder"
    elif stat.S_ISREG(mode):
        kind, size = "executable" if mode & stat.S_IXUSR else "file", status.st_size
        if not ((status.st_uid == _USER and mode & stat.S_IRUSR) or os.access(path, os.R_OK)):
            kind = "unreadable"
        # A second write within one tick of the file system's clock would keep the same version.
        if 0 <= (age_ns := time.time_ns() - status.st_ctime_ns) < _TIMESTAMP_TICK_NS:
            time.sleep((_TIMESTAMP_TICK_NS - age_ns) / 1e9)
    return FileInfo(path, name, kind, size, status.st_mtime_ns, _version(status), target)
