"""Inviting a device, and joining a space."""

import sys
from typing import TypeVar

import click

from uniclip_actors.cli import core
from uniclip_actors.messages.base import Operation
from uniclip_actors.messages.errors import NO_SPACE, EngineError
from uniclip_actors.messages.operations import admission as op
from uniclip_actors.messages.operations.engine import QueryStatus

R = TypeVar("R")

_STAGES = {
    op.JoinStage.NONE: "No join is under way.",
    op.JoinStage.CONNECTING: "Looking for the inviting device, and proving the passphrase.",
    op.JoinStage.REQUESTED: "The passphrase is confirmed; waiting for the space's history.",
    op.JoinStage.PREPARED: "Waiting for the inviting device to admit this one.",
    op.JoinStage.APPLIED: "Admitted; waiting for any member to complete the join.",
    op.JoinStage.ACTIVATING: "Admitted; switching this device to the space.",
    op.JoinStage.SETTLING: "Joined.",
}
_NOT_CANCELLED = {
    op.Cancellation.TOO_LATE: "It is too late: this device is admitted, and the join completes.",
    op.Cancellation.UNCONFIRMED: "The inviting device is out of reach, and may have admitted this "
    "one. The join ends when it is back; add --force to give up now.",
}


@click.command()
@click.option("--minutes", type=click.IntRange(1, 1440), default=5, help="How long it lasts (5).")
@click.option("--revoke", is_flag=True, help="End INVITATION, or else every pending invitation.")
@click.argument("invitation", required=False)
def invite(minutes: int, revoke: bool, invitation: str | None) -> None:
    """Invite another device. The invitation works once."""
    if revoke:
        count = core.call(op.RevokeInvitations(invitation))
        if invitation and not count:
            raise core.Failed("No such invitation is pending: it is mistyped, used or over.")
        core.show({"revoked": count}, f"Revoked {count} invitation{'' if count == 1 else 's'}.")
        return
    if invitation:
        raise click.UsageError("To use an invitation, run `uniclip join` on the new device.")
    issued = core.call(op.IssueInvitation(minutes * 60))
    if not core.wants_json() and sys.stdout.isatty():
        import segno

        # Capitals fit the QR code's dense mode, and an invitation's case does not matter.
        segno.make_qr(issued.invitation.upper(), error="l").terminal(compact=True)
    core.show(
        issued,
        f"Within {minutes} minute{'' if minutes == 1 else 's'}, run this on the other device, "
        "and give it this device's passphrase:",
        "",
        f"    uniclip join {issued.code}",
        "",
        "If it cannot find this device by the code, use the full invitation instead:",
        "",
        f"    uniclip join {issued.invitation}",
    )


@click.command()
@click.argument("words", metavar="CODE_OR_INVITATION", nargs=-1)
@click.option("--name", help="What other devices call this one. By default, the host name.")
@click.option("--address", metavar="HOST:PORT", help="Where the inviting device listens.")
@click.option("--rendezvous", metavar="URL", help="The server that resolves a short code.")
@click.option("--status", "query", is_flag=True, help="Say how far a join has come.")
@click.option("--cancel", is_flag=True, help="Cancel the join that is under way.")
@click.option("--force", is_flag=True, help="With --cancel: do not wait for the inviting device.")
@core.yes_option
def join(
    words: tuple[str, ...],
    name: str | None,
    address: str | None,
    rendezvous: str | None,
    query: bool,
    cancel: bool,
    force: bool,
    yes: bool,
) -> None:
    """Join the space of the device that issued an invitation.

    A device that is in another space leaves it, and keeps its history.
    """
    if cancel:
        _cancel(force)
    elif query:
        stage = _of_join(op.QueryJoin(), op.JoinStage.NONE)
        core.show({"stage": stage}, _STAGES[stage])
    elif words:
        _join(" ".join(words), core.device_name(name), address, rendezvous, yes)
    else:
        raise click.UsageError("Give the code or invitation that `uniclip invite` printed.")


def _join(typed: str, name: str, address: str | None, rendezvous: str | None, yes: bool) -> None:
    if len(typed) > op.INVITATION_CHARACTERS_MAX:
        raise core.Failed("That is too long to be an invitation.")
    status = core.daemon(unlock=False).execute(QueryStatus())
    if status.space_id and core.interactive():
        core.confirm("Leave this device's space if the invitation is to another one?", yes)
    passphrase = core.passphrase("Passphrase of the inviting device")
    result = core.call(op.JoinSpace(typed, name, passphrase, address, rendezvous))
    if isinstance(result, op.JoinRefused):
        tried = ", ".join(map(core.safe, result.addresses_tried))
        raise core.Failed(result.advice + (f"\nTried: {tried}" if tried else ""))
    joined = (
        "This device is already in that space." if result.already_member else f"Joined as {name}."
    )
    core.show(
        result, joined, "Copy on one device and paste on another. `uniclip devices` lists them."
    )


def _cancel(force: bool) -> None:
    outcome = _of_join(op.CancelJoin(force), op.Cancellation.NO_JOIN)
    if outcome in _NOT_CANCELLED:
        raise core.Failed(_NOT_CANCELLED[outcome])
    cancelled = outcome is op.Cancellation.CANCELLED
    core.show({"outcome": outcome}, "Cancelled." if cancelled else _STAGES[op.JoinStage.NONE])


def _of_join(operation: Operation[R], without_profile: R) -> R:
    try:
        return core.call(operation)
    except EngineError as error:
        if error.failure != NO_SPACE:
            raise
        return without_profile
