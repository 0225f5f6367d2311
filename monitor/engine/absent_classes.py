"""A class that none of a model's windows holds any more, even as a score, leaves its results."""

from collections.abc import Sequence

import numpy as np

from monitor.engine.sparse_matrix import SparseMatrix
from monitor.engine.view import View
from monitor.stats.result import Result
from monitor.stats.sparse import scored_classes


def absent_classes(
    views: Sequence[View], results: Sequence[Result], cells: Sequence[SparseMatrix | None]
) -> set[str]:
    """Of the windows of one whole model. Declared classes stay, and so do the last two."""
    classes = views[0].classes
    if len(classes.names) < 3 or views[0].settings.classes or any(v.withheld for v in views):
        return set()
    absent = set(classes.names) - {results[0]["positive"]}
    for result in results:
        absent -= {name for name, own in result["per_class"].items() if own["support"]}
        if absent and result["confusion"]:
            predicted = np.any(result["confusion"], axis=0)
            absent -= {
                name for name, used in zip(result["classes"], predicted, strict=True) if used
            }
    for own in filter(None, cells):
        absent -= {own.classes[code] for code in np.unique(own.predicted).tolist()}
    codes = {code for code, name in enumerate(classes.names) if name in absent}
    for block, rows in (part for view in views for part in reversed(view.contents.parts)):
        if codes and (scores := block.events.scores) is not None and scores.ndim == 2:
            codes -= set(scored_classes(scores[..., rows]).tolist())
    is_any_left = len(classes.names) - len(codes) >= 2
    return {classes.names[code] for code in codes if is_any_left}


def without_classes(result: Result, absent: set[str]) -> Result:
    places = [place for place, name in enumerate(result["classes"]) if name not in absent]
    matrix = result["confusion"]
    return {
        **result,
        "classes": [result["classes"][place] for place in places],
        "confusion": matrix and [[matrix[row][column] for column in places] for row in places],
        "per_class": {n: own for n, own in result["per_class"].items() if n not in absent},
        "per_class_intervals": {
            n: own for n, own in result["per_class_intervals"].items() if n not in absent
        },
    }
