"""The other programs that benchmarks need, and where they come from."""

import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

TOOLS = Path(sys.prefix, "bench-tools")
"""An environment for peers from PyPI, so that their requirements never touch ours."""


@dataclass(frozen=True)
class Peer:
    """The first package is the one whose version is reported."""

    debian: tuple[str, ...] = ()
    pypi: tuple[str, ...] = ()

    def version(self):
        if self.pypi:
            return self.pypi[0]
        query = "dpkg-query", "--show", "--showformat=${Package} ${Version}", self.debian[0]
        return subprocess.run(query, capture_output=True, text=True).stdout or "not installed"


PEERS = {
    "copyq": Peer(("copyq", "copyq-plugins", "xvfb", "xclip")),
    "curl": Peer(("curl",)),
    "kdeconnect": Peer(("kdeconnect", "kio", "dbus", "qtwayland5", "xvfb", "xclip")),
    "nftables": Peer(("nftables",)),
    "rsync": Peer(("rsync", "openssh-client", "openssh-server")),
    "sway": Peer(("sway", "wl-clipboard")),
    "syncthing": Peer(("syncthing", "curl")),
    "wormhole": Peer(
        pypi=(
            "magic-wormhole==0.24.0",
            "magic-wormhole-mailbox-server==0.8.0",
            "magic-wormhole-transit-relay==0.5.0",
        )
    ),
    "xvfb": Peer(("xvfb", "xclip")),
}
