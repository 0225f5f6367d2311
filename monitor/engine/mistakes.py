"""A model's most confident wrong predictions, for windows of any length.

An event is kept until `most` newer ones were wrong with more confidence, since no trailing window
can then have it among its first `most`. That is the k-skyband of Mouratidis, Bakiras and Papadias
(2006), of about most * ln(mistakes / most) events.
"""

from collections.abc import Sequence
from copy import copy

import numpy as np

from monitor.arrays import Bools, Floats, Ints, ascends, is_among
from monitor.engine.buffer import EventBuffer
from monitor.events.batch import NO_CLASS, Batch, Rows
from monitor.events.classes import ClassList
from monitor.settings.spans import Span
from monitor.stats.mistake import Mistake
from monitor.stats.sparse import SparseScores
from monitor.units import MIB, NO_TIME, format_time

# Times `most`: those kept of events that no window holds singly. Only a confidence that keeps
# falling has more.
_LIMIT = 30
_LOOSE = 64  # parts, or new batches
_NEW_BYTES = MIB // 2


class Wrong(Rows, frozen=True, kw_only=True):
    """`position` is the number of the model's events before each."""

    label: Ints
    predicted: Ints
    score: Floats
    confidence: Floats  # how far the scores favour the prediction; -inf without any
    serial: Ints | None = None


