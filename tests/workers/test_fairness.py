from types import SimpleNamespace

import pytest

from bootfit.workers.fairness import Fairness

SMALL = SimpleNamespace(id=100, oldest_waiting=1)
OLDEST = SimpleNamespace(id=1, oldest_waiting=2)


def test_one_short_job_is_never_held_up():
    fairness = Fairness()
    for _ in range(3):
        fairness.record(SMALL, 0.1)
        assert not fairness.owes_the_oldest


@pytest.mark.parametrize("chunk_seconds", [0.1, 10])
def test_under_a_stream_of_small_jobs_the_oldest_gets_a_share_but_no_more(chunk_seconds):
    fairness, spent = Fairness(), {1: 0, 100: 0}
    for _ in range(50_000):
        unit, seconds = (OLDEST, chunk_seconds) if fairness.owes_the_oldest else (SMALL, 0.02)
        fairness.record(unit, seconds)
        spent[unit.id] += seconds
    assert 0.15 < spent[1] / sum(spent.values()) < 0.26
