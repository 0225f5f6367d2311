"""The files of a Delta table's latest version, as the library deltalake reads them off its log."""

import json
from collections.abc import Mapping
from datetime import datetime, timedelta
from typing import Any
from urllib.parse import unquote

import numpy as np
import pyarrow

from monitor.arrays import Ints
from monitor.errors import InputError
from monitor.events.roles import find_roles
from monitor.sources.clouds import cloud_of, explained
from monitor.sources.entries import ColumnStatistics, LogEntry, PartStatistics
from monitor.sources.storage import is_remote, root_of

# With these, the rows are what the Parquet files hold, less those in a deletion vector.
_FEATURES = {
    "columnMapping",  # unless it is switched on
    "deletionVectors",
    "timestampNtz",
    "typeWidening",
    "v2Checkpoint",
    "vacuumProtocolCheck",
    "variantType",
}
_EXPORT = "Export the rows that you need as Parquet."


def delta_files(root: str, fields: Mapping[str, str]) -> list[LogEntry]:
    """In the order in which they were written, with paths that start below `root`."""
    try:
        from deltalake import DeltaTable
    except ModuleNotFoundError:
        raise InputError(
            f"{root} is a Delta table, and only its log tells which files count. "
            "To read it: pip install 'evalmon[delta]'"
        ) from None
    options = cloud_of(root_of(root)).delta_options if is_remote(root) else None
    with explained(root):
        table = DeltaTable(root, storage_options=options)
        _refuse_what_would_be_misread(root, table)
        columns = json.loads(table.schema().to_json())["fields"]
        names = [column["name"] for column in columns]
        with_role = {name for found in find_roles(names, fields).values() for name in found}
        added = pyarrow.RecordBatchReader.from_stream(table.get_add_actions(flatten=True))
        actions = _actions(added.read_all(), with_role)
        has_deleted = any(action.get("deletion_vector.cardinality") for action in actions)
        deleted = _deleted_rows(table) if has_deleted else {}
    in_utc = [column["name"] for column in columns if column["type"] == "timestamp"]
    entries = []
    for action in sorted(actions, key=lambda each: (each["modification_time"], each["path"])):
        path = unquote(action["path"])
        if ":/" in path or path.startswith("/"):
            raise InputError(f"{root}: a shallow clone, which is not read. Give its source table.")
        rows = deleted.get(path)
        if (0 if rows is None else len(rows)) != (action.get("deletion_vector.cardinality") or 0):
            raise InputError(f"{root}: the deletion vector of {path} does not match the log")
        known = {name: _statistics(action, name) for name in with_role}
        statistics = PartStatistics(names, action.get("num_records"), known.get)
        size, keys = action["size_bytes"], _keys(action)
        entries.append(LogEntry(path, size, keys, False, statistics, rows, in_utc))
    return entries


def _refuse_what_would_be_misread(root: str, table: Any) -> None:
    if table.metadata().configuration.get("delta.columnMapping.mode", "none").lower() != "none":
        raise InputError(f"{root}: a Delta table with column mapping, which is not read. {_EXPORT}")
    features = {name.removesuffix("-preview") for name in table.protocol().reader_features or ()}
    if unknown := ", ".join(sorted(features - _FEATURES)):
        raise InputError(f"{root}: a Delta table with {unknown}, which is not read. {_EXPORT}")


def _actions(actions: Any, with_role: set[str]) -> list[dict[str, Any]]:
    """Without the statistics of the many columns that have no role."""

    def is_wanted(column: str) -> bool:
        kind, _, name = column.partition(".")
        return kind not in ("min", "max", "null_count") or name in with_role

    return list(actions.select(list(filter(is_wanted, actions.column_names))).to_pylist())


def _keys(action: dict[str, Any]) -> dict[str, str | None]:
    return {
        column.removeprefix("partition."): None if value is None else str(value)
        for column, value in action.items()
        if column.startswith("partition.")
    }


def _statistics(action: dict[str, Any], name: str) -> ColumnStatistics:
    low, high, nulls = (action.get(f"{kind}.{name}") for kind in ("min", "max", "null_count"))
    if isinstance(high, datetime) and high.year < datetime.max.year:
        high += timedelta(milliseconds=1)  # the log cuts times off there
    return ColumnStatistics(low, high, nulls)


def _deleted_rows(table: Any) -> dict[str, Ints]:
    root = unquote(table.table_uri).rstrip("/")
    deleted: dict[str, Ints] = {}
    for batch in pyarrow.RecordBatchReader.from_stream(table.deletion_vectors()):
        for uri, kept in zip(batch["filepath"].to_pylist(), batch["selection_vector"], strict=True):
            path = unquote(uri).removeprefix(f"{root}/")
            deleted[path] = np.flatnonzero(~kept.values.to_numpy(zero_copy_only=False))
    return deleted
