"""The gist as the authority, against a stand-in server."""

import json
import stat
import time

import pytest

from tests.workspace.gist_server import TOKEN
from tests.workspace.support import (
    add,
    expel,
    fails,
    files_holding,
    remove,
    snippets,
    states,
    status,
    text,
)
from uniclip_actors.messages import operations as op
from uniclip_actors.messages.codec import encode
from uniclip_actors.messages.mail.network import ToPeer
from uniclip_actors.messages.values import PNG, Representation, Snapshot

DOCUMENT = "uniclip-workspace.json"
BACKUP = "uniclip-workspace.backup.json"
BOOTSTRAP = "uniclip-bootstrap.json"


def connect(node, github, token=TOKEN, **options):
    return node.execute(op.ConnectGist(token, server=github.url, **options)).gist_id


def download(github, gist_id, name=DOCUMENT):
    return github.files(gist_id)[name].encode()


def audit(node, github, gist_id, **options):
    return node.execute(op.AuditDocument(download(github, gist_id), **options))


@pytest.fixture
def bound(world, github):
    a, b = world.paired("a", "b")
    gist_id = connect(a, github, remember=True)
    world.advance(2)
    return a, b, gist_id


def test_a_new_gist_is_private_and_starts_with_only_a_bootstrap_file(world, github):
    a = world.founded("a")
    github.faults.append(("PATCH", (500, {})))
    with fails(op.GIST_UNREACHABLE):
        connect(a, github)
    ((gist_id, gist),) = github.gists.items()
    assert (gist["public"], list(gist["files"])) == (False, [BOOTSTRAP])
    assert connect(a, github) == gist_id


def test_each_edit_is_read_written_and_read_back_and_only_ciphertext_leaves(github, bound):
    _, b, gist_id = bound
    github.requests.clear()
    assert add(b, "canary-board/canary-name", "canary-text").state == "committed"
    assert [method for method, *_ in github.requests] == ["GET", "PATCH", "GET"]
    found = audit(b, github, gist_id)
    assert (found.revision, found.boards, found.snippets) == (2, 1, 1)
    assert "canary" not in json.dumps(github.gists)
    b.execute(op.PublishBoard("canary-board", "out.txt", None, plaintext_confirmed=True))
    assert "canary" in json.dumps(github.gists)


def test_a_gist_whose_creation_went_unanswered_is_found_on_a_later_page(world, github):
    a = world.founded("a")
    github.faults.append(("POST", "lose the reply"))
    with fails(op.GIST_UNREACHABLE):
        connect(a, github)
    (gist_id,) = github.gists
    for number in range(230):
        github.add(None if number % 2 else "notes", {"notes.txt": "x"})
    assert connect(a, github) == gist_id
    assert "/gists?per_page=100&page=3&cursor=7" in github.calls("GET")
    assert len(github.calls("POST")) == 1


@pytest.mark.parametrize("trouble", ["twin", "public", "foreign", "crowded", "listing fails"])
def test_ambiguous_or_invalid_discovery_chooses_and_creates_nothing(world, github, trouble):
    a = world.founded("a")
    github.faults.append(("POST", "lose the reply"))
    with fails(op.GIST_UNREACHABLE):
        connect(a, github)
    ((gist_id, gist),) = github.gists.items()
    failure = op.GIST_INVALID
    match trouble:
        case "twin":
            github.add(gist["description"], gist["files"])
            failure = op.GIST_AMBIGUOUS
        case "public":
            gist["public"] = True
        case "foreign":
            gist["files"][BOOTSTRAP] = '{"uniclip_workspace":"0","term":0}'
        case "crowded":
            gist["files"] |= {f"z{number}": "x" for number in range(300)}
        case "listing fails":
            github.faults.append(("GET", (502, b"<html>Bad gateway")))
            failure = op.GIST_UNREACHABLE
    with fails(failure):
        connect(a, github)
    assert (status(a).gist_id, len(github.calls("POST")), github.calls("PATCH")) == (None, 1, [])
    if trouble == "twin":
        assert connect(a, github, gist_id=gist_id) == gist_id


def test_a_truncated_document_is_read_from_its_raw_url_without_the_token(github, bound):
    a, _, _ = bound
    image = Snapshot((Representation(PNG, bytes(1 << 20)),))
    assert a.execute(op.AddSnippet("art", "large", image)).state == "committed"
    raw = [headers for _, path, headers in github.requests if "/raw/" in path]
    assert raw
    assert not any("Authorization" in headers for headers in raw)
    assert "Authorization" in github.requests[0][2]


