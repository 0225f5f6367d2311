"""How often what the model was this sure of came true."""

import numpy as np
from matplotlib.patches import Patch
from matplotlib.ticker import PercentFormatter

from monitor.figures.canvas import Canvas, present
from monitor.figures.labels import value
from monitor.figures.layout import Entries
from monitor.figures.theme import FAINT, INK


def draw(canvas: Canvas) -> str:
    data, metrics = present(canvas.snapshot["reliability"]), canvas.result["metrics"]
    weight = np.array(data["weight"])
    confidence, came_true = (
        np.array(data[key], dtype=float) for key in ("confidence", "came_true")
    )
    if canvas.positive is not None and data["of"] == "positive":
        colour, x = canvas.colour(canvas.positive), f"Probability of {canvas.headline}"
        y = "Share that was of that class"
    else:
        colour, x, y = INK, "The highest probability of an event", "Share that was right"
    top = canvas.square("", y, (0.24, 1))
    top.tick_params(labelbottom=False)
    (ideal,) = top.plot([0, 1], [0, 1], color=FAINT, linestyle=(0, (4, 3)), linewidth=1)
    filled = weight > 0
    (line,) = top.plot(
        confidence[filled], came_true[filled], "o-", color=colour, linewidth=2, ms=7, mec="white"
    )
    bottom = canvas.square(x, "", (0, 0.18), sharex=top)
    middles = (np.arange(len(weight)) + 0.5) / len(weight)
    bottom.bar(middles, weight / weight.sum(), 0.9 / len(weight), color=FAINT)
    bottom.set_ylim(0, weight.max() / weight.sum() * 1.05)
    bottom.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    bottom.locator_params(axis="y", nbins=2)
    entries: Entries = [
        (line, "the model"),
        (ideal, "perfectly calibrated"),
        (Patch(color=FAINT), "share of the events"),
    ]
    for name, title in (
        ("ece", "calibration error"),
        ("brier", "Brier score"),
        ("log_loss", "log loss"),
    ):
        if metrics[name] is not None:  # the last two need whole distributions
            entries.append((Patch(visible=False), f"{value(metrics[name])}  {title}"))
    canvas.legend(entries, "")
    return "Ten bins of equal width. Below the diagonal, the probabilities are too high."
