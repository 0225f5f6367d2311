"""Tests between two models: DeLong's for AUC, and the delta method for a confusion matrix.

Both take the variance of a - b from influence values (see `influence`). On the same events it is
sum((u_a - u_b)^2), which for AUC is the test of DeLong, DeLong and Clarke-Pearson (1988). On
different events it is Var(a) + Var(b). Where events have times, the way that a - b moves over
time may show that variance to be too small (see `dependence`).
"""

import math
from collections.abc import Sequence
from typing import cast

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from monitor.arrays import Floats, Ints
from monitor.stats import curves, influence
from monitor.stats.comparison import Comparison, Difference
from monitor.stats.curves import thin
from monitor.stats.dependence import NO_EFFECT, PARTS, Fluctuations, Noise
from monitor.stats.intervals import Z
from monitor.stats.parts import CountedParts, Cut, cut_by_time
from monitor.stats.ranking import dot
from monitor.stats.result import defined
from monitor.stats.sample import Sample
from monitor.stats.selection import select
from monitor.stats.snapshot import RocCurve
from monitor.stats.sufficient import StackedStats, SufficientStats, has_enough_scores
from monitor.stats.verdict import FEWEST, verdict
from monitor.threads import in_threads


class ModelSample(Struct, frozen=True):
    name: str
    classes: list[str]  # as `stats` numbers them
    stats: SufficientStats
    events: int
    times: Ints | None = None  # of the sample's events, for a paired test
    parts: CountedParts | None = None  # for an unpaired one


def codes_in(names: Sequence[str], others: Sequence[str]) -> Ints:
    """The place of each class among another model's, which may be spelt in another case.

    >>> codes_in(["cat", "dog", "fox"], ["Dog", "cat"]).tolist()
    [1, 0, -1]
    """
    exact = {name: code for code, name in enumerate(others)}
    spare = {name.casefold(): code for name, code in exact.items() if name not in names}
    return np.array([exact.get(name, spare.get(name.casefold(), -1)) for name in names], int)


Shared = dict[str, tuple[int, int]]  # the classes that both models have, with their code in each

_CURVE_POINTS = 200
_ROUNDING = 1e-12
_THREADED = 200_000  # events
_UNKNOWN = Noise(math.nan)
_CATALOG = {metric.name: metric for metric in select().metrics}


def compare_events(
    a: ModelSample, b: ModelSample, paired: bool, with_curves: bool = True
) -> Comparison:
    """With `paired`, the two hold the same events in the same order, with the same weights."""
    codes = enumerate(codes_in(a.classes, b.classes).tolist())
    shared = {a.classes[own]: (own, other) for own, other in codes if other >= 0}
    shared = shared if a.events and b.events else {}
    positives = a.stats.positive, b.stats.positive
    positive = next((name for name, both in shared.items() if both == positives), None)
    ours, theirs = in_threads(lambda side: side.stats.auc, (a, b), a.events > _THREADED)
    ranked = {n: c for n, c in shared.items() if np.isfinite(ours[c[0]] + theirs[c[1]])}
    cut = cut_by_time(a.times) if paired and a.times is not None else None
    noises, of_macro = _paired(a.stats, b.stats, ranked, cut) if paired else _unpaired(a, b, ranked)
    per_class = {
        name: difference(a.stats.auc[own], b.stats.auc[other], noises.get(name, _UNKNOWN))
        for name, (own, other) in shared.items()
    }
    in_a, in_b = ([both[side] for both in ranked.values()] for side in (0, 1))
    macro = difference(_macro(a.stats, in_a), _macro(b.stats, in_b), of_macro)
    counted = {
        name: _of_confusion(name, a, b, positive is not None, paired, cut)
        for name in influence.LINEAR
    }
    comparison: Comparison = {
        "a": a.name,
        "b": b.name,
        "window": "all",
        "paired": paired,
        "events": a.events if paired else a.events + b.events,
        "used": {"a": a.events, "b": b.events},
        "left_out": {"a": 0, "b": 0},
        "positive": positive,
        "enough_events": min(map(_scarcer, (a, b))) >= FEWEST,
        "better": None,
        "verdict": "",
        "notes": [note for side in (a, b) if (note := _unscored(side))],
        "roc_auc": macro.copy() if positive is None else per_class[positive].copy(),
        "roc_auc_macro": macro,
        "mcc": counted["mcc"],
        "f1": counted["f1"],
        "accuracy": counted["accuracy"],
        "per_class": {name: {"roc_auc": auc} for name, auc in per_class.items()},
    }
    comparison["better"], comparison["verdict"] = verdict(comparison)
    drawn = [ranked[positive]] if positive in ranked else list(ranked.values())
    if with_curves and comparison["roc_auc"]["difference"] is not None:
        comparison["curves"] = {
            "a": _curve(a.stats, [own for own, _ in drawn]),
            "b": _curve(b.stats, [other for _, other in drawn]),
        }
    return comparison


