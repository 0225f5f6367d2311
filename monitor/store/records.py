"""What the store holds, as MessagePack. Nothing in it can run as code.

These fields and tags are the stored format. To change one that a release has written, raise
FORMAT_VERSION and add a step in `migrations.py`.
"""

import sqlite3
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any
from zlib import crc32

import numpy as np
from msgspec import Struct, msgpack

from monitor.arrays import Array
from monitor.stats.sparse import SparseScores
from monitor.store.sketches import SketchRecord

Column = Array  # stored as its type, its shape and its bytes
if TYPE_CHECKING:
    ScoreColumn = Column | SparseScores | None  # sparse ones are stored as a map of their fields
else:
    ScoreColumn = object  # msgspec has no union of two types that it does not know
Range = tuple[int, int]  # the lowest and the highest


class StoredEvents(Struct, tag="events", omit_defaults=True):
    label: Column
    predicted: Column
    scores: ScoreColumn = None
    binary: tuple[int, float] | None = None  # a binary score's class, and both classes' sum
    time: Column | None = None
    weight: Column | None = None
    id: list[str | None] | None = None
    segments: list[tuple[Column, list[str | None]]] = []  # codes, and the values they stand for
    serial: Column | None = None
    retracts: Column | None = None


class StoredSketch(Struct, tag="sketch"):
    sketch: SketchRecord
    classes: int
    positive: int | None
    score_type: str
    events: int
    arrivals: Range
    times: Range
    serials: Range


StoredBlock = StoredEvents | StoredSketch  # a row of the table `blocks`; others name it by number


class StoredMark(Struct):
    position: int
    time: int


class StoredEpisode(Struct):
    onset: StoredMark
    fired: StoredMark
    key: tuple[str, int]  # a metric and a class
    size: int
    fall: float
    evidence: float
    firing: list[tuple[str, int]]
    code: int
    signs: list[tuple[tuple[str, int], float]]


class StoredCounts(Struct):
    edges: dict[int, Column]
    sums: Column
    bins: Column


class StoredMetrics(Struct):
    usual: StoredCounts


class StoredBaseline(Struct):
    metrics: StoredMetrics
    sizes: Column
    per_day: float | None
    drop: Column
    usual: Column
    level_variance: Column
    swing: Column
    z: Column
    reach: Column
    trial_reach: Column
    trial_ends: int
    latest: int
    tuning: str


class StoredDetector(Struct):
    since: StoredMark
    predictions_since: StoredMark
    fitted: StoredMark
    looked: StoredMark
    healthy: StoredMark
    due: int
    episode: StoredEpisode | None
    ended: list[tuple[StoredMark, StoredMark]]
    baseline: StoredBaseline | None = None
    gap: tuple[StoredMark, StoredMark] | None = None


class StoredHistory(Struct):
    periods: list[int]
    recent: int
    new: list[int]
    segments: list[str]  # the fields of those events' segments
    expired: int
    coarseness: int
    detector: StoredDetector | None = None
    cause: dict[str, str] = {}
    lifts: list[tuple[tuple[str, str], Column]] = []  # by field and value, before an episode


class StoredReference(Struct):
    """What an estimate is calibrated on."""

    parts: list[StoredEvents]
    published: int
    is_open: bool
    seen: int
    end: int | None


class StoredMistakes(Struct):
    events: StoredEvents  # with the one score that is shown of each
    segments: list[str]  # the fields of theirs
    confidence: Column
    position: Column


class StoredSeries(Struct, tag="series"):
    model: str
    segment: list[tuple[str, str]]
    seen: int
    latest: int | None
    last_arrival: int
    compacted: list[int]
    blocks: list[int]
    predictions: list[int]  # that came without a label
    history: StoredHistory | None
    origin: str | None  # what --reference was
    is_reset: bool
    reference: StoredReference | None
    mistakes: StoredMistakes | None = None
    versions: dict[str, tuple[int, int, int, int]] = {}  # first and last time, position, events


