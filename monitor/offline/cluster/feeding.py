"""Feeds one series the workers' periods, and pauses where a replay on one machine would."""

from collections import deque
from collections.abc import Iterator

import numpy as np
from msgspec.structs import replace

from monitor.arrays import Ints
from monitor.engine.blocks import CompactedBlock, by_code, sample_of
from monitor.engine.core import Engine
from monitor.engine.period_buffer import PeriodBuffer
from monitor.engine.series import Series
from monitor.engine.view import View
from monitor.events.batch import Batch
from monitor.offline.cluster.grid import Grid
from monitor.offline.cluster.periods import SERIAL, PeriodKey, SeriesPeriods, groups
from monitor.offline.schedule import Schedule
from monitor.offline.steps import Due, Stepper

_A_LOOK = 128  # periods, between two of the alerts' looks


class PeriodStepper(Stepper):
    """The schedule is shown one row for each step that has any."""

    def __init__(self, engine: Engine, series: Series, periods: SeriesPeriods, grid: Grid) -> None:
        super().__init__(engine, series)
        classes, score_type = by_code(series.classes.now()), series.settings.score_type
        selection = engine.selection
        series.buffer = self._buffer = PeriodBuffer(
            series.windows,
            sorted({place.start for place in periods.periods}),
            lambda events: sample_of([events], classes, score_type),
            with_outline=selection.intervals or bool(selection.fluctuations and series.key.segment),
        )
        self._ticks = np.array([periods.ticks[step] for step in sorted(periods.ticks)])
        # The sort is stable, so a correction comes after its event's period.
        queue = [
            *((p, own[0]) for p, own in periods.periods.items()),
            *_corrections(series.key.model, periods, grid),
        ]
        self._queue = deque(sorted(queue, key=lambda pair: pair[0]))
        self._seen = self._fed = self._periods = 0  # events by the steps, and as they were fed

    def run(self) -> Iterator[Due]:
        """Up to the series' last step, as `feed` does."""
        events, latest, clock = self._ticks.T
        return self.feed(Batch(label=events, predicted=events, time=latest, clock=clock))

    def finish(self) -> Iterator[Due]:
        self._feed_before(np.iinfo(np.int64).max)
        return super().finish()

    def _add(self, batch: Batch, clock: Ints) -> None:
        assert batch.time is not None
        self._now = int(clock[-1])
        self._seen += int(batch.label.sum())
        self._series.forget(self._now)
        if (latest := int(batch.time.max())) > self._latest():
            self._series.latest = latest

    def _view(self, schedule: Schedule, end: int) -> Iterator[tuple[int, View]]:
        self._feed_before(end)
        return super()._view(schedule, end)

    def _feed_before(self, end: int) -> None:
        series, queue = self._series, self._queue
        while queue and queue[0][0].arrival < end:
            place, item = queue.popleft()
            if isinstance(item, Batch):
                self._buffer.seen = self._fed
                series.add(item)
            else:
                self._add_period(place.start, item)
        self._buffer.seen = self._seen

    def _add_period(self, start: int, period: CompactedBlock) -> None:
        self._buffer.put(start, period)
        self._buffer.seen = self._fed = self._fed + period.events
        self._periods += 1
        # All the parts of a period start together, so that the history joins them.
        self._series.add_period(replace(period, times=(start, period.times[1])))
        if self._series.history:
            if self._periods % _A_LOOK == 0:
                self._series.catch_up()
            self._engine.memory.note(period.nbytes, self._engine.series.values())


def _corrections(
    model: str, periods: SeriesPeriods, grid: Grid
) -> Iterator[tuple[PeriodKey, CompactedBlock | Batch]]:
    if not periods.corrections:
        return
    every = Batch.concat(periods.corrections)
    assert every.time is not None
    clock = every.moments()
    columns = (
        grid.arrivals(model, clock, every.time),
        grid.starts(np.maximum(clock, every.time), periods.length),
    )
    every = every.but(serial=np.full(len(every), SERIAL), clock=None)
    for place, rows in groups(*columns):
        yield PeriodKey(*place), every[rows]
