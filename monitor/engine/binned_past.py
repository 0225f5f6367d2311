"""A whole history as rows of counts, so that the quality of any stretch costs next to nothing.

These are the alerts' counts: a recall is exact, and an AUC is within about 0.001.
"""

from typing import NamedTuple

import numpy as np

from monitor.arrays import Bools, Floats, Ints, ratio, run_starts
from monitor.engine.history_steps import Pieces, Step, settled
from monitor.engine.view import View
from monitor.settings.spans import Span
from monitor.stats.binned import BinnedCounts
from monitor.units import DAY, HOUR, MINUTE, NO_TIME, SECOND

# A row's length, and the age up to which single events are cut that finely. Older ones are days.
_LADDER = (
    *((SECOND, 2 * MINUTE), (5 * SECOND, HOUR), (MINUTE, 8 * HOUR)),
    *((15 * MINUTE, 2 * DAY), (HOUR, 32 * DAY)),
)
_A_ROW, _MOST_ROWS = 50, 1000  # events; and rows that are cut by their count
_ONE_ROW = 1 << 40

Run = tuple[int, int]  # of rows: the first, and the one after the last


class Measure(NamedTuple):
    metric: str  # roc_auc, balanced_accuracy or recall
    code: int | None = None  # of a class; None for the whole model


AUC, BALANCED = Measure("roc_auc"), Measure("balanced_accuracy")


class BinnedPast:
    """A row is a stored period, or a few of the recent events."""

    def __init__(self, view: View, model: "BinnedPast | None" = None) -> None:
        """A segment ranks the classes that its `model` does."""
        self.view = settled(view)
        history = self.view.history
        assert history
        ranked = model.counts.edges if model else None
        whole = history.timeline(history.expired, history.end, _ONE_ROW, ranked)
        events, periods = history.recent.events.but(segments=(), serial=None), len(history.periods)
        assert events.time is not None
        cuts = _cuts(events.time, int(whole.positions[periods]))
        # A sample leaves out what weighs nothing.
        stops = cuts if events.weight is None else np.cumsum(events.weight > 0, dtype=int)[cuts - 1]
        recent = BinnedCounts.of_sample(history.sample(events), stops, whole.counts.edges)
        self.counts: BinnedCounts = BinnedCounts.concat([whole.counts[:periods], recent])
        positions = np.append(whole.positions[: periods + 1], whole.positions[periods] + cuts)
        self.pieces = Pieces(
            positions[:-1],
            positions[1:],
            np.append(whole.first[:periods], events.time[np.append(0, cuts)[:-1]]),
            np.maximum.accumulate(np.append(whole.last[:periods], events.time[cuts - 1])),
        )
        self.events: Ints = np.diff(positions)

    def __len__(self) -> int:
        return len(self.events)

    @property
    def headline(self) -> Measure:
        return BALANCED if np.isnan(self.values(AUC, self.counts.total())[0]) else AUC

    def of_runs(self, starts: Ints | list[int], stops: Ints | list[int]) -> BinnedCounts:
        return self.counts.between(np.asarray(starts, np.intp), np.asarray(stops, np.intp))

    def of_steps(self, steps: list[Step]) -> BinnedCounts:
        rows = self.pieces.starts.searchsorted([[s.start for s in steps], [s.stop for s in steps]])
        return self.of_runs(*rows)

    def of_rows(self, chosen: Bools) -> BinnedCounts:
        """Their total, as one row."""
        edges = np.flatnonzero(np.diff(chosen, prepend=False, append=False))
        return self.of_runs(edges[::2], edges[1::2]).total()

    def value(self, measure: Measure, run: Run) -> float:
        return float(self.values(measure, self.of_runs([run[0]], [run[1]]))[0])

    def values(self, measure: Measure, counts: BinnedCounts) -> Floats:
        """For each row: the mean over the classes that the measure is of, where they have one."""
        by_class = counts.roc_auc() if measure.metric == "roc_auc" else counts.recall()
        own = by_class[:, self._columns(measure)]
        known = np.count_nonzero(~np.isnan(own), axis=1)
        return ratio(np.nansum(own, axis=1), known * (known > (measure == BALANCED)))

    def trials(self, measure: Measure, counts: BinnedCounts) -> Floats:
        """About the n with which a value v has the variance v (1 - v) / n, for independent events.

        A class's recall has its events, and its AUC about 2 P N / (P + N) (Hanley and McNeil,
        1982). A mean of K of them has K^2 / sum(1 / n).
        """
        sizes = counts.events
        if measure.metric == "roc_auc":
            sides = counts.by_side(sizes)
            sizes = ratio(2 * sides.prod(axis=-1), sides.sum(axis=-1), 0.0)
        own = sizes[:, self._columns(measure)]
        return ratio(np.count_nonzero(own, axis=1) ** 2, ratio(1, own, 0.0).sum(axis=1), 0.0)

    def step(self, run: Run) -> Step:
        first, last, pieces = run[0], run[1] - 1, self.pieces
        start, stop = int(pieces.starts[first]), int(pieces.stops[last])
        size = Span(str(stop - start), events=stop - start)
        return Step(start, stop, int(pieces.firsts[first]), int(pieces.lasts[last]) + 1, size)

    def during(self, begin: int, end: int) -> Run:
        """The rows whose middle is from `begin` up to `end`."""
        firsts, lasts = self.pieces.firsts, self.pieces.lasts
        start, stop = (firsts // 2 + lasts // 2 + 1).searchsorted([begin, end + 1]).tolist()
        return start, stop

    def _columns(self, measure: Measure) -> list[int]:
        if measure.metric != "roc_auc":
            return [*range(self.counts.sums.shape[-1])] if measure.code is None else [measure.code]
        ranked, code = self.counts.ranked, measure.code
        if code is None and (code := self.view.classes.positive) not in ranked:
            return [*range(len(ranked))]
        return [place for place, own in enumerate(ranked) if own == code]


def _cuts(times: Ints, position: int) -> Ints:
    """Where the rows of some events end: at round times, and at round positions."""
    if not len(times):
        return times
    lengths, timed = np.full(len(times), DAY), times != NO_TIME
    for length, age in reversed(_LADDER):
        lengths[timed & (times > max(int(times[-1]) - age, NO_TIME))] = length
    size = _A_ROW * -(-len(times) // (_A_ROW * _MOST_ROWS))
    by_count = np.arange(-position % size, len(times), size)
    starts = np.union1d(run_starts(np.where(timed, times // lengths * lengths, NO_TIME)), by_count)
    return np.append(starts[1:], len(times))
