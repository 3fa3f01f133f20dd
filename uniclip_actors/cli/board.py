"""Snippets on shared boards."""

import os
from collections.abc import Callable
from typing import IO, TypeVar

import click

from uniclip_actors.cli import content, core
from uniclip_actors.messages.errors import EngineError
from uniclip_actors.messages.operations import workspace as op
from uniclip_actors.messages.operations.clipboard import Send
from uniclip_actors.messages.operations.workspace import EditState, Shelf
from uniclip_actors.messages.values import TEXT, Snapshot

R = TypeVar("R")
F = TypeVar("F", bound=Callable[..., None])

_ENDINGS = {"text": "txt", "markdown": "md", "json": "json"}
_STATES = {
    EditState.QUEUED: "Queued: it is saved here, and goes to the coordinator when it can.",
    EditState.UNCONFIRMED: "Unconfirmed: it is saved here and sent, with no answer yet.",
    EditState.RETRYING: "Retrying: it is saved here, but the coordinator cannot reach its gist.",
    EditState.CONFLICT: "Conflict: your edit is kept as a draft; see `uniclip workspace`.",
}


def as_text(text: str) -> str:
    """An argument's `type`. Bytes that are not text could not be sent to the daemon."""
    if os.fsencode(text).decode(errors="replace") != text:
        raise EngineError(op.BAD_BOARD_NAME)
    return text


def show_edit(edit: op.Edited | op.Imported, done: str, **more: object) -> None:
    """`state` is one of three words. `detail` tells the ways of being queued apart."""
    state = edit.state if edit.state in ("committed", "conflict") else EditState.QUEUED
    value = {"state": state, "revision": edit.revision, "detail": edit.state, **more}
    core.show(value, _STATES.get(edit.state, f"{done} (revision {edit.revision})."))
    if state is EditState.CONFLICT:
        raise click.exceptions.Exit(1)


def _shelf_options(command: F) -> F:
    for shelf, meaning in (
        (Shelf.FORMER, "Read the boards from before a reset, a switch or a takeover."),
        (Shelf.DRAFTS, "Read the edits that wait in the outbox."),
    ):
        click.option(f"--{shelf}", "shelf", flag_value=shelf.value, help=meaning)(command)
    return command


@click.group(invoke_without_command=True)
@click.pass_context
def board(context: click.Context) -> None:
    """Keep snippets on boards that every device shares."""
    if context.invoked_subcommand is None:
        context.invoke(list_snippets, shelf=None)


@board.command()
@click.argument("board_name", metavar="BOARD", type=as_text)
@click.argument("snippet", metavar="NAME", type=as_text)
@click.argument("text", required=False)
@click.option("--entry", metavar="ID", type=core.entry_id, help="Add this history entry.")
@click.option("--type", "mime", type=content.mime_type, help="By default text, PNG or JPEG.")
def add(
    board_name: str, snippet: str, text: str | None, entry: str | None, mime: str | None
) -> None:
    """Add TEXT, or standard input, as a snippet. One of that name is replaced."""
    if entry is not None and (text is not None or mime):
        raise click.UsageError("--entry takes the place of TEXT and --type.")
    if entry is not None:
        edited = core.call(op.KeepEntry(board_name, snippet, entry))
    else:
        given = content.given(text, mime, op.SNIPPET_BYTES_MAX)
        edited = core.call(op.AddSnippet(board_name, snippet, Snapshot((given,))))
    show_edit(edited, "Added")


@board.command()
@click.argument("board_name", metavar="BOARD", type=as_text)
@click.argument("snippet", metavar="NAME", type=as_text)
@click.option("--type", "mime", type=content.mime_type, help="By default text, if there is any.")
@_shelf_options
def get(board_name: str, snippet: str, mime: str | None, shelf: str | None) -> None:
    """Write a snippet to standard output."""
    found = core.call(op.ReadSnippet(board_name, snippet, Shelf(shelf or Shelf.CURRENT)))
    content.write_format(found, mime)


@board.command()
@click.argument("board_name", metavar="BOARD", type=as_text)
@click.argument("snippet", metavar="NAME", type=as_text)
@click.option("--plain", is_flag=True, help="As plain text.")
def copy(board_name: str, snippet: str, plain: bool) -> None:
    """Put a snippet on the clipboard."""
    found = core.call(op.ReadSnippet(board_name, snippet))
    if plain:
        found = Snapshot(tuple(each for each in found.representations if each.mime == TEXT))
        if not found.size:
            raise core.Failed("That snippet has no plain text.")
    sent = core.call(Send(found, automatic=True, wait_for_delivery=False))
    core.show({"id": sent.entry_id}, "It is on the clipboard.")


@board.command()
@click.argument("board_name", metavar="BOARD", type=as_text)
@click.argument("snippet", metavar="[NAME]", type=as_text, required=False)
@core.yes_option
def remove(board_name: str, snippet: str | None, yes: bool) -> None:
    """Remove a snippet, or without NAME a whole board."""
    if snippet is not None:
        show_edit(core.call(op.RemoveSnippet(board_name, snippet)), "Removed")
        return
    count = len(core.call(op.ListSnippets(board_name)))
    core.confirm(f"Remove the board {board_name}, with {count} snippet(s), from every device?", yes)
    show_edit(core.call(op.RemoveBoard(board_name)), "Removed")


