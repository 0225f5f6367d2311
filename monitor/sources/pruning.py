"""Which files and row groups --since and --until need not read.

A part is skipped only if its statistics prove that each row's time is outside the range. It may
still hold labels of predictions that are inside: it is then put off, and searched if any lack one.
"""

import re
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from datetime import date, datetime, timedelta

import numpy as np

from monitor.events.instants import instant
from monitor.events.rejections import ValidityMask
from monitor.events.roles import find_roles
from monitor.events.time_range import TimeRange, may_hold_labels
from monitor.events.times import TimeReader
from monitor.settings import Settings
from monitor.sources.entries import ColumnStatistics, LogEntry, PartStatistics
from monitor.sources.file_info import FileInfo
from monitor.units import DAY, NO_TIME

_DATE_KEY = re.compile(r"(?:.*_)?(?:date|day|dt|ds)", re.IGNORECASE)


class Pruning:
    """Of one file."""

    def __init__(self, entry: LogEntry, settings: Settings, time_range: TimeRange) -> None:
        self.is_put_off = False
        self._entry, self._settings, self._range = entry, settings, time_range
        self._read: set[int] = set()
        self._skipped = 0  # row groups

    def wants_file(self) -> bool:
        if (whole := self._entry.statistics) and self._is_outside(whole):
            self.is_put_off = self._may_hold_labels(whole)
            return False
        if (margin := self._settings.partition_margin) is None or self._is_near(margin):
            return True
        self.is_put_off = self._may_hold_labels(whole) if whole else not self._settings.labels
        return False

    def groups_in_range(self, groups: Sequence[PartStatistics]) -> list[int]:
        for place, group in enumerate(groups):
            if self._is_outside(group):
                self._skipped += 1
                self.is_put_off = self.is_put_off or self._may_hold_labels(group)
            else:
                self._read.add(place)
        return sorted(self._read)

    def groups_with_labels(self, groups: Sequence[PartStatistics]) -> list[int]:
        """Of those that have not been read."""
        chosen = [
            place
            for place, group in enumerate(groups)
            if place not in self._read and self._may_hold_labels(group) and not self._scored(group)
        ]
        self._skipped = len(groups) - len(self._read) - len(chosen)
        return chosen

    def note_in(self, info: FileInfo) -> None:
        info.is_put_off, info.skipped_groups = self.is_put_off, self._skipped
        info.is_skipped = not info.names and bool(self._skipped or not info.form)
        could_skip = self._settings.partition_margin is None and not self._is_near(DAY)
        info.is_read_in_vain = could_skip and bool(info.names) and not info.fields

    def _is_near(self, margin: int) -> bool:
        """Whether the partition has no date, or one within `margin` of the range."""
        if (days := partition_days(self._entry.keys)) is None:
            return True
        start, end = (instant(day, self._settings.timezone) for day in days)
        return self._range.overlaps(start - margin, end + margin - 1)

    def _roles(self, part: PartStatistics) -> dict[str, list[str]]:
        own = find_roles(part.names, self._settings.fields)
        return find_roles(self._entry.keys, self._settings.fields) | own

    def _statistics(self, part: PartStatistics, name: str) -> ColumnStatistics:
        own = part.of_column(name)
        if name in self._entry.keys and (self._entry.statistics or not _has(part.names, name)):
            value = self._entry.keys[name]
            return ColumnStatistics(value, value, part.rows if value is None else 0)
        return own or ColumnStatistics()

    def _is_outside(self, part: PartStatistics) -> bool:
        roles = self._roles(part)
        names = next((roles[role] for role in ("time", "created", "date") if role in roles), ())
        if len(names) != 1:
            return False
        low, high, nulls = self._statistics(part, names[0])
        if nulls != 0 or not self._keeps_order(low, high):
            return False
        if names[0] in self._entry.in_utc and isinstance(low, datetime) and not low.tzinfo:
            return False
        reader = TimeReader(self._settings.timezone, self._settings.time_format)
        first, last = reader.read([low, high], ValidityMask("", np.arange(2))).tolist()
        # Around a change of the clocks, local times are not in the order of their instants.
        is_shifting = reader.has_local_times and low != high and not _is_fixed(self._settings)
        slack = DAY * is_shifting
        return NO_TIME < first <= last and not self._range.overlaps(first - slack, last + slack)

    def _keeps_order(self, low: object, high: object) -> bool:
        """Whether the times of all values between these two lie between their times."""
        if isinstance(low, str):
            # Texts sort by their letters, whatever their zones. A clock needs its date, too.
            return low == high and bool(re.fullmatch(r"\d{4}-?\d\d-?\d\d.*", low))
        if isinstance(low, int | float) and isinstance(high, int | float):
            # The count of digits tells seconds from milliseconds.
            is_pattern = "%" in (self._settings.time_format or "")
            return low > 0 and not is_pattern and len(f"{low // 1:.0f}") == len(f"{high // 1:.0f}")
        return isinstance(low, date) and isinstance(high, date)

    def _may_hold_labels(self, part: PartStatistics) -> bool:
        def has_values(name: str) -> bool:
            return part.rows is None or self._statistics(part, name).nulls != part.rows

        names = [*part.names, *self._entry.keys]
        return may_hold_labels(names, self._settings.fields, has_values)

    def _scored(self, part: PartStatistics) -> bool:
        """Whether each row has a score, and so none is a label alone."""
        roles = self._roles(part)
        names = [name for role in ("score", "prediction") for name in roles.get(role, ())]
        return part.is_full is not None and any(map(part.is_full, names))


def partition_days(keys: Mapping[str, str | None]) -> tuple[datetime, datetime] | None:
    """The start and the end of the day, month or year that a partition's keys name.

    >>> [day.isoformat()[:10] for day in partition_days({"year": "2026", "month": "12"})]
    ['2026-12-01', '2027-01-01']
    """
    named = {key.lower(): value for key, value in keys.items() if value}
    with suppress(ValueError, OverflowError):
        if "year" in named:
            year, month = int(named["year"]), int(named.get("month", 0))
            if not month:
                return datetime(year, 1, 1), datetime(year + 1, 1, 1)
            if "day" not in named:
                return datetime(year, month, 1), datetime(year + month // 12, month % 12 + 1, 1)
            start = datetime(year, month, int(named["day"]))
        else:
            [day] = [value for key, value in named.items() if _DATE_KEY.fullmatch(key)]
            start = datetime.combine(date.fromisoformat(day), datetime.min.time())
        return start, start + timedelta(days=1)
    return None


def _has(names: Collection[str], wanted: str) -> bool:
    return any(name.strip().casefold() == wanted.casefold() for name in names)


def _is_fixed(settings: Settings) -> bool:
    """Whether the zone has one offset for all times."""
    return settings.timezone is not None and settings.timezone.utcoffset(None) is not None
