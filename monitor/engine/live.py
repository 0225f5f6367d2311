"""The engine on a running clock, shared between threads."""

import logging
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

import numpy as np
from msgspec.structs import replace

from monitor.arrays import Ints
from monitor.engine.buffer import is_backlog
from monitor.engine.changes import Changes, changes_by_time, changes_of
from monitor.engine.comparisons import LiveComparisons
from monitor.engine.core import Engine
from monitor.engine.counters import Counters
from monitor.engine.drift import Drift
from monitor.engine.evaluator import EngineState, Evaluator, LiveResults
from monitor.engine.floors import LiveFloors
from monitor.engine.join.doubts import join_doubt, unanswered
from monitor.engine.join.joiner import Joiner
from monitor.engine.join.stopped_labels import complete_until
from monitor.engine.retirement import Retirement
from monitor.engine.view import SeriesKey, View
from monitor.events.batch import NO_CLASS, Batch, versions_of
from monitor.events.description import describe
from monitor.events.parsing import FieldReader
from monitor.events.reference import References
from monitor.events.table import Table
from monitor.events.validation import ValidationResult
from monitor.settings import Settings
from monitor.stats.alert_status import AlertEvent, AlertStatus, DriftStatus
from monitor.units import KIB, MIB, Clock, wall_clock

log = logging.getLogger(__name__)

# Splitting a batch costs by the segment, so segments get their events in bulk, or when read.
_UNSPLIT_BYTES, _A_BATCH = 4 * MIB, 2 * KIB  # of all models; and besides a batch's columns
_A_FLOOD = 1 << 15  # events since the alerts last looked
_MOST_READERS = 256  # of sources, each with what its times have shown


