"""Which segment or version accounts for a fall: the one without which most of it is gone, or a
version that took over as it began."""

from collections.abc import Iterator, Sequence

import numpy as np

from monitor.alerts.explanation import MOST
from monitor.alerts.metrics import WatchedMetrics
from monitor.alerts.state import Episode
from monitor.arrays import Floats
from monitor.engine.history import History
from monitor.engine.versions import Marks, VersionSpan
from monitor.events.batch import versions_of
from monitor.settings.model import VERSION
from monitor.stats.binned import BinnedCounts, fit_edges
from monitor.units import NO_TIME

Lifts = dict[tuple[str, str], Floats]  # by field and value, for each metric

_MOST_VALUES = 50  # of a field: the rarest cannot move their model
_LEAST_LEFT = 0.05  # of the events
# The share from which a version leads. Without it, too few events are left to tell it from chance.
_LEADING = 0.6
_TAKEN_OVER = 0.4  # the rise in its share
_ONSET_LAG = 750  # events: on real traffic, a fall's onset is often dated some hundreds too late


def lifts(
    history: History, start: int, stop: int, fields: Sequence[str], metrics: WatchedMetrics
) -> Lifts:
    """How much higher each metric is without each segment, among the recent events there."""
    return dict(_lifts(history, start, stop, fields, metrics))


def to_blame(before: Lifts, now: Lifts, column: int, fall: float) -> dict[str, str]:
    """A segment that always was bad is blamed only for what it has added to that."""
    gains = {
        key: own[column] - (before[key][column] if key in before else 0) for key, own in now.items()
    }
    likely = [key for key, gain in gains.items() if gain > MOST * fall > 0]
    return dict([max(likely, key=gains.__getitem__)]) if likely else {}


def leading(history: History, marks: Marks, fields: Sequence[str], start: int, stop: int) -> str:
    """The version that made most of these events, or nothing."""
    shares = _shares(history, fields, start, stop)
    if shares is None:  # sketches tell no versions apart, so it goes by all since each began
        newest = sorted(marks.items(), key=lambda each: each[1].began, reverse=True)
        shares = {
            v: mark.events / max(history.end - _start(history, mark), 1) for v, mark in newest
        }
    return next((version for version, share in shares.items() if share > _LEADING), "")


def release_to_blame(
    history: History, marks: Marks, fields: Sequence[str], episode: Episode
) -> dict[str, str]:
    """A version that leads the fall, and came to lead about when that began."""
    onset, fired, size = episode.onset.position, episode.fired.position, episode.size
    now = max(onset, fired - size), fired
    if len(marks) < 2 or (version := leading(history, marks, fields, *now)) not in marks:
        return {}
    start = _start(history, marks[version])
    earliest = onset - size // 4 - _ONSET_LAG
    before = _shares(history, fields, earliest - _ONSET_LAG, earliest)
    after = _shares(history, fields, *now)
    if before is None or after is None:
        is_new = start >= earliest
    else:
        is_new = after[version] - before.get(version, 0) > _TAKEN_OVER
    return {VERSION: version} if is_new and start <= onset + size else {}


def _start(history: History, mark: VersionSpan) -> int:
    """The position at which a version began."""
    if mark.began == NO_TIME:
        return mark.position
    return history.end - history.between(mark.began, history.latest + 1).events


def _shares(
    history: History, fields: Sequence[str], start: int, stop: int
) -> dict[str, float] | None:
    """Of each version among the recent events there. None if there are none."""
    [(block, rows)] = history.at(start, stop).parts
    if not (versions := versions_of(block.events.segments, fields)) or not (own := versions[rows]):
        return None
    return {version: count / len(own) for version, count in own.counts().items() if version}


def _lifts(
    history: History, start: int, stop: int, fields: Sequence[str], metrics: WatchedMetrics
) -> Iterator[tuple[tuple[str, str], Floats]]:
    [(block, rows)] = history.at(start, stop).parts
    events = block.events[rows]
    events = events if events.weight is None else events[events.weight > 0]
    for field, values in zip(fields, events.segments if len(events) else (), strict=False):
        counts = np.bincount(values.codes, minlength=len(values.values))
        if field == VERSION and counts.max() > _LEADING * len(events):
            # One that leads is blamed only as a release, but its having been there is known.
            yield (field, values.values[int(counts.argmax())] or ""), np.zeros(len(metrics.keys))
            if counts.max() == len(events):
                continue
        most = _LEADING if field == VERSION else 1 - _LEAST_LEFT
        chosen = np.argsort(-counts, kind="stable")[: min(_MOST_VALUES, np.count_nonzero(counts))]
        groups = np.full(len(counts), len(chosen))
        groups[chosen] = np.arange(len(chosen))
        groups = groups[values.codes]
        sample = history.sample(events.but(segments=())[groups.argsort(kind="stable")])
        stops = np.bincount(groups, minlength=len(chosen) + 1).cumsum()
        parts = BinnedCounts.of_sample(sample, stops, fit_edges([sample], metrics.usual.ranked))
        gains = metrics.values(parts.total().less(parts)) - metrics.values(parts.total())
        for code, gain in zip(chosen.tolist(), gains, strict=False):
            if values.values[code] is not None and counts[code] < most * len(events):
                yield (field, values.values[code]), gain
