"""Long work stays away while other threads are busy, but is never starved."""

from types import SimpleNamespace

import pytest

from uniclip_actors.runtime import system


@pytest.mark.parametrize(
    ("busy_ms", "patience_ms", "away_ms"), [(0, 5, 0), (2, 5, 3), (1000, 5, 5), (1000, 0, 0)]
)
def test_it_returns_once_the_others_rest_or_its_patience_ends(
    busy_ms, patience_ms, away_ms, monkeypatch
):
    slept_s = []

    def sleep(length_s):
        slept_s.append(max(length_s, 0.000_05))  # No system wakes a thread sooner.

    fake = SimpleNamespace(
        sleep=sleep,
        monotonic=lambda: sum(slept_s),
        process_time=lambda: min(sum(slept_s), busy_ms / 1000),
        thread_time=lambda: 0.0,
    )
    monkeypatch.setattr(system, "time", fake)
    system.SystemClock(system.SystemThreads()).give_way(patience_ms / 1000)
    assert round(sum(slept_s) * 1000) == away_ms
