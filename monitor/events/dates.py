"""Dates in text. Texts that differ only in their digits share a form, and are read together."""

import re
from collections.abc import Iterator
from functools import cache, lru_cache

import numpy as np
from msgspec import Struct

from monitor.arrays import Array, Bools, Ints
from monitor.events.categorical import Categorical
from monitor.units import DAY, HOUR, MINUTE, SECOND

_MONTHS = "january february march april may june july august september october november december"
_DATES = (
    r"(?P<year>0000)[-/.年] ?(?P<month>00?)[-/.月] ?(?P<day>00?)日?",
    r"(?P<first>00?)[-/.] ?(?P<second>00?)[-/.] ?(?P<year>0000|00)",
    r"(?P<day>00?)(?:st|nd|rd|th|\.)?[-/ ]?(?P<name>[a-z]{3,9})[-/ .,]*(?P<year>0000|00)",
    r"(?P<name>[a-z]{3,9})[-/ .]+(?P<day>00?)(?:st|nd|rd|th)?[-/ ,]+(?P<year>0000|00)",
    r"(?P<year>0000)[-/ ](?P<name>[a-z]{3,9})[-/ ](?P<day>00?)",
    r"(?P<year>0000)(?P<month>00)(?P<day>00)(?=t)",
)
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*[., ]+)?"
_CLOCK = (
    r"(?:(?:t| at |[ ,:_]+)(?P<hour>00?)[:.]?(?P<minute>00)"
    r"(?:[:.]?(?P<seconds>00)(?:[.,](?P<fraction>0{1,6})0*)?)?\s*(?:(?P<half>[ap])\.?m\.?)?"
    r" ?(?P<utc>z|utc|gmt)?(?:(?P<sign>[-+])(?P<zone_hour>00?)(?::?(?P<zone_minute>00))?)?"
    r"(?: utc|\[[a-z_/]+\])?)?"
)


class Dates(Struct, frozen=True):
    """Texts of one form, taken apart."""

    match: re.Match[str]  # of the form
    grid: Array  # a row of bytes a text

    @property
    def is_unordered(self) -> bool:
        """Whether the form leaves open which number is the day."""
        return "first" in self.match.re.groupindex

    @property
    def has_zone(self) -> bool:
        return bool(self.match["utc"] or self.match["sign"])

    def number(self, part: str) -> Array:
        start, stop = self.match.span(part)
        start, stop = (len(self.match.string[: max(at, 0)].encode()) for at in (start, stop))
        value = np.zeros(len(self.grid), dtype=np.int32)
        for place in range(start, stop):
            value *= 10
            value += self.grid[:, place] & 15
        return value

    def times(self, day_first: bool) -> tuple[Ints, Bools]:
        """Microseconds since the epoch, as if in UTC where there is no zone; and which exist."""
        days, valid = self._days(day_first)
        hour, minute, second = map(self.number, ("hour", "minute", "seconds"))
        if half := self.match["half"]:
            valid &= hour <= 12
            hour = hour % 12 + 12 * (half.lower() == "p")
        valid &= (hour < 24) & (minute < 60) & (second <= 60)
        times = days * DAY + (hour * 3600 + minute * 60 + second).astype(np.int64) * SECOND
        if digits := self.match["fraction"]:
            times += self.number("fraction") * 10 ** (6 - len(digits))
        if sign := self.match["sign"]:
            hours, minutes = self.number("zone_hour").astype(np.int64), self.number("zone_minute")
            valid &= (hours < 24) & (minutes < 60)
            times -= int(f"{sign}1") * (hours * HOUR + minutes.astype(np.int64) * MINUTE)
        return times, valid

    def _days(self, day_first: bool) -> tuple[Ints, Bools]:
        year = self.number("year")
        if len(self.match["year"]) == 2:
            year += np.where(year < 69, 2000, 1900)
        if self.is_unordered:
            day, month = map(self.number, ("first", "second")[:: 1 if day_first else -1])
        elif "name" in self.match.re.groupindex:
            day, month = self.number("day"), np.full(len(year), _month(self.match["name"]))
        else:
            day, month = self.number("day"), self.number("month")
        months = (year - 1970) * 12 + month - 1
        low = int(months.min())
        starts = np.arange(low, months.max() + 2).astype("M8[M]").astype("M8[D]").view(np.int64)
        days = starts.take(months - low) + (day - 1)
        return days, (month >= 1) & (month <= 12) & (day >= 1) & (days < starts[1:][months - low])


def by_form(grid: Array) -> Iterator[tuple[str, slice | Ints]]:
    """Each form, with 0 for every digit, and its rows."""
    digits = grid - np.uint8(ord("0"))
    forms = np.ascontiguousarray(grid - digits * (digits < 10))
    alike = not np.count_nonzero(forms[1:].ravel() != forms[:-1].ravel())
    texts = forms.view(f"S{grid.shape[1]}").ravel()
    for form, rows in (
        [(texts[0], slice(None))] if alike else Categorical.of(texts.tolist()).groups()
    ):
        yield form.decode(errors="replace"), rows


@lru_cache(maxsize=1024)
def match_form(form: str) -> re.Match[str] | None:
    """
    >>> match_form("Jan 0, 0000 0:00 PM").span("day"), match_form("00:00")
    ((4, 5), None)
    """
    return next((match for date in _DATES if (match := _pattern(date).fullmatch(form))), None)


@cache
def _pattern(date: str) -> re.Pattern[str]:
    return re.compile(rf"\s*{_WEEKDAY}{date}{_CLOCK}\s*", re.IGNORECASE)


def _month(name: str) -> int:
    starts = [month.startswith(name.lower()) for month in _MONTHS.split()]
    return starts.index(True) + 1 if any(starts) else 0
