"""Arrow's own files and streams, which Feather is too, to Tables."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pyarrow
import pyarrow.ipc

from monitor.errors import InputError
from monitor.events.table import Column, Table
from monitor.sources.arrow import as_column

_FEWEST_ROWS, _MOST_ROWS = 2**13, 2**17  # of a table; a writer's batches may have any size


def arrow_tables(name: str, file: Any, is_stream: bool) -> Iterator[Table]:
    done = 0
    for rows in _gathered(_batches(name, file, is_stream)):
        for start in range(0, len(rows), _MOST_ROWS):
            yield _table(name, rows.slice(start, _MOST_ROWS), done + start)
        done += len(rows)


def _batches(name: str, file: Any, is_stream: bool) -> Iterator[Any]:
    with _as_damage(name):
        if is_stream:
            yield from pyarrow.ipc.open_stream(file)
        else:
            reader = pyarrow.ipc.open_file(file)
            yield from map(reader.get_batch, range(reader.num_record_batches))


def _gathered(batches: Iterator[Any]) -> Iterator[Any]:
    held, count = [], 0
    for batch in batches:
        held.append(batch)
        if (count := count + len(batch)) >= _FEWEST_ROWS:
            yield pyarrow.Table.from_batches(held)
            held, count = [], 0
    if count:
        yield pyarrow.Table.from_batches(held)


def _table(name: str, rows: Any, before: int) -> Table:
    def fetch(field: str) -> Column:
        with _as_damage(name):
            (column := rows.column(field)).validate(full=True)
            return as_column(column)

    with _as_damage(name):
        names = dict.fromkeys(rows.column_names)
    return Table(name, np.arange(before + 1, before + len(rows) + 1), names, fetch)


@contextmanager
def _as_damage(name: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (pyarrow.ArrowException, OSError, KeyError, ValueError) as error:
        raise InputError(f"{name}: not readable as Arrow: {error}") from None
