"""What the worker's process is asked to do."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from monitor.engine.view import View
from monitor.errors import InputError
from monitor.files import DATA_FILE
from monitor.outputs.snapshot.document import (
    evaluated_window,
    read_snapshot,
    snapshot_of,
    write_snapshot,
)
from monitor.settings import Settings
from monitor.settings.snapshots import Figures
from monitor.stats.alert_status import AlertEvent
from monitor.stats.result import Result
from monitor.stats.snapshot import Snapshot, TimelineSection


class Lately(NamedTuple):
    """What a snapshot needs of the past, since the history itself is too large to send along."""

    timeline: TimelineSection | None
    result: Result  # of the window: its intervals allow for the swing of earlier ones
    alerts: Sequence[AlertEvent]  # since the previous snapshot


def take(
    view: View, settings: Settings, now: int, lately: Lately, folder: Path, previous: Path | None
) -> list[str] | None:
    """Writes a snapshot's data, and names its figures; None if nothing has changed.

    The alerts go on from the previous snapshot's, and so outlive a restart.
    """
    before: Snapshot | None = None
    if previous:
        with suppress(InputError):
            before = read_snapshot(previous / DATA_FILE)
    # Without --metrics, the sidecar has made every interval, which is half of the work.
    window = evaluated_window(view, settings, intervals=bool(settings.metrics))
    alerts = lately.alerts
    window.result.pop("weighting", None)  # it only stands in for intervals
    window.result["intervals"] |= lately.result["intervals"]
    for name, own in lately.result["per_class_intervals"].items():
        window.result["per_class_intervals"].setdefault(name, {}).update(own)
    if before and not alerts and before["result"] | {"end": None} == window.result | {"end": None}:
        return None
    earlier = before.get("alerts", []) if before else []
    snapshot = snapshot_of(window, now, [*earlier, *alerts], lately.timeline)
    folder.mkdir(parents=True, exist_ok=True)
    write_snapshot(snapshot, folder / DATA_FILE)
    return snapshot["figures"]


def draw(folder: Path, name: str, options: Figures) -> None:
    """Does nothing if the snapshot is gone, has no such figure, or has it drawn already."""
    if not (folder / DATA_FILE).exists() or (folder / f"{name}.{options.format}").exists():
        return
    if name in (snapshot := read_snapshot(folder / DATA_FILE))["figures"]:
        from monitor.figures.drawing import save

        save(snapshot, name, folder, options)
