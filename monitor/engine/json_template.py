"""The JSON Lines of many results of one shape, from their columns, without making each result."""

from collections.abc import Iterator
from typing import Any

import msgspec
import numpy as np
from numpy.typing import ArrayLike

from monitor.arrays import Array

_A_PIECE = 1 << 15  # values, which stay in the processor's cache
_MARK = b"\0"  # which JSON never holds
_encoder = msgspec.json.Encoder()


class EncodedResults(dict[str, Any]):
    """The last of some results, with the JSON Lines of them all."""

    def __init__(self, lines: bytes) -> None:
        super().__init__(msgspec.json.decode(lines[lines.rfind(b"\n", 0, -1) + 1 :]))
        self.lines = lines


class JsonTemplate:
    """One value, which has slots where the rows differ, stands for all of them.

    >>> template = JsonTemplate(rows=2)
    >>> [auc] = template.slots([0.5, np.nan])
    >>> b"".join(template.lines({"model": "m", "auc": auc, "end": template.slot(["a", "b"])}))
    b'{"model":"m","auc":0.5,"end":"a"}\\n{"model":"m","auc":null,"end":"b"}\\n'
    """

    def __init__(self, rows: int) -> None:
        self.rows = rows
        self._columns: list[list[Any] | Array] = []
        self._known: dict[tuple[str, bytes], msgspec.Raw] = {}

    def slot(self, column: list[Any] | Array) -> msgspec.Raw:
        self._columns.append(column)
        return msgspec.Raw(b"%s%d%s" % (_MARK, len(self._columns) - 1, _MARK))

    def slots(self, numbers: ArrayLike) -> list[Any]:
        """For each of a row's numbers. Equal columns, as two classes have, are encoded once."""
        found = []
        for column in np.reshape(numbers, (self.rows, -1)).T:
            if (key := (column.dtype.str, column.tobytes())) not in self._known:
                self._known[key] = self.slot(column)
            found.append(self._known[key])
        return found

    def lines(self, value: object) -> Iterator[bytes]:
        """Some at a time."""
        parts = _encoder.encode_lines([value]).split(_MARK)
        at_once = max(_A_PIECE // len(self._columns), 64)
        for first in range(0, self.rows, at_once):
            texts = [_texts(column[first : first + at_once]) for column in self._columns]
            filled = parts * len(texts[0])
            for place in range(1, len(parts), 2):
                filled[place :: len(parts)] = texts[int(parts[place])]
            yield b"".join(filled)


def _texts(column: list[Any] | Array) -> list[bytes]:
    values = column if isinstance(column, list) else column.tolist()
    return _encoder.encode_lines(values)[:-1].split(b"\n")
