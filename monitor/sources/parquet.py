"""Parquet to Tables. A column is read only if it is asked for."""

import json
from collections.abc import Collection, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Any

import numpy as np
import pyarrow
from pyarrow.parquet import ParquetFile

from monitor.errors import InputError
from monitor.events.roles import find_roles
from monitor.events.table import Column, Table
from monitor.settings import Settings
from monitor.sources.arrow import as_column
from monitor.sources.entries import ChooseGroups, ColumnStatistics, PartStatistics
from monitor.threads import made_by

_CELLS = 2**21  # of a table, were every column read
_FEWEST_ROWS = 2**13
_NANOSECONDS = {"milliseconds": 10**6, "microseconds": 1000, "nanoseconds": 1}


def parquet_tables(
    name: str,
    file: Any,
    settings: Settings,
    skipped: int = 0,
    most_rows: int = 2**17,
    choose: ChooseGroups | None = None,
    in_utc: Collection[str] = (),
) -> Iterator[tuple[Table, int]]:
    """The rows after those `skipped`, in tables that each come with the file's count of rows.

    Each table must be done with before the next is asked for.
    """
    try:
        log = ParquetFile(file)
        names, metadata = dict.fromkeys(log.schema_arrow.names), log.metadata
        categorical = _categorical_names(log, settings)
        # Buffering ahead would hold a whole column of the file.
        log = ParquetFile(file, metadata=metadata, read_dictionary=categorical, pre_buffer=False)
        every = range(metadata.num_row_groups)
        groups = choose(_statistics(log, names)) if choose else list(every)
        sizes = np.array([metadata.row_group(place).num_rows for place in every], np.int64)
        length = min(_table_length(metadata), most_rows) if metadata.num_rows else 1
    except InputError:
        raise
    except (pyarrow.ArrowException, OSError, ValueError) as error:
        raise InputError(f"{name}: not readable as Parquet: {error}") from None
    ends, total = sizes[groups].cumsum(), int(sizes[groups].sum())
    passed_over = sizes.cumsum()[groups] - ends  # rows, before each group that is read
    with ThreadPoolExecutor(1) as thread:
        columns = _Columns(name, log, groups, length, thread, in_utc)
        for start in range(skipped, total, length):
            stop = min(start + length, total)
            lines = np.arange(start + 1, stop + 1)
            if total < metadata.num_rows:
                lines += passed_over[ends.searchsorted(lines)]
            fetch = partial(columns.fetch, start=start, stop=stop)
            yield Table(name, lines, names, fetch), metadata.num_rows
    del columns
    pyarrow.default_memory_pool().release_unused()


def _statistics(log: Any, names: Collection[str]) -> list[PartStatistics]:
    places = {log.schema.column(place).path: place for place in range(len(log.schema))}

    def of_column(group: int, name: str) -> ColumnStatistics | None:
        if name not in places:
            return None
        if (told := log.metadata.row_group(group).column(places[name]).statistics) is None:
            return None
        nulls = told.null_count if told.has_null_count else None
        with suppress(OverflowError, ValueError, KeyError):  # a time that Python cannot hold
            return ColumnStatistics(*_bounds(told), nulls)
        return ColumnStatistics(nulls=nulls)

    def is_full(group: int, name: str) -> bool:
        if name not in names or (of_column(group, name) or ColumnStatistics()).nulls != 0:
            return False
        # No statistic counts NaN.
        numbers = as_column(log.read_row_group(group, [name], use_threads=False).column(0))
        is_number = isinstance(numbers, np.ndarray) and numbers.dtype.kind in "iuf"
        return is_number and not np.isnan(numbers).any()  # type: ignore[arg-type]

    rows = (log.metadata.row_group(group).num_rows for group in range(log.num_row_groups))
    return [
        PartStatistics(names, count, partial(of_column, group), partial(is_full, group))
        for group, count in enumerate(rows)
    ]


def _bounds(told: Any) -> tuple[Any, Any]:
    """To convert a time, `min` and `max` would import pandas."""
    if not told.has_min_max or told.logical_type.type != "TIMESTAMP":
        return told.min, told.max
    kind = json.loads(told.logical_type.to_json())
    epoch = datetime(1970, 1, 1, tzinfo=UTC if kind["isAdjustedToUTC"] else None)
    low, high = (
        raw * _NANOSECONDS[kind["timeUnit"]] // 1000 for raw in (told.min_raw, told.max_raw)
    )
    return epoch + timedelta(microseconds=low), epoch + timedelta(microseconds=high)


def _categorical_names(log: Any, settings: Settings) -> list[str]:
    """Texts with few distinct values are best left in the file's own dictionary."""
    texts = [f.name for f in log.schema_arrow if f.type in ("string", "large_string")]
    roles = find_roles(texts, settings.fields)
    repetitive = "label", "prediction", "model", "version"
    few = {name for role in repetitive for name in roles.get(role, ())}
    return [name for name in texts if name in few or name in settings.segment_fields]


def _table_length(metadata: Any) -> int:
    group = metadata.row_group(0)
    cells = sum(group.column(place).num_values for place in range(group.num_columns))
    return int(max(_CELLS * group.num_rows // max(cells, 1), _FEWEST_ROWS))


class _Columns:
    """A reader for each column, which moves forward with the tables. `thread` reads ahead."""

    def __init__(
        self,
        source: str,
        log: Any,
        groups: list[int],
        length: int,
        thread: Executor,
        in_utc: Collection[str],
    ) -> None:
        self._source, self._log, self._length, self._thread = source, log, length, thread
        self._groups, self._in_utc = groups, in_utc
        self._readers: dict[str, Iterator[Any]] = {}
        self._held: dict[str, tuple[int, list[Any]]] = {}  # the first row, and arrays from there

    def fetch(self, name: str, start: int, stop: int) -> Column:
        try:
            return as_column(self._rows(name, start, stop))
        except InputError:
            raise
        except (pyarrow.ArrowException, OSError, StopIteration, KeyError, ValueError) as error:
            raise InputError(f"{self._source}: the column {name!r} is damaged: {error}") from None

    def _rows(self, name: str, start: int, stop: int) -> Any:
        if name not in self._readers:
            self._readers[name] = made_by(self._thread, self._arrays(name), 1)
        first, arrays = self._held.get(name, (0, []))
        while True:
            while arrays and first + len(arrays[0]) <= start:
                first += len(arrays.pop(0))
            if first + sum(map(len, arrays)) >= stop:
                break
            arrays.append(next(self._readers[name]))
        self._held[name] = first, arrays
        return pyarrow.chunked_array(arrays)[start - first : stop - first]

    def _arrays(self, name: str) -> Iterator[Any]:
        for batch in self._log.iter_batches(self._length, self._groups, [name], False):
            (array := batch.column(name)).validate(full=True)
            if name in self._in_utc and pyarrow.types.is_timestamp(array.type):
                array = array.view(pyarrow.timestamp(array.type.unit, "UTC"))
            yield array
