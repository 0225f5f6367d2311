"""From the store of release 0.1.0 to format 2.

Format 1 wrote the engine's classes as MessagePack extensions, each a mapping of its fields. Its
alerts had sums of their own, which are dropped: a history is made of the stored windows instead.
"""

import sqlite3
from typing import Any

import numpy as np
from msgspec import convert, msgpack

from monitor.stats.calibration import Calibration
from monitor.stats.histogram import ScoreHistogram
from monitor.stats.sketch import Sketch
from monitor.store import records
from monitor.store.format_1_join import migrate_join
from monitor.store.records import checked, encode, put
from monitor.store.sketches import pack

_ARRAY = 1  # an extension's code; all the others hold a list or a mapping
Old = dict[str, Any]


def migrate(database: sqlite3.Connection) -> None:
    damaged, kinds = migrate_join(database), dict[int, str]()
    for number, old in _rows(database, "blocks"):
        if "summary" in old:
            kinds[number], block = "compacted", encode(_sketch(old))
        else:
            is_labelled = old["events"]["label"][0] >= 0
            kinds[number] = "blocks" if is_labelled else "predictions"
            block = encode(_events(old["events"]))
        put(database, "blocks", number, block)
    arrivals = []
    for number, old in _rows(database, "journal"):
        arrivals.append(old["now"])
        batches, predictions = (_by_model(old[key]) for key in ("batches", "predictions"))
        rest: Any = old["segments"], _counters(old["counters"]), old["serial"], {}
        put(
            database,
            "journal",
            number,
            encode(records.StoredChanges(old["now"], batches, predictions, *rest)),
        )

    state = dict(_rows(database, "state"))
    database.execute("DELETE FROM state")
    for name, old in state.items():
        if name.startswith("series "):
            put(database, "state", name, encode(_series(old, kinds)))
        elif name.startswith("model "):
            # What its events have shown is recalled from them when they are restored.
            unknown: Any = {"scored": [], "is_dense": False, "labels_apart": {}, "support": {}}
            classes = convert(old["classes"] | unknown, records.StoredClasses)
            kind = old["positive"], old["score_type"]
            model = records.StoredModel(name[6:], classes, *kind, [], None, {}, False)
            put(database, "state", name, encode(model))
        elif name == "engine":
            counters, compared = _counters(old["counters"]), _by_model(state["comparisons"])
            counters.join["damaged"] = {"": damaged} if damaged else {}
            engine = records.StoredEngine(counters, old["serial"], old["epochs"], compared)
            put(database, "state", name, encode(engine))
            for counter in ("last_arrival", "last_label"):
                arrivals += old["counters"][counter].values()
    _date_kafka_offsets(database, max(arrivals, default=-1) // 1000)


def _date_kafka_offsets(database: sqlite3.Connection, latest: int) -> None:
    """Format 1 kept neither a leader's epoch nor a timestamp. But no message that it counted was
    written after its last event came, which was at `latest`, in ms."""
    query = "SELECT source, position FROM positions WHERE source LIKE 'kafka %'"
    for source, offset in database.execute(query).fetchall():
        bookmark = encode([msgpack.decode(offset), -1, latest])
        database.execute("REPLACE INTO positions VALUES (?, ?)", [source, bookmark])


def _rows(database: sqlite3.Connection, table: str) -> Any:
    """One at a time, since the table is rewritten meanwhile and may be large."""
    for (rowid,) in database.execute(f"SELECT rowid FROM {table} ORDER BY rowid").fetchall():
        [(key, record)] = checked(database, table, rowid)
        yield key, _decoder.decode(record)


def _events(old: Old) -> records.StoredEvents:
    return records.StoredEvents(
        **{name: old[name] for name in ("label", "predicted", "scores", "time", "weight")},
        binary=old["lone"] and (old["lone"]["positive"], old["lone"]["total"]),
        id=old["id"],
        segments=[(each["codes"], each["values"]) for each in old["segments"]],
        serial=old["serial"],
        retracts=old["retracts"],
    )


def _by_model(old: dict[str, Old | None]) -> dict[str, records.StoredEvents]:
    return {model: _events(events) for model, events in old.items() if events}


def _sketch(old: Old) -> records.StoredSketch:
    own, sums = old["summary"], old["summary"]["sums_of_calibration"]
    kind = own["classes"], own["positive"], own["score_type"]
    columns = {
        code: ScoreHistogram(*map(rows.get, ("scores", "positives", "negatives", "mixed", "shift")))
        for code, rows in own["columns"].items()
    }
    calibration = sums and Calibration(sums["log_loss"], sums["squared_error"], sums["bins"])
    sketch = Sketch(*kind, own["is_lone"], own["cells"], own["sums"], columns, calibration)
    ranges = old["arrivals"], old["times"], old["serials"]
    return records.StoredSketch(pack(sketch), *kind, old["events"], *ranges)


def _counters(old: Old) -> records.StoredCounters:
    engine = {name: counts for name, counts in old.items() if name != "join"}
    message = "the scores are not probabilities. Add --score-type logit, or --score-type raw."
    causes = dict.fromkeys(old.get("out_of_range", ()), ("score_out_of_range", message, 1))
    return records.StoredCounters(engine, old.get("join", {}), causes)


def _series(old: Old, kinds: dict[int, str]) -> records.StoredSeries:
    def of_kind(kind: str) -> list[int]:
        return [number for number in old["blocks"] if kinds[number] == kind]

    watch = old["watch"] or {"origin": None}
    origin = watch["origin"]  # a file's digest, or a span's events and duration
    is_of_file = bool(watch.get("file_names"))
    return records.StoredSeries(
        **{name: old[name] for name in ("model", "segment", "seen", "latest", "last_arrival")},
        compacted=of_kind("compacted"),
        blocks=of_kind("blocks"),
        predictions=of_kind("predictions"),
        history=None,
        origin="{} {}".format(*origin) if isinstance(origin, list) else origin,
        is_reset=isinstance(origin, str) and not is_of_file,
        reference=None if is_of_file or old["segment"] or not old["watch"] else _reference(watch),
    )


def _reference(watch: Old) -> records.StoredReference:
    detector, sample = watch["detector"], watch["detector"]["sample"]
    parts = [*sample["parts"], *(detector["waiting"] if sample["open"] else ())]
    published = len(parts[0]["label"]) if sample["published"] else 0
    wanted = watch["origin"][0] if isinstance(watch["origin"], list) else None
    seen = (wanted or 0) - (detector["events_left"] or 0)
    events = [_events(part | {"time": None}) for part in parts]
    return records.StoredReference(events, published, sample["open"], seen, detector["end"])


def _extension(code: int, data: memoryview) -> Any:
    content = _decoder.decode(data)
    if code != _ARRAY:
        return content
    dtype, shape, values = content
    return values if np.dtype(dtype).hasobject else np.frombuffer(values, dtype).reshape(shape)


_decoder = msgpack.Decoder(ext_hook=_extension)
