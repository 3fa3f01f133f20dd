"""A report that is safe to attach to a bug."""

import platform
from pathlib import Path
from typing import Any

import click
import msgspec

from uniclip_actors.cli import core
from uniclip_actors.hosts.daemon.logs import log_files
from uniclip_actors.messages.base import Operation
from uniclip_actors.messages.errors import EngineError
from uniclip_actors.messages.inspection import Inspection
from uniclip_actors.messages.operations.engine import QueryStatus
from uniclip_actors.messages.operations.membership import QueryMembership
from uniclip_actors.messages.socket import Inspect
from uniclip_actors.runtime.client import Client
from uniclip_actors.runtime.log import redact
from uniclip_actors.version import VERSION

LOG_LINES = 2000
ANSWER_S = 3.0


@click.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path), required=False)
def diagnostics(file: Path | None) -> None:
    """Export a report for a bug, with no content, name, address or key in it.

    It goes to FILE, which must be new, or to standard output. The daemon is not started.
    """
    logs = b"".join(path.read_bytes() for path in log_files(core.folders().logs)[-3:])
    client = core.running_daemon()
    report = {
        "version": VERSION,
        "python": platform.python_version(),
        "system": f"{platform.system()} {platform.release()} {platform.machine()}",
        "daemon": client and _describe(client),
        "log": logs.decode(errors="replace").splitlines()[-LOG_LINES:],
    }
    document = msgspec.json.format(msgspec.json.encode(report)) + b"\n"
    if file is None:
        core.write(document)
        return
    with file.open("xb") as output:
        output.write(document)
    core.say("The report is written. It is JSON, so you can read it before you share it.")


def _describe(client: Client) -> dict[str, Any]:
    described: dict[str, Any] = {"version": client.welcome.version}
    if client.welcome.version == VERSION:
        described["inspection"] = core.plain(client.ask(Inspect(0), Inspection))
        queries: dict[str, Operation[Any]] = {
            "status": QueryStatus(),
            "membership": QueryMembership(),
        }
        for name, query in queries.items():
            try:
                described[name] = _redacted(core.plain(client.execute(query, deadline_s=ANSWER_S)))
            except EngineError as error:
                described[name] = {"error": error.code}
    return described


def _redacted(value: Any) -> Any:
    """Shortens ids, as the logs do."""
    match value:
        case dict():
            return {_redacted(key): _redacted(each) for key, each in value.items()}
        case list():
            return [_redacted(each) for each in value]
        case bytes():
            return redact(value.hex())
        case str() if len(value) >= 12 and not value.strip("0123456789abcdef"):
            return redact(value)
        case _:
            return value
