"""Marks for what --at-fpr, --at-top and --cost have asked of the positive class."""

from collections.abc import Iterator
from typing import Any

from matplotlib.axes import Axes

from monitor.figures.canvas import Canvas, present
from monitor.figures.labels import value
from monitor.figures.layout import Entries
from monitor.figures.roc_axes import RocAxes
from monitor.figures.theme import ALARM
from monitor.stats.headlines import AtShare, exactly

_MARKERS = "D^vs"  # and so many marks at most
_LOOK: dict[str, Any] = {"color": ALARM, "markeredgecolor": "white", "linestyle": "", "zorder": 6}


def on_roc(canvas: Canvas, frame: RocAxes) -> Entries:
    entries: Entries = []
    for name, at, marker in _asked(canvas, "fpr"):
        recall = canvas.result["metrics"][name]
        [mark] = frame.axes.plot(
            [frame.within(at.share)], [present(recall)], marker=marker, **_LOOK
        )
        entries.append((mark, f"{value(recall)}  recall {at.where}"))
    return entries


def on_precision_recall(canvas: Canvas, axes: Axes) -> Entries:
    entries: Entries = []
    for name, at, marker in _asked(canvas, "top"):
        metrics = canvas.result["metrics"]
        recall, precision = metrics[name], metrics[name.replace("recall", "precision")]
        [mark] = axes.plot([present(recall)], [present(precision)], marker=marker, **_LOOK)
        entries.append((mark, f"{value(precision)}  precision {at.where}"))
    return entries


def on_thresholds(canvas: Canvas, axes: Axes) -> Entries:
    metrics = canvas.result["metrics"]
    if (threshold := metrics.get("best_threshold_cost")) is None:
        return []
    line = axes.axvline(threshold, color=ALARM, linestyle=(0, (4, 2)), linewidth=1.2)
    return [(line, f"least cost: {metrics['best_cost']:.3g}\nat {exactly(threshold)}")]


def _asked(canvas: Canvas, kind: str) -> Iterator[tuple[str, AtShare, str]]:
    """The recalls of a kind. A mean over classes lies on no class's curve."""
    metrics = canvas.result["metrics"] if canvas.positive is not None else {}
    found = [(name, AtShare.of(name)) for name, own in metrics.items() if own is not None]
    wanted = [(name, at) for name, at in found if at and (at.metric, at.kind) == ("recall", kind)]
    return ((*each, marker) for each, marker in zip(wanted, _MARKERS, strict=False))
