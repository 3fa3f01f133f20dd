"""Pending removals and conflicts, in plain words, and what each answer does to the ledger."""

from collections.abc import Callable, Iterable
from dataclasses import replace

from uniclip_actors.actors.membership import rules, views
from uniclip_actors.actors.membership.ledger import Ledger, Recovery
from uniclip_actors.actors.membership.survey import Fork, Survey
from uniclip_actors.crypto import lineage
from uniclip_actors.crypto.lineage import Node
from uniclip_actors.messages.codec import encode
from uniclip_actors.messages.lineage import Decision, Remove
from uniclip_actors.messages.operations.membership import (
    Choice,
    ChoiceKind,
    ChoiceOption,
    ChoiceOutcome,
    ChooseDeviceGroup,
    Consequence,
    DeviceGroupChoices,
)

ACCEPT, REJECT, KEEP, SWITCH = ChoiceOption


def listing(
    survey: Survey, head_of: Callable[[str], str | None], *, kept: bool
) -> DeviceGroupChoices:
    removals = (_removal(survey, key, event) for key, event in survey.pending.items())
    conflicts = (
        _conflict(survey, fork, head_of)
        for fork in survey.conflicts
        if kept or survey.waits(fork) or not survey.ledger.answer(fork.id)
    )
    return DeviceGroupChoices(revision(survey), (*removals, *conflicts))


def revision(survey: Survey) -> str:
    """Changes when a choice would do something else, and not when a peer merely catches up."""
    conflicts = [
        (f.id, f.tip.id, survey.ledger.decision(survey.ledger.me, f.id)) for f in survey.conflicts
    ]
    return lineage.id_of(encode((survey.head.id, list(survey.pending), conflicts)))[:16]


def choose(
    survey: Survey, choice: ChooseDeviceGroup, generation: str
) -> tuple[Ledger, ChoiceOutcome]:
    """`WAITING` means that the ledger now holds a recovery, into `generation`."""
    ledger, recovery = survey.ledger, survey.ledger.marks.recovery
    fork = next((each for each in survey.conflicts if each.id == choice.id), None)
    current = choice.revision == revision(survey)
    # A move may wait for ever, so it holds up no answer to a removal until it is granted.
    if recovery and (recovery.granted or choice.id not in survey.pending):
        if (choice.id, choice.option) == (recovery.conflict, SWITCH):
            return ledger, ChoiceOutcome.WAITING
        # Once its rejoin is sent, the other branch may hold it, so the move must go on.
        if recovery.event or not (current and choice.id == recovery.conflict):
            return ledger, ChoiceOutcome.STATE_CHANGED
    answer = _earlier_answer(ledger, choice.id)
    if answer and not (fork and (current or survey.waits(fork))):
        return (
            ledger,
            ChoiceOutcome.DONE if answer == choice.option else ChoiceOutcome.STATE_CHANGED,
        )
    if choice.revision and not current:
        return ledger, ChoiceOutcome.STATE_CHANGED
    if choice.id in survey.pending and choice.option is ACCEPT:
        return _accept(ledger, choice.id, survey.pending[choice.id], choice)
    if choice.id in survey.pending and choice.option is REJECT:
        return ledger.decided(choice.id, REJECT), ChoiceOutcome.DONE
    if fork and choice.option is KEEP:
        ledger = rejecting(ledger.marked(recovery=None), fork.removals)
        return ledger.decided(fork.id, KEEP), ChoiceOutcome.DONE
    if fork and choice.option is SWITCH:
        return _switch(ledger, fork, choice, generation)
    return ledger, ChoiceOutcome.STATE_CHANGED


def rejecting(ledger: Ledger, removals: Iterable[str]) -> Ledger:
    for removal in removals:
        if ledger.answer(removal) != REJECT:
            ledger = ledger.decided(removal, REJECT)
    return ledger


def _earlier_answer(ledger: Ledger, id: str) -> str | None:
    """An answered choice is no longer listed, so a repeat may hold only the start of its id."""
    own = (note for _, note in ledger.notes.values() if note.author == ledger.me)
    decisions = (note for note in own if isinstance(note, Decision))
    return next((each.option for each in decisions if each.subject.startswith(id)), None)


