"""Editing boards: the outbox, conflicts and the offline cache."""

from contextlib import suppress

import pytest

from tests.workspace.support import (
    add,
    cut_off,
    discard,
    fails,
    files_holding,
    heal,
    read,
    remove,
    snippets,
    states,
    status,
    text,
)
from uniclip_actors.messages import operations as op
from uniclip_actors.messages.errors import DISK_FULL
from uniclip_actors.messages.mail.network import ToPeer
from uniclip_actors.messages.values import FILES, HTML, PNG, TEXT, Representation, Snapshot
from uniclip_actors.messages.wire.workspace import Propose
from uniclip_actors.testing.node import NodeCrashedError


@pytest.fixture
def apart(world):
    """A coordinator and a member that share one snippet, and cannot reach each other."""
    a, b = world.paired("a", "b")
    add(a, "work/address", "old")
    world.advance(1)
    cut_off(world, a)
    return a, b


def test_every_member_gets_each_edit_and_revisions_rise(world):
    a, b, c = world.paired("a", "b", "c")
    edits = [
        add(b, "work/address", "1 Main St"),
        add(a, "work/phone", "555"),
        remove(a, "work/phone"),
    ]
    world.advance(1)
    assert [(each.state, each.revision) for each in edits] == [("committed", n) for n in (1, 2, 3)]
    assert snippets(a) == snippets(b) == snippets(c) == {"work/address": "1 Main St"}
    assert status(a).workspace_id == status(c).workspace_id


def test_rich_text_and_images_keep_every_byte(world):
    a, b = world.paired("a", "b")
    rich = Snapshot((Representation(TEXT, b"due\r\n\0\xff"), Representation(HTML, b"<b>due</b>")))
    image = Snapshot((Representation(PNG, bytes(range(256)) * 4096),))
    for name, content in (("rich", rich), ("image", image)):
        b.execute(op.AddSnippet("work", name, content))
        assert a.execute(op.ReadSnippet("work", name)) == content


@pytest.mark.parametrize(
    ("name", "content", "failure"),
    [
        (" ", text("x"), op.BAD_BOARD_NAME),
        ("\x1b[2J", text("x"), op.BAD_BOARD_NAME),
        ("n" * 201, text("x"), op.BAD_BOARD_NAME),
        ("n", text(""), op.BAD_SNIPPET),
        ("n", Snapshot(text("x").representations, secret=True), op.BAD_SNIPPET),
        ("n", Snapshot((Representation(FILES, b"x"),)), op.BAD_SNIPPET),
        ("n", text("x" * (op.SNIPPET_BYTES_MAX + 1)), op.SNIPPET_TOO_LARGE),
    ],
)
def test_a_bad_snippet_is_refused_with_its_cause(world, name, content, failure):
    a = world.founded("a")
    with fails(failure):
        a.execute(op.AddSnippet("work", name, content))
    assert status(a).revision == 0


def test_names_that_look_alike_are_one_name(world):
    a = world.founded("a")
    add(a, "cafe\u0301/ my\u00a0 address ", "x")
    assert read(a, "caf\u00e9/my address") == "x"


def test_a_missing_board_and_a_missing_snippet_are_told_apart(world):
    a = world.founded("a")
    add(a, "work/address", "x")
    with fails(op.NO_SUCH_BOARD):
        read(a, "home/address")
    with fails(op.NO_SUCH_SNIPPET):
        remove(a, "work/phone")


def test_a_history_entry_can_be_kept_and_snippets_can_be_found(world):
    a = world.founded("a")
    entry = a.execute(op.SendText("Grüße aus Köln")).entry_id
    a.execute(op.KeepEntry("replies", "greeting", entry))
    assert [x.name for x in a.execute(op.FindSnippets("koln"))] == ["greeting"]
    add(a, "replies/farewell", "Tschüss")
    assert [x.name for x in a.execute(op.FindSnippets("replies -koln"))] == ["farewell"]
    with fails(op.NO_ENTRY_TO_KEEP):
        a.execute(op.KeepEntry("replies", "gone", "abcd"))


def test_offline_edits_keep_their_ids_and_order_across_a_restart(world, apart):
    a, b = apart
    edits = [add(b, "work/address", "new"), add(b, "work/address", "newer"), add(b, "home/x", "y")]
    b.restart()
    assert {each.state for each in edits} == {"queued"}
    assert [each.edit_id for each in status(b).drafts] == [each.edit_id for each in edits]
    assert read(b, "work/address") == "newer"
    assert read(a, "work/address") == "old"
    assert "wait for the coordinator" in status(b).concerns[0]
    heal(world)
    assert snippets(a) == {"work/address": "newer", "home/x": "y"}
    assert (status(b).revision, status(b).drafts, status(b).concerns) == (4, (), ())


def test_a_joiner_gets_the_boards_from_any_member(world):
    a, b = world.paired("a", "b")
    add(b, "work/address", "x")
    a.crash()
    world.join(c := world.start("c"), b)
    world.advance(5)
    assert snippets(c) == {"work/address": "x"}


def test_an_edit_whose_reply_is_lost_is_unconfirmed_and_applied_once(world):
    a, b = world.paired("a", "b")
    pending = b.submit(op.AddSnippet("work", "address", text("x")))
    points = a.disk.points
    world.run_until(lambda: a.disk.points > points)
    world.partition(a)
    world.run_until(pending.future.done)
    assert pending.wait().state == "unconfirmed"
    b.restart()
    assert states(b) == ["unconfirmed"]
    heal(world)
    assert (status(a).revision, status(b).revision, states(b)) == (1, 1, [])


