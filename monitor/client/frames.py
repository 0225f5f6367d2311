"""Data frames and arrays as events, whichever library they are from."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from itertools import repeat
from typing import Any

INDEX_TIME = "evalmon:time"  # is read where an event has no time of its own


def events_of(data: Any, columns: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    """`data` is a frame, a mapping of columns, a list of events, or None."""
    data = collected(data)
    rows = data if isinstance(data, (list, tuple)) else None
    given = {} if rows is not None else {str(name): data[name] for name in column_names(data)}
    given.update((name, column) for name, column in columns.items() if column is not None)
    if (times := index_times(data, *given.values())) is not None:
        given[INDEX_TIME] = times
    cells = {name: _cells(column) for name, column in given.items() if not is_scalar(column)}
    lengths = {name: len(column) for name, column in cells.items()}
    lengths.update({} if rows is None else {"the events": len(rows)})
    if len(set(lengths.values())) != 1:
        raise ValueError(f"expected columns of one length, but the lengths are {lengths}")
    count = next(iter(lengths.values()))
    every = [cells[name] if name in cells else repeat(given[name], count) for name in given]
    events = _by_row(list(given), every) if given else repeat({})
    return events if rows is None else map(lambda row, more: {**row, **more}, rows, events)


def collected(frame: Any) -> Any:
    """Polars' lazy frames become plain ones. A pandas frame has its columns as attributes."""
    return frame.collect() if hasattr(type(frame), "collect") else frame


def column_names(frame: Any) -> list[Any]:
    """Raises ValueError for what has none."""
    if frame is None or isinstance(frame, Mapping):
        return list(frame or ())
    if not hasattr(frame, "columns"):
        raise ValueError(
            f"expected a data frame or a mapping of columns, not a {type(frame).__name__}. "
            "Pass arrays by name: label=..., score=..."
        )
    return list(frame.column_names if hasattr(type(frame), "column_names") else frame.columns)


def index_times(*labelled: Any) -> Any:
    """The first index of times that any of these frames and series has, or None."""
    for each in labelled:
        kind = type(index := getattr(each, "index", None)).__name__
        if kind in ("DatetimeIndex", "PeriodIndex"):
            return getattr(index, "start_time", index)
    return None


def is_scalar(value: Any) -> bool:
    return isinstance(value, str) or not hasattr(value, "__len__")


def is_by_class(values: Any) -> bool:
    """Whether it holds a column a class, and is not one column by row as `to_dict()` gives."""
    if isinstance(values, Mapping):
        return bool(values) and not any(map(is_scalar, values.values()))
    return hasattr(values, "columns")


def _cells(column: Any) -> Sequence[Any]:
    if is_by_class(column):
        names = column_names(column)
        return list(_by_row(list(map(str, names)), [_cells(column[name]) for name in names]))
    if isinstance(column, Mapping):
        return list(column.values())
    if getattr(getattr(column, "dtype", None), "kind", None) == "M":
        return list(column)
    if tuple(getattr(column, "shape", ())[1:]) == (1,):  # as neural networks give them
        column = column[:, 0]
    for convert in ("to_pylist", "to_list", "tolist"):
        if hasattr(column, convert):
            return list(getattr(column, convert)())
    return list(column)


def _by_row(names: list[str], columns: list[Any]) -> Iterator[dict[str, Any]]:
    return (dict(zip(names, row)) for row in zip(*columns))  # noqa: B905
