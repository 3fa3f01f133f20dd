"""The command line on one device, as people and scripts use it."""

import json
import os
import pty
import signal
import subprocess
import sys

import pytest

from tests.clipboards.clips import picture
from tests.support.daemons import PASSPHRASE, TIMEOUT_S
from tests.support.displays import wait_for
from uniclip_actors.cli import COMMANDS, core
from uniclip_actors.messages import operations as op

NO_PASSPHRASE = {"UNICLIP_PASSPHRASE": None}


class Terminal:
    """Runs a command on a terminal of its own, as a person would."""

    def __init__(self, device, *arguments, cwd=None):
        self._master, slave = pty.openpty()
        self.screen = b""
        self.process = device.spawn(
            *arguments,
            env=NO_PASSPHRASE | {"TERM": "xterm-256color"},
            cwd=cwd,
            stdin=slave,
            stdout=slave,
            stderr=slave,
            preexec_fn=lambda: os.login_tty(os.dup(0)),
        )
        os.close(slave)

    def answer(self, prompt, keys):
        start = len(self.screen)
        while prompt not in self.screen[start:]:
            assert self._read(), self.screen
        os.write(self._master, keys)

    def finish(self):
        while self._read():
            pass
        os.close(self._master)
        assert b"Traceback" not in self.screen
        return self.process.wait(TIMEOUT_S)

    def _read(self):
        try:
            data = os.read(self._master, 65536)
        except OSError:
            return False
        self.screen += data
        return bool(data)


def test_the_help_lists_every_command_with_a_summary(desk):
    rows = [line.split(maxsplit=1) for line in desk.run("--help").decode().splitlines()]
    listed = {row[0] for row in rows if len(row) == 2}
    assert listed >= {name for section in COMMANDS.values() for name in section}


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["pasta"], "Did you mean 'paste'?"),
        (["start", "--listen", "nowhere"], "HOST:PORT"),
        (["pause", "soon"], "15m"),
        (["--home", "", "status"], "it is empty"),
    ],
)
def test_wrong_usage_is_two_lines_and_status_2(desk, arguments, said):
    assert said in desk.fails(*arguments, status=2)


def test_status_gives_the_fixed_fields_wherever_json_is_asked_for(desk):
    status = json.loads(desk.run("status", "--json"))
    assert (status["pid"], status["state"], status["locked"]) == (desk.pid, "running", False)
    assert status["device_id"] and status["space_id"]
    assert b"memory" in desk.run("status")


def test_an_argument_that_is_not_utf8_is_copied_exactly_or_refused_clearly(desk):
    desk.run("copy", b"r\xe9sum\xe9")
    assert desk.paste() == b"r\xe9sum\xe9"
    assert "UTF-8" in desk.fails("settings", "set", "sync.catch_up", b"\xff")


def test_a_piped_picture_is_a_picture_and_a_missing_format_names_those_on_offer(desk):
    desk.run("copy", input=picture())
    assert desk.paste("--type", "image/png") == desk.paste() == picture()
    assert "image/png" in desk.fails("paste", "--type", "text/html")
    terminal = Terminal(desk, "paste")
    assert terminal.finish() == 1
    assert b"redirect" in terminal.screen


def test_copying_nothing_fails_and_leaves_the_clipboard_alone(desk):
    desk.run("copy", "still here")
    assert "nothing to copy" in desk.fails("copy")
    assert desk.paste() == b"still here"


def test_an_entry_can_be_pasted_and_restored_by_its_id(desk):
    entry = desk.json("copy", "--type", "text/plain; charset=UTF-8", "first")["id"]
    desk.run("copy", "second")
    assert desk.paste(entry, "--type", "text/plain") == b"first"
    assert desk.json("restore", entry)["id"] == entry
    assert desk.paste() == b"first"
    assert "No entry" in desk.fails("restore", "0" * 32)


def test_escape_codes_in_a_clip_reach_a_pipe_but_never_a_terminal(desk):
    clip = b"safe\x1b]52;c;ZXZpbA==\x07\xc2\x9b2J\rtext"
    desk.run("copy", input=clip)
    assert desk.paste() == clip
    terminal = Terminal(desk, "paste")
    assert terminal.finish() == 0
    assert terminal.screen.decode() == "safe\ufffd]52;c;ZXZpbA==\ufffd\ufffd2Jtext\r\n"


