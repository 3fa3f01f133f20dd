"""What running on a real system takes: clipboards, keyring, files, and the daemon."""

from pathlib import Path
from typing import TYPE_CHECKING

from uniclip_actors.runtime.folders import Folders

if TYPE_CHECKING:
    from uniclip_actors.runtime.capabilities import Clipboard, HostCapabilities, SecureStorage

CLIPBOARD_NAMES = ("auto", "memory", "x11", "wayland", "macos", "windows")


def system_capabilities(
    home: str | Path | None = None,
    *,
    clipboard: "str | Clipboard" = "auto",
    secure_storage: "SecureStorage | None" = None,
) -> "HostCapabilities":
    """This system's folders, keyring, clipboard and files, as the daemon uses them.

    A `home`, or `UNICLIP_HOME`, puts everything under one folder and leaves the keyring alone.
    """
    from uniclip_actors.hosts.clipboards import open_clipboard
    from uniclip_actors.hosts.files import LocalFiles
    from uniclip_actors.hosts.keystores import SystemKeyring
    from uniclip_actors.hosts.private import make_private
    from uniclip_actors.runtime.capabilities import HostCapabilities

    folders = Folders.find(home)
    for folder in (folders.data, folders.cache):
        make_private(folder)
    return HostCapabilities(
        data_folder=folders.data,
        cache_folder=folders.cache,
        clipboard=open_clipboard(clipboard) if isinstance(clipboard, str) else clipboard,
        secure_storage=secure_storage or (None if folders.home else SystemKeyring()),
        files=LocalFiles(),
    )
