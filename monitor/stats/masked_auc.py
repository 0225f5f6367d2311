"""The pairs that positives win in overlapping windows of unweighted events, from one sort.

In order of score, a window is a mask of bits over the events of them all. Its pairs are counted
eight events at a time: between bytes by running sums, and within a byte from a table.
"""

from functools import cache

import numpy as np

from monitor.arrays import Array, Bools, Floats, Ints, run_starts
from monitor.stats.ranked import Ranked

_BITS = 1 << 21  # at once: calls that are shorter keep the threads waiting for each other


def pairs_won(ranked: Ranked, starts: Ints, stops: Ints) -> Floats:
    """In each window of the events as they came. A tie counts half.

    >>> scores, is_positive = np.array([0.8, 0.1, 0.4, 0.4, 0.5]), np.array([1, 0, 1, 0, 0]) > 0
    >>> ranked = Ranked.with_order(scores, is_positive)
    >>> pairs_won(ranked, np.array([0, 1]), np.array([3, 5])).tolist()
    [2.0, 1.5]
    """
    assert ranked.order is not None
    order, scores = ranked.order.astype(np.uint32), ranked.scores

    def among(rows: slice | Ints) -> Floats:
        return _negatives_first(order[rows], ranked.is_positive[rows], starts, stops)

    won, equals = among(slice(None)), np.zeros(len(scores) + 1, dtype=bool)
    np.equal(scores[1:], scores[:-1], out=equals[1:-1])
    if len(tied := np.flatnonzero(equals[1:] | equals[:-1])):
        # A tied pair is counted either as the ties stand, or with each run of them reversed.
        firsts = run_starts(scores.take(tied))
        sizes = np.diff(firsts, append=len(tied))
        turned = tied.take((2 * firsts + sizes - 1).repeat(sizes) - np.arange(len(tied)))
        won += (among(turned) - among(tied)) / 2
    return won


def _negatives_first(places: Array, is_positive: Bools, starts: Ints, stops: Ints) -> Floats:
    """How many of each window's pairs have their negative before their positive."""
    every_positive, pairs = np.packbits(is_positive), np.empty(len(starts))
    ends = np.array([starts, stops], dtype=places.dtype)[..., None]
    at_once = max(_BITS // len(places), 1)
    for first in range(0, len(starts), at_once):
        rows = slice(first, first + at_once)
        inside = np.bitwise_xor(*(np.packbits(places < own[rows], axis=1) for own in ends))
        negatives = inside ^ (positives := inside & every_positive)
        within = _in_a_byte().take(positives.astype(np.uint16) << 8 | negatives).sum(axis=1)
        before = np.bitwise_count(negatives[:, :-1]).cumsum(axis=1, dtype=np.int64)
        pairs[rows] = within + np.vecdot(np.bitwise_count(positives[:, 1:]), before)
    return pairs


@cache
def _in_a_byte() -> Array:
    """The same for each byte of positives, and then each byte of negatives."""
    bits = np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1)
    return np.asarray(bits @ (bits.cumsum(axis=1, dtype=np.uint8) - bits).T).ravel()
