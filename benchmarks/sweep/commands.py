"""Scripts of commands, each timed whole, as a shell would run it."""

import json
import os

import click

from benchmarks.probes import png
from benchmarks.profiles import COMMON_WORD, RARE_WORD
from benchmarks.sweep.operations import take_back_coordination
from benchmarks.sweep.stage import once, prose
from tests.support.daemons import PASSPHRASE, free_port
from uniclip_actors.cli.root import root

_PASSPHRASES = dict.fromkeys(("UNICLIP_BACKUP_PASSPHRASE", "UNICLIP_NEW_PASSPHRASE"), PASSPHRASE)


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
            output = stage.device.run(*command.split(), *arguments, input=input, env=_PASSPHRASES)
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
    run("delete", entry, "--yes")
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


def boards(stage):
    run, board = _runner(stage), os.urandom(4).hex()
    for size in stage.sizes(70, 300_000):
        run("board add", board, "note", input=(data := prose(size).encode()))
        assert run("board get", board, "note") == data
        run("board copy", board, "note")
        run("board remove", board, "note", "--yes")
    for count in stage.sizes(2, 2000):
        snippets = {f"name {count} {number}": os.urandom(30).hex() for number in range(count)}
        source = stage.new_file(json.dumps(snippets).encode())
        run("board import", source, "--board", board, "--yes")
        run("board list")
        (folder := stage.new_path()).mkdir()
        run("board publish", board, "--to", folder, "--name", "board.json", "--yes")
        run("board unpublish", "board.json")
        run("board remove", board, "--yes", variant="board")
        board += "x"  # An import leaves out what was deleted.
    for command in ("board", "workspace", "workspace status", "workspace retry"):
        run(command)
    run("workspace forget-former", "--yes")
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
    for command in ("devices", "choices", "settings", "settings get", "relay", "relay list"):
        run(command)


def this_device(stage):
    run = _runner(stage)
    for command in ("status", "schema", "doctor", "pause", "resume"):
        run(command)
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
    for command in ("reconnect", "passphrase", "lock", "unlock", "stop", "start"):
        run(command)
    stage.engine = stage.device.connect()


def leaving(stage):
    run, guest = _runner(stage), stage.peer
    guest.run("join", stage.device.json("invite")["invitation"], "--name", guest.name)
    run("devices remove", guest.name, "--yes")
    run("reset", "--yes")
    guest.run("factory-reset", "--yes")
    run("join", guest.start().init().json("invite")["invitation"], "--yes")
    run("history clear", "--yes", reads_history=True)
    run("factory-reset", "--yes", reads_history=True)
    run("init")
    run("demo")
    run("simulate", "--seeds", "1-1")


SCRIPTS = (clips, files, browsing, whole_history, boards, members, this_device, lifecycle)
ENDINGS = (leaving,)
