"""The engine's whole state in the store. Only what has changed is written again."""

import json
import sqlite3
from collections.abc import Iterable, Mapping
from hashlib import blake2b
from itertools import count

from msgspec import Struct, field

from monitor.engine.block_records import (
    restore_block,
    restore_counters,
    restore_events,
    store_block,
    store_counters,
    store_events,
)
from monitor.engine.blocks import Block, CompactedBlock
from monitor.engine.live import LiveEngine
from monitor.engine.model_records import store_model
from monitor.engine.series_records import restore_drift, restore_series, store_drift, store_series
from monitor.store.records import (
    StoredBlock,
    StoredDrift,
    StoredEngine,
    StoredSeries,
    StoredState,
    encode,
    put,
    read_all,
)


class Saved(Struct):
    """What the store holds."""

    blocks: dict[Block | CompactedBlock, int] = field(default_factory=dict)  # with their numbers
    state: dict[str, bytes] = field(default_factory=dict)  # a digest of each record, by its name


def save(database: sqlite3.Connection, live: LiveEngine, before: Saved) -> Saved:
    """The caller keeps changes from being applied meanwhile, and commits."""
    saved, fresh = Saved(), count(max(before.blocks.values(), default=0) + 1)

    def number(block: Block | CompactedBlock) -> int:
        if block not in saved.blocks:
            saved.blocks[block] = before.blocks.get(block) or next(fresh)
        return saved.blocks[block]

    with live.lock:
        live.tidy()
        engine = live.engine
        compared = {model: store_events(own) for model, own in live.comparisons.events().items()}
        counters, joiner = store_counters(live.counters), live.joiner
        records: list[StoredState] = [
            StoredEngine(counters, joiner.serial, dict(joiner.epochs), compared, live.clock()),
            *(store_model(live, model) for model in engine.validator.classes),
            *(store_series(engine, series, number) for series in engine.series.values()),
            *store_drift(live.drift, number),
        ]

    for block in before.blocks.keys() - saved.blocks.keys():
        database.execute("DELETE FROM blocks WHERE number = ?", [before.blocks[block]])
    for name in before.state.keys() - set(map(_name, records)):
        database.execute("DELETE FROM state WHERE name = ?", [name])
    database.execute("DELETE FROM journal")
    for block in saved.blocks.keys() - before.blocks.keys():
        put(database, "blocks", saved.blocks[block], encode(store_block(block)))
    saved.state = put_state(database, records, before.state)
    return saved


def put_state(
    database: sqlite3.Connection, records: Iterable[StoredState], held: Mapping[str, bytes]
) -> dict[str, bytes]:
    """Writes those that differ from what is `held`. Returns the digests of all of them."""
    digests = {}
    for record in records:
        name, content = _name(record), encode(record)
        digests[name] = blake2b(content).digest()
        if digests[name] != held.get(name):
            put(database, "state", name, content)
    return digests


def restore(
    database: sqlite3.Connection,
    live: LiveEngine,
    state: dict[str, StoredState],
    restarted: set[str],
) -> Saved:
    """`state` is that table's records; the models among them are restored already.

    The models that have `restarted` since have no use for their series.
    """
    stored = read_all(database, "blocks", StoredBlock)
    blocks = {number: restore_block(block) for number, block in stored}
    for record in state.values():
        if isinstance(record, StoredEngine):
            live.counters, live.joiner.serial = restore_counters(record.counters), record.serial
            live.joiner.epochs.update(record.epochs)
            for model in live.counters.last_arrival:  # 0.1.0 kept none
                live.counters.first_epoch.setdefault(model, live.joiner.epochs[model])
            live.comparisons.extend({m: restore_events(own) for m, own in record.compared.items()})
        elif isinstance(record, StoredDrift) and record.model not in restarted:
            restore_drift(live.drift, record, blocks)
        elif isinstance(record, StoredSeries) and record.model not in restarted:
            series = restore_series(live.engine, record, blocks)
            is_unwanted = any(field not in series.settings.segments for field, _ in record.segment)
            if is_unwanted and series.version is None:
                live.engine.drop(series.key)
    return Saved({block: number for number, block in blocks.items()}, dict.fromkeys(state, b""))


def is_record_of(name: str, model: str) -> bool:
    is_series = name.startswith(f"series [{json.dumps(model)},")
    return is_series or name in (f"model {model}", f"drift {model}")


def _name(record: StoredState) -> str:
    if isinstance(record, StoredSeries):
        return f"series {json.dumps([record.model, record.segment])}"
    if isinstance(record, StoredDrift):
        return f"drift {record.model}"
    return "engine" if isinstance(record, StoredEngine) else f"model {record.name}"
