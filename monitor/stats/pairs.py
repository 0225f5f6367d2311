"""Each class against each other class: one-vs-one AUC, and how the classes' AUCs covary."""

from collections.abc import Sequence

import numpy as np
from msgspec import Struct

from monitor.arrays import Floats, Ints, PerWindow, ratio
from monitor.stats.order import ScoreOrder
from monitor.stats.ranking import dot, roc_auc
from monitor.stats.sample import Sample
from monitor.stats.scores import LEFT_OUT, ScoreTable
from monitor.stats.sparse import SparseScores


class Pairs(Struct, frozen=True):
    auc: Floats  # [a, b]: how well a's score tells a's events from b's
    support: Floats
    shared_variance: PerWindow  # the sum of the covariances between the one-vs-rest AUCs

    @classmethod
    def of(
        cls, sample: Sample, tables: Sequence[ScoreTable], slots: Sequence[Ints] = ()
    ) -> "Pairs":
        """One pass over each score column, with the column's one-vs-rest table, and the events'
        `slots` in that if they are known.

        An event's influence values on the classes add up to its influence on the sum of their
        AUCs. That sum's variance, less the classes' own, leaves their covariances.
        """
        support = sample.support()
        pair_auc = np.full((sample.classes, sample.classes), np.nan)
        total = np.zeros(len(sample.label))
        if isinstance(sample.scores, SparseScores):
            own_variance = _add_sparse(sample, sample.scores, tables, pair_auc, total)
        else:
            own_variance = _add_dense(sample, tables, slots, pair_auc, total)
        np.fill_diagonal(pair_auc, np.nan)
        return cls(pair_auc.clip(0, 1), support, dot(total, total) - own_variance)

    @classmethod
    def of_rest(cls, aucs: Floats, errors: Floats, support: Floats) -> "Pairs":
        """From one-vs-rest alone. That is all there is to know where two classes are present;
        with more, the pairs are unknown and the covariances are taken at their largest."""
        present = support > 0
        known = present[..., None] & present[..., None, :] & ~np.eye(aucs.shape[-1], dtype=bool)
        known &= (present.sum(axis=-1) == 2)[..., None, None]
        shared_variance = np.nansum(errors, axis=-1) ** 2 - np.nansum(errors**2, axis=-1)
        return cls(np.where(known, aucs[..., None], np.nan), support, shared_variance)


def _add_dense(
    sample: Sample, tables: Sequence[ScoreTable], slots: Sequence[Ints], auc: Floats, total: Floats
) -> float:
    """Fills in `auc` and each event's `total` influence. Returns the sum of the own variances."""
    support, variance = sample.support(), 0.0
    for code, table in enumerate(tables):
        if table.has_both:
            outranked, influences = placements(sample, code, table, slots[code] if slots else None)
            if sample.weight is not None:
                outranked, influences = outranked * sample.weight, influences * sample.weight
            auc[code] = ratio(np.bincount(sample.label, outranked, len(support)), support)
            total += influences
            variance += dot(influences, influences)
    return variance


def _add_sparse(
    sample: Sample, scores: SparseScores, tables: Sequence[ScoreTable], auc: Floats, total: Floats
) -> float:
    """The same. The other classes' events that leave a class out are alike, so they go as one."""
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
    total += common * weight
    return variance


def ovo(pairs: Pairs, by_support: bool = False) -> Floats:
    """The mean over pairs of classes of (AUC[a, b] + AUC[b, a]) / 2, from Hand and Till (2001).

    `by_support` weights a pair by its two classes' events, as scikit-learn does.
    """
    both = (pairs.auc + pairs.auc.mT) / 2
    weights = ~np.isnan(both)
    if by_support:
        weights = weights * (pairs.support[..., None] + pairs.support[..., None, :])
    return ratio(np.nansum(both * weights, axis=(-2, -1)), weights.sum(axis=(-2, -1)))


def placements(
    sample: Sample, code: int, table: ScoreTable, slots: Ints | None = None
) -> tuple[Floats, Floats]:
    """For each event, the share of the positives that outscore it, and its influence value on the
    class's AUC: (its placement - AUC) / the weight of its side. See `placement_variances`.
    """
    is_own = sample.label == code
    if slots is None:
        slots = ScoreOrder.of(sample.column(code)).placed(is_own).slots
    return _placed(table, slots, np.flatnonzero(is_own))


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
