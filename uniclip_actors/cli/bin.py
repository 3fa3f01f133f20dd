"""Deleting entries, and the bin."""

from collections.abc import Sequence

import click

from uniclip_actors.cli import core, listing
from uniclip_actors.cli.listing import counted
from uniclip_actors.messages.operations import bin as op
from uniclip_actors.messages.operations.history import ListBin

_OBSTACLES = {
    op.Obstacle.NOT_FOUND: "There is no entry {}; list history or the bin to see the ids.",
    op.Obstacle.NOT_IN_BIN: "Entry {} is not in the bin; it is in history.",
    op.Obstacle.IN_USE: "Entry {} is in transfer or being pasted; wait, or cancel the transfer.",
    op.Obstacle.BEING_PURGED: "Entry {} is already being purged.",
    op.Obstacle.ENTRY_CHANGED: "An entry was restored or deleted meanwhile; try again.",
    op.Obstacle.MANIFEST_CHANGED: "What the entries hold has changed since it was listed.",
    op.Obstacle.PLAN_EXPIRED: "The plan is over a day old; try again.",
    op.Obstacle.INTERRUPTED: "The daemon stopped before it was confirmed; try again.",
}
_UNFINISHED = (op.BinOutcome.PENDING_RECOVERY, op.BinOutcome.PARTIAL_FAILURE)


def succeeded(receipt: op.BinReceipt) -> op.BinReceipt:
    if receipt.outcome in _UNFINISHED:
        raise core.Failed(
            f"{_explained(receipt.blockers) or 'The work is unfinished.'}\n"
            "The daemon keeps trying; `uniclip bin reconcile` tries now."
        )
    if receipt.outcome is not op.BinOutcome.SUCCESS:
        raise _refused(receipt.blockers)
    return receipt


def _refused(blockers: Sequence[op.Blocker]) -> Exception:
    others = f" {len(blockers) - 1} more cannot go ahead either." if len(blockers) > 1 else ""
    return core.Failed(f"{_explained(blockers)}\nNothing was changed.{others}")


def _explained(blockers: Sequence[op.Blocker]) -> str:
    return "".join(_OBSTACLES[b.obstacle].format(core.safe(b.entry_id or "")) for b in blockers[:1])


@click.command()
@click.argument("entry_ids", metavar="ID...", type=core.entry_id, nargs=-1, required=True)
@click.option("--forever", is_flag=True, help="Destroy them, instead of keeping them in the bin.")
@click.option("--everywhere", is_flag=True, help="On every member too, offline ones on return.")
@core.yes_option
def delete(entry_ids: tuple[str, ...], forever: bool, everywhere: bool, yes: bool) -> None:
    """Move entries to the bin."""
    entries = counted(len(set(entry_ids)))
    if everywhere:
        core.confirm(f"Delete {entries} on every member? Other devices may destroy theirs.", yes)
    elif forever:
        core.confirm(f"Destroy {entries} for good?", yes)
    receipt = succeeded(core.call(op.DeleteEntries(entry_ids, forever, everywhere)))
    core.show(
        receipt,
        f"Destroyed {entries}." if forever else f"Moved {entries} to the bin (uniclip bin).",
    )
    if receipt.retracting_from:
        core.say("The other members are told now, or when they return.")


@click.group("bin", invoke_without_command=True)
@click.pass_context
def bin_(context: click.Context) -> None:
    """List, restore or purge deleted entries."""
    if context.invoked_subcommand is None:
        context.invoke(list_)


@bin_.command("list")
@listing.page_options
def list_(limit: int, cursor: str | None, lines: bool) -> None:
    """List the bin, the latest deletion first."""
    page = core.call(ListBin(limit, cursor))
    listing.show_entries(page.entries, page.next, lines=lines, empty="The bin is empty.")


@bin_.command()
@click.argument("entry_ids", metavar="ID...", type=core.entry_id, nargs=-1, required=True)
def restore(entry_ids: tuple[str, ...]) -> None:
    """Put entries back in history, with their pins, tags and places."""
    receipt = succeeded(core.call(op.ExecutePlan(core.call(op.PrepareRestore(entry_ids)))))
    core.show(receipt, f"Restored {counted(receipt.entries)} to history.")


@bin_.command()
@click.argument("entry_ids", metavar="ID...", type=core.entry_id, nargs=-1)
@click.option("--all", "everything", is_flag=True, help="Empty the bin.")
@core.yes_option
def purge(entry_ids: tuple[str, ...], everything: bool, yes: bool) -> None:
    """Destroy entries that are in the bin."""
    if everything == bool(entry_ids):
        raise click.UsageError("Give either ids or --all.")
    plan = core.call(op.PreparePurge(entry_ids or None))
    if plan.blockers:
        raise _refused(plan.blockers)
    if plan.targets:
        core.confirm(f"Destroy {counted(len(plan.targets))} for good?", yes)
    receipt = succeeded(core.call(op.ExecutePlan(plan)))
    core.show(receipt, f"Destroyed {counted(receipt.entries)}.")
    if any(share.retained for share in plan.manifest):
        core.say("Files that another entry also holds were kept.")


@bin_.command()
@click.option("--limit", type=click.IntRange(1, 1000), default=20, show_default=True)
def receipts(limit: int) -> None:
    """List what the bin has done or refused."""
    found = core.call(op.ListBinReceipts(limit))
    rows = [
        (listing.age(it.at_ms), it.action, it.entries, it.outcome, _explained(it.blockers))
        for it in found
    ]
    core.show(found, *core.table(["when", "action", "entries", "outcome", "why"], rows))


@bin_.command()
@click.option("--accept-changes", is_flag=True, help="Also destroy what the entries gained since.")
def reconcile(accept_changes: bool) -> None:
    """Finish the purges that a crash or a failure interrupted."""
    found = core.call(op.ReconcileBin(accept_changes))
    for receipt in found:
        if op.Blocker(op.Obstacle.MANIFEST_CHANGED) in receipt.blockers:
            raise core.Failed(f"{_explained(receipt.blockers)}\nAdd --accept-changes to go on.")
        if receipt.outcome in _UNFINISHED:
            succeeded(receipt)
    core.show(found, "Nothing is left unfinished.")
