"""Arrays, lists and data frames as Tables."""

from collections.abc import Mapping, ValuesView
from itertools import chain
from typing import Any

import numpy as np

from monitor.client.frames import (
    INDEX_TIME,
    collected,
    column_names,
    index_times,
    is_by_class,
    is_scalar,
)
from monitor.errors import InputError
from monitor.events.table import Column, Table


def table_of(frame: Any, columns: Mapping[str, Any], first_line: int = 1) -> Table:
    """`frame` is a data frame, a mapping of columns, a list of rows, or None.

    A single text stands for every row. An index of times is the time of rows that have no other.
    """
    frame, rows = collected(frame), None
    if isinstance(frame, list) and all(isinstance(row, Mapping) for row in frame):
        rows = frame
        frame = {name: [row.get(name) for row in frame] for name in dict.fromkeys(chain(*frame))}
    try:
        names = column_names(frame)
    except ValueError as error:
        raise InputError(str(error)) from None
    given = {str(name): frame[name] for name in names}
    given |= {name: column for name, column in columns.items() if column is not None}
    if (times := index_times(frame, *given.values())) is not None:
        given[INDEX_TIME] = times.to_series()
    lengths = {name: _length(column) for name, column in given.items() if not is_scalar(column)}
    if len(set(lengths.values())) != 1:
        raise InputError(f"expected columns of one length, but the lengths are {lengths}")
    length = next(iter(lengths.values()))

    def fetch(name: str) -> Column:
        return [given[name]] * length if is_scalar(given[name]) else _column(given[name])

    def has_key(name: str) -> list[bool]:
        is_everywhere = rows is None or columns.get(name) is not None
        return [True] * length if is_everywhere else [name in row for row in rows or ()]

    lines = np.arange(first_line, first_line + length)
    return Table("python", lines, given, fetch, has_key=has_key)


def _length(column: Any) -> int:
    is_mapping = isinstance(column, Mapping) and is_by_class(column)
    return len(next(iter(column.values())) if is_mapping else column)


def _is_arrow_backed(values: Any) -> bool:
    """Through numpy, such a column would lose its zone, or cost an object a cell."""
    dtype = getattr(values, "dtype", None)
    is_plain = isinstance(dtype, np.dtype) or str(dtype) == "Object"
    is_arrow = hasattr(values, "to_pylist") or hasattr(values, "__arrow_c_stream__")
    return is_arrow and not is_plain and len(values) > 0


def _without_pandas_types(values: Any) -> Any:
    """Arrow has these only as extensions, whose storage means something else."""
    dtype = getattr(values, "dtype", None)
    kind = str(getattr(getattr(dtype, "categories", None), "dtype", dtype))
    if kind.startswith("period"):
        return getattr(values, "dt", values).start_time
    if kind.startswith("interval"):  # from `cut`
        return values.astype(object).map(str, na_action="ignore")
    return np.asarray(values) if kind.startswith("Sparse") else values


def _column(values: Any) -> Column:
    if isinstance(values, list):
        return values
    if is_by_class(values):
        names = column_names(values)
        rows = zip(*(np.asarray(values[name]).tolist() for name in names), strict=True)
        return [dict(zip(names, row, strict=True)) for row in rows]
    if isinstance(values, Mapping | ValuesView):
        return list(values.values() if isinstance(values, Mapping) else values)
    values = _without_pandas_types(values)
    if _is_arrow_backed(values):
        import pyarrow

        from monitor.sources.arrow import as_column

        return as_column(values if hasattr(values, "to_pylist") else pyarrow.chunked_array(values))
    array = np.asarray(values)
    array = array[:, 0] if array.shape[1:] == (1,) else array  # as neural networks give them
    if array.dtype != object:
        return array.copy() if isinstance(values, np.ndarray) else array
    if hasattr(values, "isna"):  # pandas has missing values of its own
        return list(np.where(values.isna(), None, array))  # type: ignore[call-overload]
    return list(values.to_list() if hasattr(values, "to_list") else array)