def test_a_repeated_mutation_is_applied_once_and_revives_nothing(world):
    a, b = world.paired("a", "b")
    sent = []
    world.watchers.append(lambda node, receiver, letter: sent.append(letter.message))
    add(b, "work/address", "x")
    (proposal,) = [x for x in sent if isinstance(x, ToPeer) and isinstance(x.message, Propose)]
    remove(b, "work/address")
    b.engine.bus.post("session supervisor", proposal, "workspace", None)
    world.advance(1)
    assert (status(a).revision, snippets(a)) == (2, {})


def test_a_conflict_pauses_the_outbox_until_the_user_retries(world, apart):
    a, b = apart
    add(a, "work/address", "from a")
    add(b, "work/address", "from b")
    add(b, "work/phone", "555")
    heal(world)
    b.restart()
    assert states(b) == ["conflict", "queued"]
    assert snippets(b) == snippets(a) == {"work/address": "from a"}
    assert read(b, "work/address", "drafts") == "from b"
    with fails(op.OUTBOX_PAUSED):
        add(b, "home/x", "y")
    world.advance(15)
    assert b.execute(op.RetryEdits()).state == "committed"
    world.advance(1)
    assert snippets(a) == {"work/address": "from b", "work/phone": "555"}


def test_of_two_edits_made_at_once_one_commits_and_one_conflicts(world):
    _, b, c = world.paired("a", "b", "c")
    pending = [node.submit(op.AddSnippet("work", "address", text(node.name))) for node in (b, c)]
    world.advance(1)
    assert sorted(each.wait().state for each in pending) == ["committed", "conflict"]


def test_edits_of_different_snippets_do_not_conflict_even_on_a_new_board(world, apart):
    a, b = apart
    add(a, "home/one", "1")
    add(b, "home/two", "2")
    heal(world)
    assert snippets(a).keys() == {"work/address", "home/one", "home/two"}


@pytest.mark.parametrize(
    ("deletions", "path"),
    [
        ([op.RemoveSnippet("work", "address")], "work/address"),
        ([op.RemoveBoard("work")], "work/other"),
        ([op.RemoveBoard("work"), op.AddSnippet("work", "fresh", text("x"))], "work/other"),
    ],
)
def test_nothing_deleted_comes_back_even_by_a_retry(world, apart, deletions, path):
    a, b = apart
    for deletion in deletions:
        a.execute(deletion)
    add(b, path, "late")
    heal(world)
    assert status(b).conflict == "deleted"
    with fails(op.CANNOT_RETRY):
        b.execute(op.RetryEdits())
    discard(b)
    assert path not in snippets(a) | snippets(b)
    assert add(b, path, "on purpose").state == "committed"


def test_removing_a_board_conflicts_with_a_snippet_that_the_remover_never_saw(world, apart):
    a, b = apart
    add(a, "work/phone", "555")
    b.execute(op.RemoveBoard("work"))
    assert snippets(b) == {}
    heal(world)
    assert status(b).conflict == "changed"
    assert len(snippets(a)) == 2


def test_discarding_cannot_drop_an_edit_that_the_user_has_not_seen(world, apart):
    a, b = apart
    add(b, "work/one", "1")
    seen = status(b)
    add(b, "work/two", "2")
    with fails(op.OUTBOX_CHANGED):
        b.execute(op.DiscardEdits(seen.fingerprint))
    discard(b)
    heal(world)
    assert snippets(a) == snippets(b) == {"work/address": "old"}


@pytest.mark.parametrize("victim", ["coordinator", "author"])
def test_a_crash_at_any_commit_leaves_an_edit_whole_and_single(world, victim):
    a, b = world.paired("a", "b")
    node, kept = a if victim == "coordinator" else b, 0
    for point in range(1, 3 if node is a else 7):
        node.crash_at_commit(point)
        with suppress(NodeCrashedError):
            add(b, f"work/{point}", "x")
        assert not node.alive
        node.restart()
        kept += f"work/{point}" in snippets(b)
        world.advance(15)
        assert snippets(a) == snippets(b)
        assert (status(a).revision, len(snippets(a)), states(b)) == (kept, kept, [])
    assert kept == (2 if node is a else 5)


def test_a_full_disk_refuses_the_edit_and_loses_nothing(world):
    a, b = world.paired("a", "b")
    b.disk.full = True
    with fails(DISK_FULL):
        add(b, "work/one", "1")
    b.disk.full, a.disk.full = False, True
    assert add(b, "work/two", "2").state == "unconfirmed"
    a.disk.full = False
    world.advance(90)
    assert snippets(a) == snippets(b) == {"work/two": "2"}


def test_no_file_shows_a_snippet_or_its_name(world):
    a = world.founded("a")
    add(a, "canary-board/canary-name", "canary-text")
    (planted := a.folder / "planted").write_text("canary-")
    assert files_holding(a.folder, b"canary-") == [planted]


def test_a_backup_restores_the_boards_once_and_revives_nothing(world, tmp_path):
    a, b = world.founded("a"), world.founded("b")
    for path in ("work/one", "work/two", "work/three"):
        add(a, path, path)
    add(b, "work/two", "mine")
    add(b, "work/three", "x")
    remove(b, "work/three")
    file = str(tmp_path / "backup")
    a.execute(op.CreateBackup(file, "backup passphrase"))
    for _ in range(2):
        b.execute(op.RestoreBackup(file, "backup passphrase"))
        assert snippets(b) == {"work/one": "work/one", "work/two": "mine"}
        assert status(b).revision == 4


def test_a_discarded_edit_is_not_reported_as_committed(world):
    a, b = world.paired("a", "b")
    world.partition(a, b)
    lost = b.submit(op.AddSnippet("work", "lost", text("x")))
    world.advance(0.1)
    discard(b)
    assert lost.wait().state == "unconfirmed"
