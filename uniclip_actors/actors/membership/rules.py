"""Pure steps from one ledger to the next. Bad input raises `ProtocolError`, and changes nothing."""

from collections import Counter
from dataclasses import replace

from uniclip_actors.actors.membership.ledger import Ledger, Suffix
from uniclip_actors.actors.membership.survey import Survey
from uniclip_actors.crypto import lineage, mls
from uniclip_actors.crypto.lineage import Node
from uniclip_actors.crypto.sodium import Random
from uniclip_actors.messages.codec import decode
from uniclip_actors.messages.errors import ProtocolError
from uniclip_actors.messages.lineage import Add, Decision, Naming, Note, Rejoin, Remove, Signed

EVIDENCE_BYTES_MAX = lineage.HISTORY_BYTES_MAX
"""So one that follows a single branch never reaches it."""
STRANGER_BYTES_MAX = 4 << 20
STRANGERS_MAX = 4
"""Only so many unknown devices may have unfinished suffixes saved."""
NOTE_BYTES_MAX = 512
"""Notes are passed on as they were signed, and a page of them must fit in one message."""


def settle(ledger: Ledger) -> Survey:
    """Applies every add and rejoin that no undecided removal stands before."""
    dismissal = ledger.marks.dismissal
    if dismissal and lineage.id_of(dismissal.body) in ledger.nodes:
        ledger = ledger.marked(dismissal=None, dismissers=())
    for device, suffix in ledger.suffixes.items():
        if suffix.end.id in ledger.nodes:  # Another peer has delivered it.
            ledger = discard_suffix(ledger, device)
    while True:
        survey = Survey(ledger)
        ahead = [f for f in survey.forks if not f.ours and not isinstance(f.root.event, Remove)]
        if survey.pending or not ahead:
            return survey
        children = Counter(node.parent.id for node in ledger.nodes.values() if node.parent)
        for node in survey.beyond(max(ahead, key=lambda fork: len(fork.holders)).tip):
            if isinstance(node.event, Remove):
                break
            ledger = apply(ledger, node)
            if children[node.id] > 1:
                break  # A sibling of the next event may be a removal.


def apply(ledger: Ledger, node: Node) -> Ledger:
    """Moves the head to a child that another device made."""
    return ledger.moved_to(node, lineage.follow(_group(ledger), node))


def add(
    ledger: Ledger, device: str, name: str, join_id: str, key_package: bytes, random: Random
) -> Ledger:
    member = mls.verify_key_package(key_package)
    if member.identity != device.encode():
        raise ProtocolError("a key package of another device")
    group, commit, welcome = _group(ledger).add(key_package, random)
    tenure = ledger.next_tenure(device, ledger.head)
    event = Add(
        ledger.head.id,
        ledger.me,
        commit,
        device,
        member.signature_key,
        name,
        tenure,
        join_id,
        welcome,
    )
    return ledger.moved_to(lineage.extend(ledger.head, ledger.sign(event)), group)


def readmit(ledger: Ledger, device: str, join_id: str, signed: Signed) -> Ledger:
    """Applies the rejoin that a member made on this device's head."""
    node = lineage.extend(ledger.head, signed)
    event = node.event
    if not isinstance(event, Rejoin) or (event.author, event.join_id) != (device, join_id):
        raise ProtocolError("not this device's rejoin")
    return apply(ledger, node)


def remove(ledger: Ledger, device: str, random: Random) -> Ledger:
    group, commit = _group(ledger).remove(device.encode(), random)
    event = Remove(ledger.head.id, ledger.me, commit, device, ledger.head.members[device].admission)
    return ledger.moved_to(lineage.extend(ledger.head, ledger.sign(event)), group)


def rename(ledger: Ledger, name: str) -> Ledger:
    earlier, tenure = ledger.naming(ledger.me), ledger.head.members[ledger.me].tenure
    if earlier:
        tenure = max(tenure, earlier.tenure)
    naming = Naming(ledger.me, tenure, earlier.serial + 1 if earlier else 0, name)
    return ledger.noted(ledger.sign(naming))


def stand(ledger: Ledger, heads: dict[str, str]) -> Ledger:
    """Records where peers say that they stand. A head that verifies ends a peer's invalidity."""
    invalid = tuple(device for device in ledger.marks.invalid if device not in heads)
    return ledger.marked(heads=ledger.marks.heads | heads, invalid=invalid)


def discard_suffix(ledger: Ledger, device: str) -> Ledger:
    if device not in ledger.suffixes:
        return ledger
    return replace(ledger, suffixes={d: s for d, s in ledger.suffixes.items() if d != device})


