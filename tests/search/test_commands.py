"""`search` and `pick`, against a real daemon."""

import asyncio
import os
import pty
import select

import pytest

from tests.support.daemons import TIMEOUT_S, Devices
from uniclip_actors.cli.picker import Choice, Picker
from uniclip_actors.messages.operations.clipboard import RestoreMode, SendText
from uniclip_actors.messages.operations.history import PinEntry, QueryEntry
from uniclip_actors.messages.operations.search import SearchHistory

HOSTILE = "trap \x1b]52;c;aGk=\x07 \x9b2J\u202e [bold]\tnext\r\nline"
TEXTS = ["sudo rm -rf build", "x" * 4000 + " build/quarterly_totals.csv", HOSTILE, "Crème brûlée"]


@pytest.fixture(scope="module")
def desk(tmp_path_factory):
    with Devices(tmp_path_factory.mktemp("search")) as devices:
        desk = devices.alone()
        engine = desk.connect()
        for number in range(150):
            engine.execute(SendText(f"filler {number}"))
        desk.ids = [engine.execute(SendText(text)).entry_id for text in TEXTS]
        engine.execute(PinEntry(desk.ids[0]))
        yield desk


def ids(desk, *arguments):
    return [entry["id"] for entry in desk.json("search", *arguments)["entries"]]


def on_a_terminal(desk, *arguments, keys=()):
    """Sends each key once its cue has been drawn. Gives the exit status and all that was drawn."""
    ours, theirs = pty.openpty()
    environ = {"TERM": "xterm-256color", "COLUMNS": "100", "LINES": "24"}
    process = desk.spawn(*arguments, stdin=theirs, stdout=theirs, stderr=theirs, env=environ)
    os.close(theirs)
    drawn, keys = b"", list(keys)
    with os.fdopen(ours, "r+b", buffering=0) as terminal:
        while select.select([terminal], [], [], TIMEOUT_S)[0]:
            try:
                drawn += terminal.read(65_536)
            except OSError:
                break
            if keys and keys[0][0] in drawn:
                terminal.write(keys.pop(0)[1])
    return process.wait(TIMEOUT_S), drawn


def test_json_has_entries_and_a_cursor(desk):
    first = desk.json("search", "build", "--limit", "1")
    second = desk.json("search", "build", "--cursor", first["next"])
    assert [entry["id"] for entry in first["entries"]] == [desk.ids[1]]
    (entry,) = second["entries"]
    assert (entry["kind"], entry["preview"], entry["pinned"]) == ("text", TEXTS[0], True)
    assert (entry["highlights"], second["next"]) == ([[12, 17]], None)


def test_words_with_a_minus_sign_reach_the_query(desk):
    assert ids(desk, "build", "-totals", "-hello") == ids(desk, "rm", "-rf") == desk.ids[:1]


def test_filters_are_options(desk):
    options = ["--pinned", "--kind", "text", "--since", "1h", "--device", "desk"]
    assert ids(desk, *options) == desk.ids[:1]
    assert ids(desk, "build", "--before", "yesterday") == []


def test_content_filters_and_counting_are_options(desk):
    assert desk.run("search", "filler", "--count") == b"150\n"
    assert desk.json("search", "--count", "--pinned") == {"entries": 1}
    assert ids(desk, "build", "--is", "link") == ids(desk, "build", "--ext", "csv,.pdf") == []
    desk.run("tag", desk.ids[3], "sweet")
    tags = ["--tag", "sweet", "--tag", "sour"]
    assert (ids(desk, *tags), ids(desk, *tags, "--all-tags")) == (desk.ids[3:], [])


def test_a_line_is_an_id_and_the_text_around_the_match(desk):
    entry, text = desk.run("search", "arterl", "--lines").decode().removesuffix("\n").split("\t")
    assert (entry, text) == (desk.ids[1], "…build/quarterly_totals.csv")


def test_control_characters_never_reach_a_terminal(desk):
    assert desk.json("search", "trap")["entries"][0]["preview"] == HOSTILE
    _, table = on_a_terminal(desk, "search", "trap")
    status, screen = on_a_terminal(desk, "pick", "trap", keys=[(b" B \xc2\xb7", b"\x03")])
    assert status == 130
    assert b"\x1b[1mtrap\x1b[0m" in table
    for output in (desk.run("search", "trap", "--lines"), table, screen):
        assert b"[bold]" in output
        assert not any(each.encode() in output for each in ("\x1b]52", "\x9b", "\u202e"))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((), "query"),
        (("x" * 2000,), "1024"),
        (("x", "--since", "soon"), "7d"),
        (("x", "--cursor", "first"), "next"),
        (("x", "--rebuild"), "no query"),
    ],
)
def test_wrong_usage_names_its_cause(desk, arguments, cause):
    assert cause in desk.fails("search", *arguments, status=2)


def test_the_index_can_be_rebuilt(desk):
    assert desk.json("search", "--rebuild")["entries"] == 154
    assert b"The index is ready." in desk.run("search", "--status")
    assert ids(desk, "creme") == desk.ids[3:]


def test_pick_restores_the_hit_for_all_that_was_typed_before_enter(desk):
    status, _ = on_a_terminal(desk, "pick", keys=[(b"found", b"filler 77\r")])
    assert (status, desk.paste()) == (0, b"filler 77")


def test_pick_needs_a_terminal(desk):
    assert "--lines" in desk.fails("pick")


def test_pick_loads_further_pages_and_pins(desk):
    engine = desk.connect()
    app = Picker(engine, SearchHistory("filler -77"))

    async def use():
        async with app.run_test(size=(100, 24)) as pilot:
            for key in [*["pagedown"] * 17, "ctrl+s"]:
                await pilot.pause()
                while any(not worker.is_finished for worker in app.workers):
                    await asyncio.sleep(0.01)
                await pilot.press(key)
            await pilot.press("ctrl+t")
            while app.return_value is None:
                await asyncio.sleep(0.01)

    asyncio.run(use())
    entry = engine.execute(QueryEntry(app.return_value.chosen)).entry
    engine.execute(PinEntry(entry.id, pinned=False))
    assert app.return_value == Choice(entry.id, RestoreMode.PLAIN_TEXT)
    assert (entry.preview, entry.pinned) == ("filler 0", True)


def test_snippets_are_found_by_search_and_copied_by_pick(desk):
    desk.run("board", "add", "replies", "thanks", "Much obliged")
    found = desk.json("search", "oblige")
    assert ([each["name"] for each in found["snippets"]], found["entries"]) == (["thanks"], [])
    assert b"Much obliged" in desk.run("search", "replies")
    status, _ = on_a_terminal(desk, "pick", "oblige", keys=[(b"replies \xc2\xb7 thanks", b"\r")])
    assert (status, desk.paste()) == (0, b"Much obliged")
