"""Turns samples into figures, ratios and verdicts."""

from benchmarks.targets import median

NOT_RUN = "not run"


def judge(target, rounds, quick):
    """One line of the report, as JSON."""
    line = {"row": target.row, "work": target.work, "unit": target.unit}
    line["statistic"] = target.statistic.__name__
    if not rounds:
        return line | {"required": NOT_RUN, "goal": NOT_RUN}
    pooled = {name: [s for one in rounds for s in one[name]] for name in rounds[0]}
    figures = {name: target.statistic(samples) for name, samples in pooled.items()}
    each = [{name: target.statistic(samples) for name, samples in one.items()} for one in rounds]
    line |= {"figures": figures, "samples": len(pooled["ours"]), "rounds": each}
    line["ratios"] = {
        name: _spread(figures["ours"] / figure, [one["ours"] / one[name] for one in each])
        for name, figure in figures.items()
        if name != "ours"
    }
    for level, limit in ("required", target.required), ("goal", target.goal):
        line[f"{level}_limit"] = value = limit and limit.value(figures)
        if limit is None:
            line[level] = "no target"
        elif value is None:
            line[level] = NOT_RUN
        elif quick:
            line[level] = "not a result"
        else:
            line[level] = "holds" if figures["ours"] <= value else "MISSED"
    return line


def _spread(value, by_round):
    return {"value": value, "min": min(by_round), "max": max(by_round)}


def table(lines):
    """Markdown, aligned so that it also reads in a terminal."""
    head = ["Work", "Ours (range)", "Against", "Ratio (range)", "Required", "Goal"]
    return markdown(head, [_cells(line) for line in lines])


def markdown(head, rows):
    widths = [max(map(len, column)) for column in zip(head, *rows, strict=True)]
    rows = [head, ["-" * width for width in widths], *rows]
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in rows)


def _cells(line):
    is_usual = line["statistic"] == median.__name__
    work = line["work"] + ("" if is_usual else f", {line['statistic']}")
    if "figures" not in line:
        return [work, NOT_RUN, "", "", NOT_RUN, NOT_RUN]
    figures, ratios, ours = line["figures"], line["ratios"], [r["ours"] for r in line["rounds"]]
    return [
        work,
        f"{_number(figures['ours'])} {line['unit']} ({_number(min(ours))}–{_number(max(ours))})",
        ", ".join(f"{name} {_number(figures[name])}" for name in ratios),
        ", ".join("{value:.2f} ({min:.2f}–{max:.2f})".format(**r) for r in ratios.values()),
        *(_verdict(line[level], line[f"{level}_limit"]) for level in ("required", "goal")),
    ]


def _verdict(verdict, limit):
    return verdict if limit is None else f"{verdict} (≤ {_number(limit)})"


def _number(value):
    return f"{value:.0f}" if value >= 100 else f"{value:.3g}"
