"""The score tables of a run of overlapping windows, each made from the one before.

The run's events are sorted once. A step then changes the counts of the slots that its events enter
and leave, and the window's table is the running sums of those.
"""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from monitor.arrays import Bools, Floats, Ints, constant, run_starts
from monitor.stats.ranked import Placed
from monitor.stats.scores import ScoreTable
from monitor.stats.spans import Spans
from monitor.threads import THREADS

_COUNTS = 1 << 20  # in a column of one stack
# Sorting an event costs as much as so many steps' work on it, and a run as much as so many events.
_A_SORT, _A_RUN = 6, 15_000
_ONE = np.int32(1)  # of the counts' own type, for which `ufunc.at` has its quick loop


def runs(starts: Ints, stops: Ints) -> list[slice]:
    """Of windows. A long run shares its sorting among many, but gives each rows that only others
    need. With n events a window and s a step, the sum is least at sqrt(_A_SORT * n / s) windows."""
    moved = starts + stops - starts[0] - stops[0]
    step = max(int(moved[-1]) / 2 / len(starts), 1)
    reach = 2 * np.sqrt(_A_SORT * step * ((stops - starts).mean() + _A_RUN))
    count = max(round(moved[-1] / reach), 1)
    count -= count % THREADS if count > THREADS else 0  # so that no thread is left waiting
    firsts = run_starts(moved * count // (moved[-1] + 1)).tolist()
    return [slice(*ends) for ends in pairwise([*firsts, len(starts)])]


def windows_at_once(rows: int) -> int:
    return max(_COUNTS // (rows + 1), 1)


def tables(
    scores: Floats, placed: Placed, is_positive: Bools, windows: Spans, at_once: int
) -> Iterator[ScoreTable]:
    """In stacks of so many windows. Their starts and stops never fall."""
    rows, lowest = len(placed.scores), windows.lowest(scores)
    own, rest = np.flatnonzero(is_positive), np.flatnonzero(~is_positive)
    ends = np.array([windows.starts, windows.stops])
    own_ends, rest_ends = own.searchsorted(ends), rest.searchsorted(ends)
    support, negatives = (np.subtract(e[1], e[0], dtype=float) for e in (own_ends, rest_ends))
    slots = placed.slots.take(rest)
    at_row = _histograms(placed.slots.take(own) >> 1, own_ends, rows)
    under_row = _histograms((slots + 1) >> 1, rest_ends, rows)
    tied_at = np.where(slots & 1, slots >> 1, rows) if (slots & 1).any() else None
    ties = None if tied_at is None else _histograms(tied_at, rest_ends, rows)
    sums = np.empty(rows, np.int32)  # integers add up ten times as fast
    for first in range(0, len(support), at_once):
        totals = [each[first : first + at_once] for each in (support, negatives, lowest)]
        positives, tp, below = (np.empty((len(totals[0]), rows)) for _ in range(3))
        tied = np.empty_like(tp) if ties else constant(0.0, rows)
        for window in range(len(tp)):
            positives[window] = counts = next(at_row)
            np.add.accumulate(counts[::-1], out=sums[::-1], dtype=np.int32)
            tp[window] = sums
            below[window] = np.add.accumulate(next(under_row), out=sums, dtype=np.int32)
            if ties:
                tied[window] = next(ties)
        yield ScoreTable(placed.scores, positives, tp, below, tied, *totals)


def _histograms(places: Ints, ends: Ints, rows: int) -> Iterator[Ints]:
    """Each window's events at each row, in one array that changes. A place may be past the last."""
    counts, start, stop = np.zeros(rows + 1, np.int32), 0, 0
    for new_start, new_stop in ends.T.tolist():
        np.add.at(counts, places[stop:new_stop], _ONE)
        np.subtract.at(counts, places[start:new_start], _ONE)
        start, stop = new_start, new_stop
        yield counts[:-1]
