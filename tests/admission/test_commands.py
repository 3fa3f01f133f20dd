"""Pairing on real daemons, as a user types it."""

from tests.support.daemons import free_port


def test_each_refusal_is_one_clear_line_and_the_code_still_pairs_afterwards(devices):
    desk, laptop = devices.alone("desk"), devices.new("laptop").start()
    revoked, issued = desk.json("invite"), desk.json("invite")
    assert desk.json("invite", "--revoke", revoked["code"].lower()) == {"revoked": 1}
    join = (
        "join",
        *issued["code"].lower().split("-"),
        "--name",
        "laptop",
        "--address",
        desk.address,
    )

    assert "neither a short code" in laptop.fails("join", issued["invitation"][:-5])
    assert "was revoked" in laptop.fails("join", revoked["invitation"])
    assert "Wrong passphrase" in laptop.fails(*join, env={"UNICLIP_PASSPHRASE": "another one"})
    assert laptop.json(*join)["device_id"] == laptop.json("status")["device_id"]

    assert [each["name"] for each in desk.json("devices")] == ["desk", "laptop"]
    assert "already used" in devices.new("phone").start().fails("join", issued["invitation"])


def test_a_failed_join_lists_each_address_tried(devices):
    desk, laptop = devices.alone("desk"), devices.new("laptop").start()
    invitation, typed = desk.json("invite")["invitation"], f"127.0.0.1:{free_port()}"
    desk.kill()

    error = laptop.fails("join", invitation, "--address", typed)

    assert desk.address in error
    assert typed in error
    assert laptop.json("join", "--status") == {"stage": "none"}
    assert laptop.json("join", "--cancel") == {"outcome": "no_join"}
