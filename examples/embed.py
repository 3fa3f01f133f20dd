"""Two engines in one process, on loopback: they pair, and one hears what the other sends."""

import tempfile
from pathlib import Path

from uniclip_actors import Engine, EngineConfig, HostCapabilities
from uniclip_actors.messages import events
from uniclip_actors.messages import operations as op

PASSPHRASE = "correct horse battery staple"


def start(folder: Path) -> Engine:
    config = EngineConfig(listen=("127.0.0.1", 0), discovery=False)
    return Engine.start(config, HostCapabilities(folder / "data", folder / "cache"))


with (
    tempfile.TemporaryDirectory() as root,
    start(Path(root, "desk")) as desk,
    start(Path(root, "laptop")) as laptop,
):
    desk.execute(op.CreateSpace(device_name="desk", passphrase=PASSPHRASE))
    invitation = desk.execute(op.IssueInvitation()).invitation
    joined = laptop.execute(op.JoinSpace(invitation, device_name="laptop", passphrase=PASSPHRASE))
    if isinstance(joined, op.JoinRefused):
        raise SystemExit(joined.advice)

    with laptop.events() as stream:
        desk.submit(op.SendText("gate 31"))
        received = next(event for event in stream if isinstance(event, events.ClipReceived))
    print(laptop.execute(op.Paste(received.entry_id)).get("text/plain").decode())
