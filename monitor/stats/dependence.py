"""How much less sure a metric is than independent events would make it.

Real events are not independent: days are good or bad, and a user's events come in bursts. The
design effect (Kish, 1965) is a metric's variance over what independence implies. It is estimated
from the parts of a window, or from earlier windows, and counts only as far as it is significant.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from monitor.arrays import Array, Floats, Ints, PerWindow, ratio
from monitor.stats.intervals import Bounds, Z, normal_quantile, student_quantile, wilson

PARTS = 16
FEWEST_PARTS = 3
SLOWEST = 6  # fluctuations; in a week, the next would already be quicker than its days
# The standard errors from which an excess counts. Earlier windows are a second chance to widen.
_DOUBTED, _DOUBTED_EARLIER = 0.5, 1.5
_NORMAL = 1e12  # degrees of freedom
FEWEST_PAIRS = 5
# An excess is scaled from earlier windows to a larger one, and its error with it. So only this far.
_MOST_SCALED = 4
_OUTLIER = 3.5  # standard deviations
_MEDIAN_SQUARE = 0.455  # of a standard normal variable


class VarianceRatio(NamedTuple):
    """An estimated variance over that of independent events."""

    value: Floats
    freedom: Array  # its degrees


class DesignEffect(NamedTuple):
    factor: Floats  # of the variance; at least 1
    freedom: Floats

    @classmethod
    def of(
        cls, estimate: VarianceRatio, test: VarianceRatio, doubted: float = _DOUBTED
    ) -> "DesignEffect":
        """The one rule. For independent events, `test` is 1 with the standard error sqrt(2 / f).
        Its excess gives `estimate` a weight w, from 0 at `doubted` standard errors to 1 at one
        more, so that no interval jumps:

            factor = 1 + w * max(estimate - 1, 0), with f / w degrees of freedom

        >>> ratios = VarianceRatio(np.array([1.1, 4.0]), np.array(6))
        >>> effect = DesignEffect.of(ratios, ratios)
        >>> effect.factor.tolist(), effect.widening.round(2).tolist()
        ([1.0, 4.0], [1.0, 2.5])
        """
        excess = (test.value - 1) * np.sqrt(test.freedom / 2)
        weight = np.fmax(np.minimum(excess - doubted, 1), 0)
        factor = 1 + weight * np.fmax(estimate.value - 1, 0)
        return cls(factor, ratio(estimate.freedom, weight, _NORMAL).clip(max=_NORMAL))

    @property
    def widening(self) -> Floats:
        """Of a 95% interval: sqrt(factor) * t / z. Exactly 1 where there is no effect."""
        quantiles = np.where(self.freedom < _NORMAL, student_quantile(Z, self.freedom) / Z, 1)
        return np.asarray(np.sqrt(self.factor) * quantiles)

    def z(self, independent: ArrayLike) -> Floats:
        """The normal quantile that is as rare as an `independent` z is with this effect."""
        t = independent / np.sqrt(self.factor)
        return np.where(self.freedom < _NORMAL, normal_quantile(t, self.freedom), t)

    def or_wider(self, other: "DesignEffect") -> "DesignEffect":
        is_wider = other.widening > self.widening
        return DesignEffect(*(np.where(is_wider, *both) for both in zip(other, self, strict=True)))


NO_EFFECT = DesignEffect(np.array(1.0), np.array(_NORMAL))


class Fluctuations(NamedTuple):
    """How a metric moves within a window, slowest first. Each is about an independent draw of
    the metric's error, so their mean square estimates its variance."""

    values: Floats  # [..., PARTS - 1], with zeros past `freedom`
    freedom: Ints  # how many there are

    @classmethod
    def of(cls, errors: Array, events: Array) -> "Fluctuations":
        """From the sums U[g] of the influence values in G consecutive parts, and the parts' sizes.
        The last axis has `PARTS` places, the empty ones last. With s[g] for a part's share:

            c[j] = sqrt(2 (G - 1) / G) * sum(cos(pi j (g + 1/2) / G) * U[g] / sqrt(1 - s[g]))

        The mean square of all G - 1 is the variance by batch means. That of the slowest is the
        equal-weighted cosine estimator (Lazarus, Lewis, Stock and Watson, 2018), which loses less
        where a day straddles two parts. Unequal parts count as 1 / sum(s^2) equal ones.
        """
        shares = events / events.sum(axis=-1, keepdims=True)
        cosines = _cosines()[np.count_nonzero(events, axis=-1)]
        values = np.einsum("...jg,...g->...j", cosines, errors / np.sqrt(1 - shares))
        return cls.first(values, effective_parts(events) - 1)

    @classmethod
    def first(cls, values: Floats, count: Ints) -> "Fluctuations":
        return cls(values * (np.arange(PARTS - 1) < np.asarray(count)[..., None]), count)

    def less(self, other: "Fluctuations") -> "Fluctuations":
        """Of a difference. What moves both metrics at the same time cancels."""
        return self.first(self.values - other.values, np.minimum(self.freedom, other.freedom))

    def ratio(self, variance: ArrayLike, most: int = PARTS) -> VarianceRatio:
        """Of the `most` slowest, to the `variance` of independent events."""
        freedom, squares = np.minimum(self.freedom, most), self.values[..., :most] ** 2
        return VarianceRatio(ratio(squares.sum(axis=-1), freedom * variance), freedom)

    def effect(self, variance: ArrayLike) -> DesignEffect:
        """All of them tell whether there is an excess, and the slowest how large it is."""
        return DesignEffect.of(self.ratio(variance, SLOWEST), self.ratio(variance))


