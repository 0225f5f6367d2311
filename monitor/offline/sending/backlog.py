"""The first pass of `send`: every row is read and checked, before any is sent."""

import os
import pickle
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import count, islice
from typing import Any

import numpy as np
from msgspec import Struct, field
from msgspec.structs import replace

from monitor.arrays import Array, Ints, stable_order
from monitor.errors import InputError, printable
from monitor.events.batch import NO_CLASS
from monitor.events.categorical import Categorical
from monitor.events.names import is_label
from monitor.events.parsed import DEFAULT_MODEL, ParsedBatch, ParsedTable
from monitor.events.rejections import EXPLAINED, Rejected, Rejection, RejectionCounts, quote, typed
from monitor.events.validation import Validator
from monitor.ids import is_given
from monitor.offline.sending.landmarks import Landmarks
from monitor.offline.sending.rows import Outgoing, fingerprints
from monitor.offline.sending.terms import AgreedSettings
from monitor.stats.sparse import SparseScores
from monitor.units import MIB, NO_TIME

_IN_MEMORY = 64 * MIB
_MOST_HOLES = 1000


class FileRows(Struct):
    """One model's rows in one file. They are apart from the others', since it may be forgotten."""

    source: str
    model: str | None
    holes: list[int]  # the file's first rejected lines
    stamp: tuple[int, int] | None  # its size and time of change, if it is on this machine
    pieces: list[tuple[int, int]] = field(default_factory=list)  # in the spool: see `Backlog`
    landmarks: Landmarks = field(default_factory=Landmarks)
    rows: int = 0
    span: tuple[int, int] | None = None  # the earliest time and the latest
    last_time: int = NO_TIME  # of the last event that had one
    has_ids: bool = False
    has_scores: bool = False
    all_join: bool = True  # so the join would know each of them again

    @property
    def file(self) -> str:
        """The same from any working folder."""
        return printable(os.path.abspath(own) if os.path.isfile(own := self.source) else own)


