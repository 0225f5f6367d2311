"""Metrics of the events that a threshold flags, each as one sum of cells over another.

The last two axes of a matrix are [[TN, FP], [FN, TP]].
"""

from typing import NamedTuple

import numpy as np
from msgspec import Struct
from numpy.typing import ArrayLike

from monitor.arrays import Floats, ratio

_ALL = ((1, 1), (1, 1))


class CellRatio(Struct, frozen=True):
    """sum(top * matrix) / sum(bottom * matrix)

    >>> float(PRECISION.of(matrices_of(tp=3, fp=1, positives=10, negatives=90)))
    0.75
    """

    top: tuple[tuple[float, float], tuple[float, float]]
    bottom: tuple[tuple[float, float], tuple[float, float]]

    def of(self, matrices: Floats) -> Floats:
        top, bottom = ((matrices * each).sum(axis=(-2, -1)) for each in (self.top, self.bottom))
        return ratio(top, bottom).clip(0, self.highest)

    def gradient(self, matrix: Floats) -> Floats:
        """By each cell's weight: (top - value * bottom) / sum(bottom * matrix)."""
        bottom = np.array(self.bottom)
        return ratio(self.top - self.of(matrix) * bottom, (matrix * bottom).sum())

    @property
    def highest(self) -> float:
        return max(*self.top[0], *self.top[1])


RECALL = CellRatio(((0, 0), (0, 1)), ((0, 0), (1, 1)))  # TP / (TP + FN)
FPR = CellRatio(((0, 1), (0, 0)), ((1, 1), (0, 0)))  # FP / (FP + TN)
PRECISION = CellRatio(((0, 0), (0, 1)), ((0, 1), (0, 1)))  # TP / (TP + FP)
FLAGGED = CellRatio(((0, 1), (0, 1)), _ALL)  # (TP + FP) / all


class Costs(NamedTuple):
    """Of one false positive, and of one false negative."""

    fp: float
    fn: float

    @property
    def mean(self) -> CellRatio:
        """(fp * FP + fn * FN) / all: the expected cost of Elkan (2001), with right decisions
        free."""
        return CellRatio(((0, self.fp), (self.fn, 0)), _ALL)


def matrices_of(tp: ArrayLike, fp: ArrayLike, positives: ArrayLike, negatives: ArrayLike) -> Floats:
    cells = np.broadcast_arrays(np.subtract(negatives, fp), fp, np.subtract(positives, tp), tp)
    return np.stack(cells, axis=-1, dtype=np.float64).reshape(*cells[0].shape, 2, 2).clip(min=0)
