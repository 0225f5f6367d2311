"""Evaluates a live engine when someone asks, and never twice for the same events."""

import logging
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple, Protocol

from msgspec import Struct
from msgspec.structs import replace

from monitor.engine.absent_classes import absent_classes, without_classes
from monitor.engine.counters import Counters
from monitor.engine.floors import LiveFloors
from monitor.engine.reuse import Reuse
from monitor.engine.sparse_matrix import SparseMatrix
from monitor.engine.versions import Marks
from monitor.engine.view import SeriesKey, View, evaluate
from monitor.lazy import cached_property
from monitor.settings import Settings
from monitor.stats.alert_status import AlertEvent, AlertStatus, DriftStatus
from monitor.stats.comparison import Comparison
from monitor.stats.floor_status import FloorStatus
from monitor.stats.operating_points import current_threshold, roc_points
from monitor.stats.result import FEW_CLASSES, Result
from monitor.stats.selection import Selection
from monitor.units import Clock, format_time

_QUICK = 0.05  # seconds; results that cost less are never served stale
_MOST_IN_LISTS = 100  # classes; a larger matrix is kept as its cells that are not zero
_A_VALUE, _A_CELL = 150, 16  # bytes, the first with its share of the intervals
_FAILED = "evalmon failed to evaluate this window. See its log."

log = logging.getLogger(__name__)

_WindowKey = tuple[SeriesKey, str]


class EngineState(Struct, frozen=True):
    """An engine's state, taken under its lock."""

    views: list[View]
    counters: Counters
    alerts: list[AlertStatus]
    memory: int  # bytes that the windows hold
    compare: Callable[[], list[Comparison]]
    drift: Sequence[DriftStatus] = ()


class Evaluated(NamedTuple):
    fingerprint: object  # of the view that this is of
    result: Result
    roc: list[float] | None = None
    threshold: float | None = None
    cells: SparseMatrix | None = None  # in place of a large matrix in the result

    def whole(self) -> Result:
        if self.cells is None:
            return self.result
        return self.result | {"confusion": self.cells.matrix(self.result["classes"])}


class LiveResults(Struct, frozen=True, dict=True):
    """Everything that outputs show, as of one moment."""

    windows: list[Evaluated]
    counters: Counters
    alerts: list[AlertStatus]
    memory: int
    comparisons: list[Comparison]
    floors: list[FloorStatus]
    failures: dict[str, int]  # of evaluation, by model
    drift: Sequence[DriftStatus] = ()
    versions: dict[str, Marks] = {}  # by model

    @cached_property
    def results(self) -> list[Result]:
        """Without the confusion matrices of many classes: see `with_matrices`."""
        # A model's only version would say again what the model's own results do.
        return [
            result
            for _, result, *_ in self.windows
            if "version" not in result or len(self.versions.get(result["model"], ())) > 1
        ]

    def with_matrices(self, results: Iterable[Result]) -> Iterator[Result]:
        """Some of `results`, one at a time, since a matrix may take megabytes."""
        windows = {id(each.result): each for each in self.windows}
        return (windows[id(result)].whole() for result in results)


