"""A table's fields by role, with the checks that need no knowledge of the model."""

import re
from collections.abc import Callable, Sequence
from copy import copy
from functools import partial
from typing import Any

import numpy as np

from monitor.arrays import Bools, Floats, Ints
from monitor.events.categorical import Categorical
from monitor.events.id_column import are_rounded, id_name, plain_ids
from monitor.events.names import NotAName, class_name, is_too_long, plain_name, spelt
from monitor.events.numbers import read_numbers
from monitor.events.rejections import ValidityMask, quote, typed
from monitor.events.roles import IMPLIED, may_be_an_answer
from monitor.events.table import (
    Column,
    Table,
    as_categorical,
    as_list,
    either,
    is_empty,
    pick,
    value_at,
)
from monitor.events.times import TimeReader
from monitor.ids import Ids, ids_of
from monitor.settings import Settings
from monitor.units import NO_TIME

_CLOCK = re.compile(r"\s*\d\d?:\d\d")

_HEAVIEST = 1e50  # variances take cubes of sums of weights


class Fields:
    """Each column is fetched once, and `used` tells which fields were taken for which role."""

    def __init__(self, table: Table, roles: dict[str, list[str]], settings: Settings) -> None:
        self.table = table
        self.roles = roles
        self.validity = ValidityMask(table.source, table.lines)
        self.used: dict[str, str] = {}
        self.timed: Bools | None = None  # the rows that have a time, once `times` has read them
        self._settings = settings
        self._columns: dict[str, Column | None] = {}
        self._numbers: dict[str, Floats] = {}

    def field(self, name: str) -> Column | None:
        if name not in self._columns:
            column = self.table.column(name)
            self._columns[name] = None if column is None or is_empty(column) else column
        return self._columns[name]

    def field_numbers(self, name: str) -> Floats:
        if name not in self._numbers:
            column = self.field(name)
            numbers = np.full(len(self.table), np.nan) if column is None else read_numbers(column)
            self._numbers[name] = numbers
        return self._numbers[name]

    def role(self, role: str, needed: Bools | None = None) -> Column | None:
        """The role's column. Rows may use different names for it, but only one each."""
        found = {n: c for n in self.roles.get(role, ()) if (c := self.field(n)) is not None}
        column = next(iter(found.values()), None)
        if found:
            self.used[role] = " or ".join(found)
        if len(found) > 1:
            column = self._merged(role, found, needed)
        if IMPLIED + role not in self.table.names or self._settings.fields.get(role) == "":
            return column
        if (implied := self.field(IMPLIED + role)) is None:
            return column
        self.used.setdefault(role, "(the envelope)")
        return implied if column is None else either(column, implied)

    def peek(self, role: str) -> Column | None:
        """The role's column, without taking it: `used` stays as it is, and a row whose fields
        disagree has no value, but is not rejected."""
        aside = copy(self)
        aside.used, aside.validity = {}, ValidityMask(self.table.source, self.table.lines)
        column = aside.role(role)
        if column is None or not aside.validity.rejected:
            return column
        cells = zip(as_list(column), aside.validity.kept.tolist(), strict=True)
        return [cell if is_clear else None for cell, is_clear in cells]

    def names(self, column: Column | None, spell: Callable[[Any], Any], role: str) -> Categorical:
        if column is None:
            return Categorical.constant(None, len(self.table))
        return read_names(column, spell, role, self._settings.limits.name, self.validity)

    def versions(self) -> Categorical | None:
        """A value that can be no version's name costs its event only the version."""
        if (column := self.role("version")) is None:
            return None
        aside = ValidityMask(self.table.source, self.table.lines)
        return read_names(column, plain_name, "version", self._settings.limits.name, aside)

    def times(self, reader: TimeReader) -> Ints | None:
        column = self.role("time")
        if "time" not in self._settings.fields:
            if column is None:
                column = self._stand_in("created")
            if column is None:
                column = self._stand_in("date")
            elif "date" in self.roles and _CLOCK.match(str(value_at(column, 0))):
                column = self._with_dates(column)
        if column is None:
            return None
        times = reader.read(column, self.validity)
        self.timed = times != NO_TIME
        return times

    def weights(self) -> Floats | None:
        if (column := self.role("weight")) is None:
            return None
        weights = finite(read_numbers(column), column, "weight", self.validity)
        self.validity.reject(
            weights < 0, "bad_weight", lambda row: f"weight {weights[row]} is below 0"
        )
        self.validity.reject(
            (weights > _HEAVIEST) | ((weights > 0) & (weights < 1 / _HEAVIEST)),
            "bad_weight",
            lambda row: f"weight {weights[row]} is not 0, nor between 1e-50 and 1e50",
        )
        return np.where(np.isnan(weights), 1.0, weights)

    def ids(self, needed: Bools, wanted: Bools) -> Ids | None:
        """Of the `wanted` rows. Those of them that are `needed` are rejected for a bad one."""
        if not np.count_nonzero(wanted) or (column := self.role("id", needed)) is None:
            return None
        rows, longest = np.flatnonzero(wanted), self._settings.limits.name
        ids, odd = plain_ids(column if len(rows) == len(needed) else pick(column, rows), longest)
        if len(odd):
            mended = np.zeros(len(odd), "S8")
            for places in map(np.flatnonzero, (is_needed := needed[rows[odd]], ~is_needed)):
                if len(own := rows[odd[places]]):
                    names = self._odd_ids(pick(column, own), own, bool(needed[own[0]]))
                    mended = mended.astype(np.result_type(mended, names))
                    mended[places] = names
            ids = ids.astype(np.result_type(ids, mended))
            ids[odd] = mended
        if len(rows) == len(needed):
            return ids
        every = np.zeros(len(needed), ids.dtype)
        every[rows] = ids
        return every

    def _odd_ids(self, values: Column, rows: Ints, is_strict: bool) -> Ids:
        own = self.validity.part(rows, "")
        message = "the id is a float that has lost its last digits. Keep ids as integers or text."
        own.reject(are_rounded(values), "bad_id", message)
        names = read_names(values, id_name, "id", self._settings.limits.name, own)
        ids = ids_of(names.values).take(names.codes)
        if is_strict:
            self.validity.kept[rows] = own.kept
            self.validity.rejected += own.rejected
        else:
            ids[~own.kept] = b""
        return ids

    def matching(self, conditions: Sequence[tuple[str, str]]) -> Bools | None:
        """The rows in which any of these fields has its value."""
        rows = np.zeros(len(self.table), dtype=bool)
        for name, value in conditions:
            if (column := self.field(name)) is not None:
                self.used[f"condition {name}"], wanted = name, spelt(value).casefold()
                names = as_categorical(column).map(lambda cell: str(class_name(cell)).casefold())
                rows |= names.apply(wanted.__eq__, bool)
        return rows if conditions else None

    def given(self, row: int) -> list[str]:
        """The fields of one row, for a message."""
        names = [name for name in self.table.names if not name.startswith(IMPLIED)]
        columns = ((name, self.field(name)) for name in names[:300])
        return [name for name, c in columns if c is not None and value_at(c, row) is not None]

    def _merged(self, role: str, found: dict[str, Column], needed: Bools | None) -> Column:
        merged, *others = map(as_list, found.values())
        clash = np.zeros(len(merged), dtype=bool)
        for other in others:
            clash |= [_differ(a, b) for a, b in zip(merged, other, strict=True)]
            merged = either(merged, other)
        likeliest = typed(f"{role}={min(found, key=may_be_an_answer)}")
        self.validity.reject(
            clash if needed is None else clash & needed,
            "ambiguous_field",
            f"{' and '.join(map(quote, found))} could each be the {role}. "
            f"Add --field {likeliest}, or another of them.",
        )
        return merged

    def _stand_in(self, role: str) -> Column | None:
        if not (names := self.roles.get(role)) or (column := self.field(names[0])) is None:
            return None
        self.used["time"] = names[0]
        return column

    def _with_dates(self, clocks: Column) -> Column:
        if (dates := self.field(name := self.roles["date"][0])) is None:
            return clocks
        self.used["time"] = f"{name} and {self.used['time']}"
        pairs = zip(as_list(dates), as_list(clocks), strict=True)
        return [f"{day} {clock}" if _CLOCK.match(str(clock)) else clock for day, clock in pairs]


