"""A replay as OpenMetrics with timestamps, from which promtool backfills Prometheus."""

import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import closing
from typing import TextIO

from monitor.engine.core import Engine
from monitor.engine.view import SeriesKey
from monitor.errors import InputError
from monitor.outputs.alerts import add_firing, add_state
from monitor.outputs.exposition import Families
from monitor.outputs.floors import add_below_floor
from monitor.outputs.prometheus import add_result
from monitor.outputs.timed_samples import TimedSamples
from monitor.stats.alert_status import DRIFT, FLOOR, AlertEvent
from monitor.stats.result import Result


def write_openmetrics(
    results: Iterable[Result], alert_events: Sequence[AlertEvent], engine: Engine, out: TextIO
) -> None:
    """`alert_events` is whole only once `results` is consumed."""
    # The format wants a series' samples together, so they wait in a temporary file.
    with closing(sqlite3.connect("")) as database:
        samples, moments = TimedSamples(database), []
        for result in results:
            if result["end"] is None:
                raise InputError(
                    "--format openmetrics needs the events' times, and model "
                    f"{result['model']!r} has none. Name their field with --field time=NAME."
                )
            samples.at(result["end"])
            add_result(samples, result, engine.selection)
            if not result["segment"]:
                seen = {result["model"]: result["seen"]}
                samples.counter("events", "Labelled events", "model", seen)
            moments.append((result["model"], result["segment"], result["seen"], result["end"]))
        alerts = _AlertHistory(alert_events, engine)
        for model, segment, count, end in moments:
            samples.at(end)
            alerts.add(samples, model, segment, count)
        samples.write(out)


class _AlertHistory:
    """Which checks were firing, and which floors were broken, when a result was taken."""

    def __init__(self, events: Sequence[AlertEvent], engine: Engine) -> None:
        self._series = engine.series
        self._ahead: dict[object, list[AlertEvent]] = defaultdict(list)
        self._firing: dict[object, dict[tuple[str, str], bool]] = defaultdict(dict)
        self._below: dict[str, dict[tuple[str, str], bool]] = defaultdict(dict)
        for event in (each for each in events if each["alert"] != DRIFT):
            self._ahead[event["model"], *event["segment"].items()].append(event)

    def add(self, families: Families, model: str, segment: dict[str, str], seen: int) -> None:
        ahead, firing = self._ahead[model, *segment.items()], self._firing[model, *segment.items()]
        while ahead and ahead[0]["seen"] <= seen:
            event = ahead.pop(0)
            if event["alert"] == FLOOR:
                floor = event["cause"]["metric"], event["cause"]["window"]
                self._below[model][floor] = event["state"] == "firing"
                continue
            firing |= dict.fromkeys(firing, False)  # an episode ends as a whole
            if event["state"] == "firing":
                of_all = event["alert"] == "balanced_accuracy"
                firing[event["alert"], "" if of_all else event["class"]] = True
        if watch := self._series[SeriesKey(model, tuple(segment.items()))].watch:
            otherwise = "ok" if watch.could_see(seen) else "learning"
            add_state(families, model, segment, "degraded" if any(firing.values()) else otherwise)
        if not segment:
            for (alert, name), state in firing.items():
                add_firing(families, model, alert, name, state)
            for (metric, window), state in self._below[model].items():
                add_below_floor(families, model, metric, window, state)
