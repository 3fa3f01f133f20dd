"""Listing and organising history."""

import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from uniclip_actors.cli import content, core, listing
from uniclip_actors.cli.listing import counted
from uniclip_actors.messages.entries import TAGS_MAX, EntryFilter
from uniclip_actors.messages.errors import EngineError
from uniclip_actors.messages.operations import history as op
from uniclip_actors.messages.operations.clipboard import Unavailable

_WHY_NOT = {
    Unavailable.NOT_FOUND: op.UNKNOWN_ENTRY.advice,
    Unavailable.LOST: "This entry's content is missing from the disk; copy it again to repair it.",
    Unavailable.DAMAGED: "This entry's content is damaged; copy it again to repair it.",
    Unavailable.NOT_APPLICABLE: "This entry has no such format. For files, use `paste ID --to`.",
}


def as_handle(text: str) -> str:
    return Path(text).expanduser().absolute().as_uri()


@click.group(invoke_without_command=True)
@listing.page_options
@listing.filter_options
def history(limit: int, cursor: str | None, lines: bool, wanted: EntryFilter) -> None:
    """List what was copied, newest first."""
    context = click.get_current_context()
    if subcommand := context.invoked_subcommand:
        # `history --kind image clear` must not clear everything.
        if ParameterSource.COMMANDLINE in map(context.get_parameter_source, context.params):
            raise click.UsageError(f"Filters and pages are for the list, and not for {subcommand}.")
        return
    page = core.call(op.ListHistory(limit, cursor, wanted))
    empty = "History is empty." if wanted == EntryFilter() else "No entry passes the filters."
    listing.show_entries(page.entries, page.next, lines=lines, empty=empty)
    if not page.next:
        _warn_of_trouble()


def _warn_of_trouble() -> None:
    """A history that looks short may be short because its store was damaged."""
    from uniclip_actors.messages.operations.engine import QueryStatus

    for concern in core.call(QueryStatus()).concerns:
        if "history" in concern.casefold():
            core.warn(concern)


@history.command()
@click.argument("entry_id", metavar="ID", type=core.entry_id)
def show(entry_id: str) -> None:
    """Show an entry's formats, tags and origin."""
    from uniclip_actors.cli.devices import device_names

    detail = core.call(op.QueryEntry(entry_id))
    entry = detail.entry
    rows = [
        ("kind", entry.kind),
        ("copied", time.ctime(entry.at_ms / 1000)),
        ("on device", device_names().get(entry.device, entry.device)),
        ("pinned", "yes" if entry.pinned else "no"),
        ("tags", ", ".join(entry.tags)),
        *(("format", f"{mime}, {core.size(size)}") for mime, size in detail.formats.items()),
        *([("problem", _WHY_NOT[detail.problem])] if detail.problem else []),
        ("preview", entry.preview),
    ]
    core.show(detail, *(f"{name:<10} {value}" for name, value in rows))


@history.command()
def stats() -> None:
    """Count the entries, and the space that they take."""
    found = core.call(op.QueryHistoryStatistics(time.localtime().tm_gmtoff))
    tallies = [*found.kinds.items(), ("all", found.total)]
    core.show(
        found,
        *core.table(
            ["kind", "entries", "size"], [(k, t.entries, core.size(t.size)) for k, t in tallies]
        ),
        f"{found.pinned} pinned, and {found.binned} in the bin.",
        "On disk: " + ", ".join(f"{name} {core.size(size)}" for name, size in found.disk.items()),
    )


@history.command()
@click.argument("file", type=as_handle)
@click.option("--entry", type=core.entry_id, metavar="ID", help="Write only this entry's content.")
@click.option(
    "--type",
    "mime",
    type=content.mime_type,
    metavar="MIME",
    help="With --entry: the format to write.",
)
def export(file: str, entry: str | None, mime: str | None) -> None:
    """Write history to a new FILE as JSON Lines, unencrypted."""
    if mime and not entry:
        raise click.UsageError("--type needs --entry.")
    result = (
        core.call(op.ExportEntry(entry, file, mime)) if entry else core.call(op.ExportHistory(file))
    )
    if isinstance(result, Unavailable):
        raise core.Failed(_WHY_NOT[result])
    report_export(result, f"Wrote {counted(result.entries)}, unencrypted.")


