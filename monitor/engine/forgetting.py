"""Deletes a model from a stopped sidecar's folder.

It works on the records, since an engine would fit all the other models to its own settings.
"""

import sqlite3
from collections.abc import Collection
from pathlib import Path

from monitor.engine.block_records import store_counters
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


def forget_stored(folder: Path, model: str) -> None:
    if not (folder / FILE_NAME).is_file():
        raise InputError(f"--data-dir {folder}: it holds no {FILE_NAME}")
    store = Database(folder)
    with store.opening(), store.transaction() as database:
        state = dict(read_all(database, "state", StoredState))
        known = [each.name for each in state.values() if isinstance(each, StoredModel)]
        if model not in known:
            raise NoSuchModel(model, known)
        _end_journal(database, model, state.get("engine"))
        for name, record in state.items():
            if isinstance(record, StoredSeries | StoredDrift) and record.model == model:
                numbers = [(number,) for number in _blocks_of(record)]
                database.executemany("DELETE FROM blocks WHERE number = ?", numbers)
            elif not (isinstance(record, StoredModel) and record.name == model):
                continue
            database.execute("DELETE FROM state WHERE name = ?", [name])
        JoinLog(database, folder).forget(model)
    store.close()


def _end_journal(database: sqlite3.Connection, model: str, engine: StoredState | None) -> None:
    """With a record that voids what those before it say of the model."""
    epoch = serial = 0
    if isinstance(engine, StoredEngine):
        epoch, serial = engine.epochs.get(model, 0), engine.serial
    for _, earlier in read_all(database, "journal", StoredChanges):
        epoch, serial = earlier.restarted.get(model, epoch), earlier.serial
    nothing = store_counters(Counters())
    record = StoredChanges(wall_clock(), {}, {}, [], nothing, serial, {model: epoch + 1})
    put(database, "journal", None, encode(record))


def _blocks_of(record: StoredSeries | StoredDrift) -> list[int]:
    history = record.history
    numbers = [*history.periods, history.recent, *history.new] if history else []
    if isinstance(record, StoredSeries):
        numbers += [*record.compacted, *record.blocks, *record.predictions]
    return numbers
