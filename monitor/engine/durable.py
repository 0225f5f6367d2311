"""A live engine that counts nothing until it is on disk."""

import logging
import os
import sqlite3
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np
from msgspec import msgpack

from monitor.engine import checkpoint
from monitor.engine.block_records import (
    restore_counters,
    restore_events,
    store_counters,
    store_events,
    with_segments,
)
from monitor.engine.changes import Changes, without_superseded
from monitor.engine.forgetting import NoSuchModel, remove_model
from monitor.engine.join.joiner import Joiner
from monitor.engine.live import LiveEngine
from monitor.engine.mistakes import is_wrong
from monitor.engine.model_records import (
    gaining_a_default,
    note_thresholds,
    recall_usage,
    recount,
    reopen_schemas,
    restore_model,
    store_model,
    to_start_over,
)
from monitor.engine.retirement import excuse_stop
from monitor.engine.table_parts import parts_of_table
from monitor.events.parsing import FieldReader
from monitor.events.table import Table
from monitor.events.validation import ValidationResult
from monitor.store.database import Database, StoreUnavailable
from monitor.store.join_log import JoinLog
from monitor.store.records import (
    StoredChanges,
    StoredEngine,
    StoredModel,
    StoredState,
    encode,
    put,
    read_all,
)
from monitor.units import DAY, MIB, MINUTE, NO_TIME

log = logging.getLogger(__name__)

# A checkpoint is due at whichever comes first. They bound the time of a restart.
_JOURNAL_BYTES = 16 * MIB
_JOURNAL_RECORDS = 2000
_JOURNAL_AGE = MINUTE

_RECEIPTS_KEPT = DAY
_MAINTENANCE_SECONDS = 0.5


class Transaction:
    """Events, source positions and receipts that reach the disk together or not at all."""

    def __init__(self, database: sqlite3.Connection, live: LiveEngine) -> None:
        self._database, self._live = database, live
        self.changes: list[Changes] = []

    def ingest(self, table: Table, reader: FieldReader | None = None) -> ValidationResult:
        every, classes = [], self._live.engine.validator.classes.values()
        for part in parts_of_table(
            table, self._live.settings, lambda: max(map(len, classes), default=0)
        ):
            validated, changes = self._live.prepare(part, reader=reader)
            self.changes.append(changes)
            every.append(validated)
        return ValidationResult.concat(every)

    def mark_as_backlog(self, until: int) -> None:
        """What was ingested is a backlog of its models, up to this time."""
        known = self._live.counters.sent_until
        for changes in self.changes:
            for model in (*changes.counters.last_arrival, *changes.counters.last_label):
                changes.counters.sent_until[model] = max(
                    min(until, changes.now), known.get(model, NO_TIME)
                )

    def set_position(self, source: str, position: Any) -> None:
        self._database.execute("REPLACE INTO positions VALUES (?, ?)", [source, encode(position)])

    def positions(self, pattern: str) -> dict[str, bytes]:
        """As MessagePack, of the sources that match a glob, the last one set last."""
        query = "SELECT source, position FROM positions WHERE source GLOB ? ORDER BY rowid"
        return dict(self._database.execute(query, [pattern]).fetchall())

    def drop_position(self, source: str) -> None:
        self._database.execute("DELETE FROM positions WHERE source = ?", [source])

    def receipt(self, key: str) -> bytes | None:
        """What an earlier request with this idempotency key was answered."""
        found = self._database.execute("SELECT receipt FROM receipts WHERE key = ?", [key])
        return next((bytes(receipt) for (receipt,) in found.fetchall()), None)

    def remember(self, key: str, receipt: bytes) -> None:
        row = [key, receipt, self._live.clock()]
        self._database.execute("REPLACE INTO receipts VALUES (?, ?, ?)", row)


