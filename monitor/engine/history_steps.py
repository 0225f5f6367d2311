"""Cuts a history into steps of time or of events. A stored period is never split."""

import math
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from monitor.arrays import Bools, Ints
from monitor.engine.history import History
from monitor.engine.view import View
from monitor.settings.spans import Span
from monitor.units import DAY, HOUR, MINUTE, NO_TIME, SECOND, format_duration

_WEEK = 7 * DAY
_ROUND = [
    *(unit * count for unit in (SECOND, MINUTE) for count in (1, 5, 15, 30)),
    *(HOUR * count for count in (1, 3, 6, 12, 24, 48)),
]


class Step(NamedTuple):
    start: int  # positions in the history
    stop: int
    begin: int  # the times of all its events are from `begin` up to `end`
    end: int
    window: Span  # its true size

    def view(self, of: View) -> View:
        """`of` has the settled history that this is a step of."""
        assert of.history
        # As in a replay, a window of events ends with its latest one.
        end = self.end - (self.window.duration is None)
        return replace(
            of,
            window=self.window,
            end=None if end == NO_TIME else end,
            seen=self.stop,
            contents=of.history.at(self.start, self.stop),
            reference=None,
            cbpe=None,
        )


class Pieces(NamedTuple):
    """What cannot be cut, oldest first: each stored period, and then each recent event."""

    starts: Ints
    stops: Ints
    firsts: Ints  # the time of its first event
    lasts: Ints  # the latest time in it, or in any piece before it

    @classmethod
    def of(cls, history: History) -> "Pieces":
        recent = history.recent.events.time
        assert recent is not None
        stored = np.array([(p.events, *p.times) for p in history.periods], np.int64).reshape(-1, 3)
        events = np.append(stored[:, 0], np.ones(len(recent), np.int64))
        stops = history.expired + events.cumsum()
        lasts = np.maximum.accumulate(np.append(stored[:, 2], recent))
        return cls(stops - events, stops, np.append(stored[:, 1], recent), lasts)

    def timed(self) -> "Pieces":
        return self._rows(int(self.firsts.searchsorted(NO_TIME + 1)), None)

    def within(self, span: Span, end: int) -> "Pieces":
        """Those that lie wholly in a window. Only a window of time ends at `end`."""
        if span.duration:
            first = self.firsts.searchsorted(end - span.duration)
            return self._rows(int(first), int(self.lasts.searchsorted(end)))
        if span.events and len(self.stops):
            return self._rows(int(self.starts.searchsorted(self.stops[-1] - span.events)), None)
        return self

    def steps(self, size: Span) -> list[Step]:
        """Those that have events. Steps end at multiples of their size, as in a replay."""
        return self.timed()._by_time(size) if size.duration else self._by_events(size)

    def _by_time(self, size: Span) -> list[Step]:
        """The steps that a stored period reaches into become one."""
        length = size.duration
        assert length
        begins, ends = self.firsts // length * length, (self.lasts // length + 1) * length
        return [
            Step(start, stop, begin, end, size if end - begin == length else lasting(end - begin))
            for start, stop, begin, end in self._joined(begins[1:] >= ends[:-1], begins, ends)
        ]

    def _by_events(self, size: Span) -> list[Step]:
        """A step that would end within a stored period goes on to that period's end."""
        count = size.events or np.iinfo(np.int64).max
        cuts = (self.stops // count > self.starts // count)[:-1]
        return [
            Step(start, stop, begin, end, Span(str(stop - start), events=stop - start))
            for start, stop, begin, end in self._joined(cuts, self.firsts, self.lasts + 1)
        ]

    def _joined(self, cuts: Bools, begins: Ints, ends: Ints) -> list[list[int]]:
        """`cuts` says of each piece but the last whether a step ends with it."""
        if not len(self.stops):
            return []
        last = np.flatnonzero(np.append(cuts, True))
        first = np.append(0, last[:-1] + 1)
        columns = self.starts[first], self.stops[last], begins[first], ends[last]
        return list(np.transpose(columns).tolist())

    def _rows(self, first: int, stop: int | None) -> "Pieces":
        return Pieces(*(column[first:stop] for column in self))


def settled(view: View) -> View:
    """With a history of its own that can be read, since other threads may have this view too."""
    assert view.history
    history = view.history.frozen()
    history.settle()
    return replace(view, history=history)


def round_duration(least: float) -> int:
    """
    >>> format_duration(round_duration(7 * MINUTE)), format_duration(round_duration(9 * DAY))
    ('15m', '14d')
    """
    return next((each for each in _ROUND if each >= least), math.ceil(least / _WEEK) * _WEEK)


def round_count(least: float) -> int:
    """
    >>> round_count(0.3), round_count(200), round_count(501)
    (1, 200, 1000)
    """
    power: int = 10 ** int(math.log10(max(least, 1)))
    return next(power * factor for factor in (1, 2, 5, 10) if power * factor >= least)


def lasting(duration: int) -> Span:
    return Span(format_duration(duration), duration=duration)
