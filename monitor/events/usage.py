"""How a model's labelled events have used its classes. `meaning` judges it."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from msgspec import Struct, field

from monitor.arrays import Array
from monitor.events.batch import Batch
from monitor.events.names import POOLED
from monitor.events.schema import HANDFUL


class ClassUsage(Struct):
    events: int = 0
    pairs: Counter[tuple[str, str]] = field(default_factory=Counter)  # true and predicted
    true: Counter[str] = field(default_factory=Counter)
    predicted: Counter[str] = field(default_factory=Counter)
    wrong: int = 0
    scores: dict[str, tuple[float, float]] = field(default_factory=dict)  # binary, by true class
    _clear_with: int = 0  # so many classes, among which nothing more can raise a doubt

    def observe(self, batch: Batch, names: Sequence[str]) -> None:
        """`batch` is labelled events."""
        self.events += len(batch)
        if self._clear_with == len(names) or not len(batch):
            return
        cells = batch.label.astype(np.intp) * (len(names) + 1) + batch.predicted + 1
        if len(names) ** 2 < len(cells):
            cells = np.flatnonzero(counts := np.bincount(cells))
            self._count(cells, counts[cells], names)
        else:
            self._count(*np.unique(cells, return_counts=True), names)
        if batch.binary and batch.scores is not None:
            for code, name in enumerate(names[:2]):
                own = np.asarray(batch.scores)[batch.label == code]
                if len(own := own[~np.isnan(own)]):
                    self._widen(name, float(own.min()), float(own.max()))
        is_used = all(self.true[name] > HANDFUL for name in names)
        if is_used and not self.is_perfect and self.lowest_score < 0.5 and POOLED not in names:
            self._clear_with = len(names)

    def add(self, other: "ClassUsage") -> None:
        self.events += other.events
        self.wrong += other.wrong
        for name in ("pairs", "true", "predicted"):
            getattr(self, name).update(getattr(other, name))
        for name, ends in other.scores.items():
            self._widen(name, *ends)

    @property
    def lowest_score(self) -> float:
        return min((low for low, _ in self.scores.values()), default=-np.inf)

    @property
    def is_perfect(self) -> bool:
        """Whether the label is the prediction on every row, or would be at some threshold."""
        ranges = sorted(self.scores.values())
        is_parted = len(ranges) == 1 or (len(ranges) == 2 and ranges[0][1] < ranges[1][0])
        return is_parted or (not self.wrong and bool(self.predicted))

    def _count(self, cells: Array, counts: Array, names: Sequence[str]) -> None:
        for cell, count in zip(cells.tolist(), counts.tolist(), strict=True):
            true, predicted = divmod(cell, len(names) + 1)
            self.true[label := names[true]] += count
            if predicted:
                self.predicted[answer := names[predicted - 1]] += count
                self.wrong += count * (answer != label)
                if len(self.pairs) < 10_000:
                    self.pairs[label, answer] += count

    def _widen(self, name: str, low: float, high: float) -> None:
        known = self.scores.get(name, (low, high))
        self.scores[name] = min(known[0], low), max(known[1], high)
