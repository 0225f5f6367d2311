"""One class's scores, rounded so that any number of events fits a fixed number of rows."""

from collections.abc import Sequence

import numpy as np
from msgspec import Struct

from monitor.arrays import Array, Bools, Floats, Ints, ratio, run_starts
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
    def of(cls, positives: Scores, negatives: Scores) -> "ScoreHistogram":
        """With nothing rounded yet, nor in order: `merge` does both."""
        (own, own_weights), (rest, rest_weights) = positives.distinct(), negatives.distinct()
        return cls(
            np.concatenate([own, rest]),
            np.concatenate([own_weights, np.zeros(len(rest))]),
            np.concatenate([np.zeros(len(own)), rest_weights]),
            np.zeros(len(own) + len(rest), dtype=bool),
            shift=0,
        )

    @classmethod
    def left_out(cls, positives: float, negatives: float) -> "ScoreHistogram":
        """Of events with these weights, none of which names the class."""
        scores, own, rest = np.array([[LEFT_OUT], [positives], [negatives]])
        return cls(scores, own, rest, np.zeros(1, dtype=bool), shift=0)

    @classmethod
    def merge(
        cls, parts: Sequence["ScoreHistogram"], probabilities: bool, most_rows: int
    ) -> "ScoreHistogram":
        scores = np.concatenate([part.scores for part in parts])
        order = scores.argsort(kind="stable")  # a merge, since each part is in order
        scores = scores.take(order)
        places = ranks(scores, probabilities)
        shift = max(_finest_shift(places, most_rows), *(part.shift for part in parts))
        starts = run_starts(places >> shift)

        def gathered(name: str, dtype: type) -> Array:
            column: Array = np.concatenate([getattr(part, name) for part in parts], dtype=dtype)
            return np.add.reduceat(column.take(order), starts, dtype=dtype)

        lowest, highest = scores.take(starts), scores.take(np.append(starts, len(scores))[1:] - 1)
        positives, negatives = (
            _narrow(gathered(side, float)) for side in ("positives", "negatives")
        )
        return cls(
            lowest, positives, negatives, gathered("mixed", bool) | (lowest < highest), shift
        )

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
        positives, negatives = self.positives.astype(float), self.negatives.astype(float)
        in_doubt = (positives * negatives)[self.mixed].sum()
        return float(ratio(in_doubt / 2, positives.sum() * negatives.sum(), otherwise=0.0))

    @property
    def nbytes(self) -> int:
        return sum(c.nbytes for c in (self.scores, self.positives, self.negatives, self.mixed))


def ranks(scores: Floats, probabilities: bool) -> Ints:
    """Each ascending score's place among all floats, which lie densest near 0. Probabilities
    above a half are counted from 1, so that the scale is as fine there."""
    if not probabilities:
        return _among_floats(scores)
    from_end = _among_floats(np.minimum(scores, 1 - scores)) - _HALF
    if len(scores) and scores[0] == LEFT_OUT:  # whose place has overflowed
        from_end[scores == LEFT_OUT] = -_MAGNITUDE
    return np.where(scores > 0.5, -from_end, from_end)


def _at_ranks(places: Ints, probabilities: bool) -> Floats:
    if probabilities:
        from_end = (_HALF - np.abs(places)).clip(0).view(np.float64)
        return np.where(places > 0, 1 - from_end, from_end)
    largest = np.finfo(np.float64).max.view(np.int64)
    return np.copysign(np.minimum(np.abs(places), largest).view(np.float64), places)


def _among_floats(scores: Floats) -> Ints:
    bits = scores.view(np.int64)
    return np.where(bits < 0, -(bits & _MAGNITUDE), bits)


def _finest_shift(places: Ints, most_rows: int) -> int:
    """Neighbours share a row once the shift passes the highest bit in which they differ."""
    if len(places) <= most_rows:
        return 0
    differences = (places[1:] ^ places[:-1]).view(np.uint64)
    return min(int(np.partition(differences, -most_rows)[-most_rows]).bit_length(), 63)


def _narrow(weights: Floats) -> Array:
    """Counts in as few bytes as hold them. What a correction leaves below 0 is rounding."""
    weights = weights.clip(min=0)
    largest = weights.max(initial=0)
    if largest < 2**32 and (weights == np.floor(weights)).all():
        return weights.astype(np.min_scalar_type(int(largest)))
    return weights
