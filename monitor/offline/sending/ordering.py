"""The order of sending, in which a sidecar forms its pairs when a replay would."""

from collections.abc import Iterable, Iterator

import numpy as np

from monitor.arrays import Bools, Ints, highest_so_far, order_by
from monitor.ids import numbered
from monitor.offline.external_sort import ExternalSort
from monitor.offline.partitions import Partitions
from monitor.offline.sending.rows import Outgoing
from monitor.units import NO_TIME


def is_movable(rows: Outgoing) -> Bools:
    """Whether other rows of its id may decide a row's place."""
    return np.asarray(rows.is_label | (rows.joins & (rows.times() == NO_TIME)))


def in_order(pieces: Iterable[Outgoing], matures: Bools | None) -> Iterator[Outgoing]:
    """By time, and then as they were read. With `matures`, which tells for each lane whether its
    model has a default label, the rows of each id are first brought together."""
    ordered, by_id = ExternalSort[None, Outgoing](), Partitions[None]()
    for rows in pieces:
        if matures is not None and rows.joins.any():
            by_id.add(None, rows[rows.joins])
            rows = rows[~rows.joins]
        if rows:
            ordered.add(None, rows)
    for load in by_id.parts():
        for own in load().values():
            assert matures is not None
            ordered.add(None, _placed(Outgoing.concat(own), matures))  # type: ignore[arg-type]
    for each in ordered.rounds():
        yield from each.values()


def _placed(rows: Outgoing, matures: Bools) -> Outgoing:
    """These are all the rows of their ids. See docs/late-labels.md for a replay's rules."""
    assert rows.id is not None and rows.position is not None
    ids = numbered(rows.id)
    order = order_by(ids, rows.position)
    ids, time, position = (column.take(order) for column in (ids, rows.times(), rows.position))
    is_label = rows.is_label.take(order)

    def earliest(chosen: Bools) -> Ints:
        """Of the chosen rows of each row's id, or -1."""
        own, first = np.flatnonzero(chosen), np.full(len(ids), -1)
        own = own.take(order_by(time[own], position[own]))[::-1]
        first[ids[own]] = own
        return first.take(ids)

    # A prediction without a time takes its label's.
    if (is_untimed := ~is_label & (time == NO_TIME)).any():
        label = earliest(is_label & (time != NO_TIME))
        time = np.where(is_untimed & (label >= 0), time[label], time)

    # A label without one follows all of its id that was read before it, or else its prediction.
    before, prediction = highest_so_far(ids, time, position), earliest(~is_label)
    is_ahead = (prediction >= 0) & (
        (time[prediction] != NO_TIME) | (position[prediction] > position)
    )
    anchor = np.where((time[before] == NO_TIME) & is_ahead, prediction, before)
    is_moved = is_label & (time == NO_TIME)
    clock = np.where(is_moved, time[anchor], time)
    position = np.where(is_moved, position[anchor] | 1, position)
    placed = order_by(ids, clock, position)
    order, ids, time, clock, position = (
        c.take(placed) for c in (order, ids, time, clock, position)
    )
    is_label = is_label.take(placed)

    # An old prediction matures as soon as it comes. Its labels come with it, lest the alerts take
    # the default for the truth meanwhile.
    if matures.any():
        last = np.maximum.accumulate(np.where(is_label, 0, np.arange(len(ids))))
        is_moved = is_label & ~is_label[last] & (ids[last] == ids) & matures[rows.lane[order[last]]]
        clock = np.where(is_moved, clock[last], clock)
        position = np.where(is_moved, position[last] | 1, position)
    return rows[order].but(time=time, clock=clock, position=position)