def test_a_raw_url_or_a_redirect_to_another_origin_is_not_followed(github, bound):
    a, _, _ = bound
    elsewhere = github.url.replace("127.0.0.1", "localhost")
    github.faults.append(("GET", (302, b"", {"Location": f"{elsewhere}/octocat"})))
    assert add(a, "work/one", "1").state == "retrying"
    a.execute(op.RetryEdits())
    github.raw_url = elsewhere
    add(a, "work/large", "x" * (1 << 20))
    assert status(a).concerns == (op.GIST_INVALID.advice,)
    assert not any("/octocat" in path for path in github.calls("GET"))


def test_the_workspace_stays_within_what_github_serves(github, bound):
    a, _, _ = bound
    edits = [add(a, f"work/{number}", "x" * (1 << 20)) for number in range(6)]
    assert [each.state for each in edits] == ["committed"] * 5 + ["conflict"]
    assert status(a).conflict == "full"


@pytest.mark.parametrize(
    "fault",
    [
        ("GET", (500, {"message": "Server Error"})),
        ("PATCH", (503, b"")),
        ("GET", (200, b"<html>A captive portal")),
        ("GET", (200, b'{"id"', {"Content-Length": 999})),
        ("PATCH", "lose the reply"),
        ("PATCH", "lose the write"),
    ],
)
def test_an_edit_is_retried_through_server_trouble_and_committed_once(world, github, bound, fault):
    a, b, gist_id = bound
    github.faults.append(fault)
    edit = add(b, "work/address", "x")
    assert (edit.state, states(b), snippets(a)) == ("retrying", ["retrying"], {})
    world.advance(5)
    assert (states(b), status(b).revision, snippets(a)) == ([], 2, {"work/address": "x"})
    assert audit(a, github, gist_id).mutation_id == edit.edit_id


@pytest.mark.parametrize("kind", ["primary", "retry-after", "secondary"])
def test_no_request_is_made_until_a_rate_limit_ends(world, github, bound, kind):
    a, _, _ = bound
    reset = int(time.time()) + 900  # The server's clock is far from the device's.
    wait_s, answer = {
        "primary": (900, (403, {}, {"x-ratelimit-remaining": 0, "x-ratelimit-reset": reset})),
        "retry-after": (120, (429, {}, {"retry-after": 120})),
        "secondary": (60, (403, {"message": "You have exceeded a secondary rate limit."})),
    }[kind]
    github.faults.append(("PATCH", answer))
    add(a, "work/address", "x")
    github.requests.clear()
    a.execute(op.RetryEdits())
    with fails(op.GIST_RATE_LIMITED):
        connect(a, github)
    world.advance(wait_s - 10)
    assert (github.requests, status(a).concerns) == ([], (op.GIST_RATE_LIMITED.advice,))
    world.advance(12)
    assert states(a) == []


def test_retries_end_after_twenty_and_the_user_can_start_them_again(world, github, bound):
    a, _, _ = bound
    github.requests.clear()
    github.faults += [("GET", (500, {}))] * 20
    add(a, "work/address", "x")
    world.advance(24 * 3600)
    assert (len(github.requests), status(a).concerns) == (20, (op.GIST_GIVEN_UP.advice,))
    assert a.execute(op.RetryEdits()).state == "committed"


def test_writes_are_a_second_apart(world, github, bound):
    a, _, _ = bound
    github.requests.clear()
    for number in range(5):
        a.submit(op.AddSnippet("work", str(number), text("x")))
    world.advance(2.5)
    assert len(github.calls("PATCH")) == 3
    world.advance(2)
    assert len(snippets(a)) == 5


@pytest.mark.parametrize("code", [301, 302, 307])
def test_a_redirect_within_the_server_repeats_the_request_there(github, bound, code):
    a, _, gist_id = bound
    github.faults.append(("PATCH", (code, {}, {"Location": f"{github.url}/gists/{gist_id}?moved"})))
    assert add(a, "work/one", "1").state == "committed"
    assert github.calls("PATCH")[-1].endswith("?moved")


def test_an_output_that_github_could_not_list_is_not_written(github, bound):
    a, _, gist_id = bound
    add(a, "work/one", "1")
    github.files(gist_id).update({f"z{number}": "x" for number in range(298)})
    a.execute(op.PublishBoard("work", "work.md", None, plaintext_confirmed=True))
    assert (len(github.files(gist_id)), status(a).concerns) == (300, (op.GIST_TOO_LARGE.advice,))
    with fails(op.RESERVED_OUTPUT_NAME):
        a.execute(op.PublishBoard("work", "gistfile1.txt", None, plaintext_confirmed=True))


