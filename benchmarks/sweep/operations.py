"""Scripts of operations. Each runs on an embedded engine, and again over the daemon's socket."""

import json
import os

from benchmarks.harness import wait_for
from benchmarks.probes import png
from benchmarks.profiles import COMMON_WORD, RARE_WORD
from benchmarks.sweep.servers import gist_document, github, rendezvous
from benchmarks.sweep.stage import once, prose
from tests.support.daemons import PASSPHRASE
from tests.workspace.gist_server import TOKEN
from uniclip_actors.hosts.files import handle_of
from uniclip_actors.messages import operations as op
from uniclip_actors.messages.entries import EntryFilter
from uniclip_actors.messages.values import PNG, TEXT, Kind, Representation, Snapshot


def _clip(mime, data):
    return Snapshot((Representation(mime, data),))


def _new_entry(stage):
    return stage.engine.execute(op.SendText(prose(70))).entry_id


def _peer_id(stage):
    return stage.peer.json("status")["device_id"]


def clips(stage):
    do = stage.do
    for size in stage.sizes(70, 7_000_000):
        text = do(op.SendText(prose(size))).entry_id
        picture = do(op.Send(_clip(PNG, png(size))), "picture").entry_id
        do(op.ReadThumbnail(picture))
        do(op.Paste(), "active")
        for entry, kind in (text, "text"), (picture, "picture"):
            for operation in (op.Paste, op.QueryEntry, op.Restore, op.Resend):
                do(operation(entry), kind)
            do(op.ExportEntry(entry, handle_of(stage.new_path())), kind)
            do(op.DeleteEntries((entry,), forever=True, everywhere=True), f"{kind} for ever")
    do(op.QueryDeliveries(_new_entry(stage)))
    do(op.QueryActiveClipboard())


def files(stage):
    for size in stage.sizes(70, 70_000_000):
        path = stage.new_file(os.urandom(size))
        stage.do(op.Paste(stage.do(op.SendFiles((handle_of(path),)), "file").entry_id), "file")
        path.unlink()
    for count in stage.sizes(2, 2000):
        folder = handle_of(stage.new_tree(count))
        stage.do(op.Restore(stage.do(op.SendFiles((folder,)), "folder").entry_id), "folder")
    stage.do(op.CancelTransfer(stage.do(op.ListTransfers())[0].id), "ended")


def browsing(stage):
    do, entry = stage.do, _new_entry(stage)
    do(op.PinEntry(entry))
    do(op.TagEntry(entry, add=("one",)))
    do(op.ListTags())
    do(op.RenameTag("one", "two"))
    for limit in stage.sizes(5, 1000):
        do(op.ListHistory(limit))
    filters = {
        "pictures": {"kinds": (Kind.IMAGE,)},
        "pinned": {"pinned": True},
        "tagged": {"tags": ("two",)},
    }
    for name, fields in filters.items():
        do(op.ListHistory(filter=EntryFilter(**fields)), name)
        do(op.SearchHistory(COMMON_WORD, filter=EntryFilter(**fields)), name)
    queries = {"common": COMMON_WORD, "rare": RARE_WORD, "absent": "qqqzzz", "one letter": "e"}
    for name, query in queries.items():
        do(op.SearchHistory(query, 10), name)
    for length in stage.sizes(8, 1000):
        do(op.SearchHistory(prose(length)), "long query")
    do(op.QuerySearchStatus())
    do(op.CountMatches(COMMON_WORD), reads_history=True)
    do(op.QueryHistoryStatistics(), reads_history=True)
    do(op.PreviewRetention(), reads_history=True)
    do(op.ConfirmRetention(0), reads_history=True)


def deleting(stage):
    do = stage.do
    for count in stage.sizes(1, 300):
        pending = [stage.engine.submit(op.SendText(prose(70), ())) for _ in range(count)]
        entries = tuple(each.wait(60).entry_id for each in pending)
        do(op.DeleteEntries(entries))
        do(op.ListBin())
        do(op.ExecutePlan(do(op.PrepareRestore(entries))), "restore")
        stage.engine.execute(op.DeleteEntries(entries))
        assert do(op.ExecutePlan(do(op.PreparePurge(entries))), "purge").outcome == "success"
    do(op.ListBinReceipts())
    do(op.ReconcileBin())


@once
def whole_history(stage):
    backup = handle_of(stage.new_path())
    for operation in (
        op.ExportHistory(handle_of(stage.new_path())),
        op.CreateBackup(backup, PASSPHRASE),
        op.RestoreBackup(backup, PASSPHRASE),
        op.RebuildSearchIndex(),
        op.RunUpkeep(),
    ):
        stage.do(operation, reads_history=True)


def boards(stage):
    do, board = stage.do, os.urandom(4).hex()
    for size in stage.sizes(70, 300_000):
        do(op.AddSnippet(board, "note", _clip(TEXT, prose(size).encode())))
        do(op.ReadSnippet(board, "note"))
        do(op.RemoveSnippet(board, "note"))
    do(op.KeepEntry(board, "kept", _new_entry(stage)))
    do(op.RetryEdits())
    do(op.DiscardEdits(do(op.QueryWorkspace()).fingerprint))
    do(op.ForgetFormerBoards())


