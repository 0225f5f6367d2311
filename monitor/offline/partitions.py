"""A log's unmatched rows, grouped by id, in memory that does not grow with the log."""

import pickle
import tempfile
import threading
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from functools import partial
from itertools import accumulate, pairwise
from typing import IO, Generic, NamedTuple, TypeVar

import numpy as np

from monitor.arrays import Array
from monitor.events.batch import Rows
from monitor.ids import quickly_hashed
from monitor.units import MIB

Key = TypeVar("Key", bound=Hashable)

PART = 32 * MIB  # the most that is joined at once

_KEPT = 4  # times as much of a part that is split again stays in memory
_BITS = 5  # of the hash, for each split, at most
_SPLITS = 4  # past these, it is one id that has all the rows


class _Piece(NamedTuple):
    stream: Hashable
    size: int
    content: Rows | list[int]  # or where its parts start in the file, and where the last one ends


class Partitions(Generic[Key]):
    """The first half of a Grace hash join (Kitsuregawa and others, 1983)."""

    def __init__(self, part_size: int = PART, splits: int = 1, bits: int = _BITS) -> None:
        self._part_size, self._splits, self._bits = part_size, splits, bits
        self._room = part_size * (_KEPT if splits > 1 else 1)
        self._held: dict[Key, list[Rows]] = defaultdict(list)
        self._size = self._kept = 0  # bytes that are yet to be split, and split but not on disk
        self._pieces: list[list[_Piece]] = [[] for _ in range(1 << bits)]
        self._file: IO[bytes] | None = None
        self._reading = threading.Lock()
        self._end = 0  # of the file

    def add(self, stream: Key, rows: Rows) -> None:
        self._held[stream].append(rows)
        self._size += rows.nbytes
        if self._size > self._part_size // 6:
            self._split()

    @property
    def is_large(self) -> bool:
        return any(self._pieces)

    def parts(self) -> Iterator[Callable[[], dict[Key, list[Rows]]]]:
        """For each part, a call that any thread may make for its rows, in the order given."""
        if not self.is_large:
            yield lambda: self._held
            return
        self._split()
        while self._pieces:
            if not (pieces := self._pieces.pop()):
                continue
            size = sum(piece.size for piece in pieces)
            if size <= self._part_size or self._splits == _SPLITS:
                yield partial(self._load, pieces)
                continue
            # No finer than is needed: each part has a cost of its own.
            bits = min((2 * size // self._part_size).bit_length(), _BITS)
            finer = Partitions[Key](self._part_size, self._splits + 1, bits)
            for piece in pieces:
                for stream, [rows] in self._load([piece]).items():
                    finer.add(stream, rows)
            yield from finer.parts()

    def __del__(self) -> None:
        if self._file:
            self._file.close()

    def _split(self) -> None:
        for stream, parts in self._held.items():
            rows = type(parts[0]).concat(parts)
            own = (scattered(rows) >> (64 - _BITS * self._splits)).astype(np.uint8)
            own %= 1 << self._bits
            rows, start = rows[own.argsort(kind="stable")], 0
            is_kept = self._kept + rows.nbytes <= self._room
            self._kept += rows.nbytes * is_kept
            for part, stop in enumerate(np.bincount(own).cumsum().tolist()):
                if piece := rows[start:stop]:
                    content = piece if is_kept else self._written(piece)
                    self._pieces[part].append(_Piece(stream, piece.nbytes, content))
                start = stop
        self._held, self._size = defaultdict(list), 0
        if self._file:
            self._file.flush()

    def _written(self, rows: Rows) -> list[int]:
        """Its arrays follow the pickle, so that they need not be copied out of it."""
        # The file has no name and ends with the process, so nobody else writes what is read.
        self._file = self._file or tempfile.TemporaryFile("w+b", MIB, prefix="evalmon-")  # noqa: SIM115
        arrays: list[pickle.PickleBuffer] = []
        pickled = pickle.dumps(rows, pickle.HIGHEST_PROTOCOL, buffer_callback=arrays.append)
        sizes = [self._file.write(pickled), *(self._file.write(each.raw()) for each in arrays)]
        bounds = list(accumulate(sizes, initial=self._end))
        self._end = bounds[-1]
        return bounds

    def _load(self, pieces: list[_Piece]) -> dict[Key, list[Rows]]:
        streams = defaultdict(list)
        for stream, _, content in pieces:
            streams[stream].append(content if isinstance(content, Rows) else self._read(content))
        return streams  # type: ignore[return-value]

    def _read(self, bounds: list[int]) -> Rows:
        assert self._file
        first = bounds[0]
        with self._reading:  # Windows has no os.pread
            self._file.seek(first)
            data = memoryview(self._file.read(bounds[-1] - first))
        pickled, *arrays = (data[start - first : stop - first] for start, stop in pairwise(bounds))
        return pickle.loads(pickled, buffers=arrays)  # type: ignore[no-any-return]


def scattered(rows: Rows) -> Array:
    """The hash of each id. A row without one may go anywhere."""
    assert rows.id is not None and rows.position is not None
    hashes = quickly_hashed(rows.id)
    if not hashes.all():
        hashes[hashes == 0] = quickly_hashed(rows.position[hashes == 0])
    return hashes
