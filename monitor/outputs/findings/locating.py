"""Where in a history its quality was low. An alert fires some time after a fall begins, and
resolves some time after it ends, so the ends are found again with hindsight."""

import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from monitor.alerts.swing import angle
from monitor.arrays import Floats, Ints
from monitor.engine.binned_past import AUC, BALANCED, BinnedPast, Measure, Run
from monitor.engine.history_steps import lasting
from monitor.stats.alert_status import AlertEvent
from monitor.units import DAY, HOUR, NO_TIME, instant_of

_CANDIDATES = 400  # for each end
_NEAR = 7 * DAY
# The constants of `dips`, which benchmarks/segment_dips.py measures.
_EVENTS_A_STEP, _FEWEST_STEPS, _MOST_DIPS = 30, 10, 3
_SURE, _MOST_A_STEP, _LEAST_DIP = 6.0, 9.0, 0.1


class Located(NamedTuple):
    run: Run
    healthy_from: int  # the row by which its alert had resolved
    measure: Measure
    fired: AlertEvent | None = None
    resolved: AlertEvent | None = None


def episodes(past: BinnedPast, events: Iterable[AlertEvent]) -> Iterator[Located]:
    """`events` are one series' own, oldest first. Those that the history has outlived are left."""
    earliest = 0
    for fired, resolved in _paired(events):
        at = _row_after(past, fired)
        until = _row_after(past, resolved)
        if until <= earliest or (resolved and not _is_kept(past, resolved)):
            continue
        at, measure = min(max(at, earliest + 1), until), _measure(past, fired)
        run = _ends(past, measure, fired, (earliest, at, until), is_over=bool(resolved))
        yield Located(run, until, measure, fired, resolved)
        earliest = run[1]


def sharpened(episode: Located, past: BinnedPast, segment: BinnedPast) -> Located:
    """The segment that is to blame has fallen furthest, and so shows the ends best."""
    told = past.step(episode.run)
    start, stop = segment.during(told.begin, told.end)
    if told.begin == NO_TIME or not 0 < start < stop:
        return episode
    usual = segment.value(episode.measure, (0, start))
    own = segment.step(_with_hindsight(segment, episode.measure, usual, (start, stop)))
    first, last = run = past.during(own.begin, own.end)
    if not first < last:
        return episode
    return episode._replace(run=run, healthy_from=max(episode.healthy_from, last))


def joined(past: BinnedPast, located: Iterable[Located]) -> list[Located]:
    """An alert may resolve on a lucky stretch, and fire again. Two episodes are one fault if the
    events between them were at least half as bad."""
    every: list[Located] = []
    for own in sorted(located, key=lambda each: each.run):
        if every and (last := every[-1]).fired:
            usual, gap = last.fired["reference"] or 0, (last.run[1], own.run[0])
            half = (usual - past.value(last.measure, last.run)) / 2
            if gap[0] >= gap[1] or usual - past.value(last.measure, gap) > half > 0:
                first, final = sorted([last, own], key=lambda each: _row_after(past, each.fired))
                run, until = (last.run[0], max(last.run[1], own.run[1])), final.healthy_from
                every[-1] = Located(
                    run, max(until, run[1]), first.measure, first.fired, final.resolved
                )
                continue
        every.append(own)
    return every


def dips(past: BinnedPast, measure: Measure) -> list[Located]:
    """Times in which a segment was far under its own median, whether or not it has alerts.

    On the arcsine scale, a step lies z spreads under the median. The spread is that of the steps
    (1.48 times their median deviation), or the step's sampling error if that is more. A dip is the
    run of k steps with the largest sum(z) / sqrt(k): a scan statistic (Glaz et al., 2001).
    """
    timed = past.pieces.timed()
    if not len(timed.stops):
        return []
    whole, events = int(timed.lasts[-1] - timed.firsts[0]), timed.stops[-1] - timed.starts[0]
    least = DAY if whole > _FEWEST_STEPS * DAY else HOUR  # a day evens out its own hours
    steps = timed.steps(lasting(least * math.ceil(whole * _EVENTS_A_STEP / events / least or 1)))
    counts = past.of_steps(steps)
    values, trials = past.values(measure, counts), past.trials(measure, counts)
    if np.count_nonzero(known := ~np.isnan(values)) < _FEWEST_STEPS:
        return []
    usual = float(np.median(values[known]))
    under = np.nan_to_num(angle(np.array(usual)) - angle(values))
    spread = np.maximum(1.48 * np.median(np.abs(under[known])), 0.5 / np.sqrt(trials.clip(1)))
    z, found = (under / spread).clip(max=_MOST_A_STEP), list[Located]()
    for _ in range(_MOST_DIPS):
        first, stop, strength = _strongest_run(z)
        start, end = past.pieces.starts.searchsorted([steps[first].start, steps[stop - 1].stop])
        if strength < _SURE:
            break
        run = _with_hindsight(past, measure, usual, (int(start), int(end)))
        is_new = not any(run[0] < own.run[1] and own.run[0] < run[1] for own in found)
        if is_new and usual - past.value(measure, run) >= _LEAST_DIP:
            found.append(Located(run, run[1], measure))
        z[first:stop] = -_MOST_A_STEP * len(z)  # no other run reaches over it
    return found


