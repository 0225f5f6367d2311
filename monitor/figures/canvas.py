"""The layout of one window's figures, with the names and colours of its classes."""

from collections.abc import Iterable, Sequence
from typing import Any, TypeVar

from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from monitor.figures.catalog import PALETTE
from monitor.figures.labels import distinct, short
from monitor.figures.layout import FigureLayout
from monitor.figures.sheets import FILE, Sheet
from monitor.stats.alert_status import FLOOR
from monitor.stats.snapshot import Snapshot

MOST_CURVES = 10

_LONGEST_SUMMARY = 190
_DASHES = ("-", (0, (5, 1.5)), (0, (5, 1.5, 1, 1.5)))
_MARKERS = "os^DvPX<>p"

T = TypeVar("T")


def present(part: T | None) -> T:
    """A part of a snapshot that the figure needs. Only a damaged one names a figure without it."""
    if part is None:
        raise ValueError("a figure's data is missing")
    return part


class Canvas(FigureLayout):
    def __init__(self, snapshot: Snapshot, log_fpr: bool, sheet: Sheet = FILE) -> None:
        super().__init__(snapshot["result"]["events"], log_fpr, sheet)
        self.snapshot = snapshot
        self.result = snapshot["result"]
        self.classes = self.result["classes"]
        self.positive = self.result["positive"]
        self.is_binary = len(self.classes) == 2 and self.positive is not None
        self._codes = dict(zip(self.classes, snapshot["colours"], strict=True))
        self._labels: dict[int, dict[str, str]] = {}

    def label(self, name: str, room: int = 20) -> str:
        if room not in self._labels:
            self._labels[room] = dict(zip(self.classes, distinct(self.classes, room), strict=True))
        return self._labels[room][name]

    def named(self, name: str, room: int = 20) -> str:
        """For a place beside numbers, where a class such as 1 would pass for another of them."""
        return "class " * name.lstrip("-").isdecimal() + self.label(name, room)

    def colour(self, name: str) -> str:
        return str(PALETTE[self._codes[name] % len(PALETTE)])

    def line(self, name: str) -> dict[str, Any]:
        """A class's look. Past ten classes, dashes and markers tell those of one colour apart."""
        turn = self._codes[name] // len(PALETTE)
        return {"color": self.colour(name), "linestyle": _DASHES[turn % len(_DASHES)]}

    def mark(self, axes: Axes, name: str, x: float | None, y: float | None) -> Line2D:
        """Draws a class's operating point, and returns its sample for a legend."""
        marker = _MARKERS[self._codes[name] // len(PALETTE) % len(_MARKERS)]
        look = self.line(name)
        look.update(marker=marker, markersize=7, markeredgecolor="white")
        if x is not None and y is not None:
            axes.plot([x], [y], zorder=5, **look)
        return Line2D([], [], **look)

    def worst(self, names: Iterable[str], metric: str, most: int = MOST_CURVES) -> list[str]:
        """Worst first; but the positive class before all, and of two classes alone."""
        if self.is_binary and self.positive in (names := list(names)):
            return [self.positive]
        values = self.result["per_class"]
        ranked = sorted(names, key=lambda name: (name != self.positive, values[name][metric] or 0))
        return ranked[:most]

    def selection(self, shown: Sequence[str], metric: str, title: str) -> str:
        """Says which classes a figure leaves out."""
        if self.is_binary:
            return ""
        defined = sum(own[metric] is not None for own in self.result["per_class"].values())
        note = f"The {len(shown)} worst of {defined:,} classes, by {title}. " * (
            len(shown) < defined
        )
        if (
            metric != "roc_auc"
            and (stored := len(present(self.snapshot["roc"])["per_class"])) < defined
        ):
            note = f"Of the {stored} classes of lowest AUC, the {len(shown)} worst by {title}. "
        if undefined := len(self.classes) - defined:
            note += f"{title[0].upper()}{title[1:]} is undefined for {undefined:,} of the classes. "
        return note

    @property
    def headline(self) -> str:
        """Whose values `roc_auc` and `f1` are."""
        return "macro average" if self.positive is None else f"class {self.label(self.positive)}"

    def last_alert(self, only_firing: bool = False) -> str:
        """The sentence of the last alert that fired, for a footnote. Older snapshots have none,
        and a page tells of the alerts itself."""
        alerts = [] if self.sheet.is_of_page else self.snapshot["alerts"]
        if only_firing:
            alerts = [each for each in alerts if each["alert"] != FLOOR][-1:]
        said = [each.get("summary") for each in alerts if each["state"] == "firing"]
        return f"Last alert: {short(said[-1], _LONGEST_SUMMARY)} " if said and said[-1] else ""

    def finish(self, title: str, note: str) -> None:
        result = self.result
        facts = [short(result["model"], 36), f"window {short(result['window'], 12)}"]
        facts.append(f"{result['events']:,} events")
        if result["end"]:
            facts.append(f"to {result['end'][:19].replace('T', ' ').rstrip('Z')} UTC")
        if (bound := result["auc_error_bound"]) and not self.sheet.is_of_page:
            note += f" Older scores are rounded, which moves an AUC by at most {bound:.2g}."
        self.caption(title, facts, note)
