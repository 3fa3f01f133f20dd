"""The devices of the space, and the decisions that removals and splits ask for."""

import textwrap
import unicodedata
from collections.abc import Iterator

import click

from uniclip_actors.cli import core
from uniclip_actors.messages.errors import EngineError
from uniclip_actors.messages.operations import membership as op
from uniclip_actors.messages.values import Kind

_SHORT_ID = 8
_PREFIX_MIN = 4
_FAILED = {
    op.ChoiceOutcome.STATE_CHANGED: "That choice is no longer open, or was answered the other "
    "way; see `uniclip choices`.",
    op.ChoiceOutcome.PAIR_AGAIN: "That group does not include this device. Run `uniclip invite` "
    "on one of its devices, and `uniclip join` here.",
}


def resolve_device(name_or_id: str) -> str:
    """The id of the device with that name, that id, or that start of an id."""
    return _find(core.call(op.ListDevices()), name_or_id).id


def device_names() -> dict[str, str]:
    """By id."""
    return {each.id: each.name for each in core.call(op.ListDevices())}


@click.group(invoke_without_command=True)
@click.pass_context
def devices(context: click.Context) -> None:
    """List the devices of this space, or change one."""
    if context.invoked_subcommand:
        return
    found = core.call(op.ListDevices())
    rows = (
        (each.id[:_SHORT_ID], each.name, _state(each), each.membership, each.relation, each.path)
        for each in found
    )
    core.show(found, *core.table(["id", "name", "state", "membership", "relation", "path"], rows))
    if len(found) == 1:
        core.say("", "Add another with `uniclip invite`.")


@devices.command()
@click.argument("device")
@click.argument("address", metavar="HOST:PORT")
def address(device: str, address: str) -> None:
    """Also dial DEVICE at this address, which may be a host name or a tunnel. `none` removes it."""
    from uniclip_actors.messages.operations.network import BAD_ADDRESS, SetDeviceAddress

    if not 3 <= len(address) <= 262:
        raise core.Failed(BAD_ADDRESS.advice)
    wanted = None if address == "none" else address
    core.call(SetDeviceAddress(resolve_device(device), wanted))
    core.say("The address is set." if wanted else "The address is removed.")


@devices.command()
@click.argument("device")
@core.yes_option
def remove(device: str, yes: bool) -> None:
    """Remove a device, by name or id. It cannot read anything copied from then on."""
    found = core.call(op.ListDevices())
    target = _find(found, device)
    if target.local:
        raise EngineError(op.CANNOT_REMOVE_SELF)
    core.confirm(f"Remove {target.name}? It can come back only by pairing again.", yes)
    removed = core.call(op.RemoveDevice(target.id))
    lines = [f"Removed {target.name}."]
    if undecided := [each.name for each in found if each.id in removed.undecided]:
        lines.append(
            f"Yet to decide: {', '.join(undecided)}. Run `uniclip choices` there; "
            "until a device accepts, it does not sync with this one."
        )
    lines.append(
        f"{target.name} still has its history, and knows the passphrase and any server tokens. "
        "If it was lost, run `uniclip passphrase` on each device and replace the tokens."
    )
    core.show(removed, *lines)


@devices.command()
@click.argument("name")
def rename(name: str) -> None:
    """Rename this device."""
    name = core.device_name(name)
    core.call(op.RenameDevice(name))
    core.say(f"This device is now called {name}.")


def _kinds(text: str) -> tuple[Kind, ...]:
    words = text.lower().replace("-", "_").replace(",", " ").split()
    if words in (["all"], ["none"]):
        return tuple(Kind) if words == ["all"] else ()
    if not words or not set(words) <= set(Kind):
        raise ValueError(f"write all, none, or some of {','.join(Kind)}.")
    return tuple(kind for kind in Kind if kind in words)


