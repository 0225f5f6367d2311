"""Results over time: a panel for each metric, and a line for each series."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import dates
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from monitor.api.results import segment_name
from monitor.errors import InputError, did_you_mean
from monitor.figures.catalog import PALETTE
from monitor.figures.labels import distinct, short
from monitor.figures.layout import BOTTOM, TOP, FigureLayout
from monitor.figures.theme import styled
from monitor.figures.timeline import dotted_line
from monitor.stats import headlines
from monitor.stats.result import Result

_MOST_PANELS = 5
_MOST_BANDS = 3  # more would hide each other
_DATES = ["%Y", "%b %Y", "%d %b", "%d %b\n%H:%M", "%H:%M", "%H:%M:%S"]  # by the ticks' unit


def plot_results(results: Sequence[Result], metrics: Sequence[str], segments: bool) -> Figure:
    if not segments:
        results = [result for result in results if not result["segment"]] or results
    metrics = _chosen(results, metrics)
    shared, every = _by_series(results)
    lines = list(every.values())[: len(PALETTE)]
    # Results that all end within a moment, as of events that came at once, say nothing by time.
    is_timed = all(own["end"] for own in results) and (
        len({str(own["end"])[:19] for own in results}) > 1 or len(results) == len(every)
    )
    with styled():
        layout, axes = FigureLayout(0, False), None
        height = (TOP - BOTTOM + 0.1) / len(metrics)
        for row, metric in enumerate(metrics):
            place = 0.75, TOP - (row + 1) * height + 0.1, layout.width - 1.05, height - 0.32
            axes = layout.axes(*place, sharex=axes)
            handles = [
                _draw(axes, own, metric, is_timed, colour, len(lines) <= _MOST_BANDS)
                for own, colour in zip(lines, PALETTE, strict=False)
            ]
            axes.set_title(headlines.title_of(metric), y=1, pad=3)
            axes.locator_params(axis="y", nbins=4)
            axes.tick_params(labelbottom=row == len(metrics) - 1)
        assert axes
        if is_timed:
            _label_dates(axes)
            shared.append(f"to {max(str(own['end']) for own in results)[:10]}")
        axes.set_xlabel("Time (UTC)" if is_timed else "Events seen")
        if len(lines) > 1:
            layout.legend(list(zip(handles, distinct(list(every), 30), strict=False)), "")
        has_bands = len(lines) <= _MOST_BANDS and any(own["intervals"] for own in results)
        note = "Bands are 95% intervals. " * has_bands
        note += f"The first {len(lines)} of {len(every):,} series." * (len(every) > len(lines))
        layout.caption("Over time", [short(fact, 36) for fact in shared], note)
    return layout.figure


def _chosen(results: Sequence[Result], metrics: Sequence[str]) -> Sequence[str]:
    if not results:
        raise InputError("there are no results to plot")
    known = list(dict.fromkeys(name for result in results for name in result["metrics"]))
    for name in metrics:
        if name not in known:
            raise InputError(f"the results have no metric {name!r}. {did_you_mean(name, known)}")
    if len(metrics) > _MOST_PANELS:
        raise InputError(f"a plot has room for {_MOST_PANELS} metrics. Make another for the rest.")
    return metrics or [name for name in headlines.TOP if name in known] or known[:3]


def _by_series(results: Sequence[Result]) -> tuple[list[str], dict[str, list[Result]]]:
    """What all have in common, and each series under what tells it from the others."""
    names = [(own["model"], segment_name(own), f"window {own['window']}") for own in results]
    differs = [len(set(column)) > 1 for column in zip(*names, strict=True)]
    series = defaultdict(list)
    for name, result in zip(names, results, strict=True):
        parts = [part for part, own in zip(name, differs, strict=True) if own and part]
        series[", ".join(parts) or "all"].append(result)
    return [part for part, own in zip(names[0], differs, strict=True) if part and not own], series


def _label_dates(axes: Axes) -> None:
    locator = dates.AutoDateLocator(minticks=3, maxticks=7)  # type: ignore[no-untyped-call]
    formats = {"formats": _DATES, "zero_formats": _DATES, "show_offset": False}
    axes.xaxis.set_major_locator(locator)
    axes.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator, **formats))  # type: ignore[no-untyped-call]


def _draw(
    axes: Axes, results: list[Result], metric: str, is_timed: bool, colour: str, has_band: bool
) -> Line2D:
    x: Any = [own["seen"] for own in results]
    if is_timed:
        x = np.array([str(own["end"]).removesuffix("Z") for own in results], "datetime64[us]")
    values = np.array([own["metrics"].get(metric) for own in results], float)
    if has_band:
        intervals = (own["intervals"].get(metric) for own in results)
        ends = [(own["low"], own["high"]) if own else (np.nan, np.nan) for own in intervals]
        low, high = np.array(ends).T
        axes.fill_between(x, low, high, color=colour, alpha=0.16, linewidth=0)
    return dotted_line(axes, x, values, color=colour)
