"""Gradients of metrics by the share p[i, j] of each cell of a confusion matrix.

Intervals and comparisons both rest on them, by the delta method: a metric with the centred
gradient g has the variance sum(g[i, j]^2 * p[i, j]) / n. Takahashi, Yamamoto, Kuchiba and Koyama
(2022) work this out for F1. Below, a[k] and q[k] are the actual and predicted shares of class k.
"""

import numpy as np

from monitor.arrays import Bools, Floats, ratio
from monitor.stats import confusion
from monitor.stats.confusion import Confusion


def mcc(counts: Confusion) -> Floats:
    """MCC = C / sqrt(A * Q), with C = trace(p) - a.q, A = 1 - a.a and Q = 1 - q.q. So

        d MCC / d p[i, j] = ([i = j] - q[i] - a[j]) / sqrt(A * Q) + MCC * (a[i] / A + q[j] / Q)

    It is 0 for a model that predicts one class, whose MCC is 0 whatever the events are.
    """
    actual, predicted = counts.actual, counts.predicted
    true_variance, predicted_variance = (
        confusion.variances(shares).sum(axis=-1, keepdims=True) for shares in (actual, predicted)
    )
    of_covariance = np.eye(actual.shape[-1]) - _outer_sum(predicted, actual)
    of_scale = _outer_sum(
        ratio(actual, true_variance, 0.0), ratio(predicted, predicted_variance, 0.0)
    )
    scale, value = np.sqrt(true_variance * predicted_variance), confusion.mcc(counts)
    return ratio(of_covariance, scale[..., None], 0.0) + value[..., None, None] * of_scale


def class_mean(counts: Confusion, of_actual: float, included: Bools) -> Floats:
    """Of the mean over the `included` classes of v[k] = p[k, k] / d[k], where

        d[k] = of_actual * a[k] + (1 - of_actual) * q[k]

    That is precision for `of_actual` 0, recall for 1 and F1 for 1/2. Cell (i, j) is part of a[i]
    and q[j], so it adds [i = j] / d[i] - of_actual * v[i] / d[i] - (1 - of_actual) * v[j] / d[j].
    """
    denominators = of_actual * counts.actual + (1 - of_actual) * counts.predicted
    inverse = ratio(included, denominators * included.sum(axis=-1, keepdims=True), 0.0)
    loss = ratio(counts.tp, denominators, 0.0) * inverse
    diagonal = np.eye(inverse.shape[-1]) * inverse[..., None]
    return diagonal - _outer_sum(of_actual * loss, (1 - of_actual) * loss)


def centred(gradient: Floats, counts: Confusion) -> Floats:
    """Less its mean over the events, since shares add up to 1. Each cell then holds the influence
    value of an event in it."""
    mean = ratio((gradient * counts.matrix).sum(axis=(-2, -1)), counts.total)
    return gradient - mean[..., None, None]


def _outer_sum(of_rows: Floats, of_columns: Floats) -> Floats:
    return of_rows[..., None] + of_columns[..., None, :]
