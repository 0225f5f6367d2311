"""A fleet's history and its alerts. Each round is one transaction."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence

from msgspec import Struct, convert, to_builtins
from msgspec.structs import replace

from monitor.engine.blocks import WindowSlice
from monitor.engine.class_agreement import MergedClasses, ModelClasses
from monitor.engine.core import origin_of
from monitor.engine.earlier_windows import EarlierWindows
from monitor.engine.history import History
from monitor.engine.periods import COARSEST
from monitor.engine.versions import Marks
from monitor.engine.view import SeriesKey
from monitor.engine.watch import Alerts
from monitor.events.classes import ClassList
from monitor.events.reference import References
from monitor.fleet.absences import Absences
from monitor.fleet.archive import Archive
from monitor.fleet.contributors import Contributor
from monitor.fleet.deduplication import Membership
from monitor.fleet.members import Member
from monitor.fleet.pooled_model import Numbering, PooledModel
from monitor.fleet.pooled_records import restore_pooled, store_pooled
from monitor.fleet.pooled_series import PooledSeries
from monitor.fleet.pooled_watch import PooledWatch
from monitor.fleet.validation import MemberSummary
from monitor.fleet.wire import HistoryRequest
from monitor.settings import Settings
from monitor.stats.alert_status import AlertEvent, AlertStatus
from monitor.store.fleet_records import StoredContributor, StoredPooledModel, StoredPooledSeries
from monitor.store.fleet_tables import FleetTables
from monitor.units import KIB, NO_TIME

_SEGMENTS_SOONER = 16  # times; their histories are coarsened before their models'
_LEAST_COARSENED = 16 * KIB


class SeriesPast(Struct, frozen=True, eq=False):
    """What views and statuses show of a pooled series. It is replaced when that changes."""

    classes: ClassList
    history: History
    earlier: EarlierWindows | None
    reference: WindowSlice | None = None
    status: AlertStatus | None = None
    waits_for: Sequence[str] = ()  # the members without which its newest events are not watched


class FleetHistory:
    """After an exception it no longer agrees with the store, and must be made anew."""

    def __init__(self, settings: Settings, references: References, tables: FleetTables) -> None:
        self.pasts: dict[SeriesKey, SeriesPast] = {}
        self.announced: list[AlertEvent] = []
        self._settings, self._references, self._tables = settings, references, tables
        self.alerts = Alerts(settings.but(segments=()), self.announced.append, self._values)
        self._absences = Absences(settings)
        stored = tables.state()
        contributors = [each for each in stored if isinstance(each, StoredContributor)]
        every = {"": settings, **settings.models}
        segments = [name for name, own in every.items() if own.alert.enabled and own.alert.segments]
        self._wants_segments, wanted = bool(segments), json.dumps([settings.history.keep, segments])
        self._archive = Archive(tables, contributors, wanted, self._withdraw)
        self._models: dict[str, PooledModel] = {}
        self._series: dict[SeriesKey, PooledSeries] = {}
        self._watches: dict[SeriesKey, PooledWatch] = {}
        self._agreed: dict[str, tuple[object, MergedClasses]] = {}
        for record in stored:
            if isinstance(record, StoredPooledModel):
                self._models[record.name] = convert(to_builtins(record), PooledModel)
            elif isinstance(record, StoredPooledSeries):
                key = SeriesKey(record.model, tuple(record.segment))
                series = self._add(key, record.number)
                restore_pooled(series, self._watches.get(key), self._origin(key), record)

    @property
    def models(self) -> set[str]:
        return {key.model for key in self._series}

    @property
    def began(self) -> dict[str, dict[str, int]]:
        """When each version did, by model."""
        return {name: self._models[name].began for name in self.models & self._models.keys()}

    @property
    def nbytes(self) -> int:
        return sum(each.nbytes for each in self._series.values())

    def wanted(self, member: Member, size: int) -> HistoryRequest:
        own = self._archive.find(member.name, member.summary)
        place = (own.run, own.serial) if own and own.run else ("", 0)
        return HistoryRequest(size, *place, self._wants_segments)

    def agreement(
        self, model: str, present: Mapping[ModelClasses, int], offered: Sequence[ModelClasses]
    ) -> MergedClasses:
        """The classes of the members that answer, and of every period that is stored or offered."""
        own = self._models.get(model) or PooledModel(model)
        votes = own.votes(present, [*offered, *self._archive.kinds().get(model, ())])
        question = list(votes.items()), own.numbering
        if self._agreed.get(model, (None,))[0] != question:
            self._agreed[model] = question, own.agreement(votes, self._settings.limits.classes)
        return self._agreed[model][1]

    def update(
        self,
        memberships: Sequence[Membership],
        agreements: Mapping[str, MergedClasses],
        seen: Mapping[SeriesKey, int],
        versions: Mapping[str, Marks],
        now: int,
        is_disk_full: bool,
    ) -> None:
        horizon = now - (self._settings.history.keep or 0)
        for membership in memberships:
            if summary := membership.fresh:
                self._take(membership.member.name, summary, horizon)
        listed = self._archive.listed(memberships)
        self._archive.remove_void([own for own in listed if listed[own].fresh], horizon)
        listed = {own: membership for own, membership in listed.items() if own.name}
        self._absences.update(listed, now)
        self._prepare(agreements, listed, versions)
        ahead = now + self._settings.limits.ahead
        for key, series in self._series.items():
            series.expire(horizon)
            series.pool(agreements[key.model], ahead)
        while largest := self._largest(is_disk_full):
            largest.coarsen()
            largest.pool(agreements[largest.key.model], ahead)
            is_disk_full = False  # until the next round has measured it
        for key, series in list(self._series.items()):
            if self._is_over(series, key in seen, now):
                self._drop(series)
            else:
                self._advance(series, agreements[key.model], seen.get(key, 0))
        self._archive.save()

    def reset(self, model: str | None) -> list[str]:
        """Returns the models that were being watched."""
        chosen = {
            k: own for k, own in self._watches.items() if own.watch and model in (None, k.model)
        }
        for key, own in chosen.items():
            own.reset()
            self._save(self._series[key])
        return sorted({key.model for key in chosen})

    def _take(self, name: str, summary: MemberSummary, horizon: int) -> None:
        own = self._archive.admit(name, summary)
        if own is None or summary.record.history is None:
            return
        for offered in summary.slots:
            if offered.slot.end > horizon and (series := self._series_of(offered.series)):
                series.take(own, offered)
        for model, time in summary.record.history.threshold_changed.items():
            if own.threshold_changed.get(model) != time:
                own.threshold_changed[model] = time
                self._forget_predictions(model, time)

    def _prepare(
        self,
        agreements: Mapping[str, MergedClasses],
        listed: Mapping[Contributor, Membership],
        versions: Mapping[str, Marks],
    ) -> None:
        """Has the series and their watches follow what has changed about their models."""
        fields = tuple(sorted({field for key in self._series for field, _ in key.segment}))
        if fields != self.alerts.settings.segments:
            self.alerts = replace(self.alerts, settings=self._settings.but(segments=fields))
        renumbered = set()
        for name in self.models:
            model = self._models.setdefault(name, PooledModel(name))
            before, kinds = replace(model), self._archive.kinds().get(name, ())
            model.numbering = Numbering.of(agreements[name], kinds)
            if before.numbering and not model.numbering.extends(before.numbering):
                renumbered.add(name)
            thresholds = {c.number: c.models[name].threshold for c in listed if name in c.models}
            if model.note_thresholds(thresholds):
                self._forget_predictions(name, None)
            model.began = {version: mark.began for version, mark in versions.get(name, {}).items()}
            if model != before:
                self._tables.put_state(
                    f"model {name}", convert(to_builtins(model), StoredPooledModel)
                )
        for key, series in self._series.items():
            if key.model in renumbered:
                series.outdate()
            if watch := self._watches.get(key):
                watch.versions.marks = {} if key.segment else dict(versions.get(key.model, {}))
                watch.prepare(agreements[key.model], self.alerts, key.model in renumbered)

    def _advance(self, series: PooledSeries, agreement: MergedClasses, seen: int) -> None:
        before, own = self.pasts.get(series.key), self._watches.get(series.key)
        past = SeriesPast(agreement.classes, series.frozen(agreement), series.earlier)
        if (
            before
            and before.history is past.history
            and not (own and (own.is_due or before.waits_for or not before.status))
        ):
            return
        if own and own.watch:
            wait = self._absences.wait(series, own, agreement)
            own.advance(wait.until, seen)
            past = replace(
                past,
                reference=own.watch.usual_events,
                # On its way through a past that is still arriving, it says nothing of today.
                status=None if self._absences.is_arriving(own.until) else own.watch.status(),
                waits_for=wait.members if wait.until < series.latest else (),
            )
        self.pasts[series.key] = past
        self._save(series)

    def _is_over(self, series: PooledSeries, has_members: bool, now: int) -> bool:
        if not series.key.segment:
            return not (has_members or series.slots or self._tables.slots(series.number))
        is_idle = not has_members and series.latest < now - self._settings.segment_idle
        return is_idle or series.key not in self._watches

    def _largest(self, is_disk_full: bool) -> PooledSeries | None:
        """The series to coarsen next, if the histories take too much."""
        if not is_disk_full and self.nbytes <= self._settings.fleet.history_memory:
            return None
        return max(
            (
                each
                for each in self._series.values()
                if each.resolution.coarseness < COARSEST and each.nbytes > _LEAST_COARSENED
            ),
            key=lambda each: each.nbytes * (_SEGMENTS_SOONER if each.key.segment else 1),
            default=None,
        )

    def _series_of(self, key: SeriesKey) -> PooledSeries | None:
        """None for a segment that is not watched, and past the limits."""
        if key not in self._series:
            limits = self._settings.limits
            if key.segment:
                alike = (k for k in self._series if k.segment and k.model == key.model)
                values = Counter(k.segment[0][0] for k in alike)[key.segment[0][0]]
                if not self.alerts.watches(key) or values > limits.segment_values:
                    return None
            elif len(self.models - {key.model}) >= limits.models:
                return None
            self._add(key, max((each.number for each in self._series.values()), default=0) + 1)
        return self._series[key]

    def _add(self, key: SeriesKey, number: int) -> PooledSeries:
        series = self._series[key] = PooledSeries(key, number, self._tables, self._archive)
        if self.alerts.watches(key):
            file = None if key.segment else self._references(key.model)
            self._watches[key] = PooledWatch(series, file)
        return series

    def _drop(self, series: PooledSeries) -> None:
        self._tables.remove(series.number)
        self._absences.forget(series.key)
        self._tables.put_state(_name(series.key), None)
        for held in (self._series, self._watches, self.pasts):
            held.pop(series.key, None)

    def _withdraw(self, contributor: Contributor, model: str | None) -> None:
        for key, series in self._series.items():
            if model in (None, key.model):
                series.withdraw(contributor)

    def _forget_predictions(self, model: str, time: int | None) -> None:
        """Those up to that time; or all so far."""
        for key, watch in self._watches.items():
            if key.model == model:
                until = self._series[key].latest if time is None else time
                watch.threshold_changed = max(until, watch.threshold_changed or NO_TIME)

    def _values(self, model: str) -> int:
        return sum(key.model == model and bool(key.segment) for key in self._watches)

    def _origin(self, key: SeriesKey) -> str | None:
        return origin_of(key, self._settings, self._references)

    def _save(self, series: PooledSeries) -> None:
        record = store_pooled(series, self._watches.get(series.key), self._origin(series.key))
        self._tables.put_state(_name(series.key), record)


def _name(key: SeriesKey) -> str:
    return f"series {json.dumps(key)}"
