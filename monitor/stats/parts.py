"""A window in consecutive parts, and each part's share in the error of its metrics."""

from collections.abc import Callable, Sequence
from functools import reduce
from operator import add
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from monitor.arrays import Array, Bools, Floats, Ints, PerWindow, ascends, ratio
from monitor.stats.binned import BinnedCounts, binned_auc
from monitor.stats.confusion import Margins
from monitor.stats.dependence import FEWEST_PARTS, PARTS, Fluctuations, effective_parts
from monitor.stats.ranked import THREADED
from monitor.stats.result import FEW_CLASSES
from monitor.stats.sample import Sample
from monitor.stats.scores import ScoreTable
from monitor.stats.sketch import Sketch
from monitor.stats.sufficient import StackedStats, WindowStats
from monitor.stats.targets import Boundary
from monitor.threads import in_threads
from monitor.units import MINUTE, NO_TIME

_BINS = 16
_EVEN, _EVEN_BINS = np.arange(PARTS + 1) / PARTS, np.arange(1, _BINS) / _BINS
# Shares of the positives, from all to none, and closest together at the ends.
_LEVELS = np.concatenate([[1], 1 / (1 + np.exp(np.linspace(-12, 12, 127))), [1e-300]])
_PIECE, _COUNTED = 1 << 15, 1 << 17  # events, which stay in the processor's cache
_NUDGE, _ROUNDING = 2.0**-10, 1e-11


class Cut(NamedTuple):
    part: Array  # of each event
    events: Array  # in each of the `PARTS`, the empty ones last


def cut_by_time(times: Ints, sizes: Ints | None = None) -> Cut | None:
    """Into parts of about equal size. Equal times are never split. With `sizes`, each time stands
    for so many events.

    None where time tells nothing: the events came within a minute, or in just two such bursts.

    >>> cut_by_time(np.array([3, 1, 1, 2, 2, 3]) * MINUTE).part.tolist()
    [2, 0, 0, 1, 1, 2]
    """
    if len(times) < FEWEST_PARTS:
        return None
    is_ordered = sizes is None and ascends(times)
    if sizes is None:
        ordered = times if is_ordered else np.sort(times)
        limits, is_cut = cut_in_order(ordered, np.array(0), np.array(len(times)))
    else:
        ordered = times.take(order := times.argsort(kind="stable"))
        before = sizes.take(order).cumsum()
        marks = ordered.take(before.searchsorted(_EVEN * before[-1], "right"), mode="clip")
        limits, is_cut = _limits(ordered, marks, np.array(0), np.array(len(times)))
    if not is_cut:
        return None
    if is_ordered:
        return Cut(np.arange(PARTS, dtype=np.uint8).repeat(events := np.diff(limits)), events)
    part = _reached(times, ordered.take(limits[1:][limits[1:] < len(times)]))
    events = np.bincount(part, sizes, PARTS)
    return Cut(part, events) if effective_parts(events) >= FEWEST_PARTS else None


def cut_in_order(times: Ints, starts: Ints, stops: Ints) -> tuple[Ints, Bools]:
    """The same, for windows of events that are in order: on a last axis, where each part starts and
    the last one stops; and whether the parts tell anything."""
    sizes = (stops - starts)[..., None]
    places = starts[..., None] + np.minimum((_EVEN * sizes).astype(np.intp), sizes - 1)
    limits, is_cut = _limits(times, times.take(places), starts, stops)
    return limits, is_cut & (effective_parts(np.diff(limits)) >= FEWEST_PARTS)


def _limits(times: Ints, marks: Ints, starts: Ints, stops: Ints) -> tuple[Ints, Bools]:
    """`marks` are the times at which even parts would start, and the last one."""
    limits = np.maximum(times.searchsorted(marks), starts[..., None])
    limits[..., -1] = stops
    is_repeat = marks[..., 1:-1] == marks[..., :-2]
    limits[..., 1:-1] = np.where(is_repeat, stops[..., None], limits[..., 1:-1])
    limits.sort(axis=-1)
    gaps = np.where(marks[..., :-1] == NO_TIME, 0, np.diff(marks))
    return limits, gaps.sum(axis=-1) - gaps.max(axis=-1) >= MINUTE


