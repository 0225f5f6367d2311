"""One class against the rest: ROC, precision-recall and reliability."""

import numpy as np
from msgspec.structs import replace

from monitor.arrays import ratio
from monitor.outputs.snapshot.window import (
    EvaluatedWindow,
    headline_roc,
    listed,
    stored,
    stored_roc,
)
from monitor.stats import curves
from monitor.stats.snapshot import (
    PrecisionRecallCurve,
    PrecisionRecallSection,
    ReferenceSection,
    ReliabilitySection,
    RocCurve,
    RocSection,
)
from monitor.stats.sufficient import SufficientStats

_FALLEN_CLASSES = 3


def roc(window: EvaluatedWindow) -> RocSection | None:
    if not window.ranked:
        return None
    stats = window.stats
    macro = curves.mean_roc(curves.roc(table) for table in stats.tables if table.has_both)
    return {
        "per_class": {
            window.names[code]: _class_roc(stats, code, window.points) for code in window.ranked
        },
        "micro": stored_roc(curves.roc_of_pieces(stats.micro_table())),
        "macro": stored_roc(macro),
    }


def precision_recall(window: EvaluatedWindow) -> PrecisionRecallSection | None:
    if not window.ranked:
        return None
    per_class: dict[str, PrecisionRecallCurve] = {}
    for code in window.ranked:
        curve = stored(curves.precision_recall(window.stats.tables[code])._asdict(), window.points)
        per_class[window.names[code]] = {"recall": curve["recall"], "precision": curve["precision"]}
    return {"per_class": per_class}


def reliability(window: EvaluatedWindow) -> ReliabilitySection | None:
    sums = window.stats.calibration
    if sums is None or not sums.total:
        return None
    weight, confidence, came_true = sums.bins
    return {
        "of": "positive" if window.is_binary else "highest",
        "weight": weight.tolist(),
        "confidence": listed(ratio(confidence, weight)),
        "came_true": listed(ratio(came_true, weight)),
    }


def reference(window: EvaluatedWindow) -> ReferenceSection | None:
    """The ROC of the events that alerts compare with; and of the classes that fell furthest."""
    view = window.view
    if view.reference is None:
        return None
    then = replace(view, contents=view.reference).stats()
    before, now = headline_roc(then), headline_roc(window.stats)
    if before is None or now is None:
        return None
    change = (window.stats.auc - then.auc)[window.ranked]
    fallen = [window.ranked[place] for place in np.argsort(change) if change[place] < 0]
    return {
        "events": view.reference.events,
        "auc": before[1],
        **stored_roc(before[0]),
        "per_class": {
            window.names[code]: {
                "auc": float(then.auc[code]),
                **_class_roc(then, code, window.points),
            }
            for code in ([] if window.is_binary else fallen[:_FALLEN_CLASSES])
        },
    }


def _class_roc(stats: SufficientStats, code: int, points: int) -> RocCurve:
    return stored_roc(curves.roc(stats.tables[code]), points)
