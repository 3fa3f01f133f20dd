"""Removing everything that UniClip keeps on this machine."""

import shutil
from contextlib import suppress
from pathlib import Path

import click

from uniclip_actors.cli import core
from uniclip_actors.cli.backup import backup
from uniclip_actors.cli.service import remove_service
from uniclip_actors.hosts.daemon.logs import log_files
from uniclip_actors.hosts.keystores import SystemKeyring
from uniclip_actors.messages.operations.engine import QueryStatus
from uniclip_actors.messages.operations.space import FactoryReset
from uniclip_actors.runtime.capabilities import CapabilityError, gist_secret_name
from uniclip_actors.runtime.folders import APPLICATION, Folders


@click.command()
@click.option("--keep-data", is_flag=True, help="Keep the history and the pairings, for later.")
@core.yes_option
def uninstall(keep_data: bool, yes: bool) -> None:
    """Remove the service, the keyring entry and the data."""
    folders = core.folders()
    if keep_data:
        core.confirm("Remove the service and the stored key? The passphrase still unlocks.", yes)
    else:
        if not yes and core.interactive() and click.confirm("Make a backup first?", err=True):
            click.get_current_context().invoke(backup)
        core.confirm("Leave the space, and destroy this device's keys and history for good?", yes)

    device_id = None
    if (folders.data / folders.profile).exists():
        device_id = core.daemon(unlock=False).execute(QueryStatus()).device_id
        if not keep_data:
            core.call(FactoryReset())
    remove_service(folders)
    if device_id and not folders.home:
        _forget_in_keyring(device_id)
    if not keep_data:
        _remove_files(folders)
    core.say(
        "The service and the stored key are gone." if keep_data else "Everything is gone.",
        *(["On another device, run `uniclip devices remove` for this one."] * (not keep_data)),
        "Remove the program itself with whatever installed it, such as pip.",
    )


def _forget_in_keyring(device_id: str) -> None:
    try:
        for name in (device_id, gist_secret_name(device_id)):
            SystemKeyring().delete(name)
    except CapabilityError:
        core.warn(f"No keyring is open. If you have one, delete its entries for {APPLICATION}.")


def _remove_files(folders: Folders) -> None:
    """Only what is ours goes: a home may be a folder that holds other things."""
    ours: list[Path] = [folders.data / folders.profile, folders.cache / folders.profile]
    for path in [*ours, *folders.data.glob(f"{folders.profile}.*"), *log_files(folders.logs)]:
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)
    for folder in filter(None, (folders.logs, folders.cache, folders.data, folders.home)):
        with suppress(OSError):
            folder.rmdir()
