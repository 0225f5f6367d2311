"""Which of a result's numbers a page shows, and in what order."""

from collections.abc import Mapping, Sequence

from monitor.stats.alert_status import Check
from monitor.stats.headlines import FEWEST_CLASSES, HEADLINES, PER_CLASS, asked, is_asked
from monitor.stats.result import Result

MOST_CLASSES = MOST_CHECKS = 25


def leading(metrics: Mapping[str, float | None], most: int = len(HEADLINES)) -> list[str]:
    """The headlines; or whichever `--metrics` has left."""
    others = [name for name in metrics if not is_asked(name)] or asked(metrics, thresholds=False)
    return ([name for name in HEADLINES if name in metrics] or others)[:most]


def applicable(result: Result) -> list[str]:
    count = len(result["classes"])
    return [name for name in result["metrics"] if count >= FEWEST_CLASSES.get(name, 0)]


def class_columns(result: Result) -> list[str]:
    return [name for name in PER_CLASS if name in result["metrics"]]


def worst_classes(result: Result) -> tuple[list[str], str | None]:
    """As they are listed; or, of too many, the worst and the metric that says so."""
    values, columns = result["per_class"], class_columns(result)
    if len(values) <= MOST_CLASSES:
        return list(values), None
    by = "f1" if "f1" in columns else next(iter(columns), "support")
    order = sorted(values, key=lambda name: (values[name][by] is None, values[name][by]))
    return order[:MOST_CLASSES], by


def worst_checks(checks: Sequence[Check]) -> list[Check]:
    """Those that fire, by how far they have fallen; then the rest, by how near they are to it."""

    def fall(check: Check) -> float:
        current, usual = check["current"], check["reference"]
        return 0 if current is None or usual is None else usual - current

    return sorted(checks, key=lambda c: (c["state"] != "firing", -c["evidence"], -fall(c)))
