"""MCC, F1 and F-beta against the threshold."""

import numpy as np

from monitor.arrays import Floats
from monitor.outputs.snapshot.window import EvaluatedWindow, listed
from monitor.stats import confusion
from monitor.stats.curves import at_thresholds, thin
from monitor.stats.operating_points import current_threshold
from monitor.stats.scores import Scores
from monitor.stats.snapshot import (
    ThresholdCurves,
    ThresholdsSection,
)

_QUANTILES = 500  # of each side's scores
_TENTHS = np.arange(11) / 10


def thresholds(window: EvaluatedWindow) -> ThresholdsSection | None:
    codes = [c for c in window.ranked if not window.is_binary or c == window.stats.positive]
    if not codes:
        return None
    settings = window.view.settings
    current = current_threshold(window.stats, settings.cut)
    if current is None and window.is_binary:
        current = settings.threshold
    return {
        "current": current,
        "per_class": {window.names[code]: _sweep(window, code, current) for code in codes},
    }


def _sweep(window: EvaluatedWindow, code: int, current: float | None) -> ThresholdCurves:
    sides, own = _sides(window, code), window.result["per_class"][window.names[code]]
    marked = [own["best_threshold_mcc"], own["best_threshold_f1"], current]
    pinned = np.array([threshold for threshold in marked if threshold is not None])
    if window.view.settings.score_type == "probability":
        pinned = np.concatenate([pinned, _TENTHS])
    finite = [side.values[np.isfinite(side.values)] for side in sides]
    scores = np.concatenate([_spread(own) for own in finite if len(own)] or [np.zeros(1)])
    # The values step just above a score, which matters where many events share one; and above the
    # highest, where they drop to nothing.
    if (top := scores.max()) < pinned.max(initial=top):
        pinned = np.append(pinned, [top, np.nextafter(top, np.inf)])
    cuts = np.unique(np.concatenate([pinned, scores, np.nextafter(scores, top)]))
    counts = at_thresholds(*sides, cuts)
    values = {"mcc": confusion.class_mcc(counts)[:, 1], "f1": confusion.fbeta(counts)[:, 1]}
    for beta in window.settings.betas:
        values[f"f{beta:g}"] = confusion.fbeta(counts, beta)[:, 1]
    kept = thin(cuts, *values.values(), most=window.points * 2 // 3)
    kept = np.union1d(kept, cuts.searchsorted(pinned))
    return {"threshold": cuts[kept].tolist()} | {n: listed(v[kept]) for n, v in values.items()}


def _sides(window: EvaluatedWindow, code: int) -> tuple[Scores, Scores]:
    sides = window.stats.sides(code)
    assert sides is not None
    return sides


def _spread(ascending: Floats) -> Floats:
    """Scores evenly spread both by rank and by value: thresholds are often in a sparse tail."""
    by_rank = np.linspace(0, len(ascending) - 1, _QUANTILES).astype(np.intp)
    share = np.linspace(0, 1, _QUANTILES)
    by_value = ascending.searchsorted(ascending[0] * (1 - share) + ascending[-1] * share)
    return ascending.take(np.union1d(by_rank, by_value), mode="clip")
