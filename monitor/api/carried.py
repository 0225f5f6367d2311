"""Reads one metric of a Monitor often, at the cost of what changed since the last reading.

Plain events, which can teach the Monitor nothing and which it cannot reject, go to a carried
window at once, and to the Monitor later, in bulk. Any other event ends the shortcut.
"""

from collections.abc import Sequence
from functools import cache, partial
from itertools import chain
from operator import itemgetter
from typing import Any, Self, cast

import numpy as np
from msgspec.structs import replace

from monitor.arrays import Floats, Ints
from monitor.engine.blocks import by_code, sample_of
from monitor.engine.live import LiveEngine
from monitor.engine.view import View
from monitor.events.batch import NO_CLASS
from monitor.events.classes import Classes
from monitor.events.names import POOLED, class_name, is_label
from monitor.events.predictions import cut, highest
from monitor.events.schema import Schema
from monitor.stats.carried import CarriedWindow
from monitor.stats.catalog import Metric
from monitor.stats.sample import Sample
from monitor.stats.sufficient import SufficientStats

_FLOATS = {float, np.float64}  # any other lone number is a predicted class
_NUMBERS = {*_FLOATS, np.float32, int}
_LIGHTEST, _HEAVIEST = 1e-9, 1e9  # of plain weights


class CarriedMetric:
    def __init__(self, metric: Metric, view: View, classes: Classes, base: Sample) -> None:
        # Labels, predictions and weights by turns: tuples would keep the garbage collector busy.
        self.unread: list[Any] = []
        self.read: list[Any] = []  # these are plain, and the Monitor has yet to get them
        self._code = cache(partial(_code_of, classes))
        self._metric, self._settings = metric, view.settings
        self._classes, self._base = classes, base
        self.role = "prediction" if base.scores is None else "score" + "s" * base.has_columns
        ranked: Sequence[int] = range(base.classes)
        if not metric.name.startswith("roc_auc") or base.scores is None:
            ranked = []
        elif base.positive is not None and (base.has_binary_score or metric.name == "roc_auc"):
            ranked = [base.positive]
        self.window = CarriedWindow(base, view.window.events, ranked)

    @classmethod
    def of(cls, live: LiveEngine, name: str) -> Self | None:
        """Of an engine with one window. None unless its metric, settings and events allow."""
        metric = live.engine.selection.require("metric", name)
        if not metric.stackable or len(views := live.views()) != 1:
            return None
        [view], validator = views, live.engine.validator
        classes, schema = validator.classes[view.series.model], validator.schemas[view.series.model]
        if not _is_read_plainly(view, schema) or POOLED in classes:
            return None
        base = sample_of(view.contents.batches(), by_code(view.classes), "probability")
        is_whole = base.scores is None or not base.has_gaps
        if not is_whole or base.events < view.contents.events or NO_CLASS in base.predicted:
            return None
        return cls(metric, view, classes, base)

    def catch_up(self) -> bool:
        """False if the window cannot follow."""
        if not self.unread:
            return True
        try:
            events = self._plain(*columns_of(self.unread))
        except (KeyError, TypeError, ValueError, OverflowError):
            return False
        self.read += self.unread
        self.unread.clear()
        return self.window.add(events)

    def value(self) -> float:
        return float(np.asarray(self._metric.value(cast(SufficientStats, self.window.stats()))))

    def _plain(self, labels: Sequence[Any], given: Sequence[Any], weights: Sequence[Any]) -> Sample:
        """In the form of the base. Raises if they are not."""
        base, scores, weight = self._base, None, None
        if base.has_columns:
            scores = self._by_class(given)
            predicted = highest(scores, self._classes.now(), self._settings.threshold)
        elif base.has_binary_score:
            _require(set(map(type, given)) <= _FLOATS)
            scores = _numbers(given, 0, 1)
            predicted = cut(scores, base.positive or 0, self._settings.cut)
        else:
            _require(not any(issubclass(kind, float) for kind in set(map(type, given))))
            predicted = self._codes(given)
        if weights.count(1) < len(weights):
            weight = _numbers(weights, _LIGHTEST, _HEAVIEST)
        label = self._codes(labels)
        return replace(base, label=label, predicted=predicted, scores=scores, weight=weight)

    def _by_class(self, rows: Sequence[Any]) -> Floats:
        keys = sorted(rows[0], key=self._code)
        _require(list(map(self._code, keys)) == list(range(self._base.classes)))
        _require(set(map(type, rows)) == {dict} and set(map(len, rows)) == {len(keys)})
        values = list(chain.from_iterable(map(itemgetter(key), rows) for key in keys))
        return _numbers(values, 0, 1).reshape(len(keys), -1)

    def _codes(self, values: Sequence[Any]) -> Ints:
        codes = {value: self._code(value) for value in set(values)}
        return np.fromiter(map(codes.__getitem__, values), np.int16, len(values))


def columns_of(events: list[Any]) -> tuple[list[Any], list[Any], list[Any]]:
    return events[0::3], events[1::3], events[2::3]


def _is_read_plainly(view: View, schema: Schema) -> bool:
    own = view.settings
    return (
        not (view.withheld or view.contents.compacted or view.window.duration)
        and not (own.map_labels or own.map_predictions or own.score_of == "predicted")
        and own.score_type == "probability"
        and schema.is_settled
        and not any(schema.reading)
    )


def _code_of(classes: Classes, value: Any) -> int:
    name = class_name(value)
    if not isinstance(name, str) or not (is_label(name) and classes.is_settled(name)):
        raise KeyError(value)
    return classes.code(name)


def _numbers(values: Sequence[Any], lowest: float, highest: float) -> Floats:
    _require(set(map(type, values)) <= _NUMBERS)
    numbers = np.fromiter(values, np.float64, len(values))
    _require(lowest <= numbers.min() and numbers.max() <= highest)
    return numbers


def _require(is_plain: object) -> None:
    if not is_plain:
        raise ValueError("not plain")
