"""Deletes a model from the store, whether its sidecar runs or not.

It works on the records, since a new engine would fit all the other models to its own settings.
"""

import sqlite3
from collections.abc import Collection
from pathlib import Path

from monitor.engine.block_records import store_counters
from monitor.engine.checkpoint import is_record_of
from monitor.engine.counters import Counters
from monitor.errors import InputError, did_you_mean
from monitor.events.rejections import quote
from monitor.store.database import FILE_NAME, Database
from monitor.store.join_log import JoinLog
from monitor.store.records import (
    StoredChanges,
    StoredDrift,
    StoredEngine,
    StoredModel,
    StoredSeries,
    StoredState,
    encode,
    put,
    read_all,
)
from monitor.units import wall_clock


class NoSuchModel(InputError):
    def __init__(self, model: str, known: Collection[str]) -> None:
        hint = did_you_mean(model, known) if known else "There is none yet."
        super().__init__(f"there is no model {quote(model)}. {hint}")


def remove_model(database: sqlite3.Connection, model: str) -> list[str]:
    """Its records of state, with their blocks. Returns their names."""
    rows = database.execute("SELECT rowid, name FROM state").fetchall()
    own = {row: name for row, name in rows if is_record_of(name, model)}
    for row in own:
        [(_, record)] = read_all(database, "state", StoredState, row)
        if isinstance(record, StoredSeries | StoredDrift):
            numbers = [(number,) for number in _blocks_of(record)]
            database.executemany("DELETE FROM blocks WHERE number = ?", numbers)
        database.execute("DELETE FROM state WHERE rowid = ?", [row])
    return list(own.values())


def forget_stored(folder: Path, model: str) -> None:
    """Leaves the store as a sidecar's `forget` does before its next checkpoint."""
    if not (folder / FILE_NAME).is_file():
        raise InputError(f"--data-dir {folder}: it holds no {FILE_NAME}")
    store = Database(folder)
    with store.opening():
        with store.transaction() as database:
            state = dict(read_all(database, "state", StoredState))
            known = [each.name for each in state.values() if isinstance(each, StoredModel)]
            if model not in known:
                raise NoSuchModel(model, known)
            _void_in_journal(database, model, state.get("engine"))
            remove_model(database, model)
            JoinLog(database, folder).forget(model)
        store.erase_free_pages()
    store.close()


def _void_in_journal(database: sqlite3.Connection, model: str, engine: StoredState | None) -> None:
    """Takes out its events, and ends with a record that voids the rest of what is said of it."""
    epoch = serial = 0
    if isinstance(engine, StoredEngine):
        epoch, serial = engine.epochs.get(model, 0), engine.serial
    for number, earlier in list(read_all(database, "journal", StoredChanges)):
        epoch, serial = earlier.restarted.get(model, epoch), earlier.serial
        for by_model in (earlier.batches, earlier.predictions, earlier.drift, earlier.wrong_ids):
            by_model.pop(model, None)
        put(database, "journal", number, encode(earlier))
    nothing = store_counters(Counters())
    record = StoredChanges(wall_clock(), {}, {}, [], nothing, serial, {model: epoch + 1})
    put(database, "journal", None, encode(record))


def _blocks_of(record: StoredSeries | StoredDrift) -> list[int]:
    history = record.history
    numbers = [*history.periods, history.recent, *history.new] if history else []
    if isinstance(record, StoredSeries):
        numbers += [*record.compacted, *record.blocks, *record.predictions]
    return numbers
