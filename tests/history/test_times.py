from random import Random

from uniclip_actors.messages import operations as op
from uniclip_actors.messages.entries import EntryFilter


def test_a_listing_by_time_agrees_with_a_scan_although_the_clock_jumps(world):
    desk, random = world.founded("desk"), Random(1)
    for number in range(700):
        if number % 150 == 0:
            desk.skew_clock(random.uniform(-3600, 3600))
        desk.execute(op.SendText(f"n{random.randrange(600)}"))  # Some move an old entry up.
        world.advance(1)
        if number % 70 == 69:
            everything = desk.execute(op.ListHistory(limit=1000)).entries
            since_ms, before_ms = sorted(random.choice(everything).at_ms for _ in range(2))
            for low, high in ((since_ms, before_ms), (since_ms, None), (None, before_ms)):
                wanted = EntryFilter(since_ms=low, before_ms=high)
                expected = [it for it in everything if (low or 0) <= it.at_ms < (high or 1 << 62)]
                assert list(desk.execute(op.ListHistory(1000, filter=wanted)).entries) == expected
