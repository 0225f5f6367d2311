"""The ordinary watch, on as much of a pooled series as is complete."""

from itertools import takewhile

import numpy as np

from monitor.alerts.state import DetectorState
from monitor.engine.class_agreement import MergedClasses
from monitor.engine.versions import Versions
from monitor.engine.watch import Alerts, Watch
from monitor.events.classes import Classes
from monitor.events.reference import FileReference
from monitor.fleet.pooled_series import PooledSeries, Slots, latest_of, relabelled
from monitor.settings.model import ModelSettings
from monitor.store.fleet_tables import outermost
from monitor.units import NO_TIME


class PooledWatch:
    def __init__(self, series: PooledSeries, file: FileReference | None) -> None:
        self.until = NO_TIME  # the slots that start by then are watched
        self.threshold_changed: int | None = None  # when, until the watch has got there
        self.is_reset = False
        self.state = DetectorState()
        self.versions = Versions(())
        self.watch: Watch | None = None
        self._series, self._file = series, file
        self._slots = Slots()
        self._made_with: object = None

    @property
    def is_due(self) -> bool:
        """Whether `advance` has work even while the series stays as it is."""
        has_unwatched = len(self._slots) < len(self._series.slots)
        return (
            has_unwatched
            or self.threshold_changed is not None
            or bool(self.watch and self.watch.is_due)
        )

    def prepare(self, agreement: MergedClasses, alerts: Alerts, is_renumbered: bool) -> None:
        """Call before the series changes. A watch is made anew when what it is told changes."""
        made_with = agreement.classes, agreement.settings.score_type, alerts.settings.segments
        if self.watch and made_with == self._made_with and not is_renumbered:
            return
        if not self.watch:
            self._slots = self._begun()
        if is_renumbered:
            self.state.baseline = None
        if (episode := self.state.episode) and episode.code >= len(agreement.classes.names):
            self.state.episode = None
        classes = Classes(ModelSettings(), len(agreement.classes.names))
        classes.load(classes.dump() | {"names": agreement.classes.names})
        self._history, self._made_with = self._series.history(agreement), made_with
        file = None if self.is_reset else self._file
        self.watch = Watch(self._series.key, self._history, classes, alerts, file, self.versions)
        self.watch.resume(self.state)

    def advance(self, complete: int, seen: int) -> None:
        """Looks at the events up to the time `complete`."""
        assert self.watch
        if (changed := self.threshold_changed) is not None:
            self._extend(min(changed, complete))
            self.watch.forget_predictions()
            self.threshold_changed = changed if complete < changed else None
        lasts = map(latest_of, self._series.slots.values())
        self._extend(max(takewhile(lambda last: last <= complete, lasts), default=NO_TIME))
        # A slot that is watched already may have grown past that time.
        if self.watch.is_due or latest_of(next(reversed(self._slots.values()), [])) <= complete:
            unwatched = sum(p.events for p in self._series.periods[len(self._history.periods) :])
            self.watch.advance(max(seen - unwatched, self._history.end))

    def reset(self) -> None:
        assert self.watch
        self._extend(self._series.latest)
        self.watch.reset()
        self.state, self.is_reset, self.threshold_changed = self.watch.state, True, None

    def _begun(self) -> Slots:
        return {slot: own for slot, own in self._series.slots.items() if slot.start <= self.until}

    def _extend(self, until: int) -> None:
        """Also tells the watch what has changed in the slots that it has had before."""
        self.until, history = max(self.until, until), self._history
        before, self._slots = self._slots, self._begun()
        # What has expired keeps its positions.
        gone = self._series.expired - history.expired
        while gone > 0 and before:
            gone -= sum(each.events for each in before.pop(next(iter(before))))
        changed = [
            s for s in before.keys() | self._slots if before.get(s) is not self._slots.get(s)
        ]
        history.periods = [period for own in self._slots.values() for period in own]
        history.expired = self._series.expired
        if not changed:
            return
        times, events, corrected = [], [], 0
        for inner in outermost(changed).values():
            old, new = ([p for s in inner for p in own.get(s, ())] for own in (before, self._slots))
            times.append(latest_of([*old, *new]))
            events.append(sum(p.events for p in new) - sum(p.events for p in old))
            corrected += relabelled(old, new)
        history.on_revision(np.sort(times), np.array(events), corrected)
        if min(events) < 0:  # and so a mark may have been left beyond its own slot's events
            for mark in self.state.marks():
                begun = history.between(NO_TIME, mark.time + 1).events
                mark.position = min(mark.position, history.expired + begun)
