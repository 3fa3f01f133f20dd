"""Choosing an entry by searching as you type."""

import os

import click

from uniclip_actors.cli import core, listing
from uniclip_actors.cli.clipboard import restore
from uniclip_actors.cli.search import TAKES_A_QUERY, join_query
from uniclip_actors.messages.entries import EntryFilter
from uniclip_actors.messages.operations.search import QuerySearchStatus


@click.command(context_settings=TAKES_A_QUERY)
@click.argument("words", metavar="[QUERY]", nargs=-1)
@listing.filter_options
@click.pass_context
def pick(context: click.Context, words: tuple[str, ...], wanted: EntryFilter) -> None:
    """Search as you type, and put the entry that you choose on the clipboard."""
    if not (core.interactive() and os.isatty(2)):
        raise core.Failed("This needs a terminal; for a menu, use `uniclip search --lines`.")
    from uniclip_actors.cli.picker import Picker

    query = join_query(words)
    core.call(QuerySearchStatus())  # A locked device says so here, and not on an empty screen.
    choice = Picker(core.engine(), query, wanted).run()
    if choice is None:
        raise click.Abort
    context.invoke(restore, entry=choice.entry_id, mode=choice.mode)