@board.command("list")
@click.argument("board_name", metavar="[BOARD]", type=as_text, required=False)
@_shelf_options
def list_snippets(board_name: str | None, shelf: str | None) -> None:
    """List the snippets of every board, or of one."""
    snippets = core.call(op.ListSnippets(board_name, Shelf(shelf or Shelf.CURRENT)))
    rows = [
        (x.board, x.name, "draft" if x.draft else shelf or "committed", x.preview) for x in snippets
    ]
    nothing = (
        "There are none." if shelf else "No snippets yet; try `uniclip board add BOARD NAME TEXT`."
    )
    lines = core.table(["board", "name", "state", "preview"], rows) if rows else [nothing]
    core.show(snippets, *lines)


@board.command()
@click.argument("board_name", metavar="BOARD", type=as_text)
@click.option(
    "--to", "folder", type=click.Path(exists=True, file_okay=False), help="A folder here."
)
@click.option("--gist", is_flag=True, help="To the workspace's gist.")
@click.option("--format", "form", type=click.Choice(list(_ENDINGS)), help="By default markdown.")
@click.option("--name", "file_name", type=as_text, help="By default the board's name.")
@core.yes_option
def publish(
    board_name: str,
    folder: str | None,
    gist: bool,
    form: str | None,
    file_name: str | None,
    yes: bool,
) -> None:
    """Keep a plaintext file in step with a board."""
    from uniclip_actors.hosts.files import handle_of

    if gist == (folder is not None):
        raise click.UsageError("Give either --to FOLDER or --gist.")
    stem = "".join(x if x.isalnum() else "-" for x in board_name).strip("-")[:50] or "board"
    file_name = file_name or stem
    endings = [_ENDINGS[form]] if form else _ENDINGS.values()
    if not file_name.lower().endswith(tuple(f".{ending}" for ending in endings)):
        file_name += f".{_ENDINGS[form or 'markdown']}"
    readers = "anyone who has the gist's address" if gist else "anyone who can open the folder"
    core.confirm(f"{file_name} will not be encrypted: {readers} can read it. Publish?", yes)
    handle = None if folder is None else handle_of(folder)
    edited = core.call(op.PublishBoard(board_name, file_name, handle, plaintext_confirmed=True))
    show_edit(edited, f"Published as {file_name}", name=file_name)


@board.command()
@click.argument("file_name", metavar="NAME", type=as_text)
def unpublish(file_name: str) -> None:
    """Stop publishing a file. It is deleted from a gist, and left in a folder."""
    show_edit(core.call(op.UnpublishBoard(file_name)), "No longer published")


@board.command("import")
@click.argument("file", type=click.File("rb"), required=False)
@click.option("--former", is_flag=True, help="Import the boards from before a reset or a switch.")
@click.option("--board", "board_name", type=as_text, help="For snippets that name none.")
@click.option("--encoding", type=as_text, help="If it is not Unicode: cp1252, shift_jis and so on.")
@click.option("--include-deleted", is_flag=True, help="Also add what was deleted from the boards.")
@click.option("--apply", "sha256", metavar="SHA256", type=as_text, help="The preview's digest.")
@click.option("--yes", "-y", is_flag=True, help="Apply straight after the preview.")
def import_snippets(
    file: IO[bytes] | None,
    former: bool,
    board_name: str | None,
    encoding: str | None,
    include_deleted: bool,
    sha256: str | None,
    yes: bool,
) -> None:
    """Preview the snippets in a JSON or CSV file, and then add them."""
    if former == (file is not None):
        raise click.UsageError("Give either FILE or --former.")
    data = file.read(op.IMPORT_BYTES_MAX + 1) if file else None
    source = op.ImportSource(data, board_name or "imported", encoding, include_deleted)
    if sha256 is None:
        preview = _readable(core.call(op.PreviewImport(source)))
        sha256 = preview.sha256
        if not yes:
            core.show(preview, *_preview_lines(preview))
            if not preview.new or core.wants_json():
                return
            if not core.interactive():
                core.say(f"Nothing was changed. To add them, repeat with --apply {sha256}")
                return
            core.confirm("Add them?", yes)
        else:
            core.say(*_preview_lines(preview))
    imported = _readable(core.call(op.ApplyImport(source, sha256)))
    show_edit(imported, f"Added {imported.added} snippet(s)", added=imported.added)


def _readable(result: R | op.UnreadableSource) -> R:
    if isinstance(result, op.UnreadableSource):
        raise core.Failed(result.problem)
    return result


def _preview_lines(preview: op.ImportPreview) -> list[str]:
    left_out = {
        "Already here": preview.same,
        "Left out, as other text has the name": preview.different,
        "Left out, as deleted earlier (see --include-deleted)": preview.deleted,
    }
    return [
        f"SHA-256: {preview.sha256}",
        f"New snippets: {preview.new}",
        f"Boards that they go on: {preview.boards}",
        *(f"{reason}: {count}" for reason, count in left_out.items() if count),
    ]
