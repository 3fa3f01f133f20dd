"""The X11 back end against applications that use the far corners of the ICCCM, or misbehave."""

import contextlib
import socket
import struct
import time

import pytest
from Xlib import X, Xatom

from tests.clipboards.clips import NUMBERED_LINES, Changes, clip, formats, picture, text
from tests.clipboards.x11_apps import HANG, Copier, Paster
from tests.support.displays import wait_for, xvfb
from uniclip_actors.hosts.clipboards import open_clipboard, selection, x11, x11_wire
from uniclip_actors.messages.values import HTML, PNG, TEXT
from uniclip_actors.runtime.capabilities import CapabilityError


@pytest.fixture(scope="module")
def display():
    with xvfb() as display:
        yield display


@pytest.fixture
def clipboard(display):
    with contextlib.closing(open_clipboard("x11", display.environ)) as clipboard:
        yield clipboard


@pytest.fixture
def changes(clipboard):
    return Changes(clipboard)


@pytest.fixture
def start(display):
    with contextlib.ExitStack() as cleanup:

        def start(kind, *arguments, **options):
            application = kind(display.name, *arguments, **options)
            cleanup.callback(application.quit)
            return application

        yield start


def test_d2_each_piece_of_content_is_read_once_and_no_side_effect_is_asked_for(start, changes):
    wanted = {"UTF8_STRING": b"4\t7\n", HTML: b"<td>4", PNG: picture(), "x-app/cells": b"\0"}
    others = "TIMESTAMP MULTIPLE DELETE SAVE_TARGETS INSERT_SELECTION STRING TEXT COMPOUND_TEXT"
    others += " text/plain text/plain;charset=utf-16 image/bmp image/jpeg application/x-qt-image"
    copier = start(Copier, dict.fromkeys(others.split(), b"no") | wanted)
    assert changes.next_formats() == {TEXT: b"4\t7\n"} | dict(list(wanted.items())[1:])
    copier.stop_serving()
    assert copier.asked == ["TARGETS", *wanted]


def test_p1_a_secret_is_never_asked_for_nor_rescued(start, display, clipboard, changes):
    copier = start(Copier, {"UTF8_STRING": b"pw-canary-1", "x-kde-passwordManagerHint": b"secret"})
    assert changes.next().secret
    wait_for(lambda: copier.asked)
    assert copier.asked == ["TARGETS"]
    assert clipboard.read().get(TEXT) == display.paste() == b"pw-canary-1"
    copier.quit()
    wait_for(lambda: not clipboard.read().representations)
    assert display.paste() is None


@pytest.mark.parametrize(
    "extra",
    [
        "application/ico text/ico",
        "text/html;charset=UTF-16 text/html;charset=UTF-8 text/html;charset=US-ASCII",
        "text/x-moz-url-priv",
        "chromium/x-source-url chromium/x-internal-source-rfh-token",
        'application/x-openoffice-link;windows_formatname="Link"',
        "application/x-libreoffice-internal-id-5387",
    ],
    ids=["gtk", "java", "firefox", "chromium", "libreoffice link", "libreoffice id"],
)
def test_repeats_handles_and_the_page_copied_from_are_left_behind(start, changes, extra):
    content = {HTML: b"<img>", PNG: picture(), "x-app/cells": b"\0"}
    start(Copier, dict.fromkeys(extra.split(), b"no") | content)
    assert changes.next_formats() == content


def test_p2_an_old_copy_that_klipper_puts_back_is_no_new_copy(start, clipboard, changes):
    start(Copier, {"UTF8_STRING": b"old", "application/x-kde-onlyReplaceEmpty": b"1"})
    assert changes.next_formats() == {}
    assert formats(clipboard.read()) == {TEXT: b"old"}


def test_latin_1_from_an_owner_with_no_targets_becomes_utf_8(start, changes):
    start(Copier, {"STRING": "Grüße".encode("latin-1")}, lists_targets=False)
    assert changes.next_formats() == {TEXT: "Grüße".encode()}


def test_a_refused_name_for_text_falls_back_to_the_next(start, changes):
    start(Copier, {"UTF8_STRING": None, TEXT: b"second"})
    assert changes.next_formats() == {TEXT: b"second"}


def test_an_owner_that_hangs_on_one_format_still_gives_the_rest(start, changes, monkeypatch):
    monkeypatch.setattr(selection, "STALL_S", 1.0)
    start(Copier, {"x-app/slow": HANG, "UTF8_STRING": b"in hand"})
    assert changes.next_formats() == {TEXT: b"in hand"}


