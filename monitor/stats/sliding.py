"""The statistics of many windows on one stream, without starting anew for each."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from monitor.arrays import Array, Bools, Floats, Ints, PerWindow
from monitor.lazy import cached_property
from monitor.stats import ranking, sliding_tables
from monitor.stats.calibration import BINS, Calibration, CalibrationTerms
from monitor.stats.confusion import Confusion
from monitor.stats.dependence import PARTS
from monitor.stats.pairs import Pairs
from monitor.stats.parts import CountedParts, PartCounts, ScoreBins, cut_in_order, scored_classes
from monitor.stats.ranked import Placed, Ranked
from monitor.stats.ranking import Summary
from monitor.stats.result import FEW_CLASSES
from monitor.stats.sample import Sample
from monitor.stats.scores import ScoreTable
from monitor.stats.selection import Selection
from monitor.stats.sliding_auc import class_aucs
from monitor.stats.spans import Spans
from monitor.stats.sufficient import OF_POOLED, StackedStats, WindowStats, has_enough_scores
from monitor.stats.top_k import TopK, hits
from monitor.threads import THREADS, in_threads

_A_SCORE = 128  # bytes, while a run's tables are made
# An event that enters costs as much as so many of a window that is evaluated alone, and that has
# a fixed cost of so many scores.
_ENTERING, _A_WINDOW = 3, 50_000
_MOST_WINDOWS, _MOST_WITH_TABLES = 1 << 15, 1 << 11
_THREADED = 1 << 14  # events

_OF_CLASSES = (
    ranking.roc_auc,
    ranking.placement_variances,
    ranking.average_precision,
    ranking.ks,
    ranking.best_mcc,
    ranking.best_f1,
)

# Something that is known of each window of a stack, and what it is known as.
_Found = Iterator[tuple[Any, Array]]


def can_slide(sample: Sample, selection: Selection, starts: Ints, stops: Ints, room: int) -> bool:
    """Whether `SlidingStats` have all that the selection needs, are quicker for these windows, and
    fit in so many bytes."""
    if selection.is_stackable:
        return True
    scored = sample.scored()
    if not selection.slides or (scored.scores is not None and scored.has_gaps):
        return False
    if not (selection.needs_tables and len(starts)):
        return True
    sizes, step = stops - starts, (stops[-1] - stops[0]) / len(stops)
    return bool(
        sample.weight is None  # counts can be taken away again without a trace, and weights cannot
        and sample.classes <= FEW_CLASSES
        and sizes.max() * sample.classes * _A_SCORE <= room
        and (_ENTERING * step - sizes.mean()) * sample.classes <= _A_WINDOW
    )


def most_windows(classes: int, selection: Selection) -> int:
    most = _MOST_WITH_TABLES // classes if selection.needs_tables else _MOST_WINDOWS
    return min(StackedStats.most_windows(classes), most)


class SlidingStats(WindowStats):
    """Of the windows `sample[start:stop]`, on a leading axis. Their starts and stops never fall."""

    sample: Sample
    scored: Sample

    def __init__(
        self, sample: Sample, starts: Ints, stops: Ints, selection: Selection, room: int
    ) -> None:
        self.sample = sample = sample[starts[0] : stops[-1]]
        self.classes, self.positive = sample.classes, sample.positive
        self._windows = Spans(starts - starts[0], stops - starts[0], sample.events)
        self._selection, self._room = selection, room
        self.error_bound = np.zeros(len(starts))
        # With the windows side by side in memory, sums over a few classes are far quicker.
        cells = np.asarray(_matrices(sample, self._windows), order="F" if self.classes < 8 else "C")
        self.confusion = Confusion(cells[..., 1:], cells[..., 1:])
        self.support = self.scored_support = cells.sum(axis=-1)

        self.scored = sample.scored()
        self._of_scored = self._among_scored(self._windows)
        self.unscored = (stops - starts) - (self._of_scored.stops - self._of_scored.starts)
        self._is_ranked = has_enough_scores(self.unscored, stops - starts) & (
            self.scored.events > 0
        )
        if 0 < self.scored.events < sample.events:
            self.scored_support = _matrices(self.scored, self._of_scored).sum(axis=-1)
        self.scored_squares = self.scored_support

    def _among_scored(self, spans: Spans) -> Spans:
        if self.sample.is_scored is None:
            return spans
        before = np.append(0, self.sample.is_scored.cumsum())
        return Spans(before[spans.starts], before[spans.stops], self.scored.events)

    def _where_ranked(self, values: Floats) -> Floats:
        return np.where(self._is_ranked, values.T, np.nan).T

    @cached_property
    def auc(self) -> Floats:
        if self._selection.needs_tables:
            return self.by_class(ranking.roc_auc)
        auc, rows, windows = np.full(self.support.shape, np.nan), self._is_ranked, self._of_scored
        if rows.any():
            ends = windows.starts[rows], windows.stops[rows]
            auc[rows] = class_aucs(self.scored, *ends, self.scored_support[rows])
        return auc

    @cached_property
    def calibration(self) -> Calibration | None:
        scored, windows = self.scored, self._of_scored
        if not isinstance(scored.scores, np.ndarray) or scored.score_type == "raw":
            return None
        chances = scored.chances(scored.scores)
        terms = CalibrationTerms.of(scored.label, chances, scored.weight, scored.calibrated_class)
        weights, confidences = (
            windows.counts(terms.cells, 2 * BINS, each)
            for each in (scored.weight, terms.confidence)
        )
        sums = Calibration.of_cells(
            windows.totals(terms.losses), windows.totals(terms.errors), weights, confidences
        )
        is_whole = windows.lowest(~np.logical_or(*terms.over_and_short(self.classes))) > 0
        sums.bins[:, ~(is_whole & self._is_ranked)] = np.nan
        return sums

    @cached_property
    def top_k(self) -> TopK | None:
        if not isinstance(scores := self.scored.scores, np.ndarray) or scores.ndim == 1:
            return None
        shares, weight = hits(self.scored.label, scores), self.scored.weight
        sums = map(self._of_scored.totals, shares if weight is None else shares * weight)
        return TopK(self.classes, self.classes, np.array(list(map(self._where_ranked, sums))))

    def of_class(self, summary: Summary, code: int) -> Floats:
        return self._summary(summary, lambda: self._of_classes[summary, code])

    def pooled(self, summary: Summary) -> Floats:
        return self._summary(summary, lambda: self._of_pooled[summary])

    def of_confidence(self, summary: Summary) -> Floats:
        def of_run(sample: Sample, windows: Spans) -> _Found:
            assert isinstance(sample.scores, np.ndarray)
            problem = sample.scores.max(axis=0), sample.predicted == sample.label
            return ((summary, summary(table)) for table in _tables(*problem, windows))

        return self._summary(summary, lambda: self._by_run(of_run)[summary])

    def _summary(self, summary: Summary, found: Callable[[], Floats]) -> Floats:
        if not self._is_ranked.any():
            return np.array([summary(ScoreTable.empty())] * len(self.support))
        return self._where_ranked(found())

    @cached_property
    def pairs(self) -> Pairs:
        if not (self._is_ranked.any() and self.scored.has_columns):
            return Pairs.of_rest(self.auc, self.auc_bounds.se, self.scored_support)
        auc, shared = (self._where_ranked(self._of_classes[key]) for key in ("pairs", "shared"))
        return Pairs(auc, self.scored_support, shared)

    @cached_property
    def _of_classes(self) -> dict[Any, Floats]:
        return self._by_run(self._classes_of_run)

    def _classes_of_run(self, sample: Sample, windows: Spans) -> _Found:
        columns, placed, ranked = dict[int, Floats](), dict[int, Placed](), None
        for code in sorted(range(self.classes), key=self.is_mirrored):
            if ranked and self.is_mirrored(code):
                columns[code], ranked = -sample.column(code), ranked.mirrored()
            else:
                columns[code], ranked = sample.column(code), sample.ranked(code, with_order=True)
            placed[code] = ranked.placed()
        at_once = sliding_tables.windows_at_once(sum(len(each.scores) for each in placed.values()))
        each_class = (
            sliding_tables.tables(columns[c], placed[c], sample.label == c, windows, at_once)
            for c in range(self.classes)
        )
        spans = map(slice, windows.starts.tolist(), windows.stops.tolist())
        for tables in zip(*each_class, strict=True):
            for code, table in enumerate(tables):
                for summary in _OF_CLASSES:
                    if not (self.is_mirrored(code) and summary in ranking.MIRRORED):
                        yield (summary, code), summary(table)
                if not self.is_mirrored(code):
                    bins = ScoreBins.of(table)
                    yield from ((("edges", code), bins.edges), (("wins", code), bins.wins))
            for place in range(len(tables[0].support) if sample.has_columns else 0):
                rows = next(spans)
                own = [(t.window(place), placed[c].slots[rows]) for c, t in enumerate(tables)]
                pairs = Pairs.of(sample[rows], own.__getitem__)
                yield from (
                    ("pairs", pairs.auc[None]),
                    ("shared", np.array([pairs.shared_variance])),
                )

    @cached_property
    def _of_pooled(self) -> dict[Any, Floats]:
        def of_run(sample: Sample, windows: Spans) -> _Found:
            scores = np.empty((sample.events, self.classes))
            for code in range(self.classes):
                column = sample.column(code)
                scores[:, code] = self.offsets[code] - column if self.is_mirrored(code) else column
            is_own = np.zeros(scores.size, dtype=bool)
            is_own[np.arange(0, scores.size, self.classes) + sample.label] = True
            windows = Spans(
                windows.starts * self.classes, windows.stops * self.classes, scores.size
            )
            for table in _tables(scores.ravel(), is_own, windows):
                yield from ((summary, summary(table)) for summary in OF_POOLED)

        return self._by_run(of_run)

    def _by_run(self, of_run: Callable[[Sample, Spans], _Found]) -> dict[Any, Floats]:
        """A table is let go as soon as it is summarized, so all summaries are taken together."""
        starts, stops = self._of_scored.starts, self._of_scored.stops

        def work(run: slice) -> list[tuple[Any, Array]]:
            first, sample = starts[run][0], self.scored[starts[run][0] : stops[run][-1]]
            return list(
                of_run(sample, Spans(starts[run] - first, stops[run] - first, sample.events))
            )

        found, runs = defaultdict(list), sliding_tables.runs(starts, stops)
        size = int((stops - starts).max())
        fit = size * self.classes * _A_SCORE * THREADS <= self._room
        for own in in_threads(work, runs, len(runs) > 1 and size > _THREADED and fit):
            for key, values in own:
                found[key].append(values)
        return {key: np.concatenate(each) for key, each in found.items()}

    def parts(self, times: Ints, with_auc: bool) -> CountedParts:
        """`times` are those of the sample's events, in order."""
        limits, is_cut = cut_in_order(times, self._windows.starts, self._windows.stops)
        parts = Spans(limits.T[:-1], limits.T[1:], len(times))
        cells = _matrices(self.sample, parts)[..., 1:]
        margins = np.stack(Confusion(cells, cells).margins, axis=-2, dtype=np.float64)
        ranked = scored_classes(self) if with_auc and self._is_ranked.any() else []
        counts = PartCounts.unranked(margins, len(ranked))
        scored = self._among_scored(parts)
        for place, code in enumerate(ranked):
            edges, counts.wins[:, place] = (
                self._of_classes[key, code] for key in ("edges", "wins")
            )
            counts.bins[:, :, place] = _binned(self.scored, code, scored, edges)
        return CountedParts(counts, np.where(is_cut[:, None], np.diff(limits), 1), ranked, is_cut)


