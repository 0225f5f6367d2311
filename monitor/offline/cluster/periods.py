"""What workers return: each series' events as periods, by their time and by their arrival."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
from msgspec import Struct, field
from msgspec.structs import replace

from monitor.arrays import Ints, ascends, run_starts
from monitor.engine.blocks import SKETCH_OVERHEAD, Block, CompactedBlock, by_code, sample_of
from monitor.engine.class_agreement import translated
from monitor.engine.view import SeriesKey
from monitor.events.batch import NO_CLASS, Batch
from monitor.events.classes import ClassList
from monitor.offline.cluster.grid import FEWEST_PERIODS, LENGTHS, MOST_PERIODS, Grid, most_periods
from monitor.offline.cluster.numbering import Renumbering
from monitor.stats.sample import Sample
from monitor.stats.sketch import FEWEST_ROWS, MOST_ROWS
from monitor.units import NO_TIME

# Tasks number their pairs apart, so every event gets this serial, and a correction goes by time.
SERIAL = 0

_PIECE = 1 << 19  # scores summarised at once


class PeriodKey(NamedTuple):
    arrival: int  # the start of the step in which the period takes effect
    start: int


class Tick(NamedTuple):
    """The rows that take effect in one step."""

    events: int = 0
    latest: int = NO_TIME  # of their times
    clock: int = NO_TIME  # of the last of them

    def plus(self, other: "Tick") -> "Tick":
        return Tick(self.events + other.events, *map(max, self[1:], other[1:]))


class SeriesPeriods(Struct):
    length: int
    periods: dict[PeriodKey, list[CompactedBlock]] = field(
        default_factory=lambda: defaultdict(list)
    )
    corrections: list[Batch] = field(default_factory=list)
    ticks: dict[int, Tick] = field(default_factory=lambda: defaultdict(Tick))  # by their step

    def lengthen(self, grid: Grid, most: int, coming: Ints | None = None) -> None:
        """Until the periods, with those of the times that are `coming`, are few enough."""
        length, starts = self.length, np.array([place.start for place in self.periods], np.int64)
        filled = starts // length
        if coming is not None:
            filled = np.append(filled, (own := coming // length)[run_starts(own)])
        for longer in LENGTHS[LENGTHS.index(length) + 1 :]:
            if len(filled := np.unique(filled)) <= most_periods(length, most):
                break
            filled, length = filled // (longer // length), longer
        self.recut(grid, length)

    def recut(self, grid: Grid, length: int) -> None:
        if length > self.length:
            before, self.periods, self.length = self.periods, defaultdict(list), length
            for place, own in moved(before, grid, length):
                self.periods[place] += own


class PeriodSet:
    """Whenever they outgrow `limit` bytes, scores are rounded further or periods made longer."""

    def __init__(self, grid: Grid, limit: int) -> None:
        self.series: dict[SeriesKey, SeriesPeriods] = {}
        self.most_rows, self.most_periods = MOST_ROWS, MOST_PERIODS
        self._grid, self._limit, self._due, self._size = grid, limit, limit, 0

    def __sizeof__(self) -> int:  # by which Dask places and spills it
        return self._size

    def add(self, key: SeriesKey, batch: Batch, classes: ClassList, score_type: str) -> None:
        def sampler(events: Batch) -> Sample:
            return sample_of([events], by_code(classes), score_type)

        series, grid, clock = self.series_of(key), self._grid, batch.moments()
        times = np.full(len(batch), NO_TIME) if batch.time is None else batch.time
        is_new = np.ones(len(batch), bool) if batch.retracts is None else batch.retracts == NO_CLASS
        for (step,), rows in groups(grid.steps(key.model, clock)):
            tick = Tick(int(is_new[rows].sum()), int(times[rows].max()), int(clock[rows].max()))
            series.ticks[step] = series.ticks[step].plus(tick)
        batch = batch.but(id=None, segments=(), position=None, serial=None, time=times)
        if not is_new.all():
            series.corrections.append(batch[~is_new])
            batch, clock, times = batch[is_new], clock[is_new], times[is_new]
        series.lengthen(grid, self._most_periods(key), times)
        piece = max(_PIECE // len(classes.names), 1)
        for place, rows in groups(
            grid.arrivals(key.model, clock, times), grid.starts(times, series.length)
        ):
            events = batch[rows]
            for start in range(0, len(events), piece):
                block = Block(events[start : start + piece])
                period = CompactedBlock.of(block, (0, 0), sampler, self.most_rows)
                self._put(series, PeriodKey(*place), replace(period, serials=(SERIAL, SERIAL)))
        self._keep_within_limit()

    def absorb(
        self, other: "PeriodSet", renumberings: Mapping[str, Renumbering] | None = None
    ) -> None:
        """`other` stays as it is, since Dask may need it again."""
        self.most_rows = min(self.most_rows, other.most_rows)
        self.most_periods = min(self.most_periods, other.most_periods)
        for key, theirs in other.series.items():
            series, new = self.series_of(key), renumberings[key.model] if renumberings else None
            series.recut(self._grid, theirs.length)
            for step, tick in theirs.ticks.items():
                series.ticks[step] = series.ticks[step].plus(tick)
            series.corrections += [c.recoded(new.codes) if new else c for c in theirs.corrections]
            for place, own in moved(theirs.periods, self._grid, series.length):
                for each in own:
                    sketch = translated(each.sketch, *new) if new else each.sketch
                    self._put(series, place, replace(each, sketch=sketch) if new else each)
            self._keep_within_limit()

    def compact(self, coarsen: bool = False) -> None:
        """Leaves one sketch a period."""
        self._size = 0
        for key, series in self.series.items():
            series.lengthen(self._grid, self._most_periods(key))
            for own in series.periods.values():
                if coarsen or len(own) > 1:
                    own[:] = [CompactedBlock.merge_many(own, self.most_rows)]
                self._size += own[0].nbytes

    def series_of(self, key: SeriesKey) -> SeriesPeriods:
        if key not in self.series:
            self.series[key] = SeriesPeriods(self._grid.shortest(key))
        return self.series[key]

    def _most_periods(self, key: SeriesKey) -> int:
        return min(self._grid.most(key, len(self.series)), self.most_periods)

    def _put(self, series: SeriesPeriods, place: PeriodKey, period: CompactedBlock) -> None:
        series.periods[place].append(period)
        self._size += period.nbytes

    def _keep_within_limit(self) -> None:
        if self._size <= self._due:
            return
        self.compact()
        while self._size > self._limit * 0.75:
            overhead = SKETCH_OVERHEAD * sum(len(each.periods) for each in self.series.values())
            is_by_count = 2 * overhead > self._size or self.most_rows == FEWEST_ROWS
            if is_by_count and self.most_periods > FEWEST_PERIODS:
                self.most_periods //= 2
                self.compact()
            elif self.most_rows > FEWEST_ROWS and self._size - overhead > self._limit * 0.25:
                self.most_rows //= 2
                self.compact(coarsen=True)
            else:
                break
        self._due = max(self._limit, 2 * self._size * (self._size > self._limit * 0.75))


def moved(
    periods: Mapping[PeriodKey, list[CompactedBlock]], grid: Grid, length: int
) -> Iterator[tuple[PeriodKey, list[CompactedBlock]]]:
    """With the places that they have among periods of that length."""
    starts = grid.starts(np.array([place.start for place in periods], np.int64), length).tolist()
    for (place, own), start in zip(periods.items(), starts, strict=True):
        yield PeriodKey(place.arrival, start), own


def groups(*columns: Ints) -> Iterator[tuple[list[int], slice | Ints]]:
    """Each distinct row of the columns, with where it occurs. Most logs are in order already."""
    is_ordered = all(map(ascends, columns))
    order = None if is_ordered else np.lexsort(columns[::-1])
    keys = np.array(columns) if order is None else np.array(columns)[:, order]
    starts = np.unique(np.concatenate(list(map(run_starts, keys)))).tolist()
    for start, stop in zip(starts, [*starts[1:], keys.shape[1]], strict=False):
        yield keys[:, start].tolist(), slice(start, stop) if order is None else order[start:stop]
