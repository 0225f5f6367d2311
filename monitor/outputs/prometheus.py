"""Results and counters as Prometheus metric families."""

import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import repeat

from msgspec.structs import replace
from prometheus_client.metrics_core import Metric
from prometheus_client.registry import Collector

from monitor.engine.evaluator import LiveResults
from monitor.engine.sparse_matrix import SparseMatrix
from monitor.engine.worst_segments import worst_segments
from monitor.outputs.alerts import add_alerts, add_drift
from monitor.outputs.counters import add_counters
from monitor.outputs.exposition import Families, Labels, TooManySamples
from monitor.outputs.floors import add_floors
from monitor.outputs.trimming import WORST, trimmed
from monitor.settings.model import VERSION
from monitor.stats.comparison import METRICS, Comparison
from monitor.stats.headlines import HEADLINES
from monitor.stats.operating_points import FPRS
from monitor.stats.result import FEW_CLASSES, Estimate, Result
from monitor.stats.selection import Selection
from monitor.units import SECOND

_LARGEST_CELLS = 1000


class ResultsCollector(Collector):
    def __init__(
        self, read: Callable[[], LiveResults], selection: Selection, most: float = math.inf
    ) -> None:
        """Past `most` samples, a scrape is trimmed."""
        self._read, self._selection, self._most = read, selection, most

    def collect(self) -> Iterable[Metric]:
        current = self._read()
        for worst in (None, *WORST[:-1]):
            with suppress(TooManySamples):
                return self._families(current, worst, self._most)
        return self._families(current, WORST[-1], math.inf)

    def _families(self, whole: LiveResults, worst: int | None, most: float) -> Families:
        families, current, selection = Families(most), whole, self._selection
        if worst is not None:
            current, kept = trimmed(whole, worst), {*HEADLINES, *selection.asked}
            selection = replace(selection, metrics=[m for m in selection.metrics if m.name in kept])
        help = "1 while a scrape has only the headline metrics, and the worst classes and segments"
        families.gauge("scrape_trimmed", help, {}, worst is not None)
        thresholds: dict[str, float] = {}
        for _, result, roc, threshold, cells in current.windows:
            add_result(families, result, selection, cells)
            add_roc(families, result["model"], result["window"], roc)
            if threshold is not None:
                thresholds.setdefault(result["model"], threshold)
        for model, threshold in thresholds.items():
            add_threshold(families, model, threshold)
        _add_versions(families, current)
        add_counters(families, current)
        add_alerts(families, current.alerts)
        add_drift(families, current.drift)
        add_floors(families, current.floors)
        add_analyses(families, whole, 10 if worst is None else min(worst, 10))
        families.require_room()
        return families


def add_result(
    families: Families, result: Result, selection: Selection, cells: SparseMatrix | None = None
) -> None:
    labels = {"model": result["model"], "window": result["window"]}
    if "version" in result:
        _add_part(families, "version", result, labels | {"version": result["version"]}, selection)
        return
    if result["segment"]:
        [(field, name)] = result["segment"].items()
        _add_part(
            families, "segment", result, labels | {"segment": field, "value": name}, selection
        )
        return
    families.gauge("window_events", "Events in the window", labels, result["events"])
    if "estimated" in result:
        add_estimate(families, result["estimated"], labels)
    if "withheld" in result or not result["events"]:
        return
    help = "Events in the window without a score, which ranking and calibration leave out"
    families.gauge("window_unscored_events", help, labels, result["unscored"])
    for metric in selection.metrics:
        name, help = metric.name, metric.help
        families.gauge(name, help, labels, result["metrics"][name])
        families.interval(name, labels, result["intervals"].get(name))
    help = "How far rounding in sketches can have moved an AUC; 0 when exact"
    families.gauge("auc_error_bound", help, labels, result["auc_error_bound"])
    for class_name, values in result["per_class"].items():
        own = labels | {"class": class_name}
        for name, value in values.items():
            families.gauge(f"class_{name}", f"{name} of one class against the rest", own, value)
        for name, interval in result["per_class_intervals"].get(class_name, {}).items():
            families.interval(f"class_{name}", own, interval)
    for actual, predicted, count in _cells(result, cells):
        cell = labels | {"actual": actual, "predicted": predicted}
        families.gauge("confusion_events", "Events by true and predicted class", cell, count)


