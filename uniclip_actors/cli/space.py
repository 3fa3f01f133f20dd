"""Creating, locking and resetting this device's space."""

import click

from uniclip_actors.cli import core
from uniclip_actors.messages.errors import NO_SPACE, EngineError
from uniclip_actors.messages.operations import space as op
from uniclip_actors.messages.operations.engine import QueryStatus

NEW_PASSPHRASE_VARIABLE = "UNICLIP_NEW_PASSPHRASE"


@click.command()
@click.option("--name", help="What other devices call this one. By default, the host name.")
def init(name: str | None) -> None:
    """Create a space, with this device as its first member."""
    name = core.device_name(name)
    if core.daemon(unlock=False).execute(QueryStatus()).space_id:
        raise EngineError(op.ALREADY_IN_SPACE)
    ready = core.call(op.CreateSpace(name, core.passphrase("Choose a passphrase", new=True)))
    core.show(
        ready,
        f"Created a space, with {name} as its first device.",
        "Next, run `uniclip invite` here and `uniclip join CODE` on another device.",
    )


@click.command()
def lock() -> None:
    """Drop the keys. Nothing is read or synced until `unlock`."""
    core.daemon(unlock=False).execute(op.Lock())
    core.say("Locked.")


@click.command()
def unlock() -> None:
    """Unlock this device, with its keyring or its passphrase."""
    status = core.daemon(unlock=False).execute(QueryStatus())
    if status.space_id is None:
        raise EngineError(NO_SPACE)
    if given := core.given_passphrase():
        core.call(op.Unlock(given))
    elif status.locked and not _unlock_by_keyring():
        core.call(op.Unlock(core.passphrase()))
    core.say("Unlocked.")


@click.command()
@click.option("--forgotten", is_flag=True, help="Use the key in the keyring as proof.")
def passphrase(forgotten: bool) -> None:
    """Change this device's passphrase.

    Other devices keep theirs until it is changed there. Scripts set UNICLIP_PASSPHRASE to the
    current one and UNICLIP_NEW_PASSPHRASE to the new one.
    """
    status = core.daemon(unlock=False).execute(QueryStatus())
    if status.space_id is None:
        raise EngineError(NO_SPACE)
    current = None if forgotten else core.passphrase("Current passphrase")
    if status.locked:
        core.call(op.Unlock(current))
    new = core.passphrase("New passphrase", new=True, variable=NEW_PASSPHRASE_VARIABLE)
    core.call(op.ChangePassphrase(new, current))
    core.say("Changed. Other devices keep their passphrase until it is changed there.")


@click.command()
@core.yes_option
def reset(yes: bool) -> None:
    """Leave the space and start a new one alone, keeping the history."""
    core.confirm("Leave this space? Other devices will have to pair with this one again.", yes)
    core.show(
        core.call(op.ResetSpace()),
        "This device is now alone in a new space, and its history is kept.",
        "Remove it on the others with `uniclip devices remove`; pair with `uniclip invite`.",
    )


@click.command("factory-reset")
@core.yes_option
def factory_reset(yes: bool) -> None:
    """Destroy this device's keys, history and settings. It needs no passphrase."""
    from uniclip_actors.cli.phone import forget_phones

    core.confirm("Destroy this device's keys, history and settings for good?", yes)
    core.daemon(unlock=False).execute(op.FactoryReset())
    forget_phones()
    core.say("Everything is gone. Start again with `uniclip init` or `uniclip join CODE`.")


def _unlock_by_keyring() -> bool:
    try:
        core.call(op.Unlock())
    except EngineError as error:
        if error.failure != op.PASSPHRASE_NEEDED:
            raise
        return False
    return True
