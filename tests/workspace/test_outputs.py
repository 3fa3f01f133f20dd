"""Boards published as files."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from tests.workspace.support import add, cut_off, fails, heal, remove, status, text
from uniclip_actors.actors.workspace.names import is_name, snippet_place, tidy
from uniclip_actors.actors.workspace.render import render
from uniclip_actors.messages import operations as op
from uniclip_actors.messages.wire.workspace import Item

PIECES = [
    "`",
    "```",
    "~~~",
    "\n",
    "\n\n",
    "    ",
    "# ",
    "<script>",
    "[x](y)",
    "*",
    "&amp;",
    "\\",
    "é",
]
markup = st.lists(st.sampled_from(PIECES), min_size=1).map("".join)
names = markup.map(tidy).filter(is_name)


def publish(node, name, folder, board="work"):
    return node.execute(op.PublishBoard(board, name, str(folder), plaintext_confirmed=True))


def rendered(file_name, board, name, content):
    item = Item(snippet_place(board, name), text(content), 1, "a")
    return render(file_name, board, [item]).decode()


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(names, names, markup)
def test_in_markdown_names_are_plain_headings_and_text_is_one_code_block(board, name, content):
    tokens = MarkdownIt().parse(rendered("a.md", board, name, content))
    heading = ["heading_open", "inline", "heading_close"]
    assert [token.type for token in tokens] == [*heading, *heading, "fence"]
    for token, expected in ((tokens[1], board), (tokens[4], name)):
        assert [(each.type, each.content) for each in token.children] == [("text", expected)]
    assert tokens[-1].content == content.removesuffix("\n") + "\n"


def test_json_keeps_every_character_and_the_others_disarm_terminal_codes():
    content = '=1+1 "\\ \x1b]52;c;eA==\x07 \x9b2J\rover\r\n\ttab \0'
    assert json.loads(rendered("a.json", "b", "n", content))["snippets"][0]["text"] == content
    for file_name in ("a.txt", "a.MD"):
        shown = '=1+1 "\\ ␛]52;c;eA==␇ \ufffd2J␍over\r\n\ttab ␀\n'
        assert shown in rendered(file_name, "b", "n", content)


def test_an_output_follows_its_board_on_the_device_that_confirmed_it(world, tmp_path):
    a, b = world.paired("a", "b")
    add(b, "work/address", "1 Main St")
    assert publish(b, "work.txt", tmp_path).state == "committed"
    output = tmp_path / "work.txt"
    assert output.read_text() == "work\n====\n\n[address]\n1 Main St\n"
    cut_off(world, b)
    remove(a, "work/address")
    add(a, "work/phone", "555")
    b.restart()
    heal(world)
    assert output.read_text() == "work\n====\n\n[phone]\n555\n"
    a.execute(op.UnpublishBoard("work.txt"))
    add(a, "work/later", "private")
    world.advance(5)
    assert "private" not in output.read_text()
    assert list(tmp_path.iterdir()) == [output]


def test_publishing_needs_a_confirmation_and_overwrites_nothing(world, tmp_path):
    a = world.founded("a")
    add(a, "work/address", "x")
    add(a, "home/address", "y")
    with fails(op.PLAINTEXT_UNCONFIRMED):
        a.execute(op.PublishBoard("work", "work.md", str(tmp_path)))
    (mine := tmp_path / "Notes.md").write_text("mine")
    with fails(op.OUTPUT_NAME_TAKEN):
        publish(a, "notes.md", tmp_path)
    for _ in range(2):
        publish(a, "work.md", tmp_path)
    with fails(op.OUTPUT_NAME_TAKEN):
        publish(a, "WORK.md", tmp_path, board="home")
    with fails(op.OUTPUT_UNWRITABLE):
        publish(a, "other.md", tmp_path / "absent")
    with fails(op.NO_GIST):
        a.execute(op.PublishBoard("work", "other.md", None, plaintext_confirmed=True))
    assert (mine.read_text(), len(status(a).outputs)) == ("mine", 1)


def test_reserved_and_unsafe_names_can_be_neither_taken_nor_deleted(world, tmp_path):
    a = world.founded("a")
    add(a, "work/address", "x")
    reserved = ["uniclip-workspace.json", "UniClip-Workspace.Backup.JSON", "uniclip-bootſtrap.json"]
    unsafe = ["../up.md", "a/b.md", ".hidden.md", "page.html", "sheet.csv", "a.md\n", "a.md."]
    for group, failure in ((reserved, op.RESERVED_OUTPUT_NAME), (unsafe, op.BAD_OUTPUT_NAME)):
        for name in group:
            with fails(failure):
                publish(a, name, tmp_path)
            with fails(failure):
                a.execute(op.UnpublishBoard(name))
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("name", ["計画.md", "İş.txt", "हिन्दी.json"])
def test_an_output_may_be_named_in_any_script(world, tmp_path, name):
    _, b = world.paired("a", "b")
    add(b, "work/address", "x")
    assert publish(b, name, tmp_path).state == "committed"
    assert b.execute(op.UnpublishBoard(name)).state == "committed"


def test_a_folder_that_vanishes_is_a_concern_until_it_returns(world, tmp_path):
    a = world.founded("a")
    add(a, "work/one", "1")
    (folder := tmp_path / "out").mkdir()
    publish(a, "work.json", folder)
    folder.rename(tmp_path / "moved")
    add(a, "work/two", "2")
    world.advance(2)
    assert status(a).concerns == (op.OUTPUT_UNWRITABLE.advice,)
    folder.mkdir()
    a.execute(op.RetryEdits())
    world.advance(2)
    assert status(a).concerns == ()
    assert len(json.loads((folder / "work.json").read_text())["snippets"]) == 2
