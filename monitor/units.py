"""Durations, sizes and instants. Time is a whole number of microseconds since the epoch."""

import re
import time
from collections.abc import Callable
from datetime import datetime, timedelta

SECOND = 1_000_000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR
NO_TIME = -(2**63)

KIB = 1024
MIB = 1024 * KIB
GIB = 1024 * MIB

Clock = Callable[[], int]

_DURATIONS = {"w": 7 * DAY, "d": DAY, "h": HOUR, "m": MINUTE, "s": SECOND, "ms": 1000}
_SIZES = {"": 1, "k": 10**3, "m": 10**6, "g": 10**9, "t": 10**12}
_SIZES |= {"ki": KIB, "mi": MIB, "gi": GIB, "ti": 1024 * GIB}
_DURATION_PART = r"(\d+(?:\.\d+)?) ?(ms|[wdhms])"
_EPOCH = datetime(1970, 1, 1)
_LONGEST = 36_500 * DAY


def wall_clock() -> int:
    return time.time_ns() // 1000


def parse_duration(value: object) -> int:
    """
    >>> parse_duration("1h30m") == 90 * MINUTE
    True
    """
    if isinstance(value, timedelta):
        return value // timedelta(microseconds=1)
    text = str(value).strip()
    if not re.fullmatch(f"(?:{_DURATION_PART} ?)+", text):
        raise ValueError(f"{text!r} is not a duration, such as 30s, 15m, 1h or 7d")
    parts = re.findall(_DURATION_PART, text)
    duration = round(sum(float(number) * _DURATIONS[unit] for number, unit in parts))
    if duration > _LONGEST:
        raise ValueError(f"{text!r} is longer than 100 years")
    return duration


def format_duration(duration: int) -> str:
    """
    >>> format_duration(90 * MINUTE)
    '90m'
    """
    for unit in ("d", "h", "m"):
        if duration and duration % _DURATIONS[unit] == 0:
            return f"{duration // _DURATIONS[unit]}{unit}"
    return f"{duration / SECOND:.16g}s"


def parse_size(value: object) -> int:
    """
    >>> parse_size("512MiB") == 512 * MIB
    True
    """
    match = re.fullmatch(r"(\d+(?:\.\d+)?) ?((?:[kmgt]i?)?)b?", str(value).strip().lower())
    if not match:
        raise ValueError(f"{value!r} is not a size, such as 64MiB or 2GB")
    return round(float(match[1]) * _SIZES[match[2]])


def format_size(size: int) -> str:
    """
    >>> format_size(3 * MIB // 2)
    '1.5MiB'
    """
    for unit, name in ((GIB, "GiB"), (MIB, "MiB"), (KIB, "KiB")):
        if size >= unit:
            return f"{size / unit:.4g}{name}"
    return f"{size}B"


def format_time(instant: int) -> str:
    """
    >>> format_time(1_798_884_000 * SECOND)
    '2027-01-02T10:00:00Z'
    """
    return date_of(instant).isoformat() + "Z"


def instant_of(time: str) -> int:
    """Of a time in UTC, as results have it."""
    return (datetime.fromisoformat(time.removesuffix("Z")) - _EPOCH) // timedelta(microseconds=1)


def date_of(instant: int) -> datetime:
    """In UTC, without a zone."""
    return _EPOCH + timedelta(microseconds=instant)
