"""Arrow arrays as columns, with no Python object a cell.

Memory is viewed directly, since `to_numpy` and `pyarrow.array` import pandas if they can.
"""

from typing import Any

import numpy as np
import pyarrow
from pyarrow import types

from monitor.arrays import Array, Bools, Floats, Ints
from monitor.events.categorical import Categorical
from monitor.events.numbers import read_number
from monitor.events.table import Cells, Column

_IN_NUMBER = b"0123456789.eE+-"
_IS_ODD = bytes(byte not in _IN_NUMBER for byte in range(256))
_COMMA_FOR_POINT = bytes.maketrans(b",.", b".,")


def as_column(array: Any, decimal_mark: str | None = None) -> Column:
    if isinstance(array, pyarrow.ChunkedArray):
        array = array.chunk(0) if array.num_chunks == 1 else pyarrow.concat_arrays(array.chunks)
    kind = array.type
    if array.null_count == len(array):
        return [None] * len(array)
    if types.is_dictionary(kind):
        return _categorical(array)
    if types.is_boolean(kind):
        return _bits(array, 1) if not array.null_count else as_column(array.cast("float64"))
    if types.is_floating(kind) or (types.is_integer(kind) and not array.null_count):
        return _filled(array, np.nan)
    if types.is_date(kind):
        return as_column(array.cast("timestamp[ms]"))
    if types.is_timestamp(kind) and kind.tz is None:
        return _filled(array, np.datetime64("NaT", kind.unit))
    if types.is_decimal(kind):
        return ArrowCells(array.cast("string"))
    if types.is_string_view(kind):
        return ArrowCells(array.cast("string"), decimal_mark)
    return ArrowCells(array, decimal_mark) if (rows := _matrix(array)) is None else rows


class ArrowCells(Cells):
    def __init__(self, array: Any, decimal_mark: str | None = None) -> None:
        self._array = array
        self._mark = decimal_mark
        self._is_text = types.is_string(array.type) or types.is_large_string(array.type)

    def __len__(self) -> int:
        return len(self._array)

    def __getitem__(self, rows: slice | Ints) -> "ArrowCells":
        if not isinstance(rows, slice) and len(rows) and (np.diff(rows) == 1).all():
            rows = slice(int(rows[0]), int(rows[-1]) + 1)  # `take` would load pyarrow.compute
        picked = self._array[rows] if isinstance(rows, slice) else self._array.take(_wrap(rows))
        return ArrowCells(picked, self._mark)

    def tolist(self) -> list[Any]:
        if (instants := self.instants()) is not None:
            return [
                None if t == "NaT" else t
                for t in np.datetime_as_string(instants, timezone="UTC").tolist()
            ]
        return self._array.to_pylist(maps_as_pydicts="lossy")  # type: ignore[no-any-return]

    def categorical(self) -> Categorical | None:
        if self._is_text and not self._array.null_count:
            offsets, text = self._spans()
            if len(text) == len(self) and (np.diff(offsets) == 1).all():  # such as 0 and 1
                letters = Categorical.of(text)
                return Categorical(letters.codes, list(map(chr, letters.values)))
        plain = self._is_text or types.is_integer(self._array.type)
        return _categorical(self._array.dictionary_encode()) if plain else None

    def numbers(self) -> Floats | None:
        if types.is_integer(self._array.type):
            return _filled(self._array.cast("float64", safe=False), np.nan)
        if not self._is_text:
            return None
        offsets, text = self._spans()
        plain = text.tobytes().translate(_COMMA_FOR_POINT) if self._mark == "," else text.tobytes()
        # Arrow reads the cells that look like plain numbers, and Python each distinct other one.
        odd = np.zeros(len(self), dtype=bool)
        if plain.translate(None, _IN_NUMBER):
            places = np.frombuffer(plain.translate(_IS_ODD), dtype=bool).nonzero()[0]
            odd[offsets.searchsorted(places, side="right") - 1] = True
        odd |= np.diff(offsets) == 0
        try:
            numbers = _parse_floats(offsets, plain, odd)
        except pyarrow.ArrowInvalid:  # such as a lone dash, or a date
            from pyarrow.compute import match_substring_regex

            number = r"^[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?$"
            odd |= ~_bits(match_substring_regex(self._array, number), 1)
            numbers = _parse_floats(offsets, plain, odd)
        if len(rows := np.flatnonzero(odd)):
            others = _categorical(self._array.take(_wrap(rows)).dictionary_encode())
            numbers[rows] = others.apply(lambda cell: read_number(cell, self._mark), np.float64)
        return numbers

    def texts(self, longest: int) -> Array | None:
        if not self._is_text:
            return None
        offsets, text = self._spans()
        lengths = np.diff(offsets)
        if not 0 < (width := int(lengths.max())) <= longest:
            return None
        if lengths.min() == width:
            return text.reshape(len(self), width)
        grid = np.zeros((len(self), width), dtype=np.uint8)
        grid[np.arange(width) < lengths[:, None]] = text
        return grid

    def instants(self) -> Array | None:
        if not types.is_timestamp(self._array.type):
            return None
        return _filled(self._array, np.datetime64("NaT", self._array.type.unit))

    def members(self) -> dict[str, Column] | None:
        if not types.is_struct(self._array.type):
            return None
        parts = zip(self._array.type, self._array.flatten(), strict=True)
        return {field.name: as_column(member) for field, member in parts}

    def _spans(self) -> tuple[Ints, Array]:
        """Where each text starts, and the bytes of all."""
        _, offsets, text = self._array.buffers()
        kind = np.dtype(np.int32 if types.is_string(self._array.type) else np.int64)
        starts = np.frombuffer(offsets, kind, len(self) + 1, self._array.offset * kind.itemsize)
        own = np.frombuffer(text, np.uint8)[starts[0] : starts[-1]]
        return (starts - starts[0]).astype(np.int32, copy=False), own


