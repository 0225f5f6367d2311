"""Metrics at a chosen threshold or with given costs, for each of a window's classes."""

import numpy as np
from msgspec import Struct

from monitor.arrays import Floats, ratio
from monitor.stats import intervals, target_intervals
from monitor.stats.confusion import Confusion
from monitor.stats.intervals import Bounds
from monitor.stats.rates import CellRatio, Costs, matrices_of
from monitor.stats.sufficient import SufficientStats
from monitor.stats.target_intervals import Linearised
from monitor.stats.targets import Candidates, Choice, LeastCost, Target, binned_matrices


class _Choices(Struct, frozen=True):
    """Equal for equal targets, so that a window remembers one result for all their metrics."""

    target: Target

    def __call__(self, stats: SufficientStats) -> list[Choice | None]:
        every = stats.once(Candidates.of_classes)
        return [self.target.choose(own) if own else None for own in every]


def choices(target: Target, stats: SufficientStats) -> list[Choice | None]:
    return stats.once(_Choices(target))


def thresholds(target: Target, stats: SufficientStats) -> Floats:
    found = [own.threshold if own else np.nan for own in choices(target, stats)]
    return np.asarray(found + stats.offsets)


class AtTarget(Struct, frozen=True):
    """A metric at the threshold that a target chooses."""

    metric: CellRatio
    target: Target

    def values(self, stats: SufficientStats) -> Floats:
        chosen = choices(self.target, stats)
        return np.array([self.metric.of(own.matrix) if own else np.nan for own in chosen])

    def of_bins(self, bins: Floats) -> Floats:
        return self.metric.of(binned_matrices(self.target, bins))

    def headline(self, values: Floats, support: Floats, positive: int | None) -> Floats:
        """From the classes' values, on the last axis: the positive class's, else the mean over
        those that have events. Costs are of one class, and have no mean."""
        if positive is not None:
            return values[..., positive]
        counted = (support > 0) & ~np.isnan(values) & (not isinstance(self.target, LeastCost))
        return ratio(np.where(counted, values, 0).sum(axis=-1), counted.sum(axis=-1))

    def value(self, stats: SufficientStats) -> Floats:
        return self.headline(stats.once(self.values), stats.scored_support, stats.positive)

    def class_interval(self, stats: SufficientStats) -> Bounds:
        ends = [own.bounds if own else [np.nan] * 3 for own in stats.once(self.linearised)]
        return Bounds(*np.array(ends).reshape(-1, 3).T)

    def interval(self, stats: SufficientStats) -> Bounds:
        bounds = stats.once(self.class_interval)
        if stats.positive is not None or np.isnan(self.value(stats)):
            return of_positive(bounds, stats)
        values = np.where(stats.scored_support > 0, stats.once(self.values), np.nan)
        return intervals.mean_of(values, bounds, shared_variance=0.0)

    def linearised(self, stats: SufficientStats) -> list[Linearised | None]:
        every, chosen = stats.once(Candidates.of_classes), choices(self.target, stats)
        return [
            self._linearised(own, choice.matrix, weights[:, None]) if own and choice else None
            for own, choice, weights in zip(every, chosen, stats.once(_weights), strict=True)
        ]

    def _linearised(self, own: Candidates, matrix: Floats, weights: Floats) -> Linearised | None:
        if np.isnan(self.metric.of(matrix)):
            return None
        if isinstance(self.target, LeastCost):
            return target_intervals.least_cost(self.target, own, matrix, weights)
        return target_intervals.at_share(self.target, self.metric, own, matrix, weights)


def _weights(stats: SufficientStats) -> Floats:
    """sum(w^2) / sum(w) of each class's negatives and of its positives. They differ widely where
    a log keeps every positive and a sample of the negatives."""
    both = np.array([stats.scored_squares, stats.scored_support], dtype=np.float64)
    totals = both.sum(axis=1, keepdims=True)
    sides = ratio(*np.stack([_rest(both), both], axis=-1))
    return np.where(sides > 0, sides, ratio(*totals))


def _rest(own: Floats) -> Floats:
    return np.asarray(own.sum(axis=-1, keepdims=True) - own)


def cost(costs: Costs, stats: SufficientStats) -> Floats:
    """Of the model's own predictions, with each class as the positive one."""
    return costs.mean.of(_one_vs_rest(stats.confusion))


def cost_interval(costs: Costs, stats: SufficientStats) -> Bounds:
    counts = stats.confusion
    squares = Confusion(counts.squares, counts.squares)
    return target_intervals.mean_cost(costs, _one_vs_rest(counts), _one_vs_rest(squares))


def _one_vs_rest(counts: Confusion) -> Floats:
    tp, actual, predicted = counts.margins
    return matrices_of(tp, predicted - tp, actual, _rest(actual))


def of_positive(bounds: Bounds, stats: SufficientStats) -> Bounds:
    if stats.positive is None:
        return Bounds(*np.full(3, np.nan))
    return Bounds(*(ends[stats.positive] for ends in bounds))
