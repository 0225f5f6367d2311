"""What the metrics of one window are computed from. Each part is made when first asked for."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from functools import cache, reduce
from operator import add
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Self, TypeVar, cast

import numpy as np
from msgspec import Struct

from monitor.arrays import Bools, Floats, Ints, PerWindow
from monitor.lazy import cached_property
from monitor.stats import intervals, ranking
from monitor.stats.calibration import Calibration
from monitor.stats.confusion import Confusion, rest
from monitor.stats.intervals import Bounds
from monitor.stats.pairs import Pairs
from monitor.stats.pooled import RankedColumn, pooled_pieces
from monitor.stats.ranked import THREADED, Ranked
from monitor.stats.ranking import Summary
from monitor.stats.sample import Sample
from monitor.stats.scores import Scores, ScoreTable
from monitor.stats.sketch import Sketch
from monitor.stats.sparse import SparseScores
from monitor.stats.top_k import TopK

T = TypeVar("T")

_CELLS = 1 << 20
_NO_TABLE = ScoreTable.empty()

# The summaries that are asked of the pooled table, and of the other of two classes.
OF_POOLED = (ranking.roc_auc, ranking.average_precision)
_OF_MIRRORED = (ranking.average_precision, ranking.best_mcc, ranking.best_f1)


def has_enough_scores(unscored: int | Ints, events: int | Ints) -> Any:
    """Past a tenth of a window without a score, the rest is too likely a biased sample."""
    return unscored * 10 <= events


@cache
def _of_nothing(summary: Summary) -> PerWindow:
    return summary(_NO_TABLE)


class _Memoizing:
    __slots__ = ()

    def once(self, compute: Callable[[Self], T]) -> T:
        """`compute(self)`, which several metrics may need."""
        remembered: dict[Any, T] = vars(self).setdefault("_remembered", {})
        if compute not in remembered:
            remembered[compute] = compute(self)
        return remembered[compute]


class StackedStats(Struct, _Memoizing, dict=True):
    """The statistics that accuracy, F1, MCC, AUC and their like need, for many windows at
    once: each array has a leading axis."""

    positive: int | None
    confusion: Confusion
    support: Floats
    auc: Floats
    error_bound: Floats
    scored_support: Floats
    unscored: Ints

    @staticmethod
    def most_windows(classes: int) -> int:
        """That one stack should hold, since each has a matrix."""
        return max(_CELLS // classes**2, 1)

    @classmethod
    def stack(cls, windows: Iterable["SufficientStats"], with_auc: bool) -> "StackedStats":
        """The windows are of one model, at one moment. None of them is kept."""
        parts = [
            (
                stats.positive,
                stats.confusion.matrix,
                stats.support,
                stats.auc_alone() if with_auc else stats.support * np.nan,
                stats.error_bound,
                stats.scored_support,
                stats.unscored,
            )
            for stats in windows
        ]
        positives, *columns = zip(*parts, strict=True)
        matrices, *others = map(np.array, columns)
        return cls(positives[0], Confusion(matrices, matrices), *others)


class WindowStats(_Memoizing, ABC):
    """All that the catalog's metrics ask for: of one window, or on a leading axis of several.
    Classes are numbered in the order that results list them."""

    sample: Sample | Sketch
    classes: int
    positive: int | None
    error_bound: PerWindow
    unscored: PerWindow

    if TYPE_CHECKING:  # each is an attribute, or is made when first asked for
        confusion: Confusion
        support: Floats
        scored: Sample | Sketch
        scored_support: Floats
        scored_squares: Floats
        top_k: TopK | None
        calibration: Calibration | None
        auc: Floats
        pairs: Pairs

    @abstractmethod
    def of_class(self, summary: Summary, code: int) -> PerWindow:
        """Of the table of one class against the rest."""

    @abstractmethod
    def pooled(self, summary: Summary) -> PerWindow:
        """Of every (event, class) pair as one two-class problem."""

    @abstractmethod
    def of_confidence(self, summary: Summary) -> PerWindow:
        """Of each event's highest score, with the right predictions as the positives."""

    def by_class(self, summary: Summary) -> Floats:
        """`of_class` for each, on the axis after the windows'."""
        if self.scored.has_binary_score and (mirror := ranking.MIRRORED.get(summary)):
            own = np.asarray(self.of_class(summary, self.positive or 0))
            each = [mirror(own), own] if self.positive else [own, mirror(own)]
        else:
            each = [self.of_class(summary, code) for code in range(self.classes)]
        return np.array(each).swapaxes(0, self.support.ndim - 1)

    def is_mirrored(self, code: int) -> bool:
        """Whether the class is ranked by the other's score, negated."""
        return self.scored.has_binary_score and code != self.positive

    @cached_property
    def offsets(self) -> Floats:
        """What turns a table's score into the class's own. The negative class of a binary
        probability is ranked by `-score`, since `1 - score` would round small scores together."""
        offsets = np.zeros(self.classes)
        if self.sample.has_binary_score and self.sample.score_type == "probability":
            offsets[0 if self.positive else 1] = 1
        return offsets

    @cached_property
    def auc_bounds(self) -> Bounds:
        sums = self.scored_support, self.scored_squares
        sizes = intervals.effective_size(*sums), intervals.effective_size(*map(rest, sums))
        variances = self.by_class(ranking.placement_variances)
        return intervals.roc_auc(self.auc, variances, np.stack(sizes, axis=-1))


