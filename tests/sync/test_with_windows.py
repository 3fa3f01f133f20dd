"""Copies to and from a simulated device whose clipboard converts formats as Windows does."""

import pytest

from tests.clipboards.clips import clip
from uniclip_actors.hosts.clipboards import windows_formats
from uniclip_actors.hosts.clipboards.counted import gather
from uniclip_actors.messages import operations as op
from uniclip_actors.messages.values import HTML, TEXT, Snapshot


def through_windows(snapshot):
    native = windows_formats.encode(snapshot)
    return Snapshot(tuple(gather(windows_formats.decode(native, native.get))))


@pytest.fixture
def pair(world):
    linux, windows = world.paired("linux", "windows")
    windows.clipboard.mangle(through_windows)
    return linux, windows


def test_t2_three_lines_stay_three_there_and_back(world, pair):
    linux, windows = pair
    linux.copy("one\r\ntwo\nthree\r\n")
    world.advance(5)
    assert (linux.text, windows.text) == ("one\r\ntwo\nthree\r\n", "one\r\ntwo\r\nthree\r\n")
    for source in (windows, linux):
        pasted = source.clipboard.read()
        source.copy("something else")
        world.advance(5)
        source.copy(pasted)
        world.advance(5)
        assert linux.text == windows.text == "one\r\ntwo\r\nthree\r\n"


def test_s6_an_address_reaches_windows_unchanged_and_is_not_sent_back(world, pair):
    linux, windows = pair
    address = "https://example.org/資料/"
    copied = clip({TEXT: address.encode(), HTML: f'<a href="{address}">資料</a>'.encode()})
    linux.copy(copied)
    world.advance(30)
    assert linux.clipboard.writes == 0
    assert {*windows.clipboard.read().representations} == {*copied.representations}
    assert [len(each.execute(op.ListHistory()).entries) for each in pair] == [1, 1]
