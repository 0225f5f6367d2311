"""One model, or one segment of one model: what has windows."""

from typing import NamedTuple

import numpy as np

from monitor.arrays import Ints
from monitor.engine.blocks import (
    SKETCH_OVERHEAD,
    Block,
    CompactedBlock,
    WindowSlice,
    by_code,
    relabel_compacted,
    sample_of,
)
from monitor.engine.buffer import STEPS_A_WINDOW, EventBuffer, backlog_of
from monitor.engine.compaction import add_sketches, coarsen, compact_oldest
from monitor.engine.condensing import MergedSketches
from monitor.engine.earlier_windows import EarlierWindows, end_of_past
from monitor.engine.estimate import CalibratedReference, CbpeInput, most_estimated
from monitor.engine.history import A_STEP, History
from monitor.engine.mistakes import Mistakes
from monitor.engine.periods import COARSEST
from monitor.engine.reference import ReferenceSample
from monitor.engine.versions import Versions
from monitor.engine.view import SeriesKey, View
from monitor.engine.watch import Watch
from monitor.events.batch import NO_CLASS, Batch
from monitor.events.classes import Classes
from monitor.settings.model import ModelSettings
from monitor.settings.spans import Span
from monitor.stats.result import FEW_CLASSES
from monitor.stats.sample import Sample
from monitor.stats.sketch import FEWEST_ROWS, MOST_ROWS
from monitor.units import NO_TIME

# What evaluating every metric takes while it runs, in bytes.
_WORK_AN_EVENT = 40
_WORK_A_SCORE = 24

_LEAST_COMPACTED = 16 * SKETCH_OVERHEAD
_BYTES_A_ROW = 12


class Usage(NamedTuple):
    """In bytes."""

    exact: int
    compacted: int
    working: int
    rows: int  # the part of `compacted` that coarser rounding could shrink
    worth_compacting: bool
    history: int
    fixed: int  # the mistakes, an estimate's events, the alerts' baseline, merged sketches


