"""What stands for copied files in history and between devices: a `values.FILES` representation."""

from enum import IntEnum
from functools import cached_property
from typing import Annotated

from msgspec import Meta

from uniclip_actors.messages.base import Message
from uniclip_actors.messages.codec import decode
from uniclip_actors.messages.errors import ProtocolError
from uniclip_actors.messages.pages import PAGE_LENGTH, Pages
from uniclip_actors.messages.values import Digest

ITEMS_MAX = 500_000
"""Files, folders and links in one copy."""
COPY_BYTES_MAX = 1 << 40
"""All files of one copy together, and so any one of them."""
DEPTH_MAX = 256
NAME_LENGTH_MAX = 1024
MANIFEST_BYTES_MAX = 64 << 20

TOP = -1
"""The parent of what the user chose."""


class ItemKind(IntEnum):
    FILE = 0
    EXECUTABLE = 1
    FOLDER = 2
    LINK = 3


class Item(Message, frozen=True, tag=False, array_like=True, gc=False):
    parent: Annotated[int, Meta(ge=TOP)]
    """The index of a folder that comes earlier."""
    name: Annotated[str, Meta(max_length=NAME_LENGTH_MAX)]
    """As its origin shows it. It comes from a peer, so it is never used as a path unchecked."""
    kind: ItemKind
    size: Annotated[int, Meta(ge=0, le=COPY_BYTES_MAX)]
    modified_ns: Annotated[int, Meta(ge=-(1 << 63), le=(1 << 63) - 1)]
    target: Annotated[str, Meta(max_length=NAME_LENGTH_MAX)] = ""
    """Where a link points."""


_Page = Annotated[list[Item], Meta(min_length=1, max_length=PAGE_LENGTH)]


class Manifest(Message, frozen=True, dict=True):
    """The content of a copy is the bytes of its files, one after another in this order."""

    version: Digest
    """Changes whenever any of the files does. It stands in for a hash of the content, which would
    take a pass over every byte before the first could be sent."""
    pages: Annotated[tuple[bytes, ...], Meta(min_length=1, max_length=ITEMS_MAX // PAGE_LENGTH + 1)]
    """Each is an encoded list of items. Decoded all at once, they would take ten times the room."""

    @cached_property
    def items(self) -> Pages[Item]:
        return Pages(lambda page: decode(page, _Page), self.pages)

    @property
    def size(self) -> int:
        return sum(item.size for item in self.items)

    @property
    def top_names(self) -> list[str]:
        """What the user chose, for a preview."""
        return [item.name for item in self.items if item.parent == TOP]


def read_manifest(data: bytes) -> Manifest:
    """Raises `ProtocolError` unless it is a tree within the limits."""
    if len(data) > MANIFEST_BYTES_MAX:
        raise ProtocolError("manifest too large")
    manifest = decode(data, Manifest)
    depths, size = {TOP: 0}, 0
    for index, item in enumerate(manifest.items):
        size += item.size
        if item.parent not in depths or depths[item.parent] >= DEPTH_MAX:
            raise ProtocolError("manifest is not a tree")
        if item.size and item.kind > ItemKind.EXECUTABLE:
            raise ProtocolError("only a file has a size")
        if item.kind is ItemKind.FOLDER:
            depths[index] = depths[item.parent] + 1
    if size > COPY_BYTES_MAX or index >= ITEMS_MAX:
        raise ProtocolError("copy too large")
    last = len(manifest.pages) - 1
    if index + 1 != last * PAGE_LENGTH + len(manifest.items.page(last)):
        raise ProtocolError("manifest has a short page")
    return manifest
