"""Everything that a host can ask, with its results and failures: one module for each owner."""
# ruff: noqa: F403

from uniclip_actors.messages.operations.admission import *
from uniclip_actors.messages.operations.clipboard import *
from uniclip_actors.messages.operations.engine import *
from uniclip_actors.messages.operations.membership import *
from uniclip_actors.messages.operations.network import *
from uniclip_actors.messages.operations.space import *
