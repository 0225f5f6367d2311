"""One class against one other."""

from functools import lru_cache

import numpy as np

from monitor.outputs.snapshot.window import (
    MOST_CLASSES,
    EvaluatedWindow,
    listed,
    stored_roc,
)
from monitor.stats import curves
from monitor.stats.curves import Roc
from monitor.stats.sample import Sample
from monitor.stats.scores import Scores, ScoreTable
from monitor.stats.snapshot import (
    ClassPair,
    PairsSection,
)
from monitor.stats.sufficient import SufficientStats


class PairCurves:
    """Only for pairs whose AUC is defined: these curves need every event's whole row of scores,
    as that AUC does."""

    def __init__(self, stats: SufficientStats) -> None:
        assert isinstance(stats.scored, Sample)
        self._sample, label = stats.scored, stats.scored.label
        starts = np.bincount(label, minlength=stats.classes).cumsum()[:-1]
        self._events = np.split(label.argsort(kind="stable"), starts)
        self._scores = lru_cache(2)(self._sorted)

    def roc(self, own: int, other: int, most: int | None = None) -> Roc:
        """How well the score of `own` tells its events from those of `other`. With `most`, of an
        even sample of so many of each."""
        sides = self._scores(own, own, most), self._scores(own, other, most)
        return curves.roc(ScoreTable.of(*sides))

    def _sorted(self, column: int, code: int, most: int | None) -> Scores:
        sample, events = self._sample, self._events[code]
        if most and sample.weight is None:
            events = events[:: -(-len(events) // most)]
        weights = None if sample.weight is None else sample.weight.take(events)
        return Scores.sort(sample.column(column).take(events), weights)


_WORST_PAIRS = 5
_POINTS = 100
# For the mean curve of all pairs, whose noise is then under a pixel. Its AUC is exact anyway.
_SAMPLED, _FEWEST_SAMPLED = 1_000_000, 5000  # events: in all, and of a class


def pairs(window: EvaluatedWindow) -> PairsSection | None:
    """Each direction's AUC, and the curves of the worst pairs and of the mean over all pairs."""
    if window.stats.classes < 3:  # the one pair's curves are the one-vs-rest ones
        return None
    auc = window.stats.pairs.auc
    both = (auc + auc.T) / 2
    first, second = np.nonzero(np.triu(~np.isnan(both)))
    if not len(first):
        return None
    worst = np.argsort(both[first, second], kind="stable")[:_WORST_PAIRS]
    of_pairs = PairCurves(window.stats)
    macro = None
    if len(np.union1d(first, second)) <= MOST_CLASSES:  # the work grows with their square
        directions = np.argwhere(~np.isnan(both)).tolist()
        most = max(_SAMPLED // len(directions), _FEWEST_SAMPLED)
        macro = stored_roc(curves.mean_roc(of_pairs.roc(a, b, most) for a, b in directions))
    return {
        "count": len(first),
        "classes": [window.names[code] for code in window.ranked],
        "auc": listed(auc[np.ix_(window.ranked, window.ranked)]),
        "macro": macro,
        "worst": [_pair(window, of_pairs, first[place], second[place]) for place in worst],
    }


def _pair(window: EvaluatedWindow, of_pairs: PairCurves, first: int, second: int) -> ClassPair:
    there, back = of_pairs.roc(first, second), of_pairs.roc(second, first)
    aucs = window.stats.pairs.auc[[first, second], [second, first]].tolist()
    return {
        "classes": [window.names[first], window.names[second]],
        "directions": [
            {"auc": auc, **stored_roc(curve, _POINTS)}
            for auc, curve in zip(aucs, (there, back), strict=True)
        ],
        "mean": {"auc": sum(aucs) / 2, **stored_roc(curves.mean_roc([there, back]), _POINTS)},
    }
