"""Finding the model servers' records in a table, and putting their events in their place.

Each row is judged by its own fields, never by those of the rows beside it.
"""

from collections.abc import Callable
from functools import cache, lru_cache
from typing import Any

import numpy as np
from msgspec.structs import replace

from monitor.events.names import plain_name
from monitor.events.parsed import DEFAULT_MODEL
from monitor.events.roles import IMPLIED, find_roles
from monitor.events.table import Table, as_list
from monitor.settings import Settings
from monitor.sources.servers import kserve, sagemaker, seldon
from monitor.sources.servers.events import ANSWER_ROLES, MISSHAPEN, Event, Told, event, fault
from monitor.sources.servers.own_fields import OwnFields, find

Adapter = Callable[[dict[str, Any], Told], list[Event]]

LOGGER = IMPLIED + "logger"  # the server whose CloudEvent held the record

# A record has one of these fields, with an object or a list in it, and its partner.
_SIGNS = {
    "captureData": "captureData",
    "groundTruthData": "groundTruthData",
    "truth": "truth",
    "data": "meta",
    "outputs": "model_name",
}
_OTHER_PARTS = ("eventMetadata", "response", "request", "predictions", "model_version")
_MODEL, _TIME, _ENVELOPE = (IMPLIED + role for role in ("model", "time", "envelope"))
_VERSION = IMPLIED + "version"
_SHAPES = 64  # of records, that are kept in mind


def open_records(table: Table, settings: Settings) -> Table:
    if not _may_hold_records(table):
        return table
    opener = _Opener(settings)
    wanted = [*_SIGNS, *_SIGNS.values(), *_OTHER_PARTS, LOGGER, kserve.FIRST, *opener.roots]
    names = [*table.names, *(name for name in wanted if name in table.rare)]
    events: list[Event] = []
    counts, found = [], False
    for values in zip(*(as_list(table.fetch(name)) for name in names), strict=True):
        row = dict(zip(names, values, strict=True))
        if None in values:
            row = {name: value for name, value in row.items() if value is not None}
        own = opener.events(row)
        found = found or own is not None
        events += own or [row]
        counts.append(len(own or [row]))
    if not found:
        return table
    opened = Table.of_objects(table.source, events, np.repeat(table.lines, counts))
    return replace(opened, rejected=table.rejected)


def _may_hold_records(table: Table) -> bool:
    def has(name: str) -> bool:
        return name in table.names or name in table.rare

    if has(LOGGER) and any(as_list(table.fetch(LOGGER))):
        return True
    signs = (sign for sign, partner in _SIGNS.items() if has(sign) and has(partner))
    return any({dict, list} & set(map(type, as_list(table.fetch(sign)))) for sign in signs)


class _Opener:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._own = OwnFields(settings)
        self._told = cache(lambda model: Told(settings.fields, settings.of_model(model)))
        self._answer_fields = lru_cache(_SHAPES)(self._answers_among)
        self.roots = {part for name in self._own.roles for part in (name, name.partition(".")[0])}

    def events(self, row: dict[str, Any]) -> list[Event] | None:
        """None for a plain event. A record of the wrong shape gives one that gets rejected."""
        if not (known := self._recognise(row)):
            return None
        server, adapt = known
        model = row.get(_MODEL)
        if not model and adapt is kserve.response_events:
            model = row.get("model_name")
        try:
            events = adapt(row, self._told_of(row, model))
            events = events or [event(fault=f"the {server} record holds no rows")]
        except (*MISSHAPEN, OverflowError) as error:
            events = [fault(server, error)]
        # What a logger or a container's log says about the line holds for each event in it.
        time, version = row.get(_TIME), row.get("model_version")
        for own in events:
            own[_ENVELOPE] = server
            if model is not None:
                own.setdefault(_MODEL, model)
            if time is not None:
                own.setdefault(_TIME, time)
            if version is not None:
                own[_VERSION] = version
        if self._own.roles:
            first = row.get(kserve.FIRST)
            self._own.add_to(events, row, first if isinstance(first, int) else 0)
        return events

    def _recognise(self, row: dict[str, Any]) -> tuple[str, Adapter] | None:
        if (logger := row.get(LOGGER)) in ("KServe", "Seldon"):
            is_kserve = logger == "KServe" or "outputs" in row or "predictions" in row
            return logger, kserve.response_events if is_kserve else seldon.seldon_events
        if _holds(row.get("captureData"), "endpointOutput", "endpointInput"):
            return "SageMaker", sagemaker.capture_events
        truth = row.get("groundTruthData")
        if _holds(truth, "encoding") or (_holds(truth, "data") and "eventMetadata" in row):
            return "SageMaker", sagemaker.truth_events
        if "model_name" in row and kserve.has_tensors(row):
            return "KServe", kserve.response_events
        is_feedback = _holds(row.get("truth"), "data") and seldon.is_payload(row["truth"]["data"])
        is_response = isinstance(row.get("meta"), dict) and seldon.is_payload(row.get("data"))
        if is_feedback or (is_response and not self._has_own_answer(row)):
            return "Seldon", seldon.seldon_events
        return None

    def _has_own_answer(self, row: dict[str, Any]) -> bool:
        """Then its `data` is the model's input."""
        names = self._answer_fields(tuple(row))
        return bool(names) and any(find(row, name)[1] is not None for name in names)

    def _answers_among(self, fields: tuple[str, ...]) -> list[str]:
        roles = find_roles(fields, self._settings.fields)
        names = (name for role in ANSWER_ROLES for name in roles.get(role, ()))
        return [name for name in names if name.partition(".")[0] not in ("data", "meta")]

    def _told_of(self, row: dict[str, Any], model: Any) -> Told:
        if not self._settings.models:
            return self._told(DEFAULT_MODEL)
        if (field := self._settings.fields.get("model")) is not None:
            model = (plain_name(find(row, field)[1]) or model) if field else None
        return self._told(str(plain_name(model) or DEFAULT_MODEL))


def _holds(value: Any, *keys: str) -> bool:
    return isinstance(value, dict) and not value.keys().isdisjoint(keys)
