"""Names for the arrays that the package passes around, and a few things it does with them."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[Any]
Floats = NDArray[np.float64]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]
PerWindow = Any  # a number, or an array with one for each window of a stack

_FEWEST_PACKED = 4096


def ratio(top: ArrayLike, bottom: ArrayLike, otherwise: float = np.nan) -> Floats:
    """`top / bottom`, and `otherwise` where `bottom` is 0."""
    if np.asarray(bottom).all():
        return np.asarray(np.divide(top, bottom))
    quotient = np.full(np.broadcast(top, bottom).shape, otherwise, dtype=np.float64)
    np.divide(top, bottom, out=quotient, where=np.not_equal(bottom, 0))
    return quotient


def constant(value: float, length: int) -> Array:
    """`length` times the value, in no memory. Quicker than `np.broadcast_to`."""
    one = np.array(value)
    repeated: Array = np.ndarray(length, one.dtype, one, strides=(0,))
    repeated.flags.writeable = False
    return repeated


def ranges(starts: Ints, lengths: Ints) -> Ints:
    """
    >>> ranges(np.array([5, 9, 0]), np.array([2, 0, 3])).tolist()
    [5, 6, 0, 1, 2]
    """
    shifts = (starts - lengths.cumsum() + lengths).repeat(lengths)
    return np.asarray(np.arange(len(shifts)) + shifts)


def ascends(values: Array) -> bool:
    """Whether none is less than the one before, as of a `constant`."""
    return values.strides == (0,) or not np.count_nonzero(values[1:] < values[:-1])


def run_starts(ascending: Array) -> Ints:
    """Where each run of equal values begins."""
    changes = np.ones(len(ascending), dtype=bool)
    np.not_equal(ascending[1:], ascending[:-1], out=changes[1:])
    return np.flatnonzero(changes)


def stable_order(keys: Ints) -> Ints:
    """`keys.argsort(kind="stable")`, several times as fast where a key and a row fit one word."""
    bits = len(keys).bit_length()
    if len(keys) < 1000 or (int(keys.max()) - (low := int(keys.min()))) >> (64 - bits):
        return keys.argsort(kind="stable")
    packed = keys.astype(np.uint64) - np.uint64(low % 2**64)
    packed <<= bits
    packed |= np.arange(len(keys), dtype=np.uint64)
    packed.sort()
    packed &= np.uint64((1 << bits) - 1)
    return packed.view(np.int64)


def ordered(values: Floats) -> tuple[Ints, Floats]:
    """`argsort`, twice as fast, and the values in that order. Each value's last bits make way for
    its place, and the few that differ only in those bits are put right afterwards."""
    if len(values) < _FEWEST_PACKED:
        return (order := values.argsort()), values.take(order)
    last_bits = (1 << len(values).bit_length()) - 1
    keys = (values + 0.0).view(np.int64)  # without -0.0
    if keys.min() < 0:  # the bits of negative numbers sort backwards
        keys ^= (keys >> 63) & np.iinfo(np.int64).max
    keys &= ~last_bits
    keys |= np.arange(len(keys), dtype=np.min_scalar_type(last_bits))
    keys.sort()
    ascending = values.take(order := keys & last_bits)
    if len(wrong := np.flatnonzero(ascending[1:] < ascending[:-1])):
        shared = distinct(keys.take(wrong) & ~last_bits)
        firsts = keys.searchsorted(shared)
        places = ranges(firsts, keys.searchsorted(shared | last_bits, "right") - firsts)
        right = places.take(ascending.take(places).argsort())
        order[places], ascending[places] = order.take(right), ascending.take(right)
    return order, ascending


def order_by(*keys: Ints) -> Ints:
    """By the first key, then by the second, and so on, and last by row."""
    first, *others = keys
    order = np.arange(len(first)) if ascends(first) else stable_order(first)
    if not others:
        return order
    ascending = first.take(order)
    if len(follows := np.flatnonzero(ascending[1:] == ascending[:-1])) > len(first) // 4:
        order = order_by(*others)
        return order.take(order_by(first.take(order)))
    if len(follows):  # few ties, which alone need the other keys
        tied = order.take(places := distinct(np.append(follows, follows + 1)))
        order[places] = tied.take(np.lexsort([key.take(tied) for key in reversed(keys)]))
    return order


def highest_so_far(runs: Ints, *keys: Ints) -> Ints:
    """For each row, the last row up to it in its run that has the highest keys. `runs` ascend.

    >>> highest_so_far(np.array([0, 0, 0, 1, 1]), np.array([5, 3, 5, 1, 0])).tolist()
    [0, 0, 2, 3, 3]
    """
    order, ranks = order_by(runs, *keys), np.empty(len(runs), np.int64)
    ranks[order] = np.arange(len(runs))
    return order.take(np.maximum.accumulate(ranks))


def distinct(values: Array) -> Array:
    """`np.unique`, which hashes, takes thirty times as long where most values differ."""
    ascending = np.sort(values)
    return ascending.take(run_starts(ascending))


def is_among(values: Array, ascending: Array) -> Bools:
    """`np.isin`, for candidates that are sorted."""
    if not len(ascending):
        return np.zeros(len(values), dtype=bool)
    return np.asarray(ascending.take(ascending.searchsorted(values), mode="clip") == values)
