"""Everything that the engine tells its hosts: one module for each owner.

A module loads when a name is first asked for, so a short command pays only for its own.
"""
# ruff: noqa: F403

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from uniclip_actors.messages.events.admission import *
    from uniclip_actors.messages.events.clipboard import *
    from uniclip_actors.messages.events.engine import *
    from uniclip_actors.messages.events.files import *
    from uniclip_actors.messages.events.history import *
    from uniclip_actors.messages.events.membership import *
    from uniclip_actors.messages.events.network import *
    from uniclip_actors.messages.events.search import *
    from uniclip_actors.messages.events.space import *
    from uniclip_actors.messages.events.workspace import *
else:

    def __getattr__(name):
        from uniclip_actors.messages.catalog import find

        return find(__name__, name)
