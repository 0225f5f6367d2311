"""The rows that a schema rests on, kept so that a later schema can read them again."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
from msgspec import Raw, msgpack
from msgspec.structs import replace

from monitor.arrays import Ints
from monitor.events.batch import without_empty_version
from monitor.events.categorical import Categorical
from monitor.events.families import speaks_of_scores
from monitor.events.fields import Fields
from monitor.events.model_rows import OUTPUT_ROLES, ModelRows
from monitor.events.names import YES_AND_NO, class_name, plain_name
from monitor.events.numbers import read_number
from monitor.events.roles import IMPLIED
from monitor.events.table import Table
from monitor.settings import Settings
from monitor.units import NO_TIME


def pack(rows: ModelRows, places: Ints, settings: Settings) -> list[bytes]:
    """Of the fields with no role, it keeps only what could be a score or a class."""
    by_role = {role: rows.cells(column, places) for role, column in rows.outputs.items()}
    by_role["label"] = rows.logged_label[places].tolist()
    by_role["id"] = rows.cells(rows.fields.peek("id"), places)
    for role in ("time", "weight", "unobservable"):
        if (column := getattr(rows, role)) is not None:
            by_role[role] = column[places].tolist()
    for field, segment in zip(settings.segment_fields, rows.segments, strict=False):
        by_role[f"segment {field}"] = segment[places].tolist()
    columns = {IMPLIED + role: cells for role, cells in by_role.items()}
    classes = {name.casefold() for name in rows.label.values if name} | YES_AND_NO
    is_scored = "score" in by_role and None not in by_role["score"]
    most = 1.01 if rows.settings.score_type == "probability" else np.inf
    for name in rows.free:
        bound = np.inf if speaks_of_scores(name) else -1 if is_scored else most
        columns[name] = [
            cell if abs(read_number(cell)) < bound or _is_among(cell, classes) else None
            for cell in rows.cells(rows.fields.field(name), places)
        ]
    return [
        _encoded({name: cell for name, cell in zip(columns, row, strict=True) if cell is not None})
        for row in zip(*columns.values(), strict=True)
    ]


def unpack(packed: Sequence[bytes], model: str, settings: Settings) -> ModelRows:
    """Their lines are negative, so that they come before any table's."""
    objects = list(map(msgpack.decode, packed))
    table = Table.of_objects("earlier events", objects, np.arange(-len(objects), 0))
    # None of them is a label that came apart, so each has a field for its answer.
    table = replace(
        table, names=dict.fromkeys([*table.names, IMPLIED + "prediction"]), has_key=None
    )
    fields = Fields(table, {}, settings)
    fields.validity.model = model

    def column(role: str, missing: Any = None) -> list[Any]:
        return [row.get(IMPLIED + role, missing) for row in objects]

    weights = column("weight")
    return ModelRows(
        fields=fields,
        rows=slice(None),
        validity=fields.validity,
        settings=settings.of_model(model),
        outputs={role: c for role in OUTPUT_ROLES if (c := fields.role(role)) is not None},
        free=tuple(name for name in table.names if not name.startswith(IMPLIED)),
        logged_label=Categorical.of(column("label")),
        time=np.array(column("time", NO_TIME)),
        weight=None if set(weights) == {None} else np.array(column("weight", 1.0)),
        segments=without_empty_version(
            [Categorical.of(column(f"segment {name}")) for name in settings.segment_fields]
        ),
        unobservable=np.array(column("unobservable", False)),
    )


def _is_among(cell: Any, classes: Collection[str]) -> bool:
    return isinstance(name := class_name(cell), str) and name.casefold() in classes


def _encoded(row: dict[str, Any]) -> bytes:
    return msgpack.encode({name: Raw(_encoded_cell(cell)) for name, cell in row.items()})


def _encoded_cell(cell: Any) -> bytes:
    try:
        return msgpack.encode(cell, enc_hook=_plain)
    except (TypeError, ValueError, OverflowError, RecursionError):  # such as an id of 128 bits
        name = plain_name(cell)
        return msgpack.encode(name if isinstance(name, str) else [[]])


def _plain(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else str(value)
