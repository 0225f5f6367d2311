"""Metrics that take scores at their word, as probabilities.

p[k] is an event's probability for class k, and y its label. Means are weighted.
"""

import math
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from monitor.arrays import Array, Bools, Floats, Ints, PerWindow, ratio

BINS = 10
_EPSILON = float(np.finfo(np.float64).eps)
_EDGES = np.linspace(0, 1, BINS + 1)[1:-1]


class CalibrationTerms(NamedTuple):
    """What each event adds to the sums of a `Calibration`."""

    losses: Floats
    errors: Floats
    confidence: Floats
    cells: Array  # twice its bin, and 1 more if it came true
    totals: Floats  # of its probabilities, not weighted

    @classmethod
    def of(
        cls, label: Ints, probabilities: Floats, weight: Floats | None, positive: int | None
    ) -> "CalibrationTerms":
        """`probabilities` has a row a class. Confidence is the positive class's probability, or
        without one the highest."""
        events = np.arange(len(label))
        of_truth = probabilities.take(np.multiply(label, len(label), dtype=np.intp) + events)
        errors = np.einsum("ki,ki->i", probabilities, probabilities) - 2 * of_truth + 1
        losses = -np.log(of_truth.clip(_EPSILON, 1 - _EPSILON))
        if positive is None:
            confidence = probabilities.max(axis=0)
            came_true = of_truth == confidence
            # Of equal highest scores, the first is the prediction.
            tied = np.flatnonzero((probabilities == confidence).sum(axis=0, dtype=np.int16) > 1)
            came_true[tied] = probabilities[:, tied].argmax(axis=0) == label[tied]
        else:
            confidence, came_true = probabilities[positive], label == positive
        cells = (_bin(confidence) * 2 + came_true).astype(np.intp)
        if weight is not None:
            errors, losses, confidence = errors * weight, losses * weight, confidence * weight
        return cls(losses, errors, confidence, cells, probabilities.sum(axis=0))

    def over_and_short(self, classes: int) -> tuple[Bools, Bools]:
        """Whose probabilities add up to more than 1, and whose to less."""
        # Rounding to two decimals moves a sum by this much at most.
        tolerance = min(0.005 * classes, 0.05) + 1e-9
        return ~(self.totals <= 1 + tolerance), self.totals < 1 - tolerance


class Calibration(Struct, frozen=True):
    """Weighted sums over events, so that those of two parts of a stream add up."""

    log_loss: PerWindow  # NaN, as the next, where some event's probabilities fall short of 1
    squared_error: PerWindow  # over all classes
    bins: Floats  # rows: the weight, the weighted confidence, and the weight that came true

    @classmethod
    def of(
        cls,
        label: Ints,
        probabilities: Floats,
        weight: Floats | None,
        positive: int | None,
        classes: int,
    ) -> "Calibration | None":
        """None if some event's probabilities, one row a class, add up to over 1. Only the highest
        is sure to be among probabilities that fall short of 1."""
        terms = CalibrationTerms.of(label, probabilities, weight, positive)
        is_over, is_short = (each.any() for each in terms.over_and_short(classes))
        if is_over or (is_short and positive is not None):
            return None
        by_cell = (np.bincount(terms.cells, part, 2 * BINS) for part in (weight, terms.confidence))
        sums = cls.of_cells(float(terms.losses.sum()), float(terms.errors.sum()), *by_cell)
        return sums.only_bins() if is_short else sums

    @classmethod
    def of_cells(
        cls, losses: PerWindow, errors: PerWindow, weights: Array, confidences: Array
    ) -> "Calibration":
        """The last two are summed by `CalibrationTerms.cells`."""
        both = [each[..., ::2] + each[..., 1::2] for each in (weights, confidences)]
        return cls(losses, errors, np.array([*both, weights[..., 1::2]], np.float64))

    def only_bins(self) -> "Calibration":
        return Calibration(math.nan, math.nan, self.bins)

    def negated(self) -> "Calibration":
        return Calibration(-self.log_loss, -self.squared_error, -self.bins)

    @property
    def is_whole(self) -> bool:
        """Whether every event had a whole distribution."""
        return not math.isnan(self.log_loss)

    def __add__(self, other: "Calibration") -> "Calibration":
        return Calibration(
            self.log_loss + other.log_loss,
            self.squared_error + other.squared_error,
            self.bins + other.bins,
        )

    @property
    def total(self) -> PerWindow:
        return self.bins[0].sum(axis=-1)


def log_loss(sums: Calibration) -> Floats:
    """The mean of -ln p[y] (Good, 1952), with p kept a float's epsilon away from 0 and 1."""
    return ratio(sums.log_loss, sums.total)


def brier(sums: Calibration, classes: int) -> Floats:
    """The mean of sum((p[k] - [k = y])^2), from Brier (1950).

    As scikit-learn scales it: halved for two classes, so 0 to 1 there, and 0 to 2 for more.
    """
    return ratio(np.maximum(sums.squared_error, 0), sums.total) / (2 if classes <= 2 else 1)


def ece(sums: Calibration) -> Floats:
    """Expected calibration error (Naeini, Cooper and Hauskrecht, 2015; Guo et al., 2017).

    Over ten bins of equal width: sum(the bin's share * |its mean confidence - its frequency|).
    """
    _, confidence, came_true = sums.bins
    return ratio(np.abs(confidence - came_true).sum(axis=-1), sums.total)


def sigmoid(log_odds: Floats) -> Floats:
    with np.errstate(over="ignore"):
        return np.asarray(1 / (1 + np.exp(-log_odds)))


def _bin(confidence: Floats) -> Array:
    """Bins are closed on the right, as scikit-learn's `calibration_curve` has them."""
    bins = np.zeros(len(confidence), dtype=np.uint8)
    for edge in _EDGES:
        bins += confidence > edge
    return bins