def _reached(values: Array, edges: Array) -> Array:
    """How many of a few edges each value reaches. Ten times as quick as a binary search."""
    counts = np.empty(len(values), np.uint8)
    for start in range(0, len(values), _PIECE):
        reaches = values[start : start + _PIECE] >= edges[:, None]
        np.add.reduce(reaches.view(np.uint8), axis=0, out=counts[start : start + _PIECE])
    return counts


class ScoreBins(NamedTuple):
    edges: Floats
    wins: Floats  # the share of each bin's own pairs that the positive wins

    @classmethod
    def of(cls, table: ScoreTable) -> "ScoreBins":
        """The bins hold about equally many pairs of a positive and a negative, sqrt(dP * dN) each.
        With their true `wins`, the AUC is exact, and an event counts by its bin's mean placement:
        so the few errors of a nearly perfect model never look larger than they are."""
        windows, count = table.tp.shape[:-1], len(table.scores)
        if not count:
            return cls(np.zeros((*windows, _BINS - 1)), np.ones((*windows, _BINS)))
        tp, positives, below, beaten = map(
            np.atleast_2d, (table.tp, table.positives, table.below, table.beaten)
        )
        each = np.arange(len(tp))[:, None]
        # The ROC curve through the rows at some levels is fine enough to place the edges.
        levels = count - 1 - np.array([own[::-1].searchsorted(own[0] * _LEVELS) for own in tp])
        passed = np.diff(tp[each, levels] - positives[each, levels], prepend=tp[:, :1])
        running = np.sqrt(np.abs(passed * np.diff(beaten[each, levels], prepend=0))).cumsum(axis=1)
        short = running[:, None] < running[:, -1:, None] * _EVEN_BINS[:, None]
        rows = levels[each, short.sum(axis=-1)]

        firsts = np.column_stack([0 * each, rows])
        in_bins = -np.diff(tp[each, firsts], append=0)
        won = np.add.reduceat((positives * beaten).ravel(), (firsts + each * count).ravel())
        under = np.column_stack([0 * each, below[each, rows], np.ravel(table.negatives)])
        pairs = in_bins * np.diff(under)
        own = won.reshape(-1, _BINS) - in_bins * under[:, :-1]
        wins = np.divide(own, pairs, 1.0 * (in_bins == 0), where=pairs > 0)
        return cls(table.scores.take(rows).reshape(*windows, -1), wins.reshape(*windows, -1))


def scored_classes(stats: WindowStats) -> list[int]:
    """Those whose scores give the AUCs."""
    return [stats.positive or 0] if stats.sample.has_binary_score else list(range(stats.classes))


