"""A confusion matrix as its cells that are not zero. As lists, 1,000 classes take 8 MB or more."""

from collections.abc import Iterator, Sequence

import numpy as np
from msgspec import Struct

from monitor.arrays import Array, Ints


class SparseMatrix(Struct, frozen=True):
    classes: Sequence[str]
    actual: Ints
    predicted: Ints
    counts: Array

    @classmethod
    def of(cls, classes: Sequence[str], matrix: list[list[float]]) -> "SparseMatrix":
        actual, predicted = (counts := np.array(matrix)).nonzero()
        codes = actual.astype(np.int32), predicted.astype(np.int32)
        return cls(classes, *codes, counts[actual, predicted])

    def matrix(self, classes: Sequence[str]) -> list[list[float]]:
        """Of some of its classes.

        >>> SparseMatrix.of("abc", [[1, 0, 2], [0, 0, 0], [3, 0, 0]]).matrix("ac")
        [[1, 2], [3, 0]]
        """
        matrix = np.zeros((len(self.classes),) * 2, self.counts.dtype)
        matrix[self.actual, self.predicted] = self.counts
        codes = {name: code for code, name in enumerate(self.classes)}
        kept = [codes[name] for name in classes]
        return list(matrix[np.ix_(kept, kept)].tolist())

    def largest(self, most: int) -> Iterator[tuple[str, str, float]]:
        """In the order of the matrix."""
        for cell in np.sort(np.argsort(-self.counts, kind="stable")[:most]).tolist():
            actual, predicted = self.classes[self.actual[cell]], self.classes[self.predicted[cell]]
            yield actual, predicted, float(self.counts[cell])
