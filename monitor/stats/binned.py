"""Counts that add up and subtract, so that AUC and recall of many windows cost one pass.

Scores are counted in a few dozen bins that are fitted to them, which moves an AUC by about 1e-3.
"""

from collections.abc import Sequence
from statistics import NormalDist

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from monitor.arrays import Array, Floats, Ints, ratio
from monitor.lazy import cached_property
from monitor.stats.histogram import ScoreHistogram
from monitor.stats.sample import Sample
from monitor.stats.sketch import STRIDE, Sketch

# Quantiles at even steps of a normal score, so that rare positives, and the first events of a
# shift, are told apart in the tails.
_QUANTILES = np.array([NormalDist().cdf(z) for z in np.linspace(-3.7, 3.7, 39)])
# And even ones of the newest events, whose scores may have shrunk into a few of those bins.
_NEWEST, _OF_NEWEST = 256, np.linspace(0.02, 0.98, 20)
_BINS = len(_QUANTILES) + len(_OF_NEWEST) + 1
_SKETCHES_FITTED, _EVEN = 32, np.linspace(0, 1, _NEWEST)
_MOST_FITTED = 1 << 16  # scores
_IN_CACHE = 4096  # scores
_COUNTED_AT_ONCE = 32  # sketches
_WIDE = 256  # values in a row
_EVENTS, _SUPPORT, _SQUARES, _TP, _ACTUAL, _PREDICTED = range(6)

Edges = dict[int, Floats]  # of the bins, for each class that is ranked


