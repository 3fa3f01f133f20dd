"""Making and restoring backups."""

import time

import click

from uniclip_actors.cli import core
from uniclip_actors.cli.history import as_handle, report_export
from uniclip_actors.cli.listing import counted
from uniclip_actors.messages.operations.history import CreateBackup, RestoreBackup

BACKUP_VARIABLE = "UNICLIP_BACKUP_PASSPHRASE"


@click.command()
@click.argument("file", required=False)
@click.option("--restore", is_flag=True, help="Merge FILE into this device's profile instead.")
def backup(file: str | None, restore: bool) -> None:
    """Save history, files, boards and settings in one sealed FILE, or restore them.

    A backup has a passphrase of its own, from a prompt or from UNICLIP_BACKUP_PASSPHRASE. With no
    terminal and without that variable, it is UNICLIP_PASSPHRASE.
    """
    if restore and not file:
        raise click.UsageError("--restore needs the FILE to restore.")
    file = file or time.strftime("uniclip-%Y-%m-%d-%H%M%S.backup")
    passphrase = _passphrase(new=not restore)
    if restore:
        found = core.call(RestoreBackup(as_handle(file), passphrase))
        core.show(found, f"Added {counted(found.added)}; history already had {found.present:,}.")
    else:
        made = core.call(CreateBackup(as_handle(file), passphrase))
        report_export(made, f"Saved {counted(made.entries)} in {file}, and read it back.")
        core.say("To restore it on any device: uniclip backup --restore FILE")


def _passphrase(*, new: bool) -> str:
    unattended = not core.given_passphrase(BACKUP_VARIABLE) and not core.interactive()
    if unattended and (devices_own := core.given_passphrase()):
        core.warn(f"{BACKUP_VARIABLE} is not set, so {core.PASSPHRASE_VARIABLE} is used.")
        return devices_own
    return core.passphrase("Backup's passphrase", new=new, variable=BACKUP_VARIABLE)
