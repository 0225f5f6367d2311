"""Spares a window that is past the memory limit from sketching and merging the same events anew."""

from collections.abc import Sequence
from weakref import ref

from msgspec.structs import replace

from monitor.arrays import Array
from monitor.engine.blocks import Block, CompactedBlock, WindowSlice, by_code, sample_of
from monitor.events.classes import ClassList
from monitor.stats.dependence import PARTS
from monitor.stats.sketch import MOST_ROWS, Sketch


def condensed(contents: WindowSlice, classes: ClassList, score_type: str) -> WindowSlice:
    """With sketches for the blocks that are far larger than a sketch, and yet no more than one of
    the window's parts, in events and in time. Each block keeps its own."""
    times = [each.times for each in contents.compacted] + [b.times for b, _ in contents.parts]
    span = max(last for _, last in times) - min(first for first, _ in times)
    exact, compacted = list[tuple[Block, slice | Array]](), list(contents.compacted)
    for block, rows in contents.parts:
        is_large = 2 * MOST_ROWS <= len(block) <= contents.events / PARTS
        if is_large and is_whole(rows) and block.times[1] - block.times[0] <= span / PARTS:
            known = block.known(classes, score_type)
            if Sketch not in known:
                sample = sample_of([block.events], by_code(classes), score_type)
                # As with exact events, what weighs nothing has no say in where the parts are cut.
                known[Sketch] = CompactedBlock(
                    Sketch.of(sample), sample.events, (0, 0), block.times, (0, 0)
                )
            compacted.append(known[Sketch])
        else:
            exact.append((block, rows))
    return replace(contents, parts=exact, compacted=compacted)


def is_whole(rows: slice | Array) -> bool:
    return isinstance(rows, slice) and rows == slice(None)


class MergedSketches:
    """Merges a slice's sketches, and remembers that: they change far less often than its events."""

    def __init__(self, most_rows: int) -> None:
        self._most_rows = most_rows
        self._last: tuple[Sequence[ref[CompactedBlock]], CompactedBlock] | None = None

    @property
    def nbytes(self) -> int:
        return last[1].nbytes if (last := self._last) else 0

    def of(self, contents: WindowSlice) -> WindowSlice:
        parts, last = list(map(ref, contents.compacted)), self._last
        if not parts:
            self._last = None
            return contents
        if not last or last[0] != parts:
            merged = CompactedBlock.merge_many(contents.compacted, self._most_rows)
            last = self._last = parts, merged
        return replace(contents, compacted=[last[1]])
