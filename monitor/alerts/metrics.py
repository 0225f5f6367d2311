"""The numbers that are watched, and how much of their noise is due to sampling."""

from statistics import NormalDist
from typing import ClassVar, NamedTuple, Self

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from monitor.alerts.confirming import CONFIRMING, LIKELIHOOD, LOOSE, PERCENTILE, UsualScores
from monitor.arrays import Array, Bools, Floats, ratio
from monitor.lazy import cached_property
from monitor.stats.binned import BinnedCounts

ALL_CLASSES = -1

probit = np.vectorize(NormalDist().inv_cdf, otypes=[float])


class Key(NamedTuple):
    metric: str
    code: int  # of the class, or ALL_CLASSES


class WatchedMetrics(Struct, frozen=True, dict=True):
    """Every answer has a row for each window and a column for each of `keys`.

    Each metric is a sum of means, so under independence its cumulants add up: a mean of n events
    with central moments m2 and m3 has the variance m2 / n and the third cumulant m3 / n^2.
    """

    usual: BinnedCounts  # one row

    score_checks: ClassVar[tuple[str, ...]] = ("roc_auc", *CONFIRMING)  # a threshold plays no part
    _weights: ClassVar = {
        "roc_auc": 0.4,
        "balanced_accuracy": 0.15,
        "recall": 0.15,
        LIKELIHOOD: 0.2,
        PERCENTILE: 0.1,
    }

    @cached_property
    def keys(self) -> list[Key]:
        return [
            *(Key("roc_auc", code) for code in self.usual.ranked),
            Key("balanced_accuracy", ALL_CLASSES),
            *(Key("recall", code) for code in range(len(self._recalls))),
            *(Key(name, code) for name in CONFIRMING for code in self.usual.ranked),
        ]

    def columns(self, metric: str) -> Bools:
        return np.asarray(self._names == metric)

    @cached_property
    def confirming(self) -> Bools:
        return np.array([key.metric in CONFIRMING for key in self.keys])

    @cached_property
    def classes(self) -> int:
        """How many have events."""
        return int(np.count_nonzero(self.usual.support))

    @cached_property
    def chance(self) -> Floats:
        """What guessing gives."""
        by_metric = {"roc_auc": 0.5, "balanced_accuracy": 1 / max(self.classes, 1)}
        return np.array([by_metric.get(key.metric, 0.0) for key in self.keys])

    @cached_property
    def shares(self) -> Floats:
        """Of the false alarms. The classes split their metric's share."""
        names = [key.metric for key in self.keys]
        return np.array([self._weights[name] / names.count(name) for name in names])

    @property
    def young_swing(self) -> Floats:
        """What a young history is taken to have, on the probit scale."""
        return np.where(self.columns(LIKELIHOOD), 0.05, 0.15)

    @property
    def of_scores(self) -> Bools:
        return np.array([key.metric in self.score_checks for key in self.keys])

    def within_a_day(self, reach: Floats) -> Floats:
        """How far windows of hours may swing, where their past says `reach`. As angles."""
        return reach

    def without_predictions(self) -> Self:
        return replace(self, usual=self.usual.without_predictions(np.array([0])))

    def drops(self, level: Floats, drop: float) -> Floats:
        """What the setting is in each metric's own units."""
        drops = np.full(len(self.keys), drop)
        if self.classes == 2:  # a recall is half of the balanced accuracy
            drops[self.columns("recall")] *= 2
        # Normal scores that sink enough to cost an AUC the drop have this mean percentile. Less
        # is asked of it, since the AUC must have fallen as well.
        auc = np.nan_to_num(level[self.columns("roc_auc")], nan=0.5).clip(0.5, 0.999)
        sunk = np.vectorize(NormalDist().cdf, otypes=[float])(probit(auc) - probit(auc - drop / 4))
        drops[self.columns(PERCENTILE)] = (sunk - 0.5) * 4 * 0.4
        # The same, where a share of the scores come loose from their labels.
        drops[self.columns(LIKELIHOOD)] = LOOSE * drop / np.maximum(auc - 0.5, drop) * 0.4
        return drops

    def values(self, windows: BinnedCounts) -> Floats:
        recalls = windows.recall()[:, : len(self._recalls)]
        recalls[:, np.isnan(self._recalls)] = np.nan
        present = ~np.isnan(recalls)
        # An absent class counts with its usual recall, so that a change of mix is no fall.
        balanced = np.nansum(np.where(present, recalls, self._recalls), axis=1) / self._recalled
        balanced[present.sum(axis=1) < 2] = np.nan
        return np.column_stack(
            [windows.roc_auc(), balanced, recalls, *self._scores.values(windows)]
        )

    def cumulants(self, windows: BinnedCounts) -> tuple[Floats, Floats]:
        """The second and the third, were the events independent and as usual."""
        sums = windows.events, windows.support, windows.squares
        known = slice(len(self._recalls))
        events, support, squares = (each[:, known] for each in sums)
        by_class = inverse_sizes(events, support, squares, windows.margins[1][:, known])
        sides = windows.bins.sum(axis=-1)
        by_side = inverse_sizes(*[*map(windows.by_side, sums), sides])
        mix = ratio(sides, sides.sum(axis=-1, keepdims=True), 0.0)
        p = self._recalls
        recall_moments = p * (1 - p), p * (1 - p) * (1 - 2 * p)
        cumulants = []
        for order, uniform_moment in enumerate((1 / 12, 0.0)):
            auc = (self._placement_moments[order] * by_side[order]).sum(axis=-1)
            recalls = recall_moments[order] * by_class[order]
            balanced = np.nansum(recalls, axis=1) / self._recalled ** (order + 2)
            percentiles = uniform_moment * by_side[order][..., 1]
            likelihood = self._scores.moments[order] * mix ** (order + 2) * by_side[order]
            cumulants.append(
                np.column_stack([auc, balanced, recalls, percentiles, likelihood.sum(axis=-1)])
            )
        return cumulants[0], cumulants[1]

    def events(self, counts: BinnedCounts) -> Floats:
        """How many events of one row each metric rests on: not all have a score or a prediction."""
        weight, events = counts.support.sum(), counts.events.sum()
        scored = ratio(counts.bins[0].sum(axis=(1, 2)), weight, 0.0)
        predicted = np.full(1 + len(self._recalls), ratio(counts.margins[1].sum(), weight, 0.0))
        return np.asarray(events * np.concatenate([scored, predicted, scored, scored]))

    @cached_property
    def _names(self) -> Array:
        return np.array([key.metric for key in self.keys])

    # Both kinds of moments count half an event more that is as wrong as can be (Jeffreys' prior),
    # so that a perfect record does not promise that no error can happen.

    @cached_property
    def _recalls(self) -> Floats:
        events = ratio(self.usual.support**2, self.usual.squares, 0.0)[0]
        return np.asarray((self.usual.recall()[0] * events + 0.5) / (events + 1))

    @cached_property
    def _placement_moments(self) -> list[Floats]:
        usual = self.usual
        auc, events = usual.roc_auc()[..., None], usual.by_side(usual.events)
        shares = ratio(usual.bins, usual.bins.sum(axis=-1, keepdims=True))
        deviations = usual.placements() - auc[..., None]
        return [
            ((shares * deviations**k).sum(axis=-1) * events + (-auc) ** k / 2) / (events + 0.5)
            for k in (2, 3)
        ]

    @cached_property
    def _recalled(self) -> int:
        return max(int(np.count_nonzero(~np.isnan(self._recalls))), 1)

    @cached_property
    def _scores(self) -> UsualScores:
        return UsualScores(self.usual)


def inverse_sizes(
    events: Floats, weight: Floats, squares: Floats, counted: Floats
) -> tuple[Floats, Floats]:
    """1 / n and 1 / n^2 for Kish's (1965) effective size n of the `counted` part of the weight.
    Unequal weights skew a mean further: log-normal ones by just the factor events / n."""
    inverse = ratio(squares, weight * counted, 0.0)
    return inverse, inverse**2 * np.maximum(ratio(squares * events, weight**2, 0.0), 1)
