"""Which of a file's rows a sidecar has had before.

It remembers a count and a few digests for each file, and no rows. A record claims the first rows
of a file if their fingerprints add up to its digest. So a file is known again when it has grown,
has been renamed, compressed or appended to another, or has had its rejected lines mended.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from monitor.arrays import Array, Bools, Ints, is_among
from monitor.errors import InputError
from monitor.events.time_range import TimeRange
from monitor.offline.sending.backlog import Backlog, FileRows
from monitor.offline.sending.wire import SentRows
from monitor.units import MINUTE, format_time

_RUN = 16  # rows: so many that all differ do not recur by chance
_SAMPLES = 8  # runs, besides the first and the last
_WORD = 2**64
_ROUND_TIME = 15 * MINUTE  # a date is a multiple of this, in any zone
_ANYWAY = (
    "To replace the model's events, first run `evalmon forget`; to count every row all the same, "
    "add --again."
)


class Claim(NamedTuple):
    key: str
    record: SentRows
    stop: int  # it has the file's rows up to this one that no earlier claim has
    holes: tuple[int, ...] = ()  # but for those on these lines


class _Unclaimed(NamedTuple):
    prints: Array
    numbers: Ints  # of those rows, in the file


def owners(claims: Sequence[Claim], first: int, lines: Ints) -> Ints:
    """Which claim has each of the rows from the `first` on; `len(claims)` for none."""
    found, numbers = np.full(len(lines), len(claims), np.int32), np.arange(len(lines)) + first
    for place, claim in reversed(list(enumerate(claims))):
        found[(numbers < claim.stop) & ~np.isin(lines, claim.holes)] = place
    return found


class Matcher:
    """A record claims rows of one file only: two files with equal rows both count in a replay."""

    def __init__(self, backlog: Backlog, records: Mapping[str, SentRows]) -> None:
        self._backlog, self._free = backlog, dict(records)
        self._by_digest, self._by_start, self._by_sample, self._by_landmark = (
            _DigestIndex((number, key) for key, own in records.items() for number in numbers(own))
            for numbers in (
                lambda own: [own.digest],
                lambda own: [(own.digest - own.last) % _WORD] * (own.rows > _RUN),
                lambda own: own.samples,
                lambda own: own.landmarks,
            )
        )
        self._holes = defaultdict(set)
        self._by_stamp: dict[object, list[str]] = defaultdict(list)
        for key, own in records.items():
            self._holes[own.file, own.model].add(own.holes)
            self._by_stamp[own.file, own.stamp] += [key] * bool(own.stamp)

    def claims(self, part: FileRows) -> list[Claim]:
        claims: list[Claim] = []
        while self._free and sum(claim.record.rows for claim in claims) < part.rows:
            every = sorted({(), *self._holes[part.file, part.model]})
            if not (found := [c for holes in every for c in self._matches(part, claims, holes)]):
                break
            claims.append(
                max(found, key=lambda own: (own.record.rows, own.record.file == part.file))
            )
            del self._free[claims[-1].key]
        return claims

    def refuse_overlap(self, part: FileRows, claims: Sequence[Claim]) -> None:
        """Call it once every file has made its claims. Rows that are joined need no refusal."""
        if part.all_join:
            return
        for key in self._sharing_rows(part, claims):
            if (known := self._free.get(key)) and known.model == part.model:
                raise InputError(_overlap(part, known))
        # With other flags, the rows of a file that has not changed have other fingerprints.
        asked = TimeRange.of(self._backlog.settings)
        for known in filter(None, map(self._free.get, self._by_stamp[part.file, part.stamp])):
            is_apart = asked and known.span and not asked.overlaps(*known.span)
            if known.model == part.model and not is_apart:
                raise InputError(
                    f"{part.source} was sent with other flags or settings, so its rows would count "
                    f"twice. {_ANYWAY}"
                )

    def record(self, part: FileRows, claims: Sequence[Claim] = ()) -> SentRows | None:
        """Of the rows that are not claimed, if there are any."""
        rows = digest = order = last = 0
        for piece in self._unclaimed(part, claims):
            order = (order + _ordered(piece.prints, rows)) % _WORD
            digest = (digest + int(piece.prints.sum())) % _WORD
            rows, last = rows + len(piece.prints), int(piece.prints[-1])
        if not rows:
            return None
        order = (order - last * (2 * rows - 1)) % _WORD
        # Numbered rows with a label and a predicted class all differ, and yet may recur.
        is_varied = part.has_scores or part.span
        samples = _samples(self._unclaimed(part, claims)) if is_varied else ()
        digests = digest, order, last, samples, part.landmarks.prints()
        stamp = None if part.all_join else part.stamp
        return SentRows(part.file, part.model, rows, *digests, tuple(part.holes), part.span, stamp)

    def _sharing_rows(self, part: FileRows, claims: Sequence[Claim]) -> Iterator[str]:
        """The keys of records that have some of the rows which are not claimed."""
        for piece in self._unclaimed(part, claims):
            yield from (key for _, key in self._by_landmark.find(piece.prints))
        for _, sums in _runs(self._unclaimed(part, claims)):
            yield from (key for _, key in self._by_sample.find(sums))

    def _matches(
        self, part: FileRows, claims: Sequence[Claim], holes: tuple[int, ...]
    ) -> Iterator[Claim]:
        rows = digest = order = 0
        for prints, numbers in self._unclaimed(part, claims, holes):
            sums = prints.cumsum() + np.uint64(digest)
            # The last row may have been cut inside a number, as its file was being written.
            torn = [(at, key, True) for at, key in self._by_start.find(sums - prints)]
            for at, key, is_torn in [*((*own, False) for own in self._by_digest.find(sums)), *torn]:
                known = self._free.get(key)
                if known and (known.model, known.rows) == (part.model, rows + at + 1):
                    is_in_order = (order + _ordered(prints[:at], rows)) % _WORD == known.order
                    if _is_same(part, known, is_in_order, is_torn):
                        yield Claim(key, known, int(numbers[at]) + 1, holes)
            order, digest = order + _ordered(prints, rows), int(sums[-1])
            rows += len(prints)

    def _unclaimed(
        self, part: FileRows, claims: Sequence[Claim], holes: tuple[int, ...] = ()
    ) -> Iterator[_Unclaimed]:
        first = 0
        for prints, lines in self._backlog.fingerprints(part):
            is_free: Bools = (owners(claims, first, lines) == len(claims)) & ~np.isin(lines, holes)
            if len(rows := np.flatnonzero(is_free)):
                yield _Unclaimed(prints.take(rows), rows + first)
            first += len(lines)


def _is_same(part: FileRows, known: SentRows, is_in_order: bool, is_torn: bool) -> bool:
    """Equal digests are enough only for rows that would not recur by chance."""
    is_same_file = known.file == part.file
    if is_torn:
        return is_same_file and is_in_order and bool(known.samples)
    if known.samples:
        return is_in_order or known.progress is None
    # A few rows with only a date and classes recur from one shop's file to the next.
    is_dated = known.span and (part.has_scores or known.rows >= _RUN or known.span[1] % _ROUND_TIME)
    return is_in_order and bool(is_same_file or part.has_ids or is_dated)


class _DigestIndex:
    """From digests to the keys of records."""

    def __init__(self, pairs: Iterable[tuple[int, str]]) -> None:
        self._keys = defaultdict(list)
        for digest, key in pairs:
            self._keys[digest].append(key)
        self._sorted = np.sort(np.array(list(self._keys), np.uint64))

    def find(self, digests: Array) -> Iterator[tuple[int, str]]:
        for at in np.flatnonzero(is_among(digests, self._sorted)).tolist():
            yield from ((at, key) for key in self._keys[int(digests[at])])


def _ordered(prints: Array, before: int) -> int:
    """sum((2 i + 1) print[i]), for rows that come after so many."""
    return int(prints @ (2 * np.arange(before, before + len(prints), dtype=np.uint64) + 1))


def _runs(pieces: Iterable[_Unclaimed]) -> Iterator[tuple[Array, Array]]:
    """Every run of fingerprints, a row each, and their sums."""
    held = np.empty(0, np.uint64)
    for piece in pieces:
        if len(held := np.append(held[1 - _RUN :], piece.prints)) >= _RUN:
            sums = np.append(np.uint64(0), held.cumsum())
            yield sliding_window_view(held, _RUN), sums[_RUN:] - sums[:-_RUN]


def _samples(pieces: Iterable[_Unclaimed]) -> tuple[int, ...]:
    """The runs at both ends, and those with the lowest sums, which may lie anywhere."""
    found: list[int] = []
    for runs, sums in _runs(pieces):
        lowest = sums.argpartition(min(4 * _SAMPLES, len(sums) - 1))[: 4 * _SAMPLES]
        tried = np.array([0, *lowest, len(sums) - 1])
        ordered = np.sort(runs[tried])
        found += sums[tried[(ordered[:, 1:] != ordered[:, :-1]).all(axis=1)]].tolist()
    return tuple({*found[:1], *found[-1:], *sorted(set(found))[:_SAMPLES]})


def _overlap(part: FileRows, known: SentRows) -> str:
    earlier = "an earlier send of it" if known.file == part.file else known.file
    return (
        f"{part.source} has rows that came with {earlier}, but does not begin with just those, "
        f"so they would count twice. {' '.join(_for_the_rest(part, known))} {_ANYWAY}"
    )


def _for_the_rest(part: FileRows, known: SentRows) -> list[str]:
    if known.progress:
        return [f"First finish the interrupted send of {known.file}, as it was then."]
    advice = to_avoid(part.span, known.span) if part.span and known.span else []
    advice = advice or ["Put any new rows in a file of their own."]
    return advice + ["If labels were filled in, send it with --labels."] * part.has_ids


def to_avoid(span: tuple[int, int], known: tuple[int, int]) -> list[str]:
    """How to send the rows of a span of time but for those that are known."""
    advice = []
    if span[0] < known[0]:
        advice.append(f"For the rows before them, add --until {format_time(known[0])}.")
    if span[1] > known[1]:
        advice.append(f"For the rows after them, add --since {format_time(known[1] + 1)}.")
    return advice
