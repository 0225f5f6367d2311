"""Single events by which a file is known in another, whatever their order and however few are
shared: its earliest, its latest, and those with the lowest fingerprints, which may lie anywhere."""

from collections.abc import Sequence

import numpy as np

from monitor.arrays import Array
from monitor.ids import is_given
from monitor.offline.sending.rows import Outgoing, score_prints
from monitor.units import NO_TIME

_LOWEST = 8
_COMPARED = 4096  # rows, which show how often scores and times recur
_MOST_CHANCE = 1e-4  # that another event is equal to a landmark


class Landmarks:
    def __init__(self) -> None:
        self._ends: list[tuple[int, int]] = []  # times and fingerprints
        self._lowest: list[int] = []
        self._compared = self._pairs = self._equal_scores = self._equal_times = 0

    def add(self, rows: Outgoing, prints: Array, names: Sequence[str]) -> None:
        if not len(own := np.flatnonzero(~rows.joins & (rows.times() != NO_TIME))):
            return
        times, prints = rows.times().take(own), prints.take(own)
        ends = [(int(times[at]), int(prints[at])) for at in (times.argmin(), times.argmax())]
        self._ends = [min(self._ends + ends), max(self._ends + ends)]
        lowest = np.partition(prints, min(_LOWEST, len(prints) - 1))[:_LOWEST]
        self._lowest = sorted({*self._lowest, *lowest.tolist()})[:_LOWEST]
        if self._compared < _COMPARED:
            some = rows[own[:_COMPARED]]
            self._compared += len(some)
            self._pairs += len(some) * (len(some) - 1) // 2
            self._equal_scores += _equal_pairs(score_prints(some, names))
            has_ids = some.id is not None and is_given(some.id).all()
            self._equal_times += 0 if has_ids else _equal_pairs(some.times())

    def prints(self) -> tuple[int, ...]:
        """There are none where events may be equal by chance. In a like file, one event may have
        a landmark's id, or several its time; the chance is that one of those has its score too."""
        if not self._pairs:
            return ()
        peers = 1 + 2 * self._equal_times / self._compared
        if peers * (self._equal_scores + 1) / self._pairs > _MOST_CHANCE:
            return ()
        return tuple({*(own for _, own in self._ends), *self._lowest})


def _equal_pairs(values: Array) -> int:
    ordered = np.sort(values)
    return int((np.arange(len(ordered)) - ordered.searchsorted(ordered)).sum())
