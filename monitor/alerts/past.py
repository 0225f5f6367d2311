"""What the alerts need of a series' history.

Events are in order of time, and a position is the number of events before a place in that order.
"""

from typing import Protocol

import numpy as np
from msgspec import Struct

from monitor.arrays import Array, Bools, Ints, run_starts
from monitor.stats.binned import BinnedCounts, Edges
from monitor.units import DAY, NO_TIME

_SLACK = 2**0.5  # how far a window's size may be from what was asked, as a factor


class Timeline(Struct, frozen=True):
    """Consecutive rows of a history. A window is a run of them."""

    positions: Ints  # at which each row starts, and then the one at which the last ends
    first: Ints  # the time of each row's first event
    last: Ints
    counts: BinnedCounts

    def starts(self, stops: Ints, size: int) -> tuple[Ints, Bools]:
        """The first rows of the windows of about `size` events that end before the rows `stops`,
        and which of those windows exist."""
        ends = self.positions[stops]
        later = np.minimum(self.positions.searchsorted(ends - size), stops - 1)
        earlier = (later - 1).clip(0)
        shorter, longer = ends - self.positions[later], ends - self.positions[earlier]
        starts = np.where(shorter * longer.astype(float) < size**2, earlier, later)
        sizes = ends - self.positions[starts]
        return starts, (sizes * _SLACK > size) & (sizes <= size * _SLACK)

    def stops(self, stride: int) -> Ints:
        """The ends of the rows in which the position passes a multiple of `stride`."""
        return np.flatnonzero(np.diff(self.positions // stride)) + 1

    def days(self) -> float | None:
        """How long events have been coming, without long pauses. None if they have no times."""
        timed = self.first != NO_TIME
        if not timed.any():
            return None
        gaps = np.diff(self.last[timed], prepend=self.first[timed][0]).clip(0)
        return float(gaps.clip(max=max(DAY, 8 * np.quantile(gaps, 0.75))).sum() / DAY)

    def effective_days(self, stop: int) -> float:
        """Kish's (1965) count of the days of the rows before `stop`: sum(n)^2 / sum(n^2)."""
        days = run_starts(self.first[:stop] // DAY)
        events = np.diff(self.positions[np.append(days, stop)]).astype(float)
        return float(events.sum() ** 2 / (events**2).sum())

    def only(self, rows: Array) -> "Timeline":
        """With the gaps closed."""
        positions = np.append(0, np.diff(self.positions)[rows].cumsum())
        return Timeline(positions, self.first[rows], self.last[rows], self.counts[rows])


class Past(Protocol):
    @property
    def end(self) -> int:
        """The position after the latest event."""

    def timeline(
        self, start: int, stop: int, row_size: int, usual: Edges | None = None
    ) -> Timeline:
        """Events that are still kept singly are cut into rows at the multiples of `row_size`.
        A period is one row, whatever its size. The classes of the `usual` bins are ranked, or else
        the commonest."""
