"""Each class against one other: both directions of a pair, and their mean."""

from matplotlib.axes import Axes

from monitor.figures.canvas import Canvas, present
from monitor.figures.labels import value
from monitor.figures.layout import Entries
from monitor.figures.roc_axes import RocAxes
from monitor.figures.theme import FAINT, INK

_LEGEND = 1.62  # inches beside each panel, where it covers no curve


def draw(canvas: Canvas) -> str:
    data = present(canvas.snapshot["pairs"])
    worst, count = data["worst"], int(data["count"])
    panels = canvas.panels(len(worst) + bool(data["macro"]), 0, _LEGEND)
    for axes, pair in zip(panels, worst, strict=False):
        frame = RocAxes(canvas, axes)
        entries: Entries = []
        for name, curve in zip(pair["classes"], pair["directions"], strict=True):
            line = frame.plot(curve, linewidth=1.3, **canvas.line(name))
            entries.append((line, f"{value(curve['auc'])}  {canvas.named(name, 13)}"))
        mean = frame.plot(pair["mean"], color=INK, linewidth=1.8)
        _finish(canvas, axes, "AUC", [*entries, (mean, f"{value(pair['mean']['auc'])}  mean")])
    auc = value(canvas.result["metrics"]["roc_auc_ovo"])
    note = "A coloured curve ranks the pair's events by that class's score. "
    if data["macro"]:
        frame = RocAxes(canvas, panels[-1])
        means = [frame.plot(pair["mean"], color=FAINT, linewidth=1) for pair in worst]
        macro = frame.plot(data["macro"], color=INK, linewidth=2.2)
        entries = [(means[0], "the pairs shown"), (macro, f"{auc}  macro avg.")]
        _finish(canvas, panels[-1], f"All {count:,} pairs", entries)
    else:
        note += f"The mean AUC of all pairs is {auc}. "
    canvas.name_panels("False positive rate", "True positive rate")
    return f"The {len(worst)} worst of {count:,} pairs. " * (len(worst) < count) + note


def _finish(canvas: Canvas, axes: Axes, title: str, entries: Entries) -> None:
    axes.set_yticks([0, 0.5, 1])
    axes.set_xticks([axes.get_xlim()[0], 1] if canvas.log_fpr else [0, 0.5, 1])
    look = {"fontsize": 8, "handlelength": 1.2, "handletextpad": 0.5}
    canvas.legend(entries, title, axes, loc="upper left", bbox_to_anchor=(1, 1), **look)
