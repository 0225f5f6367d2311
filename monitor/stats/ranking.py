"""Metrics of how a class's scores rank its own events against the others.

P and N are the weights of the positives and of the negatives. For the table of a stack of windows,
each result has a leading axis for them.
"""

from collections.abc import Callable, Iterable, Sequence

import numpy as np
from msgspec.structs import replace

from monitor.arrays import Bools, Floats, PerWindow, ranges, ratio
from monitor.stats.ranked import sorted_keys
from monitor.stats.scores import ScoreTable

Summary = Callable[[ScoreTable], PerWindow]

_ROUNDING = 1e-12
_FEWEST_PRUNED = 8192  # counts of a table


def roc_auc(table: ScoreTable) -> PerWindow:
    """The chance that a positive outscores a negative; a tie counts half.

    (pairs won + pairs tied / 2) / (P N), which Hanley and McNeil (1982) show to be the area under
    the ROC curve.

    >>> from monitor.stats.scores import Scores
    >>> positives, negatives = Scores(np.array([0.35, 0.8])), Scores(np.array([0.1, 0.4]))
    >>> float(roc_auc(ScoreTable.of(positives, negatives)))
    0.75
    """
    return np.minimum(pairs_won(table) / _or_nan(table.support) / _or_nan(table.negatives), 1.0)


def pairs_won(table: ScoreTable) -> PerWindow:
    won = dot(table.positives, table.below)
    return won + dot(table.positives, table.tied) / 2 if table.has_ties else won


def roc_auc_in_one_sort(scores: Floats, is_positive: Bools) -> float:
    """(the sum of the positives' ranks - P (P + 1) / 2) / (P N), from Mann and Whitney (1947).

    Quicker than a table, for unweighted scores of 0 or more.
    """
    keys, is_positive = sorted_keys(scores, is_positive)
    [places] = is_positive.nonzero()
    if not (pairs := len(places) * (len(keys) - len(places))):
        return np.nan
    # Negatives come first among equals, so the ranks take a tie for a win.
    firsts = places[keys.take(places) - keys.take(places - 1) == 1]
    negatives = firsts - keys.searchsorted(keys[firsts - 1])
    positives = keys.searchsorted(keys[firsts], side="right") - firsts
    won = int(places.sum()) - len(places) * (len(places) - 1) // 2
    return (won - int(negatives @ positives) / 2) / pairs


def placement_variances(table: ScoreTable) -> Floats:
    """The two parts of the AUC's variance in DeLong, DeLong and Clarke-Pearson (1988).

    A positive's placement is the share of the negatives that it outscores, and a negative's is the
    share of the positives that outscore it. Both have the AUC as their mean. These are their
    variances, on the last axis: among the positives, and among the negatives.
    """
    auc, support, negatives = roc_auc(table), _or_nan(table.support), _or_nan(table.negatives)
    among_positives = squares = 0.0
    for rows in table.pieces():
        deviations = rows.beaten - _column(auc * negatives)
        among_positives += dot(rows.positives, np.square(deviations, out=deviations))
        # Passing a row raises the square of the positives above for every negative below it.
        higher = rows.tp - rows.positives
        if rows.has_ties:
            squares += dot(rows.tied, rows.positives * (higher + rows.positives / 4))
        higher += rows.tp
        squares += dot(rows.below, np.multiply(higher, rows.positives, out=higher))
    among_negatives = squares / support**2 / negatives - auc**2
    among_negatives *= among_negatives > _ROUNDING / 100
    return np.array([among_positives / negatives**2 / support, among_negatives]).T


def average_precision(table: ScoreTable) -> PerWindow:
    """sum((R[n] - R[n-1]) * precision[n]) over the thresholds, where R is the recall.

    That is the mean over the positives of the precision at their score, with no interpolation
    (Manning, Raghavan and Schütze, 2008).
    """
    total = 0.0
    for rows in table.pieces():
        called = rows.fp
        called += rows.tp
        if not called[..., -1:].all():  # above all the scores of some window
            called[called == 0] = 1
        total += dot(rows.positives, np.divide(rows.tp, called, out=called))
    return np.minimum(total / _or_nan(table.support), 1.0)


def ks(table: ScoreTable) -> PerWindow:
    """max |TPR - FPR| over the thresholds: the two-sample statistic of Smirnov (1939)."""
    support, negatives = _column(_or_nan(table.support)), _column(_or_nan(table.negatives))

    def gap(rows: ScoreTable) -> Floats:
        at = rows.tp / support - rows.fp / negatives
        return np.asarray(np.maximum(at, rows.positives / support - rows.tied / negatives - at))

    return _best(table, gap, either_way=True)[..., 0]


