"""Runs a detector on a history, whatever it watches there."""

from abc import ABC, abstractmethod

import numpy as np
from msgspec.structs import replace

from monitor.alerts.detector import Detector
from monitor.alerts.state import DetectorState, Mark, Transition
from monitor.engine.history import History


class HistoryWatch(ABC):
    def __init__(self, history: History) -> None:
        self._history, self._seen = history, 0
        self.resume(DetectorState())
        history.on_revision = lambda *revision: self._detector.revise(*revision)
        history.on_gap = lambda *ends: self._detector.note_gap(*ends)

    @property
    def state(self) -> DetectorState:
        return self._detector.state

    @property
    def is_due(self) -> bool:
        """Whether enough has changed for `advance` to find anything."""
        return self._is_stale or self._history.unsettled >= self._wanted

    def resume(self, state: DetectorState) -> None:
        self._detector = self._new_detector(state)
        self._is_stale, self._wanted = True, 0

    def advance(self, seen: int) -> None:
        """Announces what has begun or ceased to fire. The series has had `seen` events."""
        self._history.settle()
        self._seen, detector, end = seen, self._detector, self._history.end
        for transition in detector.advance():
            self._announce(transition, seen - (end - transition.at.position))
        unlooked = end - self.state.looked.position
        self._is_stale = False
        self._wanted = 1 if self.state.episode else max(detector.row_size - unlooked, 1)

    def start_here(self) -> None:
        """What the history holds already is taken as usual."""
        self._history.settle()
        self.resume(DetectorState(looked=self._now()))

    def reset(self) -> None:
        """The past no longer says what is usual. What fires is resolved."""
        self._history.settle()
        if (episode := self.state.episode) and (baseline := self._detector.baseline):
            unknown = np.full(len(baseline.drop), np.nan)
            self._announce(Transition(False, self._now(), episode, 0, unknown), self._seen)
        self.resume(DetectorState(since=self._now(), looked=self._now()))

    def forget_predictions(self) -> None:
        """The threshold has changed, so earlier predictions are no yardstick for later ones."""
        self._history.settle()
        state = self.state
        state.predictions_since, state.due = self._now(), min(state.due, state.looked.position)
        state.baseline = state.baseline and state.baseline.without_predictions()
        if state.episode and state.episode.key.metric not in self._detector.kind.score_checks:
            state.ended.append((state.episode.onset, self._now()))
            # The episode's scores still count, if they are not mixed with earlier ones.
            state.healthy, state.episode = replace(state.episode.onset), None
        self.resume(state)

    def _now(self) -> Mark:
        return Mark(self._history.end, self._history.latest)

    @abstractmethod
    def _new_detector(self, state: DetectorState) -> Detector: ...

    @abstractmethod
    def _announce(self, transition: Transition, seen: int) -> None: ...
