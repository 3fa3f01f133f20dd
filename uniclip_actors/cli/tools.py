"""Commands for programs and for looking inside."""

import os
import time

import click
import msgspec

from uniclip_actors.cli import core
from uniclip_actors.messages.events.engine import OperationFinished


@click.command()
def watch() -> None:
    """Print events as they come, until interrupted. They hold no content."""
    events = core.engine().events()
    if not core.wants_json() or core.interactive():
        core.warn("Watching. Ctrl-C ends it.")
    for event in events:
        if isinstance(event, OperationFinished) and not core.wants_json() and not event.failure:
            continue
        name, fields = type(event).__name__, core.plain(event)
        details = (f"{key}={msgspec.json.encode(fields[key]).decode()}" for key in fields)
        core.show({"type": name, **fields}, " ".join([time.strftime("%H:%M:%S"), name, *details]))
    raise core.Failed("The daemon has stopped.")


@click.command()
@click.option("--once", is_flag=True, help="Print the actor tree and return.")
def console(once: bool) -> None:
    """Show the actors, their messages and the links, live."""
    inspect = core.engine().inspect
    if core.wants_json():
        core.show(inspect().tree)
    elif once or not (core.interactive() and os.isatty(1)):
        from uniclip_actors.console import print_tree

        print_tree(inspect())
    else:
        from uniclip_actors.console import open_console

        open_console(inspect)


@click.command()
@click.option("--typescript", is_flag=True, help="Print TypeScript types instead.")
def schema(typescript: bool) -> None:
    """Print the JSON Schema of every operation, result and event."""
    from uniclip_actors.hosts.schema import json_schema, typescript_types

    if typescript:
        core.write(typescript_types().encode())
    else:
        core.write(msgspec.json.format(msgspec.json.encode(json_schema())) + b"\n")


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def completion(context: click.Context, shell: str) -> None:
    """Print a script that makes Tab complete commands.

    \b
    bash, zsh:  eval "$(uniclip completion bash)"
    fish:       uniclip completion fish | source
    """
    from click.shell_completion import get_completion_class

    completer = get_completion_class(shell)
    assert completer
    script = completer(context.find_root().command, {}, "uniclip", "_UNICLIP_COMPLETE").source()
    core.write(script.encode())
