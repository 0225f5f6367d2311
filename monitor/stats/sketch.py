"""What the metrics need of any number of events, in fixed memory. Sketches merge."""

from collections.abc import Iterable, Sequence
from functools import reduce
from itertools import islice
from operator import add
from typing import NamedTuple

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from monitor.arrays import Array, Floats, Ints
from monitor.stats.calibration import Calibration
from monitor.stats.confusion import Confusion
from monitor.stats.histogram import ScoreHistogram
from monitor.stats.result import FEW_CLASSES
from monitor.stats.sample import Sample
from monitor.stats.scores import Scores, ScoreTable
from monitor.stats.top_k import TopK

MOST_ROWS = 1 << 15  # a class; enough to keep the error of an AUC under 1e-4
FEWEST_ROWS = 16
STRIDE = 1 << 16  # more than any class code

_A_COLUMN = 800  # bytes of objects around its arrays, which tell only where columns are many
_AT_ONCE = 8  # sketches; more take more memory, and no less time


class CellSums(NamedTuple):
    """As a sketch's `cells` and `sums`."""

    numbers: Ints
    sums: Floats

    @classmethod
    def of(cls, sample: Sample) -> "CellSums":
        cells, stride = sample.cells(), sample.classes + 1
        used = np.flatnonzero(events := np.bincount(cells))
        weights = [None, None] if sample.weight is None else [sample.weight, sample.weight**2]
        sums = [events, *(events if w is None else np.bincount(cells, w) for w in weights)]
        return cls(
            cell_numbers(used // stride, used % stride - 1),
            np.array([each[used] for each in sums], dtype=np.float64),
        )

    @classmethod
    def added(cls, parts: Sequence["Sketch"]) -> "CellSums":
        """Equal cells as one. A cell with no event left goes, whatever its weights add up to."""
        cells, sums = np.concatenate([p.cells for p in parts]), np.hstack([p.sums for p in parts])
        distinct, places = np.unique(cells, return_inverse=True)
        totals: Array = np.array([np.bincount(places, row) for row in sums])
        used = totals[0] > 0
        return cls(distinct[used], totals[:, used])


class Sketch(Struct, frozen=True):
    """Stands in for a Sample. Counts are exact, and scores are rounded."""

    classes: int
    positive: int | None
    score_type: str
    has_binary_score: bool
    cells: Ints  # of the confusion matrix, those in use: see `cell_numbers`
    sums: Floats  # a row each for the cells' events, weights and squared weights
    # The rest is of the events that have a score. Without columns, none has.
    columns: dict[int, ScoreHistogram]  # of the classes that some event names
    calibration_sums: Calibration | None
    scored_cells: CellSums | None = None  # where only some events have a score
    # Classes that events may have named, and that yet have no column. None for all that have none,
    # as with a binary score, or in release 0.1.0, which dropped a column with gaps.
    lost: frozenset[int] | None = None
    top: TopK | None = None

    @classmethod
    def of(cls, sample: Sample, most_rows: int = MOST_ROWS) -> "Sketch":
        return cls.merge([cls._of(sample, most_rows)], most_rows)

    @classmethod
    def merge(cls, parts: Sequence["Sketch"], most_rows: int = MOST_ROWS) -> "Sketch":
        """The parts number their classes alike, though the earlier ones may know fewer."""
        newest = max(reversed(parts), key=lambda part: part.classes)
        parts = [part for part in parts if len(part.cells)]
        if not parts:
            return newest.without_scores()
        cells, sums = CellSums.added(parts)
        scored = [part.scored() for part in parts if part.columns]
        lost = frozenset[int]().union(*(part._lost for part in scored))
        codes = sorted({code for part in scored for code in part.columns} - lost)
        if not codes:
            return replace(newest.without_scores(), cells=cells, sums=sums)
        probabilities = newest.score_type == "probability"
        histograms = [part.histograms(codes) for part in scored]
        calibrations = [part.calibration_sums for part in scored]
        is_binary = all(part.has_binary_score for part in scored) and codes == [newest.positive]
        is_whole = len(scored) == len(parts) and not any(part.scored_cells for part in parts)
        return Sketch(
            newest.classes,
            newest.positive,
            newest.score_type,
            is_binary,
            cells,
            sums,
            {
                code: ScoreHistogram.merge(
                    [own[code] for own in histograms], probabilities, most_rows
                )
                for code in codes
            },
            None if None in calibrations else reduce(add, calibrations),
            None if is_whole else CellSums.added(scored),
            None if is_binary and newest.classes == 2 else lost,
            None if is_binary else reduce(add, (part._top for part in scored)),
        )

    def corrected(self, before: Sample, after: Sample, most_rows: int) -> "Sketch":
        """With some of its events, which were `before`, changed to `after`."""
        wrong = Sketch._of(before, before.events)
        scored = wrong.scored_cells
        taken_back = replace(
            wrong,
            sums=-wrong.sums,
            columns={code: column.negated() for code, column in wrong.columns.items()},
            calibration_sums=wrong.calibration_sums and wrong.calibration_sums.negated(),
            scored_cells=scored and CellSums(scored.numbers, -scored.sums),
            top=wrong.top and wrong.top.negated(),
        )
        parts = [self, taken_back, Sketch._of(after, after.events)]
        # Scores that this sketch has not kept cannot be taken back.
        return Sketch.merge([p if self.columns else p.without_scores() for p in parts], most_rows)

    def recoded(self, codes: Sequence[int], classes: int, positive: int | None) -> "Sketch":
        """With class `c` as `codes[c]`, among `classes`."""
        new, scored = np.append(codes, -1).astype(np.int64), self.scored_cells

        def renumbered(cells: Ints) -> Ints:
            return cell_numbers(new[cells // STRIDE], new[cells % STRIDE - 1])

        return replace(
            self,
            classes=classes,
            positive=positive,
            has_binary_score=self.has_binary_score
            and classes == 2
            and [codes[c] for c in self.columns] == [positive],
            cells=renumbered(self.cells),
            columns={codes[code]: column for code, column in self.columns.items()},
            scored_cells=scored and CellSums(renumbered(scored.numbers), scored.sums),
            lost=frozenset(codes[code] for code in self._lost),
        )

    @property
    def events(self) -> int:
        return round(float(self.sums[0].sum()))

    @property
    def unscored(self) -> int:
        if self.scored_cells:
            return self.events - round(float(self.scored_cells.sums[0].sum()))
        return 0 if self.columns else self.events

    def scored(self) -> "Sketch":
        """Of the events that have a score."""
        if (own := self.scored_cells) is None:
            return (
                self if self.columns else replace(self, cells=self.cells[:0], sums=self.sums[:, :0])
            )
        return replace(self, cells=own.numbers, sums=own.sums, scored_cells=None)

    def without_scores(self) -> "Sketch":
        kind = self.classes, self.positive, self.score_type
        return Sketch(*kind, False, self.cells, self.sums, {}, None)

    def histograms(self, codes: Iterable[int]) -> dict[int, ScoreHistogram]:
        """Of those of the classes whose scores are known, be it that every event left them out."""
        found = {code: self.columns.get(code) for code in codes}
        if self.columns and (unnamed := found.keys() - self.columns.keys() - self._lost):
            scored = self.scored()
            support = np.bincount(scored.cell_classes()[0], scored.sums[1], max(unnamed) + 1)
            total = support.sum()
            found |= {c: ScoreHistogram.left_out(support[c], total - support[c]) for c in unnamed}
        return {code: histogram for code, histogram in found.items() if histogram}

    def confusion(self) -> Confusion:
        label, predicted = self.cell_classes()
        matrices: Array = np.zeros((2, self.classes, self.classes + 1), self._dtype)
        matrices[:, label, predicted + 1] = self.sums[1:]
        return Confusion(matrices[0, :, 1:], matrices[1, :, 1:])

    def support(self, power: int = 1) -> Floats:
        label, _ = self.cell_classes()
        return np.bincount(label, self.sums[power], self.classes).astype(self._dtype)

    def sides(self, code: int) -> tuple[Scores, Scores] | None:
        if code not in self.columns:
            return None
        # Counts decide whether a side is empty, since corrected weights may leave a residue.
        own = self.cell_classes()[0] == code
        positives, negatives = self.columns[code].sides()
        nothing = Scores(np.empty(0))
        return positives if own.any() else nothing, nothing if own.all() else negatives

    def calibration(self) -> Calibration | None:
        return self.calibration_sums

    def named_classes(self) -> int:
        return len(self.columns)

    def top_k(self) -> TopK | None:
        return self.top

    def confidence_table(self) -> ScoreTable | None:
        """Known only where each row names one class: its column tells whether that was right."""
        if self.top is None or self.top.most > 1 or self._lost:
            return None
        right, wrong = zip(*(c.named().sides() for c in self.columns.values()), strict=True)
        return ScoreTable.of(Scores.pool(right), Scores.pool(wrong))

    @property
    def error_bound(self) -> float:
        return max((column.error_bound for column in self.columns.values()), default=0.0)

    @property
    def nbytes(self) -> int:
        arrays = self.cells, self.sums, *(self.scored_cells or ())
        size = sum(each.nbytes for each in (*arrays, *self.columns.values()))
        return size + _A_COLUMN * max(len(self.columns) - FEW_CLASSES, 0)

    @property
    def _lost(self) -> frozenset[int]:
        if self.lost is not None:
            return self.lost
        return frozenset(range(self.classes)).difference(self.columns)

    @property
    def _top(self) -> TopK:
        return self.top or TopK.without_hits(len(self.columns), self.classes)

    @property
    def _dtype(self) -> type:
        return np.int64 if (self.sums == self.sums[0]).all() else np.float64

    def cell_classes(self) -> tuple[Ints, Ints]:
        return self.cells // STRIDE, self.cells % STRIDE - 1

    @classmethod
    def _of(cls, sample: Sample, most_rows: int) -> "Sketch":
        scored = sample.scored()
        codes = [sample.positive or 0] if scored.has_binary_score else range(sample.classes)
        rounding = scored.weight, sample.score_type == "probability", most_rows
        return cls(
            sample.classes,
            sample.positive,
            sample.score_type,
            scored.has_binary_score,
            *CellSums.of(sample),
            {
                code: ScoreHistogram.of(scored.column(code), scored.label == code, *rounding)
                for code in codes
                if scored.names(code)
            },
            scored.calibration(),
            CellSums.of(scored) if 0 < scored.events < sample.events else None,
            None if scored.has_binary_score else frozenset(),
            scored.top_k(),
        )


def merged(sketches: Iterable[Sketch], most_rows: int = 2 * MOST_ROWS) -> Sketch | None:
    """Any number of them, a few at a time."""
    total: list[Sketch] = []
    rest = iter(sketches)
    while few := list(islice(rest, _AT_ONCE)):
        total = [Sketch.merge([*total, *few], most_rows)]
    return total[0] if total else None


def cell_numbers(label: Ints, predicted: Ints) -> Ints:
    return label * STRIDE + predicted + 1