def _matrices(sample: Sample, spans: Spans) -> Array:
    """The confusion matrices, with a first column for events that have no prediction."""
    cells = spans.counts(sample.cells(), sample.classes * (sample.classes + 1), sample.weight)
    return cells.reshape(*spans.starts.shape, sample.classes, -1)


def _tables(scores: Floats, is_positive: Bools, windows: Spans) -> Iterator[ScoreTable]:
    placed = Ranked.with_order(scores, is_positive).placed()
    at_once = sliding_tables.windows_at_once(len(placed.scores))
    return sliding_tables.tables(scores, placed, is_positive, windows, at_once)


def _binned(sample: Sample, code: int, parts: Spans, edges: Floats) -> Array:
    """[part, window, negatives or positives, bin], where each window has its own `edges`.

    Some windows at a time are counted by all their edges together. The more they are, the more
    seldom an event is looked at, but their counts grow with the square of them.
    """
    sizes: PerWindow = parts.stops[-1] - parts.starts[0]
    at_once, found = max(int(np.sqrt(sizes.mean() / 80)), 16), []
    for first in range(0, len(edges), at_once):
        some = slice(first, first + at_once)
        starts, stops, every = parts.starts[:, some], parts.stops[:, some], np.unique(edges[some])
        own, size = sample[starts[0, 0] : stops[-1, -1]], len(every) + 1
        cells = every.searchsorted(own.column(code), "right") + size * (own.label == code)
        limits = np.pad(every.searchsorted(edges[some], "right"), [(0, 0), (1, 0)])
        limits = np.column_stack([limits, limits + size, np.full(len(limits), 2 * size)])
        spans = Spans(starts - starts[0, 0], stops - starts[0, 0], own.events)
        found.append(spans.counts_between(cells, 2 * size, limits))
    return np.concatenate(found, axis=1).reshape(PARTS, len(edges), 2, -1)
