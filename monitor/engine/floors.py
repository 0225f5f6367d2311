"""Holds models against their floors: by a window's result where there is one, else by history."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from monitor.engine.blocks import WindowSlice
from monitor.engine.condensing import MergedSketches
from monitor.engine.history_steps import Pieces, settled
from monitor.engine.view import View
from monitor.errors import InputError
from monitor.settings import Settings
from monitor.settings.floors import Floor
from monitor.settings.spans import Span
from monitor.stats.floor_status import FloorStatus
from monitor.stats.result import Result
from monitor.stats.selection import Selection
from monitor.stats.sketch import MOST_ROWS
from monitor.units import Clock

_SpanKey = tuple[str, tuple[int | None, int | None]]  # a model, and a window's size


def check_floors(settings: Settings, selection: Selection) -> None:
    keep = settings.history.keep
    for own, floor in ((m, f) for m in settings.every_model() for f in m.floors.values()):
        low, high = selection.require("--floor", floor.metric).range
        if not low <= floor.value <= high:
            raise InputError(f"--floor {floor}: {floor.metric} lies between {low:g} and {high:g}")
        is_kept = keep is None or keep >= (floor.window.duration or 1)
        if not is_kept and floor.window.size not in {window.size for window in own.windows}:
            raise InputError(
                f"--floor {floor}: the history does not reach that far. "
                f"Raise history.keep, or add --window {floor.window.name}."
            )


def floor_status(floor: Floor, result: Result, selection: Selection) -> FloorStatus:
    value, metric = result["metrics"][floor.metric], selection.require("--floor", floor.metric)
    status: FloorStatus = {
        "model": result["model"],
        "metric": floor.metric,
        "window": floor.window.name,
        "floor": floor.value,
        "value": value,
        "events": result["events"],
        "state": "undefined",
    }
    if value is not None:
        status["state"] = "below" if metric.is_worse(value, floor.value) else "ok"
    if metric.is_loss:
        status["at_most"] = True
    return status


def only_floored(selection: Selection, floors: Iterable[Floor]) -> Selection:
    names = {floor.metric for floor in floors}
    return Selection([each for each in selection.metrics if each.name in names], intervals=False)


class _FromHistory(NamedTuple):
    fingerprint: object
    merged: MergedSketches
    result: Result


class LiveFloors:
    def __init__(self, settings: Settings, selection: Selection, clock: Clock) -> None:
        check_floors(settings, selection)
        self._settings, self._selection, self._clock = settings, selection, clock
        self._known: dict[_SpanKey, _FromHistory] = {}

    def statuses(self, views: Sequence[View], results: Sequence[Result]) -> list[FloorStatus]:
        """`results` are those of `views`."""
        whole = [(v, r) for v, r in zip(views, results, strict=True) if not v.series.segment]
        found = {(view.series.model, view.window.size): result for view, result in whole}
        known, statuses = dict[_SpanKey, _FromHistory](), []
        for model, view in {view.series.model: view for view, _ in whole}.items():
            for floor in self._settings.of_model(model).floors.values():
                if (key := (model, floor.window.size)) not in found:
                    known[key] = self._from_history(view, floor.window, self._known.get(key))
                    found[key] = known[key].result
                statuses.append(floor_status(floor, found[key], self._selection))
        self._known = known
        return statuses

    def _from_history(self, view: View, window: Span, before: _FromHistory | None) -> _FromHistory:
        lag = self._settings.of_model(view.series.model).join.lag
        contents = _latest(view, window, self._clock() - lag)
        view = replace(view, window=window, contents=contents, cbpe=None)
        fingerprint = view.fingerprint, contents.compacted
        if before and before.fingerprint == fingerprint:
            return before
        merged = before.merged if before else MergedSketches(MOST_ROWS)
        floors = self._settings.of_model(view.series.model).floors.values()
        view = replace(view, contents=merged.of(contents))
        return _FromHistory(
            fingerprint, merged, view.evaluate(only_floored(self._selection, floors))
        )


def _latest(view: View, window: Span, end: int) -> WindowSlice:
    """A stored period that reaches out of the window is left out."""
    history = view.history and settled(view).history
    if not history or not len((pieces := Pieces.of(history).within(window, end)).stops):
        return WindowSlice()
    start, stop = int(pieces.starts[0]), int(pieces.stops[-1])
    return replace(history.at(start, stop), ahead=history.end - stop)
