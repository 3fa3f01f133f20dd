"""The `board` and `workspace` commands, on real daemons."""

import hashlib
import json

from tests.support.displays import wait_for
from tests.workspace.gist_server import TOKEN
from tests.workspace.support import files_holding, status


def test_an_edit_made_while_the_coordinator_is_off_commits_when_it_returns(devices):
    a, b = devices.paired("a", "b")
    added = b.json("board", "add", "work", "address", input=b"1 Main St\r\n\0")
    assert (added["state"], added["revision"]) == ("committed", 1)
    a.run("stop")
    assert b.json("board", "add", "work", "phone", "555")["state"] == "queued"
    b.kill()
    b.start()
    assert b.run("board", "get", "work", "address") == b"1 Main St\r\n\0"
    listed = [(each["name"], each["draft"]) for each in b.json("board", "list")]
    assert listed == [("address", False), ("phone", True)]
    a.start()
    with b.connect() as engine:
        wait_for(lambda: not status(engine).drafts)
    assert a.run("board", "get", "work", "phone") == b"555"


def test_importing_publishing_and_a_gist_leave_the_token_nowhere(devices, github, tmp_path):
    a, printed = devices.alone("a"), []

    def run(*arguments, **options):
        done = a.attempt(*map(str, arguments), **options)
        printed.append(done.stdout + done.stderr)
        return done.returncode, printed[-1].decode()

    (source := tmp_path / "in.csv").write_bytes(b"Name;Text\r\naddress;canary\r\n")
    digest = hashlib.sha256(source.read_bytes()).hexdigest()
    assert f"--apply {digest}" in run("board", "import", source)[1]
    assert "Added 1" in run("board", "import", source, "--board", "work", "--apply", digest)[1]
    assert run("board", "publish", "work", "--to", a.home)[0] == 1
    assert run("board", "publish", "work", "--to", a.home, "--yes")[0] == 0

    connect = "workspace", "gist", "connect", "--server", github.url
    assert "refused the token" in run(*connect, env={"UNICLIP_GIST_TOKEN": f"{TOKEN}x"})[1]
    assert run(*connect, input=f"{TOKEN}\n".encode())[0] == 0
    github.faults.append(("PATCH", (401, {"message": f"Bad credentials {TOKEN}"})))
    assert "Retrying" in run("board", "add", "work", "phone", "555")[1]
    for command in ("workspace", "status", "diagnostics"):
        run("--json", command)
    assert "Committed" in run("workspace", "retry")[1]
    (gist,) = github.gists.values()
    (document := tmp_path / "download").write_text(gist["files"]["uniclip-workspace.json"])
    assert json.loads(run("--json", "workspace", "audit", document)[1])["snippets"] == 2
    run("board", "list")
    a.run("stop")

    assert b"canary" in b"".join(printed)
    assert TOKEN.encode() not in b"".join(printed)
    assert files_holding(a.home, b"canary") == [a.home / "work.md"]
    assert files_holding(a.home, TOKEN.encode()) == []
