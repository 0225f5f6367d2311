"""Validated events, as columns."""

from collections.abc import Sequence
from itertools import zip_longest
from typing import Any, Self, TypeVar

import numpy as np
from msgspec import Struct
from msgspec.structs import asdict, astuple, replace

from monitor.arrays import Array, Bools, Floats, Ints, constant
from monitor.events.categorical import Categorical
from monitor.ids import Ids
from monitor.stats.sparse import SparseScores
from monitor.units import NO_TIME

NO_CLASS = -1
NO_SERIAL = -1
_COLUMN_TYPES = (np.ndarray, Categorical, tuple, SparseScores)
_SIZED_TYPES = (np.ndarray, SparseScores)

# What stands in for a column that only some of the joined parts have.
_FILL = {
    "time": NO_TIME,
    "weight": 1.0,
    "id": b"",
    "serial": NO_SERIAL,
    "position": 0,
    "retracts": NO_CLASS,
    "unobservable": False,
    "label_time": NO_TIME,
    "paired_at": NO_TIME,
    "is_used": False,
}


class Rows(Struct, frozen=True, kw_only=True):
    """Columns of one length, never changed once made. Events run along the last axis."""

    label: Any
    time: Ints | None = None
    weight: Floats | None = None
    id: Ids | None = None  # empty for an event that needs no join
    # In the order of the settings' `segment_fields`. The last, the version, may be left out.
    segments: tuple[Categorical, ...] = ()
    position: Ints | None = None  # rises with the order of reading
    clock: Ints | None = None  # in a replay, when the row takes effect, if not at its time

    def __len__(self) -> int:
        return len(self.label)

    def columns(self) -> dict[str, Any]:
        """Those that it has."""
        return {name: value for name, value in asdict(self).items() if type(value) in _COLUMN_TYPES}

    def but(self, **columns: Any) -> Self:
        return replace(self, **columns)

    def __getitem__(self, rows: slice | Array) -> Self:
        if not isinstance(rows, slice) and rows.dtype == bool:
            rows = slice(None) if rows.all() else np.flatnonzero(rows)
        if isinstance(rows, slice) and rows == slice(None):
            return self
        return self.but(**{name: _pick(column, rows) for name, column in self.columns().items()})

    def times(self) -> Ints:
        return constant(NO_TIME, len(self)) if self.time is None else self.time

    def moments(self) -> Ints:
        """When each row takes effect in a replay, or came to the join."""
        return self.times() if self.clock is None else self.clock

    @property
    def nbytes(self) -> int:
        size = sum(column.nbytes for column in astuple(self) if type(column) in _SIZED_TYPES)
        return size + sum(column.codes.nbytes for column in self.segments)

    @classmethod
    def concat(cls, parts: Sequence[Self]) -> Self:
        parts = [part for part in parts if len(part)] or parts[:1]
        if len(parts) == 1:
            return parts[0]
        names = {name for part in parts for name in part.columns()}
        return parts[0].but(**{name: cls._join(name, parts) for name in names})

    @classmethod
    def _join(cls, name: str, parts: Sequence[Self]) -> Any:
        columns = [getattr(part, name) for part in parts]
        if name == "segments":
            return tuple(_joined_segment(own, parts) for own in zip_longest(*columns))
        if name == "clock":
            return np.concatenate([part.moments() for part in parts])
        if isinstance(columns[0], Categorical):
            return Categorical.concat(columns)
        dtype = next(column.dtype for column in columns if column is not None)
        return np.concatenate(
            [
                np.full(len(part), _FILL[name], dtype) if column is None else column
                for part, column in zip(parts, columns, strict=True)
            ]
        )


R = TypeVar("R", bound=Rows)


class Labels(Rows, frozen=True, kw_only=True):
    """Labels sent apart from their predictions. They are still names: the model may be unknown."""

    label: Categorical
    scope: Categorical | None = None  # in the join: the model that each names, or ANY_MODEL
    is_used: Bools | None = None  # in the join: whether it has found a prediction


