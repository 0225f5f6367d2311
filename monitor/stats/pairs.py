"""Each class against each other class: one-vs-one AUC, and how the classes' AUCs covary."""

from collections.abc import Callable, Sequence

import numpy as np
from msgspec import Struct

from monitor.arrays import Floats, Ints, PerWindow, ratio
from monitor.stats.ranked import THREADED
from monitor.stats.ranking import dot, roc_auc
from monitor.stats.sample import Sample
from monitor.stats.scores import LEFT_OUT, ScoreTable
from monitor.stats.sparse import SparseScores
from monitor.threads import in_threads


class Pairs(Struct, frozen=True):
    auc: Floats  # [a, b]: how well a's score tells a's events from b's
    support: Floats
    shared_variance: PerWindow  # the sum of the covariances between the one-vs-rest AUCs

    @classmethod
    def of(cls, sample: Sample, placed: Callable[[int], tuple[ScoreTable, Ints]]) -> "Pairs":
        """One pass over each class's scores. `placed` gives its one-vs-rest table, and the events'
        slots in that."""
        label, support, weight = sample.label.astype(np.intp), sample.support(), sample.weight

        def of_class(code: int) -> tuple[Floats, Floats] | None:
            table, slots = placed(code)
            if not table.has_both:
                return None
            outranked, influences = _placed(table, slots, np.flatnonzero(sample.label == code))
            if weight is not None:
                outranked, influences = outranked * weight, influences * weight
            return ratio(np.bincount(label, outranked, len(support)), support), influences

        auc, total, variance = np.full((len(support),) * 2, np.nan), np.zeros(len(label)), 0.0
        each_class = in_threads(of_class, range(sample.classes), sample.events >= THREADED)
        for code, found in enumerate(each_class):
            if found:
                auc[code], influences = found
                total += influences
                variance += dot(influences, influences)
        return cls._of(auc, support, total, variance)

    @classmethod
    def of_sparse(cls, sample: Sample, tables: Sequence[ScoreTable]) -> "Pairs":
        """The other classes' events that leave a class out are alike, so they go as one."""
        scores = sample.scores
        assert isinstance(scores, SparseScores)
        auc, total = np.full((sample.classes,) * 2, np.nan), np.zeros(sample.events)
        weight = np.ones(len(total)) if sample.weight is None else sample.weight
        support, squares, variance, common = sample.support(), dot(weight, weight), 0.0, 0.0
        for code, table in enumerate(tables):
            if table.has_both:
                column, is_own = scores.column(code), sample.label == code
                rows = np.flatnonzero(is_own | (column > LEFT_OUT))
                values, weights = np.append(column[rows], LEFT_OUT), weight[rows]
                places = table.scores.searchsorted(values)
                slots = 2 * places + (table.scores.take(places, mode="clip") == values)
                outranked, influences = _placed(table, slots, np.flatnonzero(is_own[rows]))
                excess = (outranked[:-1] - outranked[-1]) * weights
                sums = np.bincount(sample.label[rows], excess, len(support))
                auc[code] = ratio(sums, support) + outranked[-1]
                own, rest = influences[:-1] * weights, float(influences[-1])
                total[rows] += own - rest * weights
                common += rest
                variance += dot(own, own) + rest**2 * (squares - dot(weights, weights))
        return cls._of(auc, support, total + common * weight, variance)

    @classmethod
    def _of(cls, auc: Floats, support: Floats, total: Floats, own_variance: float) -> "Pairs":
        """An event's influence values on the classes add up to its `total` influence on the sum of
        their AUCs. That sum's variance, less the classes' own, leaves their covariances."""
        np.fill_diagonal(auc, np.nan)
        return cls(auc.clip(0, 1), support, dot(total, total) - own_variance)

    @classmethod
    def of_rest(cls, aucs: Floats, errors: Floats, support: Floats) -> "Pairs":
        """From one-vs-rest alone. That is all there is to know where two classes are present;
        with more, the pairs are unknown and the covariances are taken at their largest."""
        present = support > 0
        known = present[..., None] & present[..., None, :] & ~np.eye(aucs.shape[-1], dtype=bool)
        known &= (present.sum(axis=-1) == 2)[..., None, None]
        shared_variance = np.nansum(errors, axis=-1) ** 2 - np.nansum(errors**2, axis=-1)
        return cls(np.where(known, aucs[..., None], np.nan), support, shared_variance)


def ovo(pairs: Pairs, by_support: bool = False) -> Floats:
    """The mean over pairs of classes of (AUC[a, b] + AUC[b, a]) / 2, from Hand and Till (2001).

    `by_support` weights a pair by its two classes' events, as scikit-learn does.
    """
    both = (pairs.auc + pairs.auc.mT) / 2
    weights = ~np.isnan(both)
    if by_support:
        weights = weights * (pairs.support[..., None] + pairs.support[..., None, :])
    return ratio(np.nansum(both * weights, axis=(-2, -1)), weights.sum(axis=(-2, -1)))


def placements(sample: Sample, code: int, table: ScoreTable) -> tuple[Floats, Floats]:
    """For each event, the share of the positives that outscore it, and its influence value on the
    class's AUC: (its placement - AUC) / the weight of its side. See `placement_variances`.
    """
    slots = sample.ranked(code, with_order=True).placed().slots
    return _placed(table, slots, np.flatnonzero(sample.label == code))


def _placed(table: ScoreTable, slots: Ints, own: Ints) -> tuple[Floats, Floats]:
    """`own` are the places of the class's events."""
    above = (
        np.append(np.column_stack([table.tp, table.tp - table.positives / 2]), 0) / table.support
    )
    outranked, auc = above.take(slots), roc_auc(table)
    influences = (outranked - auc) / table.negatives
    influences[own] = (
        table.beaten.take(slots.take(own) // 2) / table.negatives - auc
    ) / table.support
    return outranked, influences
