"""Precision against recall."""

from monitor.figures import targets
from monitor.figures.canvas import Canvas, present
from monitor.figures.labels import value
from monitor.figures.layout import Entries
from monitor.figures.theme import FAINT


def draw(canvas: Canvas) -> str:
    curves, values = (
        present(canvas.snapshot["precision_recall"])["per_class"],
        canvas.result["per_class"],
    )
    axes = canvas.square("Recall", "Precision")
    shown = canvas.worst(curves, "average_precision")
    entries: Entries = []
    for name in shown:
        own, curve = values[name], curves[name]
        width = 2.4 if name == canvas.positive else 1.5
        axes.plot(curve["recall"], curve["precision"], linewidth=width, **canvas.line(name))
        sample = canvas.mark(axes, name, own["recall"], own["precision"])
        entries.append((sample, f"{value(own['average_precision'])}  {canvas.named(name, 30)}"))
    if canvas.positive in curves:
        support = {name: present(own["support"]) for name, own in values.items()}
        share = support[canvas.positive] / sum(support.values())
        chance = axes.axhline(share, color=FAINT, linestyle=(0, (4, 3)), linewidth=1)
        entries.append((chance, f"{value(share)}  chance, for {canvas.headline}"))
    canvas.legend(entries + targets.on_precision_recall(canvas, axes), "Average precision")
    note = canvas.selection(shown, "average_precision", "average precision")
    return note + "A dot is where the model's predictions are." * bool(canvas.result["confusion"])
