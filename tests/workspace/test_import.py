"""Importing snippet files, and what a large workspace costs."""

import hashlib
import sys

import pytest

from tests.workspace.support import (
    add,
    apply_import,
    cut_off,
    fails,
    heal,
    remove,
    snippets,
    status,
)
from uniclip_actors.actors.workspace.snippet_file import UnreadableError, read_snippets
from uniclip_actors.actors.workspace.store import Store
from uniclip_actors.messages import operations as op
from uniclip_actors.messages.codec import encode
from uniclip_actors.messages.mail.network import ToPeer
from uniclip_actors.messages.values import TEXT
from uniclip_actors.runtime.tasks import Wake
from uniclip_actors.storage.database import Database

CSV = 'board,name,text\nwork,address,"1 Main St,\nKöln"\nwork,zip,007\n'
RECORDS = (
    '{"board": "work", "name": "address", "text": "1 Main St,\\nKöln"}',
    '{"Title": "zip", "Content": "007", "uses": [3]}',
)
MAP = '{"address": "1 Main St,\\nKöln", "zip": "007"}'


def parsed(data, encoding=None):
    changes = read_snippets(data if isinstance(data, bytes) else data.encode(), "work", encoding)
    return {f"{x.place.board}/{x.place.name}": x.value.get(TEXT).decode() for x in changes}


@pytest.mark.parametrize(
    "data",
    [
        CSV,
        CSV.encode("utf-8-sig"),
        CSV.replace("\n", "\r\n").encode("utf-16"),
        CSV.replace("\n", "\r").rstrip(),
        'sep=;\nName;Text;;\naddress;"1 Main St,\nKöln";;\n;;;\nzip;007;;\n',
        'My snippets\n\n Text \tNAME\tnote\n"1 Main St,\nKöln"\t address \tx\n007\tzip\n',
        'name, text\naddress, "1 Main St,\nKöln"\nname, text\nzip, 007\nzip, 007\n',
        f"[{', '.join(RECORDS)}]",
        f'{{"version": 2, "snippets": [{", ".join(RECORDS)}]}}'.encode("utf-16"),
        "\r\n".join(RECORDS),
        MAP,
        f'// Mine\n{MAP[:-1]}, /* "more": */\n}}',
        f"```json\n{MAP}\n```\n",
        CSV.replace("work,zip", "WORK,zip"),
        f'{{"work": {MAP}}}',
    ],
)
def test_files_as_people_save_them_give_the_same_snippets(data):
    assert parsed(data) == {"work/address": "1 Main St,\nKöln", "work/zip": "007"}


def test_text_is_never_taken_for_a_number_a_comment_or_a_formula():
    assert parsed(r'{"a": "\" // /* */ [1,]"}') == {"work/a": '" // /* */ [1,]'}
    assert parsed('{"price": 1.50, "big": 1e400}') == {"work/price": "1.50", "work/big": "1e400"}
    assert parsed('name,text\nsum,=A1+1\nsize,5" disk\n') == {
        "work/sum": "=A1+1",
        "work/size": '5" disk',
    }


def test_a_legacy_encoding_is_read_when_it_is_named():
    assert parsed(CSV.encode("cp1252"), "cp1252") == parsed(CSV)
    with pytest.raises(UnreadableError, match="encoding is unknown"):
        parsed(CSV, "rot13")


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (CSV.encode("cp1252"), "Line 3 is not UTF-8"),
        (b"PK\x03\x04", "workbook"),
        ("", "empty"),
        ("address,1 Main St\n", "header"),
        ("name,text\n", "no snippets"),
        ("name,text,Text\na,b,c\n", "two fields for the text"),
        ("name,text\na,1 Main St, Köln\n", "Line 2 has more cells"),
        ('name,text\na,b\nc,"open\nd,e\n', "Line 3 has a quote"),
        ("name,text\n\n,b\n", "Line 3 has no name"),
        ("name,text\na\n", "Line 2 has no text"),
        ("name,text\na,b\na,c\n", "Line 3 has the name of line 2"),
        ('{"a": "b" // c\n"d": "e"}', "Line 2, column 1"),
        ('{"a": "b", "a": "c"}', "twice"),
        ('{"a": "\\ud800"}', "surrogate"),
        ('{"a": true}', "Snippet 1 has no text"),
        ('["a", "b"]', '"name" and a "text"'),
        pytest.param("[" * 100_000, "nested", id="deep"),
        pytest.param("name,text\na," + "x" * (2 << 20), "1 MiB", id="long"),
        pytest.param(b"x" * (op.IMPORT_BYTES_MAX + 1), "larger than", id="large"),
    ],
)
def test_an_unreadable_file_is_refused_with_its_place_and_cause(data, cause):
    with pytest.raises(UnreadableError, match=cause):
        parsed(data)


