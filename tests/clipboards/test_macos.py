"""The macOS back end, against a stand-in that counts changes as NSPasteboard's manual says."""

import contextlib
import runpy
import sys
from types import SimpleNamespace

import pytest

from tests.clipboards.clips import Changes, text
from uniclip_actors.messages.values import TEXT

PLAIN = "public.utf8-plain-text"
CURRENT_HOST_ONLY = 1


class Pasteboard:
    def __init__(self):
        self.count, self.options, self.data = 0, 0, {}
        self.appkit = SimpleNamespace(
            changeCount=lambda: self.count,
            types=lambda: list(self.data),
            dataForType_=self.data.get,
            pasteboardItems=list,
            prepareForNewContentsWithOptions_=self.clear,
            writeObjects_=lambda items: self.data.update(items[0].data) or True,
        )

    def clear(self, options=0):
        self.data.clear()
        self.count, self.options = self.count + 1, options
        return self.count


def new_item():
    item = SimpleNamespace(data={}, init=lambda: item)
    item.setData_forType_ = lambda data, name: item.data.update({name: data})
    return item


@pytest.fixture
def board():
    return Pasteboard()


@pytest.fixture
def clipboard(board, monkeypatch):
    appkit = SimpleNamespace(
        NSURL=SimpleNamespace(URLWithString_=None),
        NSData=SimpleNamespace(dataWithBytes_length_=lambda data, size: data[:size]),
        NSPasteboard=SimpleNamespace(generalPasteboard=lambda: board.appkit),
        NSPasteboardItem=SimpleNamespace(alloc=new_item),
    )
    objc = SimpleNamespace(autorelease_pool=contextlib.nullcontext)
    monkeypatch.setitem(sys.modules, "AppKit", appkit)
    monkeypatch.setitem(sys.modules, "objc", objc)
    back_end = runpy.run_module("uniclip_actors.hosts.clipboards.macos")
    with contextlib.closing(back_end["MacClipboard"]()) as clipboard:
        yield clipboard


def test_content_that_comes_long_after_the_clearing_is_still_a_copy(board, clipboard):
    changes = Changes(clipboard)
    clipboard.write(text(b"ours"))
    board.clear()
    assert changes.next_formats() == {}
    board.data[PLAIN] = b"slow to render"
    assert changes.next_formats() == {TEXT: b"slow to render"}


def test_a_secret_is_kept_from_universal_clipboard(board, clipboard):
    clipboard.write(text(b"pw", secret=True))
    assert (board.data[PLAIN], board.options) == (b"pw", CURRENT_HOST_ONLY)
    clipboard.write(text(b"plain"))
    assert (board.data, board.options) == ({PLAIN: b"plain"}, 0)
