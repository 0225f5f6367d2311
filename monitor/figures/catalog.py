"""Every figure, declared once. Snapshots, the report, the page and Python all read this list."""

from collections.abc import Callable
from typing import NamedTuple

from monitor.stats.snapshot import Snapshot

MEDIA_TYPES = {"png": "image/png", "svg": "image/svg+xml"}

# Petroff's ten colours (arXiv:2107.02270), chosen to differ for colour-blind readers too.
PALETTE = (
    *("#e76300", "#3f90da", "#832db6", "#ffa90e", "#bd1f01"),
    *("#92dadd", "#a96b59", "#717581", "#b9ac70", "#94a4a2"),
)


class FigureKind(NamedTuple):
    name: str
    function: str  # in this package: takes a Canvas, and returns a footnote
    title: str
    applies: Callable[[Snapshot], object]


def _has_trend(snapshot: Snapshot) -> bool:
    if (timeline := snapshot["timeline"]) is None or len(timeline["seen"]) < 2:
        return False
    return any(map(has_values, timeline["metrics"].values()))


def has_values(metric: dict[str, list[float | None]]) -> bool:
    """Of a timeline."""
    return any(each is not None for each in (*metric["value"], *metric["estimated"]))


def _has_many_pairs(snapshot: Snapshot) -> bool:
    return (pairs := snapshot["pairs"]) is not None and pairs["count"] > len(pairs["worst"])


def _has_matrix(snapshot: Snapshot) -> bool:
    return any(map(any, snapshot["result"]["confusion"] or ()))


def _has_confused_pairs(snapshot: Snapshot) -> bool:
    rows = snapshot["result"]["confusion"] or []
    return len(rows) > 2 and any(any(row[:own] + row[own + 1 :]) for own, row in enumerate(rows))


def _has(section: str) -> Callable[[Snapshot], object]:
    return lambda snapshot: snapshot.get(section)


FIGURES = (
    FigureKind("roc", "roc.draw", "ROC, one-vs-rest", _has("roc")),
    FigureKind("timeline", "timeline.draw", "Metrics over time", _has_trend),
    FigureKind("reference", "reference.draw", "ROC now and in the reference", _has("reference")),
    FigureKind("folds", "folds.draw", "Mean ROC over stretches of the events", _has("folds")),
    FigureKind("confusion", "confusion.counts", "Confusion matrix", _has_matrix),
    FigureKind("confusion_rates", "confusion.rates", "Confusion matrix, by row", _has_matrix),
    FigureKind("confused", "most_confused.draw", "Most confused pairs", _has_confused_pairs),
    FigureKind("pairs", "pairs.draw", "ROC, one-vs-one", _has("pairs")),
    FigureKind("pair_auc", "pair_auc.draw", "AUC of each pair of classes", _has_many_pairs),
    FigureKind(
        "thresholds", "thresholds.draw", "Metrics against the threshold", _has("thresholds")
    ),
    FigureKind(
        "precision_recall",
        "precision_recall.draw",
        "Precision and recall",
        _has("precision_recall"),
    ),
    FigureKind("reliability", "reliability.draw", "Reliability", _has("reliability")),
)
BY_NAME = {kind.name: kind for kind in FIGURES}


def title_in(snapshot: Snapshot, name: str) -> str:
    is_of_column = name == "folds" and "field" in (snapshot["folds"] or {})
    return "Mean ROC over folds" if is_of_column else BY_NAME[name].title


def figures_of(snapshot: Snapshot) -> list[FigureKind]:
    return [kind for kind in FIGURES if kind.applies(snapshot)]
