"""A whole replay."""

import heapq
import math
from collections.abc import Callable, Collection, Iterator
from itertools import chain, groupby, islice
from operator import itemgetter
from typing import Any

from monitor.engine.core import Engine, version_of
from monitor.engine.earlier_windows import SHORTEST_PAST
from monitor.engine.series import Series
from monitor.engine.view import SeriesKey, View
from monitor.errors import InputError
from monitor.events.batch import Batch
from monitor.events.rejections import quote
from monitor.offline.drift import DriftBacktest
from monitor.offline.floors import FloorBacktest
from monitor.offline.log import Log
from monitor.offline.steps import Due, Stepper, when
from monitor.settings import Settings
from monitor.settings.spans import Span
from monitor.sources.reference import ReferenceFiles
from monitor.stats.alert_status import AlertEvent, in_time
from monitor.stats.mistake import Mistake
from monitor.stats.result import Result
from monitor.stats.selection import Selection
from monitor.threads import in_threads
from monitor.units import NO_TIME, format_time

Observer = Callable[[View, Result], None]

_THREADED = 10_000, 2_000_000  # events a window


class Replay:
    """Have `log` read everything first, so that bad input stops the replay before any result."""

    def __init__(self, settings: Settings, with_alerts: bool = False) -> None:
        """Alerts are also watched for where the settings show them, or need their reference."""
        self.settings = settings.for_replay(with_mistakes=with_alerts)
        self.alerts: list[AlertEvent] = []
        shown = settings.alerts_file or settings.report or settings.format == "openmetrics"
        shown = shown or settings.estimate or with_alerts
        references = ReferenceFiles(self.settings).of if shown else lambda model: None
        self.on_alert: list[Callable[[AlertEvent], None]] = [self.alerts.append]
        announce = self._announce if shown else None
        self._is_reported = bool(settings.report or with_alerts)
        self.engine = Engine(self.settings, references, announce, self._needs_history)
        self._selection, self._is_observed = self.engine.selection, False
        self.floors = FloorBacktest(self.engine, self.alerts)
        self._steppers: dict[SeriesKey, Stepper] = {}
        # One result of all the events does not depend on their order, so they need no sorting.
        spans = filter(None, (*self.settings.every_window(), settings.step))
        ordered = shown or settings.named_segments or any(s.events or s.duration for s in spans)
        self._drift = DriftBacktest(self.settings, self.engine.validator.classes)
        take_now = None if ordered else self._take_now
        self.log = Log(
            self.settings,
            self.engine.validator,
            take_now,
            self._drift.take if self._drift.is_wanted else None,
        )

    def results(self, observer: Observer | None = None, as_json: bool = False) -> Iterator[Result]:
        """In time order. `observer` is shown each with the window that it is of. For a caller that
        only writes them `as_json`, many may come as one of `EncodedResults`."""
        selection, self._is_observed = self._selection, observer is not None
        # A swept window's mistakes are as of the batch's end, which must be its last step too.
        is_barred = self.settings.estimate or (observer and self._has_gaps)
        may_encode = as_json and not any(own.floors for own in self.settings.every_model())
        dues = self._dues(selection if selection.slides and not is_barred else None, may_encode)
        for kind, own in groupby(map(itemgetter(1), dues), type):
            is_made = issubclass(kind, dict)
            yield from own if is_made else self._observed(own, kind is View, observer)  # noqa: B031

    def _observed(
        self, dues: Iterator[Any], are_views: bool, observer: Observer | None
    ) -> Iterator[Result]:
        for view, result in self._one_by_one(dues, self._selection) if are_views else dues:
            if observer:
                observer(view, result)
            yield result

    @property
    def _has_gaps(self) -> bool:
        """Whether a window may be empty at its last step."""
        step, windows = self.settings.step, self.settings.every_window()
        return any(step and (step.duration or 0) > (w.duration or math.inf) for w in windows)

    def narrow(self, names: Collection[str]) -> bool:
        """For an output that shows only these metrics, but for `last_results`: the results get no
        others, unless floors or gates need them. Says whether that was worthwhile, and possible."""
        settings = self.settings
        slides = settings.step or any(w.events or w.duration for w in settings.every_window())
        if self._has_gaps or not slides or settings.estimate or settings.cluster:
            return False
        floors = (floor.metric for own in settings.every_model() for floor in own.floors.values())
        self._selection = self._selection.only({*names, *floors, *settings.fail_under})
        return True

    def last_results(self) -> Iterator[Result]:
        """Each window's, with all that the settings ask for, once the results are in."""
        views = (view for stepper in self._steppers.values() for view in stepper.last_views())
        return (result for _, result in self._one_by_one(views, self.engine.selection))

    def _one_by_one(
        self, views: Iterator[View], selection: Selection
    ) -> Iterator[tuple[View, Result]]:
        def evaluate(view: View) -> tuple[View, Result]:
            return view, view.evaluate(selection)

        first = list(islice(views, 2))
        # Threads hold a window's working memory each, so they are for windows of middling size.
        sizes = [window.events or 0 for window in self.settings.every_window()]
        worthwhile = (
            _THREADED[0] < max(sizes + [view.contents.events for view in first]) < _THREADED[1]
        )
        return in_threads(evaluate, chain(first, views), worthwhile)

    def _dues(self, swept: Selection | None, may_encode: bool) -> Iterator[Due]:
        drift = self._drift.begin()
        for batches in self.log.rounds():
            shares = []
            for model, batch in batches.items():
                self._require_times(model, batch)
                for series, own in self._shares(model, batch):
                    if not self._is_only_version(series):
                        shares.append((self._stepper(series), own))
            feeds = [each.feed(own, swept, may_encode and len(shares) == 1) for each, own in shares]
            yield from heapq.merge(*feeds, key=when)
        for key in sorted(self._steppers):
            if not self._is_only_version(series := self.engine.series[key]):
                yield from self._steppers[key].finish()
                series.catch_up()
        if warnings := list(chain(*drift)):
            self.alerts[:] = sorted([*self.alerts, *warnings], key=in_time)

    def _announce(self, event: AlertEvent) -> None:
        for listener in self.on_alert:
            listener(event)

    def _shares(self, model: str, batch: Batch) -> Iterator[tuple[Series, Batch]]:
        yield self.engine.series_of(SeriesKey(model)), batch
        yield from self.engine.segments(model, batch)

    def _is_only_version(self, series: Series) -> bool:
        """Its results would say again what its model's do."""
        return bool(series.version) and len(self.engine.validator.versions[series.key.model]) < 2

    def _needs_history(self, key: SeriesKey) -> bool:
        """A report tells it, floors are judged on it, and sliding windows' intervals need it."""
        windows = self.settings.of_model(key.model).windows
        slides = any(window.events or window.duration for window in windows)
        is_long = self.log.duration is None or self.log.duration > SHORTEST_PAST
        if key.segment:
            return bool(self.settings.report) and not version_of(key, self.settings)
        # A table shows intervals only for a window that has one result, and so seldom a past.
        step = self.settings.step
        may_be_only = step and not all(step.fits(window) for window in windows)
        shows_intervals = (self.engine.selection if may_be_only else self._selection).intervals
        return (
            self._is_reported
            or self.floors.need_history(key.model)
            or (slides and is_long and shows_intervals)
        )

    def _require_times(self, model: str, batch: Batch) -> None:
        own = self.settings.of_model(model)
        of_time = isinstance(own.reference, Span) and own.reference.duration
        if of_time and self.engine.alerts and (batch.time is None or batch.time[0] == NO_TIME):
            raise InputError(
                "a --reference of time needs the events' times. "
                "Name their field with --field time=NAME, or give a number of events."
            )

    def _stepper(self, series: Series) -> Stepper:
        if series.key not in self._steppers:
            self._steppers[series.key] = Stepper(self.engine, series, self._is_observed)
        return self._steppers[series.key]

    def _take_now(self, model: str, batch: Batch) -> None:
        for series, own in self._shares(model, batch):
            self._stepper(series).add_unordered(own)

    def losses(self) -> Iterator[str]:
        """What the results leave out."""
        log = self.log
        for reason, count in log.rejections.counts.most_common():
            yield f"rejected {count:,} ({reason}), the first at {log.rejections.first[reason]}"
        if log.unlabelled and not self.settings.estimate:
            yield f"left out {log.unlabelled:,} predictions without a label"
        if log.immature:
            end = format_time(log.end)
            yield f"left out {log.immature:,} immature predictions, too recent to count at {end}"
        if hidden := log.join.unobservable.total():
            share = hidden / (hidden + log.predictions)
            yield f"left out {hidden:,} predictions ({share:.1%}) that --default-unless names"
        elif any(own.join.default_unless for own in self.settings.every_model()):
            yield "--default-unless names no prediction: check how the log spells its value"
        if log.later:
            yield f"left out {log.later:,} rows later than --as-of"
        if alone := log.join.waiting_labels.total() + log.join.expired_labels.total():
            yield f"left out {alone:,} labels without a prediction"
        for model, classes in self.engine.validator.classes.items():
            has_threshold = self.settings.of_model(model).threshold is not None
            if has_threshold and classes.now().positive is None:
                yield f"--threshold is not used for {quote(model)}: add --positive CLASS"
            named = f"{quote(model)}: " if len(self.engine.validator.classes) > 1 else ""
            yield from (named + note for note in self.engine.validator.notes(model))
        if repeated := log.join.repeated.total():
            yield f"left out {repeated:,} repeats of a prediction or label"
        if reused := log.join.reused.total():
            yield f"{reused:,} predictions have the id of an earlier one, and start a new pair"

    def mistakes(self) -> list[Mistake]:
        """Of each window as it ends with its model's last event, once the results are in."""
        whole = (own for key, own in sorted(self.engine.series.items()) if not key.segment)
        views = (series.view(window) for series in whole for window in series.windows)
        return [mistake for view in views for mistake in view.mistakes()]

    def unwatched(self) -> Iterator[str]:
        """Where the alerts could not do what was asked, once the results are in."""
        for (model, segment), series in sorted(self.engine.series.items()):
            if series.watch and not segment:
                if (status := series.watch.status())["state"] == "learning":
                    yield f"{quote(model)} is not watched at the end. {status['summary']}"
                rate = series.settings.alert.false_alarms
                if rate and rate.is_by_time and series.latest is None:
                    yield f"{quote(model)} has no times, so its false alarms were 1%/100000"
