"""A question to the history, as HTTP, the command line and Python all ask it."""

import heapq
import re
from bisect import bisect
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from itertools import repeat
from typing import Any, TypeVar

import numpy as np
from msgspec import Struct

from monitor.engine.history_steps import Pieces, Step, settled
from monitor.engine.versions import Marks
from monitor.engine.view import View
from monitor.errors import InputError, did_you_mean
from monitor.events.instants import BAD_TIME, from_epoch, instant
from monitor.events.rejections import quote
from monitor.settings.declare import number, text
from monitor.settings.spans import Span, span
from monitor.stats.result import Result, VersionBegan
from monitor.stats.selection import Selection
from monitor.units import NO_TIME, format_time, parse_duration

T = TypeVar("T")
When = str | timedelta | datetime | float

MOST_RESULTS = 2500
MOST_CELLS = 20_000_000  # of all the confusion matrices in an answer
_MOST_STEPS = 100_000  # with those that hold no event
_NO_END = np.iinfo(np.int64).max
_LEAST_EPOCH = 1e8  # seconds; a smaller number is a duration that lacks its unit
_NARROW = "Give a longer step, a later since or an earlier until"


class NoSuchSeries(InputError):
    """A model or a segment of which no history is kept."""


class HistoryQuery(Struct, frozen=True):
    step: Span
    since: int
    until: int
    model: str | None
    segments: Sequence[str]  # each FIELD or FIELD=VALUE

    @classmethod
    def of(
        cls,
        now: int,
        since: When | None = None,
        until: When | None = None,
        step: int | str | timedelta = "1d",
        model: str | None = None,
        segments: Sequence[str] = (),
    ) -> "HistoryQuery":
        size = _parsed("step", _step, step)
        start = NO_TIME if since is None else _parsed("since", lambda v: _time(v, now), since)
        end = _NO_END if until is None else _parsed("until", lambda v: _time(v, now), until)
        if start >= end:
            raise InputError("since must be earlier than until. A duration counts back from now.")
        steps = 0 if since is None else (min(end, now) - start) // (size.duration or _NO_END)
        if steps > _MOST_STEPS:
            raise InputError(f"that is {steps:,} steps, of {_MOST_STEPS:,} at most. {_NARROW}.")
        return cls(size, start, end, model, segments)

    def results(self, views: Sequence[View], selection: Selection) -> Iterator[Result]:
        """Oldest first. What is wrong with the question is raised before any is evaluated."""
        every: list[list[tuple[Step, View, list[VersionBegan]]]] = []
        results = cells = 0
        for view in map(settled, self._chosen(views)):
            assert view.history
            steps = Pieces.of(view.history).steps(self.step)
            marked = zip(steps, repeat(view), _versions_began(steps, view.versions), strict=False)
            every.append([m for m in marked if m[0].end > self.since and m[0].begin < self.until])
            results += len(every[-1])
            cells += len(every[-1]) * len(view.classes.names) ** 2
            if results > MOST_RESULTS or cells > MOST_CELLS:
                most = min(MOST_RESULTS, MOST_CELLS * results // max(cells, 1))
                raise InputError(
                    f"that is over {most:,} results. {_NARROW}, or name one model or segment."
                )
        in_order = heapq.merge(*every, key=lambda each: each[0].end)
        return (_result(step.view(view), began, selection) for step, view, began in in_order)

    def _chosen(self, views: Sequence[View]) -> list[View]:
        """A view of each series that is asked for."""
        series = {view.series: view for view in views if view.history}
        if views and not series:
            raise NoSuchSeries("no history is kept. Set history.keep to a duration, such as 400d.")
        if self.model is not None:
            _require("model", self.model, {key.model for key in series})
        names = {
            key: [name for f, value in key.segment for name in (f, f"{f}={value}")]
            for key in series
            if self.model in (None, key.model)
        }
        for wanted in self.segments:
            _require("segment", wanted, {own["=" in wanted] for own in names.values() if own})
        wanted_any = set(self.segments).intersection
        return [series[key] for key, own in names.items() if not own or wanted_any(own)]


def _result(view: View, began: list[VersionBegan], selection: Selection) -> Result:
    result = view.evaluate(selection)
    return result | {"versions_began": began} if began else result


def _versions_began(steps: Sequence[Step], marks: Marks) -> list[list[VersionBegan]]:
    """In each step, oldest first."""
    began, ends = [list[VersionBegan]() for _ in steps], [step.end for step in steps]
    for version, mark in sorted(marks.items(), key=lambda each: (each[1].began, each[1].position)):
        if (place := bisect(ends, mark.began)) < len(steps) and steps[place].begin <= mark.began:
            began[place].append({"version": version, "time": format_time(mark.began)})
    return began


def _require(what: str, name: str, known: set[str]) -> None:
    if name not in known:
        hint = did_you_mean(name, known) if known else f"No {what} has one."
        raise NoSuchSeries(f"{what}: {quote(name)} has no history. {hint}")


def _parsed(name: str, parse: Callable[[Any], T], value: Any) -> T:
    try:
        return parse(value)
    except ValueError as error:
        raise InputError(f"{name}: {error}") from None


def _step(value: Any) -> Span:
    with suppress(ValueError):
        if (size := span(value)).duration or 0 < (size.events or 0) < _NO_END:
            return size
    raise ValueError(f"{value!r} is not a duration (15m, 1h, 7d) or a number of events (1000)")


def _time(value: Any, now: int) -> int:
    """
    >>> _time("1s", 3_000_000), _time("1970-01-01T01:00:02+01:00", 0), _time("1970-01-01", 0)
    (2000000, 2000000, 0)
    """
    if isinstance(value, datetime):
        return instant(value, UTC)
    with suppress(ValueError, OverflowError):
        return now - parse_duration(value)
    with suppress(ValueError):
        if (count := number(value)) >= _LEAST_EPOCH:
            [time] = from_epoch(np.array([count])).tolist()
            if time != BAD_TIME:
                return int(time)
    with suppress(ValueError):
        # In a URL, the + of an offset becomes a space unless it was escaped.
        spelt = re.sub(r"(:\d\d(?:\.\d+)?) (?=\d\d:?\d\d$)", r"\1+", text(value))
        return instant(datetime.fromisoformat(spelt), UTC)
    raise ValueError(
        f"{value!r} is not a duration (14d) or a time (2027-01-02, 2027-01-02T10:00:00Z)"
    )