def best_f1(table: ScoreTable) -> Floats:
    """The highest 2 TP / (P + TP + FP) of any threshold, and on the last axis that threshold."""
    support = _column(_or_nan(table.support))
    return _best(table, lambda rows: 2 * rows.tp / (support + rows.tp + rows.fp))


def best_mcc(table: ScoreTable) -> Floats:
    """The same of MCC, as (TPR - FPR) * sqrt(a (1 - a) / (q (1 - q))), where a and q are the
    shares that are actually positive and that are predicted so.
    """
    support, negatives = _column(_or_nan(table.support)), _column(_or_nan(table.negatives))
    truth = support * negatives

    def mcc(rows: ScoreTable) -> Floats:
        fp = rows.fp
        spread = (rows.tp + fp) * (rows.below + (support - rows.tp))
        return np.asarray((rows.tp / support - fp / negatives) * np.sqrt(ratio(truth, spread, 0.0)))

    best = _best(table, mcc)
    # The lowest score calls everything positive, which has MCC 0.
    return np.where(best[..., :1] <= _ROUNDING, np.array([0 * table.support, table.lowest]).T, best)


# What the negated score and the other class give is the same, or the same with its sides swapped.
MIRRORED: dict[Summary, Callable[[Floats], Floats]] = {
    roc_auc: lambda values: values,
    ks: lambda values: values,
    placement_variances: lambda values: values[..., ::-1],
}


def of_pieces(
    summaries: Sequence[Summary], pieces: Iterable[ScoreTable]
) -> dict[Summary, PerWindow]:
    """Of one window's table, in one pass over its pieces, which come from the top. Each summary is
    a mean over the positives, or a highest value with its threshold."""
    rows = [[summary(own) for summary in summaries] for own in pieces if len(own.scores)]
    if not rows:
        return {summary: summary(ScoreTable.empty()) for summary in summaries}
    found = {}
    for summary, values in zip(
        summaries, map(np.array, zip(*rows[::-1], strict=True)), strict=True
    ):
        if values.ndim == 1:
            found[summary] = np.minimum(values.sum(), 1.0)
        else:
            found[summary] = values[(values[:, 0] >= values[:, 0].max() - _ROUNDING).argmax()]
    return found


def _best(
    table: ScoreTable, metric: Callable[[ScoreTable], Floats], either_way: bool = False
) -> Floats:
    """The highest value and its threshold: of those that are as good but for rounding, the lowest.

    `metric` rises with TP and falls with FP; or `either_way`, it is the size of such a one.
    """
    if table.tp.size >= _FEWEST_PRUNED:
        table = _promising(table, metric, either_way)
    if not len(table.scores):
        return np.full((*table.tp.shape[:-1], 2), np.nan)
    values = metric(table)
    if values.ndim > 1:
        values -= 2.0 * (table.positives == 0)  # another window's score is no threshold of this one
    highest = values.max(axis=-1)
    threshold = table.scores[(values >= _column(highest) - _ROUNDING).argmax(axis=-1)]
    return np.array([np.minimum(highest, 1.0), np.where(highest == highest, threshold, np.nan)]).T


def _promising(
    table: ScoreTable, metric: Callable[[ScoreTable], Floats], either_way: bool
) -> ScoreTable:
    """The rows that may have the highest value, by branch and bound (Land and Doig, 1960). Between
    two sampled rows, no threshold has more TP than the lower or fewer FP than the higher."""
    count = len(table.scores)
    stride = round(count ** (1 / 3)) + 1
    sampled = table.at(places := np.append(np.arange(0, count, stride), count - 1))
    lower, higher = sampled.at(slice(-1)), sampled.at(slice(1, None))
    bounds = metric(replace(lower, below=higher.below))
    if either_way:
        bounds = np.maximum(
            bounds, metric(replace(higher, below=lower.below, tied=0 * higher.tied))
        )
    reached = metric(sampled).max(axis=-1, keepdims=True)
    wanted = (bounds >= reached - 2 * _ROUNDING).reshape(-1, len(places) - 1).any(axis=0)
    # A stretch has both of its ends.
    return table.at(ranges(places[:-1][wanted], np.diff(places)[wanted] + 1))


def _or_nan(total: PerWindow) -> PerWindow:
    """To divide by: whatever is a share of nothing is undefined."""
    return np.where(total > 0, total, np.nan) if isinstance(total, np.ndarray) else total or np.nan


def _column(values: PerWindow) -> PerWindow:
    return values[..., None] if isinstance(values, np.ndarray) else values


def dot(left: Floats, right: Floats) -> PerWindow:
    """Along the last axis. On long arrays `@` wakes BLAS threads, which then spin on the model's
    cores."""
    if left.shape[-1] < 2000:
        return np.vecdot(left, right)
    return np.einsum("...i,...i", left, right)
