"""Settings for labels that are sent apart from their predictions."""

from typing import Any

from monitor.errors import InputError
from monitor.settings.declare import assignments, one_of, period, setting, switch, text
from monitor.settings.group import Group
from monitor.units import DAY, format_duration, parse_duration


def duration_or_zero(value: Any) -> int:
    return 0 if text(value) == "0" else parse_duration(value)


def _condition(value: Any) -> tuple[str, str]:
    name, equals, wanted = (part.strip() for part in text(value).partition("="))
    if not (name and equals and wanted):
        raise ValueError(f"{value!r} is not of the form FIELD=VALUE")
    return name, wanted


class Join(Group):
    max_wait: int | None = setting(
        None,
        period,
        "how long to wait for a label or its correction (90d; in a replay, for ever)",
        metavar="TIME",
    )
    time: str = setting(
        "later",
        one_of("later", "prediction"),
        "a pair counts at the later of its two times (default), or at the prediction's",
        metavar="WHICH",
    )
    delay: int = setting(
        0,
        parse_duration,
        "with --join-time prediction: end time windows this long ago, so that labels are in",
        metavar="TIME",
    )
    default_label: str | None = setting(
        None,
        text,
        "where only one outcome is reported: the class of a prediction that gets no label",
        flag="--default-label",
        metavar="CLASS",
        accepts="str | int",
    )
    default_after: int | None = setting(
        None,
        duration_or_zero,
        "with --default-label: predictions count this long after their own time",
        flag="--default-after",
        metavar="TIME",
        accepts="str | timedelta | Literal[0]",
    )
    default_unless: tuple[tuple[str, str], ...] = setting(
        (),
        assignments(_condition),
        "with --default-label: leave out predictions whose outcome is never seen, as action=block",
        flag="--default-unless",
        metavar="FIELD=VALUE",
        repeatable=True,
        accepts="Mapping[str, Any] | Iterable[str]",
    )
    sampled: bool = setting(
        False, switch, "give results even where few predictions get a label, nearly all the same"
    )

    def check(self) -> None:
        if self.delay and not self.by_cohort:
            raise InputError("join.delay: it applies only with join.time: prediction")
        if self.has_default and self.default_after is None:
            raise InputError(
                "--default-label needs --default-after: how long labels take to come, as in 45d. "
                "For a log whose labels are all in, give 0."
            )
        if not self.has_default and (self.default_after is not None or self.default_unless):
            raise InputError("--default-after and --default-unless need --default-label CLASS")
        if self.max_wait is not None and self.max_wait < self.maturity:
            raise InputError(
                f"join.max_wait must be at least --default-after ({format_duration(self.maturity)})"
            )

    @property
    def has_default(self) -> bool:
        return self.default_label is not None

    @property
    def by_cohort(self) -> bool:
        """Whether an event counts at its prediction's time."""
        return self.has_default or self.time == "prediction"

    @property
    def maturity(self) -> int:
        """The age at which a prediction counts, if there is a default label."""
        return self.default_after or 0

    @property
    def lag(self) -> int:
        """How long ago time windows end."""
        return max(self.delay, self.maturity)

    @property
    def live_wait(self) -> int:
        return self.max_wait or max(90 * DAY, 2 * self.maturity)


class JoinSettings(Group):
    """Labels sent apart."""

    join: Join = Join()
