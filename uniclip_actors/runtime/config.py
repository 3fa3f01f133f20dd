"""What a host decides before an engine starts."""

from typing import NamedTuple

DEFAULT_PORT = 42715


class EngineConfig(NamedTuple):
    profile: str = "default"
    """The name of this device's folder, inside the host's data folder."""
    listen: tuple[str, int] | None = None
    """A host and port, which must be free. By default: every interface, on `DEFAULT_PORT` or,
    if that is taken, on another that is remembered."""
    discovery: bool = True
    """Whether to announce this device and look for others on the LAN."""
