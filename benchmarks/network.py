"""WebRTC, losing a peer and finding it again, and what the rendezvous server holds."""

import asyncio
import os
import signal
import subprocess
import sys
import time
from contextlib import AsyncExitStack

from benchmarks import bare_channel
from benchmarks.daemon import sync_once
from benchmarks.files import UniClip
from benchmarks.harness import benchmark, rss_mib, seconds, settle, wait_for
from benchmarks.hosts import lan, paired, peers_online, wait_until_linked
from tests.support.daemons import UNICLIP
from uniclip_actors.messages import rendezvous as protocol
from uniclip_actors.messages.codec import encode
from uniclip_actors.messages.operations.membership import ListDevices
from uniclip_actors.messages.operations.network import RecoverNetwork
from uniclip_actors.runtime.config import DEFAULT_PORT

NO_DIRECT_TCP = f"""table inet filter {{ chain in {{ type filter hook input priority 0
    tcp dport {DEFAULT_PORT} drop
}}; }}"""


def start_rendezvous(host, *options):
    server = host.start(*UNICLIP, "rendezvous", "--listen", f"{host.address}:8080", *options)
    host.wait_for_port(8080)
    return server, f"http://{host.address}:8080"


@benchmark("webrtc", peers=["nftables"])
def webrtc(run):
    a, b = run.enter_context(lan(run.folder))
    (source := run.folder / "file").write_bytes(os.urandom(run.scale(64, quick=4) << 20))
    ours = UniClip(a, b)
    ours.sender.run("settings", "set", "network.rendezvous", start_rendezvous(a)[1])
    wait_for(lambda: ours.receiver.json("relay")["rendezvous"])
    for host in (a, b):
        host.firewall(NO_DIRECT_TCP)
    engine = ours.sender.connect()
    engine.execute(RecoverNetwork())
    wait_for(lambda: any(each.path == "webrtc" for each in engine.execute(ListDevices())))

    def aiortc():
        settle()
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
        pipes["start_new_session"] = True  # As a daemon does: Linux shares the CPU by session.
        sender = a.start(sys.executable, bare_channel.__file__, "send", source, **pipes)
        receiver = b.start(sys.executable, bare_channel.__file__, "receive", **pipes)
        receiver.stdin.write(sender.stdout.readline())
        sender.stdin.write(receiver.stdout.readline())
        taken_s = float(sender.stdout.readline())
        receiver.kill()
        return taken_s

    run.compare("webrtc", rounds=3, ours=lambda: ours.send(source), aiortc=aiortc)


@benchmark("offline", "reconnect")
def losing_a_peer(run):
    devices = stays, goes = paired(run.enter_context(lan(run.folder)))
    engine = stays.connect()

    def offline():
        """A stopped process, whose kernel still answers, is the hardest kind to notice."""
        wait_until_linked(devices)
        sync_once(goes.connect(), engine)  # So its last word is as recent as can be.
        os.kill(pid := goes.pid, signal.SIGSTOP)
        taken_s = seconds(wait_for, lambda: not peers_online(stays), step_s=0.02)
        os.kill(pid, signal.SIGCONT)
        return taken_s

    def reconnect():
        """From the end of `uniclip start`, until a text has gone each way."""
        goes.kill()
        time.sleep(run.scale(2, quick=0))
        goes.start()
        started = time.perf_counter()
        restarted = goes.connect()
        sync_once(engine, restarted)
        sync_once(restarted, engine)
        return (time.perf_counter() - started) * 1000

    run.compare("offline", rounds=3, ours=offline)
    run.compare("reconnect", rounds=7, ours=reconnect)


@benchmark("rendezvous-memory")
def idle_members(run):
    import aiohttp

    from uniclip_actors.rendezvous.server import allow_many_sockets

    (host,) = run.enter_context(lan(run.folder, 1))
    server, url = start_rendezvous(host, "--behind-proxy")
    allow_many_sockets()

    async def hold(count):
        async with AsyncExitStack() as stack:
            unlimited = aiohttp.TCPConnector(limit=0)
            http = await stack.enter_async_context(aiohttp.ClientSession(url, connector=unlimited))
            members = []
            for number in range(count):
                client = {"X-Forwarded-For": f"10.0.{number >> 8}.{number & 255}"}
                members.append(await http.ws_connect(protocol.LISTEN_PATH, headers=client))
                await members[-1].send_bytes(encode(protocol.Listen((number.to_bytes(32),))))
            call = asyncio.ensure_future(http.post(protocol.CALL_PATH + bytes(32).hex()))
            assert await members[0].receive_bytes(timeout=10), "The first member is still served."
            call.cancel()
            return rss_mib(server.pid)

    with host.entered():
        run.record("rendezvous-memory", ours=asyncio.run(hold(run.scale(10_000, quick=200))))
