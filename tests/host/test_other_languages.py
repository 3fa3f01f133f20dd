"""The schema, the TypeScript types, and the Node host that speaks them."""

import json
import re
import subprocess
from pathlib import Path

import jsonschema
import msgspec
import pytest

from tests.support.daemons import TIMEOUT_S
from tests.support.displays import require
from uniclip_actors.engine import ROLES
from uniclip_actors.hosts.schema import json_schema, typescript_types
from uniclip_actors.messages import catalog
from uniclip_actors.messages import operations as op

NODE_HOST = Path(__file__).parents[2] / "examples/node/host.mjs"


def check(value, schema, part):
    sent = json.loads(msgspec.json.encode(value))
    jsonschema.Draft202012Validator(part | {"$defs": schema["$defs"]}).validate(sent)


def test_the_schema_holds_every_operation_that_an_actor_takes():
    taken = {topic for role in ROLES for topic in role.actor.topics()}
    public = {each.__name__ for each in taken if ".messages.operations." in each.__module__}
    assert "SendText" in public
    assert public <= json_schema()["operations"].keys() == json_schema()["results"].keys()


def test_what_a_daemon_takes_and_says_matches_its_schema(desk):
    schema, engine = desk.json("schema"), desk.connect()
    jsonschema.Draft202012Validator.check_schema(schema)
    events = engine.events()
    for operation in (
        op.SendText("hi"),
        op.Paste(),
        op.Paste("ab"),
        op.QueryStatus(),
        op.ListDevices(),
    ):
        check(operation, schema, schema)
        check(engine.execute(operation), schema, schema["results"][type(operation).__name__])
    check(engine.inspect(), schema, schema["frames"]["Inspection"])
    event = events.get(TIMEOUT_S)
    check(event, schema, schema["events"][type(event).__name__])
    with pytest.raises(jsonschema.ValidationError):
        check({"type": "SendText", "text": "hi", "target": []}, schema, schema)


def test_every_result_and_event_can_be_decoded_by_a_client():
    results = [operation.result_type() for operation in catalog.operations().values()]
    for shape in [*results, *catalog.events().values()]:
        assert msgspec.msgpack.Decoder(shape).type == shape


def test_the_typescript_declares_once_each_name_that_it_uses():
    source = re.sub(r'/\*\*.*?\*/|//.*|"[^"]*"', "", typescript_types())
    declared = re.findall(r"^export (?:type|interface) (\w+)[ ]", source, re.MULTILINE)
    assert len(declared) == len(set(declared))
    assert set(re.findall(r"\b[A-Z]\w+", source)) - {"Array"} == set(declared)
    assert "  targets?: Array<string> | null;\n" in source
    assert "  Paste: Unavailable | Snapshot;\n" in source


def test_the_node_host_pairs_sends_and_follows_events(shared, desk):
    require("node")
    laptop = shared.new("laptop").start()
    host = ["node", NODE_HOST, laptop.json("status")["socket"]]

    def run(*arguments):
        return subprocess.run(
            [*host, *arguments], env=laptop.env(), capture_output=True, timeout=TIMEOUT_S
        )

    assert b"no space" in run("send", "too early").stderr
    joined = json.loads(run("join", desk.json("invite")["invitation"], "laptop").stdout)
    status = desk.json("status")
    assert joined["space_id"] == status["space_id"]
    assert run("send", "from Node: λ").returncode == 0
    assert desk.paste().decode() == "from Node: λ"

    with subprocess.Popen([*host, "follow"], stdout=subprocess.PIPE) as follower:
        shared.callback(follower.kill)
        assert json.loads(follower.stdout.readline()) == {"following": True}
        text = "東京 " * 100_000
        desk.run("copy", input=text.encode())
        heard = json.loads(follower.stdout.readline())
        laptop.run("stop")
    assert heard == {"device": status["device_id"], "text": text}
    assert follower.returncode == 0
