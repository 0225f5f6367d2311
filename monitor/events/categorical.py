"""A column with few distinct values, so that work on values is done once for each."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import count
from typing import Any

import numpy as np
from msgspec import Struct, msgpack

from monitor.arrays import Array, Bools, Ints, run_starts
from monitor.events.packed import packed_grid

_FEW = 64  # up to here, plain Python beats the fixed cost of numpy's calls


class Categorical(Struct, frozen=True):
    """Row `i` holds `values[codes[i]]`, and None is no value. A value may be in no row.

    The codes may be as narrow as a byte: widen them before any arithmetic.

    >>> Categorical.of(["a", "b", "a"]).map(str.upper).tolist()
    ['A', 'B', 'A']
    """

    codes: Ints
    values: Sequence[Any]

    @classmethod
    def of(cls, column: "Sequence[Any] | Array | Categorical") -> "Categorical":
        if isinstance(column, Categorical):
            return column
        if isinstance(column, np.ndarray):
            if column.dtype.kind in "biuf" and column.ndim == 1:
                return cls._of_numbers(column)
            column = column.tolist()
        if len(column) > _FEW and not isinstance(column[0], str | float):
            grid = packed_grid(column)
            if grid is not None and grid.shape[1] == 1:  # small integers, true, false and null
                tags = cls._of_bytes(grid[:, 0])
                return cls(tags.codes, [msgpack.decode(bytes([tag])) for tag in tags.values])
        index = defaultdict[Any, int](count().__next__)
        try:
            try:
                return cls(np.frombuffer(bytes(map(index.__getitem__, column)), np.uint8), [*index])
            except ValueError:  # a code past 255
                codes = np.fromiter(map(index.__getitem__, column), np.uint32, len(column))
                return cls(codes.astype(np.min_scalar_type(len(index))), [*index])
        except TypeError:  # a list or an object, which whoever reads the values will reject
            return cls(np.arange(len(column)), column)

    @classmethod
    def _of_numbers(cls, numbers: Array) -> "Categorical":
        if numbers.dtype == np.uint8 and len(numbers):
            return cls._of_bytes(numbers)
        if len(numbers) > _FEW:
            with np.errstate(invalid="ignore"):
                small = numbers.astype(np.uint8)
            if not np.count_nonzero(small != numbers):
                return cls._of_bytes(small)
        values, codes = np.unique(numbers, return_inverse=True)
        return cls(codes, values.tolist())

    @classmethod
    def _of_bytes(cls, small: Array) -> "Categorical":
        low, high = int(small.min()), int(small.max())
        if high - low < 2:
            return cls(small - np.uint8(low), list(range(low, high + 1)))
        present = np.bincount(small) > 0
        codes = (present.cumsum() - 1).astype(np.uint8).take(small)
        return cls(codes, np.flatnonzero(present).tolist())

    @classmethod
    def constant(cls, value: Any, length: int) -> "Categorical":
        return cls(np.zeros(length, dtype=np.uint8), [value])

    @classmethod
    def concat(cls, parts: Sequence["Categorical"]) -> "Categorical":
        first = parts[0].values
        if all(part.values is first or part.values == first for part in parts):
            return cls(np.concatenate([part.codes for part in parts]), first)
        values = cls.of([value for part in parts for value in part.values])
        owns = np.split(values.codes, np.cumsum([len(part.values) for part in parts[:-1]]))
        codes = [own.take(part.codes) for own, part in zip(owns, parts, strict=True)]
        return cls(np.concatenate(codes), values.values)

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: slice | Array) -> "Categorical":
        return Categorical(self.codes[rows], self.values)

    def at(self, row: int) -> Any:
        return self.values[self.codes[row]]

    def tolist(self) -> list[Any]:
        return list(map(self.values.__getitem__, self.codes.tolist()))

    def map(self, function: Callable[[Any], Any]) -> "Categorical":
        """With each value replaced, and values that became equal made one."""
        values = [function(value) for value in self.values]
        if len(set(values)) == len(values):
            return Categorical(self.codes, values)
        mapped = Categorical.of(values)
        return Categorical(mapped.codes.take(self.codes), mapped.values)

    def apply(self, function: Callable[[Any], Any], dtype: Any) -> Array:
        """The function's result for each row."""
        results = [function(value) for value in self.values]
        if len(self.codes) > _FEW and results.count(results[0]) == len(results):
            return np.full(len(self.codes), results[0], dtype=dtype)
        return np.array(results, dtype=dtype).take(self.codes)

    def present(self) -> Bools:
        return self.apply(lambda value: value is not None, bool)

    def counts(self) -> Counter[Any]:
        """Of the values that are in a row, in order of first appearance."""
        if len(self) <= _FEW:
            return Counter(self.tolist())
        counts = np.bincount(self.codes, minlength=len(self.values))
        return Counter({self.at(row): int(counts[self.codes[row]]) for row in self.first_rows()})

    def with_value(self, rows: Bools, value: Any) -> "Categorical":
        codes = np.where(rows, len(self.values), self.codes.astype(np.intp))
        return Categorical(codes, [*self.values, value]).map(lambda same: same)

    def compact(self) -> "Categorical":
        """Without the values that are in no row."""
        used = Categorical.of(self.codes)
        return Categorical(used.codes, [self.values[code] for code in used.values])

    def first_rows(self) -> list[int]:
        """The first row of each value, in the order of the rows."""
        first = np.full(len(self.values), len(self))
        np.minimum.at(first, self.codes, np.arange(len(self)))
        return sorted(first[first < len(self)].tolist())

    def groups(self) -> Iterator[tuple[Any, slice | Ints]]:
        """Each value with its rows, in order of first appearance."""
        if len(self) and (len(self.values) == 1 or self.codes.min() == self.codes.max()):
            yield self.at(0), slice(None)
        elif len(self):
            # A stable sort of 16-bit integers is a radix sort.
            codes = self.codes.astype(np.uint16) if len(self.values) < 2**16 else self.codes
            order = codes.argsort(kind="stable")
            for rows in sorted(np.split(order, run_starts(codes[order])[1:]), key=lambda r: r[0]):
                yield self.at(rows[0]), rows
