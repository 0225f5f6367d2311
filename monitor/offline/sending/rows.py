"""Rows on their way to a sidecar: read, but with classes still as names."""

from collections.abc import Sequence
from hashlib import blake2b
from itertools import pairwise
from typing import Any, Self

import numpy as np

from monitor.arrays import Array, Bools, Floats, Ints
from monitor.events.batch import Rows
from monitor.events.categorical import Categorical
from monitor.ids import hashed, is_given
from monitor.offline.sending.wire import ROLE, UNOBSERVABLE
from monitor.stats.sparse import SparseScores
from monitor.units import NO_TIME


class Outgoing(Rows, frozen=True, kw_only=True):
    """Of any models. Positions are even, so that a label fits right behind a row."""

    label: Categorical
    prediction: Categorical
    score: Floats
    scores: SparseScores | None  # the codes are places in one list of names
    listed: Ints  # how many scores came as a list, or 0
    unobservable: Bools
    is_label: Bools  # that came apart
    joins: Bools  # whether it has an id to be joined by
    line: Ints
    lane: Ints  # the count that it goes towards: see `Shipment`

    @classmethod
    def _join(cls, name: str, parts: Sequence[Self]) -> Any:
        if name != "scores":
            return super()._join(name, parts)
        scored = [part.scores for part in parts if part.scores is not None]
        lengths = [np.zeros(len(p), int) if p.scores is None else p.scores.lengths for p in parts]
        return SparseScores(
            max(each.classes for each in scored),
            np.append(0, np.concatenate(lengths).cumsum()),
            np.concatenate([each.codes for each in scored]),
            np.concatenate([each.values for each in scored]),
        )


def fingerprints(rows: Outgoing, names: Sequence[str]) -> Array:
    """64 bits a row, alike in every release, and whatever form of file or chunk the row was in.

    Segments have no part, since which are read depends on the sidecar's settings.
    """
    assert rows.id is not None
    result = hashed(rows.id)
    for part in (
        rows.label.apply(_of_text, np.uint64),
        rows.prediction.apply(_of_text, np.uint64),
        score_prints(rows, names),
        (np.ones(len(rows)) if rows.weight is None else rows.weight).view(np.uint64),
        rows.times().view(np.uint64),
    ):
        result = _mixed(result + part)
    return result


def score_prints(rows: Outgoing, names: Sequence[str]) -> Array:
    by_class = np.zeros(len(rows), np.uint64)
    if (scores := rows.scores) is not None:
        of_names = Categorical(scores.codes, names).compact().apply(_of_text, np.uint64)
        entries = _mixed(of_names + scores.values.view(np.uint64))
        by_class = np.diff(np.append(np.uint64(0), entries.cumsum()).take(scores.starts))
    return by_class + np.where(np.isnan(rows.score), -np.inf, rows.score).view(np.uint64)


def wire_columns(
    rows: Outgoing, models: Categorical, names: Sequence[str], segment_fields: Sequence[str]
) -> dict[str, list[Any]]:
    """Without those that no row has a value in."""
    assert rows.id is not None
    texts = {ROLE + "model": models, ROLE + "label": rows.label}
    texts |= {ROLE + "prediction": rows.prediction}
    texts |= zip(segment_fields, rows.segments, strict=True)
    columns = {name: own.tolist() for name, own in texts.items() if own.present().any()}
    if is_given(rows.id).any():
        columns[ROLE + "id"] = list(map(bytes.decode, rows.id.tolist()))
    if not np.isnan(rows.score).all():
        columns[ROLE + "score"] = rows.score.tolist()
    if rows.scores is not None and rows.scores.size:
        columns[ROLE + "scores"] = _by_class(rows.scores, rows.listed, names)
    if (timed := (times := rows.times()) != NO_TIME).any():
        own = times if timed.all() else np.where(timed, times.astype(object), np.array(None))
        columns[ROLE + "time"] = own.tolist()
    if rows.weight is not None:
        columns[ROLE + "weight"] = rows.weight.tolist()
    if rows.unobservable.any():
        columns[UNOBSERVABLE] = rows.unobservable.tolist()
    return columns


def _by_class(scores: SparseScores, listed: Ints, names: Sequence[str]) -> list[Any]:
    """A list's entries are in the order of its places."""
    keys, values = Categorical(scores.codes, names).tolist(), scores.values.tolist()
    return [
        values[a:b] if is_list else dict(zip(keys[a:b], values[a:b], strict=True)) or None
        for (a, b), is_list in zip(pairwise(scores.starts.tolist()), listed.tolist(), strict=True)
    ]


def _of_text(text: str | None) -> int:
    return 0 if text is None else int.from_bytes(blake2b(text.encode(), digest_size=8).digest())


def _mixed(words: Array) -> Array:
    """The finaliser of SplitMix64 (Steele, Lea and Flood, 2014)."""
    words = (words ^ words >> 30) * np.uint64(0xBF58476D1CE4E5B9)
    words = (words ^ words >> 27) * np.uint64(0x94D049BB133111EB)
    return np.asarray(words ^ words >> 31)
