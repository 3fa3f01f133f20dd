"""Carries the store into a new space, or onto another branch of the same one."""

from msgspec.structs import replace

from uniclip_actors.actors.workspace import terms
from uniclip_actors.actors.workspace.store import Store
from uniclip_actors.messages.mail.membership import Roster
from uniclip_actors.messages.mail.space import Space
from uniclip_actors.messages.operations.workspace import NAME_CHARACTERS_MAX
from uniclip_actors.messages.wire.workspace import Change, Collection, Head

_DRAFT = " (draft)"


def arrive(store: Store, space: Space, roster: Roster, me: str, *, renewed: bool) -> None:
    """`renewed` says that this store has replaced a damaged one."""
    left, generation = store.record("space", "", tuple[str, str]) or ("", "")
    if generation == space.generation:
        return
    head = store.head
    with store.transaction():
        store.shelve(store.live(Collection.SNIPPETS))
        store.shelve(_beside_committed(store, draft) for draft in _drafts(store, me))
        if left != space.id or not terms.belongs(head, roster, me):
            store.put_record("floor", left, max(floor(store, left), head.revision.number))
            store.clear_document()
            store.drop_written()
            store.drop_records("output")
            # A founder that comes back must not start again from an empty document.
            lost = renewed and not left and any(peer.active for peer in roster.peers.values())
            head = Head(coordinator="" if lost or floor(store, space.id) else roster.founder)
            store.put_record("head", "", head)
        store.put_record("space", "", (space.id, space.generation))
    store.head = head


def floor(store: Store, space_id: str) -> int:
    """The highest revision number that this device once held there, and so may never reuse."""
    return store.record("floor", space_id, int) or 0


def _drafts(store: Store, me: str) -> list[Change]:
    return [
        change
        for written in store.journal(after=store.head.last_edit(me).sequence)
        for change in written.mutation.changes
        if change.place.collection is Collection.SNIPPETS
    ]


def _beside_committed(store: Store, draft: Change) -> Change:
    committed = store.item(draft.place)
    if not committed or committed.value in (None, draft.value):
        return draft
    name = draft.place.name[: NAME_CHARACTERS_MAX - len(_DRAFT)] + _DRAFT
    return Change(replace(draft.place, name=name), draft.value)
