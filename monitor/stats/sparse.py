"""Rows of scores that name few of many classes, in memory that grows only with those they name."""

from collections.abc import Sequence
from types import EllipsisType
from typing import Any

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from monitor.arrays import Array, Bools, Floats, Ints, ranges
from monitor.stats.scores import LEFT_OUT, Scores

_FEWEST_CLASSES = 16
_MOST_NAMED = 0.25  # of all scores; past that, an array is quicker and not much larger


class SparseScores(Struct, frozen=True, eq=False):
    """Stands in for an array with a row a class and a column an event, and NaN where the event
    leaves the class out. Event i has the entries from `starts[i]` up to `starts[i + 1]`."""

    classes: int
    starts: Ints
    codes: Ints
    values: Floats  # all above LEFT_OUT

    ndim = 2

    @classmethod
    def of(cls, scores: Floats) -> "SparseScores":
        events, codes = np.nonzero((scores > LEFT_OUT).T)
        starts = events.searchsorted(np.arange(scores.shape[1] + 1))
        return cls(len(scores), starts, codes.astype(np.int16), scores[codes, events])

    @classmethod
    def concat(cls, parts: Sequence["SparseScores"]) -> "SparseScores | Floats":
        joined = cls(
            max(part.classes for part in parts),
            _starts(np.concatenate([part.lengths for part in parts])),
            np.concatenate([part.codes for part in parts]),
            np.concatenate([part.values for part in parts]),
        )
        is_sparse = joined.size <= _MOST_NAMED * joined.classes * joined.shape[1]
        return joined if is_sparse else np.asarray(joined)

    @property
    def lengths(self) -> Ints:
        """How many classes each event names."""
        return np.diff(self.starts)

    def column(self, code: int) -> Floats:
        """The class's score in each event, or LEFT_OUT."""
        entries, column = np.flatnonzero(self.codes == code), np.full(self.shape[1], LEFT_OUT)
        column[self.starts.searchsorted(entries, "right") - 1] = self.values.take(entries)
        return column

    def highest(self) -> Floats:
        """Of each event. All have a score."""
        return np.maximum.reduceat(self.values, self.starts[:-1])

    def recoded(self, codes: Ints, classes: int) -> "SparseScores":
        """With class `c` as `codes[c]`, or left out where that is negative."""
        new = codes.take(self.codes)
        kept = new >= 0
        return SparseScores(classes, _starts(kept).take(self.starts), new[kept], self.values[kept])

    def narrowed(self, label: Ints) -> tuple[Ints, Floats]:
        """As if each event had its own classes: those that it names, in the order of their codes,
        and then one for all the others. Its label among those, and its scores."""
        lengths, events = self.lengths, self._events()
        order = (events * self.classes + self.codes).argsort()
        places = np.arange(self.size) - self.starts.take(events)
        scores = np.full((lengths.max() + 1, len(label)), LEFT_OUT)
        scores[places, events] = self.values.take(order)
        own, is_own = np.full(len(label), len(scores) - 1), self._is_own(label).take(order)
        own[events[is_own]] = places[is_own]
        return own, scores

    def pooled_sides(self, label: Ints, weight: Floats | None) -> tuple[Scores, Scores]:
        """Every pair of an event and a class that some event names: the true pairs' scores, and
        the others'. Those that are left out stand as one."""
        weight = np.ones(len(label)) if weight is None else weight
        is_named = np.bincount(self.codes, minlength=self.classes) > 0
        events, is_own = self._events(), self._is_own(label)
        misses = is_named.take(label)
        misses[events[is_own]] = False

        def side(entries: Bools, left_out: Array) -> Scores:
            values, weights = self.values[entries], weight.take(events[entries])
            if total := (left_out * weight).sum():
                values, weights = np.append(values, LEFT_OUT), np.append(weights, total)
            return Scores.sort(values, weights)

        return side(is_own, misses), side(~is_own, is_named.sum() - self.lengths - misses)

    def _events(self) -> Ints:
        return np.arange(self.shape[1]).repeat(self.lengths)

    def _is_own(self, label: Ints) -> Bools:
        return np.asarray(self.codes == label.repeat(self.lengths))

    # The rest is as an array has it.

    @property
    def shape(self) -> tuple[int, int]:
        return self.classes, len(self.starts) - 1

    @property
    def size(self) -> int:
        return len(self.values)

    @property
    def nbytes(self) -> int:
        return self.starts.nbytes + self.codes.nbytes + self.values.nbytes

    @property
    def T(self) -> Floats:
        return np.asarray(self).T

    def __len__(self) -> int:
        return self.classes

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Floats:
        scores = np.full(self.shape, np.nan)
        scores[self.codes, self._events()] = self.values
        return scores

    def __getitem__(self, key: tuple[EllipsisType, slice]) -> "SparseScores":
        events = range(self.shape[1])[key[1]]
        if events.step != 1 or not events:
            return self.take(np.array(events, np.intp))
        starts = self.starts[events.start : events.stop + 1]
        own = slice(starts[0], starts[-1])
        return SparseScores(self.classes, starts - starts[0], self.codes[own], self.values[own])

    def take(self, events: Ints, axis: int = -1) -> "SparseScores":
        firsts = self.starts[:-1].take(events)
        entries = ranges(firsts, lengths := self.starts[1:].take(events) - firsts)
        codes, values = self.codes.take(entries), self.values.take(entries)
        return replace(self, starts=_starts(lengths), codes=codes, values=values)

    def tobytes(self) -> bytes:
        return np.asarray(self).tobytes()


def compact(scores: Floats | SparseScores | None) -> Floats | SparseScores | None:
    """Sparse where that saves much. Whole rows cost no more than a look at the first."""
    if not isinstance(scores, np.ndarray) or scores.ndim < 2 or len(scores) < _FEWEST_CLASSES:
        return scores
    if not np.isnan(scores[:, :1]).any():
        return scores
    is_sparse = np.count_nonzero(scores > LEFT_OUT) <= _MOST_NAMED * scores.size
    return SparseScores.of(scores) if is_sparse else scores


def scored_classes(scores: Floats | SparseScores) -> Ints:
    """The codes of the classes that any event names."""
    if isinstance(scores, SparseScores):
        return np.unique(scores.codes)
    return np.flatnonzero(~np.isnan(scores).all(axis=1))


def _starts(lengths: Array) -> Ints:
    return np.append(0, lengths.cumsum())
