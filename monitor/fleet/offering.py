"""A sidecar's history as a fleet pulls it: by slot of time, and only what has changed."""

import weakref
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from monitor.arrays import Ints, run_starts
from monitor.engine.blocks import Block, CompactedBlock
from monitor.engine.history import History
from monitor.engine.history_steps import settled
from monitor.engine.periods import events_a_period
from monitor.engine.view import SeriesKey, View
from monitor.fleet import wire
from monitor.stats.sketch import FEWEST_ROWS
from monitor.store.fleet_tables import Slot, outermost
from monitor.store.sketches import pack
from monitor.units import NO_TIME

_A_ROW, _A_PERIOD = 12, 600  # bytes, about
_ODD = 0x2545F4914F6CDD1D


class _Contents(NamedTuple):
    """Equal while a slot holds the same events with the same labels."""

    periods: list[weakref.ref[CompactedBlock]]
    exact: list[tuple[int, int]]  # how many are kept singly, and a checksum of their labels


class _Index(NamedTuple):
    revision: object
    slots: dict[Slot, tuple[_Contents, int]]  # with the serial of its last change


class HistoryOffer:
    """Numbers each change of a slot. A fleet names the last one that it has stored, so any number
    of fleets can pull, and an answer that is lost does no harm. For one thread at a time."""

    def __init__(self, run: str) -> None:
        self._run, self._serial = run, 0
        self._known: dict[SeriesKey, _Index] = {}

    def record(
        self, views: Sequence[View], wanted: wire.HistoryRequest, threshold_changed: dict[str, int]
    ) -> wire.HistoryRecord:
        """The earliest changes that fit, and at least one."""
        every = {view.series: view for view in views if view.history and not view.withheld}
        self._known = {key: index for key, index in self._known.items() if key in every}
        chosen = {
            key: view
            for key, view in every.items()
            if not key.segment or (wanted.segments and view.version is None)
        }
        histories: dict[SeriesKey, History] = {}

        def history_of(key: SeriesKey) -> History:
            if key not in histories and (history := settled(chosen[key]).history):
                histories[key] = history
            return histories[key]

        self._number(
            {
                key: (revision, dict(_slots(history_of(key))))
                for key, view in chosen.items()
                if (revision := (view.revision, view.seen)) != self._known.get(key, (None,))[0]
            }
        )
        after = wanted.serial if wanted.run == self._run else 0
        due = sorted(
            (serial, key, slot)
            for key in chosen
            for slot, (_, serial) in self._known[key].slots.items()
            if serial > after
        )
        records, room = list[wire.SlotRecord](), wanted.size
        for _, key, slot in due:
            periods = _periods(history_of(key), slot, wanted.size // len(chosen[key].classes.names))
            room -= sum(each.sketch.nbytes + _A_PERIOD for each in periods)
            if records and room < 0:
                break
            own = [
                wire.PeriodRecord(each.events, each.times, pack(each.sketch)) for each in periods
            ]
            records.append(wire.SlotRecord(key.model, dict(key.segment), *slot, own))
        unsent = due[len(records) :]
        return wire.HistoryRecord(
            after,
            unsent[0][0] - 1 if unsent else self._serial,
            min((slot.start for *_, slot in unsent), default=None),
            {key.model: list(view.classes.names) for key, view in chosen.items()},
            threshold_changed,
            records,
        )

    def _number(self, changed: dict[SeriesKey, tuple[object, dict[Slot, _Contents]]]) -> None:
        """Oldest first, so that a fleet can watch a long past while it arrives."""
        new = []
        for key, (revision, slots) in changed.items():
            before = self._known[key].slots if key in self._known else {}
            same = {s: before[s] for s, own in slots.items() if s in before and before[s][0] == own}
            self._known[key] = _Index(revision, same)
            new += [(slot, key, own) for slot, own in slots.items() if slot not in same]
        for slot, key, contents in sorted(new, key=lambda each: each[:2]):
            self._serial += 1
            self._known[key].slots[slot] = contents, self._serial


def _slots(history: History) -> Iterator[tuple[Slot, _Contents]]:
    def slots_at(times: Ints) -> Iterator[Slot]:
        return map(Slot._make, history.resolution.slots_of(times, history.latest))

    firsts = np.array([each.times[0] for each in history.periods], np.int64)
    periods, exact, events = defaultdict(list), {}, history.recent.events
    for slot, period in zip(slots_at(firsts), history.periods, strict=True):
        periods[slot].append(weakref.ref(period))
    if len(events) and events.time is not None:
        rows = run_starts(history.resolution.slots(events.time, history.latest)[0])
        # Only an event with a serial can be corrected. Products wrap around.
        keys = (0 * events.time if events.serial is None else events.serial) * _ODD
        sums = np.add.reduceat((keys ^ keys >> 29) * events.label, rows).tolist()
        counts = np.diff(rows, append=len(events)).tolist()
        exact = dict(zip(slots_at(events.time[rows]), zip(counts, sums, strict=True), strict=True))
    # The rest of a slot that has partly expired must not take the place of the whole.
    earliest = history.horizon if history.expired else NO_TIME
    # A history's day takes in its hours one by one, and is offered with all of them at once.
    for slot, inner in outermost([*periods, *exact]).items():
        if slot.start > earliest:
            own = [period for each in inner for period in periods.get(each, ())]
            yield slot, _Contents(own, [exact[each] for each in inner if each in exact])


def _periods(history: History, slot: Slot, room: int) -> list[CompactedBlock]:
    """`room` is the bytes that one class may take."""
    contents, resolution = history.between(slot.start, slot.end), history.resolution
    periods = [each for each in contents.compacted if each.times[0] >= slot.start]
    [(block, rows)] = contents.parts
    events = block.events[rows]
    later = history.between(slot.end, history.latest + 1).events
    most = events_a_period(slot.length, max(history.end - later, contents.events))
    assert events.time is not None
    cuts = [*_cuts(events.time, slot, most), len(events)]
    periods = resolution.in_runs(periods, most)
    periods += [resolution.period_of(Block(events[a:b]), history.sample) for a, b in pairwise(cuts)]
    periods = periods if contents.events > most else [resolution.as_one(periods)]
    most_rows = max(room // (_A_ROW * len(periods)), FEWEST_ROWS)
    if most_rows < resolution.most_rows:
        return [CompactedBlock.merge([each], most_rows) for each in periods]
    return periods


def _cuts(times: Ints, span: Slot, most: int) -> Iterator[int]:
    """Where pieces of at most so many events begin. Spans are halved, so that all members cut at
    the same times; only the events of one instant are cut by their count.

    >>> list(_cuts(np.array([0, 1, 2, 6, 6, 6, 6, 6]), Slot(0, 8), most=3))
    [0, 3, 6]
    """
    first, stop = times.searchsorted([span.start, span.end]).tolist()
    if stop - first <= most or times[first] == times[stop - 1]:
        yield from range(first, stop, most)
    else:
        half = span.length // 2
        yield from _cuts(times, Slot(span.start, half), most)
        yield from _cuts(times, Slot(span.start + half, span.length - half), most)
