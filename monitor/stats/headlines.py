"""The metrics that tables, figures and reports show first, in that order."""

import re
from collections.abc import Iterable
from decimal import Decimal
from functools import cache
from typing import NamedTuple

TITLES = {
    "roc_auc": "ROC AUC",
    "mcc": "MCC",
    "f1": "F1",
    "precision": "Precision",
    "recall": "Recall",
    "accuracy": "Accuracy",
}

HEADLINES = tuple(TITLES)
SERIES_COLUMNS = (*HEADLINES, "log_loss")  # of a table with a line a result
TOP = HEADLINES[:3]  # where there is little room
OVERALL = (*TOP, "accuracy")  # to set models or segments against each other
PER_CLASS = tuple(name for name in HEADLINES if name != "accuracy")
AVERAGED = ("roc_auc", "f1", "precision", "recall")  # over the classes, without a positive one

# Metrics that only a model with so many classes has.
FEWEST_CLASSES = {"top_3_accuracy": 4, "top_5_accuracy": 6, "confidence_auc": 3}

# What --cost, --at-fpr and --at-top ask for. A result holds only names, so outputs go by those.
COST_TITLES = {
    "cost": "Cost",
    "best_cost": "Least cost",
    "best_threshold_cost": "Threshold of least cost",
}
_AT_SHARE = re.compile(r"(recall|precision|threshold)_at_(fpr|top)_0_(\d+)")


class AtShare(NamedTuple):
    """The parts of a name such as recall_at_fpr_0_01."""

    metric: str
    kind: str  # "fpr" or "top"
    share: float

    @classmethod
    def of(cls, name: str) -> "AtShare | None":
        found = _AT_SHARE.fullmatch(name)
        return cls(found[1], found[2], float(f"0.{found[3]}")) if found else None

    @property
    def where(self) -> str:
        percent = f"{self.share * 100:.10g}%"
        return f"at {percent} FPR" if self.kind == "fpr" else f"in top {percent}"


def share_in_name(share: float) -> str:
    """
    >>> share_in_name(0.01), share_in_name(1e-5)
    ('0_01', '0_00001')
    """
    return f"{Decimal(repr(share)):f}".replace(".", "_")


@cache
def is_asked(name: str) -> bool:
    """Whether a setting of its own asks for the metric."""
    return name in COST_TITLES or AtShare.of(name) is not None


def asked(names: Iterable[str], thresholds: bool = True, costs: bool = True) -> list[str]:
    """Only a model with a positive class has values for `thresholds` and `costs`."""
    own = [name for name in names if is_asked(name) and (costs or name not in COST_TITLES)]
    return own if thresholds else [name for name in own if not is_threshold(name)]


def by_threshold(names: Iterable[str]) -> list[list[str]]:
    """The asked ones, in groups that each end with their threshold, and fit one table."""
    groups: list[list[str]] = [[]]
    for name in asked(names):
        groups[-1].append(name)
        groups += [[]] * is_threshold(name)
    return groups[:-1]


def is_threshold(name: str) -> bool:
    return name.startswith(("threshold_", "best_threshold_"))


def exactly(threshold: float) -> str:
    """A threshold is some event's score, so any rounding may put that event on the other side.

    >>> exactly(0.5), exactly(0.9999977), exactly(2.0), exactly(3e-9), exactly(-3e-9)
    ('0.5', '0.9999977', '2', '3e-09', '-0.000000003')
    """
    shortest = repr(float(threshold))
    # A command line takes -3e-09 for a flag.
    return (f"{Decimal(shortest):f}" if threshold < 0 else shortest).removesuffix(".0")


def threshold_of(name: str) -> str:
    """The name of the threshold at which an asked metric is read; nothing if it has none."""
    if at := AtShare.of(name):
        return name.replace(at.metric, "threshold", 1)
    return "best_threshold_cost" * (name == "best_cost")


def title_of(name: str) -> str:
    """
    >>> title_of("recall_at_fpr_0_001"), title_of("precision_at_top_0_05"), title_of("kappa")
    ('Recall at 0.1% FPR', 'Precision in top 5%', 'kappa')
    """
    if at := AtShare.of(name):
        return f"{at.metric.capitalize()} {at.where}"
    return (TITLES | COST_TITLES | {"balanced_accuracy": "Balanced accuracy"}).get(name, name)


def flag_hint(name: str) -> str:
    """How to get a metric that has to be asked for; nothing for any other name."""
    if (at := AtShare.of(name)) and (at.metric, at.kind) != ("precision", "fpr"):
        return f"Add --at-{at.kind} {at.share:.12g}."
    return "Add --cost, such as --cost fp=1,fn=20." * (name in COST_TITLES)
