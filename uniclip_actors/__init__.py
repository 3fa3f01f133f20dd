"""An end-to-end encrypted, peer-to-peer clipboard engine.

Names load on first use, so that a short-lived command pays only for what it needs.
"""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from uniclip_actors.engine import Engine as Engine
    from uniclip_actors.hosts import system_capabilities as system_capabilities
    from uniclip_actors.messages.errors import EngineError as EngineError
    from uniclip_actors.messages.values import Representation as Representation
    from uniclip_actors.messages.values import Snapshot as Snapshot
    from uniclip_actors.runtime.capabilities import HostCapabilities as HostCapabilities
    from uniclip_actors.runtime.config import EngineConfig as EngineConfig

_HOMES = {
    "Engine": "engine",
    "EngineConfig": "runtime.config",
    "EngineError": "messages.errors",
    "HostCapabilities": "runtime.capabilities",
    "Representation": "messages.values",
    "Snapshot": "messages.values",
    "system_capabilities": "hosts",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> object:
    from importlib import import_module

    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
