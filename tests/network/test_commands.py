"""The network's commands, on loopback."""

import socket

from tests.network.servers import assert_text_flows
from tests.support.daemons import free_port


def test_a_typed_host_name_finds_a_member_whose_port_has_changed(devices):
    desk, laptop = devices.paired("desk", "laptop")
    for device in (desk, laptop):
        device.run("stop")
    port = free_port()
    desk.run("start", *desk.options[:2], "--listen", f"127.0.0.1:{port}", "--no-discovery")
    laptop.run("start", *laptop.options[:2], "--listen", "127.0.0.1:0", "--no-discovery")

    report = laptop.attempt("doctor", "desk")
    assert report.returncode == 1
    assert f"FAILS address    desk {desk.address}\n" in report.stdout.decode()
    assert "not an address" in laptop.fails("devices", "address", "desk", "local host")
    laptop.run("devices", "address", "desk", f"localhost:{port}")
    assert_text_flows(desk, laptop, "by name")
    assert laptop.json("doctor")["ok"]


def test_mistakes_with_relays_each_get_one_clear_line(devices):
    desk = devices.new("desk")
    assert b"not running" in desk.attempt("doctor").stdout
    assert desk.pid is None
    desk.start().init()
    assert b"none is contacted" in desk.run("relay")
    assert "UNICLIP_TOKEN" in desk.fails("relay", "add", "127.0.0.1")
    assert "not a relay" in desk.fails("relay", "add", "https://127.0.0.1")
    assert "ASCII" in desk.fails("relay", "add", "127.0.0.1", env={"UNICLIP_TOKEN": "two\nlines"})
    assert "no such relay" in desk.fails("relay", "remove", "127.0.0.1")
    assert "network.rendezvous" in desk.fails("relay", "token")
    added = desk.json("relay", "add", "TURN://127.0.0.1", env={"UNICLIP_TOKEN": " pasted\n"})
    assert added["relays"] == [{"url": "turn:127.0.0.1:3478", "username": None, "has_token": True}]
    assert desk.json("relay", "remove", "127.0.0.1")["relays"] == []


def test_a_rendezvous_that_cannot_start_says_why(devices, tmp_path):
    server, anywhere = devices.new("server"), ("rendezvous", "--listen", "127.0.0.1:0")
    with socket.create_server(("127.0.0.1", 0)) as held:
        taken = f"127.0.0.1:{held.getsockname()[1]}"
        assert "in use" in server.fails("rendezvous", "--listen", taken)
    (pem := tmp_path / "empty.pem").touch()
    assert "PEM" in server.fails(*anywhere, "--certificate", pem)
    assert "Redis" in server.fails(*anywhere, "--redis", "nonsense")
