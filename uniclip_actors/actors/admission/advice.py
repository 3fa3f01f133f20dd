"""One sentence for each way in which a join can be refused."""

from uniclip_actors.messages.operations.admission import JoinRefused, Refusal

_ADVICE = {
    Refusal.MISTYPED: "That is neither a short code (XXXX-XXXX) nor a whole invitation; "
    "check it against what the inviting device shows.",
    Refusal.INCOMPATIBLE: "The invitation comes from another version of UniClip; "
    "upgrade both devices.",
    Refusal.OWN_INVITATION: "This device issued that invitation; use it on the other device.",
    Refusal.CODE_UNKNOWN: "No device knows that code, so it is mistyped, used or expired; "
    "check it, or issue a new invitation.",
    Refusal.ANSWER_LOST: "An interrupted attempt spent that code; issue a new invitation.",
    Refusal.NOBODY_FOUND: "No inviting device was found; "
    "give its address as HOST:PORT, or use the full invitation.",
    Refusal.UNREACHABLE: "The inviting device cannot be reached; "
    "check that it is running and unlocked, or give its address as HOST:PORT.",
    Refusal.UNKNOWN: "The inviting device no longer knows that invitation; issue a new one.",
    Refusal.USED: "That invitation was already used; issue a new one.",
    Refusal.EXPIRED: "That invitation has expired; issue a new one.",
    Refusal.REVOKED: "That invitation was revoked; issue a new one.",
    Refusal.WRONG_PASSPHRASE: "Wrong passphrase: it must be the inviting device's; "
    "try again with the same invitation.",
    Refusal.TOO_MANY_ATTEMPTS: "Five wrong passphrases have revoked that invitation; "
    "issue a new one.",
    Refusal.SPONSOR_UNDECIDED: "The inviting device has a decision to make first; "
    "see its choices, then issue a new invitation.",
    Refusal.SPONSOR_LEFT: "The inviting device is no longer in that space; "
    "issue a new invitation on one that is.",
    Refusal.SPACE_FULL: "The space has 256 devices, or its history of members is full; "
    "remove a device, or else start a new space.",
    Refusal.JOIN_IN_PROGRESS: "Another join is under way on this device; "
    "let it finish, or cancel it.",
    Refusal.DECISION_WAITING: "This device is already in that space, but the two disagree about "
    "its members; see the choices on both.",
    Refusal.INTERRUPTED: "The inviting device restarted; try again with the same invitation.",
    Refusal.CANCELLED: "The join was cancelled.",
    Refusal.INVALID: "One device sent something that the other could not verify, "
    "so nothing was changed; issue a new invitation.",
}


def refused(reason: Refusal, tried: tuple[str, ...] = ()) -> JoinRefused:
    return JoinRefused(reason, _ADVICE[reason], tried)
