"""The AUCs of many windows on one stream, at a cost by what changes between them.

An AUC is U / (P N), where U, the weight of the pairs that the positive wins (Mann and Whitney,
1947), changes with each event that enters or leaves: by its weight times that of the negatives
below it, or for a negative, of the positives above it. Where a step changes more than about a
hundredth of the window, `masked_auc` is quicker, and where windows hardly overlap, sorting each.
"""

from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from monitor.arrays import Array, Floats, Ints, ratio
from monitor.stats import masked_auc, ranking, sliding_tables
from monitor.stats.sample import Sample
from monitor.stats.scores import LEFT_OUT, Scores, ScoreTable
from monitor.stats.spans import TRUSTED
from monitor.threads import in_threads

_BLOCK = 1 << 14  # events that enter or leave before the window is sorted again
# What each of these costs, in events that could be sorted meanwhile.
_AN_UPDATE, _A_RUN, _A_WINDOW, _MASKING = 16, 60_000, 5000, 0.2
_FEWEST_MASKED = 4  # steps a window
_THREADED = 1 << 13  # events; masks take less time over each, and need eight times as many

# The weight of the pairs that the positive wins in each window, and the size of the sums that it
# was rounded in.
_PairsWon = Callable[[Sample, int, Ints, Ints], tuple[Floats, float]]


def class_aucs(sample: Sample, starts: Ints, stops: Ints, support: Array) -> Floats:
    """Of the windows `sample[start:stop]`, whose ends never fall. Every event has a score."""
    auc = np.empty(support.shape)
    codes = [sample.positive or 0] if sample.has_binary_score else range(sample.classes)
    of_run, runs = _quickest(starts, stops, sample.weight is not None)
    tasks = [(code, rows) for rows in runs for code in codes]

    def work(task: tuple[int, slice]) -> Floats:
        code, rows = task
        return _aucs(sample, code, starts[rows], stops[rows], support[rows], of_run)

    longest = max(stops[rows][-1] - starts[rows][0] for rows in runs)
    worthwhile = len(tasks) > 1 and longest > _THREADED * (8 if of_run is _by_masks else 1)
    for (code, rows), values in zip(tasks, in_threads(work, tasks, worthwhile), strict=True):
        auc[rows, slice(None) if sample.has_binary_score else [code]] = values[:, None]
    for code in codes if sample.has_gaps else ():
        naming = np.flatnonzero(sample.column(code) > LEFT_OUT)
        auc[naming.searchsorted(starts) == naming.searchsorted(stops), code] = np.nan
    return auc


