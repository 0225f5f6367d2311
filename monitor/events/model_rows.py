"""One model's rows before a schema has read them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from msgspec import Struct

from monitor.arrays import Bools, Floats, Ints
from monitor.events.categorical import Categorical
from monitor.events.families import speaks_of_scores
from monitor.events.fields import Fields
from monitor.events.names import mapping
from monitor.events.rejections import ValidityMask
from monitor.events.table import Column, as_list, pick
from monitor.settings.model import ModelSettings

OUTPUT_ROLES = ("score", "scores", "prediction", "confidence")


class ModelRows(Struct, dict=True):
    fields: Fields  # of the whole table
    rows: slice | Ints  # this model's
    validity: ValidityMask
    settings: ModelSettings
    outputs: dict[str, Column]  # of the whole table, by role
    free: tuple[str, ...]  # the fields that have no role
    logged_label: Categorical
    time: Ints | None
    weight: Floats | None
    segments: tuple[Categorical, ...]
    unobservable: Bools | None

    def __post_init__(self) -> None:
        codes = self.settings.map_labels
        self.label = self.logged_label.map(mapping(codes)) if codes else self.logged_label

    def __len__(self) -> int:
        return len(self.label)

    def output(self, role: str) -> Column | None:
        return pick(self.outputs[role], self.rows) if role in self.outputs else None

    def numbers(self, name: str) -> Floats:
        return self.fields.field_numbers(name)[self.rows]

    def predicting(self, given: Bools) -> Bools:
        """All but the labels that came apart. `given` rows are known to hold a prediction."""
        rows = given | ~self.label.present()
        for name in () if rows.all() else self.free:
            numbers = self.numbers(name)
            rows |= (
                np.isfinite(numbers) if speaks_of_scores(name) else (numbers > 0) & (numbers < 1)
            )
        return rows

    def cells(self, column: Column | None, places: Ints) -> Sequence[Any]:
        """Of a column of the whole table, at some of this model's rows."""
        if column is None:
            return [None] * len(places)
        return as_list(pick(column, places if isinstance(self.rows, slice) else self.rows[places]))
