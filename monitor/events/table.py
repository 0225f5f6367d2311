"""Rows as a source decoded them: named columns of anything."""

import json
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from typing import Any

import msgspec
import numpy as np
from msgspec import Struct, field
from msgspec.structs import replace

from monitor.arrays import Array, Bools, Floats, Ints
from monitor.events.categorical import Categorical
from monitor.events.rejections import Rejected
from monitor.events.roles import IMPLIED, usual_role

_SPARSE = 50  # empty cells for each that has a value
_decode_json = msgspec.json.Decoder().decode


class Cells(ABC):
    """A column in a library's own memory. Each view is None where only `tolist` can tell."""

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def __getitem__(self, rows: slice | Ints) -> "Cells": ...

    @abstractmethod
    def tolist(self) -> list[Any]: ...

    @abstractmethod
    def categorical(self) -> Categorical | None: ...

    @abstractmethod
    def numbers(self) -> Floats | None:
        """As `read_numbers` gives them."""

    @abstractmethod
    def texts(self, longest: int) -> Array | None:
        """The UTF-8 of each text, a row each, padded with zeros, if none is longer."""

    @abstractmethod
    def instants(self) -> Array | None:
        """As datetime64 in UTC, if the cells are times with a zone."""

    @abstractmethod
    def members(self) -> "dict[str, Column] | None":
        """A column for each key, if the cells are objects."""


Column = Sequence[Any] | Array | Categorical | Cells


class Table(Struct, frozen=True):
    source: str
    lines: Ints  # where each row stands in the source; the rows of one batch share a line
    names: Collection[str]
    fetch: Callable[[str], Column]  # builds a column: most of a wide log's are never asked for
    rejected: list[Rejected] = field(default_factory=list)  # what could not be decoded at all
    rare: Collection[str] = ()  # more fields, which are found only by their exact name
    has_key: Callable[[str], Sequence[bool]] | None = None  # by row, where rows differ in fields
    # When a broker took each row, or NO_TIME. It stands in for a time that the row lacks.
    received: Ints | None = None

    @classmethod
    def of_columns(cls, source: str, columns: dict[str, Column], first_line: int = 1) -> "Table":
        length = len(next(iter(columns.values()), ()))
        return cls(source, np.arange(first_line, first_line + length), columns, columns.__getitem__)

    @classmethod
    def of_objects(cls, source: str, rows: Sequence[dict[str, Any]], lines: Ints) -> "Table":
        shapes = Counter(map(tuple, rows))
        counts = Counter[str]()
        for shape, count in shapes.items():
            for name in shape:
                counts[name] += count
        names = dict.fromkeys(counts)
        if len(counts) * len(rows) > _SPARSE * counts.total() + 1_000_000:
            # The keys are data. To search a column for each would take quadratic time.
            names = {
                name: None
                for name, count in counts.items()
                if count * _SPARSE >= len(rows) or usual_role(name.removeprefix(IMPLIED))
            }
        rare = counts.keys() - names.keys()
        return cls(
            source,
            lines,
            names,
            fetch=lambda name: [row.get(name) for row in rows],
            rare=rare,
            has_key=lambda name: [name in row for row in rows],
        )

    def __len__(self) -> int:
        return len(self.lines)

    def with_column(self, name: str, column: Column) -> "Table":
        return replace(
            self,
            names=dict.fromkeys([*self.names, name]),
            fetch=lambda asked: column if asked == name else self.fetch(asked),
        )

    def take(self, rows: Ints) -> "Table":
        def has_key(name: str) -> Sequence[bool]:
            assert self.has_key
            return list(map(self.has_key(name).__getitem__, rows.tolist()))

        return replace(
            self,
            lines=self.lines[rows],
            fetch=lambda name: pick(self.fetch(name), rows),
            has_key=has_key if self.has_key else None,
            received=None if self.received is None else self.received[rows],
        )

    def with_any(self, paths: Collection[str]) -> Bools:
        """The rows that have one of these fields, even if it is empty."""
        keys = {key.casefold() for path in paths for key in (path, path.partition(".")[0])}
        rows = np.zeros(len(self), dtype=bool)
        for name in self.names:
            if name.strip().casefold() in keys:
                rows |= True if self.has_key is None else np.array(self.has_key(name), dtype=bool)
        return rows

    def column(self, path: str) -> Column | None:
        """The field of that name, or what `a.b` or `a.0` reaches, in JSON that a text holds too.
        None if there is none."""
        if path in self.names or path in self.rare:
            return self.fetch(path)
        loose = path.casefold()
        if alike := [name for name in self.names if name.strip().casefold() == loose]:
            return self.fetch(alike[0])
        outer, dot, inner = path.rpartition(".")
        if not dot or (objects := self.column(outer)) is None:
            return None
        if isinstance(objects, Cells) and (members := objects.members()) is not None:
            return members.get(inner)
        found = [_member(row, inner) for row in as_list(objects)]
        return None if is_empty(found) else found


def _member(value: Any, key: str) -> Any:
    if isinstance(value, str | bytes):
        value = _decoded(value)
    if isinstance(value, list) and key.isdecimal():
        return value[int(key)] if int(key) < len(value) else None
    return value.get(key) if isinstance(value, dict) else None


def _decoded(text: str | bytes) -> Any:
    try:
        return _decode_json(text)
    except (ValueError, RecursionError):
        with suppress(ValueError, RecursionError):
            return json.loads(text)  # which is slower, and takes the NaN that Python writes
    return None


def is_empty(column: Column) -> bool:
    """Whether this is a list of nothing but None."""
    if not isinstance(column, list) or (column and column[0] is not None):
        return False
    return set(map(type, column)) <= {type(None)}


def as_list(column: Column) -> Sequence[Any]:
    return column.tolist() if isinstance(column, np.ndarray | Categorical | Cells) else column


def as_categorical(column: Column) -> Categorical:
    if isinstance(column, Cells):
        return column.categorical() or Categorical.of(column.tolist())
    return Categorical.of(column)


def either(first: Column, second: Column) -> list[Any]:
    """Each row's cell in `first`, or if that is empty, in `second`."""
    return [b if a is None else a for a, b in zip(as_list(first), as_list(second), strict=True)]


def pick(column: Column, rows: slice | Ints) -> Column:
    if isinstance(rows, slice):
        return column if rows == slice(None) else column[rows]
    if isinstance(column, np.ndarray | Categorical | Cells):
        return column[rows]
    return list(map(column.__getitem__, rows.tolist()))


def value_at(column: Column, row: int) -> Any:
    if isinstance(column, Cells):
        return column[row : row + 1].tolist()[0]
    return column.at(row) if isinstance(column, Categorical) else column[row]
