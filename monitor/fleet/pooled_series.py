"""One series of a fleet: for each slot of time, the periods of all members as one."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import accumulate

import numpy as np
from msgspec.structs import replace

from monitor.engine.block_records import store_sketch
from monitor.engine.blocks import CompactedBlock
from monitor.engine.class_agreement import MergedClasses, translated
from monitor.engine.earlier_windows import EarlierWindows, end_of_past
from monitor.engine.history import History
from monitor.engine.periods import Resolution, events_a_period
from monitor.engine.view import SeriesKey
from monitor.events.classes import ClassList
from monitor.fleet.archive import Archive, periods_in
from monitor.fleet.contributors import Contributor, without_repeats
from monitor.fleet.validation import MemberSlot
from monitor.store.fleet_tables import POOLED, FleetTables, Slot, outermost
from monitor.units import NO_TIME

Slots = dict[Slot, list[CompactedBlock]]  # oldest first; a list is replaced, and never changed


class PooledSeries:
    def __init__(self, key: SeriesKey, number: int, tables: FleetTables, archive: Archive) -> None:
        self.key, self.number = key, number
        self.slots: Slots = {
            row.slot: periods_in([row]) for row in tables.of_member(number, POOLED)
        }
        self.expired = 0
        self.resolution = Resolution()
        self.latest = latest_of(self.periods)
        self.nbytes = sum(each.nbytes for each in self.periods)
        self._tables, self._archive = tables, archive
        self.earlier: EarlierWindows | None = None  # of the last `frozen` history
        self._outdated: set[Slot] = set()
        self._frozen: tuple[ClassList, History] | None = None

    @property
    def periods(self) -> list[CompactedBlock]:
        return [period for own in self.slots.values() for period in own]

    def history(self, agreement: MergedClasses) -> History:
        history = History(lambda: agreement.classes, agreement.settings.score_type)
        history.periods, history.expired = self.periods, self.expired
        history.resolution = self.resolution
        return history

    def frozen(self, agreement: MergedClasses) -> History:
        """For views. It is the same object until the series changes."""
        if not self._frozen or self._frozen[0] != agreement.classes:
            self._frozen = agreement.classes, (history := self.history(agreement))
            if self.slots and not self.key.segment:
                end = end_of_past(history, history.latest)
                if not self.earlier or self.earlier.end != end:
                    self.earlier = EarlierWindows(end)
        return self._frozen[1]

    def take(self, contributor: Contributor, offered: MemberSlot) -> None:
        periods = [self.resolution.as_one([each]) for each in offered.periods]
        if self._archive.put(self.number, contributor, offered.slot, periods):
            self._outdated.add(offered.slot)
            self.latest = max(self.latest, latest_of(periods))

    def withdraw(self, contributor: Contributor) -> None:
        self._outdated |= self._tables.slots(self.number, contributor.number)
        self._tables.remove(self.number, contributor.number)

    def outdate(self) -> None:
        """Has every slot pooled anew."""
        self._outdated |= self._tables.slots(self.number)

    def coarsen(self) -> None:
        self.resolution = Resolution(self.resolution.coarseness + 1)
        self.outdate()

    def expire(self, horizon: int) -> None:
        if not self.slots or next(iter(self.slots)).end > horizon:
            return
        ended = [slot for slot in self.slots if slot.end <= horizon]
        self._tables.remove(self.number, before=ended[-1].end)
        self.expired += sum(each.events for slot in ended for each in self.slots[slot])
        self._keep({slot: own for slot, own in self.slots.items() if slot.end > horizon})

    def pool(self, agreement: MergedClasses, now: int) -> None:
        """Merges the slots that have changed or aged."""
        if not (outdated := self._outdated):
            return
        # A member whose clock is ahead must not make everyone's periods old.
        every, latest = [*self.slots, *outdated], min(self.latest, now)
        aged = self.resolution.slots_of(np.array([slot.start for slot in every]), latest)
        slots, position = Slots(), self.expired
        for slot, inner in outermost([*every, *map(Slot._make, aged)]).items():
            if (periods := self.slots.get(slot)) is None or not outdated.isdisjoint(inner):
                periods = self._pooled(slot, position, agreement)
                self._tables.put(self.number, POOLED, slot, list(map(store_sketch, periods)))
            if periods:
                slots[slot] = periods
                position += sum(each.events for each in periods)
        self._keep(slots)
        self._outdated = set()
        if self.earlier and min(outdated).start < self.earlier.end:
            self.earlier = None

    def of_member(
        self, contributor: Contributor, starts: tuple[int, int], agreement: MergedClasses
    ) -> list[CompactedBlock]:
        """Its periods in the slots that start in between, numbered as the pooled ones are."""
        rows = self._tables.of_member(self.number, contributor.number, starts)
        return self._translated(contributor, periods_in(rows), agreement)

    def _pooled(self, slot: Slot, position: int, agreement: MergedClasses) -> list[CompactedBlock]:
        shares = {
            contributor: self._translated(contributor, periods, agreement)
            for contributor, periods in self._archive.within(self.number, slot, self.resolution)
        }
        events = {each: sum(p.events for p in own) for each, own in shares.items() if own}
        counted = without_repeats(events)
        # Of periods with one time, as in a burst, each member's first ones come first.
        placed = [
            ((period.times[0], before), period)
            for each in counted
            for before, period in zip(
                accumulate((p.events for p in shares[each]), initial=0), shares[each], strict=False
            )
        ]
        placed.sort(key=lambda pair: pair[0])
        most = events_a_period(slot.length, position + sum(map(events.__getitem__, counted)))
        return self.resolution.in_runs([period for _, period in placed], most)

    def _translated(
        self, contributor: Contributor, periods: list[CompactedBlock], agreement: MergedClasses
    ) -> list[CompactedBlock]:
        kind = contributor.models.get(self.key.model)
        if kind is None or (codes := agreement.codes.get(kind)) is None:
            return []
        return [replace(p, sketch=translated(p.sketch, codes, agreement.classes)) for p in periods]

    def _keep(self, slots: Slots) -> None:
        self.slots, self._frozen = slots, None
        self.nbytes = sum(each.nbytes for each in self.periods)


def latest_of(periods: Iterable[CompactedBlock]) -> int:
    return max((each.times[1] for each in periods), default=NO_TIME)


def relabelled(before: Sequence[CompactedBlock], after: Sequence[CompactedBlock]) -> int:
    """At least so many events have left their cell of the confusion matrix."""
    cells = Counter[int]()
    for sign, periods in ((1, before), (-1, after if before else ())):
        for sketch in (each.sketch for each in periods):
            counts = (sign * sketch.sums[0]).astype(int).tolist()
            cells.update(dict(zip(sketch.cells.tolist(), counts, strict=True)))
    return (+cells).total()
