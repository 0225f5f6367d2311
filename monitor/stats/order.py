"""Where each event stands among the rows of a `ScoreTable`."""

from typing import NamedTuple

import numpy as np

from monitor.arrays import Bools, Floats, Ints, distinct, ranges, run_starts

_FEWEST_PACKED = 4096  # scores


class Placed(NamedTuple):
    scores: Floats  # of the table's rows
    slots: Ints  # for each event: 2r + 1 at row r, and 2r between it and the row before


class ScoreOrder(NamedTuple):
    order: Ints
    ascending: Floats

    @classmethod
    def of(cls, scores: Floats) -> "ScoreOrder":
        """Twice as fast as `argsort`: each score's last bits make way for its place, and the few
        scores that differ only in those bits are put right afterwards."""
        if len(scores) < _FEWEST_PACKED:
            return cls(order := scores.argsort(), scores.take(order))
        last_bits = (1 << len(scores).bit_length()) - 1
        keys = (scores + 0.0).view(np.int64)  # without -0.0
        if keys.min() < 0:  # the bits of negative numbers sort backwards
            keys ^= (keys >> 63) & np.iinfo(np.int64).max
        keys &= ~last_bits
        keys |= np.arange(len(keys))
        keys.sort()
        ascending = scores.take(order := keys & last_bits)
        if len(wrong := np.flatnonzero(ascending[1:] < ascending[:-1])):
            shared = distinct(keys.take(wrong) & ~last_bits)
            firsts = keys.searchsorted(shared)
            places = ranges(firsts, keys.searchsorted(shared | last_bits, "right") - firsts)
            right = places.take(ascending.take(places).argsort())
            order[places], ascending[places] = order.take(right), ascending.take(right)
        return cls(order, ascending)

    def mirrored(self) -> "ScoreOrder":
        """Of the negated scores."""
        return ScoreOrder(self.order[::-1].copy(), -self.ascending[::-1])

    def placed(self, is_positive: Bools) -> Placed:
        """
        >>> scores, is_positive = np.array([0.8, 0.1, 0.4, 0.4, 0.5]), np.array([1, 0, 1, 0, 0]) > 0
        >>> [each.tolist() for each in ScoreOrder.of(scores).placed(is_positive)]
        [[0.4, 0.8], [3, 0, 1, 1, 2]]
        """
        ascending = self.ascending
        firsts = np.flatnonzero(is_positive.take(self.order))
        firsts = firsts.take(run_starts(ascending.take(firsts)))
        scores, ends = ascending.take(firsts), firsts + 1
        # Most scores stand alone, and need no search for their equals.
        tied = np.flatnonzero(ascending.take(firsts - 1) == scores)
        firsts[tied] = ascending.searchsorted(scores.take(tied))
        tied = np.flatnonzero(ascending.take(ends, mode="clip") == scores)
        ends[tied] = ascending.searchsorted(scores.take(tied), "right")
        steps = np.zeros(len(ascending) + 1, np.intp)
        steps[firsts] = 1
        steps[ends] += 1
        slots = np.empty(len(ascending), np.intp)
        slots[self.order] = steps[:-1].cumsum()
        return Placed(scores, slots)
