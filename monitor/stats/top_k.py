"""How many classes the rows of scores name, and how often the true one is among the first k."""

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from monitor.arrays import Array, Bools, Floats, Ints, PerWindow, ratio

KS = (3, 5)

_KS = np.array(KS)[:, None]


class TopK(Struct, frozen=True):
    """Of events that have scores. Those of two parts of a stream add up."""

    fewest: int  # classes that a row names
    most: int
    hits: Floats  # for each of KS, the weight of the events with a hit; NaN if it is unknown

    @classmethod
    def of(cls, label: Ints, scores: Floats, weight: Floats | None, has_gaps: bool) -> "TopK":
        """`scores` has a row a class, with -inf where an event leaves the class out."""
        fewest = most = len(scores)
        if has_gaps:
            named = _count(scores > -np.inf)
            fewest, most = int(named.min()), int(named.max())
        if fewest < min(KS):
            return cls.without_hits(fewest, most)
        shares = hits(label, scores)
        return cls(fewest, most, (shares if weight is None else shares * weight).sum(axis=1))

    @classmethod
    def without_hits(cls, fewest: int, most: int) -> "TopK":
        return cls(fewest, most, np.full(len(KS), np.nan))

    def __add__(self, other: "TopK") -> "TopK":
        fewest, most = min(self.fewest, other.fewest), max(self.most, other.most)
        return TopK(fewest, most, self.hits + other.hits)

    def negated(self) -> "TopK":
        return replace(self, hits=-self.hits)


def accuracy(top: TopK, k: int, total: PerWindow) -> PerWindow:
    """The share of the `total` weight whose true class has one of its row's k highest scores
    (Russakovsky et al., 2015). Unknown if some row names fewer."""
    return ratio(top.hits[KS.index(k)], total).clip(0, 1) if top.fewest >= k else np.nan


def hits(label: Ints, scores: Floats) -> Floats:
    """(k - the classes above the true one) / those level with it, from 0 to 1: the chance of a hit
    if ties are broken at random, so that the classes' order does not matter."""
    truth = scores[label, np.arange(len(label))]
    shares: Floats = (_KS - _count(scores > truth)) / _count(scores == truth)
    return shares.clip(0, 1, out=shares)


def _count(holds: Bools) -> Array:
    dtype = np.min_scalar_type(len(holds))
    return np.asarray(np.add.reduce(holds.view(np.uint8), axis=0, dtype=dtype))
