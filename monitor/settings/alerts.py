"""Settings of the alerts. Each can differ from model to model."""

import re
from pathlib import Path
from typing import Any, NamedTuple

from monitor.settings.declare import count, number, path, setting, share, switch, text
from monitor.settings.group import Group
from monitor.settings.spans import Span, span
from monitor.units import DAY, parse_duration

FEWEST_EVENTS = 100  # in a reference


def reference(value: Any) -> Span | Path:
    """
    >>> reference("5,000").events, reference("7d").name, reference("test.csv").name
    (5000, '7d', 'test.csv')
    """
    if isinstance(value, Path):
        return value
    try:
        parsed = span(value.replace(",", "") if isinstance(value, str) else value)
    except ValueError:
        return path(value)
    if not (parsed.events or parsed.duration):
        raise ValueError("a reference has an end: give a number of events, a duration or a file")
    if parsed.events and parsed.events < FEWEST_EVENTS:
        raise ValueError(f"a reference needs at least {FEWEST_EVENTS} events")
    return parsed


def drop(value: Any) -> float:
    if not 0.001 <= (parsed := share(value)) <= 0.5:
        raise ValueError(f"{value!r} is not between 0.001 and 0.5")
    return parsed


class FalseAlarms(NamedTuple):
    rate: float  # a day, or an event
    is_by_time: bool


_DAYS = {"year": 365.25, "y": 365.25, "month": 365.25 / 12, "week": 7, "day": 1, "hour": 1 / 24}
_BY_TIME, _BY_EVENTS = FalseAlarms(1 / _DAYS["year"], True), FalseAlarms(1e-7, False)


def false_alarms(value: Any) -> FalseAlarms:
    """
    >>> false_alarms("1%/100,000").rate, false_alarms("7/week").rate, false_alarms("1/4d").rate
    (1e-07, 1.0, 0.25)
    """
    if isinstance(value, FalseAlarms):
        return value
    alarms, slash, per = (part.strip() for part in text(value).lower().partition("/"))
    if not slash:
        raise ValueError(f"{value!r} does not say per what, as 1/year and 1%/100000 do")
    amount = share(alarms) if alarms.endswith("%") else number(alarms)
    if not per[-1:].isalpha():
        if not 1e-15 <= (rate := amount / count(per.replace(",", ""))) <= 1e-3:
            raise ValueError(f"{value!r} is not between 1/1e15 and 1/1000")
        return FalseAlarms(rate, False)
    if named := re.fullmatch(rf"([\d.]*) ?({'|'.join(_DAYS)})s?", per):
        days = number(named[1] or 1) * _DAYS[named[2]]
    else:
        days = parse_duration(per) / DAY
    if not (days and 1e-7 <= amount / days <= 24):
        raise ValueError(f"{value!r} is not between 1/10000years and 1/hour")
    return FalseAlarms(amount / days, True)


class Alerting(Group):
    enabled: bool = setting(
        True, switch, "watch for drops in quality (on by default)", flag="--alerting"
    )
    drop: float = setting(
        0.04,
        drop,
        "the fall in AUC, balanced accuracy or recall worth waking for (0.04)",
        metavar="D",
    )
    false_alarms: FalseAlarms | None = setting(
        None,
        false_alarms,
        "false alarms for a whole model, by time or by events (1/year; without times, 1%/100000)",
        flag="--false-alarms",
        metavar="RATE",
    )
    segments: bool = setting(False, switch, "segments alert too, within the same false alarms")
    drift: bool = setting(
        True, switch, "warn, without labels, when scores or predictions move (on by default)"
    )

    @property
    def warns_of_drift(self) -> bool:
        return self.enabled and self.drift

    def rate(self, per_day: float | None) -> float:
        """False alarms an event, at so many events a day; or for events without times."""
        chosen = self.false_alarms or _BY_TIME
        if not chosen.is_by_time:
            return chosen.rate
        return chosen.rate / per_day if per_day else _BY_EVENTS.rate


class AlertSettings(Group):
    reference: Span | Path | None = setting(
        None,
        reference,
        "the level that alerts compare with: that of the first N events, of a duration, or of a "
        "file (default: that of the healthy history)",
        metavar="R",
    )
    alert: Alerting = Alerting()