def _parse_floats(offsets: Ints, text: bytes, skipped: Bools) -> Floats:
    buffers = np.packbits(~skipped, bitorder="little"), offsets, text
    cells = pyarrow.Array.from_buffers(
        pyarrow.string(), len(skipped), list(map(pyarrow.py_buffer, buffers))
    )
    return _values(cells.cast("float64")).copy()


def _categorical(array: Any) -> Categorical:
    values = as_column(array.dictionary) if len(array.dictionary) else []
    listed = [*(values if isinstance(values, list) else values.tolist()), None]  # type: ignore[union-attr]
    codes: Array = _values(array.indices).astype(np.uint8 if len(listed) <= 256 else np.intp)
    if not array.null_count:
        return Categorical(codes, listed[:-1])
    codes[~_bits(array, 0)] = len(listed) - 1
    return Categorical(codes, listed)


def _matrix(array: Any) -> Floats | None:
    """Lists of floats, if all have one length."""
    kind = array.type
    if not (types.is_list(kind) or types.is_large_list(kind) or types.is_fixed_size_list(kind)):
        return None
    if array.null_count or not types.is_floating(kind.value_type):
        return None
    lengths = _values(array.value_lengths())
    if not 0 < lengths.min() == lengths.max():
        return None
    return _filled(array.flatten(), np.nan).reshape(len(array), -1)


def _filled(array: Any, missing: Any) -> Array:
    values = _values(array)
    return np.where(_bits(array, 0), values, missing) if array.null_count else values


def _values(array: Any) -> Array:
    kind = array.type
    letter = "f" if types.is_floating(kind) else "u" if types.is_unsigned_integer(kind) else "i"
    dtype = np.dtype(
        f"M8[{kind.unit}]" if types.is_timestamp(kind) else f"{letter}{kind.byte_width}"
    )
    return np.frombuffer(array.buffers()[1], dtype, len(array), array.offset * dtype.itemsize)


def _bits(array: Any, buffer: int) -> Bools:
    """Buffer 0 tells which cells have a value; buffer 1 of booleans, which are true."""
    packed = np.frombuffer(array.buffers()[buffer], np.uint8)[array.offset // 8 :]
    start = array.offset % 8
    return np.unpackbits(packed, count=start + len(array), bitorder="little")[start:].view(bool)


def _wrap(rows: Ints) -> Any:
    buffer = pyarrow.py_buffer(np.ascontiguousarray(rows, dtype=np.int64))
    return pyarrow.Array.from_buffers(pyarrow.int64(), len(rows), [None, buffer])
