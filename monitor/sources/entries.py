"""What is known of a file, or of a part of one, before its rows are read."""

import os
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from monitor.arrays import Ints
from monitor.events.categorical import Categorical
from monitor.events.roles import find_roles, usual_role
from monitor.events.table import Table
from monitor.settings import Settings
from monitor.sources.storage import STDIN

_NULL = "__HIVE_DEFAULT_PARTITION__"
_NOT_OF_KEYS = ("id", "score", "scores", "confidence")  # roles whose values differ by row
_OF_A_SET = ("predictions", "preds")  # such a folder numbers a set of them, and names no class


class ColumnStatistics(NamedTuple):
    """Each is None where the writer left it out."""

    low: Any = None
    high: Any = None
    nulls: int | None = None


class PartStatistics(NamedTuple):
    """Of a file in a Delta table's log, or of a row group in a Parquet file's footer."""

    names: Collection[str]
    rows: int | None
    of_column: Callable[[str], ColumnStatistics | None]
    is_full: Callable[[str], bool] | None = None  # reads a column: has each row a number?


ChooseGroups = Callable[[Sequence[PartStatistics]], list[int]]  # the row groups to be read


class LogEntry(Struct, frozen=True):
    path: str  # or a URL, or - for standard input
    size: int = 0
    keys: Mapping[str, str | None] = {}  # of its partition
    is_labels: bool = False  # it was given with --labels
    # A Delta table's log tells these.
    statistics: PartStatistics | None = None
    deleted: Ints | None = None  # rows, counted from 0
    in_utc: Collection[str] = ()  # columns of instants, which Spark's INT96 stores with no zone

    @property
    def name(self) -> str:
        return "stdin" if self.path == STDIN else self.path

    def completed(self, table: Table, settings: Settings) -> Table:
        """Some of the file's rows, with the partition's keys, and without those deleted."""
        if self.deleted is not None:
            table = table.take(np.flatnonzero(~np.isin(table.lines - 1, self.deleted)))
        if not self.keys:
            return table
        own = {name.strip().casefold() for name in table.names}
        roles = {*find_roles(table.names, settings.fields), *_NOT_OF_KEYS}
        if settings.labels and not self.is_labels:  # `y=2027` and `target=churn` are no labels
            roles.add("label")
        roles -= settings.fields.keys()
        for key, value in self.keys.items():
            if key.casefold() not in own:
                keyed = table.with_column(key, Categorical.constant(value, len(table)))
                if usual_role(key) in roles or key.casefold() in _OF_A_SET:  # read only by name
                    keyed = replace(keyed, names=table.names, rare={*table.rare, key})
                table = keyed
        return table


def hive_keys(path: str) -> dict[str, str | None]:
    """
    >>> hive_keys("logs/date=2027-01-02/shop=a%2Fb/lr=0.1.parquet")
    {'date': '2027-01-02', 'shop': 'a/b'}
    """
    if "=" not in path:
        return {}
    from urllib.parse import unquote

    folders = (folder.partition("=") for folder in path.replace(os.sep, "/").split("/")[:-1])
    return {
        unquote(key): None if value in (_NULL, "") else unquote(value)
        for key, equals, value in folders
        if key and equals
    }
