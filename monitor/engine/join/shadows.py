"""Two versions of a model that answer one request: each prediction gets the request's labels."""

from functools import reduce
from operator import add

import numpy as np
from msgspec.structs import replace

from monitor.arrays import Bools, Ints, order_by, run_starts
from monitor.engine.join.links import Linked, Side, agree, link
from monitor.events.batch import NO_CLASS, Batch, Labels
from monitor.events.categorical import Categorical
from monitor.settings.model import ONE_REQUEST

_ALONE = -1  # in place of a request, where no two versions share one under that id


def link_versions(
    predictions: Side[Batch],
    versions: Categorical | None,
    labels: Side[Labels],
    in_scope: Bools | None,
    ids: int,
    wait: float,
) -> Linked:
    """As `link`, which would have the second version's prediction replace the first's."""
    if versions is None or len(versions.values) < 2:
        return link(predictions, labels, in_scope, ids, wait)
    codes = versions.codes.astype(np.intp)
    requests, is_reused = _requests(predictions, codes)
    if (requests == _ALONE).all():
        return link(predictions, labels, in_scope, ids, wait)
    batch = _at_their_requests(predictions, requests, is_reused)
    groups, parts = np.where(requests == _ALONE, _ALONE, codes), []
    for group in np.unique(groups).tolist():
        is_own = groups == group
        rows = np.flatnonzero(is_own | _stand_ins(requests, is_own & is_reused, is_reused))
        stored = int(rows.searchsorted(predictions.stored))
        own = Side(batch[rows], predictions.ids[rows], stored, groups[rows])
        parts.append(_among_all(link(own, labels, in_scope, ids, wait), rows, is_own[rows]))
    links, *of_rows, reused = zip(*parts, strict=True)
    repeats, repeated, replaced = map(np.concatenate, of_rows)
    linked = Linked(reduce(add, links), repeats, repeated, replaced, sum(reused))
    return _without_old_labels(linked, predictions, labels.stored, requests)


def _requests(predictions: Side[Batch], codes: Ints) -> tuple[Ints, Bools]:
    """The number of each row's request, which rises with time under one id; and whether that id
    has been answered for longer than one request lasts."""
    ids, times = predictions.ids, predictions.rows.times()
    requests, is_reused = np.full(len(ids), _ALONE), np.zeros(len(ids), bool)
    rows = np.flatnonzero(np.bincount(ids)[ids] > 1)
    rows = rows[order_by(ids[rows], times[rows])]
    if not len(rows := rows[_is_mixed(ids[rows], codes[rows])]):
        return requests, is_reused
    is_first = np.diff(ids[rows], prepend=-1) != 0
    starts = np.flatnonzero(is_first)
    stops = np.append(starts[1:], len(rows))
    is_long = (times[rows[stops - 1]] > times[rows[starts]] + ONE_REQUEST).repeat(stops - starts)
    is_first[is_long] = _begin_requests(predictions, codes, rows[is_long])
    numbers = is_first.cumsum()
    is_shared = np.isin(ids[rows], ids[rows[_is_mixed(numbers, codes[rows])]])
    requests[rows[is_shared]], is_reused[rows] = numbers[is_shared], is_long & is_shared
    return requests, is_reused


def _is_mixed(keys: Ints, codes: Ints) -> Bools:
    """For each of the sorted `keys`, whether several versions have it."""
    if not len(keys):
        return np.zeros(0, bool)
    starts = run_starts(keys)
    is_mixed = np.minimum.reduceat(codes, starts) < np.maximum.reduceat(codes, starts)
    return np.asarray(is_mixed.repeat(np.diff(starts, append=len(keys))))


def _begin_requests(predictions: Side[Batch], codes: Ints, rows: Ints) -> list[bool]:
    """`rows` are by id and time. A request ends after its hour, or when one of its versions gives
    another answer. The same answer again belongs to it, however late."""
    by_version, is_same = order_by(predictions.ids[rows], codes[rows]), np.zeros(len(rows), bool)
    is_same[by_version[1:]] = agree(predictions.rows, rows[by_version[:-1]], rows[by_version[1:]])
    columns = predictions.ids[rows], codes[rows], predictions.rows.times()[rows], is_same
    begins, current, end, answered = [], -1, 0, set[int]()
    for id, code, time, same in zip(*(column.tolist() for column in columns), strict=True):
        begins.append(id != current or (not same if code in answered else time > end))
        if begins[-1]:
            current, end, answered = id, time + ONE_REQUEST, set()
        answered.add(code)
    return begins


def _at_their_requests(predictions: Side[Batch], requests: Ints, is_reused: Bools) -> Batch:
    """New answers take the place of their request's first. Else a label that came between two of
    them would correct the request before."""
    batch, stored = predictions.rows, predictions.stored
    if not len(rows := stored + np.flatnonzero(is_reused[stored:])):
        return batch
    assert batch.position is not None
    clock, position = batch.moments().copy(), batch.position.copy()
    rows = rows[order_by(requests[rows], clock[rows], position[rows])]
    starts = run_starts(requests[rows])
    firsts = rows[starts].repeat(np.diff(starts, append=len(rows)))
    clock[rows], position[rows] = clock[firsts], position[firsts]
    return batch.but(clock=clock, position=position)


def _stand_ins(requests: Ints, is_own: Bools, is_reused: Bools) -> Bools:
    """The rows of the requests next to a version's, which it has not answered. They keep their
    labels from it."""
    own = requests[is_own]
    return is_reused & np.isin(requests, np.setdiff1d(np.union1d(own - 1, own + 1), own))


def _among_all(own: Linked, rows: Ints, is_own: Bools) -> Linked:
    """Without the stand-ins."""
    links, repeats, replaced = (
        own.links[is_own[own.links.prediction]],
        is_own[own.repeats],
        own.replaced[is_own[own.replaced]],
    )
    return Linked(
        replace(links, prediction=rows[links.prediction]),
        *(rows[own.repeats[repeats]], rows[own.repeated[repeats]], rows[replaced]),
        min(own.reused, len(replaced)),
    )


def _without_old_labels(
    linked: Linked, predictions: Side[Batch], stored_labels: int, requests: Ints
) -> Linked:
    """Where the first answer still waits, a stored label is that of an earlier request."""
    links, stored = linked.links, predictions.stored
    waiting = requests[:stored][predictions.rows.label[:stored] == NO_CLASS]
    is_old = (links.label < stored_labels) & (links.prediction >= stored)
    is_old[is_old] = np.isin(requests[links.prediction[is_old]], waiting[waiting != _ALONE])
    return linked._replace(links=links[~is_old])
