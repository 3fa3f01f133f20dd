"""Two desktops on one LAN: each a network namespace with its own X server and a default daemon."""

import os
import time
from contextlib import closing
from typing import NamedTuple

import pytest

from tests.clipboards.clips import NUMBERED_LINES, UNICODE, picture
from tests.clipboards.x11_apps import Copier, Paster
from tests.support.daemons import Device
from tests.support.displays import X11Display, require, wait_for, xvfb
from tests.support.namespaces import Lab
from uniclip_actors.messages import operations as op

TEXT = "UTF8_STRING"


class Desktop(NamedTuple):
    device: Device
    display: X11Display

    def ask(self, operation):
        with self.device.connect() as engine:
            return engine.execute(operation)

    def entries(self):
        return self.ask(op.ListHistory(limit=100)).entries

    def wait_to_paste(self, data, mime=TEXT):
        wait_for(lambda: self.display.paste(mime) == data)

    def wait_for_entries(self, count):
        wait_for(lambda: len(self.entries()) >= count)

    def is_syncing(self):
        with self.device.connect() as engine:
            return any(link.carries_content for link in engine.inspect().links)


@pytest.fixture(scope="module")
def desktops(tmp_path_factory):
    require("ip")
    if os.geteuid() and not os.environ.get("CI"):
        pytest.skip("namespaces need root")
    with Lab(tmp_path_factory.mktemp("lan")) as lab:
        pair = []
        for host in lab.lan("a", "b"):
            display = lab.enter_context(xvfb(prefix=host.prefix))
            pair.append(Desktop(host.device(display=display), display))
        a, b = pair
        a.device.init()
        b.device.run("join", a.device.json("invite")["code"].lower(), "--name", "b")
        yield a, b


@pytest.fixture
def offer(request):
    """Copies several formats at once, as xclip cannot."""

    def copy(desktop, formats):
        application = Copier(desktop.display.name, formats)
        request.addfinalizer(application.quit)
        return application

    return copy


def carry(source, target, data, mime=TEXT):
    """Returns the application that copied, once both histories have the clip."""
    counts = [len(each.entries()) for each in (source, target)]
    application = source.display.copy(data, mime)
    target.wait_to_paste(data, mime)
    for each, count in zip((source, target), counts, strict=True):
        each.wait_for_entries(count + 1)
    return application


def carry_every_kind_both_ways(a, b, shade):
    for number, (source, target) in enumerate([(a, b), (b, a)]):
        carry(source, target, f"text {shade} {number}".encode())
        carry(source, target, f"<b>html {shade} {number}</b>".encode(), "text/html")
        carry(source, target, picture(colour=(shade, number, 0)), "image/png")


def test_text_html_and_pictures_cross_both_ways_also_after_both_are_killed(desktops):
    a, b = desktops
    assert [each.device.json("status")["clipboard"] for each in desktops] == ["x11", "x11"]
    carry_every_kind_both_ways(a, b, shade=1)
    for each in desktops:
        each.device.kill()
    for each in desktops:
        each.device.run("start")
    carry_every_kind_both_ways(a, b, shade=2)
    assert len(a.entries()) == len(b.entries())


def test_t3_every_code_point_arrives(desktops):
    a, b = desktops
    carry(a, b, UNICODE.encode())
    assert b.display.paste("text/plain;charset=utf-8").decode() == UNICODE


def test_t5_a_long_text_pastes_twice_and_a_reader_that_quits_blocks_nothing(desktops):
    a, b = desktops
    carry(a, b, NUMBERED_LINES)
    pasted_again = b.display.paste() == NUMBERED_LINES
    assert pasted_again
    quitter = Paster(b.display.name)
    with closing(quitter.display):
        assert quitter.ask(TEXT)
        assert len(next(quitter.chunks())) < len(NUMBERED_LINES)
    carry(a, b, b"small")


@pytest.mark.parametrize(
    ("data", "mime"), [(b"keep me", TEXT), (picture(), "image/png")], ids=["text", "picture"]
)
def test_d1_a_copy_outlives_its_application(desktops, data, mime):
    a, b = desktops
    before = [len(each.entries()) for each in desktops]
    application = carry(a, b, data, mime)
    application.kill()
    application.wait()
    for each in desktops:
        each.wait_to_paste(data, mime)
    carry(a, b, f"after {mime}".encode())
    assert [len(each.entries()) - 2 for each in desktops] == before


def test_d2_one_copy_in_three_formats_is_one_entry_with_all_three(desktops, offer):
    a, b = desktops
    table = b"<table><tr><td>4</td><td>7</td></tr></table>"
    cells = {TEXT: b"4\t7\n", "text/html": table, "image/png": picture(colour=(4, 7, 0))}
    before = len(b.entries())
    offer(a, cells)
    b.wait_to_paste(cells[TEXT])
    assert {mime: b.display.paste(mime) for mime in cells} == cells
    b.wait_for_entries(before + 1)
    assert len(b.entries()) == before + 1


def test_d3_restoring_brings_every_format_back(desktops, offer):
    a, b = desktops
    due = {TEXT: b"due", "text/html": b"<b>due</b>"}
    offer(a, due)
    for each in desktops:
        wait_for(lambda each=each: [entry for entry in each.entries() if entry.preview == "due"])
    entry = a.entries()[0]
    carry(a, b, b"something else")
    a.device.run("restore", entry.id)
    for each in desktops:
        each.wait_to_paste(b"due")
        assert {mime: each.display.paste(mime) for mime in due} == due


def test_p1_a_password_stays_on_its_own_desktop(desktops, offer):
    a, b = desktops
    carry(a, b, b"before the password")
    counts = [len(each.entries()) for each in desktops]
    manager = offer(a, {TEXT: b"pw-canary-1", "x-kde-passwordManagerHint": b"secret"})
    wait_for(lambda: "TARGETS" in manager.asked)
    assert a.display.paste() == b"pw-canary-1"
    assert b.display.paste() == b"before the password"
    carry(a, b, b"next")
    assert manager.asked.count(TEXT) == 1, "Only the paste above may read it."
    assert [len(each.entries()) - 1 for each in desktops] == counts


def test_p2_a_clipboard_that_was_cleared_stays_empty(desktops):
    a, b = desktops
    carry(a, b, b"draft")
    a.display.clear()
    b.device.kill()  # A peer that returns reports what it has, which must not bring it back.
    b.device.run("start")
    wait_for(lambda: a.is_syncing() and b.is_syncing())
    time.sleep(10)
    assert a.display.paste() is None
    assert a.device.paste() is None
