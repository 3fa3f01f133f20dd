"""Starting and stopping the daemon, and its status."""

import gc
import os
import time
from collections.abc import Callable
from typing import Any, TypeVar

import click
from msgspec.structs import replace

from uniclip_actors.cli import core
from uniclip_actors.hosts import CLIPBOARD_NAMES
from uniclip_actors.hosts.daemon import launch
from uniclip_actors.hosts.daemon.options import (
    OPTIONS_DAMAGED,
    Launch,
    Options,
    load_options,
    save_options,
)
from uniclip_actors.messages.errors import EngineError
from uniclip_actors.messages.operations.engine import Lifecycle, QueryStatus, Status
from uniclip_actors.messages.operations.space import QuerySettings
from uniclip_actors.runtime.client import Client
from uniclip_actors.version import VERSION

F = TypeVar("F", bound=Callable[..., Any])

_SWITCHES = {
    "sync.enabled": "Nothing is syncing: sync is switched off",
    "sync.automatic": "Copies are not sent by themselves",
}
_NO_STATUS = {"locked": True, "device_id": None, "space_id": None}


def _start_options(command: F) -> F:
    command = click.option(
        "--no-discovery", is_flag=True, help="Neither announce nor look for devices on the LAN."
    )(command)
    command = click.option(
        "--listen",
        type=core.host_and_port,
        metavar="HOST:PORT",
        help="Where other devices connect. By default, every interface.",
    )(command)
    return click.option(
        "--clipboard",
        type=click.Choice(CLIPBOARD_NAMES),
        help="By default `auto`: the local display, whenever there is one.",
    )(command)


def _choose_options(
    clipboard: str | None, listen: tuple[str, int] | None, no_discovery: bool
) -> tuple[Options, bool]:
    """Gives the options, and whether they differ from the remembered ones."""
    if not (clipboard or listen or no_discovery):
        return load_options(core.folders()), False
    try:
        remembered = load_options(core.folders())
    except EngineError as error:
        if error.failure != OPTIONS_DAMAGED:
            raise
        remembered = None
    chosen = replace(
        remembered or Options(),
        clipboard=clipboard or "auto",
        listen=listen,
        discovery=not no_discovery,
    )
    return chosen, chosen != remembered


@click.command()
@_start_options
def start(**given: Any) -> None:
    """Start the daemon in the background, unless it is running.

    The options are remembered. A command that starts the daemon by itself uses them, and so does
    `start` with none.
    """
    folders, passphrase = core.folders(), core.given_passphrase()
    options, changed = _choose_options(**given)
    client = core.running_daemon()
    if client and client.welcome.version == VERSION:
        launch.unlock(client, passphrase)
        heading = "The daemon is already running."
        if changed:
            core.warn("The new options apply from its next start; run `uniclip stop` first.")
    else:
        if changed and options.service:
            save_options(folders, options)  # The service reads them from there.
        client = launch.launch(folders, options, replacing=client, passphrase=passphrase)
        heading = "The daemon is running."
    if changed:
        save_options(folders, options)
    click.get_current_context().with_resource(client)
    current = client.execute(QueryStatus())
    lines = heading, f"Clipboard: {current.clipboard}", *_advice(current, client)
    core.show({"pid": client.welcome.pid}, *lines)


@click.command()
@_start_options
def daemon(**given: Any) -> None:
    """Run the daemon in the foreground, until it is stopped or interrupted."""
    gc.disable()  # Until the daemon is ready: importing makes no garbage to look for.
    from uniclip_actors.hosts.daemon.main import run_daemon

    folders = core.folders()
    options, changed = _choose_options(**given)

    def ready() -> None:
        if changed:
            save_options(folders, options)
        core.show({"pid": os.getpid()}, "The daemon is running. Ctrl-C stops it.")

    def take_passphrase() -> str | None:
        passphrase = core.given_passphrase()
        os.environ.pop(core.PASSPHRASE_VARIABLE, None)
        return passphrase

    run_daemon(folders, Launch(options, take_passphrase()), ready)


@click.command()
def stop() -> None:
    """Stop the daemon, and wait until it has ended."""
    if client := core.running_daemon():
        launch.stop(client)
    core.say("The daemon has stopped." if client else "The daemon is not running.")


@click.command()
def status() -> None:
    """Say whether this device is syncing, and if not, why."""
    client = core.running_daemon()
    if client is None:
        core.show(
            {"pid": None, "state": Lifecycle.STOPPED, **_NO_STATUS},
            "The daemon is not running, so nothing is syncing. Start it with `uniclip start`.",
        )
        return
    welcome = client.welcome
    if welcome.version != VERSION:
        core.show(
            {
                "pid": welcome.pid,
                "state": "other_version",
                **_NO_STATUS,
                "version": welcome.version,
            },
            f"The daemon is version {welcome.version}, and this command is {VERSION}.",
            "`uniclip start` replaces an older one.",
        )
        return
    current = client.execute(QueryStatus())
    advice = _advice(current, client)
    extras = {
        "version": welcome.version,
        "socket": core.safe(str(core.folders().socket)),
        "advice": advice,
    }
    facts = {
        "Daemon": f"{current.state}, pid {welcome.pid}, version {welcome.version}",
        "Device": current.device_id and current.device_id + (" (locked)" * current.locked),
        "Space": current.space_id,
        "Clipboard": current.clipboard,
        "Port": current.listening_port,
        "Online": None
        if current.locked or not current.space_id
        else f"{current.peers_online} other device(s)",
    }
    core.show(
        {"pid": welcome.pid, **core.plain(current), **extras},
        *(f"{name:<10} {fact}" for name, fact in facts.items() if fact),
        *(["", *advice] if advice else []),
    )


def _advice(current: Status, client: Client) -> list[str]:
    """Whatever stands between this device and syncing, each with its next step."""
    lines = []
    if current.state is not Lifecycle.RUNNING:
        lines.append(f"Nothing is syncing: a program has left the engine {current.state}.")
    elif current.space_id is None:
        lines.append("Nothing is syncing yet. Run `uniclip init`, or `uniclip join CODE`.")
    elif current.locked:
        lines.append("Nothing is syncing: this device is locked. Run `uniclip unlock`.")
    elif switched_off := _switched_off(client):
        lines += switched_off
    elif not current.peers_online:
        lines.append(
            "No other device is online. See `uniclip devices`; add one with `uniclip invite`."
        )
    if client.welcome.clipboard_problem:
        lines.append(client.welcome.clipboard_problem)
    elif current.clipboard == "memory":
        lines.append("With the memory clipboard, only `uniclip copy` and `uniclip paste` sync.")
    if current.decisions_waiting:
        lines.append("A change of members waits for your decision. Run `uniclip choices`.")
    lines += [
        f"The clock of device {device} is over five minutes from this one's; correct one of them."
        for device in current.skewed_clocks
    ]
    return [*lines, *current.concerns]


def _switched_off(client: Client) -> list[str]:
    try:
        settings = client.execute(QuerySettings(), deadline_s=2.0)
    except EngineError:
        return []  # Status matters most when part of the engine is failing.
    lines = [
        f"{effect}; run `uniclip settings set {key} on`."
        for key, effect in _SWITCHES.items()
        if not settings[key]
    ]
    if settings["capture.paused_until_ms"] > time.time() * 1000:
        lines.append(
            "Capture is paused, so copies are neither stored nor sent; run `uniclip resume`."
        )
    return lines