def take_page(
    survey: Survey, device: str, tip: str, events: tuple[Signed, ...], *, is_its_head: bool
) -> Ledger:
    """Saves a page of the suffix that ends in `tip`, and takes that in once it is whole."""
    ledger = survey.ledger
    earlier, parent = ledger.suffixes.get(device), lineage.parent_of(events[0])
    ends_in_tip = lineage.id_of(events[-1].body) == tip
    if earlier and parent == earlier.end.id:
        suffix = Suffix((*earlier.pages, events), lineage.replay(earlier.end, events))
    elif parent and parent in ledger.nodes:
        suffix = Suffix((events,), lineage.replay(ledger.nodes[parent], events))
    elif earlier and any(events == page for page in earlier.pages):
        return ledger
    else:
        raise ProtocolError("a page follows no known event")
    size = sum(len(event.body) for page in suffix.pages for event in page)
    if size > STRANGER_BYTES_MAX and not survey.speaks(device):
        raise ProtocolError("a suffix is too long")
    ledger = discard_suffix(ledger, device)
    if ends_in_tip:
        is_stranger = not survey.speaks(device)
        return absorb(
            ledger, device, suffix.end, is_its_head=is_its_head, proves_sender=is_stranger
        )
    if any(node.id == tip for node in suffix.end.ancestry()):
        raise ProtocolError("a suffix runs past its tip")
    strangers = [each for each in ledger.suffixes if not survey.speaks(each)]
    if not survey.speaks(device) and len(strangers) >= STRANGERS_MAX:
        ledger = discard_suffix(ledger, strangers[0])
    return replace(ledger, suffixes=ledger.suffixes | {device: suffix})


def absorb(
    ledger: Ledger, sender: str, tip: Node, *, is_its_head: bool, proves_sender: bool = False
) -> Ledger:
    """Takes verified events into the tree, and applies those that need no decision."""
    new = {node.id: node for node in tip.path() if node.id not in ledger.nodes}
    account = sender if is_its_head and sender in ledger.head.members else ""
    ledger = replace(ledger, nodes=ledger.nodes | new)
    if proves_sender and not Survey(ledger).credible(sender, tip):
        raise ProtocolError("a stranger's history does not admit it")
    survey = settle(ledger)
    # What waits behind a removal is tried now, so that accepting it cannot fail later.
    group = survey.ledger.group
    for node in survey.beyond(tip) if tip.follows(survey.head) else ():
        group = group and lineage.follow(group, node)
    kept = [node for node in new.values() if not survey.on_path(node)]
    return _charged(survey.ledger, account, kept) if kept else survey.ledger


def _charged(ledger: Ledger, account: str, evidence: list[Node]) -> Ledger:
    """Bounds the forks that are kept.

    Each member has an allowance for the branches that it stands on, and hearsay shares one. So a
    flood of forks cannot keep out the removal that another member has applied.
    """
    spent = ledger.marks.evidence.get(account, 0)
    if spent >= EVIDENCE_BYTES_MAX:
        raise ProtocolError("too much evidence")
    spent += sum(lineage.size_of(node.signed) for node in evidence)
    return ledger.marked(evidence=ledger.marks.evidence | {account: spent})


def take_dismissal(ledger: Ledger, sender: str, signed: Signed) -> Ledger:
    """Saves a member's word that this device was removed."""
    event, head = lineage.removal(signed), ledger.head
    if (event.device, event.admission) != (ledger.me, head.members[ledger.me].admission):
        return ledger  # It removed the member that this device was before it was admitted again.
    if parent := ledger.nodes.get(event.parent):
        node = lineage.extend(parent, signed)
        return stand(absorb(ledger, sender, node, is_its_head=True), {sender: node.id})
    if sender not in head.members:
        return ledger
    # A device that lags is not sent what it missed. If the author is one of those it never met,
    # the sender vouches for it, and could as well have made the removal itself.
    if author := head.members.get(event.author):
        lineage.verify(author.signing_key, signed)
    dismissers = ledger.marks.dismissers if ledger.marks.dismissal == signed else ()
    return ledger.marked(dismissal=signed, dismissers=tuple(sorted({*dismissers, sender})))


def take_notes(survey: Survey, sender: str, notes: tuple[Signed, ...]) -> Ledger:
    ledger = survey.ledger
    for signed in notes:
        note: Note = decode(signed.body, Note)
        if isinstance(note, Decision):
            about = ledger.nodes.get(note.subject)
            wanted = note.author == sender and bool(about and isinstance(about.event, Remove))
        else:
            wanted = sender in survey.head.members
        author = survey.head.members.get(note.author)
        if wanted and author and len(signed.body) <= NOTE_BYTES_MAX:
            lineage.verify(author.signing_key, signed)
            ledger = ledger.noted(signed)
    return ledger


def _group(ledger: Ledger) -> mls.Group:
    if not ledger.group:
        raise ProtocolError("this device is no member")
    return ledger.group
