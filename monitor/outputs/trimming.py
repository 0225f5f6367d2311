"""What a scrape keeps when it would pass `limits.samples`: the headlines, and what is worst."""

from collections.abc import Iterator
from typing import Any

from msgspec.structs import replace

from monitor.engine.evaluator import Evaluated, LiveResults
from monitor.engine.worst_segments import worst_segments
from monitor.stats.headlines import PER_CLASS
from monitor.stats.result import Result

WORST = (100, 30, 10, 3, 0)  # classes and segments a window: the most that fit


def trimmed(current: LiveResults, most: int) -> LiveResults:
    """Without curves and matrices. Whatever fires stays, and versions go last."""
    worst = {_name(each) for each in worst_segments(current.results, most)} if most else set()
    windows = [
        Evaluated(each.fingerprint, _with_worst_classes(each.result, most), None, each.threshold)
        for each in current.windows
        if not each.result["segment"]
        or _name(each.result) in worst
        or (most and "version" in each.result)
    ]
    alerts = [each for each in current.alerts if not each["segment"] or each["state"] == "degraded"]
    return replace(
        current,
        windows=windows,
        alerts=list(_with_clearest_checks(alerts, most)),
        drift=list(_with_clearest_checks(list(current.drift), most)),
    )


def _name(of: Any) -> tuple[object, ...]:
    return of["model"], of["window"], *of["segment"].items()


def _with_worst_classes(result: Result, most: int) -> Result:
    """By the weight of their events that the model misses."""

    def missed(name: str) -> float:
        own = result["per_class"][name]
        return (own["support"] or 0) * (1 - (own.get("recall") or own.get("f1") or 0))

    names = sorted(result["per_class"], key=missed, reverse=True)[:most]
    per_class = {
        name: {k: v for k, v in result["per_class"][name].items() if k in ("support", *PER_CLASS)}
        for name in names
    }
    return result | {"per_class": per_class, "per_class_intervals": {}, "confusion": None}


def _with_clearest_checks(statuses: list[Any], most: int) -> Iterator[Any]:
    """In their order, since the first that fires leads."""
    for status in statuses:
        checks = status["checks"]
        ranks = [(own["state"] != "firing", -(own["evidence"] or 0)) for own in checks]
        kept = set(sorted(range(len(checks)), key=ranks.__getitem__)[:most])
        kept |= set([place for place, (is_quiet, _) in enumerate(ranks) if not is_quiet][:1])
        yield status | {"checks": [checks[place] for place in sorted(kept)]}
