"""From sufficient statistics to Results. Every result is made here."""

from collections.abc import Callable, Iterator, Sequence
from itertools import compress, repeat
from typing import Any, NamedTuple, cast

import numpy as np
from numpy.typing import ArrayLike

from monitor.engine.json_template import JsonTemplate
from monitor.events.classes import ClassList
from monitor.stats.bounded import BoundedMetrics, bounded_metrics
from monitor.stats.dependence import NO_EFFECT, DesignEffect
from monitor.stats.parts import CountedParts, tested_in_segments
from monitor.stats.result import Result, Weighting
from monitor.stats.segment_tests import weighting_of
from monitor.stats.selection import Selection, select
from monitor.stats.sufficient import StackedStats, SufficientStats, WindowStats
from monitor.units import format_time

Values = dict[str, float | None]

_DECIMALS = 7  # of a fluctuation: a segment has up to thirty


class ResultHeader(NamedTuple):
    """Which window a result is of."""

    model: str
    segment: tuple[tuple[str, str], ...]
    window: str
    end: int | None
    seen: int
    events: int
    version: str | None = None


def build_results(
    headers: Sequence[ResultHeader | tuple[Any, ...]],
    classes: ClassList,
    counts: WindowStats | StackedStats,
    selection: Selection,
    brief: bool = False,
    effect_on: Callable[[BoundedMetrics], DesignEffect] = lambda bounded: NO_EFFECT,
    template: JsonTemplate | None = None,
) -> Iterator[Result]:
    """A result for each header: `counts` are of one window, or of a stack of them.

    `StackedStats` need a stackable selection. A `brief` result has no matrix and no class values.
    `effect_on` tells how dependent the window's events are. With a `template`, one header stands
    for the whole stack, and its result has slots for values. There are then no intervals.
    """
    stats = cast(SufficientStats, counts)
    listed, count = classes.listed, template.rows if template else len(headers)
    cells = template.slots if template else _cells
    positive = None if classes.positive is None else classes.names[classes.positive]
    values = _records({metric.name: cells(metric.value(stats)) for metric in selection.metrics})
    of_classes: Iterator[dict[str, Values]] = iter(dict, None)
    matrices: list[Any] = [None] * count
    if not brief:
        by_class = {m.name: cells(m.per_class(stats)) for m in selection.metrics if m.per_class}
        each_class = _records({"support": cells(counts.support), **by_class})
        # zip stops at the last name, before it takes the next window's first class.
        of_classes = map(dict, map(zip, repeat(listed), repeat(each_class)))
        matrices = counts.confusion.matrix.reshape(count, len(listed), len(listed)).tolist()
    # Events with scores alone have no matrix; an empty window has one of zeros.
    for row in np.flatnonzero((counts.confusion.total == 0) & counts.support.any(axis=-1)).tolist():
        matrices[row] = None
    matrices = [template.slot(matrices)] if template else matrices
    bounds, lacking = cells(counts.error_bound), cells(counts.unscored)
    groups = [
        (bounded.keys, bounded.intervals(effect_on(bounded)))
        for bounded in (bounded_metrics(selection.metrics, stats) if selection.intervals else ())
        if bounded.keys
    ]
    rows = zip(headers, matrices, bounds, lacking, values, of_classes, strict=False)
    for header, matrix, error_bound, unscored, own, per_class in rows:
        model, segment, window, end, seen, events, version = header
        result: Result = {
            "model": model,
            "segment": dict(segment),
            "window": window,
            "end": None if end is None else format_time(end),
            "seen": seen,
            "events": events,
            "unscored": unscored,
            "classes": listed,
            "positive": positive,
            "confusion": matrix,
            "auc_error_bound": error_bound,
            "metrics": own,
            "per_class": per_class,
            "intervals": {},
            "per_class_intervals": {},
        }
        if version is not None:
            result["version"] = version
        if selection.intervals:
            result["per_class_intervals"] = {name: {} for name in listed}
            targets = list(result["per_class_intervals"].values())
            for keys, intervals in groups:
                for (name, code), interval in zip(keys, intervals, strict=False):
                    (result["intervals"] if code is None else targets[code])[name] = interval
        yield result


def add_fluctuations(results: Sequence[Result], parts: CountedParts) -> None:
    """To the results of some of one model's segments, from the stack of their parts."""
    values, counts = tested_in_segments(parts)
    rows = zip(results, counts.tolist(), *values.round(_DECIMALS).tolist(), strict=True)
    is_cut = np.broadcast_to(parts.is_cut, len(results)).tolist()
    for result, count, of_auc, of_accuracy in compress(rows, is_cut):
        result["fluctuations"] = {"accuracy": of_accuracy[:count]}
        if len(result["classes"]) == 2 and result["metrics"].get("roc_auc") is not None:
            result["fluctuations"]["roc_auc"] = of_auc[:count]


def weighting(
    header: ResultHeader, classes: ClassList, stats: SufficientStats, selection: Selection
) -> Weighting | None:
    """Of a whole model with weights, unless its result will have the intervals that tell it."""
    is_told = selection.intervals and {"roc_auc", "recall"} <= set(selection.names)
    if is_told or header.segment or not header.events or stats.support.dtype != float:
        return None
    with_intervals = select(["roc_auc", "recall", "intervals"])
    return weighting_of(next(build_results([header], classes, stats, with_intervals)))


def _cells(numbers: ArrayLike) -> list[Any]:
    """In one list, with None for what is undefined."""
    values: list[Any] = (column := np.ravel(numbers)).tolist()
    for place in np.isnan(column).nonzero()[0].tolist():
        values[place] = None
    return values


def _records(columns: dict[str, list[Any]]) -> Iterator[Values]:
    """A dictionary for each place in the columns."""
    rows = zip(*columns.values(), strict=True) if columns else repeat(())
    return map(dict, map(zip, repeat(list(columns)), rows))
