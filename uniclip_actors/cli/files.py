"""Sending files, pasting them into a folder, and following their transfers."""

import os
import stat
import sys
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import TypeVar

import click

from uniclip_actors.cli import core
from uniclip_actors.hosts.files import LocalFiles, handle_of, path_of
from uniclip_actors.messages.base import Operation
from uniclip_actors.messages.errors import CANCELLED, INTERRUPTED, EngineError
from uniclip_actors.messages.operations.clipboard import DeliveryState
from uniclip_actors.messages.operations.files import (
    UNKNOWN_TRANSFER,
    CancelOutcome,
    CancelTransfer,
    FilesSent,
    ListTransfers,
    SendFiles,
    SkipReason,
    Transfer,
)
from uniclip_actors.messages.socket import DAEMON_GONE
from uniclip_actors.messages.uris import read_uris
from uniclip_actors.messages.values import URI_LIST, Snapshot

R = TypeVar("R")

_SHORT_ID = 8
_STREAM_FOLDERS = (Path("/dev"), Path("/dev/fd"), Path("/proc/self/fd"))
_ARRIVED = (DeliveryState.ACCEPTED, DeliveryState.DUPLICATE)
_OWED = (DeliveryState.OFFLINE, DeliveryState.WAITING)

_WHY_SKIPPED = {
    SkipReason.LINK_LEAVES_FOLDER: "a link that could lead out of the folder",
    SkipReason.SPECIAL: "a device, a pipe or a socket",
    SkipReason.UNREADABLE: "it cannot be read",
}
_OUTCOMES = {
    None: "your settings send it no files",
    DeliveryState.ACCEPTED: "delivered",
    DeliveryState.DUPLICATE: "delivered; it already had this copy",
    DeliveryState.OFFLINE: "offline; queued until it returns",
    DeliveryState.WAITING: "not in step with this device yet; queued",
    DeliveryState.DECLINED: "its settings take no files from this device",
    DeliveryState.CANCELLED: "cancelled",
}


@click.command()
@click.argument("paths", metavar="PATH...", nargs=-1, required=True)
@click.option("--device", "devices", multiple=True, help="Only to this device. May be repeated.")
@click.option("--queue", is_flag=True, help="Succeed even if a device gets them only later.")
def send(paths: tuple[str, ...], devices: tuple[str, ...], queue: bool) -> None:
    """Copy files and folders, and wait until the other devices have them."""
    handles = tuple(map(_chosen, paths))
    targets: tuple[str, ...] = ()
    if devices:
        from uniclip_actors.cli.devices import resolve_device

        targets = tuple(map(resolve_device, devices))
    try:
        sent = call_with_progress(SendFiles(handles, targets or None))
    except EngineError as error:
        if error.failure not in (CANCELLED, INTERRUPTED, DAEMON_GONE):
            raise
        raise core.Failed(
            "This device was stopped or locked. A transfer that had begun goes on when it is back;"
            " see `uniclip transfers`."
        ) from None

    _report(sent, targets, queue)


def _report(sent: FilesSent, targets: tuple[str, ...], queue: bool) -> None:
    states = dict.fromkeys(targets) | {each.device: each.state for each in sent.deliveries}
    enough = (*_ARRIVED, *_OWED) if queue else _ARRIVED
    lacking = [device for device, state in states.items() if state not in enough]
    # Every named device must have the files. With none named, one is enough.
    failed = lacking if targets or len(lacking) == len(states) else []
    names: dict[str, str] = {}
    if failed or not core.wants_json():
        from uniclip_actors.cli.devices import device_names

        names = device_names()

    def line(device: str) -> str:
        failure = sent.failures.get(device)
        outcome = failure.advice if failure else _OUTCOMES.get(states[device], "failed")
        return f"{names.get(device, device)}: {outcome}"

    fields = core.plain(sent)
    core.show(
        {"id": fields.pop("entry_id"), **fields},
        *(line(each) for each in states if each not in failed),
    )
    for each in sent.skipped:
        core.warn(f"Left out {each.path}: {_WHY_SKIPPED[each.reason]}.")
    if failed:
        raise core.Failed(core.safe("; ".join(map(line, failed))))
    if not states and not queue:
        raise core.Failed("No other device takes files from this one; they are in history here.")
    if sent.skipped:
        raise core.Failed("The rest was sent.")


