"""Running the daemon as a service."""

import time
from typing import Any

import click
from msgspec.structs import replace

from uniclip_actors.cli import core
from uniclip_actors.hosts.daemon import launch
from uniclip_actors.hosts.daemon.options import Options, load_options, save_options
from uniclip_actors.hosts.keystores import (
    DEVICE_KEY_STORES,
    SystemKeyring,
    device_key_store,
    remove_device_keys,
)
from uniclip_actors.hosts.services import ServiceError, service_for
from uniclip_actors.messages.errors import NO_SPACE, EngineError
from uniclip_actors.messages.operations.engine import QueryStatus
from uniclip_actors.messages.operations.space import Unlock
from uniclip_actors.runtime.capabilities import CapabilityError, SecureStorage
from uniclip_actors.runtime.folders import Folders

KEY_STORED_S = 20.0
_CHOICES = click.Choice([*DEVICE_KEY_STORES, "none"])
_TRADE_OFFS = """\
There is no keyring, so the daemon needs a key of its own to unlock after a reboot.
  systemd  a credential sealed to this machine, by its TPM if it has one
  file     a private file: whoever can read your files or your disk can read your history
  none     no key: run `uniclip unlock` after each reboot"""


@click.group()
def service() -> None:
    """Have the system start the daemon."""


@service.command()
@click.option("--device-key", type=_CHOICES, help="Where to keep a key, if there is no keyring.")
def install(device_key: str | None) -> None:
    """Start the daemon now and after each reboot, unlocked."""
    folders = core.folders()
    device_id = core.daemon(unlock=False).execute(QueryStatus()).device_id
    if device_id is None:
        raise EngineError(NO_SPACE)
    options = load_options(folders)
    choice = device_key or options.device_key or _choose_key_store(folders)
    store = _key_store(folders, choice)
    passphrase = None
    if store and not _holds_key(store, device_id):
        passphrase = core.passphrase()
        core.call(Unlock(passphrase))  # A wrong one must change nothing.

    kept: Any = choice if choice in DEVICE_KEY_STORES else None
    wanted = replace(options, device_key=kept, service=True)
    manager = service_for(folders)
    launch.stop(core.daemon())
    try:
        if store and passphrase:
            _store_key(folders, replace(wanted, service=False), passphrase, store, device_id)
        save_options(folders, wanted)
        manager.install()
    except (ServiceError, EngineError, core.Failed) as error:
        _undo(folders, options, passphrase)
        if isinstance(error, ServiceError):
            raise core.Failed(f"The service was not installed. {error}") from error
        raise
    remove_device_keys(folders, keep=kept)

    with launch.launch(folders) as client:
        locked = client.execute(QueryStatus()).locked
    if locked and store:
        raise core.Failed("The service runs, but cannot reach its key; run `uniclip unlock`.")
    core.show(
        {"unlocks_itself": not locked},
        _when_it_starts(folders, needs_login=choice == "keyring"),
        "It starts locked: run `uniclip unlock` each time." if locked else "It unlocks by itself.",
    )


@service.command()
def uninstall() -> None:
    """Stop the daemon, and remove the service and any device key. The data stays."""
    remove_service(core.folders())
    core.say("The service is removed, and the daemon has stopped.")


def remove_service(folders: Folders) -> None:
    if client := core.running_daemon():
        launch.stop(client)
    options = load_options(folders)
    if options.service:
        service_for(folders).uninstall()
        save_options(folders, replace(options, service=False, device_key=None))
    remove_device_keys(folders)


def _choose_key_store(folders: Folders) -> str:
    if not folders.home and _works(SystemKeyring()):
        return "keyring"
    if not core.interactive():
        raise core.Failed(
            "There is no keyring, so the daemon could not unlock after a reboot.\n"
            "Choose where its key goes with --device-key systemd, file or none."
        )
    click.echo(_TRADE_OFFS, err=True)
    return str(click.prompt("Device key", type=_CHOICES, err=True))


def _key_store(folders: Folders, choice: str) -> SecureStorage | None:
    if choice not in DEVICE_KEY_STORES:
        return SystemKeyring() if choice == "keyring" else None
    store = device_key_store(folders, choice)
    if not _works(store):
        need = "; users other than root need systemd 256" if choice == "systemd" else ""
        raise core.Failed(f"A {choice} key cannot be kept here{need}. Choose another.")
    return store


def _works(store: SecureStorage) -> bool:
    try:
        store.set("probe", b"probe")
        store.delete("probe")
    except CapabilityError:
        return False
    return True


def _holds_key(store: SecureStorage, device_id: str) -> bool:
    try:
        return store.get(device_id) is not None
    except CapabilityError:
        return False


def _store_key(
    folders: Folders, options: Options, passphrase: str, store: SecureStorage, device_id: str
) -> None:
    """An engine that is unlocked puts its key in whatever storage it was started with."""
    client = launch.launch(folders, options, passphrase=passphrase)
    try:
        deadline_s = time.monotonic() + KEY_STORED_S
        while not _holds_key(store, device_id):
            if time.monotonic() > deadline_s:
                raise core.Failed("The device key could not be stored; nothing was changed.")
            time.sleep(0.05)
    finally:
        launch.stop(client)


def _undo(folders: Folders, options: Options, passphrase: str | None) -> None:
    save_options(folders, options)
    if not options.service:
        service_for(folders).uninstall()
    remove_device_keys(folders, keep=options.device_key)
    launch.launch(folders, passphrase=passphrase or core.given_passphrase()).close()


def _when_it_starts(folders: Folders, *, needs_login: bool) -> str:
    at_login = "The service is installed, and starts when you log in."
    if needs_login:
        return at_login
    try:
        service_for(folders).start_at_boot()
    except ServiceError as error:
        return f"{at_login} It cannot start before that: {error}"
    return "The service is installed, and starts when this machine does."