class PartCounts(Struct, frozen=True):
    """Counts that add up, with a row for each part. A stack has its windows on a second axis."""

    margins: Floats  # [part, TP or actual or predicted, class]
    bins: Floats  # [part, ranked class, negatives or positives, bin]
    wins: PerWindow = 0.5  # [ranked class, bin], as in `ScoreBins`

    @classmethod
    def of_sample(cls, sample: Sample, part: Array, ranked: dict[int, ScoreBins]) -> "PartCounts":
        """`part` has each event's."""

        def of_piece(start: int) -> tuple[Floats, Floats]:
            rows = slice(start, start + _COUNTED)
            return cls._counted(sample[rows], part[rows], ranked)

        starts = range(0, max(sample.events, 1), _COUNTED)
        if sample.has_gaps:  # a piece would find them anew
            pieces = [cls._counted(sample, part, ranked)]
        else:
            pieces = list(in_threads(of_piece, starts, sample.events >= THREADED))
        margins, bins = (reduce(add, each) for each in zip(*pieces, strict=True))
        return cls(margins, bins, np.array([own.wins for own in ranked.values()]))

    @staticmethod
    def _counted(
        sample: Sample, part: Array, ranked: dict[int, ScoreBins]
    ) -> tuple[Floats, Floats]:
        classes, weight = sample.classes, sample.weight
        first = np.multiply(part, classes, dtype=np.int32)
        cells = 2 * (first + sample.label) + (sample.predicted == sample.label)
        given: Array | None = weight
        if sample.predicted.min(initial=0) < 0:
            given = (sample.predicted >= 0) * (1.0 if weight is None else weight)
        by_outcome = np.bincount(cells, given, 2 * PARTS * classes).reshape(PARTS, classes, 2)
        predicted = np.bincount(first + np.maximum(sample.predicted, 0), given, PARTS * classes)
        margins = np.empty((PARTS, 3, classes))
        margins[:, 0], margins[:, 1] = by_outcome[..., 1], by_outcome[..., 0] + by_outcome[..., 1]
        margins[:, 2] = predicted.reshape(PARTS, classes)
        bins = np.zeros((PARTS, len(ranked), 2, _BINS))
        if ranked:
            part, sample = sample.of_scored(part), sample.scored()
        for place, (code, own) in enumerate(ranked.items() if len(part) else ()):
            side = np.multiply(2 * part + (sample.label == code), _BINS, dtype=np.int16)
            side += _reached(sample.column(code), own.edges)
            flat = np.bincount(side, sample.weight, 2 * PARTS * _BINS)
            bins[:, place] = flat.reshape(PARTS, 2, _BINS)
        return margins, bins

    @classmethod
    def unranked(cls, margins: Floats, ranked: int) -> "PartCounts":
        """With room for so many classes' bins."""
        rows = margins.shape[:-2]
        return cls(
            margins, np.zeros((*rows, ranked, 2, _BINS)), np.zeros((*rows[1:], ranked, _BINS))
        )

    @classmethod
    def of_binned(cls, counts: BinnedCounts) -> "PartCounts":
        return cls(np.stack(counts.margins, axis=1), counts.bins)

    def plus(self, more: "PartCounts", part: Array) -> "PartCounts":
        """With each row of `more` added to its `part`."""
        margins, bins = self.margins.copy(), self.bins.copy()
        np.add.at(margins, part, more.margins)
        np.add.at(bins, part, more.bins[..., :_BINS])
        return PartCounts(margins, bins, self.wins)

    def auc(self) -> Floats:
        return binned_auc(self.bins, self.wins)

    def stats(self, ranked: Sequence[int], window: WindowStats) -> StackedStats:
        """Of each row, for metrics as `window` has them."""
        support = self.margins[..., 1, :]
        auc = np.full(support.shape, np.nan)
        if ranked:
            auc[..., slice(None) if window.sample.has_binary_score else ranked] = self.auc()
        counts = Margins(self.margins, self.margins)
        exact, unscored = np.zeros(len(auc)), np.zeros(len(auc), int)
        return StackedStats(window.positive, counts, support, auc, exact, support, unscored)

    def errors(self, values: Callable[["PartCounts"], Floats]) -> Floats:
        """Each part's sum of influence values on the `values` of a row, on a new last axis: how
        fast they change with the part's weight (the infinitesimal jackknife of Jaeckel, 1972).
        Leaving a whole part out could take a rare class along, and make a macro average jump."""
        nudged = values(PartCounts(_nudged(self.margins), _nudged(self.bins), self.wins))
        errors = (nudged[1:] - nudged[0]).T / _NUDGE
        return np.where(np.abs(errors) > _ROUNDING, errors, 0.0)


def _nudged(counts: Floats) -> Floats:
    """The total, and then the total with a little more of each part."""
    rows = np.zeros((len(counts) + 1, *counts.shape[1:]))
    np.multiply(counts, _NUDGE, out=rows[1:])
    rows += counts.sum(axis=0)
    return rows


