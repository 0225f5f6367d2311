"""Two models' ROC curves, beside the differences in their metrics."""

from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from monitor.errors import InputError, printable
from monitor.figures.catalog import PALETTE
from monitor.figures.drawing import fonts_for, write_figure
from monitor.figures.labels import distinct, short, value
from monitor.figures.layout import TOP, Entries, FigureLayout
from monitor.figures.roc_axes import RocAxes
from monitor.figures.sheets import FILE, Sheet
from monitor.figures.theme import ACCENT, INK, MUTED, styled
from monitor.stats.comparison import METRICS, Comparison
from monitor.stats.headlines import OVERALL, TITLES
from monitor.stats.verdict import LEVEL, p_value

TITLE = "Two models compared"

_METRICS = [name for name in METRICS if name in OVERALL]
_COLOURS = ACCENT, PALETTE[0]


def draw_comparison(comparison: Comparison, *, log_fpr: bool = False) -> Figure:
    """Draw two models' ROC curves, beside the differences in their metrics.

    Parameters
    ----------
    comparison : Comparison
        From `compare` or `Monitor.comparisons`.
    log_fpr : bool, default=False
        A logarithmic axis for the false positive rate, for rare positives.

    Returns
    -------
    matplotlib.figure.Figure
        Not known to pyplot, so it needs no closing.

    Examples
    --------
    >>> from monitor import compare
    >>> log = {"label": [0, 0, 1, 1] * 10, "new": [0.1, 0.4, 0.6, 0.9] * 10}
    >>> log["old"] = [0.1, 0.6, 0.4, 0.9] * 10
    >>> comparison = compare("new", "old", log, columns=True)
    >>> draw_comparison(comparison)
    <Figure size 1040x728 with 2 Axes>
    """
    return comparison_laid_out(comparison, log_fpr, FILE).figure


def comparison_laid_out(comparison: Comparison, log_fpr: bool, sheet: Sheet) -> FigureLayout:
    """On a page, a table has the differences."""
    a, b = distinct([comparison["a"], comparison["b"]], 28)
    used, positive = comparison["used"], comparison["positive"]
    fonts, warning = fonts_for([a, b, positive or ""], sheet)
    with styled(fonts):
        layout = FigureLayout(max(used["a"], used["b"], 1), log_fpr, sheet)
        _curves(layout, comparison, (a, b))
        if sheet.is_of_page:
            return layout
        _differences(layout.axes(5.0, 1.05, 2.8, 3.75), comparison)
        events = f"the same {comparison['events']:,} events"
        if not comparison["paired"]:
            events = f"unpaired, {used['a']:,} and {used['b']:,} events"
        whose = "macro average" if positive is None else f"class {short(positive, 16)}"
        verdict = comparison["verdict"]
        for name, shown in ((comparison["a"], a), (comparison["b"], b)):
            verdict = verdict.replace(name, shown)
        layout.caption(TITLE, [events, whose], printable(verdict) + warning)
    return layout


def save_comparison(comparison: Comparison, file: Path, log_fpr: bool) -> None:
    try:
        write_figure(lambda: draw_comparison(comparison, log_fpr=log_fpr), file)
    except OSError as error:
        raise InputError(f"cannot write {file}: {error.strerror}") from None


def _curves(layout: FigureLayout, comparison: Comparison, names: tuple[str, str]) -> None:
    axes = layout.square("False positive rate", "True positive rate", (0.03, 0.87))
    layout.ceiling = TOP + 0.2
    frame, curves, auc = RocAxes(layout, axes), comparison.get("curves", {}), comparison["roc_auc"]
    entries: Entries = []
    looks = zip("ab", names, (auc["a"], auc["b"]), _COLOURS, ("-", (0, (5, 1.5))), strict=True)
    for side, name, own, colour, dashes in looks:
        look = {"color": colour, "linestyle": dashes, "linewidth": 2}
        line = frame.plot(curves[side], **look) if curves else Line2D([], [], visible=False)
        entries.append((line, f"{value(own)}  {side.upper()}: {name}"))
    title = "AUC" if curves else "No curves: AUC is undefined for a model"
    layout.legend(entries, title, axes, loc="lower left", bbox_to_anchor=(-0.02, 1))


def _differences(axes: Axes, comparison: Comparison) -> None:
    axes.axvline(0, color=INK, linewidth=0.8)
    for row, name in enumerate(_METRICS):
        test, title = comparison[name], TITLES[name]
        gap, low, high, p = test["difference"], test["low"], test["high"], test["p"]
        words = f"{title}  undefined" if gap is None else f"{title}  {gap:+z.4f}"
        if gap is not None:
            colour = MUTED
            if (
                comparison["enough_events"]
                and low is not None
                and high is not None
                and p is not None
            ):
                colour, words = _COLOURS[gap < 0] if p < LEVEL else MUTED, f"{words}   {p_value(p)}"
                axes.plot([low, high], [row, row], color=colour, linewidth=2.5)
            axes.plot([gap], [row], "o", color=colour, markersize=8, markeredgecolor="white")
        backing = {"facecolor": "white", "edgecolor": "none", "pad": 1.5}
        axes.text(0, row - 0.25, words, transform=axes.get_yaxis_transform(), size=9, bbox=backing)
    reach = max(*map(abs, axes.get_xlim()), 1e-3)
    axes.set(xlim=(-reach, reach), ylim=(len(_METRICS) - 0.6, -0.6), yticks=[])
    axes.set_xlabel("A less B, with its 95% interval")
    axes.xaxis.set_major_locator(MaxNLocator(4, symmetric=True))
    axes.spines["left"].set_visible(False)
