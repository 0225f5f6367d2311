"""Where a timeline's points lie: by time if that tells them apart, and else by events."""

from collections.abc import Sequence
from datetime import datetime

import numpy as np
from matplotlib import dates
from matplotlib.axes import Axes
from matplotlib.ticker import EngFormatter, MaxNLocator

from monitor.arrays import Floats
from monitor.figures.canvas import present
from monitor.stats.snapshot import TimelineSection

_FINEST = 2000  # parts of the axis
_A_LABEL = 0.85  # inches


class TimeAxis:
    """A point stands in the middle of its step."""

    def __init__(self, data: TimelineSection) -> None:
        self._seen = seen = np.array(data["seen"], dtype=float)
        # Points of estimates alone repeat the last count of events, and come as often as they like.
        labelled = len(set(data["seen"]))
        ends = data["end"][:labelled] if labelled > 1 else data["end"]
        self.is_timed = all(data["end"]) and ("extent" in data or _is_spread(_days(ends)))
        # Estimates go on while no label comes, and would pile up at one count of events.
        has_estimates = any(any(own["estimated"]) for own in data["metrics"].values())
        self._by_point = not self.is_timed and has_estimates and labelled + 1 < len(seen)
        self.stops = _days(data["end"]) if self.is_timed else seen
        if self._by_point:
            self.stops = np.arange(len(seen)) + 1.5
        if self.is_timed and all(starts := data.get("start", [None])):
            self.starts = _days(starts)
        else:  # as in a snapshot of release 0.1.0
            first = self.stops[0] - np.diff(self.stops[:2]).sum()
            self.starts = np.append(max(first, 0), self.stops[:-1])
        if extent := data.get("extent"):
            self.limits = tuple(map(self.place, extent["seen"], extent["times"]))
            self.starts[0] = self.starts[0] if self.is_timed else self.limits[0]
        else:
            self.limits = float(self.starts[0]), float(self.stops[-1])
        self.middles = (self.starts + self.stops).clip(*np.multiply(self.limits, 2)) / 2
        pauses = self.starts[1:] - self.stops[:-1]
        self._gaps = np.flatnonzero(pauses > np.median(self.stops - self.starts) * 0.9) + 1

    def place(self, seen: int, time: str | None) -> float:
        if self.is_timed:
            return float(_days([time])[0]) if time else -np.inf
        return float(self._seen.searchsorted(seen) + 1) if self._by_point else seen

    def with_gaps(self, values: Sequence[float | None] | Floats) -> Floats:
        """No line is drawn across a time without events."""
        return np.insert(np.array(values, dtype=float), self._gaps, np.nan)

    def apply(self, axes: Axes, inches: float, is_labelled: bool) -> None:
        axes.set_xlim(self.limits[0], self.limits[1])
        most = max(int(inches / _A_LABEL), 4)
        if self.is_timed:
            locator = dates.AutoDateLocator(minticks=most // 2 - (most > 4), maxticks=most + 2)  # type: ignore[no-untyped-call]
            ticks = locator.tick_values(*map(_moment, self.limits))  # type: ignore[no-untyped-call]
            ticks = _apart(ticks, self.limits, np.ptp(self.limits) * 0.3 / inches)
            axes.set_xticks(ticks, _labels(list(map(_moment, ticks))))
        else:
            axes.xaxis.set_major_locator(MaxNLocator(most, integer=True))
            axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        axes.tick_params(labelbottom=is_labelled)
        if is_labelled:
            counted = "Point" if self._by_point else "Events seen"
            axes.set_xlabel("Time (UTC)" if self.is_timed else counted, labelpad=2)


def _apart(ticks: Floats, limits: Sequence[float], room: float) -> list[float]:
    """Without those whose label would reach into the next, as the 29th's does, or off the edge."""
    kept: list[float] = []
    for tick in reversed(ticks):
        if limits[0] <= tick <= (kept[0] - 1.7 * room if kept else limits[1] - 0.6 * room):
            kept.insert(0, tick)
    return kept


def _labels(ticks: list[datetime]) -> list[str]:
    """The second line has the larger unit, wherever that changes."""
    if all(tick.time() == datetime.min.time() for tick in ticks):
        lines = [(f"{tick.day} {tick:%b}", f"{tick.year}") for tick in ticks]
    else:
        clock = "%H:%M:%S" if any(tick.second for tick in ticks) else "%H:%M"
        lines = [(f"{tick:{clock}}", f"{tick.day} {tick:%b}") for tick in ticks]
    before = ["", *(larger for _, larger in lines)]
    return [
        own + f"\n{larger}" * (larger != b) for (own, larger), b in zip(lines, before, strict=False)
    ]


def _is_spread(times: Floats) -> bool:
    """Whether nearly all of the points would be told apart on an axis of time."""
    crowded = np.count_nonzero(np.diff(times) * _FINEST <= times[-1] - times[0])
    is_long = times[-1] - times[0] > 4 / 86400  # for two ticks at whole seconds
    return bool(is_long and crowded <= max(len(times) // 10, 2))


def _days(times: Sequence[str | None]) -> Floats:
    """As matplotlib counts time."""
    instants = np.array([present(t).removesuffix("Z") for t in times], dtype="datetime64[us]")
    return np.asarray(dates.date2num(instants))  # type: ignore[no-untyped-call]


def _moment(days: float) -> datetime:
    return dates.num2date(days)  # type: ignore[no-untyped-call, no-any-return]
