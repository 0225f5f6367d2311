"""A fall's size, who accounts for it, and how that is said."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from msgspec import Struct, field

from monitor.arrays import Bools, Floats
from monitor.engine.binned_past import AUC, BinnedPast, Measure, Run
from monitor.engine.history_steps import Step
from monitor.engine.view import View
from monitor.outputs.findings.locating import Located
from monitor.outputs.wording import between, capitalised, moment
from monitor.settings.model import VERSION
from monitor.stats.alert_status import AlertEvent
from monitor.stats.headlines import title_of
from monitor.units import DAY, NO_TIME, SECOND

_FEWEST_STRETCHES = 5
_NOTICEABLE, _NOTHING = 0.03, 0.005  # of a value
_MOST = 0.5


class UsualRange(NamedTuple):
    level: float
    low: float  # NaN where too little is known
    high: float

    def spelt(self, value: float) -> str:
        """With the decimals that this range needs."""
        return f"{value:.{3 if self.level > 0.97 else 2}f}"


class Contribution(NamedTuple):
    """Of a class or a segment, to a fall."""

    name: str
    events: int
    value: float
    usual: float
    share: float  # of the fall, among the classes or the values of one field
    segment: tuple[tuple[str, str], ...] = ()


class Fall(Struct):
    view: View  # of its series, with the history that the steps are of
    during: Step
    before: Step | None
    measure: Measure
    title: str
    value: float
    usual: UsualRange
    is_over: bool
    fired: AlertEvent | None
    resolved: AlertEvent | None
    has_roc: bool
    class_metric: str
    classes: list[Contribution]
    segments: list[Contribution] = field(default_factory=list)
    blamed: Contribution | None = None

    @property
    def size(self) -> float:
        return float(np.nan_to_num(self.usual.level - self.value))

    @property
    def events(self) -> int:
        return self.during.stop - self.during.start

    @property
    def segment(self) -> str:
        return segment_name(dict(self.view.series.segment))

    @property
    def is_timed(self) -> bool:
        return self.during.begin != NO_TIME and self.during.end - self.during.begin > SECOND

    @property
    def when(self) -> str:
        start, stop, begin, end, _ = self.during
        if not self.is_over:
            return f"since event {start + 1:,}" if begin == NO_TIME else f"since {moment(begin)}"
        return between(begin, end) if self.is_timed else f"in events {start + 1:,} to {stop:,}"

    @property
    def sentence(self) -> str:
        where, usual = f"in {self.segment}, " * bool(self.segment), self.usual
        if self.size < _NOTHING:
            is_known = not np.isnan(usual.level + self.value)
            undone = ", but the labels as they are now show no fall" * is_known
            return capitalised(f"{where}an alert was firing {self.when}{undone}.")
        was = usual.spelt(usual.level)
        if self.value < usual.low and usual.spelt(usual.low) != usual.spelt(usual.high):
            was = f"{usual.spelt(usual.low)}\N{EN DASH}{usual.spelt(usual.high)}"
        title = (
            self.title if self.title.startswith("ROC") else self.title[0].lower() + self.title[1:]
        )
        fell, value = "fell" if self.is_over else "has fallen", usual.spelt(self.value)
        said = f"{where}{title} {fell} from its usual {was} to {value} {self.when}."
        return capitalised(said) + self._cause()

    def _cause(self) -> str:
        """The alert has seen single events, and so knows a cause where no segment has a past."""
        cause, said = dict(self.fired.get("cause", {})) if self.fired else {}, ""
        if version := cause.pop(VERSION, None):
            said = f" It came with version {version}."
        if own := self.blamed:
            values = f"{self.usual.spelt(own.value)}, and usually {self.usual.spelt(own.usual)}"
            return f"{said} Most of it is {own.name} ({values})."
        cause.pop("class", None)
        return said + f" When the alert fired, most of it was {segment_name(cause)}." * bool(cause)


def segment_name(segment: dict[str, str]) -> str:
    return ", ".join(f"{field} = {value}" for field, value in segment.items())


def title_for(past: BinnedPast, measure: Measure) -> str:
    title, classes = title_of(measure.metric), past.view.classes
    if measure.code is not None:
        return f"{title} of class {classes.names[measure.code]}"
    is_some = 2 < len(past.counts.ranked) < np.count_nonzero(past.counts.events.sum(axis=0))
    if measure == AUC and is_some and classes.positive not in past.counts.ranked:
        return f"{title} of the {len(past.counts.ranked)} commonest classes"
    return title


def healthy_rows(past: BinnedPast, located: Sequence[Located]) -> Bools:
    healthy = np.ones(len(past), dtype=bool)
    for each in located:
        healthy[each.run[0] : each.healthy_from] = False
    return healthy


def usual_range(past: BinnedPast, measure: Measure, healthy: Bools, events: float) -> UsualRange:
    """The healthy rows' value, and the range of 95% of their stretches of so many events."""
    level = float(past.values(measure, past.of_rows(healthy))[0])
    fitting = healthy & (past.events <= 2 * events)
    # A stretch ends at a multiple of its size, and before a row that does not fit.
    groups = np.where(fitting, (past.pieces.starts + past.events // 2) // max(events, 1), -1)
    starts = np.flatnonzero(np.diff(groups, prepend=-2))
    stops = np.append(starts[1:], len(past))[: len(starts)]
    is_full = past.pieces.stops[stops - 1] - past.pieces.starts[starts] >= events / 2
    chosen = is_full & fitting[starts]
    return range_of(level, past.values(measure, past.of_runs(starts[chosen], stops[chosen])))


def range_of(level: float, values: Floats) -> UsualRange:
    if len(values := values[~np.isnan(values)]) < _FEWEST_STRETCHES:
        return UsualRange(level, np.nan, np.nan)
    return UsualRange(level, *np.quantile(values, [0.025, 0.975]).tolist())


def fall_of(past: BinnedPast, located: Located, healthy: Bools) -> Fall:
    """It is told by the model's AUC if that shows it, and else by what the alert has seen."""
    run, during = located.run, past.step(located.run)
    events = float(during.stop - during.start)
    if during.begin != NO_TIME:
        events *= min(DAY / (during.end - during.begin), 1)  # a day's, as the picture mostly has
    events = min(events, past.events[healthy].sum() / (2 * _FEWEST_STRETCHES))
    for measure in (AUC, located.measure):
        value, usual = past.value(measure, run), usual_range(past, measure, healthy, events)
        if usual.level - value >= _NOTICEABLE and not value >= usual.low:
            break
    class_metric, classes = _classes(past, measure, run, healthy)
    is_over = bool(located.resolved) if located.fired else run[1] < len(past)
    fall = Fall(
        *(past.view, during, _before(past, run, healthy), measure, title_for(past, measure)),
        *(value, usual, is_over, located.fired, located.resolved),
        *(not np.isnan(past.value(AUC, run)), class_metric, classes),
    )
    if measure.code is None and len(past.view.classes.names) > 2 and classes:
        fall.blamed = classes[0] if classes[0].share > _MOST else None
    return fall


def contribution_of(fall: Fall, segment: BinnedPast, healthy: Bools) -> Contribution | None:
    """Its share is left to `apportion`."""
    run = segment.during(fall.during.begin, fall.during.end)
    if not fall.is_timed or run[0] == run[1] or np.isnan(value := segment.value(fall.measure, run)):
        return None
    usual = float(segment.values(fall.measure, segment.of_rows(healthy))[0])
    key, events = segment.view.series.segment, int(segment.events[slice(*run)].sum())
    usual = fall.usual.level if np.isnan(usual) else usual
    return Contribution(segment_name(dict(key)), events, value, usual, 0, key)


def apportion(fall: Fall, fields: Sequence[Sequence[Contribution]]) -> None:
    """A segment's part of a fall is its own fall times its share of the events. It is blamed if
    that is most of its field's, and if the others fell by less than half as much: a large segment
    has most of any fall."""
    blamed = []
    for own in filter(None, fields):
        weights = np.array([each.events for each in own]) / max(fall.events, 1)
        falls = np.array([each.usual - each.value for each in own]).clip(0)
        parts = weights * falls
        # What the segments do not show lies between them, as when one's scores have all moved.
        shares = parts / max(parts.sum(), fall.size / 2, _NOTHING)
        listed = [each._replace(share=s) for each, s in zip(own, shares.tolist(), strict=True)]
        fall.segments += listed
        first = int(parts.argmax())
        rest, others = parts.sum() - parts[first], weights.sum() - weights[first]
        if shares[first] > _MOST and rest < falls[first] / 2 * others:
            blamed.append(listed[first])
    fall.segments.sort(key=lambda each: -each.share)
    fall.blamed = max(blamed, key=lambda each: each.usual - each.value, default=fall.blamed)


def _classes(
    past: BinnedPast, measure: Measure, run: Run, healthy: Bools
) -> tuple[str, list[Contribution]]:
    """Those that fell, furthest first: by their AUC where that tells them apart, else by recall."""
    counts = past.of_runs([run[0]], [run[1]]), past.of_rows(healthy)
    by_auc = measure.metric == "roc_auc" and len(past.counts.ranked) > 2
    now, usual = ((own.roc_auc() if by_auc else own.recall())[0] for own in counts)
    codes = past.counts.ranked if by_auc else range(len(now))
    falls, names = np.nan_to_num(usual - now).clip(0), past.view.classes.names
    return title_of("roc_auc" if by_auc else "recall"), [
        Contribution(
            f"class {names[codes[at]]}",
            int(counts[0].events[0, codes[at]]),
            *(float(now[at]), float(usual[at]), float(falls[at] / falls.sum())),
        )
        for at in np.argsort(-falls, kind="stable").tolist()
        if falls[at] >= _NOTHING
    ]


def _before(past: BinnedPast, run: Run, healthy: Bools) -> Step | None:
    """The latest healthy stretch: a week, or four times as long as the fall if that is more."""
    if not len(rows := np.flatnonzero(healthy[: run[0]])):
        return None
    stop, pieces = int(rows[-1]) + 1, past.pieces
    earliest = int(np.flatnonzero(~np.append(False, healthy[:stop]))[-1])
    first = pieces.starts.searchsorted(pieces.stops[stop - 1] - 4 * past.events[slice(*run)].sum())
    if pieces.lasts[stop - 1] != NO_TIME:
        first = min(first, pieces.firsts.searchsorted(pieces.lasts[stop - 1] - 7 * DAY))
    return past.step((min(max(int(first), earliest), stop - 1), stop))
