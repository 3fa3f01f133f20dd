"""Finds the user's desktop session, and tells a local display from a forwarded one."""

import os
import re
import socket
import struct
from collections.abc import Mapping
from pathlib import Path

from uniclip_actors.messages.socket import DISPLAY_VARIABLES

X11_SOCKETS = Path("/tmp/.X11-unix")
FORWARDED = "The display is forwarded from another machine, so its clipboard is left alone."
_FORWARDERS = {"ssh", "sshd", "sshd-session", "waypipe"}


def display_variables(environ: Mapping[str, str]) -> dict[str, str]:
    return {name: environ[name] for name in DISPLAY_VARIABLES if environ.get(name)}


def is_forwarded(connection: socket.socket) -> bool:
    """waypipe and `ssh -R` listen on a Unix socket too, so only their process gives them away."""
    try:
        peer = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, struct.calcsize("3i"))
        pid, _, _ = struct.unpack("3i", peer)
        return Path(f"/proc/{pid}/comm").read_bytes().strip().decode("latin-1") in _FORWARDERS
    except (AttributeError, OSError):
        return False  # Not Linux, or the server is outside this container.


def published_session(runtime_dir: str | None) -> dict[str, str]:
    """The display that the user's desktop announced to systemd at login, if any.

    Sockets found lying around are never tried: they may belong to a greeter, a test or another
    user. They only say whether asking is worth starting a process.
    """
    if runtime_dir is None:
        return {}
    if not (any(X11_SOCKETS.glob("X*")) or any(Path(runtime_dir).glob("wayland-*"))):
        return {}
    import subprocess

    try:
        listing = subprocess.run(
            ["systemctl", "--user", "show-environment"],
            env={"PATH": os.environ.get("PATH", os.defpath), "XDG_RUNTIME_DIR": runtime_dir},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=2,
        ).stdout
    except (OSError, subprocess.TimeoutExpired):
        return {}
    return display_variables(dict(re.findall(r"^(\w+)=(.*)$", os.fsdecode(listing), re.MULTILINE)))