class Batch(Rows, frozen=True, kw_only=True):
    """One model's events, with classes as codes (see `Classes`)."""

    label: Ints
    predicted: Ints
    # What each class is ranked by, NaN where it has no score: one row a class code, and no row
    # for classes that appeared later. Logits are log-odds. A binary score is one-dimensional.
    scores: Floats | SparseScores | None = None
    binary: "BinaryScore | None" = None
    serial: Ints | None = None  # of a joined pair, by which a correction finds it
    retracts: Ints | None = None  # the label that this row corrects, or NO_CLASS
    unobservable: Bools | None = None  # the predictions that --default-unless names
    # Of a prediction that the join keeps: the time of its label, and the time that it counted at.
    label_time: Ints | None = None
    paired_at: Ints | None = None

    def score_rows(self, classes: int) -> Floats:
        """The scores with one row for each class."""
        scores = None if self.scores is None else np.asarray(self.scores)
        if scores is not None and scores.shape[:-1] == (classes,):
            return scores
        rows = np.full((classes, len(self)), np.nan)
        if scores is not None and self.binary:
            rows[self.binary.positive] = scores
            rows[1 - self.binary.positive] = self.binary.total - scores
        elif scores is not None:
            rows[: len(scores)] = scores[:classes]
        return rows

    def recoded(self, codes: Sequence[int]) -> Self:
        """With class `c` as `codes[c]`. A class that gets NO_CLASS is left out: the events that
        it is the label of go, and those that it is the prediction of have none."""
        if list(codes) == list(range(len(codes))):
            return self
        new = np.array([*codes, NO_CLASS], dtype=np.int16)
        scores, binary = self.scores, self.binary
        if binary and sorted(codes) == [0, 1]:
            binary = BinaryScore(codes[binary.positive], binary.total)
        elif isinstance(scores, SparseScores):
            scores = scores.recoded(new, max(max(codes) + 1, 2))
        elif scores is not None:
            old = {code: own for own, code in enumerate(codes)}
            rows = [old.get(code, NO_CLASS) for code in range(max(max(codes) + 1, 2))]
            scores, binary = self.score_rows(max(len(codes), 2)).take(rows, axis=0), None
            if NO_CLASS in rows:
                scores[np.equal(rows, NO_CLASS)] = np.nan
        events = self.but(
            label=new.take(self.label),
            predicted=new.take(self.predicted),
            retracts=None if self.retracts is None else new.take(self.retracts),
            scores=scores,
            binary=binary,
        )
        if NO_CLASS not in codes:
            return events
        return events[(events.label != NO_CLASS) | (self.label == NO_CLASS)]

    @classmethod
    def concat(cls, parts: Sequence[Self]) -> Self:
        parts = [part for part in parts if len(part)] or parts[:1]
        if any(type(part.scores) is SparseScores for part in parts) and len(parts) > 1:
            parts = [part.but(scores=_sparse(part), binary=None) for part in parts]
        elif len({None if p.scores is None else p.scores.shape[:-1] for p in parts}) > 1:
            parts = _with_like_scores(parts)
        return super().concat(parts)

    @classmethod
    def _join(cls, name: str, parts: Sequence[Self]) -> Any:
        if name == "scores":
            scores = [getattr(part, name) for part in parts]
            is_sparse = type(scores[0]) is SparseScores
            return SparseScores.concat(scores) if is_sparse else np.concatenate(scores, axis=-1)
        return super()._join(name, parts)


class BinaryScore(Struct, frozen=True):
    """Whose score a binary score is. The other class's is `total - score`."""

    positive: int
    total: float


def versions_of(segments: Sequence[Categorical], fields: Sequence[str]) -> Categorical | None:
    return segments[-1] if 0 < len(segments) == len(fields) else None


def without_empty_version(columns: Sequence[Categorical]) -> tuple[Categorical, ...]:
    """From a column for each of the segment fields. Events without a version pay nothing for it."""
    return tuple(columns if columns and any(columns[-1].values) else columns[:-1])


def _joined_segment(columns: Sequence[Categorical | None], parts: Sequence[Rows]) -> Categorical:
    pairs = zip(columns, parts, strict=True)
    return Categorical.concat([own or Categorical.constant(None, len(part)) for own, part in pairs])


def _pick(column: Any, rows: slice | Array) -> Any:
    if isinstance(column, tuple):
        return tuple(categorical[rows] for categorical in column)
    if isinstance(column, Categorical):
        return column[rows]
    return column[..., rows] if isinstance(rows, slice) else column.take(rows, axis=-1)


def _sparse(part: Batch) -> SparseScores:
    if isinstance(part.scores, SparseScores):
        return part.scores
    classes = 2 if part.scores is None or part.binary else len(part.scores)
    return SparseScores.of(part.score_rows(classes))


def _with_like_scores(parts: Sequence[Any]) -> list[Any]:
    classes = max(
        (len(p.scores) for p in parts if p.scores is not None and not p.binary), default=0
    )
    if classes:
        return [p.but(scores=p.score_rows(max(classes, 2)), binary=None) for p in parts]
    binary = next(part.binary for part in parts if part.binary)
    return [p if p.binary else p.but(scores=np.full(len(p), np.nan), binary=binary) for p in parts]
