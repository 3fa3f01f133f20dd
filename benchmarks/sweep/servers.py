"""The servers that some scripts need, on loopback."""

import json
import threading
from contextlib import contextmanager

from tests.workspace.gist_server import StandIn
from uniclip_actors.messages.operations.space import UpdateSettings


@contextmanager
def github():
    with StandIn() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


def gist_document(server):
    (gist,) = server.gists.values()
    return gist["files"]["uniclip-workspace.json"].encode()


@contextmanager
def rendezvous(stage):
    """The space uses it meanwhile."""
    with stage.timing("rendezvous"):
        server = stage.device.spawn("--json", "rendezvous", "--listen", "127.0.0.1:0")
        url = json.loads(server.stdout.readline())["url"]
    try:
        stage.engine.execute(UpdateSettings({"network.rendezvous": url}))
        yield
    finally:
        stage.engine.execute(UpdateSettings({"network.rendezvous": ""}))
        server.kill()
