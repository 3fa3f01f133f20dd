"""One copy in the clear, in the cache. All of this is slow, and so for workers.

    NAME/            the files, whole and durable from the moment that the folder exists
    NAME.partial/    the same tree while it is written, beside the files that span chunks
    NAME.digests     a keyed hash of each chunk that was written

Nothing counts as flushed until the end. After a crash, the digests say which chunks are on disk.
"""
# Paths are strings here: making a Path for a small file costs a third as much as writing it.
# ruff: noqa: PTH102, PTH104, PTH105, PTH114, PTH208, PTH211

import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property
from io import FileIO
from itertools import chain, islice
from pathlib import Path

from blake3 import blake3

from uniclip_actors.actors.files.disk import Flusher
from uniclip_actors.actors.files.layout import Layout
from uniclip_actors.actors.files.names import NameRules, stays_inside, substitutes
from uniclip_actors.messages.errors import ProtocolError
from uniclip_actors.messages.manifest import TOP, Item, ItemKind
from uniclip_actors.messages.operations.files import Renamed
from uniclip_actors.runtime.ports import Disk
from uniclip_actors.storage.durable import flush_folder, write_behind

PARTIAL = ".partial"
DIGESTS = ".digests"
RENAMED_SHOWN_MAX = 100

_DIGEST_BYTES = 16
_TIMES_BY_FD = os.utime in os.supports_fd
_WRITE = os.O_WRONLY | os.O_CREAT | getattr(os, "O_NOFOLLOW", 0) | getattr(os, "O_BINARY", 0)


def remove_tree(folder: Path) -> None:
    """Removes a copy from the cache, whole or partial. Half a copy never looks whole."""
    partial = folder.with_suffix(PARTIAL)
    with suppress(FileNotFoundError):
        shutil.rmtree(partial)
    with suppress(FileNotFoundError):
        shutil.rmtree(folder.rename(partial))
    folder.with_suffix(DIGESTS).unlink(missing_ok=True)


