"""Two real daemons, paired and syncing, in a folder that is then removed."""

import os
import signal
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import click

from uniclip_actors.cli import core
from uniclip_actors.hosts.daemon import launch
from uniclip_actors.hosts.daemon.options import Options
from uniclip_actors.messages.operations.admission import IssueInvitation, Joined, JoinSpace
from uniclip_actors.messages.operations.clipboard import Paste, Send
from uniclip_actors.messages.operations.engine import QueryStatus
from uniclip_actors.messages.operations.space import CreateSpace
from uniclip_actors.messages.values import HTML, TEXT, Representation, Snapshot
from uniclip_actors.runtime.client import Client
from uniclip_actors.runtime.folders import Folders

_PRIVATE = Options(clipboard="memory", listen=("127.0.0.1", 0), discovery=False)
_GREETING = "Grüße from the desk: gate 12"


@click.command()
def demo() -> None:
    """Pair two temporary devices on this machine, and sync between them.

    It touches neither your clipboard, your own profile nor the network.
    """
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))  # So that the daemons are stopped.
    passphrase = os.urandom(16).hex()
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="uniclip-demo-")))
        with _step("Start two daemons, desk and laptop"):
            desk, laptop = (_start(stack, folder / name) for name in ("desk", "laptop"))
        with _step("Create a space on desk"):
            desk.execute(CreateSpace("desk", passphrase))
        invitation = desk.execute(IssueInvitation())
        with _step(f"Join from laptop with the code {invitation.code}"):
            address = f"127.0.0.1:{desk.execute(QueryStatus()).listening_port}"
            joined = laptop.execute(JoinSpace(invitation.code, "laptop", passphrase, address))
            if not isinstance(joined, Joined):
                raise core.Failed(joined.advice)
        with _step("Copy text on desk, and paste it on laptop"):
            pasted = _carry(desk, laptop, {TEXT: _GREETING.encode()})
        core.say(f"    {pasted[0]}")
        with _step("Copy rich text on laptop, and paste it on desk"):
            pasted += _carry(laptop, desk, {TEXT: b"On my way", HTML: b"On my <b>way</b>"})
        core.say(f"    {pasted[1]}", f"    {pasted[2]}")
    core.show(
        {"pasted": pasted},
        "",
        "Both clips arrived, end-to-end encrypted. The two devices have been removed.",
        "To do it for real, run `uniclip init` and `uniclip invite` here,",
        "then `uniclip join CODE` on another machine.",
    )


@contextmanager
def _step(title: str) -> Iterator[None]:
    started_s = time.monotonic()
    yield
    core.say(f"{title:<50}{(time.monotonic() - started_s) * 1000:>6.0f} ms")


def _start(stack: ExitStack, home: Path) -> Client:
    client = launch.launch(Folders(home), _PRIVATE)
    # On a new connection, because Ctrl-C may leave this one in the middle of a call.
    stack.callback(lambda: launch.stop(Client(Folders(home).socket)))
    return stack.enter_context(client)


def _carry(source: Client, target: Client, formats: dict[str, bytes]) -> list[str]:
    copied = Snapshot(tuple(Representation(mime, data) for mime, data in formats.items()))
    source.execute(Send(copied))
    pasted = target.execute(Paste())
    if not isinstance(pasted, Snapshot) or set(pasted.representations) != set(
        copied.representations
    ):
        raise core.Failed("The clip did not arrive; this is a fault in UniClip.")
    return [each.data.decode() for each in pasted.representations]
