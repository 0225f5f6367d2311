"""The score tables of a run of overlapping windows, each made from the one before.

The run's events are sorted once. An event that enters or leaves a window then adds to the counts of
all rows above its own, or of all below, so a step is one addition of a staircase to each column.
"""

from collections.abc import Iterator
from itertools import pairwise, repeat

import numpy as np

from monitor.arrays import Bools, Floats, Ints, constant, run_starts
from monitor.stats.order import Placed
from monitor.stats.scores import ScoreTable
from monitor.stats.spans import Spans

_COUNTS = 1 << 19  # in a column of one stack
# Sorting an event costs as much as so many steps' work on it, and a run as much as so many events.
_A_SORT, _A_RUN = 13, 15_000
_START, _ENTERS, _LEAVES = 0, 1, 2


def runs(starts: Ints, stops: Ints) -> list[slice]:
    """Of windows. A long run shares its sorting among many, but gives each rows that only others
    need. With n events a window and s a step, the sum is least at sqrt(_A_SORT * n / s) windows."""
    moved = starts + stops - starts[0] - stops[0]
    step = max(int(moved[-1]) / 2 / len(starts), 1)
    reach = 2 * np.sqrt(_A_SORT * step * ((stops - starts).mean() + _A_RUN))
    count = max(round(moved[-1] / reach), 1)
    firsts = run_starts(moved * count // (moved[-1] + 1)).tolist()
    return [slice(*ends) for ends in pairwise([*firsts, len(starts)])]


def windows_at_once(rows: int) -> int:
    return max(_COUNTS // (rows + 1), 1)


def tables(
    scores: Floats, placed: Placed, is_positive: Bools, windows: Spans, at_once: int
) -> Iterator[ScoreTable]:
    """In stacks of so many windows. Their starts and stops never fall."""
    own, rest = np.flatnonzero(is_positive), np.flatnonzero(~is_positive)
    ends = np.array([windows.starts, windows.stops])
    own_ends, rest_ends, rows = own.searchsorted(ends), rest.searchsorted(ends), len(placed.scores)
    support, negatives = (np.subtract(e[1], e[0], dtype=float) for e in (own_ends, rest_ends))
    slots, lowest = placed.slots.take(rest), windows.lowest(scores)
    above = _counts((placed.slots.take(own) + 1) >> 1, own_ends, rows + 1, at_once, upwards=False)
    below = _counts((slots + 1) >> 1, rest_ends, rows + 1, at_once)
    up_to = _counts(slots >> 1, rest_ends, rows + 1, at_once) if (slots & 1).any() else repeat(None)
    for first, tp, under, reached in zip(range(0, len(support), at_once), above, below, up_to):  # noqa: B905
        some, under = slice(first, first + at_once), under[:, :-1]
        tied = constant(0.0, rows) if reached is None else reached[:, :-1] - under
        totals = support[some], negatives[some], lowest[some]
        yield ScoreTable(placed.scores, tp[:, :-1] - tp[:, 1:], tp[:, :-1], under, tied, *totals)


def _counts(
    rows: Ints, ends: Ints, width: int, at_once: int, upwards: bool = True
) -> Iterator[Floats]:
    """For each window and row, the events whose own row is at most that; if not `upwards`, more."""
    starts, stops = ends
    last = np.bincount(rows[starts[0] : stops[0]], minlength=width).cumsum()
    last = last if upwards else last[-1] - last

    # All staircases end to end, as the places at which they rise or fall.
    firsts, net = np.arange(len(starts)) * width, np.diff(stops - starts)
    entering = rows[stops[0] : stops[-1]] + firsts[1:].repeat(np.diff(stops))
    leaving = rows[starts[0] : starts[-1]] + firsts[1:].repeat(np.diff(starts))
    keys = np.concatenate([4 * firsts + _START, 4 * entering + _ENTERS, 4 * leaving + _LEAVES])
    keys = keys.astype(np.int32) if len(starts) * width < 1 << 29 else keys
    keys.sort()
    rises = np.take([0, 1, -1] if upwards else [0, -1, 1], keys & 3)
    begins = np.append(keys.searchsorted((4 * firsts).astype(keys.dtype)), len(keys))
    if upwards:  # a staircase starts at 0, and else it ends there
        rises[begins[2:-1]] = -net[:-1]
    else:
        rises[begins[1:-1]] = net
    heights = rises.cumsum().astype(np.float64)
    lengths = np.diff(keys >> 2, append=len(starts) * width)

    for first in range(0, len(starts), at_once):
        stairs = slice(begins[first], begins[min(first + at_once, len(starts))])
        counts = heights[stairs].repeat(lengths[stairs]).reshape(-1, width)
        for own in counts:
            last = np.add(own, last, out=own)
        yield counts
