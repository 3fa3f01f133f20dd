"""A public server with a rendezvous and coturn, set up as the manual says."""

import re
from pathlib import Path

from tests.support.daemons import UNICLIP
from tests.support.displays import require, wait_for
from uniclip_actors.messages.operations.membership import ListDevices

ADDRESS = "203.0.113.1"
URL = f"http://{ADDRESS}:8080"
RENDEZVOUS_TOKEN = "canary-of-the-rendezvous"
RELAY_TOKEN = "canary-of-the-relay"


class PublicServer:
    def __init__(self, lab):
        self.internet = lab.switch("internet")
        self.host = lab.host("server").plug(self.internet, f"{ADDRESS}/24")

    def start_rendezvous(self, *options, port=8080):
        command = (*UNICLIP, "rendezvous", "--listen", f"{ADDRESS}:{port}", *options)
        process = self.host.start(*command, env={"UNICLIP_TOKEN": RENDEZVOUS_TOKEN})
        self.host.wait_for_port(port)
        return process

    def start_coturn(self, edit=lambda config: config):
        require("turnserver")
        manual = (Path(__file__).parents[2] / "docs/self-hosting.md").read_text()
        config = self.host.home / "turnserver.conf"
        published = re.search("```ini\n(.*?)```", manual, re.S)[1]
        config.write_text(edit(published.replace("RELAY_TOKEN", RELAY_TOKEN)))
        own_files = ("--log-file=stdout", "--pidfile=turn.pid", "--db=turn.db")
        process = self.host.start("turnserver", "-c", config, *own_files)
        self.host.wait_for_port(3478)
        return process


def use_servers(device, url=URL):
    device.run("settings", "set", "network.rendezvous", url)
    device.run("relay", "token", env={"UNICLIP_TOKEN": RENDEZVOUS_TOKEN})
    device.run("relay", "add", f"turn:{ADDRESS}", env={"UNICLIP_TOKEN": RELAY_TOKEN})


def pair_by_code(sponsor_host, joiner_host, *options, prepare=lambda sponsor: None):
    sponsor, joiner = sponsor_host.device().start().init(), joiner_host.device().start()
    prepare(sponsor)
    joiner.run("join", sponsor.json("invite")["code"], "--name", joiner.name, *options)
    return sponsor, joiner


def wait_for_path(device, path):
    """Waits until the link to the one other device takes `path`, or with None is gone."""
    engine = device.connect()

    def holds():
        (other,) = (each for each in engine.execute(ListDevices()) if each.name != device.name)
        return other.path == path

    wait_for(holds, 60)


def assert_text_flows(a, b, text):
    for source, target in ((a, b), (b, a)):
        sent = f"{text}, from {source.name}"
        source.run("copy", sent)
        wait_for(lambda target=target, sent=sent: target.paste() == sent.encode(), 30)
