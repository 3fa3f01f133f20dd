"""What the commands about entries share: their arguments, options and three forms of output."""

import os
import time
from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any

import click

from uniclip_actors.cli import core
from uniclip_actors.messages.entries import TAGS_MAX, Entry, EntryFilter
from uniclip_actors.messages.values import Kind

Command = Callable[..., None]

_UNITS_S = {"m": 60, "h": 3600, "d": 86_400, "w": 7 * 86_400}


def _moment_ms(text: str) -> int:
    from datetime import date, datetime, timedelta

    text = text.strip()
    try:
        if text[-1:] in _UNITS_S:
            return max(0, int((time.time() - float(text[:-1]) * _UNITS_S[text[-1]]) * 1000))
        if text in ("today", "yesterday"):
            text = str(date.today() - timedelta(days=text == "yesterday"))
        return max(0, int(datetime.fromisoformat(text).timestamp() * 1000))
    except (ValueError, OverflowError, OSError):
        raise ValueError("write it as 2h, 7d, yesterday, 2025-03-14 or 2025-03-14T09:30.") from None


def as_tag(text: str) -> str:
    if not 1 <= len(text.strip()) <= 64:
        raise ValueError("a tag has 1 to 64 characters.")
    return text.strip()


def _cursor(text: str) -> str:
    if not (text.isascii() and text.isdigit() and len(text) <= 18):
        raise ValueError("give the `next` of the page before.")
    return text


def filter_options(command: Command) -> Command:
    """Gives a command the history filters, which reach it as `wanted`."""
    kinds = click.Choice([kind.value for kind in Kind])

    @click.option("--kind", type=kinds, multiple=True, help="May be repeated.")
    @click.option("--device", multiple=True, help="Last copied there. May be repeated.")
    @click.option("--tag", type=as_tag, metavar="TAG", multiple=True, help="May be repeated.")
    @click.option("--all-tags", is_flag=True, help="With every --tag, and not just one of them.")
    @click.option("--pinned/--unpinned", default=None, help="Only these.")
    @click.option("--since", type=_moment_ms, metavar="WHEN", help="2h, 7d, today or 2025-03-14.")
    @click.option("--before", type=_moment_ms, metavar="WHEN", help="Written as for --since.")
    @wraps(command)
    def filtered(
        kind: tuple[str, ...],
        device: tuple[str, ...],
        tag: tuple[str, ...],
        all_tags: bool,
        pinned: bool | None,
        since: int | None,
        before: int | None,
        **others: Any,
    ) -> None:
        if len(tag) > TAGS_MAX:
            raise click.BadParameter(f"give at most {TAGS_MAX}.", param_hint="--tag")
        if device:
            from uniclip_actors.cli.devices import resolve_device

            device = tuple(map(resolve_device, device))
        chosen = tuple(each for each in Kind if each in kind)
        command(wanted=EntryFilter(chosen, device, tag, pinned, since, before, all_tags), **others)

    return filtered


def page_options(command: Command) -> Command:
    """Gives a command `limit`, `cursor` and `lines`."""
    for option in (
        click.option("--lines", is_flag=True, help="Print ID, a tab and the text, for a menu."),
        click.option("--cursor", type=_cursor, metavar="NEXT", help="Go on from an earlier page."),
        click.option("--limit", type=click.IntRange(1, 1000), default=20, show_default=True),
    ):
        command = option(command)
    return command


def counted(count: int) -> str:
    return "1 entry" if count == 1 else f"{count:,} entries"


def one_line(text: str) -> str:
    return core.safe(" ".join(text.split()))


def age(at_ms: int) -> str:
    """Short enough for a column."""
    elapsed_s = time.time() - at_ms / 1000
    if not -60 < elapsed_s < _UNITS_S["w"]:
        return time.strftime("%Y-%m-%d", time.localtime(at_ms / 1000))
    whole = [
        f"{elapsed_s // size:.0f}{unit}" for unit, size in _UNITS_S.items() if elapsed_s >= size
    ]
    return f"{whole[-1]} ago" if whole else "now"


def show_entries(
    entries: Sequence[Entry],
    next_cursor: str | None,
    *,
    lines: bool,
    empty: str,
    texts: Sequence[str] | None = None,
    highlight: Callable[[str], str] = str,
) -> None:
    """`texts` stand in for the previews. `highlight` styles one, for a terminal only."""
    if core.wants_json():
        core.show({"entries": list(entries), "next": next_cursor})
        return
    shown = zip(entries, map(one_line, texts or [each.preview for each in entries]), strict=True)
    if lines:
        core.write("".join(f"{each.id}\t{text}\n" for each, text in shown).encode())
    elif not entries:
        core.warn(empty)
    else:
        rows = [(each.id, age(each.at_ms), _kind(each), text) for each, text in shown]
        heading, *table = core.table(["id", "when", "kind", "text"], rows)
        if os.isatty(1):
            at = heading.index("TEXT")
            table = [line[:at] + highlight(line[at:]) for line in table]
        click.echo("\n".join([heading, *table]))
        if next_cursor:
            core.warn(f"There are more: add --cursor {next_cursor}, or a larger --limit.")


def _kind(entry: Entry) -> str:
    return f"{entry.kind}, pinned" if entry.pinned else entry.kind
