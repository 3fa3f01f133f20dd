"""Topologies on real daemons, through the command line. Stopped daemons stand for a partition."""

import pytest

from tests.support.displays import wait_for
from uniclip_actors.messages import operations as op
from uniclip_actors.messages.values import Snapshot


def execute(device, operation):
    with device.connect() as engine:
        return engine.execute(operation)


def state(device):
    return execute(device, op.QueryMembership())


def members(device):
    listed = execute(device, op.ListDevices())
    return sorted(each.name for each in listed if each.membership == "Active")


def pasted(device):
    content = execute(device, op.Paste())
    return content.get("text/plain") if isinstance(content, Snapshot) else None


def relation(device, other):
    return next(each["relation"] for each in device.json("devices") if each["name"] == other.name)


def one_choice(device):
    wait_for(lambda: execute(device, op.QueryDeviceGroupChoices()).choices)
    (choice,) = device.json("choices")
    return choice


def assert_branch(nodes, names, epoch, *, outsiders=()):
    wait_for(lambda: len({state(node).head for node in nodes}) == 1)
    assert [(members(node), state(node).epoch) for node in nodes] == [(names, epoch)] * len(nodes)
    for source in nodes:
        text = f"{source.name} at epoch {epoch} with {len(outsiders)} outside".encode()
        source.run("copy", input=text)
        wait_for(lambda: all(pasted(node) == text for node in nodes))  # noqa: B023
        assert text not in [pasted(node) for node in outsiders]


def test_c2_a_member_learns_of_a_device_from_its_own_proof(devices):
    a, b = devices.paired("a", "b")
    a.run("stop")
    c = devices.new("c").start().join(b)
    b.run("stop")
    c.kill()
    a.start(), c.start()

    assert_branch([a, c], ["a", "b", "c"], 2)


def test_f2_a_node_that_chooses_matches_the_chosen_branch_exactly(devices):
    a, b, c, d = devices.paired("a", "b", "c", "d")
    wait_for(lambda: state(b).epoch == 3)
    b.kill(), c.kill(), d.kill()
    assert b"Yet to decide: b, d." in a.run("devices", "remove", "C", "--yes")
    a.kill()
    b.start().run("devices", "remove", "d", "--yes")
    a.start()

    conflict = one_choice(b)
    assert (conflict["kind"], conflict["options"]) == ("conflict", ["keep", "switch"])
    assert b"It lets d, removed here, back in" in b" ".join(b.run("choices").split())
    b.run("choose", conflict["id"][:8], "switch")
    b.run("choose", conflict["id"][:8], "switch")
    assert "no longer open" in b.fails("choose", conflict["id"], "keep")

    assert_branch([a, b], ["a", "b", "d"], 5)


def test_f3_a_removal_accepted_here_and_rejected_there_stays_split(devices):
    a, b, c, d = devices.paired("a", "b", "c", "d")
    assert "--yes" in a.fails("devices", "remove", "d")
    a.run("devices", "remove", "d", "--yes")
    assert "--yes" in d.fails("choose", one_choice(d)["id"], "accept")
    for device, option in ((b, "accept"), (c, "reject"), (d, "reject")):
        device.run("choose", one_choice(device)["id"], option)
    wait_for(lambda: relation(a, c) == "Diverged")
    for device in (a, b, c, d):
        device.kill()
        device.start()

    assert_branch([a, b], ["a", "b", "c"], 4, outsiders=[c, d])
    assert_branch([c, d], ["a", "b", "c", "d"], 3, outsiders=[a, b])
    assert relation(a, c) == relation(c, a) == "Diverged"


def test_devices_are_renamed_and_given_preferences_by_name(devices):
    a, b = devices.paired("a", "b")
    b.run("devices", "rename", "Küche\x1b[2J")
    wait_for(lambda: members(a) == ["Küche\x1b[2J", "a"])

    assert b"\x1b" not in a.run("devices")
    chosen = a.json("devices", "preferences", "küche\x1b[2j", "--send", "text, Rich-Text")
    assert (chosen["send"], len(chosen["receive"])) == (["text", "rich_text"], 5)
    assert "No device has that name" in a.fails("devices", "remove", "nobody", "--yes")


@pytest.mark.long
def test_ten_daemons_all_get_a_copy(devices):
    nodes = [devices.alone("n0")]
    while len(nodes) < 10:
        nodes.append(devices.new(f"n{len(nodes)}").start().join(nodes[-1]))

    assert_branch(nodes, [node.name for node in nodes], 9)
