"""The root command: global options, lazy loading, and how every failure is told."""

import os
import sys
from importlib import import_module

import click

from uniclip_actors.cli import COMMANDS, core
from uniclip_actors.messages.errors import EngineError
from uniclip_actors.version import VERSION

_LOCATIONS = {name: place for section in COMMANDS.values() for name, place in section.items()}


def _global_options(*, hidden: bool) -> list[click.Parameter]:
    def remember(context: click.Context, option: click.Parameter, value: object) -> None:
        if value == "":  # As from an unset shell variable. It must not mean the real profile.
            raise click.BadParameter("it is empty.")
        if value:
            context.meta[str(option.name)] = value

    def option(name: str, help: str, metavar: str | None = None) -> click.Option:
        return click.Option(
            [name],
            help=help,
            metavar=metavar,
            is_flag=metavar is None,
            hidden=hidden,
            expose_value=False,
            callback=remember,
        )

    return [
        option("--home", "Keep this device in one folder, and use no keyring.", "DIR"),
        option("--json", "Print one JSON value, for programs."),
    ]


def _accept_global_options(command: click.Command) -> None:
    """People type `uniclip status --json` as often as `uniclip --json status`."""
    if not any("--json" in parameter.opts for parameter in command.params):
        command.params += _global_options(hidden=True)
    if isinstance(command, click.Group):
        for subcommand in command.commands.values():
            _accept_global_options(subcommand)


class _Root(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_LOCATIONS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _LOCATIONS:
            return None
        module, function = _LOCATIONS[cmd_name].split(":")
        command: click.Command = getattr(import_module(f"uniclip_actors.cli.{module}"), function)
        _accept_global_options(command)
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] not in _LOCATIONS and not ctx.resilient_parsing:
            from difflib import get_close_matches

            near = get_close_matches(args[0], _LOCATIONS, 1)
            ctx.fail(
                f"No such command {args[0]!r}." + (f" Did you mean {near[0]!r}?" if near else "")
            )
        return super().resolve_command(ctx, args)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, _LOCATIONS))
        for title, names in COMMANDS.items():
            with formatter.section(title):
                for name in names:
                    if command := self.get_command(ctx, name):
                        summary = command.get_short_help_str(limit=200)
                        formatter.write_dl([(name.ljust(width), summary)])

    def invoke(self, ctx: click.Context) -> None:
        super().invoke(ctx)
        core.finish_json()


@click.group(
    "uniclip",
    cls=_Root,
    params=_global_options(hidden=False),
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(VERSION, message="uniclip %(version)s")
def root() -> None:
    """Copy on one device and paste on another, end-to-end encrypted and peer to peer."""


def run() -> int:
    """Gives the exit status: 0 done, 1 failed, 2 wrong usage, 130 interrupted."""
    if sys.stdout is not None:
        sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]
    try:
        # Click ends quietly, with status 1, when the reader of the output has gone.
        status = root.main(prog_name="uniclip", standalone_mode=False, windows_expand_args=False)
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        return 2
    except click.UsageError as error:
        path = error.ctx.command_path if error.ctx else "uniclip"
        _complain(f"{' '.join(error.format_message().split())}\nTry `{path} --help`.")
        return 2
    except click.Abort:
        return 130
    except Exception as error:
        _complain(_explain(error))
        _drop_unwritten_output()
        return 1
    return int(status or 0)


def _explain(error: Exception) -> str:
    match error:
        case click.ClickException():
            return error.format_message()
        case EngineError():
            return error.failure.advice
        case UnicodeError():
            return "An argument or the input is not valid UTF-8; retype it or convert it."
        case OverflowError():
            return "A number is too large; give a smaller one."
        case OSError(strerror=str(reason)):
            return f"{reason}: {os.fsdecode(error.filename)}" if error.filename else f"{reason}."
        case _:
            from uniclip_actors.runtime.log import describe

            return (
                f"This is a fault in UniClip; please report it with this line.\n{describe(error)}"
            )


def _drop_unwritten_output() -> None:
    """On exit Python would try a failed write again, and complain in its own words."""
    try:
        click.echo(nl=False)
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)


def _complain(text: str) -> None:
    click.echo(f"uniclip: {core.safe(text, lines=True)}", err=True)
