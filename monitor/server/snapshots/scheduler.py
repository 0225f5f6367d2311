"""Takes snapshots on a schedule, when an alert fires, on request and at shutdown."""

import logging
import math
import shutil
import threading
import time
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING

from msgspec.structs import replace
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.metrics_core import Metric
from prometheus_client.registry import Collector

from monitor.engine.evaluator import LiveSource
from monitor.engine.view import View
from monitor.figures.sheets import Sheet
from monitor.outputs.snapshot.document import MOST_ALERTS
from monitor.server.snapshots import jobs
from monitor.server.snapshots.past import WindowPast
from monitor.server.snapshots.store import Key, SnapshotEntry, SnapshotStore
from monitor.server.snapshots.worker import Worker, WorkError
from monitor.settings.snapshots import Figures
from monitor.stats.alert_status import AlertEvent
from monitor.stats.selection import selection_of
from monitor.units import SECOND

if TYPE_CHECKING:
    from monitor.outputs.pages.pictures import Picture

log = logging.getLogger(__name__)

_UNDRAWN = "the figure could not be drawn; the sidecar's log says why"
_NICENESS = 10
_LONGEST_CALL = 600.0  # seconds, as are the next four
_LONGEST_DRAWING = 120.0
_WHILE_LOOKED_AT = 20.0  # that the process stays which draws for a page
_PAUSE = 1.0  # between rounds, so that a burst of alerts shares one
_LEAST_DRAWING = 30.0
# At shutdown, a second process helps with many snapshots; with small ones only, to spare memory.
_MANY, _SMALL = 50, 50_000  # snapshots, and events
# Shares of the period: for each snapshot's first figure, and for all the others.
_FIRST_SHARE, _OTHERS_SHARE = 0.5, 0.1


