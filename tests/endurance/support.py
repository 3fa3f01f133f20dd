"""What the endurance runs share."""

from pathlib import Path

from msgspec.structs import replace

from tests.support.daemons import PASSPHRASE
from uniclip_actors.hosts.daemon.launch import launch
from uniclip_actors.hosts.daemon.options import load_options, save_options
from uniclip_actors.hosts.files import path_of
from uniclip_actors.messages import operations as op
from uniclip_actors.messages.values import TEXT, URI_LIST, Representation, Snapshot
from uniclip_actors.runtime.remote import RemoteEngine

BINARY = "application/octet-stream"


def clip(text, data=None):
    extra = (Representation(BINARY, data),) if data else ()
    return Snapshot((Representation(TEXT, text.encode()), *extra))


def pasted_file(snapshot):
    return Path(path_of(snapshot.get(URI_LIST).decode().strip())).read_bytes()


class Daemon:
    """A real daemon that unlocks by itself, as one with a keyring does."""

    def __init__(self, devices, name):
        self.device, self.name = devices.new(name), name
        self.folders = self.device.folders
        save_options(self.folders, replace(load_options(self.folders), device_key="file"))
        self.start()

    def start(self):
        client = launch(self.folders)
        self.pid, self.engine = client.welcome.pid, RemoteEngine(client)

    def execute(self, operation):
        return self.engine.execute(operation, deadline_s=60)

    @property
    def id(self):
        return self.execute(op.QueryStatus()).device_id

    def join(self, sponsor):
        invitation = sponsor.execute(op.IssueInvitation()).invitation
        return self.execute(op.JoinSpace(invitation, self.name, PASSPHRASE))

    def logged_errors(self):
        logs = "".join(path.read_text() for path in self.folders.logs.iterdir())
        return [line for line in logs.splitlines() if " ERROR " in line]


def space_of(devices, *names):
    founder, *others = daemons = [Daemon(devices, name) for name in names]
    founder.execute(op.CreateSpace(founder.name, PASSPHRASE))
    for other in others:
        assert isinstance(other.join(founder), op.Joined)
    return daemons
