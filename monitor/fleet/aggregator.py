"""The fleet as one engine."""

import logging
import sqlite3
import threading
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress

from msgspec import Struct, field

from monitor.engine.class_agreement import MergedClasses
from monitor.engine.counters import Counters
from monitor.engine.evaluator import EngineState, Evaluator, LiveResults
from monitor.engine.floors import LiveFloors
from monitor.engine.versions import Marks
from monitor.engine.view import SeriesKey, View
from monitor.events.reference import References
from monitor.fleet.counters import Amounts, MemberCounters, Totals, counters_of
from monitor.fleet.deduplication import (
    Membership,
    Ownership,
    Partition,
    deduplicated,
    partitions_of,
)
from monitor.fleet.history import FleetHistory, SeriesPast
from monitor.fleet.members import Member
from monitor.fleet.merging import Merger, agreed_models, pooled_versions, series_seen, windows_of
from monitor.fleet.statuses import status_of
from monitor.fleet.validation import MemberSummary, Size
from monitor.fleet.wire import HistoryRequest
from monitor.settings import Settings
from monitor.settings.spans import Span
from monitor.stats.alert_status import AlertEvent, AlertStatus
from monitor.stats.selection import selection_of
from monitor.store.database import Database, StoreUnavailable
from monitor.store.fleet_tables import FleetTables
from monitor.units import Clock, wall_clock

log = logging.getLogger(__name__)


class Merge(Struct, frozen=True):
    """The outcome of one round. Nothing in it changes once it is shown."""

    memberships: Sequence[Membership] = ()
    windows: dict[Size, Span] = field(default_factory=dict)
    owners: dict[Partition, int] = field(default_factory=dict)
    views: list[View] = field(default_factory=list)
    counters: Counters = field(default_factory=Counters)
    alerts: list[AlertStatus] = field(default_factory=list)
    pasts: Mapping[SeriesKey, SeriesPast] = field(default_factory=dict)
    retired: frozenset[str] = frozenset()  # the models that no member serves, and some has retired

    @property
    def active_views(self) -> list[View]:
        return [view for view in self.views if view.series.model not in self.retired]


