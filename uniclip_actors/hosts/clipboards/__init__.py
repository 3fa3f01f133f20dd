"""The system clipboards. A back end is imported only when it is opened."""

from uniclip_actors.hosts.clipboards.host import HostClipboard, open_clipboard

__all__ = ["HostClipboard", "open_clipboard"]
