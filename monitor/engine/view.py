"""One window at one moment, and its evaluation. Nothing here touches the engine's state."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, islice, pairwise
from typing import Any, NamedTuple

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from monitor.engine.blocks import (
    Block,
    CompactedBlock,
    Range,
    WindowSlice,
    by_code,
    range_of,
    sample_of,
)
from monitor.engine.condensing import MergedSketches, condensed, is_whole
from monitor.engine.earlier_windows import EarlierWindows
from monitor.engine.estimate import CbpeInput
from monitor.engine.history import History
from monitor.engine.mistakes import Mistakes
from monitor.engine.results import ResultHeader, add_fluctuations, build_results, weighting
from monitor.engine.versions import Marks
from monitor.engine.window_parts import as_listed, parted_scores, parts_of, times_of
from monitor.events.batch import Batch
from monitor.events.classes import ClassList
from monitor.settings.model import VERSION, ModelSettings
from monitor.settings.spans import Span
from monitor.stats.bounded import BoundedAtTargets, BoundedMetrics
from monitor.stats.dependence import DesignEffect, Fluctuations
from monitor.stats.mistake import Mistake
from monitor.stats.parts import CountedParts
from monitor.stats.result import Result, is_segment
from monitor.stats.sample import Sample
from monitor.stats.selection import Selection
from monitor.stats.sketch import MOST_ROWS, Sketch, merged
from monitor.stats.sufficient import KnownSums, StackedStats, SufficientStats
from monitor.units import NO_TIME

_LARGE = 1 << 19  # scores


class SeriesKey(NamedTuple):
    model: str
    segment: tuple[tuple[str, str], ...] = ()  # (field, value), or nothing for the whole model


class View(Struct, frozen=True):
    series: SeriesKey
    window: Span
    end: int | None
    seen: int
    revision: int  # of the series: rises with every change to its events
    classes: ClassList
    settings: ModelSettings
    contents: WindowSlice
    withheld: str | None = None
    reference: WindowSlice | None = None  # some of the events that alerts compare with
    cbpe: CbpeInput | None = None
    history: History | None = None  # the series', frozen
    earlier: EarlierWindows | None = None  # of that history
    wrong: Mistakes | None = None  # the series', frozen
    versions: Marks = {}  # of a whole model
    version: str | None = None  # that this is the series of
    merged: MergedSketches | None = None  # the window's

    @property
    def fingerprint(self) -> tuple[Any, ...]:
        """Equal for two views of a window that hold the same events."""
        predictions = self.cbpe and self.cbpe.predictions.events
        return (
            self.revision,
            predictions,
            self.contents.events,
            self.contents.ahead,
            self.classes,
            self.withheld,
        )

    def mistakes(self) -> list[Mistake]:
        """The window's most confident wrong predictions."""
        if not self.wrong or self.withheld:
            return []
        found = self.wrong.listed(self.series.model, self.window, self.end, self.seen, self.classes)
        fields = dict.fromkeys([*self.settings.segments, *[VERSION] * bool(self.versions)])
        for each in found:  # a model's own fields, of those of all models
            each["segments"] = {field: each["segments"].get(field) for field in fields}
        return found

    def stats(self) -> SufficientStats:
        if self.contents.compacted and not self.withheld:
            return SufficientStats(self.sketch())
        batches = [] if self.withheld else self.contents.batches()
        sample = sample_of(batches, self.classes, self.settings.score_type)
        return SufficientStats(sample, self._known_sums(batches, sample))

    def _known_sums(self, batches: list[Batch], sample: Sample) -> list[KnownSums]:
        """So that a large window adds up only the blocks that are new."""
        if sample.events != self.contents.events or sample.events * sample.classes < _LARGE:
            return []
        meaning = self.classes, self.settings.score_type
        return [
            KnownSums(len(batch), block.known(*meaning) if is_whole(rows) else {})
            for batch, (block, rows) in zip(batches, self.contents.parts, strict=True)
        ]

    def sketch(self, most_rows: int = 2 * MOST_ROWS) -> Sketch:
        """The window's events in mergeable form, with the classes numbered as they are listed."""
        classes, score_type = by_code(self.classes), self.settings.score_type
        contents = WindowSlice() if self.withheld else self._condensed(self.contents)
        contents = self.merged.of(contents) if self.merged else contents
        exact = (
            Sketch.of(sample_of([batch], classes, score_type), most_rows)
            for batch in contents.batches()
        )
        total = merged(chain((each.sketch for each in contents.compacted), exact), most_rows)
        empty = sample_of([], classes, score_type)
        return as_listed([total or Sketch.of(empty)], self.classes)[0]

    def _condensed(self, contents: WindowSlice) -> WindowSlice:
        if not (contents.compacted and contents.parts):
            return contents
        return condensed(contents, self.classes, self.settings.score_type)

    def parts(self, stats: SufficientStats, with_auc: bool = True) -> CountedParts | None:
        """None unless the events' times can show their dependence."""
        if self.withheld:
            return None
        return parts_of(self._condensed(self.contents.by_time()), self.classes, stats, with_auc)

    def design_effect(self, parts: CountedParts | None, bounded: BoundedMetrics) -> DesignEffect:
        within, between = parts and self._fluctuations(parts, bounded), None
        if self.history and self.earlier and (duration := self._duration()) is not None:
            between = self.earlier.spread(self.history, duration, self.classes, bounded)
        return bounded.design_effect(within, between, self.contents.events)

    def _fluctuations(self, parts: CountedParts, bounded: BoundedMetrics) -> Fluctuations | None:
        if not isinstance(bounded, BoundedAtTargets):
            return parts.fluctuations(bounded.stats, bounded.shares)
        contents = self._condensed(self.contents.by_time())
        scores = parted_scores(contents, self.classes, bounded.stats)
        return bounded.fluctuations(scores) if scores else None

    def _duration(self) -> int | None:
        """None for a window that has no like in the past."""
        if self.withheld or not self.contents.events:
            return None
        if not self.window.events:
            return self.window.duration
        return times[1] - times[0] if (times := self.times()) else None

    def times(self) -> Range | None:
        """Of the first and the last of the window's events."""
        ranges = [each.times for each in self.contents.compacted]
        ranges += [range_of(times_of(b.events, rows), NO_TIME) for b, rows in self.contents.parts]
        known = [time for both in ranges for time in both if time != NO_TIME]
        return (min(known), max(known)) if known else None

    def folds(self, count: int) -> list["View"]:
        """The window in consecutive parts of about equal size, by order of arrival."""
        contents = self.contents.by_time()
        size = max(contents.events / count, 1)
        parts: list[list[tuple[Block, slice]]] = [[] for _ in range(count)]
        compacted: list[list[CompactedBlock]] = [[] for _ in range(count)]
        before = 0
        for each in sorted(contents.compacted, key=lambda each: each.arrivals):
            compacted[int(before / size)].append(each)
            before += each.events
        for batch in contents.batches():
            edges = (np.ceil(np.arange(count + 1) * size).astype(int) - before).clip(0, len(batch))
            for fold, (start, stop) in enumerate(pairwise(edges.tolist())):
                parts[fold] += [(Block(batch[start:stop]), slice(None))] * (stop > start)
            before += len(batch)
        return [
            replace(self, contents=WindowSlice(exact, sketched, events), cbpe=None, merged=None)
            for exact, sketched in zip(parts, compacted, strict=True)
            if (events := sum(len(b) for b, _ in exact) + sum(each.events for each in sketched))
        ]

    @property
    def header(self) -> ResultHeader:
        counts = self.seen, self.contents.events
        return ResultHeader(*self.series, self.window.name, self.end, *counts, self.version)

    def evaluate(self, selection: Selection, stats: SufficientStats | None = None) -> Result:
        """`evaluate` for this view alone."""
        return next(evaluate([self], selection, [stats] if stats else None))