def _add_part(
    families: Families, kind: str, result: Result, labels: Labels, selection: Selection
) -> None:
    families.gauge(f"{kind}_window_events", "Events in the window", labels, result["events"])
    for name in (*HEADLINES, *selection.asked):
        families.gauge(f"{kind}_{name}", f"{name} of a {kind}", labels, result["metrics"].get(name))


def _add_versions(families: Families, current: LiveResults) -> None:
    """Of those that have metrics."""
    help = "The time of the version's first labelled event"
    named = ((r["model"], r["segment"].get(VERSION)) for _, r, *_ in current.windows)
    for model, version in dict.fromkeys(named):
        if version and (mark := current.versions.get(model, {}).get(version)):
            labels = {"model": model, "version": version}
            families.gauge("version_began_timestamp_seconds", help, labels, mark.began / SECOND)


def _cells(result: Result, cells: SparseMatrix | None) -> Iterator[tuple[str, str, float]]:
    classes, matrix = result["classes"], result["confusion"]
    if matrix and len(classes) <= FEW_CLASSES:
        for actual, row in zip(classes, matrix, strict=True):
            yield from zip(repeat(actual), classes, map(float, row), strict=False)
    elif cells := SparseMatrix.of(classes, matrix) if matrix else cells:
        yield from cells.largest(_LARGEST_CELLS)


_LABELS = [f"{fpr:g}" for fpr in FPRS]


def add_roc(families: Families, model: str, window: str, points: list[float] | None) -> None:
    help = "The ROC curve: the true positive rate at the false positive rate in the label"
    if points:
        for fpr, tpr in zip(_LABELS, points, strict=True):
            families.gauge("roc_tpr", help, {"model": model, "window": window, "fpr": fpr}, tpr)


def add_threshold(families: Families, model: str, threshold: float | None) -> None:
    help = "The score from which an event is predicted positive"
    families.gauge("threshold", help, {"model": model}, threshold)


_DRIFTS = {
    "scores": ("score_drift", "Kolmogorov-Smirnov distance of the scores from the reference's"),
    "predictions": ("prediction_drift", "Distance of the predicted class mix from the reference's"),
}


def add_estimate(families: Families, estimate: Estimate, labels: Labels) -> None:
    help = "Predictions that the estimate is of"
    families.gauge("estimated_window_events", help, labels, estimate["events"])
    for name, value in estimate["metrics"].items():
        help = f"{name} to be expected of predictions that came without a label"
        families.gauge(f"estimated_{name}", help, labels, value)
        families.interval(f"estimated_{name}", labels, estimate["intervals"].get(name))
    for name, gap in estimate["gap"].items():
        help = "Measured less estimated, on the window's labelled events"
        families.gauge("estimate_gap", help, labels | {"metric": name}, gap)
    for kind, (name, help) in _DRIFTS.items():
        families.gauge(name, help, labels, estimate["drift"][kind])


def add_analyses(families: Families, current: LiveResults, segments: int) -> None:
    for comparison in current.comparisons:
        _add_comparison(families, comparison)
    help = "The evidence that a segment does worse than the others; from 1 up, beyond chance"
    for worst in worst_segments(current.results, segments) if segments else ():
        [(field, value)] = worst["segment"].items()
        labels = {"model": worst["model"], "window": worst["window"]}
        labels |= {"segment": field, "value": value}
        families.gauge("worst_segment_evidence", help, labels, worst["evidence"])


def _add_comparison(families: Families, comparison: Comparison) -> None:
    labels = {"a": comparison["a"], "b": comparison["b"], "window": comparison["window"]}
    help = "The pairs compared; or if unpaired, the events of both models"
    families.gauge("comparison_events", help, labels, comparison["events"])
    help = "1 if the models are compared on the same events, 0 if on a split of traffic"
    families.gauge("comparison_paired", help, labels, comparison["paired"])
    for metric in METRICS if comparison["enough_events"] else ():
        test, own = comparison[metric], labels | {"metric": metric}
        for name, help, value in (
            ("difference", "The metric of model a less that of model b", test["difference"]),
            ("low", "Low end of the difference's 95% interval", test["low"]),
            ("high", "High end of the difference's 95% interval", test["high"]),
            ("p", "The two-sided p of the difference, for one look at one window", test["p"]),
        ):
            families.gauge(f"comparison_{name}", help, own, value)
