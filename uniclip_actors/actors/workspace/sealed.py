"""The whole document as one file, which shows only its schema and the id of its key."""

from collections.abc import Mapping

import msgspec

from uniclip_actors.actors.workspace.store import key_id
from uniclip_actors.crypto.sealing import seal, unseal
from uniclip_actors.crypto.sodium import Random
from uniclip_actors.messages.base import Message
from uniclip_actors.messages.codec import decode, encode
from uniclip_actors.messages.errors import EngineError, ProtocolError
from uniclip_actors.messages.operations.gist import NEWER_DOCUMENT, UNREADABLE_DOCUMENT
from uniclip_actors.messages.wire.workspace import Head, Item

SCHEMA_VERSION = 1
_PURPOSE = f"uniclip workspace {SCHEMA_VERSION}".encode()


class WholeDocument(Message, frozen=True):
    workspace_id: str
    head: Head
    items: tuple[Item, ...]


class _Envelope(Message, frozen=True, tag=False):
    schema: int
    key: str = ""
    sealed: bytes = b""


def seal_document(document: WholeDocument, key: bytes, random: Random) -> bytes:
    sealed = seal(key, encode(document), _PURPOSE, random)
    return msgspec.json.encode(_Envelope(SCHEMA_VERSION, key_id(key), sealed))


def open_document(data: bytes, keys: Mapping[str, bytes]) -> WholeDocument:
    try:
        envelope = msgspec.json.decode(data.decode("utf-8-sig"), type=_Envelope)
        if envelope.schema > SCHEMA_VERSION:
            raise EngineError(NEWER_DOCUMENT)
        return decode(unseal(keys[envelope.key], envelope.sealed, _PURPOSE), WholeDocument)
    except (ValueError, KeyError, RecursionError, msgspec.MsgspecError, ProtocolError) as error:
        raise EngineError(UNREADABLE_DOCUMENT) from error
