"""Scripts of commands, each timed whole, as a shell would run it."""

import hashlib
import json
import os

import click

from benchmarks.probes import png
from benchmarks.profiles import COMMON_WORD, RARE_WORD
from benchmarks.sweep.operations import choice_from_guest, take_back_coordination
from benchmarks.sweep.servers import gist_document, github, rendezvous
from benchmarks.sweep.stage import once, prose
from tests.host.test_service import RECORD, SYSTEMCTL, scripted
from tests.search.test_commands import on_a_terminal
from tests.support.daemons import PASSPHRASE, free_port
from tests.workspace.gist_server import TOKEN
from uniclip_actors.cli.root import root

_SECRETS = {
    "UNICLIP_BACKUP_PASSPHRASE": PASSPHRASE,
    "UNICLIP_NEW_PASSPHRASE": PASSPHRASE,
    "UNICLIP_GIST_TOKEN": TOKEN,
    "UNICLIP_TOKEN": "token",
}


def all_commands(group=root, path=()):
    """Each by its words, such as `bin list`."""
    context = click.Context(group)
    for name in group.list_commands(context):
        command = group.get_command(context, name)
        is_group = isinstance(command, click.Group)
        if not is_group or command.invoke_without_command:
            yield " ".join((*path, name))
        if is_group:
            yield from all_commands(command, (*path, name))


def _runner(stage):
    def run(command, *arguments, variant="", reads_history=False, input=b""):
        """Gives the output, which is read as JSON if `--json` is among the arguments."""
        with stage.timing(command, variant, reads_history):
            output = stage.device.run(*command.split(), *arguments, input=input, env=_SECRETS)
        return json.loads(output) if "--json" in arguments else output

    return run


def _new_entry(stage):
    return stage.device.json("copy", prose(70).strip("-"))["id"]


def clips(stage):
    run = _runner(stage)
    for size in stage.sizes(70, 7_000_000):
        for kind, data in ("text", prose(size).encode()), ("picture", png(size)):
            entry = run("copy", "--json", input=data, variant=kind)["id"]
            assert run("paste", variant=kind) == data
            run("restore", entry, variant=kind)
            run("resend", entry, variant=kind)
            run("delete", entry, "--forever", "--everywhere", "--yes", variant=f"{kind} for ever")
    run("deliveries", _new_entry(stage))


def files(stage):
    run = _runner(stage)
    for size in stage.sizes(70, 70_000_000):
        run("send", path := stage.new_file(os.urandom(size)), variant="file")
        run("paste", "--to", stage.new_path(), variant="file")
        path.unlink()
    for count in stage.sizes(2, 2000):
        run("send", stage.new_tree(count), variant="folder")
        run("paste", "--to", stage.new_path(), variant="folder")
    run("transfers")


def browsing(stage):
    run, entry = _runner(stage), _new_entry(stage)
    for command in ("pin", "unpin"):
        run(command, entry)
    run("tag", entry, "one")
    run("tags")
    run("tags rename", "one", "two")
    run("tags remove", "two", "--yes")
    run("history show", entry)
    run("history stats", reads_history=True)
    run("history retention", "--yes", reads_history=True)
    for limit in stage.sizes(5, 1000):
        run("history", "--limit", str(limit))
        run("search", COMMON_WORD, "--limit", str(limit), variant="common")
    run("search", RARE_WORD, variant="rare")
    with stage.timing("pick"):
        assert on_a_terminal(stage.device, "pick", keys=[(b"found", b"\x03")])[0] == 130
    run("delete", entry, "--yes")
    run("bin")
    run("bin list")
    run("bin restore", entry)
    stage.device.run("delete", entry, "--yes")
    run("bin purge", entry, "--yes")
    run("bin receipts")
    run("bin reconcile")


@once
def whole_history(stage):
    run = _runner(stage)
    run("search", "--rebuild", variant="rebuild", reads_history=True)
    run("history export", stage.new_path(), reads_history=True)
    run("history upkeep", reads_history=True)
    run("backup", backup := stage.new_path(), reads_history=True)
    run("backup", "--restore", backup, variant="restore", reads_history=True)


