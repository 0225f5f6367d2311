"""A window in consecutive parts, and each part's share in the error of its metrics."""

from collections.abc import Callable, Sequence
from operator import sub
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from monitor.arrays import Array, Floats, Ints, ratio
from monitor.stats.binned import BinnedCounts, binned_auc
from monitor.stats.confusion import Margins
from monitor.stats.dependence import FEWEST_PARTS, PARTS, Fluctuations, effective_parts
from monitor.stats.result import FEW_CLASSES
from monitor.stats.sample import Sample
from monitor.stats.scores import ScoreTable
from monitor.stats.sketch import Sketch
from monitor.stats.sufficient import StackedStats, SufficientStats
from monitor.stats.targets import Boundary
from monitor.units import MINUTE, NO_TIME

_BINS = 16
_EVEN, _EVEN_BINS = np.arange(PARTS + 1) / PARTS, np.arange(1, _BINS) / _BINS
_PIECE = 1 << 15  # events, which stay in the processor's cache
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
    if sizes is None:
        is_ordered = bool((times[1:] >= times[:-1]).all())
        ordered = times if is_ordered else np.sort(times)
        marks = ordered.take((_EVEN * len(times)).astype(np.intp), mode="clip")
    else:
        is_ordered, order = False, times.argsort(kind="stable")
        ordered, before = times.take(order), sizes.take(order).cumsum()
        marks = ordered.take(before.searchsorted(_EVEN * before[-1], "right"), mode="clip")
    listed = marks.tolist()
    known = [mark for mark in listed if mark != NO_TIME]
    if not known or known[-1] - known[0] - max(map(sub, known[1:], known), default=0) < MINUTE:
        return None
    starts = ordered.searchsorted(cuts := sorted(set(listed[:-1]))).tolist()
    lengths = list(map(sub, [*starts[1:], len(times)], starts))
    if is_ordered:
        part = np.arange(len(cuts), dtype=np.uint8).repeat(lengths)
    else:
        part = _reached(times, np.array(cuts[1:], np.int64))
    events = np.bincount(part, sizes, PARTS) if sizes is not None else _padded(lengths)
    return Cut(part, events) if effective_parts(events) >= FEWEST_PARTS else None


def _padded(lengths: list[int]) -> Array:
    return np.array(lengths + [0] * (PARTS - len(lengths)))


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
        beaten = table.below + table.tied / 2
        steps = beaten.copy()
        steps[1:] -= beaten[:-1]
        running = np.zeros((3, len(beaten) + 1))
        terms = np.sqrt(table.positives * np.abs(steps)), table.positives, table.positives * beaten
        np.add.accumulate(terms, axis=1, out=running[:, 1:])
        rows = running[0, 1:].searchsorted(_EVEN_BINS * running[0, -1])
        at_ends = running.take([0, *rows.tolist(), -1], axis=1)
        _, positives, won = at_ends[:, 1:] - at_ends[:, :-1]
        below = np.concatenate([[0], table.below.take(rows), [table.negatives]])
        pairs = positives * (below[1:] - below[:-1])
        wins = np.divide(
            won - positives * below[:-1], pairs, 1.0 * (positives == 0), where=pairs > 0
        )
        return cls(table.scores.take(rows), wins)


def scored_classes(stats: SufficientStats) -> list[int]:
    """Those whose scores give the AUCs."""
    return [stats.positive or 0] if stats.sample.has_binary_score else list(range(stats.classes))


class PartCounts(Struct, frozen=True):
    """Counts that add up, with a row for each part."""

    margins: Floats  # [part, TP or actual or predicted, class]
    bins: Floats  # [part, ranked class, negatives or positives, bin]
    wins: Floats | float = 0.5  # [ranked class, bin], as in `ScoreBins`

    @classmethod
    def of_sample(cls, sample: Sample, part: Array, ranked: dict[int, ScoreBins]) -> "PartCounts":
        """`part` has each event's."""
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
        return cls(margins, bins, np.array([own.wins for own in ranked.values()]))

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

    def stats(self, ranked: Sequence[int], window: SufficientStats) -> StackedStats:
        """Of each row, for metrics as `window` has them."""
        support, auc = self.margins[:, 1], np.full(self.margins[:, 1].shape, np.nan)
        if ranked:
            auc[:, slice(None) if window.sample.has_binary_score else ranked] = self.auc()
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

    def fluctuations(
        self, window: SufficientStats, values: Callable[[StackedStats], Floats]
    ) -> Fluctuations:
        """Of `values`, which has a row for each window of a stack."""
        errors = self.counts.errors(lambda counts: values(counts.stats(self.ranked, window)))
        return Fluctuations.of(errors, self.events)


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


def tested_in_segments(windows: Sequence[CountedParts]) -> Fluctuations:
    """Of what `segment_tests` tests, for many windows at once: by test, then by window. That is
    the AUC of two classes, and the accuracy at the window's own class mix."""
    margins = np.stack([each.counts.margins for each in windows], axis=1)
    if margins.shape[-1] > FEW_CLASSES:
        margins = margins.sum(axis=-1, keepdims=True)
    bins, wins = np.zeros((PARTS, len(windows), 2, _BINS)), np.zeros((len(windows), _BINS))
    for place, each in enumerate(windows):
        if each.ranked:
            bins[:, place], wins[place] = each.counts.bins[:, 0], np.asarray(each.counts.wins)[0]

    def values(counts: PartCounts) -> Floats:
        tp, actual = counts.margins[:, :, 0], counts.margins[:, :, 1]
        right = (ratio(tp, actual, 0.0) * actual[0]).sum(axis=-1)
        return np.stack([counts.auc(), ratio(right, actual[0].sum(axis=-1))], axis=-1)

    events = np.array([each.events for each in windows])
    return Fluctuations.of(PartCounts(margins, bins, wins).errors(values), events)
