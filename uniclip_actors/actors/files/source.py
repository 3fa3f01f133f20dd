"""The files that a user chose, described without reading them."""

import marshal
import re
import zlib
from collections.abc import Callable, Iterator, Sequence
from operator import attrgetter

from blake3 import blake3

from uniclip_actors.actors.files.names import stays_inside
from uniclip_actors.crypto.sealing import derive
from uniclip_actors.messages.codec import decode, encode
from uniclip_actors.messages.errors import INTERRUPTED, EngineError
from uniclip_actors.messages.manifest import (
    COPY_BYTES_MAX,
    DEPTH_MAX,
    ITEMS_MAX,
    NAME_LENGTH_MAX,
    TOP,
    Item,
    ItemKind,
    Manifest,
)
from uniclip_actors.messages.operations.files import (
    FILES_TOO_LARGE,
    FILES_UNREADABLE,
    TOO_MANY_FILES,
    Skipped,
    SkipReason,
)
from uniclip_actors.messages.pages import Pages
from uniclip_actors.runtime.capabilities import CapabilityError, FileInfo, Files

SKIPPED_SHOWN_MAX = 1000

_KINDS = {
    "file": ItemKind.FILE,
    "executable": ItemKind.EXECUTABLE,
    "folder": ItemKind.FOLDER,
    "link": ItemKind.LINK,
}
_LEFT_OUT = {"special": SkipReason.SPECIAL, "unreadable": SkipReason.UNREADABLE}
_NOT_TEXT = re.compile("[\ud800-\udfff]")
_TIME_NS_MAX = (1 << 63) - 1


class Source:
    """One walk over the chosen files. Raises `EngineError` as soon as it passes a limit."""

    def __init__(
        self, files: Files, handles: Sequence[str], key: bytes, stopped: Callable[[], bool]
    ) -> None:
        self.files = Pages(_unpack)
        """One for each item of the manifest."""
        self.skipped: list[Skipped] = []
        self.top_uris: list[str] = []
        self._host = files
        self._stopped = stopped
        self._items = Pages[Item](lambda page: decode(page, list[Item]))
        self._count = self._size = 0
        self._version = blake3(key=derive(key, "file versions"))
        for chosen in self._chosen(handles):
            self._add(chosen, TOP, ())
        if not self._count:
            raise EngineError(FILES_UNREADABLE)
        last = [encode(self._items.rest)] if self._items.rest else []
        self.manifest = Manifest(self._version.digest(), (*self._items.packed, *last))

    def _chosen(self, handles: Sequence[str]) -> Iterator[FileInfo]:
        seen = set()
        for handle in handles:
            try:
                file = self._host.describe(handle)
            except (OSError, CapabilityError):
                self._skip((), handle, SkipReason.UNREADABLE)
                continue
            if (file.name, file.version) not in seen:
                seen.add((file.name, file.version))
                yield file

    def _add(self, file: FileInfo, parent: int, folders: tuple[str, ...]) -> None:
        name = file.name if file.name.isascii() else _as_text(file.name)
        if reason := _LEFT_OUT.get(file.kind):
            return self._skip(folders, name, reason)
        target = file.target and _as_text(file.target)
        if file.kind == "link" and (
            len(target) > NAME_LENGTH_MAX or not stays_inside(target, len(folders) - 1)
        ):
            return self._skip(folders, name, SkipReason.LINK_LEAVES_FOLDER)
        try:
            children = self._children(file) if file.kind == "folder" else ()
        except (OSError, CapabilityError):
            return self._skip(folders, name, SkipReason.UNREADABLE)
        index = self._count
        self._count += 1
        self._size += file.size
        if self._size > COPY_BYTES_MAX:
            raise EngineError(FILES_TOO_LARGE)
        if index >= ITEMS_MAX or len(folders) >= DEPTH_MAX:
            raise EngineError(TOO_MANY_FILES)
        modified_ns = max(-_TIME_NS_MAX, min(file.modified_ns, _TIME_NS_MAX))
        item = Item(parent, name, _KINDS[file.kind], file.size, modified_ns, target)
        self._items.append(item, encode)
        self.files.append(file, _pack)
        self._version.update(file.version)
        if parent == TOP:
            self.top_uris.append(self._host.to_uri(file.handle))
        inside = (*folders, name) if children else ()
        for child in children:
            self._add(child, index, inside)
        return None

    def _children(self, folder: FileInfo) -> list[FileInfo]:
        children: list[FileInfo] = []
        for child in self._host.children(folder):
            children.append(child)
            if self._count + len(children) > ITEMS_MAX:
                raise EngineError(TOO_MANY_FILES)
        if self._stopped():
            raise EngineError(INTERRUPTED)
        return sorted(children, key=attrgetter("name"))

    def _skip(self, folders: tuple[str, ...], name: str, reason: SkipReason) -> None:
        if len(self.skipped) < SKIPPED_SHOWN_MAX:
            self.skipped.append(Skipped("/".join((*folders, _as_text(name))), reason))


def _pack(files: list[FileInfo]) -> bytes:
    """Not the codec, since a handle need not be valid text. This never leaves memory."""
    return zlib.compress(marshal.dumps(list(map(tuple, files))), 1)


def _unpack(page: bytes) -> list[FileInfo]:
    return list(map(FileInfo._make, marshal.loads(zlib.decompress(page))))


def _as_text(name: str) -> str:
    """Spells out the bytes of a name that are not valid in the system's encoding: `r%E9sum%E9`."""
    return _NOT_TEXT.sub(lambda found: f"%{ord(found[0]) & 0xFF:02X}", name)