def read_names(
    column: Column, spell: Callable[[Any], Any], role: str, limit: int, validity: ValidityMask
) -> Categorical:
    names = as_categorical(column).map(spell)
    too_long = partial(is_too_long, limit)
    if not any(name is NotAName or too_long(name) for name in names.values):
        return names
    validity.reject(
        names.apply(lambda name: name is NotAName, bool),
        f"bad_{role}",
        lambda row: f"{role} {quote(value_at(column, row))} is not text or a number",
    )
    message = f"the {role} is longer than {limit} bytes (limits.name)"
    validity.reject(names.apply(too_long, bool), "name_too_long", message)
    return names.map(lambda name: None if name is NotAName or too_long(name) else name)


def finite(numbers: Floats, column: Column, role: str, validity: ValidityMask) -> Floats:
    def explain(row: int) -> str:
        value = value_at(column, row)
        if isinstance(value, str) and re.fullmatch(r"\s*[-+]?\d+,\d{3}\s*", value):
            return f"{role} {quote(value)} is ambiguous: the comma may mark thousands or decimals"
        return f"{role} {quote(value)} is not a finite number"

    validity.reject(np.isinf(numbers), f"bad_{role}", explain)
    return numbers


def _differ(a: Any, b: Any) -> bool:
    if a is None or b is None:
        return False
    return not np.array_equal(a, b) if np.ndarray in (type(a), type(b)) else bool(a != b)