def _accept(
    ledger: Ledger, removal: str, event: Remove, choice: ChooseDeviceGroup
) -> tuple[Ledger, ChoiceOutcome]:
    if event.device == ledger.me and not choice.confirmed:
        return ledger, ChoiceOutcome.CONFIRMATION_NEEDED
    node = ledger.nodes.get(removal)
    ledger = rules.apply(ledger, node) if node else replace(ledger, group=None)
    if choice.id != removal:
        ledger = ledger.decided(choice.id, choice.option)
    return ledger.decided(removal, ACCEPT), ChoiceOutcome.DONE


def _switch(
    ledger: Ledger, fork: Fork, choice: ChooseDeviceGroup, generation: str
) -> tuple[Ledger, ChoiceOutcome]:
    if not fork.ours:
        # This device has stood still since it rejected the removal, so it can still apply it.
        return _accept(ledger, fork.root.id, fork.removals[fork.root.id], choice)
    if ledger.me not in fork.tip.members:
        return ledger, ChoiceOutcome.PAIR_AGAIN
    recovery = Recovery(fork.id, fork.root.id, fork.tip.id, generation)
    return ledger.marked(recovery=recovery), ChoiceOutcome.WAITING


def _removal(survey: Survey, key: str, event: Remove) -> Choice:
    author, target = views.name(survey, event.author), views.name(survey, event.device)
    members = tuple(survey.head.members)
    staying = tuple(device for device in members if device != event.device)
    if event.device == survey.ledger.me:
        summary = f"{author} removed this device. Nothing syncs here until you decide."
        accept = (
            "This device leaves the space and keeps its history. To return, it must pair again."
        )
        reject = "This device stays, but syncs only with members that also reject the removal."
    else:
        summary = f"{author} removed {target}. Sync with {target} is paused until you decide."
        accept = f"{target} is shut out, and cannot read anything copied from now on."
        reject = f"{target} stays. Sync stops with {author} and all who accept the removal."
    consequences = {
        ACCEPT: Consequence(staying, key in survey.ledger.nodes, accept),
        REJECT: Consequence(members, True, reject),
    }
    return Choice(key, ChoiceKind.REMOVAL, summary, tuple(consequences), consequences, True)


def _conflict(survey: Survey, fork: Fork, head_of: Callable[[str], str | None]) -> Choice:
    ours, theirs = survey.head, fork.tip if fork.ours else fork.root
    same = ours.members.keys() == theirs.members.keys()
    complete = any(head_of(device) == fork.tip.id for device in fork.holders)
    summary = f"The devices have split: {_names(survey, fork.holders)} went another way."
    if same:
        summary += " Both groups have the same devices, so follow the recommendation on each."
    recommended = None
    if same and fork.ours:
        recommended = KEEP if fork.ours.id < fork.root.id else SWITCH
    keep = (
        f"This device stays in the group of {_names(survey, ours.members)}. "
        f"Nothing syncs with {_names(survey, fork.holders)} until they come over."
    )
    consequences = {
        KEEP: Consequence(tuple(ours.members), True, keep),
        SWITCH: Consequence(tuple(theirs.members), complete, _move(survey, theirs, complete)),
    }
    return Choice(
        fork.id,
        ChoiceKind.CONFLICT,
        summary,
        tuple(consequences),
        consequences,
        survey.waits(fork),
        same,
        recommended,
    )


def _move(survey: Survey, theirs: Node, complete: bool) -> str:
    if survey.ledger.me not in theirs.members:
        return "That group does not include this device, which must pair again with one of them."
    sentences = [f"This device moves to the group of {_names(survey, theirs.members)}."]
    if dropped := [device for device in survey.head.members if device not in theirs.members]:
        sentences.append(f"That leaves out {_names(survey, dropped)}.")
    if restored := [device for device in theirs.members if device in survey.removed]:
        sentences.append(f"It lets {_names(survey, restored)}, removed here, back in.")
    if not complete:
        sentences.append("None of them is in reach to confirm that this list is complete.")
    return " ".join(sentences)


def _names(survey: Survey, devices: Iterable[str]) -> str:
    *first, last = sorted(views.name(survey, device) for device in devices)
    return f"{', '.join(first)} and {last}" if first else last
