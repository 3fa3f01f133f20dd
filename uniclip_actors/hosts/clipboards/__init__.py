"""The system clipboards. A back end is imported only when it is opened."""

from uniclip_actors.hosts.clipboards.host import CLIPBOARD_NAMES, HostClipboard, open_clipboard

__all__ = ["CLIPBOARD_NAMES", "HostClipboard", "open_clipboard"]
