"""The errors that happen most."""

import numpy as np
from matplotlib.ticker import FuncFormatter, MaxNLocator

from monitor.figures.canvas import Canvas
from monitor.figures.labels import compact, width
from monitor.figures.layout import BOTTOM, TOP
from monitor.figures.theme import INK, MUTED

_MOST = 12


def draw(canvas: Canvas) -> str:
    matrix = np.array(canvas.result["confusion"], dtype=float)
    errors = matrix * ~np.eye(len(matrix), dtype=bool)
    largest = np.argsort(-errors, axis=None, kind="stable")[: min(_MOST, np.count_nonzero(errors))]
    true, predicted = np.unravel_index(largest, errors.shape)
    counts, names = errors[true, predicted], canvas.classes
    room = 9 if canvas.is_narrow else 22
    labels = [
        f"{canvas.label(names[row], room)} → {canvas.label(names[column], room)}"
        for row, column in zip(true, predicted, strict=True)
    ]
    left = (0.35 if canvas.is_narrow else 0.75) + 0.074 * max(map(width, labels))
    high = 0.22 * max(len(counts), 6) if canvas.is_narrow else TOP - BOTTOM
    axes = canvas.axes(left, TOP - high, canvas.width - left - 0.95, high)
    places = np.arange(len(counts))
    bars = axes.barh(places, counts, 0.68, color=[canvas.colour(names[row]) for row in true])
    shares = counts / matrix.sum(axis=1)[true]
    texts = [f"{compact(count)} ({share:.1%})" for count, share in zip(counts, shares, strict=True)]
    axes.bar_label(bars, texts, padding=4, size=8.5, color=MUTED)
    axes.set_yticks(places, labels, color=INK)
    axes.set(ylim=(max(len(counts), 6) - 0.4, -0.6), xlabel="Events", ylabel="True → predicted")
    axes.xaxis.set_major_locator(MaxNLocator(2 if canvas.is_narrow else 5, integer=True))
    axes.xaxis.set_major_formatter(FuncFormatter(lambda count, _: compact(count)))
    axes.tick_params(axis="y", length=0)
    axes.grid(False, axis="y")
    return (
        f"These are {counts.sum() / errors.sum():.0%} of all errors. "
        "In brackets is the share of the true class's events."
    )
