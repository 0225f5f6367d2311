"""A window's values that have an interval, side by side, so that all are widened at once."""

import math
from collections.abc import Iterator, Sequence
from typing import cast

import numpy as np

from monitor.arrays import Floats, PerWindow
from monitor.lazy import cached_property
from monitor.stats.binned import BinnedCounts
from monitor.stats.catalog import Metric
from monitor.stats.dependence import NO_EFFECT, DesignEffect, Fluctuations, Spread, widened
from monitor.stats.intervals import Bounds
from monitor.stats.parts import PartCounts, PartedScores
from monitor.stats.result import Interval
from monitor.stats.sufficient import StackedStats, SufficientStats
from monitor.stats.target_metrics import AtTarget, choices


class BoundedMetrics:
    """The last axis of every array runs over `keys`. A share is a value whose metric's range is
    moved to 0 to 1."""

    def __init__(self, metrics: Sequence[Metric], stats: SufficientStats) -> None:
        self.stats = stats
        self._metrics = [metric for metric in metrics if metric.interval]
        self.keys: list[tuple[str, int | None]] = []  # a metric, and a class or None
        ranges = []
        for metric in self._metrics:
            codes = [None, *range(stats.classes if metric.class_interval else 0)]
            self.keys += [(metric.name, code) for code in codes]
            ranges += [metric.range] * len(codes)
        self._least, most = np.reshape(ranges, (-1, 2)).T
        self._width = most - self._least

    def shares(self, windows: SufficientStats | StackedStats) -> Floats:
        stats, columns = cast(SufficientStats, windows), []
        for metric in self._metrics:
            columns.append(np.asarray(metric.value(stats))[..., None])
            if metric.class_interval and metric.per_class:
                columns.append(metric.per_class(stats))
        return np.asarray((np.concatenate(columns, axis=-1) - self._least) / self._width)

    @property
    def is_ranked(self) -> bool:
        """Whether some of them need scores."""
        return ("roc_auc", None) in self.keys

    def binned_shares(self, windows: BinnedCounts) -> Floats:
        return self.shares(PartCounts.of_binned(windows).stats(windows.ranked, self.stats))

    @cached_property
    def own_shares(self) -> Floats:
        return self.shares(self.stats)

    @cached_property
    def own_bounds(self) -> Bounds:
        """Of `own_shares`, if the events are independent."""
        low, high, se = self._independent
        return Bounds(*np.array([low - self._least, high - self._least, se]) / self._width)

    def design_effect(
        self, within: Fluctuations | None, between: Spread | None, events: PerWindow
    ) -> DesignEffect:
        """By the window's parts or by earlier windows, whichever gives the wider interval."""
        effect = NO_EFFECT
        if within:  # which has the keys first
            factor, freedom = within.effect(self.own_bounds.se.T**2)
            effect = DesignEffect(factor.T, freedom.T)
        if between:
            return between.effect(self.own_shares, self.own_bounds, events).or_wider(effect)
        return effect

    def intervals(self, effect: DesignEffect) -> Iterator[Interval | None]:
        """Of each key, window after window."""
        ends, factors = self._independent, np.zeros(self._independent.shape[1:])
        if (is_wider := effect.widening > 1).any():
            wider = np.array(widened(self.own_shares, self.own_bounds, effect)) * self._width
            wider[:2] += self._least
            ends, factors = np.where(is_wider, wider, ends), is_wider * effect.factor
        for low, high, se, factor in zip(
            *ends.reshape(3, -1).tolist(), factors.ravel().tolist(), strict=True
        ):
            interval: Interval = {"low": low, "high": high, "se": se}
            if factor:
                interval["design_effect"] = factor
            yield interval if math.isfinite(low + high + se) else None

    @cached_property
    def _independent(self) -> Floats:
        """The low ends, the high ends and the standard errors."""
        shape = 3, *self.stats.support.shape[:-1]
        columns = [
            np.reshape(bounds(self.stats), (*shape, -1))
            for metric in self._metrics
            for bounds in (metric.interval, metric.class_interval)
            if bounds
        ]
        return np.concatenate([np.empty((*shape, 0)), *columns], axis=-1)


class BoundedAtTargets(BoundedMetrics):
    """Of metrics at a chosen threshold. They lie in a tail of the scores, which the counts that
    serve the others are too coarse for."""

    @property
    def is_ranked(self) -> bool:
        return True

    def binned_shares(self, windows: BinnedCounts) -> Floats:
        if not windows.ranked:  # the classes are too many
            return np.full((len(windows), len(self.keys)), np.nan)
        bins = np.zeros((len(windows), self.stats.classes, *windows.bins.shape[2:]))
        bins[:, windows.ranked] = windows.bins
        for code in filter(self.stats.is_mirrored, range(self.stats.classes)):
            bins[:, code] = bins[:, 1 - code, ::-1, ::-1]
        return self._by_key([own.of_bins(bins) for own in self._own], bins[:, :, 1].sum(axis=-1))

    def fluctuations(self, parts: PartedScores) -> Fluctuations:
        errors = [self._errors(own, parts) for own in self._own]
        return Fluctuations.of(self._by_key(errors, self.stats.scored_support).T, parts.cut.events)

    def _errors(self, own: AtTarget, parts: PartedScores) -> Floats:
        """The sums of the influence values, by part and class."""
        stats, events = self.stats, parts.cut.events
        errors = np.full((len(events), stats.classes), np.nan)
        both = zip(choices(own.target, stats), stats.once(own.linearised), strict=True)
        for code, (choice, linear) in enumerate(both):
            if choice and linear:
                matrices = parts.matrices(code, choice.boundary, stats.is_mirrored(code))
                errors[:, code] = (matrices * linear.influence).sum(axis=(1, 2))
        # They add up to 0, but for ties and rounded scores.
        return np.asarray(errors - np.outer(events / events.sum(), errors.sum(axis=0)))

    def _by_key(self, by_class: list[Floats], support: Floats) -> Floats:
        """From a value for each class of each metric."""
        columns = []
        for own, values in zip(self._own, by_class, strict=True):
            columns += [own.headline(values, support, self.stats.positive)[:, None], values]
        return np.asarray(np.concatenate(columns, axis=1) / self._width)

    @property
    def _own(self) -> list[AtTarget]:
        return [metric.at_target for metric in self._metrics if metric.at_target]


def bounded_metrics(metrics: Sequence[Metric], stats: SufficientStats) -> Iterator[BoundedMetrics]:
    """In groups that are widened together."""
    yield BoundedMetrics([metric for metric in metrics if not metric.at_target], stats)
    if at_targets := [metric for metric in metrics if metric.at_target]:
        yield BoundedAtTargets(at_targets, stats)
