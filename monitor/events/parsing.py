"""From a Table to a ParsedTable: each role found, and each model's rows read by its schema."""

from collections.abc import Iterator

import numpy as np
from msgspec.structs import replace

from monitor.arrays import Bools, Ints
from monitor.events.categorical import Categorical
from monitor.events.evidence import pack, unpack
from monitor.events.fields import Fields
from monitor.events.incomplete import reject_incomplete, unanswered
from monitor.events.inference import infer
from monitor.events.layout import read_predictions
from monitor.events.model_rows import OUTPUT_ROLES, ModelRows
from monitor.events.names import POOLED, class_name, is_label, plain_name
from monitor.events.packed import packed_floats
from monitor.events.parsed import DEFAULT_MODEL, ParsedBatch, ParsedTable, Provisional
from monitor.events.rejections import Rejection, ValidityMask, typed
from monitor.events.roles import IMPLIED, find_roles
from monitor.events.schema import ENOUGH, Schema
from monitor.events.table import Column, Table, as_categorical, value_at
from monitor.events.times import TimeReader, stamp
from monitor.settings import Settings
from monitor.settings.reading import ROLES
from monitor.units import MIB, NO_TIME

_ENOUGH_IN_A_LOG = 20  # rows: a log is not read again, and its first table holds thousands
_MOST_EVIDENCE = MIB

Arrival = tuple[int, int | Ints]  # the clock, and when the rows came


