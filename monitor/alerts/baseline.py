"""What is usual for a series, and for each size of window the margin of a fall that is not.

    margin = drop / 4 + sqrt((z * sampling error)^2 + (t * swing)^2), and at least 3/4 of the drop

z and t are the normal and Student quantiles that keep the rate of false alarms.
"""

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from monitor.alerts.confirming import CONFIRMING, PERCENTILE
from monitor.alerts.metrics import WatchedMetrics, probit
from monitor.alerts.past import Timeline
from monitor.alerts.swing import Swing, angle, from_angle, swings
from monitor.arrays import Array, Floats, Ints, ratio
from monitor.lazy import cached_property
from monitor.settings.alerts import Alerting
from monitor.stats.binned import BinnedCounts
from monitor.stats.intervals import Z, student_quantile
from monitor.units import DAY, MINUTE

TOLERATED, _LEAST = 0.25, 0.75  # shares of the drop
# A confirming number fires only if the AUC has fallen too, by this share of its own margin.
# Sampling does both at once far less often, so the percentile may pass its margin so many times
# as often.
_CONFIRMED, _LENIENCY = 0.5, 32
# The likelihood has heavier tails than its margin allows for, as when a storm makes sure scores
# wrong, and a mere recalibration lowers it too. So it must pass its margin by a factor, and the AUC
# must have collapsed: by most of its lead over chance, and by more than small windows do by luck.
_HEAVY, _COLLAPSED, _LEAST_COLLAPSE = 1.45, 2 / 3, 0.2

_FEWEST_OF_A_CLASS, _FEWEST_EVENTS = 20, 64  # in the smallest window
_SHORTEST_DAYS, _LONGEST_DAYS = 2 / 1440, 60
_LEAST_RANGE = 256  # from the smallest window to the largest, as a factor
# When all scores move for some hours, as in a storm, a class's recall moves with them.
_RECALL_DAYS = 4

# Windows overlap, along the stream and across sizes, so that n events give a window of size n
# about this many separate chances. Measured, as are the next two.
_CHANCES = 1.8
# Student's degrees of freedom, for a swing's heavy tails. Longer windows average them away.
_LEAST_FREEDOM, _FREEDOM_IN_A_DAY = 10, 14
# The swing that a young history is taken to have halves in variance over the first days, and is
# gone after four weeks.
_PRIOR_DAYS, _YOUNG_DAYS = 4, 28
_UNTIMED_DAY = 600  # events
_TRIAL = 15 * MINUTE
_SURE, _PROVING_DAYS = 3.0, 14  # standard deviations and days, for what an early past has proven


