"""The one owner of what phones upload, from the first byte until the engine has it.

An upload waits for its document in a file with no name, under a key that is only in memory, so
not even a crash leaves it readable. Only files are ever unpacked, while the engine takes them.
"""

import asyncio
import hashlib
import io
import os
import shutil
import tempfile
from collections.abc import AsyncIterator, Generator
from contextlib import asynccontextmanager
from http import HTTPStatus
from pathlib import Path
from typing import Any

from cryptography.hazmat.primitives.ciphers import Cipher, CipherContext, algorithms, modes

from uniclip_actors.compat.protocol import CHUNK_BYTES, RefusedError
from uniclip_actors.compat.worker import Worker
from uniclip_actors.hosts.private import make_private

WAIT_S = 120.0
"""For the document that claims an upload."""
WAITING_MAX = 4
"""For each phone. The oldest makes way."""
READ_BYTES_MAX = 64 << 20
"""At once. A zip's table of contents is read whole, and says itself how long it is."""

_SPARE_BYTES = 64 << 20
_BLOCK_BYTES = 16


class Upload(io.RawIOBase):
    """Written once from start to end, and then read as a file. All of it is for the worker."""

    def __init__(self, folder: Path) -> None:
        self.size = 0
        self._file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115 - `close` closes it.
        self._key = algorithms.AES(os.urandom(32))
        self._sealer = self._keystream(0)
        self._sha256 = hashlib.sha256()

    @property
    def content_hash(self) -> str:
        return self._sha256.hexdigest().upper()

    def append(self, data: bytes) -> None:
        self._sha256.update(data)
        self.size += self._file.write(self._sealer.update(data))

    def chunks(self) -> Generator[bytes, None, None]:
        self.seek(0)
        while chunk := self.read(CHUNK_BYTES):
            yield chunk

    def read(self, size: int = -1) -> bytes:
        at = self.tell()
        size = min(size, self.size - at) if size >= 0 else self.size - at
        if size > READ_BYTES_MAX:
            raise RefusedError("The zip lists too much.", HTTPStatus.REQUEST_ENTITY_TOO_LARGE)
        return self._keystream(at).update(self._file.read(max(size, 0)))

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        return self._file.seek(offset, whence)

    def seekable(self) -> bool:
        return True

    def close(self) -> None:
        super().close()
        self._file.raw.close()  # Flushing could only fail again, on a full disk.

    def _keystream(self, offset: int) -> CipherContext:
        block, within = divmod(offset, _BLOCK_BYTES)
        stream = Cipher(self._key, modes.CTR(block.to_bytes(_BLOCK_BYTES))).encryptor()
        stream.update(bytes(within))
        return stream


class Uploads:
    """Only the line's event loop calls it."""

    def __init__(self, folder: Path, worker: Worker) -> None:
        self._folder = folder
        self._worker = worker
        self._waiting: dict[tuple[str, str], tuple[Upload, asyncio.TimerHandle]] = {}
        """By phone and name, oldest first."""

    def check_room(self, size: int) -> None:
        make_private(self._folder)
        if shutil.disk_usage(self._folder).free < size + _SPARE_BYTES:
            raise RefusedError("The computer's disk is too full.", HTTPStatus.INSUFFICIENT_STORAGE)

    async def receive(self, phone: str, name: str, body: AsyncIterator[bytes]) -> None:
        self._drop((phone, name))
        upload = Upload(self._folder)
        try:
            async for chunk in body:
                self.check_room(len(chunk))
                await self._worker.do(upload.append, chunk)
        except BaseException:
            self._worker.submit(upload.close)
            raise
        for key in [(phone, name), *self._keys_of(phone)[: 1 - WAITING_MAX]]:
            self._drop(key)
        expiry = asyncio.get_running_loop().call_later(WAIT_S, self._drop, (phone, name))
        self._waiting[phone, name] = upload, expiry

    def has(self, phone: str, name: str) -> bool:
        return (phone, name) in self._waiting

    @asynccontextmanager
    async def claim(self, phone: str, name: str) -> AsyncIterator[Upload]:
        """The upload is gone afterwards, whatever becomes of it."""
        if not self.has(phone, name):
            raise RefusedError("Upload the file before its document.", HTTPStatus.NOT_FOUND)
        upload, expiry = self._waiting.pop((phone, name))
        expiry.cancel()
        try:
            yield upload
        finally:
            await self._clean_up(upload.close)

    @asynccontextmanager
    async def unpacking_folder(self) -> AsyncIterator[Path]:
        """Private, since files lie there in the clear, and gone afterwards."""
        folder = Path(tempfile.mkdtemp(dir=self._folder))
        try:
            yield folder
        finally:
            await self._clean_up(shutil.rmtree, folder)

    def drop_all(self, phone: str) -> None:
        for key in self._keys_of(phone):
            self._drop(key)

    def _keys_of(self, phone: str) -> list[tuple[str, str]]:
        return [key for key in self._waiting if key[0] == phone]

    def _drop(self, key: tuple[str, str]) -> None:
        if key in self._waiting:
            upload, expiry = self._waiting.pop(key)
            expiry.cancel()
            self._worker.submit(upload.close)

    async def _clean_up(self, *job: Any) -> None:
        await asyncio.shield(asyncio.wrap_future(self._worker.submit(*job)))
