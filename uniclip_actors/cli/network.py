"""Addresses, relays, the rendezvous server, and finding out why two devices do not connect."""

import os
from collections.abc import Iterator
from contextlib import suppress

import click

from uniclip_actors.cli import core
from uniclip_actors.messages.operations import network as op
from uniclip_actors.messages.operations.engine import Lifecycle, QueryStatus
from uniclip_actors.messages.operations.membership import ListDevices
from uniclip_actors.version import VERSION

TOKEN_VARIABLE = "UNICLIP_TOKEN"


@click.command()
@click.argument("device")
@click.argument("address", metavar="HOST:PORT")
def address(device: str, address: str) -> None:
    """Also dial DEVICE at this address, which may be a host name or a tunnel. `none` removes it."""
    from uniclip_actors.cli.devices import resolve_device

    if not 3 <= len(address) <= 262:
        raise core.Failed(op.BAD_ADDRESS.advice)
    wanted = None if address == "none" else address
    core.call(op.SetDeviceAddress(resolve_device(device), wanted))
    core.say("The address is set." if wanted else "The address is removed.")


@click.command()
def reconnect() -> None:
    """Close every link, and set the network up anew."""
    core.call(op.RecoverNetwork())
    core.say("The network is set up anew, and the other devices are being dialled.")


@click.group(invoke_without_command=True)
@click.pass_context
def relay(context: click.Context) -> None:
    """Show or change the servers that join devices on different networks.

    Changes reach every member. Tokens come from a prompt or from UNICLIP_TOKEN.
    """
    if context.invoked_subcommand is None:
        context.invoke(list_)


@relay.command("list")
def list_() -> None:
    """Show the rendezvous and the relays. Tokens are never shown."""
    _show_servers(core.call(op.QueryServers()))


@relay.command()
@click.argument("url")
@click.option("--username", help="The token is this user's password, not the shared secret.")
@click.option("--no-token", is_flag=True, help="The relay asks for none.")
def add(url: str, username: str | None, no_token: bool) -> None:
    """Add or change a relay: turn:HOST[:PORT], turns:HOST[:PORT] or stun:HOST[:PORT]."""
    from uniclip_actors.network.relays import normal_relay_url

    url = normal_relay_url(url)
    token = None if no_token or url.startswith("stun:") else _ask_token("The relay's token")
    _show_servers(core.call(op.SetRelay(url, token, username)))
    core.say("", "Try it with `uniclip doctor`.")


@relay.command()
@click.argument("url")
def remove(url: str) -> None:
    """Remove a relay, and its token."""
    _show_servers(core.call(op.RemoveRelay(url)))


@relay.command()
@click.option("--remove", is_flag=True, help="Use no token.")
def token(remove: bool) -> None:
    """Set the token of the rendezvous server in the setting network.rendezvous."""
    if not core.call(op.QueryServers()).rendezvous:
        raise core.Failed(op.NO_RENDEZVOUS.advice)
    wanted = None if remove else _ask_token("The rendezvous server's token")
    _show_servers(core.call(op.SetRendezvousToken(wanted)))


def _ask_token(prompt: str) -> str:
    given = os.environ.get(TOKEN_VARIABLE)
    if not (given or core.interactive()):
        raise core.Failed(f"There is no terminal to ask for the token on; set {TOKEN_VARIABLE}.")
    return _checked_token(given or click.prompt(prompt, hide_input=True, err=True))


def _checked_token(text: str) -> str:
    text = text.strip()
    if not (text.isascii() and text.isprintable() and 1 <= len(text) <= 256):
        raise core.Failed("A token is 1 to 256 ASCII characters, on one line.")
    return text


def _show_servers(servers: op.ServersView) -> None:
    rows = [("relay", each.url, each.has_token) for each in servers.relays]
    if servers.rendezvous:
        rows.insert(0, ("rendezvous", servers.rendezvous, servers.rendezvous_has_token))
    table = core.table(["kind", "url", "token"], ((*x[:2], "set" if x[2] else "") for x in rows))
    core.show(servers, *(table if rows else ["No server is set, so none is contacted."]))