def _chosen(typed: str) -> str:
    """Checks a path before anything is sent. The daemon has its own /dev/stdin and /proc/self."""
    if not os.path.lexists(path := typed):
        handle = LocalFiles().from_uri(typed)
        path = path_of(handle) if handle else os.path.expanduser(typed)  # noqa: PTH111
    try:
        mode = os.stat(path).st_mode  # noqa: PTH116 - Path("") would be the whole current folder.
    except OSError as error:
        raise core.Failed(core.safe(f"Cannot send '{typed}': {error.strerror}.")) from None
    if not (stat.S_ISREG(mode) or stat.S_ISDIR(mode)):
        raise core.Failed(core.safe(f"Cannot send '{typed}': it is not a file or a folder."))
    if not os.access(path, os.R_OK):
        raise core.Failed(core.safe(f"Cannot send '{typed}': Permission denied."))
    whole = Path(path).absolute()
    if whole.name == ".." or whole.parent in _STREAM_FOLDERS:
        return handle_of(whole.resolve())
    if ".." in whole.parts or whole.is_relative_to("/proc"):
        return handle_of(whole.parent.resolve() / whole.name)
    return handle_of(whole)


def paste_files(snapshot: Snapshot, folder: str) -> None:
    from uniclip_actors.hosts.pasting import copy_into

    handles = map(LocalFiles().from_uri, read_uris(snapshot.get(URI_LIST) or b""))
    if not (sources := [Path(path_of(handle)) for handle in handles if handle]):
        raise core.Failed("These are not files; leave out --to, and redirect the output instead.")

    def renamed(source: Path, name: str) -> None:
        core.warn(f"Renamed {source.name} to {name}.")

    try:
        pasted = [str(path) for path in copy_into(Path(folder).expanduser(), sources, renamed)]
    except OSError as error:
        raise core.Failed(
            core.safe(f"Cannot paste into '{folder}': {error.strerror or error}.")
        ) from None
    core.show({"paths": [core.safe(path, lines=True) for path in pasted]}, *pasted)


def call_with_progress(operation: Operation[R]) -> R:
    """Runs an operation that may move files: for as long as it takes, with bars on a terminal."""
    if core.wants_json() or not (sys.stderr and sys.stderr.isatty()):
        return core.call(operation, deadline_s=SendFiles.deadline_s)
    from uniclip_actors.cli.bars import Bars

    with closing(Bars()) as bars:
        return core.call(operation, deadline_s=SendFiles.deadline_s, on_event=bars.on_event)


@click.group(invoke_without_command=True)
@click.pass_context
def transfers(context: click.Context) -> None:
    """List the transfers of files, or cancel one."""
    if context.invoked_subcommand:
        return
    found = core.call(ListTransfers())
    if core.wants_json() or not found:
        core.show(found, "No files have been sent or received.")
        return
    from uniclip_actors.cli.devices import device_names

    names = device_names()
    rows = [
        (
            each.id[:_SHORT_ID],
            each.state,
            ("from " if each.incoming else "to ") + names.get(each.device, each.device[:_SHORT_ID]),
            f"{core.size(each.bytes_done)} of {core.size(each.bytes_total)}",
            each.title,
        )
        for each in found
    ]
    heading, *lines = core.table(["id", "state", "device", "progress", "files"], rows)
    core.say(
        heading, *(line for pair in zip(lines, found, strict=True) for line in _with_notes(*pair))
    )


def _with_notes(line: str, transfer: Transfer) -> Iterator[str]:
    yield line
    if transfer.failure:
        yield f"  {transfer.failure.advice}"
    for each in transfer.renamed:
        yield f"  Renamed {each.path} to {each.name}."


@transfers.command()
@click.argument("transfer", metavar="ID")
def cancel(transfer: str) -> None:
    """Stop a transfer at both ends, or take back a queued send."""
    start = transfer.strip().lower()
    ids = [each.id for each in core.call(ListTransfers()) if start and each.id.startswith(start)]
    if len(ids) != 1:
        raise core.Failed(
            "Several transfers start so; give more of the id." if ids else UNKNOWN_TRANSFER.advice
        )
    outcome = core.call(CancelTransfer(ids[0]))
    sentences = {
        CancelOutcome.CANCELLED: "Cancelled.",
        CancelOutcome.TOO_LATE: "Too late: the files have arrived.",
        CancelOutcome.SUPERSEDED: "It had failed already.",
    }
    if outcome is CancelOutcome.TOO_LATE:
        raise core.Failed(sentences[outcome])
    core.show({"id": ids[0], "outcome": outcome}, sentences[outcome])
