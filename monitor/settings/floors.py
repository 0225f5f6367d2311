"""Floors: the worst that a metric may be over a span."""

from typing import Any, NamedTuple

from monitor.settings.declare import assignments, number, setting, several, text
from monitor.settings.group import Group
from monitor.settings.spans import Span, span


class Floor(NamedTuple):
    metric: str
    value: float
    window: Span

    def __str__(self) -> str:
        return f"{self.metric}={self.value:.12g}@{self.window.name}"


def floors(value: Any) -> dict[str, Floor]:
    """By metric and size of window, so that a model's own floor replaces only its like.

    >>> [str(floor) for floor in floors({"mcc": "0.5@1h", "f1": ["0.6@1000", ".7@7d"]}).values()]
    ['mcc=0.5@1h', 'f1=0.6@1000', 'f1=0.7@7d']
    """
    parsed = [floor for each in assignments(text)(value) for floor in several(_floor)(each)]
    return {f"{floor.metric} {floor.window.size}": floor for floor in parsed}


def _floor(spelt: str) -> Floor:
    metric, _, rest = spelt.partition("=")
    least, _, window = rest.partition("@")
    if not (metric.strip() and least and window):
        raise ValueError(f"{spelt!r} is not of the form METRIC=VALUE@SPAN, as roc_auc=0.8@7d is")
    return Floor(metric.strip(), number(least), span(window))


class FloorSettings(Group):
    """Floors."""

    floors: dict[str, Floor] = setting(
        {},
        floors,
        "the least that a metric may be over a span, such as roc_auc=0.8@7d; "
        "of a cost or a loss, the most",
        flag="--floor",
        metavar="METRIC=VALUE@SPAN",
        repeatable=True,
        accepts="Mapping[str, str | Iterable[str]] | Iterable[str]",
    )