def test_an_owner_that_gives_nothing_is_an_error(start, clipboard, changes, monkeypatch):
    monkeypatch.setattr(selection, "STALL_S", 0.2)
    start(Copier, {"UTF8_STRING": HANG})
    assert changes.next() is None
    with pytest.raises(CapabilityError, match="application that made the copy"):
        clipboard.read()


def test_a_newer_copy_wins_and_a_late_answer_is_not_taken_for_its(start, changes):
    old = start(Copier, {"UTF8_STRING": HANG})
    wait_for(lambda: old.unanswered)
    new = start(Copier, {"UTF8_STRING": HANG})
    wait_for(lambda: new.unanswered)
    for copier, data in ((old, b"old"), (new, b"new")):
        copier.stop_serving()
        copier.answer(copier.unanswered[0], data)
    assert changes.next_formats() == {TEXT: b"new"}


def test_reading_goes_on_after_more_abandoned_reads_than_there_are_windows(start, changes):
    for _ in range(x11.INBOXES + 2):
        wait_for(start(Copier, {"UTF8_STRING": HANG}).unanswered.copy)
    start(Copier, {"UTF8_STRING": b"at last"})
    assert changes.next_formats() == {TEXT: b"at last"}


def test_a_write_wins_over_the_copy_being_read(start, display, clipboard, changes):
    wait_for(start(Copier, {"UTF8_STRING": HANG}).unanswered.copy)
    clipboard.write(text(b"written"))
    assert display.paste() == b"written"
    display.copy(b"next")
    assert changes.next_formats() == {TEXT: b"next"}


def test_an_owner_that_quits_unread_does_not_bring_back_the_copy_before(start, display, changes):
    start(Copier, {"UTF8_STRING": b"earlier"})
    assert changes.next_formats() == {TEXT: b"earlier"}
    copier = start(Copier, {"UTF8_STRING": HANG})
    wait_for(lambda: copier.unanswered)
    copier.quit()
    assert changes.next() is None
    assert display.paste() is None


def test_the_rescue_loses_to_a_copy_that_the_back_end_has_yet_to_hear_of(start, display, changes):
    first = start(Copier, {"UTF8_STRING": b"old"})
    assert changes.next_formats() == {TEXT: b"old"}
    first.stop_serving()

    def hold_the_server_while_the_owner_goes(second):
        second.display.grab_server()
        second.display.create_resource_object("window", first.window.id).destroy()
        second.display.sync()
        time.sleep(0.2)  # The rescue is sent, and waits behind the grab.

    start(Copier, {"UTF8_STRING": b"new"}, prepare=hold_the_server_while_the_owner_goes)
    assert changes.next_formats() == {TEXT: b"new"}
    assert display.paste() == b"new"


def test_t5_a_reader_that_quits_or_waits_halfway_blocks_nothing(start, display, clipboard, changes):
    clipboard.write(text(NUMBERED_LINES))
    quitter, dawdler = start(Paster), start(Paster)
    assert quitter.ask("UTF8_STRING") and dawdler.ask("UTF8_STRING")
    next(quitter.chunks())
    quitter.quit()
    chunks = dawdler.chunks()
    first = next(chunks)
    assert display.paste() == display.paste() == NUMBERED_LINES
    display.copy(b"small")
    assert changes.next_formats() == {TEXT: b"small"}
    assert first + b"".join(chunks) == NUMBERED_LINES


def test_an_abandoned_paste_is_let_go(start, clipboard, monkeypatch):
    monkeypatch.setattr(selection, "FETCH_S_MAX", 1.0)
    clipboard.write(text(NUMBERED_LINES))
    paster = start(Paster)
    paster.ask("UTF8_STRING")
    paster.window.change_attributes(event_mask=0)
    assert paster.window.get_attributes().all_event_masks == X.PropertyChangeMask
    wait_for(lambda: paster.window.get_attributes().all_event_masks == 0)


