"""Settings for how events are read."""

import re
from datetime import UTC, datetime, tzinfo
from typing import Any

from monitor.settings.declare import one_of, pairs, setting, text
from monitor.settings.group import Group

ROLES = ("label", "score", "scores", "prediction", "time", "id", "model", "version", "weight")

TIME_FORMATS = ("day-first", "month-first", "s", "ms", "us", "ns", "excel")


def time_format(value: Any) -> str:
    if "%" not in (spelt := text(value)):
        return one_of(*TIME_FORMATS)(spelt)
    try:
        datetime.strptime(datetime.now(UTC).strftime(spelt), spelt)
    except (ValueError, re.error):
        raise ValueError(f"{spelt!r} is not a pattern such as '%d/%m/%Y %H:%M'") from None
    return spelt


def encoding(value: Any) -> str:
    try:
        "".encode(spelt := text(value))
    except (LookupError, ValueError):
        raise ValueError(f"{value!r} is not an encoding, such as cp1251 or shift_jis") from None
    return spelt


def zone(value: Any) -> tzinfo:
    from zoneinfo import ZoneInfo

    if isinstance(value, tzinfo):
        return value
    try:
        return ZoneInfo(text(value))
    except (KeyError, ValueError, OSError):
        raise ValueError(f"{value!r} is not a time zone, such as UTC or Europe/Berlin") from None


class ReadingSettings(Group):
    """Reading events."""

    fields: dict[str, str] = setting(
        {},
        pairs(one_of(*ROLES), text),
        f"where a role lives ({', '.join(ROLES)}); a.b reaches into objects; "
        "scores=p_* names a column a class; an empty NAME leaves the role out",
        flag="--field",
        metavar="ROLE=NAME",
        repeatable=True,
    )
    timezone: tzinfo | None = setting(
        None,
        zone,
        "the zone of times that have none (default: UTC in a replay, else the machine's)",
        metavar="ZONE",
    )
    time_format: str | None = setting(
        None,
        time_format,
        f"how times are written, where that is ambiguous: {', '.join(TIME_FORMATS)}, "
        "or a pattern such as '%d/%m/%Y %H:%M'",
        metavar="FORMAT",
    )
    encoding: str | None = setting(
        None,
        encoding,
        "the encoding of log files (default: UTF-8, UTF-16 or Windows-1252)",
        metavar="NAME",
    )
