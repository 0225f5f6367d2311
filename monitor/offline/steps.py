"""Feeds one series its events, which come in order, and pauses wherever a result is due."""

import heapq
from collections.abc import Iterator
from functools import partial
from itertools import pairwise, repeat, starmap
from typing import Any

import numpy as np

from monitor.arrays import Ints, run_starts
from monitor.engine.core import Engine
from monitor.engine.series import Series
from monitor.engine.view import View
from monitor.events.batch import NO_CLASS, NO_SERIAL, Batch
from monitor.offline.external_sort import LONGEST_FEED
from monitor.offline.schedule import Pauses, Schedule
from monitor.offline.sweep import Sweep
from monitor.stats.result import Result
from monitor.stats.selection import Selection
from monitor.units import DAY, MIB, NO_TIME

# When it is due, and a window to evaluate or a result that a sweep has made already, or both.
Due = tuple[int, View | Result | tuple[View, Result]]

_MOST_DAYS = 32  # in a sweep that holds the history as it was on each
_FEWEST_SWEPT = 3  # windows
_NO_LIMIT = 2048 * MIB  # a sweep may take half of the memory limit, or of this


class Stepper:
    def __init__(self, engine: Engine, series: Series, with_views: bool = False) -> None:
        self._engine, self._series, self._with_views = engine, series, with_views
        step = engine.settings.step
        self._schedules = [Schedule(window, step or window) for window in series.windows]
        self._counted = 0  # rows that count towards a step of events
        self._now = NO_TIME  # where time windows end: the clock, less the cohort view's delay

    def feed(
        self, batch: Batch, swept: Selection | None = None, may_encode: bool = False
    ) -> Iterator[Due]:
        """With `swept`, results of that selection may stand in for the windows. It may encode them
        where no other series' results come between them."""
        starts = set(range(0, len(batch), LONGEST_FEED))
        if swept and swept.intervals and self._series.history and batch.time is not None:
            starts.update(run_starts(batch.moments() // DAY)[::_MOST_DAYS].tolist())
        for start, stop in pairwise([*sorted(starts), len(batch)]):
            yield from self._feed(
                batch[start:stop], swept, may_encode and len(self._schedules) == 1
            )

    def add_unordered(self, batch: Batch) -> None:
        """For a series whose only results come at the end."""
        self._engine.add(self._series, batch, self._now)
        for schedule in self._schedules:
            schedule.rows_unshown = True

    def finish(self) -> Iterator[Due]:
        latest = self._latest()
        if latest > self._now:  # the last cohorts are still ahead
            self._now, moment = latest, np.array([latest])
            pauses = [each.pauses(moment, moment, moment[:0], 0) for each in self._schedules]
            for _, end, place in _in_order(pauses):
                yield from self._view(self._schedules[place], end)
        for schedule in self._schedules:
            if schedule.due is not None or schedule.rows_unshown:
                yield from self._last_view(schedule)

    def last_views(self) -> Iterator[View]:
        """Once it has finished: of each window that holds anything at its last step."""
        return (view for each in self._schedules for _, view in self._last_view(each))

    def _last_view(self, schedule: Schedule) -> Iterator[tuple[int, View]]:
        otherwise = self._now + 1 if schedule.window.duration else NO_TIME
        return self._view(schedule, otherwise if schedule.due is None else schedule.due)

    def _feed(self, batch: Batch, swept: Selection | None, may_encode: bool) -> Iterator[Due]:
        clock = batch.moments()
        if delay := self._series.settings.join.lag:
            clock = np.maximum(clock, NO_TIME + delay) - delay
        pauses = self._pauses(batch, clock)
        is_late = delay and not np.array_equal(clock, batch.times())
        exact = not (is_late or self._series.buffer.compacted or batch.retracts is not None)
        if batch.weight is not None and self._series.settings.segments:
            swept = swept if self._series.key.segment else None  # it gives no `weighting`
        if swept and exact and sum(len(each.stops) for each in pauses) >= _FEWEST_SWEPT:
            batch = batch.but(clock=None) if delay else batch
            room = (self._engine.settings.memory_limit or _NO_LIMIT) // 2
            sweep = Sweep(self._series, batch, swept, room)
            windows = [
                (each.window, own) for each, own in zip(self._schedules, pauses, strict=True)
            ]
            if all(starmap(sweep.is_possible, windows)):
                self._add_for(sweep, batch, clock, pauses if swept.intervals else [])
                alone = partial(sweep.results, may_encode=may_encode)
                results = sweep.with_views if self._with_views else alone
                each: Iterator[Iterator[Due]] = starmap(results, windows)
                yield from heapq.merge(*each, key=_when_and_seen)
                return
        start = 0
        for stop, end, place in _in_order(pauses):
            if stop > start:
                self._add(batch[start:stop], clock[start:stop])
            start = stop
            yield from self._view(self._schedules[place], end)
        if start < len(batch):
            self._add(batch[start:], clock[start:])

    def _add_for(self, sweep: Sweep, batch: Batch, clock: Ints, pauses: list[Pauses]) -> None:
        """Intervals look back on the history up to a midnight, so it is noted once a day."""
        start = 0
        if pauses and self._series.history and batch.time is not None:
            stops = np.sort(np.concatenate([each.stops for each in pauses]))
            days = np.append(self._latest(), batch.time).take(stops) // DAY
            for stop in stops.take(run_starts(days)).tolist():
                if stop > start:
                    self._add(batch[start:stop], clock[start:stop])
                start = stop
                sweep.note_past()
        if start < len(batch):
            self._add(batch[start:], clock[start:])

    def _pauses(self, batch: Batch, clock: Ints) -> list[Pauses]:
        if self._series.predictions and batch.serial is not None:
            counted = np.flatnonzero(batch.serial == NO_SERIAL)  # an estimate steps by predictions
        elif batch.retracts is not None:
            counted = np.flatnonzero(batch.retracts == NO_CLASS)
        else:
            counted = np.arange(len(batch))
        before, self._counted = self._counted, self._counted + len(counted)
        latest = clock
        if batch.time is not None and any(each.step.duration for each in self._schedules):
            latest = np.maximum.accumulate(np.append(self._latest(), batch.time))
        return [each.pauses(clock, latest, counted, before) for each in self._schedules]

    def _add(self, batch: Batch, clock: Ints) -> None:
        self._now = int(clock[-1])
        self._engine.add(self._series, batch, self._now)

    def _view(self, schedule: Schedule, end: int) -> Iterator[tuple[int, View]]:
        view = self._series.view(schedule.window, None if end == NO_TIME else end)
        if view.contents.events or view.cbpe:
            yield view.seen if view.end is None else view.end, view

    def _latest(self) -> int:
        return NO_TIME if self._series.latest is None else self._series.latest


def when(due: Due) -> int:
    return due[0]


def _when_and_seen(due: tuple[int, Any]) -> tuple[int, int]:
    moment, swept = due
    return moment, swept[0].seen if isinstance(swept, tuple) else swept["seen"]


def _in_order(pauses: list[Pauses]) -> list[tuple[int, int, int]]:
    """Each pause's stop, end and schedule."""
    return sorted(
        pause
        for place, (stops, ends) in enumerate(pauses)
        for pause in zip(
            stops.tolist(), repeat(NO_TIME) if ends is None else ends.tolist(), repeat(place)
        )
    )
