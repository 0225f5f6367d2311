"""Ranks segments by the evidence that the model does worse in them than in the rest.

It reads nothing but results, so it serves a replay, a sidecar and a fleet alike.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta
from typing import TypedDict

import numpy as np

from monitor.alerts.metrics import probit
from monitor.settings.spans import PER_MEMBER, span
from monitor.stats.result import Result, is_segment
from monitor.stats.segment_tests import against_the_others

_LEVEL = 0.05  # the chance that any of a model's segments is called worse when none is


class WorstSegment(TypedDict):
    model: str
    window: str
    segment: dict[str, str]
    events: int
    metric: str  # the one with the most evidence: "roc_auc" or "accuracy"
    value: float
    expected: float  # of a segment like the others, with this one's class mix
    evidence: float  # from 1 up, chance is an unlikely cause


def worst_segments(results: Iterable[Result], most: int | None = 10) -> list[WorstSegment]:
    """Rank segments by the evidence that the model does worse in them than in the others.

    Parameters
    ----------
    results : iterable of Result
        Of whole models and of their segments. Of a series with many results, the last counts.
    most : int or None, default=10
        How many to give for each model and window; None for all.

    Returns
    -------
    list of WorstSegment
        For each model and window, worst first. From an `evidence` of 1 up, chance is an unlikely
        cause.

    Notes
    -----
    The evidence is a segment's z (see `monitor.stats.segment_tests`) over the z that is needed at
    its share of a 5% level. Shares go by size: a weighted Bonferroni correction.

    Examples
    --------
    >>> from monitor import replay
    >>> log = {"label": [0, 1] * 60, "shop": ["a"] * 40 + ["b"] * 40 + ["c"] * 40}
    >>> log["score"] = [0.2, 0.8] * 40 + [0.2, 0.8, 0.8, 0.2] * 10
    >>> [worst] = worst_segments(replay(log, segments=["shop"]), most=1)
    >>> worst["segment"], worst["evidence"] > 1
    ({'shop': 'c'}, True)
    """
    last: dict[tuple[object, ...], Result] = {
        (r["model"], r["window"], *r["segment"].items()): r for r in results
    }
    groups = defaultdict[tuple[object, ...], list[Result]](list)
    for key, result in last.items():
        if is_segment(result) and result["events"] and "withheld" not in result:
            groups[key[:2]].append(result)
    return [
        segment
        for key, segments in groups.items()
        if key in last
        for segment in _ranked(last[key], segments, most)
    ]


def _ranked(whole: Result, segments: list[Result], most: int | None) -> Iterator[WorstSegment]:
    fields = defaultdict[str, list[Result]](list)
    duration = span(whole["window"].removesuffix(PER_MEMBER)).duration
    for each in segments:
        if each["classes"] == whole["classes"] and _overlaps(each["end"], whole["end"], duration):
            fields[next(iter(each["segment"]))].append(each)
    if not fields or not whole["events"]:
        return
    segments = [each for own in fields.values() for each in own]
    tests = np.concatenate([against_the_others(whole, own) for own in fields.values()], axis=-1)
    values, expected, z = tests.transpose(1, 0, 2)
    # The segments share the level by their size, so that the many small ones, among which
    # chance has most tries, need the most to show.
    events = np.array([each["events"] for each in segments])
    levels = _LEVEL * events / max(np.isfinite(z).sum(axis=0) @ events, events.max())
    needed = -probit(levels)
    z = np.nan_to_num(z, nan=-np.inf)
    surest, evidence = z.argmax(axis=0), z.max(axis=0) / needed
    for row in np.argsort(-evidence, kind="stable")[:most].tolist():
        if math.isfinite(evidence[row]):
            yield {
                "model": whole["model"],
                "window": whole["window"],
                "segment": segments[row]["segment"].copy(),
                "events": segments[row]["events"],
                "metric": ("roc_auc", "accuracy")[surest[row]],
                "value": float(values[surest[row], row]),
                "expected": float(expected[surest[row], row]),
                "evidence": max(float(evidence[row]), 0.0),
            }


def _overlaps(end: str | None, latest: str | None, duration: int | None) -> bool:
    """In a replay, a segment that fell silent has its last result in an earlier window."""
    if end == latest or not (end and latest and duration):
        return True
    behind = datetime.fromisoformat(latest) - datetime.fromisoformat(end)
    return behind < timedelta(microseconds=duration)
