"""Quality over time: the value in its usual range, with episodes, versions and the volume."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from monitor.arrays import Floats
from monitor.figures.canvas import Canvas, present
from monitor.figures.catalog import has_values
from monitor.figures.labels import compact, short, value
from monitor.figures.layout import BOTTOM, TOP, FigureLayout
from monitor.figures.theme import ACCENT, ALARM, CALM, FAINT, INK, MUTED
from monitor.figures.time_axis import TimeAxis
from monitor.stats.alert_status import AlertEvent
from monitor.stats.headlines import title_of
from monitor.stats.snapshot import TimelineSection

_ALERTS: dict[str, dict[str, Any]] = {
    "firing": {"color": ALARM, "linewidth": 1.2},
    "resolved": {"color": CALM, "linewidth": 1.2, "linestyle": (0, (3, 2))},
}
_ALERT_WORDS = {"firing": "alert fired", "resolved": "resolved"}
_ESTIMATED = {"color": MUTED, "linestyle": (0, (2, 1.2)), "markerfacecolor": "white"}
_MOST_DOTS = 60
_HEADING, _VOLUME = 0.32, 0.62  # inches
_LEAST_HEIGHT = 0.12  # of an axis with a usual range, so that noise does not look like a fall
_THINNEST = 1 / 150  # of the axis: an episode of minutes must show in a month

Marks = dict[str, Any]  # what the key explains, by its words


def draw(canvas: Canvas) -> str:
    data = present(canvas.snapshot["timeline"])
    note = canvas.last_alert() + plot(canvas, data, canvas.snapshot["alerts"])
    is_of_class = {"roc_auc", "f1"} & data["metrics"].keys()
    return note + f"AUC and F1: {canvas.headline}." * bool(is_of_class)


def plot(layout: FigureLayout, data: TimelineSection, alerts: Sequence[AlertEvent] = ()) -> str:
    """Returns the footnote."""
    shown = [name for name, own in data["metrics"].items() if has_values(own)]
    axis, (left, right) = TimeAxis(data), layout.sheet.plot_edges
    volume = _VOLUME * bool(axis.is_timed and data.get("events"))
    high = (TOP + 0.25 - BOTTOM - volume) / max(len(shown), 1)
    if layout.sheet.is_of_page:
        high = 2.2 if len(shown) == 1 else 1.35
    layout.ceiling, marks, every = TOP + 0.2, Marks(), []
    for row, name in enumerate(shown, 1):
        axes = layout.axes(left, TOP + 0.25 - row * high, right - left, high - _HEADING)
        _metric(axes, axis, data, name, marks, int((right - left) * 12.5) * layout.sheet.is_of_page)
        _falls(axes, axis, data, name, marks)
        for alert in alerts:
            if (at := axis.place(alert["seen"], alert["time"])) >= axis.limits[0]:
                marks[_ALERT_WORDS[alert["state"]]] = axes.axvline(at, **_ALERTS[alert["state"]])
        every.append(axes)
    if volume:
        bottom = TOP + 0.25 - len(shown) * high - volume
        every.append(layout.axes(left, bottom, right - left, volume - 0.27))
        _volume(every[-1], axis, data["events"])
    for axes in every:
        axis.apply(axes, right - left, is_labelled=axes is every[-1])
    layout.floor -= 0.12 * axis.is_timed  # its labels have two lines
    _versions(every, axis, data, right - left, marks)
    if marks:
        layout.key([(mark, words) for words, mark in marks.items()])
    note = f"{data['source']}. "
    if any(any(own["low"]) for own in data["metrics"].values()):
        note += "Bands are 95% intervals. "
    if lacking := [title_of(name) for name in data["metrics"] if name not in shown]:
        note += f"Left out, since it is never defined: {', '.join(lacking)}. "
    return note


def _metric(
    axes: Axes, axis: TimeAxis, data: TimelineSection, name: str, marks: Marks, room: int
) -> None:
    """A page gives the title so much `room`, and has the last value itself."""
    own, x = data["metrics"][name], axis.with_gaps(axis.middles)
    values, low, top = (axis.with_gaps(own[part]) for part in ("value", "low", "high"))
    if not np.isnan(low).all():
        axes.fill_between(x, low, top, color=ACCENT, alpha=0.16, linewidth=0)
    measured = dotted_line(axes, x, values, color=ACCENT)
    title = f"{title_of(name)}: {_last(own['value'])} at the end"
    if not np.isnan(estimates := axis.with_gaps(own["estimated"])).all():
        marks |= {"measured": measured, "estimated": dotted_line(axes, x, estimates, **_ESTIMATED)}
        title += f"; estimated {_last(own['estimated'])}"
    axes.set_title(short(title_of(name), room) if room else title, y=1, pad=3)
    axes.margins(y=0.1)
    axes.locator_params(axis="y", nbins=5 if room else 4)
    if usual := data.get("usual", {}).get(name):
        marks["usual range"] = axes.axhspan(*usual, color=CALM, alpha=0.14, linewidth=0)
        lowest, highest = axes.get_ylim()
        spare = max(_LEAST_HEIGHT - (highest - lowest), 0)
        axes.set_ylim(lowest - spare * 0.75, min(highest + spare * 0.25, 1.005))


def _falls(axes: Axes, axis: TimeAxis, data: TimelineSection, name: str, marks: Marks) -> None:
    """A point may mix an episode with better times, so each has its own level drawn."""
    for fall in data.get("falls", ()):
        start, stop = map(axis.place, fall["seen"], fall["times"])
        start = min(start, stop - _THINNEST * np.ptp(axis.limits))
        if fall["segment"]:
            look: dict[str, Any] = {"ymax": 0.04, "color": ALARM, "linewidth": 0}
            marks["a segment fell"] = axes.axvspan(start, stop, **look)
            continue
        marks["episode"] = axes.axvspan(start, stop, color=ALARM, alpha=0.13, linewidth=0)
        if (level := fall["values"].get(name)) is not None:
            axes.plot([start, stop], [level] * 2, color=ALARM, linewidth=2, solid_capstyle="butt")
            lowest, highest = axes.get_ylim()
            axes.set_ylim(min(lowest, level - (highest - level) * 0.1), highest)


def _volume(axes: Axes, axis: TimeAxis, events: Sequence[int]) -> None:
    gap = (axis.stops - axis.starts) * 0.07
    edges = np.column_stack([axis.starts + gap, axis.stops - gap]).repeat(2, axis=1).ravel()
    axes.fill_between(edges, np.outer(events, [0, 1, 1, 0]).ravel(), color=FAINT, linewidth=0)
    axes.set_title("Labelled events", y=1, pad=3, size=8.5, color=MUTED)
    axes.set_ylim(0, most := max(*events, 1))
    axes.set_yticks([most], [compact(most)], size=8.5)
    axes.grid(False)


def _versions(
    every: list[Axes], axis: TimeAxis, data: TimelineSection, inches: float, marks: Marks
) -> None:
    """Each has a line, and its name where that fits before the next."""
    places = [(axis.place(v["seen"], v["time"]), v["name"]) for v in data.get("versions", ())]
    places = [each for each in places if axis.limits[0] < each[0] <= axis.limits[1]]
    free = np.inf  # from where names have been written
    for at, name in reversed(places if every else []):
        for axes in every:
            line = axes.axvline(at, color=INK, linewidth=0.8, linestyle=(0, (1, 2)))
        marks["new version"] = line
        if (free - at) / np.ptp(axis.limits) * inches > 0.16:
            where, free = every[0].get_xaxis_transform(), at
            look: dict[str, Any] = {"size": 8, "rotation": 90, "ha": "right", "va": "bottom"}
            every[0].text(at, 0.06, short(name, 12), transform=where, color=MUTED, **look)


def _last(values: Sequence[float | None]) -> str:
    """Estimates may go on after the last label."""
    return value(next((each for each in reversed(values) if each is not None), None))


def dotted_line(axes: Axes, x: Floats, values: Floats, **look: Any) -> Line2D:
    """A point without neighbours gets a dot, however many there are."""
    gaps = np.isnan(np.pad(values, 1, constant_values=np.nan))
    dots = np.full(len(x), len(x) <= _MOST_DOTS) | (gaps[:-2] & gaps[2:])
    return axes.plot(x, values, marker="o", markersize=3, markevery=dots.tolist(), **look)[0]
