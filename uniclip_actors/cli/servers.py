"""Choosing the relays and the rendezvous, and running a rendezvous server."""

import os
from contextlib import suppress

import click

from uniclip_actors.cli import core
from uniclip_actors.messages.operations import network as op

TOKEN_VARIABLE = "UNICLIP_TOKEN"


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
