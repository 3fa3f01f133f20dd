"""Runs many real engines on one thread, under a seeded scheduler with a virtual clock and network.

with World(seed=7) as world:
    laptop, phone = world.paired("laptop", "phone")
    laptop.copy("gate 12")
    world.run_until(lambda: phone.text == "gate 12")
"""

from uniclip_actors.testing.node import Node
from uniclip_actors.testing.world import PASSPHRASE, SimulationError, World

__all__ = ["PASSPHRASE", "Node", "SimulationError", "World"]
