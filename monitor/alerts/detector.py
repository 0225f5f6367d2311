"""Holds the newest windows of every size against the baseline, and keeps track of episodes."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np
from msgspec.structs import replace

from monitor.alerts import episodes
from monitor.alerts.baseline import Baseline, fit, tuning_of
from monitor.alerts.episodes import Looks
from monitor.alerts.metrics import WatchedMetrics
from monitor.alerts.past import Past, Timeline
from monitor.alerts.state import DetectorState, Mark, Transition
from monitor.arrays import Bools, Floats, Ints
from monitor.settings.alerts import Alerting
from monitor.stats.binned import BinnedCounts, Edges
from monitor.units import SECOND

_ENOUGH, _FEWEST, _LONG_DAYS = 1000, 256, 28  # events for a first fit; or fewer, over so long
_GROWTH, _MOST_DAYS = 4, 14  # a fit lasts until the past has grown by a quarter, or for two weeks
_FLOOD = 20 * SECOND  # a past that took no longer must double, so that fits keep up with it
_FIT_ROW = 32  # events
_LOOKS = 8  # at each size of window, while it is renewed; but only four at the smallest
_FADED = 0.6  # the evidence below which an episode is over in any case
# An episode with less evidence may have been a bad day, and the baseline must learn of those.
_SURELY_A_FAULT = 1.5
_MOST_EPISODES = 1000

# The events that give the level, out of the healthy past; None while there are too few.
Reference = Callable[[Timeline], BinnedCounts | None]


class Detector:
    """Windows end at fixed positions, so what fires does not depend on when it is asked."""

    def __init__(
        self,
        past: Past,
        settings: Alerting,
        share: Callable[[], float],
        reference: Reference | None,
        state: DetectorState,
        kind: type[WatchedMetrics] = WatchedMetrics,
    ) -> None:
        if kept := state.baseline:  # the store has only its counts
            state.baseline = replace(kept, metrics=kind(kept.metrics.usual))
        self.state, self.kind = state, kind
        self.baseline: Baseline | None = None
        self.values: Floats = np.empty((0, 0))  # of the last window of each size
        self.evidence: Floats = np.empty((0, 0))
        self.has_window: Bools = np.empty(0, dtype=bool)  # by size; its values may be undefined
        self.sight: list[int] = []  # the positions where it began to see, and ceased to, in turn
        self._past, self._settings, self._share, self._reference = past, settings, share, reference
        self._revised = self._corrected = 0  # events, since the last windows were looked at
        self._is_seeded = False  # whether some of those are older than all that was fitted
        self._is_filling = state.gap is not None  # whether it has events that are not backtested

    @property
    def row_size(self) -> int:
        """Nothing can change until this many more events have come."""
        return int(self.baseline.sizes[0]) // 4 if self.baseline else _FIT_ROW

    def note_gap(self, start: Mark, stop: Mark) -> None:
        """The events of the next revision fill a gap between these places."""
        if (known := self.state.gap) and (self._is_filling or start.time <= known[1].time):
            start = min(start, known[0], key=lambda mark: mark.time)
            stop = max(stop, known[1], key=lambda mark: mark.time)
        self.state.gap = start, stop

    def revise(self, times: Ints, events: Ints | None = None, corrected: int = 0) -> None:
        """Events have been added at these ascending times, or labels have been corrected."""
        before = np.arange(len(times) + 1) if events is None else np.append(0, events.cumsum())
        self._revised += corrected + abs(int(before[times.searchsorted(self.state.looked.time)]))
        self._corrected += corrected
        self._is_seeded |= bool(self.baseline and len(times) and times[0] < self.baseline.earliest)
        self.state.due -= corrected
        if gap := self.state.gap:
            self._is_filling |= bool(np.diff(times.searchsorted([gap[0].time, gap[1].time]))[0])
        for mark in self.state.marks():
            mark.position += int(before[times.searchsorted(mark.time)])

    def advance(self) -> Iterator[Transition]:
        """Up to the end of the past."""
        if self.baseline is None:
            yield from self._resume()
        # Late events are judged before a fit takes them as usual, unless they are an earlier log.
        if self._revised >= self.row_size and not (self._is_seeded or self._corrected):
            yield from self._look_again()
        if self._is_filling:
            yield from self._backtest()
        yield from self._when_due()
        if self._corrected or self._revised >= self.row_size:
            yield from self._look_again()
        yield from self._look_until(self._past.end)

    def _look_until(self, end: int) -> Iterator[Transition]:
        while True:
            yield from self._when_due()
            row = self.row_size
            stop = min(end // row, -(-self.state.due // row)) * row
            if stop <= self.state.looked.position:
                return
            yield from self._look(stop)

    def _backtest(self) -> Iterator[Transition]:
        """A second detector goes through the gap in order, so that no fit takes a fault there for
        usual, and no window reaches back into one. It announces nothing."""
        state, episode, self._is_filling = self.state, self.state.episode, False
        assert state.gap
        start, stop = _latest([state.gap[0], state.since]), _earliest([state.gap[1], state.looked])
        if start.position >= stop.position or (episode and episode.fired.position < stop.position):
            return
        # What seemed to reach across the gap was judged without the events that have come since.
        across = [own for own in state.ended if own[0].position < stop.position <= own[1].position]
        kept = [own for own in state.ended if own not in across]
        onsets = [onset for onset, _ in across] + ([episode.onset] if episode else [])
        tester = self._tester(_earliest([start, *onsets]), kept)
        own, known = tester.state, len(tester.state.ended)
        list(tester._look_until(stop.position))
        onset, healthy = own.episode and own.episode.onset, own.healthy
        state.gap = replace(onset or own.looked), state.gap[1]
        if onset:
            next(tester._look_until(state.looked.position), None)

        found = [fault for fault in own.ended[known:] if fault not in kept]
        if any(end == state.healthy for _, end in across):
            state.healthy = _latest(end for _, end in kept)
        healthy = _latest([state.healthy, healthy, *(end for _, end in found)])
        if episode and episode.onset.position < healthy.position:
            episode.evidence = 0  # or it would count as a fault up to now
            yield self._fade()
        elif episode and episode.onset.position < stop.position:
            episode.onset = replace(onset or stop)
        if own.episode and own.episode.evidence >= _SURELY_A_FAULT:
            found.append((own.episode.onset, replace(state.looked)))
        state.healthy, state.ended = healthy, [*kept, *found][-_MOST_EPISODES:]
        if state.episode:
            self._fit(state.looked.position)
        elif found or across:
            state.due = 0

    def _tester(self, start: Mark, faults: list[tuple[Mark, Mark]]) -> "Detector":
        """As this detector would have been at that place."""
        state = DetectorState(self.state.since, self.state.predictions_since, looked=start)
        state.ended = [(onset, end) for onset, end in faults if end.position <= start.position]
        state.healthy = _latest(end for _, end in state.ended)
        return Detector(self._past, self._settings, self._share, self._reference, state, self.kind)

    def _resume(self) -> Iterator[Transition]:
        """After a restart."""
        state, kept = self.state, self.state.baseline
        is_as_kept = kept and kept.tuning == tuning_of(self._settings)
        if not is_as_kept and state.fitted.position > state.since.position:
            self._fit(state.fitted.position)
        if kept and not self.baseline:
            self._adopt(kept)
            if not state.episode:  # one that a new threshold has ended may hide a fall in AUC
                yield from self._look_again()
        state.episode = state.episode if self.baseline else None

    def _adopt(self, baseline: Baseline) -> None:
        self.baseline, self._is_seeded = baseline, False
        if baseline.can_see != len(self.sight) % 2:
            self.sight.append(self.state.looked.position)
        self.values = np.full(baseline.usual.shape, np.nan)
        self.evidence = self.values.copy()
        self.has_window = np.zeros(len(baseline.sizes), dtype=bool)
        self._note(self._last_looks())

    def _when_due(self) -> Iterator[Transition]:
        state, baseline = self.state, self.baseline
        if state.looked.position >= state.due and state.episode and baseline:
            lasted = state.looked.position - state.episode.onset.position
            episodes.review(state.episode, baseline, self.values, self.evidence, lasted)
            state.due = state.looked.position + max(lasted // _GROWTH, self.row_size)
            if np.fmax.reduce(self.evidence, axis=None, initial=0) < _FADED:
                yield self._fade()
        if state.looked.position >= state.due and not state.episode:
            self._fit(state.looked.position)

    def _fade(self) -> Transition:
        """Ends the episode at the last look."""
        state = self.state
        assert self.baseline and state.episode
        scale = int(self.baseline.sizes[:-1].searchsorted(state.episode.size))
        return self._end(state.looked, state.looked, scale, self.values[scale].copy())

    def _fit(self, stop: int) -> None:
        state = self.state
        start = state.since.position
        stop = min(stop, state.episode.onset.position) if state.episode else stop
        whole = self._timeline(start, stop, _FIT_ROW, None)
        healthy = np.ones(len(whole.counts), dtype=bool)
        for onset, end in state.ended:
            healthy &= (whole.positions[1:] <= onset.position) | (
                whole.positions[:-1] >= end.position
            )
        timeline = whole.only(healthy)
        events = int(timeline.positions[-1])
        reference = self._reference(timeline) if self._reference and events else None
        if reference or (_is_enough(timeline) and not self._reference):
            self._adopt(fit(self.kind, timeline, reference, self._settings, self._share()))
            state.fitted = Mark(stop, int(whole.last[-1]))
            state.baseline = self.baseline if state.episode else None
        if stop >= state.due and not state.episode:
            # From either side: a fleet may learn of a changed threshold before it gets there.
            renewed = min(events, abs(stop - max(start, state.predictions_since.position)))
            wait = renewed // _GROWTH if self.baseline else renewed // 16
            if self.baseline and self.baseline.per_day:
                wait = min(wait, int(_MOST_DAYS * self.baseline.per_day))
                if self.baseline.latest - self.baseline.earliest < _FLOOD:
                    wait = renewed
            state.due = stop + max(wait, 2 * _FIT_ROW)

    def _look(self, stop: int) -> Iterator[Transition]:
        """At the windows that end after the last look and by `stop`, until one decides."""
        looked, strides = self.state.looked.position, self._strides()
        scales = np.flatnonzero(stop // strides > looked // strides).tolist()
        reach = int(self.baseline.sizes[scales[-1]] * 1.5) if self.baseline and scales else 0
        timeline = self._recent(looked - reach if scales else stop - 1, stop)
        stops = {scale: timeline.stops(strides[scale]) for scale in scales}
        new = {scale: own[timeline.positions[own] > looked] for scale, own in stops.items()}
        every = self._looks(timeline, new)
        transition = self._decide(every)
        last = int(timeline.last[-1]) if len(timeline.last) else self.state.looked.time
        self.state.looked = replace(transition.at) if transition else Mark(stop, last)
        self._note(every)
        yield from [transition] if transition else []

    def _look_again(self) -> Iterator[Transition]:
        """What lies before the last look has changed."""
        corrected, self._revised, self._corrected = self._corrected, 0, 0
        self._is_seeded = False
        if every := self._last_looks():
            undone = self._undone(every[0].timeline) if corrected else None
            transition = undone or self._decide(every)
            self._note(every)
            yield from [transition] if transition else []

    def _last_looks(self) -> list[Looks]:
        if not self.baseline:
            return []
        looked, strides = self.state.looked.position, enumerate(self._strides())
        timeline = self._recent(looked - int(self.baseline.sizes[-1] * 1.6), looked)
        return self._looks(timeline, {scale: timeline.stops(n)[-1:] for scale, n in strides})

    def _looks(self, timeline: Timeline, stops: dict[int, Ints]) -> list[Looks]:
        """At the windows of each scale that end before these rows."""
        if not self.baseline:
            return []
        rows = {}
        for scale, own in stops.items():
            starts, exists = timeline.starts(own, int(self.baseline.sizes[scale]))
            rows[scale] = starts[exists], own[exists]
        return Looks.at(self.baseline, timeline, rows)

    def _decide(self, every: list[Looks]) -> Transition | None:
        """The earliest window that starts an episode, or that ends the one under way."""
        baseline, episode, found = self.baseline, self.state.episode, []
        if baseline is None:
            return None
        for looks in every:
            decides = (
                episodes.has_recovered(episode, baseline, looks)
                if episode
                else looks.strongest >= 1
            )
            for row in np.flatnonzero(decides)[:1]:
                found.append((looks.stops[row], -looks.strongest[row], looks.scale, row, looks))
        if not found:
            return None
        *_, row, looks = min(found, key=lambda each: each[:3])
        if episode:
            return self._resolve(looks, row)
        self.state.episode = episode = episodes.begin(baseline, looks, row)
        self.state.due, self.state.baseline = 0, baseline
        return Transition(True, replace(episode.fired), episode, looks.scale, looks.values[row])

    def _undone(self, timeline: Timeline) -> Transition | None:
        """With the labels as they are now, the episode's events may show no fall at all."""
        if not (self.baseline and self.state.episode and len(timeline.counts)):
            return None
        start = timeline.positions[:-1].searchsorted(self.state.episode.onset.position, "right")
        starts, stops = np.array([max(start - 1, 0)]), np.array([len(timeline.counts)])
        size = timeline.positions[-1] - timeline.positions[starts[0]]
        scale = int(np.abs(np.log(self.baseline.sizes / size)).argmin())
        [looks] = Looks.at(self.baseline, timeline, {scale: (starts, stops)})
        return self._resolve(looks, 0) if looks.strongest[0] < _FADED else None

    def _resolve(self, looks: Looks, row: int) -> Transition:
        healthy = Mark.before(looks.timeline, looks.starts[row])
        at = Mark.after(looks.timeline, looks.stops[row] - 1)
        return self._end(healthy, at, looks.scale, looks.values[row])

    def _end(self, healthy: Mark, at: Mark, scale: int, values: Floats) -> Transition:
        state, episode = self.state, self.state.episode
        assert episode
        if episode.evidence >= _SURELY_A_FAULT:
            state.ended = [*state.ended, (episode.onset, replace(healthy))][-_MOST_EPISODES:]
        state.episode, state.healthy, state.due = None, replace(healthy), 0
        self.values[:] = self.evidence[:] = np.nan
        self.has_window[:] = False
        return Transition(False, replace(at), episode, scale, values)

    def _note(self, every: list[Looks]) -> None:
        """Remembers the last window of each size, up to the last look."""
        for looks in every:
            positions = looks.timeline.positions
            valid = positions[looks.stops - 1] < self.state.looked.position
            valid &= positions[looks.starts] >= self.state.healthy.position
            if valid.any():
                self.values[looks.scale] = looks.values[valid][-1]
                self.evidence[looks.scale] = looks.evidence[valid][-1]
                self.has_window[looks.scale] = True

    def _strides(self) -> Ints:
        sizes = self.baseline.sizes if self.baseline else np.empty(0, dtype=np.int64)
        return np.maximum(sizes // _LOOKS, self.row_size)

    def _recent(self, start: int, stop: int) -> Timeline:
        start = max(start, self.state.since.position, self.state.healthy.position)
        usual = self.baseline.metrics.usual.edges if self.baseline else {}
        return self._timeline(start, stop, self.row_size, usual)

    def _timeline(self, start: int, stop: int, row_size: int, usual: Edges | None) -> Timeline:
        timeline = self._past.timeline(start, stop, row_size, usual)
        outdated = timeline.positions[:-1] < self.state.predictions_since.position
        if outdated.any():
            return replace(timeline, counts=timeline.counts.without_predictions(outdated))
        return timeline


def _earliest(marks: Iterable[Mark]) -> Mark:
    return replace(min(marks, key=lambda mark: mark.position))


def _latest(marks: Iterable[Mark]) -> Mark:
    return replace(max(marks, key=lambda mark: mark.position, default=Mark()))


def _is_enough(timeline: Timeline) -> bool:
    events = timeline.positions[-1]
    return bool(events >= _ENOUGH or (events >= _FEWEST and (timeline.days() or 0) >= _LONG_DAYS))