def test_the_preview_changes_nothing_and_applying_is_one_mutation_that_only_adds(world):
    a, b = world.paired("a", "b")
    for name in ("same", "other", "deleted"):
        add(b, f"work/{name}", "old")
    remove(b, "work/deleted")
    data = b"\xef\xbb\xbfname,text\r\nsame,old\r\nother,new\r\ndeleted,old\r\none,1\r\ntwo,2\r\n"
    source, digest = op.ImportSource(data, "work"), hashlib.sha256(data).hexdigest()
    assert b.execute(op.PreviewImport(source)) == op.ImportPreview(digest, 2, 1, 1, 1, 1)
    with fails(op.NO_IMPORT_BACKUP):
        b.execute(op.ReadImportBackup(digest))
    with fails(op.SOURCE_CHANGED):
        b.execute(op.ApplyImport(op.ImportSource(data + b"three,3", "work"), digest))
    assert b.execute(op.ApplyImport(source, digest)) == op.Imported(2, "committed", 5)
    assert b.execute(op.ApplyImport(source, digest)) == op.Imported(0, "committed", 5)
    assert snippets(a) == {
        "work/same": "old",
        "work/other": "old",
        "work/one": "1",
        "work/two": "2",
    }
    assert b.execute(op.ReadImportBackup(digest)) == data
    assert apply_import(b, data, board="work", include_deleted=True).added == 1


def test_an_import_needs_an_empty_outbox_and_replaces_nothing_even_when_retried(world):
    a, b = world.paired("a", "b")
    cut_off(world, a)
    add(a, "work/zip", "theirs")
    assert apply_import(b, CSV.encode()).state == "queued"
    with fails(op.OUTBOX_NOT_EMPTY):
        apply_import(b, MAP.encode())
    heal(world)
    assert status(b).conflict == "changed"
    b.execute(op.RetryEdits())
    assert snippets(a) == {"work/address": "1 Main St,\nKöln", "work/zip": "theirs"}


def test_a_mismatched_backup_is_a_conflict(world, monkeypatch):
    a = world.founded("a")
    put = Store.put_record
    with monkeypatch.context() as patch:
        patch.setattr(
            Store,
            "put_record",
            lambda self, kind, name, value: put(
                self, kind, name, b"x" if kind == "import" else value
            ),
        )
        apply_import(a, MAP.encode())
    with fails(op.IMPORT_BACKUP_MISMATCH):
        apply_import(a, MAP.encode(), board="other")
    assert status(a).revision == 1


def test_an_edit_takes_the_same_work_in_a_large_workspace_as_in_a_small_one(world, monkeypatch):
    """Counts Python calls, SQL steps and bytes sent, which unlike time do not vary."""
    cost = {}
    configure = Database._configure

    def spend(what, amount=1):
        if what in cost:
            cost[what] += amount

    def configure_counting(database):
        configure(database)
        database._connection.set_progress_handler(lambda: spend("SQL steps"), 5)

    def count_bytes(node, receiver, letter):
        if isinstance(letter.message, ToPeer) and cost:
            spend("bytes", len(encode(letter.message)))

    def cost_of_edits(size):
        rows = "".join(f"{number},snippet {number}\n" for number in range(size))
        apply_import(b, f"name,text\n{rows}".encode(), board="work")
        world.advance(3)
        cost.update({"calls": 0, "SQL steps": 0, "bytes": 0})
        sys.setprofile(lambda *_: spend("calls"))
        try:
            for node in (a, b):
                assert add(node, f"work/{node.name}{size}", "new").state == "committed"
                assert remove(node, f"work/{size - 1 - (node is a)}").state == "committed"
            world.advance(3)
        finally:
            sys.setprofile(None)
        return {what: cost.pop(what) for what in list(cost)}

    monkeypatch.setattr(Database, "_configure", configure_counting)
    world.watchers.append(count_bytes)
    a, b = world.paired("a", "b")
    small, large = cost_of_edits(100), cost_of_edits(10_000)
    assert len(snippets(b)) == 10_000
    assert all(0 < large[what] < 1.5 * small[what] for what in small), (small, large)


def test_a_large_import_and_its_removal_are_handled_in_slices(world, monkeypatch):
    """Counts the items that are looked up, opened or sealed between one message and the next."""
    touched = [0]

    def counting(method):
        def counted(*arguments):
            touched[-1] += 1
            return method(*arguments)

        return counted

    for name in ("item", "_open", "_seal_value"):
        monkeypatch.setattr(Store, name, counting(getattr(Store, name)))
    a, b = world.paired("a", "b")
    world.watchers.append(lambda *_: touched.append(0))
    rows = "".join(f"{number},snippet {number}\n" for number in range(4000))
    assert apply_import(b, f"name,text\n{rows}".encode(), board="work").state == "committed"
    assert a.execute(op.RemoveBoard("work")).state == "committed"
    world.advance(3)
    assert 0 < max(touched) < 1500
    assert snippets(b) == {}


def test_an_edit_made_while_an_import_is_sifted_is_not_overwritten(world):
    a = world.founded("a")
    rows = "".join(f"{number},imported\n" for number in range(1000))
    source = op.ImportSource(f"name,text\n{rows}".encode(), board="work")
    applying = a.submit(op.ApplyImport(source, a.execute(op.PreviewImport(source)).sha256))
    wakes = []
    world.watchers.append(
        lambda _, to, letter: isinstance(letter.message, Wake) and wakes.append(to)
    )
    world.run_until(lambda: "workspace" in wakes)
    assert add(a, "work/0", "mine").state == "committed"
    world.run_until(applying.future.done)
    assert (applying.wait().added, snippets(a)["work/0"]) == (999, "mine")
