"""Everything that a host can ask, with its results and failures: one module for each owner.

A module loads when a name is first asked for, so a short command pays only for its own.
"""
# ruff: noqa: F403

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from uniclip_actors.messages.operations.admission import *
    from uniclip_actors.messages.operations.bin import *
    from uniclip_actors.messages.operations.clipboard import *
    from uniclip_actors.messages.operations.engine import *
    from uniclip_actors.messages.operations.files import *
    from uniclip_actors.messages.operations.gist import *
    from uniclip_actors.messages.operations.history import *
    from uniclip_actors.messages.operations.membership import *
    from uniclip_actors.messages.operations.network import *
    from uniclip_actors.messages.operations.search import *
    from uniclip_actors.messages.operations.space import *
    from uniclip_actors.messages.operations.workspace import *
else:

    def __getattr__(name):
        from uniclip_actors.messages.catalog import find

        return find(__name__, name)
