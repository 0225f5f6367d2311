"""Ways to choose a class's threshold from its scores: by FPR, by the share flagged, or by cost.

An event is flagged when its score is at the threshold or above. P and N are the weights of the
positives and of the negatives.
"""

from typing import ClassVar, NamedTuple

import numpy as np
from msgspec import Struct
from numpy.typing import ArrayLike

from monitor.arrays import Floats, Ints, ratio
from monitor.lazy import cached_property
from monitor.stats.rates import FLAGGED, FPR, CellRatio, Costs, matrices_of
from monitor.stats.scores import Scores
from monitor.stats.sufficient import SufficientStats

_ROUNDING = 1e-12  # of a total, so that 29 of 100 is no more than 0.29


class Candidates:
    """One class's thresholds, from the highest down: one that flags nothing, and then each score
    of a positive. Any other would only add false positives."""

    def __init__(self, stats: SufficientStats, code: int, sides: tuple[Scores, Scores]) -> None:
        self.sides, table = sides, stats.table(code)
        self.positives, self.negatives = table.support, table.negatives
        self.total = self.positives + self.negatives
        self.thresholds = np.append(np.inf, table.scores[::-1])
        self.tp = np.append(0, table.positives[::-1].cumsum())
        self.fp = np.append(0, table.fp[::-1])
        self.tied = np.append(0, table.tied[::-1])  # negatives at the threshold
        self.is_rounded = stats.is_rounded(code, self.thresholds)

    @staticmethod
    def of_classes(stats: SufficientStats) -> list["Candidates | None"]:
        """None for a class that has no scores."""
        every = map(stats.sides, range(stats.classes))
        return [own and Candidates(stats, code, own) for code, own in enumerate(every)]

    def matrices(self, tp: ArrayLike, fp: ArrayLike) -> Floats:
        return matrices_of(tp, fp, self.positives, self.negatives)

    @cached_property
    def corners(self) -> tuple[Floats, Floats]:
        """Of TP against the weight flagged: just above each threshold, and at it."""
        above = self.tp[:-1] + (self.fp - self.tied)[1:]
        flagged = np.stack([above, (self.tp + self.fp)[1:]], axis=1).ravel()
        return np.append(0, flagged), self.tp.repeat(2)[:-1]


class Boundary(NamedTuple):
    """Where the flagged events end."""

    score: float
    taken: float  # the share of the events at that score which count as flagged


class Choice(NamedTuple):
    threshold: float  # infinite where nothing is flagged
    matrix: Floats
    boundary: Boundary


class AtFpr(Struct, frozen=True):
    """The highest recall of any threshold with FP / N <= share (Neyman and Pearson, 1933, without
    randomising), and the highest threshold that gives it."""

    share: float
    held: ClassVar[CellRatio] = FPR

    def choose(self, own: Candidates) -> Choice | None:
        if not (own.positives and own.negatives):
            return None
        shares = np.array(self.share)
        refused = own.sides[1].reaching((self.share + 2 * _ROUNDING) * own.negatives)
        threshold = own.thresholds[self._rows(own, shares)]
        return Choice(float(threshold), self.matrices(own, shares), Boundary(refused, 0.0))

    def matrices(self, own: Candidates, shares: Floats) -> Floats:
        """With all the false positives that each share allows."""
        rows, allowed = self._rows(own, shares), shares.clip(0, 1) * own.negatives
        # A sketch's row stands for many scores, and a threshold among them would take some.
        after = np.minimum(rows + 1, len(own.tp) - 1)
        taken = (1 - ratio(own.fp[after] - allowed, own.tied[after], 1.0)).clip(0, 1)
        tp = own.tp[rows] + taken * own.is_rounded[after] * (own.tp[after] - own.tp[rows])
        return own.matrices(tp * (shares >= 0), allowed)

    @staticmethod
    def _rows(own: Candidates, shares: Floats) -> Ints:
        allowed = (shares.clip(0) + _ROUNDING) * own.negatives
        return np.asarray(own.fp.searchsorted(allowed, side="right") - 1)


class AtTop(Struct, frozen=True):
    """The events of the highest scores, up to share * (P + N) of weight. Those at the last score
    count by the part of them that fits, which is the mean over all ways to break the tie (McSherry
    and Najork, 2008). The threshold is that score."""

    share: float
    held: ClassVar[CellRatio] = FLAGGED

    def choose(self, own: Candidates) -> Choice | None:
        if not own.total:
            return None
        matrix = self.matrices(own, np.array(self.share))
        flagged = zip(own.sides, matrix[::-1, 1] - _ROUNDING * own.total, strict=True)
        score = min(side.reaching(weight) for side, weight in flagged if weight > 0)
        below, at = np.sum([side.below_and_at(np.array([score])) for side in own.sides], axis=0)
        taken = 1 - ratio((1 - self.share) * own.total - below, at, 0.0).clip(0, 1)
        return Choice(score, matrix, Boundary(score, taken.item()))

    def matrices(self, own: Candidates, shares: Floats) -> Floats:
        flagged = shares.clip(0, 1) * own.total
        tp = np.interp(flagged, *own.corners)
        return own.matrices(tp, flagged - tp)


class LeastCost(Struct, frozen=True):
    """The threshold with the least fp * FP + fn * FN (Sheng and Ling, 2006). Of those that are
    equally good but for rounding, the lowest."""

    costs: Costs

    def choose(self, own: Candidates) -> Choice | None:
        if not own.total:
            return None
        totals = self.totals(own)
        rounding = _ROUNDING * (self.costs.fp * own.negatives + self.costs.fn * own.positives)
        row = np.flatnonzero(totals <= totals.min() + rounding)[-1]
        threshold = float(own.thresholds[row])
        return Choice(threshold, own.matrices(own.tp[row], own.fp[row]), Boundary(threshold, 1.0))

    def totals(self, own: Candidates) -> Floats:
        return np.asarray(self.costs.fp * own.fp + self.costs.fn * (own.positives - own.tp))


Target = AtFpr | AtTop | LeastCost


def binned_matrices(target: Target, bins: Floats) -> Floats:
    """About the matrix that the target chooses, for many windows at once. The last axes of `bins`
    are the negatives or positives, and the bin. Within a bin, both are taken as evenly spread."""
    from_top = np.insert(bins[..., ::-1].cumsum(axis=-1), 0, 0, axis=-1)
    fp, tp = from_top[..., 0, :], from_top[..., 1, :]
    matrices = matrices_of(tp, fp, tp[..., -1:], fp[..., -1:])

    def at(places: Ints) -> Floats:
        return np.take_along_axis(matrices, places[..., None, None, None], axis=-3).squeeze(-3)

    if isinstance(target, LeastCost):
        cheapest = (target.costs.fp * fp - target.costs.fn * tp).argmin(axis=-1)
        return at(cheapest)
    within = np.count_nonzero(target.held.of(matrices)[..., 1:-1] <= target.share, axis=-1)
    before, after = at(within), at(within + 1)
    start, stop = target.held.of(before), target.held.of(after)
    part = ratio(target.share - start, stop - start)[..., None, None]
    return np.asarray(before + part * (after - before))
