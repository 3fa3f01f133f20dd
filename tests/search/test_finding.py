"""What a search finds, both while entries are only in memory and once they are written."""

import unicodedata

import pytest

from tests.search.support import copy, copy_formats, found, hits, write_index
from uniclip_actors.messages.mail.history import TEXT_BYTES_MAX
from uniclip_actors.messages.operations.bin import DeleteEntries, ExecutePlan, PrepareRestore
from uniclip_actors.messages.operations.clipboard import Paste, Restore
from uniclip_actors.messages.operations.files import SendFiles
from uniclip_actors.messages.operations.history import PinEntry, TagEntry
from uniclip_actors.messages.operations.search import SearchHistory
from uniclip_actors.messages.values import HTML, PNG, TEXT, URI_LIST, Kind


def test_text_after_a_nul_is_found_on_another_device(world, settle):
    a, b = world.paired("a", "b")
    copy(a, "left\0right")
    settle(b)
    (entry,) = found(b, "right")
    assert b.execute(Paste(entry)).get(TEXT) == b"left\0right"


def test_chinese_needs_no_spaces(node, settle):
    entry = copy(node, "明天下午在会议室review方案")
    copy(node, "议会")
    settle(node)
    for query in ("会议", "室", "review", "会议室rev", "w方"):
        assert found(node, query) == [entry]


def test_accents_do_not_matter_in_either_normal_form(node, settle):
    texts = unicodedata.normalize("NFC", "crème brûlée"), unicodedata.normalize("NFD", "piñata")
    dessert, game = (copy(node, text) for text in texts)
    settle(node)
    assert found(node, "creme") == found(node, unicodedata.normalize("NFD", "brûlée")) == [dessert]
    assert found(node, "pinata") == found(node, unicodedata.normalize("NFC", "piñata")) == [game]
    assert tuple(node.execute(Paste(each)).get(TEXT).decode() for each in (dessert, game)) == texts


@pytest.mark.parametrize("filler", ["lorem ipsum ", "Straße e\u0301 한글 "])
def test_the_inside_of_a_word_is_found_and_shown_beyond_the_preview(node, settle, filler):
    text = (filler * 500 + "build/quarterly_totals.csv")[-5000:]
    copy(node, text)
    settle(node)
    for query in ("totals", "arterl"):
        (hit,) = hits(node, query)
        assert query not in hit.preview
        assert [hit.excerpt[start:end] for start, end in hit.highlights] == [query]
        assert text[hit.offset :].startswith(hit.excerpt)


def test_text_is_covered_up_to_the_limit(world, node):
    entry = copy(node, " " * (TEXT_BYTES_MAX - 4) + "last" + "beyond")
    write_index(world, node)
    assert TEXT_BYTES_MAX >= 1 << 20
    assert (found(node, "last"), found(node, "beyond")) == ([entry], [])


def test_html_is_found_by_its_text_and_links_but_not_its_markup(node, settle):
    html = """<style>p { color: red }</style><!-- remark --><p title="a > b">Fish &amp;
        <b>ch</b>ips</p><p>peas</p><a href="https://example.org/menu?a=1&amp;b=2">1 < 2</a>"""
    entry = copy_formats(node, {HTML: html.encode()})
    settle(node)
    for query in ('"fish & chips peas"', "example.org/menu?a=1&b=2", '"1 < 2"'):
        assert found(node, query) == [entry]
    for query in ("color", "remark", "title", "chipspeas", "<b>", 'b"'):
        assert found(node, query) == []


@pytest.mark.parametrize("markup", ["<a ", "<a b='", "<!--", "<script>", "<", "&#", "<a b= "])
def test_broken_html_is_still_indexed(node, markup):
    entry = copy_formats(node, {HTML: b"visible " + markup.encode() * 30_000})
    assert found(node, "visible") == [entry]


@pytest.mark.parametrize("html", ["visible &#{};", "visible <a href='&#{};'>"])
def test_an_endless_character_reference_does_not_stop_the_index(node, html):
    entry = copy_formats(node, {HTML: html.format("9" * 5000).encode()})
    assert found(node, "visible") == [entry]


def test_a_word_is_found_wherever_it_lies_in_a_long_text(world, node):
    entries = [copy(node, "é" * start + " needle \n\n point") for start in range(495, 515)]
    write_index(world, node)
    assert found(node, '"needle point"') == entries[::-1]


def test_links_and_file_names_are_found(node, settle, tmp_path):
    (tmp_path / "trip/day one").mkdir(parents=True)
    (tmp_path / "trip/day one/Zürich.jpg").write_bytes(b"picture")
    files = node.execute(SendFiles((str(tmp_path / "trip"),))).entry_id
    link = copy_formats(node, {URI_LIST: b"https://example.org/caf%C3%A9\r\n"})
    settle(node)
    assert found(node, "zurich.jpg") == [files]
    assert found(node, "org/cafe") == found(node, "caf%C3") == [link]


def test_filters_narrow_a_search(world, settle):
    a, b = world.paired("a", "b")
    old = copy(a, "note one")
    world.advance(seconds=60)
    rich = copy_formats(a, {TEXT: b"note two", HTML: b"<i>note two</i>"})
    image = copy_formats(a, {PNG: b"pixels"})
    copy(b, "note three")
    settle(a)
    a.execute(PinEntry(old))
    a.execute(TagEntry(rich, add=("Work",)))
    settle(a)
    remote, second, _ = hits(a, "note")

    assert found(a, "note", pinned=True) == [old]
    assert found(a, "note", pinned=False) == [remote.id, rich]
    assert found(a, "note", tags=("work", "home")) == [rich]
    assert found(a, "note", devices=(b.id,)) == [remote.id]
    assert found(a, "", kinds=(Kind.IMAGE, Kind.RICH_TEXT)) == [image, rich]
    assert found(a, "note", since_ms=second.at_ms) == [remote.id, rich]
    assert found(a, "note", before_ms=second.at_ms) == [old]


def test_an_entry_moves_up_leaves_with_deletion_and_returns_to_its_place(node, settle):
    first, second, third = (copy(node, f"item {name}") for name in "abc")
    settle(node)
    node.execute(Restore(first))
    assert found(node, "item") == [first, third, second]
    node.execute(DeleteEntries((third,)))
    assert found(node, "item") == [first, second]
    settle(node)
    node.execute(ExecutePlan(node.execute(PrepareRestore((third,)))))
    assert found(node, "item") == [first, third, second]


def test_a_cursor_is_not_shifted_by_copies_or_deletions(node, settle):
    entries = [copy(node, f"item {number}") for number in range(4)][::-1]
    settle(node)
    first = node.execute(SearchHistory("item", limit=2))
    copy(node, "item new")
    node.execute(DeleteEntries((entries[0],)))
    second = node.execute(SearchHistory("item", limit=2, cursor=first.next))
    assert [hit.id for hit in first.entries + second.entries] == entries
    assert second.next is None


def test_a_tag_filters_a_search_however_its_accents_are_composed(node, settle):
    tagged = copy(node, "note one")
    copy(node, "note two")
    node.execute(TagEntry(tagged, add=("Café",)))
    settle(node)
    typed = unicodedata.normalize("NFD", " café")
    assert found(node, "note", tags=(typed,)) == [tagged]
