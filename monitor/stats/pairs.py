"""Each class against each other class: one-vs-one AUC, and how the classes' AUCs covary."""

from collections.abc import Sequence

import numpy as np
from msgspec import Struct

from monitor.arrays import Floats, Ints, ratio
from monitor.stats.ranking import dot, roc_auc
from monitor.stats.sample import Sample
from monitor.stats.scores import LEFT_OUT, Scores, ScoreTable
from monitor.stats.sparse import SparseScores


class Pairs(Struct, frozen=True):
    auc: Floats  # [a, b]: how well a's score tells a's events from b's
    support: Floats
    shared_variance: float  # the sum of the covariances between the classes' one-vs-rest AUCs

    @classmethod
    def of(cls, sample: Sample, tables: Sequence[ScoreTable]) -> "Pairs":
        """One pass over each score column, with the column's one-vs-rest table.

        An event's influence values on the classes add up to its influence on the sum of their
        AUCs. That sum's variance, less the classes' own, leaves their covariances.
        """
        support = sample.support()
        pair_auc = np.full((sample.classes, sample.classes), np.nan)
        total = np.zeros(len(sample.label))
        if isinstance(sample.scores, SparseScores):
            own_variance = _add_sparse(sample, sample.scores, tables, pair_auc, total)
        else:
            own_variance = _add_dense(sample, tables, pair_auc, total)
        np.fill_diagonal(pair_auc, np.nan)
        return cls(pair_auc.clip(0, 1), support, dot(total, total) - own_variance)

    @classmethod
    def of_rest(cls, aucs: Floats, errors: Floats, support: Floats) -> "Pairs":
        """From one-vs-rest alone. That is all there is to know where two classes are present;
        with more, the pairs are unknown and the covariances are taken at their largest."""
        present = support > 0
        known = np.outer(present, present) & ~np.eye(len(aucs), dtype=bool) & (present.sum() == 2)
        shared_variance = np.nansum(errors) ** 2 - np.nansum(errors**2)
        return cls(np.where(known, aucs[:, None], np.nan), support, float(shared_variance))


def _add_dense(sample: Sample, tables: Sequence[ScoreTable], auc: Floats, total: Floats) -> float:
    """Fills in `auc` and each event's `total` influence. Returns the sum of the own variances."""
    support, variance = sample.support(), 0.0
    for code, table in enumerate(tables):
        if table.has_both:
            outranked, influences = placements(sample, code, table)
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
            interval = 2 * places + (table.scores.take(places, mode="clip") == values)
            outranked, influences = _placed(table, interval, np.flatnonzero(is_own[rows]))
            excess = (outranked[:-1] - outranked[-1]) * weights
            sums = np.bincount(sample.label[rows], excess, len(support))
            auc[code] = ratio(sums, support) + outranked[-1]
            own, rest = influences[:-1] * weights, float(influences[-1])
            total[rows] += own - rest * weights
            common += rest
            variance += dot(own, own) + rest**2 * (squares - dot(weights, weights))
    total += common * weight
    return variance


def ovo(pairs: Pairs, by_support: bool = False) -> float:
    """The mean over pairs of classes of (AUC[a, b] + AUC[b, a]) / 2, from Hand and Till (2001).

    `by_support` weights a pair by its two classes' events, as scikit-learn does.
    """
    both = (pairs.auc + pairs.auc.T) / 2
    defined = ~np.isnan(both)
    weights = (
        np.add.outer(pairs.support, pairs.support)[defined] if by_support else defined[defined]
    )
    return float(ratio((both[defined] * weights).sum(), weights.sum()))


def placements(sample: Sample, code: int, table: ScoreTable) -> tuple[Floats, Floats]:
    """For each event, the share of the positives that outscore it, and its influence value on the
    class's AUC: (its placement - AUC) / the weight of its side. See `placement_variances`.
    """
    column = sample.column(code)
    order = column.argsort()
    # In score order, events lie by turns between two rows of the table and at a row.
    if sample.weight is None:  # the table's weights are counts
        up_to = (table.below + table.tied + table.positives.cumsum()).astype(np.intp)
        before = up_to - (table.tied + table.positives).astype(np.intp)
    else:
        before, _, up_to = Scores(column.take(order)).places(table.scores)
    lengths = np.diff(np.column_stack([before, up_to]).ravel(), prepend=0, append=len(column))
    interval = np.empty(len(column), dtype=np.intp)
    interval[order] = np.arange(len(lengths)).repeat(lengths)
    return _placed(table, interval, np.flatnonzero(sample.label == code))


def _placed(table: ScoreTable, interval: Ints, own: Ints) -> tuple[Floats, Floats]:
    """`own` are the places of the class's events."""
    tp = table.true_positives()
    above = np.append(np.column_stack([tp, tp - table.positives / 2]), 0) / table.support
    outranked, auc = above.take(interval), roc_auc(table)
    influences = (outranked - auc) / table.negatives
    beaten = (table.below + table.tied / 2) / table.negatives
    influences[own] = (beaten.take(interval.take(own) // 2) - auc) / table.support
    return outranked, influences