class KnownSums(NamedTuple):
    """Of consecutive events, which other windows may hold too."""

    events: int
    sums: dict[Any, Any]  # filled by whoever needs them first


class SufficientStats(WindowStats):
    """Of one window."""

    def __init__(self, sample: Sample | Sketch, known: Sequence[KnownSums] = ()) -> None:
        """The events of `known`, if any, make up the sample."""
        self.sample, self._known = sample, known
        self.classes = sample.classes
        self.positive = sample.positive
        self.error_bound = sample.error_bound if isinstance(sample, Sketch) else 0.0
        self.unscored = sample.unscored
        self._tables: dict[int, ScoreTable] = {}
        self._ranked: dict[int, Ranked] = {}

    @cached_property
    def confusion(self) -> Confusion:
        return self.sample.confusion()

    @cached_property
    def support(self) -> Floats:
        """The weight of each true class."""
        if isinstance(self.sample, Sample) and self.sample.predicted.min(initial=0) >= 0:
            return np.asarray(self.confusion.matrix.sum(axis=1))
        return self.sample.support()

    @cached_property
    def scored(self) -> Sample | Sketch:
        """What is ranked and calibrated. It has no scores if too many events lack theirs."""
        if has_enough_scores(self.unscored, self.sample.events):
            return self.sample.scored()
        return self.sample.without_scores()

    @cached_property
    def scored_support(self) -> Floats:
        is_some = 0 < self.unscored < self.sample.events
        return self.scored.support() if is_some else self.support

    @cached_property
    def scored_squares(self) -> Floats:
        """The sums of the squared weights."""
        support = self.scored_support
        return self.scored.support(power=2) if support.dtype == float else support

    @cached_property
    def top_k(self) -> TopK | None:
        top: TopK | None = self._added_up("top_k")
        return top

    @cached_property
    def calibration(self) -> Calibration | None:
        """Rows that name only their highest classes give the bins alone."""
        sums: Calibration | None = self._added_up("calibration")
        if sums is None:
            return None
        if (top := self.top_k) is None or top.fewest >= self.classes:
            return sums if sums.is_whole else None
        if top.most >= max(self.scored.named_classes(), 2):
            return sums
        # A softmax over some of a row's logits would overstate the highest.
        return None if self.sample.score_type == "logit" and top.most > 1 else sums.only_bins()

    def _added_up(self, sums: Literal["top_k", "calibration"]) -> Any:
        """What that method of the scored events gives."""
        sample, parts, stop = self.sample, [], 0
        if not self._known or isinstance(sample, Sketch) or sample.has_gaps:
            return getattr(self.scored, sums)()
        for events, known in self._known:
            rows = slice(stop, stop := stop + events)
            if (key := (sums, sample.has_binary_score)) not in known:
                known[key] = getattr(sample[rows], sums)()
            parts.append(known[key])
        return None if None in parts else reduce(add, parts)

    def sides(self, code: int) -> tuple[Scores, Scores] | None:
        """A class's own score among its events and among the rest. None if no event has it."""
        if not self.scored.has_binary_score:
            return self._sides(code)
        if (own := self._binary_sides) is None or code == self.positive:
            return own
        return own[1].mirrored(), own[0].mirrored()

    def is_rounded(self, code: int, scores: Floats) -> Bools:
        """Which of some scores of a class's table stand for several, as a sketch's may."""
        if not isinstance(self.scored, Sketch):
            return np.zeros(scores.shape, dtype=bool)
        if self.is_mirrored(code):
            code, scores = 1 - code, -scores
        rows = self.scored.columns[code]
        return rows.mixed.take(rows.scores.searchsorted(scores), mode="clip")

    @cached_property
    def tables(self) -> list[ScoreTable]:
        """Empty for a class that has no `sides`."""
        return [self.table(code) for code in range(self.classes)]

    def of_class(self, summary: Summary, code: int) -> PerWindow:
        # Pieces' weights do not add up to the last bit, and MCC divides by what is left of them.
        is_large = self._dense and self._dense.events >= THREADED and self._dense.weight is None
        if is_large and self.is_mirrored(code) and summary in _OF_MIRRORED:
            return self._of_mirrored[summary]
        table = self.table(code)
        return _of_nothing(summary) if table is _NO_TABLE else summary(table)

    @cached_property
    def _of_mirrored(self) -> dict[Summary, PerWindow]:
        column = RankedColumn(self._in_order(self.positive or 0), offset=0.0)
        return ranking.of_pieces(_OF_MIRRORED, pooled_pieces([column]))

    def pooled(self, summary: Summary) -> PerWindow:
        return self._of_pooled[summary]

    @cached_property
    def _of_pooled(self) -> dict[Summary, PerWindow]:
        return ranking.of_pieces(OF_POOLED, self.micro_table())

    def of_confidence(self, summary: Summary) -> PerWindow:
        table = self.scored.confidence_table()
        return _of_nothing(summary) if table is None else summary(table)

    def micro_table(self) -> Iterable[ScoreTable]:
        """In pieces, as from `pooled_pieces`."""
        if self._dense:
            codes = list(filter(self._dense.names, range(self.classes)))
            return pooled_pieces(list(map(self._column, codes))) if codes else []
        if not (codes := [c for c, table in enumerate(self.tables) if table is not _NO_TABLE]):
            return []
        if isinstance(scored := self.scored, Sample) and isinstance(scored.scores, SparseScores):
            return [ScoreTable.of(*scored.scores.pooled_sides(scored.label, scored.weight))]
        return [ScoreTable.of(*(self._pooled(codes, side) for side in (0, 1)))]

    def _column(self, code: int) -> RankedColumn:
        if self.is_mirrored(code):
            return RankedColumn(self._in_order(1 - code), self.offsets[code])
        return RankedColumn(self._in_order(code))

    def _pooled(self, codes: list[int], side: int) -> Scores:
        parts = [(own[side], self.offsets[code]) for code in codes if (own := self.sides(code))]
        return Scores.pool(
            [Scores(p.values + shift, p.weights) if shift else p for p, shift in parts]
        )

    @cached_property
    def _binary_sides(self) -> tuple[Scores, Scores] | None:
        return self._sides(self.positive or 0)

    def _sides(self, code: int) -> tuple[Scores, Scores] | None:
        return self._ranked[code].sides() if code in self._ranked else self.scored.sides(code)

    def table(self, code: int) -> ScoreTable:
        if code not in self._tables:
            if self._dense and self._dense.names(code):
                self._tables[code] = self._in_order(code).table()
            else:
                sides = self.sides(code)
                self._tables[code] = _NO_TABLE if sides is None else ScoreTable.of(*sides)
        return self._tables[code]

    @cached_property
    def _dense(self) -> Sample | None:
        scored = self.scored
        is_dense = isinstance(scored, Sample) and isinstance(scored.scores, np.ndarray)
        return cast(Sample, scored) if is_dense else None

    def _in_order(self, code: int) -> Ranked:
        assert self._dense
        if self.is_mirrored(code):
            return self._in_order(1 - code).mirrored()
        if code not in self._ranked:
            self._ranked[code] = self._dense.ranked(code)
        return self._ranked[code]

    @cached_property
    def auc(self) -> Floats:
        return self._each_auc(lambda code: ranking.roc_auc(self.table(code)))

    def auc_alone(self) -> Floats:
        """Quicker, for a caller that needs no tables."""
        if self._tables or isinstance(scored := self.scored, Sketch):
            return self.auc
        return self._each_auc(lambda code: scored.roc_auc(code) if scored.names(code) else np.nan)

    def _each_auc(self, of_class: Callable[[int], float]) -> Floats:
        if self.sample.has_binary_score:
            return np.full(2, of_class(self.positive or 0))
        present = self.scored_support > 0
        return np.array([of_class(c) if present[c] else np.nan for c in range(self.classes)])

    @cached_property
    def pairs(self) -> Pairs:
        if not (isinstance(scored := self.scored, Sample) and scored.has_columns):
            return Pairs.of_rest(self.auc, self.auc_bounds.se, self.scored_support)
        if not self._dense:
            return Pairs.of_sparse(scored, self.tables)

        def placed(code: int) -> tuple[ScoreTable, Ints]:
            ranked = scored.ranked(code, with_order=True)
            self._ranked[code] = ranked.without_order()
            if code not in self._tables:
                self._tables[code] = ranked.table() if scored.names(code) else _NO_TABLE
            return self._tables[code], ranked.placed().slots

        return Pairs.of(scored, placed)

    def expect_pairs(self) -> None:
        """The order that pairs need gives the tables too, so it is best made first."""
        if self._dense and self._dense.has_columns:
            _ = self.pairs
