"""Turns a phone's document, and the upload that it names, into a copy on this device."""

from http import HTTPStatus
from pathlib import Path

from uniclip_actors.compat import groups
from uniclip_actors.compat.protocol import ClipType, Document, RefusedError, file_hash
from uniclip_actors.compat.uploads import Upload, Uploads
from uniclip_actors.compat.worker import Worker
from uniclip_actors.hosts.files import handle_of
from uniclip_actors.messages.operations.clipboard import CLIP_TOO_LARGE, Send
from uniclip_actors.messages.operations.files import SendFiles
from uniclip_actors.messages.values import CLIP_BYTES_MAX, PNG, TEXT, Representation, Snapshot
from uniclip_actors.runtime.facade import Facade

PICTURE_BYTES_MAX = 32 << 20
"""A clip is held in memory, so a larger picture goes as a file."""

_PICTURE_SUFFIXES = (".jpg", ".jpeg", ".gif", ".bmp", ".png")
_SIGNATURES = {
    b"\x89PNG\r\n\x1a\n": PNG,
    b"\xff\xd8\xff": "image/jpeg",
    b"GIF8": "image/gif",
    b"BM": "image/bmp",
}


class Incoming:
    def __init__(self, engine: Facade, uploads: Uploads, worker: Worker) -> None:
        self._engine = engine
        self._uploads = uploads
        self._worker = worker

    async def copy(self, phone: str, document: Document, *, files_allowed: bool) -> str | None:
        """Gives the entry's id, once it is saved."""
        if not document.has_data:
            return await self._send(TEXT, document.text.encode())
        name = document.data_name or ""
        async with self._uploads.claim(phone, name) as upload:
            if document.type is ClipType.TEXT:
                document.check_hash(upload.content_hash)
                return await self._send(TEXT, await self._worker.do(_read_text, upload))
            if document.type is not ClipType.GROUP:
                # SyncClipboard's own clients hash the name too, and UniClipboard's do not.
                document.check_hash(file_hash(name, upload.content_hash), upload.content_hash)
                if picture := await self._worker.do(_read_picture, document.type, name, upload):
                    return await self._send(*picture)
            if not files_allowed:
                raise RefusedError("File sync is off on the computer.", HTTPStatus.FORBIDDEN)
            return await self._send_files(document, name, upload)

    async def _send(self, mime: str, data: bytes) -> str | None:
        snapshot = Snapshot((Representation(mime, data),))
        return (await self._engine.submit(Send(snapshot, wait_for_delivery=False))).entry_id

    async def _send_files(self, document: Document, name: str, upload: Upload) -> str:
        async with self._uploads.unpacking_folder() as folder:
            if document.type is ClipType.GROUP:
                unpacking = groups.unpack(upload, folder, self._uploads.check_room)
                document.check_hash(await self._worker.finish(unpacking), upload.content_hash)
            else:
                self._uploads.check_room(upload.size)
                await self._worker.finish(groups.write_file(folder / name, upload.chunks()))
            await self._worker.do(upload.close)  # The engine's copy needs the room.
            handles = tuple(map(handle_of, sorted(folder.iterdir())))
            return (await self._engine.submit(SendFiles(handles, temporary=True))).entry_id


def _read_text(upload: Upload) -> bytes:
    if upload.size > CLIP_BYTES_MAX:
        raise RefusedError(CLIP_TOO_LARGE.advice, HTTPStatus.REQUEST_ENTITY_TOO_LARGE)
    try:
        return b"".join(upload.chunks()).decode("utf-8-sig").encode()
    except UnicodeError:
        raise RefusedError("A text's file must be UTF-8.") from None


def _read_picture(kind: ClipType, name: str, upload: Upload) -> tuple[str, bytes] | None:
    """Phones mislabel pictures, so the content decides the format. Other formats stay files."""
    is_meant = kind is ClipType.IMAGE or Path(name).suffix.lower() in _PICTURE_SUFFIXES
    if not is_meant or upload.size > PICTURE_BYTES_MAX:
        return None
    data = b"".join(upload.chunks())
    return next(((m, data) for start, m in _SIGNATURES.items() if data.startswith(start)), None)
