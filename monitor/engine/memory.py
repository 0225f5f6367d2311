"""Keeps all windows and histories together under the memory limit."""

from collections.abc import Callable, Collection
from heapq import heapify, heappop, heappush

from monitor.engine.series import Series, Usage
from monitor.units import KIB

_CHECKS = 32  # how often the total is taken while a limit's worth of events arrives
_SKETCHES, _HISTORIES = 0.5, 0.25  # their shares of the limit
_OTHERS = 0.5  # the most that the rest may take from the windows, which need some room in any case
_SEGMENTS_SOONER = 16  # times
_LEAST_HISTORY = 16 * KIB


class MemoryLimit:
    """The limit covers the events that are kept, evaluating the largest series of them, and what
    cannot be made smaller."""

    def __init__(self, limit: int) -> None:
        self.limit = limit
        self.others: Callable[[], int] = lambda: 0  # bytes that are no series'
        self._added = 0
        self._excess = 0  # what could not be compacted last time

    def note(self, added: int, everything: Collection[Series]) -> None:
        self._added += added
        if self._added * _CHECKS > self.limit:
            self.enforce(everything)

    def enforce(self, everything: Collection[Series]) -> None:
        """Does one small thing at a time, and no more of them than it must."""
        self._added = 0
        # Many series can become worth compacting at once. They take turns, or ingestion stalls.
        allowed = self.limit + max(self._excess - self.limit // _CHECKS // 4, 0)
        usage = {series: series.usage() for series in everything}
        histories = self._coarsen_histories(usage)
        fixed = self.others() + sum(each.fixed for each in usage.values())
        fixed = min(fixed, int(self.limit * _OTHERS))
        while usage:
            compacted = sum(each.compacted for each in usage.values())
            largest = max(usage, key=lambda series: usage[series].exact + usage[series].working)
            total = (
                fixed
                + histories
                + compacted
                + sum(each.exact for each in usage.values())
                + usage[largest].working
            )
            self._excess = max(total - self.limit, 0)
            if total <= allowed:
                return
            finest = max(usage, key=lambda series: usage[series].rows)
            can_compact = usage[largest].worth_compacting
            if usage[finest].rows and compacted > self.limit * (
                _SKETCHES if can_compact else _SKETCHES / 3
            ):
                (changed := finest).coarsen()
            elif can_compact:
                (changed := largest).compact(int(self.limit * _SKETCHES) // len(usage))
            else:
                return
            usage[changed] = changed.usage()

    def _coarsen_histories(self, usage: dict[Series, Usage]) -> int:
        """The largest first, and segments' long before their models'. Returns what all take."""
        total = sum(each.history for each in usage.values())
        everything = list(usage) if total > self.limit * _HISTORIES else []
        largest = [(-_weight(series, usage[series]), at) for at, series in enumerate(everything)]
        heapify(largest)
        while largest and total > self.limit * _HISTORIES:
            at = heappop(largest)[1]
            before = usage[series := everything[at]].history
            if before > _LEAST_HISTORY and series.shrink_history(before * 3 // 4):
                usage[series] = series.usage()
                total += usage[series].history - before
                heappush(largest, (-_weight(series, usage[series]), at))
        return total


def _weight(series: Series, usage: Usage) -> int:
    return usage.history * (_SEGMENTS_SOONER if series.key.segment else 1)
