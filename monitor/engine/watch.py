"""Runs the alerts on a series' history."""

from bisect import bisect_right
from collections.abc import Callable

import numpy as np
from msgspec import Struct

from monitor.alerts.baseline import Baseline
from monitor.alerts.detector import Detector
from monitor.alerts.explanation import Subject, event_of, status_of
from monitor.alerts.past import Timeline
from monitor.alerts.state import DetectorState, Transition
from monitor.engine import blame
from monitor.engine.blocks import Block, WindowSlice
from monitor.engine.history import RECENT, History
from monitor.engine.history_watch import HistoryWatch
from monitor.engine.versions import Versions
from monitor.engine.view import SeriesKey
from monitor.events.classes import Classes
from monitor.events.reference import FileReference
from monitor.settings import Settings
from monitor.settings.model import VERSION
from monitor.settings.spans import Span
from monitor.stats.alert_status import AlertEvent, AlertStatus
from monitor.stats.binned import BinnedCounts, fit_edges

Announce = Callable[[AlertEvent], None]

_SEGMENTS_SHARE = 0.25  # of a model's false alarms
_ARRAYS = 12  # of a baseline and its detector
_REVIEWED = 4  # times: the events that a cause is reviewed on, over those in which the fall shows


class Alerts(Struct, frozen=True):
    """What all the watches of an engine share."""

    settings: Settings
    announce: Announce
    # How many series share a model's false alarms for segments.
    segments_of: Callable[[str], int] = lambda model: 1

    def watches(self, key: SeriesKey) -> bool:
        alert = self.settings.of_model(key.model).alert
        return alert.enabled and (alert.segments or not key.segment)

    def share(self, key: SeriesKey) -> float:
        """A rate by events needs no split among a field's values, since their events add up."""
        own = self.settings.of_model(key.model)
        alert, fields = own.alert, len(own.segments)
        if not key.segment:
            return 1 - _SEGMENTS_SHARE * bool(alert.segments and fields)
        by_events = alert.false_alarms and not alert.false_alarms.is_by_time
        return _SEGMENTS_SHARE / max(fields if by_events else self.segments_of(key.model), 1)


