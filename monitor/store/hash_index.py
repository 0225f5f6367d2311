"""From the hash of an id to the addresses that may hold it."""

import tempfile
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import numpy as np

from monitor.arrays import Array, Ints, distinct, is_among, ranges

LARGEST_RUN = 1 << 22  # entries

_SMALLEST_RUN = 1 << 12
_IN_BACKGROUND = 1 << 16
_MAPPED_RUN = 1 << 20
_GROWTH, _AT_ONCE = 2, 3
_MOST_BEHIND = 16  # runs that are added while a merge is under way
_MASKED = 5  # bits
_BUCKETS_AT_ONCE = 1 << 14
_GONE = 0xFFFFFFFF  # in place of an offset


class HashIndex:
    """A log-structured merge tree (O'Neil and others, 1996) of 32-bit hashes. Addresses ascend.

    A B-tree on random ids would rewrite a page of the disk for each insert. This is rebuilt at
    each start, and its large runs are files that the system pages in as needed.
    """

    def __init__(self, folder: Path | None) -> None:
        self._folder = folder
        self._runs: list[_Run] = []
        self._thread = ThreadPoolExecutor(1, "index")
        self._merging: tuple[slice, Future[_Run]] | None = None  # those runs serve meanwhile

    def add(self, hashes: Array, addresses: Ints) -> None:
        if not len(hashes):
            return
        base = int(addresses[0])
        entries = hashes.astype(np.uint64) << 32 | (addresses - base).view(np.uint64)
        entries.sort()
        self._runs.append(_Run(base, entries, self._folder))
        if self._merging:
            merged, run = self._merging
            # What is behind must fit one run, or some of it would never be merged.
            behind = [each.size for each in self._runs[merged.stop :]]
            if not run.done() and len(behind) < _MOST_BEHIND and sum(behind) < LARGEST_RUN // 2:
                return
            self._finish_merge()
        last = slice(self._first_to_merge(int(addresses[-1])), len(self._runs))
        if sum(run.size for run in self._runs[last]) < _IN_BACKGROUND:
            self._runs[last] = [self._merged(self._runs[last])]
        elif last.start < last.stop - 1:
            self._merging = last, self._thread.submit(self._merged, self._runs[last])

    def find(self, hashes: Array) -> Ints:
        """In ascending order, each once."""
        keys = distinct(hashes).astype(np.uint64)
        found = [run.addresses(run.places(keys)) for run in self._runs]
        return distinct(np.concatenate([np.empty(0, np.int64), *found]))

    def remove(self, hashes: Array, addresses: Ints) -> None:
        self._finish_merge()
        keys, addresses = distinct(hashes).astype(np.uint64), np.sort(addresses)
        for number, run in enumerate(self._runs):
            places = run.places(keys)
            run.entries[places := places[is_among(run.addresses(places), addresses)]] |= _GONE
            run.size -= len(places)
            if run.size < len(run.entries) // 2:
                self._runs[number] = _Run(run.base, run.remaining(), self._folder)
        self._runs = [run for run in self._runs if run.size]

    def _first_to_merge(self, last_address: int) -> int:
        """The last runs become one: a few at once, so that none is copied often."""
        first, size = len(self._runs) - 1, self._runs[-1].size
        while True:
            count, total = 0, size
            for run in reversed(self._runs[:first]):
                is_far = last_address - run.base >= _GONE
                if is_far or run.size >= max(_GROWTH * size, _SMALLEST_RUN):
                    break
                if (total := total + run.size) > LARGEST_RUN:
                    break
                count += 1
            if not (count and (count >= _AT_ONCE or size < _SMALLEST_RUN or total > LARGEST_RUN)):
                return first
            first -= count
            size = sum(run.size for run in self._runs[first:])

    def _merged(self, runs: list["_Run"]) -> "_Run":
        if len(runs) == 1:
            return runs[0]
        base, entries, start = runs[0].base, np.empty(sum(run.size for run in runs), np.uint64), 0
        for run in runs:
            np.add(run.remaining(), np.uint64(run.base - base), out=entries[start:][: run.size])
            start += run.size
        entries.sort(kind="stable")  # which merges sorted stretches in linear time
        return _Run(base, entries, self._folder)

    def _finish_merge(self) -> None:
        if self._merging:
            (merged, run), self._merging = self._merging, None
            self._runs[merged] = [run.result()]


class _Run:
    """Sorted `hash, address - base`, in buckets by the hashes' prefix.

    `starts` tells where each bucket begins. Its mask has a bit for each value of the next five
    bits that is in it, which spares nine in ten searches for a hash that is not there.
    """

    def __init__(self, base: int, entries: Array, folder: Path | None) -> None:
        self.base, self.size = base, len(entries)
        self._bits = max(len(entries).bit_length() - 2, 1)
        self.entries = entries
        self._masks = np.empty(1 << _MASKED + self._bits - 3, np.uint8)
        self._starts = np.zeros((1 << self._bits) + 1, np.int32)
        # Some buckets at a time, or this would take three times the memory of the entries.
        buckets, stop = min(1 << self._bits, _BUCKETS_AT_ONCE), 0
        for first in range(0, 1 << self._bits, buckets):
            highest = np.uint64((first + buckets << 64 - self._bits) - 1)
            start, stop = stop, int(entries.searchsorted(highest, "right"))
            finer = (entries[start:stop] >> (64 - _MASKED - self._bits)).view(np.int64)
            finer -= first << _MASKED
            is_there = np.zeros(buckets << _MASKED, dtype=bool)
            is_there[finer] = True
            masks = np.packbits(is_there, bitorder="little")
            self._masks[first << _MASKED - 3 :][: len(masks)] = masks
            counts = np.bincount(finer >> _MASKED, None, buckets)
            self._starts[first + 1 :][:buckets] = counts.cumsum() + start
        if len(entries) >= _MAPPED_RUN:
            self.entries, self._starts = _mapped(entries, folder), _mapped(self._starts, folder)

    def places(self, keys: Array) -> Ints:
        finer = (keys >> (32 - _MASKED - self._bits)).view(np.int64)
        is_there = self._masks.take(finer >> 3) >> (finer.astype(np.uint8) & 7) & 1
        [likely] = is_there.view(bool).nonzero()
        keys, prefixes = keys.take(likely), finer.take(likely) >> _MASKED
        starts = self._starts.take(prefixes)
        counts = self._starts[1:].take(prefixes) - starts
        places = ranges(starts, counts)
        offsets = self.entries.take(places) ^ (keys << 32).repeat(counts)  # if the hashes agree
        return places.compress(offsets < _GONE)

    def addresses(self, places: Ints) -> Ints:
        return np.asarray((self.entries.take(places) & _GONE).view(np.int64) + self.base)

    def remaining(self) -> Array:
        is_whole = self.size == len(self.entries)
        return self.entries if is_whole else self.entries[self.entries & _GONE != _GONE]


def _mapped(values: Array, folder: Path | None) -> Array:
    """On a full disk they stay in memory: the store is about to say so, and the index must hold."""
    with suppress(OSError), tempfile.TemporaryFile(dir=folder) as file:
        file.write(values.data)
        file.flush()
        return np.asarray(np.memmap(file, values.dtype, mode="r+"))
    return values
