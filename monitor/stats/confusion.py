"""Metrics of a confusion matrix. Leading axes, if any, stand for many windows at once.

TP, FP, FN and TN are of one class against the rest. a[k] and q[k] are the actual and the predicted
share of class k. The per-class metrics and their averages are as in Sokolova and Lapalme (2009).
"""

from collections.abc import Sequence

import numpy as np
from msgspec import Struct

from monitor.arrays import Array, Floats, ratio
from monitor.lazy import cached_property


class Confusion(Struct, frozen=True, dict=True):
    """
    >>> cells = np.array([[90_000, 10_000], [10_000, 90_000]])
    >>> round(float(mcc(Confusion(cells, cells))), 12)
    0.8
    """

    matrix: Array  # rows are true classes
    squares: Array  # the cells' squared weights, on any scale: for effective sample sizes

    @cached_property
    def total(self) -> Floats:
        return np.asarray(self.matrix.sum(axis=(-2, -1)), dtype=np.float64)

    @cached_property
    def margins(self) -> Sequence[Array]:
        """The diagonal, and the sums of the rows and of the columns."""
        matrix = self.matrix
        return matrix.diagonal(axis1=-2, axis2=-1), matrix.sum(axis=-1), matrix.sum(axis=-2)

    # The rest are shares of the total, which cannot overflow however large the counts are.

    @cached_property
    def tp(self) -> Floats:
        return self._share(self.margins[0])

    @cached_property
    def actual(self) -> Floats:
        return self._share(self.margins[1])

    @cached_property
    def predicted(self) -> Floats:
        return self._share(self.margins[2])

    def _share(self, weights: Array) -> Floats:
        return ratio(weights, self.total[..., None])


class Margins(Confusion, frozen=True):
    """All that the metrics here need of a matrix. `matrix` has just the three rows of `margins`."""

    @cached_property
    def total(self) -> Floats:
        return np.asarray(self.margins[1].sum(axis=-1))

    @cached_property
    def margins(self) -> Sequence[Array]:
        return [self.matrix[..., row, :] for row in range(3)]


def accuracy(counts: Confusion) -> Floats:
    """The sum of all classes' TP, over the total."""
    return ratio(counts.margins[0].sum(axis=-1), counts.total)


def precision(counts: Confusion) -> Floats:
    """TP / (TP + FP)"""
    return ratio(counts.tp, counts.predicted)


def recall(counts: Confusion) -> Floats:
    """TP / (TP + FN)"""
    return ratio(counts.tp, counts.actual)


def fbeta(counts: Confusion, beta: float = 1.0) -> Floats:
    """(1 + beta^2) TP / ((1 + beta^2) TP + beta^2 FN + FP), after van Rijsbergen (1979)."""
    return ratio((1 + beta**2) * counts.tp, beta**2 * counts.actual + counts.predicted)


def specificity(counts: Confusion) -> Floats:
    """TN / (TN + FP)"""
    return 1 - np.minimum(ratio(counts.predicted - counts.tp, rest(counts.actual)), 1)


def mcc(counts: Confusion) -> Floats:
    """(accuracy - a.q) / sqrt((1 - a.a) (1 - q.q)): Matthews (1975), for any number of classes
    as in Gorodkin (2004). A model that predicts one class while the truth varies has 0.
    """
    covariance = accuracy(counts) - _chance(counts)
    truth, predictions = (
        variances(counts.actual).sum(axis=-1),
        variances(counts.predicted).sum(axis=-1),
    )
    return correlation(covariance, truth, predictions)


def class_mcc(counts: Confusion) -> Floats:
    """(TP TN - FP FN) / sqrt((TP + FP) (TP + FN) (TN + FP) (TN + FN)), from Matthews (1975)."""
    covariance = counts.tp - counts.actual * counts.predicted
    return correlation(covariance, variances(counts.actual), variances(counts.predicted))


def kappa(counts: Confusion) -> Floats:
    """(accuracy - a.q) / (1 - a.q), from Cohen (1960)."""
    chance = _chance(counts)
    varies = np.count_nonzero(counts.actual, axis=-1) > 1
    return np.where(varies, ratio(accuracy(counts) - chance, 1 - chance), np.nan)


def macro(counts: Confusion, values: Floats) -> Floats:
    """The mean over the classes that are true or predicted, with 0/0 as 0."""
    present = counts.actual + counts.predicted > 0
    return ratio(np.nansum(values * present, axis=-1), present.sum(axis=-1))


def weighted(counts: Confusion, values: Floats) -> Floats:
    """The sum of a[k] * values[k], with 0/0 as 0."""
    return ratio(np.nansum(values * counts.actual, axis=-1), counts.actual.sum(axis=-1))


def correlation(covariance: Floats, true_variance: Floats, predicted_variance: Floats) -> Floats:
    value = ratio(covariance, np.sqrt(true_variance * predicted_variance), otherwise=0.0)
    return np.where(true_variance > 0, value.clip(-1, 1), np.nan)


def rest(shares: Floats) -> Floats:
    """The other classes' share: exactly 0 for a class that stands alone, as 1 - share is not."""
    return np.asarray(shares.sum(axis=-1, keepdims=True) - shares)


def variances(shares: Floats) -> Floats:
    """Of each class's indicator: share * (1 - share)."""
    return shares * rest(shares)


def _chance(counts: Confusion) -> Floats:
    return np.asarray((counts.actual * counts.predicted).sum(axis=-1))