class Tree:
    def __init__(self, disk: Disk, folder: Path, layout: Layout, rules: NameRules, key: bytes):
        self._disk = disk
        self._folder = folder
        self._partial = folder.with_suffix(PARTIAL)
        self._digests = folder.with_suffix(DIGESTS)
        self._growing = f"{self._partial / 'tree'}{os.sep}"
        self._layout = layout
        self._items = layout.items
        self._key = key
        self.flusher = Flusher(folder.parent)
        self._renamed = substitutes(self._items, rules)
        self._folders = {TOP: ""}
        """The path of each, by its index, with a separator at its end."""
        for index, item in enumerate(self._items):
            if item.kind is ItemKind.FOLDER:
                self._folders[index] = self._path(index, item) + os.sep

    def top_paths(self) -> list[Path]:
        return [
            self._folder / self._path(index, item)
            for index, item in enumerate(self._items)
            if item.parent == TOP and item.kind is not ItemKind.LINK
        ]

    def renamed(self) -> tuple[Renamed, ...]:
        wanted = dict(islice(self._renamed.items(), RENAMED_SHOWN_MAX))
        folders, found = {TOP: ""}, []
        for index, item in enumerate(self._items if wanted else ()):
            if item.kind is ItemKind.FOLDER:
                folders[index] = f"{folders[item.parent]}{item.name}/"
            if index in wanted:
                found.append(Renamed(folders[item.parent] + item.name, wanted[index]))
        return tuple(found)

    def is_intact(self) -> bool:
        """Pasting hands these very files to applications, which may edit them or move them away."""
        try:
            touched, count = False, 0
            for index, item in enumerate(self._items):
                count += 1
                if item.kind is not ItemKind.LINK:
                    status = os.lstat(self._whole_path(index, item))
                    if item.kind is not ItemKind.FOLDER:
                        touched |= status.st_mtime_ns != item.modified_ns
                        if status.st_size != item.size:
                            return False
            if self._count_entries(f"{self._folder}{os.sep}") > count:
                return False
            return not touched or all(self.read(self._layout.chunks))
        except (OSError, ProtocolError):
            return False

    def read(self, chunks: range) -> Iterator[memoryview]:
        """Reads the whole copy, into one buffer. Raises `ProtocolError` if it was altered."""
        buffer = self._layout.new_buffer()
        with self._digests.open("rb") as digests:
            digests.seek(chunks.start * _DIGEST_BYTES)
            for chunk in chunks:
                data = self._read(chunk, buffer, self._whole_path)
                if self._digest(data) != digests.read(_DIGEST_BYTES):
                    raise ProtocolError("a cached file was altered")
                yield data

    def begin(self) -> None:
        """Makes the folders, unless an earlier attempt has."""
        if self._folder.exists():
            remove_tree(self._folder)
        self._folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)  # Caches get wiped.
        self._partial.mkdir(mode=0o700, exist_ok=True)
        for path in self._folders.values():
            with suppress(FileExistsError):
                os.mkdir(self._growing + path, 0o700)
        self._digests.touch(mode=0o600)

    def salvage(self) -> Iterator[tuple[int, memoryview]]:
        """Gives each chunk of the partial files that is intact, with its number."""
        if not (recorded := self._digests.exists() and self._digests.read_bytes()):
            return
        for index, part in self._parts.items():
            with suppress(FileNotFoundError):  # It exists if a crash cut `publish` short.
                os.replace(self._growing + self._path(index, self._items[index]), part)
        buffer = self._layout.new_buffer()
        for chunk in self._layout.chunks[: len(recorded) // _DIGEST_BYTES]:
            with suppress(FileNotFoundError, ProtocolError):
                data = self._read(chunk, buffer, self._partial_path)
                if recorded.startswith(self._digest(data), chunk * _DIGEST_BYTES):
                    yield chunk, data

    def write(self, chunk: int, data: memoryview) -> None:
        begun = 0
        for index, offset, piece in self._layout.pieces(chunk, data):
            begun += not offset
            self._write_piece(index, self._items[index], offset, piece)
        if self._disk.flushes:
            self.flusher.wrote(begun)
        with FileIO(self._digests, "r+") as digests:
            digests.seek(chunk * _DIGEST_BYTES)
            digests.write(self._digest(data))

    def publish(self) -> None:
        """Completes the tree, makes it durable, and gives it its name."""
        root, made, others = self._growing, 0, []
        for index, item in enumerate(self._items):
            if item.kind > ItemKind.EXECUTABLE:
                others.append((index, item))
                continue
            made += 1
            if not item.size:
                self._write_piece(index, item, 0, memoryview(b""))
            elif part := self._parts.get(index):
                os.utime(part, ns=(item.modified_ns, item.modified_ns))
                os.replace(part, root + self._path(index, item))
        made += self._make_links(others) + len(self._folders) - 1
        if self._count_entries(root) != made:
            raise OSError("the file system took two names for one")
        for index, item in others:
            if item.kind is ItemKind.FOLDER:
                os.utime(root + self._folders[index], ns=(item.modified_ns, item.modified_ns))
        if self._disk.flushes:
            files = (
                root + self._path(index, item)
                for index, item in enumerate(self._items)
                if item.kind <= ItemKind.EXECUTABLE
            )
            folders = (root + path for path in self._folders.values())
            self.flusher.finish(chain(files, [str(self._digests)]), folders, made)
        with self._disk.commit():
            os.rename(root, self._folder)
            self._partial.rmdir()
            flush_folder(self._disk, self._folder.parent)

    @cached_property
    def _parts(self) -> dict[int, str]:
        """A file that spans chunks goes by a number, so that no partial file bears its name."""
        return {index: f"{self._partial}{os.sep}{index}" for index in self._layout.split_files()}

    def _path(self, index: int, item: Item) -> str:
        return self._folders[item.parent] + self._renamed.get(index, item.name)

    def _partial_path(self, index: int, item: Item) -> str:
        return self._parts.get(index) or self._growing + self._path(index, item)

    def _whole_path(self, index: int, item: Item) -> str:
        return f"{self._folder}{os.sep}{self._path(index, item)}"

    def _count_entries(self, root: str) -> int:
        return sum(len(os.listdir(root + path)) for path in self._folders.values())

    def _write_piece(self, index: int, item: Item, offset: int, piece: memoryview) -> None:
        path, length = self._partial_path(index, item), len(piece)
        descriptor = os.open(path, _WRITE, 0o700 if item.kind is ItemKind.EXECUTABLE else 0o600)
        try:
            if offset:
                os.lseek(descriptor, offset, os.SEEK_SET)
            while (written := os.write(descriptor, piece)) < len(piece):
                piece = piece[written:]
            if length < item.size and self._disk.flushes:
                write_behind(descriptor, offset + length)
            elif length == item.size and _TIMES_BY_FD:
                os.utime(descriptor, ns=(item.modified_ns, item.modified_ns))
        finally:
            os.close(descriptor)
        if length == item.size and not _TIMES_BY_FD:
            os.utime(path, ns=(item.modified_ns, item.modified_ns))

    def _make_links(self, items: list[tuple[int, Item]]) -> int:
        """They come last, so that nothing is ever written through one."""
        made = 0
        for index, item in items:
            depth = self._folders[item.parent].count(os.sep) - 1
            if item.kind is ItemKind.LINK and stays_inside(item.target, depth):
                path = self._growing + self._path(index, item)
                with suppress(OSError):  # Windows lets few users make links, and FAT has none.
                    os.symlink(item.target, path)
                made += os.path.islink(path)
        return made

    def _read(
        self, chunk: int, buffer: memoryview, locate: Callable[[int, Item], str]
    ) -> memoryview:
        data = self._layout.fit(chunk, buffer)
        for index, offset, piece in self._layout.pieces(chunk, data):
            with FileIO(locate(index, self._items[index])) as file:
                file.seek(offset)
                if file.readinto(piece) != len(piece):
                    raise ProtocolError("a cached file was cut short")
        return data

    def _digest(self, data: memoryview) -> bytes:
        return blake3(data, key=self._key).digest(_DIGEST_BYTES)