def _strongest_run(z: Floats) -> tuple[int, int, float]:
    sums, best = np.append(0, z.cumsum()), (0, 1, -np.inf)
    for length in range(1, len(z) // 2 + 1):
        own = (sums[length:] - sums[:-length]) / np.sqrt(length)
        if own[first := int(own.argmax())] > best[2]:
            best = first, first + length, float(own[first])
    return best


def _paired(events: Iterable[AlertEvent]) -> Iterator[tuple[AlertEvent, AlertEvent | None]]:
    fired = None
    for event in events:
        if event["state"] == "firing":
            if fired:  # a new threshold ends an episode without a word
                yield fired, event
            fired = event
        elif fired:
            yield fired, event
            fired = None
    if fired:
        yield fired, None


def _is_kept(past: BinnedPast, event: AlertEvent) -> bool:
    return not event["time"] or instant_of(event["time"]) >= past.pieces.firsts[0]


def _row_after(past: BinnedPast, event: AlertEvent | None) -> int:
    """By its time, since late events shift every position; and among equal times by its count."""
    if event is None:
        return len(past)
    pieces, time = past.pieces, instant_of(event["time"]) if event["time"] else NO_TIME
    most = int(pieces.firsts.searchsorted(time, "right")) if event["time"] else len(past)
    least = min(int(pieces.lasts.searchsorted(time)) + 1, most)
    return int(np.clip(pieces.starts.searchsorted(event["seen"]), least, most))


def _measure(past: BinnedPast, event: AlertEvent) -> Measure:
    names, metric = past.view.classes.names, event["alert"]
    if metric == "roc_auc" and len(past.counts.ranked) == 1:
        return AUC
    if metric in ("roc_auc", "recall") and event["class"] in names:
        return Measure(metric, names.index(event["class"]))
    return BALANCED


def _ends(
    past: BinnedPast, measure: Measure, fired: AlertEvent, rows: tuple[int, int, int], is_over: bool
) -> Run:
    """`rows` are the earliest start, where the alert fired, and where it resolved. An episode
    under way keeps the start that its alert names."""
    (earliest, at, until), usual, pieces = rows, fired["reference"] or 0, past.pieces
    onset = instant_of(since) if (since := fired.get("since")) else NO_TIME
    first, last = pieces.lasts.searchsorted(onset), pieces.firsts.searchsorted(onset, "right")
    if since and last - first <= 2:  # in a burst, a time names no one event
        start = int(np.clip(first, earliest, at - 1))
        if not is_over:
            return start, until
    else:
        starts = _spread(earliest, at - 1)
        fall, events = _falls(past, measure, usual, starts, at)
        start = int(starts[(fall * np.sqrt(events)).argmax()])
    return _likeliest(past, measure, usual, rows, (start, until), is_over)


def _with_hindsight(past: BinnedPast, measure: Measure, usual: float, run: Run) -> Run:
    """The likeliest ends of a fall that has this run's middle, within a week of its own."""
    step = past.step(run)
    earliest, until = past.during(step.begin - _NEAR, step.end + _NEAR)
    return _likeliest(past, measure, usual, (earliest, (sum(run) + 1) // 2, until), run, True)


def _likeliest(
    past: BinnedPast,
    measure: Measure,
    usual: float,
    rows: tuple[int, int, int],
    run: Run,
    is_over: bool,
) -> Run:
    """Given the size f of a fall, its likeliest ends make (fall - f / 2) * events largest (Hinkley,
    1970). They are sought on either side of the middle one of `rows`."""
    (earliest, middle, until), (start, stop) = rows, run
    starts, stops = _spread(earliest, middle - 1), _spread(middle, until)
    for _ in range(2):
        if not (half := (usual - past.value(measure, (start, stop))) / 2) > 0:
            break
        fall, events = _falls(past, measure, usual, start, stops)
        stop = int(stops[((fall - half) * events).argmax()]) if is_over else stop
        fall, events = _falls(past, measure, usual, starts, stop)
        start = int(starts[((fall - half) * events).argmax()])
    return start, stop


def _falls(
    past: BinnedPast, measure: Measure, usual: float, starts: Ints | int, stops: Ints | int
) -> tuple[Floats, Ints]:
    """Of each run, and its events."""
    firsts, lasts = np.broadcast_arrays(starts, stops)
    values = past.values(measure, past.of_runs(firsts, lasts))
    return np.nan_to_num(usual - values), past.pieces.stops[lasts - 1] - past.pieces.starts[firsts]


def _spread(first: int, last: int) -> Ints:
    return np.unique(np.linspace(first, last, _CANDIDATES).round().astype(np.intp))