class Noise(NamedTuple):
    """Of a metric, or of a difference between two."""

    variance: float  # if the events are independent
    fluctuations: Fluctuations | None = None

    def padded(self, variance: float) -> "Noise":
        """With an independent error of this variance added."""
        if own := self.fluctuations:
            values = np.copysign(np.sqrt(own.values**2 + variance), own.values)
            own = Fluctuations.first(values, own.freedom)
        return Noise(self.variance + variance, own)

    def less(self, other: "Noise") -> "Noise":
        """Of the difference from a metric of other events."""
        if self.fluctuations and other.fluctuations:
            return Noise(self.variance + other.variance, self.fluctuations.less(other.fluctuations))
        return self.padded(other.variance) if self.fluctuations else other.padded(self.variance)

    @property
    def effect(self) -> DesignEffect:
        return self.fluctuations.effect(self.variance) if self.fluctuations else NO_EFFECT


def effective_parts(events: Array) -> Ints:
    sizes = np.asarray(events, dtype=np.float64)
    return np.asarray(np.rint(sizes.sum(axis=-1) ** 2 / (sizes**2).sum(axis=-1)), dtype=np.intp)


@cache
def _cosines() -> Floats:
    """By the number of parts G, then j and g."""
    parts, j, g = np.ogrid[: PARTS + 1, 1:PARTS, :PARTS]
    parts = parts.clip(1)
    waves = np.cos(np.pi * j * (g + 0.5) / parts) * (g < parts)
    return np.asarray(np.sqrt(2 * (parts - 1) / parts) * waves)


class Spread(NamedTuple):
    """How far shares differ between earlier windows. It is measured on the angle asin(sqrt(v)),
    whose variance is 1 / 4n for n independent trials, whatever v is (Bartlett, 1936)."""

    variance: Floats  # times the events of a window
    events: Floats  # of a typical window
    freedom: Floats

    @classmethod
    def of(cls, values: Floats, events: Floats, lag: int) -> "Spread":
        """`values` has a row a window. From the differences d between windows `lag` apart, as in
        von Neumann (1941): the mean of d^2 / (1/n + 1/n'). A trend hardly shows in them, and a step
        or an outage only in a few, which are left out. Each is worth 2/3 of a degree of freedom.
        """
        angles = np.arcsin(np.sqrt(values.clip(0, 1)))
        sizes = 1 / (1 / events[lag:, None] + 1 / events[:-lag, None])
        squares = (angles[lag:] - angles[:-lag]) ** 2 * sizes
        known = np.count_nonzero(~np.isnan(squares), axis=0)
        ordered = np.sort(np.vstack([squares, np.full(values.shape[1], np.nan)]), axis=0)
        median = np.take_along_axis(ordered, known[None] // 2, axis=0)
        kept = (squares <= _OUTLIER**2 * median / _MEDIAN_SQUARE) & (known >= FEWEST_PAIRS * lag)
        count = kept.sum(axis=0)
        variance, size = (ratio(np.where(kept, x, 0).sum(axis=0), count) for x in (squares, sizes))
        return cls(variance, 2 * size, 2 / 3 * count / lag)

    def effect(self, value: Floats, bounds: Bounds, events: PerWindow) -> DesignEffect:
        """For a window of so many `events`. Its own interval tells what sampling explains of the
        spread. The rest is the luck of the time, which more events do not average out."""
        inner = np.where(value > 0.5, bounds.low, bounds.high)
        test = self.variance * 4 * _wilson_size(value, inner) / events
        estimate = 1 + (test - 1) * np.minimum(events / self.events, _MOST_SCALED)
        ratios = VarianceRatio(estimate, self.freedom), VarianceRatio(test, self.freedom)
        return DesignEffect.of(*ratios, _DOUBTED_EARLIER)


def widened(value: Floats, bounds: Bounds, effect: DesignEffect) -> Bounds:
    """For shares. Each end is Wilson's for a sample that is smaller by factor * (t / z)^2, as in
    Korn and Graubard (1998)."""
    ends = np.array([bounds.low, bounds.high])
    low, high, _ = wilson(value, _wilson_size(value, ends) / effect.widening**2)
    return Bounds(
        np.fmin(low[0], ends[0]), np.fmax(high[1], ends[1]), bounds.se * effect.factor**0.5
    )


def _wilson_size(value: Floats, end: Floats) -> Floats:
    """The n at which Wilson's interval has this end: (v - end)^2 = z^2 end (1 - end) / n."""
    return ratio(Z**2 * end * (1 - end), (value - end) ** 2)
