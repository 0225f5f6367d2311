"""The rows that --since and --until choose: predictions by their time, and every label apart."""

from collections.abc import Callable, Collection, Mapping
from itertools import compress
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from monitor.arrays import Bools, Ints
from monitor.errors import InputError
from monitor.events.instants import EARLIEST, LATEST, instant
from monitor.events.parsed import ParsedTable
from monitor.events.parsing import Arrival, FieldReader
from monitor.events.rejections import Rejected
from monitor.events.roles import IMPLIED, find_roles
from monitor.events.table import Table
from monitor.settings import Settings
from monitor.units import NO_TIME, format_time


class TimeRange(NamedTuple):
    """From `start` up to, but not including, `end`."""

    start: int
    end: int

    @classmethod
    def of(cls, settings: Settings) -> "TimeRange | None":
        since, until, zone = settings.since, settings.until, settings.timezone
        if not (since or until):
            return None
        own = cls(
            instant(since, zone) if since else EARLIEST, instant(until, zone) if until else LATEST
        )
        if own.start >= own.end:
            raise InputError(f"--since must be before --until, but they give the times {own}")
        return own

    def __str__(self) -> str:
        since = [f"from {format_time(self.start)}"] if self.start != EARLIEST else []
        until = [f"before {format_time(self.end)}"] if self.end != LATEST else []
        return " and ".join(since + until)

    def overlaps(self, first: int, last: int) -> bool:
        return first < self.end and last >= self.start

    def excludes(self, times: Ints) -> Bools:
        """A row without a time is not known to be outside."""
        return np.asarray((times != NO_TIME) & ((times < self.start) | (times >= self.end)))


def at_all_times(settings: Settings) -> Settings:
    return settings.but(since=None, until=None)


def may_hold_labels(
    names: Collection[str],
    fields: Mapping[str, str],
    has_values: Callable[[str], bool] = lambda name: True,
) -> bool:
    """Whether rows with these fields can be labels apart, which have a label and an id."""
    roles, own = find_roles(names, fields), {name.strip().casefold() for name in names}

    def is_there(path: str) -> bool:
        loose = path.strip().casefold()
        return (loose in own or loose.partition(".")[0] in own) and has_values(path)

    return all(any(map(is_there, [*roles.get(r, ()), IMPLIED + r])) for r in ("label", "id"))


class LogReader(FieldReader):
    """Leaves rows out before they are read, so that they say nothing of a model's schema."""

    def __init__(self, settings: Settings, *, all_ids: bool = False) -> None:
        super().__init__(settings, all_ids=all_ids)
        self._range = TimeRange.of(settings)
        if self._range:
            self._scout = FieldReader(settings)  # looks for labels among the rows outside
            self._scout.times = self.times

    def read(self, table: Table, arrival: Arrival | None = None) -> ParsedTable:
        if self._range and len(table):
            times = self._fields_of(table).times(self.times)
            if times is not None and (outside := self._range.excludes(times)).any():
                table = self._without(table, outside)
        return super().read(table, arrival)

    def _without(self, table: Table, outside: Bools) -> Table:
        rejected = [own for each in table.rejected if (own := _inside(each, table.lines, outside))]
        kept, rows = ~outside, np.flatnonzero(outside)
        if may_hold_labels(table.names, self._settings.fields):
            for parsed in self._scout.read(replace(table.take(rows), lines=rows)).batches:
                kept[parsed.validity.lines[parsed.validity.kept & ~parsed.answered]] = True
        return replace(table.take(np.flatnonzero(kept)), rejected=rejected)


def _inside(rejected: Rejected, lines: Ints, outside: Bools) -> Rejected:
    """A line that could not be decoded is taken to be of the time of the row before it."""
    stays = ~outside[np.maximum(lines.searchsorted(rejected.lines) - 1, 0)]
    messages = list(compress(rejected.messages, stays))
    return replace(rejected, lines=rejected.lines[stays], messages=messages)