def test_json_on_a_terminal_spells_out_the_controls_that_json_allows(desk):
    clip = "é\x1b\x7f\x9b2J\u202e"
    desk.run("copy", clip)
    terminal = Terminal(desk, "--json", "history", "--limit", "1")
    assert terminal.finish() == 0
    assert terminal.screen.decode().strip().isprintable()
    assert json.loads(terminal.screen)["entries"][0]["preview"] == clip


def test_a_table_stays_aligned_and_inert_whatever_is_in_it():
    rows = [("東京", 1), ("a\nb\x1b", 2), ("\u202eabc", None)]
    assert core.table(["name", "n"], rows) == ["NAME  N", "東京  1", "a b\ufffd  2", "\ufffdabc"]


def test_a_reader_that_leaves_early_causes_no_complaint(desk):
    desk.run("copy", input=b"line\n" * 100_000)
    paste = desk.spawn("paste")
    assert paste.stdout.readline() == b"line\n"
    paste.stdout.close()
    assert paste.stderr.read() == b""


def test_a_full_disk_under_the_output_is_one_line(desk):
    desk.run("copy", "does not fit")
    with open("/dev/full", "wb") as full:  # noqa: PTH123
        paste = desk.spawn("paste", stdout=full)
    assert paste.stderr.read() == b"uniclip: No space left on device.\n"
    assert paste.wait() == 1


def test_watch_prints_an_event_a_line_and_ends_quietly_on_ctrl_c(desk):
    watch, engine = desk.spawn("--json", "watch"), desk.connect()
    os.set_blocking(watch.stdout.fileno(), False)
    wait_for(lambda: engine.execute(op.QuerySettings()) and watch.stdout.readline())
    os.set_blocking(watch.stdout.fileno(), True)
    entry = engine.execute(op.SendText("watched")).entry_id
    changes = (e for e in map(json.loads, watch.stdout) if e["type"] == "ActiveClipboardChanged")
    assert next(changes)["active"]["entry_id"] == entry
    watch.send_signal(signal.SIGINT)
    assert watch.wait(TIMEOUT_S) == 130
    assert watch.stderr.read().strip() == b""


def test_a_passphrase_from_a_file_may_have_a_byte_order_mark_and_blank_lines(desk):
    desk.run("unlock", env={"UNICLIP_PASSPHRASE": f"\ufeff{PASSPHRASE}\r\n \r\n"})
    assert "passphrase" in desk.fails("unlock", env={"UNICLIP_PASSPHRASE": f"{PASSPHRASE} "})


def test_a_filter_before_clear_is_refused_and_not_ignored(desk):
    entry = desk.json("copy", "not an image")["id"]
    assert desk.attempt("history", "--kind", "image", "clear", "--yes").returncode == 2
    assert desk.json("history", "--json", "show", entry)["entry"]["preview"] == "not an image"


def test_mistakes_with_entries_are_named(desk):
    entry = desk.json("copy", "to be tagged")["id"]
    assert "at most 32" in desk.fails("tag", entry, *map(str, range(33)))
    assert "no entry" in desk.fails("deliveries", "123")


def test_settings_take_values_as_people_type_them(desk):
    excluded = "capture.excluded_applications"
    assert desk.json("settings", "set", excluded, "KeePassXC, 1") == {excluded: ["KeePassXC", "1"]}
    for key, typed, value in [
        (excluded, "KeePassXC\r\nBitwarden\r\n", ["KeePassXC", "Bitwarden"]),
        (excluded, '\ufeff["a,b"]', ["a,b"]),
        (excluded, "none", []),
        ("network.rendezvous", "None", ""),
        ("files.automatic_bytes_max", "1.5 GiB", 3 << 29),
        ("files.quota_bytes", "20gb", 20 * 10**9),
        ("history.max_size_mib", "2GiB", 2048),
    ]:
        assert desk.json("settings", "set", key, typed) == {key: value}
    desk.run("settings", "set", "sync.files", "Off")
    assert desk.json("settings", "get", "sync.files") is False
    assert "did you mean sync.files?" in desk.fails("settings", "set", "sync.file", "on")
    assert "nothing was changed" in desk.fails("settings", "set", "sync.files", "perhaps")
    for key, typed, advice in [
        (excluded, '// mine\n["KeePassXC"]', "a JSON list"),
        ("sync.catch_up", "al", "all or newest"),
        ("history.keep_days", "30d", "a whole number from 0"),
        ("network.rendezvous", "clip.example.org", "https://"),
    ]:
        assert advice in desk.fails("settings", "set", key, typed)
    assert "too large" in desk.fails("settings", "set", "files.grace_s", "9" * 30)
    assert desk.json("settings", "get")["sync.files"] is False


