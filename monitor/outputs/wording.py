"""Counts and times in sentences. All times are in UTC."""

from datetime import datetime

from monitor.units import DAY, HOUR, MINUTE, SECOND, date_of, instant_of

_UNITS = ((DAY, "day"), (HOUR, "hour"), (MINUTE, "minute"), (SECOND, "second"))


def several(count: float, noun: str, plural: str = "") -> str:
    return f"{count:,.0f} {noun if count == 1 else plural or noun + 's'}"


def percent(share: float) -> str:
    """
    >>> percent(0.4), percent(0.0312), percent(1e-5)
    ('40%', '3.1%', 'under 0.1%')
    """
    return "under 0.1%" if 0 < share < 0.001 else f"{share:.{1 if 0 < share < 0.095 else 0}%}"


def capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]


def how_long(duration: float) -> str:
    """
    >>> how_long(90 * MINUTE), how_long(4.9 * DAY), how_long(0)
    ('90 minutes', '5 days', '0 seconds')
    """
    size, unit = next((each for each in _UNITS if duration >= 2 * each[0]), _UNITS[-1])
    return several(round(max(duration, 0) / size), unit)


def ago(duration: float) -> str:
    return "just now" if duration < 2 * SECOND else f"{how_long(duration)} ago"


def moment(time: int | str) -> str:
    """
    >>> moment("2027-06-20T09:50:12Z")
    '20 June 2027, 09:50 UTC'
    """
    date = date_of(instant_of(time) if isinstance(time, str) else time)
    return f"{_day(date)}, {date:%H:%M} UTC"


def between(begin: int, end: int) -> str:
    """From `begin` up to `end`. Of days, an hour or two at either edge are not told.

    >>> june = instant_of("2027-06-20T00:00:00Z")
    >>> between(june - HOUR, june + 5 * DAY), between(june, june + 20 * DAY)
    ('from 20 to 24 June 2027', 'from 20 June to 9 July 2027')
    >>> between(june, june + DAY), between(june + HOUR, june + 2 * HOUR)
    ('on 20 June 2027', 'on 20 June 2027, 01:00 to 02:00 UTC')
    >>> between(june, june + DAY + 1)
    'from 20 to 21 June 2027'
    """
    if begin % DAY == (end - 1) % DAY == 0:  # times that are only dates
        end += DAY - 1
    if end - begin > 2 * DAY or begin % DAY == end % DAY == 0:
        first, last = date_of(begin + 3 * HOUR), date_of(end - 3 * HOUR)
        if first.date() == last.date():
            return f"on {_day(first)}"
        parts = 3 if first.year != last.year else 2 if first.month != last.month else 1
        return f"from {' '.join(_day(first).split()[:parts])} to {_day(last)}"
    first, last = date_of(begin), date_of(end)
    if first.date() != date_of(end - 1).date():
        return f"from {first.day} {first:%B}, {first:%H:%M} to {moment(end)}"
    clock = "%H:%M:%S" if end - begin < 2 * MINUTE else "%H:%M"
    until = f"{last:{clock}}" if end % DAY else "24:00"
    return f"on {_day(first)}, {first:{clock}} to {until} UTC"


def _day(date: datetime) -> str:
    return f"{date.day} {date:%B} {date.year}"
