"""How samples become verdicts. No timing is taken here."""

import pytest

from benchmarks.harness import Run
from benchmarks.report import judge, table
from benchmarks.targets import Limit, Target, p95

TARGET = Target("file", "A file", "s", Limit(peer=1), Limit(0.25, peer=0.25, floor=1))
ROUNDS = [
    {"ours": [1.0], "peer": [4.0], "floor": [0.5]},
    {"ours": [2.0], "peer": [4.0], "floor": [0.5]},
    {"ours": [3.0], "peer": [4.0], "floor": [0.5]},
]


def verdicts(rounds, quick=False):
    line = judge(TARGET, rounds, quick)
    return line["required"], line["goal"]


def test_a_figure_is_judged_against_the_peer_of_the_same_run():
    line = judge(TARGET, ROUNDS, quick=False)
    assert (line["required"], line["goal"], line["goal_limit"]) == ("holds", "MISSED", 1.75)
    assert line["ratios"]["peer"] == {"value": 0.5, "min": 0.25, "max": 0.75}
    assert "0.50 (0.25–0.75)" in table([line])


def test_nothing_holds_without_a_full_run_beside_its_peers():
    assert verdicts([]) == ("not run", "not run")
    assert verdicts([{"ours": [1.0], "peer": [4.0]}]) == ("holds", "not run")
    assert verdicts(ROUNDS, quick=True) == ("not a result", "not a result")


def test_contenders_take_turns_and_a_failure_leaves_no_figure(tmp_path):
    run, order = Run(tmp_path, ["file", "tree"], quick=False), []
    run.compare("file", 2, ours=lambda: order.append("ours"), peer=lambda: order.append("peer"))
    assert order == ["ours", "peer", "peer", "ours"]
    with pytest.raises(IndexError):
        run.compare("tree", 3, ours=[1.0, 2.0].pop)
    assert "tree" not in run.rounds


def test_p95_is_the_nearest_rank():
    assert (p95(range(1, 101)), p95(range(1, 21)), p95([3, 1, 2])) == (95, 19, 3)
