"""Metrics of how a class's scores rank its own events against the others.

P and N are the weights of the positives and of the negatives.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from monitor.arrays import Bools, Floats
from monitor.stats.scores import ScoreTable, TableChunk

_ROUNDING = 1e-12


def roc_auc(table: ScoreTable) -> float:
    """The chance that a positive outscores a negative; a tie counts half.

    (pairs won + pairs tied / 2) / (P N), which Hanley and McNeil (1982) show to be the area under
    the ROC curve.

    >>> from monitor.stats.scores import Scores
    >>> positives, negatives = Scores(np.array([0.35, 0.8])), Scores(np.array([0.1, 0.4]))
    >>> roc_auc(ScoreTable.of(positives, negatives))
    0.75
    """
    if not table.has_both:
        return np.nan
    return min(pairs_won(table) / table.support / table.negatives, 1.0)


def pairs_won(table: ScoreTable) -> float:
    return dot(table.positives, table.below) + dot(table.positives, table.tied) / 2


def roc_auc_in_one_sort(scores: Floats, is_positive: Bools) -> float:
    """(the sum of the positives' ranks - P (P + 1) / 2) / (P N), from Mann and Whitney (1947).

    At half the cost of a table, for unweighted scores of 0 or more. Their bits sort as they do,
    and without the sign there is room for the class: the ranks are the places of the odd keys.
    """
    keys = scores.view(np.uint64) << np.uint64(1)
    keys |= is_positive
    keys.sort()
    [places] = np.bitwise_and(keys, 1, dtype=np.uint8, casting="unsafe").view(bool).nonzero()
    if not (pairs := len(places) * (len(keys) - len(places))):
        return np.nan
    # Negatives come first among equals, so the ranks take a tie for a win.
    firsts = places[keys.take(places) - keys.take(places - 1) == 1]
    negatives = firsts - keys.searchsorted(keys[firsts - 1])
    positives = keys.searchsorted(keys[firsts], side="right") - firsts
    won = int(places.sum()) - len(places) * (len(places) - 1) // 2
    return (won - int(negatives @ positives) / 2) / pairs


def placement_variances(table: ScoreTable) -> tuple[float, float]:
    """The two parts of the AUC's variance in DeLong, DeLong and Clarke-Pearson (1988).

    A positive's placement is the share of the negatives that it outscores, and a negative's is the
    share of the positives that outscore it. Both have the AUC as their mean. These are their
    variances: among the positives, and among the negatives.
    """
    auc, among_positives, squares = roc_auc(table), 0.0, 0.0
    for rows in table.pieces():
        beaten = (rows.below + rows.tied / 2) / table.negatives
        among_positives += dot(rows.positives, (beaten - auc) ** 2)
        # Passing a row raises the square of the positives above for every negative below it.
        higher = rows.tp - rows.positives
        squares += dot(rows.below, rows.positives * (rows.tp + higher))
        squares += dot(rows.tied, rows.positives * (higher + rows.positives / 4))
    among_negatives = squares / table.support**2 / table.negatives - auc**2
    return among_positives / table.support, among_negatives * (among_negatives > _ROUNDING / 100)


def average_precision(table: ScoreTable) -> float:
    """sum((R[n] - R[n-1]) * precision[n]) over the thresholds, where R is the recall.

    That is the mean over the positives of the precision at their score, with no interpolation
    (Manning, Raghavan and Schütze, 2008).
    """
    if not table.support:
        return np.nan
    total = sum(dot(rows.positives, rows.tp / (rows.tp + rows.fp)) for rows in table.pieces())
    return min(total / table.support, 1.0)


def ks(table: ScoreTable) -> float:
    """max |TPR - FPR| over the thresholds: the two-sample statistic of Smirnov (1939)."""
    if not table.has_both:
        return np.nan
    largest = 0.0
    for rows in table.pieces():
        gap_at = rows.tp / table.support - rows.fp / table.negatives
        gap_above = gap_at - rows.positives / table.support + rows.tied / table.negatives
        largest = max(largest, gap_at.max(), -gap_above.min())
    return float(min(largest, 1.0))


class Best(NamedTuple):
    value: float = np.nan
    threshold: float = np.nan


def best_f1(table: ScoreTable) -> Best:
    """The highest 2 TP / (P + TP + FP) of any threshold."""
    return _best(table, lambda rows: 2 * rows.tp / (table.support + rows.tp + rows.fp))


def best_mcc(table: ScoreTable) -> Best:
    """The highest MCC of any threshold, as (TPR - FPR) * sqrt(a (1 - a) / (q (1 - q))), where a
    and q are the shares that are actually positive and that are predicted so.
    """
    if not table.has_both:
        return Best()
    total = table.support + table.negatives
    truth = table.support / total * (table.negatives / total)

    def mcc(rows: TableChunk) -> Floats:
        informedness = rows.tp / table.support - rows.fp / table.negatives
        called = (rows.tp + rows.fp) / total
        spread = called * ((rows.below + (table.support - rows.tp)) / total)
        spread[(rows.scores == table.lowest) | (spread <= 0)] = np.inf
        return np.asarray(informedness * np.sqrt(truth / spread))

    best = _best(table, mcc)
    # The lowest score calls everything positive, which has MCC 0.
    return best if best.value > _ROUNDING else Best(0.0, table.lowest)


def _best(table: ScoreTable, metric: Callable[[TableChunk], Floats]) -> Best:
    """Of thresholds that are equally good but for rounding, the lowest."""
    best = Best()
    for rows in table.pieces():
        values = metric(rows)
        if not (highest := float(values.max())) < best.value - _ROUNDING:
            row = (values >= highest - _ROUNDING).argmax()
            best = Best(min(highest, 1.0), float(rows.scores[row]))
    return best


def dot(left: Floats, right: Floats) -> float:
    """On long arrays `@` wakes BLAS threads, which then spin on the model's cores."""
    return float(left @ right if len(left) < 2000 else np.einsum("i,i", left, right))
