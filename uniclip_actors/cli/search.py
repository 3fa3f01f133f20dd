"""Searching history, and looking after the index."""

import os
from functools import wraps
from typing import Any

import click

from uniclip_actors.cli import core, listing
from uniclip_actors.messages.base import Event
from uniclip_actors.messages.entries import EntryFilter
from uniclip_actors.messages.events.search import SearchIndexProgress
from uniclip_actors.messages.operations.search import (
    EXTENSION_CHARACTERS_MAX,
    EXTENSIONS_MAX,
    QUERY_CHARACTERS_MAX,
    ContentFilter,
    CountMatches,
    Hit,
    QuerySearchStatus,
    RebuildSearchIndex,
    SearchHistory,
    SearchStatus,
    Trait,
)
from uniclip_actors.messages.operations.workspace import FindSnippets

TAKES_A_QUERY = {"ignore_unknown_options": True, "help_option_names": ["--help"]}
"""So that `-draft` and `-hello` reach the query."""

_LEAD_CHARACTERS = 16


def content_options(command: listing.Command) -> listing.Command:
    """Gives a command the filters that only the index can apply, which reach it as `content`."""
    choices = click.Choice([trait.value for trait in Trait])

    @click.option("--is", "traits", type=choices, multiple=True, help="May be repeated.")
    @click.option("--ext", metavar="EXT", multiple=True, help="With such a file: pdf, or jpg,png.")
    @wraps(command)
    def filtered(traits: tuple[str, ...], ext: tuple[str, ...], **others: Any) -> None:
        extensions = tuple(each.strip() for listed in ext for each in listed.split(","))
        fit = all(1 <= len(each) <= EXTENSION_CHARACTERS_MAX for each in extensions)
        if not fit or len(extensions) > EXTENSIONS_MAX:
            raise click.BadParameter(
                f"give up to {EXTENSIONS_MAX}, of 1 to {EXTENSION_CHARACTERS_MAX} characters.",
                param_hint="--ext",
            )
        chosen = tuple(each for each in Trait if each in traits)
        command(content=ContentFilter(chosen, extensions), **others)

    return filtered


def is_filtered(search: SearchHistory) -> bool:
    """Filters are history's, so such a search lists no snippets."""
    return search.filter != EntryFilter() or search.content != ContentFilter()


@click.command(context_settings=TAKES_A_QUERY)
@click.argument("words", metavar="QUERY", nargs=-1)
@listing.page_options
@click.option("--count", is_flag=True, help="Print only how many entries match.")
@click.option("--status", is_flag=True, help="Show the state of the index instead.")
@click.option("--rebuild", is_flag=True, help="Make the index again instead.")
@listing.filter_options
@content_options
def search(
    words: tuple[str, ...],
    wanted: EntryFilter,
    content: ContentFilter,
    limit: int,
    cursor: str | None,
    lines: bool,
    count: bool,
    status: bool,
    rebuild: bool,
) -> None:
    """Find snippets and entries by any part of their text, newest first.

    Every word must occur, whatever its case or accents. A query may also hold '"a phrase"',
    this OR that, and -unwanted. Put -- before a query that looks like an option.
    """
    if status or rebuild:
        if words:
            raise click.UsageError("--status and --rebuild take no query.")
        operation = RebuildSearchIndex() if rebuild else QuerySearchStatus()
        _show_status(core.call(operation, on_event=_show_progress if rebuild else None))
        return
    query = join_query(words)
    watcher = _show_progress if os.isatty(2) else None
    if count:
        total = core.call(CountMatches(query, wanted, content), on_event=watcher)
        core.show({"entries": total}, str(total))
        return
    asked = SearchHistory(query, limit, cursor, wanted, content)
    if not words and not is_filtered(asked):
        raise click.UsageError("Give a query or a filter.")
    page = core.call(asked, on_event=watcher)
    # Pages are history's, and every line of `--lines` is an entry that can be restored.
    with_snippets = query and not (is_filtered(asked) or cursor or lines)
    snippets = core.call(FindSnippets(query, limit)) if with_snippets else ()
    if core.wants_json():
        core.show({"entries": page.entries, "next": page.next, "snippets": snippets})
        return
    if snippets:
        rows = [(each.board, each.name, listing.one_line(each.preview)) for each in snippets]
        core.say(*core.table(["board", "snippet", "text"], rows))
        if not page.entries:
            return
        core.say("")
    listing.show_entries(
        page.entries,
        page.next,
        lines=lines,
        empty=f"Nothing matches {query}" if query else "Nothing matches.",
        texts=[near_match(hit) for hit in page.entries],
        highlight=lambda text: _highlighted(text, query),
    )


def join_query(words: tuple[str, ...]) -> str:
    query = " ".join(words)
    if len(query) > QUERY_CHARACTERS_MAX:
        raise click.UsageError(f"A query holds at most {QUERY_CHARACTERS_MAX} characters.")
    return query


def near_match(hit: Hit, room: int = 50) -> str:
    """The excerpt, from a little before its first match if that would lie past `room`."""
    first, end = hit.highlights[0] if hit.highlights else (0, 0)
    if not hit.offset and (end <= room or first <= _LEAD_CHARACTERS):
        return hit.excerpt
    start = max(0, first - _LEAD_CHARACTERS)
    word = hit.excerpt.find(" ", start, first - 1) + 1
    return "…" + hit.excerpt[word or start :].lstrip()


def _highlighted(text: str, query: str) -> str:
    from uniclip_actors.matching import Query

    for start, end in reversed(Query(query).highlights(text)):
        text = text[:start] + click.style(text[start:end], fg="yellow", bold=True) + text[end:]
    return text


def _show_progress(event: Event) -> None:
    if isinstance(event, SearchIndexProgress) and os.isatty(2):
        line = f"Rebuilding the index: {event.percent}%" if event.percent < 100 else ""
        click.echo(f"\r\x1b[K{line}", nl=False, err=True)


def _show_status(status: SearchStatus) -> None:
    state = "ready"
    if status.rebuilding:
        state = f"being rebuilt ({status.rebuilding}), {status.percent}% done"
    core.show(
        status,
        f"The index is {state}.",
        f"Entries: {status.entries:,}",
        f"Size:    {core.size(status.size)}",
        f"Rebuilt: {listing.age(status.rebuilt_at_ms) if status.rebuilt_at_ms else 'never'}",
    )
