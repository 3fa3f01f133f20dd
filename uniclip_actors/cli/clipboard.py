"""Copying, pasting, restoring and resending."""

import click

from uniclip_actors.cli import content, core
from uniclip_actors.messages.errors import EngineError
from uniclip_actors.messages.operations.clipboard import (
    CLIP_TOO_LARGE,
    EMPTY_CLIP,
    Delivery,
    Paste,
    QueryActiveClipboard,
    QueryDeliveries,
    Resend,
    Restore,
    RestoreMode,
    Send,
    Sent,
    Unavailable,
)
from uniclip_actors.messages.values import CLIP_BYTES_MAX, Kind, Snapshot

_WHY_UNAVAILABLE = {
    Unavailable.NOTHING_ACTIVE: "The clipboard is empty; copy something first.",
    Unavailable.NOT_FOUND: "No entry has that id; see `uniclip history`.",
    Unavailable.LOST: "That entry's content is lost, or on no device that is online.",
    Unavailable.DAMAGED: "That entry is damaged and cannot be read; copy it again.",
    Unavailable.NOT_APPLICABLE: "That entry has no such format.",
}

_device_option = click.option(
    "--device", "devices", multiple=True, help="Only to this device. May be repeated."
)


@click.command()
@click.argument("text", required=False)
@click.option(
    "--type", "mime", type=content.mime_type, metavar="MIME", help="By default text, PNG or JPEG."
)
@click.option("--local", is_flag=True, help="Keep it on this device.")
@click.option("--secret", is_flag=True, help="Neither store nor send it, as for a password.")
@_device_option
def copy(
    text: str | None, mime: str | None, local: bool, secret: bool, devices: tuple[str, ...]
) -> None:
    """Put TEXT, or standard input, on the clipboard of every device."""
    if devices and (local or secret):
        raise click.UsageError("--device cannot go with --local or --secret.")
    given = content.given(text, mime, CLIP_BYTES_MAX)
    if not given.data:
        raise EngineError(EMPTY_CLIP)
    if len(given.data) > CLIP_BYTES_MAX:
        raise EngineError(CLIP_TOO_LARGE)
    snapshot = Snapshot((given,), secret=secret)
    if devices:
        _show_deliveries(core.call(Send(snapshot, _targets(devices))))
        return
    targets = () if local else None
    sent = core.call(Send(snapshot, targets, automatic=True, wait_for_delivery=False))
    if sent.entry_id is None and not secret:
        core.warn("Capture is paused, so this was neither stored nor sent; see `uniclip resume`.")
    core.show({"id": sent.entry_id})


@click.command()
@click.argument("entry", metavar="[ID]", type=core.entry_id, required=False)
@click.option(
    "--type",
    "mime",
    type=content.mime_type,
    metavar="MIME",
    help="By default text, if there is any.",
)
@click.option("--to", "folder", metavar="DIR", help="Put files here. Nothing is overwritten.")
@click.option("--wait", is_flag=True, help="Paste the next copy that another device sends.")
def paste(entry: str | None, mime: str | None, folder: str | None, wait: bool) -> None:
    """Write the clipboard, or a history entry, to standard output or a folder."""
    if wait and entry:
        raise click.UsageError("Give either ID or --wait.")
    if wait:
        entry = _next_arrival(only_files=folder is not None)
    if folder is not None:
        from uniclip_actors.cli import files
    snapshot = core.call(Paste(entry)) if folder is None else files.call_with_progress(Paste(entry))
    if isinstance(snapshot, Unavailable):
        raise core.Failed(_WHY_UNAVAILABLE[snapshot])
    if folder is not None:
        files.paste_files(snapshot, folder)
        return
    if not snapshot.representations:
        raise core.Failed(_WHY_UNAVAILABLE[Unavailable.NOTHING_ACTIVE])
    content.write_format(snapshot, mime)


def _next_arrival(*, only_files: bool) -> str:
    from uniclip_actors.messages.events.clipboard import ClipReceived

    with core.engine().events() as events:
        core.call(QueryActiveClipboard())  # A locked device says so, and does not wait for ever.
        core.warn(f"Waiting for {'files' if only_files else 'a copy'} from another device.")
        for event in events:
            if isinstance(event, ClipReceived) and (event.kind is Kind.FILE or not only_files):
                return event.entry_id
    raise core.Failed("The daemon has stopped.")


@click.command()
@click.argument("entry", metavar="ID", type=core.entry_id)
@click.option("--plain", "mode", flag_value=RestoreMode.PLAIN_TEXT.value, help="As plain text.")
@click.option("--paths", "mode", flag_value=RestoreMode.FILE_PATHS.value, help="As file paths.")
def restore(entry: str, mode: str | None) -> None:
    """Put a history entry back on the clipboard of every device."""
    from uniclip_actors.cli.files import call_with_progress

    sent = call_with_progress(Restore(entry, RestoreMode(mode or RestoreMode.ALL_FORMATS)))
    if isinstance(sent, Unavailable):
        raise core.Failed(_WHY_UNAVAILABLE[sent])
    core.show(_as_json(sent), "It is on the clipboard.")


@click.command()
@click.argument("entry", metavar="ID", type=core.entry_id)
@_device_option
def resend(entry: str, devices: tuple[str, ...]) -> None:
    """Deliver an entry that was copied here again."""
    sent = core.call(Resend(entry, _targets(devices) or None))
    if sent is Unavailable.NOT_APPLICABLE:
        raise core.Failed("That entry came from another device; use `uniclip restore` for it.")
    if isinstance(sent, Unavailable):
        raise core.Failed(_WHY_UNAVAILABLE[sent])
    _show_deliveries(sent)


@click.command()
@click.argument("entry", metavar="[ID]", type=core.entry_id, required=False)
def deliveries(entry: str | None) -> None:
    """Show which devices have the clipboard, or a history entry."""
    if entry is None:
        if (active := core.call(QueryActiveClipboard())) is None:
            raise core.Failed(_WHY_UNAVAILABLE[Unavailable.NOTHING_ACTIVE])
        entry = active.entry_id
    if not (found := core.call(QueryDeliveries(entry))):
        from uniclip_actors.messages.operations.history import QueryEntry

        core.call(QueryEntry(entry))  # A mistyped id fails here.
    core.show(found, *_delivery_table(found))


def _targets(devices: tuple[str, ...]) -> tuple[str, ...]:
    from uniclip_actors.cli.devices import resolve_device

    return tuple(map(resolve_device, devices))


def _show_deliveries(sent: Sent) -> None:
    core.show(_as_json(sent), *_delivery_table(sent.deliveries))


def _as_json(sent: Sent) -> dict[str, object]:
    return {"id": sent.entry_id, "deliveries": sent.deliveries}


def _delivery_table(found: tuple[Delivery, ...]) -> list[str]:
    if not found:
        return ["This device has sent it to nobody."]
    from uniclip_actors.cli.devices import device_names

    names = device_names()
    rows = [(each.state, names.get(each.device, each.device)) for each in found]
    return core.table(["state", "device"], rows)