def difference(a: float, b: float, noise: Noise) -> Difference:
    """Wald's test: z = (a - b) / se, p = 2 (1 - Phi(|z|)), and the interval a - b ± 1.96 se.
    With a design effect it is Student's, and z is the normal quantile of the same p.

    >>> {name: round(value, 3) for name, value in difference(0.9, 0.8, Noise(0.05**2)).items()}
    {'a': 0.9, 'b': 0.8, 'difference': 0.1, 'low': 0.002, 'high': 0.198, 'z': 2.0, 'p': 0.046}
    """
    gap, se, effect = a - b, math.sqrt(noise.variance), NO_EFFECT
    if se > _ROUNDING:
        effect = noise.effect
        z = float(effect.z(gap / se))
    elif se >= 0 and abs(gap) < _ROUNDING:  # the two rank the events alike
        z = 0.0
    else:  # too few events to vary, which is no proof of anything
        z = se = math.nan
    widening = float(effect.widening)
    test: Difference = {
        "a": defined(a),
        "b": defined(b),
        "difference": defined(gap),
        "low": defined(gap - Z * se * widening),
        "high": defined(gap + Z * se * widening),
        "z": defined(z),
        "p": defined(math.erfc(abs(z) / math.sqrt(2))),
    }
    if widening > 1:
        test["design_effect"] = float(effect.factor)
    return test


def _paired(
    a: SufficientStats, b: SufficientStats, ranked: Shared, cut: Cut | None
) -> tuple[dict[str, Noise], Noise]:
    """Of the difference in each class's AUC, and in their mean."""
    noises, total = dict[str, Noise](), cast(Floats, 0.0)
    for name, (own, other) in ranked.items():
        if not (noises and a.sample.has_binary_score and b.sample.has_binary_score):
            sides, is_large = [(a, own), (b, other)], a.sample.events > _THREADED
            ours, theirs = in_threads(lambda side: influence.on_auc(*side), sides, is_large)
            influences = ours - theirs
            noise = Noise(dot(influences, influences), _over_time(influences, cut))
        noises[name] = noise
        total = total + _part_of_mean(influences)
    return noises, _of_mean(total, noises)


def _over_time(influences: Floats, cut: Cut | None) -> Fluctuations | None:
    return cut and Fluctuations.of(np.bincount(cut.part, influences, PARTS), cut.events)


def _unpaired(a: ModelSample, b: ModelSample, ranked: Shared) -> tuple[dict[str, Noise], Noise]:
    (ours, our_mean), (theirs, their_mean) = (
        _of_aucs(model, {name: codes[side] for name, codes in ranked.items()})
        for side, model in enumerate((a, b))
    )
    return {name: ours[name].less(theirs[name]) for name in ranked}, our_mean.less(their_mean)


def _of_aucs(model: ModelSample, codes: dict[str, int]) -> tuple[dict[str, Noise], Noise]:
    """Of one model's AUC of each class, and of their mean."""
    stats, noises, total = model.stats, dict[str, Noise](), cast(Floats, 0.0)
    moves = model.parts and model.parts.fluctuations(stats, lambda windows: windows.auc)
    # A sketch has no single events, so its classes are taken to vary together: that is
    # exact for a binary score, and otherwise errs on the wide side.
    by_event = isinstance(stats.sample, Sample) and not stats.sample.has_binary_score
    for name, code in codes.items():
        influences = influence.on_auc(stats, code) if by_event else stats.auc_bounds.se[[code]]
        own = moves._replace(values=moves.values[code]) if moves else None
        noises[name] = Noise(dot(influences, influences), own)
        total = total + _part_of_mean(influences)
    return noises, _of_mean(total, noises)


