"""A series' labelled events, for as long as some window needs them."""

from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from monitor.arrays import Array, Bools, Ints, is_among
from monitor.engine.blocks import Block, CompactedBlock, WindowSlice
from monitor.events.batch import Batch
from monitor.settings.spans import Span
from monitor.units import NO_TIME

_FULL_BLOCK = 1 << 18  # scores
_LOOSE_BLOCKS = 32
STEPS_A_WINDOW = 100


class EventBuffer:
    def __init__(self, windows: Sequence[Span]) -> None:
        self.compacted: list[CompactedBlock] = []  # these all arrived before the blocks
        self.blocks: list[Block] = []
        self.seen = 0
        self.end: int | None = None  # no time window will end earlier
        self.counts = sorted(window.events for window in windows if window.events)
        self.durations = sorted(window.duration for window in windows if window.duration)
        self.count_steps, self.time_steps = _steps(self.counts), _steps(self.durations)
        self._keeps_all = len(self.counts) + len(self.durations) < len(windows)
        self._loose = 0  # how many blocks at the end have not been merged yet

    def append(self, batch: Batch) -> None:
        block = Block.of(batch)
        self.seen += len(block)
        if block.size > 2 * _FULL_BLOCK:
            # In copies, so that the part which is forgotten is freed too.
            pieces = np.array_split(
                np.arange(len(block)), min(block.size // _FULL_BLOCK, len(block))
            )
            self.blocks += [Block(block.events[rows]) for rows in pieces]
            self._loose += len(pieces)
        else:
            self.blocks.append(block)
            self._loose += 1
        if self._loose > _LOOSE_BLOCKS:
            self.merge()

    def places(self, times: Ints, reach: int) -> Ints:
        """How many events stay before each of these ascending times, if it goes in just ahead of
        all the later ones among the last `reach` events."""
        places, start = np.full(len(times), self.seen), self.seen
        for block, rows in reversed(self._last(reach).parts):
            start -= len(own := block.events.times()[rows])
            if own[0] > times[-1]:
                places[:] = start
            elif block.times[1] > times[0]:
                earlier = np.maximum.accumulate(own).searchsorted(times, "right")
                places = np.where(earlier < len(own), start + earlier, places)
        for each in self.compacted:
            if each.arrivals[1] >= self.seen - reach:
                passed = places[: times.searchsorted(each.times[1])]
                passed.clip(max=max(each.arrivals[0], self.seen - reach), out=passed)
        return places

    def insert(self, batch: Batch, places: Ints) -> int:
        """As if the events had come after so many others. Returns how many of the first belong
        among the compacted ones: their room is made, and the caller must add their sketches."""
        self.merge()
        if compacted := int(places.searchsorted(self.seen - sum(map(len, self.blocks)))):
            self.compacted = [_making_room(each, places) for each in self.compacted]
        if len(own := places[compacted:]):
            later, among = self._take_last(self.seen - own[-1]), self._take_last(own[-1] - own[0])
            events = Batch.concat([Block.of(batch[compacted:]).events, *(b.events for b in among)])
            self.seen -= int(own[-1] - own[0])
            self.append(events[np.append(own, np.arange(own[0], own[-1])).argsort(kind="stable")])
            self.blocks += later
            self._loose += len(later)
        self.seen += compacted
        return compacted

    def _take_last(self, count: int) -> list[Block]:
        taken = list[Block]()
        while count > 0:
            block = self.blocks.pop()
            if (kept := len(block) - count) > 0:  # in copies, so that each part is freed alone
                self.blocks.append(Block(block.events[np.arange(kept)]))
                block = Block(block.events[np.arange(kept, len(block))])
            taken.append(block)
            count -= len(block)
        return taken[::-1]

    def merge(self) -> None:
        """Join small blocks. Each joins only one of about its size, so copying stays n log n."""
        first = max(len(self.blocks) - self._loose, 0)
        settled, pending = self.blocks[:first], list[Block]()
        size = 0
        for block in self.blocks[first:]:
            if pending and size + block.size > _FULL_BLOCK:
                settled.append(_joined(pending))
                pending, size = [], 0
            pending.append(block)
            size += block.size
        while settled and pending and settled[-1].size <= min(2 * size, _FULL_BLOCK - size):
            size += settled[-1].size
            pending.insert(0, settled.pop())
        self.blocks = [*settled, _joined(pending)] if pending else settled
        self._loose = 0

    def forget(self, end: int) -> None:
        """Drop what no window that ends at `end` or later will hold."""
        self.end = end
        if self._keeps_all:
            return
        most = self.counts[-1] if self.counts else 0
        horizon = end - self.durations[-1] if self.durations else np.inf
        kept, newer, loose = list[Block](), 0, 0
        for age, block in enumerate(reversed(self.blocks)):
            if newer < most or (self.durations and block.times[1] >= horizon):
                kept.append(block)
                loose += age < self._loose
            newer += len(block)
        self.blocks, self._loose = kept[::-1], loose
        oldest = self.seen - most
        self.compacted = [
            each
            for each in self.compacted
            if each.arrivals[0] >= oldest or each.times[0] >= horizon
        ]

    def may_hold(self, positions: Ints, times: Ints) -> Bools:
        """Whether a window may yet hold the events that came after so many, at these times."""
        held = np.full(len(positions), self._keeps_all)
        if self.counts:
            held |= positions >= self.seen - self.counts[-1]
        if self.durations:
            held |= self.end is None or times >= self.end - self.durations[-1]
        return held

    def positions(self, serials: Ints) -> Ints:
        """How many events came before each of these ascending pairs, as far as a count window
        could tell; -1 for one that is in no block."""
        positions, start = np.full(len(serials), -1), self.seen
        for block in reversed(self.blocks):
            start -= len(block)
            if start + len(block) <= self.seen - max(self.counts, default=0):
                break
            if (own := block.events.serial) is not None:
                rows = np.flatnonzero(is_among(own, serials))
                positions[serials.searchsorted(own[rows])] = start + rows
        return positions

    def keep_last(self, events: int) -> None:
        held = sum(map(len, self.blocks))
        while (held := held - len(self.blocks[0])) >= events:
            del self.blocks[0]

    def relabel(self, corrections: Batch) -> Batch:
        """Change the labels of the events with these serials. Returns those not in any block."""
        found = np.zeros(len(corrections), dtype=bool)
        for place, block in enumerate(self.blocks):
            self.blocks[place], own = block.relabelled(corrections)
            found |= own
        return corrections[~found]

    def contents(self, window: Span, end: int | None) -> WindowSlice:
        if window.duration is None:
            return self._last(window.events or self.seen)
        assert end is not None
        return self._between(end - window.duration, end)

    def _last(self, count: int) -> WindowSlice:
        parts: list[tuple[Block, slice | Array]] = []
        events = 0
        for block in reversed(self.blocks):
            if not (wanted := min(count - events, len(block))):
                break
            parts.append((block, slice(len(block) - wanted or None, None)))
            events += wanted
        edge = _next_step(self.seen - count, self.count_steps.get(count, 1))
        compacted = [each for each in self.compacted if each.arrivals[0] >= edge]
        return WindowSlice(parts[::-1], compacted, events + sum(each.events for each in compacted))

    def _between(self, start: int, end: int) -> WindowSlice:
        parts: list[tuple[Block, slice | Array]] = []
        edge = _next_step(start, self.time_steps.get(end - start, 1))
        compacted = [
            each for each in self.compacted if edge <= each.times[0] and each.times[1] < end
        ]
        events = sum(each.events for each in compacted)
        ahead = sum(each.events for each in self.compacted if each.times[1] >= end)
        for block in self.blocks:
            earliest, latest = block.times
            if start <= earliest and latest < end:
                parts.append((block, slice(None)))
                events += len(block)
            elif latest >= start and (time := block.events.time) is not None:
                inside = (time >= start) & (time < end)
                ahead += int(np.count_nonzero(time >= end))
                if count := int(np.count_nonzero(inside)):
                    parts.append((block, inside))
                    events += count
        return WindowSlice(parts, compacted, events, ahead)


def backlog_of(batch: Batch, until: int | None) -> tuple[Batch | None, Batch]:
    """The events up to a time, in order of time; and the others."""
    if until is None or not (is_early := is_backlog(batch, until)).any():
        return None, batch
    rows = np.flatnonzero(is_early)
    return batch[rows[batch.times()[rows].argsort(kind="stable")]], batch[~is_early]


def is_backlog(batch: Batch, until: int) -> Bools:
    return np.asarray((batch.times() <= until) & (batch.times() != NO_TIME))


def _steps(sizes: list[int]) -> dict[int, int]:
    """For each size of window, the step by which its old edge moves through sketches.

    Each is a multiple of the one before, so that sketches merge without straddling.
    """
    steps, step = {}, 1
    for size in sizes:
        steps[size] = step = step * max(size // STEPS_A_WINDOW // step, 1)
    return steps


def _next_step(place: int, step: int) -> int:
    return -(-place // step) * step


def _making_room(block: CompactedBlock, places: Ints) -> CompactedBlock:
    first, last = block.arrivals
    shift = int(places.searchsorted(first, "right"))
    return replace(block, arrivals=(first + shift, last + shift)) if shift else block


def _joined(blocks: list[Block]) -> Block:
    return blocks[0] if len(blocks) == 1 else Block(Batch.concat([b.events for b in blocks]))
