"""Which event of one model is which of the other."""

from hashlib import shake_128

import numpy as np
from msgspec.structs import replace

from monitor.arrays import Array, Bools, Ints, run_starts
from monitor.engine.blocks import Block, Range, WindowSlice, sample_of
from monitor.engine.window_parts import parts_of, times_of
from monitor.events.batch import Batch
from monitor.events.classes import ClassList
from monitor.ids import Ids, concatenated, is_given, numbered
from monitor.stats.differences import ModelSample, codes_in
from monitor.stats.sufficient import SufficientStats

NO_KEY = -1

# Below this share of the smaller model's events, shared ids are strays in a split of traffic.
AT_OTHER_TIMES = (
    "Their events are mostly of different times, so a change in traffic counts as well."
)
LEAST_SHARED = 0.5

_AT_ONCE = 8192


def keys_of(ids: Array | None, count: int) -> Ints:
    """63 bits for each id, the same in every process and version.

    Each letter is multiplied by a fixed random number for its place, so two given ids share a
    key about once in 2**56 times.
    """
    keys = np.full(count, NO_KEY)
    for start in range(0, 0 if ids is None else count, _AT_ONCE):
        assert ids is not None
        some = ids[start : start + _AT_ONCE]
        letters = np.ascontiguousarray(some).view(np.uint8).reshape(len(some), -1)
        factors = np.frombuffer(shake_128(b"ids").digest(8 * letters.shape[1]), "<u8")
        sums = (letters @ factors >> np.uint64(1)).astype(np.int64)
        keys[start : start + _AT_ONCE] = np.where(is_given(some), sums, NO_KEY)
    return keys


def match(a: Ints, b: Ints) -> tuple[Ints, Ints]:
    """The rows of `a`, ascending, and their partners in `b`. Repeats of a key pair in turn.

    >>> [rows.tolist() for rows in match(np.array([7, 3, 7, NO_KEY]), np.array([3, NO_KEY, 7]))]
    [[0, 1], [2, 0]]
    """
    if np.array_equal(a, b) or not len(b):
        rows = np.flatnonzero(a[: len(b)] != NO_KEY)
        return rows, rows
    (order_a, sorted_a), (order_b, sorted_b) = _in_order(a), _in_order(b)
    starts = run_starts(sorted_a)
    turn = np.arange(len(a)) - starts.repeat(np.diff(starts, append=len(a)))
    places = sorted_b.searchsorted(sorted_a) + turn
    found = (sorted_b.take(places, mode="clip") == sorted_a) & (places < len(b))
    found &= sorted_a != NO_KEY
    partners = np.full(len(a), -1)
    partners[order_a[found]] = order_b[places[found]]
    rows = np.flatnonzero(partners >= 0)
    return rows, partners[rows]


def match_ids(a: Ids | None, b: Ids | None) -> tuple[Ints, Ints, tuple[int, int]]:
    """As `match`, and how many rows of each side repeat an id."""
    assert a is not None and b is not None
    keys = numbered(ids := concatenated([a, b]))
    keys[~is_given(ids)] = NO_KEY
    ours, theirs = keys[: len(a)], keys[len(a) :]
    repeats = [_repeats(side[side >= 0]) for side in (ours, theirs)]
    if any(repeats):
        return *match(ours, theirs), (repeats[0], repeats[1])
    # An id's number is its first row, so each row of `b` names its partner.
    partners, found = np.full(len(a), -1), np.flatnonzero((theirs >= 0) & (theirs < len(a)))
    partners[theirs[found]] = found
    return (rows := np.flatnonzero(partners >= 0)), partners[rows], (0, 0)


def _repeats(keys: Ints) -> int:
    is_there = np.zeros(keys.max(initial=0) + 1, dtype=bool)
    is_there[keys] = True
    return len(keys) - int(np.count_nonzero(is_there))


def labels_agree(a: Ints, b: Ints, classes_a: ClassList, classes_b: ClassList) -> Bools:
    return np.asarray(codes_in(classes_a.names, classes_b.names).take(a) == b)


def as_pairs(a: Batch, b: Batch) -> tuple[Batch, Batch]:
    """A pair is one event, so it has one weight, the first model's if it has any, and one time,
    the later."""
    weight, time = b.weight if a.weight is None else a.weight, b.time if a.time is None else a.time
    if a.time is not None and b.time is not None:
        time = np.maximum(a.time, b.time)
    return a.but(weight=weight, time=time), b.but(weight=weight, time=time)


def notes_on_times(a: Range | None, b: Range | None) -> list[str]:
    """For an unpaired test, from the first and the last time of each side."""
    if not (a and b) or 2 * (min(a[1], b[1]) - max(a[0], b[0])) >= max(a[1] - a[0], b[1] - b[0]):
        return []
    return [AT_OTHER_TIMES]


def part_and_whole(a: str, b: str) -> str:
    """Why a version cannot be compared with its own model."""
    part, whole = sorted((a, b), key=len, reverse=True)
    return f"{whole} holds the events of {part} too. Compare two versions of it."


def _in_order(keys: Ints) -> tuple[Ints, Ints]:
    order = keys.argsort()
    ordered = keys.take(order)
    if ((ordered[1:] == ordered[:-1]) & (ordered[1:] != NO_KEY)).any():
        order = keys.argsort(kind="stable")  # slower, and only repeats need it
    return order, ordered


def model_sample(
    name: str, events: Batch, classes: ClassList, score_type: str, paired: bool
) -> ModelSample:
    contents = WindowSlice([(Block.of(events), slice(None))], events=len(events))
    stats = SufficientStats(sample_of(contents.batches(), classes, score_type))
    sample = ModelSample(name, classes.listed, stats, len(events))
    if not paired:
        return replace(sample, parts=parts_of(contents, classes, stats))
    return sample if events.time is None else replace(sample, times=times_of(events))