class DurableEngine:
    """Restores `live`, which must be new, from its data folder. Safe to share between threads."""

    def __init__(self, live: LiveEngine) -> None:
        self.live = live
        self.size = 0  # bytes of state
        self.failure: str | None = None  # why the last write failed, until one succeeds
        self._lock = threading.RLock()
        self._database = Database(live.settings.data_dir)
        self._saved = checkpoint.Saved()
        self._journal_records = self._journal_bytes = 0
        self._checkpointed = live.clock()
        with self._database.opening():
            self._restore(self._database.connection)
        live.on_reset.append(self.checkpoint)

    @contextmanager
    def transaction(self) -> Iterator[Transaction]:
        """Commits on leaving, and only then changes the windows. Raises StoreUnavailable."""
        with self._lock:
            with self.live.tentatively(), self._writing() as database:
                yield (transaction := Transaction(database, self.live))
                models = self._put_models(database, transaction.changes)
                size = sum(self._put_changes(database, each) for each in transaction.changes)
            with _or_exit():
                self._saved.state |= models
                self._apply(transaction.changes, size)

    def position(self, source: str) -> Any:
        """What `set_position` was last given, or None."""
        with self._lock:
            query = "SELECT position FROM positions WHERE source = ?"
            found = self._database.connection.execute(query, [source]).fetchall()
        return msgpack.decode(found[0][0]) if found else None

    def position_keys(self) -> list[str]:
        with self._lock:
            found = self._database.connection.execute("SELECT source FROM positions")
            return [key for (key,) in found.fetchall()]

    def maintain(self) -> None:
        """Call about once a second. Raises StoreUnavailable."""
        self.live.watch()
        deadline = time.monotonic() + _MAINTENANCE_SECONDS
        while time.monotonic() < deadline:
            with self.transaction() as transaction:
                self.size = self._database.size()
                changes = self.live.advance(for_room=self.size > self.live.settings.limits.state)
                transaction.changes += [changes] if changes else []
            if changes is None:
                break
        if self.failure or self.live.clock() - self._checkpointed > _JOURNAL_AGE:
            with self._lock:  # so that no event brings one of them back meanwhile
                self._forget(self.live.retire().to_forget(), "a retired model is forgotten")
                self.checkpoint()

    def forget(self, model: str) -> None:
        """Raises NoSuchModel or StoreUnavailable."""
        with self._lock:
            known = {*self.live.engine.validator.classes, *self.live.counters.scores}
            if model not in known:
                raise NoSuchModel(model, known)
            self._forget([model], "a model is forgotten, as asked")
            self.live.evaluator.outdate()
            self.checkpoint()
            self._database.erase_free_pages()

    def checkpoint(self, recounted: Sequence[str] = ()) -> None:
        """The models that are `recounted` change in the same commit."""
        with self._lock:
            self._checkpointed = now = self.live.clock()
            with self._writing() as database:
                for model in recounted:
                    recount(self.live, model)
                saved = checkpoint.save(database, self.live, self._saved)
                # Receipts are in order of time, so the old ones are found without an index.
                database.execute(
                    "DELETE FROM receipts WHERE rowid < coalesce("
                    "(SELECT rowid FROM receipts WHERE at > ? ORDER BY rowid LIMIT 1), 9e18)",
                    [now - _RECEIPTS_KEPT],
                )
            self._saved, self._journal_records, self._journal_bytes = saved, 0, 0

    def close(self) -> None:
        with self._lock:
            with suppress(StoreUnavailable):
                self.checkpoint()
            self._database.close()

    def _forget(self, models: Sequence[str], why: str) -> None:
        if not models:
            return
        # With the engine's lock, since a reader must not find a series without its classes.
        with self.live.lock, self.transaction() as transaction:
            transaction.changes += map(self.live.forget, models)
        for model in models:
            log.warning(why, extra={"model": model})

    def _apply(self, committed: list[Changes], size: int) -> None:
        for changes in without_superseded(committed):
            self.live.apply(changes)
        self._journal_records += len(committed)
        self._journal_bytes += size
        if self._journal_records > _JOURNAL_RECORDS or self._journal_bytes > _JOURNAL_BYTES:
            with suppress(StoreUnavailable):  # the journal has it all
                self.checkpoint()

    @contextmanager
    def _writing(self) -> Iterator[sqlite3.Connection]:
        written = self._database.connection.total_changes
        try:
            with self._database.transaction() as database:
                yield database
        except BaseException as error:
            self._join_log.rolled_back()
            if isinstance(error, StoreUnavailable):
                self.failure = str(error)
            raise
        with _or_exit():
            self._join_log.committed()
        if database.total_changes > written:
            self.failure = None

    def _put_models(self, database: sqlite3.Connection, changes: list[Changes]) -> dict[str, bytes]:
        validator = self.live.engine.validator
        touched = {m for c in changes for m in (*c.counters.scores, *c.counters.last_label)}
        touched |= {m for c in changes for m in c.counters.join.waiting}
        for model in {m for c in changes for m in c.restarted} - validator.classes.keys():
            for name in remove_model(database, model):
                self._saved.state.pop(name, None)
        models = (store_model(self.live, model) for model in touched & validator.classes.keys())
        return checkpoint.put_state(database, models, self._saved.state)

    def _put_changes(self, database: sqlite3.Connection, changes: Changes) -> int:
        """Returns the size of the record."""
        settings = self.live.settings
        record = StoredChanges(
            changes.now,
            {
                m: store_events(b if settings.compare else b.but(id=None))
                for m, b in changes.batches
            },
            {m: store_events(b.but(id=None, segments=())) for m, b in changes.predictions.items()},
            list(settings.segment_fields),
            store_counters(changes.counters),
            self.live.joiner.serial,
            changes.restarted,
            {model: store_events(own) for model, own in changes.drift.items()},
            {
                model: batch.id[is_wrong(batch)]
                for model, batch in changes.batches
                if batch.id is not None and settings.keep_mistakes and not settings.compare
            },
        )
        put(database, "journal", None, content := encode(record))
        return len(content)

    def _restore(self, database: sqlite3.Connection) -> None:
        live, state = self.live, dict(read_all(database, "state", StoredState))
        models = [record for record in state.values() if isinstance(record, StoredModel)]
        conflicts = {model.name: restore_model(live.engine, model) for model in models}
        self._join_log = JoinLog(database, live.settings.data_dir)
        live.joiner = Joiner(live.settings, live.engine.validator.classes, self._join_log)
        records = [record for _, record in read_all(database, "journal", StoredChanges)]
        restarted = {model for record in records for model in record.restarted}
        self._saved = checkpoint.restore(database, live, state, restarted)
        recall_usage(live, models)
        for changes in without_superseded(
            [_changes_of(r, live.settings.segment_fields) for r in records]
        ):
            live.apply(changes)
        for record in records[-1:]:
            live.joiner.serial = record.serial
        self._journal_records = len(records)
        reread = reopen_schemas(live, models)
        engine = state.get("engine")
        saved_at = engine.saved_at if isinstance(engine, StoredEngine) else None
        excuse_stop(live.counters, saved_at, live.clock())
        live.retire()
        live.tidy()
        started_over = to_start_over(live, conflicts, reread)
        self._forget(started_over, "a model starts over, under its new settings")
        recounted = gaining_a_default(live)
        if note_thresholds(live, models) or started_over or recounted:
            self.checkpoint(recounted)
        live.engine.memory.enforce(live.engine.series.values())
        self.size = self._database.size()


@contextmanager
def _or_exit() -> Iterator[None]:
    """For what follows a commit. The caller would take a failure for a rollback and try again, and
    a checkpoint would make half-applied changes final. A restart takes them from the journal."""
    try:
        yield
    except Exception:
        log.critical("failed after a commit, and stops. Nothing is lost", exc_info=True)
        os._exit(os.EX_SOFTWARE)


def _changes_of(stored: StoredChanges, fields: tuple[str, ...]) -> Changes:
    batches = [
        (model, with_segments(restore_events(events), stored.segments, fields))
        for model, events in stored.batches.items()
    ]
    for place, (model, batch) in enumerate(batches):
        if (of_wrong := stored.wrong_ids.get(model)) is not None:
            (ids := np.zeros(len(batch), of_wrong.dtype))[is_wrong(batch)] = of_wrong
            batches[place] = model, batch.but(id=ids)
    predictions = {model: restore_events(events) for model, events in stored.predictions.items()}
    drift = {model: restore_events(events) for model, events in stored.drift.items()}
    return Changes(
        stored.now, batches, restore_counters(stored.counters), predictions, stored.restarted, drift
    )
