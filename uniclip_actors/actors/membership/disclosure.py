"""What of the ledger each peer may be shown."""

from collections.abc import Iterator
from itertools import takewhile

from uniclip_actors.actors.membership.survey import Survey
from uniclip_actors.crypto import lineage
from uniclip_actors.crypto.lineage import Node
from uniclip_actors.messages.lineage import Naming, Signed
from uniclip_actors.messages.wire.membership import TIPS_MAX


def tips(survey: Survey, device: str) -> list[Node]:
    """The ends of the other branches. One that a removal pauses sees nothing past that removal."""
    places = {place.id: place for fork in survey.forks for place in fork.holders.values()}
    ends: dict[str, tuple[bool, Node]] = {}
    for place in places.values():
        removals = [node for node in survey.beyond(place) if node.id in survey.pauses]
        end = next((node for node in removals if device in survey.pauses[node.id]), place)
        ends[end.id] = (bool(removals), end)
    chosen: list[Node] = []
    # Removals come first, so that a flood of forks cannot crowd one out.
    for _, end in sorted(ends.values(), key=lambda each: (not each[0], -each[1].epoch, each[1].id)):
        if len(chosen) < TIPS_MAX and not any(other.follows(end) for other in chosen):
            chosen.append(end)
    return chosen


def page(survey: Survey, device: str, tip: str, have: tuple[str, ...]) -> tuple[Signed, ...]:
    node = survey.ledger.nodes.get(tip)
    if not (node and survey.speaks(device)):
        return ()
    if not (survey.on_path(node) or any(end.follows(node) for end in tips(survey, device))):
        return ()
    missing = list(takewhile(lambda each: each.id not in have, node.ancestry()))
    return lineage.page(reversed(missing))


def locator(survey: Survey, device: str) -> tuple[str, ...]:
    """Ids from which a peer can find the common history: dense near the head, sparse far back."""
    removal = None if survey.speaks(device) else survey.removed.get(device)
    top = (removal or survey.head).epoch
    epochs = {0} | {top + 1 - (1 << power) for power in range((top + 1).bit_length())}
    nodes = [survey.path[epoch] for epoch in sorted(epochs)]
    if survey.speaks(device):
        nodes += tips(survey, device)
    if suffix := survey.ledger.suffixes.get(device):
        nodes.append(suffix.end)
    return tuple(node.id for node in nodes)


def notes(survey: Survey, device: str, at: Node) -> Iterator[Signed]:
    """Names, unless it has diverged, and this device's decisions on the removals that it holds."""
    ledger = survey.ledger
    for signed, note in ledger.notes.values():
        if isinstance(note, Naming):
            if note.author in at.members and survey.on_path(at) and device not in survey.paused:
                yield signed
        elif note.author == ledger.me:
            removal = ledger.nodes.get(note.subject)
            if removal and at.follows(removal):
                yield signed