class Baseline(Struct, frozen=True, dict=True):
    """Arrays have a row for each of `sizes`, and a column for each metric."""

    metrics: WatchedMetrics
    sizes: Ints
    per_day: float | None  # events; None without times
    drop: Floats  # in each metric's own units
    usual: Floats
    level_variance: Floats  # of `usual`, from sampling
    swing: Floats  # the standard deviation of the angle, with that of `usual`
    z: Floats
    reach: Floats  # t times the swing
    # Until `trial_ends`, all events have come at once, as in a trial, and no day has had time to
    # differ. They are as young as events without times would be, and this reach holds.
    trial_reach: Floats
    trial_ends: int
    latest: int  # the time of the newest event that was fitted
    tuning: str  # the settings that it was fitted with

    @property
    def earliest(self) -> int:
        """The time of the oldest event that was fitted."""
        return self.trial_ends - _TRIAL

    def without_predictions(self) -> "Baseline":
        """For another threshold, at which only the scores are as they were."""
        metrics = self.metrics.without_predictions()
        return replace(self, metrics=metrics, usual=np.where(metrics.of_scores, self.usual, np.nan))

    def margins(self, scale: Ints, windows: BinnedCounts, first: Array, last: Array) -> Floats:
        """For windows of the sizes `sizes[scale]`, with the times of their first and last event."""
        days = (last.astype(float) - first) / DAY
        # A burst of a week's events in an hour has one hour's luck, and not a week's.
        like = (
            self.sizes.searchsorted(1.5 * days * self.per_day).clip(max=scale)
            if self.per_day
            else scale
        )
        usual, in_trial = (
            np.maximum(own[scale], own[like]) for own in (self.reach, self.trial_reach)
        )
        reach = np.where(last[:, None] < self.trial_ends, in_trial, usual)
        margins = self._margins(scale, *self.metrics.cumulants(windows), reach)
        brief = np.minimum(days * 2**0.5, self._days(scale)) < _RECALL_DAYS
        if self.per_day:
            margins[np.ix_(brief, self.metrics.columns("recall"))] = np.inf
        return margins

    def evidence(self, scale: Ints, falls: Floats, margins: Floats) -> Floats:
        """A fall as a share of its margin: a check fires at 1. NaN where a value is undefined."""
        evidence = falls / margins
        auc = self.metrics.columns("roc_auc")
        enough = np.minimum(evidence / _CONFIRMED, falls / (_LEAST * self.drop))[:, auc]
        collapsed = np.fmax(_COLLAPSED * (self.usual[scale][:, auc] - 0.5), _LEAST_COLLAPSE)
        percentile, likelihood = (evidence[:, self.metrics.columns(name)] for name in CONFIRMING)
        collapse = np.minimum(likelihood / _HEAVY, falls[:, auc] / collapsed)
        confirmed = np.minimum(np.fmax(percentile, collapse), enough)
        evidence[:, auc] = np.fmax(evidence[:, auc], confirmed)
        evidence[:, self.metrics.confirming] = 0
        return evidence

    @cached_property
    def smallest_drops(self) -> Floats:
        """That would fire. A check is of use only if it would see the model fall to guessing."""
        margins = self.usual_margins
        sees = np.where(self.usual - margins > self.metrics.chance, margins, np.inf)
        return np.asarray(sees.min(axis=0))

    @property
    def can_see(self) -> bool:
        """Whether a check could vouch for the model, which recall alone cannot."""
        telling = ~(self.metrics.confirming | self.metrics.columns("recall"))
        return self.metrics.classes > 1 and bool(np.isfinite(self.smallest_drops[telling]).any())

    @cached_property
    def usual_margins(self) -> Floats:
        """Of windows with the usual mix of classes, at the usual pace."""
        last = np.full(len(self.sizes), self.latest)
        first = last - DAY * self.sizes / (self.per_day or np.inf)
        return self.margins(np.arange(len(self.sizes)), self._usual_windows, first, last)

    @cached_property
    def usual_range(self) -> tuple[Floats, Floats]:
        """Where 95% of healthy windows lie."""
        sampling = self.metrics.cumulants(self._usual_windows)[0] + self.level_variance
        half_an_event = ratio(0.5, self.metrics.events(self.metrics.usual), 1.0)
        of_angle = sampling / (4 * np.maximum(self.usual * (1 - self.usual), half_an_event))
        reach = Z * np.sqrt(of_angle + self.swing**2)
        return from_angle(angle(self.usual) - reach), from_angle(angle(self.usual) + reach)

    def _margins(self, scale: Ints, second: Floats, third: Floats, reach: Floats) -> Floats:
        usual, z = self.usual[scale], self.z[scale]
        # Errors are rare, so their count is skewed: Cornish and Fisher's (1937) first term.
        skew = (z**2 - 1) / 6 * np.maximum(-ratio(third, second, 0.0), 0)
        sampling = z * np.sqrt(second + self.level_variance[scale]) + skew
        low = from_angle(angle(usual) - np.hypot(angle(usual) - angle(usual - sampling), reach))
        half_an_event = second / np.maximum(usual * (1 - usual), 1e-3) * (1 - low) / 2
        margins = np.maximum(
            TOLERATED * self.drop + usual - low + half_an_event, _LEAST * self.drop
        )
        # What is no better than guessing has nothing to lose.
        can_fall = (sampling < usual) & (usual > self.metrics.chance + _LEAST * self.drop)
        return np.where(can_fall, margins, np.inf)

    def _days(self, scale: Ints) -> Floats | float:
        return self.sizes[scale] / self.per_day if self.per_day else np.inf

    @cached_property
    def _usual_windows(self) -> BinnedCounts:
        usual = self.metrics.usual
        return usual.scaled(ratio(self.sizes, usual.events.sum(), 0.0))


