"""The keywords of the Python calls. Generated from the settings: run `make generate`."""

from collections.abc import Iterable, Mapping
from datetime import datetime, timedelta, tzinfo
from os import PathLike
from typing import Any, Literal, TypedDict


class FigureKeywords(TypedDict, total=False):
    format: Literal["png", "svg"] | None
    log_fpr: bool | None
    folds: int | str | None
    fold_field: str | None


class LimitsKeywords(TypedDict, total=False):
    classes: int | str | None
    models: int | str | None
    segment_values: int | str | None
    versions: int | str | None
    name: int | str | None
    line: int | str | None
    nesting: int | str | None
    ahead: str | timedelta | None
    samples: int | str | None


class JoinKeywords(TypedDict, total=False):
    max_wait: str | timedelta | None
    time: Literal["later", "prediction"] | None
    delay: str | timedelta | None
    default_label: str | int | None
    default_after: str | timedelta | Literal[0] | None
    default_unless: Mapping[str, Any] | Iterable[str] | None
    sampled: bool | None


class AlertKeywords(TypedDict, total=False):
    enabled: bool | None
    drop: float | str | None
    false_alarms: str | None
    segments: bool | None
    drift: bool | None


class HistoryKeywords(TypedDict, total=False):
    keep: str | timedelta | None


class PerModelKeywords(TypedDict, total=False):
    windows: Iterable[int | str | timedelta] | int | str | timedelta | None
    window: Iterable[int | str | timedelta] | int | str | timedelta | None
    segments: Iterable[str] | str | None
    segment: Iterable[str] | str | None
    classes: Iterable[object] | None
    positive: str | int | None
    threshold: float | str | None
    score_type: Literal["probability", "logit", "raw"] | None
    score_of: Literal["positive", "predicted"] | None
    map_labels: Mapping[Any, object] | str | None
    map_predictions: Mapping[Any, object] | str | None
    missing_prediction: Literal["reject", "wrong"] | None
    join_max_wait: str | timedelta | None
    join: JoinKeywords | None
    join_time: Literal["later", "prediction"] | None
    join_delay: str | timedelta | None
    join_default_label: str | int | None
    default_label: str | int | None
    join_default_after: str | timedelta | Literal[0] | None
    default_after: str | timedelta | Literal[0] | None
    join_default_unless: Mapping[str, Any] | Iterable[str] | None
    default_unless: Mapping[str, Any] | Iterable[str] | None
    join_sampled: bool | None
    floors: Mapping[str, str | Iterable[str]] | Iterable[str] | None
    floor: Mapping[str, str | Iterable[str]] | Iterable[str] | None
    reference: int | str | timedelta | PathLike[str] | None
    alert_enabled: bool | None
    alerting: bool | None
    alert: AlertKeywords | None
    alert_drop: float | str | None
    alert_false_alarms: str | None
    false_alarms: str | None
    alert_segments: bool | None
    alert_drift: bool | None


class _Group1(TypedDict, total=False):
    """For Replay, Compare."""

    figure_format: Literal["png", "svg"] | None
    report: str | PathLike[str] | None


class _Group2(TypedDict, total=False):
    """For Monitor, Replay, ReplaySnapshots, Compare."""

    figure: FigureKeywords | None
    max_rejected: float | str | None
    limits_models: int | str | None
    limits_line: int | str | None
    limits_nesting: int | str | None
    fields: Mapping[str, str] | Iterable[str] | None
    field: Mapping[str, str] | Iterable[str] | None
    timezone: str | tzinfo | None
    time_format: str | None
    encoding: str | None
    join_max_wait: str | timedelta | None
    join: JoinKeywords | None
    join_time: Literal["later", "prediction"] | None
    join_delay: str | timedelta | None
    join_default_label: str | int | None
    default_label: str | int | None
    join_default_after: str | timedelta | Literal[0] | None
    default_after: str | timedelta | Literal[0] | None
    join_default_unless: Mapping[str, Any] | Iterable[str] | None
    default_unless: Mapping[str, Any] | Iterable[str] | None
    join_sampled: bool | None


