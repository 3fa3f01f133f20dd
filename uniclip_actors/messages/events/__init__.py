"""Everything that the engine tells its hosts: one module for each owner."""
# ruff: noqa: F403

from uniclip_actors.messages.events.admission import *
from uniclip_actors.messages.events.clipboard import *
from uniclip_actors.messages.events.engine import *
from uniclip_actors.messages.events.membership import *
from uniclip_actors.messages.events.space import *
