"""The first pass of a replay: every row is validated, and labels are joined to predictions."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import numpy as np

from monitor.arrays import Ints
from monitor.engine.join.arrivals import scoped, sort_out
from monitor.engine.join.counts import ANY_MODEL, JoinCounts
from monitor.engine.join.doubts import join_doubt
from monitor.engine.join.stopped_labels import complete_until
from monitor.errors import InputError
from monitor.events.batch import NO_CLASS, Batch, R
from monitor.events.incomplete import UNANSWERED
from monitor.events.parsed import DEFAULT_MODEL, ParsedBatch, ParsedTable
from monitor.events.rejections import Rejected, RejectionCounts, quote
from monitor.events.time_range import TimeRange
from monitor.events.validation import Validator
from monitor.offline.extent import Extent
from monitor.offline.external_sort import RUN, ExternalSort
from monitor.offline.join import LastTimes, LogJoin, Serials, Unmatched, is_mature
from monitor.offline.partitions import PART
from monitor.settings import Settings
from monitor.units import MIB, NO_TIME, format_time

Take = Callable[[str, Batch], None]

_LIMITS = ("too_many_classes", "too_many_models")  # the rest of the log cannot mend these
_RUN_OF_PAIRS = 12 * MIB  # they come in no order, and a shuffle is quicker within the cache


class Log:
    """Labelled events by model, to be played back in time order."""

    _keeps_ids = False  # of joined events

    def __init__(
        self,
        settings: Settings,
        validator: Validator,
        take_now: Take | None = None,
        take_all: Take | None = None,
    ) -> None:
        """Where order cannot matter, `take_now` gets whole events as they are read. `take_all`
        gets every prediction, labelled or not."""
        self.rejections = RejectionCounts()
        self.rows = 0
        self.labelled = 0
        self.predictions = 0  # that are in the metrics, or would be with a label
        self.predictions_apart = 0  # that came without one
        self.immature = 0  # predictions too recent to count
        self.later = 0  # rows after --as-of
        self.labels_outside = 0  # of --since and --until
        self.join = JoinCounts()
        self.duration: int | None = None  # from the earliest time to the latest, once all is read
        self._extent, self._range = Extent(), TimeRange.of(settings)
        self._settings, self._validator = settings, validator
        run = min(RUN, (settings.memory_limit or RUN) // 4)
        self._events = ExternalSort[str, Batch](run)
        self._take_all = take_all
        self._take_whole = take_now or self._events.add
        self._recent = ExternalSort[str, Batch](
            run
        )  # whole events, until it is known where the log ends
        self._unmatched = Unmatched(min(PART, run))
        self._corrected: dict[str, list[Ints]] = defaultdict(list)  # serials
        self._has_labels_apart = False
        self._places: list[tuple[int, int, str]] = []  # first position, its line, and the source
        self._position = 0
        self._last_time: dict[str, int] = {}
        self._last = LastTimes()

    @property
    def unlabelled(self) -> int:
        """The predictions that never got a label."""
        return self.predictions - self.immature - self.labelled

    @property
    def end(self) -> int:
        """The time at which the log stands."""
        return self._settings.as_of or self._extent.latest

    def read(self, tables: Iterable[ParsedTable]) -> None:
        for parsed_table in tables:
            self._read(parsed_table)
        self.duration = self._extent.duration
        self._refuse_strays()
        self._take_mature()
        if self._has_labels_apart or self.predictions_apart:
            self._join()
        self._refuse_unusable()

    def origin(self, position: int) -> tuple[str, int]:
        """The source and line of a row."""
        start, line, source = self._places[bisect_right(self._places, (position + 1,)) - 1]
        return source, line + position - start

    def rounds(self) -> Iterator[dict[str, Batch]]:
        serials = {model: Serials(own) for model, own in self._corrected.items()}
        for batches in self._events.rounds():
            for model in serials.keys() & batches.keys():
                batches[model] = serials[model].renumbered(batches[model])
            yield batches

    def _read(self, parsed_table: ParsedTable) -> None:
        for parsed in parsed_table.batches:
            own = self._settings.of_model(parsed.model or DEFAULT_MODEL)
            if any(span and span.duration for span in (*own.windows, self._settings.step)):
                _require_times(parsed, "a window or step of time")
            elif self._range:
                _require_times(parsed, "--since" if self._settings.since else "--until")
            elif own.join.maturity:
                _require_times(parsed, "--default-after", " If all labels are in, give it 0.")
        validated = self._validator.validate(parsed_table)
        self.rows += validated.accepted + sum(map(len, validated.rejected))
        for rejected in validated.rejected:
            self._reject(rejected)
        if not parsed_table.batches:
            return
        first = min(int(parsed.validity.lines[0]) for parsed in parsed_table.batches)
        shift = self._position - first
        self._places.append((self._position, first, parsed_table.batches[0].validity.source))
        self._position = (
            shift + max(int(parsed.validity.lines[-1]) for parsed in parsed_table.batches) + 1
        )
        for model, batch in validated.batches:
            batch = _with_clock(_shifted(batch, shift), self._last_time.get(model, NO_TIME))
            self._last_time[model] = int(batch.moments()[-1])
            if batch := self._known_by_then(batch):
                self._take(model, batch)
        for scope, labels in validated.labels:
            self._unmatched.add(None, scoped(self._known_by_then(_shifted(labels, shift)), scope))
            self._has_labels_apart = True
            if self._range:
                self.labels_outside += int(self._range.excludes(labels.times()).sum())

    def _known_by_then(self, rows: R) -> R:
        if rows.time is None:
            return rows
        if self._settings.as_of is not None:
            rows, count = rows[rows.time <= self._settings.as_of], len(rows)
            self.later += count - len(rows)
        self._extent.add(rows.times())
        return rows

    def _take(self, model: str, batch: Batch) -> None:
        if self._take_all:
            self._take_all(model, batch)
        settings = self._settings.of_model(model)
        own = sort_out(model, batch, self._validator.classes[model], settings)
        self.predictions += len(batch) - own.unobservable
        self.predictions_apart += own.unlabelled + len(own.predictions or ())
        self.join.unobservable[model] += own.unobservable
        if own.whole and settings.join.delay:
            self._recent.add(model, own.whole)
        elif own.whole:
            self._count(model, own.whole)
            self._take_whole(model, own.whole)
        if self._settings.estimate and len(own.whole or ()) < len(batch):
            # One place on, so that a label which takes its prediction's place is in before it.
            self._events.add(model, _shifted(batch.but(id=None)[batch.label == NO_CLASS], 1))
        if own.predictions:
            self._unmatched.add(model, own.predictions)
        if own.labels:
            self._unmatched.add(None, own.labels)
            self._has_labels_apart = True

    def _take_mature(self) -> None:
        for batches in self._recent.rounds():
            for model, batch in batches.items():
                mature = batch[is_mature(batch, self._settings.of_model(model).join, self.end)]
                self.immature += len(batch) - len(mature)
                if mature:
                    self._count(model, mature)
                    self._events.add(model, mature)

    def _join(self) -> None:
        self._events.run_size = min(self._events.run_size, _RUN_OF_PAIRS)
        keeps_ids = self._keeps_ids or bool(self._settings.keep_mistakes)
        join = LogJoin(self._settings, self._validator.classes, self.end)
        for model, batch in join.events(self._unmatched, keeps_ids):
            self._count(model, batch)
            self._events.add(model, batch)
        self.join.add(join.joined.counts)
        self._last = join.last
        self.immature += join.immature
        self.predictions -= join.repeats
        for refusal in sorted(join.joined.refused, key=lambda each: each.positions[0]):
            source, line = self.origin(int(refusal.positions[0]))
            lines = np.full(len(refusal.positions), line)  # of which only the first is shown
            self._reject(Rejected(source, refusal.reason, lines, refusal.messages))

    def _count(self, model: str, events: Batch) -> None:
        self._validator.observe(model, events)
        self.labelled += len(events)
        if events.retracts is not None and events.serial is not None:
            self._corrected[model].append(serials := events.serial[events.retracts != NO_CLASS])
            self.labelled -= len(serials)

    def _reject(self, rejected: Rejected) -> None:
        self.rejections.add(rejected)
        if rejected.reason in _LIMITS:
            raise InputError(str(next(iter(rejected))))

    def _refuse_strays(self) -> None:
        """One such time would make every prediction mature."""
        has_lag = any(own.join.lag for own in self._settings.every_model())
        if has_lag and not self._settings.as_of and (before := self._extent.latest_before_strays):
            raise InputError(
                f"the input's latest time, {format_time(self.end)}, is in the future, so it cannot "
                f"say which predictions are mature. Add --as-of {format_time(before)}"
            )

    def _refuse_unusable(self) -> None:
        self.rejections.raise_if_too_many(self.rows, self._settings.max_rejected)
        if self._settings.labels and self.labelled and not self.predictions_apart:
            raise InputError(
                "--labels: none of them found a prediction that lacks a label. If the log's own "
                "labels are not the true ones, give the two fields different names, and add "
                "--field label=NAME."
            )
        is_defaulted = (
            self.join.defaulted.total() >= self.labelled and not self.join.reported.total()
        )
        if (not self.labelled or is_defaulted) and not (
            self._can_estimate() or self._is_for_drift()
        ):
            raise InputError(self._why_nothing())
        models = self._validator.classes
        for model, classes in models.items():
            bias = join_doubt(model, self.join, classes, self._settings.of_model(model).join)
            if doubt := bias or self._validator.doubt(model) or self._labels_end_early(model):
                raise InputError(doubt if len(models) < 2 else f"model {quote(model)}: {doubt}")
        self._refuse_unanswered()

    def _labels_end_early(self, model: str) -> str | None:
        if self._settings.as_of or model not in self._last:
            return None
        classes, join = self._validator.classes[model], self._settings.of_model(model).join
        label, prediction = self._last[model]
        if not complete_until(model, self.join, classes, join, label, prediction):
            return None
        return (
            "the labels end long before the predictions, so the later ones would all get the "
            f"default label. If none is missing, add --as-of {format_time(self.end)}. To stop "
            f"where the labels do, add --as-of {format_time(label)}"
        )

    def _refuse_unanswered(self) -> None:
        """Among whole events, a label with an id and nothing else is an event without an answer."""
        alone = self.join.waiting_labels.total() - self.labels_outside
        is_joined = self._settings.labels or self.predictions_apart
        if not is_joined and alone > max(self._settings.max_rejected * self.rows, 1):
            raise InputError(
                f"{alone:,} of {self.rows:,} rows have a label but no prediction, so the rest is a "
                f"biased sample. {UNANSWERED} To leave them out, raise --max-rejected."
            )

    def _can_estimate(self) -> bool:
        references = [self._settings.of_model(model).reference for model in self._validator.classes]
        return self._settings.estimate and any(isinstance(each, Path) for each in references)

    def _is_for_drift(self) -> bool:
        """Whether there is no label yet, as far as anyone can tell, and --alerts needs none."""
        is_misread = self._has_labels_apart or any(
            schema.likely_label for schema in self._validator.schemas.values()
        )
        is_early = not is_misread or self.immature == self.predictions
        is_asked = self._take_all and self._settings.alerts_file and not self._settings.report
        return bool(is_asked and self.predictions and not self.labelled and is_early)

    def _why_nothing(self) -> str:
        if self._range and not self.predictions and not self.later:
            return f"the input holds no prediction {self._range}. Check --since and --until."
        if not self.rows:
            return "the input holds no events"
        if self.later == self.rows:
            return f"all {self.rows:,} rows are later than --as-of"
        if self.immature == self.predictions > 0:
            return (
                f"all {self.immature:,} predictions are too recent to count at "
                f"{format_time(self.end)}. If the labels are complete up to a later time, give it "
                "with --as-of TIME; or else shorten --default-after or --join-delay."
            )
        if strangers := (+self.join.waiting_labels).keys() - {ANY_MODEL, *self._validator.classes}:
            return (
                f"labels name the model {quote(min(strangers))}, and no prediction does. To ignore "
                "the models' names, add --field model="
            )
        if self._has_labels_apart and self.predictions_apart:
            return "no label has a prediction's id. To pair by another field, add --field id=NAME."
        if self._has_labels_apart:
            return "the input holds labels, but no score or prediction. Add --field score=NAME."
        if self._settings.labels:
            return "--labels: no label was found. For an unusual name, add --field label=NAME."
        likely = (schema.likely_label for schema in self._validator.schemas.values())
        return (
            f"none of the {self.rows:,} rows has a label. If it has an unusual name, add "
            f"--field label={next(filter(None, likely), 'NAME')}; "
            "if labels are in another file, add --labels FILE."
        )


def _shifted(rows: R, shift: int) -> R:
    assert rows.position is not None
    return rows.but(position=rows.position + shift)


def _require_times(parsed: ParsedBatch, needing: str, otherwise: str = "") -> None:
    untimed = parsed.validity.kept if parsed.time is None else parsed.time == NO_TIME
    message = f"no time, which {needing} needs. Name it with --field time=NAME.{otherwise}"
    parsed.validity.reject(untimed & parsed.answered, "no_time", message)


def _with_clock(batch: Batch, before: int) -> Batch:
    """A row without a time stays behind the row before it."""
    time = batch.moments()
    if (batch.time is None and before == NO_TIME) or (known := time != NO_TIME).all():
        return batch
    latest = np.maximum.accumulate(np.where(known, np.arange(len(batch)), -1))
    return batch.but(clock=np.append(time, before).take(latest))
