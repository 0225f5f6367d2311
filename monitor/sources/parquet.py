"""Parquet to Tables. A column is read only if it is asked for."""

from collections.abc import Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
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
from monitor.threads import made_by

_CELLS = 2**21  # of a table, were every column read
_FEWEST_ROWS = 2**13


def parquet_tables(
    name: str, file: Any, settings: Settings, skipped: int = 0, most_rows: int = 2**17
) -> Iterator[tuple[Table, int]]:
    """The rows after those `skipped`, in tables that each come with the file's count of rows.

    Each table must be done with before the next is asked for.
    """
    try:
        log = ParquetFile(file)
        names, total = dict.fromkeys(log.schema_arrow.names), log.metadata.num_rows
        categorical = _categorical_names(log, settings)
        # Buffering ahead would hold a whole column of the file.
        log = ParquetFile(
            file, metadata=log.metadata, read_dictionary=categorical, pre_buffer=False
        )
        length = min(_table_length(log.metadata), most_rows) if total else 1
    except (pyarrow.ArrowException, OSError, ValueError) as error:
        raise InputError(f"{name}: not readable as Parquet: {error}") from None
    with ThreadPoolExecutor(1) as thread:
        columns = _Columns(name, log, length, thread)
        for start in range(skipped, total, length):
            stop = min(start + length, total)
            fetch = partial(columns.fetch, start=start, stop=stop)
            yield Table(name, np.arange(start + 1, stop + 1), names, fetch), total
    del columns
    pyarrow.default_memory_pool().release_unused()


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

    def __init__(self, source: str, log: Any, length: int, thread: Executor) -> None:
        self._source, self._log, self._length, self._thread = source, log, length, thread
        self._readers: dict[str, Iterator[Any]] = {}
        self._held: dict[str, tuple[int, list[Any]]] = {}  # the first row, and arrays from there

    def fetch(self, name: str, start: int, stop: int) -> Column:
        try:
            return as_column(self._rows(name, start, stop))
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
        for batch in self._log.iter_batches(self._length, None, [name], False):
            (array := batch.column(name)).validate(full=True)
            yield array
