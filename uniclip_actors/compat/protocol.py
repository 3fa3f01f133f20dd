"""SyncClipboard's document, names and hashes, as of its version 3.1.1."""

import hashlib
import json
import os
from collections.abc import Mapping
from enum import StrEnum
from http import HTTPStatus

import msgspec

from uniclip_actors.messages.base import Message

INLINE_UNITS_MAX = 10_240
"""Of UTF-16. A longer text travels as a file."""
DOCUMENT_BYTES_MAX = 16 << 20
FILE_BYTES_MAX = 10 << 30
"""Also all files of a group together, unpacked."""
NAME_BYTES_MAX = 255
CHUNK_BYTES = 1 << 20

_NOT_IN_NAMES = "/\\\0" + (":" if os.name == "nt" else "")


class RefusedError(Exception):
    """Ends a request with one fixed sentence."""

    def __init__(self, sentence: str, status: int = HTTPStatus.BAD_REQUEST) -> None:
        super().__init__(sentence)
        self.status = status


class ClipType(StrEnum):
    TEXT = "Text"
    IMAGE = "Image"
    FILE = "File"
    GROUP = "Group"


class Document(Message, frozen=True, tag=False, omit_defaults=False, rename="camel"):
    type: ClipType
    hash: str
    text: str
    has_data: bool = False
    data_name: str | None = None
    size: int = 0

    def check_hash(self, *accepted: str) -> None:
        if self.hash and self.hash.upper() not in accepted:
            raise RefusedError("The hash does not match the file; upload the file again.")


class _Uploaded(Message, frozen=True, tag=False):
    """What clients really send. Some capitalise a field or two, so names are lowered first."""

    type: str
    text: str | None = None
    hash: str | None = None
    hasdata: bool = False
    dataname: str | None = None


def read_document(body: bytes) -> Document:
    try:
        # Not msgspec's parser: a client that cuts a text may leave half a surrogate pair.
        fields = {name.lower(): value for name, value in json.loads(body).items()}
        sent = msgspec.convert(fields, _Uploaded)
        kind = ClipType(sent.type.capitalize())
    except (ValueError, AttributeError, RecursionError, msgspec.ValidationError):
        raise RefusedError(
            "This is no SyncClipboard document: JSON with a type of Text, Image, File or Group."
        ) from None
    if sent.text is None and "clipboard" in fields:
        raise RefusedError("This is the format from before SyncClipboard 3.1.1; update the app.")
    has_data = sent.hasdata or kind is not ClipType.TEXT
    if has_data:
        check_name(sent.dataname or "")
    text = (sent.text or "").encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return Document(kind, (sent.hash or "").strip(), text, has_data, sent.dataname)


def is_plain_name(name: str) -> bool:
    """Joined to a folder, it names something directly inside."""
    try:
        fits = len(name.encode()) <= NAME_BYTES_MAX
    except UnicodeError:
        return False
    return fits and bool(name.strip(". ")) and not any(each in name for each in _NOT_IN_NAMES)


def check_name(name: str) -> None:
    if not is_plain_name(name):
        raise RefusedError(f"A file needs a name of up to {NAME_BYTES_MAX} bytes, with no path.")


def text_document(text: str, data_name: str) -> Document:
    digest, units = content_hash(text.encode()), text.encode("utf-16-le")
    size = len(units) // 2
    if size <= INLINE_UNITS_MAX:
        return Document(ClipType.TEXT, digest, text, size=size)
    start = units[: 2 * INLINE_UNITS_MAX].decode("utf-16-le", "ignore")
    return Document(ClipType.TEXT, digest, start, True, data_name, size)


def content_hash(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest().upper()


def file_hash(name: str, content: str) -> str:
    return content_hash(f"{name}|{content}".encode())


def group_hash(entries: Mapping[str, tuple[int, str] | None]) -> str:
    """Takes each file's size and content hash by its path, and None for a `folder/`."""
    records = (
        f"F|{path}|{file[0]}|{file[1]}\0" if (file := entries[path]) else f"D|{path}\0"
        for path in sorted(entries, key=str.encode)
    )
    return content_hash("".join(records).encode())
