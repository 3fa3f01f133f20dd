"""Random multi-node runs with faults."""

import click

from uniclip_actors.cli import core


def _seeds(text: str) -> range:
    first, _, last = text.strip().partition("-")
    if not (first.isdecimal() and (last or first).isdecimal() and int(first) <= int(last or first)):
        raise ValueError("write one seed, or a range such as 1-200.")
    return range(int(first), int(last or first) + 1)


@click.command()
@click.option("--seeds", type=_seeds, default="1-20", metavar="FIRST-LAST", show_default=True)
def simulate(seeds: range) -> None:
    """Run simulated devices through random work and faults, and check the invariants.

    The same seed always gives the same run. No real daemon, file or network is touched.
    """
    from multiprocessing import Pool

    from uniclip_actors.testing.random_run import simulate as run

    verdicts = []
    with Pool() as pool:
        for verdict in pool.imap(run, seeds):
            verdicts.append(verdict)
            core.say(
                f"seed {verdict.seed}: {'FAILED' if verdict.problem else 'ok'} {verdict.trace_digest}"
            )
    core.show(
        [
            {"seed": it.seed, "ok": not it.problem, "trace_digest": it.trace_digest}
            for it in verdicts
        ]
    )
    if problems := [verdict.problem for verdict in verdicts if verdict.problem]:
        for line in problems[0].splitlines():
            core.warn(line)
        raise core.Failed(f"{len(problems)} of {len(verdicts)} runs broke an invariant.")
    core.say(f"All {len(verdicts)} runs kept the invariants.")