class LiveEngine:
    """Ingestion holds the lock only to append, and evaluation only to take views."""

    def __init__(
        self, settings: Settings, references: References, clock: Clock = wall_clock
    ) -> None:
        self.settings = settings.for_serving()
        self.clock = clock
        self.engine = Engine(self.settings, references, self._announce, is_live=True)
        self.joiner = Joiner(self.settings, self.engine.validator.classes)
        self.comparisons = LiveComparisons(self.settings, self.engine.validator.classes)
        self.drift = Drift(self.settings, self.engine.validator.classes)
        self.counters = Counters()
        self.lock = threading.RLock()
        # Seconds, if someone calls `watch` that often. Readers of a flood then leave it to them.
        self.watched_every = 0.0
        self.is_stopping = False  # so its grace is not spent on looks that the next start makes
        self.on_alert: list[Callable[[AlertEvent], None]] = []  # called under the lock
        self.on_reset: list[Callable[[], None]] = []
        floors = LiveFloors(self.settings, self.engine.selection, clock)
        self.evaluator = Evaluator(self._state, self.engine.selection, floors)
        self._unsplit: dict[str, list[Batch]] = defaultdict(list)
        self._unsplit_bytes = 0
        self.engine.memory.others = self._other_memory
        self._unwatched, self._watched_at = 0, -np.inf
        self._reader = lru_cache(_MOST_READERS)(self._new_reader)

    def ingest(self, table: Table, arrivals: Ints | None = None) -> ValidationResult:
        """`arrivals` are when the rows came, if not now."""
        with self.lock:
            validated, changes = self.prepare(table, arrivals)
            self.apply(changes)
            self.catch_up()
            return validated

    def catch_up(self) -> None:
        """Does all that time has brought. For an engine without a store, which has its own way."""
        with self.lock:
            while changes := self.advance():
                self.apply(changes)
            if self.joiner.log:
                self.joiner.log.committed()

    def prepare(
        self, table: Table, arrivals: Ints | None = None, reader: FieldReader | None = None
    ) -> tuple[ValidationResult, Changes]:
        """Reads, validates and joins. Windows and counters stay as they are until `apply`.

        `reader` is for a table that the models' schemas do not describe.
        """
        now = self.clock()

        def came_at(lines: Ints) -> Ints:
            if arrivals is None:
                return np.full(len(lines), now)
            return np.asarray(arrivals.take(lines - table.lines[0], mode="clip"))

        parsed_table = (reader or self._reader(table.source)).read(
            table, (now, now if arrivals is None else arrivals)
        )
        with self.lock:
            self.engine.count_times(parsed_table)
            validated = self.engine.validator.validate(parsed_table)
            self.joiner.epochs.update(validated.restarted)
            joined = self.joiner.join(validated.to_count, validated.labels, came_at)
            drift = self.drift.select(joined.without_repeats(validated.to_count))
        changes = changes_of(table.source, validated, joined, now)
        changes.drift.update(drift)
        for model in validated.restarted:
            log.info("a model's schema gives way, and it starts over", extra={"model": model})
            changes.restarted[model] = self.joiner.epochs[model]
        if self.settings.estimate:
            unlabelled = ((model, own[own.label == NO_CLASS]) for model, own in validated.to_count)
            changes.predictions.update((model, own) for model, own in unlabelled if len(own))
        return validated, changes

    @contextmanager
    def tentatively(self) -> Iterator[None]:
        """Takes back what `prepare` has learnt, if its changes are not to be applied."""
        validator = self.engine.validator
        held: list[dict[str, Any]] = [validator.schemas, validator.classes, self.joiner.epochs]
        before = list(map(dict, held))
        try:
            yield
        except BaseException:
            with self.lock:
                for own, earlier in zip(held, before, strict=True):
                    own.clear()
                    own.update(earlier)
            raise

    def apply(self, changes: Changes) -> None:
        with self.lock:
            for model, epoch in changes.restarted.items():
                self.drop_events(model)
                if model not in self.engine.validator.classes:
                    self.counters.erase(model)
                    self.counters.join.waiting_labels.pop(model, None)
                self.drift.forget(model)
                self.joiner.epochs[model] = epoch
            self.counters.add(changes.counters)
            for model in changes.counters.last_arrival:
                self.counters.first_epoch.setdefault(model, self.joiner.epochs[model])
            # A prediction has brought its model back already.
            heard = *changes.counters.last_label, *changes.counters.last_sign
            if not self.engine.validator.retired.isdisjoint(heard):
                self.retire()
            self.drift.add(changes.drift)
            if len(self.counters.scores) > self.settings.limits.models:
                self.counters.forget_recent_but(self.engine.validator.classes)
            for model, batch in changes.batches:
                self.engine.validator.observe(model, batch)
                self._add(model, batch, changes.now, until := self._backlog_until(model, batch))
                self._unwatched += len(batch)
                self.comparisons.observe(model, batch, until)
            for model, batch in changes.predictions.items() if self.settings.estimate else ():
                series, end = self.engine.series_of(SeriesKey(model)), self._end(model, changes.now)
                self.engine.add(series, batch, end, self._backlog_until(model, batch))

    def advance(self, for_room: bool = False) -> Changes | None:
        """Matures or expires some predictions and labels, for `apply` to count; None if none."""
        with self.lock:
            joined = self.joiner.advance(now := self.clock(), self.complete_until, for_room)
        return changes_by_time(joined, now) if joined else None

    def complete_until(self, model: str) -> int | None:
        """Where maturing has come to a halt, if the model has a default label and no others."""
        counters, classes = self.counters, self.engine.validator.classes.get(model)
        label, prediction = counters.last_label.get(model), counters.last_arrival.get(model)
        if classes is None or not (label and prediction):
            return None
        join = self.settings.of_model(model).join
        return complete_until(model, counters.join, classes, join, label, prediction)

    def watch(self) -> None:
        """Has the alerts look at what is new, as reading does too."""
        if self.is_stopping:
            return
        with self.lock:
            for series in self.engine.series.values():
                if series.history and series.history.is_overdue:
                    series.catch_up()
                elif series.watch and series.watch.is_due:
                    series.look()
            self.drift.look()
            self._unwatched, self._watched_at = 0, time.monotonic()

    def tidy(self) -> None:
        """Brings every series up to now, and drops the segments that have been idle for long."""
        with self.lock:
            now = self.clock()
            self._split_all(now)
            for key, series in list(self.engine.series.items()):
                series.forget(end := self._end(key.model, now))
                series.buffer.merge()  # each block costs every window that is evaluated
                idle = max([self.settings.segment_idle, *series.buffer.durations])
                is_idle = key.segment and end - series.last_arrival > idle
                if is_idle and not self.engine.is_compared(series):
                    self.engine.drop(key)
                elif series.history and series.history.expires(
                    end - (self.settings.history.keep or 0)
                ):
                    series.catch_up()
                    series.revision += 1
            self.drift.expire(now - (self.settings.history.keep or 0))
            doubts = map(self.doubt, models := self.engine.validator.classes)
            self.counters.doubts = {m: why for m, why in zip(models, doubts, strict=True) if why}
            is_recent = time.monotonic() - self._watched_at < self.watched_every
            if not is_recent or self._unwatched < _A_FLOOD:
                self.watch()

    def doubt(self, model: str) -> str | None:
        """Why the model's labelled events may not mean what they seem to."""
        validator, own = self.engine.validator, self.settings.of_model(model)
        return (
            self.joiner.stalled.get(model)
            or join_doubt(model, self.counters.join, validator.classes[model], own.join)
            or unanswered(model, self.counters.join, validator.classes[model], own)
            or validator.doubt(model)
        )

    def views(self, retired_too: bool = False) -> list[View]:
        with self.lock:
            self.tidy()
            now, views = self.clock(), []
            for key in sorted(self.engine.series) if retired_too else self._active():
                series, withheld = self.engine.series[key], self.counters.withheld(key.model)
                end = self._end(key.model, now)
                for window in series.windows:
                    view = series.view(window, end if window.duration else None)
                    views.append(replace(view, withheld=withheld) if withheld else view)
            return views

    def read(self, max_age: float = 0.0) -> LiveResults:
        """The current results. Slow ones may be reused for `max_age` seconds."""
        return self.evaluator.read(max_age)

    def alert_statuses(self) -> list[AlertStatus]:
        """As of the last `tidy`. A model whose results are withheld is not being watched."""
        statuses = []
        with self.lock:
            for key in self._active():
                if watch := self.engine.series[key].watch:
                    statuses.append(status := watch.status())
                    if status["state"] == "ok" and (why := self.counters.withheld(key.model)):
                        status |= {"state": "learning", "checks": [], "summary": why}
        return statuses

    def reset_reference(self, model: str | None = None) -> list[str]:
        """Learn the reference anew, for one model or all. Returns the models that had one."""
        with self.lock:
            self.tidy()
            chosen = [s for key, s in self.engine.series.items() if model in (None, key.model)]
            for series in chosen:
                self.engine.reset(series)
            drifting = self.drift.reset(model)
        self.evaluator.outdate()
        for listener in self.on_reset:
            listener()
        return sorted({*drifting, *(s.key.model for s in chosen if s.watch or s.reference)})

    def forget(self, model: str) -> Changes:
        """As `prepare`, for deleting all that is held of a model."""
        with self.lock:
            self.engine.validator.classes.pop(model, None)
            self.engine.validator.schemas.pop(model, None)
            self.joiner.epochs[model] += 1
            if self.joiner.log:
                self.joiner.log.forget(model)
            return Changes(
                self.clock(), [], Counters(), restarted={model: self.joiner.epochs[model]}
            )

    def retire(self) -> Retirement:
        """Has the models that are silent now leave the results, and the others come back."""
        with self.lock:
            validator = self.engine.validator
            retirement = Retirement(self.settings, self.counters, validator.classes, self.clock())
            validator.retired = retirement.retired
            return retirement

    def schemas(self) -> dict[str, dict[str, Any]]:
        """How each model's events are read."""
        with self.lock:
            return {
                model: describe(self.engine.validator, model)
                for model in self.engine.validator.classes
            }

    def drop_events(self, model: str) -> None:
        self._unsplit.pop(model, None)
        for key in [key for key in self.engine.series if key.model == model]:
            self.engine.drop(key)
        self.counters.forget(model)
        self.joiner.stalled.pop(model, None)
        self.comparisons.forget(model)

    def active_counters(self) -> Counters:
        """A copy, without the retired models."""
        return self.counters.without(self.engine.validator.retired)

    def _other_memory(self) -> int:
        return (
            self.settings.buffers
            + self.drift.nbytes
            + self.comparisons.nbytes
            + self.evaluator.nbytes
        )

    def _active(self) -> list[SeriesKey]:
        retired = self.engine.validator.retired
        return sorted(key for key in self.engine.series if key.model not in retired)

    def _new_reader(self, source: str) -> FieldReader:
        schemas = self.engine.validator.schemas
        return FieldReader(self.settings, schemas, all_ids=bool(self.settings.compare))

    def _state(self) -> EngineState:
        with self.lock:
            views = self.views()
            everything = [self.engine.series[key] for key in sorted(self.engine.series)]
            alerts = self.alert_statuses()
            usages = [series.usage() for series in everything]
            memory = sum(usage.exact + usage.compacted + usage.history for usage in usages)
            return EngineState(
                views,
                self.active_counters(),
                alerts,
                memory + self.drift.nbytes,
                self.comparisons.take(views),
                self._drift_statuses(),
            )

    def _drift_statuses(self) -> list[DriftStatus]:
        retired = self.engine.validator.retired
        statuses = [each for each in self.drift.statuses() if each["model"] not in retired]
        for status in statuses:
            if status["state"] == "ok" and (why := self.counters.rejecting(status["model"])):
                status |= {"state": "learning", "checks": [], "summary": why}
        return statuses

    def _announce(self, event: AlertEvent) -> None:
        for listener in self.on_alert:
            listener(event)

    def _end(self, model: str, now: int) -> int:
        return now - self.settings.of_model(model).join.lag

    def _backlog_until(self, model: str, batch: Batch) -> int | None:
        """None unless some of the events are a backlog that later ones have overtaken."""
        if (sent := self.counters.sent_until.get(model)) is None:
            return None
        latest = self.engine.series_of(SeriesKey(model)).latest
        if latest is None or not is_backlog(batch, until := min(sent, latest - 1)).any():
            return None
        return until

    def _add(self, model: str, batch: Batch, now: int, backlog_until: int | None) -> None:
        series = self.engine.series_of(SeriesKey(model))
        if backlog_until is not None and model in self._unsplit:
            self._split(model, now)  # a backlog is split alone, so that a restart places it alike
        self.engine.add(series, batch, self._end(model, now), backlog_until)
        if series.buffer.durations and batch.time is not None:
            late = batch.time < self._end(model, now) - series.buffer.durations[-1]
            if batch.retracts is not None:
                late &= batch.retracts == NO_CLASS
            self.counters.late[model] += int(np.count_nonzero(late))
        if series.settings.segments or versions_of(batch.segments, self.settings.segment_fields):
            self._unsplit[model].append(batch := batch.but(id=None, position=None))
            self._unsplit_bytes += batch.nbytes + _A_BATCH
            if backlog_until is not None:
                self._split(model, now, backlog_until)
            if self._unsplit_bytes > _UNSPLIT_BYTES:
                self._split_all(now)

    def _split_all(self, now: int) -> None:
        self._unsplit_bytes = 0
        for model in list(self._unsplit):
            self._split(model, now)

    def _split(self, model: str, now: int, backlog_until: int | None = None) -> None:
        for series, own in self.engine.segments(model, Batch.concat(self._unsplit.pop(model))):
            self.engine.add(series, own, self._end(model, now), backlog_until)
            series.last_arrival = self.counters.last_heard(model)
        self.counters.pooled[model] += self.engine.pooled.pop(model, 0)