class StoredDrift(Struct, tag="drift"):
    model: str
    history: StoredHistory  # of all its predictions


class StoredClasses(Struct):
    names: list[str]
    binary: bool
    assumed: list[int]
    places: int
    scored: list[str]
    is_dense: bool
    labels_apart: dict[str, int]
    support: dict[str, int]


class StoredFamily(Struct):
    pattern: str
    columns: dict[str, str]
    others: list[str]


class StoredSchema(Struct):
    fields: dict[str, str]
    envelope: str | None
    time_format: str | None
    columns: StoredFamily | None
    prediction_is_score: bool
    score_is_confidence: bool
    refusal: tuple[str, str] | None
    rivals: list[str]
    likely_label: str | None
    doubt: str | None
    notes: list[str]
    evidence: list[bytes] | None  # each a MessagePack map of one row's fields
    verdicts: bytes
    inherited: int


class StoredModel(Struct, tag="model"):
    name: str
    classes: StoredClasses
    positive: int | None
    score_type: str
    threshold: list[float | None]  # the one that made its last predictions; empty if not known
    schema: StoredSchema | None  # None if it is of a format that had none
    reading: dict[str, Any]  # the settings that its events were read with
    is_doubted: bool


class StoredCounters(Struct):
    """Each by its name, and then by model or reason."""

    engine: dict[str, dict[str, int | float]]
    join: dict[str, dict[str, int | float]]
    causes: dict[str, tuple[str, str, int]]  # of rejections: a reason, a message and its lead


class StoredEngine(Struct, tag="engine"):
    counters: StoredCounters
    serial: int  # of the last joined pair
    epochs: dict[str, int]
    compared: dict[str, StoredEvents]  # the newest events of each compared model
    saved_at: int | None = None


StoredState = StoredSeries | StoredDrift | StoredModel | StoredEngine  # a row of the table `state`


class StoredChanges(Struct):
    """A row of the table `journal`."""

    now: int
    batches: dict[str, StoredEvents]
    predictions: dict[str, StoredEvents]
    segments: list[str]
    counters: StoredCounters
    serial: int
    restarted: dict[str, int]  # the models that start over before it, with their epochs
    drift: dict[str, StoredEvents] = {}
    wrong_ids: dict[str, Column] = {}  # of the wrong predictions in each of `batches`


def encode(record: object) -> bytes:
    return msgpack.encode(record, enc_hook=_plain)


def put(database: sqlite3.Connection, table: str, key: int | str | None, record: bytes) -> None:
    """With a checksum: SQLite notices damage to its own structure, but not inside a value."""
    database.execute(f"REPLACE INTO {table} VALUES (?, ?, ?)", [key, record, crc32(record)])


def checked(database: sqlite3.Connection, table: str, *keys: object) -> Iterator[tuple[Any, bytes]]:
    """The table's rows in order; or only that of a rowid."""
    query = f"SELECT * FROM {table} {'WHERE rowid = ?' * len(keys)} ORDER BY rowid"
    for key, record, checksum in database.execute(query, keys):
        if not isinstance(record, bytes) or crc32(record) != checksum:
            raise ValueError(f"a record of {table} fails its checksum")
        yield key, record


def read_all(
    database: sqlite3.Connection, table: str, kind: Any, *keys: object
) -> Iterator[tuple[Any, Any]]:
    decoder = msgpack.Decoder(kind, dec_hook=_column)
    return ((key, decoder.decode(record)) for key, record in checked(database, table, *keys))


def _plain(value: object) -> object:
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, np.ndarray):
        return value.dtype.str, value.shape, value.tobytes()
    raise TypeError(f"{type(value).__name__} is not part of the stored format")


def _column(kind: type, stored: Any) -> Any:
    if kind is object and stored is None:
        return None
    if kind is object and isinstance(stored, dict):
        arrays = (_column(np.ndarray, stored[name]) for name in ("starts", "codes", "values"))
        return SparseScores(stored["classes"], *arrays)
    dtype, shape, content = stored
    return np.frombuffer(content, dtype).reshape(shape).copy()
