"""A log's unmatched rows, grouped by id, in memory that does not grow with the log."""

import pickle
import tempfile
import threading
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from io import BufferedWriter
from itertools import accumulate, pairwise
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from monitor.arrays import Array, run_starts
from monitor.events.batch import Rows
from monitor.ids import quickly_hashed
from monitor.threads import ahead
from monitor.units import MIB

Key = TypeVar("Key", bound=Hashable)

PART = 32 * MIB  # the most that is joined at once

# Bits of the hash by which rows are split. Few are quickest, until the parts are half full and may
# have to be split again.
_COARSE, _FINE = 5, 8
_KEPT = 4  # times as much of a part that is split again stays in memory
_MOST = 20  # past these, it is one id that has all the rows


class _Piece(NamedTuple, Generic[Key]):
    stream: Key
    size: int
    bits: int
    prefix: int  # the first `bits` of its rows' hashes
    load: Callable[[], Rows]


class Partitions(Generic[Key]):
    """The first half of a Grace hash join (Kitsuregawa and others, 1983)."""

    def __init__(self, part_size: int = PART, bits: int = _COARSE) -> None:
        self._part_size, self._bits = part_size, bits
        self._room = part_size * (1 if bits == _COARSE else _KEPT)
        self._held: dict[Key, list[Rows]] = defaultdict(list)
        self._size = self._total = 0  # bytes that are yet to be split, and that have been
        self._pieces: list[_Piece[Key]] = []
        self._spill: _Spill | None = None
        self._thread = ThreadPoolExecutor(1, "split")
        self._splitting: Future[list[_Piece[Key]]] | None = None

    def add(self, stream: Key, rows: Rows) -> None:
        self._held[stream].append(rows)
        self._size += rows.nbytes
        if self._size > self._part_size // (1 if self._bits == _FINE else 6):
            self._begin_split()

    @property
    def is_large(self) -> bool:
        return bool(self._total)

    def parts(self) -> Iterator[Callable[[], dict[Key, list[Rows]]]]:
        """For each part, a call that any thread may make for its rows, in the order given."""
        if not self.is_large:
            yield lambda: self._held
            return
        yield from ahead(self._parts(self._all_pieces(), _COARSE))

    def _parts(
        self, pieces: list[_Piece[Key]], bits: int
    ) -> Iterator[Callable[[], dict[Key, list[Rows]]]]:
        """Empties `pieces`, which are split by `bits` at least."""
        parts: dict[int, list[_Piece[Key]]] = defaultdict(list)
        for piece in pieces:
            parts[piece.prefix >> piece.bits - bits].append(piece)
        pieces.clear()
        for prefix in sorted(parts):
            own = parts.pop(prefix)
            size, is_mixed = sum(piece.size for piece in own), own[-1].bits > bits
            if not is_mixed and (size <= self._part_size or bits >= _MOST):
                yield partial(_loaded, own)
                continue
            # No finer than is needed: each part has a cost of its own.
            needed = bits + min((2 * size // self._part_size).bit_length(), _COARSE)
            finer = Partitions[Key](self._part_size, more := _FINE if is_mixed else needed)
            for piece in own:
                if piece.bits == bits:
                    finer.add(piece.stream, piece.load())
            fine = [piece for piece in own if piece.bits > bits]
            yield from self._parts(finer._all_pieces() + fine, more)

    def _all_pieces(self) -> list[_Piece[Key]]:
        self._begin_split()
        self._finish_split()
        self._thread.shutdown()
        pieces, self._pieces = self._pieces, []
        return pieces

    def _begin_split(self) -> None:
        """In a thread, while the next rows are read."""
        self._finish_split()
        self._total += self._size
        if self._total > self._room:
            self._spill = self._spill or _Spill()
        self._splitting = self._thread.submit(_split, self._held, self._bits, self._spill)
        self._held, self._size = defaultdict(list), 0
        if self._total > self._part_size << self._bits - 1:
            self._bits = max(self._bits, _FINE)

    def _finish_split(self) -> None:
        if self._splitting:
            self._pieces += self._splitting.result()
        self._splitting = None


def _split(held: dict[Key, list[Rows]], bits: int, spill: "_Spill | None") -> list[_Piece[Key]]:
    """Empties `held`. Without a `spill`, the pieces stay in memory."""
    pieces = []
    for stream in list(held):
        rows = type(held[stream][0]).concat(held.pop(stream))
        prefixes = scattered(rows) >> 64 - bits
        order = prefixes.astype(np.uint8).argsort(kind="stable")
        rows, prefixes = rows[order], prefixes.take(order)
        for start, stop in pairwise([*run_starts(prefixes).tolist(), len(rows)]):
            own = rows[start:stop]
            load = partial(spill.read, spill.write(own)) if spill else own.but
            pieces.append(_Piece(stream, own.nbytes, bits, int(prefixes[start]), load))
    return pieces


class _Spill:
    """The file has no name and ends with the process, so nobody else writes what is unpickled."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile("w+b", 0, prefix="evalmon-")  # noqa: SIM115
        self._writer = BufferedWriter(self._file, MIB)  # reads would only waste a buffer
        self._lock, self._end = threading.Lock(), 0

    def write(self, rows: Rows) -> list[int]:
        """Returns where the pickle and its arrays start, and where the last one ends. The arrays
        are apart, so that they need not be copied out of it. No write may follow a read."""
        arrays: list[pickle.PickleBuffer] = []
        pickled = pickle.dumps(rows, pickle.HIGHEST_PROTOCOL, buffer_callback=arrays.append)
        sizes = [self._writer.write(pickled), *(self._writer.write(each.raw()) for each in arrays)]
        bounds = list(accumulate(sizes, initial=self._end))
        self._end = bounds[-1]
        return bounds

    def read(self, bounds: list[int]) -> Rows:
        first = bounds[0]
        with self._lock:
            self._writer.flush()
            self._file.seek(first)
            data = memoryview(self._file.read(bounds[-1] - first))
        pickled, *arrays = (data[start - first : stop - first] for start, stop in pairwise(bounds))
        return pickle.loads(pickled, buffers=arrays)  # type: ignore[no-any-return]

    def __del__(self) -> None:
        self._writer.close()


def _loaded(pieces: list[_Piece[Key]]) -> dict[Key, list[Rows]]:
    streams = defaultdict(list)
    for piece in pieces:
        streams[piece.stream].append(piece.load())
    return streams


def scattered(rows: Rows) -> Array:
    """The hash of each id. A row without one may go anywhere."""
    assert rows.id is not None and rows.position is not None
    hashes = quickly_hashed(rows.id)
    if not hashes.all():
        hashes[hashes == 0] = quickly_hashed(rows.position[hashes == 0])
    return hashes