def _part_of_mean(influences: Floats) -> Floats:
    """A class with one event has no variance to add; that must not silence all the others."""
    return np.zeros_like(influences) if np.isnan(influences.sum()) else influences


def _of_mean(total: Floats, noises: dict[str, Noise]) -> Noise:
    """Its variance is sum(total^2) / K^2, where `total` adds up the K classes' influence values.

    For a class with one event, the difference is given the variance of two uniform draws, 2 / 12.
    """
    if not (known := [each for each in noises.values() if not math.isnan(each.variance)]):
        return _UNKNOWN
    count = len(noises)
    moves = [each.fluctuations for each in known if each.fluctuations]
    values = np.sum([each.values for each in moves], axis=0) / count
    mean = moves[0]._replace(values=values) if moves else None
    return Noise(dot(total, total) / count**2, mean).padded((count - len(known)) / 6 / count**2)


def _macro(stats: SufficientStats, codes: Sequence[int]) -> float:
    """Over the classes that both rank. If there are none, a model still shows its own."""
    aucs = stats.auc[codes] if codes else stats.auc[np.isfinite(stats.auc)]
    return float(aucs.mean()) if len(aucs) else math.nan


def _of_confusion(
    name: str, a: ModelSample, b: ModelSample, has_positive: bool, paired: bool, cut: Cut | None
) -> Difference:
    ours, theirs = (
        influence.LINEAR[name](stats.confusion, stats.positive if has_positive else None)
        if stats.confusion.total
        else None
        for stats in (a.stats, b.stats)
    )
    if ours is None or theirs is None:
        values = [math.nan if each is None else each.value for each in (ours, theirs)]
        return difference(values[0], values[1], _UNKNOWN)
    # As if each model had one more prediction in doubt, so that a few events that all go one way
    # prove nothing. For accuracy that adds about what the pseudo-counts of Agresti and Caffo (2000)
    # do, and for pairs those of Agresti and Min (2005).
    padding = ours.one_error() + theirs.one_error()
    if paired:
        samples = cast(Sample, a.stats.sample), cast(Sample, b.stats.sample)
        influences = ours.on_events(samples[0]) - theirs.on_events(samples[1])
        noise = Noise(dot(influences, influences), _over_time(influences, cut)).padded(padding / 2)
    else:
        noise = Noise(ours.variance(), _by_parts(name, a, has_positive))
        noise = noise.less(Noise(theirs.variance(), _by_parts(name, b, has_positive)))
        noise = noise.padded(padding)
    return difference(ours.value, theirs.value, noise)


def _by_parts(name: str, model: ModelSample, has_positive: bool) -> Fluctuations | None:
    def values(windows: StackedStats) -> Floats:
        windows = windows if has_positive else replace(windows, positive=None)
        return np.asarray(_CATALOG[name].value(cast(SufficientStats, windows)))

    return model.parts.fluctuations(model.stats, values) if model.parts else None


def _unscored(side: ModelSample) -> str | None:
    count, events = side.stats.unscored, side.stats.sample.events
    if count in (0, events):
        return None
    outcome = "leaves them out" if has_enough_scores(count, events) else "is undefined past 10%"
    return f"{side.name} has no score in {count:,} of {events:,} events; its AUC {outcome}."


def _scarcer(side: ModelSample) -> int:
    """How many events are not of the commonest class."""
    sample = side.stats.sample
    if isinstance(sample, Sample):
        return len(sample.label) - int(np.bincount(sample.label, minlength=1).max())
    events = sample.support(power=0)
    return int(events.sum() - events.max())


def _curve(stats: SufficientStats, codes: Sequence[int]) -> RocCurve:
    each = (curves.roc(stats.table(code)) for code in codes)
    curve = next(each) if len(codes) == 1 else curves.mean_roc(each)
    kept = thin(*curve, most=_CURVE_POINTS)
    fpr, tpr = (values[kept].round(7).tolist() for values in curve)
    return {"fpr": fpr, "tpr": tpr}
