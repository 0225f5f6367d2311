"""A snapshot, as JSON has it. A section or a value that is undefined is None."""

from typing import Literal, NotRequired, TypedDict

from monitor.stats.alert_status import AlertEvent
from monitor.stats.mistake import Mistake
from monitor.stats.result import Result


class RocCurve(TypedDict):
    fpr: list[float]
    tpr: list[float]


class CurveWithAuc(RocCurve):
    auc: float  # the exact metric, not the area under these points


class RocSection(TypedDict):
    per_class: dict[str, RocCurve]  # one-vs-rest
    micro: RocCurve
    macro: RocCurve


class ClassPair(TypedDict):
    classes: list[str]
    directions: list[CurveWithAuc]  # by the score of each of the two classes
    mean: CurveWithAuc


class PairsSection(TypedDict):
    count: int
    classes: list[str]
    auc: list[list[float | None]]  # [a][b], by a's score
    macro: RocCurve | None
    worst: list[ClassPair]


class FoldCurve(CurveWithAuc):
    name: str
    events: int


class MeanCurve(CurveWithAuc):
    auc_sd: float
    tpr_sd: list[float]


class FoldsSection(TypedDict):
    source: str  # what the folds are, in words
    folds: list[FoldCurve]
    mean: MeanCurve
    field: NotRequired[str]  # where they are a column's values, and no mere stretches of events


# "threshold", and at each of those "mcc", "f1" and a key such as "f2" for each beta.
ThresholdCurves = dict[str, list[float]]


class ThresholdsSection(TypedDict):
    current: float | None
    per_class: dict[str, ThresholdCurves]


class PrecisionRecallCurve(TypedDict):
    recall: list[float]
    precision: list[float]


class PrecisionRecallSection(TypedDict):
    per_class: dict[str, PrecisionRecallCurve]


class ReliabilitySection(TypedDict):
    of: Literal["positive", "highest"]  # whose probability is binned
    weight: list[float]
    confidence: list[float | None]
    came_true: list[float | None]


class ReferenceSection(CurveWithAuc):
    events: int
    per_class: dict[str, CurveWithAuc]  # those that fell furthest


class Stretch(TypedDict):
    """Its two ends."""

    seen: list[int]
    times: list[str | None]


class FallMark(Stretch):
    segment: str  # empty for the whole model
    values: dict[str, float | None]  # by the timeline's metric


class VersionStart(TypedDict):
    name: str
    seen: int
    time: str | None


class TimelineSection(TypedDict):
    source: str  # what a point is, in words
    seen: list[int]
    end: list[str | None]
    metrics: dict[str, dict[str, list[float | None]]]  # each "value", "low", "high", "estimated"
    # A snapshot of release 0.1.0 lacks the rest.
    start: NotRequired[list[str | None]]
    events: NotRequired[list[int]]  # where steps are of time
    versions: NotRequired[list[VersionStart]]
    # Only a page's own timeline has these.
    extent: NotRequired[Stretch]
    usual: NotRequired[dict[str, list[float]]]  # low and high, by metric
    falls: NotRequired[list[FallMark]]


class Snapshot(TypedDict):
    """One window's result with its curves: all that its figures are drawn from.

    A plain dict. docs/pages.md describes each key.

    Examples
    --------
    >>> from monitor import replay_snapshots
    >>> [snapshot] = replay_snapshots({"label": [0, 0, 1, 1], "score": [0.1, 0.4, 0.35, 0.8]})
    >>> snapshot["result"]["metrics"]["roc_auc"], snapshot["roc"]["per_class"]["1"]["tpr"]
    (0.75, [0.0, 0.0, 0.5, 0.5, 1.0, 1.0])
    """

    format: int
    taken: str | None
    score_type: str
    colours: list[int]  # for each of the result's classes
    result: Result  # with every metric
    alerts: list[AlertEvent]
    mistakes: NotRequired[list[Mistake]]
    timeline: TimelineSection | None
    roc: RocSection | None
    pairs: PairsSection | None
    folds: FoldsSection | None
    thresholds: ThresholdsSection | None
    precision_recall: PrecisionRecallSection | None
    reliability: ReliabilitySection | None
    reference: ReferenceSection | None
    figures: list[str]  # the names of those that this data gives