@click.command()
@click.argument("device", required=False)
def doctor(device: str | None) -> None:
    """Try each step on the way to the other devices, or to DEVICE, and say which one fails.

    The exit status is 1 if something keeps this device from syncing with them.
    """
    rows = list(_examine(device))
    # A device has many addresses, and a relay two transports: one that works is enough.
    healthy = all(row["ok"] or row["step"] in ("address", "call", "relay") for row in rows)
    relays = [row["ok"] for row in rows if row["step"] == "relay"]
    healthy &= any(relays) or not relays
    lines = []
    for row in rows:
        subject = " ".join(str(each) for each in (row["device"], row["subject"]) if each)
        lines.append(f"{'ok' if row['ok'] else 'FAILS':<6}{row['step']:<11}{subject}".rstrip())
        lines += [f"{'':<17}{row['advice']}"] if row["advice"] else []
    core.show({"ok": healthy, "checks": rows}, *lines)
    if not healthy:
        raise core.Failed("A step fails; the advice is beside it.")


def _examine(device: str | None) -> Iterator[dict[str, object]]:
    def row(step: str, subject: str, advice: str | None, device: str = "") -> dict[str, object]:
        ok = advice is None
        return {"step": step, "device": device, "subject": subject, "ok": ok, "advice": advice}

    client = core.running_daemon()
    if client is None or client.welcome.version != VERSION:
        yield row("daemon", "outdated" if client else "not running", "Run `uniclip start`.")
        return
    status = client.execute(QueryStatus())
    running = status.state is Lifecycle.RUNNING
    yield row("daemon", status.state, None if running else "Run `uniclip stop`, then `start`.")
    yield row("clipboard", status.clipboard, client.welcome.clipboard_problem or None)
    if status.space_id is None:
        yield row("space", "none", "Run `uniclip init`, or `uniclip join CODE`.")
    elif status.locked:
        yield row("space", "locked", "Run `uniclip unlock`.")
    elif running:
        from uniclip_actors.cli.devices import resolve_device

        waiting = "A change of members waits for you; run `uniclip choices`."
        yield row("space", "unlocked", waiting if status.decisions_waiting else None)
        names = {each.id: each.name for each in client.execute(ListDevices())}
        checks = client.execute(op.DiagnoseNetwork(resolve_device(device) if device else None))
        for check in checks:
            advice = check.problem.advice if check.problem else None
            yield row(check.step, check.subject, advice, names.get(check.device or "", ""))
        said = {check.problem.advice for check in checks if check.problem}
        yield from (row("engine", "", each) for each in status.concerns if each not in said)


@click.command()
@click.option("--listen", type=core.host_and_port, metavar="HOST:PORT", required=True)
@click.option(
    "--redis",
    metavar="URL",
    envvar="UNICLIP_REDIS_URL",
    show_envvar=True,
    help="Serve together with other instances, through Redis or Valkey.",
)
@click.option("--certificate", type=click.Path(exists=True), help="Serve TLS, with this chain.")
@click.option("--key", type=click.Path(exists=True), help="The certificate's private key.")
@click.option("--behind-proxy", is_flag=True, help="Take clients' addresses from X-Forwarded-For.")
def rendezvous(
    listen: tuple[str, int],
    redis: str | None,
    certificate: str | None,
    key: str | None,
    behind_proxy: bool,
) -> None:
    """Run the server through which devices on different networks find each other.

    With UNICLIP_TOKEN set, only devices that have that token can be reached through it.
    """
    import asyncio
    import signal
    import ssl

    from uniclip_actors.network.addresses import join_address
    from uniclip_actors.network.tcp import listen_on
    from uniclip_actors.rendezvous.server import serving

    if key and not certificate:
        raise click.UsageError("--key needs --certificate.")
    token = _checked_token(given) if (given := os.environ.get(TOKEN_VARIABLE)) else None
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH) if certificate else None
    if tls and certificate:
        try:
            tls.load_cert_chain(certificate, key)
        except OSError:
            raise core.Failed("The certificate and key must be a matching pair, in PEM.") from None
    listener = listen_on(*listen)
    url = f"http{'s' * bool(tls)}://{join_address(listen[0], listener.getsockname()[1])}"

    async def serve() -> None:
        stopped = asyncio.Event()
        with suppress(NotImplementedError):  # Windows has only Ctrl-C.
            asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, stopped.set)
        async with serving(
            listener, token=token, redis_url=redis, tls=tls, behind_proxy=behind_proxy
        ):
            core.show({"url": url}, f"The rendezvous server is at {url}. Ctrl-C stops it.")
            await stopped.wait()

    try:
        asyncio.run(serve())
    except ImportError:
        raise core.Failed(
            "--redis needs its client: pip install 'uniclip-actors[redis]'."
        ) from None
    except (ValueError, OSError):
        raise core.Failed(
            "Redis does not answer; check that it runs, at redis://HOST:PORT."
        ) from None