class Evaluator:
    def __init__(
        self, take_state: Callable[[], EngineState], selection: Selection, floors: LiveFloors
    ) -> None:
        self._take_state = take_state
        self._selection = selection
        self._floors = floors
        self._with_curves = True
        self._reuse = Reuse(self._evaluate_all)
        self._known: dict[_WindowKey, Evaluated] = {}
        self._bytes = 0
        self._failures = Counter[str]()  # by model

    @property
    def nbytes(self) -> int:
        """About what the last results take."""
        return self._bytes

    def want_curves(self, are_wanted: bool) -> None:
        """Only Prometheus is given them."""
        self._with_curves = are_wanted
        self.outdate()

    def outdate(self) -> None:
        """The next reading uses nothing of the earlier ones."""
        self._reuse.outdate(lambda: self._known.clear())

    def read(self, max_age: float) -> LiveResults:
        """Slow results may be up to `max_age` seconds old."""
        return self._reuse.read(max_age)

    def _evaluate_all(self) -> tuple[LiveResults, bool]:
        state, taken = self._take_state(), time.monotonic()
        windows = self._evaluate(state.views)
        floors = self._floors.statuses(state.views, [each.result for each in windows])
        current = LiveResults(
            windows,
            state.counters,
            state.alerts,
            state.memory,
            state.compare(),
            floors,
            dict(self._failures),
            state.drift,
            {view.series.model: view.versions for view in state.views if view.versions},
        )
        # Having waited for ingestion is no reason to serve old results.
        return current, time.monotonic() - taken > _QUICK

    def _evaluate(self, views: list[View]) -> list[Evaluated]:
        known, segments = dict[_WindowKey, Evaluated](), defaultdict(list)
        for view in views:
            before = self._known.get(_name(view))
            if before and before.fingerprint == view.fingerprint:
                end = None if view.end is None else format_time(view.end)
                known[_name(view)] = before._replace(result={**before.result, "end": end})
            elif view.series.segment and not view.withheld:
                segments[view.series.model].append(view)
            else:
                known |= self._apart([view], lambda own: map(self._evaluate_one, own))
        for own in segments.values():
            known |= self._apart(own, self._evaluate_segments)
        self._known = known
        self._bytes = sum(map(_bytes_of, known.values()))
        return list(_with_present_classes(views, [known[_name(view)] for view in views]))

    def _apart(
        self, views: list[View], evaluated: Callable[[list[View]], Iterable[Evaluated]]
    ) -> dict[_WindowKey, Evaluated]:
        """A window that fails to evaluate costs only itself."""
        try:
            return dict(zip(map(_name, views), evaluated(views), strict=True))
        except Exception:
            if len(views) > 1:
                return {k: v for view in views for k, v in self._apart([view], evaluated).items()}
            [view] = views
            log.exception("a window cannot be evaluated", extra={"model": view.series.model})
            self._failures[view.series.model] += 1
            result = replace(view, withheld=_FAILED).evaluate(self._selection)
            return {_name(view): Evaluated(view.fingerprint, result)}

    def _evaluate_segments(self, views: list[View]) -> Iterator[Evaluated]:
        """Segments are many, so they get only what goes for all at once, and what was asked for."""
        brief = len(views[0].classes.names) > FEW_CLASSES
        results = evaluate(views, self._selection.essential(), brief=brief)
        for view, result in zip(views, results, strict=True):
            yield Evaluated(view.fingerprint, result)

    def _evaluate_one(self, view: View) -> Evaluated:
        stats = view.stats() if self._with_curves and self._selection.has_auc else None
        evaluated = Evaluated(view.fingerprint, result := view.evaluate(self._selection, stats))
        if len(result["classes"]) > _MOST_IN_LISTS and result["confusion"]:
            evaluated = evaluated._replace(
                cells=SparseMatrix.of(result["classes"], result["confusion"])
            )
            result["confusion"] = None
        if stats is None:
            return evaluated
        threshold = current_threshold(stats, view.settings.cut)
        return evaluated._replace(roc=roc_points(stats), threshold=threshold)


def _bytes_of(window: Evaluated) -> int:
    result = window.result
    values = len(result["metrics"]) + sum(map(len, result["per_class"].values()))
    return _A_VALUE * values + _A_CELL * len(result["confusion"] or ()) ** 2


def _with_present_classes(views: list[View], windows: list[Evaluated]) -> Iterator[Evaluated]:
    whole = defaultdict(list)
    for view, window in zip(views, windows, strict=True):
        if not view.series.segment:
            whole[view.series.model].append((view, window.result, window.cells))
    absent = {model: absent_classes(*zip(*own, strict=True)) for model, own in whole.items()}
    for window in windows:
        gone = absent.get(window.result["model"])
        yield window._replace(result=without_classes(window.result, gone)) if gone else window


def _name(view: View) -> _WindowKey:
    return view.series, view.window.name


class LiveSource(Protocol):
    settings: Settings  # read `windows` anew each time: a fleet learns them from its members
    clock: Clock
    on_alert: list[Callable[[AlertEvent], None]]

    def views(self, retired_too: bool = False) -> list[View]: ...
