"""The pieces that an event buffer is made of. None changes once made."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from monitor.arrays import Array, Bools, Ints
from monitor.events.batch import NO_SERIAL, Batch
from monitor.events.classes import ClassList
from monitor.events.predictions import completed
from monitor.lazy import cached_property
from monitor.stats.sample import Sample
from monitor.stats.sketch import Sketch
from monitor.stats.sparse import SparseScores, compact
from monitor.units import MIB, NO_TIME

Range = tuple[int, int]  # the lowest and the highest

SKETCH_OVERHEAD = 2000  # bytes of objects around a sketch's arrays

_MERGED_AT_ONCE = 4 * MIB

Sampler = Callable[[Batch], Sample]

_NOTHING = Batch(label=np.empty(0, np.int16), predicted=np.empty(0, np.int16))


class Block(Struct, frozen=True, eq=False, dict=True):
    """Events that arrived one after another."""

    events: Batch

    @classmethod
    def of(cls, batch: Batch) -> "Block":
        """Without the columns that only brought the events here."""
        bare = batch.but(id=None, segments=(), position=None, clock=None, retracts=None)
        scores = compact(batch.scores)  # the join gives them whole
        return cls(bare if scores is batch.scores else bare.but(scores=scores))

    def __len__(self) -> int:
        return len(self.events)

    def relabelled(self, corrections: Batch) -> tuple["Block", Bools]:
        """With the labels of the events that have these serials, and which of those it has."""
        assert corrections.serial is not None
        serial, own = corrections.serial, self.events.serial
        if own is None or not _within(serial, self.serials).any():
            return self, np.zeros(len(serial), dtype=bool)
        rows = np.flatnonzero(np.isin(own, serial))
        # Of several corrections to one event, the last stays in the dictionary.
        labels = dict(zip(serial.tolist(), corrections.label.tolist(), strict=True))
        label = self.events.label.copy()
        label[rows] = [labels[each] for each in own[rows].tolist()]
        return Block(self.events.but(label=label)), np.isin(serial, own[rows])

    def known(self, classes: ClassList, score_type: str) -> dict[Any, Any]:
        """A place for what has been worked out from the events, as long as they mean the same."""
        meaning, known = (classes.order, classes.positive, score_type), vars(self).get("_known")
        if not known or known[0] != meaning:
            known = vars(self)["_known"] = meaning, {}
        return known[1]

    @cached_property
    def times(self) -> Range:
        return range_of(self.events.time, NO_TIME)

    @cached_property
    def serials(self) -> Range:
        serial = self.events.serial
        return range_of(None if serial is None else serial[serial != NO_SERIAL], NO_SERIAL)

    @cached_property
    def nbytes(self) -> int:
        return self.events.nbytes

    @property
    def size(self) -> int:
        scores = self.events.scores
        return len(self) if scores is None else scores.size


class CompactedBlock(Struct, frozen=True, eq=False, dict=True, weakref=True):
    """Events of which only a sketch is left. A window holds all of them or none."""

    sketch: Sketch
    events: int
    arrivals: Range  # counted from the series' first event
    times: Range
    serials: Range

    @classmethod
    def of(
        cls, block: Block, arrivals: Range, sampler: Sampler, most_rows: int
    ) -> "CompactedBlock":
        sketch = Sketch.of(sampler(block.events), most_rows)
        return cls(sketch, len(block), arrivals, block.times, block.serials)

    @classmethod
    def merge(cls, parts: Sequence["CompactedBlock"], most_rows: int) -> "CompactedBlock":
        serials = [part.serials for part in parts if part.serials[1] != NO_SERIAL]
        return cls(
            Sketch.merge([part.sketch for part in parts], most_rows),
            sum(part.events for part in parts),
            _spanning(part.arrivals for part in parts),
            _spanning(part.times for part in parts),
            _spanning(serials or [parts[0].serials]),
        )

    @classmethod
    def merge_many(cls, parts: Sequence["CompactedBlock"], most_rows: int) -> "CompactedBlock":
        """As `merge`, in bounded memory."""
        total, size, first = list[CompactedBlock](), 0, 0
        for stop, part in enumerate(parts, 1):
            size += part.nbytes
            if size > _MERGED_AT_ONCE or stop == len(parts):
                total, size, first = [cls.merge([*total, *parts[first:stop]], most_rows)], 0, stop
        return total[0]

    @cached_property
    def nbytes(self) -> int:
        return self.sketch.nbytes + SKETCH_OVERHEAD


class WindowSlice(Struct, frozen=True):
    """What one window holds at one moment. It stays as it is while the event buffer moves on."""

    parts: Sequence[tuple[Block, slice | Array]] = ()
    compacted: Sequence[CompactedBlock] = ()
    events: int = 0
    ahead: int = 0  # events that are kept, but later than the window's end
    # Where `compacted` is merged ahead of time: about the same events, in sketches of short spans.
    outline: Sequence[CompactedBlock] = ()

    def by_time(self) -> "WindowSlice":
        """In the form that tells best how the events spread over time."""
        if not self.outline:
            return self
        return WindowSlice(compacted=self.outline, events=sum(each.events for each in self.outline))

    def batches(self) -> list[Batch]:
        """The events that are not compacted, with only the columns that metrics need."""
        return [b.events.but(time=None, serial=None, segments=())[rows] for b, rows in self.parts]


def sample_of(batches: Sequence[Batch], classes: ClassList, score_type: str) -> Sample:
    """Batches as one sample, with the classes numbered as they are listed."""
    events = Batch.concat(batches or [_NOTHING])
    if events.weight is not None:
        events = events[events.weight > 0]
    count, order, positive = len(classes.order), classes.order, classes.positive
    if order != tuple(range(count)):
        events = events.recoded(sorted(range(count), key=order.__getitem__))
        positive = None if positive is None else order.index(positive)
    is_binary = events.binary and events.binary.positive == positive and count == 2
    if isinstance(scores := events.scores, SparseScores) and count > 2:
        scores = replace(scores, classes=count)
    elif scores is not None and not is_binary:
        scores = completed(events.score_rows(count), score_type)
    return Sample(
        count, positive, score_type, events.label, events.predicted, scores, events.weight
    )


def by_code(classes: ClassList) -> ClassList:
    """Listed in the order of their codes, which is the one order that new classes never upset."""
    return replace(classes, order=tuple(range(len(classes.order))))


def range_of(values: Ints | None, otherwise: int) -> Range:
    if values is None or not len(values):
        return otherwise, otherwise
    return int(values.min()), int(values.max())


def _spanning(ranges: Iterable[Range]) -> Range:
    lows, highs = zip(*ranges, strict=True)
    return min(lows), max(highs)


def slice_of(sketch: Sketch | None, events: int) -> WindowSlice:
    if sketch is None:
        return WindowSlice(events=events)
    compacted = CompactedBlock(
        sketch, events, (0, events - 1), (NO_TIME, NO_TIME), (NO_SERIAL, NO_SERIAL)
    )
    return WindowSlice(compacted=[compacted], events=events)


def relabel_compacted(
    blocks: Sequence[CompactedBlock], corrections: Batch, sampler: Sampler, most_rows: int
) -> list[CompactedBlock]:
    """A correction brings the whole event along, so its sketch can take the old form back."""
    assert corrections.serial is not None and corrections.retracts is not None
    corrected, pending = list(blocks), np.ones(len(corrections), dtype=bool)
    for place, block in enumerate(blocks if len(corrections) else ()):
        inside = pending & _within(corrections.serial, block.serials)
        if (time := corrections.time) is not None:
            inside &= _within(time, block.times) | (time == NO_TIME)
        if inside.any():
            after = corrections[inside]
            before = after.but(label=corrections.retracts[inside])
            sketch = block.sketch.corrected(sampler(before), sampler(after), most_rows)
            corrected[place] = replace(block, sketch=sketch)
            pending &= ~inside
    return corrected


def _within(values: Ints, ends: Range) -> Bools:
    return (values >= ends[0]) & (values <= ends[1])