def report_export(result: op.Exported, sentence: str) -> None:
    core.show(result, sentence)
    if result.unreadable:
        core.warn(f"Left out {counted(result.unreadable)} whose content is lost or damaged.")


@history.command()
@click.option("--all", "everything", is_flag=True, help="Pinned and tagged entries too.")
@core.yes_option
def clear(everything: bool, yes: bool) -> None:
    """Destroy history and the bin, except pinned and tagged entries."""
    from uniclip_actors.cli.bin import succeeded
    from uniclip_actors.messages.operations.bin import ClearHistory

    kept = "pinned and tagged entries included" if everything else "but for pins and tags"
    core.confirm(f"Destroy this device's history and its bin, {kept}?", yes)
    receipt = succeeded(core.call(ClearHistory(everything)))
    core.show(receipt, f"Destroyed {counted(receipt.entries)}.")


@history.command()
@core.yes_option
def retention(yes: bool) -> None:
    """Confirm retention settings that are waiting, because they would expire entries."""
    expired = core.call(op.ConfirmRetention(agreed_expiry({}, yes)))
    core.show(
        {"expired": expired}, f"The retention settings are in force; {counted(expired)} expired."
    )


def agreed_expiry(changes: Mapping[str, Any], yes: bool) -> int:
    """Gives how many entries the changed settings would expire, once the user accepts that."""
    if count := core.call(op.PreviewRetention(dict(changes))):
        core.confirm(f"This destroys {counted(count)}. Go ahead?", yes)
    return count


@history.command()
def upkeep() -> None:
    """Check history's files and apply retention now."""
    report = core.call(op.RunUpkeep())
    core.show(
        report,
        f"Expired: {report.expired}. Content missing: {report.lost}. Stray files: {report.strays}.",
    )


@click.command()
@click.argument("entry_id", metavar="ID", type=core.entry_id)
def pin(entry_id: str) -> None:
    """Keep an entry from expiring and from being cleared."""
    core.show(core.call(op.PinEntry(entry_id)), "Pinned.")


@click.command()
@click.argument("entry_id", metavar="ID", type=core.entry_id)
def unpin(entry_id: str) -> None:
    """Take an entry's pin away."""
    core.show(core.call(op.PinEntry(entry_id, pinned=False)), "Unpinned.")


@click.command()
@click.argument("entry_id", metavar="ID", type=core.entry_id)
@click.argument("names", metavar="TAG...", type=listing.as_tag, nargs=-1, required=True)
@click.option("--remove", is_flag=True, help="Take the tags off instead.")
def tag(entry_id: str, names: tuple[str, ...], remove: bool) -> None:
    """Tag an entry, which also keeps it from expiring."""
    if len(names) > TAGS_MAX:
        raise EngineError(op.INVALID_TAG)
    change = op.TagEntry(entry_id, remove=names) if remove else op.TagEntry(entry_id, add=names)
    entry = core.call(change)
    core.show(entry, f"Tags: {', '.join(entry.tags) or 'none'}.")


@click.group(invoke_without_command=True)
def tags() -> None:
    """List, rename or remove tags."""
    if click.get_current_context().invoked_subcommand is None:
        counts = core.call(op.ListTags())
        rows = [(count, name) for name, count in counts.items()]
        core.show(
            counts, *(core.table(["entries", "tag"], rows) if rows else ["There are no tags."])
        )


@tags.command()
@click.argument("old", type=listing.as_tag)
@click.argument("new", type=listing.as_tag)
def rename(old: str, new: str) -> None:
    """Rename a tag on every entry. If NEW exists, the two are merged."""
    count = core.call(op.RenameTag(old, new))
    core.show({"entries": count}, f"Renamed on {counted(count)}.")


@tags.command()
@click.argument("name", metavar="TAG", type=listing.as_tag)
@core.yes_option
def remove(name: str, yes: bool) -> None:
    """Take a tag off every entry."""
    core.confirm("Take this tag off every entry? They may then expire.", yes)
    count = core.call(op.RenameTag(name, None))
    core.show({"entries": count}, f"Removed from {counted(count)}.")
