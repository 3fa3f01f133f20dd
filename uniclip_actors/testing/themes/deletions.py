"""The bin. What was purged or retracted stays gone, and every purge ends."""

from uniclip_actors.messages import operations as op
from uniclip_actors.messages.entries import EntryPage
from uniclip_actors.testing.invariants import labels
from uniclip_actors.testing.node import Node
from uniclip_actors.testing.story import Circles, Steps, Story, Theme

_UNFINISHED = (op.BinOutcome.PENDING_RECOVERY, op.BinOutcome.PARTIAL_FAILURE)


class Deletions(Theme):
    def __init__(self, story: Story) -> None:
        super().__init__(story)
        self._deleted: list[tuple[Node, str, op.BinReceipt, int]] = []
        """Each with the number of the roster that its node had then."""
        self._restored: set[tuple[Node, str]] = set()

    def steps(self) -> Steps:
        return {self._delete: 3, self._open_bin: 1}

    def check(self, circles: Circles) -> None:
        require = self.invariants.require
        held = {node: labels(node, op.ListHistory) for node in circles}
        for node in circles:
            for receipt in node.execute(op.ListBinReceipts()):
                ended = receipt.outcome not in _UNFINISHED
                require(ended, "purges end", f"a {receipt.action} on {node.name} is unfinished")
        for node, label, receipt, since in self._deleted:
            # A removal ends what is owed, even if the device is admitted anew.
            owed = set(receipt.retracting_from)
            for roster in self.invariants.rosters[node][since:]:
                owed &= {device for device, peer in roster.peers.items() if peer.active}
            told = [other for other in circles[node] if other.id in owed]
            for each in (node, *told):
                gone = label not in held[each] or (each, label) in self._restored
                require(gone, "stays deleted", f"{each.name} holds {label}, deleted on {node.name}")
            if receipt.action is op.BinAction.PURGE:
                gone = label not in labels(node, op.ListBin)
                require(gone, "stays deleted", f"{node.name} keeps the purged {label} in its bin")

    def _delete(self, node: Node) -> None:
        def listed(page: EntryPage) -> None:
            if page.entries:
                entry = self.random.choice(page.entries)
                self._delete_entry(node, entry.id, entry.preview)

        self.story.ask(node, op.ListHistory(limit=3), listed)

    def _delete_entry(self, node: Node, entry_id: str, label: str) -> None:
        forever, everywhere = self.story.chance(0.4), self.story.chance(0.4)
        since = len(self.invariants.rosters[node]) - 1
        self.invariants.binned[label].append(node)
        if forever:
            self.invariants.purged[label].append(node)
        if everywhere:
            from_origin = label.endswith(f"-{node.name}")
            fate = self.invariants.purged if from_origin else self.invariants.binned
            fate[label] += self.story.others(node)

        def reconsider() -> None:
            if self.story.chance(0.4):
                self._open_bin(node)

        def ended(receipt: op.BinReceipt) -> None:
            if receipt.outcome is op.BinOutcome.SUCCESS:
                self._deleted.append((node, label, receipt, since))
            self.story.within(1.0, reconsider)

        self.story.ambush()
        self.story.ask(node, op.DeleteEntries((entry_id,), forever, everywhere), ended)

    def _open_bin(self, node: Node) -> None:
        def listed(page: EntryPage) -> None:
            if not page.entries:
                return
            entry = self.random.choice(page.entries)
            prepare: op.PreparePurge | op.PrepareRestore
            if self.story.chance(0.5):
                prepare = op.PreparePurge((entry.id,))
                self.invariants.purged[entry.preview].append(node)
            else:
                prepare = op.PrepareRestore((entry.id,))
                self._restored.add((node, entry.preview))
            self.story.ask(node, prepare, lambda plan: self.story.ask(node, op.ExecutePlan(plan)))

        self.story.ask(node, op.ListBin(), listed)
