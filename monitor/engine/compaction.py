"""Compacts an event buffer's oldest events into sketches.

A sketch never spans more than 1% of the smallest window that holds it, in events or in time,
so that is the most by which a window's old edge can be off. As it ages out of the small windows,
it merges with its neighbours.
"""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from monitor.arrays import Ints
from monitor.engine.blocks import SKETCH_OVERHEAD, Block, CompactedBlock, Sampler, range_of
from monitor.engine.buffer import EventBuffer
from monitor.events.batch import Batch
from monitor.events.categorical import Categorical

Slot = tuple[int, ...]

_SPARE = 4  # sketches that are always worth making, or a few stray events would bar the way


def compact_oldest(buffer: EventBuffer, sampler: Sampler, most_rows: int) -> bool:
    """Compacts a block, or at most half of the events, so that the smallest windows stay exact.

    Does nothing, and says so, if their sketches would take more room than they do.
    """
    buffer.merge()
    held = sum(map(len, buffer.blocks))
    oldest, first = buffer.blocks[0].events, buffer.seen - held
    events = oldest[: max(held // 2, 1)]
    arrivals = np.arange(first, first + len(events))
    if not add_sketches(buffer, events, arrivals, sampler, most_rows, room=events.nbytes):
        return False
    rest = np.arange(len(events), len(oldest))  # copied, so that the compacted part is freed
    buffer.blocks[:1] = [Block(oldest[rest])] if len(rest) else []
    return True


def add_sketches(
    buffer: EventBuffer,
    events: Batch,
    arrivals: Ints,
    sampler: Sampler,
    most_rows: int,
    room: float = np.inf,
) -> bool:
    """Unless they would take more than `room` bytes."""
    times = np.zeros_like(arrivals) if events.time is None else events.time
    new = dict(_groups(_slots(buffer, arrivals, times)))
    slots: dict[Slot, list[CompactedBlock]] = defaultdict(list)
    starts = np.array([(each.arrivals[0], each.times[0]) for each in buffer.compacted], np.int64)
    for each, slot in zip(
        buffer.compacted, _slots(buffer, *starts.reshape(-1, 2).T).T.tolist(), strict=True
    ):
        slots[tuple(slot)].append(each)
    if (len(new.keys() - slots.keys()) - _SPARE) * 2 * SKETCH_OVERHEAD > room:
        return False

    for slot, rows in new.items():
        part, own = Block(events[rows]), range_of(arrivals[rows], 0)
        slots[slot].append(CompactedBlock.of(part, own, sampler, most_rows))
    buffer.compacted = [
        own[0] if len(own) == 1 else CompactedBlock.merge(own, most_rows) for own in slots.values()
    ]
    return True


def coarsen(buffer: EventBuffer, most_rows: int) -> None:
    buffer.compacted = [CompactedBlock.merge([each], most_rows) for each in buffer.compacted]


def _groups(slots: Ints) -> Iterator[tuple[Slot, slice | Ints]]:
    """Each distinct column with its rows. Neighbours are mostly equal: only changes are read."""
    starts = np.flatnonzero(np.append(True, (slots[:, 1:] != slots[:, :-1]).any(axis=0)))
    runs = Categorical.of(list(map(tuple, slots[:, starts].T.tolist())))
    lengths = np.diff(starts, append=slots.shape[1])
    return Categorical(runs.codes.repeat(lengths), runs.values).groups()


def _slots(buffer: EventBuffer, arrivals: Ints, times: Ints) -> Ints:
    """Events with equal columns may share a sketch."""
    by_count = _slots_along(arrivals, buffer.seen, buffer.count_steps)
    return np.array([*by_count, *_slots_along(times, buffer.end or 0, buffer.time_steps)])


def _slots_along(places: Ints, end: int, steps: dict[int, int]) -> tuple[Ints, Ints]:
    """The smallest window that holds each place, and which step of that window it is in."""
    level, slot = np.full(len(places), len(steps)), np.zeros(len(places), dtype=np.int64)
    for index, (size, step) in reversed(list(enumerate(steps.items()))):
        if (inside := places >= end - size).any():
            level, slot = np.where(inside, index, level), np.where(inside, places // step, slot)
    return level, slot
