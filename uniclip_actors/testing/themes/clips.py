"""Copies and pastes of text."""

from functools import partial

from uniclip_actors.messages import operations as op
from uniclip_actors.messages.values import TEXT, URI_LIST, Snapshot
from uniclip_actors.testing.node import Node
from uniclip_actors.testing.story import Circles, Steps, Story, Theme
from uniclip_actors.testing.themes.members import Members


class Clips(Theme):
    def __init__(self, story: Story, members: Members) -> None:
        super().__init__(story)
        self._members = members

    def steps(self) -> Steps:
        return {self._copy: 10, self._paste: 2}

    def check(self, circles: Circles) -> None:
        for node in circles:
            self._check_register(node, node.execute(op.Paste()))
        for sender, circle in circles.items():
            sender.copy(text := self.story.label("last", sender))
            self.world.advance(1)
            for node in self.story.others(sender):
                got = node.text == text
                detail = f"{node.name} {'got' if got else 'did not get'} {text}"
                self.invariants.require(got == (node in circle), "converges", detail)

    def _copy(self, node: Node) -> None:
        story = self.story
        text = story.label("clip", node)
        self.invariants.barred[text] += self._members.shut_out_by(node)
        story.ambush()
        if story.chance(0.4):
            node.copy(text)
        else:
            sending = op.SendText(text, story.targets(node, text))
            story.ask(node, sending, lambda sent: story.delivered(node, text, sent.deliveries))
        for other in self.world.nodes:
            if other.clipboard.failing:
                story.within(0.02, partial(self._paste, other))

    def _paste(self, node: Node) -> None:
        self.story.ask(node, op.Paste(), lambda pasted: self._check_register(node, pasted))

    def _check_register(self, node: Node, pasted: Snapshot | op.Unavailable) -> None:
        if isinstance(pasted, Snapshot) and not pasted.get(URI_LIST):
            held = pasted.get(TEXT) in node.clipboard.texts_held
            self.invariants.require(held, "register", f"{node.name} ran ahead of its clipboard")
