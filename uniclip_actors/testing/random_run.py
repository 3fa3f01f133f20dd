"""A random life of a space: work and faults in any order, and then a time to heal."""

from typing import NamedTuple

from uniclip_actors.messages.errors import EngineError
from uniclip_actors.testing.story import Story
from uniclip_actors.testing.themes.boards import Boards
from uniclip_actors.testing.themes.clips import Clips
from uniclip_actors.testing.themes.deletions import Deletions
from uniclip_actors.testing.themes.faults import Faults
from uniclip_actors.testing.themes.files import Files
from uniclip_actors.testing.themes.members import Members
from uniclip_actors.testing.world import SimulationError, World

STEPS = 50
_GAPS_S = (0.002, 0.005, 0.02, 0.2, 2.0, 8.0)
_EMPHASES = (0.2, 1, 1, 3)
"""Each run favours some steps and neglects others, which reaches more states than one mix."""
_HEALING_S = 330.0
"""Longer than the slowest repeat, and than an invitation lasts."""
_DECIDING_S = 45.0
_QUIET_S = 30.0
_QUIET_MESSAGES_MAX = 40
"""For each pair of nodes: enough to dial an absent device, and for a periodic exchange."""


class Verdict(NamedTuple):
    seed: int
    trace_digest: str
    problem: str | None


def simulate(seed: int) -> Verdict:
    with World(seed) as world:
        try:
            run(world)
        except SimulationError as error:
            return Verdict(seed, world.trace_digest, str(error))
        return Verdict(seed, world.trace_digest, None)


def run(world: World) -> None:
    """Steps do not wait for their operations, so these overlap with each other and with faults."""
    story = Story(world)
    random, faults, members = story.random, Faults(story), Members(story)
    themes = (faults, members, Files(story), Deletions(story), Boards(story), Clips(story, members))
    steps = {step: weight for theme in themes for step, weight in theme.steps().items()}
    weights = [weight * random.choice(_EMPHASES) for weight in steps.values()]
    for step in random.choices(list(steps), weights, k=STEPS):
        node = random.choices(world.nodes, [1 + 4 * each.has_profile for each in world.nodes])[0]
        if node.alive:
            step(node)
        else:
            node.restart()
        world.advance(random.choice(_GAPS_S) * random.random())
    try:
        faults.end()
        world.advance(_HEALING_S)
        for _ in range(STEPS):
            if not members.decide_removals():
                break
            world.advance(_DECIDING_S)
        else:
            world.violate("converges: a removal stays undecided, however often it is answered")
        _check_quiet(story)
        circles = members.circles()
        story.invariants.check_at_rest(list(circles))
        for theme in themes:
            theme.check(circles)
    except EngineError as error:
        world.violate(f"recovers: with every fault over, an operation failed as {error.code}")
    world.advance(0)


def _check_quiet(story: Story) -> None:
    world, before = story.world, story.world.messages
    world.advance(_QUIET_S)
    count = world.messages - before
    quiet = count <= _QUIET_MESSAGES_MAX * len(world.nodes) ** 2
    story.invariants.require(quiet, "goes quiet", f"{count} messages in {_QUIET_S:g} idle seconds")
