"""Where a model can be run, and where it is: its ROC curve at fixed points, and its threshold."""

import numpy as np

from monitor.arrays import Floats
from monitor.stats.curves import at_thresholds
from monitor.stats.sample import Sample
from monitor.stats.scores import Scores, ScoreTable
from monitor.stats.sufficient import SufficientStats

# Closest together near 0, where a good model's curve bends.
_PER_MILLE = [0, 1, 2, 5, *range(10, 100, 10), *range(100, 300, 25), *range(300, 1001, 50)]
FPRS = np.array(_PER_MILLE) / 1000
_ROUNDING = 1e-12


def roc_points(stats: SufficientStats) -> list[float] | None:
    """The TPR at each of FPRS: the positive class's where there is one, else the classes' mean.
    None where the AUC is undefined."""
    tables = stats.tables if stats.positive is None else [stats.table(stats.positive)]
    curves = [_true_positive_rates(table) for table in tables if table.has_both]
    return np.mean(curves, axis=0).tolist() if curves else None


def current_threshold(stats: SufficientStats, usual: float | None) -> float | None:
    """The threshold that gives the window's predictions: `usual`, if that does. Logged
    predictions may follow another, or none."""
    if stats.classes != 2 or stats.positive is None or np.isnan(stats.auc[stats.positive]):
        return None
    if usual is not None and isinstance(own := stats.scored, Sample) and own.follows(usual):
        return usual
    sides, order = stats.sides(stats.positive), [1 - stats.positive, stats.positive]
    assert sides is not None
    counts = stats.scored.confusion() if stats.unscored else stats.confusion
    positives, negatives = sides
    wanted = counts.matrix[np.ix_(order, order)]
    # The lowest score that was called positive is on one side or the other.
    lowest = [
        side.values[min(_count_below(side, passed), len(side.values) - 1)]
        for side, passed in zip((negatives, positives), wanted[:, 0], strict=True)
    ]
    # In a sketch, the row that holds the threshold falls to one side as a whole.
    slack = (0.002 if stats.error_bound else 1e-9) * float(counts.total)
    for cut in (usual, *lowest):
        if cut is not None and np.isfinite(cut):
            found = at_thresholds(positives, negatives, np.array([cut])).matrix[0]
            if np.allclose(found, wanted, rtol=0, atol=slack):
                return float(cut)
    return None


def _count_below(side: Scores, weight: float) -> int:
    """How many of the lowest scores have this weight together."""
    if side.weights is None:
        return round(weight)
    return int(side.weights.cumsum().searchsorted(weight * (1 + 1e-9), side="right"))


def _true_positive_rates(table: ScoreTable) -> Floats:
    """A search for each point, not a pass over the table. At a vertical rise, its top."""
    passed = table.negatives * (1 - FPRS - _ROUNDING)  # the negatives' weight below the cut
    # The cut falls above this row's score, or among the negatives that tie with it.
    row = (table.below.searchsorted(passed) - 1).clip(0)
    beyond, tied = passed - table.below[row], table.tied[row]
    missed = np.divide(beyond, tied, out=(beyond > 0).astype(float), where=tied > 0).clip(0, 1)
    found = table.tp[row] - missed * table.positives[row]
    return np.asarray(found / table.support).round(9).clip(0, 1)
