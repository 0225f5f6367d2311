"""A ROC curve for each fold, and their mean with its spread."""

import numpy as np
from matplotlib import colormaps

from monitor.figures.canvas import Canvas, present
from monitor.figures.labels import short, value
from monitor.figures.layout import Entries
from monitor.figures.roc_axes import RocAxes
from monitor.figures.theme import FAINT, INK, MUTED
from monitor.stats.snapshot import (
    RocCurve,
)

_MOST_NAMED = 12


def draw(canvas: Canvas) -> str:
    data, frame = present(canvas.snapshot["folds"]), RocAxes(canvas)
    folds, mean = data["folds"], data["mean"]
    # A scale and not the palette: folds have an order, and they are not classes.
    colours = colormaps["viridis"](np.linspace(0.85, 0.1, len(folds)))
    entries: Entries = [
        (
            frame.plot(fold, color=colour, linewidth=1, alpha=0.9),
            f"{value(fold['auc'])}  {short(fold['name'], 36)}",
        )
        for fold, colour in zip(folds, colours, strict=True)
    ]
    note = f"{data['source']}."
    if len(folds) > _MOST_NAMED:
        worst = np.argsort([fold["auc"] for fold in folds])[:_MOST_NAMED]
        entries = [entries[place] for place in worst]
        note += f" The legend names the {_MOST_NAMED} worst."
    fpr, tpr = frame.points(mean["fpr"], mean["tpr"])
    _, spread = frame.points(mean["fpr"], mean["tpr_sd"])
    low, high = (tpr - spread).clip(0, 1), (tpr + spread).clip(0, 1)
    band = frame.axes.fill_between(fpr, low, high, color=FAINT, alpha=0.35, linewidth=0)
    perfect: RocCurve = {"fpr": [0, 0, 1], "tpr": [0, 1, 1]}
    summary: Entries = [
        (
            frame.plot(mean, color=INK, linewidth=2.4, zorder=4),
            f"{value(mean['auc'])} ± {value(mean['auc_sd'])}  mean",
        ),
        (band, "± 1 standard deviation"),
    ]
    bounds: Entries = [
        (frame.plot(perfect, color=MUTED, linestyle=":", linewidth=1), "1.000  perfect"),
        (frame.chance, "0.500  chance"),
    ]
    canvas.legend([*summary, *entries, *bounds], f"AUC, {canvas.headline}")
    return note
