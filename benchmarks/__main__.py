"""Runs the benchmarks: JSON on standard output, progress and a table on standard error."""

import importlib
import json
import os
import pkgutil
import platform
import signal
import sys
import tempfile
import time
import traceback
from pathlib import Path

import click
import pytest

import benchmarks
from benchmarks import report
from benchmarks.harness import BENCHMARKS, Run
from benchmarks.peers import PEERS
from benchmarks.targets import ROWS, TARGETS
from uniclip_actors.version import VERSION


@click.command(help=__doc__)
@click.option(
    "--row", "rows", type=click.Choice(ROWS), multiple=True, help="Only this; repeatable."
)
@click.option("--quick", is_flag=True, help="Check the plumbing at small scale. Not a result.")
@click.option("--sweep", is_flag=True, help="Time every operation and command instead.")
@click.option("--needs", type=click.Choice(["debian", "pypi"]), help="List packages, and stop.")
def main(rows, quick, sweep, needs):
    rows = rows or ROWS
    chosen = _benchmarks_for(rows)
    needed = {peer for one in chosen for peer in one.peers}
    peers = ["curl", "sway", "xvfb"] if sweep else sorted(needed)
    if needs:
        print(*sorted({package for peer in peers for package in getattr(PEERS[peer], needs)}))
        return
    # Unwinding is what removes the namespaces and ends the daemons.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    result = _setting(peers, quick)
    if sweep:
        from benchmarks.sweep import run_sweep

        found, text, ok = run_sweep(quick)
    else:
        found, text, ok = _run_rows(chosen, rows, quick)
    print(json.dumps(result | found, indent=1))
    warning = "\nQUICK RUN at small scale: these figures are not a result." if quick else ""
    click.echo(f"\n{text}{warning}", err=True)
    sys.exit(0 if ok else 1)


def _benchmarks_for(rows):
    for module in pkgutil.iter_modules(benchmarks.__path__):
        if module.name not in ("__main__", "sweep"):
            importlib.import_module(f"benchmarks.{module.name}")
    return [one for one in BENCHMARKS if set(one.rows) & set(rows)]


def _setting(peers, quick):
    return {
        "quick": quick,
        "version": VERSION,
        "python": platform.python_version(),
        "system": platform.platform(),
        "cpus": os.cpu_count(),
        "load_before": os.getloadavg()[0],
        "peers": {peer: PEERS[peer].version() for peer in peers},
    }


def _run_rows(chosen, rows, quick):
    rounds, reasons = {}, {}
    for one in chosen:
        click.echo(f"{', '.join(row for row in one.rows if row in rows)} ...", err=True, nl=False)
        started_s = time.monotonic()
        with tempfile.TemporaryDirectory(prefix="bench-") as folder:
            run = Run(Path(folder), rows, quick)
            try:
                with run:
                    one.measure(run)
            except (Exception, pytest.skip.Exception, pytest.fail.Exception) as error:
                traceback.print_exc()
                reasons |= dict.fromkeys(one.rows, f"{type(error).__name__}: {error}")
        rounds |= run.rounds
        click.echo(f" {time.monotonic() - started_s:.0f} s", err=True)
    lines = [report.judge(t, rounds.get(t.row), quick) for t in TARGETS if t.row in rows]
    for line in lines:
        if "figures" not in line:
            line["reason"] = reasons.get(line["row"], "No benchmark measured it.")
    ok = not reasons and not any(line["required"] in (report.NOT_RUN, "MISSED") for line in lines)
    return {"rows": lines}, report.table(lines), ok


main(prog_name="scripts/bench")
