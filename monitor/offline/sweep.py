"""The fast path of a replay: a sliding window's results, each worked out from the one before.

It gives what `engine.view.evaluate` would, for stackable metrics of events that are not compacted.
"""

from collections.abc import Iterator
from itertools import repeat

import numpy as np

from monitor.engine.blocks import Block, sample_of
from monitor.engine.results import build_results
from monitor.engine.series import Series
from monitor.events.batch import Batch
from monitor.offline.schedule import Pauses
from monitor.settings.spans import Span
from monitor.stats.catalog import Selection
from monitor.stats.result import Result
from monitor.stats.sliding import slide
from monitor.stats.sufficient import StackedStats
from monitor.units import NO_TIME

_MOST_WINDOWS = 1 << 15


def sweep(
    series: Series, batch: Batch, window: Span, pauses: Pauses, selection: Selection
) -> Iterator[tuple[int, Result]]:
    """`batch` is what the series gets next. All events are in time order, and none is compacted."""
    if not len(pauses.stops):
        return
    events = Batch.concat([block.events for block in (*series.buffer.blocks, Block.of(batch))])
    stops, ends = pauses.stops + len(events) - len(batch), pauses.ends
    if window.duration:
        assert events.time is not None and ends is not None
        starts = np.minimum(events.time.searchsorted(ends - window.duration), stops)
    else:
        starts = np.maximum(stops - (window.events or len(events)), 0)
    if ends is None:
        ends = np.full(len(stops), NO_TIME if series.latest is None else series.latest)
        if batch.time is not None:
            ends = np.maximum(ends, np.maximum.accumulate(batch.time).take(pauses.stops - 1))
    fixed = [repeat(part) for part in (*series.key, window.name)]
    seen, sizes = pauses.stops + series.seen, stops - starts
    moments = np.where(ends == NO_TIME, seen, ends)

    classes = series.classes.now()
    sample = sample_of([events.but(time=None, serial=None)], classes, series.settings.score_type)
    if events.weight is not None:  # the sample leaves out what weighs nothing
        places = np.append(0, np.cumsum(events.weight > 0))
        starts, stops = places.take(starts), places.take(stops)
    filled = np.flatnonzero(sizes)
    at_once = min(StackedStats.most_windows(sample.classes), _MOST_WINDOWS)
    for first in range(0, len(filled), at_once):
        rows = filled[first : first + at_once]
        stats = slide(sample, starts[rows], stops[rows], selection.has_auc)
        known = np.where(ends[rows] == NO_TIME, None, ends[rows].astype(object))  # type: ignore[call-overload]
        varying = known.tolist(), seen[rows].tolist(), sizes[rows].tolist()
        headers = list(zip(*fixed, *varying, repeat(series.version), strict=False))
        yield from zip(
            moments[rows].tolist(), build_results(headers, classes, stats, selection), strict=True
        )
