"""Starts and stops the daemon from another process."""

import os
import subprocess
import sys
import time
from contextlib import suppress

from uniclip_actors.hosts.daemon.options import Launch, Options, load_options
from uniclip_actors.messages import codec
from uniclip_actors.messages.errors import PROFILE_IN_USE, Category, EngineError, Failure
from uniclip_actors.messages.operations.engine import QueryStatus
from uniclip_actors.messages.operations.space import Unlock
from uniclip_actors.messages.socket import NO_DAEMON, VERSION_MISMATCH
from uniclip_actors.runtime.client import Client
from uniclip_actors.runtime.folders import Folders
from uniclip_actors.version import VERSION

RIVAL_S = 5.0
"""How long the holder of a profile gets to prove to be a daemon that is starting or stopping."""
SERVICE_S = 20.0
REAPED_S = 0.2

DAEMON_FAILED = Failure(
    "daemon_failed",
    Category.INTERNAL,
    "The daemon ended as it started; run `uniclip daemon` to see why.",
)
NEWER_DAEMON = Failure(
    "newer_daemon",
    Category.CONFLICT,
    "A newer UniClip runs the daemon; use that one, or run `uniclip stop` first.",
)


def launch(
    folders: Folders,
    options: Options | None = None,
    *,
    replacing: Client | None = None,
    passphrase: str | None = None,
) -> Client:
    """Starts a daemon, in place of an outdated one if that is given, and connects to it."""
    options = options or load_options(folders)
    if replacing:
        if _release(replacing.welcome.version) > _release(VERSION):
            raise EngineError(NEWER_DAEMON)
        stop(replacing)
    if options.service and (client := _start_service(folders)):
        unlock(client, passphrase)
    else:
        client = _start_process(folders, Launch(options, passphrase))
    if client.welcome.version != VERSION:
        raise EngineError(VERSION_MISMATCH)
    return client


def unlock(client: Client, passphrase: str | None) -> None:
    if passphrase and (status := client.execute(QueryStatus())).locked and status.space_id:
        client.execute(Unlock(passphrase))


def stop(client: Client) -> None:
    with client:
        client.stop_daemon()
    if os.name == "posix":  # Its process is listed until its parent collects it.
        deadline_s = time.monotonic() + REAPED_S
        with suppress(OSError):
            while time.monotonic() < deadline_s:
                os.kill(client.welcome.pid, 0)
                time.sleep(0.002)


def wait_for_daemon(folders: Folders, within_s: float) -> Client | None:
    deadline_s = time.monotonic() + within_s
    while True:
        try:
            return Client(folders.socket)
        except EngineError as error:
            if error.failure != NO_DAEMON:
                raise
        if time.monotonic() >= deadline_s:
            return None
        time.sleep(0.02)


def _release(version: str) -> list[int]:
    return [int(part) for part in version.split(".") if part.isdecimal()]


def _start_service(folders: Folders) -> Client | None:
    """Gives None where the service cannot be started, as from a session with no manager."""
    from uniclip_actors.hosts.services import ServiceError, service_for

    try:
        service_for(folders).start()
    except ServiceError:
        return None
    return wait_for_daemon(folders, SERVICE_S)


def _start_process(folders: Folders, request: Launch) -> Client:
    deadline_s = time.monotonic() + RIVAL_S
    while (failure := _spawn(folders, request)) == PROFILE_IN_USE:
        if rival := wait_for_daemon(folders, 1.0):
            return rival
        if time.monotonic() >= deadline_s:
            break
    if failure:
        raise EngineError(failure)
    return Client(folders.socket)


def _spawn(folders: Folders, request: Launch) -> Failure | None:
    # -P keeps a module in the working folder from passing for one of ours.
    command = [sys.executable, "-P", "-m", "uniclip_actors.hosts.daemon"]
    encoded = codec.encode(request)
    process = subprocess.Popen(
        [*command, folders.home] if folders.home else command,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        cwd=os.sep,
        env={name: value for name, value in os.environ.items() if not _is_for_commands(name)},
        start_new_session=True,
        creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
    )
    assert process.stdin and process.stdout
    with suppress(BrokenPipeError), process.stdin:
        process.stdin.write(encoded)
    with process.stdout:
        report = os.read(process.stdout.fileno(), 4096)
    failure: Failure | None = codec.decode(report, Failure | None) if report else DAEMON_FAILED
    if failure:
        process.wait()
    return failure


def _is_for_commands(variable: str) -> bool:
    """Passphrases and tokens would stay readable in the daemon's environment."""
    return variable.startswith("UNICLIP_") and variable.endswith(("PASSPHRASE", "TOKEN"))
