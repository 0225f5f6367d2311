"""Refuses events from a time of which the sidecar has some already.

It keeps no rows, so only their times can tell of those that it has had in another way.
"""

from collections.abc import Collection, Iterator, Sequence

import numpy as np

from monitor.arrays import Bools, Ints
from monitor.engine.blocks import Range, range_of
from monitor.errors import InputError
from monitor.offline.sending.backlog import Backlog, FileRows
from monitor.offline.sending.matching import Claim, owners, to_avoid
from monitor.offline.sending.wire import HeldTimes, SentRows
from monitor.units import MINUTE, NO_TIME, format_time

# By how much one file may reach into the next. The digests of their ends tell if rows repeat there.
_ROTATION = MINUTE


def refuse_held(
    backlog: Backlog,
    claimed: Sequence[tuple[FileRows, list[Claim]]],
    held: HeldTimes,
    records: Collection[SentRows],
) -> None:
    """`claimed` are one model's parts. What earlier sends have brought of these is no objection."""
    first, last, events = (np.array(own, np.int64) for own in (held.first, held.last, held.events))
    last = np.maximum.accumulate(last)

    def runs(span: Range) -> slice:
        return slice(last.searchsorted(span[0]), first.searchsorted(span[1], "right"))

    suspects = []
    for part, claims in claimed:
        is_new = sum(claim.record.rows for claim in claims) < part.rows
        if is_new and part.span and events[runs(part.span)].any():
            ranges = [
                range_of(times[~is_sent], NO_TIME)
                for times, is_sent in _times(backlog, part, claims)
            ]
            if ends := [time for both in ranges for time in both if time != NO_TIME]:
                suspects.append((part, (min(ends), max(ends))))
    if not suspects:
        return
    own = [
        times[is_sent] for each in claimed if each[1] for times, is_sent in _times(backlog, *each)
    ]
    sent = np.sort(np.concatenate([np.empty(0, np.int64), *own]))
    for part, span in suspects:
        start, end = _without_neighbours(span, [own for own in records if own.model == part.model])
        if start > end or not (count := int(events[rows := runs((start, end))].sum())):
            continue
        among = int(first[rows][0]), int(last[rows][-1])
        if count > sent.searchsorted(among[1], "right") - sent.searchsorted(among[0]):
            raise InputError(_refusal(part, span, among))


def _times(backlog: Backlog, part: FileRows, claims: list[Claim]) -> Iterator[tuple[Ints, Bools]]:
    """Of the rows that the join would not know again, and which of them were sent before."""
    before = 0
    for number in range(len(part.pieces)):
        rows = backlog.piece(part, number)
        is_sent = owners(claims, before, rows.line) < len(claims)
        before += len(rows)
        counts = (rows.times() != NO_TIME) & ~rows.is_label & (is_sent | ~rows.joins)
        yield rows.times()[counts], is_sent[counts]


def _without_neighbours(span: Range, records: Sequence[SentRows]) -> Range:
    spans = [own.span for own in records if own.span]
    start, end = span
    ending = (last + 1 for _, last in spans if start <= last <= min(start + _ROTATION, end))
    beginning = (first - 1 for first, _ in spans if max(end - _ROTATION, start) <= first <= end)
    return max(ending, default=start), min(beginning, default=end)


def _refusal(part: FileRows, span: Range, among: Range) -> str:
    return " ".join(
        [
            f"{part.source} has events of a time from which the sidecar has some already,",
            f"{format_time(among[0])} to {format_time(among[1])}. If they are the same, they",
            "would count twice, so nothing was sent.",
            *to_avoid(span, among),
            "If they are other events, as of another replica, add --other-events.",
        ]
    )
