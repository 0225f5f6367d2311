"""A field's values as ids. Those that are plain already never become Python objects."""

import math
from typing import Any

import numpy as np

from monitor.arrays import Array, Bools, Ints
from monitor.events.names import NO_LABEL, plain_name
from monitor.events.packed import packed_texts
from monitor.events.table import Cells, Column, as_list
from monitor.ids import Ids, padded

_NO_ID = NO_LABEL | {"none"}
_LONGEST_NO_ID = max(map(len, _NO_ID))
_STARTS_NO_ID = np.isin(np.arange(256), [*"".join(n[0] + n[0].upper() for n in _NO_ID).encode()])
_POWERS = 10 ** np.arange(1, 19)


def id_name(value: Any) -> Any:
    """
    >>> [id_name(value) for value in (17, "17.0", " 017", "NA")]
    ['17', '17', '017', None]
    """
    name = plain_name(value)
    if not isinstance(name, str):
        return name
    if name.casefold() in _NO_ID:
        return None
    whole = name.removesuffix(".0")
    return whole if whole.isdecimal() else name.removesuffix("#0")


def are_rounded(column: Column) -> Bools:
    """Floats so large that several whole numbers share them.

    >>> are_rounded([2.0**53, 2**53, 17.0]), are_rounded(np.float32([2e7]))
    (array([ True, False, False]), array([ True]))
    """
    if isinstance(column, np.ndarray) and column.dtype.kind == "f" and column.ndim == 1:
        return np.asarray(np.spacing(np.abs(column)) > 1)
    return np.array([isinstance(v, float) and math.ulp(v) > 1 for v in as_list(column)], bool)


def plain_ids(column: Column, longest: int) -> tuple[Ids, Ints]:
    """The column as it is spelt, and the rows that `id_name` may spell otherwise."""
    if (texts := _texts(column, longest)) is None or texts.itemsize > longest:
        return np.zeros(len(column), "S8"), np.arange(len(column))
    return padded(texts), np.flatnonzero(_may_change(texts))


def _texts(column: Column, longest: int) -> Array | None:
    if isinstance(column, np.ndarray) and column.dtype.kind in "iu" and column.ndim == 1:
        return _decimal(column)
    if not isinstance(column, Cells) or (grid := column.texts(longest)) is None:
        values = list(as_list(column)) if not isinstance(column, list) else column
        if (grid := packed_texts(values)) is None or not grid.shape[1]:
            return _of_objects(values, longest)
    return np.ascontiguousarray(grid).view(f"S{grid.shape[1]}")[:, 0]


def _of_objects(values: list[Any], longest: int) -> Array | None:
    kinds = set(map(type, values))
    try:
        if kinds == {int}:
            return _decimal(np.array(values, np.int64))
        if kinds <= {str, int, type(None)}:
            texts = values if kinds == {str} else list(map(str, values))
            return np.array(texts, "S") if max(map(len, texts)) <= longest else None
    except (OverflowError, ValueError):  # a number past 64 bits, or a text that is not ASCII
        pass
    return None


def _decimal(numbers: Array) -> Array:
    """`numbers.astype("S")`, five times as fast."""
    if numbers.min() < 0 or numbers.max() >= _POWERS[-1]:
        return numbers.astype("S")
    lengths = _POWERS.searchsorted(numbers, "right") + 1
    width = int(lengths.max())
    rest = numbers.astype(np.int64) * np.append(1, _POWERS).take(width - lengths)
    digits = np.empty((width, len(numbers)), np.uint8)
    for place in reversed(range(width)):
        higher = rest // 10
        digits[place] = (rest - higher * 10 + ord("0")) * (lengths > place)
        rest = higher
    return digits.T.copy().view(f"S{width}")[:, 0]


def _may_change(texts: Array) -> Bools:
    grid = texts.view(np.uint8).reshape(len(texts), texts.itemsize)
    first, last = grid[:, 0].copy(), grid[:, -1].copy()  # each pass over the grid reads all of it
    odd = first <= ord(" ")
    if texts.itemsize > _LONGEST_NO_ID and last.all():
        ends = np.broadcast_to(texts.itemsize, len(texts))
    else:
        ends = np.strings.str_len(texts)
        odd |= (ends <= _LONGEST_NO_ID) & _STARTS_NO_ID.take(first)
        last = grid.take(np.arange(0, grid.size, texts.itemsize) + (ends - 1).clip(0))
    odd |= last <= ord(" ")
    before = grid[zeros := np.flatnonzero(last == ord("0")), (ends[zeros] - 2).clip(0)]
    odd[zeros] |= (before == ord(".")) | (before == ord("#"))
    return np.asarray(odd | (grid > 127).any(axis=1) if grid.max() > 127 else odd)
