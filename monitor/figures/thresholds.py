"""MCC, F1 and F-beta against the threshold, with the best and the current one marked."""

from itertools import compress, cycle
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from monitor.figures import targets
from monitor.figures.canvas import Canvas, present
from monitor.figures.labels import value
from monitor.figures.layout import Entries
from monitor.figures.theme import ACCENT, CALM, FAINT, INK, MUTED
from monitor.stats.headlines import exactly
from monitor.stats.snapshot import ThresholdCurves

_LOOKS: dict[str, dict[str, Any]] = {
    "mcc": {"color": INK, "linewidth": 2},
    "f1": {"color": ACCENT, "linewidth": 1.6},
}
_BETA_DASHES = ((0, (4, 2)), (0, (1, 1.5)), (0, (5, 1.5, 1, 1.5)))
_BEST: dict[str, Any] = {"marker": "*", "markersize": 13, "markeredgecolor": "white", "zorder": 5}
_MOST_PANELS = 6


def draw(canvas: Canvas) -> str:
    data = present(canvas.snapshot["thresholds"])
    unit = {"logit": " (log-odds)", "raw": " (raw score)"}.get(canvas.snapshot["score_type"], "")
    if canvas.is_binary:
        return _one_class(canvas, next(iter(data["per_class"])), f"Threshold{unit}")
    shown = canvas.worst(data["per_class"], "best_mcc", _MOST_PANELS)
    # With many classes all values may be low, and would lie flat along the axis.
    sweeps = [data["per_class"][name] for name in shown]
    top = max(max(own[metric]) for own in sweeps for metric in own if metric != "threshold")
    for axes, name in zip(canvas.panels(len(shown), 0.42), shown, strict=True):
        entries, own = _sweep(canvas, axes, name), canvas.result["per_class"][name]
        if own["mcc"] is not None:
            axes.axhline(own["mcc"], color=MUTED, linestyle=":", linewidth=1)
        best = f"best MCC {own['best_mcc']:.2f}{_at(own['best_threshold_mcc'])}"
        axes.set_title(f"{canvas.named(name, 20)}\n{best}", size=8, y=1, pad=3)
        axes.set_ylim(top=min(top * 1.15, 1.015))
        _zoom(axes, data["per_class"][name])
        axes.locator_params(nbins=3, steps=[1, 2, 5, 10])
        axes.tick_params(labelsize=8, pad=1.5, length=2)
    entries.append((Line2D([], [], color=MUTED, linestyle=":", linewidth=1), "MCC now"))
    canvas.name_panels(f"Threshold on the class's score{unit}", "One class against the rest")
    canvas.key(entries)
    note = "A star is the best threshold. The predictions now follow no threshold of one class."
    return canvas.selection(shown, "best_mcc", "best MCC") + note


def _at(threshold: float | None) -> str:
    return "" if threshold is None else f" at\n{exactly(threshold)}"


def _zoom(axes: Axes, sweep: ThresholdCurves) -> None:
    """Leaves out the thresholds that none of the class's events reaches."""
    cuts = sweep["threshold"]
    reach = max(compress(cuts, sweep["f1"]), default=cuts[0]) - cuts[0]
    if reach > 0:
        axes.set_xlim(cuts[0] - reach * 0.02, min(cuts[0] + reach * 1.15, axes.get_xlim()[1]))


def _one_class(canvas: Canvas, name: str, title: str) -> str:
    axes, own = canvas.square(title, ""), canvas.result["per_class"][name]
    entries = _sweep(canvas, axes, name)
    for metric, look in _LOOKS.items():
        best = f"{value(own[f'best_{metric}'])}{_at(own[f'best_threshold_{metric}'])}"
        star = Line2D([], [], linestyle="", color=look["color"], **_BEST)
        entries.append((star, f"best {metric.upper()}: {best}"))
    entries += targets.on_thresholds(canvas, axes)
    now = f"MCC {value(own['mcc'])}, F1 {value(own['f1'])}"
    note = "An event is called positive when its score is at the threshold or above."
    if (current := present(canvas.snapshot["thresholds"])["current"]) is not None:
        line = axes.axvline(current, color=MUTED, linestyle=":", linewidth=1.4)
        entries.append((line, f"current threshold: {exactly(current)}\n{now}"))
    elif own["mcc"] is not None:
        line = axes.axhline(own["mcc"], color=MUTED, linestyle=":", linewidth=1.4)
        entries.append((line, f"the logged predictions:\n{now}"))
        note += " No one threshold gives the logged predictions."
    canvas.legend(entries, f"Class {canvas.label(name, 30)}")
    return note


def _sweep(canvas: Canvas, axes: Axes, name: str) -> Entries:
    values = dict(present(canvas.snapshot["thresholds"])["per_class"][name])
    cuts, own = values.pop("threshold"), canvas.result["per_class"][name]
    dashes = cycle(_BETA_DASHES)
    entries: Entries = []
    for metric, heights in values.items():
        look = _LOOKS.get(metric) or {"color": CALM, "linewidth": 1.2, "linestyle": next(dashes)}
        entries.append((axes.plot(cuts, heights, **look)[0], metric.upper()))
        if metric in _LOOKS:
            best = np.array([[own[f"best_threshold_{metric}"]], [own[f"best_{metric}"]]], float)
            axes.plot(*best, color=look["color"], clip_on=False, **_BEST)
    if (lowest := min(values["mcc"])) < -0.02:
        axes.axhline(0, color=FAINT, linewidth=1)
    axes.set_ylim(min(lowest, 0) - 0.015, 1.015)
    axes.margins(x=0.015)
    axes.autoscale(axis="x")
    return entries
