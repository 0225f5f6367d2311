"""How far the pooled stream can be watched while members are away or behind.

Members may differ in quality. Without a good one the rest seem to have got worse, and without a
broken one they seem to have recovered. So the alerts wait for members that make such a difference.
"""

import time
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from monitor.alerts.baseline import TOLERATED
from monitor.alerts.metrics import WatchedMetrics
from monitor.arrays import Floats
from monitor.engine.class_agreement import MergedClasses
from monitor.engine.view import SeriesKey
from monitor.fleet.contributors import Contributor
from monitor.fleet.deduplication import Membership
from monitor.fleet.pooled_series import PooledSeries
from monitor.fleet.pooled_watch import PooledWatch
from monitor.settings import Settings
from monitor.stats.binned import BinnedCounts
from monitor.units import DAY, NO_TIME, SECOND

_LOOKED_BACK = 7 * DAY
_SURE = 2.0  # standard errors
_LATE_PULLS = 3


class Wait(NamedTuple):
    until: int  # events are complete up to this time
    members: Sequence[str] = ()  # those that are waited for, if it may be for long


class Absences:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._verdicts: dict[SeriesKey, tuple[object, bool]] = {}

    def update(self, listed: Mapping[Contributor, Membership], now: int) -> None:
        # Up to when newcomers' pasts have arrived; and the events of those only a little behind.
        self._arrived = self._brief = self._limit = now + self._settings.limits.ahead
        self._behind: dict[Contributor, int] = {}  # with the time that each has got to
        self._present = {own: summary for own, each in listed.items() if (summary := each.fresh)}
        read = {partition for own in self._present for partition in own.partitions}
        for own, membership in listed.items():
            changes = membership.fresh and membership.fresh.record.history
            if changes and changes.unsent is not None:
                if own.is_whole and own.times:
                    self._behind[own] = min(own.times[1], changes.unsent - 1)
                else:
                    self._arrived = min(self._arrived, changes.unsent - 1)
            elif own.times and own not in self._present:
                if read.isdisjoint(own.partitions):  # or another member has taken its place
                    self._behind[own] = own.times[1]
            elif own.times and self._lags(membership):
                if own.times[1] < now - self._settings.fleet.keep:
                    self._behind[own] = own.times[1]
                else:
                    self._brief = min(self._brief, own.times[1])
        # With nobody up to date, as when all read a backlog, the slowest sets the pace.
        if self._present.keys() <= self._behind.keys():
            self._brief = min([self._brief, *(self._behind.pop(own) for own in self._present)])

    def is_arriving(self, time: int) -> bool:
        """Whether some member's past has yet to arrive beyond that time."""
        return time <= self._arrived < self._limit

    def forget(self, key: SeriesKey) -> None:
        self._verdicts.pop(key, None)

    def wait(self, series: PooledSeries, watch: PooledWatch, agreement: MergedClasses) -> Wait:
        key, present = series.key, self._present.items()
        states = (summary.alerts[key]["state"] for _, summary in present if key in summary.alerts)
        if not watch.state.episode and "degraded" in states:
            return Wait(self._arrived)  # a member's own fall cannot be due to another's absence
        until = min(self._arrived, self._brief)
        behind = {own: reached for own, reached in self._behind.items() if reached < series.latest}
        behind |= {own: watch.until for own, summary in present if key.model in summary.withheld}
        behind = {own: reached for own, reached in behind.items() if key.model in own.models}
        if not behind:
            return Wait(until)
        episode, since = watch.state.episode, watch.state.since.time
        question = set(behind), episode is None, since, watch.state.looked.position.bit_length()
        if self._verdicts.get(key, (None,))[0] != question:
            end = max(watch.until, min(behind.values()), NO_TIME + _LOOKED_BACK)
            times = episode.onset.time if episode else max(end - _LOOKED_BACK, since), end
            rises = self._rises_without(series, list(behind), times, agreement)
            self._verdicts[key] = question, bool(((rises if episode else -rises) > 1).any())
        if not self._verdicts[key][1]:
            return Wait(until)
        return Wait(min(until, *behind.values()), sorted(str(own.name) for own in behind))

    def _lags(self, membership: Membership) -> bool:
        assert membership.summary and membership.member.heard is not None
        age = (time.monotonic() - membership.member.heard) * SECOND
        is_slow = age > _LATE_PULLS * self._settings.fleet.every
        return is_slow or any(source.lag for source in membership.summary.record.sources)

    def _rises_without(
        self,
        series: PooledSeries,
        absent: Sequence[Contributor],
        times: tuple[int, int],
        agreement: MergedClasses,
    ) -> Floats:
        """Of each watched metric between these times, as a share of what sampling and the
        tolerated part of --alert-drop explain."""
        slots = [slot for slot in series.slots if slot.end > times[0] and slot.start <= times[1]]
        if not slots:
            return np.zeros(0)
        history, starts = series.history(agreement), (slots[0].start, slots[-1].end)
        first = history.expired + history.between(NO_TIME, starts[0]).events
        everyone = history.timeline(
            first, first + history.between(*starts).events, 1
        ).counts.total()
        theirs = [p.sketch for own in absent for p in series.of_member(own, starts, agreement)]
        classes = len(agreement.classes.names)
        rest = everyone.less(BinnedCounts.of_sketches(theirs, classes, everyone.edges).total())
        if rest.events.min() < 0 or not rest.events.any():
            return np.zeros(0)
        metrics = WatchedMetrics(everyone)
        noise = np.sqrt((metrics.cumulants(rest)[0] - metrics.cumulants(everyone)[0]).clip(0))
        explained = TOLERATED * self._settings.of_model(series.key.model).alert.drop + _SURE * noise
        rises = (metrics.values(rest) - metrics.values(everyone)) / explained
        return np.asarray(rises[0, ~metrics.confirming])