@devices.command()
@click.argument("device")
@click.option("--send", type=_kinds, metavar="KINDS", help="What this device sends to it.")
@click.option("--receive", type=_kinds, metavar="KINDS", help="What this device takes from it.")
def preferences(
    device: str, send: tuple[Kind, ...] | None, receive: tuple[Kind, ...] | None
) -> None:
    """Show or set what is exchanged with a device.

    KINDS is all, none, or some of text,rich_text,image,file,other.
    """
    from uniclip_actors.messages.operations.space import SetMemberPreferences

    now = core.call(SetMemberPreferences(resolve_device(device), send, receive))
    core.show(
        now,
        f"Send:    {', '.join(now.send) or 'none'}",
        f"Receive: {', '.join(now.receive) or 'none'}",
    )


@click.command()
@click.option("--all", "kept", is_flag=True, help="Also list splits that were already answered.")
def choices(kept: bool) -> None:
    """List the removals and splits that wait for your decision."""
    found = core.call(op.QueryDeviceGroupChoices(kept)).choices
    lines = [line for choice in found for line in _explained(choice)]
    core.show(found, *(lines[:-1] or ["Nothing waits for a decision."]))


@click.command()
@click.argument("id")
@click.argument("option", type=click.Choice([option.value for option in op.ChoiceOption]))
@click.option("--again", is_flag=True, help="Change your answer to a split.")
@core.yes_option
def choose(id: str, option: str, again: bool, yes: bool) -> None:
    """Answer one of `uniclip choices`."""
    answer, typed = op.ChoiceOption(option), id.strip().lower()
    listed = core.call(op.QueryDeviceGroupChoices(kept=again))
    matching = [choice for choice in listed.choices if _starts(choice.id, typed)]
    if len(matching) > 1 or not _PREFIX_MIN <= len(typed) <= 64:
        raise core.Failed("Give the id that `uniclip choices` shows.")
    if matching and answer not in matching[0].options:
        raise core.Failed(f"The options for that choice are {' and '.join(matching[0].options)}.")
    full_id, revision = (matching[0].id, listed.revision) if matching else (typed, None)
    outcome = core.call(op.ChooseDeviceGroup(full_id, answer, revision))
    if outcome is op.ChoiceOutcome.CONFIRMATION_NEEDED:
        core.confirm("This removes this very device from the space. Go ahead?", yes)
        outcome = core.call(op.ChooseDeviceGroup(full_id, answer, revision, confirmed=True))
    if outcome in _FAILED:
        raise core.Failed(_FAILED[outcome])
    if outcome is op.ChoiceOutcome.WAITING:
        said = "Saved. This device moves as soon as a member of that group can be reached."
    else:
        said = f"Done. {matching[0].consequences[answer].explanation}" if matching else "Done."
    core.show({"outcome": outcome}, said)


def _explained(choice: op.Choice) -> Iterator[str]:
    yield from textwrap.wrap(choice.summary + ("" if choice.waiting else " (Answered.)"), 80)
    for option, consequence in choice.consequences.items():
        advised = "    (recommended)" if option is choice.recommended else ""
        yield f"  uniclip choose {choice.id[:_SHORT_ID]} {option}{advised}"
        yield from (f"      {line}" for line in textwrap.wrap(consequence.explanation, 74))
    yield ""


def _state(device: op.Device) -> str:
    state = "this device" if device.local else "online" if device.online else "offline"
    return f"{state}, paused" if device.paused else state


def _find(found: tuple[op.Device, ...], typed: str) -> op.Device:
    typed = typed.strip()
    matching = (
        [each for each in found if typed == each.id]
        or [each for each in found if typed == each.name]
        or [each for each in found if _folded(typed) == _folded(each.name)]
        or [each for each in found if _starts(each.id, typed.lower())]
    )
    matching = [each for each in matching if each.membership is op.MemberState.ACTIVE] or matching
    if len(matching) > 1:
        ids = ", ".join(each.id[:_SHORT_ID] for each in matching)
        raise core.Failed(f"Several devices match; give one of their ids: {ids}.")
    if not matching:
        raise core.Failed("No device has that name or id; `uniclip devices` lists them.")
    return matching[0]


def _starts(id: str, typed: str) -> bool:
    return len(typed) >= _PREFIX_MIN and id.startswith(typed)


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()
