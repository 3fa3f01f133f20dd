"""Reading and changing settings, and pausing capture."""

import math
import re
import time
from difflib import get_close_matches
from typing import Any

import click
import msgspec

from uniclip_actors.cli import core
from uniclip_actors.cli.history import agreed_expiry
from uniclip_actors.messages.errors import EngineError
from uniclip_actors.messages.operations.history import ConfirmRetention
from uniclip_actors.messages.operations.space import INVALID_SETTING, QuerySettings, UpdateSettings

_PAUSED_UNTIL = "capture.paused_until_ms"
_FOR_EVER_MS = (1 << 53) - 1
_UNITS_S = {"s": 1, "m": 60, "": 60, "h": 3600, "d": 86400}
_SIZE_UNITS = {"_bytes": 1, "_mib": 1 << 20}
_SWITCHES = {"true": True, "on": True, "yes": True, "false": False, "off": False, "no": False}


@click.group(invoke_without_command=True)
@click.pass_context
def settings(context: click.Context) -> None:
    """Show or change settings. They take effect at once."""
    if context.invoked_subcommand is None:
        context.invoke(get)


@settings.command()
@click.argument("key", required=False)
def get(key: str | None) -> None:
    """Show one setting, one section such as `sync`, or all."""
    every = core.call(QuerySettings())
    if key in every:
        core.show(every[key], _as_text(every[key]))
        return
    chosen = {name: every[name] for name in every if key is None or name.startswith(f"{key}.")}
    if not chosen:
        raise _unknown(str(key), every)
    core.show(chosen, *core.table(["key", "value"], [(k, _as_text(v)) for k, v in chosen.items()]))


@settings.command("set", context_settings={"ignore_unknown_options": True})
@click.argument("key")
@click.argument("value")
@core.yes_option
def set_(key: str, value: str, yes: bool) -> None:
    """Change a setting.

    VALUE is a word, a number, a size such as 2GiB, on or off, a list with commas, none, or JSON.
    """
    every = core.call(QuerySettings())
    if key not in every:
        raise _unknown(key, every)
    changes, is_retention = {key: _parse(key, value, every[key])}, key.startswith("history.")
    try:
        expiring = agreed_expiry(changes, yes) if is_retention else 0
        changed = core.call(UpdateSettings(changes))[key]
    except EngineError as error:
        if error.failure != INVALID_SETTING:
            raise
        raise core.Failed(f"{key} takes {_described(key)}; nothing was changed.") from None
    if expiring:
        core.call(ConfirmRetention(expiring))
    core.show({key: changed}, f"{key} is {_as_text(changed) or 'none'}.")


def _duration_s(text: str) -> int:
    if not (match := re.fullmatch(r"([0-9]{1,6}) ?([smhd]?)", text.strip().lower())):
        raise ValueError("write it as 30s, 15m, 2h or 1d.")
    return int(match[1]) * _UNITS_S[match[2]]


@click.command()
@click.argument("duration", type=_duration_s, required=False)
def pause(duration: int | None) -> None:
    """Stop capturing copies, for a DURATION such as 15m, or until `resume`."""
    until_ms = _FOR_EVER_MS if duration is None else int((time.time() + duration) * 1000)
    core.call(UpdateSettings({_PAUSED_UNTIL: until_ms}))
    end = "`uniclip resume`" if duration is None else time.ctime(until_ms / 1000)
    core.show({"paused_until_ms": until_ms}, f"Copies are neither stored nor sent until {end}.")


@click.command()
def resume() -> None:
    """Capture copies again."""
    core.call(UpdateSettings({_PAUSED_UNTIL: 0}))
    core.say("Copies are captured again.")


def _parse(key: str, text: str, current: object) -> Any:
    """The current value says how to read the new one. The engine checks it."""
    word = text.removeprefix("\ufeff").strip()
    nothing = word.lower() in ("null", "none")
    if isinstance(current, bool):
        return _SWITCHES.get(word.lower(), word)
    if isinstance(current, list | tuple) and not re.search(r'[\["]', word):
        return [] if nothing else list(filter(None, map(str.strip, re.split("[,\r\n]", word))))
    if isinstance(current, str):
        return "" if nothing else word
    unit = next((size for name, size in _SIZE_UNITS.items() if name in key), None)
    if unit and (size := re.fullmatch(r"([0-9]{1,18}\.?[0-9]*) ?([kmgt])(i?)b", word.lower())):
        scale = (1024 if size[3] else 1000) ** ("kmgt".index(size[2]) + 1)
        return math.ceil(float(size[1]) * scale / unit)  # Rounded to 0, it would be no limit.
    try:
        return None if nothing else msgspec.json.decode(word)
    except (msgspec.DecodeError, RecursionError):
        return word or None


def _described(key: str) -> str:
    from msgspec import inspect

    from uniclip_actors.messages.settings import Settings

    shape = inspect.type_info(Settings)
    for name in key.split("."):
        if isinstance(shape, inspect.StructType):
            (shape,) = (each.type for each in shape.fields if each.name == name)
    match shape:
        case inspect.BoolType():
            return "on or off"
        case inspect.LiteralType(values=values):
            return " or ".join(map(str, values))
        case inspect.IntType(ge=int(least), le=most):
            return f"a whole number from {least}" + (f" to {most}" if most else "")
        case inspect.IntType():
            return "a whole number"
        case inspect.StrType():
            return "a URL that starts with https:// or http://, or none"
        case _:
            return "a list with commas, a JSON list, or none"


def _as_text(value: object) -> str:
    return value if isinstance(value, str) else msgspec.json.encode(value).decode()


def _unknown(key: str, every: dict[str, Any]) -> Exception:
    near = get_close_matches(key, every, 1)
    hint = f"did you mean {near[0]}?" if near else "`uniclip settings` lists them."
    return core.Failed(f"There is no setting {core.safe(key)}; {hint}")
