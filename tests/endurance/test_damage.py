"""Each stored file of a well-used profile, in turn cut short, altered and missing."""

import shutil
from itertools import count
from random import Random

import pytest

from tests.endurance.support import clip, pasted_file
from uniclip_actors.hosts.files import handle_of
from uniclip_actors.messages import operations as op
from uniclip_actors.messages.errors import EngineError
from uniclip_actors.messages.values import Representation, Snapshot
from uniclip_actors.testing import World
from uniclip_actors.testing.world import PASSPHRASE

PAGE_BYTES = 4096
TAIL_BYTES = 16 * PAGE_BYTES
IMAGE = Snapshot((Representation("image/png", Random(1).randbytes(600_000)),))
FILE = Random(2).randbytes(300_000)
REFUSED = "refused"
ENTRIES = {"text", "image", "file", "history", "search", "bin"}
HOLDS = {
    "history": ENTRIES,
    "history-blobs": {"image"},
    "files": {"file", "transfers"},
    "file-blobs": {"file"},
    "bin": {"receipts"},
    "workspace": {"boards"},
    "membership": {"members", "boards"},
    "manifest": {*ENTRIES, "transfers", "receipts", "boards", "members"},
}
"""What damage to each may cost. Damage to any other file costs nothing."""


class Scene:
    """A desk and its peer, which can be put back as they were at first."""

    def __init__(self, world, coordinator, *, killed):
        """A desk that was `killed` has its latest commits in its stores' logs."""
        self.world = world
        nodes = world.paired(coordinator, "desk" if coordinator == "laptop" else "laptop")
        self.desk, self.laptop = desk, laptop = sorted(nodes, key=lambda node: node.name)
        (path := world.folder / "report").write_bytes(FILE)
        laptop.execute(op.SendFiles((handle_of(path),)))
        self._file = desk.execute(op.ListHistory()).entries[0].id
        self._image = desk.execute(op.Send(IMAGE)).entry_id
        binned = desk.execute(op.SendText("binned")).entry_id
        self._text = desk.execute(op.SendText("kept text")).entry_id
        desk.execute(op.DeleteEntries((binned,)))
        desk.execute(op.AddSnippet("board", "snippet", clip("on the board")))
        world.advance(60)
        desk.execute(op.UpdateSettings({"files.grace_s": 1}))
        world.advance(60)  # The file is now in its sealed copy alone.
        for node in nodes:
            if not killed:
                node.crash()  # This closes its stores.
            shutil.copytree(node.folder, node.folder.with_suffix(".saved"))
        self.put_back()
        self.files = sorted(path for path in desk.folder.rglob("*") if path.is_file())
        desk.start()
        self.whole = self.read()
        assert (self.whole["file"], self.whole["image"], self.concerns()) == (FILE, IMAGE, ())
        assert REFUSED not in self.whole.values()

    def concerns(self):
        return self.desk.execute(op.QueryStatus()).concerns

    def put_back(self):
        for node in (self.desk, self.laptop):
            node.crash()
            shutil.rmtree(node.folder)
            shutil.copytree(node.folder.with_suffix(".saved"), node.folder)

    def read(self):
        def previews(listing):
            return [entry.preview for entry in ask(listing).entries]

        def ask(operation):
            result = self.desk.execute(operation, deadline_s=30)
            if result in (op.Unavailable.LOST, op.Unavailable.DAMAGED):
                raise LookupError
            return result

        def file():
            pasted = ask(op.Paste(self._file))
            return isinstance(pasted, Snapshot) and pasted_file(pasted)

        return attempt(
            text=lambda: ask(op.Paste(self._text)),
            image=lambda: ask(op.Paste(self._image)),
            file=file,
            history=lambda: previews(op.ListHistory()),
            search=lambda: previews(op.SearchHistory("kept")),
            bin=lambda: previews(op.ListBin()),
            receipts=lambda: len(ask(op.ListBinReceipts())),
            transfers=lambda: len(ask(op.ListTransfers())),
            boards=lambda: [each.preview for each in ask(op.ListSnippets())],
            members=lambda: sorted(each.name for each in ask(op.ListDevices())),
        )

    def use(self):
        """Gives the kinds of new work that fail."""
        desk, laptop = self.desk, self.laptop
        new = str(self.world.messages)
        (path := self.world.folder / "new").write_text(new)

        def accepted(sender, operation):
            sent = sender.execute(operation, deadline_s=30)
            return [each.state for each in sent.deliveries] == [op.DeliveryState.ACCEPTED]

        def deleted():
            doomed = desk.execute(op.SendText("doomed", ())).entry_id
            receipt = desk.execute(op.DeleteEntries((doomed,), forever=True))
            return receipt.outcome is op.BinOutcome.SUCCESS

        def edited():
            desk.execute(op.AddSnippet("board", "new", clip("new")))
            self.world.advance(5)
            return all(len(each.execute(op.ListSnippets())) == 2 for each in (desk, laptop))

        done = attempt(
            send=lambda: accepted(desk, op.SendText(f"sent {new}")),
            receive=lambda: accepted(laptop, op.SendText(f"received {new}")),
            files=lambda: accepted(desk, op.SendFiles((handle_of(path),))),
            purge=deleted,
            edit=edited,
            invite=lambda: bool(desk.execute(op.IssueInvitation())),
        )
        return {name: outcome for name, outcome in done.items() if outcome is not True}


