"""The console, opened on a simulation."""

import asyncio
import re

from msgspec.structs import replace

from uniclip_actors.console.app import ConsoleApp
from uniclip_actors.messages import operations as op
from uniclip_actors.messages.errors import EngineError
from uniclip_actors.messages.socket import DAEMON_GONE


def screens(inspect, *steps, size=(150, 50)):
    """Gives the text on the screen after each step: a function to call, or keys to press."""

    async def drive():
        app, seen = ConsoleApp(inspect), []
        async with app.run_test(size=size) as pilot:
            for step in steps:
                await pilot.press(*step.split()) if isinstance(step, str) else step()
                app.sample()
                await pilot.pause()
                strips = app.screen._compositor.render_strips()
                seen.append("\n".join(strip.text for strip in strips))
        return seen

    return asyncio.run(drive())


def test_it_shows_the_tree_a_filtered_tail_a_route_and_the_links(world):
    desk, laptop = world.paired("desk", "laptop")
    desk.execute(op.SendText("hello"))
    steps = "", "slash s e n d t e x t enter", "o", "l"
    everything, filtered, route, links = screens(desk.engine.inspect, *steps)

    for actor in desk.engine.inspect().tree.children:
        assert re.search(rf"[├└] {actor.name} +running", everything)
    assert "SaveClip" in everything
    assert "SendText" in filtered and "SaveClip" not in filtered
    assert re.search(
        r"SendText +engine +clipboard sync.*SaveClip +clipboard sync +history", route, re.S
    )
    assert re.search(rf"{laptop.id[:6]} +\w+ +content", links)
    assert "commit" in links


def test_it_shows_where_an_actor_is_stuck_and_keeps_the_last_state_of_a_dead_engine(world):
    healthy = world.founded("desk").engine.inspect()
    first, *others = healthy.tree.children
    stuck = replace(first, handling="[red]SaveClip", handling_s=12.0, mailbox=41, restarts=3)
    feed = [replace(healthy, tree=replace(healthy.tree, children=(stuck, *others)))]

    def inspect():
        if not feed:
            raise EngineError(DAEMON_GONE)
        return feed[0]

    live, dead = screens(inspect, "", feed.clear)
    row = rf"{first.name} +stuck +41 .* 3 +\[red\]SaveClip for 12.0 s"
    assert re.search(row, live) and re.search(row, dead)
    assert "has gone" in dead and "has gone" not in live


def test_pausing_holds_the_picture(world):
    desk = world.founded("desk")
    steps = "space", lambda: desk.execute(op.SendText("hello")), "space"
    _, paused, resumed = screens(desk.engine.inspect, *steps)
    assert "SendText" not in paused
    assert "SendText" in resumed