class FieldReader:
    """Reads the tables of one source. With `all_ids`, whole events keep their ids too.

    Live sources share their `schemas`; a log has its own.
    """

    def __init__(
        self, settings: Settings, schemas: dict[str, Schema] | None = None, *, all_ids: bool = False
    ) -> None:
        self.times = TimeReader(settings.timezone, settings.time_format)
        self._settings, self._all_ids = settings, all_ids
        self._schemas = {} if schemas is None else schemas
        self._is_log = schemas is None
        self._enough = _ENOUGH_IN_A_LOG if self._is_log else ENOUGH
        self._names: tuple[str, ...] = ()
        self._roles = find_roles((), settings.fields)
        self._free: tuple[str, ...] = ()

    def read(self, table: Table, arrival: Arrival | None = None) -> ParsedTable:
        """With `arrival`, the stream is live: times are held against it, and default to it."""
        if not len(table):
            return ParsedTable([], list(table.rejected))
        fields = self._fields_of(table)
        parsed_table = ParsedTable([], list(table.rejected), fields.used)
        parts = [self._read_model(*each) for each in self._by_model(fields, arrival)]
        self._complete(fields, [(rows, parsed) for rows, parsed, _ in parts])
        for rows, parsed, readable in parts:
            if readable is not None:
                self._keep_evidence(rows, parsed, readable, parsed_table)
            if self.times.day_first is not None and not parsed.schema.time_format:
                self._keep_time_format(parsed)
            parsed_table.batches.append(parsed)
        if len(parts) != 1 or parts[0][1].validity is not fields.validity:
            parsed_table.rejected += fields.validity.rejected
        return parsed_table

    def _fields_of(self, table: Table) -> Fields:
        if (names := tuple(table.names)) != self._names:
            self._names, self._roles = names, find_roles(names, self._settings.fields)
            taken = {name for found in self._roles.values() for name in found}
            taken |= set(self._settings.named_fields)
            self._free = tuple(
                n for n in names if n not in taken and len(n) < 300 and not n.startswith(IMPLIED)
            )
        fields = Fields(table, self._roles, self._settings)
        if (faults := fields.role("fault")) is not None:
            del fields.used["fault"]
            rows = as_categorical(faults).present()
            fields.validity.reject(
                rows, "bad_envelope", lambda row: f"{value_at(faults, row)!s:.300}"
            )
        return fields

    def _by_model(
        self, fields: Fields, arrival: Arrival | None
    ) -> Iterator[tuple[str | None, ModelRows]]:
        """With the roles that are read alike for every model."""
        models = fields.names(fields.role("model"), plain_name, "model")
        label = fields.names(fields.role("label"), class_name, "label")
        self._recall_time_format(models)
        time, weight = fields.times(self.times), fields.weights()
        if arrival:
            now, came = arrival
            if (received := fields.table.received) is not None:
                came = np.where(received == NO_TIME, came, np.minimum(received + 1, came))
            time = stamp(time, now, came, self._settings.limits.ahead, fields.validity)
        segments = self._segments(fields)
        outputs = {role: c for role in OUTPUT_ROLES if (c := fields.role(role)) is not None}
        if len(models.values) > 1:
            self._limit_models(models, fields.validity)
            outputs = {role: _quick_to_pick(column) for role, column in outputs.items()}
            fields.validity.split_by(models.map(lambda model: model or DEFAULT_MODEL))
        for model, rows in models.groups():
            validity = fields.validity
            if isinstance(rows, slice):
                validity.assign_to(model or DEFAULT_MODEL)
            elif np.count_nonzero(validity.kept[rows]):
                validity = validity.part(rows, model or DEFAULT_MODEL)
            else:
                continue
            settings = self._settings.of_model(model or DEFAULT_MODEL)
            unobservable = fields.matching(settings.join.default_unless)
            yield (
                model,
                ModelRows(
                    fields=fields,
                    rows=rows,
                    validity=validity,
                    settings=settings,
                    outputs=outputs,
                    free=self._free,
                    logged_label=_own(label, rows),
                    time=None if time is None else time[rows],
                    weight=None if weight is None else weight[rows],
                    segments=tuple(
                        _own(values, rows)
                        if name in settings.segments
                        or self._settings.is_version(model or DEFAULT_MODEL, name)
                        else _none(values, rows)
                        for name, values in segments.items()
                    ),
                    unobservable=None if unobservable is None else unobservable[rows],
                ),
            )

    def _segments(self, fields: Fields) -> dict[str, Categorical]:
        segments = {}
        for name in self._settings.segment_fields:
            if name in self._settings.named_segments:
                segments[name] = fields.names(column := fields.field(name), class_name, "segment")
                if column is not None:
                    fields.used[f"segment {name}"] = name
            elif (versions := fields.versions()) is not None:
                segments[name] = versions
        return segments

    def _read_model(
        self, model: str | None, rows: ModelRows
    ) -> tuple[ModelRows, ParsedBatch, Bools | None]:
        """Also gives the rows that may serve as evidence, if the schema is not settled yet."""
        name = model or DEFAULT_MODEL
        schema = self._schemas.get(name) or Schema()
        if schema.evidence is None or not (rows.outputs or rows.free):
            return rows, self._apply(model, schema, rows), None
        readable, sample = rows.validity.kept.copy(), rows
        if schema.evidence and len(rows) < self._enough:
            new = pack(rows, np.flatnonzero(readable), self._settings)
            sample = unpack([*schema.evidence, *new], name, self._settings)
        inferred = replace(infer(sample, self._settings), time_format=schema.time_format)
        return rows, self._apply(model, inferred, rows), readable

    def _apply(self, model: str | None, schema: Schema, rows: ModelRows) -> ParsedBatch:
        read = read_predictions(rows, schema, self._settings, rows.validity)
        answered = read.given()
        if schema.refusal:
            rows.validity.reject(rows.predicting(answered), *schema.refusal)
        is_wanted = self._settings.fields.get("prediction") != ""  # as it is not in --labels
        if rows.settings.missing_prediction == "wrong" and is_wanted and not answered.all():
            missing = unanswered(rows, schema, answered, self._is_log)
            read.prediction = read.prediction.with_value(missing, POOLED)
            answered |= missing
        return ParsedBatch(
            model=model,
            schema=schema,
            validity=rows.validity,
            label=rows.label,
            logged_label=rows.logged_label,
            prediction=read.prediction,
            score=read.score,
            scores=read.scores,
            answered=answered,
            time=rows.time,
            timed=None if rows.fields.timed is None else rows.fields.timed[rows.rows],
            weight=rows.weight,
            segments=rows.segments,
            unobservable=rows.unobservable,
        )

    def _complete(self, fields: Fields, parts: list[tuple[ModelRows, ParsedBatch]]) -> None:
        """Give ids to unmatched predictions and labels, and reject the rows that are neither."""
        needs_id = np.zeros(len(fields.table), dtype=bool)
        for rows, parsed in parts:
            whole = parsed.answered & parsed.label.apply(is_label, bool)
            kept = parsed.validity.kept
            keeps_all = self._all_ids or rows.settings.join.has_default
            needs_id[rows.rows] = kept if keeps_all else kept & ~whole
        ids = fields.ids(needs_id, needs_id | bool(self._settings.keep_mistakes))
        for rows, parsed in parts:
            if ids is not None:
                parsed.id = ids[rows.rows]
                parsed.validity.kept &= fields.validity.kept[rows.rows]
            if np.count_nonzero(parsed.answered) < len(parsed.answered):
                reject_incomplete(parsed, rows)

    def _keep_evidence(
        self, rows: ModelRows, parsed: ParsedBatch, readable: Bools, parsed_table: ParsedTable
    ) -> None:
        name = parsed.model or DEFAULT_MODEL
        before = self._schemas.get(name) or Schema()
        usable = parsed.validity.kept & parsed.answered
        if before.evidence is None:  # settled by this table's rows that name no model
            return
        evidence, earlier, count = before.evidence, None, int(np.count_nonzero(usable))
        # Labels that came apart are no evidence. Rejected rows are, for as long as there is room.
        added = np.flatnonzero(readable & ~parsed.validity.kept)[: self._enough]
        if not (count or len(added)):
            parsed.schema = before
            return
        if evidence:
            own = unpack(evidence, name, self._settings)
            self._complete(own.fields, [(own, earlier := self._apply(name, parsed.schema, own))])
            count += (used := int(np.count_nonzero(earlier.validity.kept & earlier.answered)))
            if len(evidence) >= self._enough and not used:
                evidence, earlier = (), None
        usable[added[: max(self._enough - len(evidence), 0)]] = True
        added = np.flatnonzero(usable)
        if count < self._enough:
            evidence += tuple(pack(rows, added, self._settings))
        is_settled = count >= self._enough or (count and sum(map(len, evidence)) > _MOST_EVIDENCE)
        found = {role: rows.fields.used[role] for role in ROLES if role in rows.fields.used}
        envelope = rows.cells(rows.fields.field(IMPLIED + "envelope"), added[:1])
        parsed.schema = replace(
            parsed.schema,
            fields=before.fields | found,
            envelope=before.envelope or next(filter(None, envelope), None),
            evidence=None if is_settled else evidence,
            verdicts=before.verdicts if earlier else b"",
            inherited=before.inherited,
        )
        is_revised = bool(before.evidence) and before.reading != parsed.schema.reading
        parsed.provisional = Provisional(earlier, added, is_revised, found)
        if is_revised and before.refusal is None and not parsed_table.revision:
            parsed_table.revision = _revision(parsed, before)
        self._schemas[name] = parsed.schema

    def _recall_time_format(self, models: Categorical) -> None:
        if self.times.day_first is None:
            for model in models.values:
                schema = self._schemas.get(model or DEFAULT_MODEL)
                if schema and schema.time_format:
                    self.times.presume(schema.time_format == "day-first")

    def _keep_time_format(self, parsed: ParsedBatch) -> None:
        if schema := self._schemas.get(name := parsed.model or DEFAULT_MODEL):
            order = "day-first" if self.times.day_first else "month-first"
            self._schemas[name] = parsed.schema = replace(schema, time_format=order)

    def _limit_models(self, models: Categorical, validity: ValidityMask) -> None:
        """The Validator keeps the limit. This spares the work on a field that is really an id."""
        limit = self._settings.limits.models
        if len(models.values) > 2 * limit:
            allowed = {*self._schemas, *map(models.at, models.first_rows()[: 2 * limit]), None}
            validity.reject(
                models.apply(lambda model: model not in allowed, bool),
                "too_many_models",
                f"there are over {limit:,} models (limits.models). If the field holds ids, name "
                "the right one with --field model=NAME, or none with --field model=",
            )


def _revision(parsed: ParsedBatch, before: Schema) -> Rejection | None:
    """A log cannot take back what it has read."""
    now, read = parsed.schema, set(before.columns.columns.values() if before.columns else ())
    if now.prediction_is_score != before.prediction_is_score:
        why = "whether the prediction is a score. If it is, add --field score=NAME"
    elif (
        now.columns
        and before.columns
        and set(before.columns.others) & {*now.columns.columns.values()} - read
    ):
        why = f"which columns are scores. Add --classes {typed(','.join(now.columns.columns))}"
    else:
        return None
    line = int(parsed.validity.lines[0])
    return Rejection(
        parsed.validity.source, line, "ambiguous_field", f"only here does it show {why}"
    )


def _quick_to_pick(column: Column) -> Column:
    if not isinstance(column, list) or isinstance(column[0], list | dict):
        return column
    if (numbers := packed_floats(column)) is not None:
        return numbers
    return Categorical.of(column) if isinstance(column[0], str) else column


def _own(column: Categorical, rows: slice | Ints) -> Categorical:
    return column if isinstance(rows, slice) else column[rows].compact()


def _none(column: Categorical, rows: slice | Ints) -> Categorical:
    return Categorical.constant(None, len(column[rows]))
