"""Choosing an entry by searching as you type."""

import os

import click

from uniclip_actors.cli import board, core, listing
from uniclip_actors.cli.clipboard import restore
from uniclip_actors.cli.search import TAKES_A_QUERY, content_options, join_query
from uniclip_actors.messages.entries import EntryFilter
from uniclip_actors.messages.operations.clipboard import RestoreMode
from uniclip_actors.messages.operations.search import (
    ContentFilter,
    QuerySearchStatus,
    SearchHistory,
)


@click.command(context_settings=TAKES_A_QUERY)
@click.argument("words", metavar="[QUERY]", nargs=-1)
@listing.filter_options
@content_options
@click.pass_context
def pick(
    context: click.Context, words: tuple[str, ...], wanted: EntryFilter, content: ContentFilter
) -> None:
    """Search as you type, and put what you choose on the clipboard."""
    if not (core.interactive() and os.isatty(2)):
        raise core.Failed("This needs a terminal; for a menu, use `uniclip search --lines`.")
    from uniclip_actors.cli.picker import Picker

    search = SearchHistory(join_query(words), filter=wanted, content=content)
    core.call(QuerySearchStatus())  # A locked device says so here, and not on an empty screen.
    choice = Picker(core.engine(), search).run()
    if choice is None:
        raise click.Abort
    if isinstance(chosen := choice.chosen, str):
        context.invoke(restore, entry=chosen, mode=choice.mode)
    else:
        plain = choice.mode is RestoreMode.PLAIN_TEXT
        context.invoke(board.copy, board_name=chosen.board, snippet=chosen.name, plain=plain)
