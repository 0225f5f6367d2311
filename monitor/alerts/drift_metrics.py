"""The numbers that are watched without labels: how scores and predictions are distributed.

A detector looks for falls, so a number that may move either way is watched as 1 - itself too.
"""

from typing import ClassVar, NamedTuple, Self

import numpy as np

from monitor.alerts.metrics import ALL_CLASSES, Key, WatchedMetrics, inverse_sizes
from monitor.arrays import Floats, Ints, ratio
from monitor.lazy import cached_property
from monitor.stats.binned import BinnedCounts
from monitor.stats.result import FEW_CLASSES

_OF_SCORES = ("lower", "higher", "narrower", "wider", "collapsed", "unscored")
_OF_CLASSES = ("rarer", "commoner")
CONCENTRATED = "concentrated"
_DROPS = 2.5  # times the alerts' own: 0.1, which normal scores reach by moving 0.36 deviations
_IN_A_STORM, _BUNCHED = 1.6, 0.65  # the latter takes a variety of 0.96 to 0.43
_OF_A_RARE_CLASS, _RAREST = 5, 0.001  # so half of its share counts as the drop


class _Means(NamedTuple):
    """Some metrics, each the mean over events of a value that depends on the event's cell."""

    usual: Floats  # the weight in each cell
    values: Floats  # [metric, cell]

    def moments(self, events: float) -> list[Floats]:
        """The second and third, with half an event more at 0, as the alerts' own have."""
        shares = ratio(self.usual, self.usual.sum())
        mean = self.values @ shares
        deviations = self.values - mean[:, None]
        return [
            (deviations**k @ shares * events + (-mean) ** k / 2) / (events + 0.5) for k in (2, 3)
        ]


class DriftMetrics(WatchedMetrics, frozen=True):
    """Of counts in which every event has the label 0, and all windows have the usual bins.

    With u for a score's percentile among the usual ones, and s for the bins' shares:

        lower, higher    mean(u), Wilcoxon's statistic (1945)
        narrower, wider  mean(|2u - 1|), as in Ansari and Bradley (1960)
        collapsed        1 - sum(s^2), the chance that two scores differ in bin (Simpson, 1949)
        unscored         the share of events that have a score
        rarer, commoner  a class's share of the predictions
        concentrated     as `collapsed`, by predicted class; for the classes without checks
    """

    score_checks: ClassVar = _OF_SCORES
    _weights: ClassVar = dict.fromkeys((*_OF_SCORES, *_OF_CLASSES, CONCENTRATED), 1 / 8)

    @cached_property
    def keys(self) -> list[Key]:
        return [
            *(Key(name, ALL_CLASSES) for name in _OF_SCORES),
            *(Key(name, code) for name in _OF_CLASSES for code in self._codes.tolist()),
            *[Key(CONCENTRATED, ALL_CLASSES)] * self._has_many,
        ]

    @property
    def young_swing(self) -> Floats:
        """Scores move with the hour and the day far more than their quality does."""
        return np.where(self.columns("collapsed") | self.columns("unscored"), 0.25, 0.5)

    def within_a_day(self, reach: Floats) -> Floats:
        """A storm moves and bunches all scores for some hours, and a history keeps hours for only
        two weeks, so it may have seen none."""
        return np.asarray(np.maximum(_IN_A_STORM * reach, _BUNCHED * self.columns("collapsed")))

    def without_predictions(self) -> Self:
        """Their counts say which classes the columns are of, so they stay."""
        return self

    def drops(self, level: Floats, drop: float) -> Floats:
        rarity = np.fmax(np.minimum(level, 1 - level), _RAREST)
        parts = np.where(self.of_scores, 1, np.fmin(_OF_A_RARE_CLASS * rarity, 1))
        return np.asarray(_DROPS * drop * parts)

    def values(self, windows: BinnedCounts) -> Floats:
        bins, scored, predicted = (
            ratio(each, each.sum(axis=1, keepdims=True)) for each in self._cells(windows)
        )
        of_bins, shares = bins @ self._means[0].values[:-1].T, predicted[:, self._codes]
        of_classes = [shares, 1 - shares, *[_variety(predicted)] * self._has_many]
        return np.column_stack([of_bins, _variety(bins), scored[:, 1], *of_classes])

    def cumulants(self, windows: BinnedCounts) -> tuple[Floats, Floats]:
        sums = windows.events[:, 0], windows.support[:, 0], windows.squares[:, 0]
        sizes = [inverse_sizes(*sums, cells.sum(axis=1)) for cells in self._cells(windows)]
        second, third = (
            np.hstack(
                [np.outer(n[order], m[order]) for n, m in zip(sizes, self._moments, strict=True)]
            )
            for order in range(2)
        )
        return second, third

    def events(self, counts: BinnedCounts) -> Floats:
        weights = [cells.sum() for cells in self._cells(counts)]
        shares = ratio(weights, counts.support.sum(), 0.0)
        return np.repeat(counts.events.sum() * shares, [len(each.values) for each in self._means])

    @cached_property
    def _codes(self) -> Ints:
        """The classes that are predicted most. Of two, one says it all: the rarer."""
        order = np.argsort(-self.usual.margins[2][0], kind="stable")
        return order[1:] if len(order) == 2 else np.sort(order[:FEW_CLASSES])

    @property
    def _has_many(self) -> bool:
        return len(self.usual.margins[2][0]) > FEW_CLASSES

    def _cells(self, windows: BinnedCounts) -> tuple[Floats, Floats, Floats]:
        """The weight by bin, by whether there is a score, and by predicted class."""
        bins = windows.bins[:, 0, 1]
        scored = bins.sum(axis=1)
        unscored = (windows.support[:, 0] - scored).clip(0)
        return bins, np.column_stack([unscored, scored]), windows.margins[2]

    @cached_property
    def _means(self) -> list[_Means]:
        bins, scored, predicted = (cells[0] for cells in self._cells(self.usual))
        shares = ratio(bins, bins.sum())
        percentile = shares.cumsum() - shares / 2
        distance = np.abs(2 * percentile - 1)
        # To first order, an event moves the variety as it would the mean of 1 - 2 s.
        of_bins = percentile, 1 - percentile, distance, 1 - distance, 1 - 2 * shares
        is_class = (self._codes[:, None] == np.arange(len(predicted))).astype(float)
        of_variety = [1 - 2 * ratio(predicted, predicted.sum())] * self._has_many
        return [
            _Means(bins, np.array(of_bins)),
            _Means(scored, np.array([[0.0, 1.0]])),
            _Means(predicted, np.vstack([is_class, 1 - is_class, *of_variety])),
        ]

    @cached_property
    def _moments(self) -> list[list[Floats]]:
        return [means.moments(float(self.usual.events.sum())) for means in self._means]


def _variety(shares: Floats) -> Floats:
    return np.asarray(1 - (shares**2).sum(axis=1))
