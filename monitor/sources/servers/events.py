"""What the adapters share."""

from collections.abc import Mapping, Sequence
from math import prod
from typing import Any

from msgspec import Struct

from monitor.events.roles import IMPLIED
from monitor.events.scores import is_pair
from monitor.events.table import Table, either
from monitor.settings.model import ModelSettings

Event = dict[str, Any]

ANSWER_ROLES = ("scores", "score", "prediction")
_ID, _SCORES, _PREDICTION = IMPLIED + "id", IMPLIED + "scores", IMPLIED + "prediction"
# What an adapter raises on a record of the wrong shape.
MISSHAPEN = (KeyError, ValueError, TypeError, AttributeError, IndexError, RecursionError)


class Unclear(ValueError):
    """The record is sound, but has two readings. The message says how to choose."""


class Told(Struct, frozen=True):
    """What the settings say about one model's records."""

    fields: Mapping[str, str]
    model: ModelSettings

    def role_of(self, output: str) -> str | None:
        """The role that `--field` gives an output, or "part" where it reaches into it."""
        if not self.fields:
            return None
        output = output.casefold()
        named = {role: self.fields[role].casefold() for role in ANSWER_ROLES if role in self.fields}
        if any(name.startswith(output + ".") for name in named.values()):
            return "part"
        return next((role for role, name in named.items() if name == output), None)


def event(**roles: Any) -> Event:
    """An event whose roles hold whatever `--field` says about the user's own fields."""
    return {IMPLIED + role: value for role, value in roles.items() if value is not None}


def fault(server: str, error: Exception) -> Event:
    """An event that gets rejected."""
    if isinstance(error, Unclear):
        return event(fault=str(error))
    cause = f"it lacks {error}" if isinstance(error, KeyError) else error
    return event(fault=f"not a usable {server} record: {cause}")


def row_id(request: Any, position: int) -> Any:
    """The rows of a batch have no ids of their own.

    >>> row_id("r-17", 0), row_id("r-17", 1)
    ('r-17', 'r-17#1')
    """
    return f"{request}#{position}" if position and request is not None else request


def batch(rows: list[Event], request: Any, first: int = 0) -> list[Event]:
    """Gives the rows their ids."""
    if request is not None:
        for at, row in enumerate(rows, first):
            row[_ID] = row_id(request, at)
    return rows


def prediction_of(value: Any, output: str, role: str | None) -> Event:
    """One row of a response: a class or a score, a row of scores, or an object of fields.

    `role` is the one that `--field` gives the output.
    """
    while isinstance(value, list) and len(value) == 1:
        value = value[0]
    if role and is_pair(value) and role != "part":
        parts = {"scores": [value], "score": value["score"], "prediction": value["label"]}
        return prediction_of(value, output, None) | {output: parts[role]}
    if isinstance(value, dict):
        # In a response, `label` is what the model predicted.
        own = {name: item for name, item in value.items() if name != "label"}
        return ({output: value} if role else {}) | own | event(prediction=value.get("label"))
    if role:
        return {output: value}
    return {_SCORES if isinstance(value, list) else _PREDICTION: value}


def tensor_rows(shape: Sequence[int], data: list[Any]) -> list[Any]:
    """An item for each place along the first dimension, from flat or nested data."""
    while data and isinstance(data[0], list):
        data = [value for row in data for value in row]
    if not all(type(size) is int for size in shape) or prod(shape) != len(data):
        raise ValueError(f"{len(data)} values do not fill the shape {shape!s:.60}")
    width = prod(shape[1:])
    return data if width < 2 else [data[at : at + width] for at in range(0, len(data), width)]


def first_given(table: Table, names: Sequence[str]) -> Sequence[Any]:
    values: Sequence[Any] = [None] * len(table)
    for name in names:
        if (column := table.column(name)) is not None:
            values = either(values, column)
    return values
