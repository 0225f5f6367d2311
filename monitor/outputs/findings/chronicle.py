"""What happened to a model, from its history and its alerts. Pages and tables tell it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
from msgspec import Struct, field

from monitor.engine.binned_past import AUC, BinnedPast
from monitor.engine.view import View
from monitor.outputs.findings import locating
from monitor.outputs.findings.concerns import FEWEST_JUDGED
from monitor.outputs.findings.falls import (
    Contribution,
    Fall,
    apportion,
    contribution_of,
    fall_of,
    healthy_rows,
    title_for,
)
from monitor.outputs.findings.locating import Located
from monitor.outputs.findings.over_time import (
    HeatRow,
    OverTime,
    heat_row,
    in_range,
    over_time,
    segment_mark,
)
from monitor.stats.alert_status import DRIFT, FLOOR, AlertEvent
from monitor.units import DAY, NO_TIME

MOST_SEGMENTS = 100  # the largest, and those with an alert
TOLD_FALLS = 5  # in full, on a page


class Chronicle(Struct):
    view: View  # of the model, with the history that all this is read from
    title: str  # of the value that stands for its quality
    usual: float
    events: int  # in the range
    falls: list[Fall]  # in the range, those of segments too; the gravest first
    earlier: int  # falls before the range
    timeline: OverTime | None
    auc: tuple[float, float, float] | None = None  # the usual one, and its 95% interval
    heat: list[HeatRow] = field(default_factory=list)  # the worst first
    segments: int = 0  # that have a history


def chronicle_of(
    view: View,
    segments: Sequence[View],
    alerts: Sequence[AlertEvent],
    since: int = NO_TIME,
    now: int | None = None,
) -> Chronicle | None:
    """None without a history. `alerts` are the model's and its segments', oldest first."""
    if not view.history or view.withheld or not len(past := BinnedPast(view)):
        return None
    by_segment = defaultdict(list)
    for event in alerts:
        if event["alert"] not in (DRIFT, FLOOR):
            by_segment[tuple(event["segment"].items())].append(event)
    kept = [each for each in segments if each.history]
    episodes = locating.episodes(past, by_segment[()])
    located = locating.joined(past, (_sharpened(each, past, kept) for each in episodes))
    healthy, measure = healthy_rows(past, located), past.headline
    every = [fall_of(past, each, healthy) for each in located]
    falls = _gravest_first([each for each in every if each.during.end > since])
    timeline = over_time(past, falls, healthy, since, now)
    pieces = in_range(past.pieces, since)
    usual = float(past.values(measure, past.of_rows(healthy))[0])
    events, earlier = int((pieces.stops - pieces.starts).sum()), len(every) - len(falls)
    told = Chronicle(past.view, title_for(past, measure), usual, events, falls, earlier, timeline)
    trials = float(past.trials(AUC, past.of_rows(healthy))[0])
    if measure == AUC and trials and past.events[healthy].sum() >= FEWEST_JUDGED:
        margin = 1.96 * (usual * (1 - usual) / trials) ** 0.5
        told.auc = usual, max(usual - margin, 0), min(usual + margin, 1)

    kept.sort(key=lambda each: (each.series.segment not in by_segment, -each.seen))
    told.segments, of_segments = len(kept), list[Fall]()
    parts = [defaultdict[str, list[Contribution]](list) for _ in falls]
    # One at a time, since the counts of many classes are large.
    for own in filter(len, (BinnedPast(each, past) for each in kept[:MOST_SEGMENTS])):
        [(name, _)] = segment = own.view.series.segment
        alerted = locating.joined(own, locating.episodes(own, by_segment.get(segment, ())))
        dips = _not_among(locating.dips(own, measure), alerted)
        shared = [own.during(each.during.begin, each.during.end) for each in every if each.is_timed]
        during = [Located(run, run[1], measure) for run in shared]
        own_healthy = healthy_rows(own, [*alerted, *dips, *during])
        for fall, fields in zip(falls, parts, strict=True):
            fields[name] += filter(None, [contribution_of(fall, own, own_healthy)])
        of_segments += (fall_of(own, each, own_healthy) for each in alerted)
        dipped = [fall_of(own, each, own_healthy) for each in _not_among(dips, during)]
        of_segments += _of_its_own(dipped, past, usual)
        if timeline and timeline.limits:
            told.heat += filter(None, [heat_row(own, measure, usual, timeline.limits)])
    for fall, fields in zip(falls, parts, strict=True):
        apportion(fall, list(fields.values()))
    of_segments = [each for each in of_segments if each.during.end > since]
    if timeline and timeline.limits:
        timeline.data["falls"] += map(segment_mark, of_segments)
    told.falls = _gravest_first([*falls, *of_segments])
    told.heat.sort(key=lambda row: (-row.worst.shade, row.worst.value))
    return told


def _sharpened(episode: Located, past: BinnedPast, segments: list[View]) -> Located:
    cause = episode.fired.get("cause", {}) if episode.fired and episode.resolved else {}
    for view in segments:
        if view.series.segment[0] in cause.items():
            return locating.sharpened(episode, past, BinnedPast(view, past))
    return episode


def _gravest_first(falls: list[Fall]) -> list[Fall]:
    return sorted(falls, key=lambda f: (f.is_over, bool(f.segment), -f.size * np.sqrt(f.events)))


def _not_among(dips: list[Located], known: list[Located]) -> list[Located]:
    """Those of which less than half is told already."""

    def shared(dip: Located) -> int:
        ends = ((max(dip.run[0], k.run[0]), min(dip.run[1], k.healthy_from)) for k in known)
        return sum(max(stop - start, 0) for start, stop in ends)

    return [dip for dip in dips if 2 * shared(dip) < dip.run[1] - dip.run[0]]


def _of_its_own(dips: list[Fall], model: BinnedPast, usual: float) -> Iterator[Fall]:
    """A dip that the other segments share is the model's bad time, which its alerts judge."""
    for dip in dips:
        run = model.during(dip.during.begin, dip.during.end)
        share = min(dip.events / max(int(model.events[slice(*run)].sum()), 1), 1)
        of_others = usual - model.value(model.headline, run) - share * dip.size
        if dip.size > 0 and of_others < (1 - share) * dip.size / 2:
            dip.is_over |= int(model.pieces.lasts[-1]) - dip.during.end > DAY  # it has stopped
            yield dip
