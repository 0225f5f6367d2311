"""What `evalmon send` and a sidecar say to each other."""

from typing import Annotated, Any, NamedTuple

from msgspec import Meta, Struct

PARCEL_TYPE = "application/vnd.evalmon.parcel-1+msgpack"
ROLE = "send:"  # before the name of a role's column, which a segment's field might also have
UNOBSERVABLE = ROLE + "unobservable"

_Name = Annotated[str, Meta(max_length=4096)]
_Numbers = Annotated[tuple[int, ...], Meta(max_length=1000)]


class ModelTerms(Struct, frozen=True):
    """The settings of a model that decide how its rows are read."""

    classes: tuple[str, ...]
    positive: str | None
    threshold: float | None
    score_type: str
    score_of: str | None
    map_labels: dict[str, str]
    map_predictions: dict[str, str]
    missing_prediction: str
    segments: tuple[str, ...]
    default_label: str | None
    default_unless: tuple[tuple[str, str], ...]


class Terms(Struct, frozen=True):
    """The answer to `GET /v1/send/settings`."""

    fields: dict[str, str]
    timezone: str | None
    time_format: str | None
    limits: dict[str, int]
    shared: ModelTerms
    models: dict[str, ModelTerms]


class Progress(NamedTuple):
    """How many rows have been taken, in the order of sending."""

    fixed: int = 0  # whose place in that order depends on their own file alone
    movable: int = 0  # which go beside other rows of their id
    context: int = 0  # a digest of all that decided where those go


class SentRows(Struct, frozen=True, array_like=True):
    """What a sidecar remembers of one model's rows in one file. It is part of the stored format."""

    file: _Name
    model: _Name | None
    rows: int
    digest: int  # the sum of the rows' fingerprints
    order: int  # a sum that also depends on their order, without the last row
    last: int  # that row's fingerprint
    samples: _Numbers  # digests of runs of rows that would not recur by chance
    landmarks: _Numbers  # fingerprints of single rows that would not either
    holes: _Numbers  # the lines that were rejected
    span: tuple[int, int] | None  # the earliest time and the latest
    stamp: tuple[int, int] | None  # the file's size and time of change, if it has whole events
    progress: Progress | None = None  # until all are sent


class SentLog(Struct, frozen=True):
    """The answer to `GET /v1/send/files`."""

    revision: int  # rises whenever a sender begins on new rows
    records: dict[str, SentRows]


class HeldTimes(Struct, frozen=True):
    """The answer to `GET /v1/send/times`: a model's history as runs of events, oldest first."""

    first: list[int] = []  # the time of each run's first event
    last: list[int] = []
    events: list[int] = []


class Update(NamedTuple):
    """Applies only if the record is as it was `before`."""

    key: _Name
    before: SentRows | None
    after: SentRows | None


class Parcel(Struct, frozen=True):
    """The body of a request. Its rows and its updates are committed together."""

    updates: list[Update]
    columns: dict[str, list[Any]] = {}
    revision: int | None = None  # that the sender's plan rests on, if it begins on new rows
    most_rejected: float = 0  # rows; past that, nothing counts
    labels_now: bool = False


class RowError(NamedTuple):
    row: int  # of the parcel, from 0
    message: str


class ParcelReceipt(Struct, frozen=True):
    rejected: dict[str, int] = {}  # by reason
    errors: list[RowError] = []  # the first of them
    ignored: int = 0  # labels that are dated before another of their id
    is_taken: bool = True
