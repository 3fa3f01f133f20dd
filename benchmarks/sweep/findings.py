"""What the sweep's timings show."""

from statistics import median

from benchmarks.report import markdown
from benchmarks.sweep.commands import all_commands
from benchmarks.sweep.stage import LARGE, SMALL, TENTH, Setting
from uniclip_actors.messages import catalog

SLOWEST_SHOWN = 30
SLACK = 1.5
NOISE_MS = 10.0
"""Growth counts once it passes that of the work by both of these."""


def findings(timings, failures, large, many):
    times_ms = {key: median(samples) for key, samples in timings.items()}
    lines = [_line(*key) | {"ms": ms} for key, ms in times_ms.items()]
    lines.sort(key=lambda line: -line["ms"])
    growing = sorted(_growing(times_ms, large, many), key=lambda line: -line["times"])
    uncovered = _uncovered(case for case, _, _ in times_ms)
    worst = {}
    for line in lines:
        worst.setdefault((line["name"], line["variant"]), line)
    text = [
        "Slowest, each at its worst:\n",
        _table(list(worst.values())[:SLOWEST_SHOWN], "ms"),
        "\nGrowing faster than its work:\n",
        _table(growing, "ms", "with", "times", "work_times") if growing else "None.",
        *(f"\nNot covered, {name}: {', '.join(left)}" for name, left in uncovered.items() if left),
        *(f"\nNot run to its end: {failure}" for failure in failures),
    ]
    found = {"growing": growing, "uncovered": uncovered, "failures": failures, "timings": lines}
    return found, "\n".join(text), not failures


def _line(case, setting, size):
    named = {"interface": case.interface, "name": case.name, "variant": case.variant}
    return named | {"input": size} | setting._asdict()


def _growing(times_ms, large, many):
    for (case, setting, size), ms in times_ms.items():
        steps = []
        if size == LARGE:
            steps.append(("input", setting, TENTH, 10))
        if size == SMALL and setting.entries == large:
            steps.append(
                ("history", Setting(large // 10, 2), size, 10 if case.reads_history else 1)
            )
        if size == SMALL and setting.devices == many:
            steps.append(("devices", Setting(0, 2), size, many - 1))
        for cause, smaller_setting, smaller_size, work_times in steps:
            before_ms = times_ms.get((case, smaller_setting, smaller_size))
            if before_ms and ms > before_ms * work_times * SLACK + NOISE_MS:
                growth = {"with": cause, "times": ms / before_ms, "work_times": work_times}
                yield _line(case, setting, size) | {"ms": ms} | growth


def _uncovered(cases):
    """From the product's own lists, so that something new shows up here by itself."""
    timed = {(case.interface, case.name) for case in cases}
    known = {"api": catalog.operations(), "socket": catalog.operations(), "command": all_commands()}
    return {
        interface: sorted(name for name in names if (interface, name) not in timed)
        for interface, names in known.items()
    }


def _table(lines, *figures):
    columns = "interface", "name", "variant", "input", "entries", "devices", *figures
    cells = [[line[column] for column in columns] for line in lines]
    rows = [[f"{it:,.1f}" if isinstance(it, float) else str(it) for it in row] for row in cells]
    return markdown([column.replace("_", " ") for column in columns], rows)