class _Group3(TypedDict, total=False):
    """For Monitor, Replay, Compare."""

    figure_log_fpr: bool | None
    log_fpr: bool | None


class _Group4(TypedDict, total=False):
    """For Monitor, Replay, ReplaySnapshots."""

    figure_folds: int | str | None
    limits_segment_values: int | str | None
    windows: Iterable[int | str | timedelta] | int | str | timedelta | None
    window: Iterable[int | str | timedelta] | int | str | timedelta | None
    segments: Iterable[str] | str | None
    segment: Iterable[str] | str | None
    floors: Mapping[str, str | Iterable[str]] | Iterable[str] | None
    floor: Mapping[str, str | Iterable[str]] | Iterable[str] | None
    reference: int | str | timedelta | PathLike[str] | None
    alert_enabled: bool | None
    alerting: bool | None
    alert: AlertKeywords | None
    alert_drop: float | str | None
    alert_false_alarms: str | None
    false_alarms: str | None
    alert_segments: bool | None
    alert_drift: bool | None
    metrics: Iterable[str] | str | None
    estimate: bool | None
    history_keep: str | timedelta | None
    history: HistoryKeywords | None


class _Group5(TypedDict, total=False):
    """For Replay, ReplaySnapshots."""

    figure_fold_field: str | None
    step: int | str | timedelta | None


class _Group6(TypedDict, total=False):
    """For Replay, ReplaySnapshots, Compare."""

    since: str | datetime | timedelta | None
    until: str | datetime | timedelta | None
    partition_margin: str | timedelta | Literal[0] | None
    labels: Any | None
    as_of: str | datetime | None


class _Group7(TypedDict, total=False):
    """For Monitor, Replay, ReplaySnapshots, Compare, RiverMetric."""

    limits_classes: int | str | None
    limits: LimitsKeywords | None
    limits_name: int | str | None
    classes: Iterable[object] | None
    positive: str | int | None
    threshold: float | str | None
    score_type: Literal["probability", "logit", "raw"] | None
    score_of: Literal["positive", "predicted"] | None
    map_labels: Mapping[Any, object] | str | None
    map_predictions: Mapping[Any, object] | str | None
    missing_prediction: Literal["reject", "wrong"] | None
    memory_limit: int | str | None
    models: Mapping[str, PerModelKeywords] | None


class _Group8(TypedDict, total=False):
    """For Monitor."""

    limits_versions: int | str | None
    limits_ahead: str | timedelta | None
    limits_samples: int | str | None
    compare_memory: int | str | None
    segment_idle: str | timedelta | None


class _Group9(TypedDict, total=False):
    """For Monitor, Compare."""

    compare: Iterable[Iterable[str] | str] | Iterable[str] | str | None
    unpaired: bool | None


class _Group10(TypedDict, total=False):
    """For Monitor, Replay, ReplaySnapshots, RiverMetric."""

    betas: Iterable[float | str] | float | str | None
    at_fpr: Iterable[float | str] | float | str | None
    at_top: Iterable[float | str] | float | str | None
    cost: Mapping[str, float | str] | str | None


class _Group11(TypedDict, total=False):
    """For Monitor, ReplaySnapshots."""

    keep_mistakes: int | str | None


class ReplayKeywords(
    _Group1,
    _Group2,
    _Group3,
    _Group4,
    _Group5,
    _Group6,
    _Group7,
    _Group10,
):
    pass


class CompareKeywords(
    _Group1,
    _Group2,
    _Group3,
    _Group6,
    _Group7,
    _Group9,
):
    pass


class MonitorKeywords(
    _Group2,
    _Group3,
    _Group4,
    _Group7,
    _Group8,
    _Group9,
    _Group10,
    _Group11,
):
    pass


class ReplaySnapshotsKeywords(
    _Group2,
    _Group4,
    _Group5,
    _Group6,
    _Group7,
    _Group10,
    _Group11,
):
    pass


class RiverMetricKeywords(
    _Group7,
    _Group10,
):
    pass
