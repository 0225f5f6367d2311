"""A live model's newest events with the keys of their ids, and the pairs in two such buffers."""

from typing import Self

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from monitor.arrays import Array, Bools, Ints
from monitor.engine.blocks import WindowSlice
from monitor.engine.buffer import EventBuffer, backlog_of
from monitor.engine.matching import LEAST_SHARED, keys_of, labels_agree, match
from monitor.events.batch import NO_CLASS, Batch
from monitor.events.classes import ClassList
from monitor.settings.spans import Span, span

# A correction reaches two models a moment apart. More than this means ids that only look alike.
_MOST_DISAGREEING = 0.05


class PairingBuffer:
    """The key of an event's id stands in its `serial`, by which an event buffer finds it."""

    def __init__(self, most_bytes: int) -> None:
        self.revision = 0
        self._most_bytes = most_bytes
        self._most_events = 0
        self._buffer = EventBuffer([span("all")])

    def add(self, batch: Batch, backlog_until: int | None = None) -> None:
        if batch.id is None and not self._buffer.seen:
            return
        keys = keys_of(batch.id, len(batch))
        keyed = replace(batch, serial=keys, id=None, segments=(), position=None, clock=None)
        corrects = (
            np.zeros(len(batch), bool) if batch.retracts is None else batch.retracts != NO_CLASS
        )
        self.extend(replace(keyed, retracts=None)[~corrects], backlog_until)
        if corrects.any():
            self._buffer.relabel(keyed[corrects])

    def extend(self, events: Batch, backlog_until: int | None = None) -> None:
        self.revision += 1
        if not len(events):
            return
        room = max(self._most_bytes * len(events) // events.nbytes, 1)
        self._most_events = min(room, self._most_events or room)
        backlog, events = backlog_of(events, backlog_until)
        if backlog:
            self._buffer.insert(backlog, self._buffer.places(backlog.times(), self._most_events))
        if events:
            self._buffer.append(events if len(events) <= room else events[np.arange(-room, 0)])
        self._buffer.keep_last(self._most_events)

    def contents(self) -> WindowSlice:
        return self._buffer.contents(span(self._most_events or 1), None)

    @property
    def is_full(self) -> bool:
        return 0 < self._most_events <= self._buffer.seen


def events_of(contents: WindowSlice) -> Batch | None:
    return Batch.concat([b.events[rows] for b, rows in contents.parts]) if contents.events else None


class WindowPairs(Struct, frozen=True):
    """The pairs of one window."""

    a: Ints
    b: Ints
    left_out: tuple[int, int]
    disagreeing: int
    is_paired: bool
    has_oldest: bool  # whether the window reaches back as far as the buffers do


class MatchedEvents(Struct, frozen=True):
    """Oldest first. A pair counts at the later of its two times."""

    a: Batch
    b: Batch
    rows_a: Ints
    rows_b: Ints
    time: Ints
    agree: Bools

    @classmethod
    def of(cls, a: Batch, b: Batch, classes_a: ClassList, classes_b: ClassList) -> Self:
        assert a.serial is not None and b.serial is not None
        rows_a, rows_b = match(a.serial, b.serial)
        time = np.maximum(a.moments()[rows_a], b.moments()[rows_b])
        order = time.argsort(kind="stable")
        rows_a, rows_b = rows_a[order], rows_b[order]
        agree = labels_agree(a.label[rows_a], b.label[rows_b], classes_a, classes_b)
        return cls(a, b, rows_a, rows_b, time[order], agree)

    def within(self, window: Span, end: int | None) -> WindowPairs:
        """Paired if most of either model's own window has a partner: one may shadow only a
        sample of the other's traffic, or lag behind it."""
        inside = _inside(self.time, window, end)
        agree, shares, alone = self.agree[inside], [], []
        for events, rows in ((self.a, self.rows_a), (self.b, self.rows_b)):
            has_partner = np.zeros(len(events), dtype=bool)
            has_partner[rows] = True
            own = has_partner[_inside(events.moments(), window, end)]
            shares.append(own.mean() if len(own) else 0.0)
            alone.append(int(np.count_nonzero(~own)))
        disagreeing = int(np.count_nonzero(~agree))
        is_paired = max(shares) >= LEAST_SHARED and disagreeing < _MOST_DISAGREEING * len(agree)
        return WindowPairs(
            self.rows_a[inside][agree],
            self.rows_b[inside][agree],
            (alone[0], alone[1]),
            disagreeing,
            bool(is_paired),
            len(agree) == len(self.time),
        )


def _inside(time: Ints, window: Span, end: int | None) -> slice | Array:
    if window.duration is None or end is None:
        return slice(-(window.events or 0), None)
    return np.asarray((time >= end - window.duration) & (time < end))
