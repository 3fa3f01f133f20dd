"""Random multi-node runs with faults."""

import gc
import signal

import click

from uniclip_actors.cli import core

_ALLOCATIONS_PER_COLLECTION = 200_000


def _seeds(text: str) -> range:
    first, _, last = text.strip().partition("-")
    if not (first.isdecimal() and (last or first).isdecimal() and int(first) <= int(last or first)):
        raise ValueError("write one seed, or a range such as 1-200.")
    return range(int(first), int(last or first) + 1)


def _prepare_worker() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The command itself ends its workers.
    gc.freeze()
    gc.set_threshold(_ALLOCATIONS_PER_COLLECTION, 1)


@click.command()
@click.option("--seeds", type=_seeds, default="1-20", metavar="FIRST-LAST", show_default=True)
@click.option("--jobs", type=click.IntRange(min=1), help="Runs at a time.  [default: one a core]")
def simulate(seeds: range, jobs: int | None) -> None:
    """Run simulated devices through random work and faults, and check the invariants.

    The same seed always gives the same run. No real daemon, profile or network is touched.
    """
    from multiprocessing import Pool

    from uniclip_actors.testing.random_run import simulate as run

    verdicts = []
    with Pool(1 if len(seeds) == 1 else jobs, _prepare_worker) as pool:
        for verdict in pool.imap(run, seeds):
            verdicts.append(verdict)
            outcome = verdict.problem.split(". ")[0] if verdict.problem else None
            core.say(outcome or f"Seed {verdict.seed}: ok, trace {verdict.trace_digest}")
    core.show([{"ok": not verdict.problem, **verdict._asdict()} for verdict in verdicts])
    if problems := [verdict.problem for verdict in verdicts if verdict.problem]:
        for line in problems[0].splitlines():
            core.warn(line)
        raise core.Failed(f"{len(problems)} of {len(verdicts)} runs broke an invariant.")
    core.say("Every run kept the invariants.")
