"""The periods of a history: short ones for the recent past, and longer ones further back."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import pairwise

import numpy as np
from msgspec import Struct

from monitor.arrays import Ints, run_starts
from monitor.engine.blocks import Block, CompactedBlock, Range, Sampler
from monitor.events.batch import Batch
from monitor.stats.sketch import FEWEST_ROWS
from monitor.units import DAY, HOUR, MINUTE, NO_TIME, SECOND

# A period's length, and the age up to which periods stay that short. Older ones are days.
_LADDER = ((5 * SECOND, 5 * MINUTE), (5 * MINUTE, 6 * HOUR), (HOUR, 15 * DAY))
_ROWS, _BOUND = 4096, 1.2e-3  # the most of a class's histogram, and the aim for its AUC's error
_AN_OCTAVE, _LEAST_EVENTS = 32, 1024  # periods that count events, for each doubling of their age
# A period costs as much as thousands of events do, so a burst is cut into only a few.
_A_BURST, _LEAST_OF_A_BURST = 16, 128  # a history's size over a period's; and events
_MOST_OF_A_FLOOD = 1 << 15  # no longer than the events that stay as they came
COARSEST = 12
LENGTHS = (*(length for length, _ in _LADDER), *(DAY << doubled for doubled in range(COARSEST - 5)))


def events_a_period(length: int, position: int) -> int:
    """How a slot of this length, which ends at this position, is cut where histories are pooled.
    A short one may hold a burst that is much of a young history, with a fall inside it."""
    if length >= HOUR:
        return max(position, 1)
    return max(1 << (position // _A_BURST).bit_length() >> 1, _LEAST_OF_A_BURST)


class Resolution(Struct, frozen=True):
    """Each step of `coarseness` about halves what a history takes: first by rounding its scores
    further, then by keeping short periods for less long, and at last by joining days."""

    coarseness: int = 0

    @property
    def most_rows(self) -> int:
        return max(_ROWS >> self.coarseness, 2 * FEWEST_ROWS)

    def slots(self, times: Ints, latest: int) -> tuple[Ints, Ints]:
        """The start and the length of the period that each time belongs to. Periods start at
        multiples of their length since the epoch, so those of several histories line up."""
        lengths = np.full(len(times), DAY << max(self.coarseness - 6, 0))
        for length, age in reversed(_LADDER):
            oldest = max(latest - (age >> max(self.coarseness - 3, 0)), NO_TIME)
            lengths[times // length > oldest // length] = length
        return np.where(times == NO_TIME, NO_TIME, times // lengths * lengths), lengths

    def slots_of(self, times: Ints, latest: int) -> list[list[int]]:
        """The same, as a pair for each time."""
        return list(np.transpose(self.slots(times, latest)).tolist())

    def period_of(
        self, events: Block, sampler: Sampler, arrivals: Range = (0, 0)
    ) -> CompactedBlock:
        return self._rounded(partial(CompactedBlock.of, events, arrivals, sampler))

    def as_one(self, periods: Sequence[CompactedBlock]) -> CompactedBlock:
        """Rounded to this resolution."""
        columns = periods[0].sketch.columns.values()
        if len(periods) == 1 and all(len(each.scores) <= self.most_rows for each in columns):
            return periods[0]
        return self._rounded(partial(CompactedBlock.merge, periods))

    def in_runs(self, periods: Sequence[CompactedBlock], events: int) -> list[CompactedBlock]:
        """With neighbours joined into runs of about so many events. Periods that overlap in time
        stay together: they are of different sources, and a run of only one is no fair sample."""
        runs: list[list[CompactedBlock]] = []
        before, due, last = 0, 0, NO_TIME
        for period in periods:
            if before >= due and period.times[0] >= last:
                runs.append([])
                due = (before // events + 1) * events
            runs[-1].append(period)
            before, last = before + period.events, max(last, period.times[1])
        return list(map(self.as_one, runs))

    def periods_of(
        self, events: Batch, first: int, end: int, latest: int, sampler: Sampler
    ) -> Iterator[CompactedBlock]:
        """`events` are in order of time, from the position `first` of a history that has `end`."""
        assert events.time is not None
        # A period can start only with a new slot of the shortest length, or at a round position.
        may_start = np.union1d(
            run_starts(events.time // _LADDER[0][0]),
            np.arange(-first % _LEAST_EVENTS, len(events), _LEAST_EVENTS),
        )
        keys = self._keys(events.time[may_start], first + may_start, end, latest)
        starts = may_start[1:][(keys[:, 1:] != keys[:, :-1]).any(axis=0)]
        for start, stop in pairwise([0, *starts.tolist(), len(events)] if len(events) else []):
            arrivals = first + start, first + stop - 1
            yield self.period_of(Block(events[start:stop]), sampler, arrivals)

    def merged(
        self, periods: Sequence[CompactedBlock], end: int, latest: int
    ) -> list[CompactedBlock]:
        """Oldest first, with those that now belong to one period as one."""
        periods = sorted(periods, key=lambda each: (each.times[0], each.arrivals[0]))
        firsts = np.array(
            [(each.times[0], each.arrivals[0]) for each in periods], np.int64
        ).reshape(-1, 2)
        groups = defaultdict(list)
        keys = self._keys(firsts[:, 0], firsts[:, 1], end, latest).T.tolist()
        for key, period in zip(keys, periods, strict=True):
            groups[tuple(key)].append(period)
        return [self.as_one(own) if len(own) > 1 else own[0] for own in groups.values()]

    def _rounded(self, make: Callable[[int], CompactedBlock]) -> CompactedBlock:
        """Scores that span many orders of magnitude need twice the rows for the same bound."""
        period = make(self.most_rows // 2)
        is_close = period.sketch.error_bound <= _BOUND * 2**self.coarseness
        return period if is_close else make(self.most_rows)

    def _keys(self, times: Ints, positions: Ints, end: int, latest: int) -> Ints:
        """Events without a time are cut by their count. So are the newest, which may be a burst."""
        starts, lengths = self.slots(times, latest)
        by_count = (times == NO_TIME) | (lengths == _LADDER[0][0])
        of_a_flood = min(max(end // _A_BURST, _LEAST_EVENTS), _MOST_OF_A_FLOOD)
        least = np.where(times == NO_TIME, _LEAST_EVENTS, of_a_flood)
        ages = np.maximum((end - positions) // max(_AN_OCTAVE >> self.coarseness // 2, 1), least)
        bits = np.frexp(ages)[1] - 1
        return np.array([starts, np.where(by_count, positions >> bits << bits, 0)])