@once
def imports(stage):
    """Each name stays as a tombstone, and all of them must still fit a gist."""
    do, board = stage.do, os.urandom(4).hex()
    for count in stage.sizes(2, 2000):
        snippets = {f"name {number}": os.urandom(30).hex() for number in range(count)}
        source = op.ImportSource(json.dumps(snippets).encode(), board)
        digest = do(op.PreviewImport(source)).sha256
        assert do(op.ApplyImport(source, digest)).added == count
        do(op.ReadImportBackup(digest))
        do(op.ListSnippets())
        do(op.FindSnippets("name"))
        (folder := stage.new_path()).mkdir()
        do(op.PublishBoard(board, "board.json", handle_of(folder), plaintext_confirmed=True))
        do(op.UnpublishBoard("board.json"))
        do(op.RemoveBoard(board))
        board += "x"


def gist(stage):
    do, board = stage.do, os.urandom(4).hex()
    with github() as server:
        do(op.ConnectGist(TOKEN, server=server.url))
        for size in stage.sizes(70, 300_000):
            do(op.AddSnippet(board, "note", _clip(TEXT, prose(size).encode())), "in a gist")
            do(op.AuditDocument(gist_document(server)))
            do(op.RemoveSnippet(board, "note"), "in a gist")
        do(op.LeaveGist())
    do(op.SignOutOfGist())


def coordinator(stage):
    stage.do(op.HandOverWorkspace(_peer_id(stage)))
    take_back_coordination(stage)


def take_back_coordination(stage):
    peer_id, own_id = _peer_id(stage), stage.engine.execute(op.QueryStatus()).device_id
    with stage.peer.connect() as peer:
        wait_for(lambda: peer.execute(op.QueryWorkspace()).coordinator == peer_id)
        peer.execute(op.HandOverWorkspace(own_id))
    wait_for(lambda: stage.engine.execute(op.QueryWorkspace()).coordinator == own_id)


def members(stage):
    do, peer = stage.do, _peer_id(stage)
    do(op.RevokeInvitations(do(op.IssueInvitation()).code))
    do(op.RenameDevice(os.urandom(4).hex()))
    do(op.DeriveKey("sweep"))
    do(op.SetDeviceAddress(peer, stage.peer.address))
    do(op.SetMemberPreferences(peer, send=tuple(Kind)))
    do(op.UpdateSettings({"capture.excluded_applications": [os.urandom(4).hex()]}))
    for operation in (
        op.QueryStatus,
        op.QuerySettings,
        op.ListDevices,
        op.QueryDeviceGroupChoices,
        op.QueryMembership,
        op.QueryJoin,
        op.CancelJoin,
    ):
        do(operation())


def servers(stage):
    relay = f"stun:{stage.peer.address}"
    for operation in (
        op.SetRelay(relay),
        op.QueryServers(),
        op.RemoveRelay(relay),
        op.DiagnoseNetwork(),
    ):
        stage.do(operation)
    with rendezvous(stage):
        stage.do(op.SetRendezvousToken("token"))


def lifecycle(stage):
    for operation in (
        op.RecoverNetwork(),
        op.ChangePassphrase(PASSPHRASE, PASSPHRASE),
        op.Quiesce(),
        op.Suspend(),
        op.Resume(),
        op.Lock(),
        op.Unlock(PASSPHRASE),
    ):
        stage.do(operation)


def choice_from_guest(stage):
    """Has the guest remove an absent member, which this device is then asked to accept."""
    stage.peer.run("devices", "remove", "peer1", "--yes")
    wait_for(lambda: stage.engine.execute(op.QueryDeviceGroupChoices()).choices)
    return stage.engine.execute(op.QueryDeviceGroupChoices()).choices[0].id


def leaving(stage):
    do, guest = stage.do, stage.peer
    guest.run("join", do(op.IssueInvitation()).invitation, "--name", guest.name)
    assert do(op.ChooseDeviceGroup(choice_from_guest(stage), op.ChoiceOption.ACCEPT)) == "done"
    do(op.RemoveDevice(_peer_id(stage)))
    do(op.ResetSpace())
    guest.run("factory-reset", "--yes")
    invitation = guest.start().init().json("invite")["invitation"]
    assert isinstance(do(op.JoinSpace(invitation, "twin", PASSPHRASE)), op.Joined)
    do(op.ClearHistory(), reads_history=True)
    do(op.FactoryReset(), reads_history=True)
    do(op.CreateSpace("twin", PASSPHRASE))
    do(op.Shutdown())


SCRIPTS = (
    clips,
    files,
    browsing,
    deleting,
    whole_history,
    boards,
    imports,
    gist,
    coordinator,
    members,
    servers,
    lifecycle,
)
ENDINGS = (leaving,)