class Watch(HistoryWatch):
    def __init__(
        self,
        key: SeriesKey,
        history: History,
        classes: Classes,
        alerts: Alerts,
        file: FileReference | None,
        versions: Versions | None = None,
    ) -> None:
        self._versions = versions or Versions(())
        self._key, self._classes, self._alerts = key, classes, alerts
        self._settings, self._file = alerts.settings.of_model(key.model), file
        self._fields = () if key.segment else alerts.settings.segment_fields
        self.cause: dict[str, str] = {}  # what accounted for the episode when it fired
        self.lifts: blame.Lifts = {}  # before that episode
        super().__init__(history)

    @property
    def nbytes(self) -> int:
        """About. Its arrays have a value for each size of window and each metric."""
        baseline = self._detector.baseline
        return (
            _ARRAYS * baseline.usual.nbytes + baseline.metrics.usual.bins.nbytes if baseline else 0
        )

    def resume(self, state: DetectorState) -> None:
        super().resume(state)
        self.usual_events: WindowSlice | None = None
        self._usual_lifts: tuple[Baseline | None, blame.Lifts] = None, {}
        self._reviewed: tuple[object, dict[str, str]] = None, {}

    def advance(self, seen: int) -> None:
        super().advance(seen)
        if not self.state.episode:
            self.lifts = {}
            self._learn_lifts(self.state.looked.position - self._detector.row_size * 8)
        self.usual_events = self._usual_events()

    def reset(self) -> None:
        """Nor does a file say what is usual any more."""
        self._file = None
        super().reset()

    def status(self) -> AlertStatus:
        return status_of(self._detector, self._subject(self._release_now() | self._cause_now()))

    def could_see(self, seen: int) -> bool:
        """Whether a fall could have been seen when the series had had so many events."""
        return bisect_right(self._detector.sight, seen - self._seen + self._history.end) % 2 == 1

    def _usual_events(self) -> WindowSlice | None:
        """Some of what the alerts compare with: the --reference, or the latest healthy week."""
        if (baseline := self._detector.baseline) is None:
            return None
        if self._file:
            events = self._file.among(self._classes)
            return WindowSlice([(Block(events), slice(None))], events=len(events))
        if isinstance(self._settings.reference, Span) and not self._key.segment:
            start = max(self.state.since.position, self._history.expired)
            return self._history.at(start, start + int(baseline.metrics.usual.events.sum()))
        stop = self.state.fitted.position
        stop = min(stop, self.state.episode.onset.position) if self.state.episode else stop
        ends = [end.position for _, end in self.state.ended if end.position < stop]
        start = max([self.state.since.position, *ends])
        length = max(int(7 * (baseline.per_day or 0)), 2 * RECENT)
        return self._history.at(max(start, stop - length), stop)

    def _new_detector(self, state: DetectorState) -> Detector:
        span = None if self._key.segment else self._settings.reference
        reference = self._of_span if isinstance(span, Span) else None
        reference = self._of_file if self._file else reference
        share = lambda: self._alerts.share(self._key)  # noqa: E731
        return Detector(self._history, self._settings.alert, share, reference, state)

    def _announce(self, transition: Transition, seen: int) -> None:
        assert self._detector.baseline
        if transition.firing:
            marks, episode = self._versions.marks, transition.episode
            release = blame.release_to_blame(self._history, marks, self._fields, episode)
            self.cause = release | self._segment_to_blame(transition)
        subject = self._subject(self.cause)
        self._alerts.announce(event_of(transition, self._detector.baseline, subject, seen))

    def _subject(self, cause: dict[str, str]) -> Subject:
        key = self._key
        return Subject(key.model, dict(key.segment), self._classes.now().names, cause)

    def _learn_lifts(self, stop: int) -> blame.Lifts:
        """Once for each baseline, since healthy events may have left the recent ones by the time
        that a slow fall fires."""
        baseline = self._detector.baseline
        if self._fields and baseline and self._usual_lifts[0] is not baseline:
            start = self.state.healthy.position
            lifts = blame.lifts(self._history, start, stop, self._fields, baseline.metrics)
            self._usual_lifts = baseline, lifts
        return self._usual_lifts[1]

    def _segment_to_blame(self, transition: Transition) -> dict[str, str]:
        baseline, episode = self._detector.baseline, transition.episode
        assert baseline
        onset, fired, metrics = episode.onset.position, episode.fired.position, baseline.metrics
        before = blame.lifts(
            self._history, self.state.healthy.position, onset, self._fields, metrics
        )
        self.lifts = before = before or self._learn_lifts(onset)
        now = blame.lifts(self._history, fired - episode.size, fired, self._fields, metrics)
        return (
            blame.to_blame(before, now, metrics.keys.index(episode.key), episode.fall)
            if before
            else {}
        )

    def _release_now(self) -> dict[str, str]:
        """A version stays to blame for as long as it leads."""
        if not ((episode := self.state.episode) and (blamed := self.cause.get(VERSION))):
            return {}
        stop, marks = self.state.looked.position, self._versions.marks
        start = max(episode.onset.position, stop - episode.size)
        leads = blame.leading(self._history, marks, self._fields, start, stop) == blamed
        return {VERSION: blamed} if leads else {}

    def _cause_now(self) -> dict[str, str]:
        """The fault may have moved to another segment, or spread to all."""
        baseline, episode = self._detector.baseline, self.state.episode
        if not (baseline and episode and self.lifts):
            return {}
        keys, stop = baseline.metrics.keys, self.state.looked.position
        if stop - episode.fired.position < min(episode.size, RECENT) // 2:
            return self.cause
        if episode.key not in keys or any(len(own) != len(keys) for own in self.lifts.values()):
            return {}
        length = min(stop - episode.onset.position, _REVIEWED * episode.size)
        stop -= stop % max(min(episode.size, RECENT) // 2, 1)
        if self._reviewed[0] != (question := (stop, episode.key, episode.fall)):
            column = keys.index(episode.key)
            scale = int(baseline.sizes[1:].searchsorted(length, "right"))
            fall = baseline.usual[scale, column] - self._detector.values[scale, column]
            start = max(stop - length, episode.onset.position)
            now = blame.lifts(self._history, start, stop, self._fields, baseline.metrics)
            # The fall in a few events is mostly noise.
            is_clear = len(self._history.recent) * _REVIEWED >= min(episode.size, RECENT)
            cause = blame.to_blame(self.lifts, now, column, float(np.fmax(fall, episode.fall)))
            self._reviewed = question, cause if is_clear else {}
        return self._reviewed[1]

    def _of_file(self, timeline: Timeline) -> BinnedCounts | None:
        assert self._file
        sample = self._history.sample(self._file.among(self._classes))
        edges = fit_edges([sample], timeline.counts.ranked)
        stops = np.array([len(sample.label)])
        return BinnedCounts.of_sample(sample, stops, edges) if stops[0] else None

    def _of_span(self, timeline: Timeline) -> BinnedCounts | None:
        span = self._settings.reference
        assert isinstance(span, Span)
        if span.duration:
            rows = int(timeline.first.searchsorted(timeline.first[0] + span.duration))
        else:
            rows = int(timeline.positions.searchsorted(span.events or 0))
        is_over = rows < len(timeline.counts) + bool(span.events)
        return timeline.counts[:rows].total() if is_over else None
