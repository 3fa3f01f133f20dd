"""What every command shares: reaching the daemon, printing, and asking.

`copy`, `paste` and `search` import this module, so anything heavy is imported where it is used.
"""

import os
import re
import sys
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

import click
import msgspec

from uniclip_actors.messages.base import Event, Operation
from uniclip_actors.messages.errors import EngineError
from uniclip_actors.messages.socket import NO_DAEMON
from uniclip_actors.runtime.client import Client
from uniclip_actors.runtime.folders import Folders
from uniclip_actors.version import VERSION

if TYPE_CHECKING:
    from uniclip_actors.runtime.facade import Facade

R = TypeVar("R")

PASSPHRASE_VARIABLE = "UNICLIP_PASSPHRASE"

Failed = click.ClickException
"""Raise it with a sentence or two: they go to standard error, and the exit status is 1."""

yes_option = click.option("--yes", "-y", is_flag=True, help="Do not ask first.")

_UNSAFE = dict.fromkeys(
    [
        *range(0x20),
        *range(0x7F, 0xA0),
        *range(0x2028, 0x202F),  # Line breaks, and overrides of the direction of writing.
        *range(0x2066, 0x206A),
        *range(0xD800, 0xE000),  # Bytes that were not text.
    ],
    "\N{REPLACEMENT CHARACTER}",
)
_ON_ONE_LINE = _UNSAFE | str.maketrans({"\n": " ", "\t": " ", "\r": ""})
_ON_LINES = _UNSAFE | str.maketrans({"\n": "\n", "\t": "\t", "\r": ""})


def folders() -> Folders:
    return Folders.find(click.get_current_context().meta.get("home"))


def running_daemon() -> Client | None:
    """Connects to a daemon of any version, and never starts one."""
    try:
        client = Client(folders().socket)
    except EngineError as error:
        if error.failure != NO_DAEMON:
            raise
        return None
    return click.get_current_context().find_root().with_resource(client)


def daemon(*, unlock: bool = True) -> Client:
    """Connects to the daemon, which is started if it is absent or outdated.

    A new daemon is unlocked with `UNICLIP_PASSPHRASE`, unless `unlock` is false.
    """
    context = click.get_current_context()
    if "daemon" not in context.meta:
        client = running_daemon()
        if client is None or client.welcome.version != VERSION:
            from uniclip_actors.hosts.daemon.launch import launch

            passphrase = given_passphrase() if unlock else None
            client = launch(folders(), replacing=client, passphrase=passphrase)
        context.meta["daemon"] = client
    connected: Client = context.meta["daemon"]
    return connected


def call(
    operation: Operation[R],
    *,
    deadline_s: float | None = None,
    on_event: Callable[[Event], None] | None = None,
) -> R:
    """Runs an operation in the daemon. Its failure ends the command, and Ctrl-C cancels it."""
    return daemon().execute(operation, deadline_s=deadline_s, on_event=on_event)


def engine() -> "Facade":
    """The whole facade, for a command that has several things going at once."""
    from uniclip_actors.runtime.remote import RemoteEngine

    daemon()
    return click.get_current_context().with_resource(RemoteEngine(Client(folders().socket)))


def wants_json() -> bool:
    return bool(click.get_current_context().meta.get("json"))


def show(value: object, *lines: str) -> None:
    """Prints `value` under `--json`, and otherwise the lines, made safe for a terminal."""
    if wants_json():
        data = msgspec.json.encode(plain(value))
        if os.isatty(1):  # JSON escapes only the ASCII controls, and a terminal obeys others too.
            data = data.decode().translate({code: f"\\u{code:04x}" for code in _UNSAFE}).encode()
        write(data + b"\n")
    else:
        say(*lines)


def say(*lines: str) -> None:
    """Prints for people only."""
    if lines and not wants_json():
        click.echo("\n".join(safe(line) for line in lines))


def warn(line: str) -> None:
    click.echo(safe(line), err=True)


def write(data: bytes) -> None:
    """Writes bytes to standard output exactly."""
    click.get_current_context().meta["written"] = True
    click.echo(data, nl=False)


def write_content(data: bytes, *, is_text: bool = True) -> None:
    """Writes a clip byte for byte, except to a terminal, which would obey its escape codes."""
    if not (sys.stdout and sys.stdout.isatty()):
        write(data)
    elif is_text:
        text = safe(data.decode(errors="replace"), lines=True)
        write(f"{text.removesuffix(chr(10))}\n".encode())
    else:
        raise Failed("This is not text, and would garble the terminal; redirect it to a file.")


