"""What `/v1/summary` answers, as MessagePack. Arrays are bytes, little-endian.

Fields may be added. A change of meaning raises FORMAT_VERSION.
"""

from typing import Annotated, Literal, NamedTuple

from msgspec import Meta, Struct, field

from monitor.engine.class_agreement import ModelClasses
from monitor.settings.following import MOST_PARTITIONS
from monitor.stats.alert_status import AlertStatus
from monitor.store.sketches import SketchRecord
from monitor.units import SECOND

FORMAT_VERSION = 1
MEDIA_TYPE = "application/vnd.msgpack"


Count = Annotated[int, Meta(ge=0, le=2**53)]
Size = Annotated[int, Meta(gt=0)]
# In the years 1 to 9999.
Instant = Annotated[int, Meta(ge=-62135596800 * SECOND, lt=253402300800 * SECOND)]
Amount = Annotated[int, Meta(ge=-(2**62), le=2**62)] | Annotated[float, Meta(ge=-1e30, le=1e30)]
Reason = Annotated[str, Meta(pattern="^[a-z_]{1,40}$")]


class WindowRecord(Struct):
    """One window of one series."""

    serial: Count  # within a run, equal serials mean equal sketches
    events: Count
    end: Instant | None
    # None if the window is empty, or its results are withheld.
    sketch: SketchRecord | None = field(name="summary")


class SeriesRecord(Struct):
    model: str
    segment: tuple[str, str] | None  # the field and its value
    seen: Count
    parts: list[WindowRecord | None]  # one for each of the summary's windows, if the model has it


class WindowSpec(Struct):
    name: str
    events: Size | None
    duration: Size | None  # in µs


class SourceRecord(Struct):
    name: str
    ok: bool
    lag: Count | None
    lag_unit: Literal["bytes", "messages"]
    cluster: str | None = None
    topic: str | None = None
    partitions: list[Annotated[int, Meta(ge=0, lt=MOST_PARTITIONS)]] = []
    partition_count: Annotated[int, Meta(ge=0, le=MOST_PARTITIONS)] | None = None


class PeriodRecord(Struct):
    events: Annotated[int, Meta(gt=0, le=2**44)]
    times: tuple[Instant, Instant]  # of its first and its last event
    sketch: SketchRecord


class SlotRecord(Struct):
    """All of a series' events in a stretch of time. It replaces the slots that it overlaps."""

    model: str
    segment: dict[str, str]
    start: Instant
    length: Size  # in µs
    periods: list[PeriodRecord]  # oldest first; several only for a burst


class HistoryRecord(Struct):
    """The slots whose last change has a serial over `after`, and up to `through`."""

    after: Count
    through: Count
    unsent: Instant | None  # the earliest start among the slots that did not fit
    classes: dict[str, list[str]]  # by model, as its periods number them
    threshold_changed: dict[str, Instant]  # by model
    slots: list[SlotRecord]
    is_timed: bool | None = None  # whether most of this run's events had a time of their own


class HistoryRequest(NamedTuple):
    """What a fleet asks of a member's history."""

    size: int  # in bytes
    run: str = ""  # and the serial of that run's last change that it has stored
    serial: int = 0
    segments: bool = False

    @property
    def query(self) -> dict[str, object]:
        """As parameters of `/v1/summary`."""
        numbers = {"history": self.size, "after": self.serial, "segments": int(self.segments)}
        return {**numbers, "run": self.run}


class SummaryRecord(Struct):
    format: int
    identity: str  # of the data folder
    run: str  # of the process
    started: Instant
    windows: list[WindowSpec]
    segments: list[str]
    models: dict[str, ModelClasses]
    series: list[SeriesRecord]
    counters: dict[str, dict[str, Amount]]
    join: dict[str, dict[str, Amount]]
    alerts: list[AlertStatus]
    sources: list[SourceRecord]
    history: HistoryRecord | None = None  # if it was asked for, and the member keeps one
    withheld: dict[str, Reason] | None = None  # by model; release 0.1.0 does not send it
    retired: list[str] = []  # models that are left out for now, with their counters
    # By model and version: the times of its first and last labelled event, and how many it has had.
    versions: dict[str, dict[str, tuple[Instant, Instant, Count]]] = {}
