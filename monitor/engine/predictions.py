"""What the drift warning keeps of a model's predictions: a time, a class and one score each."""

from collections.abc import Callable

import numpy as np

from monitor.arrays import Ints, is_among, order_by, ranges, run_starts
from monitor.engine.history import History
from monitor.engine.periods import Resolution
from monitor.events.batch import Batch
from monitor.events.classes import ClassList
from monitor.stats.binned import Edges
from monitor.stats.sample import Sample
from monitor.stats.sketch import Sketch
from monitor.stats.sparse import SparseScores
from monitor.units import NO_TIME, SECOND

MOST_CLASSES = 100  # the later ones count as one more
_COARSENESS = 2  # a quarter of what a labelled history keeps
_ALL = 1024  # of a second's predictions; after those, the n-th has the chance _ALL / n
_SECONDS = 600
_KEPT = np.append(np.arange(_ALL), _ALL * np.exp(np.arange(16 * _ALL) / _ALL)).astype(np.int64)


def bare(batch: Batch, classes: ClassList) -> Batch:
    """The score is the positive class's of two, and otherwise the highest."""
    scores = batch.scores
    if isinstance(scores, SparseScores):
        named, highest = scores.lengths > 0, np.full(len(batch), np.nan)
        highest[named] = np.maximum.reduceat(scores.values, scores.starts[:-1][named])
        scores = highest
    elif scores is None:
        scores = np.full(len(batch), np.nan)
    elif scores.ndim == 2 and len(scores) == 2 and classes.positive in (0, 1):
        scores = scores[classes.positive].copy()
    elif scores.ndim == 2:
        scores = np.fmax.reduce(scores, axis=0)
    return Batch(
        label=np.zeros(len(batch), np.int8),
        predicted=np.minimum(batch.predicted, MOST_CLASSES),
        scores=scores,
        time=batch.time,
        weight=batch.weight,
        position=batch.position,
        clock=batch.clock,
    )


class Thinning:
    """A distribution needs only some of a flood. Which are kept does not depend on the batching."""

    def __init__(self) -> None:
        # The latest seconds, and their predictions so far. A topic's partitions take turns in them.
        self._seconds: Ints = np.array([NO_TIME])
        self._counts: Ints = np.zeros(1, np.int64)

    def rows(self, batch: Batch) -> np.ndarray | slice:
        times = batch.moments()
        order = order_by(seconds := times // SECOND)
        starts = run_starts(seconds := seconds.take(order))
        seconds, lengths = seconds.take(starts), np.append(starts[1:], len(batch)) - starts
        places = self._seconds.searchsorted(seconds).clip(max=len(self._seconds) - 1)
        before = self._counts.take(places) * (self._seconds.take(places) == seconds)
        self._remember(seconds[-_SECONDS:], (before + lengths)[-_SECONDS:])
        if (before + lengths).max() <= _ALL or times[-1] == NO_TIME:
            return slice(None)
        first, stop = _KEPT.searchsorted([before, before + lengths])
        kept = _KEPT[ranges(first, stop - first)] + (starts - before).repeat(stop - first)
        return np.sort(order.take(kept))

    def _remember(self, seconds: Ints, counts: Ints) -> None:
        others = ~is_among(self._seconds, seconds)
        seconds = np.concatenate([self._seconds[others], seconds])
        latest = seconds.argsort(kind="stable")[-_SECONDS:]
        self._seconds = seconds.take(latest)
        self._counts = np.concatenate([self._counts[others], counts]).take(latest)


class PredictionHistory(History):
    """Of `bare` predictions. Their one score passes for that of class 0, which all of them have."""

    def __init__(self, classes: Callable[[], ClassList], score_type: str) -> None:
        super().__init__(classes, score_type)
        self.resolution = Resolution(_COARSENESS)

    def sample(self, events: Batch) -> Sample:
        events = events if events.weight is None else events[events.weight > 0]
        classes = min(max(len(self._classes().names), 2), MOST_CLASSES + 1)
        columns = events.label, events.predicted, events.scores, events.weight
        return Sample(classes, 0, self._score_type, *columns)

    def _edges(self, sketches: list[Sketch], sample: Sample, usual: Edges | None) -> Edges:
        """The usual bins, in which it shows when scores have moved or shrunk."""
        return usual or super()._edges(sketches, sample, {0: np.empty(0)})
