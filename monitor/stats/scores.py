"""Scores in order, and the table that sets one class's scores against the others'."""

from collections.abc import Iterator, Sequence

import numpy as np
from msgspec import Struct

from monitor.arrays import Array, Floats, Ints, PerWindow, constant, ordered, run_starts
from monitor.lazy import cached_property

LEFT_OUT = -np.inf  # the score of a class that a row does not name: below all that it does

_PIECE, _SUMMED = 1 << 14, 1 << 16  # rows, and counts of a table


class Scores(Struct, frozen=True, dict=True):
    """Scores in ascending order, each with a weight above 0 (or all with weight 1)."""

    values: Floats
    weights: Floats | None = None

    @classmethod
    def sort(cls, values: Floats, weights: Floats | None = None) -> "Scores":
        """Takes `values` over: it may be sorted in place."""
        if weights is None:
            values.sort()
            return cls(values)
        order, ascending = ordered(values)
        return cls(ascending, weights.take(order))

    @classmethod
    def pool(cls, parts: Sequence["Scores"]) -> "Scores":
        values = np.concatenate([part.values for part in parts])
        if all(part.weights is None for part in parts):
            return cls.sort(values)
        weights = [np.ones(len(p.values)) if p.weights is None else p.weights for p in parts]
        return cls.sort(values, np.concatenate(weights))

    @cached_property
    def total(self) -> float:
        return len(self.values) if self.weights is None else float(self._cumulative[-1])

    @cached_property
    def _cumulative(self) -> Floats:
        assert self.weights is not None
        return np.concatenate([[0.0], self.weights.cumsum()])

    def mirrored(self) -> "Scores":
        """The scores `-score`."""
        weights = None if self.weights is None else self.weights[::-1]
        return Scores(0.0 - self.values[::-1], weights)

    def distinct(self) -> tuple[Floats, Floats]:
        """Each score once, with the weight of all that equal it."""
        if not (self.values[1:] == self.values[:-1]).any():
            ones = constant(1.0, len(self.values))
            return self.values, ones if self.weights is None else self.weights
        starts = run_starts(self.values)
        if self.weights is None:
            return self.values.take(starts), np.diff(starts, append=len(self.values)).astype(float)
        return self.values.take(starts), np.add.reduceat(self.weights, starts)

    def reaching(self, weight: float) -> float:
        """The highest score that has this weight at or above it."""
        if self.weights is None:
            place = int(self.total - weight)
        else:
            place = int(self._cumulative.searchsorted(self.total - weight, side="right")) - 1
        return float(self.values.take(place, mode="clip"))

    def places(self, thresholds: Floats) -> tuple[Ints, Ints, Ints]:
        """How many scores lie below each of some ascending thresholds; which thresholds equal
        a score; and for those, how many scores lie at or below."""
        first, last = self.values.searchsorted(thresholds[[0, -1]]) if len(thresholds) else (0, 0)
        below = self.values[first:last].searchsorted(thresholds) + first
        equal = self.values.take(below, mode="clip") == thresholds if len(self.values) else []
        tied = np.flatnonzero(equal)
        return below, tied, self.values.searchsorted(thresholds[tied], side="right")

    def below_and_at(self, thresholds: Floats) -> tuple[Floats, Floats]:
        """The weight below each of some ascending thresholds, and the weight equal to it."""
        below, at = np.empty(len(thresholds)), None
        for start in range(0, len(thresholds), _PIECE):
            places, tied, up_to = self.places(thresholds[start : start + _PIECE])
            below[start : start + _PIECE] = self._weight_before(places)
            if len(tied):
                at = np.zeros(len(thresholds)) if at is None else at
                at[start + tied] = self._weight_before(up_to) - below[start + tied]
        return below, constant(0.0, len(thresholds)) if at is None else at

    def midranks(self, scores: Floats) -> Floats:
        """The weight below each of a few scores, and half of the weight equal to it."""
        below, up_to = self.values.searchsorted(scores), self.values.searchsorted(scores, "right")
        return np.asarray((self._weight_before(below) + self._weight_before(up_to)) / 2)

    def _weight_before(self, places: Array) -> Array:
        return places if self.weights is None else self._cumulative.take(places)


