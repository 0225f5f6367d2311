"""Predictions and labels as the columns of the join's log, and back."""

from collections.abc import Iterator, Sequence

import numpy as np

from monitor.arrays import Array
from monitor.events.batch import NO_CLASS, NO_SERIAL, Batch, BinaryScore, Labels
from monitor.events.categorical import Categorical
from monitor.ids import ids_of, numbered, padded
from monitor.settings.model import VERSION
from monitor.stats.sparse import SparseScores
from monitor.store.join_pages import Columns, Owner, Records

_SEGMENT = "segment "
_NAMED_STEP = 4  # scores a row, so that sparse ones have few layouts


def store_predictions(
    model: str, epoch: int, batch: Batch, segments: Sequence[str]
) -> Iterator[tuple[Owner, Columns]]:
    is_counted = np.zeros(len(batch), bool) if batch.serial is None else batch.serial != NO_SERIAL
    for rows, kind in ((~is_counted, "waiting"), (is_counted, "counted")):
        if own := batch[rows]:
            names = ["id", "clock", "time", "predicted", "weight"]
            names += ["label", "label_time"] * bool((own.label != NO_CLASS).any())
            names += ["serial", "paired_at"] * (kind == "counted")
            if kind == "waiting" and own.position is not None and own.position.max() >= 0:
                names.append("position")
            columns = {name: getattr(own, name) for name in names if name in own.columns()}
            for field, values in zip(segments, own.segments, strict=False):
                if any(values.values):
                    columns[_SEGMENT + field] = _texts(values)
            yield Owner(model, epoch, kind), columns | _scores(own)  # type: ignore[arg-type]


def store_labels(labels: Labels) -> Iterator[tuple[Owner, Columns]]:
    """An id's labels for different models are written in the order in which they are given."""
    assert labels.scope is not None and labels.id is not None
    is_first = np.ones(len(labels), bool)
    if len(labels.scope.values) > 1:
        is_first = numbered(labels.id) == np.arange(len(labels))
    for scope, rows in labels.scope[is_first].groups():
        own = labels[is_first][rows].columns()
        names = [name for name in ("id", "clock", "time", "weight", "is_used") if name in own]
        columns = {name: own[name] for name in names} | {"label": _texts(own["label"])}
        yield Owner(scope, 0, "label"), columns
    if not is_first.all():
        yield from store_labels(labels[~is_first])


def restore_predictions(
    records: Records, segments: Sequence[str], classes: int, binary: BinaryScore | None
) -> Batch:
    """Their positions are the addresses that they first had."""
    columns, count = _columns(records), len(records.rows)
    position, scores = columns.pop("position", records.addresses), columns.pop("scores", None)
    if (codes := columns.pop("codes", None)) is not None and scores is not None:
        named = codes != NO_CLASS
        starts = np.append(0, named.sum(axis=1).cumsum())
        restored: Array | SparseScores | None = SparseScores(
            classes, starts, codes[named], scores[named]
        )
    else:
        restored = None if scores is None else np.ascontiguousarray(scores.T)
    texts = {name: columns.pop(name) for name in list(columns) if name.startswith(_SEGMENT)}
    columns.setdefault("label", np.full(count, NO_CLASS, np.int16))
    return Batch(
        **columns,
        scores=restored,
        binary=binary if scores is not None and scores.ndim == 1 else None,
        position=np.where(position < 0, records.addresses, position),
        segments=tuple(
            _categorical(texts.get(_SEGMENT + field, np.zeros(count, "S8")))
            for field in segments
            if field != VERSION or _SEGMENT + field in texts
        ),
    )


def restore_labels(records: Records) -> Labels:
    columns = _columns(records)
    return Labels(
        label=_categorical(columns.pop("label")),
        scope=Categorical.constant(records.owner.model, len(records.rows)),
        position=records.addresses - np.iinfo(np.int64).max,  # before any new row
        **columns,  # type: ignore[arg-type]
    )


def _columns(records: Records) -> Columns:
    names = [n for n in records.rows.dtype.names or () if n not in ("checksum", "padding")]
    return {name: records.rows[name].copy() for name in names}


def _scores(batch: Batch) -> Columns:
    if not isinstance(scores := batch.scores, SparseScores):
        return {} if scores is None else {"scores": scores.T}
    width = (int(scores.lengths.max()) // _NAMED_STEP + 1) * _NAMED_STEP
    named = np.arange(width) < scores.lengths[:, None]
    codes, values = np.full(named.shape, NO_CLASS, np.int16), np.zeros(named.shape)
    codes[named], values[named] = scores.codes, scores.values
    return {"codes": codes, "scores": values}


def _texts(column: Categorical) -> Array:
    column = column.compact() if len(column.values) > len(column) else column
    return ids_of(column.values).take(column.codes)


def _categorical(texts: Array) -> Categorical:
    firsts = numbered(padded(texts))
    is_first = firsts == np.arange(len(texts))
    values = [text.decode() or None for text in texts[is_first].tolist()]
    return Categorical((is_first.cumsum() - 1).take(firsts), values)
