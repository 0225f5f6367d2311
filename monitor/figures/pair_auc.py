"""The one-vs-one AUC of each pair of classes, as a heat map."""

import numpy as np
from matplotlib.colors import Normalize

from monitor.figures.canvas import Canvas, present
from monitor.figures.heatmap import heat_map, room_of


def draw(canvas: Canvas) -> str:
    data = present(canvas.snapshot["pairs"])
    auc = np.array(data["auc"], dtype=float)
    both = (auc + auc.T) / 2
    lowest = np.nan_to_num(both, nan=2).min(axis=1)
    most, letters = room_of(canvas)
    most = min(most, 8) if canvas.is_narrow else most  # a cell has three decimals
    shown = np.sort(np.argsort(lowest, kind="stable")[:most])
    cells = both[np.ix_(shown, shown)]
    labels = [canvas.label(data["classes"][place], letters) for place in shown]

    def text(row: int, column: int) -> str:
        return f"{cells[row, column]:.3f}".removeprefix(
            "0" if len(shown) > 10 or canvas.is_narrow else ""
        )

    colours = (
        "Oranges_r",
        Normalize(lowest.min() - 0.01, max(np.nanmax(cells), lowest.min() + 0.05)),
    )
    heat_map(canvas, cells, (labels, labels), ("", ""), colours, text)
    note = "Each cell is the mean of the pair's two directions. The strongest colour is the worst."
    if len(shown) < len(both):
        return f"The {len(shown)} of {len(canvas.classes):,} classes in the worst pairs. {note}"
    return note
