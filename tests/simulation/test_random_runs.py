"""Random runs keep the invariants, replay exactly, and catch bugs that are planted for them."""

import json
import os
import subprocess
import sys

import pytest

from uniclip_actors.actors.clipboard.peers import Peers
from uniclip_actors.actors.clipboard.receiving import Receiving
from uniclip_actors.messages.operations.clipboard import DeliveryState
from uniclip_actors.messages.wire.clipboard import Receipt
from uniclip_actors.testing.random_run import simulate


def command(home, *arguments, **environ):
    return subprocess.run(
        [sys.executable, "-m", "uniclip_actors", "--home", home, "--json", "simulate", *arguments],
        env=os.environ | environ,
        capture_output=True,
        text=True,
        check=False,
    )


@pytest.mark.parametrize("seed", range(1, 9))
def test_a_random_run_keeps_the_invariants(seed):
    problem = simulate(seed).problem
    assert not problem, problem


@pytest.mark.long
@pytest.mark.parametrize("first", range(1, 10_001, 100))
def test_so_do_ten_thousand(first, tmp_path):
    ran = command(tmp_path, "--seeds", f"{first}-{first + 99}")
    assert ran.returncode == 0, ran.stdout + ran.stderr
    assert [run["ok"] for run in json.loads(ran.stdout)] == [True] * 100


def test_a_seed_replays_in_another_process_under_another_hash_seed(tmp_path):
    here = [simulate(seed).trace_digest for seed in (11, 12, 13)]
    assert len(set(here)) == 3
    for hash_seed in ("1", "2"):
        ran = command(tmp_path, "--seeds", "11-13", PYTHONHASHSEED=hash_seed)
        assert [run["trace_digest"] for run in json.loads(ran.stdout)] == here


@pytest.mark.parametrize("seeds", ["", "x", "5-2", "-3", "1-2-3"])
def test_a_bad_range_of_seeds_is_refused(seeds, tmp_path):
    ran = command(tmp_path, f"--seeds={seeds}")
    assert ran.returncode == 2
    assert "such as 1-200" in ran.stdout + ran.stderr


def acknowledge_before_saving(monkeypatch):
    written = Receiving._written

    def hasty(self, attempt, snapshot, succeeded):
        for device in attempt.senders:
            self._actor.send(device, Receipt(attempt.activation.capture.id, DeliveryState.ACCEPTED))
        written(self, attempt, snapshot, succeeded)

    monkeypatch.setattr(Receiving, "_written", hasty)


def ignore_the_targets(monkeypatch):
    audience = Peers.audience
    monkeypatch.setattr(Peers, "audience", lambda self, kind, _: audience(self, kind, None))


def advance_after_a_failed_write(monkeypatch):
    written = Receiving._written
    monkeypatch.setattr(Receiving, "_written", lambda *given: written(*given[:-1], True))


@pytest.mark.parametrize(
    ("plant", "invariant"),
    [
        (acknowledge_before_saving, "nothing lost"),
        (ignore_the_targets, "audience"),
        (advance_after_a_failed_write, "register"),
    ],
)
def test_a_planted_bug_breaks_its_invariant(plant, invariant, monkeypatch):
    plant(monkeypatch)
    verdicts = map(simulate, range(1, 100))
    caught = next(verdict for verdict in verdicts if verdict.problem)
    assert caught.problem.startswith(f"Seed {caught.seed}: {invariant}: ")
    assert "The last messages:" in caught.problem

    monkeypatch.undo()
    assert not simulate(caught.seed).problem
