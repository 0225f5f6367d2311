"""Each class against the rest."""

from monitor.figures import targets
from monitor.figures.canvas import Canvas, present
from monitor.figures.labels import value
from monitor.figures.layout import Entries
from monitor.figures.roc_axes import RocAxes
from monitor.figures.theme import INK


def draw(canvas: Canvas) -> str:
    data, result, frame = present(canvas.snapshot["roc"]), canvas.result, RocAxes(canvas)
    shown = canvas.worst(data["per_class"], "roc_auc")
    entries: Entries = []
    for name in shown:
        own, curve = result["per_class"][name], data["per_class"][name]
        width = 2.4 if name == canvas.positive else 1.5
        frame.plot(
            curve, linewidth=width, zorder=3 + (name == canvas.positive), **canvas.line(name)
        )
        fpr = None if own["specificity"] is None else frame.within(1 - own["specificity"])
        sample = canvas.mark(frame.axes, name, fpr, own["recall"])
        auc = value(own["roc_auc"], result["per_class_intervals"][name]["roc_auc"])
        entries.append((sample, f"{auc}  {canvas.named(name, 18)}"))
    averages = ("macro", data["macro"], "-"), ("micro", data["micro"], (0, (1, 1.2)))
    for average, curve, dashes in () if canvas.is_binary else averages:
        line = frame.plot(curve, color=INK, linestyle=dashes, linewidth=2.2, zorder=4)
        is_headline = average == "macro" and canvas.positive is None
        interval = result["intervals"]["roc_auc"] if is_headline else None
        auc = value(result["metrics"][f"roc_auc_{average}"], interval)
        entries.append((line, f"{auc}  {average} average"))
    entries += [(frame.chance, "0.500  chance"), *targets.on_roc(canvas, frame)]
    canvas.legend(entries, "AUC (95% interval)")
    note = canvas.selection(shown, "roc_auc", "AUC")
    is_some = len(shown) < len(data["per_class"]) and not canvas.is_binary
    note += "The averages are over all classes. " * is_some
    note += f"The positive class is {canvas.label(canvas.positive)}. " if canvas.positive else ""
    return note + "A dot is where the model's predictions are." * bool(result["confusion"])
