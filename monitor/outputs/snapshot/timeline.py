"""The headline metrics over time, read from a series' history."""

from statistics import median

from monitor.alerts.explanation import time_of
from monitor.engine.history_steps import Pieces, Step, lasting, round_count, round_duration, settled
from monitor.engine.view import View
from monitor.outputs.snapshot.window import listed
from monitor.settings.spans import Span
from monitor.stats.headlines import TOP, asked
from monitor.stats.selection import Selection
from monitor.stats.snapshot import TimelineSection, VersionStart

LIVE_WINDOWS = 60  # how far a live snapshot looks back

_FEWEST_POINTS, _USUAL_POINTS, _MOST_POINTS = 6, 100, 400
_FEWEST_EVENTS = 200  # a point; but uneven steps and the window's own may have a quarter
_MOST_METRICS, _LEADS = 4, ("recall_at_fpr", "precision_at_top", "cost")
_PARTS = ("value", "low", "high", "estimated")

Point = dict[str, tuple[float | None, ...]]  # by metric, the values of `_PARTS`
KnownPoints = dict[object, Point]


def timeline_of(
    view: View, selection: Selection, windows: int | None = None, known: KnownPoints | None = None
) -> TimelineSection | None:
    """Of the view's whole history, or of so many of its `windows`. A point is one window where
    that gives a fair number of them. `known` is updated, to spare the next call most work."""
    if not view.history or view.withheld:
        return None
    view, known = settled(view), {} if known is None else known
    assert view.history
    pieces = Pieces.of(view.history)
    if windows:
        span = (view.window.events or 0) * windows, (view.window.duration or 0) * windows
        pieces = pieces.within(Span("", *span), view.history.latest + 1)
    size, steps = steps_of(pieces, view.window)
    shown = headlines(selection, view.classes.positive is not None)
    points, earlier = [], dict(known)
    known.clear()
    for step in steps:
        own = step.view(view)
        # Of events that are in their places, only the labels can change.
        labels = [hash(batch.label.tobytes()) for batch in own.contents.batches()]
        key = view.classes, step, *own.contents.compacted, *labels
        points.append(known.setdefault(key, earlier.get(key) or _point(own, shown)))
    # The last step of time is not over yet.
    ends = [min(step.end - (not size.duration), view.history.latest) for step in steps]
    return {
        "source": source_of(size, steps),
        "seen": [step.stop for step in steps],
        "start": [time_of(step.begin) for step in steps],
        "end": list(map(time_of, ends)),
        "events": [step.stop - step.start for step in steps if size.duration],
        "versions": versions_of(view),
        "metrics": {
            name: {
                part: listed([point[name][place] for point in points], 5)
                for place, part in enumerate(_PARTS)
            }
            for name in shown.names
        },
    }


def versions_of(view: View) -> list[VersionStart]:
    """Where each but the first began."""
    marks = sorted(view.versions.items(), key=lambda each: (each[1].began, each[1].position))
    return [{"name": n, "seen": own.position, "time": time_of(own.began)} for n, own in marks[1:]]


def source_of(size: Span, steps: list[Step]) -> str:
    is_coarser = any(step.window.size > size.size for step in steps[:-1])
    source = f"A point for each {size.name}" + " events" * (not size.duration)
    return source + ", or more where the history is coarser" * is_coarser


def headlines(selection: Selection, has_positive: bool = True) -> Selection:
    """Those that a figure has room for. What was asked for comes before the usual ones."""
    own = asked(selection.asked, thresholds=False, costs=has_positive)
    # One of each setting first.
    firsts = [name for kind in _LEADS for name in [n for n in own if n.startswith(kind)][:1]]
    wanted = dict.fromkeys(firsts + own)
    usual = [name for name in TOP if name in selection.names]
    usual = usual or [name for name in selection.names if name not in selection.asked][:3]
    names = [*usual[:1], *wanted, *usual[1:]][:_MOST_METRICS]
    metrics = [metric for metric in selection.metrics if metric.name in names]
    return Selection(metrics, selection.intervals)


def _point(view: View, selection: Selection) -> Point:
    result, point = view.evaluate(selection), Point()
    for name, value in result["metrics"].items():
        interval = result["intervals"].get(name)
        point[name] = (
            value,
            *((interval["low"], interval["high"]) if interval else [None] * 2),
            None,
        )
    return point


def steps_of(pieces: Pieces, window: Span) -> tuple[Span, list[Step]]:
    """Steps of time, unless the window counts events, or the events came in a few bursts."""
    if not len(pieces.stops):
        return window, []
    if _FEWEST_POINTS <= len(steps := pieces.steps(window)) <= _MOST_POINTS and _are_full(steps):
        return window, _without_stub(steps)
    events = int(pieces.stops[-1] - pieces.starts[0])
    count = round_count(max(events / _USUAL_POINTS, _FEWEST_EVENTS))
    steps = pieces.steps(size := Span(str(count), events=count))
    if not window.events and len((timed := pieces.timed()).stops):
        whole, longest = timed.lasts[-1] - timed.firsts[0], (timed.lasts - timed.firsts).max()
        least = whole * max(1 / _USUAL_POINTS, _FEWEST_EVENTS / events)
        duration = lasting(round_duration(max(least, min(longest, whole / _FEWEST_POINTS))))
        by_time = timed.steps(duration)
        if len(by_time) >= max(min(len(steps), _FEWEST_POINTS), 2) and _are_full(by_time):
            size, steps = duration, by_time
    return size, _without_stub(steps)


def _are_full(steps: list[Step]) -> bool:
    return median(step.stop - step.start for step in steps) >= _FEWEST_EVENTS / 4


def _without_stub(steps: list[Step]) -> list[Step]:
    """A last step that has only just begun would be mostly noise, so it joins the one before."""
    sizes = [step.stop - step.start for step in steps]
    if len(steps) < 2 or sizes[-1] >= min(median(sizes[:-1]) / 4, _FEWEST_EVENTS):
        return steps
    *earlier, before, last = steps
    return [*earlier, last._replace(start=before.start, begin=before.begin)]
