"""95% intervals. Each is Wilson's, for a proportion with the estimate's effective sample size.
Leading axes, if any, stand for many windows at once.

Wilson's interval stays inside the metric's range, leans away from its ends, and does not shrink
to a point when a small window happens to be perfect. A metric m that is no proportion gets the
size at which a proportion would vary as much as it does: n = m (1 - m) / Var(m).
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from monitor.arrays import Array, Floats, PerWindow, ratio
from monitor.stats import confusion, gradients
from monitor.stats.confusion import Confusion

Z = 1.959963984540054

# How many events' worth of evidence Hanley and McNeil's variance of an AUC counts for.
_PRIOR_EVENTS = 1.0
_CELLS = -2, -1  # the axes of a matrix


class Bounds(NamedTuple):
    low: Floats
    high: Floats
    se: Floats


def wilson(share: ArrayLike, size: ArrayLike) -> Bounds:
    """(p + z^2/2n ± z sqrt(p (1 - p) / n + z^2/4n^2)) / (1 + z^2/n), from Wilson (1927).

    >>> [round(float(end), 4) for end in wilson(0.5, 100)]
    [0.4038, 0.5962, 0.05]
    """
    share = np.clip(share, 0, 1)
    shrinkage = ratio(Z**2, size)
    se = np.sqrt(ratio(share * (1 - share), size))
    centre, half_width = share + shrinkage / 2, np.sqrt((Z * se) ** 2 + shrinkage**2 / 4)
    low, high = (centre - half_width) / (1 + shrinkage), (centre + half_width) / (1 + shrinkage)
    return Bounds(np.clip(low, 0, share), np.clip(high, share, 1), se)


def student_quantile(z: ArrayLike, freedom: ArrayLike) -> Floats:
    """The quantile of Student's t with the same tail as the normal quantile `z`, from two degrees
    of freedom f up: t^2 = f * (exp(z^2 * (f - 1.5) / (f - 1)^2) - 1).

    >>> student_quantile(Z, [4, 7, 30]).round(2).tolist()
    [2.76, 2.36, 2.04]
    """
    f = np.maximum(freedom, 2)
    return np.asarray(np.sqrt(f * np.expm1(np.square(z) * (f - 1.5) / (f - 1) ** 2)))


def normal_quantile(t: ArrayLike, freedom: ArrayLike) -> Floats:
    """The inverse of `student_quantile`, with the sign of `t`.

    >>> normal_quantile([-2.76, 2.36], [4, 7]).round(2).tolist()
    [-1.96, 1.96]
    """
    f = np.maximum(freedom, 2)
    return np.asarray(np.sign(t) * (f - 1) * np.sqrt(np.log1p(np.square(t) / f) / (f - 1.5)))


def effective_size(weight: ArrayLike, squares: ArrayLike) -> Floats:
    """sum(w)^2 / sum(w^2), from Kish (1965): the number of events when all weigh the same."""
    return ratio(np.square(weight, dtype=np.float64), squares, otherwise=0.0)


def accuracy(counts: Confusion) -> Bounds:
    return wilson(confusion.accuracy(counts), _size(counts))


def precision(counts: Confusion) -> Bounds:
    size = effective_size(counts.matrix.sum(axis=-2), counts.squares.sum(axis=-2))
    return wilson(confusion.precision(counts), size)


def recall(counts: Confusion) -> Bounds:
    size = effective_size(counts.matrix.sum(axis=-1), counts.squares.sum(axis=-1))
    return wilson(confusion.recall(counts), size)


def f1(counts: Confusion) -> Bounds:
    """F1 = 2J / (1 + J), and the Jaccard index J = TP / (TP + FP + FN) is a proportion."""
    involved, squares = (
        cells.sum(axis=-2) + cells.sum(axis=-1) - cells.diagonal(axis1=-2, axis2=-1)
        for cells in (counts.matrix, counts.squares)
    )
    jaccard = ratio(counts.margins[0], involved)
    low, high, se = wilson(jaccard, effective_size(involved, squares))
    return Bounds(2 * low / (1 + low), 2 * high / (1 + high), 2 * se / (1 + jaccard) ** 2)


def macro_precision(counts: Confusion) -> Bounds:
    return _macro(counts, confusion.precision, of_actual=0.0)


def macro_recall(counts: Confusion) -> Bounds:
    return _macro(counts, confusion.recall, of_actual=1.0)


def macro_f1(counts: Confusion) -> Bounds:
    return _macro(counts, confusion.fbeta, of_actual=0.5)


def mcc(counts: Confusion) -> Bounds:
    """The delta method (see `gradients`), on MCC moved from [-1, 1] to [0, 1]."""
    value = confusion.mcc(counts)
    if np.isnan(value).all():
        return Bounds(value, value, value)
    smooth = _smoothed(counts)
    centre, gradient = confusion.mcc(smooth), gradients.mcc(smooth)
    low, high, se = _by_gradient(smooth, gradient / 2, (centre + 1) / 2, (value + 1) / 2)
    return Bounds(2 * low - 1, 2 * high - 1, 2 * se)


def hanley_mcneil(auc: Floats) -> Floats:
    """The variance of an event's placement that an AUC implies, as a share of AUC * (1 - AUC).

    For exponential scores, Hanley and McNeil (1982) give Q1 = AUC / (2 - AUC) and
    Q2 = 2 AUC^2 / (1 + AUC), and the two sides' placements have the variances Q1 - AUC^2 and
    Q2 - AUC^2. This is their mean, so that it does not matter which class is the positive one.

    >>> round(float(hanley_mcneil(np.array(0.5))), 4)  # uniform placements: (1/12) / (1/4)
    0.3333
    """
    return ((1 - auc) / (2 - auc) + auc / (1 + auc)) / 2


def roc_auc(auc: Floats, variances: Floats, sizes: Floats) -> Bounds:
    """The last axis of `variances` and `sizes` holds the positives' and the negatives' part.

    `se` is that of DeLong, DeLong and Clarke-Pearson (1988): se^2 = sum(variance / (n - 1)) over
    the two sides, with the variance of the placements and the size n of each.

    With few events on a side and a high AUC, a handful of misranked events carry all of that
    variance, and a window that lacks them looks both better and surer than it is. So for the
    interval, each side's variance, as a share c of AUC (1 - AUC), is drawn towards Hanley and
    McNeil's by as much as such events are scarce:

        c = (e * observed + hanley_mcneil) / (e + 1), where e = 2 n AUC (1 - AUC)

    and Wilson's size is 1 / sum(c / n). That blend is this project's own;
    benchmarks/interval_coverage.py measures its coverage.
    """
    freedom = np.where(sizes > 1 + 1e-9, sizes - 1, np.nan)
    se = np.sqrt((variances / freedom).sum(axis=-1))
    share = auc[..., None]
    spread = share * (1 - share)
    prior = hanley_mcneil(share)
    evidence = 2 * sizes * spread
    observed = ratio(variances * sizes / freedom, spread, otherwise=0.0)
    relative = (evidence * observed + _PRIOR_EVENTS * prior) / (evidence + _PRIOR_EVENTS)
    low, high, _ = wilson(auc, ratio(1, ratio(relative, sizes).sum(axis=-1)))
    return Bounds(np.where(np.isnan(se), np.nan, low), high, se)


def mean_of(values: Floats, bounds: Bounds, shared_variance: PerWindow) -> Bounds:
    """For the mean of the K defined `values`, from their own intervals and their covariances.

    Each end is built from the classes' own ends on that side, as in Zou and Donner (2008):

        low = mean - sqrt(f * sum((value - its low)^2)) / K

    f, at least 1, is the factor by which the covariances raise the variance of the sum.
    """
    defined = ~np.isnan(values)

    def total(terms: Floats) -> Floats:
        return np.asarray(terms.sum(axis=-1, where=defined))

    count, own_variance = defined.sum(axis=-1), total(bounds.se**2)
    mean, variance = ratio(total(values), count), np.maximum(own_variance + shared_variance, 0)
    inflation = np.maximum(np.where(own_variance == 0, count, ratio(variance, own_variance)), 1)
    down, up = (
        ratio(np.sqrt(inflation * total((end - values) ** 2)), count)
        for end in (bounds.low, bounds.high)
    )
    se = ratio(np.sqrt(variance), count)
    # A mean is less skewed than its parts, so its upper side is no shorter than the plain one.
    return Bounds(np.maximum(mean - down, 0), np.minimum(mean + np.maximum(up, Z * se), 1), se)


def _macro(counts: Confusion, metric: Callable[[Confusion], Floats], of_actual: float) -> Bounds:
    """The delta method. `of_actual` is as in `gradients.class_mean`."""
    value = confusion.macro(counts, metric(counts))
    if np.isnan(value).all():
        return Bounds(value, value, value)
    smooth = _smoothed(counts)
    gradient = gradients.class_mean(smooth, of_actual, smooth.actual > 0)
    return _by_gradient(smooth, gradient, confusion.macro(smooth, metric(smooth)), value)


def _by_gradient(smooth: Confusion, gradient: Floats, centre: ArrayLike, value: Floats) -> Bounds:
    """`gradient` is of the metric, which is `centre` on `smooth`, by each cell's share."""
    variance = (gradients.centred(gradient, smooth) ** 2 * smooth.squares).sum(axis=_CELLS)
    low, high, _ = wilson(value, ratio(np.multiply(centre, np.subtract(1, centre)), variance))
    return Bounds(low, high, np.sqrt(variance))


def _smoothed(counts: Confusion) -> Confusion:
    """The shares of the classes present, with one more event spread over all cells, so that no
    variance is 0 by luck."""
    is_present = counts.actual + counts.predicted > 0
    kept = np.flatnonzero(is_present.reshape(-1, is_present.shape[-1]).any(axis=0))
    matrix, squares = (each[..., kept[:, None], kept] for each in (counts.matrix, counts.squares))
    cells = is_present[..., kept, None] & is_present[..., None, kept]
    event = ratio(1, _size(counts))[..., None, None]
    extra = event * _shares(cells)
    return Confusion(
        (_shares(matrix) + extra) / (1 + event),
        (_shares(squares) + extra) * event / (1 + event) ** 2,
    )


def _shares(cells: Array) -> Floats:
    return ratio(cells, cells.sum(axis=_CELLS, keepdims=True))


def _size(counts: Confusion) -> Floats:
    return effective_size(counts.total, counts.squares.sum(axis=_CELLS))
