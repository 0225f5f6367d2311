"""When results are used again, and when they are made ahead of time."""

import threading
from types import SimpleNamespace

import pytest

from monitor.engine import evaluator
from monitor.engine.evaluator import EngineState, Evaluator


class Timed:
    """An evaluator on a clock of its own, whose results say when they were begun."""

    def __init__(self, seconds, monkeypatch):
        self.now, self.seconds, self.begun = 100.0, seconds, []
        monkeypatch.setattr(evaluator, "time", SimpleNamespace(monotonic=lambda: self.now))
        self.evaluator = Evaluator(self.state, None, SimpleNamespace(statuses=lambda *_: []))

    def state(self):
        self.begun.append(self.now)
        return EngineState([], None, [], self.now, self.work)

    def work(self):
        self.now += self.seconds
        return []

    def read(self, after=0.0, max_age=1.0):
        """The age of the results when they were asked for, once all work has ended."""
        self.now += after
        asked, before = self.now, set(threading.enumerate())
        begun = self.evaluator.read(max_age).memory
        for thread in set(threading.enumerate()) - before:
            thread.join(10)
            assert not thread.is_alive()
        return asked - begun


def test_quick_results_are_never_old(monkeypatch):
    timed = Timed(0.01, monkeypatch)
    assert [timed.read(0.1) for _ in range(5)] == [0] * 5


@pytest.mark.parametrize("pause", [0.01, 0.1, 0.25])
def test_under_demand_nobody_waits_for_slow_results_and_none_is_too_old(pause, monkeypatch):
    timed = Timed(0.3, monkeypatch)
    first, *ages = (timed.read(pause) for _ in range(200))
    assert first == 0 and min(ages) >= 0.3 and max(ages) < 1


def test_results_are_not_made_ahead_for_a_lone_scraper(monkeypatch):
    timed = Timed(0.3, monkeypatch)
    assert [timed.read(15) for _ in range(5)] == [0] * 5 and len(timed.begun) == 5


def test_what_takes_longer_than_its_age_is_made_for_each_reading(monkeypatch):
    timed = Timed(2, monkeypatch)
    assert [timed.read() for _ in range(5)] == [0] * 5 and len(timed.begun) == 5


def test_a_reading_that_allows_no_age_or_follows_a_reset_is_new(monkeypatch):
    timed = Timed(0.1, monkeypatch)
    assert (timed.read(), timed.read(max_age=0)) == (0, 0) and timed.read() > 0
    timed.evaluator.outdate()
    assert timed.read() == 0


def test_a_failure_does_not_hold_up_the_next_reading(monkeypatch):
    timed = Timed(None, monkeypatch)
    with pytest.raises(TypeError):
        timed.read()
    timed.seconds = 0.1
    assert timed.read() == 0