def fit(
    kind: type[WatchedMetrics],
    timeline: Timeline,
    reference: BinnedCounts | None,
    settings: Alerting,
    share: float,
) -> Baseline:
    """`timeline` is the healthy past. It gives the level too, unless a `reference` does.
    `share` is this series' part of its model's false alarms."""
    events, days, total = int(timeline.positions[-1]), timeline.days(), timeline.counts.total()
    per_day = None if days is None else events / max(days, 1 / 24)
    metrics = kind(reference or total)
    sizes = _sizes(metrics.usual, events, per_day)
    # The newest events may hold the start of a fall that windows of this size have yet to see.
    stops = events - np.minimum(2 * sizes, events // 3)
    swing = swings(timeline, metrics, sizes, stops, per_day)
    rows = timeline.positions.searchsorted(stops).clip(1)
    known = timeline.counts.between(np.zeros_like(rows), rows)
    known = reference[np.zeros_like(rows)] if reference else known

    level = metrics.values(known)
    drop = metrics.drops(level[0], settings.drop)
    # Days that are too thin for a window teach nothing of the swing.
    a_day = max(per_day, sizes[0]) if per_day else _UNTIMED_DAY
    prior, trial_prior = (
        _prior(level, metrics.events(total) / each) * metrics.young_swing**2
        for each in (a_day, min(a_day, _UNTIMED_DAY))
    )
    if not reference:
        proven = _proven(timeline, metrics, sizes, swing.variance + prior, per_day)
        level = np.where(proven - TOLERATED * drop > level, proven - TOLERATED * drop, level)

    # A level has the swing of its own events: of one day's, at the least.
    spans = np.maximum(sizes, per_day or 0)[:, None]
    rests_on = metrics.events(metrics.usual) * known.events.sum(axis=1, keepdims=True)
    with_level = 1 + np.minimum(ratio(spans * metrics.usual.events.sum(), rests_on, 1.0), 1)
    rate = share * settings.rate(_pace(timeline, per_day)) * metrics.shares / len(sizes)
    # A false episode lasts about as long as its window, so that of two weeks may come half as
    # often as that of one.
    rate = rate * np.minimum(7 * (per_day or np.inf) / sizes, 1)[:, None]
    z_window, z_day = _quantile(rate * sizes[:, None]), _quantile(rate * spans)
    learnt = _squared_reach(swing, sizes, per_day, z_window, z_day)
    reach = np.sqrt((learnt + z_day**2 * prior) * with_level)
    return Baseline(
        metrics,
        sizes,
        per_day,
        drop,
        usual=level + swing.offset,
        level_variance=metrics.cumulants(known)[0],
        swing=np.sqrt((swing.variance + prior) * with_level),
        z=_quantile(rate * sizes[:, None] * np.where(metrics.columns(PERCENTILE), _LENIENCY, 1)),
        reach=np.where(sizes[:, None] < (per_day or 0), metrics.within_a_day(reach), reach),
        trial_reach=np.sqrt((learnt + z_day**2 * trial_prior) * with_level),
        trial_ends=int(timeline.first[0]) + _TRIAL,
        latest=int(timeline.last[-1]),
        tuning=tuning_of(settings),
    )


def tuning_of(settings: Alerting) -> str:
    """In a form that tells when the settings have changed."""
    return f"{settings.drop} {settings.rate(1.0)} {settings.rate(None)}"


def _quantile(false_alarms: Floats) -> Floats:
    """The z that gives so many false alarms while a window is renewed once."""
    return np.asarray(-probit((false_alarms / _CHANCES).clip(1e-15, 0.01)))


def _squared_reach(
    swing: Swing, sizes: Ints, per_day: float | None, z_window: Floats, z_day: Floats
) -> Floats:
    """A day's own luck is drawn once a day. What short windows swing beyond that, as with bursts
    by user, is drawn anew with each of them."""
    of_a_day = swing.variance[min(int(sizes.searchsorted(per_day or 0)), len(sizes) - 1)]
    slow = np.minimum(swing.variance, of_a_day)
    heaviest = _FREEDOM_IN_A_DAY * (1 + sizes / (per_day or _UNTIMED_DAY))[:, None]
    freedom = np.minimum(swing.freedom + _LEAST_FREEDOM, heaviest)
    t_window, t_day = (student_quantile(z, freedom) for z in (z_window, z_day))
    return np.asarray(t_day**2 * slow + t_window**2 * (swing.variance - slow))


def _sizes(usual: BinnedCounts, events: int, per_day: float | None) -> Ints:
    """Powers of two, from the least that says anything to about two months."""
    counts = usual.events[usual.events > 0]
    total = max(counts.sum(), 1)
    scarce = (
        max(counts.min(), np.median(counts) / 1.5) if len(counts) > 2 else counts.min(initial=total)
    )
    enough = min(_FEWEST_OF_A_CLASS * total / scarce, total / 2)
    brief = min((per_day or 0) * _SHORTEST_DAYS, events / 64)
    smallest = 2 ** int(np.ceil(np.log2(max(enough, _FEWEST_EVENTS, brief))))
    largest = min(max(total, events), max((per_day or 0) * _LONGEST_DAYS, _LEAST_RANGE * smallest))
    return np.asarray(smallest << np.arange(int(np.log2(max(largest / smallest, 1))) + 1))


def _pace(timeline: Timeline, per_day: float | None) -> float | None:
    """Events a day: as usual, or as in the last day if that had more."""
    if per_day is None:
        return None
    today = timeline.first.searchsorted(timeline.last[-1] - DAY)
    return max(per_day, float(timeline.positions[-1] - timeline.positions[today]))


def _proven(
    timeline: Timeline,
    metrics: WatchedMetrics,
    sizes: Ints,
    variance: Floats,
    per_day: float | None,
) -> Floats:
    """The best level that some first part of the past surely had. A slow decline drags the mean
    of the whole past along, but not this."""
    long_enough = sizes >= min(7 * (per_day or 0), sizes[-1])
    rows = timeline.positions.searchsorted(sizes[long_enough]).clip(1, len(timeline.counts))
    firsts = timeline.counts.between(np.zeros_like(rows), rows)
    values, (sampling, _) = metrics.values(firsts), metrics.cumulants(firsts)
    spread = np.sqrt(sampling + 4 * values * (1 - values) * variance[long_enough])
    proven = values - _SURE * spread
    if per_day:  # a part that is mostly a burst or two has only their luck
        days = np.array([timeline.effective_days(stop) for stop in rows])
        proven[days < np.minimum(sizes[long_enough] / per_day / 2, _PROVING_DAYS)] = np.nan
    return np.asarray(np.fmax.reduce(proven))


def _prior(level: Floats, days: Floats) -> Floats:
    """What is left of a variance of 1 on the probit scale, as one of the angle: by the slopes of
    both scales at the level."""
    level = np.nan_to_num(level, nan=0.5).clip(0.01, 0.99)
    slopes = np.exp(-(probit(level) ** 2)) / (2 * np.pi) / (4 * level * (1 - level))
    young = _PRIOR_DAYS / (_PRIOR_DAYS + days) * (1 - days / _YOUNG_DAYS).clip(0)
    return np.asarray(slopes * young)
