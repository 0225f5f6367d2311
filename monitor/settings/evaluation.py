"""Settings for what is computed, and over which events."""

from collections.abc import Mapping
from typing import Any

from monitor.settings.declare import number, pairs, period, setting, several, share, switch, text
from monitor.settings.group import Group
from monitor.settings.spans import Span, span
from monitor.units import DAY, parse_duration, parse_size


def _beta(value: Any) -> float:
    if not 0.001 <= (beta := number(value)) <= 1000:
        raise ValueError(f"{value!r} is not between 0.001 and 1000")
    return beta


def _betas(value: Any) -> tuple[float, ...]:
    """Each once, by the name that it gives its metric."""
    return tuple({f"{beta:g}": beta for beta in several(_beta)(value)}.values())


def _items(value: Any) -> list[str]:
    """A repeated flag may have commas too."""
    return [item for each in several(text)(value) for item in several(text)(each)]


def _shares(value: Any) -> tuple[float, ...]:
    """
    >>> _shares(["0.01,0.07%", "1%"])
    (0.01, 0.0007)
    """
    # Rounded, since a share becomes part of a name.
    parsed = {float(f"{share(item):.10g}"): item for item in _items(value)}
    for each, item in parsed.items():
        if not 1e-9 <= each < 1:
            raise ValueError(f"{item!r} is not above 0 and below 1. One in a hundred is 0.01 or 1%")
    return tuple(parsed)


def _costs(value: Any) -> tuple[float, float]:
    """
    >>> _costs("fn=20, FP=1")
    (1.0, 20.0)
    """
    items = value if isinstance(value, Mapping) else _items(value)
    costs = pairs(lambda key: text(key).lower(), number)(items)
    if costs.keys() != {"fp", "fn"} or len(items) != 2:
        raise ValueError(
            "give one cost of a false positive and one of a false negative, as in fp=1,fn=20"
        )
    for key, cost in costs.items():
        if not 1e-12 <= cost <= 1e12:
            raise ValueError(f"{key}={cost:g} is not between 1e-12 and 1e12")
    return costs["fp"], costs["fn"]


def _kept(value: Any) -> int:
    if not ((kept := number(value)).is_integer() and 0 <= kept <= 1000):
        raise ValueError(f"{value!r} is not a whole number from 0 to 1,000")
    return int(kept)


class Retention(Group):
    keep: int | None = setting(
        None,
        parse_duration,
        "how long each series' history is kept; 0s keeps none (400d; in a replay, all of it)",
        metavar="TIME",
    )


class WindowSettings(Group):
    """Windows and segments."""

    windows: tuple[Span, ...] = setting(
        (),
        several(span),
        "1000 events, 15m, 1h, 7d or all (default: all in a replay, else 1000, 1h and 24h)",
        flag="--window",
        metavar="SIZE",
        repeatable=True,
    )
    segments: tuple[str, ...] = setting(
        (),
        lambda fields: tuple(dict.fromkeys(several(text)(fields))),
        "also evaluate each value of this field",
        flag="--segment",
        metavar="FIELD",
        repeatable=True,
    )


class EvaluationSettings(Group):
    """Metrics, memory and history."""

    segment_idle: int = setting(
        7 * DAY, period, "forget a live segment after this long without events (7d)", metavar="TIME"
    )
    memory_limit: int | None = setting(
        None,
        parse_size,
        "for windows' events; past it, old ones are compacted into sketches "
        "(512MiB; in a replay, a quarter of the memory)",
        metavar="SIZE",
    )
    metrics: tuple[str, ...] = setting(
        (),
        several(text),
        "compute only these; 'intervals' is one of the names (default: all)",
        metavar="A,B",
    )
    estimate: bool = setting(
        False, switch, "also estimate the metrics of predictions that have no label yet"
    )
    betas: tuple[float, ...] = setting(
        (2.0,), _betas, "the betas of F-beta (default: 2)", metavar="B,B"
    )
    at_fpr: tuple[float, ...] = setting(
        (),
        _shares,
        "also give the highest recall at this false positive rate or under, and its threshold",
        metavar="RATE",
        repeatable=True,
    )
    at_top: tuple[float, ...] = setting(
        (),
        _shares,
        "also give precision and recall in this top share of the scores, and its threshold",
        metavar="SHARE",
        repeatable=True,
    )
    cost: tuple[float, float] | None = setting(
        None,
        _costs,
        "also give an event's mean cost, and the threshold that makes it least",
        metavar="fp=A,fn=B",
        repeatable=True,  # so that a second one is refused, and does not replace the first
        accepts="Mapping[str, float | str] | str",
    )
    keep_mistakes: int | None = setting(
        None,
        _kept,
        "how many of a window's most confident wrong predictions to keep, with their ids (100)",
        metavar="N",
    )
    history: Retention = Retention()
