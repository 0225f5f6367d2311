"""Two numbers that hold each score against the usual ones, where an AUC sees only its own window.

They show some faults sooner than AUC does, but also move when nothing is wrong with the ranking.
So they never fire alone: they confirm a fall in AUC. Each is usually 0.5.

    percentile    where a class's own scores stand among its usual ones: Wilcoxon's statistic (1945)
    likelihood    the mean of ln P(side | score), by the usual frequencies (Good, 1952), less its
                  usual mean on that side, so that a change of mix is no fall. It is the most
                  powerful test of whether scores have come loose from labels (Neyman and Pearson,
                  1933), and is scaled so that such scores lower it by LOOSE.
"""

import numpy as np

from monitor.arrays import Floats, ratio
from monitor.stats.binned import BinnedCounts, Edges

PERCENTILE, LIKELIHOOD = CONFIRMING = "percentile", "likelihood"
LOOSE = 0.15

_NEAR = 0.05  # the share of the usual scores, on either side of one, that gives its frequencies
_LEAST_SKILL = 0.01  # nats


class UsualScores:
    """Arrays have a row for each ranked class; `side` is its negatives, then its positives."""

    def __init__(self, usual: BinnedCounts) -> None:
        self._events = usual.by_side(usual.events)[0]
        shares = ratio(usual.bins[0], usual.bins[0].sum(axis=-1, keepdims=True), 0.0)
        self._below = shares.cumsum(axis=-1)
        self._edges = {c: np.unique(own, return_index=True) for c, own in usual.edges.items()}

        logs = self._logs(_middles(self._below[..., :-1]))
        self._means = (shares * logs).sum(axis=-1, keepdims=True)
        mix = ratio(self._events, self._events.sum(axis=-1, keepdims=True), 0.0)[..., None]
        loose = (mix * shares).sum(axis=1, keepdims=True) * mix * (logs - self._means)
        self._scale = LOOSE / np.maximum(-loose.sum(axis=(1, 2), keepdims=True), _LEAST_SKILL)
        gains = (logs - self._means) * self._scale
        # Central, of one event's likelihood, with half an event more that is as bad as can be.
        self.moments = [
            ((shares * gains**k).sum(axis=-1) * self._events + gains.min(axis=-1) ** k / 2)
            / (self._events + 0.5)
            for k in (2, 3)
        ]
        self._last: tuple[Edges, Floats, Floats] | None = None

    def values(self, windows: BinnedCounts) -> tuple[Floats, Floats]:
        """The percentiles and the likelihoods, by window and class."""
        if (last := self._last) is None or last[0] is not windows.edges:
            last = self._last = windows.edges, *self._by_bin(windows.edges)
        (_, percentiles, gains), bins = last, windows.bins
        sizes = bins.sum(axis=-1)
        return (
            ratio(np.einsum("wcb,cb->wc", bins[:, :, 1], percentiles), sizes[..., 1]),
            (0.5 + ratio(np.einsum("wcsb,csb->wc", bins, gains), sizes.sum(axis=-1))).clip(0, 1),
        )

    def _by_bin(self, edges: Edges) -> tuple[Floats, Floats]:
        """What an event counts in each of these bins: as a positive, and by side."""
        below = np.empty_like(self._below[..., :-1])
        for place, (code, (distinct, first)) in enumerate(self._edges.items()):
            own = edges[code]
            below[place] = [np.interp(own, distinct, side[first]) for side in self._below[place]]
        middles = _middles(below)
        return middles[:, 1], (self._logs(middles) - self._means) * self._scale

    def _logs(self, middles: Floats) -> Floats:
        """ln P(side | score), for scores that have these shares of each side below them."""
        near = np.empty_like(middles)
        for place, sides in enumerate(np.dstack([0 * self._below[..., :1], self._below])):
            ends = middles[place].mean(axis=0) + np.array([[-_NEAR], [_NEAR]])
            near[place] = [
                np.subtract(*np.interp(ends, sides.mean(axis=0), s)[::-1]) for s in sides
            ]
        events = near * self._events[..., None] + 0.5
        return np.asarray(np.log(events / events.sum(axis=1, keepdims=True)))


def _middles(below: Floats) -> Floats:
    """Of the bins, from the shares below their edges."""
    zeros = np.zeros((*below.shape[:-1], 1))
    ends = np.concatenate([zeros, below, zeros + 1], axis=-1)
    return np.asarray((ends[..., :-1] + ends[..., 1:]) / 2)
