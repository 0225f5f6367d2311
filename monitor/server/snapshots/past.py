"""The part of a snapshot that is made in the sidecar, where the history is."""

from collections import deque
from collections.abc import Sequence

from msgspec.structs import replace

from monitor.engine.condensing import MergedSketches
from monitor.engine.view import View
from monitor.outputs.snapshot.estimates import (
    MOST_ESTIMATES,
    Estimated,
    estimated_in,
    with_estimates,
)
from monitor.outputs.snapshot.timeline import LIVE_WINDOWS, KnownPoints, headlines, timeline_of
from monitor.server.snapshots.jobs import Lately
from monitor.stats.alert_status import AlertEvent
from monitor.stats.selection import Selection

_REFERENCE_ROWS = 4096  # a class; it is only drawn


class WindowPast:
    """Of one window. It remembers enough that each snapshot costs only a few new points."""

    def __init__(self, selection: Selection) -> None:
        self._selection, self._points = selection, KnownPoints()
        self._estimates = deque[Estimated](maxlen=MOST_ESTIMATES)
        self._reference = MergedSketches(_REFERENCE_ROWS)
        shown = headlines(selection).names
        needed = [each for each in selection.metrics if each.interval or each.name in shown]
        self._needed = Selection(needed, selection.intervals)

    def apart(self, view: View) -> View:
        """Without the history, and with the reference's periods as one sketch."""
        reference = view.reference and self._reference.of(view.reference)
        return replace(view, history=None, earlier=None, merged=None, reference=reference)

    def lately(self, view: View, alerts: Sequence[AlertEvent]) -> Lately:
        result = view.evaluate(self._needed)
        self._estimates += estimated_in(result)
        timeline = timeline_of(view, self._selection, LIVE_WINDOWS, self._points)
        result["confusion"] = None  # large, and the worker has its own
        return Lately(with_estimates(timeline, self._estimates), result, alerts)
