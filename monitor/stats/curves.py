"""Curves through a score table, and their averages."""

from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

import numpy as np

from monitor.arrays import Floats, Ints, distinct, ratio
from monitor.stats.confusion import Confusion
from monitor.stats.scores import Scores, ScoreTable

# Where curves are averaged: even steps, and finer ones for a logarithmic axis.
FPR_GRID = distinct(np.append(np.arange(501) / 500, np.geomspace(1e-6, 1e-2, 41).round(8)))
_ALL_DRAWN = 1 << 13  # rows


class Roc(NamedTuple):
    fpr: Floats
    tpr: Floats


class PrecisionRecall(NamedTuple):
    recall: Floats
    precision: Floats


def roc(table: ScoreTable) -> Roc:
    """The corners of (FPR, TPR), from (0, 0) to (1, 1). The table has both classes."""
    return roc_of_pieces([table])


def roc_of_pieces(pieces: Iterable[ScoreTable]) -> Roc:
    """Of one table, from the top."""
    fpr, tpr = [np.zeros(1)], [np.zeros(1)]
    for rows in map(_drawn, pieces):
        # Each row moves the curve from just above its score to its score.
        fpr.append(np.column_stack([rows.fp - rows.tied, rows.fp]).ravel() / rows.negatives)
        tpr.append(_steps(rows))
    return Roc(*(_rising(np.concatenate([*axis, [1.0]])) for axis in (fpr, tpr)))


def precision_recall(table: ScoreTable) -> PrecisionRecall:
    """The steps whose area is the average precision. The table has positives."""
    rows = _drawn(table)
    return PrecisionRecall(_rising(_steps(rows)), (rows.tp / (rows.tp + rows.fp)).repeat(2))


def on_grid(curve: Roc) -> Floats:
    """The TPR at each FPR of the grid; at a vertical rise, its top."""
    return np.asarray(np.interp(FPR_GRID, curve.fpr, curve.tpr))


def from_grid(tpr: Floats) -> Roc:
    return Roc(np.concatenate([[0.0], FPR_GRID]), np.concatenate([[0.0], tpr]))


def mean_roc(curves: Iterable[Roc]) -> Roc:
    """Vertical averaging (Fawcett, 2006): the mean TPR at each FPR of a common grid."""
    total, count = np.zeros(len(FPR_GRID)), 0
    for curve in curves:
        total += on_grid(curve)
        count += 1
    return from_grid(ratio(total, count))


def at_thresholds(positives: Scores, negatives: Scores, thresholds: Floats) -> Confusion:
    """A two-class matrix, positives second, for `score >= t` at each ascending threshold."""
    rows = []
    for side in (negatives, positives):
        below, _ = side.below_and_at(thresholds)
        rows.append([below, side.total - below])
    matrices = np.array(rows).transpose(2, 0, 1)
    return Confusion(matrices, matrices)


def _drawn(table: ScoreTable) -> ScoreTable:
    """Its rows from the top. Of many, only those that reach one of the `_levels`."""
    rows = table.at(slice(None, None, -1))
    if (count := len(rows.scores)) <= _ALL_DRAWN:
        return rows
    levels = _levels()[slice(*_levels().searchsorted(rows.tp[[0, -1]] / table.support))]
    reaching = rows.tp.searchsorted(levels * table.support).clip(max=count - 1)
    return rows.at(distinct(np.concatenate([[0], reaching, [count - 1]])))


@cache
def _levels() -> Floats:
    """Shares of the positives, twenty times as fine as the `TOLERANCE`, and finer near 0, where
    precision moves fastest."""
    return distinct(np.append(np.arange(20_001) / 20_000, np.geomspace(1e-7, 0.2, 50_000)))


def _steps(rows: ScoreTable) -> Floats:
    """The share of the positives found just above each row's score, and at it."""
    return np.asarray(np.column_stack([rows.tp - rows.positives, rows.tp]).ravel() / rows.support)


def _rising(shares: Floats) -> Floats:
    """Sums of weights can step back by a rounding."""
    return np.maximum.accumulate(shares.clip(0, 1))


TOLERANCE = 0.001  # of height: under a pixel
_MARKS = 3000


def thin(x: Floats, *heights: Floats, most: int) -> Ints:
    """The places of at most `most` points, for curves that share an ascending `x`.

    Points are added where straight lines between the chosen ones stray furthest (Douglas and
    Peucker, 1973). The gap is measured upright, so it holds on a logarithmic `x` axis too, and
    bounds the change in area.

    >>> x = np.linspace(0, 1, 101)
    >>> thin(x, np.minimum(2 * x, 1), most=10).tolist()
    [0, 50, 100]
    """
    if len(x) <= most:
        return np.arange(len(x))
    places = _candidates(x, heights)
    x, y = x[places], np.array([height[places] for height in heights])
    corners = np.array([0, len(x) - 1])
    while (room := most - len(corners)) > 0:
        starts, lengths = corners[:-1], corners[1:] - corners[:-1]
        left, low = x[starts], y[:, starts]
        width = x[corners[1:]] - left
        along = (x[:-1] - left.repeat(lengths)) / np.where(width > 0, width, 1).repeat(lengths)
        straight = (y[:, corners[1:]] - low).repeat(lengths, axis=1) * along
        gap = np.abs(y[:, :-1] - low.repeat(lengths, axis=1) - straight).max(axis=0)
        widest = np.maximum.reduceat(gap, starts) * (width > 0)
        if not len(lines := np.flatnonzero(widest > max(TOLERANCE, widest.max() / 3))):
            break
        lines = lines[np.argsort(-widest[lines])[:room]]
        peaks = np.flatnonzero(gap == widest.repeat(lengths))
        corners = np.sort(np.append(corners, peaks[peaks.searchsorted(starts[lines])]))
    return places.take(corners)


def _candidates(x: Floats, heights: tuple[Floats, ...]) -> Ints:
    """The points on both sides of even marks along the way, so that long lines keep their ends."""
    if len(x) <= 2 * _MARKS:
        return np.arange(len(x))
    steps = np.diff(x) / ((x[-1] - x[0]) or 1) + sum(np.abs(np.diff(y)) for y in heights)
    travelled = steps.cumsum()
    before = travelled.searchsorted(np.linspace(0, travelled[-1], _MARKS))
    return np.unique(np.concatenate([[0, len(x) - 1], before, before + 1]))
