"""What has lately come without a label, or without a prediction: enough to tell why labels fail.

Nothing here is stored, since the next events tell it again.
"""

from collections import Counter
from collections.abc import Callable
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np
from msgspec import Struct, field

from monitor.engine.changes import Changes
from monitor.engine.join.counts import ANY_MODEL
from monitor.engine.live import LiveEngine
from monitor.events.batch import NO_CLASS
from monitor.events.roles import IMPLIED
from monitor.events.table import Table
from monitor.events.validation import ValidationResult, Validator
from monitor.ids import Ids

_MOST_FIELDS = 40


class Rhythm(Struct):
    last: int | None = None
    pauses: tuple[int, int] = (0, 0)  # the longest two

    def beat(self, now: int) -> None:
        if self.last is not None and (pause := now - self.last) > self.pauses[1]:
            self.pauses = max(pause, self.pauses[0]), min(pause, self.pauses[0])
        self.last = now

    @property
    def usual_pause(self) -> int:
        """Not the longest, which may have been an outage."""
        return self.pauses[1]


class ModelFlow(Struct):
    events: Rhythm = field(default_factory=Rhythm)
    labels: Rhythm = field(default_factory=Rhythm)
    # The rest is of what has come since the model's last label.
    unlabelled: int = 0  # predictions
    since: int = 0
    id: str | None = None  # of the latest of them
    fields: list[str] = []
    unused: list[str] = []  # of those, the ones without a role; first the likeliest to be the label
    strays_before: int = 0


class LabelFlow:
    def __init__(self, validator: Validator, complete_until: Callable[[str], int | None]) -> None:
        self.models: dict[str, ModelFlow] = {}
        self.complete_until = complete_until
        self._validator = validator
        # By the model that they name: labels that found no prediction, and the latest one's id.
        self._strays, self._stray_ids = Counter[str](), dict[str, str | None]()

    def strays(self, model: str) -> tuple[int, str | None]:
        """How many labels have found no prediction since the model's last one did, and an id."""
        count = self._all_strays(model) - self.models.get(model, ModelFlow()).strays_before
        return count, self._stray_ids.get(model) or self._stray_ids.get(ANY_MODEL)

    def note(self, table: Table, validated: ValidationResult, changes: Changes) -> None:
        join, now = changes.counters.join, changes.now
        for model, labels in validated.labels:
            scope = model if model in self._validator.classes else ANY_MODEL
            if (alone := join.waiting_labels[model or ANY_MODEL]) > 0:
                self._strays[scope] += alone
                self._stray_ids[scope] = _text(labels.id, -1)
        labelled = set(+join.reported)
        for model, batch in validated.to_count:
            if (flow := self.models.get(model)) is None:
                flow = self.models[model] = ModelFlow(strays_before=self._all_strays(model))
            flow.events.beat(now)
            lacking = batch.label == NO_CLASS
            if (count := int(np.count_nonzero(lacking))) < len(batch):
                labelled.add(model)
            elif count:
                self._note_unlabelled(model, flow, table, now)
                flow.unlabelled, flow.id = flow.unlabelled + count, _text(batch.id, -1)
        for model in labelled & self.models.keys():
            flow = self.models[model]
            flow.labels.beat(now)
            flow.unlabelled, flow.strays_before = 0, self._all_strays(model)
        if len(self.models) > len(known := self._validator.classes):
            self.models = {model: flow for model, flow in self.models.items() if model in known}

    def _note_unlabelled(self, model: str, flow: ModelFlow, table: Table, now: int) -> None:
        flow.since = flow.since if flow.unlabelled else now
        if (names := list(islice(table.names, _MOST_FIELDS))) != flow.fields:
            schema, settings = self._validator.schemas.get(model), self._validator.settings
            used = {*(schema.fields.values() if schema else ()), *settings.named_fields, "model"}
            unused = [name for name in names if name not in used and not name.startswith(IMPLIED)]
            likely = schema and schema.likely_label
            flow.fields, flow.unused = names, sorted(unused, key=lambda name: name != likely)

    def _all_strays(self, model: str) -> int:
        return self._strays[ANY_MODEL] + self._strays[model]


class FlowingEngine(LiveEngine):
    """For a sidecar, whose page tells why labels fail."""

    @cached_property
    def flow(self) -> LabelFlow:
        return LabelFlow(self.engine.validator, self.complete_until)

    def prepare(self, table: Table, *more: Any, **named: Any) -> tuple[ValidationResult, Changes]:
        validated, changes = super().prepare(table, *more, **named)
        self.flow.note(table, validated, changes)
        return validated, changes


def _text(ids: Ids | None, row: int) -> str | None:
    return None if ids is None or not len(ids) else ids[row].decode() or None
