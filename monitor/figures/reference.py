"""The ROC now, over that of the events which alerts compare with."""

import numpy as np

from monitor.figures.canvas import Canvas, present
from monitor.figures.labels import value
from monitor.figures.layout import Entries
from monitor.figures.roc_axes import RocAxes
from monitor.figures.theme import ALARM, INK, MUTED
from monitor.stats.curves import FPR_GRID

_THEN = (0, (3, 1.5))


def draw(canvas: Canvas, names: tuple[str, str] = ("now", "reference")) -> str:
    then, roc, result = (
        present(canvas.snapshot["reference"]),
        present(canvas.snapshot["roc"]),
        canvas.result,
    )
    frame, positive = RocAxes(canvas), canvas.positive
    now = roc["macro"] if positive is None else roc["per_class"][positive]
    colour = INK if positive is None else canvas.colour(positive)
    auc = value(result["metrics"]["roc_auc"], result["intervals"]["roc_auc"])
    before, after = (np.interp(FPR_GRID, curve["fpr"], curve["tpr"]) for curve in (then, now))
    lost = frame.axes.fill_between(
        FPR_GRID, np.minimum(before, after), before, color=ALARM, alpha=0.12, linewidth=0
    )
    entries: Entries = [
        (frame.plot(now, color=colour, linewidth=2.4, zorder=4), f"{auc}  {names[0]}"),
        (
            frame.plot(then, color=MUTED, linestyle=_THEN, linewidth=2, zorder=3),
            f"{value(then['auc'])}  {names[1]}",
        ),
        (lost, "lost"),
    ]
    for name, curve in then["per_class"].items():
        look = {"color": canvas.colour(name), "linewidth": 1.1}
        frame.plot(curve, linestyle=_THEN, **look)
        change = f"{value(curve['auc'])} → {value(result['per_class'][name]['roc_auc'])}"
        entries.append(
            (frame.plot(roc["per_class"][name], **look), f"{change}  {canvas.named(name)}")
        )
    canvas.legend([*entries, (frame.chance, "0.500  chance")], f"AUC, {canvas.headline}")
    note = canvas.last_alert(only_firing=True)
    if names[1] == "reference":
        note += f"The reference is {then['events']:,} of the events that alerts compare with. "
    else:
        note += f"Of {result['events']:,} events {names[0]}, and {then['events']:,} {names[1]}. "
    return note + "Thin lines: the classes that fell furthest, dashed as they were." * bool(
        then["per_class"]
    )
