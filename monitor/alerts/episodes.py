"""When an episode begins and ends. One fault should be one episode."""

from collections.abc import Mapping
from itertools import accumulate, compress, pairwise
from typing import NamedTuple

import numpy as np

from monitor.alerts.baseline import TOLERATED, Baseline
from monitor.alerts.metrics import ALL_CLASSES
from monitor.alerts.past import Timeline
from monitor.alerts.state import Episode, Mark
from monitor.alerts.swing import angle, from_angle
from monitor.arrays import Array, Bools, Floats, Ints

_RECOVERED = 1.2  # margins above the fall, for a window under twice as long as the episode's
# A long episode has many chances of a lucky window. The one that ends it must be so much of its
# length, or so many times its own window, or a day.
_OF_THE_EPISODE, _OF_ITS_WINDOW = 1 / 16, 4
_SIGNS, _LEAST_SIGN = 3, 0.5  # how many, and with what evidence
WITHIN = 0.85  # of an episode's length: the last window of that size lies inside it


class Looks(NamedTuple):
    """Windows of one size, oldest first, held against the baseline."""

    timeline: Timeline
    scale: int
    starts: Ints
    stops: Ints
    values: Floats
    falls: Floats
    margins: Floats
    evidence: Floats

    @classmethod
    def at(
        cls, baseline: Baseline, timeline: Timeline, rows: Mapping[int, tuple[Ints, Ints]]
    ) -> list["Looks"]:
        """For each scale, at the windows with these starts and stops. All go at once, since most
        scales have only a few, and then the calls into numpy cost more than the work."""
        if not rows:
            return []
        starts, stops = map(np.concatenate, zip(*rows.values(), strict=True))
        counts = [len(own) for own, _ in rows.values()]
        scales, windows = np.repeat(list(rows), counts), timeline.counts.between(starts, stops)
        values = baseline.metrics.values(windows)
        falls = baseline.usual[scales] - values
        times = timeline.first[starts], timeline.last[stops - 1]
        margins = baseline.margins(scales, windows, *times)
        evidence = baseline.evidence(scales, falls, margins)
        columns: list[Array] = [starts, stops, values, falls, margins, evidence]
        ends = pairwise([0, *accumulate(counts)])
        return [
            cls(timeline, scale, *(column[first:last] for column in columns))
            for scale, (first, last) in zip(rows, ends, strict=True)
        ]

    @property
    def strongest(self) -> Floats:
        """Each window's evidence, by any check."""
        return np.asarray(np.fmax.reduce(self.evidence, axis=1, initial=0))


def begin(baseline: Baseline, looks: Looks, row: int) -> Episode:
    """The likeliest change point has the largest fall times the root of the events after it."""
    timeline, stop, metrics = looks.timeline, looks.stops[row], baseline.metrics
    column = int(np.nanargmax(looks.evidence[row]))
    starts = np.arange(max(2 * looks.starts[row] - stop, 0), stop)
    values = metrics.values(timeline.counts.between(starts, np.full_like(starts, stop)))
    falls = baseline.usual[looks.scale, column] - values[:, column]
    lengths = timeline.positions[stop] - timeline.positions[starts]
    recalls = np.nan_to_num(looks.falls[row, metrics.columns("recall")])
    worst = int(recalls.argmax()) if len(recalls) else ALL_CLASSES
    return Episode(
        onset=Mark.before(timeline, starts[np.nanargmax(falls * np.sqrt(lengths))]),
        fired=Mark.after(timeline, stop - 1),
        key=metrics.keys[column],
        size=int(baseline.sizes[looks.scale]),
        fall=float(looks.falls[row, column]),
        evidence=float(looks.evidence[row, column]),
        firing=[metrics.keys[column]],
        code=metrics.keys[column].code if metrics.keys[column].code != ALL_CLASSES else worst,
        signs=[],
    )


def review(
    episode: Episode, baseline: Baseline, values: Floats, evidence: Floats, lasted: int
) -> None:
    """From the last window of each size. A fall is better known as it lasts, and the check that
    fired first may not be its clearest sign."""
    evidence, keys, falls = np.nan_to_num(evidence), baseline.metrics.keys, baseline.usual - values
    best, most = evidence.argmax(axis=0), evidence.max(axis=0)
    episode.evidence = max(episode.evidence, float(most.max()))
    episode.firing = list(dict.fromkeys([*episode.firing, *compress(keys, most >= 1)]))
    clearest = [column for column in np.argsort(-most)[:_SIGNS] if most[column] >= _LEAST_SIGN]
    episode.signs = [(keys[column], float(falls[best[column], column])) for column in clearest]

    shown = np.where((baseline.sizes[:, None] <= WITHIN * lasted) & (evidence >= 1), evidence, 0)
    if not shown.any():
        return
    column = int(shown.max(axis=0).argmax())
    if episode.key in keys and shown[:, keys.index(episode.key)].any():
        column = keys.index(episode.key)
    longest = np.flatnonzero(shown[:, column])[-1]
    episode.key, episode.fall = keys[column], float(falls[longest, column])
    shows = np.append(baseline.usual_margins[:longest, column] <= episode.fall, True)
    episode.size = int(baseline.sizes[shows.argmax()])


def has_recovered(episode: Episode, baseline: Baseline, looks: Looks) -> Bools:
    """Which windows are back at the usual level, and too long to have got there by luck."""
    keys, scale = baseline.metrics.keys, looks.scale
    lasted = looks.timeline.positions[looks.starts] - episode.fired.position
    enough = min(episode.size * _OF_ITS_WINDOW, baseline.per_day or np.inf, baseline.sizes[-1])
    recovered = (lasted >= 0) & (looks.strongest < 1)
    recovered &= baseline.sizes[scale] >= np.minimum(lasted * _OF_THE_EPISODE, enough)
    for key, fall in episode.signs:
        if key in keys:
            recovered &= ~(looks.falls[:, keys.index(key)] > fall / 2)
    if episode.key not in keys:
        return recovered
    column = keys.index(episode.key)
    usual, falls = baseline.usual[scale, column], looks.falls[:, column]
    # The level is itself in doubt, and one that is too high must not hold an episode for ever.
    doubt = usual - from_angle(angle(usual) - baseline.swing[-1, column] / 2)
    back = falls <= TOLERATED * baseline.drop[column] + doubt
    if scale == len(baseline.sizes) - 1:
        back |= np.isnan(falls)  # its class has gone
    elif baseline.sizes[scale] < 2 * episode.size:
        back &= falls <= episode.fall - _RECOVERED * looks.margins[:, column]
    return np.asarray(recovered & back)
