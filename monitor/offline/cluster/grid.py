"""Where events are cut into periods, and at which step each period takes effect."""

from collections.abc import Iterable

import numpy as np

from monitor.arrays import Ints
from monitor.engine.view import SeriesKey
from monitor.settings import Settings
from monitor.stats.selection import selection_of
from monitor.units import DAY, HOUR, MINUTE, NO_TIME, SECOND

# Each divides the next, so periods of two lengths merge into the longer; and into a history's.
LENGTHS = (
    *(SECOND * count for count in (5, 15, 30)),
    *(MINUTE * count for count in (1, 5, 15, 30)),
    *(HOUR * count for count in (1, 3, 6, 12)),
    *(DAY << doubled for doubled in range(24)),
)
MOST_PERIODS, FEWEST_PERIODS = 10_000, 32  # a series, besides those that steps and windows cut
_MOST_BRIEF = 720  # of under five minutes, which only a short log needs
_PARTS, _FOR_INTERVALS = 6, 1000  # of a window, at least; and periods, if only intervals need them


class Grid:
    def __init__(self, settings: Settings, is_watched: bool) -> None:
        self._settings = settings
        self._is_watched = is_watched
        steps = [(w.duration, (settings.step or w).duration) for w in settings.every_window()]
        self._steps = {(every, 0) for _, every in steps if every}
        self._edges = {(e, at) for size, e in steps if size and e for at in (0, -size % e)}
        self._sizes = [size for size, _ in steps if size]
        self._has_all = len(self._sizes) < len(steps)
        self._is_all_stepped = self._has_all and bool(settings.step)
        selection = selection_of(settings)
        self._has_intervals, self._has_evidence = selection.intervals, selection.fluctuations

    def shortest(self, key: SeriesKey) -> int:
        """The shortest periods that a series has use for."""
        if self._is_followed(key):
            return LENGTHS[0]
        if not (self._has_intervals or (key.segment and self._has_evidence)):
            return LENGTHS[-1]
        part = min(min(self._sizes, default=0) // _PARTS, DAY)
        return max(each for each in LENGTHS if each <= max(part, LENGTHS[0]))

    def most(self, key: SeriesKey, series: int) -> int:
        """The periods that one of so many series may have, since each costs time."""
        if self._is_followed(key):
            return MOST_PERIODS
        most = _FOR_INTERVALS // series if key.segment else _FOR_INTERVALS
        return 1 if most < _PARTS else most if self._sizes else min(most, FEWEST_PERIODS)

    def starts(self, times: Ints, length: int) -> Ints:
        """Of each time's period. No window's edge lies within one."""
        return _floor(times, [(length, 0), *self._edges])

    def steps(self, model: str, clock: Ints) -> Ints:
        """The start of the step in which each row takes effect; one for all, without steps."""
        return _floor(self._delayed(model, clock), self._steps)

    def arrivals(self, model: str, clock: Ints, times: Ints) -> Ints:
        """As `steps`, but with fewer distinct ones where no result can tell: while an event is
        ahead of every window, and once it is too old for them all."""
        if self._is_all_stepped or not self._sizes or self._delayed(model, clock) is times:
            return self.steps(model, clock)
        lateness = self._delayed(model, clock) - times
        doubled = np.left_shift(1, np.frexp(lateness.clip(1))[1], dtype=np.int64)
        lateness = np.where(lateness >= max(self._sizes), doubled, lateness.clip(0))
        return _floor(times + lateness, self._steps)

    def _is_followed(self, key: SeriesKey) -> bool:
        """By alerts, a report or floors."""
        own = self._settings.of_model(key.model)
        if key.segment:
            return self._is_watched and own.alert.segments
        return self._is_watched or bool(own.floors)

    def _delayed(self, model: str, clock: Ints) -> Ints:
        lag = self._settings.of_model(model).join.lag
        return np.maximum(clock, NO_TIME + lag) - lag if lag else clock


def most_periods(length: int, most: int) -> int:
    return min(most, _MOST_BRIEF) if length < 5 * MINUTE else most


def _floor(times: Ints, edges: Iterable[tuple[int, int]]) -> Ints:
    """The last edge by each time. Edges are so far apart, and offset from the epoch."""
    floors = np.full(len(times), NO_TIME)
    for every, offset in edges:
        np.maximum(floors, (times - offset) // every * every + offset, out=floors)
    floors[times == NO_TIME] = NO_TIME
    return floors
