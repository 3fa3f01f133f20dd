"""Content too large for a row: files of length-prefixed envelopes, the last of them empty.

Each envelope is bound to its blob and its place, so a blob that was cut or shuffled does not open.
"""

import os
from collections.abc import Iterable, Iterator
from itertools import count
from pathlib import Path

from uniclip_actors.crypto.sealing import Buffer
from uniclip_actors.messages.errors import ProtocolError
from uniclip_actors.runtime.ports import Disk
from uniclip_actors.storage.durable import make_folder, replace_file
from uniclip_actors.storage.vault import Vault

CHUNK_BYTES = 256 << 10
_ENVELOPE_BYTES_MAX = CHUNK_BYTES + 256


class Blobs:
    """A folder of sealed blobs, with one owning actor. Its calls are slow: they are for workers."""

    def __init__(self, disk: Disk, folder: Path, vault: Vault) -> None:
        make_folder(disk, folder)
        self.folder = folder
        self._disk = disk
        self._vault = vault

    def write(self, blob_id: str, pieces: Iterable[Buffer]) -> None:
        """Returns when the blob is durable. Nothing touches the disk unsealed."""
        replace_file(self._disk, self.folder / blob_id, self._envelopes(blob_id, pieces))

    def read(self, blob_id: str, first_chunk: int = 0) -> Iterator[bytes]:
        """Raises `FileNotFoundError` if the blob is lost, and `ProtocolError` if it is damaged."""
        with (self.folder / blob_id).open("rb") as file:
            for index in count():
                size = int.from_bytes(file.read(4))
                if size > _ENVELOPE_BYTES_MAX:
                    raise ProtocolError("damaged blob")
                if index < first_chunk:
                    file.seek(size, os.SEEK_CUR)
                    continue
                if not (chunk := self._vault.open(file.read(size), "blob", f"{blob_id}/{index}")):
                    return
                yield chunk

    def _envelopes(self, blob_id: str, pieces: Iterable[Buffer]) -> Iterator[bytes]:
        for index, chunk in enumerate(_chunks(pieces)):
            envelope = self._vault.seal(chunk, "blob", f"{blob_id}/{index}")
            yield len(envelope).to_bytes(4)
            yield envelope


def _chunks(pieces: Iterable[Buffer]) -> Iterator[Buffer]:
    for piece in pieces:
        view = memoryview(piece)
        for start in range(0, len(view), CHUNK_BYTES):
            yield view[start : start + CHUNK_BYTES]
    yield b""
