"""Filters on what an entry looks like, on all of several tags, and counting."""

from tests.search.support import copy, copy_formats, found
from uniclip_actors.messages.entries import EntryFilter
from uniclip_actors.messages.operations.files import SendFiles
from uniclip_actors.messages.operations.history import ListHistory, TagEntry
from uniclip_actors.messages.operations.search import ContentFilter, SearchHistory, Trait
from uniclip_actors.messages.values import HTML, TEXT

LINKS = ["https://example.org/a?b=1", " HTTP://example.org\r\nhttps://example.org/資料/\n"]
CODE = [
    "def total(rows):\n    return sum(rows)\n",
    "const port = 8080;",
    "#!/bin/sh\necho hello",
    "int main(void) {\r\n  return 0;\r\n}",
    "SELECT name FROM users WHERE id = 7",
    '{\n  "name": "desk",\n  "port": 1\n}',
    '<a href="https://example.org">home</a>',
]
NEITHER = [
    "see https://example.org",
    "https://example.org is down",
    "Let me know if the class is full (or not).",
    "Dear Ada,\n\nfor the trip we need:\n- tea;\n- milk\n\nimport duties are paid.",
    "明天下午在会议室",
]


def having(node, query="", **content):
    return node.execute(SearchHistory(query, content=ContentFilter(**content))).entries


def test_links_and_code_are_told_from_prose(node, settle):
    for text in [*LINKS, *CODE, *NEITHER]:
        copy(node, text)
    settle(node)
    assert [hit.preview for hit in having(node, traits=(Trait.LINK,))] == LINKS[::-1]
    assert [hit.preview for hit in having(node, traits=(Trait.CODE,))] == CODE[::-1]
    either = having(node, "example", traits=(Trait.LINK, Trait.CODE))
    assert [hit.traits for hit in either] == [(Trait.CODE,), (Trait.LINK,), (Trait.LINK,)]


def test_a_link_from_a_browser_is_judged_by_its_plain_text(node):
    entry = copy_formats(node, {HTML: b"<a href='/x'>Home</a>", TEXT: LINKS[0].encode()})
    assert [hit.id for hit in having(node, traits=(Trait.LINK,))] == [entry]


def test_an_extension_finds_files_at_any_depth_and_nothing_else(node, settle, tmp_path):
    for name in ("Report.PDF", "pdf", ".pdf", "old.pdf/deep/logs.tar.gz"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(name)
    report, _, _, folder = (
        node.execute(SendFiles((str(tmp_path / name),))).entry_id
        for name in ("Report.PDF", "pdf", ".pdf", "old.pdf")
    )
    copy(node, "notes.pdf")
    settle(node)
    for extensions, expected in {
        ("pdf",): [report],
        (".Pdf", "*.gz"): [folder, report],
        ("tar.gz",): [folder],
        ("tar", "."): [],
    }.items():
        assert [hit.id for hit in having(node, extensions=extensions)] == expected
    assert [hit.id for hit in having(node, traits=(Trait.FOLDER,))] == [folder]


def test_history_and_search_can_ask_for_every_tag(node, settle):
    both, one = copy(node, "both"), copy(node, "one")
    node.execute(TagEntry(both, add=("work", "Tax")))
    node.execute(TagEntry(one, add=("work",)))
    settle(node)
    for tags, all_tags, expected in [
        (("work", "tax"), False, [one, both]),
        (("work", "tax"), True, [both]),
        (("work", "WORK"), True, [one, both]),
        (("work", "home"), True, []),
    ]:
        listed = node.execute(ListHistory(filter=EntryFilter(tags=tags, all_tags=all_tags)))
        assert [entry.id for entry in listed.entries] == expected
        assert found(node, "", tags=tags, all_tags=all_tags) == expected
