"""A series' past: its newest events as they came, and the rest as a sketch for each period."""

from collections.abc import Callable, Sequence
from copy import copy
from functools import partial
from itertools import chain

import numpy as np

from monitor.alerts.past import Timeline
from monitor.alerts.state import Mark
from monitor.arrays import Ints, ascends
from monitor.engine.blocks import (
    Block,
    CompactedBlock,
    WindowSlice,
    by_code,
    relabel_compacted,
    sample_of,
)
from monitor.engine.periods import COARSEST, Resolution
from monitor.events.batch import Batch
from monitor.events.classes import ClassList
from monitor.stats.binned import BinnedCounts, Edges, fit_edges
from monitor.stats.result import FEW_CLASSES
from monitor.stats.sample import Sample
from monitor.stats.sketch import Sketch
from monitor.stats.sparse import SparseScores
from monitor.units import HOUR, NO_TIME, SECOND

RECENT = 1 << 15  # events that stay as they came
A_STEP = 1 << 14  # events, after which the alerts look and the history is compacted
_RECENT_SCORES, _FEWEST_RECENT = 1 << 17, 256
_CLASSES_A_SCORE = 64  # the alerts count recent events by every class, however few a row names
_LOOSE_BATCHES = 8
_FLOOD_EVENTS, _FLOOD_SCORES = 1 << 18, 1 << 19  # the most that wait in a flood
_A_FLOOD = 2 * RECENT + 1  # more single events than there are otherwise
# So many late events, in so long a pause, are an earlier log. Mere disorder falls between others.
_FILLING, _A_GAP = 64, HOUR
_NO_EVENTS = Batch(
    label=np.empty(0, np.int16), predicted=np.empty(0, np.int16), time=np.empty(0, np.int64)
)


