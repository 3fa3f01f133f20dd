"""Small files, sent and cancelled. One that was accepted is whole, and no transfer hangs."""

import os
from pathlib import Path

from uniclip_actors.hosts.files import handle_of, path_of
from uniclip_actors.messages import operations as op
from uniclip_actors.messages.values import URI_LIST, Snapshot
from uniclip_actors.testing.invariants import labels
from uniclip_actors.testing.node import Node
from uniclip_actors.testing.story import Circles, Steps, Theme

_SIZES = (0, 10, 3_000, 200_000)


class Files(Theme):
    def steps(self) -> Steps:
        return {self._send: 3}

    def check(self, circles: Circles) -> None:
        for node, circle in circles.items():
            for transfer in node.execute(op.ListTransfers()):
                reachable = any(other.id == transfer.device for other in circle)
                waits = transfer.state is op.TransferState.WAITING and not reachable
                detail = f"{transfer.title} is {transfer.state} on {node.name}"
                self.invariants.require(transfer.state.ended or waits, "transfers end", detail)
            for label, entry_id in labels(node, op.ListHistory).items():
                if label.startswith("file") and node in self.invariants.promised[label]:
                    whole = _content(node.execute(op.Paste(entry_id))) == self._sent(label)
                    self.invariants.require(whole, "files whole", f"{label} on {node.name}")

    def _send(self, node: Node) -> None:
        story = self.story
        name = story.label("file", node)
        path = self.world.folder / name
        path.write_bytes(self.random.randbytes(self.random.choice(_SIZES)))
        os.utime(path, (0, 0))
        sending = op.SendFiles((handle_of(path),), story.targets(node, name))
        story.ambush()
        story.ask(node, sending, lambda sent: story.delivered(node, name, sent.deliveries))
        if story.chance(0.4):
            canceller = self.random.choice((node, self.random.choice(self.world.nodes)))
            story.within(0.03, lambda: self._cancel(canceller))

    def _cancel(self, node: Node) -> None:
        def listed(transfers: tuple[op.Transfer, ...]) -> None:
            if transfers:
                self.story.ask(node, op.CancelTransfer(transfers[0].id))

        self.story.ask(node, op.ListTransfers(), listed)

    def _sent(self, name: str) -> bytes:
        return (self.world.folder / name).read_bytes()


def _content(pasted: Snapshot | op.Unavailable) -> bytes | None:
    uri = pasted.get(URI_LIST) if isinstance(pasted, Snapshot) else None
    return Path(path_of(uri.decode().strip())).read_bytes() if uri else None