def finish_json() -> None:
    """Gives a command that has nothing to say its one JSON value."""
    if wants_json() and "written" not in click.get_current_context().meta:
        write(b"{}\n")


def plain(value: object) -> Any:
    """Turns messages into dictionaries of all their fields, those at their defaults included."""
    match value:
        case msgspec.Struct():
            return plain(msgspec.structs.asdict(value))
        case dict():
            return {key: plain(each) for key, each in value.items()}
        case list() | tuple():
            return [plain(each) for each in value]
        case _:
            return value


def safe(text: str, *, lines: bool = False) -> str:
    """Makes anyone's text inert in a terminal, and unless `lines`, one line."""
    return text.translate(_ON_LINES if lines else _ON_ONE_LINE)


def table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> list[str]:
    """Gives aligned lines for `show`. On a terminal, the last column is cut to fit."""
    cells = [
        [safe("" if cell is None else str(cell)) for cell in row]
        for row in ([heading.upper() for heading in headings], *rows)
    ]
    widths = [max(map(_width, column)) for column in zip(*cells, strict=True)]
    room = os.get_terminal_size(1).columns if os.isatty(1) else 0
    lines = []
    for *first, last in cells:
        padded = [cell + " " * (widths[at] - _width(cell)) for at, cell in enumerate(first)]
        if room:
            last = _cut(last, max(20, room - sum(widths[:-1]) - 2 * len(first)))
        lines.append("  ".join([*padded, last]).rstrip())
    return lines


def size(count: float) -> str:
    for unit in ("B", "KiB", "MiB", "GiB"):
        if count < 1024:
            return f"{count:.0f} B" if unit == "B" else f"{count:.1f} {unit}"
        count /= 1024
    return f"{count:.1f} TiB"


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    from unicodedata import combining, east_asian_width

    return sum(0 if combining(each) else 1 + (east_asian_width(each) in "WF") for each in text)


def _cut(text: str, width: int) -> str:
    if _width(text) <= width:
        return text
    text = text[: width - 1]
    while _width(text) >= width:
        text = text[:-1]
    return f"{text}…"


def interactive() -> bool:
    return bool(sys.stdin and sys.stdin.isatty())


def confirm(question: str, yes: bool) -> None:
    """Returns only if the user agrees, here or by `yes_option`."""
    if yes:
        return
    if not interactive():
        raise Failed(f"{safe(question)}\nThere is no terminal to ask on; add --yes to go ahead.")
    if not click.confirm(safe(question), err=True):
        raise Failed("Nothing was changed.")


def given_passphrase(variable: str = PASSPHRASE_VARIABLE) -> str | None:
    """A variable that was read from a file may have a byte-order mark and blank lines after it."""
    given = os.environ.get(variable, "").removeprefix("\ufeff")
    return _checked(re.sub(r"[\r\n]\s*\Z", "", given)) or None


def passphrase(
    prompt: str = "Passphrase", *, new: bool = False, variable: str = PASSPHRASE_VARIABLE
) -> str:
    """From the environment or a prompt, which asks twice for a `new` one."""
    if given := given_passphrase(variable):
        return given
    if not interactive():
        raise Failed(f"There is no terminal to ask for a passphrase on; set {variable}.")
    return _checked(click.prompt(prompt, hide_input=True, confirmation_prompt=new, err=True))


def _checked(passphrase: str) -> str:
    if len(passphrase.encode().decode()) > 1024:  # Encoding refuses bytes that were not text.
        raise Failed("A passphrase has at most 1,024 characters.")
    return passphrase


def device_name(given: str | None) -> str:
    """Checks a `--name`, which defaults to this machine's."""
    if given is None:
        import socket

        return socket.gethostname().partition(".")[0][:64] or "device"
    if not 1 <= len(given.strip()) <= 64:
        raise click.BadParameter("a device's name has 1 to 64 characters.")
    return given.strip()


def entry_id(text: str) -> str:
    """An argument's `type`. An id that was pasted may have spaces around it."""
    if not (1 <= len(text.strip()) <= 64 and text.isascii()):
        raise ValueError("give an id from `uniclip history`.")
    return text.strip().lower()


def host_and_port(text: str) -> tuple[str, int]:
    """An option's `type`, for `HOST:PORT` and `[IPV6]:PORT`."""
    host, _, port = text.strip().rpartition(":")
    if not (host and port.isascii() and port.isdigit() and len(port) <= 5 and int(port) <= 65535):
        raise ValueError("write it as HOST:PORT, such as 192.168.1.20:42715.")
    return host.removeprefix("[").removesuffix("]"), int(port)
