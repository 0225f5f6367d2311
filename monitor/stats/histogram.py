"""One class's scores, rounded so that any number of events fits a fixed number of rows."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from monitor.arrays import Array, Bools, Floats, Ints, ratio, run_starts
from monitor.stats.ranking import dot
from monitor.stats.scores import LEFT_OUT, Scores

_HALF = int(np.float64(0.5).view(np.int64))
_MAGNITUDE = np.iinfo(np.int64).max
_COARSE, _PIECES = 256, 8  # rows; and what each is split into
_TAIL = 1e-3  # of a side, added beyond each end


class ScoreHistogram(Struct, frozen=True):
    """A row stands for the scores whose `ranks` agree but for their last `shift` bits.

    Those cells nest, so tables rounded apart from each other merge with no further loss than
    that of the coarser one.
    """

    scores: Floats  # the lowest in each row, ascending
    positives: Array
    negatives: Array
    mixed: Bools  # whether the row holds more than one score
    shift: int

    @classmethod
    def of(
        cls,
        scores: Floats,
        is_positive: Bools,
        weight: Floats | None,
        probabilities: bool,
        most_rows: int,
    ) -> "ScoreHistogram":
        if weight is not None:
            sides = weight * is_positive, weight * ~is_positive
            return cls.of_weights(scores, *sides, probabilities, most_rows)
        rows, own = _Grouping.of(np.sort(scores), probabilities, most_rows), scores[is_positive]
        own.sort()
        positives = _lengths(own.searchsorted(rows.lowest), len(own))
        negatives = _lengths(rows.starts, len(scores)) - positives
        return cls(rows.lowest, _narrow(positives), _narrow(negatives), rows.mixed, rows.shift)

    @classmethod
    def of_weights(
        cls, scores: Floats, own: Floats, rest: Floats, probabilities: bool, most_rows: int
    ) -> "ScoreHistogram":
        """Each event has some weight as a positive, and some as a negative."""
        events = cls(scores, own, rest, np.zeros(len(scores), dtype=bool), shift=0)
        return cls._rounded([events], scores.argsort(), probabilities, most_rows)

    @classmethod
    def left_out(cls, positives: float, negatives: float) -> "ScoreHistogram":
        """Of events with these weights, none of which names the class."""
        scores, own, rest = np.array([[LEFT_OUT], [positives], [negatives]])
        return cls(scores, own, rest, np.zeros(1, dtype=bool), shift=0)

    @classmethod
    def merge(
        cls, parts: Sequence["ScoreHistogram"], probabilities: bool, most_rows: int
    ) -> "ScoreHistogram":
        if len(parts) == 1 and len(parts[0].scores) <= most_rows:
            return parts[0]
        # A stable sort merges, since each part is in order.
        order = np.concatenate([part.scores for part in parts]).argsort(kind="stable")
        return cls._rounded(parts, order, probabilities, most_rows)

    @classmethod
    def _rounded(
        cls, parts: Sequence["ScoreHistogram"], order: Ints, probabilities: bool, most_rows: int
    ) -> "ScoreHistogram":
        def in_order(name: str) -> Array:
            return np.concatenate([getattr(part, name) for part in parts]).take(order)

        def added(name: str) -> Array:
            kind = float if (column := in_order(name)).dtype.kind == "f" else np.int64
            return _narrow(np.add.reduceat(column.astype(kind, copy=False), rows.starts))

        shift = max(part.shift for part in parts)
        rows = _Grouping.of(in_order("scores"), probabilities, most_rows, shift)
        mixed = rows.mixed | np.logical_or.reduceat(in_order("mixed"), rows.starts)
        return cls(rows.lowest, added("positives"), added("negatives"), mixed, rows.shift)

    def negated(self) -> "ScoreHistogram":
        sides = -self.positives.astype(float), -self.negatives.astype(float)
        return ScoreHistogram(self.scores, *sides, self.mixed, self.shift)

    def sides(self) -> tuple[Scores, Scores]:
        def side(weights: Array) -> Scores:
            present = weights > 0
            return Scores(self.scores[present], weights[present].astype(np.float64))

        return side(self.positives), side(self.negatives)

    @property
    def has_gaps(self) -> bool:
        """Whether the first row is of events that leave the class out."""
        return bool(len(self.scores) and self.scores[0] == LEFT_OUT)

    def named(self) -> "ScoreHistogram":
        """Without that row."""
        if not self.has_gaps:
            return self
        sides = self.positives[1:], self.negatives[1:]
        return ScoreHistogram(self.scores[1:], *sides, self.mixed[1:], self.shift)

    def smoothed(self, probabilities: bool) -> "ScoreHistogram":
        """A coarse table with its mixed rows in pieces. A row's pairs count as ties, which lowers
        the AUC against that of exact scores. Each side is spread over the row so that the log-odds
        of its cumulative share rise evenly, as they do for logistic scores. It has no bound."""
        if len(self.scores) > _COARSE or not (split := self.mixed & (self.scores > -np.inf)).any():
            return self
        steps = np.arange(_PIECES + 1)
        places: Array = ranks(self.scores, probabilities)[split, None]
        width = ~places & ((1 << self.shift) - 1)  # up to the end of the row's cell
        inner = _at_ranks(places + width // _PIECES * steps[:-1], probabilities)

        def spread(side: Array) -> Floats:
            below = np.append(0, side.cumsum(dtype=float))
            below = (ratio(below, below[-1], 0.0) + _TAIL) / (1 + 2 * _TAIL)
            odds = np.log(below / (1 - below))[:, None]
            between = odds[:-1][split] + np.diff(odds, axis=0)[split] * steps / _PIECES
            shares = np.diff(1 / (1 + np.exp(-between)))
            return side[split, None] * ratio(shares, shares.sum(axis=1)[:, None], 1 / _PIECES)

        rows = np.arange(len(split)).repeat(np.where(split, _PIECES, 1))
        sides = self.positives, self.negatives
        columns = np.array([self.scores, *sides], dtype=float)[:, rows]
        columns[:, split[rows]] = np.reshape([inner, *map(spread, sides)], (3, -1))
        return ScoreHistogram(columns[0], columns[1], columns[2], split[rows], self.shift)

    @property
    def error_bound(self) -> float:
        """The most that the AUC can be off: sum(positives * negatives) / (2 P N) over mixed rows.

        Rows keep their order, so only pairs within a mixed row are in doubt. Each counts half, and
        is truly worth 0, a half or 1.
        """
        if not self.mixed.any():
            return 0.0
        positives, negatives = self.positives.astype(float), self.negatives.astype(float)
        pairs = float(positives.sum() * negatives.sum())
        return dot(positives * self.mixed, negatives) / 2 / pairs if pairs else 0.0

    @property
    def nbytes(self) -> int:
        return sum(c.nbytes for c in (self.scores, self.positives, self.negatives, self.mixed))


class _Grouping(NamedTuple):
    """How ascending scores fall into the rows of a histogram."""

    starts: Ints
    lowest: Floats
    mixed: Bools
    shift: int

    @classmethod
    def of(cls, scores: Floats, probabilities: bool, most_rows: int, shift: int = 0) -> "_Grouping":
        if not shift and len(scores) <= most_rows:
            starts = run_starts(scores)
            return cls(starts, scores.take(starts), np.zeros(len(starts), dtype=bool), 0)
        places = ranks(scores, probabilities)
        # Neighbours share a row once the shift passes the highest bit in which they differ.
        differences = (places[1:] ^ places[:-1]).view(np.uint64)
        if np.count_nonzero(apart := differences >= 1 << shift) >= most_rows:
            shift = min(int(np.partition(differences, -most_rows)[-most_rows]).bit_length(), 63)
            apart = differences >= 1 << shift
        [lasts] = apart.nonzero()
        starts = np.concatenate([[0], lasts + 1])
        lowest, highest = scores.take(starts), scores.take(np.concatenate([lasts, [-1]]))
        return cls(starts, lowest, lowest < highest, shift)


def ranks(scores: Floats, probabilities: bool) -> Ints:
    """Each ascending score's place among all floats, which lie densest near 0. Probabilities
    above a half are counted from 1, so that the scale is as fine there."""
    if not probabilities:
        return _among_floats(scores)
    named, upper = scores.searchsorted([LEFT_OUT, 0.5], "right")
    places = np.empty(len(scores), np.int64)
    places[:named] = -_MAGNITUDE
    np.subtract(_among_floats(scores[named:upper]), _HALF, out=places[named:upper])
    np.subtract(_HALF, _among_floats(1 - scores[upper:]), out=places[upper:])
    return places


def _at_ranks(places: Ints, probabilities: bool) -> Floats:
    if probabilities:
        from_end = (_HALF - np.abs(places)).clip(0).view(np.float64)
        return np.where(places > 0, 1 - from_end, from_end)
    largest = np.finfo(np.float64).max.view(np.int64)
    return np.copysign(np.minimum(np.abs(places), largest).view(np.float64), places)


def _among_floats(scores: Floats) -> Ints:
    bits = scores.view(np.int64)
    return np.where(bits < 0, -(bits & _MAGNITUDE), bits) if bits.min(initial=0) else bits


def _lengths(starts: Ints, end: int) -> Ints:
    return np.asarray(np.concatenate([starts[1:], [end]]) - starts)


def _narrow(weights: Array) -> Array:
    """Counts in as few bytes as hold them. What a correction leaves below 0 is rounding."""
    if weights.dtype.kind == "f":
        weights = weights.clip(min=0)
        if (weights != np.floor(weights)).any():
            return weights
    largest = weights.max(initial=0)
    return weights.astype(np.min_scalar_type(int(largest)) if largest < 2**32 else float)
