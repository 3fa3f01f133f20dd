"""The LAN line, through which phones with a SyncClipboard app take part."""

import base64
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import click
import msgspec
from filelock import FileLock
from msgspec.structs import replace

from uniclip_actors.cli import core
from uniclip_actors.compat import certificate
from uniclip_actors.compat.config import (
    NAMES_KEY,
    TLS_KEY,
    LineConfig,
    certificate_path,
    config_path,
    load_config,
    new_phone,
    save_config,
)
from uniclip_actors.crypto.sealing import seal, unseal
from uniclip_actors.hosts.private import make_private, replace_private_file
from uniclip_actors.messages.errors import LOCKED, NO_SPACE, EngineError, ProtocolError
from uniclip_actors.messages.operations.engine import QueryStatus
from uniclip_actors.messages.operations.space import DeriveKey
from uniclip_actors.messages.socket import ReloadPhones
from uniclip_actors.network.addresses import join_address
from uniclip_actors.network.interfaces import local_hosts

_IS_OFF = "The phone line is off; turn it on with `uniclip phone enable`."


@click.group()
def phone() -> None:
    """Let phones take part over the local network."""


@phone.command()
@click.option("--listen", type=core.host_and_port, metavar="HOST:PORT", help="At first, *:42720.")
@click.option("--plain-http", is_flag=True, help="No TLS: the network can read and alter it all.")
def enable(listen: tuple[str, int] | None, plain_http: bool) -> None:
    """Turn the line on, now and whenever the daemon starts."""
    if listen and not listen[1]:
        raise click.BadParameter("phones need a fixed port.", param_hint="--listen")
    _unlocked_space()
    with _editing() as old:
        config = LineConfig(True, listen or old.listen, plain_http, old.phones)
        hosts, path = _hosts(config), certificate_path(core.folders())
        password = core.call(DeriveKey(TLS_KEY))
        with _undone_on_failure(old):
            if is_new := not (plain_http or certificate.covers(path, hosts[0], password)):
                certificate.issue(path, hosts, password)
            _apply(config)
    if plain_http:
        core.warn("With plain HTTP, anyone on the network can read clips and passwords.")
    elif is_new and old.phones:
        core.warn(
            f"The certificate is new, so each phone must trust it: {_certificate_url(config)}"
        )
    url = _urls(config)[0]
    core.show({"url": url}, f"The line is on at {url}", "Next: uniclip phone add NAME")


@phone.command()
@click.option("--forget", is_flag=True, help="Also revoke every phone, and drop the certificate.")
@core.yes_option
def disable(forget: bool, yes: bool) -> None:
    """Turn the line off."""
    if forget:
        core.confirm("Revoke every phone?", yes)
        forget_phones()
    else:
        with _editing() as config:
            _apply(replace(config, enabled=False))
    core.say("The line is off.")


def forget_phones() -> None:
    for path in (config_path(core.folders()), certificate_path(core.folders())):
        path.unlink(missing_ok=True)
    _reload()


@phone.command()
@click.argument("name")
def add(name: str) -> None:
    """Make a credential for one phone, and show it once."""
    if not (1 <= len(name := name.strip()) <= 64 and name.isprintable()):
        raise click.BadParameter("a name has 1 to 64 printable characters.", param_hint="NAME")
    space_id = _unlocked_space()
    with _editing() as config:
        if not config.enabled:
            raise core.Failed(_IS_OFF)
        others = [each for each in config.phones if each.space_id == space_id]
        if name in _names(replace(config, phones=tuple(others))).values():
            raise core.Failed(
                "A phone has that name; choose another, or `uniclip phone remove` it."
            )
        added, password = new_phone(
            seal(core.call(DeriveKey(NAMES_KEY)), name.encode(), b"", os.urandom), space_id
        )
        urls, trust = _urls(config), _trust(config)
        with _undone_on_failure(config):
            _apply(replace(config, phones=(*others, added)))
    if not core.wants_json() and sys.stdout.isatty():
        _print_qr_code(
            {"v": 1, "url": urls[0], "urls": urls, "user": added.username, "pwd": password}
        )
    core.show(
        {"url": urls[0], "username": added.username, "password": password},
        "Give these to the phone's app. The password is not shown again.",
        "",
        f"    Address    {'  or  '.join(urls)}",
        f"    User name  {added.username}",
        f"    Password   {password}",
        *trust,
    )


@phone.command()
@click.argument("name")
@core.yes_option
def remove(name: str, yes: bool) -> None:
    """Revoke a phone's credential, at once."""
    name, names = name.strip(), _names(load_config(core.folders()))
    if not (chosen := [each for each in names if name in (each, names[each])]):
        if None in names.values():
            raise core.Failed(
                "Names are sealed now; give the user name from `uniclip phone status`."
            )
        raise core.Failed("No phone has that name; see `uniclip phone status`.")
    core.confirm(f"Revoke {name}?", yes)
    with _editing() as config:
        kept = tuple(each for each in config.phones if each.username not in chosen)
        _apply(replace(config, phones=kept))
    core.say("The phone is revoked.")