def evaluate(
    views: Sequence[View],
    selection: Selection,
    stats: Iterable[SufficientStats] | None = None,
    brief: bool = False,
) -> Iterator[Result]:
    """The results of one model's views. `stats` are theirs, for a caller that needs them too.

    Where the selection allows, the views' statistics are stacked, so that each metric is computed
    once for all of them: on a small window, the calls into numpy cost more than the work.
    """
    classes, each = views[0].classes, iter(stats or map(View.stats, views))
    at_once = StackedStats.most_windows(len(classes.names)) if selection.is_stackable else 1
    for start in range(0, len(views), at_once):
        some = views[start : start + at_once]
        # A stack keeps no tables, so it need not make them.
        is_stack = selection.is_stackable and (stats is None or len(some) > 1)
        results = _measured(some, islice(each, len(some)), selection, brief, is_stack)
        for view, result in zip(some, results, strict=True):
            if view.withheld:
                _withhold(result, view.withheld)
            elif view.cbpe and (found := view.cbpe.estimate(view.contents, view.header, selection)):
                result["estimated"] = found
            yield result


def _measured(
    views: Sequence[View],
    stats: Iterator[SufficientStats],
    selection: Selection,
    brief: bool,
    is_stack: bool,
) -> list[Result]:
    """One stack's results, or a single window's."""
    classes, parts = views[0].classes, list[CountedParts | None]()
    with_auc = selection.has_auc and (selection.intervals or len(classes.names) == 2)
    weightings = {}

    def cut(view: View, own: SufficientStats) -> SufficientStats:
        """While its statistics are at hand, since a stack keeps none."""
        if selection.needs_pairs:
            own.expect_pairs()
        is_needed = selection.intervals or (selection.fluctuations and view.series.segment)
        parts.append(view.parts(own, with_auc) if is_needed else None)
        if view.settings.segments and (found := weighting(view.header, classes, own, selection)):
            weightings[len(parts) - 1] = found
        return own

    each = map(cut, views, stats)
    stacked = StackedStats.stack(each, selection.has_auc) if is_stack else next(each)
    headers, effect = [view.header for view in views], partial(views[0].design_effect, parts[0])
    results = list(build_results(headers, classes, stacked, selection, brief, effect))
    for place, found in weightings.items():
        results[place]["weighting"] = found
    timed = [(r, own) for r, own in zip(results, parts, strict=True) if own and is_segment(r)]
    if timed and selection.fluctuations:
        add_fluctuations([r for r, _ in timed], CountedParts.stack([own for _, own in timed]))
    return results


def _withhold(result: Result, why: str) -> None:
    result["withheld"], result["confusion"] = why, None
    for values in result["per_class"].values():
        values["support"] = None
