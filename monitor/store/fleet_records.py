"""What a fleet's store holds besides periods. The rules of `records.py` apply."""

from msgspec import Struct

from monitor.store.records import Range, StoredDetector


class StoredModelClasses(Struct):
    classes: list[str]  # by their codes in the member's periods
    assumed: list[str]
    declared: bool
    binary: bool
    positive: str | None
    chosen: str | None
    score_type: str
    threshold: float | None


class StoredContributor(Struct, tag="contributor"):
    number: int
    identity: str
    started: int
    name: str | None
    run: str | None
    serial: int
    wanted: str
    is_whole: bool
    times: Range | None
    partitions: list[tuple[str, str, int]]
    models: dict[str, StoredModelClasses]
    threshold_changed: dict[str, int]
    is_timed: bool | None = None


class StoredNumbering(Struct):
    names: list[str]
    positive: int | None
    score_type: str
    misfits: list[StoredModelClasses]


class StoredPooledModel(Struct, tag="pooled model"):
    name: str
    numbering: StoredNumbering | None
    thresholds: list[tuple[int, float | None]]  # by contributor
    began: dict[str, int] = {}  # the time, by version


class StoredPooledWatch(Struct):
    origin: str | None  # what --reference was
    until: int
    threshold_changed: int | None
    is_reset: bool
    detector: StoredDetector


class StoredPooledSeries(Struct, tag="pooled series"):
    number: int
    model: str
    segment: list[tuple[str, str]]
    expired: int
    coarseness: int
    watch: StoredPooledWatch | None


StoredFleetState = StoredContributor | StoredPooledModel | StoredPooledSeries
