"""The ROC of each fold, and their mean."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from monitor.arrays import Floats
from monitor.engine.view import View
from monitor.outputs.snapshot.window import headline_roc, stored, stored_roc
from monitor.stats import curves
from monitor.stats.snapshot import (
    FoldCurve,
    FoldsSection,
)

_POINTS = 100


class Fold(NamedTuple):
    """Small, so that the events need not be kept."""

    curve: FoldCurve
    tpr: Floats  # on the common grid


def fold_of(name: str, view: View) -> Fold | None:
    """None where the fold has no AUC."""
    if (found := headline_roc(view.stats())) is None:
        return None
    curve, auc = found
    points, events = stored_roc(curve, _POINTS), view.contents.events
    return Fold({"name": name, "events": events, "auc": auc, **points}, curves.on_grid(curve))


def slices(view: View, count: int) -> FoldsSection | None:
    """The window itself, cut into folds."""
    parts = enumerate(view.folds(count), 1)
    folds = [fold_of(f"slice {number}", part) for number, part in parts]
    return mean_over(folds, f"{len(folds)} consecutive slices of the events, oldest first")


def mean_over(folds: Sequence[Fold | None], source: str) -> FoldsSection | None:
    """`source` says in words what the folds are. The spread is their standard deviation."""
    defined = [fold for fold in folds if fold is not None]
    if lacking := len(folds) - len(defined):
        source += f"; {len(defined)} are drawn, and {lacking} left out for lack of an AUC"
    if len(defined) < 2:
        return None
    aucs, tprs = [fold.curve["auc"] for fold in defined], [fold.tpr for fold in defined]
    mean, spread = (curves.from_grid(of(tprs, axis=0)) for of in (np.mean, np.std))
    points = stored(mean._asdict() | {"tpr_sd": spread.tpr})
    return {
        "source": source,
        "folds": [fold.curve for fold in defined],
        "mean": {
            "auc": float(np.mean(aucs)),
            "auc_sd": float(np.std(aucs)),
            "fpr": points["fpr"],
            "tpr": points["tpr"],
            "tpr_sd": points["tpr_sd"],
        },
    }