def test_timestamp_and_multiple_are_served_and_delete_is_refused(start, display, clipboard):
    clipboard.write(clip({TEXT: b"due", HTML: b"<b>due</b>", "DELETE": b"x"}))
    assert {"TARGETS", "TIMESTAMP", "MULTIPLE", "COMPOUND_TEXT"} < set(display.formats())
    paster = start(Paster)
    assert not paster.ask("DELETE")
    assert paster.ask("TIMESTAMP")
    stamp = paster.take()
    assert stamp.property_type == Xatom.INTEGER and stamp.value[0] > 0

    pairs = [*map(paster.atom, ("UTF8_STRING", "ONE", PNG, "TWO", HTML, "THREE"))]
    paster.window.change_property(paster.atom("PASTE"), paster.atom("ATOM_PAIR"), 32, pairs)
    assert paster.ask("MULTIPLE")
    assert list(paster.take().value) == [*pairs[:3], X.NONE, *pairs[4:]]
    assert (paster.take("ONE").value, paster.take("THREE").value) == (b"due", b"<b>due</b>")


def test_the_source_is_the_class_of_the_owner_or_of_a_window_of_its_client(start, changes):
    def show(copier, listing, name):
        window = copier.new_window()
        window.set_wm_class(name.lower(), name)
        root = copier.display.screen().root
        root.change_property(copier.atom(listing), Xatom.WINDOW, 32, [window.id])

    def minimise(copier):
        show(copier, "_NET_CLIENT_LIST", "Vault")

    def focus(copier):
        minimise(copier)
        show(copier, "_NET_ACTIVE_WINDOW", "Writer")

    offered = {"UTF8_STRING": b"x"}
    start(Copier, offered, prepare=lambda copier: copier.window.set_wm_class("term", "XTerm"))
    assert changes.next().source == "XTerm"
    start(Copier, offered, prepare=focus)
    assert changes.next().source == "Writer"
    start(Copier, offered, prepare=minimise)
    assert changes.next().source == "Vault"
    start(Copier, offered)
    assert changes.next().source is None


def test_sequence_numbers_wrap_around_unnoticed(display, clipboard):
    for number in range(23_000):  # Three requests each.
        clipboard.write(text(b"%d" % number))
    assert display.paste() == b"22999"


HERE = b"\1\0", socket.gethostname().encode()
RENAMED, ANYWHERE = (b"\1\0", b"old-name"), (b"\xff\xff", b"")
REMOTE = b"\0\0", socket.inet_aton("192.0.2.7")


def authority_entry(family, address, key):
    fields = address, b"", b"MIT-MAGIC-COOKIE-1", key
    return family + b"".join(struct.pack(">H", len(each)) + each for each in fields)


@pytest.mark.parametrize(
    ("host", "entries", "chosen"),
    [
        (None, [REMOTE, RENAMED, HERE, HERE], b"2"),
        (None, [REMOTE, RENAMED], b"1"),
        (None, [RENAMED, ANYWHERE], b"1"),
        ("127.0.0.1", [REMOTE, HERE], b"1"),
        ("192.0.2.7", [HERE, REMOTE], b"1"),
        ("192.0.2.8", [HERE, REMOTE], b""),
    ],
)
def test_a_display_is_given_its_own_cookie_and_no_other_machines(tmp_path, host, entries, chosen):
    keyed = (authority_entry(*entry, b"%d" % at) for at, entry in enumerate(entries))
    (tmp_path / "authority").write_bytes(b"".join(keyed))
    assert x11_wire.find_cookie(str(tmp_path / "authority"), host, "0") == chosen


def test_a_display_that_wants_a_cookie_gets_the_one_in_xauthority(tmp_path):
    def authority(name, key):
        (tmp_path / name).write_bytes(authority_entry(*HERE, key))
        return {"XAUTHORITY": str(tmp_path / name)}

    right, wrong = authority("right", b"r" * 16), authority("wrong", b"w" * 16)
    with xvfb("-auth", right["XAUTHORITY"]) as display:
        with pytest.raises(CapabilityError, match="check XAUTHORITY"):
            open_clipboard("x11", display.environ | wrong)
        with contextlib.closing(open_clipboard("x11", display.environ | right)) as clipboard:
            assert formats(clipboard.read()) == {}


def test_a_copy_that_the_listener_calls_private_is_not_rescued(start, display, clipboard):
    heard = []
    clipboard.watch(lambda snapshot: heard.append(snapshot) or True)
    copier = start(Copier, {"UTF8_STRING": b"pw-canary-1"})
    wait_for(lambda: heard)
    assert display.paste() == b"pw-canary-1"
    copier.quit()
    wait_for(lambda: not clipboard.read().representations)
    assert display.paste() is None
