"""What every back end does alike. A second connection to the clipboard plays the application."""

import contextlib
import os
import sys

import pytest

from tests.clipboards.clips import NUMBERED_LINES, UNICODE, Changes, clip, formats, picture, text
from tests.support.displays import sway, xvfb
from uniclip_actors.hosts.clipboards import open_clipboard
from uniclip_actors.messages.values import HTML, PNG, RTF, TEXT, URI_LIST, Snapshot
from uniclip_actors.runtime.memory import MemoryClipboard

DISPLAYS = {"x11": xvfb, "wayland": sway}
NATIVE = {"darwin": "macos", "win32": "windows"}.get(sys.platform)


@pytest.fixture(scope="module", params=["memory", NATIVE] if NATIVE else ["memory", *DISPLAYS])
def system(request):
    if request.param in DISPLAYS:
        with DISPLAYS[request.param]() as display:
            yield request.param, display.environ
    elif request.param == NATIVE and not os.environ.get("UNICLIP_TEST_CLIPBOARD"):
        pytest.skip("Overwrites your clipboard; set UNICLIP_TEST_CLIPBOARD=1 to allow that.")
    else:
        yield request.param, {}


@pytest.fixture
def desk(system):
    """The clipboard under test, an application's copy, and an application's paste."""
    if system[0] == "memory":
        memory = MemoryClipboard()
        yield memory, memory.copy, memory.read
        return
    with (
        contextlib.closing(open_clipboard(*system)) as clipboard,
        contextlib.closing(open_clipboard(*system)) as application,
    ):
        assert clipboard.name == system[0]
        application.write(Snapshot())
        yield clipboard, application.write, application.read


ROOT = "file:///C:" if sys.platform == "win32" else "file://"
NAMES = "a%20b.txt", "5%2520off.txt", "c%2Bd%231.txt", "%E8%A8%88%E7%94%BB.txt"
CONTENT = {
    "T3 unicode": {TEXT: UNICODE.encode()},
    "T5 large": {TEXT: NUMBERED_LINES.replace(b"\n", b" ")},
    "T1 spaces": {TEXT: b"  gate \t"},
    "D2 cells": {TEXT: b"4\t7", HTML: b"<table><td>4<td>7</table>", PNG: picture()},
    "D4 files": {URI_LIST: "".join(f"{ROOT}/work/{name}\r\n" for name in NAMES).encode()},
    "S6 address": {
        TEXT: "https://example.org/資料/".encode(),
        HTML: '<meta charset="utf-8"><a href="https://example.org/資料/">資料</a>'.encode(),
    },
    "rich text": {TEXT: b"due", RTF: rb"{\rtf1 \b due}"},
}
each_content = pytest.mark.parametrize("content", CONTENT.values(), ids=list(CONTENT))


@each_content
def test_a_copy_is_reported_and_read_with_every_format(desk, content):
    clipboard, copy, _ = desk
    changes = Changes(clipboard)
    copy(clip(content))
    assert changes.next_formats() == content
    assert formats(clipboard.read()) == content


@each_content
def test_a_write_pastes_with_every_format_as_soon_as_it_returns(desk, content):
    clipboard, _, paste = desk
    clipboard.write(clip(content))
    assert formats(paste()) == content
    assert formats(clipboard.read()) == content


def test_t2_mixed_line_ends_paste_as_three_lines_and_come_back_as_three(desk):
    clipboard, copy, paste = desk
    changes = Changes(clipboard)
    mixed = b"one\r\ntwo\nthree\r\n"
    expected = {TEXT: b"one\r\ntwo\r\nthree\r\n" if clipboard.name == "windows" else mixed}
    snapshot = text(mixed)
    for _ in range(2):
        clipboard.write(snapshot)
        copy(pasted := paste())
        snapshot = changes.next()
        assert formats(pasted) == formats(snapshot) == expected


def test_an_empty_clipboard_reads_as_empty(desk):
    clipboard, _, _ = desk
    assert clipboard.read() == Snapshot()


def test_an_empty_write_clears_the_clipboard(desk):
    clipboard, copy, paste = desk
    copy(text(b"old"))
    clipboard.write(Snapshot())
    assert formats(paste()) == formats(clipboard.read()) == {}


def test_own_writes_and_clears_are_never_reported(desk):
    clipboard, copy, _ = desk
    changes = Changes(clipboard)
    for snapshot in (text(b"one"), text(b"two"), Snapshot(), Snapshot(), text(b"three")):
        clipboard.write(snapshot)
    copy(text(b"theirs"))
    assert changes.next_formats() == {TEXT: b"theirs"}


def test_a_copy_equal_to_the_last_write_is_still_a_copy(desk):
    clipboard, copy, _ = desk
    changes = Changes(clipboard)
    clipboard.write(text(b"same"))
    copy(text(b"same"))
    assert changes.next_formats() == {TEXT: b"same"}


def test_what_was_there_before_watching_is_readable_but_is_no_change(desk):
    clipboard, copy, _ = desk
    copy(text(b"before"))
    changes = Changes(clipboard)
    assert formats(clipboard.read()) == {TEXT: b"before"}
    copy(text(b"after"))
    assert changes.next_formats() == {TEXT: b"after"}


def test_a_removed_listener_misses_the_copies_made_meanwhile(desk):
    clipboard, copy, _ = desk
    heard = []
    clipboard.watch(heard.append)
    clipboard.watch(None)
    copy(text(b"unheard"))
    assert formats(clipboard.read()) == {TEXT: b"unheard"}
    changes = Changes(clipboard)
    copy(text(b"heard"))
    assert changes.next_formats() == {TEXT: b"heard"}
    assert heard == []


def test_p1_a_secret_is_reported_without_content_and_the_next_copy_with_it(desk):
    clipboard, copy, _ = desk
    changes = Changes(clipboard)
    copy(text(b"pw-canary-1", secret=True))
    report, direct = changes.next(), clipboard.read()
    assert (report.secret, formats(report)) == (True, {})
    assert (direct.secret, formats(direct)) == (True, {TEXT: b"pw-canary-1"})
    copy(text(b"next"))
    report = changes.next()
    assert (report.secret, formats(report)) == (False, {TEXT: b"next"})


def test_p2_a_clear_is_reported_as_empty_and_stays_empty(desk):
    clipboard, copy, paste = desk
    changes = Changes(clipboard)
    copy(text(b"draft"))
    assert changes.next_formats() == {TEXT: b"draft"}
    copy(Snapshot())
    assert changes.next_formats() == {}
    assert formats(clipboard.read()) == formats(paste()) == {}


def test_reports_of_rapid_copies_never_go_backwards_and_end_on_the_last(desk):
    clipboard, copy, _ = desk
    changes = Changes(clipboard)
    for number in range(1, 51):
        copy(text(b"%d" % number))
    seen = [0]
    while seen[-1] != 50:
        seen.append(int(changes.next().get(TEXT)))
    assert seen == sorted(seen)
