"""A window's estimates for its timeline. The history has none, since it is of labelled events."""

from bisect import bisect_left
from collections.abc import Sequence
from typing import NamedTuple

from monitor.outputs.snapshot.window import listed
from monitor.stats.result import Result
from monitor.stats.snapshot import TimelineSection
from monitor.units import instant_of

MOST_ESTIMATES = 288  # a day of snapshots, at the default pace


class Estimated(NamedTuple):
    seen: int
    end: str | None
    metrics: dict[str, float | None]


def estimated_in(result: Result) -> list[Estimated]:
    if "estimated" not in result:
        return []
    return [Estimated(result["seen"], result["end"], result["estimated"]["metrics"])]


def with_estimates(
    timeline: TimelineSection | None, estimates: Sequence[Estimated]
) -> TimelineSection | None:
    """A point gets the last estimate of its step. Where labels have yet to come, each estimate
    is a point of its own."""
    if timeline is None or not estimates:
        return timeline
    seen, ends = timeline["seen"], timeline["end"]
    is_timed = all(ends) and all(each.end for each in estimates)
    edges = [_moment(*point, is_timed) for point in zip(seen, ends, strict=True)]
    start = 2 * seen[0] - seen[1] if len(seen) > 1 else 0  # of the first step, about
    placed: dict[int, Estimated] = {}
    later: list[Estimated] = []
    moments = [_moment(each.seen, each.end, is_timed) for each in estimates]
    # Without times, several at the last count of labelled events mean that labels have stopped.
    stalled = edges[-1] if edges and moments.count(edges[-1]) > 1 else None
    for each, moment in zip(estimates, moments, strict=True):
        if (place := bisect_left(edges, moment)) == len(edges) or moment == stalled:
            later.append(each)
        elif each.seen >= start:
            placed[place] = each
    own = [*map(placed.get, range(len(edges))), *later]
    events = timeline["events"]
    return timeline | {
        "source": timeline["source"] if seen else "A point for each estimate",
        "seen": seen + [each.seen for each in later],
        "start": timeline["start"] + [each.end for each in later],
        "events": events and events + [0] * len(later),
        "end": ends + [each.end for each in later],
        "metrics": {
            name: {part: [*values, *[None] * len(later)] for part, values in parts.items()}
            | {"estimated": listed([each and each.metrics.get(name) for each in own], 5)}
            for name, parts in timeline["metrics"].items()
        },
    }


def _moment(seen: int, end: str | None, is_timed: bool) -> tuple[float, int]:
    return instant_of(end) if end and is_timed else 0, seen
