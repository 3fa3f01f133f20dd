"""X11 against xclip, and Wayland against wl-clipboard."""

import contextlib
import signal
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from tests.clipboards.clips import NUMBERED_LINES, UNICODE, Changes, clip, formats, picture, text
from tests.support.displays import sway, wait_for, xvfb
from uniclip_actors.hosts.clipboards import open_clipboard, selection
from uniclip_actors.messages.values import CLIP_BYTES_MAX, HTML, PNG, TEXT, URI_LIST, Snapshot
from uniclip_actors.runtime.capabilities import CapabilityError, ClipTooLargeError

SERVERS = {"x11": xvfb, "wayland": sway}
only_wayland = pytest.mark.parametrize("kind", ["wayland"])


@pytest.fixture(params=SERVERS)
def kind(request):
    return request.param


@pytest.fixture
def display(kind):
    with SERVERS[kind]() as display:
        yield display


@pytest.fixture
def clipboard(kind, display):
    with contextlib.closing(open_clipboard(kind, display.environ)) as clipboard:
        yield clipboard


@pytest.fixture
def changes(clipboard):
    return Changes(clipboard)


def test_t3_text_keeps_its_code_points_under_every_name(display, clipboard, changes):
    display.copy(UNICODE.encode())
    clipboard.write(copied := changes.next())
    assert formats(copied) == {TEXT: UNICODE.encode()}
    for name in ("UTF8_STRING", "text/plain;charset=utf-8", "text/plain", "TEXT"):
        assert display.paste(name) == UNICODE.encode()
    assert display.paste("STRING").startswith("Grüße ".encode("latin-1"))


def test_d2_each_application_pastes_the_format_that_it_wants(display, clipboard):
    content = {TEXT: b"4\t7\n", HTML: b"<td>4<td>7", PNG: picture(), "application/x-cells": b"\0\1"}
    clipboard.write(clip(content))
    assert {mime: display.paste(mime) for mime in content} == content
    assert display.paste("image/gif") is None


def test_a_cut_in_gnome_becomes_a_copy_in_every_file_manager(display, clipboard, changes):
    display.copy(b"cut\nfile:///a%20b\nfile:///c", "x-special/gnome-copied-files")
    clipboard.write(copied := changes.next())
    uri_list = b"file:///a%20b\r\nfile:///c\r\n"
    assert formats(copied) == {URI_LIST: uri_list}
    assert display.paste(URI_LIST) == display.paste("application/x-kde4-urilist") == uri_list
    assert display.paste("x-special/gnome-copied-files") == b"copy\nfile:///a%20b\nfile:///c"
    assert display.paste("application/x-kde-cutselection") == b"0"


def test_a_secret_is_written_with_the_hint_and_plain_text_without(display, clipboard):
    clipboard.write(text(b"pw", secret=True))
    assert display.paste("x-kde-passwordManagerHint") == b"secret"
    clipboard.write(text(b"plain"))
    assert "x-kde-passwordManagerHint" not in display.formats()


def test_t5_large_text_goes_both_ways_to_several_readers_at_once(display, clipboard, changes):
    display.copy(NUMBERED_LINES)
    clipboard.write(copied := changes.next())
    assert formats(copied) == {TEXT: NUMBERED_LINES}
    with ThreadPoolExecutor(4) as readers:
        assert set(readers.map(lambda _: display.paste(), range(4))) == {NUMBERED_LINES}


@only_wayland
def test_t5_readers_that_hang_or_quit_halfway_block_nothing(display, clipboard, changes):
    clipboard.write(text(NUMBERED_LINES))
    hanging, quitting = (display.start("wl-paste", stdout=subprocess.PIPE) for _ in range(2))
    assert hanging.stdout.read(8) == quitting.stdout.read(8) == NUMBERED_LINES[:8]
    quitting.stdout.close()
    assert display.paste() == NUMBERED_LINES
    display.copy(b"small")
    assert changes.next_formats() == {TEXT: b"small"}