def test_nothing_is_captured_while_capture_is_paused(desk):
    desk.run("pause", "5m")
    assert desk.json("copy", "while paused") == {"id": None}
    assert b"uniclip resume" in desk.run("status")
    desk.run("resume")
    assert b"uniclip resume" not in desk.run("status")
    assert desk.json("copy", "afterwards")["id"]


@pytest.mark.parametrize("command", [["paste"], ["copy", "light"], ["search", "light"]])
def test_the_quick_commands_import_nothing_heavy(desk, command):
    desk.connect().execute(op.SendText("light"))
    report = desk.attempt(*command, env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert report.returncode == 0
    imported = {line.split("|")[-1].strip() for line in report.stderr.decode().splitlines()}
    assert {"click", "msgspec"} <= imported
    heavy = {"pykka", "loguru", "rich", "pysodium", "cryptography", "logging", "concurrent.futures"}
    assert not imported & {*heavy, "asyncio", "subprocess", "uniclip_actors.messages.settings"}


def test_prompts_ask_twice_for_a_new_passphrase_and_never_echo_it(devices):
    device = devices.new("desk").start()
    assert "UNICLIP_PASSPHRASE" in device.fails("init", env=NO_PASSPHRASE)
    assert "8 characters" in device.fails("init", env={"UNICLIP_PASSPHRASE": "7 chars"})
    interrupted = Terminal(device, "init")
    interrupted.answer(b"Choose a passphrase: ", b"\x03")
    assert interrupted.finish() == 130

    terminal = Terminal(device, "init", "--name", "desk")
    terminal.answer(b"Choose a passphrase: ", f"{PASSPHRASE}\n".encode())
    terminal.answer(b"confirmation: ", f"{PASSPHRASE}\n".encode())
    assert terminal.finish() == 0
    assert b"uniclip invite" in terminal.screen
    assert PASSPHRASE.encode() not in terminal.screen
    device.run("lock")
    device.run("unlock")


def test_a_destructive_command_asks_first(desk):
    before = desk.json("status")["space_id"]
    for command in ("reset", "factory-reset", "uninstall"):
        assert "--yes" in desk.fails(command)
    terminal = Terminal(desk, "factory-reset")
    terminal.answer(b"[y/N]: ", b"\n")
    assert terminal.finish() == 1
    assert desk.json("status")["space_id"] == before


def test_uninstall_offers_a_backup_and_keeps_whatever_else_is_in_the_home(devices):
    device = devices.alone()
    (device.home / "data/thesis.txt").write_text("mine")
    terminal = Terminal(device, "uninstall", cwd=device.home)
    terminal.answer(b"backup first?", b"y\n")
    terminal.answer(b"passphrase: ", b"for the backup\n")
    terminal.answer(b"confirmation: ", b"for the backup\n")
    terminal.answer(b"for good?", b"y\n")
    assert terminal.finish() == 0, terminal.screen
    assert sorted(path.suffix for path in device.home.rglob("*")) == ["", ".backup", ".txt"]


def test_the_console_opens_on_a_terminal_and_quits(desk):
    terminal = Terminal(desk, "console")
    terminal.answer(b"session supervisor", b"q")
    assert terminal.finish() == 0
    tree = desk.json("console", "--once")
    assert tree.keys() >= {"name", "state", "mailbox", "restarts", "children"}
    assert all(
        child["state"] == "running" and child["children"] == [] for child in tree["children"]
    )


def test_bash_completes_commands_and_their_options(desk):
    script = desk.run("completion", "bash").decode()
    path = f"{os.path.dirname(sys.executable)}:{os.environ['PATH']}"  # noqa: PTH120

    def complete(*words):
        press_tab = f"COMP_WORDS=({' '.join(words)}); COMP_CWORD={len(words) - 1}"
        command = f'{script}\n{press_tab}; _uniclip_completion uniclip; echo "${{COMPREPLY[@]}}"'
        return subprocess.check_output(
            ["bash", "-c", command], env=desk.env({"PATH": path})
        ).split()

    assert complete("uniclip", "unl") == [b"unlock"]
    assert complete("uniclip", "copy", "--se") == [b"--secret"]
