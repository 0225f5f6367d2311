"""Sums over many overlapping spans of one stream, each a difference of two running sums."""

import numpy as np

from monitor.arrays import Array, Floats, Ints, distinct

# A difference of sums of weights is trusted while it is at least this share of them.
TRUSTED = 1e-6

_LONG = 2000  # events from one start or stop to the next


class Spans:
    """The events from each of `starts` up to its `stop`. The two may have any one shape."""

    def __init__(self, starts: Ints, stops: Ints, events: int) -> None:
        self.starts, self.stops = starts, stops
        self._edges = distinct(np.concatenate([[0, events], starts.ravel(), stops.ravel()]))
        self._before, self._after = self._edges.searchsorted([starts, stops])

    def counts(self, cells: Array, size: int, weights: Floats | None = None) -> Array:
        """`np.bincount` of each span's `cells`, on a last axis. No weight is negative.

        >>> Spans(np.array([0, 1]), np.array([2, 4]), 4).counts(np.array([0, 1, 1, 1]), 2).tolist()
        [[1, 1], [0, 3]]
        """
        running = self.running(cells, size, weights)
        after = running[self._after]
        sums: Array = after - running[self._before]
        if weights is not None and (doubtful := sums < TRUSTED * after).any():
            doubtful &= self.counts(np.where(weights > 0, cells, size), size + 1)[..., :size] > 0
            for span in zip(*doubtful.any(axis=-1).nonzero(), strict=True):
                rows = slice(self.starts[span], self.stops[span])
                sums[span] = np.bincount(cells[rows], weights[rows], size)
        return sums

    def totals(self, weights: Floats) -> Floats:
        return self.counts(np.zeros(len(weights), np.uint8), 1, weights)[..., 0]

    def lowest(self, values: Array) -> Floats:
        """Anything, for an empty span."""
        pieces = np.append(np.minimum.reduceat(values, self._edges[:-1]), np.inf)
        return np.minimum.reduceat(pieces, np.ravel([self._before, self._after], "F"))[::2]

    def running(self, cells: Array, size: int, weights: Floats | None = None) -> Array:
        """The counts up to each start or stop, in rising order of those."""
        if size == 1 and weights is not None and len(weights):  # five times as fast
            return np.append(0.0, np.add.reduceat(weights, self._edges[:-1]).cumsum())[:, None]
        if len(cells) > _LONG * len(self._edges):  # one at a time, they stay in the cache
            each = [slice(0), *map(slice, self._edges[:-1], self._edges[1:])]
            counts = [
                np.bincount(cells[r], None if weights is None else weights[r], size) for r in each
            ]
            return np.cumsum(counts, axis=0)
        flat = (np.arange(1, len(self._edges)) * size).repeat(np.diff(self._edges))
        flat += cells
        sums = np.bincount(flat, weights, len(self._edges) * size).reshape(-1, size)
        return sums.cumsum(axis=0, out=sums)

    def counts_between(self, cells: Array, size: int, limits: Ints) -> Array:
        """How many of each span's `cells` lie from one of its `limits` up to the next. Those are
        on a last axis, and the rest of their shape broadcasts with the spans'."""
        under = self.running(cells + 1, size + 1)
        under.cumsum(axis=1, out=under)
        before, after = (each[..., None] * (size + 1) for each in (self._before, self._after))
        counts: Array = under.take(after + limits) - under.take(before + limits)
        return np.diff(counts)
