"""Several files, or a folder, which travel as a zip. Each generator is stepped by the worker."""

import hashlib
import os
import stat
import zipfile
import zlib
from collections.abc import Callable, Generator, Iterable, Iterator
from functools import partial
from http import HTTPStatus
from pathlib import Path

from uniclip_actors.actors.files.names import NameRules, local_names
from uniclip_actors.compat.protocol import (
    CHUNK_BYTES,
    FILE_BYTES_MAX,
    RefusedError,
    group_hash,
    is_plain_name,
)
from uniclip_actors.compat.uploads import Upload
from uniclip_actors.messages.manifest import DEPTH_MAX

ENTRIES_MAX = 100_000

Entries = dict[str, tuple[int, str] | None]

_BAD_ZIP = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError, OverflowError)
_COLLISION = (FileExistsError, NotADirectoryError)


def read_file(path: Path) -> Generator[bytes, None, None]:
    with path.open("rb") as file:
        yield from iter(partial(file.read, CHUNK_BYTES), b"")


def measure(chunks: Iterable[bytes]) -> Generator[bytes, None, tuple[int, str]]:
    """Passes the chunks on, and returns their size and hash."""
    size, sha256 = 0, hashlib.sha256()
    for chunk in chunks:
        size += len(chunk)
        sha256.update(chunk)
        yield chunk
    return size, sha256.hexdigest().upper()


def write_file(path: Path, chunks: Iterable[bytes]) -> Generator[bytes, None, None]:
    with path.open("xb") as file:
        for chunk in chunks:
            file.write(chunk)
            yield chunk


def unpack(
    upload: Upload, folder: Path, check_room: Callable[[int], None]
) -> Generator[bytes, None, str]:
    """Returns the group's hash. A link in the zip becomes a file that holds its target."""
    entries: Entries = {}
    try:
        with zipfile.ZipFile(upload, metadata_encoding="utf-8") as archive:
            check_room(_unpacked_size(archive.infolist(), upload.size))
            for member in archive.infolist():
                parts = _parts(member.filename)
                for depth in range(1, len(parts) + member.is_dir()):
                    if (path := "/".join(parts[:depth]) + "/") not in entries:
                        (folder / path).mkdir()
                        entries[path] = None
                _check_limits(len(entries), 0)
                if not member.is_dir():
                    with archive.open(member) as source:
                        chunks = iter(partial(source.read, CHUNK_BYTES), b"")
                        written = write_file(folder.joinpath(*parts), chunks)
                        entries["/".join(parts)] = yield from measure(written)
                yield b""
    except _BAD_ZIP:
        raise RefusedError("A group is a plain zip, and this is not, or is damaged.") from None
    except _COLLISION:
        raise RefusedError("The zip holds two things of one name.") from None
    if not entries:
        raise RefusedError("The zip is empty.")
    return group_hash(entries)


def describe(paths: list[Path]) -> Generator[bytes, None, tuple[str, int]]:
    """Returns the hash and the size of what `pack` will hold."""
    entries: Entries = {}
    for name, path in _walk(paths):
        entries[name] = None if name.endswith("/") else (yield from measure(read_file(path)))
    return group_hash(entries), sum(file[0] for file in entries.values() if file)


def pack(paths: list[Path]) -> Generator[bytes, None, None]:
    """Makes the zip as it is sent. Java cannot stream a stored entry, so each is deflated."""
    pipe = _Pipe()
    with zipfile.ZipFile(pipe, "w", zipfile.ZIP_DEFLATED, compresslevel=0) as archive:
        for name, path in _walk(paths):
            if name.endswith("/"):
                archive.mkdir(name)
                continue
            is_huge = path.stat().st_size > zipfile.ZIP64_LIMIT // 2
            with archive.open(name, "w", force_zip64=is_huge) as member:
                for chunk in read_file(path):
                    member.write(chunk)
                    yield pipe.take()
    yield pipe.take()


def shown_names(paths: list[Path]) -> list[str]:
    """What the protocol can carry of local names, each once, since a client drops repeats."""
    names = (os.fsencode(path.name).decode(errors="replace").replace("\\", "_") for path in paths)
    return local_names(names, NameRules())


def _walk(paths: list[Path]) -> Iterator[tuple[str, Path]]:
    """Below what was chosen, a link is left out: it could lead to something that was not."""
    left = [(name, at, at.stat()) for name, at in zip(shown_names(paths), paths, strict=True)]
    while left:
        name, path, status = left.pop()
        if stat.S_ISDIR(status.st_mode):
            yield f"{name}/", path
            children = sorted(path.iterdir())
            pairs = zip(shown_names(children), children, strict=True)
            left += [(f"{name}/{shown}", each, each.lstat()) for shown, each in pairs]
        elif stat.S_ISREG(status.st_mode) and os.access(path, os.R_OK):
            yield name, path


def _unpacked_size(members: list[zipfile.ZipInfo], zip_bytes: int) -> int:
    """`zipfile` stops at the stated sizes, but bounds its memory only for these two methods."""
    if {each.compress_type for each in members} - {zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED}:
        raise zipfile.BadZipFile
    if not all(0 <= each.header_offset < zip_bytes for each in members):
        raise zipfile.BadZipFile  # Seeking there would fail as a disk does.
    size = sum(each.file_size for each in members)
    _check_limits(len(members), size)
    return size


def _check_limits(count: int, size: int) -> None:
    if count > ENTRIES_MAX or size > FILE_BYTES_MAX:
        raise RefusedError(
            f"A group holds at most {ENTRIES_MAX:,} files and {FILE_BYTES_MAX >> 30} GiB.",
            HTTPStatus.REQUEST_ENTITY_TOO_LARGE,
        )


def _parts(name: str) -> list[str]:
    parts = name.removeprefix("./").removesuffix("/").split("/")
    if len(parts) > DEPTH_MAX or not all(map(is_plain_name, parts)):
        raise RefusedError("A name in the zip leads out of it, or is too long.")
    return parts


class _Pipe:
    """With no `tell` or `seek`, it makes `zipfile` write strictly forwards."""

    def __init__(self) -> None:
        self._parts: list[bytes] = []

    def write(self, data: bytes) -> int:
        self._parts.append(data)
        return len(data)

    def take(self) -> bytes:
        parts, self._parts = self._parts, []
        return b"".join(parts)

    def flush(self) -> None:
        pass

    close = flush