def _quickest(starts: Ints, stops: Ints, has_weights: bool) -> tuple[_PairsWon, list[slice]]:
    """A way to work out several windows together, and the runs of them that it is used for."""
    size, steps, moved = int((stops - starts).max()), len(starts) - 1, starts + stops
    updates = moved[-1] - moved[0]  # a step of s events is 2 s of them
    updating = updates * _AN_UPDATE + _A_RUN
    can_mask = not has_weights and updates * _FEWEST_MASKED <= 2 * size * steps
    if can_mask and updating > (size * _MASKING + _A_WINDOW) * steps:
        return _by_masks, sliding_tables.runs(starts, stops)
    if updating > (size + _A_WINDOW) * steps:
        firsts = list(range(len(starts)))  # a window alone is sorted anew
    else:
        firsts = np.unique(moved // max(2 * _BLOCK, size // 2), return_index=True)[1].tolist()
    return _by_updates, [slice(*ends) for ends in pairwise([*firsts, len(starts)])]


def _aucs(
    sample: Sample, code: int, starts: Ints, stops: Ints, support: Array, pairs_won: _PairsWon
) -> Floats:
    def anew(row: int) -> float:
        return sample[starts[row] : stops[row]].roc_auc(code)

    if len(starts) == 1:
        return np.array([anew(0)])
    pairs = support[:, code] * np.delete(support, code, axis=1).sum(axis=1, dtype=np.float64)
    won, scale = pairs_won(sample, code, starts, stops)
    aucs = ratio(won, pairs).clip(0, 1)
    if sample.weight is not None:
        for row in np.flatnonzero((pairs > 0) & (pairs < TRUSTED * scale)).tolist():
            aucs[row] = anew(row)
    return aucs


def _by_masks(sample: Sample, code: int, starts: Ints, stops: Ints) -> tuple[Floats, float]:
    ranked = sample[starts[0] : stops[-1]].ranked(code, with_order=True)
    return masked_auc.pairs_won(ranked, starts - starts[0], stops - starts[0]), 0.0


class _Updates(NamedTuple):
    """Events that enter a window, or with a negative weight leave it, in order of score."""

    scores: Floats
    steps: Ints
    weights: Floats

    def totals(self, count: int, times: Floats | float = 1.0) -> Floats:
        """Up to each step."""
        return np.bincount(self.steps, self.weights * times, count).cumsum()


def _by_updates(sample: Sample, code: int, starts: Ints, stops: Ints) -> tuple[Floats, float]:
    count = len(starts)
    positives, negatives = sample[starts[0] : stops[0]].split(code)
    own, rest = _updates(sample, code, starts, stops)
    # A pair is credited at the later of its two updates. Within one step, negatives go first.
    beaten = _below(negatives, rest, own.scores, own.steps + 1, count)
    present = positives.total + np.append(0.0, own.totals(count))
    above = present.take(rest.steps) - _below(positives, own, rest.scores, rest.steps, count)
    won = ranking.pairs_won(ScoreTable.of(positives, negatives))
    scale = (positives.total + abs(own.weights).sum()) * (negatives.total + abs(rest.weights).sum())
    return won + own.totals(count, beaten) + rest.totals(count, above), float(scale)


def _updates(sample: Sample, code: int, starts: Ints, stops: Ints) -> tuple[_Updates, _Updates]:
    """Of the positives, and of the negatives."""
    events = np.append(np.arange(stops[0], stops[-1]), np.arange(starts[0], starts[-1]))
    later = np.arange(1, len(starts), dtype=np.int32)
    steps = np.concatenate([later.repeat(np.diff(stops)), later.repeat(np.diff(starts))])
    weights: Floats = np.ones(len(events)) if sample.weight is None else sample.weight.take(events)
    weights[stops[-1] - stops[0] :] *= -1
    scores = sample.column(code).take(events)
    order = scores.argsort()
    is_positive = (sample.label.take(events) == code).take(order)
    own, rest = (
        _Updates(scores.take(rows), steps.take(rows), weights.take(rows))
        for rows in (order.compress(is_positive), order.compress(~is_positive))
    )
    return own, rest


def _below(first: Scores, updates: _Updates, scores: Floats, limits: Ints, count: int) -> Floats:
    """For each score, the weight below it once the updates before its limit are made. Equal
    scores count half."""
    below, at = first.below_and_at(scores)
    places, tied, tie_ends = Scores(updates.scores).places(scores)
    found = _weight_before(
        updates,
        np.concatenate([places, tie_ends, np.zeros(count + 1, dtype=np.intp)]),
        np.concatenate([limits, limits[tied], np.arange(count + 1, dtype=limits.dtype)]),
    )
    moved, with_ties, offsets = np.split(found, [len(places), len(places) + len(tied)])
    moved[tied] = (moved[tied] + with_ties) / 2
    return np.asarray(below + at / 2 + moved - offsets.take(limits))


def _weight_before(updates: _Updates, places: Ints, limits: Ints) -> Floats:
    """For each query, the weight of the first `place` updates whose step is under `limit`, plus
    a constant that depends on the limit alone.

    This is a wavelet matrix (Claude and Navarro, 2012): the updates are split by one bit of their
    step at a time, and all queries follow their own limit's bits through the splits together.
    """
    steps, weights = updates.steps, updates.weights
    found = np.zeros(len(places))
    lows_before, sums = np.zeros(len(steps) + 1, dtype=np.intp), np.zeros(len(steps) + 1)
    for bit in reversed(range(int(limits.max()).bit_length())):
        is_low = steps & (1 << bit) == 0
        lows = np.flatnonzero(is_low)
        order = np.concatenate([lows, np.flatnonzero(~is_low)])
        steps, weights = steps.take(order), weights.take(order)
        np.cumsum(is_low, out=lows_before[1:])
        np.cumsum(weights[: len(lows)], out=sums[1 : len(lows) + 1])
        passed, is_high = lows_before.take(places), (limits >> bit) & 1
        found += sums.take(passed * is_high)
        places = passed + is_high * (places - 2 * passed + len(lows))
    return found
