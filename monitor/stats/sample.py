"""A window's events, in the form that sufficient statistics are computed from.

A missing score is NaN. Whatever ranks or calibrates does so on `scored()`, which has none.
"""

from collections.abc import Iterator
from functools import reduce
from operator import add

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from monitor.arrays import Array, Bools, Floats, Ints
from monitor.lazy import cached_property
from monitor.stats import ranking
from monitor.stats.calibration import Calibration, sigmoid
from monitor.stats.confusion import Confusion
from monitor.stats.ranked import Ranked
from monitor.stats.scores import LEFT_OUT, Scores, ScoreTable
from monitor.stats.sparse import SparseScores
from monitor.stats.top_k import TopK

_PIECE = 1 << 16  # scores; sums are taken piece by piece, to stay in the processor's cache
_NARROW = 180  # classes, whose cells can be numbered in two bytes


class Sample(Struct, frozen=True, dict=True):
    classes: int
    positive: int | None
    score_type: str
    label: Ints
    predicted: Ints
    # A row a class; or one-dimensional, and then the positive's of two.
    scores: Floats | SparseScores | None
    weight: Floats | None  # all above 0

    @property
    def has_binary_score(self) -> bool:
        return self.scores is not None and self.scores.ndim == 1

    @property
    def has_columns(self) -> bool:
        return self.scores is not None and self.scores.ndim == 2

    @cached_property
    def has_gaps(self) -> bool:
        """Whether some score is missing."""
        if not isinstance(self.scores, np.ndarray):
            return True
        lowest = float(self.scores.min(initial=0))
        return lowest != lowest or (lowest == LEFT_OUT and self.has_columns)

    @cached_property
    def is_scored(self) -> Bools | None:
        """Which events have any score; None if all do."""
        if not self.has_gaps:
            return None
        if self.scores is None:
            return np.zeros(len(self.label), dtype=bool)
        if isinstance(self.scores, SparseScores):
            own = self.scores.lengths > 0
        elif self.has_columns:
            own = np.asarray((self.scores > LEFT_OUT).any(axis=0))
        else:
            own = ~np.isnan(self.scores)
        return None if own.all() else own

    @property
    def events(self) -> int:
        return len(self.label)

    @property
    def unscored(self) -> int:
        return 0 if self.is_scored is None else self.events - int(np.count_nonzero(self.is_scored))

    def scored(self) -> "Sample":
        """The events that have a score, with LEFT_OUT for the classes that they do not name."""
        return self._filled if self.has_gaps else self

    def without_scores(self) -> "Sample":
        return replace(self, scores=None)

    def of_scored(self, values: Array) -> Array:
        """From a value for each event, those of the events of `scored`."""
        return values if self.is_scored is None else values[self.is_scored]

    @cached_property
    def _filled(self) -> "Sample":
        if self.scores is None or self.unscored == self.events:
            return self[:0].without_scores()
        scores, weight = self.scores, self.weight
        if self.is_scored is not None:
            scores = scores.take(np.flatnonzero(self.is_scored), axis=-1)
        if isinstance(scores, np.ndarray):
            scores = np.fmax(scores, LEFT_OUT, out=None if scores is self.scores else scores)
        return replace(
            self,
            label=self.of_scored(self.label),
            predicted=self.of_scored(self.predicted),
            scores=scores,
            weight=None if weight is None else self.of_scored(weight),
        )

    def __getitem__(self, rows: slice) -> "Sample":
        return Sample(
            self.classes,
            self.positive,
            self.score_type,
            self.label[rows],
            self.predicted[rows],
            None if self.scores is None else self.scores[..., rows],
            None if self.weight is None else self.weight[rows],
        )

    def column(self, code: int) -> Floats:
        assert self.scores is not None
        if isinstance(self.scores, SparseScores):
            return self.scores.column(code)
        return self.scores if self.has_binary_score else np.asarray(self.scores[code])

    def cells(self) -> Ints:
        """Each event's place in a flat confusion matrix with a first column for no prediction."""
        kind = np.int16 if self.classes < _NARROW else np.intp
        cells = np.multiply(self.label, self.classes + 1, dtype=kind)
        cells += self.predicted + 1
        return np.asarray(cells)

    def confusion(self) -> Confusion:
        size = self.classes * (self.classes + 1)
        length = max(_PIECE, size)
        pieces = [self[start : start + length] for start in range(0, max(self.events, 1), length)]

        def add_up(power: int) -> Array:
            each = (np.bincount(own.cells(), own._weights(power), size) for own in pieces)
            return reduce(add, each).reshape(self.classes, -1)[:, 1:]

        matrix = add_up(1)
        return Confusion(matrix, matrix if self.weight is None else add_up(2))

    def follows(self, threshold: float) -> bool:
        """Whether each prediction, of two classes, is that of this cut on the positive's score."""
        assert self.positive is not None
        is_called = self.column(self.positive) >= threshold
        return np.array_equal(self.predicted, is_called if self.positive else ~is_called)

    def support(self, power: int = 1) -> Floats:
        return np.asarray(np.bincount(self.label, self._weights(power), self.classes))

    def _weights(self, power: int) -> Floats | None:
        return self.weight if self.weight is None or power == 1 else self.weight**power

    def names(self, code: int) -> bool:
        """Whether some event has a score for the class."""
        return bool(self._named[code]) if self.has_columns else self.scores is not None

    def sides(self, code: int) -> tuple[Scores, Scores] | None:
        """As `split`, but None if no event names the class."""
        return self.split(code) if self.names(code) else None

    def split(self, code: int) -> tuple[Scores, Scores]:
        """Score column `code` for that class's events and for the rest."""
        column, weight, is_own = self.column(code), self.weight, self.label == code
        positives, negatives = (
            Scores.sort(column.compress(rows), None if weight is None else weight.compress(rows))
            for rows in (is_own, ~is_own)
        )
        return positives, negatives

    def ranked(self, code: int, with_order: bool = False) -> Ranked:
        rank = Ranked.with_order if with_order else Ranked.of
        return rank(self.column(code), self.label == code, self.weight)

    def roc_auc(self, code: int) -> float:
        """For a caller that needs nothing else of the class's scores."""
        if self.weight is None and (column := self.column(code)).min(initial=0) >= 0:
            return ranking.roc_auc_in_one_sort(column, self.label == code)
        return float(ranking.roc_auc(ScoreTable.of(*self.split(code))))

    def named_classes(self) -> int:
        """How many classes some event has a score for."""
        return int(np.count_nonzero(self._named))

    @cached_property
    def _named(self) -> Bools:
        if isinstance(self.scores, SparseScores):
            return np.bincount(self.scores.codes, minlength=self.classes) > 0
        if self.scores is None or not self.has_gaps:
            return np.full(self.classes, self.scores is not None)
        return np.asarray((self.scores > LEFT_OUT).any(axis=-1))

    def top_k(self) -> TopK | None:
        """None without rows of scores."""
        if self.scores is None or self.has_binary_score or not self.events:
            return None
        return reduce(add, (TopK.of(*piece, self.has_gaps) for piece in self._pieces()))

    def confidence_table(self) -> ScoreTable | None:
        """Of each event's highest score, with the right predictions as the positives."""
        if (own := self.scores) is None or self.has_binary_score:
            return None
        highest = own.highest() if isinstance(own, SparseScores) else own.max(axis=0)
        return Ranked.of(highest, self.predicted == self.label, self.weight).table()

    def calibration(self) -> Calibration | None:
        if self.scores is None or self.score_type == "raw":
            return None
        total: Calibration | None = None
        positive = self.calibrated_class
        for label, scores, weight in self._pieces():
            sums = Calibration.of(label, self.chances(scores), weight, positive, self.classes)
            if sums is None:
                return None
            total = sums if total is None else total + sums
        return total

    def _pieces(self) -> Iterator[tuple[Ints, Floats, Floats | None]]:
        """Labels, scores and weights, for what does not ask which class is which."""
        assert self.scores is not None
        length = max(_PIECE // self.classes, 1024)
        for start in range(0, self.events, length):
            rows = slice(start, start + length)
            label, scores = self.label[rows], self.scores[..., rows]
            if isinstance(scores, SparseScores):
                label, scores = scores.narrowed(label)
            yield label, scores, None if self.weight is None else self.weight[rows]

    @property
    def calibrated_class(self) -> int | None:
        """The one whose probability is the confidence. For None, that is the highest."""
        return self.positive if self.classes == 2 else None

    def chances(self, scores: Floats) -> Floats:
        """Some of its scores as probabilities, a row a class."""
        is_logit = self.score_type == "logit"
        if self.has_binary_score:
            other = -scores if is_logit else 1 - scores
            scores = np.array([other, scores] if self.positive else [scores, other])
        return sigmoid(scores) if is_logit else scores.clip(0, 1)