class SnapshotScheduler(Collector):
    """A round writes every window's data first, and then draws for as long as its time lasts.
    A figure that it did not get to is drawn when someone asks for it."""

    def __init__(self, live: LiveSource) -> None:
        self._live = live
        self._settings = live.settings
        self._every = live.settings.snapshot.every / SECOND
        self.store = SnapshotStore(live.settings.data_dir.absolute() / "snapshots")
        self._worker, self._on_request = Worker(_NICENESS), Worker(_NICENESS, _WHILE_LOOKED_AT)
        self._fingerprints: dict[Key, object] = {}  # as of each window's last snapshot
        self._undrawn: dict[Key, tuple[SnapshotEntry, list[str]]] = {}
        self._alerts = dict[Key, list[AlertEvent]]()  # those that no snapshot holds yet
        selection = selection_of(live.settings)
        self._pasts = defaultdict[Key, WindowPast](lambda: WindowPast(selection))
        self._wanted: dict[str, str] = {}  # the reason, by model
        self._taken = self._failures = 0
        self._lock = threading.Lock()
        self._wake, self._stopping = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._run, name="snapshots", daemon=True)
        live.on_alert.append(self._note_alert)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        """Takes the last snapshots, within the grace period and at ordinary priority."""
        deadline = time.monotonic() + self._settings.snapshot.grace / SECOND
        self._stopping.set()
        self._wake.set()
        self._worker.close()
        self._on_request.close()
        self._thread.join()
        self._worker = Worker(niceness=0)
        self._stopping.clear()
        with self._counting_failure("the snapshots at shutdown"):
            self._round("shutdown", deadline)
        self._worker.close()

    def request(self, model: str, reason: str = "request") -> None:
        """Soon, take a snapshot of each of the model's windows that has changed."""
        with self._lock:
            if self._wanted.get(model) != "alert":
                self._wanted[model] = reason
        self._wake.set()

    def draw(self, entry: SnapshotEntry, name: str, options: Figures) -> None:
        """Draws a figure now, if the snapshot has it. Raises WorkError."""
        folder = self.store.folder_of(entry)
        with self._counting_failure(f"figure {name} of {entry.path}"):
            self._on_request.call(jobs.draw, folder, name, options, seconds=_LONGEST_DRAWING)
            return self.store.measure(entry)
        raise WorkError(_UNDRAWN)

    def drawn(self, picture: "Picture", sheet: Sheet) -> bytes:
        """A figure of the page. Raises WorkError."""
        with self._counting_failure(f"the page's figure {picture.title!r}"):
            arguments = sheet, *picture.arguments
            return self._on_request.call(picture.function, *arguments, seconds=_LONGEST_DRAWING)
        raise WorkError(_UNDRAWN)

    def collect(self) -> Iterable[Metric]:
        yield CounterMetricFamily("evalmon_snapshots", "Snapshots taken", self._taken)
        help = "Snapshots and figures that could not be made"
        yield CounterMetricFamily("evalmon_snapshot_failures", help, self._failures)
        yield GaugeMetricFamily("evalmon_snapshot_bytes", "Size of the snapshots", self.store.size)

    def _note_alert(self, event: AlertEvent) -> None:
        if event["segment"]:
            return
        with self._lock:
            for window in self._live.settings.of_model(event["model"]).windows:
                key = event["model"], window.name
                self._alerts[key] = [*self._alerts.get(key, ()), event][-MOST_ALERTS:]
        if event["state"] == "firing":
            self.request(event["model"], "alert")

    def _run(self) -> None:
        with self._counting_failure("reading the earlier snapshots"):
            self.store.load()
        due = time.monotonic() + self._every
        while not self._stopping.is_set():
            self._wake.wait(due - time.monotonic())
            if self._stopping.is_set():
                return
            self._wake.clear()
            if is_due := time.monotonic() >= due:
                due = time.monotonic() + self._every
            with self._counting_failure("a round of snapshots"):
                self._round("periodic" if is_due else None)
            self._stopping.wait(min(_PAUSE, self._every))

    def _round(self, reason: str | None, deadline: float = math.inf) -> None:
        """Without a reason, only for the models that were asked for."""
        with self._lock:
            wanted = dict(self._wanted)
            self._wanted.clear()
        views = {
            (v.series.model, v.window.name): v for v in self._live.views() if not v.series.segment
        }
        current = list(views)
        for key in self._pasts.keys() - views:
            del self._pasts[key]
        try:
            self._take_all(views, wanted, reason, deadline)
            views.clear()  # drawing needs no events
            self._draw_all(deadline)
        finally:
            before = self._live.clock() - self._settings.snapshot.keep
            self.store.prune(before, self._settings.limits.snapshots, current)

    def _take_all(
        self, views: Mapping[Key, View], wanted: dict[str, str], reason: str | None, deadline: float
    ) -> None:
        now = self._live.clock()
        due = [
            SnapshotEntry(key, now, why)
            for key, view in views.items()
            if (why := wanted.get(key[0], reason)) and view.contents.events and not view.withheld
            if why == "alert" or self._fingerprints.get(key) != view.fingerprint
        ]
        # If time runs out, it is on the largest windows that nobody asked for.
        due.sort(key=lambda entry: (entry.key[0] not in wanted, views[entry.key].contents.events))
        waiting = deque(due)

        def take(worker: Worker, most_events: float = math.inf) -> None:
            while not self._stopping.is_set() and (seconds := _left(deadline)) > 0:
                with self._lock:
                    if not waiting or views[waiting[0].key].contents.events > most_events:
                        return
                    entry = waiting.popleft()
                with self._counting_failure(f"snapshot {entry.path}"):
                    self._take(entry, views[entry.key], worker, seconds)

        with ThreadPoolExecutor(1) as thread, closing(Worker(niceness=0)) as second:
            if deadline < math.inf and len(due) > _MANY:
                thread.submit(take, second, _SMALL)
            take(self._worker)
        if waiting and not self._stopping.is_set():
            log.warning("no time left for %d snapshots (snapshot.grace)", len(waiting))

    def _take(self, entry: SnapshotEntry, view: View, worker: Worker, seconds: float) -> None:
        key, previous = entry.key, self.store.newest(entry.key)
        if previous:  # names must sort, even if the clock is set back
            entry.taken = max(entry.taken, previous.taken + 1)
        with self._lock:
            alerts = self._alerts.get(key, [])
        folder, before = self.store.folder_of(entry), previous and self.store.folder_of(previous)
        lately, view = self._pasts[key].lately(view, alerts), self._pasts[key].apart(view)
        view = view if entry.reason == "alert" else replace(view, wrong=None)
        try:
            arguments = view, self._settings, entry.taken, lately, folder, before
            figures = worker.call(jobs.take, *arguments, seconds=seconds)
        except WorkError:
            shutil.rmtree(folder, ignore_errors=True)
            raise
        self._fingerprints[key] = view.fingerprint
        if figures is not None:
            self.store.add(entry)
            self._undrawn[key] = entry, figures
            with self._lock:
                self._taken += 1
                self._alerts[key] = [e for e in self._alerts.get(key, ()) if e not in alerts]

    def _draw_all(self, deadline: float) -> None:
        drawing = min(deadline, time.monotonic() + max(self._every * _FIRST_SHARE, _LEAST_DRAWING))
        fresh = list(self._undrawn.values())
        for entry, figures in fresh:
            if figures and time.monotonic() < drawing and not self._alert_waits(entry):
                self._draw(entry, figures[0], deadline)
            if self._stopping.is_set():
                return  # the last round goes on from here
            del self._undrawn[entry.key]
            with self._counting_failure(f"the link to {entry.path}"):
                self.store.mark_latest(entry)
        if deadline < math.inf:
            return
        drawing = time.monotonic() + self._every * _OTHERS_SHARE
        for entry, figures in fresh:
            # Whoever asked for a snapshot is about to ask for its figures.
            for name in figures[1:] if entry.reason != "request" else ():
                if self._wake.is_set() or time.monotonic() >= drawing:
                    return
                self._draw(entry, name, deadline)

    def _alert_waits(self, entry: SnapshotEntry) -> bool:
        """Whether a new alert's snapshot is more pressing than this one's picture."""
        with self._lock:
            return entry.reason == "periodic" and "alert" in self._wanted.values()

    def _draw(self, entry: SnapshotEntry, name: str, deadline: float) -> None:
        arguments = self.store.folder_of(entry), name, self._settings.figure
        with self._counting_failure(f"figure {name} of {entry.path}"):
            self._worker.call(jobs.draw, *arguments, seconds=_left(deadline))
            self.store.measure(entry)

    @contextmanager
    def _counting_failure(self, what: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if not self._stopping.is_set():  # else it was only cut short
                with self._lock:
                    self._failures += 1
                log.warning("%s failed: %s", what, error)


def _left(deadline: float) -> float:
    return min(deadline - time.monotonic(), _LONGEST_CALL)