def fit_edges(parts: Sequence[Sample | Sketch], codes: Sequence[int]) -> Edges:
    """`parts` are oldest first, and sketches come before samples."""
    samples = [part for part in parts if isinstance(part, Sample)]
    sketches = [part for part in parts if isinstance(part, Sketch)]
    sketches = sketches[:: -max(len(sketches) // _SKETCHES_FITTED, 1)][::-1]
    edges = {}
    for code in codes:
        histograms = [_smoothed(s.columns[code], s).named() for s in sketches if code in s.columns]
        exact = [sample.column(code) for sample in samples if _ranks(sample, code)]
        scores = np.concatenate([[], *map(_points, histograms), *exact])
        scores = scores if (is_finite := np.isfinite(scores)).all() else scores[is_finite]
        some = scores[:: len(scores) // _MOST_FITTED + 1]
        own = _quantiles(some, _QUANTILES), _quantiles(scores[-_NEWEST:], _OF_NEWEST)
        edges[code] = np.sort(np.concatenate(own))
    return edges


def _smoothed(histogram: ScoreHistogram, sketch: Sketch) -> ScoreHistogram:
    return histogram.smoothed(sketch.score_type == "probability")


def _points(histogram: ScoreHistogram) -> Floats:
    """Scores that are spread as the histogram's are."""
    sides = histogram.positives, histogram.negatives
    is_whole = all(side.dtype.kind == "u" for side in sides)  # and then they add up sooner
    below = np.add(*sides, dtype=np.int64 if is_whole else np.float64).cumsum()
    even = _EVEN * below[-1] if len(below) else below
    even = np.ceil(even).astype(np.int64) if is_whole else even
    return np.asarray(histogram.scores.take(below.searchsorted(even), mode="clip"))


def _quantiles(scores: Floats, shares: Floats) -> Floats:
    """All inf without any score. Events that leave the class out are below the first."""
    known = np.append(np.sort(scores), np.inf)
    return np.asarray(known.take((shares * (len(known) - 1)).astype(np.intp)))


class BinnedCounts(Struct, frozen=True, dict=True):
    """The first axis of each array runs over parts of a stream."""

    edges: Edges
    sums: Floats  # [row, _EVENTS to _PREDICTED, class]
    bins: Floats  # [row, ranked class, negatives or positives, bin]

    @classmethod
    def of_sample(cls, sample: Sample, stops: Ints, edges: Edges) -> "BinnedCounts":
        """A row for the events before each of the ascending `stops`, from the one before it."""
        classes, weight = sample.classes, sample.weight
        lengths = np.diff(stops, prepend=0)

        def by_row(cells: Array, size: int, weights: Floats | None) -> Array:
            places = (np.arange(len(lengths)) * size).repeat(lengths)
            places += cells
            return np.bincount(places, weights, len(lengths) * size).reshape(-1, size)

        # Within each true class: no prediction, a wrong one, or the right one.
        outcomes = sample.label * np.int32(3) + (sample.predicted >= 0)
        outcomes += sample.predicted == sample.label
        events = weights = squares = by_row(outcomes, 3 * classes, None).reshape(-1, classes, 3)
        if weight is not None:
            weights, squares = (
                by_row(outcomes, 3 * classes, own).reshape(events.shape)
                for own in (weight, weight**2)
            )
        sums = [
            *(own[..., 0] + own[..., 1] + own[..., 2] for own in (events, weights, squares)),
            weights[..., 2],
            weights[..., 1] + weights[..., 2],
            by_row(sample.predicted + 1, classes + 1, weight)[:, 1:],
        ]
        bins, scored = np.zeros((len(stops), len(edges), 2, _BINS)), sample.scored()
        if sample.is_scored is not None:
            lengths = np.diff(np.append(0, sample.is_scored.cumsum())[stops], prepend=0)
        for place, (code, own) in enumerate(edges.items()):
            if _ranks(scored, code) and _is_fitted(own):
                cells = _bins_of(scored.column(code), own)
                cells += (scored.label == code).view(np.uint8) * np.uint8(_BINS)
                bins[:, place] = by_row(cells, 2 * _BINS, scored.weight).reshape(-1, 2, _BINS)
        return cls(edges, np.stack(sums, axis=1, dtype=np.float64), bins)

    @classmethod
    def of_sketches(cls, sketches: Sequence[Sketch], classes: int, edges: Edges) -> "BinnedCounts":
        """A row for each."""
        bins = np.zeros((len(sketches), len(edges), 2, _BINS))
        fitted = [code for code, own in edges.items() if _is_fitted(own)]
        for start in range(0, len(sketches) if fitted else 0, _COUNTED_AT_ONCE):
            some = sketches[start : start + _COUNTED_AT_ONCE]
            histograms = [sketch.histograms(fitted) for sketch in some]
            for place, (code, own) in enumerate(edges.items()):
                if rows := [row for row, each in enumerate(histograms) if code in each]:
                    smoothed = [_smoothed(histograms[row][code], some[row]) for row in rows]
                    bins[start:][rows, place] = _counted(smoothed, own)
        return cls(edges, _sums(sketches, classes), bins)

    @classmethod
    def concat(cls, parts: Sequence["BinnedCounts"]) -> "BinnedCounts":
        sums, bins = zip(*((part.sums, part.bins) for part in parts), strict=True)
        return cls(parts[0].edges, np.concatenate(sums), np.concatenate(bins))

    def __len__(self) -> int:
        return len(self.sums)

    def __getitem__(self, rows: slice | Array) -> "BinnedCounts":
        return replace(self, sums=self.sums[rows], bins=self.bins[rows])

    def between(self, starts: Ints, stops: Ints) -> "BinnedCounts":
        """A row for the total of the rows from each start up to its stop."""
        sums, bins = (running[stops] - running[starts] for running in self._running)
        return BinnedCounts(self.edges, sums, bins)

    def total(self) -> "BinnedCounts":
        return replace(self, sums=self.sums.sum(axis=0)[None], bins=self.bins.sum(axis=0)[None])

    def scaled(self, factors: Floats) -> "BinnedCounts":
        """This one row with so many times its events, for each factor."""
        sums, bins = (np.multiply.outer(factors, part[0]) for part in (self.sums, self.bins))
        return replace(self, sums=sums, bins=bins)

    def less(self, parts: "BinnedCounts") -> "BinnedCounts":
        """This one row, without each of `parts` in turn."""
        return replace(self, sums=self.sums - parts.sums, bins=self.bins - parts.bins)

    def without_predictions(self, rows: Array) -> "BinnedCounts":
        sums = self.sums.copy()
        sums[rows, _TP:] = 0
        return replace(self, sums=sums)

    @property
    def ranked(self) -> list[int]:
        """The classes whose scores are counted."""
        return list(self.edges)

    @property
    def events(self) -> Floats:
        return self.sums[:, _EVENTS]

    @property
    def support(self) -> Floats:
        return self.sums[:, _SUPPORT]

    @property
    def squares(self) -> Floats:
        """The sums of the squared weights."""
        return self.sums[:, _SQUARES]

    @property
    def margins(self) -> tuple[Floats, Floats, Floats]:
        """Of the confusion matrix: its diagonal, and the sums of its rows and of its columns."""
        return self.sums[:, _TP], self.sums[:, _ACTUAL], self.sums[:, _PREDICTED]

    def recall(self) -> Floats:
        return ratio(self.sums[:, _TP], self.sums[:, _ACTUAL])

    def roc_auc(self) -> Floats:
        """Of the ranked classes."""
        return binned_auc(self.bins)

    def by_side(self, by_class: Floats) -> Floats:
        """For each ranked class, the sum over the other classes and its own."""
        own = by_class[:, self.ranked]
        return np.stack([by_class.sum(axis=1, keepdims=True) - own, own], axis=-1)

    def placements(self) -> Floats:
        """For an event in each cell of `bins`, the share of the other side that it is ranked
        rightly against. Either side's mean is the AUC (DeLong et al., 1988)."""
        shares = ratio(self.bins, self.bins.sum(axis=-1, keepdims=True))
        below = shares.cumsum(axis=-1) - shares / 2
        return np.stack([1 - below[..., 1, :], below[..., 0, :]], axis=-2)

    @cached_property
    def _running(self) -> list[Floats]:
        return [_running_totals(self.sums), _running_totals(self.bins)]


def binned_auc(bins: Floats, wins: Floats | float = 0.5) -> Floats:
    """sum(P_b * (N_below_b + N_b * wins_b)) / (P * N), over the bins b of the last axis. `wins` is
    the share of a bin's own pairs that the positive wins; by default they are ties."""
    negatives, positives = bins[..., 0, :], bins[..., 1, :]
    below = negatives.cumsum(axis=-1)
    won = np.einsum("...b,...b", positives, below - negatives * (1 - wins))
    return ratio(won, positives.sum(axis=-1) * below[..., -1]).clip(0, 1)


def _sums(sketches: Sequence[Sketch], classes: int) -> Floats:
    """As in `BinnedCounts`."""
    if not sketches:
        return np.zeros((0, 6, classes))
    label, predicted = np.divmod(np.concatenate([each.cells for each in sketches]), STRIDE)
    predicted -= 1
    events, weights, squares = np.concatenate([each.sums for each in sketches], axis=1)
    row = classes * np.arange(len(sketches)).repeat([len(each.cells) for each in sketches])
    given, size = weights * (predicted >= 0), len(sketches) * classes
    by_label = events, weights, squares, weights * (predicted == label), given
    sums = [np.bincount(row + label, part, size) for part in by_label]
    sums.append(np.bincount(row + predicted.clip(0), given, size))
    return np.stack([each.reshape(-1, classes) for each in sums], axis=1, dtype=np.float64)


def _bins_of(scores: Floats, edges: Floats) -> Array:
    """`edges.searchsorted(scores, "right")`, in a quarter of the time: nothing branches."""
    bins = np.empty(len(scores), np.uint8)
    for start in range(0, len(scores), _IN_CACHE):
        is_past = np.ascontiguousarray(scores[start : start + _IN_CACHE]) >= edges[:, None]
        is_past.view(np.uint8).sum(axis=0, dtype=np.uint8, out=bins[start : start + _IN_CACHE])
    return bins


def _counted(histograms: Sequence[ScoreHistogram], edges: Floats) -> Floats:
    """[histogram, side, bin]. Edges are far fewer than scores, so it is they that are looked up."""
    bounds = np.zeros((len(histograms), len(edges) + 2), np.intp)
    bounds[:, 1:-1] = [each.scores.searchsorted(edges) for each in histograms]
    bounds[:, -1] = [len(each.scores) for each in histograms]
    bounds += (bounds[:, -1].cumsum() - bounds[:, -1])[:, None]
    is_filled, bins = bounds[:, :-1] < bounds[:, 1:], np.zeros((2, len(histograms), _BINS))
    sides = [each.negatives for each in histograms], [each.positives for each in histograms]
    for own, side in zip(bins, sides, strict=True):
        weights = np.concatenate(side, dtype=np.float64)
        own[:, : len(edges) + 1][is_filled] = np.add.reduceat(weights, bounds[:, :-1][is_filled])
    return bins.swapaxes(0, 1)


def _running_totals(rows: Floats) -> Floats:
    """From a row of zeros on."""
    totals = np.empty((len(rows) + 1, *rows.shape[1:]))
    totals[0] = 0
    if totals[0].size < _WIDE:
        rows.cumsum(axis=0, out=totals[1:])
    else:  # cumsum goes down one column at a time, which takes five times as long
        for before, row, after in zip(totals, rows, totals[1:], strict=False):
            np.add(before, row, out=after)
    return totals


def _is_fitted(edges: Floats) -> bool:
    """A class that no event names has no AUC."""
    return bool(edges[0] < np.inf)


def _ranks(sample: Sample, code: int) -> bool:
    return sample.has_columns or (sample.has_binary_score and code == sample.positive)
