"""What the sections of a snapshot are made from."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from msgspec import Struct
from numpy.typing import ArrayLike

from monitor.arrays import Floats
from monitor.engine.view import View
from monitor.lazy import cached_property
from monitor.settings import Settings
from monitor.stats import curves
from monitor.stats.curves import Roc, thin
from monitor.stats.result import Result
from monitor.stats.snapshot import (
    RocCurve,
)
from monitor.stats.sufficient import SufficientStats

MOST_CLASSES = 100  # that get curves of their own
MOST_POINTS = 250  # a curve
_ALL_POINTS = 1200  # for one curve of every class together
_FEWEST_POINTS = 50


class EvaluatedWindow(Struct, frozen=True, dict=True):
    view: View
    stats: SufficientStats
    result: Result  # with every metric
    settings: Settings

    @property
    def names(self) -> list[str]:
        return self.result["classes"]

    @property
    def is_binary(self) -> bool:
        """Whether one of two classes is the one that matters."""
        return self.stats.classes == 2 and self.stats.positive is not None

    @cached_property
    def ranked(self) -> list[int]:
        """The classes that get curves: those with an AUC; of too many, the worst."""
        auc = np.array(self.stats.auc)
        if self.stats.positive is not None:
            auc[self.stats.positive] -= 2  # never left out
        worst = np.argsort(auc, kind="stable")[:MOST_CLASSES]
        return sorted(worst[~np.isnan(auc[worst])].tolist())

    @property
    def points(self) -> int:
        """How many a class's curve may have."""
        return int(np.clip(_ALL_POINTS // max(len(self.ranked), 1), _FEWEST_POINTS, MOST_POINTS))


def headline_roc(stats: SufficientStats) -> tuple[Roc, float] | None:
    """The curve behind `roc_auc`, and that value: the positive class's, else the macro average."""
    codes = np.flatnonzero(~np.isnan(stats.auc)).tolist()
    if stats.positive is not None:
        if stats.positive not in codes:
            return None
        return curves.roc(stats.table(stats.positive)), float(stats.auc[stats.positive])
    if not codes:
        return None
    mean = curves.mean_roc(curves.roc(stats.tables[code]) for code in codes)
    return mean, float(np.nanmean(stats.auc))


def stored(axes: Mapping[str, Floats], most: int = MOST_POINTS) -> dict[str, list[float]]:
    """Curves, thinned and rounded. The first axis ascends, and the others follow it."""
    kept = thin(*axes.values(), most=most)
    return {
        name: listed(values[kept], 8 if name == "fpr" else 6)  # a false positive rate can be tiny
        for name, values in axes.items()
    }


def stored_roc(curve: Roc, most: int = MOST_POINTS) -> RocCurve:
    points = stored(curve._asdict(), most)
    return {"fpr": points["fpr"], "tpr": points["tpr"]}


def listed(values: ArrayLike | Sequence[float | None], decimals: int = 6) -> Any:
    """As JSON has them: undefined values are None."""
    rounded = np.round(np.asarray(values, dtype=np.float64), decimals)
    return np.where(np.isfinite(rounded), rounded, np.array(None)).tolist()
