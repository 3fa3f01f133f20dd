"""Real daemons with default settings, on LANs made of namespaces."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.network.servers import assert_text_flows, pair_by_code, wait_for_path
from tests.support.displays import wait_for
from uniclip_actors.runtime.config import DEFAULT_PORT

NO_MULTICAST = """table inet filter { chain out { type filter hook output priority 0
    udp dport 5353 drop
}; }"""
HOLD_PORT = f"""
import socket, sys
held = socket.create_server(("", {DEFAULT_PORT}))
sys.stdin.read()
"""


def test_devices_find_each_other_and_show_nothing_and_contact_no_server(lab):
    desk, laptop = lab.lan("canary-desk", "canary-laptop")
    for host, other in ((desk, laptop), (laptop, desk)):
        host.ip(f"route add default via {other.address}")  # So a packet for any server would show.
    end_capture = desk.capture()
    a, b = pair_by_code(desk, laptop)
    assert_text_flows(a, b, "canary")

    # Nothing but discovery can bring these two together again.
    status = a.json("status")
    for device, host, number in ((a, desk, 11), (b, laptop, 12)):
        device.kill()
        host.ip("address flush dev eth0")
        host.ip(f"address add 10.77.0.{number}/24 dev eth0")
        device.start()
    assert_text_flows(a, b, "canary again")
    assert "libav" not in Path(f"/proc/{a.pid}/maps").read_text()
    assert "zeroconf" in Path(f"/proc/{a.pid}/maps").read_text()

    capture = end_capture()
    wire = capture.read_bytes()
    assert b"_uniclip" in wire
    for secret in ("canary", status["device_id"], status["space_id"]):
        assert secret.encode() not in wire
    elsewhere = "(tcp or udp) and not (dst net 10.77.0.0/24 or port 5353)"
    assert desk.run("tcpdump", "-nr", capture, "tcp")
    assert desk.run("tcpdump", "-nr", capture, elsewhere) == ""


@pytest.mark.long
def test_devices_find_each_other_over_ipv6_alone(lab):
    switch = lab.switch("lan")
    hosts = [lab.host(name).plug(switch, f"fd77::{n}/64") for n, name in enumerate("ab", 1)]
    assert_text_flows(*pair_by_code(*hosts), "six")


@pytest.mark.long
@pytest.mark.parametrize("form", ["code", "invitation"])
def test_devices_that_are_joined_by_a_bare_cable_pair_over_link_local_ipv6(lab, form):
    desk, laptop = lab.host("desk"), lab.host("laptop")
    a, b = desk.device().start().init(), laptop.device().start()
    desk.ip(f"link add eth0 up type veth peer eth0 netns {laptop.namespace}")
    laptop.ip("link set eth0 up")
    for host in (desk, laptop):
        wait_for(lambda host=host: "fe80" in host.ip("address show -tentative"))
    b.run("join", a.json("invite")[form], "--name", b.name)
    assert_text_flows(a, b, "cable")


def test_only_the_last_of_many_addresses_is_reachable(lab):
    """Field case N2."""
    lan, elsewhere = lab.switch("lan"), lab.switch("elsewhere")
    desk = lab.host("desk").plug(elsewhere, "100.64.0.1/24", "vpn0")
    desk.plug(elsewhere, "172.17.0.1/24", "docker0")
    for number in range(1, 20):
        desk.ip(f"address add 172.17.{number}.1/24 dev docker0")
    desk.plug(lan, "192.168.7.1/24", "wlan0")
    laptop = lab.host("laptop").plug(lan, "192.168.7.2/24")
    laptop.ip("neighbour add 192.168.7.9 lladdr 02:00:00:00:00:09 dev eth0")
    laptop.ip("route add default via 192.168.7.9")  # The other addresses are silent.
    a, b = pair_by_code(desk, laptop)
    assert_text_flows(a, b, "before")
    desk.ip("link delete vpn0")
    assert_text_flows(a, b, "after")


@pytest.mark.long
def test_a_device_that_wakes_on_a_new_address_syncs_again(lab):
    """Field case N1."""
    desk, laptop = lab.lan("desk", "laptop")
    a, b = pair_by_code(desk, laptop)
    os.kill(pid := b.pid, signal.SIGSTOP)
    wait_for_path(a, None)
    laptop.ip("address flush dev eth0")
    laptop.ip("address add 10.77.0.99/24 dev eth0")
    os.kill(pid, signal.SIGCONT)
    assert_text_flows(a, b, "awake")


@pytest.mark.long
def test_without_multicast_a_typed_address_pairs_and_is_remembered(lab):
    """Field case N3."""
    desk, laptop = lab.lan("desk", "laptop")
    for host in (desk, laptop):
        host.firewall(NO_MULTICAST)
    a, b = desk.device().start().init(), laptop.device().start()
    assert "give its address" in b.fails("join", a.json("invite")["code"])
    b.run("join", a.json("invite")["code"], "--address", f"{desk.address}:{DEFAULT_PORT}")
    for device in (a, b):
        device.run("stop")
    assert_text_flows(a.start(), b.start(), "restarted")


def test_a_taken_default_port_gives_way_to_one_that_is_remembered(lab):
    (desk,) = lab.lan("desk")
    holder = desk.start(sys.executable, "-c", HOLD_PORT, stdin=subprocess.PIPE)
    desk.wait_for_port(DEFAULT_PORT)
    device = desk.device().start().init()
    port = device.json("status")["listening_port"]
    assert port not in (None, DEFAULT_PORT)
    holder.kill()
    device.kill()
    assert device.start().json("status")["listening_port"] == port
