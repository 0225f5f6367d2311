"""A log's validated rows, put in time order, in memory that does not grow with the log."""

import pickle
import tempfile
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Hashable, Iterator
from itertools import accumulate, pairwise
from typing import IO, Generic, TypeVar

from msgspec import Struct

from monitor.arrays import Ints, ascends, order_by
from monitor.events.batch import R, Rows
from monitor.threads import ahead
from monitor.units import MIB

Stream = TypeVar("Stream", bound=Hashable)
Place = tuple[int, int]  # a row's clock and position

RUN = 64 * MIB  # what is sorted at once
LONGEST_FEED = 1 << 19  # events that a replay takes at once, and then checks the memory limit
_PAGE = MIB  # what is held of each run while the runs are merged
_ROUND = 16 * MIB


class _Page(Struct, Generic[Stream], frozen=True):
    first: Place
    stream: Stream
    offset: int


class ExternalSort(Generic[Stream, R]):
    """An external merge sort of several streams at once. Rows need a `position`."""

    def __init__(self, run_size: int = RUN) -> None:
        self.run_size = run_size
        self._unsorted: dict[Stream, list[R]] = defaultdict(list)
        self._held = 0
        self._pages: list[_Page[Stream]] = []
        self._file: IO[bytes] | None = None

    def add(self, stream: Stream, rows: R) -> None:
        self._unsorted[stream].append(rows)
        self._held += rows.nbytes
        if self._held > self.run_size:
            self._spill()

    def rounds(self) -> Iterator[dict[Stream, R]]:
        """Each stream's rows in order. Every row of a round precedes every row of the next."""
        if self._file is not None:
            self._spill()
            yield from ahead(self._merged(self._file))
        elif len(self._unsorted) == 1 and _is_in_order(*self._unsorted.values()):
            (stream, parts), self._held = self._unsorted.popitem(), 0
            yield from ({stream: rows} for rows in _as_they_are(parts))
        else:
            yield dict(self._sorted_run())

    def _merged(self, file: IO[bytes]) -> Iterator[dict[Stream, R]]:
        pages = sorted(self._pages, key=lambda page: page.first)
        waiting: dict[Stream, list[R]] = defaultdict(list)
        loaded = 0
        with file:
            for page, following in zip(pages, [*pages[1:], None], strict=True):
                file.seek(page.offset)
                waiting[page.stream].append(rows := pickle.load(file))
                loaded += rows.nbytes
                if following is None or loaded >= min(_ROUND, self.run_size):
                    yield dict(_take_before(waiting, following.first if following else None))
                    loaded = 0

    def _sorted_run(self) -> Iterator[tuple[Stream, R]]:
        self._held = 0
        for stream in list(self._unsorted):
            yield stream, _in_order(self._unsorted.pop(stream))

    def _spill(self) -> None:
        # The file has no name and ends with the process, so nobody else writes what is unpickled.
        self._file = self._file or tempfile.TemporaryFile(prefix="evalmon-")  # noqa: SIM115
        for stream, rows in self._sorted_run():
            length = max(len(rows) * min(_PAGE, self.run_size) // rows.nbytes, 1)
            for start in range(0, len(rows), length):
                page = rows[start : start + length]
                clock, position = _places(page)
                first = int(clock[0]), int(position[0])
                self._pages.append(_Page(first, stream, self._file.tell()))
                pickle.dump(page, self._file, pickle.HIGHEST_PROTOCOL)


def _take_before(waiting: dict[Stream, list[R]], bound: Place | None) -> Iterator[tuple[Stream, R]]:
    for stream, pages in waiting.items():
        cuts = [
            (page, len(page) if bound is None else _count_before(page, bound)) for page in pages
        ]
        pages[:] = [page[cut:] for page, cut in cuts if cut < len(page)]
        if ready := [page[:cut] for page, cut in cuts if cut]:
            yield stream, _in_order(ready)


def _count_before(rows: Rows, bound: Place) -> int:
    clock, position = _places(rows)
    earlier, up_to = bisect_left(clock, bound[0]), bisect_right(clock, bound[0])
    return int(earlier + position[earlier:up_to].searchsorted(bound[1]))


def _as_they_are(parts: list[R]) -> Iterator[R]:
    """Some at a time, so that there is never a copy of them all."""
    while parts:
        count = max(bisect_right(list(accumulate(map(len, parts))), LONGEST_FEED), 1)
        rows, parts[:count] = type(parts[0]).concat(parts[:count]), []
        yield rows


def _in_order(parts: list[R]) -> R:
    rows = type(parts[0]).concat(parts)
    return rows if _is_in_order([rows]) else rows[order_by(*_places(rows))]


def _is_in_order(parts: list[R]) -> bool:
    return all(
        all(map(ascends, keys)) and all(before[-1] <= own[0] for before, own in pairwise(keys))
        for keys in zip(*map(_places, filter(len, parts)), strict=True)
    )


def _places(rows: Rows) -> tuple[Ints, Ints]:
    assert rows.position is not None
    return rows.moments(), rows.position
