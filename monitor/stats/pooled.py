"""The table of ranked events that is too large to keep, a range of scores at a time.

A piece stays in the processor's cache. Fresh memory for a whole table would cost more than the
arithmetic on it.
"""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from monitor.stats.ranked import THREADED, Ranked
from monitor.stats.scores import ScoreTable
from monitor.threads import in_threads

_PIECE, _A_MARK = 1 << 16, 1 << 10  # scores


class RankedColumn(NamedTuple):
    """One class's events by its score. With `offset`, they are `ranked.mirrored(offset)`."""

    ranked: Ranked
    offset: float | None = None

    def between(self, start: int, stop: int) -> Ranked:
        if self.offset is None:
            return self.ranked[start:stop]
        count = len(self.ranked.scores)
        return self.ranked[count - stop : count - start].mirrored(self.offset)

    def marks(self) -> list[float]:
        scores = self.ranked.scores[_A_MARK::_A_MARK]
        return list((scores if self.offset is None else self.offset - scores).tolist())

    def limits(self, edges: Sequence[float]) -> list[int]:
        """Where each range between the edges starts, and the last one stops."""
        scores, offset = self.ranked.scores, self.offset
        if offset is None:
            inner = scores.searchsorted(edges).tolist()
        else:  # a search for `offset - edge` would be off where that rounds
            inner = [bisect_left(scores[::-1], edge, key=lambda s: offset - s) for edge in edges]
        return [0, *inner, len(scores)]

    def totals(self) -> tuple[float, float]:
        """The weight of the positives, and of the negatives."""
        own, rest = self.ranked.totals()
        return (own, rest) if self.offset is None else (rest, own)


def pooled_pieces(columns: Sequence[RankedColumn]) -> Iterator[ScoreTable]:
    """Some rows at a time of the table of all their events together, the highest scores first."""
    every = max(_PIECE // _A_MARK, len(columns))
    edges = sorted({*sorted(mark for own in columns for mark in own.marks())[every::every]})
    limits = [column.limits(edges) for column in columns]

    def alone(piece: int) -> ScoreTable:
        both = zip(columns, limits, strict=True)
        return Ranked.merged([own.between(*ends[piece : piece + 2]) for own, ends in both]).table()

    if not edges:
        yield alone(0)
        return
    support, negatives = np.sum([column.totals() for column in columns], axis=0).tolist()
    lowest = min(float(column.between(0, 1).scores[0]) for column in columns)
    higher, lower, is_large = 0.0, negatives, limits[0][-1] >= THREADED
    for piece in in_threads(alone, range(len(edges), -1, -1), is_large):
        lower = max(lower - piece.negatives, 0.0)
        counts = piece.positives, piece.tp + higher, piece.below + lower, piece.tied
        yield ScoreTable(piece.scores, *counts, support, negatives, lowest)
        higher += piece.support
