"""Events in the order of one class's score, from which its `ScoreTable` is read off."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from monitor.arrays import Array, Bools, Floats, Ints, constant, ordered, run_starts
from monitor.lazy import cached_property
from monitor.stats.scores import Scores, ScoreTable, from_the_top

THREADED = 1 << 18  # events, from which the classes are ranked side by side


def sorted_keys(scores: Floats, is_positive: Bools) -> tuple[Array, Bools]:
    """For scores of 0 or more, whose bits sort as they do. Without the sign there is room for the
    class, in the last bit, which is returned too. Negatives come first among equals."""
    keys = scores.view(np.uint64) << np.uint64(1)
    keys |= is_positive
    keys.sort()
    return keys, np.bitwise_and(keys, 1, dtype=np.uint8, casting="unsafe").view(bool)


class Placed(NamedTuple):
    scores: Floats  # of the table's rows
    slots: Ints  # for each event: 2r + 1 at row r, and 2r between it and the row before


class _TableRows(NamedTuple):
    """The runs of equal scores that have a positive."""

    firsts: Ints
    ends: Ints | None  # None if each run is one event
    before: Ints  # how many positives come before each


class Ranked(Struct, frozen=True, dict=True):
    scores: Floats  # ascending
    is_positive: Bools
    weights: Floats | None = None
    order: Ints | None = None  # where each event came from, if that was asked for

    @classmethod
    def of(cls, scores: Floats, is_positive: Bools, weights: Floats | None = None) -> "Ranked":
        if weights is not None or scores.min(initial=0) < 0:
            return cls.with_order(scores, is_positive, weights).without_order()
        keys, is_positive = sorted_keys(scores, is_positive)
        keys >>= np.uint64(1)
        return cls(keys.view(np.float64), is_positive)

    @classmethod
    def with_order(
        cls, scores: Floats, is_positive: Bools, weights: Floats | None = None
    ) -> "Ranked":
        order, ascending = ordered(scores)
        weights = None if weights is None else weights.take(order)
        return cls(ascending, is_positive.take(order), weights, order)

    @classmethod
    def merged(cls, parts: Sequence["Ranked"]) -> "Ranked":
        if len(parts) == 1:
            return parts[0]
        weights = [part.weights for part in parts if part.weights is not None]
        return cls.of(
            np.concatenate([part.scores for part in parts]),
            np.concatenate([part.is_positive for part in parts]),
            np.concatenate(weights) if weights else None,
        )

    def __getitem__(self, rows: slice) -> "Ranked":
        weights = None if self.weights is None else self.weights[rows]
        return Ranked(self.scores[rows], self.is_positive[rows], weights)

    def totals(self) -> tuple[float, float]:
        """The weight of the positives, and of the negatives."""
        if (weights := self.weights) is None:
            return (own := float(np.count_nonzero(self.is_positive))), len(self.scores) - own
        return weights.compress(self.is_positive).sum(), weights.compress(~self.is_positive).sum()

    def without_order(self) -> "Ranked":
        return Ranked(self.scores, self.is_positive, self.weights)

    def mirrored(self, offset: float = 0.0) -> "Ranked":
        """Of the other of two classes, by `offset - score`."""
        weights = None if self.weights is None else self.weights[::-1].copy()
        order = None if self.order is None else self.order[::-1].copy()
        return Ranked(offset - self.scores[::-1], ~self.is_positive[::-1], weights, order)

    def sides(self) -> tuple[Scores, Scores]:
        weights = self.weights
        positives, negatives = (
            Scores(self.scores.compress(rows), None if weights is None else weights.compress(rows))
            for rows in (self.is_positive, ~self.is_positive)
        )
        return positives, negatives

    def table(self) -> ScoreTable:
        """
        >>> scores, is_positive = np.array([0.8, 0.1, 0.4, 0.4, 0.5]), np.array([1, 0, 1, 0, 0]) > 0
        >>> table = Ranked.of(scores, is_positive).table()
        >>> [each.tolist() for each in (table.scores, table.tp, table.below, table.tied)]
        [[0.4, 0.8], [2.0, 1.0], [1.0, 3.0], [1.0, 0.0]]
        """
        (firsts, ends, before), tied = self._rows(), None
        if self.weights is None:
            below, (count, negatives) = np.subtract(firsts, before, dtype=float), self.totals()
            positives, tp = constant(1.0, len(firsts)), np.subtract(count, before, dtype=float)
            if ends is not None:
                positives = tp - np.append(tp[1:], 0)[: len(tp)]
                tied = ends - firsts - positives
        else:
            own = self.weights.compress(self.is_positive)
            running = np.append(0.0, np.cumsum(self.weights * ~self.is_positive))
            below, negatives = running.take(firsts), float(running[-1])
            positives = own if len(own) == len(before) else np.add.reduceat(own, before)
            tp, tied = from_the_top(positives), None if ends is None else running[ends] - below
        tied = constant(0.0, len(firsts)) if tied is None or not tied.any() else tied
        support = float(tp[0]) if len(tp) else 0.0
        lowest = float(self.scores[0]) if len(self.scores) else np.nan
        columns = self.scores.take(firsts), positives, tp, below, tied
        return ScoreTable(*columns, support, negatives, lowest)

    def placed(self) -> Placed:
        """Where each event stands among the table's rows.

        >>> scores, is_positive = np.array([0.8, 0.1, 0.4, 0.4, 0.5]), np.array([1, 0, 1, 0, 0]) > 0
        >>> [each.tolist() for each in Ranked.with_order(scores, is_positive).placed()]
        [[0.4, 0.8], [3, 0, 1, 1, 2]]
        """
        firsts, ends, _ = self._rows()
        steps = np.zeros(len(self.scores) + 1, np.int32)
        steps[firsts] = 1
        steps[firsts + 1 if ends is None else ends] += 1
        slots = np.empty(len(self.scores), np.int32)
        slots[self.order] = np.add.accumulate(steps[:-1], out=steps[:-1], dtype=np.int32)
        return Placed(self.scores.take(firsts), slots)

    def _rows(self) -> _TableRows:
        """With an order, they are asked for twice. Without, keeping them would only take memory."""
        return self._found_rows() if self.order is None else self._kept_rows

    @cached_property
    def _kept_rows(self) -> _TableRows:
        return self._found_rows()

    def _found_rows(self) -> _TableRows:
        [own], scores = self.is_positive.nonzero(), self.scores
        begins = np.ones(len(scores) + 1, dtype=bool)
        np.not_equal(scores[1:], scores[:-1], out=begins[1:-1])
        if begins.all():
            return _TableRows(own, None, np.arange(len(own)))
        [limits], runs = begins.nonzero(), begins.cumsum(dtype=np.int32).take(own)
        runs = runs.take(before := run_starts(runs)).astype(np.intp)
        return _TableRows(limits.take(runs - 1), limits.take(runs), before)
