"""One window's confusion matrix and AUCs, carried from a reading to the next by what changed.

An AUC is U / (P N), where U is the weight of the pairs that the positive wins, a tie counting half
(Mann and Whitney, 1947). A positive that enters or leaves changes U by its weight times that of the
negatives below it; a negative, by its weight times that of the positives above it.
"""

import math
from collections.abc import Sequence

import numpy as np

from monitor.arrays import Bools, Floats
from monitor.stats import ranking
from monitor.stats.confusion import Confusion
from monitor.stats.sample import Sample
from monitor.stats.scores import Scores, ScoreTable
from monitor.stats.sufficient import StackedStats

# A cell of weights is trusted while it is at least this share of all that has passed through it.
# Then P and N are too, and rounding moves an AUC by about 1e-10 at most.
_TRUSTED = 1e-3


def room_of(events: int, size: int | None) -> int:
    """How many may enter a window that holds `events`, before it is best sorted anew.

    Sorting costs by the window, and each reading by the changes so far: hence the square root.
    """
    return min(20 * math.isqrt(events), size or 1 << 62)


class CarriedWindow:
    """Starts from `base`, in which every event has a prediction, and all of its scores or none.

    It holds the last `size` events, and has an AUC for the classes `ranked`.
    """

    def __init__(self, base: Sample, size: int | None, ranked: Sequence[int]) -> None:
        self.room = room_of(base.events, size)  # so only events of the base ever leave
        self._base, self._base_cells = base, base.cells()
        self._free = self.room if size is None else size - base.events
        self._left = 0
        cells = np.bincount(self._base_cells, base.weight, base.classes * (base.classes + 1))
        self._cells, self._passed = cells.astype(float), cells.astype(float)
        self._is_weighted = base.weight is not None
        self._pairs = {code: _CarriedAuc(*base.split(code)) for code in ranked}

    def add(self, events: Sample) -> bool:
        """They have the base's form. False if the window is spent, and must be made anew."""
        if events.events > self.room:
            return False
        entering = min(events.events, self._free)
        leaving = slice(self._left, self._left + events.events - entering)
        self.room, self._free = self.room - events.events, self._free - entering
        self._left, gone = leaving.stop, self._base[leaving]
        weight = np.concatenate([_weights(events), -_weights(gone)])
        cells = np.concatenate([events.cells(), self._base_cells[leaving]])
        np.add.at(self._cells, cells, weight)
        np.add.at(self._passed, cells[: events.events], weight[: events.events])
        label = np.concatenate([events.label, gone.label])
        for code, pairs in self._pairs.items():
            scores = np.concatenate([events.column(code), gone.column(code)])
            pairs.change(scores, weight, label == code)
        self._is_weighted |= events.weight is not None
        return not (self._is_weighted and (self._cells < _TRUSTED * self._passed).any())

    def stats(self) -> StackedStats:
        """Without a leading axis."""
        base = self._base
        matrix = self._cells.reshape(base.classes, -1)[:, 1:]
        support, auc = matrix.sum(axis=1), np.full(base.classes, np.nan)
        for code, pairs in self._pairs.items():
            auc[slice(None) if base.has_binary_score else code] = pairs.auc()
        counts, nothing = Confusion(matrix, matrix), np.zeros((), dtype=int)
        return StackedStats(base.positive, counts, support, auc, np.zeros(()), support, nothing)


class _CarriedScores:
    """The scores of the positives or of the negatives: those of the base, and the changes since."""

    def __init__(self, base: Scores) -> None:
        self._base, self.total = base, float(base.total)
        self._changes = Scores(np.empty(0), np.empty(0))  # what left weighs less than 0

    def below(self, scores: Floats) -> Floats:
        return self._base.midranks(scores) + self._changes.midranks(scores)

    def change(self, scores: Floats, weights: Floats) -> None:
        assert self._changes.weights is not None
        values = np.concatenate([self._changes.values, scores])
        order = values.argsort(kind="stable")  # which merges two ascending runs in one pass
        weights = np.concatenate([self._changes.weights, weights])
        self._changes = Scores(values.take(order), weights.take(order))
        self.total = self._base.total + self._changes.total


class _CarriedAuc:
    """One class against the rest."""

    def __init__(self, positives: Scores, negatives: Scores) -> None:
        self._won = ranking.pairs_won(ScoreTable.of(positives, negatives))
        self._positives, self._negatives = _CarriedScores(positives), _CarriedScores(negatives)

    def change(self, scores: Floats, weights: Floats, is_positive: Bools) -> None:
        """The positives go first, so that a pair of two changes is counted once."""
        order = scores.argsort()
        is_positive = is_positive.take(order)
        own, rest = order.compress(is_positive), order.compress(~is_positive)
        own_scores, own_weights = scores.take(own), weights.take(own)
        self._won += ranking.dot(own_weights, self._negatives.below(own_scores))
        self._positives.change(own_scores, own_weights)
        scores, weights = scores.take(rest), weights.take(rest)
        self._won += ranking.dot(weights, self._positives.total - self._positives.below(scores))
        self._negatives.change(scores, weights)

    def auc(self) -> float:
        pairs = self._positives.total * self._negatives.total
        return min(max(self._won / pairs, 0.0), 1.0) if pairs else np.nan


def _weights(events: Sample) -> Floats:
    return np.ones(events.events) if events.weight is None else events.weight
