"""The outbox, the coordinator and the gist behind the boards."""

import os
import sys
from typing import IO

import click

from uniclip_actors.cli import core
from uniclip_actors.cli.board import as_text, show_edit
from uniclip_actors.messages.errors import EngineError
from uniclip_actors.messages.operations import gist as gist_op
from uniclip_actors.messages.operations import workspace as op
from uniclip_actors.messages.operations.membership import ListDevices

TOKEN_VARIABLE = "UNICLIP_GIST_TOKEN"


@click.group(invoke_without_command=True)
@click.pass_context
def workspace(context: click.Context) -> None:
    """Look after the boards: waiting edits, the coordinator, the gist."""
    if context.invoked_subcommand is None:
        context.invoke(status)


@workspace.command()
def status() -> None:
    """Show the coordinator, the outputs and the outbox."""
    _show(core.call(op.QueryWorkspace()))


def _show(found: op.WorkspaceStatus) -> None:
    names = {
        x.id: f"{x.name} (this device)" if x.local else x.name for x in core.call(ListDevices())
    }
    lines = [
        f"Workspace    {found.workspace_id}",
        f"Revision     {found.revision}, in term {found.term}",
        f"Coordinator  {names.get(found.coordinator or '', 'none until a takeover')}",
        f"Authority    {f'gist {found.gist_id}' if found.gist_id else 'the coordinator'}",
    ]
    if found.outputs:
        rows = [(x.name, x.board, names.get(x.device or "", "the gist")) for x in found.outputs]
        lines += ["", *core.table(["output", "board", "on"], rows)]
    if found.drafts:
        lines += ["", *_draft_table(found)]
    core.show(found, *lines, *(("", *found.concerns) if found.concerns else ()))


def _draft_table(found: op.WorkspaceStatus) -> list[str]:
    rows = [
        (x.state, f"{x.summary} (back after a takeover)" if x.returned else x.summary)
        for x in found.drafts
    ]
    return core.table(["state", "edit"], rows)


@workspace.command()
def retry() -> None:
    """Send the first waiting edit again. After a conflict, it replaces the other device's."""
    if edited := core.call(op.RetryEdits()):
        show_edit(edited, "Committed")
    else:
        core.say("No edits are waiting.")


@workspace.command()
@core.yes_option
def discard(yes: bool) -> None:
    """Drop every waiting edit."""
    found = core.call(op.QueryWorkspace())
    if found.drafts:
        core.say(*_draft_table(found))
        core.confirm("Discard these edits for good?", yes)
        core.call(op.DiscardEdits(found.fingerprint))
    count = len(found.drafts)
    core.show({"discarded": count}, "Discarded." if count else "No edits are waiting.")


@workspace.command()
@click.argument("device")
def handover(device: str) -> None:
    """Make another device the coordinator. Choose the one that is on most."""
    from uniclip_actors.cli.devices import resolve_device

    _show(core.call(op.HandOverWorkspace(resolve_device(device))))


@workspace.command()
@click.argument("file", type=click.File("rb"))
@click.option("--expect", metavar="ID", type=as_text, help="Fail unless it is this workspace's.")
@click.option(
    "--export", type=click.Path(dir_okay=False), help="Write its text to a new JSON file."
)
def audit(file: IO[bytes], expect: str | None, export: str | None) -> None:
    """Open a document that was downloaded from the gist."""
    from uniclip_actors.hosts.files import handle_of

    document = file.read(gist_op.GIST_FILE_BYTES_MAX + 1)
    found = core.call(gist_op.AuditDocument(document, expect, export and handle_of(export)))
    fields = core.plain(found)
    core.show(found, *(f"{key.replace('_', ' '):14} {value}" for key, value in fields.items()))


@workspace.command("imported")
@click.argument("sha256", type=as_text)
def imported_file(sha256: str) -> None:
    """Write the backup of an imported file to standard output."""
    core.write_content(core.call(op.ReadImportBackup(sha256)))


@workspace.command("forget-former")
@core.yes_option
def forget_former(yes: bool) -> None:
    """Erase the boards kept from before a reset or a switch."""
    core.confirm("Erase the former boards for good?", yes)
    core.call(op.ForgetFormerBoards())
    core.say("Erased.")


@workspace.group()
def gist() -> None:
    """Commit to a private GitHub gist, as ciphertext."""


def _gist_id(text: str) -> str:
    found = text.strip().rstrip("/").rpartition("/")[2].lower()
    if not 1 <= len(found) <= 64 or found.strip("0123456789abcdef"):
        raise ValueError("give the gist's id, or its address.")
    return found


@gist.command()
@click.option("--id", "gist_id", type=_gist_id, metavar="ID", help="By default found, or made.")
@click.option("--remember", is_flag=True, help="Keep the token in the keyring.")
@click.option(
    "--server", type=as_text, metavar="URL", default=gist_op.GITHUB, help="For GitHub Enterprise."
)
def connect(gist_id: str | None, remember: bool, server: str) -> None:
    """Sign in, with a token from UNICLIP_GIST_TOKEN, standard input or a prompt."""
    token = os.environ.get(TOKEN_VARIABLE)
    if not token and core.interactive():
        token = click.prompt("GitHub token", hide_input=True, err=True)
    token = token or sys.stdin.readline(2048)
    if not token.strip():
        raise core.Failed(f"Give a token on standard input or in {TOKEN_VARIABLE}.")
    if not token.isascii():
        raise EngineError(gist_op.GIST_TOKEN_REFUSED)
    _show(core.call(gist_op.ConnectGist(token, gist_id, remember, server)))


@gist.command("sign-out")
def sign_out() -> None:
    """Forget the token. Edits wait until you connect again."""
    core.call(gist_op.SignOutOfGist())
    core.say("Signed out.")


@gist.command()
@core.yes_option
def leave(yes: bool) -> None:
    """Commit on the coordinator again, and sign out."""
    core.confirm("Stop using the gist? It stays on GitHub, with its published outputs.", yes)
    _show(core.call(gist_op.LeaveGist()))