class Series:
    def __init__(
        self,
        key: SeriesKey,
        classes: Classes,
        settings: ModelSettings,
        history: History | None,
        watch: Watch | None,
        reference: ReferenceSample | None,
        mistakes: Mistakes | None = None,
        versions: Versions | None = None,
        version: str | None = None,
    ) -> None:
        """A whole model has `versions`, and the series of one of them its `version`."""
        self.key = key
        self.versions, self.version = versions, version
        self.classes = classes
        self.settings = settings
        self.windows = windows = list({each.name: each for each in settings.windows}.values())
        self.buffer = EventBuffer(windows)
        self.history, self.mistakes = history, mistakes
        self.reference = reference  # for an estimate, as are the next two
        self.predictions = EventBuffer(windows) if reference else None  # that came without a label
        self._baseline: CalibratedReference | None = None
        self._earlier: EarlierWindows | None = None
        self._merged: dict[str, MergedSketches] = {}  # by window
        self._most_rows = MOST_ROWS  # of a sketch, for each class
        self._compact_from = _LEAST_COMPACTED  # bytes of events
        self.watch = watch
        self.latest: int | None = None  # the latest time of any event
        self.last_arrival = 0
        self.revision = 0
        self.is_reset = False  # so a reference file no longer applies

    @property
    def seen(self) -> int:
        return self.buffer.seen

    def add(self, batch: Batch, backlog_until: int | None = None) -> None:
        """Labelled events, their corrections and, for an estimate, unlabelled predictions. Those up
        to `backlog_until` take their place in count windows by their time, and not as the last."""
        self.revision += 1
        if batch.time is not None and (latest := int(batch.time.max())) != NO_TIME:
            self.latest = latest if self.latest is None else max(latest, self.latest)
        if self._earlier and (batch.time is None or batch.time.min() < self._earlier.end):
            self._earlier = None
        if self.predictions and (unlabelled := batch.label == NO_CLASS).any():
            backlog, others = backlog_of(batch[unlabelled], backlog_until)
            if backlog:
                self._insert(self.predictions, backlog)
            if others:
                self.predictions.append(others)
            self.predictions.keep_last(most_estimated(len(self.classes)))
            batch = batch[~unlabelled]
        if batch.retracts is None:
            self._append(batch, backlog_until)
            return
        corrects = batch.retracts != NO_CLASS
        self._append(batch[~corrects], backlog_until)
        if corrects.any():
            buffer, elsewhere = self.buffer, self.buffer.relabel(batch[corrects])
            buffer.compacted = relabel_compacted(
                buffer.compacted, elsewhere, self._sample, self._most_rows
            )
            if self.mistakes:
                self.mistakes.correct(batch[corrects], self.classes.now(), buffer)
            if self.history:
                self.history.correct(batch[corrects])
                if self.history.unsettled >= A_STEP:
                    self.catch_up()

    def add_period(self, period: CompactedBlock) -> None:
        """Events of which the buffer has been given a sketch."""
        self.revision += 1
        if self._earlier and period.times[0] < self._earlier.end:
            self._earlier = None
        if self.history:
            self.history.add_period(period)

    def look(self, behind: int = 0) -> None:
        """Has the alerts look at what is new. The history has yet to get `behind` events."""
        if self.watch:
            self.watch.advance(self.seen - behind)
            if self.reference and self.watch.state.episode:
                self.reference.close()

    def catch_up(self, behind: int = 0) -> None:
        """The alerts look first, while the new events are still apart."""
        self.look(behind)
        if self.history:
            self.history.compact()

    def forget(self, end: int) -> None:
        self.buffer.forget(end)
        if self.predictions:
            self.predictions.forget(end)

    def view(self, window: Span, end: int | None = None) -> View:
        """Without `end`, the window ends with the latest event."""
        if end is None and self.latest is not None:
            end = self.latest + (window.duration is not None)
        return View(
            self.key,
            window,
            end,
            self.seen,
            self.revision,
            self.classes.now(),
            self.settings,
            contents := self.buffer.contents(window, end),
            reference=self.watch.usual_events if self.watch else None,
            cbpe=self._cbpe_input(window, end),
            history=self.history.frozen() if self.history else None,
            earlier=self._earlier_windows(),
            wrong=self.mistakes.frozen() if self.mistakes else None,
            versions=dict(self.versions.marks) if self.versions else {},
            version=self.version,
            merged=self._merged_sketches(window, contents),
        )

    def _merged_sketches(self, window: Span, contents: WindowSlice) -> MergedSketches | None:
        """Of segments or of many classes, they would take too much room."""
        is_small = not self.key.segment and len(self.classes.now().names) <= FEW_CLASSES
        if is_small and len(contents.compacted) > 1:
            return self._merged.setdefault(window.name, MergedSketches(2 * MOST_ROWS))
        self._merged.pop(window.name, None)
        return None

    def usage(self) -> Usage:
        blocks, compacted = self.buffer.blocks, self.buffer.compacted
        events, scores = sum(map(len, blocks)), sum(block.size for block in blocks)
        exact, sketches = sum(b.nbytes for b in blocks), sum(each.nbytes for each in compacted)
        fixed: list[Block | Batch | MergedSketches | Mistakes | Watch | None]
        fixed = [self.mistakes, self.watch, *self._merged.values()]
        if self.predictions and self.reference:
            fixed += [*self.predictions.blocks, *self.reference.parts]
        return Usage(
            exact,
            sketches,
            events * _WORK_AN_EVENT + scores * _WORK_A_SCORE,
            (sketches - len(compacted) * SKETCH_OVERHEAD) * (self._most_rows > FEWEST_ROWS),
            exact > self._compact_from,
            self.history.nbytes if self.history else 0,
            sum(each.nbytes for each in filter(None, fixed)),
        )

    def compact(self, fair_share: int) -> None:
        """Segments are many, so each is rounded to fit its share from the start."""
        if self.key.segment and (self.buffer.counts or self.buffer.durations):
            room = fair_share // STEPS_A_WINDOW - SKETCH_OVERHEAD
            fitting = room // (_BYTES_A_ROW * max(len(self.classes) - 1, 1))
            self._most_rows = max(min(self._most_rows, fitting), FEWEST_ROWS)
        if compact_oldest(self.buffer, self._sample, self._most_rows):
            self._compact_from = _LEAST_COMPACTED
            self.revision += 1
        else:
            self._compact_from = self.usage().exact * 5 // 4

    def shrink_history(self, size: int) -> bool:
        """One step towards `size` bytes. Says whether there was a step left to take."""
        assert self.history
        self.catch_up()
        self.revision += 1
        if self.history.nbytes > size:
            if self.history.resolution.coarseness == COARSEST:
                return False
            self.history.coarsen()
        return True

    def coarsen(self) -> None:
        columns = [c for each in self.buffer.compacted for c in each.sketch.columns.values()]
        longest = max((len(column.scores) for column in columns), default=0)
        self._most_rows = max(min(self._most_rows, longest) // 2, FEWEST_ROWS)
        coarsen(self.buffer, self._most_rows)
        self.revision += 1

    def _append(self, batch: Batch, backlog_until: int | None) -> None:
        """The history moves on at fixed counts, so that it does not depend on the batching."""
        if not len(batch):
            return
        start, before = 0, self.seen
        backlog, others = backlog_of(batch, backlog_until)
        if backlog:
            places = self._insert(self.buffer, backlog)
            if self.mistakes:
                self.mistakes.insert(backlog, places, self.classes.now(), self.buffer)
        if others:
            self.buffer.append(others)
            if self.mistakes:
                self.mistakes.add(others, self.classes.now(), self.seen, self.buffer)
        if self.versions:
            self.versions.add(batch, before)
        while start < len(batch) and (self.history or self.reference):
            part = batch[start : start + A_STEP - (before + start) % A_STEP]
            start += len(part)
            if self.reference:
                self.reference.add(part)
            if self.history:
                self.history.add(part.but(segments=()) if self.key.segment else part)
                if (before + start) % A_STEP == 0 and not self.history.can_wait():
                    self.catch_up(behind=len(batch) - start)

    def _insert(self, buffer: EventBuffer, backlog: Batch) -> Ints:
        """Returns how many of the buffer's events stay before each."""
        places = buffer.places(backlog.times(), max(buffer.counts, default=0))
        if count := buffer.insert(backlog, places):
            arrivals = places[:count] + np.arange(count)
            add_sketches(buffer, backlog[:count], arrivals, self._sample, self._most_rows)
        return places

    def _earlier_windows(self) -> EarlierWindows | None:
        """Not for a segment: live it has no intervals, and in a replay as a rule no history."""
        if not self.history or self.latest is None or self.key.segment:
            return None
        end = end_of_past(self.history, self.latest)
        if not self._earlier or self._earlier.end != end:
            self._earlier = EarlierWindows(end)
        return self._earlier

    def _cbpe_input(self, window: Span, end: int | None) -> CbpeInput | None:
        reference = self.reference.events if self.reference else None
        if reference is None or not self.predictions:
            return None
        known, classes = self._baseline, self.classes.now()
        if known is None or known.events is not reference or known.classes != classes:
            known = self._baseline = CalibratedReference(
                reference, classes, self.settings.score_type
            )
        predictions = self.predictions.contents(window, end)
        return CbpeInput(known, predictions) if predictions.events else None

    def _sample(self, batch: Batch) -> Sample:
        return sample_of([batch], by_code(self.classes.now()), self.settings.score_type)
