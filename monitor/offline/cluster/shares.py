"""A replay's first pass, taken apart: reading, join and verdict run in different places."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from msgspec import Struct, field

from monitor.engine.join.counts import JoinCounts
from monitor.events.batch import Rows
from monitor.events.parsed import ParsedTable
from monitor.events.rejections import RejectionCounts
from monitor.events.schema import Schema
from monitor.events.usage import ClassUsage
from monitor.events.validation import Validator
from monitor.offline.join import LastTimes
from monitor.offline.log import Log
from monitor.settings import Settings
from monitor.sources.entries import LogEntry
from monitor.sources.files import Logs
from monitor.units import NO_TIME

Places = list[tuple[int, int, str]]

_POSITIONS_A_FILE = 1 << 40
_SUMS = (
    "rows",
    "labelled",
    "predictions",
    "predictions_apart",
    "immature",
    "later",
    "labels_outside",
)


class UnmatchedRows(Struct):
    """Predictions, each with its model, and labels."""

    streams: list[tuple[str | None, Rows]] = field(default_factory=list)

    def __sizeof__(self) -> int:
        return sum(rows.nbytes for _, rows in self.streams)


class Account(Struct):
    """What a share has counted."""

    rows: int = 0
    labelled: int = 0
    predictions: int = 0
    predictions_apart: int = 0
    immature: int = 0
    later: int = 0
    labels_outside: int = 0
    rejections: RejectionCounts = field(default_factory=RejectionCounts)
    join: JoinCounts = field(default_factory=JoinCounts)
    places: Places = field(default_factory=list)
    has_labels_apart: bool = False
    end: int = NO_TIME
    last: LastTimes = field(default_factory=LastTimes)
    schemas: dict[str, Schema] = field(default_factory=dict)
    usage: dict[str, ClassUsage] = field(default_factory=dict)


class ShareOfLogs(Logs):
    """Reads only some of the files, but may look in the others for the order of day and month."""

    def __init__(self, entries: Sequence[LogEntry], settings: Settings) -> None:
        super().__init__([], settings)
        self.entries = list(entries)

    def read_some(self, files: range, seeks_labels: bool) -> Iterator[ParsedTable]:
        yield from self._read_files(self.entries[files.start : files.stop])
        if seeks_labels:
            yield from self._search_for_labels()


class Share(Log):
    def __init__(self, settings: Settings, validator: Validator) -> None:
        super().__init__(settings, validator)
        self._is_joined = False

    def read_apart(self, tables: Iterable[ParsedTable], first_file: int) -> None:
        self._position = first_file * _POSITIONS_A_FILE
        for parsed_table in tables:
            self._read(parsed_table)
        self._take_mature()

    def join_apart(self, unmatched: Iterable[UnmatchedRows], places: Places) -> None:
        for model, rows in (stream for each in unmatched for stream in each.streams):
            self._unmatched.add(model, rows)
        self._places = places
        self._join()
        self._places, self._is_joined = [], True

    def unmatched(self) -> UnmatchedRows:
        parts = [] if self._is_joined else [load() for load in self._unmatched.parts()]
        streams = {model: [] for part in parts for model in part}  # type: ignore[var-annotated]
        for model, own in (item for part in parts for item in part.items()):
            streams[model] += own
        return UnmatchedRows([(model, type(own[0]).concat(own)) for model, own in streams.items()])

    def account(self) -> Account:
        return Account(
            **{name: getattr(self, name) for name in _SUMS},
            rejections=self.rejections,
            join=self.join,
            places=self._places,
            has_labels_apart=self._has_labels_apart,
            end=self.end,
            last=self._last,
            schemas=self._validator.schemas,
            usage={model: own.usage for model, own in self._validator.classes.items()},
        )

    def add(self, later: Account) -> None:
        for name in _SUMS:
            setattr(self, name, getattr(self, name) + getattr(later, name))
        self._extent.add(np.array([later.end]))
        self.rejections.counts += later.rejections.counts
        self.rejections.first = later.rejections.first | self.rejections.first
        self.join.add(later.join)
        self._last.add(later.last)
        self._places += later.places
        self._has_labels_apart |= later.has_labels_apart
        self._validator.schemas = later.schemas | self._validator.schemas
        for model, usage in later.usage.items():
            self._validator.classes[model].usage.add(usage)

    def conclude(self) -> None:
        """Raises InputError where a replay on one machine would."""
        self._refuse_unusable()
