"""Influence values (Hampel, 1974): each event's first-order part in a metric's error.

    metric - its true value ≈ sum(u[i]), so Var(metric) = sum(u[i]^2)

For two models on the same events, Var(a - b) = sum((u_a[i] - u_b[i])^2), with no covariance matrix.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from monitor.arrays import Floats, ratio
from monitor.stats import confusion, gradients
from monitor.stats.confusion import Confusion
from monitor.stats.intervals import effective_size
from monitor.stats.pairs import placements
from monitor.stats.sample import Sample
from monitor.stats.sufficient import SufficientStats


def on_auc(stats: SufficientStats, code: int) -> Floats:
    """w * (placement - AUC) / the side's weight, times sqrt(n / (n - 1)) for its effective size n.

    The squares add up to the variance of DeLong, DeLong and Clarke-Pearson (1988), here in n log n
    as in Sun and Xu (2014). NaN where a side has one event: it has no variance. An event without
    a score has no influence.
    """
    whole, sample = stats.sample, stats.scored
    assert isinstance(whole, Sample) and isinstance(sample, Sample)
    if sample.has_binary_score:
        code = sample.positive or 0  # both classes have one AUC
    _, influences = placements(sample, code, stats.table(code))
    support, squares = stats.scored_support, stats.once(_squares)
    sizes = effective_size(
        [confusion.rest(support)[code], support[code]],
        [confusion.rest(squares)[code], squares[code]],
    )
    others, own = np.sqrt(sizes / np.where(sizes > 1 + 1e-9, sizes - 1, np.nan))
    influences *= np.where(sample.label == code, own, others)
    if sample.weight is not None:
        influences *= sample.weight
    if whole.is_scored is None:
        return influences
    of_all = np.zeros(whole.events)
    of_all[whole.is_scored] = influences
    return of_all


def _squares(stats: SufficientStats) -> Floats:
    return stats.scored.support(power=2)


class Linearization(NamedTuple):
    """A metric of a confusion matrix, with its centred gradient (see `gradients`)."""

    value: float
    gradient: Floats
    counts: Confusion

    def on_events(self, sample: Sample) -> Floats:
        """The influence values: w * gradient[label, predicted] / the total weight."""
        padded = np.pad(self.gradient, ((0, 0), (1, 0))) / self.counts.total
        influences: Floats = padded.take(sample.cells())
        return influences if sample.weight is None else influences * sample.weight

    def variance(self) -> float:
        """The sum of the squares of `on_events`, which the matrix alone gives."""
        return float((self.gradient**2 * self.counts.squares).sum() / self.counts.total**2)

    def one_error(self) -> float:
        """The square of how far the metric moves when one right prediction turns wrong."""
        present = np.flatnonzero(self.counts.actual + self.counts.predicted)
        gradient = self.gradient[np.ix_(present, present)]
        turns = (gradient.diagonal()[:, None] - gradient) ** 2
        mean = ratio(turns.sum(), turns.size - len(present), otherwise=1.0)
        return float(mean / effective_size(self.counts.total, self.counts.squares.sum()) ** 2)


def accuracy(counts: Confusion, _: int | None) -> Linearization:
    return _linearized(confusion.accuracy(counts), np.eye(len(counts.matrix)), counts)


def mcc(counts: Confusion, _: int | None) -> Linearization:
    return _linearized(confusion.mcc(counts), gradients.mcc(counts), counts)


def f1(counts: Confusion, positive: int | None) -> Linearization:
    """The positive class's, or else the macro average."""
    values = confusion.fbeta(counts)
    if positive is None:
        value, included = confusion.macro(counts, values), counts.actual + counts.predicted > 0
    else:
        value, included = values[positive], np.arange(len(values)) == positive
    return _linearized(value, gradients.class_mean(counts, 0.5, included), counts)


LINEAR: dict[str, Callable[[Confusion, int | None], Linearization]] = {
    "mcc": mcc,
    "f1": f1,
    "accuracy": accuracy,
}


def _linearized(value: Floats, gradient: Floats, counts: Confusion) -> Linearization:
    return Linearization(float(value), gradients.centred(gradient, counts), counts)
