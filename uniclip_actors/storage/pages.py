"""Finds what SQLite leaves behind in a store's pages, which no SQL reaches short of a rebuild.

`secure_delete` clears a row where it is. But when SQLite moves a row to another page, its bytes may
stay in the first page's gap, between the cell pointers and the cells. The formats are those of
https://sqlite.org/fileformat2.html and of SQLCipher 3:

    AES-256-CBC of the content | IV (16) | HMAC-SHA1 of both and the page number (20) | unused (12)
"""

import hmac
import os
from collections.abc import Iterator
from hashlib import pbkdf2_hmac
from typing import BinaryIO

from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

from uniclip_actors.messages.errors import ProtocolError
from uniclip_actors.storage.wal import PAGE_BYTES

_CONTENT_BYTES = PAGE_BYTES - 48
_IV = slice(_CONTENT_BYTES, _CONTENT_BYTES + 16)
_MAC = slice(_IV.stop, _IV.stop + 20)

# With auto_vacuum, page 2 and others at even steps are maps, which give the kinds of the pages
# that follow them. Large rows lie in overflow pages, which have no gap and need not be read.
_MAP_ENTRY_BYTES = 5
_MAPPED_PAGES = _CONTENT_BYTES // _MAP_ENTRY_BYTES
_TREE_KINDS = (1, 5)
_LEAF = 0x08


class Pages:
    """The file of a store that is closed. Damage raises `ProtocolError`."""

    def __init__(self, file: BinaryIO, key: bytes) -> None:
        self._file = file
        self._aes = algorithms.AES(key)
        self._decryptor = Cipher(self._aes, modes.CBC(bytes(16))).decryptor()
        salt = bytes(each ^ 0x3A for each in file.read(16))
        self._mac_key = pbkdf2_hmac("sha1", key, salt, 2, 32)
        self.count = file.seek(0, os.SEEK_END) // PAGE_BYTES

    def cleared(self) -> Iterator[tuple[int, bytes]]:
        """The number of each page that has something in its gap, and that page without it."""
        for number in self._tree_pages():
            page = self._read(number)
            content = self._decrypt(page)
            start = (8 if content[0] & _LEAF else 12) + 2 * int.from_bytes(content[3:5])
            end = int.from_bytes(content[5:7])
            if content[start:end] != (zeros := bytes(max(0, end - start))):
                self._authenticate(number, page)
                yield number, self._encrypt(number, content[:start] + zeros + content[end:])

    def _tree_pages(self) -> Iterator[int]:
        for map_number in range(2, self.count, _MAPPED_PAGES + 1):
            self._authenticate(map_number, page := self._read(map_number))
            kinds = self._decrypt(page)[::_MAP_ENTRY_BYTES][:_MAPPED_PAGES]
            for number, kind in enumerate(kinds[: self.count - map_number], map_number + 1):
                if kind in _TREE_KINDS:
                    yield number

    def _read(self, number: int) -> bytes:
        self._file.seek((number - 1) * PAGE_BYTES)
        return self._file.read(PAGE_BYTES)

    def _decrypt(self, page: bytes) -> bytes:
        """In CBC the block before acts as the IV, so one decryptor serves every page."""
        return self._decryptor.update(page[_IV] + page[:_CONTENT_BYTES])[16:]

    def _encrypt(self, number: int, content: bytes) -> bytes:
        iv = os.urandom(16)
        body = Cipher(self._aes, modes.CBC(iv)).encryptor().update(content) + iv
        return (body + self._mac(number, body)).ljust(PAGE_BYTES, b"\0")

    def _authenticate(self, number: int, page: bytes) -> None:
        if not hmac.compare_digest(page[_MAC], self._mac(number, page[: _IV.stop])):
            raise ProtocolError("a page does not authenticate")

    def _mac(self, number: int, body: bytes) -> bytes:
        return hmac.digest(self._mac_key, body + number.to_bytes(4, "little"), "sha1")
