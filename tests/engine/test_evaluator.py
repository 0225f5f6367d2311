"""When results are used again, and when they are made ahead of time."""

import heapq
import itertools
from types import SimpleNamespace

import pytest

from monitor.engine import evaluator, reuse
from monitor.engine.evaluator import EngineState, Evaluator


class Timed:
    """An evaluator on a clock of its own, whose results say when they were begun."""

    def __init__(self, seconds, monkeypatch):
        self.now, self.seconds, self.begun, self.timers = 100.0, seconds, [], []
        for module in (evaluator, reuse):
            monkeypatch.setattr(module, "time", SimpleNamespace(monotonic=self.tick))
        monkeypatch.setattr(reuse.threading, "Timer", self.timer)
        self.evaluator = Evaluator(self.state, None, SimpleNamespace(statuses=lambda *_: []))

    def tick(self):
        self.now += 1e-9
        return self.now

    def timer(self, delay, action, arguments):
        due = self.now + delay, arguments, action
        return SimpleNamespace(start=lambda: heapq.heappush(self.timers, due))

    def state(self):
        self.begun.append(self.now)
        return EngineState([], None, [], self.now, self.work)

    def work(self):
        self.now += self.seconds
        return []

    def wait(self, until):
        while self.timers and self.timers[0][0] <= until:
            due, arguments, action = heapq.heappop(self.timers)
            self.now = max(self.now, due)
            action(*arguments)
        self.now = max(self.now, until)

    def read(self, after=0.0, max_age=1.0):
        """The age of the results when they were asked for, once all work has ended."""
        self.wait(self.now + after)
        asked = self.now
        return round(asked - self.evaluator.read(max_age).memory, 6)

    def read_at(self, times):
        return [self.read(100 + time - self.now) for time in times]


def test_quick_results_are_never_old(monkeypatch):
    timed = Timed(0.01, monkeypatch)
    assert [timed.read(0.1) for _ in range(5)] == [0] * 5


@pytest.mark.parametrize("pause", [0.01, 0.1, 0.25])
def test_under_demand_nobody_waits_for_slow_results_and_none_is_too_old(pause, monkeypatch):
    timed = Timed(0.3, monkeypatch)
    first, *ages = (timed.read(pause) for _ in range(200))
    assert first == 0 and min(ages) >= 0.3 and max(ages) < 1


@pytest.mark.parametrize("period", [1, 2, 15, 60])
def test_results_are_made_once_and_just_in_time_for_a_regular_scraper(period, monkeypatch):
    timed = Timed(0.3, monkeypatch)
    ages = timed.read_at(period * count + 0.02 * (count % 3) for count in range(20))
    assert min(ages[3:]) >= 0.3 and max(ages) < 0.9 and len(timed.begun) == 20
    timed.wait(timed.now + 1000)
    assert len(timed.begun) == 21


def test_results_are_made_ahead_for_each_of_two_scrapers(monkeypatch):
    timed = Timed(0.3, monkeypatch)
    ages = timed.read_at(15 * count + phase for count in range(10) for phase in (0, 4))
    assert min(ages[6:]) >= 0.3 and max(ages) < 0.9 and len(timed.begun) == 20


def test_nothing_is_made_ahead_for_readings_without_a_rhythm(monkeypatch):
    timed = Timed(0.3, monkeypatch)
    ages = timed.read_at(itertools.accumulate([5, 17, 41, 7, 29, 11]))
    assert ages == [0] * 6 and len(timed.begun) == 6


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