class Backlog:
    """A spool holds each piece's fingerprints and lines, and apart from those, its rows."""

    def __init__(self, reading: AgreedSettings) -> None:
        self.settings = reading.settings
        self.rejections = RejectionCounts()
        self.first_rejections: list[Rejection] = []
        self.join_kinds = set[tuple[int, int]]()  # of joined rows: whether a label, whether timed
        self._reading, self._validator = reading, Validator(self.settings)
        self._parts: dict[tuple[str, str | None], FileRows] = {}
        self._holes: dict[str, list[int]] = defaultdict(list)
        self._codes = defaultdict[str, int](count().__next__)  # of the names of scores
        self._position = 0
        self._spool = tempfile.SpooledTemporaryFile(_IN_MEMORY, prefix="evalmon-")  # noqa: SIM115

    @property
    def parts(self) -> list[FileRows]:
        return list(self._parts.values())

    @property
    def score_names(self) -> list[str]:
        return list(self._codes)

    @property
    def rows(self) -> int:
        return sum(part.rows for part in self._parts.values())

    def close(self) -> None:
        self._spool.close()

    def read(self, tables: Iterable[ParsedTable]) -> None:
        """Raises InputError where a replay would, for its rejected rows or their meaning."""
        for table in tables:
            self._read(table)
        rows = self.rows + self.rejections.counts.total()
        self.rejections.raise_if_too_many(rows, self.settings.max_rejected)
        for model in (models := self._validator.classes):
            if doubt := self._validator.doubt(model):
                raise InputError(doubt if len(models) < 2 else f"model {quote(model)}: {doubt}")
        if not self.join_kinds and not any(own.usage.events for own in models.values()):
            self._refuse_overlooked_label()

    def fingerprints(self, part: FileRows) -> Iterator[tuple[Array, Ints]]:
        """With their lines."""
        return (self._load(offset) for offset, _ in part.pieces)

    def piece(self, part: FileRows, number: int) -> Outgoing:
        return self._load(part.pieces[number][1])  # type: ignore[no-any-return]

    def _read(self, table: ParsedTable) -> None:
        for parsed in table.batches:
            self._reading.refuse_conflict(parsed.model or DEFAULT_MODEL)
        as_read = list(map(replace, table.batches))  # validation rewrites scores and predictions
        validated = self._validator.validate(table)
        for rejected in validated.rejected:
            self._reject(rejected)
        for model, batch in validated.batches:
            if labelled := batch[batch.label != NO_CLASS]:
                self._validator.observe(model, labelled)
        if not as_read:
            return
        lines = [parsed.validity.lines for parsed in as_read]
        positions = np.empty(sum(map(len, lines)), np.int64)
        positions[stable_order(np.concatenate(lines))] = np.arange(len(positions))
        owns = np.split(2 * (self._position + positions), np.cumsum(list(map(len, lines[:-1]))))
        self._position += len(positions)
        for parsed, own in zip(as_read, owns, strict=True):
            if rows := self._outgoing(parsed, own)[parsed.validity.kept]:
                self._add(parsed.validity.source, parsed.model, rows)

    def _refuse_overlooked_label(self) -> None:
        """No row has a label, or an id to get one by."""
        for schema in self._validator.schemas.values():
            if schema.likely_label and "label" not in self.settings.fields:
                raise InputError(
                    f"no row has a label or an id. If {quote(schema.likely_label)} is the label, "
                    f"add --field {typed(f'label={schema.likely_label}')}; to send the predictions "
                    "alone, add --field label="
                )

    def _reject(self, rejected: Rejected) -> None:
        self.rejections.add(rejected)
        self.first_rejections += islice(rejected, EXPLAINED - len(self.first_rejections))
        holes = self._holes[rejected.source]
        holes += rejected.lines[: _MOST_HOLES - len(holes)].tolist()

    def _outgoing(self, parsed: ParsedBatch, positions: Ints) -> Outgoing:
        model, length = parsed.model or DEFAULT_MODEL, len(positions)
        ids = np.zeros(length, "S8") if parsed.id is None else parsed.id
        is_whole = parsed.answered & parsed.label.apply(is_label, bool)
        scores, listed = None, np.zeros(length, np.int32)
        if parsed.scores:
            codes = np.array([self._codes[name] for name in parsed.scores.names], np.int32)
            scores = SparseScores.of(parsed.scores.values).recoded(codes, len(self._codes))
            listed[:] = 0 if parsed.scores.listed is None else parsed.scores.listed
        absent = len(self.settings.segment_fields) - len(parsed.segments)
        return Outgoing(
            label=parsed.logged_label if self._reading.maps_labels_there(model) else parsed.label,
            prediction=parsed.prediction,
            score=np.full(length, np.nan) if parsed.score is None else parsed.score,
            scores=scores,
            listed=listed,
            time=np.full(length, NO_TIME) if parsed.time is None else parsed.time,
            weight=parsed.weight,
            id=ids,
            segments=(*parsed.segments, *[Categorical.constant(None, length)] * absent),
            unobservable=np.zeros(length, bool)
            if parsed.unobservable is None
            else parsed.unobservable,
            is_label=~parsed.answered,
            joins=is_given(ids) & (~is_whole | self.settings.of_model(model).join.has_default),
            position=positions,
            line=parsed.validity.lines,
            lane=np.zeros(length, np.int32),
        )

    def _add(self, source: str, model: str | None, rows: Outgoing) -> None:
        if not (part := self._parts.get((source, model))):
            part = FileRows(source, model, self._holes[source], _stamp(source))
            self._parts[source, model] = part
        names = self.score_names if rows.scores is not None else ()
        part.landmarks.add(rows, prints := fingerprints(rows, names), names)
        rows = rows.but(time=_behind_the_last_event(rows, part))
        part.pieces.append((self._dump((prints, rows.line)), self._dump(rows)))
        part.rows += len(rows)
        if len(times := rows.times()[rows.times() != NO_TIME]):
            ends = (int(times.min()), int(times.max()), *(part.span or ()))
            part.span = min(ends), max(ends)
        part.has_ids |= rows.id is not None and bool(is_given(rows.id).any())
        part.has_scores |= rows.scores is not None or not np.isnan(rows.score).all()
        part.all_join &= bool(rows.joins.all())
        kinds = ((rows.times() != NO_TIME) + 2 * rows.is_label)[rows.joins]
        self.join_kinds.update(divmod(kind, 2) for kind in Categorical.of(kinds).compact().values)

    def _dump(self, value: object) -> int:
        offset = self._spool.tell()
        pickle.dump(value, self._spool, pickle.HIGHEST_PROTOCOL)
        return offset

    def _load(self, offset: int) -> Any:
        # The file has no name and ends with the process, so nobody else writes what is unpickled.
        self._spool.seek(offset)
        return pickle.load(self._spool)


def _stamp(source: str) -> tuple[int, int] | None:
    if not os.path.isfile(source):
        return None
    return (told := os.stat(source)).st_size, told.st_mtime_ns


def _behind_the_last_event(rows: Outgoing, part: FileRows) -> Ints:
    """As in a replay, an event without a time takes that of the one before it."""
    times = np.append(part.last_time, rows.times())
    is_known = (times != NO_TIME) & np.append(True, ~rows.is_label)
    filled = times.take(np.maximum.accumulate(np.where(is_known, np.arange(len(times)), 0)))
    part.last_time = int(filled[-1])
    return np.where(rows.is_label, rows.times(), filled[1:])