class ScoreTable(Struct, frozen=True):
    """One row for each distinct score of a positive, ascending.

    A curve turns only at such scores, so the negatives between two of them need no rows of their
    own: all classes' tables together have no more rows than the window has events.

    The windows of a stack share their rows, and all but `scores` has a leading axis for them. A
    window has 0 `positives` in a row that only others need.
    """

    scores: Floats
    positives: Floats  # the weight of the positives at the score
    tp: Floats  # the weight of the positives at it or above
    below: Floats  # the weight of the negatives below it
    tied: Floats  # the weight of the negatives at it
    support: PerWindow  # the weight of all positives
    negatives: PerWindow  # the weight of all negatives
    lowest: PerWindow  # the lowest score of all

    @classmethod
    def of(cls, positives: Scores, negatives: Scores) -> "ScoreTable":
        scores, weights = positives.distinct()
        below, tied = negatives.below_and_at(scores)
        tp = from_the_top(weights)
        support = float(tp[0]) if len(tp) else 0.0
        lowest = min([*positives.values[:1], *negatives.values[:1]], default=np.nan)
        return cls(scores, weights, tp, below, tied, support, negatives.total, float(lowest))

    @classmethod
    def empty(cls) -> "ScoreTable":
        return cls.of(nothing := Scores(np.empty(0)), nothing)

    @property
    def has_both(self) -> PerWindow:
        return (self.support > 0) & (self.negatives > 0)

    @property
    def has_ties(self) -> bool:
        """If not, `tied` is one row of zeros that takes no memory."""
        return self.tied.strides[-1] != 0

    @property
    def fp(self) -> Floats:
        """The weight of the negatives at each row's score or above."""
        return np.asarray(np.asarray(self.negatives)[..., None] - self.below)

    @property
    def beaten(self) -> Floats:
        """The weight of the negatives that each row's score beats. A tie counts half."""
        return self.below + self.tied / 2 if self.has_ties else self.below

    def at(self, rows: slice | Ints) -> "ScoreTable":
        """Some rows, with the totals of all."""
        scores = self.scores[rows]
        tied = _at(self.tied, rows) if self.has_ties else constant(0.0, len(scores))
        counts = _at(self.positives, rows), _at(self.tp, rows), _at(self.below, rows), tied
        return ScoreTable(scores, *counts, self.support, self.negatives, self.lowest)

    def window(self, place: int) -> "ScoreTable":
        """One of a stack."""
        counts = self.positives[place], self.tp[place], self.below[place]
        totals = self.support[place], self.negatives[place], self.lowest[place]
        tied = self.tied[place] if self.has_ties else self.tied
        return ScoreTable(self.scores, *counts, tied, *totals)

    def pieces(self) -> Iterator["ScoreTable"]:
        """Work on a piece stays in the cache, and takes no memory to speak of."""
        if self.tp.size <= _SUMMED:
            return iter([self])
        length = max(_SUMMED // len(self.tp), _PIECE // 4) if self.tp.ndim > 1 else _SUMMED
        return (self.at(slice(row, row + length)) for row in range(0, len(self.scores), length))


def _at(counts: Floats, rows: slice | Ints) -> Floats:
    # `take` is quicker, but would first copy counts that are one number repeated.
    return (
        counts[..., rows] if isinstance(rows, slice) or counts.ndim == 1 else counts.take(rows, -1)
    )


def from_the_top(weights: Floats) -> Floats:
    if weights.strides == (0,):  # all weigh 1
        return np.arange(len(weights), 0, -1, dtype=np.float64)
    return weights[::-1].cumsum()[::-1].copy()