class Aggregator:
    """Safe to share between threads."""

    def __init__(
        self,
        settings: Settings,
        references: References,
        database: Database,
        clock: Clock = wall_clock,
    ) -> None:
        self._chosen, served = settings.windows, settings.for_serving()
        self.settings, self.clock = settings.but(history=served.history), clock
        self.selection = selection_of(settings)
        self.on_alert: list[Callable[[AlertEvent], None]] = []
        self.merge = Merge()
        self.size = 0  # bytes in the store
        self.failure: str | None = None  # why the history could not be stored in the last round
        self._references, self._database, self._usual_windows = references, database, served.windows
        self._merger, self._totals, self._ownership = Merger(settings), Totals(), Ownership()
        floors = LiveFloors(self.settings, self.selection, clock)
        self._evaluator = Evaluator(self._state, self.selection, floors)
        self._lock = threading.RLock()
        self._history = self._stored_history()
        self._is_ahead = False  # of the store

    def wanted(self, member: Member, size: int) -> HistoryRequest:
        """What to ask of a member's history next."""
        return self._history.wanted(member, size)

    def update(self, members: Sequence[Member]) -> None:
        with self._lock:
            self._update(deduplicated(members))

    def reset_reference(self, model: str | None = None) -> list[str]:
        """For one model or all. Returns those that were watched. Raises StoreUnavailable."""
        with self._lock:
            with self._storing() as history:
                models = history.reset(model)
            self.update([each.member for each in self.merge.memberships])
            return models

    def views(self, retired_too: bool = False) -> list[View]:
        return self.merge.views if retired_too else self.merge.active_views

    def read(self, max_age: float = 0.0) -> LiveResults:
        return self._evaluator.read(max_age)

    def _update(self, memberships: list[Membership]) -> None:
        summaries = [membership.summary for membership in memberships if membership.summary]
        owners = self._ownership.count(memberships)
        self._totals.update(
            {each.record.identity: (each.counters, partitions_of(each)) for each in summaries},
            settled=all(count == 1 for count in owners.values()) and _caught_up(memberships),
        )
        counts = self._totals.counts
        models = agreed_models(memberships, self._history.models, self._history.agreement)
        agreements = {name: model.agreement for name, model in models.items()}
        versions = pooled_versions(summaries, self._history.began)
        pasts = self._pasts(memberships, agreements, series_seen(summaries, counts), versions)
        windows = windows_of(memberships, self._chosen) or self.merge.windows
        # The history is served through views, also before any member has answered.
        windows = windows or windows_of([], self._usual_windows if pasts else ())
        views = self._merger.views(memberships, models, windows, counts, pasts, versions)
        counters = counters_of(MemberCounters(counts, _levels(summaries), self._totals.times))
        counters.doubts = {name: own.withheld for name, own in models.items() if own.withheld}
        blind = self.failure and f"The fleet's history cannot be kept: {self.failure}"
        alerts = [
            status_of(key, pasts.get(key), _lacking_history(memberships, key), withheld or blind)
            for key, withheld in {v.series: v.withheld for v in views if not v.version}.items()
            if self._history.alerts.watches(key)
        ]
        self.settings = self.settings.but(windows=tuple(windows.values()))
        retired = frozenset[str]().union(*(each.counters.retired for each in summaries))
        retired -= {model for each in summaries for _, model in each.counters.times}
        alerts = [status for status in alerts if status["model"] not in retired]
        counters = counters.without(retired)
        self.merge = Merge(memberships, windows, owners, views, counters, alerts, pasts, retired)
        announced, self._history.announced[:] = self._history.announced[:], []
        for event in announced:
            for listener in self.on_alert:
                listener(event)

    def _pasts(
        self,
        memberships: Sequence[Membership],
        agreements: Mapping[str, MergedClasses],
        seen: Mapping[SeriesKey, int],
        versions: Mapping[str, Marks],
    ) -> Mapping[SeriesKey, SeriesPast]:
        """The windows go on while the store fails, and the members keep what it has missed."""
        if not self.settings.history.keep:
            return {}
        with suppress(StoreUnavailable):
            with self._storing() as history:
                is_full = self.size > self.settings.limits.state
                history.update(memberships, agreements, seen, versions, self.clock(), is_full)
            return dict(history.pasts)
        return self.merge.pasts

    @contextmanager
    def _storing(self) -> Iterator[FleetHistory]:
        """After a failure, the history is again as the store has it."""
        try:
            with self._database.transaction():
                if self._is_ahead:
                    self._history = self._stored_history()
                self._is_ahead = True
                yield self._history
        except Exception as error:
            if self.failure != str(error):
                is_known = isinstance(error, StoreUnavailable)
                log.error("the store is failing", extra={"why": error}, exc_info=not is_known)
            self.failure = str(error)
            with suppress(sqlite3.Error, ValueError):
                self._history, self._is_ahead = self._stored_history(), False
            raise StoreUnavailable(error) from error
        self.failure, self.size, self._is_ahead = None, self._database.size(), False

    def _stored_history(self) -> FleetHistory:
        return FleetHistory(self.settings, self._references, FleetTables(self._database.connection))

    def _state(self) -> EngineState:
        merge = self.merge
        memory = sum(
            membership.member.summary.size
            for membership in merge.memberships
            if membership.member.summary
        )
        memory += sum(each.nbytes for view in merge.views for each in view.contents.compacted)
        memory += sum(past.history.nbytes for past in merge.pasts.values())
        return EngineState(merge.active_views, merge.counters, merge.alerts, memory, compare=list)


def _lacking_history(memberships: Sequence[Membership], key: SeriesKey) -> list[Membership]:
    return [
        each
        for each in memberships
        if each.summary and each.summary.record.history is None and key in each.summary.seen
    ]


def _caught_up(memberships: Sequence[Membership]) -> bool:
    sources = [
        source
        for membership in memberships
        if membership.summary
        for source in membership.summary.record.sources
    ]
    return all(source.lag == 0 for source in sources if source.topic)


def _levels(summaries: Sequence[MemberSummary]) -> Amounts:
    """Rejected events count only for a model that every member withholds."""
    sound = {m for each in summaries for m in each.record.models if m not in each.withheld}
    levels: Amounts = Counter()
    for summary in summaries:
        for (name, model), amount in summary.counters.levels.items():
            if name.startswith("join.") or (model in summary.withheld) != (model in sound):
                levels[name, model] += amount
    return levels
