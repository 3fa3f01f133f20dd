"""Histories to measure with."""

import random
import string
from itertools import islice

from uniclip_actors.messages.operations.clipboard import Send
from uniclip_actors.messages.values import TEXT, Representation, Snapshot

COMMON_WORD, RARE_WORD = "meeting", "zeppelin"
"""In every second text, and in every thousandth."""


def texts(count):
    """About 100 B each, all different, and the same in every run."""
    rng = random.Random(0)
    filler = ["".join(rng.choices(string.ascii_lowercase, k=7)) for _ in range(5000)]
    for number in range(count):
        planted = [COMMON_WORD] * (number % 2 == 0) + [RARE_WORD] * (number % 1000 == 0)
        yield " ".join(rng.choices(filler, k=12) + planted)


def fill(device, count, start=0):
    """Takes its history from `start` entries to `count`, and sends none of them."""
    clips = (Snapshot((Representation(TEXT, each.encode()),)) for each in texts(count))
    engine, left = device.connect(), islice(clips, start, None)
    while batch := [engine.submit(Send(clip, targets=())) for clip in islice(left, 500)]:
        for pending in batch:
            pending.wait(120)
