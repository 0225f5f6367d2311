"""Routes batches to their series."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import count

import numpy as np

from monitor.engine.history import RECENT, History
from monitor.engine.memory import MemoryLimit
from monitor.engine.mistakes import Mistakes
from monitor.engine.reference import ReferenceSample
from monitor.engine.series import Series
from monitor.engine.versions import Versions, model_and_version
from monitor.engine.view import SeriesKey
from monitor.engine.watch import Alerts, Announce, Watch
from monitor.errors import InputError
from monitor.events.batch import NO_CLASS, Batch
from monitor.events.categorical import Categorical
from monitor.events.classes import ClassError
from monitor.events.parsed import DEFAULT_MODEL, ParsedTable
from monitor.events.reference import FileReference, References
from monitor.events.rejections import typed
from monitor.events.validation import Validator
from monitor.settings import Settings
from monitor.settings.model import VERSION
from monitor.settings.spans import Span
from monitor.stats.selection import selection_of

OTHER = "__other__"
_SEGMENTS_FEWER = 8  # times, of recent events in their histories


class Engine:
    """Not thread-safe; the views that its series give are."""

    def __init__(
        self,
        settings: Settings,
        references: References,
        announce: Announce | None = None,
        with_history: Callable[[SeriesKey], bool] = lambda key: True,
        is_live: bool = False,
    ) -> None:
        """Without `announce`, nothing is watched. A series that is has a history in any case."""
        assert settings.memory_limit is not None
        if announce:
            require_history(settings)
        _require_one_version(settings)
        self.settings, self._is_live = settings, is_live
        self.selection = selection_of(settings)
        self.validator = Validator(settings, is_live=is_live)
        self.alerts = announce and Alerts(settings, announce, self._segments_of)
        self._references, self._with_history = references, with_history
        self.memory = MemoryLimit(settings.memory_limit)
        self.series: dict[SeriesKey, Series] = {}
        self.pooled = Counter[str]()  # events past the limit of segment values, by model
        self._values = Counter[tuple[str, str]]()  # by model and field
        self._first_revisions = count(step=1 << 40)
        self._timed = self._rows = 0  # since the start

    @property
    def is_timed(self) -> bool | None:
        """Whether most events come with a time of their own. None before the first."""
        return 2 * self._timed >= self._rows if self._rows else None

    def count_times(self, table: ParsedTable) -> None:
        for parsed in table.batches:
            join = self.settings.of_model(parsed.model or DEFAULT_MODEL).join
            counted = parsed.answered | (not join.by_cohort)
            self._rows += int(np.count_nonzero(counted))
            if parsed.timed is not None:
                self._timed += int(np.count_nonzero(counted & parsed.timed))

    def add(self, series: Series, batch: Batch, end: int, backlog_until: int | None = None) -> None:
        """`end` is where the time windows end now."""
        series.add(batch, backlog_until)
        series.forget(end)
        self.memory.note(batch.nbytes, self.series.values())

    def segments(self, model: str, batch: Batch) -> Iterator[tuple[Series, Batch]]:
        """The segments and versions of a model's labelled events, each with its share of them."""
        if self.settings.estimate:
            batch = batch[batch.label != NO_CLASS]
        for field, values in zip(self.settings.segment_fields, batch.segments, strict=False):
            is_bounded = self._is_live and self.settings.is_version(model, field)
            limited = self._recent_versions if is_bounded else self._within_limit
            for value, rows in limited(model, field, values).groups():
                if value is not None:
                    yield self.series_of(SeriesKey(model, ((field, value),))), batch[rows]

    def series_of(self, key: SeriesKey) -> Series:
        if key not in self.series:
            self.series[key] = self._new_series(key)
            # Results are kept by revision, so none may be that of an earlier series of this key.
            self.series[key].revision = next(self._first_revisions)
            self._count_value(key, 1)
        return self.series[key]

    def drop(self, key: SeriesKey) -> None:
        del self.series[key]
        self._count_value(key, -1)

    def is_compared(self, series: Series) -> bool:
        """Whether it is a version that --compare names, and so stays however old it is."""
        return series.version in self._compared(series.key.model)

    def reset(self, series: Series) -> None:
        """The alerts and the estimate learn what is usual from the next events."""
        series.catch_up()
        series.revision += 1
        series.is_reset = True
        if series.watch:
            series.watch.reset()
        if series.reference:
            series.reference = self._reference_sample(series.key, file=None)

    def origin(self, key: SeriesKey) -> str | None:
        return origin_of(key, self.settings, self._references)

    def _new_series(self, key: SeriesKey) -> Series:
        classes, settings = self.validator.classes[key.model], self.settings.of_model(key.model)
        file = None if key.segment else self._references(key.model)
        version = version_of(key, self.settings)
        versions = None if key.segment else Versions(self.settings.segment_fields)
        alerts = self.alerts if self.alerts and self.alerts.watches(key) and not version else None
        history = watch = reference = None
        if alerts or (self._with_history(key) and self.settings.history.keep != 0):
            recent = RECENT // _SEGMENTS_FEWER if key.segment else RECENT
            history = History(classes.now, settings.score_type, recent, self._is_live)
            watch = Watch(key, history, classes, alerts, file, versions) if alerts else None
        if self.settings.estimate and not key.segment:
            if file and classes.is_binary:
                with suppress(ClassError):  # with no label yet, only the file can name the classes
                    classes.admit(list(file.names))
            reference = self._reference_sample(key, file)
        most, fields = self.settings.keep_mistakes, self.settings.segment_fields
        mistakes = Mistakes(most, fields, settings.cut) if most and not key.segment else None
        return Series(
            key, classes, settings, history, watch, reference, mistakes, versions, version
        )

    def _reference_sample(self, key: SeriesKey, file: FileReference | None) -> ReferenceSample:
        span = self.settings.of_model(key.model).reference
        classes = self.validator.classes[key.model]
        return ReferenceSample(classes, span if isinstance(span, Span) else None, file)

    def _segments_of(self, model: str) -> int:
        return sum(self._values[model, field] for field in self.settings.of_model(model).segments)

    def _count_value(self, key: SeriesKey, change: int) -> None:
        for field, value in key.segment:
            self._values[key.model, field] += change * (value != OTHER)

    def _compared(self, model: str) -> list[str]:
        names = (name for pair in self.settings.compare for name in pair)
        sides = (model_and_version(name, self.validator.classes) for name in names)
        return [version for own, version in sides if own == model and version]

    def _recent_versions(self, model: str, field: str, values: Categorical) -> Categorical:
        """The series of a new version takes the place of an old one's."""
        if all(v is None or (model, ((field, v),)) in self.series for v in values.values):
            return values
        whole = self.series[SeriesKey(model)]
        assert whole.versions
        idle = max([self.settings.segment_idle, *whole.buffer.durations])
        recent = whole.versions.recent(self.settings.limits.versions, idle)
        kept = {None, *recent, *self._compared(model)}
        for key, series in list(self.series.items()):
            if key.model == model and series.version not in kept:
                self.drop(key)
        return values.map(lambda version: version if version in kept else None)

    def _within_limit(self, model: str, field: str, values: Categorical) -> Categorical:
        room = self.settings.limits.segment_values - self._values[model, field]
        if len(values.values) <= room:
            return values
        new = [
            value
            for value in map(values.at, values.first_rows())
            if value not in (None, OTHER) and (model, ((field, value),)) not in self.series
        ]
        if not (surplus := set(new[max(room, 0) :])):
            return values
        self.pooled[model] += int(np.count_nonzero(values.apply(surplus.__contains__, bool)))
        return values.map(lambda value: OTHER if value in surplus else value)


def version_of(key: SeriesKey, settings: Settings) -> str | None:
    return next((v for field, v in key.segment if settings.is_version(key.model, field)), None)


def _require_one_version(settings: Settings) -> None:
    field = settings.fields.get("version")
    if field and field.casefold() != VERSION and VERSION in settings.named_segments:
        raise InputError(
            f"--segment {VERSION} and --field version={typed(field)} both say which field holds "
            "the version. Leave out one of them."
        )


def require_history(settings: Settings) -> None:
    watched = [own.alert.enabled for own in settings.every_model()]
    if settings.history.keep == 0 and any(watched):
        raise InputError("history.keep: alerts need a history. To keep none, add --no-alerting.")


def origin_of(key: SeriesKey, settings: Settings, references: References) -> str | None:
    """What a series' --reference is, in a form that tells when that has changed."""
    reference = None if key.segment else settings.of_model(key.model).reference
    if isinstance(reference, Span):
        return f"{reference.events} {reference.duration}"
    return file.digest if reference and (file := references(key.model)) else None