@phone.command()
def status() -> None:
    """Say whether the line is on, and list the phones."""
    config = load_config(core.folders())
    problem = _problem(config) if config.enabled else None
    url = _urls(config)[0] if config.enabled else None
    phones = [{"name": name, "username": username} for username, name in _names(config).items()]
    core.show(
        {"enabled": config.enabled, "url": url, "problem": problem, "phones": phones},
        problem or (f"The line is on at {url}" if url else _IS_OFF),
        *(
            core.table(
                ["name", "user name"], [[x or "(sealed)" for x in each.values()] for each in phones]
            )
            if phones
            else ()
        ),
    )


@phone.command("certificate")
def show_certificate() -> None:
    """Print the certificate that phones must trust."""
    pem = _authority()
    core.show(
        {"pem": pem.decode(), "sha256": certificate.fingerprint(pem)}, *pem.decode().splitlines()
    )


def _names(config: LineConfig) -> dict[str, str | None]:
    """By user name. They open only while the daemon runs and is unlocked."""
    names: dict[str, str | None] = dict.fromkeys(each.username for each in config.phones)
    if names and core.running_daemon():
        with suppress(EngineError):
            key = core.call(DeriveKey(NAMES_KEY))
            for each in config.phones:
                with suppress(ProtocolError):
                    names[each.username] = unseal(key, each.sealed_name, b"").decode()
    return names


@contextmanager
def _editing() -> Iterator[LineConfig]:
    """Without the lock, a command that adds one phone could bring back another."""
    make_private(core.folders().data)
    with FileLock(core.folders().beside_profile("phones.lock")):
        yield load_config(core.folders())


@contextmanager
def _undone_on_failure(old: LineConfig) -> Iterator[None]:
    path = certificate_path(core.folders())
    pem = path.read_bytes() if path.exists() else b""
    try:
        yield
    except EngineError:
        replace_private_file(path, pem)
        with suppress(EngineError):
            _apply(old)
        raise


def _apply(config: LineConfig) -> None:
    save_config(core.folders(), config)
    _reload()


def _reload() -> bool:
    """False if no daemon is running. One of another version is restarted."""
    if running := core.running_daemon():
        core.daemon().ask(ReloadPhones(0), None)
    return bool(running)


def _problem(config: LineConfig) -> str | None:
    try:
        if not _reload():
            return "The line is not serving, because the daemon is not running."
        space_id, password = _unlocked_space(), core.call(DeriveKey(TLS_KEY))
    except EngineError as error:
        return str(error)
    if any(each.space_id != space_id for each in config.phones):
        return "These phones belong to a space that this device has left; add them again."
    path = certificate_path(core.folders())
    if not (config.plain_http or certificate.covers(path, _hosts(config)[0], password)):
        return "The certificate is old, damaged or for another address; run `uniclip phone enable`."
    return None


def _unlocked_space() -> str:
    status = core.call(QueryStatus())
    if status.space_id is None or status.locked:
        raise EngineError(LOCKED if status.space_id else NO_SPACE)
    return status.space_id


def _hosts(config: LineConfig) -> list[str]:
    match config.listen[0]:
        case "::":
            return local_hosts() or ["::1"]
        case "0.0.0.0":
            return [host for host in local_hosts() if ":" not in host] or ["127.0.0.1"]
        case host:
            return [host]


def _urls(config: LineConfig) -> list[str]:
    scheme = "http" if config.plain_http else "https"
    return [f"{scheme}://{join_address(host, config.listen[1])}" for host in _hosts(config)[:8]]


def _certificate_url(config: LineConfig) -> str:
    return _urls(config)[0] + certificate.ROUTE


def _authority() -> bytes:
    try:
        return certificate.authority_of(certificate_path(core.folders()))
    except (OSError, ValueError):
        raise core.Failed("There is no certificate; `uniclip phone enable` makes one.") from None


def _trust(config: LineConfig) -> list[str]:
    if config.plain_http:
        return []
    return [
        "",
        f"First install the certificate from {_certificate_url(config)}",
        "Trust it only if the phone shows this SHA-256 fingerprint:",
        "",
        f"    {certificate.fingerprint(_authority())}",
    ]


def _print_qr_code(fields: dict[str, object]) -> None:
    """In the form that UniClipboard's apps scan."""
    import segno

    payload = base64.urlsafe_b64encode(msgspec.json.encode(fields)).decode().rstrip("=")
    link = f"uniclipboard://connect?v=1&svc=mobile-sync&p={payload}"
    segno.make_qr(link, error="l").terminal(compact=True)
