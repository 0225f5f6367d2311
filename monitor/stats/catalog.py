"""Every metric, declared once. Results, Prometheus, the docs and the tests all read this list."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np
from msgspec import Struct
from msgspec.structs import replace
from numpy.typing import ArrayLike

from monitor.arrays import Floats, ratio
from monitor.stats import calibration, confusion, intervals, pairs, ranking, target_metrics, top_k
from monitor.stats.confusion import Confusion
from monitor.stats.headlines import FEWEST_CLASSES, share_in_name
from monitor.stats.intervals import Bounds
from monitor.stats.ranking import Summary
from monitor.stats.rates import PRECISION, RECALL, Costs
from monitor.stats.sufficient import SufficientStats
from monitor.stats.target_metrics import AtTarget
from monitor.stats.targets import AtFpr, AtTop, LeastCost, Target

Value = Callable[[SufficientStats], ArrayLike]
PerClass = Callable[[SufficientStats], Floats]
Interval = Callable[[SufficientStats], Bounds]


class Metric(Struct, frozen=True):
    name: str
    help: str
    value: Value
    per_class: PerClass | None = None
    interval: Interval | None = None
    class_interval: Interval | None = None
    range: tuple[float, float] = (0.0, 1.0)
    higher_is_better: bool | None = True  # None for a threshold
    family: str | None = None  # a name in --metrics that brings this metric along
    stackable: bool = False  # whether StackedStats are enough for it: many windows then go at once
    additive: bool = False  # whether it is made of sums over the events, and needs no sorting
    asked: bool = False  # by a setting of its own, and then whatever --metrics says
    at_target: AtTarget | None = None  # where its threshold is chosen from the window

    @property
    def is_loss(self) -> bool:
        return self.higher_is_better is False

    def is_worse(self, value: float, limit: float) -> bool:
        return value > limit if self.is_loss else value < limit


def catalog(betas: Sequence[float]) -> Iterator[Metric]:
    *averaged, micro = _of_ranking("roc_auc", "ROC AUC", ranking.roc_auc)
    yield from (replace(metric, stackable=True) for metric in averaged)
    yield micro
    yield Metric("roc_auc_ovo", "ROC AUC, one-vs-one (Hand and Till)", lambda s: pairs.ovo(s.pairs))
    yield Metric(
        "roc_auc_ovo_weighted",
        "ROC AUC, one-vs-one, with each pair weighted by its support",
        lambda s: pairs.ovo(s.pairs, by_support=True),
    )
    yield from (replace(metric, stackable=True) for metric in _of_confusion(betas))
    yield from _of_ranking("average_precision", "Average precision", ranking.average_precision)
    yield _headline("ks", "Kolmogorov-Smirnov distance", _from_scores(ranking.ks))
    yield _of_calibration("log_loss", "Log loss", lambda s, _: calibration.log_loss(s), np.inf)
    yield _of_calibration("brier", "Brier score", calibration.brier, 2)
    yield _of_calibration("ece", "Expected calibration error", lambda s, _: calibration.ece(s), 1)
    yield from _of_best("mcc", "MCC", ranking.best_mcc)
    yield from _of_best("f1", "F1", ranking.best_f1)
    yield from map(_of_top, top_k.KS)
    yield Metric(
        "confidence_auc",
        "ROC AUC of the highest score against the prediction being right",
        _confidence_auc,
    )


def asked_for(
    at_fpr: Sequence[float] = (),
    at_top: Sequence[float] = (),
    cost: tuple[float, float] | None = None,
) -> Iterator[Metric]:
    """The metrics of `--at-fpr`, `--at-top` and `--cost`.

    >>> [metric.name for metric in asked_for(at_fpr=[0.01])]
    ['recall_at_fpr_0_01', 'threshold_at_fpr_0_01']
    """
    for share in at_fpr:
        at, fpr = f"at_fpr_{share_in_name(share)}", AtFpr(share)
        help = f"The highest recall of any threshold whose FPR is at most {share:g}"
        yield _at_target(f"recall_{at}", help, AtTarget(RECALL, fpr))
        yield _threshold(f"threshold_{at}", f"The highest threshold that gives recall_{at}", fpr)
    for share in at_top:
        at, top = f"at_top_{share_in_name(share)}", AtTop(share)
        among = f"the top {share * 100:g}% of scores"
        yield _at_target(f"precision_{at}", f"Precision in {among}", AtTarget(PRECISION, top))
        yield _at_target(f"recall_{at}", f"Recall in {among}", AtTarget(RECALL, top))
        yield _threshold(f"threshold_{at}", f"The lowest of {among}", top)
    if cost:
        yield from _of_costs(Costs(*cost))


def _at_target(name: str, help: str, own: AtTarget) -> Metric:
    return Metric(
        name,
        help,
        own.value,
        _once(own.values),
        own.interval,
        lambda s: s.once(own.class_interval),
        range=(0, own.metric.highest),
        at_target=own,
    )


def _threshold(name: str, help: str, target: Target) -> Metric:
    per_class = _once(lambda s: _finite(target_metrics.thresholds(target, s)))
    metric = _of_positive(name, help, per_class)
    return replace(metric, range=(-np.inf, np.inf), higher_is_better=None)


def _of_costs(costs: Costs) -> Iterator[Metric]:
    help = (
        f"Mean cost of an event, at {costs.fp:g} a false positive and {costs.fn:g} a false negative"
    )
    of_classes = partial(target_metrics.cost_interval, costs)
    yield replace(
        _of_positive("cost", help, _once(partial(target_metrics.cost, costs))),
        interval=lambda s: target_metrics.of_positive(s.once(of_classes), s),
        class_interval=lambda s: s.once(of_classes),
        range=(0, max(costs)),
        higher_is_better=False,
        stackable=True,
    )
    least = LeastCost(costs)
    best = _at_target("best_cost", "The least cost of any threshold", AtTarget(costs.mean, least))
    yield replace(best, higher_is_better=False)
    yield _threshold("best_threshold_cost", "The lowest threshold that gives the least cost", least)


def _of_confusion(betas: Sequence[float]) -> Iterator[Metric]:
    yield Metric(
        "mcc",
        "Matthews correlation coefficient",
        _from_confusion(confusion.mcc),
        _from_confusion(confusion.class_mcc),
        interval=lambda s: intervals.mcc(s.confusion),
        range=(-1, 1),
    )
    yield from _of_counts("f1", "F1", confusion.fbeta, (intervals.f1, intervals.macro_f1))
    for beta in betas:
        name = f"fbeta_{beta:g}".replace(".", "_")
        score = partial(confusion.fbeta, beta=beta)
        for metric in _of_counts(name, f"F-beta with beta {beta:g}", score):
            yield replace(metric, family="fbeta") if metric.family else metric
    yield from _of_counts(
        "precision",
        "Precision",
        confusion.precision,
        (intervals.precision, intervals.macro_precision),
    )
    yield from _of_counts(
        "recall", "Recall", confusion.recall, (intervals.recall, intervals.macro_recall)
    )
    yield _headline("specificity", "Specificity", _from_confusion(confusion.specificity))
    yield Metric(
        "accuracy",
        "Share of events predicted right",
        _from_confusion(confusion.accuracy),
        interval=lambda s: intervals.accuracy(s.confusion),
    )
    yield Metric(  # Brodersen, Ong, Stephan and Buhmann (2010)
        "balanced_accuracy",
        "Mean recall of the true classes",
        lambda s: _mean(confusion.recall(s.confusion)),
    )
    yield Metric("kappa", "Cohen's kappa", _from_confusion(confusion.kappa), range=(-1, 1))


def _from_confusion(function: Callable[[Confusion], Floats]) -> PerClass:
    return _once(lambda stats: function(stats.confusion))


def _from_scores(summary: Summary) -> PerClass:
    return _once(lambda stats: stats.by_class(summary))


def _undefined(stats: SufficientStats) -> Floats:
    return np.full(stats.support.shape[:-1], np.nan)


def _once(compute: PerClass) -> PerClass:
    return lambda stats: stats.once(compute)


def _headline(name: str, title: str, per_class: PerClass, macro: Value | None = None) -> Metric:
    def value(stats: SufficientStats) -> ArrayLike:
        if stats.positive is not None:
            return per_class(stats)[..., stats.positive]
        return macro(stats) if macro else _mean(per_class(stats))

    help = f"{title}: the positive class's where there is one, else the macro average"
    return Metric(name, help, value, per_class, family=name)


def _of_positive(name: str, help: str, per_class: PerClass) -> Metric:
    """Without a positive class, it has only its values per class."""
    metric = _headline(name, help, per_class, _undefined)
    return replace(metric, help=help)


def _family(
    name: str,
    title: str,
    per_class: PerClass,
    averages: tuple[Value, Value, Value],
    bounds: tuple[Interval, Interval] | None,
) -> Iterator[Metric]:
    """A per-class metric, with its macro, weighted and micro average."""
    macro, weighted, micro = averages
    headline = _headline(name, title, per_class, macro)
    if bounds:
        of_classes, of_macro = bounds

        def interval(stats: SufficientStats) -> Bounds:
            if stats.positive is None:
                return of_macro(stats)
            return Bounds(*(ends[..., stats.positive] for ends in stats.once(of_classes)))

        headline = replace(headline, interval=interval, class_interval=lambda s: s.once(of_classes))
    yield headline
    yield Metric(f"{name}_macro", f"{title}, mean over classes", macro, family=name)
    yield Metric(f"{name}_weighted", f"{title}, mean weighted by support", weighted, family=name)
    yield Metric(f"{name}_micro", f"{title}, all classes pooled", micro)


def _of_counts(
    name: str,
    title: str,
    function: Callable[[Confusion], Floats],
    bounds: tuple[Callable[[Confusion], Bounds], Callable[[Confusion], Bounds]] | None = None,
) -> Iterator[Metric]:
    per_class = _from_confusion(function)
    averages: tuple[Value, Value, Value] = (
        lambda s: confusion.macro(s.confusion, per_class(s)),
        lambda s: confusion.weighted(s.confusion, per_class(s)),
        lambda s: confusion.accuracy(s.confusion),  # one class an event: all pool to accuracy
    )
    if bounds is None:
        return _family(name, title, per_class, averages, None)
    of_classes, of_macro = bounds
    both: tuple[Interval, Interval] = (
        lambda s: of_classes(s.confusion),
        lambda s: of_macro(s.confusion),
    )
    return _family(name, title, per_class, averages, both)


def _of_ranking(name: str, title: str, function: Summary) -> Iterator[Metric]:
    is_auc = function is ranking.roc_auc
    per_class: PerClass = (lambda s: s.auc) if is_auc else _from_scores(function)
    averages: tuple[Value, Value, Value] = (
        lambda s: _mean(per_class(s)),
        lambda s: _mean(per_class(s), s.scored_support),
        lambda s: s.pooled(function),
    )
    bounds = (lambda s: s.auc_bounds, _macro_auc_bounds) if is_auc else None
    return _family(name, title, per_class, averages, bounds)


def _macro_auc_bounds(stats: SufficientStats) -> Bounds:
    return intervals.mean_of(stats.auc, stats.auc_bounds, stats.pairs.shared_variance)


def _of_calibration(
    name: str, help: str, function: Callable[[calibration.Calibration, int], Floats], worst: float
) -> Metric:
    def value(stats: SufficientStats) -> Floats:
        sums = stats.calibration
        return _undefined(stats) if sums is None else function(sums, stats.classes)

    return Metric(name, help, value, range=(0, worst), higher_is_better=False, additive=True)


def _of_best(name: str, title: str, function: Summary) -> Iterator[Metric]:
    best = _from_scores(function)
    help = f"The highest {title} of any threshold"
    yield _of_positive(f"best_{name}", help, lambda s: best(s)[..., 0])
    threshold = _of_positive(
        f"best_threshold_{name}",
        f"The lowest threshold that gives the highest {title}",
        lambda s: _finite(best(s)[..., 1] + s.offsets),
    )
    yield replace(threshold, range=(-np.inf, np.inf), higher_is_better=None)


def _finite(thresholds: Floats) -> Floats:
    """JSON has no infinity, and a class that is left out has no score to cut at."""
    thresholds[np.isinf(thresholds)] = np.nan
    return thresholds


def _of_top(k: int) -> Metric:
    name = f"top_{k}_accuracy"

    def value(stats: SufficientStats) -> ArrayLike:
        if stats.classes < FEWEST_CLASSES[name] or stats.top_k is None:
            return _undefined(stats)
        return np.asarray(top_k.accuracy(stats.top_k, k, stats.scored_support.sum(axis=-1)))

    help = f"Share of events whose class is among the {k} highest scores"
    return Metric(name, help, value, additive=True)


def _confidence_auc(stats: SufficientStats) -> ArrayLike:
    """The chance that a right prediction has a higher top score than a wrong one; a tie counts
    half (Hendrycks and Gimpel, 2017)."""
    if stats.classes < FEWEST_CLASSES["confidence_auc"]:
        return _undefined(stats)
    return np.asarray(stats.of_confidence(ranking.roc_auc))


def _mean(values: Floats, weights: ArrayLike = 1.0) -> Floats:
    """Over the classes for which the value is defined."""
    counted = ~np.isnan(values) * np.asarray(weights)
    return ratio(np.nansum(values * counted, axis=-1), counted.sum(axis=-1))