def test_a_new_token_keeps_the_gist_and_the_outbox_even_while_github_is_down(world, github, bound):
    a, b, gist_id = bound
    github.tokens = {"fresh"}
    edit = add(b, "work/address", "x")
    github.requests.clear()
    world.advance(120)
    assert (github.requests, status(a).concerns) == ([], (op.GIST_TOKEN_REFUSED.advice,))
    with fails(op.GIST_TOKEN_REFUSED):
        connect(a, github, "mistyped")
    with fails(op.GIST_ALREADY_BOUND):
        connect(a, github, "fresh", gist_id="abc")
    github.faults.append(("GET", (503, b"")))
    assert connect(a, github, "fresh\n") == gist_id
    world.advance(5)
    assert audit(b, github, gist_id).mutation_id == edit.edit_id


def test_a_missing_gist_is_not_replaced_and_can_be_left(github, bound):
    a, _, gist_id = bound
    github.gists.clear()
    assert add(a, "work/address", "x").state == "retrying"
    with fails(op.GIST_NOT_FOUND):
        connect(a, github)
    assert (status(a).gist_id, github.gists) == (gist_id, {})
    assert a.execute(op.LeaveGist()).gist_id is None
    assert (states(a), snippets(a)) == ([], {"work/address": "x"})


def test_a_crash_between_the_gist_and_the_store_commits_the_edit_once(world, github, bound):
    a, b, gist_id = bound
    for point in range(1, 5):
        a.crash_at_commit(point)
        add(b, f"work/{point}", "x")
        assert not a.alive
        a.restart()
        world.advance(15)
        assert status(b).revision == audit(b, github, gist_id).revision == 1 + point
    assert len(github.calls("PATCH")) == 5


def test_a_rolled_back_gist_revives_nothing_and_a_damaged_one_is_left_alone(github, bound):
    a, _, gist_id = bound
    files = github.files(gist_id)
    add(a, "work/secret", "x")
    old = files[DOCUMENT]
    remove(a, "work/secret")
    files[DOCUMENT] = old
    assert add(a, "work/next", "y").revision == 4
    assert (audit(a, github, gist_id).snippets, files[BACKUP]) == (1, old)
    files[DOCUMENT] = damaged = files[DOCUMENT][:-20] + "AAAA" + files[DOCUMENT][-16:]
    assert add(a, "work/last", "z").state == "retrying"
    assert (files[DOCUMENT], status(a).concerns) == (damaged, (op.UNREADABLE_DOCUMENT.advice,))


def test_the_token_is_kept_only_on_request_and_only_in_secure_storage(world, github):
    a, _ = world.paired("a", "b")
    sent = []
    world.watchers.append(lambda node, receiver, letter: sent.append(letter.message))

    def in_keyring():
        return any(TOKEN.encode() in value for value in a.keyring.entries.values())

    gist_id = connect(a, github)
    a.restart()
    assert (add(a, "work/one", "canary").state, in_keyring()) == ("retrying", False)
    connect(a, github, remember=True)
    a.restart()
    assert (add(a, "work/two", "2").state, in_keyring()) == ("committed", True)
    a.execute(op.SignOutOfGist())
    assert (add(a, "work/three", "3").state, in_keyring()) == ("retrying", False)
    assert status(a).gist_id == gist_id
    world.advance(15)
    said = encode([a.events, status(a), [x for x in sent if isinstance(x, ToPeer)]])
    assert b"canary" in said
    assert TOKEN.encode() not in said + json.dumps(github.gists).encode()
    (planted := a.folder / "planted").write_text(TOKEN)
    assert files_holding(a.folder.parent, TOKEN.encode()) == [planted]


@pytest.mark.parametrize("restart", [False, True])
def test_a_sign_out_that_a_closed_keyring_refused_can_be_repeated(bound, restart):
    a, _, _ = bound
    a.keyring.closed = True
    with fails(op.GIST_TOKEN_NOT_KEPT):
        a.execute(op.SignOutOfGist())
    a.keyring.closed = False
    if restart:
        a.restart()
    assert any(TOKEN.encode() in value for value in a.keyring.entries.values())
    a.execute(op.SignOutOfGist())
    assert not any(TOKEN.encode() in value for value in a.keyring.entries.values())
    assert add(a, "work/one", "1").state == "retrying"


