"""Real daemons behind nftables NATs, with the real rendezvous server, coturn and Redis."""

import os
import re
from itertools import pairwise

import pytest

from tests.network.servers import (
    ADDRESS,
    RELAY_TOKEN,
    RENDEZVOUS_TOKEN,
    URL,
    PublicServer,
    assert_text_flows,
    pair_by_code,
    use_servers,
    wait_for_path,
)
from tests.support.daemons import PASSPHRASE
from tests.support.displays import require, wait_for
from tests.support.namespaces import NATS

long = pytest.mark.long


@pytest.fixture
def server(lab):
    server = PublicServer(lab)
    server.start_coturn()
    server.rendezvous = server.start_rendezvous()
    return server


def apart(lab, server, kind):
    home = lab.behind_nat("canary-home", server.internet, 10, kind)
    office = lab.behind_nat("canary-office", server.internet, 20, kind)
    return home, office, *pair_by_code(home, office, "--rendezvous", URL, prepare=use_servers)


@pytest.mark.parametrize(
    ("kind", "path"),
    [
        pytest.param("cone", "webrtc", marks=long),
        pytest.param("symmetric", "relay", marks=long),
        ("no-udp", "relay"),
    ],
)
def test_devices_behind_two_nats_pair_and_sync_unseen(lab, server, tmp_path, kind, path):
    end_capture = server.host.capture()
    _, _, a, b = apart(lab, server, kind)
    wait_for_path(a, path)
    assert_text_flows(a, b, "canary")

    image = b"\x89PNG\r\n\x1a\n" + b"canary" + os.urandom(3 << 20)
    b.run("copy", "--type", "image/png", input=image)
    wait_for(lambda: a.paste("--type", "image/png") == image, 60)

    (folder := tmp_path / "canary-folder").mkdir()
    (folder / "canary.txt").write_bytes(b"canary" * 50_000)
    a.run("send", folder)
    wait_for(lambda: b.attempt("paste", "--to", tmp_path / "out").returncode == 0)
    assert (tmp_path / "out/canary-folder/canary.txt").read_bytes() == b"canary" * 50_000

    # The joiner was told the space's servers, and so finds its way back alone.
    assert b.json("settings", "get", "network.rendezvous") == URL
    b.kill()
    assert_text_flows(a, b.start(), "canary again")

    status = a.json("status")
    # This test's rendezvous has no TLS, so its own token shows, and proves that the search works.
    wire = end_capture().read_bytes()
    assert RENDEZVOUS_TOKEN.encode() in wire
    wire = wire.replace(RENDEZVOUS_TOKEN.encode(), b"")
    for secret in ("canary", PASSPHRASE, "192.168.", status["device_id"], status["space_id"]):
        assert secret.encode() not in wire
    assert (len(wire) > len(image)) == (path == "relay")
    for device in (a, b):
        shown = device.run("--json", "relay") + device.run("settings") + device.run("doctor")
        stored = b"".join(x.read_bytes() for x in device.home.rglob("*") if x.is_file())
        assert ADDRESS.encode() in shown
        assert b"canary-of-the" not in shown + stored


@long
def test_a_transfer_moves_to_tcp_when_a_lan_route_appears(lab, server, tmp_path):
    home, office, a, b = apart(lab, server, "cone")
    home.run(
        "tc",
        "qdisc",
        "add",
        "dev",
        "eth0",
        "root",
        "tbf",
        "rate",
        "8mbit",
        "burst",
        "64k",
        "latency",
        "50ms",
    )
    (source := tmp_path / "large").write_bytes(data := os.urandom(200 << 20))
    sending = a.spawn("send", source)
    wait_for(lambda: any(each["bytes_done"] for each in b.json("transfers")), 60)
    wait_for_path(a, "webrtc")

    vpn = lab.switch("vpn")
    home.plug(vpn, "100.64.0.1/24", "vpn0")
    office.plug(vpn, "100.64.0.2/24", "vpn0")
    wait_for_path(a, "tcp")
    assert sending.wait(60) == 0, sending.stderr.read()
    wait_for(lambda: b.attempt("paste", "--to", tmp_path / "out").returncode == 0)
    assert (tmp_path / "out/large").read_bytes() == data


@long
def test_sync_resumes_on_a_new_address_and_takes_the_better_path_there(lab, server):
    home, office, a, b = apart(lab, server, "symmetric")
    wait_for_path(a, "relay")
    for host in (home, office):
        host.router.firewall(NATS["cone"])
    office.ip("address flush dev eth0")
    office.ip("address add 192.168.20.77/24 dev eth0")
    office.ip("route add default via 192.168.20.1")
    assert_text_flows(a, b, "moved")
    wait_for_path(a, "webrtc")


@long
def test_links_and_the_lan_outlive_the_rendezvous(lab, server):
    home, _, a, b = apart(lab, server, "cone")
    server.rendezvous.terminate()
    assert server.rendezvous.wait(10) == 0
    wait_for(lambda: "rendezvous" in str(a.json("status")["concerns"]))
    assert_text_flows(a, b, "still linked")
    neighbour = lab.host("neighbour").plug(home.router, "192.168.10.3/24").device().start()
    neighbour.run("join", a.json("invite")["code"], "--name", "neighbour")
    assert_text_flows(a, neighbour, "on the LAN")
    server.start_rendezvous()
    wait_for(lambda: not a.json("status")["concerns"], 60)