class CountedParts(NamedTuple):
    counts: PartCounts
    events: Array  # in each part
    ranked: list[int]
    is_cut: PerWindow = True  # a window of a stack may have no parts to speak of

    @classmethod
    def stack(cls, windows: Sequence["CountedParts"]) -> "CountedParts":
        """With the first ranked class of each alone."""
        margins = np.stack([each.counts.margins for each in windows], axis=1)
        counts = PartCounts.unranked(margins, 1)
        for place, (own, _, ranked, _) in enumerate(windows):
            if ranked:
                counts.bins[:, place, 0], counts.wins[place, 0] = own.bins[:, 0], own.wins[0]
        return cls(counts, np.array([each.events for each in windows]), [0])

    def fluctuations(
        self, window: WindowStats, values: Callable[[StackedStats], Floats]
    ) -> Fluctuations:
        """Of `values`, which has a row for each window of a stack."""
        errors = self.counts.errors(lambda counts: values(counts.stats(self.ranked, window)))
        return Fluctuations.of(errors * np.asarray(self.is_cut)[..., None], self.events)


class PartedScores:
    """A window's scores with their parts, to be counted at any threshold."""

    def __init__(self, cut: Cut, exact: Sample, sketches: Sequence[Sketch]) -> None:
        """`cut` has the part of each exact event, and then of each sketch."""
        self.cut, self._sample = cut, exact.scored()
        self._part = exact.of_scored(cut.part[: exact.events])
        self._sketches = list(zip(cut.part[exact.events :].tolist(), sketches, strict=True))
        self._known: dict[tuple[int, Boundary], Floats] = {}

    def matrices(self, code: int, boundary: Boundary, is_mirrored: bool) -> Floats:
        """[[TN, FP], [FN, TP]] of each part."""
        if (code, boundary) not in self._known:
            if is_mirrored:
                counts = self._around(1 - code, -boundary.score)[:, ::-1, ::-1]
            else:
                counts = self._around(code, boundary.score)
            flagged = np.array([0, boundary.taken, 1])
            self._known[code, boundary] = counts @ np.transpose([1 - flagged, flagged])
        return self._known[code, boundary]

    def _around(self, code: int, score: float) -> Floats:
        """[part, negatives or positives, below or at or above the score]"""
        edges, sample = np.array([score, np.nextafter(score, np.inf)]), self._sample
        counts = np.zeros((PARTS, 2, 3))
        if sample.events:
            cells = 3 * (2 * self._part + (sample.label == code))
            cells += _reached(sample.column(code), edges)
            counts += np.bincount(cells, sample.weight, counts.size).reshape(counts.shape)
        for part, sketch in self._sketches:
            if rows := sketch.histograms([code]).get(code):
                places = _reached(rows.scores, edges)
                counts[part] += [
                    np.bincount(places, w, 3) for w in (rows.negatives, rows.positives)
                ]
        return counts


def tested_in_segments(windows: CountedParts) -> Fluctuations:
    """Of what `segment_tests` tests, for a stack of windows: by test, then by window. That is the
    AUC of two classes, and the accuracy at the window's own class mix."""
    margins = windows.counts.margins
    if margins.shape[-1] > FEW_CLASSES:
        margins = margins.sum(axis=-1, keepdims=True)
    first = windows.counts if windows.ranked else PartCounts.unranked(margins, 1)
    bins, wins = first.bins[:, :, 0], first.wins[:, 0]

    def values(counts: PartCounts) -> Floats:
        tp, actual = counts.margins[:, :, 0], counts.margins[:, :, 1]
        right = (ratio(tp, actual, 0.0) * actual[0]).sum(axis=-1)
        return np.stack([counts.auc(), ratio(right, actual[0].sum(axis=-1))], axis=-1)

    return Fluctuations.of(PartCounts(margins, bins, wins).errors(values), windows.events)