def test_a_copy_over_the_limit_is_named_and_still_pastes(display, clipboard, changes, monkeypatch):
    monkeypatch.setattr(selection, "CLIP_BYTES_MAX", len(NUMBERED_LINES))
    display.copy(NUMBERED_LINES)
    assert changes.next_formats() == {TEXT: NUMBERED_LINES}
    display.copy(NUMBERED_LINES + b"!")
    assert changes.next() is None
    with pytest.raises(ClipTooLargeError, match="limit of 3 MiB"):
        clipboard.read()
    assert wait_for(display.paste) == NUMBERED_LINES + b"!"
    display.copy(b"small")
    assert changes.next_formats() == {TEXT: b"small"}


@pytest.mark.long
def test_a_clip_of_the_largest_size_goes_both_ways(display, clipboard, changes):
    data = (NUMBERED_LINES * 86)[:CLIP_BYTES_MAX]
    display.copy(data, PNG)
    clipboard.write(copied := changes.next())
    assert (copied.get(PNG) == data, display.paste(PNG) == data) == (True, True)


def test_reading_a_frozen_owner_times_out_and_works_once_it_wakes(display, clipboard, monkeypatch):
    owner = display.copy(b"slow")
    wait_for(display.paste)
    owner.send_signal(signal.SIGSTOP)
    with monkeypatch.context() as patch, pytest.raises(CapabilityError, match="application"):
        patch.setattr(selection, "STALL_S", 0.2)
        clipboard.read()
    owner.send_signal(signal.SIGCONT)
    assert formats(clipboard.read()) == {TEXT: b"slow"}


def test_p2_a_clear_is_not_undone_when_the_owner_then_quits(display, clipboard, changes):
    owner = display.copy(b"draft")
    assert changes.next_formats() == {TEXT: b"draft"}
    display.clear()
    owner.wait()
    assert changes.next() == clipboard.read() == Snapshot()
    assert display.paste() is None


@pytest.mark.parametrize(("mime", "data"), [(TEXT, b"keep me"), (PNG, picture())], ids=[TEXT, PNG])
@pytest.mark.parametrize("kind", ["x11"])
def test_d1_content_outlives_its_application_with_no_second_report(display, changes, mime, data):
    owner = display.copy(data, mime)
    assert changes.next_formats() == {mime: data}
    owner.kill()
    owner.wait()
    assert wait_for(lambda: display.paste(mime)) == data
    display.copy(b"next")
    assert changes.next_formats() == {TEXT: b"next"}


@only_wayland
def test_d1_yields_to_p2_because_a_quit_looks_like_a_clear(display, changes):
    owner = display.copy(b"keep me")
    assert changes.next_formats() == {TEXT: b"keep me"}
    owner.kill()
    assert changes.next() == Snapshot()
    assert display.paste() is None


def test_d5_an_idle_clipboard_never_wakes(display, clipboard, changes):
    def wake_ups():
        (thread,) = (each for each in threading.enumerate() if each.name == "clipboard")
        return psutil.Process(thread.native_id).num_ctx_switches().voluntary

    def is_quiet():
        before = wake_ups()
        time.sleep(1.1)
        return wake_ups() == before

    at_start = wake_ups()
    display.copy(bytes(5 << 20), PNG)
    assert changes.next().size == 5 << 20
    assert wake_ups() > at_start
    wait_for(is_quiet, timeout_s=5)


def test_text_html_pictures_and_folders_cross_between_x11_and_wayland():
    content = {TEXT: b"due", HTML: b"<b>due</b>", PNG: picture(), URI_LIST: b"file:///tmp/a/\r\n"}
    with xvfb() as x11, sway() as wayland:
        for source, target in ((x11, wayland), (wayland, x11)):
            with (
                contextlib.closing(open_clipboard("auto", source.environ)) as reader,
                contextlib.closing(open_clipboard("auto", target.environ)) as writer,
            ):
                changes = Changes(reader)
                for mime, data in content.items():
                    source.copy(data, mime)
                    writer.write(changes.next())
                    assert target.paste(mime) == data