@long
def test_a_code_from_one_instance_resolves_once_at_another(lab):
    require("redis-server")
    server = PublicServer(lab)
    server.host.start("redis-server", "--bind", "127.0.0.1", "--save", "")
    server.host.wait_for_port(6379)
    for port in (8080, 8081):
        server.start_rendezvous("--redis", "redis://127.0.0.1", port=port)
    home = lab.behind_nat("home", server.internet, 10)
    public = lab.host("public").plug(server.internet, "203.0.113.20/24")
    a = home.device().start().init()
    a.run("settings", "set", "network.rendezvous", URL)
    a.run("relay", "token", env={"UNICLIP_TOKEN": RENDEZVOUS_TOKEN})
    join = ("join", a.json("invite")["code"], "--rendezvous", f"http://{ADDRESS}:8081")

    # A wrong passphrase leaves the invitation open, so only the code's own death can refuse.
    first, second = public.device("first").start(), public.device("second").start()
    assert "passphrase" in first.fails(*join, env={"UNICLIP_PASSPHRASE": "wrong"})
    assert "used" in second.fails(*join)
    first.run(*join)


@long
def test_doctor_names_the_step_that_fails(lab, server):
    home, _, a, b = apart(lab, server, "cone")

    def failing(*arguments):
        done = a.attempt("doctor", *arguments)
        lines = done.stdout.decode().splitlines()
        return done.returncode, " ".join(
            f"{line.split()[1]}: {advice.strip()}"
            for line, advice in pairwise(lines)
            if line.startswith("FAILS")
        )

    assert failing() == (0, "")
    a.run("relay", "add", ADDRESS, env={"UNICLIP_TOKEN": "wrong"})
    assert failing()[0] == 1
    assert failing()[1].startswith("relay: The relay refuses the token")
    a.run("relay", "add", ADDRESS, env={"UNICLIP_TOKEN": RELAY_TOKEN})
    b.run("stop")
    assert "call: The device is not at the rendezvous" in wait_for(lambda: failing(b.name)[1])
    a.run("relay", "token", env={"UNICLIP_TOKEN": "wrong"})
    assert "rendezvous: The rendezvous server refuses this device's token" in failing()[1]
    home.router.firewall(NATS["no-udp"])
    assert "relay: The relay does not answer over UDP" in failing()[1]


@long
def test_both_servers_work_over_tls_and_with_a_fixed_password(lab, tmp_path):
    require("openssl")
    server, pem = PublicServer(lab), tmp_path / "both.pem"
    make = f"openssl req -x509 -nodes -subj /CN=x -addext subjectAltName=IP:{ADDRESS} -keyout -"
    pem.write_text(server.host.run(*make.split()))
    server.start_rendezvous("--certificate", pem)
    secure = f"lt-cred-mech\nuser=me:{RELAY_TOKEN}\ncert={pem}\npkey={pem}\n"
    server.start_coturn(lambda config: re.sub(".*auth-secret.*|no-tls", "", config) + secure)
    hosts = [lab.behind_nat(f"host{n}", server.internet, n, "cone") for n in (10, 20)]
    a, b = (host.device() for host in hosts)
    for device in (a, b):
        device.environ["SSL_CERT_FILE"] = str(pem)
    a.start().init().run("settings", "set", "network.rendezvous", URL.replace("http", "https"))
    a.run("relay", "token", env={"UNICLIP_TOKEN": RENDEZVOUS_TOKEN})
    a.run("relay", "add", f"stun:{ADDRESS}")
    a.run(
        "relay", "add", f"turns:{ADDRESS}", "--username", "me", env={"UNICLIP_TOKEN": RELAY_TOKEN}
    )
    b.start().join(a)
    assert_text_flows(a, b, "direct")
    assert all(check["ok"] for check in b.json("doctor")["checks"])
    for host in hosts:
        host.router.firewall(NATS["no-udp"])
    wait_for_path(a, "relay")
    assert_text_flows(a, b, "relayed")


@long
@pytest.mark.parametrize("sponsors_nat", ["symmetric", "no-udp"])
def test_a_joiner_pairs_through_a_relay_whose_fixed_password_it_is_not_lent(lab, sponsors_nat):
    server = PublicServer(lab)
    server.start_rendezvous()
    fixed = f"lt-cred-mech\nuser=me:{RELAY_TOKEN}\n"
    server.start_coturn(lambda config: re.sub(".*(auth-secret|peer-ip).*", "", config) + fixed)

    def prepare(sponsor):
        use_servers(sponsor)
        sponsor.run("relay", "add", ADDRESS, "--username", "me", env={"UNICLIP_TOKEN": RELAY_TOKEN})

    home = lab.behind_nat("home", server.internet, 10, sponsors_nat)
    office = lab.behind_nat("office", server.internet, 20, "symmetric")
    a, b = pair_by_code(home, office, "--rendezvous", URL, prepare=prepare)
    wait_for_path(a, "relay")
    assert_text_flows(a, b, "relayed")


@long
def test_a_machine_with_a_great_many_addresses_still_connects(lab, server):
    home, office = (lab.behind_nat(f"host{n}", server.internet, n) for n in (10, 20))
    for host, network in ((home, 10), (office, 20)):
        for number in range(3, 23):
            host.ip(f"address add 192.168.{network}.{number}/24 dev eth0")
    a, _ = pair_by_code(home, office, "--rendezvous", URL, prepare=use_servers)
    wait_for_path(a, "webrtc")