def attempt(**steps):
    outcomes = {}
    for name, step in steps.items():
        try:
            outcomes[name] = step()
        except (EngineError, LookupError):
            outcomes[name] = REFUSED
    return outcomes


def harms(size, *, thorough):
    """Each gives a file's new content from its old, or None to remove it."""

    def flip(at):
        return f"flipped at {at}", lambda data: data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :]

    yield "missing", lambda _: None
    if size:
        yield "halved", lambda data: data[: size // 2]
        yield flip(min(2 * PAGE_BYTES + 100, size - 1))  # In a store, its first table.
    if size and thorough:
        yield "emptied", lambda _: b""
        yield flip(0)
        yield from map(flip, range(PAGE_BYTES // 2, min(size, 30 * PAGE_BYTES), PAGE_BYTES))


def check(scene, path, harm):
    desk, world = scene.desk, scene.world
    store = path.parent.name if path.parent.name in HOLDS else path.stem
    scene.put_back()
    whole = path.read_bytes()
    path.unlink() if (harmed := harm(whole)) is None else path.write_bytes(harmed)
    desk.start()
    world.advance(12)
    changed = {name: got for name, got in scene.read().items() if got != scene.whole[name]}
    assert changed.keys() <= HOLDS.get(store, set()), "Something else was lost."
    # Harm to a log's last commits is what a power cut leaves too.
    unnoticed = path.suffix == ".db-wal" and harmed and harmed[:-TAIL_BYTES] == whole[:-TAIL_BYTES]
    assert scene.concerns() or unnoticed or set(changed.values()) <= {REFUSED}, "It passed as good."

    scene.laptop.start()
    world.advance(3)
    if store == "manifest":
        assert "manifest" in scene.concerns()[0]
        with pytest.raises(EngineError, match="manifest"):
            desk.execute(op.CreateSpace("desk", PASSPHRASE))
        path.write_bytes(whole)
        desk.restart()
        assert scene.read() == scene.whole
    elif store == "membership" and changed:
        assert "reset" in scene.concerns()[0]
        desk.execute(op.ResetSpace())
        assert all(scene.read()[name] == scene.whole[name] for name in ENTRIES)
    elif scene.use():  # The first attempt may be what finds the damage.
        assert scene.concerns()
        world.advance(3)
        assert not scene.use() or "partly damaged" in " ".join(scene.concerns())
    if store in ("files", "file-blobs"):
        assert scene.read()["file"] == FILE, "The peer did not give the file back."


def survey(coordinator, *, killed, thorough):
    faults, cases = [], 0
    with World(seed=1) as world:
        scene = Scene(world, coordinator, killed=killed)
        for path in scene.files:
            scene.put_back()
            for name, harm in harms(path.stat().st_size, thorough=thorough):
                cases += 1
                try:
                    check(scene, path, harm)
                except (AssertionError, EngineError) as error:
                    faults.append(f"{path.name} {name}: {str(error)[:400]}")
    print(f"{cases} cases in {len(scene.files)} files")
    assert not faults, "\n".join(faults)


def test_damage_to_any_file_is_reported_costs_only_that_file_and_has_a_way_out():
    survey("desk", killed=False, thorough=False)


@pytest.mark.long
@pytest.mark.parametrize("killed", [False, True])
@pytest.mark.parametrize("coordinator", ["desk", "laptop"])
def test_the_same_holds_for_every_page_and_for_the_logs_of_a_killed_daemon(
    coordinator, killed, monkeypatch
):
    monkeypatch.setattr("uniclip_actors.storage.wal.monotonic", count(1).__next__)
    survey(coordinator, killed=killed, thorough=True)


def test_a_lost_log_never_undoes_a_removal(world):
    desk, laptop = world.paired("desk", "laptop")
    desk.execute(op.RemoveDevice(laptop.id))
    store = next(desk.folder.rglob("membership.db"))
    without_its_log = store.read_bytes()
    desk.crash()
    store.write_bytes(without_its_log)
    desk.start()
    states = {each.name: each.membership for each in desk.execute(op.ListDevices())}
    assert states["laptop"] is op.MemberState.REMOVED


def test_a_coordinator_that_lost_its_boards_takes_them_back_before_it_commits(world):
    desk, laptop = world.paired("desk", "laptop")
    desk.execute(op.AddSnippet("board", "old", clip("old")))
    world.advance(2)
    laptop.crash()
    desk.crash()
    next(desk.folder.rglob("workspace.db")).unlink()
    desk.start()
    for name in ("new", "newer"):
        assert desk.execute(op.AddSnippet("board", name, clip(name))).state is op.EditState.QUEUED
    laptop.start()
    world.advance(10)
    for node in (desk, laptop):
        assert [each.name for each in node.execute(op.ListSnippets())] == ["new", "newer", "old"]
