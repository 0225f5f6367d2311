"""A matrix of classes, with a colour and a text in each cell."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import Normalize

from monitor.arrays import Floats
from monitor.figures.canvas import Canvas
from monitor.figures.labels import width
from monitor.figures.layout import BOTTOM, TOP
from monitor.figures.theme import INK

_LETTER = 0.07  # inches


def room_of(canvas: Canvas) -> tuple[int, int]:
    """For how many classes, and for how many letters of their names."""
    if not canvas.is_narrow:
        return 15, 18
    classes = len(canvas.classes)
    return (classes, 9) if 6 < classes <= 10 else (8, 12)


def heat_map(
    canvas: Canvas,
    cells: Floats,
    labels: tuple[Sequence[str], Sequence[str]],
    titles: tuple[str, str],
    colours: tuple[str, Normalize],
    text: Callable[[int, int], str],
) -> None:
    """`labels` and `titles` are the rows' and the columns'. NaN is an empty cell."""
    rows, columns = labels
    edge = 0.2 * bool(titles[0]) + 0.2 if canvas.is_narrow else 0.65
    left = edge + _LETTER * max(map(width, rows))
    wide = min(canvas.width - left - (0.05 if canvas.is_narrow else 0.3), 2.1 * len(columns))
    longest = _LETTER * max(map(width, columns))
    slanted, angle = longest > wide / len(columns) - 0.05, 50 if canvas.is_narrow else 30
    below = slanted * np.sin(np.radians(angle)) * longest
    high = min(wide, 0.8 * len(rows)) if canvas.is_narrow else TOP - BOTTOM - below
    axes = canvas.axes(max(left, (canvas.width - wide) / 2), TOP - high, wide, high)
    canvas.floor -= below
    scale, norm = colormaps[colours[0]].with_extremes(bad="#f6f7f9"), colours[1]
    axes.pcolormesh(cells, cmap=scale, norm=norm, edgecolors="white", linewidth=1)
    slant: dict[str, Any] = (
        {"rotation": angle, "ha": "right", "rotation_mode": "anchor"} if slanted else {}
    )
    axes.set_xticks(np.arange(len(columns)) + 0.5, columns, size=8.5, color=INK, **slant)
    axes.set_yticks(np.arange(len(rows)) + 0.5, rows, size=8.5, color=INK)
    axes.set(ylim=(len(rows), 0), ylabel=titles[0], xlabel=titles[1], frame_on=False)
    axes.tick_params(length=0)
    axes.grid(False)
    size = np.interp(wide / len(columns), [0.25, 0.4, 0.6, 1.1, 2.1], [7, 8, 9, 11, 16])
    is_dark = np.asarray(scale(norm(np.nan_to_num(cells))))[..., :3] @ [0.3, 0.59, 0.11] < 0.5
    for row, column in np.argwhere(~np.isnan(cells)).tolist():
        if words := text(row, column):
            look = {"size": size, "color": "white" if is_dark[row, column] else INK}
            axes.text(column + 0.5, row + 0.5, words, look, ha="center", va="center")
