"""Takes the rows of `evalmon send`, and remembers how much of each file has come."""

from collections import Counter
from itertools import islice

import msgspec
import numpy as np
from msgspec import msgpack
from msgspec.structs import replace
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from monitor.engine.durable import DurableEngine, Transaction
from monitor.engine.view import SeriesKey
from monitor.events.parsed import DEFAULT_MODEL, ParsedTable
from monitor.events.parsing import Arrival, FieldReader
from monitor.events.rejections import EXPLAINED
from monitor.events.schema import Schema
from monitor.events.table import Table
from monitor.events.validation import ValidationResult
from monitor.offline.sending.terms import for_parcels, terms_of
from monitor.offline.sending.wire import (
    HeldTimes,
    Parcel,
    ParcelReceipt,
    RowError,
    SentLog,
    SentRows,
)
from monitor.server.http.answers import Answer, Refused, json_answer
from monitor.server.routes import json_response, json_route
from monitor.settings import Settings
from monitor.store.database import StoreUnavailable
from monitor.units import NO_TIME

# Keys among the sources' positions. A record is stored with its model's epoch, and is void in any
# other, since the model has then lost its events.
_RECORD, _REVISION = "sent file ", "sent revision"
_MOST_RECORDS = 100_000


class _ParcelReader(FieldReader):
    """Infers nothing, and leaves the models' schemas to their live events."""

    def __init__(self, settings: Settings, labels_now: bool) -> None:
        super().__init__(settings, _Settled(), all_ids=bool(settings.compare))
        self._labels_now = labels_now
        self.latest = NO_TIME  # of the rows that have a time of their own

    def read(self, table: Table, arrival: Arrival | None = None) -> ParsedTable:
        parsed_table = super().read(table, arrival)
        for parsed in parsed_table.batches:
            assert parsed.time is not None
            timed = np.zeros(len(parsed.time), bool) if parsed.timed is None else parsed.timed
            self.latest = int(parsed.time.max(where=timed, initial=self.latest))
            if not self._labels_now:
                # Such a label leaves its pair at the prediction's time.
                parsed.time = np.where(timed | parsed.answered, parsed.time, NO_TIME)
                parsed.timed = timed | ~parsed.answered
        return parsed_table


class _Settled(dict[str, Schema]):
    """Every model has the plain schema."""

    def get(self, *_: object) -> Schema:
        return Schema(evidence=None)


class _TooManyRejected(Exception):
    pass


class ParcelReceiver:
    def __init__(self, durable: DurableEngine) -> None:
        self._durable, self._live = durable, durable.live

    def routes(self) -> list[Route]:
        return [
            json_route("/v1/send/settings", lambda: terms_of(self._live.settings)),
            Route("/v1/send/files", self._files),
            Route("/v1/send/times", self._times),
        ]

    def receive(self, body: bytes, key: str | None) -> Answer:
        """Raises Refused or StoreUnavailable."""
        try:
            parcel = msgpack.decode(body, type=Parcel)
        except (ValueError, RecursionError) as error:
            raise Refused(400, f"this is no request of `evalmon send`: {error}") from None
        if len(set(map(len, parcel.columns.values()))) > 1:
            raise Refused(400, "the columns differ in length")
        try:
            with self._durable.transaction() as transaction:
                if key and (kept := transaction.receipt(key)):
                    return Answer(200, kept[3:])
                self._update_records(transaction, parcel)
                receipt = self._ingest(transaction, parcel)
                if sum(receipt.rejected.values()) > parcel.most_rejected:
                    raise _TooManyRejected
                answer = json_answer(receipt)
                if key:
                    transaction.remember(key, b"200" + answer.body)
        except _TooManyRejected:
            return json_answer(replace(receipt, is_taken=False))
        return answer

    def _files(self, _: Request) -> Response:
        try:
            return json_response(self._log())
        except StoreUnavailable as error:
            return json_response({"error": str(error)}, 503)

    def _times(self, request: Request) -> Response:
        with self._live.lock:
            series = self._live.engine.series.get(SeriesKey(request.query_params.get("model", "")))
            history = series.history.frozen() if series and series.history else None
        if history is None:
            return json_response(HeldTimes())
        history.settle()
        runs = [(*each.times, each.events) for each in history.periods]
        times, counts = np.unique(history.recent.events.times(), return_counts=True)
        runs += zip(times.tolist(), times.tolist(), counts.tolist(), strict=True)
        return json_response(HeldTimes(*map(list, zip(*runs, strict=True))))

    def _log(self) -> SentLog:
        """Also drops the records that are void, and the oldest past the limit."""
        with self._durable.transaction() as transaction:
            stored = transaction.positions(_RECORD + "*")
            newest = ((k, self._valid(msgpack.decode(v))) for k, v in reversed(stored.items()))
            kept = dict(islice(((key, own) for key, own in newest if own), _MOST_RECORDS))
            for key in stored.keys() - kept.keys():
                transaction.drop_position(key)
            records = {key.removeprefix(_RECORD): own for key, own in kept.items()}
            return SentLog(self._durable.position(_REVISION) or 0, records)

    def _update_records(self, transaction: Transaction, parcel: Parcel) -> None:
        conflict = "another `evalmon send` has come between, or a model was forgotten"
        if parcel.revision is not None:
            if parcel.revision != (self._durable.position(_REVISION) or 0):
                raise Refused(409, conflict)
            transaction.set_position(_REVISION, parcel.revision + 1)
        for key, before, after in parcel.updates:
            stored = self._durable.position(_RECORD + key)
            if before != (stored and self._valid(stored)):
                raise Refused(409, conflict)
            if after:
                transaction.set_position(_RECORD + key, (self._epoch(after), after))
            else:
                transaction.drop_position(_RECORD + key)

    def _ingest(self, transaction: Transaction, parcel: Parcel) -> ParcelReceipt:
        if not any(parcel.columns.values()):
            return ParcelReceipt()
        reader = _ParcelReader(for_parcels(self._live.settings), parcel.labels_now)
        validated = transaction.ingest(Table.of_columns("send", {**parcel.columns}, 0), reader)
        with self._live.lock:
            transaction.mark_as_backlog(reader.latest)
            _note_inherited(validated, self._live.engine.validator.schemas)
        counts, errors = Counter[str](), list[RowError]()
        for rejected in validated.rejected:
            counts[rejected.reason] += len(rejected)
            errors += (RowError(own.line, own.message) for own in islice(rejected, EXPLAINED))
        ignored = 0 if validated.ignored is None else len(validated.ignored)
        return ParcelReceipt(counts, sorted(errors)[:EXPLAINED], ignored)

    def _valid(self, stored: object) -> SentRows | None:
        epoch, record = msgspec.convert(stored, tuple[int, SentRows])
        return record if epoch == self._epoch(record) else None

    def _epoch(self, record: SentRows) -> int:
        return self._live.joiner.epochs[record.model or DEFAULT_MODEL]


def _note_inherited(validated: ValidationResult, schemas: dict[str, Schema]) -> None:
    """So that a few odd live events do not have the model start over without these."""
    for model, batch in validated.batches:
        if not (schema := schemas.get(model) or Schema()).is_settled:
            schemas[model] = replace(schema, inherited=schema.inherited + len(batch))
