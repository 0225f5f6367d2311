"""Settings of `evalmon replay`."""

from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from monitor.settings.declare import number, one_of, pairs, path, setting, several, share, text
from monitor.settings.group import Group
from monitor.settings.joining import duration_or_zero
from monitor.settings.spans import Span, span
from monitor.units import SECOND, parse_duration


def _instant(value: Any) -> int:
    try:
        moment = datetime.fromisoformat(text(value).upper())
    except ValueError:
        raise ValueError(f"{value!r} is not a time (2027-01-02, 2027-01-02T10:00:00Z)") from None
    return round(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() * SECOND)


def _moment(value: Any) -> datetime:
    """Without a zone, it is in that of the logs."""
    with suppress(ValueError, OverflowError):
        return datetime.now(UTC) - timedelta(microseconds=parse_duration(value))
    with suppress(ValueError):
        if 1 < (moment := datetime.fromisoformat(text(value).upper())).year < 9999:
            return moment
    raise ValueError(
        f"{value!r} is not a duration (14d) or a time (2027-01-02, 2027-01-02T10:00:00Z)"
    )


class RangeSettings(Group):
    """Choosing predictions by their time."""

    since: datetime | None = setting(
        None,
        _moment,
        "only predictions from this time on, in --timezone unless it has a zone; or from so long "
        "ago, as in 7d",
        metavar="WHEN",
        accepts="str | datetime | timedelta",
    )
    until: datetime | None = setting(
        None,
        _moment,
        "only predictions before this time; their labels count even if they came later",
        metavar="WHEN",
        accepts="str | datetime | timedelta",
    )
    partition_margin: int | None = setting(
        None,
        duration_or_zero,
        "no row's time is further than this from its partition's date, so --since and --until "
        "may skip partitions without opening them",
        metavar="TIME",
        accepts="str | timedelta | Literal[0]",
    )


class ReplaySettings(RangeSettings):
    """Replaying."""

    labels: tuple[str, ...] = setting(
        (),
        lambda files: (text(files),) if isinstance(files, str) else several(text)(files),
        "labels kept apart, joined by id",
        metavar="FILE",
        repeatable=True,
        accepts="Any",  # `replay` also takes a data frame
    )
    as_of: int | None = setting(
        None,
        _instant,
        "replay the log as it stood at this time, in UTC unless it has a zone (its latest time)",
        metavar="TIME",
        accepts="str | datetime",
    )
    step: Span | None = setting(
        None,
        span,
        "evaluate every S events, or every S of time (default: the window's size)",
        metavar="S",
    )
    format: str = setting(
        "table",
        one_of("table", "json", "csv", "openmetrics"),
        "table (default), json, csv or openmetrics",
        metavar="F",
    )
    report: Path | None = setting(
        None, path, "write figures, their data and DIR/index.html", metavar="DIR"
    )
    alerts_file: Path | None = setting(
        None, path, "write what would have fired, as JSON Lines", flag="--alerts", metavar="FILE"
    )
    mistakes_file: Path | None = setting(
        None,
        path,
        "write the most confident wrong predictions, as CSV if the name ends so, else JSON Lines",
        flag="--mistakes",
        metavar="FILE",
    )
    fail_under: dict[str, float] = setting(
        {},
        pairs(text, number),
        "exit with status 1 if a model's last value is lower (for costs, higher), or undefined",
        metavar="METRIC=VALUE",
        repeatable=True,
    )
    max_rejected: float = setting(
        0.01, share, "stop if more of the rows than this are rejected (1%)", metavar="SHARE"
    )
    cluster: str | None = setting(
        None,
        text,
        "share the files among the workers of this Dask scheduler; 'local' starts one a core",
        metavar="ADDRESS",
    )