class Mistakes:
    """`fields` are those of the events' segments, and `cut` is the threshold of a binary score."""

    def __init__(self, most: int, fields: Sequence[str], cut: float | None) -> None:
        self.parts: list[Wrong] = []  # in the order in which they came
        self._most, self._fields, self._cut = most, fields, cut
        # The newest events are searched together, since a search costs as much as thousands do.
        self._new: list[Batch] = []
        self._new_bytes = self._seen = 0
        self._positive: int | None = None
        self._room = 2 * _LIMIT * most  # until the next thinning

    @property
    def nbytes(self) -> int:
        return self._new_bytes + sum(part.nbytes for part in self.parts)

    def frozen(self) -> "Mistakes":
        """A copy that stays as it is, to be read in any thread."""
        frozen = copy(self)
        frozen.parts, frozen._new = self.parts[:], self._new[:]
        return frozen

    def listed(
        self, model: str, window: Span, end: int | None, seen: int, classes: ClassList
    ) -> list[Mistake]:
        """The most confident first, and of equals the newest."""
        (searched := self.frozen())._search()
        if not searched.parts:
            return []
        wrong = Wrong.concat(searched.parts)
        assert wrong.position is not None
        is_inside = wrong.position >= seen - (window.events or seen + 1)
        if window.duration and end is not None:
            is_inside = (wrong.times() >= end - window.duration) & (wrong.times() < end)
        order = np.lexsort([wrong.position, wrong.confidence])[::-1]
        wrong = wrong[order[is_inside[order]][: self._most]]
        segments = dict(zip(self._fields, wrong.segments, strict=False))
        return [
            {
                "model": model,
                "window": window.name,
                "id": None if wrong.id is None else wrong.id[row].decode() or None,
                "time": None if time == NO_TIME else format_time(time),
                "label": classes.names[wrong.label[row]],
                "prediction": classes.names[wrong.predicted[row]],
                "score": None if np.isnan(score := float(wrong.score[row])) else score,
                "segments": {field: values.at(row) for field, values in segments.items()},
            }
            for row, time in enumerate(wrong.times().tolist())
        ]

    def add(
        self, events: Batch, classes: ClassList, seen: int, buffer: EventBuffer | None = None
    ) -> None:
        """With these, the model has had `seen` events. Without its `buffer`, none is thinned."""
        self._new.append(events.but(position=None, clock=None, retracts=None))
        self._new_bytes, self._seen = self._new_bytes + events.nbytes, seen
        self._positive = classes.positive
        if self._new_bytes > _NEW_BYTES or len(self._new) > _LOOSE:
            self._search()
            if buffer:
                self._tidy(buffer)

    def insert(self, events: Batch, places: Ints, classes: ClassList, buffer: EventBuffer) -> None:
        """As `EventBuffer.insert`."""
        self._search()
        self._positive = classes.positive
        for number, part in enumerate(self.parts):
            assert part.position is not None
            moved = part.position + places.searchsorted(part.position, "right")
            self.parts[number] = part.but(position=moved)
        if len(rows := np.flatnonzero(is_wrong(events))):
            self._keep(events, rows, places[rows] + rows)
        self._tidy(buffer)

    def correct(self, corrections: Batch, classes: ClassList, buffer: EventBuffer) -> None:
        """An event that was right with its old label may be wrong now, and the other way round."""
        assert corrections.serial is not None
        self._search()
        self._positive = classes.positive
        serials, lasts = np.unique(corrections.serial[::-1], return_index=True)
        parts = (p if p.serial is None else p[~is_among(p.serial, serials)] for p in self.parts)
        self.parts = list(filter(len, parts))
        rows = len(corrections) - 1 - lasts
        if len(rows := rows[is_wrong(corrections)[rows]]):
            self._keep(corrections, rows, buffer.positions(corrections.serial[rows]))
        self._tidy(buffer)

    def prune(self, buffer: EventBuffer) -> None:
        """Drops those that no window of the buffer can show any more."""
        self._search()
        if self.parts:
            wrong = Wrong.concat(self.parts)
            assert wrong.position is not None
            wrong = self._best(wrong[buffer.may_hold(wrong.position, wrong.times())], buffer)
            self.parts = [wrong] if len(wrong) else []

    def _search(self) -> None:
        if self._new:
            events, self._new, self._new_bytes = Batch.concat(self._new), [], 0
            if len(rows := np.flatnonzero(is_wrong(events))):
                self._keep(events, rows, self._seen - len(events) + rows)

    def _keep(self, events: Batch, rows: Ints, positions: Ints) -> None:
        score, confidence = _scores(events, rows, self._positive, self._cut)
        kept = _skyband(confidence, self._most, positions, events.times()[rows])
        own = events.but(scores=None, weight=None, position=None, clock=None)[rows[kept]]
        self.parts.append(
            Wrong(
                label=own.label,
                predicted=own.predicted,
                score=score[kept],
                confidence=confidence[kept],
                time=own.time,
                id=own.id,
                segments=tuple(each.compact() for each in own.segments),
                serial=own.serial,
                position=positions[kept],
            )
        )

    def _tidy(self, buffer: EventBuffer) -> None:
        if len(self.parts) > _LOOSE or sum(map(len, self.parts)) > self._room:
            self.parts = [self._best(Wrong.concat(self.parts), buffer)]

    def _best(self, wrong: Wrong, buffer: EventBuffer) -> Wrong:
        assert wrong.position is not None
        kept = wrong[_skyband(wrong.confidence, self._most, wrong.position, wrong.times())]
        if len(kept) > _LIMIT * self._most:
            kept = self._thinned(kept, buffer)
        self._room = 2 * max(len(kept), _LIMIT * self._most)
        return kept.but(segments=tuple(e.compact() for e in kept.segments)) if kept else kept

    def _thinned(self, wrong: Wrong, buffer: EventBuffer) -> Wrong:
        """Windows within the memory limit lose none, and the others keep the most confident."""
        assert wrong.position is not None
        is_kept = buffer.may_hold(wrong.position, wrong.times())
        if buffer.compacted:
            is_kept &= wrong.position >= buffer.seen - sum(map(len, buffer.blocks))
        is_kept[np.lexsort([wrong.position, wrong.confidence])[-self._most :]] = True
        rest = np.flatnonzero(~is_kept)
        is_kept[rest[:: len(rest) // (_LIMIT * self._most) + 1]] = True
        return wrong[is_kept]


def is_wrong(events: Batch) -> Bools:
    wrong = (events.label != events.predicted) & (events.predicted != NO_CLASS)
    return np.asarray(wrong if events.weight is None else wrong & (events.weight > 0))


def _scores(
    events: Batch, rows: Ints, positive: int | None, cut: float | None
) -> tuple[Floats, Floats]:
    """What is shown of these rows, and their confidence: the score of the predicted class."""
    scores, predicted = events.scores, events.predicted[rows]
    if scores is None:
        shown = own = np.full(len(rows), np.nan)
    elif events.binary:
        shown = np.asarray(scores)[rows]
        # A raw score has no other class's, so it counts by its distance from the threshold.
        total = events.binary.total or 2 * (cut or 0)
        own = np.where(predicted == events.binary.positive, shown, total - shown)
    else:
        shown = own = _of_classes(scores, rows, predicted)
        if positive is not None:
            shown = _of_classes(scores, rows, np.full(len(rows), positive))
    return shown, np.fmax(own, -np.inf)


def _of_classes(scores: Floats | SparseScores, rows: Ints, codes: Ints) -> Floats:
    """Each row's score of one class, or NaN."""
    found = np.full(len(rows), np.nan)
    if isinstance(scores, SparseScores):
        own = scores.take(rows)
        events = np.arange(len(rows)).repeat(own.lengths)
        is_it = own.codes == codes[events]
        found[events[is_it]] = own.values[is_it]
    else:
        is_known = codes < len(scores)
        found[is_known] = scores[codes[is_known], rows[is_known]]
    return found


def _skyband(confidence: Floats, most: int, *orders: Ints) -> Bools:
    """At least the events that fewer than `most` later ones outdo, by any of these orders."""
    if len(confidence) <= most:
        return np.ones(len(confidence), dtype=bool)
    is_kept = np.zeros(len(confidence), dtype=bool)
    unsorted = [order for order in orders if not ascends(order)]
    if len(unsorted) < len(orders):
        is_kept[::-1] = _outdoing(confidence[::-1], most)
    for order in unsorted:
        rows = order.argsort(kind="stable")[::-1]
        is_kept[rows] |= _outdoing(confidence[rows], most)
    return is_kept


def _outdoing(confidence: Floats, most: int) -> Bools:
    """Newest first. Each stretch is held against the best of all the stretches before it."""
    is_kept, best, start = np.ones(len(confidence), dtype=bool), confidence[:most], most
    while start < len(confidence):
        rows = slice(start, start := start + max(most, start // 2))
        is_kept[rows] = passes = confidence[rows] > best.min()
        best = np.partition(np.concatenate([best, confidence[rows][passes]]), -most)[-most:]
    return is_kept
