"""A range of a history as a timeline, and its segments as a heat map."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from monitor.alerts.explanation import time_of
from monitor.arrays import Bools
from monitor.engine.binned_past import BinnedPast, Measure
from monitor.engine.history_steps import Pieces, Step, lasting, round_duration
from monitor.outputs.findings.falls import (
    Fall,
    UsualRange,
    range_of,
    segment_name,
    title_for,
    usual_range,
)
from monitor.outputs.snapshot.timeline import source_of, steps_of, versions_of
from monitor.outputs.snapshot.window import listed
from monitor.outputs.wording import between, capitalised, several
from monitor.settings.spans import Span
from monitor.stats.snapshot import FallMark, Stretch, TimelineSection
from monitor.units import DAY, NO_TIME, date_of, format_time

SHADES = (0.02, 0.05, 0.1, 0.2, 0.3)  # how far under the usual value each begins

_MOST_PANELS, _MOST_CELLS, _MOST_TICKS = 3, 75, 7
_ENOUGH_STEPS, _EVENTS_A_CELL = 14, 120
_BY_DAY = 14, 200  # days: so many are told by day, which evens out the hours
_ERRORS = 2.0  # of a cell's value, which are not shaded


class Cell(NamedTuple):
    """One step, placed in percent of its axis."""

    left: float
    width: float
    ends: tuple[str, str]  # as an address has them: times, or counts of events
    words: str
    value: float
    shade: int = 0


class HeatRow(NamedTuple):
    name: str
    cells: list[Cell]
    worst: Cell


class OverTime(NamedTuple):
    data: TimelineSection
    cells: list[Cell]
    limits: tuple[int, int] | None  # of an axis of time

    @property
    def ticks(self) -> list[tuple[float, str]]:
        assert self.limits
        begin, end = self.limits
        size = round_duration((end - begin) / _MOST_TICKS)
        dates = {t: date_of(t) for t in range(-(-begin // size) * size, end - size // 2, size)}
        return [
            (100 * (t - begin) / (end - begin), f"{d:%H:%M}" if t % DAY else f"{d.day} {d:%b}")
            for t, d in dates.items()
        ]


def in_range(pieces: Pieces, since: int) -> Pieces:
    first = int(pieces.lasts.searchsorted(since))
    return Pieces(*(column[first:] for column in pieces))


def over_time(
    past: BinnedPast, falls: Sequence[Fall], healthy: Bools, since: int, now: int | None
) -> OverTime | None:
    """None without two points. The axis runs on to `now`, so that a stream that stopped shows."""
    pieces = in_range(past.pieces, since)
    timed = pieces.timed()
    days = (timed.lasts[-1] - timed.firsts[0]) / DAY if len(timed.stops) else 0
    size, steps = steps_of(pieces, lasting(DAY) if _BY_DAY[0] < days < _BY_DAY[1] else Span("all"))
    if len(steps) < 2:
        return None
    counts, latest = past.of_steps(steps), int(past.pieces.lasts[-1]) + 1
    measures = [*dict.fromkeys([past.headline, *(fall.measure for fall in falls)])][:_MOST_PANELS]
    values = {title_for(past, own): past.values(own, counts) for own in measures}
    if np.isnan(first := next(iter(values.values()))).all():
        return None
    steps[-1] = steps[-1]._replace(end=min(steps[-1].end, max(now or 0, latest)))
    limits = (steps[0].begin, max(steps[-1].end, now or NO_TIME)) if size.duration else None
    events = [step.stop - step.start for step in steps]
    usual = [_band(past, own, healthy, steps) for own in measures]
    nothing: list[float | None] = [None] * len(steps)
    whole = steps[0]._replace(stop=steps[-1].stop, end=limits[1] if limits else NO_TIME)
    data: TimelineSection = {
        "source": source_of(size, steps),
        "seen": [step.stop for step in steps],
        "start": [limits and format_time(step.begin) for step in steps],
        "end": [limits and format_time(step.end) for step in steps],
        "events": events,
        "versions": versions_of(past.view),
        "extent": _stretch(whole),
        "metrics": {
            title: {"value": listed(own, 4), "low": nothing, "high": nothing, "estimated": nothing}
            for title, own in values.items()
        },
        "usual": {
            title: listed(own[1:], 4)
            for title, own in zip(values, usual, strict=True)
            if own.low <= own.high
        },
        "falls": [],
    }
    for fall in falls:
        start, stop = past.pieces.starts.searchsorted(fall.during[:2]).tolist()
        levels = listed([past.value(own, (start, stop)) for own in measures], 4)
        named = dict(zip(values, levels, strict=True))
        band = usual[measures.index(fall.measure)] if fall.measure in measures else None
        if band and band.low > fall.value and fall.events >= np.median(events):
            fall.usual = band  # so that its sentence says what the picture shows
        data["falls"].append({**_stretch(fall.during), "segment": "", "values": named})
    cells = _cells(steps, first.tolist(), next(iter(values)), limits or whole[:2], bool(limits))
    return OverTime(data, cells, limits)


def _band(past: BinnedPast, measure: Measure, healthy: Bools, steps: list[Step]) -> UsualRange:
    """Of the healthy steps; or where the range has few, of stretches like them in all history."""
    events = np.median([step.stop - step.start for step in steps])
    usual, unhealthy = (
        usual_range(past, measure, healthy, float(events)),
        past.pieces.starts[~healthy],
    )
    sound = [step for step in steps if not np.diff(unhealthy.searchsorted(step[:2]))[0]]
    if len(sound) < _ENOUGH_STEPS or sound[-1].end - sound[0].begin < _BY_DAY[0] * DAY:
        return usual
    return range_of(usual.level, past.values(measure, past.of_steps(sound)))


def segment_mark(fall: Fall) -> FallMark:
    return {**_stretch(fall.during), "segment": fall.segment, "values": {}}


def heat_row(
    segment: BinnedPast, measure: Measure, usual: float, limits: tuple[int, int]
) -> HeatRow | None:
    """A small segment has longer cells, so that each has events enough."""
    pieces = in_range(segment.pieces.timed(), limits[0])
    if not len(pieces.stops):
        return None
    own, events = pieces.lasts[-1] - pieces.firsts[0], pieces.stops[-1] - pieces.starts[0]
    least = max((limits[1] - limits[0]) / _MOST_CELLS, own * min(_EVENTS_A_CELL / events, 1 / 4))
    longest = min((pieces.lasts - pieces.firsts).max(), DAY)
    longest = DAY if limits[1] - limits[0] > _BY_DAY[0] * DAY else longest
    steps = pieces.steps(lasting(round_duration(max(least, longest))))
    counts = segment.of_steps(steps)
    values, trials = segment.values(measure, counts), segment.trials(measure, counts)
    under = usual - values - _ERRORS * np.sqrt(usual * (1 - usual) / trials.clip(0.1))
    if np.isnan(under).all():
        return None
    shades = np.where(np.isnan(under), -1, np.searchsorted(SHADES, under, "right")).tolist()
    cells = _cells(steps, values.tolist(), title_for(segment, measure), limits, True)
    cells = [cell._replace(shade=shade) for cell, shade in zip(cells, shades, strict=True)]
    name = segment_name(dict(segment.view.series.segment))
    return HeatRow(name, cells, cells[int(np.nanargmax(under))])


def _cells(
    steps: list[Step], values: list[float], title: str, limits: tuple[int, int], is_timed: bool
) -> list[Cell]:
    cells, (first, last) = [], limits
    for (start, stop, begin, end, _), value in zip(steps, values, strict=True):
        when, ends = f"events {start + 1:,} to {stop:,}", (str(start), str(stop))
        if is_timed:
            when, ends = between(begin, end), (format_time(begin), format_time(end))
        left, right = np.clip((begin, end) if is_timed else (start, stop), first, last) - first
        said = f"{title} {value:.3f}" if value == value else f"no {title}"
        words = f"{capitalised(when)}: {said}, of {several(stop - start, 'event')}"
        percents = (round(float(100 * own / (last - first)), 2) for own in (left, right - left))
        cells.append(Cell(next(percents), next(percents), ends, words, value))
    return cells


def _stretch(step: Step) -> Stretch:
    is_timed = step.begin != NO_TIME
    times = [time_of(time) if is_timed else None for time in (step.begin, step.end)]
    return {"seen": [step.start, step.stop], "times": times}
