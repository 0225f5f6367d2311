"""The data folders whose periods a fleet holds, and which of them hold the same events."""

from collections.abc import Iterable, Mapping

from msgspec import Struct, field

from monitor.engine.blocks import Range
from monitor.engine.class_agreement import ModelClasses
from monitor.fleet.deduplication import Partition
from monitor.fleet.wire import HistoryRecord, SummaryRecord


class Contributor(Struct, eq=False):
    number: int
    identity: str
    started: int  # its earliest run that the fleet has met
    name: str | None = None  # of the member that it is, until that leaves the fleet
    run: str | None = None  # whose changes are stored up to `serial`
    serial: int = 0
    wanted: str = ""  # what the fleet kept of those
    is_whole: bool = False  # whether all of its past has arrived once
    times: Range | None = None  # of its earliest and its latest event
    partitions: frozenset[Partition] = frozenset()
    models: dict[str, ModelClasses] = field(default_factory=dict)  # as its periods number them
    threshold_changed: dict[str, int] = field(default_factory=dict)
    is_timed: bool | None = None  # whether its events have times of their own, once that is known

    def is_next(self, summary: SummaryRecord, changes: HistoryRecord) -> bool:
        """Whether these changes are new, and leave no gap after those that are stored."""
        if summary.run != self.run:
            return changes.after == 0
        return changes.after <= self.serial < changes.through

    def cover(self, times: Iterable[int]) -> None:
        if every := [*times, *(self.times or ())]:
            self.times = min(every), max(every)


def continues(before: ModelClasses, now: ModelClasses) -> bool:
    """Whether earlier periods mean the same with today's classes. Not after `forget`."""
    return (
        before.score_type == now.score_type
        and (not before.binary or (now.binary and before.positive == now.positive))
        and len(before.classes) <= len(now.classes)
        and all(
            a == b or a in before.assumed for a, b in zip(before.classes, now.classes, strict=False)
        )
    )


def without_repeats(events: Mapping[Contributor, int]) -> list[Contributor]:
    """Of those with so many events in one slot, some that read no Kafka partition in common.

    A partition's new owner reads again what Kafka retains. Where that begins, the former owner has
    more of a slot; where the former owner stopped, the new one has. So the fuller side counts.
    """

    def first_come(order: Iterable[Contributor]) -> list[Contributor]:
        chosen, taken = [], set[Partition]()
        for each in order:
            if taken.isdisjoint(each.partitions):
                chosen.append(each)
                taken |= each.partitions
        return chosen

    by_age = sorted(events, key=_seniority)
    sides = first_come(reversed(by_age)), first_come(by_age)
    return sorted(max(sides, key=lambda side: sum(map(events.__getitem__, side))), key=_seniority)


def is_superseded(absent: Contributor, present: Contributor) -> bool:
    """Whether `present` may have counted the events of `absent` at other times: one that has no
    time of its own gets that of its reading, so slots cannot tell that it has come twice."""
    if absent.partitions.isdisjoint(present.partitions) or not (absent.times and present.times):
        return False
    return {absent.is_timed, present.is_timed} - {None} == {False}


def _seniority(contributor: Contributor) -> tuple[int, int]:
    return contributor.started, contributor.number
