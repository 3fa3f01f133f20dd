"""The macOS pasteboard, through PyObjC. It reports no changes, so its count of them is polled."""

import time

from uniclip_actors.hosts.clipboards import macos_formats
from uniclip_actors.hosts.clipboards.counted import CountedClipboard, gather
from uniclip_actors.messages.values import Snapshot
from uniclip_actors.runtime.capabilities import CapabilityError

try:
    from AppKit import NSURL, NSData, NSPasteboard, NSPasteboardItem
    from objc import autorelease_pool
except ImportError:
    raise CapabilityError(
        "The macOS clipboard needs PyObjC; run pip install pyobjc-framework-Cocoa."
    ) from None

POLL_S = 0.2
SETTLE_S = 0.03
"""An application adds its formats and markers one by one."""
_CURRENT_HOST_ONLY = 1  # Keeps the content from Universal Clipboard.


class MacClipboard(CountedClipboard):
    name = "macos"

    def __init__(self) -> None:
        self._board = NSPasteboard.generalPasteboard()
        if self._board is None:
            raise CapabilityError("macOS gives this session no clipboard; log in to a desktop.")
        self._our_count: int | None = None
        super().__init__(POLL_S)

    def _count(self) -> int:
        """The system counts the clearing that begins a copy, but not the content that follows."""
        with autorelease_pool():
            return 2 * int(self._board.changeCount()) + bool(self._board.types())

    def _is_ours(self) -> bool:
        return self._count() // 2 == self._our_count

    def _load(self, *, secrets: bool) -> Snapshot:
        while True:
            count = self._count()
            time.sleep(SETTLE_S)
            with autorelease_pool():
                types = set(self._board.types() or ())
                secret = macos_formats.is_secret(types)
                found = (
                    gather(macos_formats.decode(types, self._get, self._file_urls()))
                    if secrets or not secret
                    else ()
                )
                source = self._get(macos_formats.SOURCE).decode(errors="replace") or None
            if self._count() == count:  # Otherwise the markers may be another copy's.
                return Snapshot(found, secret, source)

    def _get(self, name: str) -> bytes:
        return bytes(self._board.dataForType_(name) or b"")

    def _file_urls(self) -> list[str]:
        """The Finder names files by id, as in `file:///.file/id=…`, which only it can resolve."""
        items = self._board.pasteboardItems() or ()
        texts = filter(None, (item.stringForType_(macos_formats.FILE_URL) for item in items))
        urls = filter(None, map(NSURL.URLWithString_, texts))
        return [str(path.absoluteString()) for url in urls if (path := url.filePathURL())]

    def _store(self, snapshot: Snapshot) -> None:
        with autorelease_pool():
            items = []
            for formats in macos_formats.encode(snapshot):
                items.append(NSPasteboardItem.alloc().init())
                for name, data in formats.items():
                    items[-1].setData_forType_(NSData.dataWithBytes_length_(data, len(data)), name)
            options = _CURRENT_HOST_ONLY if snapshot.secret else 0
            self._our_count = self._board.prepareForNewContentsWithOptions_(options)
            if items and not self._board.writeObjects_(items):
                raise CapabilityError("macOS refused the content of the clipboard.")