def test_a_factory_reset_takes_the_token_out_of_secure_storage(world, bound):
    a, _, _ = bound
    assert any(TOKEN.encode() in value for value in a.keyring.entries.values())
    a.execute(op.FactoryReset())
    world.advance(1)
    assert a.keyring.entries == {}


def test_a_token_or_a_server_that_is_malformed_is_refused_before_any_request(world, github):
    a = world.founded("a")
    with fails(op.GIST_TOKEN_REFUSED):
        connect(a, github, "two\r\nX-Header: lines")
    for server in (github.url.replace("http", "ftp"), github.url.removeprefix("http://"), ""):
        with fails(op.BAD_GIST_SERVER):
            a.execute(op.ConnectGist(TOKEN, server=server))
    assert github.requests == []


def test_the_key_is_replaced_after_a_removal(world, github):
    a, b, c = world.paired("a", "b", "c")
    gist_id = connect(a, github)
    world.advance(1)
    before = download(github, gist_id)
    expel(world, a, c, accepted_by=[b])
    assert audit(b, github, gist_id).revision == 2
    assert c.execute(op.AuditDocument(before)) == b.execute(op.AuditDocument(before))
    with fails(op.UNREADABLE_DOCUMENT):
        audit(c, github, gist_id)


def test_a_handover_keeps_the_gist_and_waits_for_the_successors_own_token(world, github, bound):
    a, b, gist_id = bound
    a.execute(op.HandOverWorkspace(b.id))
    world.advance(1)
    assert add(a, "work/one", "1").state == "retrying"
    assert connect(b, github) == gist_id
    world.advance(1)
    assert audit(b, github, gist_id).snippets == 1


def test_a_takeover_binds_a_new_gist_and_asks_to_revoke_the_token(world, github, bound):
    a, b, old = bound
    add(b, "work/one", "1")
    expel(world, b, a)
    assert "revoke" in status(b).concerns[0]
    with fails(op.GIST_INVALID):
        connect(b, github, gist_id=old)
    new = connect(b, github)
    assert (new != old, status(b).concerns) == (True, ())
    assert (audit(b, github, new).term, audit(b, github, new).snippets) == (1, 1)
    with fails(op.UNREADABLE_DOCUMENT):
        audit(a, github, new)


def test_an_output_in_the_gist_keeps_its_name_and_follows_its_board(github, bound):
    _, b, gist_id = bound
    files = github.files(gist_id)
    add(b, "work/one", "first")
    b.execute(op.PublishBoard("work", "Work.md", None, plaintext_confirmed=True))
    add(b, "work/two", "second")
    add(b, "home/one", "private")
    assert "second" in files["Work.md"]
    assert "private" not in files["Work.md"]
    b.execute(op.UnpublishBoard("work.MD"))
    assert files.keys() == {BOOTSTRAP, DOCUMENT}
    b.execute(op.PublishBoard("work", "work.json", None, plaintext_confirmed=True))
    assert b.execute(op.RemoveBoard("work")).state == "committed"
    assert files.keys() == {BOOTSTRAP, DOCUMENT}


def test_the_audit_checks_identity_and_exports_to_a_new_private_file(github, bound, tmp_path):
    a, b, gist_id = bound
    add(b, "work/one", "1")
    add(b, "work/two", "2")
    remove(b, "work/two")
    identity, export = status(b).workspace_id, tmp_path / "export.json"
    b.execute(op.ResetSpace())
    github.requests.clear()
    found = audit(b, github, gist_id, workspace_id=identity, export_to=str(export))
    assert (found.schema, found.revision, found.snippets, found.tombstones) == (1, 4, 1, 1)
    assert json.loads(export.read_text())["snippets"] == [
        {"board": "work", "name": "one", "text": "1"}
    ]
    assert (stat.S_IMODE(export.stat().st_mode), github.requests) == (0o600, [])
    with fails(op.OUTPUT_NAME_TAKEN):
        audit(b, github, gist_id, export_to=str(export))
    with fails(op.OTHER_WORKSPACE):
        audit(b, github, gist_id, workspace_id=status(b).workspace_id)
    with fails(op.NEWER_DOCUMENT):
        a.execute(op.AuditDocument(b'{"schema": 2}'))
    for junk in (b"", b"\xff", b"[" * 100_000, b'{"schema": 1}'):
        with fails(op.UNREADABLE_DOCUMENT):
            a.execute(op.AuditDocument(junk))