@once
def imports(stage):
    run, board = _runner(stage), os.urandom(4).hex()
    for count in stage.sizes(2, 2000):
        snippets = {f"name {count} {number}": os.urandom(30).hex() for number in range(count)}
        source = stage.new_file(json.dumps(snippets).encode())
        run("board import", source, "--board", board, "--yes")
        run("workspace imported", hashlib.sha256(source.read_bytes()).hexdigest())
        run("board list")
        (folder := stage.new_path()).mkdir()
        run("board publish", board, "--to", folder, "--name", "board.json", "--yes")
        run("board unpublish", "board.json")
        run("board remove", board, "--yes", variant="board")
        board += "x"  # An import leaves out what was deleted.


def boards(stage):
    run, board = _runner(stage), os.urandom(4).hex()
    for size in stage.sizes(70, 300_000):
        run("board add", board, "note", input=(data := prose(size).encode()))
        assert run("board get", board, "note") == data
        run("board copy", board, "note")
        run("board remove", board, "note", "--yes")
    for command in ("board", "workspace", "workspace status", "workspace retry"):
        run(command)
    run("workspace forget-former", "--yes")
    run("workspace discard", "--yes")
    with github() as server:
        run("workspace gist connect", "--server", server.url)
        run("workspace audit", stage.new_file(gist_document(server)))
        run("workspace gist leave", "--yes")
    run("workspace gist sign-out")
    run("workspace handover", stage.peer.name)
    take_back_coordination(stage)


def members(stage):
    run, peer = _runner(stage), stage.peer
    run("invite")
    run("invite", "--revoke", variant="revoke")
    run("devices rename", os.urandom(4).hex())
    run("devices address", peer.name, peer.address)
    run("devices preferences", peer.name)
    run("settings set", "sync.files", "true")
    run("relay add", relay := f"stun:{peer.address}", "--no-token")
    run("relay remove", relay)
    with rendezvous(stage):
        run("relay token")
    for command in ("devices", "choices", "settings", "settings get", "relay", "relay list"):
        run(command)


def this_device(stage):
    run = _runner(stage)
    for command in ("status", "schema", "doctor", "pause", "resume"):
        run(command)
    with stage.timing("watch"):
        watch = stage.device.spawn("watch")
        assert watch.stderr.readline().startswith(b"Watching")
    watch.kill()
    run("console", "--once")
    run("completion", "bash")
    run("diagnostics", stage.new_path())
    run("phone enable", "--listen", f"127.0.0.1:{free_port()}")
    run("phone add", "pocket")
    run("phone status")
    run("phone certificate")
    run("phone remove", "pocket", "--yes")
    run("phone disable")


def lifecycle(stage):
    run = _runner(stage)
    for command in ("reconnect", "passphrase", "lock", "unlock", "stop"):
        run(command)
    with stage.timing("daemon"):
        assert stage.device.spawn("daemon").stdout.readline()
    stage.device.run("stop")
    run("start")
    stage.engine = stage.device.connect()


def queued_send(stage):
    run = _runner(stage)
    run("send", "--queue", stage.new_file(b"owed"), variant="queued")
    run("transfers cancel", stage.device.json("transfers")[0]["id"])


def service(stage):
    """Scripts stand in for the system's service manager."""
    run, device = _runner(stage), stage.device
    device.environ["PATH"] = scripted(device.home / "bin", systemctl=SYSTEMCTL, loginctl=RECORD)
    run("service install", "--device-key", "file")
    run("service uninstall")
    stage.engine = device.start().connect()


def leaving(stage):
    run, guest = _runner(stage), stage.peer
    guest.run("join", stage.device.json("invite")["invitation"], "--name", guest.name)
    run("choose", choice_from_guest(stage), "accept")
    run("devices remove", guest.name, "--yes")
    run("reset", "--yes")
    guest.run("factory-reset", "--yes")
    run("join", guest.start().init().json("invite")["invitation"], "--yes")
    run("history clear", "--yes", reads_history=True)
    run("factory-reset", "--yes", reads_history=True)
    run("init")
    run("demo")
    run("simulate", "--seeds", "1-1")
    run("uninstall", "--yes")


SCRIPTS = (clips, files, browsing, whole_history, boards, imports, members, this_device, lifecycle)
ENDINGS = (queued_send, service, leaving)
