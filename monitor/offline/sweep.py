"""The fast path of a replay: a sliding window's results, each worked out from the one before.

It gives what `engine.view.evaluate` would, for events that are in order and not compacted.
"""

from bisect import bisect_right
from collections.abc import Iterator
from itertools import repeat
from typing import cast

import numpy as np
from msgspec.structs import replace

from monitor.arrays import Ints, ascends
from monitor.engine.blocks import Block, WindowSlice, sample_of
from monitor.engine.json_template import EncodedResults, JsonTemplate
from monitor.engine.results import ResultHeader, add_fluctuations, build_results
from monitor.engine.series import Series
from monitor.engine.view import View
from monitor.events.batch import Batch
from monitor.offline.schedule import Pauses
from monitor.settings.spans import Span
from monitor.stats.bounded import BoundedMetrics
from monitor.stats.dependence import DesignEffect, Spread
from monitor.stats.result import Result
from monitor.stats.selection import Selection
from monitor.stats.sliding import SlidingStats, can_slide, most_windows
from monitor.units import NO_TIME, format_time

_FEWEST_ENCODED = 100  # windows


class Sweep:
    """Over what a series holds, and the batch that it gets next."""

    def __init__(self, series: Series, batch: Batch, selection: Selection, room: int) -> None:
        """`room` is the memory that it may take, in bytes."""
        self._series, self._batch, self._selection = series, batch, selection
        self._seen, self._latest, self._classes = series.seen, series.latest, series.classes.now()
        events = Batch.concat([block.events for block in (*series.buffer.blocks, Block.of(batch))])
        self._held, self._time, self._weight = len(events) - len(batch), events.time, events.weight
        self._events = Block(events)
        bare = events.but(time=None, serial=None)
        self._sample = sample_of([bare], self._classes, series.settings.score_type)
        self._room = room
        self._pasts: list[tuple[int, View]] = []

    def is_possible(self, window: Span, pauses: Pauses) -> bool:
        time = self._time if self._selection.intervals else None
        if time is not None and (time[0] == NO_TIME or not ascends(time)):
            return False
        return can_slide(self._sample, self._selection, *self._limits(window, pauses), self._room)

    def note_past(self) -> None:
        """The series' history, as it is now, serves the windows that end here or later."""
        self._pasts.append((self._series.seen, self._series.view(self._series.windows[0])))

    def results(
        self, window: Span, pauses: Pauses, may_encode: bool = False
    ) -> Iterator[tuple[int, Result]]:
        """Each with the moment at which it is due. If it may, it gives many as `EncodedResults`."""
        (starts, stops), ends = self._limits(window, pauses), self._ends(pauses)
        seen, sizes = pauses.stops + self._seen, stops - starts
        moments = np.where(ends == NO_TIME, seen, ends)
        if self._weight is not None:  # the sample leaves out what weighs nothing
            starts, stops = np.append(0, np.cumsum(self._weight > 0)).take([starts, stops])
        fixed = [repeat(part) for part in (*self._series.key, window.name)]
        filled, at_once = np.flatnonzero(sizes), most_windows(self._sample.classes, self._selection)
        for first in range(0, len(filled), at_once):
            rows = filled[first : first + at_once]
            if may_encode and len(rows) >= _FEWEST_ENCODED and not self._selection.intervals:
                columns = ends[rows], seen[rows], sizes[rows]
                encoded = self._encoded(window, columns, starts[rows], stops[rows])
                yield from zip(repeat(int(moments[rows[-1]])), encoded)
                continue
            known = np.where(ends[rows] == NO_TIME, None, ends[rows].astype(object))  # type: ignore[call-overload]
            varying = known.tolist(), seen[rows].tolist(), sizes[rows].tolist()
            headers = list(zip(*fixed, *varying, repeat(self._series.version), strict=False))
            results = self._stack(window, headers, starts[rows], stops[rows])
            yield from zip(moments[rows].tolist(), results, strict=True)

    def with_views(self, window: Span, pauses: Pauses) -> Iterator[tuple[int, tuple[View, Result]]]:
        """The same, each with the window that it is of. The series has had the batch."""
        latest, (starts, stops) = self._series.view(window), self._limits(window, pauses)
        rows = np.array([starts, stops, self._ends(pauses)])[:, stops > starts].T.tolist()
        both = zip(rows, self.results(window, pauses), strict=True)
        for (start, stop, end), (moment, result) in both:
            contents = WindowSlice([(self._events, slice(start, stop))], events=stop - start)
            end = None if end == NO_TIME else end
            yield moment, (replace(latest, end=end, seen=result["seen"], contents=contents), result)

    def _limits(self, window: Span, pauses: Pauses) -> tuple[Ints, Ints]:
        stops = pauses.stops + self._held
        if not window.duration:
            return np.maximum(stops - (window.events or stops), 0), stops
        assert self._time is not None and pauses.ends is not None
        return np.minimum(self._time.searchsorted(pauses.ends - window.duration), stops), stops

    def _ends(self, pauses: Pauses) -> Ints:
        if pauses.ends is not None:
            return pauses.ends
        ends = np.full(len(pauses.stops), NO_TIME if self._latest is None else self._latest)
        if (time := self._batch.time) is None:
            return ends
        return np.asarray(np.maximum(ends, np.maximum.accumulate(time).take(pauses.stops - 1)))

    def _encoded(
        self, window: Span, columns: tuple[Ints, Ints, Ints], starts: Ints, stops: Ints
    ) -> Iterator[Result]:
        (ends, seen, sizes), template = columns, JsonTemplate(len(starts))
        header = ResultHeader(*self._series.key, window.name, None, 0, 0, self._series.version)
        stats = SlidingStats(self._sample, starts, stops, self._selection, self._room)
        [result] = build_results([header], self._classes, stats, self._selection, template=template)
        times = [None if end == NO_TIME else format_time(end) for end in ends.tolist()]
        own = {"end": template.slot(times), "seen": template.slot(seen)}
        lines = template.lines({**result, **own, "events": template.slot(sizes)})
        return cast(Iterator[Result], map(EncodedResults, lines))

    def _stack(
        self, window: Span, headers: list[tuple[object, ...]], starts: Ints, stops: Ints
    ) -> Iterator[Result]:
        selection, parts = self._selection, None
        stats = SlidingStats(self._sample, starts, stops, selection, self._room)
        if selection.intervals and self._time is not None:
            parts = stats.parts(self._time[starts[0] : stops[-1]], selection.has_auc)

        def effect_on(bounded: BoundedMetrics) -> DesignEffect:
            within = parts and parts.fluctuations(stats, bounded.shares)
            between = self._spreads(window, starts, stops, bounded)
            return bounded.design_effect(within, between, (stops - starts)[:, None])

        results = build_results(headers, self._classes, stats, selection, effect_on=effect_on)
        if (
            parts
            and selection.fluctuations
            and self._series.key.segment
            and not self._series.version
        ):
            add_fluctuations(listed := list(results), parts)
            return iter(listed)
        return results

    def _spreads(
        self, window: Span, starts: Ints, stops: Ints, bounded: BoundedMetrics
    ) -> Spread | None:
        """With a row for each window, which is NaN where nothing is known of earlier ones."""
        if not (self._pasts and (window.duration or window.events)) or self._time is None:
            return None
        rows = np.full((3, len(starts), len(bounded.keys)), np.nan)
        durations = window.duration or self._time.take(stops - 1) - self._time.take(starts)
        seen = stops - self._held + self._seen
        for row, (count, duration) in enumerate(np.broadcast(seen, durations)):
            _, view = self._pasts[bisect_right(self._pasts, count, key=lambda past: past[0]) - 1]
            if view.history and view.earlier:
                spread = view.earlier.spread(view.history, int(duration), self._classes, bounded)
                rows[:, row] = spread or np.nan
        return Spread(*rows)
