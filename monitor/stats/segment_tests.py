"""Tests of each segment against the others, by its AUC and by its errors, all at once.

Both tests treat a segment's value v as a proportion of n trials, and set it against the value m
that is expected of a segment like the others. For a binomial, twice the log-likelihood ratio is

    2 n KL(v, m), where KL(v, m) = v ln(v / m) + (1 - v) ln((1 - v) / (1 - m))

If m is right, that is chi-squared with one degree of freedom (Wilks, 1938), so its signed root is
about normal. Unlike the distance in standard errors, it stays honest for a few rare errors.

But m is estimated from all segments, and this one makes up a share f of it. With r for the others'
value, m = f v + (1 - f) r, so v - m = (1 - f) (v - r). The others have n (1 - f) / f trials, so
Var(v - r) = Var(v) / (1 - f), and Var(v - m) = (1 - f) Var(v). Hence

    z = sign(m - v) sqrt(2 n KL(v, m) / (1 - f))

`_of_errors` and `_of_auc` each derive their v, m, n and f, and `_design_effect` allows for events
that are not independent. The parts are standard, and their combination is this project's own:
benchmarks/comparison_simulation.py measures its false alarms.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from monitor.arrays import Floats, ratio
from monitor.stats.calibration import sigmoid
from monitor.stats.dependence import (
    NO_EFFECT,
    PARTS,
    SLOWEST,
    DesignEffect,
    Fluctuations,
    VarianceRatio,
)
from monitor.stats.intervals import effective_size, hanley_mcneil
from monitor.stats.result import FEW_CLASSES, Interval, Result, Weighting

_NEWTON_STEPS = 6
_MOST_SLOPE = 2.0
_RIDGE = 4.0  # holds the slope back until the mixes differ enough to show it
_PRIOR = 0.2  # events, half of them right: no recall is quite 0 or 1


class SegmentTest(NamedTuple):
    value: Floats
    expected: Floats
    z: Floats  # above 0 for worse; NaN where there is nothing to test


def against_the_others(whole: Result, segments: Sequence[Result]) -> Floats:
    """For the values of one field: by test, by the parts of a SegmentTest, by segment."""
    events = np.array([each["events"] for each in segments], dtype=float)
    units = np.array(weighting_of(whole)["units"])
    # Unequal weights make events count for fewer.
    efficiency = min(np.sum(_support(whole) / units) / whole["events"], 1.0)
    outside = max(1 - events.sum() / whole["events"], 0.0)  # events without the field
    with np.errstate(divide="ignore", invalid="ignore"):
        by_rank = _of_auc(whole, segments, events * efficiency, units, outside)
        return np.array([by_rank, _of_errors(whole, segments, events * efficiency, units, outside)])


def _of_errors(
    whole: Result, segments: Sequence[Result], events: Floats, units: Floats, outside: float
) -> SegmentTest:
    """v is the accuracy. Errors are expected class by class, so that more of a hard class is not
    called worse. With the segment's support s[k] and the expected recall r[k] of each class:

        m = sum(s[k] r[k]) / sum(s[k])

    Class k adds s[k] r[k] (1 - r[k]) u[k] to the variance of the TP, where u[k] is the weight that
    counts as one event. So n is sum(s[k]) over the mean of u[k], and f is the mean of the segment's
    share of each class, both means weighted by s[k] r[k] (1 - r[k]).
    """
    counts, tp = _support_and_tp([*segments, whole])
    units = units if counts.shape[1] == len(units) else units.mean(keepdims=True)
    # The model stands in for the events outside all segments. It cannot be the baseline itself:
    # in a count window each segment has its own last events, which the model's do not hold.
    counts[-1], tp[-1] = outside * counts[-1], outside * tp[-1]
    rates, all_counts = _recalls(counts / units, tp / units)[:-1], counts.sum(axis=0)
    counts, tp, total = counts[:-1], tp[:-1], counts[:-1].sum(axis=1)
    value, expected = tp.sum(axis=1) / total, (counts * rates).sum(axis=1) / total
    variance = counts * rates * (1 - rates)
    unit = ratio((variance * units).sum(axis=1), variance.sum(axis=1), units.max())
    size = np.minimum(total / unit, events)
    own_part = (variance * ratio(counts, all_counts, 0.0)).sum(axis=1) / variance.sum(axis=1)
    # A continuity correction of half an event keeps a few errors from looking like more.
    z = _z(np.minimum(value + 0.5 / size, np.maximum(value, expected)), expected, size, own_part)
    effect = _design_effect(segments, "accuracy", value, expected, size, size, outside)
    return SegmentTest(value, expected, effect.z(z))


def _support_and_tp(results: Sequence[Result]) -> tuple[Floats, Floats]:
    """For each result and class. Many classes count as one."""
    classes = range(len(results[0]["classes"]))
    if len(classes) > FEW_CLASSES:
        unit = _support(results[-1]).sum() / results[-1]["events"]
        accuracy = np.array([each["metrics"].get("accuracy") for each in results], dtype=float)
        counts = np.array([each["events"] * unit for each in results]) * ~np.isnan(accuracy)
        return counts[:, None], (counts * np.nan_to_num(accuracy))[:, None]
    zeros = [[0.0] * len(classes)] * len(classes)
    matrices = [each["confusion"] or zeros for each in results]
    counts = np.array([sum(row) for matrix in matrices for row in matrix], dtype=float)
    tp = np.array([matrix[code][code] for matrix in matrices for code in classes], dtype=float)
    return counts.reshape(len(matrices), -1), tp.reshape(len(matrices), -1)


def _recalls(counts: Floats, tp: Floats) -> Floats:
    """Each class's recall to be expected in each segment.

    A model that knows a class to be common in a segment predicts it more readily there: by Bayes'
    rule, a change of prior adds to the log-odds (Saerens, Latinne and Decaestecker, 2002). So

        logit r[segment, k] = intercept[k] + slope * (logit share[segment, k] - logit share[k])

    with one slope for all classes, from 0 to 2 and with a ridge penalty. Real harm lowers all
    recalls, and does not fit it. This logistic regression is solved by Newton's method. The
    intercepts' block of the Hessian is diagonal, so centring the shift in each class removes them
    from the slope's step.
    """
    whole = counts.sum(axis=0)
    usual = (whole + 1) / (whole + 1).sum()
    shares = (counts + 2 * usual) / (counts.sum(axis=1, keepdims=True) + 2)
    shift = np.clip(_logit(shares) - _logit(usual), -6, 6) if len(usual) > 1 else 0 * counts
    intercepts, slope = _logit((tp.sum(axis=0) + _PRIOR / 2) / (whole + _PRIOR)), 0.0
    for _ in range(_NEWTON_STEPS):
        rates = sigmoid(intercepts + slope * shift)
        residual, variance = tp - counts * rates, counts * rates * (1 - rates)
        information = variance.sum(axis=0) + _PRIOR
        centre = (variance * shift).sum(axis=0) / information
        gradient = (residual * (shift - centre)).sum() - _RIDGE * slope
        curvature = (variance * (shift - centre) ** 2).sum() + _RIDGE
        step = np.clip(slope + gradient / curvature, 0, _MOST_SLOPE) - slope
        intercept_step = (residual.sum(axis=0) + _PRIOR * (0.5 - sigmoid(intercepts))) / information
        intercepts = intercepts + np.clip(intercept_step - step * centre, -1, 1)
        slope += step
    return sigmoid(intercepts + slope * shift)


def _logit(shares: Floats) -> Floats:
    return np.log(shares / (1 - shares))


def _of_auc(
    whole: Result, segments: Sequence[Result], events: Floats, units: Floats, outside: float
) -> SegmentTest:
    """v is the AUC. Only for two classes: among more, a class's AUC depends on the others' mix.

    With P positives and N negatives, and c as in `hanley_mcneil`,

        Var(v) = c v (1 - v) / h, where h = 1 / (1/P + 1/N)

    which is that of a proportion of h / c trials. c is raised to what the whole model's DeLong
    variance shows, if that is more. m is the segments' mean weighted by h, so by inverse variance,
    and f is the segment's weight in it. For small segments a heuristic term lowers n:

        1 / n = c / h + (1 - c) / min(P, N)^1.5
    """
    overall = whole["metrics"].get("roc_auc")
    if overall is None or len(units) != 2:
        return SegmentTest(*np.full((3, len(segments)), np.nan))
    value = np.array([each["metrics"].get("roc_auc") for each in segments], dtype=float)
    support = [own["support"] for each in segments for own in each["per_class"].values()]
    sides = np.array(support, dtype=float).reshape(-1, 2) / units
    sides *= np.minimum(events / sides.sum(axis=1), 1)[:, None]
    sides *= np.array([[1 - e.get("unscored", 0) / max(e["events"], 1)] for e in segments])
    harmonic = np.where(np.isnan(value), 0, sides.prod(axis=1) / sides.sum(axis=1))
    # Not the model's own AUC: that also counts pairs across segments, which are easier where
    # the segments differ in their class mix.
    shares = harmonic / harmonic.sum()
    expected = outside * overall + (1 - outside) * np.nansum(shares * value)
    relative = float(hanley_mcneil(expected))
    if (variance := weighting_of(whole)["roc_auc_variance"]) and 0 < overall < 1:
        most = overall * (1 - overall) * (units / _support(whole)).sum()
        relative = max(relative, min(variance / most, 1))
    # With few events on a side, one confident mistake must not count for more than itself.
    size = 1 / (relative / harmonic + (1 - relative) / np.maximum(sides.min(axis=1), 1) ** 1.5)
    z = _z(value, expected, size, shares * (1 - outside))
    effect = _design_effect(segments, "roc_auc", value, expected, size, harmonic, outside)
    return SegmentTest(value, np.full(len(value), expected), effect.z(z))


def _design_effect(
    segments: Sequence[Result],
    metric: str,
    value: Floats,
    expected: Floats,
    size: Floats,
    weights: Floats,
    outside: float,
) -> DesignEffect:
    """Of v - m, whose fluctuations are the segment's less the mean of all segments', by `weights`:
    a day that is bad for all is no evidence against any, and takes none away. Nothing is known of
    the events `outside` the segments, so independence implies (1 - f - f * outside) Var(v).

    A segment has few fluctuations, and a small one may be a single burst, which shows in none. So
    its variance ratio is drawn halfway to that of all segments, as in Smyth (2004), and is never
    less. In that, the large segments count by their weight squared: they show the most.
    """
    listed = [each.get("fluctuations", {}).get(metric, []) for each in segments]
    if not any(listed):
        return NO_EFFECT
    own = np.array([each + [0.0] * (PARTS - 1 - len(each)) for each in listed])
    weights = np.nan_to_num(weights)
    shares = (1 - outside) * weights / weights.sum()
    spread = np.maximum(value * (1 - value), expected * (1 - expected))
    variance = spread / size * (1 - shares * (1 + outside))
    freedom = np.array(list(map(len, listed))) * (variance > 1e-18)
    contrasts = Fluctuations(own, freedom).less(Fluctuations(shares @ own, freedom))

    def moderated(each: VarianceRatio) -> VarianceRatio:
        values, counted = np.where(freedom > 0, each.value, 0), weights * each.freedom
        pooled = ratio((counted * weights) @ values, counted @ weights)
        # The contrasts add up to nothing, so one segment's worth of them is no news.
        others = max(effective_size(counted.sum(), counted @ counted) - 1, 0)
        borrowed = min(others, 1) * each.freedom.max()
        both = ratio(borrowed * pooled + each.freedom * values, borrowed + each.freedom)
        return VarianceRatio(np.fmax(both, pooled), np.maximum(borrowed + each.freedom, 2))

    slowest, every = contrasts.ratio(variance, SLOWEST), contrasts.ratio(variance)
    return DesignEffect.of(moderated(slowest), moderated(every))


def _z(value: Floats, expected: Floats, size: Floats, own_part: Floats) -> Floats:
    """The module's z, from v, m, n and f."""
    share, mean = np.clip(value, 1e-12, 1 - 1e-12), np.clip(expected, 1e-12, 1 - 1e-12)
    divergence = share * np.log(share / mean) + (1 - share) * np.log((1 - share) / (1 - mean))
    others = np.where(own_part < 1 - 1e-9, 1 - own_part, np.inf)
    return np.asarray(np.sign(mean - share) * np.sqrt(2 * size * divergence.clip(0) / others))


def _support(result: Result) -> Floats:
    return np.array([own["support"] or 0 for own in result["per_class"].values()], dtype=float)


def weighting_of(whole: Result) -> Weighting:
    if "weighting" in whole:
        return whole["weighting"]
    variance = _sampling_variance(own) if (own := whole["intervals"].get("roc_auc")) else None
    return {"units": _units(whole).tolist(), "roc_auc_variance": variance}


def _units(whole: Result) -> Floats:
    """For each class, the weight u that counts as one event: sum(w^2) / sum(w), after Kish (1965).

    Results do not hold it, but the interval of a recall r has se^2 = r (1 - r) u / support.
    """
    support = _support(whole)
    units = np.full(len(support), support.sum() / whole["events"] or 1.0)
    for code, (name, own) in enumerate(whole["per_class"].items()):
        interval = whole["per_class_intervals"].get(name, {}).get("recall")
        recall = own.get("recall")
        if interval and recall and recall < 1:
            units[code] = support[code] * _sampling_variance(interval) / (recall * (1 - recall))
    return units


def _sampling_variance(interval: Interval) -> float:
    """What independent events would give."""
    return interval["se"] ** 2 / interval.get("design_effect", 1.0)
