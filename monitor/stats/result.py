"""A window's result, as JSON has it. An undefined value is None."""

import math
from typing import Any, NotRequired, TypedDict

# Past this, what grows with the square of the classes is left out where results are many.
FEW_CLASSES = 30


class Interval(TypedDict):
    low: float
    high: float
    se: float
    design_effect: NotRequired[float]  # where dependence has widened it: the factor in se^2


class Estimate(TypedDict):
    """What is to be expected of the window's predictions that came without a label."""

    events: int
    confusion: list[list[float]] | None
    metrics: dict[str, float | None]
    per_class: dict[str, dict[str, float | None]]
    intervals: dict[str, Interval | None]
    gap: dict[str, float | None]  # measured less estimated, on the window's labelled events
    drift: dict[str, float | None]  # from the reference: "scores" and "predictions", 0 to 1


class VersionBegan(TypedDict):
    version: str
    time: str


class Weighting(TypedDict):
    """What a model's intervals show of its weights."""

    units: list[float]  # for each class, the weight that counts as one event
    roc_auc_variance: float | None  # if the events are independent


class Result(TypedDict):
    """The metrics of one window of one model or segment.

    A plain dict, in which an undefined value is None. docs/metrics.md describes each key.

    Examples
    --------
    >>> from monitor import replay
    >>> [result] = replay({"label": [1, 1], "score": [0.9, 0.2]})
    >>> result["events"], result["metrics"]["recall"], result["metrics"]["roc_auc"]
    (2, 0.5, None)
    """

    model: str
    segment: dict[str, str]
    window: str
    end: str | None
    seen: int
    events: int
    unscored: int  # of those, the events without a score
    classes: list[str]
    positive: str | None
    confusion: list[list[float]] | None  # rows are true classes
    auc_error_bound: float
    metrics: dict[str, float | None]
    per_class: dict[str, dict[str, float | None]]
    intervals: dict[str, Interval | None]
    per_class_intervals: dict[str, dict[str, Interval | None]]
    fluctuations: NotRequired[dict[str, list[float]]]  # of a timed segment, for `worst_segments`
    weighting: NotRequired[Weighting]  # for `worst_segments`, where the intervals are left out
    estimated: NotRequired[Estimate]
    version: NotRequired[str]  # of a result that is one version's
    versions_began: NotRequired[list[VersionBegan]]  # in a step of the history
    withheld: NotRequired[str]  # why the values are missing


def is_segment(result: Result) -> bool:
    """Not a whole model's, nor a version's."""
    return bool(result["segment"]) and "version" not in result


def defined(value: Any) -> float | None:
    return float(value) if math.isfinite(value) else None