class History:
    """In order of the events' own time; those without one come first.

    A position is the number of events before a place in that order, with those that have expired.
    """

    def __init__(
        self,
        classes: Callable[[], ClassList],
        score_type: str,
        most_recent: int = RECENT,
        is_live: bool = False,
    ) -> None:
        self.periods: list[CompactedBlock] = []
        self.recent = Block(_NO_EVENTS)  # none is earlier than a period
        self.expired = 0
        self.horizon = NO_TIME  # what is earlier expires
        self.resolution = Resolution()
        # Is told the ascending times of new events, how many came at each if not one, and how
        # many labels were corrected.
        self.on_revision: Callable[[Ints, Ints | None, int], None] = _unheard
        # Is told before that if they fill a gap, by its ends.
        self.on_gap: Callable[[Mark, Mark], None] = _unheard
        self._classes, self._score_type, self._most_recent = classes, score_type, most_recent
        self._is_live = is_live
        self.is_overdue = False  # for `compact`, since a backlog was waited for
        self.new: list[Block] = []
        self.unsettled = 0  # events and corrections that only `settle` will put in their places
        self.corrections: list[Batch] = []
        self._merged_at: int | None = None  # the latest time, when added periods were last merged

    @property
    def end(self) -> int:
        return int(self._bounds()[-1]) + len(self.recent)

    @property
    def latest(self) -> int:
        return max([self.recent.times[1], *(each.times[1] for each in self.periods[-1:])])

    @property
    def nbytes(self) -> int:
        exact = sum(each.nbytes for each in (self.recent, *self.new))
        return exact + sum(each.nbytes for each in self.periods)

    def can_wait(self) -> bool:
        """Whether more events are worth waiting for, since a look and a compaction cost much the
        same for few as for many. That is so if all the single ones are of one second, or if a live
        backlog comes out of order, as from a topic's partitions. A backtest must not see ahead."""
        blocks = [each for each in (self.recent, *self.new) if len(each)]
        times = [time for each in blocks for time in each.times] or [NO_TIME]
        is_backlog = self._is_live and self.unsettled >= A_STEP // 2
        is_late = is_backlog and any(each.times[0] < self.latest for each in self.new)
        self.is_overdue |= is_late
        return (
            (is_late or NO_TIME < min(times) > max(times) - SECOND)
            and sum(map(len, blocks)) < _FLOOD_EVENTS
            and sum(each.size for each in blocks) < _FLOOD_SCORES
        )

    def add(self, batch: Batch) -> None:
        """In a replay, an event without a time stays behind the one before it."""
        time = batch.moments() if batch.time is None else batch.time
        if batch.clock is not None:
            time = np.where(time == NO_TIME, batch.clock, time)
        self.new.append(
            Block(batch.but(time=time, id=None, position=None, clock=None, retracts=None))
        )
        self.unsettled += len(batch)
        # Large blocks are left alone, so that no event is copied often.
        loose = self.new[-_LOOSE_BATCHES - 1 :]
        if len(loose) > _LOOSE_BATCHES and len(loose[0]) < _FEWEST_RECENT * _LOOSE_BATCHES**2:
            self.new[-len(loose) :] = [Block(Batch.concat([each.events for each in loose]))]

    def add_period(self, period: CompactedBlock) -> None:
        """For a history that gets no single events. The period stays apart until `compact`."""
        is_late = bool(self.periods) and period.times[0] <= self.periods[-1].times[1]
        self._merged_at = NO_TIME if self._merged_at is None else self._merged_at
        self.periods = [*self.periods, self.resolution.as_one([period])]
        if is_late:
            self.periods = self.resolution.merged(self.periods, self.end, self._merged_at)
        self.on_revision(np.array(period.times[1:]), np.array([period.events]), 0)

    def correct(self, corrections: Batch) -> None:
        self.corrections.append(corrections.but(id=None, segments=(), position=None, clock=None))
        self.unsettled += len(corrections)

    def settle(self) -> None:
        """Puts what was added in its place. Whatever reads the history calls this first."""
        if not self.unsettled:
            return
        new, corrections = (
            Batch.concat([_NO_EVENTS, *(each.events for each in self.new)]),
            self.corrections,
        )
        self.new, self.corrections, self.unsettled = [], [], 0
        events = Batch.concat([self.recent.events, new])
        assert events.time is not None and new.time is not None
        if gap := self._gap_filled_by(times := np.sort(new.time)):
            self.on_gap(*gap)
        if not ascends(events.time):
            events = events[events.time.argsort(kind="stable")]
        self.recent = Block(events)
        if self.periods:
            self._roll(self._count_before(max(each.times[1] for each in self.periods)))
        if corrections:
            self.recent, found = self.recent.relabelled(every := Batch.concat(corrections))
            rows = self.resolution.most_rows
            self.periods = relabel_compacted(self.periods, every[~found], self.sample, rows)
        self.on_revision(times, None, sum(map(len, corrections)))

    def compact(self) -> None:
        """Turns the older of the recent events into periods, and drops what has expired."""
        self.settle()
        self.is_overdue = False
        if self._merged_at is not None:
            self._merged_at = self.latest
            self.periods = self.resolution.merged(self.periods, self.end, self._merged_at)
        a_score = self.recent.size // max(len(self.recent), 1) or 1
        if isinstance(scores := self.recent.events.scores, SparseScores):
            a_score = max(a_score, scores.classes // _CLASSES_A_SCORE)
        most = min(self._most_recent, _RECENT_SCORES // a_score) >> self.resolution.coarseness
        most = max(most, _FEWEST_RECENT)
        surplus = len(self.recent) - most if len(self.recent) >= most * 3 // 2 else 0
        old = self._count_before(self.horizon)
        self._roll(max(surplus, old * (old > self._count_before(NO_TIME + 1))))
        ended = [each for each in self.periods if each.times[1] < self.horizon]
        # Events without a time go with the first that has one.
        if any(each.times[1] != NO_TIME for each in ended):
            self.periods = [each for each in self.periods if each.times[1] >= self.horizon]
            self.expired += sum(each.events for each in ended)

    def expires(self, horizon: int) -> bool:
        """Moves the horizon, and says whether `compact` would now drop anything."""
        self.horizon = horizon
        ends = chain((each.times[1] for each in self.periods), self.recent.times)
        is_late = any(NO_TIME < time < horizon for each in self.new for time in each.times)
        return is_late or next((time for time in ends if time != NO_TIME), horizon) < horizon

    def coarsen(self) -> None:
        self.resolution = Resolution(min(self.resolution.coarseness + 1, COARSEST))
        self.compact()
        rounded = [CompactedBlock.merge([each], self.resolution.most_rows) for each in self.periods]
        self.periods = self.resolution.merged(rounded, self.end, self.latest)

    def frozen(self) -> "History":
        """A copy that stays as it is while this one moves on, to be read in any thread. It costs
        nothing: what is unsettled is put in its place by the reader's own `settle`."""
        frozen, classes = copy(self), self._classes()
        frozen.new, frozen.corrections = self.new[:], self.corrections[:]
        frozen._classes = partial(copy, classes)
        frozen.on_revision = frozen.on_gap = _unheard
        return frozen

    def between(self, start: int, end: int) -> WindowSlice:
        """The events from one time up to another, with every period that reaches in between."""
        periods = [each for each in self.periods if each.times[1] >= start and each.times[0] < end]
        return self._slice(periods, self._count_before(start), self._count_before(end))

    def at(self, start: int, stop: int) -> WindowSlice:
        """The events from one position up to another, as in `timeline`."""
        bounds = self._bounds()
        first, last = bounds[:-1].searchsorted([start, stop]).tolist()
        rows = np.clip([start - bounds[-1], stop - bounds[-1]], 0, len(self.recent)).tolist()
        return self._slice(self.periods[first:last], *rows)

    def timeline(
        self, start: int, stop: int, row_size: int, usual: Edges | None = None
    ) -> Timeline:
        """Of the periods that begin from `start` up to `stop`, and the recent events there."""
        contents, bounds = self.at(start, stop), self._bounds()
        first = int(
            bounds[bounds[:-1].searchsorted(start)]
            if contents.compacted
            else max(start, bounds[-1])
        )
        positions = np.cumsum([first, *(each.events for each in contents.compacted)])
        [(block, rows)] = contents.parts
        events = block.events.but(segments=(), serial=None)[rows]
        assert events.time is not None
        if usual is None:  # a fit: in a flood, its rows are 4 or 16 times as long
            row_size <<= (len(events) // _A_FLOOD).bit_length() * 2
        cuts = np.arange(-positions[-1] % row_size or row_size, len(events), row_size)
        cuts = np.append(cuts, len(events)) if len(events) else cuts[:0]

        sketches, sample = [each.sketch for each in contents.compacted], self.sample(events)
        edges = self._edges(sketches, sample, usual)
        # A sample leaves out what weighs nothing.
        stops = cuts if events.weight is None else np.cumsum(events.weight > 0)[cuts - 1]
        counts = BinnedCounts.concat(
            [
                BinnedCounts.of_sketches(sketches, sample.classes, edges),
                BinnedCounts.of_sample(sample, stops, edges),
            ]
        )
        times = np.array([each.times for each in contents.compacted], np.int64).reshape(-1, 2)
        return Timeline(
            np.append(positions, positions[-1] + cuts),
            np.append(times[:, 0], events.time[np.append(0, cuts)[:-1]]),
            np.append(times[:, 1], events.time[cuts - 1]),
            counts,
        )

    def sample(self, events: Batch) -> Sample:
        """With the classes numbered by their codes, as in the periods."""
        return sample_of([events], by_code(self._classes()), self._score_type)

    def _edges(self, sketches: list[Sketch], sample: Sample, usual: Edges | None) -> Edges:
        """Fitted anew, since an AUC needs bins where the scores are now."""
        ranked = _commonest(sketches, sample) if usual is None else list(usual)
        return fit_edges([*sketches, sample], ranked)

    def _gap_filled_by(self, times: Ints) -> tuple[Mark, Mark] | None:
        """From the first to the last of the pauses that these ascending times fill. All the time
        before the first event is one too."""
        if len(times) < _FILLING or times[_FILLING - 1] >= self.latest:
            return None
        singles = self.recent.events.times()
        ranges = np.array([each.times for each in self.periods], np.int64).reshape(-1, 2)
        ends = np.append(ranges[:, 0], singles)
        starts = np.maximum.accumulate(np.concatenate([[NO_TIME], ranges[:, 1], singles]))[:-1] + 1
        rows = np.flatnonzero(ends >= starts + _A_GAP)
        rows = rows[times.searchsorted(ends[rows]) - times.searchsorted(starts[rows]) >= _FILLING]
        if not len(rows):
            return None
        bounds = self._bounds()
        positions = np.append(bounds, bounds[-1] + np.arange(1, len(singles)))[rows].tolist()
        return Mark(positions[0], int(starts[rows[0]])), Mark(positions[-1], int(ends[rows[-1]]))

    def _roll(self, count: int) -> None:
        """The oldest of the recent events join their periods."""
        if not count:
            return
        events, end, latest = self.recent.events, self.end, self.latest
        new = self.resolution.periods_of(
            events[:count], end - len(events), end, latest, self.sample
        )
        self.periods = self.resolution.merged([*self.periods, *new], end, latest)
        rest = events[np.arange(count, len(events))]  # a copy, which frees the others
        self.recent = Block(rest.but(segments=tuple(each.compact() for each in rest.segments)))

    def _slice(self, periods: list[CompactedBlock], first: int, last: int) -> WindowSlice:
        events = sum(each.events for each in periods) + max(last - first, 0)
        return WindowSlice([(self.recent, slice(first, last))], periods, events)

    def _count_before(self, time: int) -> int:
        """Among the recent events."""
        assert self.recent.events.time is not None
        return int(self.recent.events.time.searchsorted(time))

    def _bounds(self) -> Ints:
        """The position at which each period starts, and then that of the recent events."""
        return np.cumsum([self.expired, *(each.events for each in self.periods)])


def _unheard(*_: object) -> None:
    pass


def _commonest(sketches: Sequence[Sketch], sample: Sample) -> list[int]:
    """Two classes have one AUC: the positive one's, or else the rarer one's."""
    of_periods = BinnedCounts.of_sketches(sketches, sample.classes, {}).events.sum(axis=0)
    support = sample.support(power=0) + of_periods
    order = [code for code in np.argsort(-support, kind="stable").tolist() if support[code]]
    if len(order) == 2:
        return [sample.positive or 0] if sample.positive in order else order[1:]
    return sorted(order[:FEW_CLASSES])
