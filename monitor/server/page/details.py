"""What a model's page needs of its history. This is the slow part, which runs in the background."""

from collections.abc import Callable
from typing import Any, NamedTuple

from monitor.engine.evaluator import LiveSource
from monitor.engine.view import View
from monitor.outputs.findings import mistakes
from monitor.outputs.findings.chronicle import TOLD_FALLS, Chronicle, chronicle_of
from monitor.outputs.findings.falls import Fall
from monitor.server.page.alert_log import as_of
from monitor.server.page.readings import PageReading
from monitor.server.page.snapshots import head_of
from monitor.server.snapshots.store import SnapshotStore
from monitor.stats.mistake import Mistake
from monitor.units import format_time

_STEPS = 200  # of a range, by which it moves on: each time, its picture is drawn again


class ModelDetails(NamedTuple):
    chronicle: Chronicle | None
    mistakes: list[list[Mistake]]  # of its first falls
    schema: dict[str, Any] | None


def details_of(
    live: LiveSource,
    reading: PageReading,
    model: str,
    duration: int,
    store: SnapshotStore,
    schema_of: Callable[[str], dict[str, Any] | None],
) -> ModelDetails:
    views = {v.series.segment: v for v in live.views() if v.series.model == model and not v.version}
    if (whole := views.pop((), None)) is None:
        return ModelDetails(None, [], schema_of(model))
    statuses = [status for status in reading.current.alerts if status["model"] == model]
    alerts = list(as_of(reading.alerts.get(model, ()), statuses, format_time(reading.taken)))
    now = live.clock() // (duration // _STEPS) * (duration // _STEPS)
    chronicle = chronicle_of(whole, list(views.values()), alerts, now - duration, now)
    if chronicle is None:
        return ModelDetails(None, [], schema_of(model))
    found = [_mistakes(fall, chronicle.view, live, store) for fall in chronicle.falls[:TOLD_FALLS]]
    return ModelDetails(chronicle, found, schema_of(model))


def _mistakes(fall: Fall, view: View, live: LiveSource, store: SnapshotStore) -> list[Mistake]:
    """With their ids, where a window or the alert's snapshot still has enough of them."""
    if not live.settings.keep_mistakes:
        return []
    found = mistakes.with_ids(fall, view)
    if len(found) < mistakes.MOST_MISTAKES and fall.is_timed:
        entries = store.of_window((view.series.model, view.window.name))
        of_alert = (e for e in entries if e.reason == "alert" and e.taken >= fall.during.begin)
        if (entry := next(of_alert, None)) and (head := head_of(store.folder_of(entry))):
            found = max(found, mistakes.among(fall, head.mistakes), key=len)
    if len(found) < mistakes.MOST_MISTAKES:
        found = max(
            found, mistakes.in_histories(fall, [view], live.settings.segment_fields), key=len
        )
    return found
