"""Edits of the shared boards. None vanishes from its author, and those who sync agree."""

from typing import Any

from uniclip_actors.messages import operations as op
from uniclip_actors.messages.base import Operation
from uniclip_actors.messages.values import TEXT, Representation, Snapshot
from uniclip_actors.testing.node import Node
from uniclip_actors.testing.story import Circles, Steps, Story, Theme

_BOARD = "board"


class Boards(Theme):
    def __init__(self, story: Story) -> None:
        super().__init__(story)
        self._kept: list[tuple[Node, str]] = []
        """Snippets with a name of their own, which no other edit touches."""

    def steps(self) -> Steps:
        return {self._add: 3, self._contend: 1.5, self._hand_over: 0.5}

    def check(self, circles: Circles) -> None:
        require = self.invariants.require
        for node, text in self._kept:
            kept = any(text in _texts(node, shelf) for shelf in op.Shelf)
            require(kept, "edits survive", f"{text} is neither a snippet, a draft nor former")
        states = {node: node.execute(op.QueryWorkspace()) for node in circles}
        for node, circle in circles.items():
            state = states[node]
            if not any(other.id == state.coordinator for other in circle):
                continue
            require(not state.drafts or state.conflict, "boards agree", f"{node.name} has drafts")
            coordinator = next(other for other in circle if other.id == state.coordinator)
            theirs = states[coordinator]
            same = (state.term, state.revision) == (theirs.term, theirs.revision)
            if same and not (state.drafts or theirs.drafts):
                same = _texts(node, op.Shelf.CURRENT) == _texts(coordinator, op.Shelf.CURRENT)
            require(same, "boards agree", f"{node.name} differs from {coordinator.name}")

    def _add(self, node: Node) -> None:
        text = self.story.label("edit", node)
        self.story.ambush()
        self.story.ask(node, _adding(text, text), lambda _: self._kept.append((node, text)))

    def _contend(self, node: Node) -> None:
        edits: tuple[Operation[Any], ...] = (
            _adding("shared", self.story.label("edit", node)),
            op.RemoveSnippet(_BOARD, "shared"),
            op.RetryEdits(),
        )
        self.story.ask(node, self.random.choices(edits, (3, 1, 2))[0])

    def _hand_over(self, node: Node) -> None:
        if others := self.story.others(node):
            self.story.ask(node, op.HandOverWorkspace(self.random.choice(others).id))


def _adding(name: str, text: str) -> op.AddSnippet:
    return op.AddSnippet(_BOARD, name, Snapshot((Representation(TEXT, text.encode()),)))


def _texts(node: Node, shelf: op.Shelf) -> list[str]:
    return [snippet.preview for snippet in node.execute(op.ListSnippets(shelf=shelf))]
