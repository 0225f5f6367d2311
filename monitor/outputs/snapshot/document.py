"""What a snapshot holds."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, cast

import msgspec
from msgspec.structs import replace

from monitor.engine.view import View
from monitor.errors import InputError
from monitor.figures.catalog import figures_of
from monitor.files import write_atomically
from monitor.outputs.snapshot import pairs, ranking, thresholds
from monitor.outputs.snapshot.folds import slices
from monitor.outputs.snapshot.window import EvaluatedWindow
from monitor.settings import Settings
from monitor.stats.alert_status import AlertEvent
from monitor.stats.selection import selection_of
from monitor.stats.snapshot import FoldsSection, Snapshot, TimelineSection
from monitor.units import format_time

FORMAT_VERSION = 1
MOST_ALERTS = 100


def evaluated_window(view: View, settings: Settings, intervals: bool = True) -> EvaluatedWindow:
    """With every metric, whatever `--metrics` says: the figures need them."""
    stats, selection = view.stats(), selection_of(settings, everything=True)
    result = view.evaluate(replace(selection, intervals=intervals), stats)
    return EvaluatedWindow(view, stats, result, settings)


def snapshot_of(
    window: EvaluatedWindow,
    taken: int | None = None,
    alerts: Sequence[AlertEvent] = (),
    timeline: TimelineSection | None = None,
    folds: FoldsSection | None = None,
) -> Snapshot:
    """`timeline` and `folds` come from outside the window. Its own slices are the default folds."""
    view, snapshot = window.view, bare_snapshot(window)
    snapshot["taken"] = None if taken is None else format_time(taken)
    snapshot["alerts"] = list(alerts[-MOST_ALERTS:])
    snapshot["timeline"] = timeline if timeline and timeline["seen"] else None
    snapshot["pairs"] = pairs.pairs(window)
    snapshot["folds"] = folds or slices(view, window.settings.figure.folds)
    snapshot["thresholds"] = thresholds.thresholds(window)
    snapshot["precision_recall"] = ranking.precision_recall(window)
    snapshot["reliability"] = ranking.reliability(window)
    if view.wrong:
        snapshot["mistakes"] = view.mistakes()
    return _with_figures(snapshot)


def bare_snapshot(window: EvaluatedWindow, with_roc: bool = True) -> Snapshot:
    """The result, and the ROC with its reference."""
    snapshot: Snapshot = {
        "format": FORMAT_VERSION,
        "taken": None,
        "score_type": window.view.settings.score_type,
        "colours": list(window.view.classes.order),  # a class's code never changes
        "result": window.result,
        "alerts": [],
        "timeline": None,
        "roc": ranking.roc(window) if with_roc else None,
        "pairs": None,
        "folds": None,
        "thresholds": None,
        "precision_recall": None,
        "reliability": None,
        "reference": ranking.reference(window) if with_roc else None,
        "figures": [],
    }
    return _with_figures(snapshot)


def _with_figures(snapshot: Snapshot) -> Snapshot:
    snapshot["figures"] = [kind.name for kind in figures_of(snapshot)]
    return snapshot


def write_snapshot(snapshot: Snapshot, file: Path) -> None:
    write_atomically(file, msgspec.json.encode(snapshot))


def read_snapshot(file: Path) -> Snapshot:
    try:
        snapshot = msgspec.json.decode(file.read_bytes(), type=dict[str, Any])
    except OSError as error:
        raise InputError(f"{file}: {error.strerror}") from None
    except (ValueError, RecursionError):
        snapshot = {}
    if not {"format", "result", "figures"} <= snapshot.keys():
        raise InputError(f"{file}: not a snapshot, such as the snapshot.json of a report")
    if snapshot["format"] != FORMAT_VERSION:
        raise InputError(
            f"{file}: a snapshot of format {snapshot['format']!r}, and this evalmon reads "
            f"format {FORMAT_VERSION}"
        )
    return cast(Snapshot, snapshot)
