"""Finding out why two devices do not connect, and connecting them anew."""

from collections.abc import Iterator

import click

from uniclip_actors.cli import core
from uniclip_actors.cli.devices import device_names, resolve_device
from uniclip_actors.messages.operations import network as op
from uniclip_actors.messages.operations.engine import Lifecycle, QueryStatus
from uniclip_actors.version import VERSION


@click.command()
def reconnect() -> None:
    """Close every link, and set the network up anew."""
    core.call(op.RecoverNetwork())
    core.say("The network is set up anew, and the other devices are being dialled.")


@click.command()
@click.argument("device", required=False)
def doctor(device: str | None) -> None:
    """Try each step on the way to the other devices, or to DEVICE, and say which one fails.

    The exit status is 1 if something keeps this device from syncing with them.
    """
    rows = list(_examine(device))
    # A device has many addresses, and a relay two transports: one that works is enough.
    healthy = all(row["ok"] or row["step"] in ("address", "call", "relay") for row in rows)
    relays = [row["ok"] for row in rows if row["step"] == "relay"]
    healthy &= any(relays) or not relays
    lines = []
    for row in rows:
        subject = " ".join(str(each) for each in (row["device"], row["subject"]) if each)
        lines.append(f"{'ok' if row['ok'] else 'FAILS':<6}{row['step']:<11}{subject}".rstrip())
        lines += [f"{'':<17}{row['advice']}"] if row["advice"] else []
    core.show({"ok": healthy, "checks": rows}, *lines)
    if not healthy:
        raise core.Failed("A step fails; the advice is beside it.")


def _examine(device: str | None) -> Iterator[dict[str, object]]:
    def row(step: str, subject: str, advice: str | None, device: str = "") -> dict[str, object]:
        ok = advice is None
        return {"step": step, "device": device, "subject": subject, "ok": ok, "advice": advice}

    client = core.running_daemon()
    if client is None or client.welcome.version != VERSION:
        yield row("daemon", "outdated" if client else "not running", "Run `uniclip start`.")
        return
    status = client.execute(QueryStatus())
    running = status.state is Lifecycle.RUNNING
    yield row("daemon", status.state, None if running else "Run `uniclip stop`, then `start`.")
    yield row("clipboard", status.clipboard, client.welcome.clipboard_problem or None)
    if status.space_id is None:
        yield row("space", "none", "Run `uniclip init`, or `uniclip join CODE`.")
    elif status.locked:
        yield row("space", "locked", "Run `uniclip unlock`.")
    elif running:
        waiting = "A change of members waits for you; run `uniclip choices`."
        yield row("space", "unlocked", waiting if status.decisions_waiting else None)
        names = device_names()
        checks = client.execute(op.DiagnoseNetwork(resolve_device(device) if device else None))
        for check in checks:
            advice = check.problem.advice if check.problem else None
            yield row(check.step, check.subject, advice, names.get(check.device or "", ""))
        said = {check.problem.advice for check in checks if check.problem}
        yield from (row("engine", "", each) for each in status.concerns if each not in said)
