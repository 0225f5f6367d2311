"""Which labels belong to which of one model's predictions."""

from typing import Generic, NamedTuple, TypeVar

import numpy as np
from msgspec import Struct
from msgspec.structs import astuple

from monitor.arrays import Array, Bools, Ints, highest_so_far, order_by, ranges
from monitor.events.batch import Batch, Labels, Rows
from monitor.stats.sparse import SparseScores
from monitor.units import NO_TIME

R = TypeVar("R", bound=Rows, covariant=True)
_NO_ROWS = np.empty(0, np.int64)


class Side(Struct, Generic[R], frozen=True):
    rows: R
    ids: Ints  # a number for each row's id, the same on all sides
    stored: int = 0  # so many of the first rows are from earlier rounds
    kinds: Ints | None = None  # a prediction repeats only one of its own kind


class Links(Struct, frozen=True):
    """A row for each label of each prediction. A prediction's are together, in order."""

    prediction: Ints
    label: Ints
    clock: Ints  # when the label came
    position: Ints
    time: Ints

    def __len__(self) -> int:
        return len(self.label)

    def __getitem__(self, rows: Array) -> "Links":
        if rows.dtype == bool and rows.all():
            return self
        return Links(*(column[rows] for column in astuple(self)))

    def __add__(self, more: "Links") -> "Links":
        columns = zip(astuple(self), astuple(more), strict=True)
        return Links(*map(np.concatenate, columns))


class Linked(NamedTuple):
    links: Links
    repeats: Ints = _NO_ROWS  # predictions that only say again what an earlier one said
    repeated: Ints = _NO_ROWS  # those earlier ones
    replaced: Ints = _NO_ROWS  # predictions whose id a later one has taken over
    reused: int = 0  # how many of those were still kept


def link(
    predictions: Side[Batch], labels: Side[Labels], in_scope: Bools | None, ids: int, wait: float
) -> Linked:
    """`ids` is above every id's number. A row is kept for `wait` after the last under its id."""
    rows, row_of = np.arange(len(predictions.ids)), np.full(ids, -1)
    row_of[predictions.ids] = rows
    stands_for, partners = row_of.take(predictions.ids), row_of.take(labels.ids)
    own = np.flatnonzero(partners >= 0 if in_scope is None else in_scope & (partners >= 0))
    partners = partners.take(own)
    label_of = np.full(len(rows), -1)
    label_of[partners] = own
    paired = np.flatnonzero(label_of >= 0)
    if len(paired) == len(own) and (stands_for == rows).all():
        # In the predictions' order, in which all that follows reads them.
        return Linked(_one_each(predictions, labels, paired, label_of.take(paired), wait))
    is_crowded = np.bincount(partners, minlength=len(rows)) > 1
    is_crowded[stands_for[stands_for != rows]] = True
    crowded = is_crowded.take(partners)
    plain = _one_each(predictions, labels, partners[~crowded], own[~crowded], wait)
    rest = _in_sequence(predictions, labels, rows[is_crowded[stands_for]], own[crowded], wait)
    return rest._replace(links=plain + rest.links)


def _one_each(
    predictions: Side[Batch], labels: Side[Labels], partners: Ints, own: Ints, wait: float
) -> Links:
    """What `_in_sequence` gives for the usual ids, which have one prediction and one label."""
    links = Links(partners, own, *(column[own] for column in _when(labels.rows)))
    if wait == np.inf and not labels.stored:
        return links
    clock = predictions.rows.moments()[partners]
    is_new = (partners >= predictions.stored) | (own >= labels.stored)
    earlier, later = np.minimum(clock, links.clock), np.maximum(clock, links.clock)
    return links[is_new & ~_is_forgotten(earlier, later, wait)]


def _in_sequence(
    predictions: Side[Batch], labels: Side[Labels], predicted: Ints, labelled: Ints, wait: float
) -> Linked:
    """Goes through each id's rows in the order in which they came.

    A prediction starts a pair, unless it repeats the one before it. A label belongs to the last
    pair that has started, or else to the next.
    """
    row = np.concatenate([predicted, labelled])
    is_label = np.arange(len(row)) >= len(predicted)
    is_new = row >= np.where(is_label, labels.stored, predictions.stored)
    ids = np.concatenate([predictions.ids[predicted], labels.ids[labelled]])
    clock, position, time = (
        np.concatenate([ours[predicted], theirs[labelled]])
        for ours, theirs in zip(_when(predictions.rows), _when(labels.rows), strict=True)
    )
    order = order_by(ids, position)
    if (untimed := is_label & (clock == NO_TIME)).any():
        position, order = _after_own_labels(ids, position, order, is_label, untimed)
        # It comes right after all that was read before it, as it would have live.
        before = np.empty_like(order)
        before[order] = order[highest_so_far(ids[order], clock[order], position[order])]
        before = np.where(untimed, before, np.arange(len(row)))
        clock, position = clock[before], position[before]
        time = np.where(is_label[before], time[before], time)
    order = order[order_by(ids[order], is_new[order].view(np.uint8), clock[order])]
    row, ids, clock, position, time = (each[order] for each in (row, ids, clock, position, time))
    is_label, is_new = is_label[order], is_new[order]

    is_afresh = (ids[1:] != ids[:-1]) | _is_forgotten(clock[:-1], clock[1:], wait)
    session = np.append(0, is_afresh.cumsum())
    places = np.flatnonzero(~is_label)
    repeats = session[places[1:]] == session[places[:-1]]
    if predictions.kinds is not None:
        repeats &= np.diff(predictions.kinds[row[places]]) == 0
    repeats[repeats] = agree(predictions.rows, row[places[:-1][repeats]], row[places[1:][repeats]])
    starts = places[np.append(True, ~repeats)]
    last = starts.searchsorted(np.arange(len(row)), "right") - 1
    has_started = (last >= 0) & (session[starts[last]] == session)
    owner = starts.take(last + ~has_started, mode="clip")
    belongs = is_label & (session[owner] == session) & (is_new | is_new[owner])
    # A stored label is on its own: no later row has kept it.
    belongs &= is_new | ~_is_forgotten(clock, clock[owner], wait)
    again = places[1:][repeats]
    return Linked(
        Links(row[owner], row, clock, position, time)[belongs],
        row[again],
        row[owner[again]],
        row[starts[:-1][ids[starts[1:]] == ids[starts[:-1]]]],
        int(np.count_nonzero(session[starts[1:]] == session[starts[:-1]])),
    )


def _after_own_labels(
    ids: Ints, position: Ints, order: Ints, is_label: Bools, untimed: Bools
) -> tuple[Ints, Ints]:
    """Files of labels are read first, yet correct the label in a prediction's own row."""
    own = order[1:][is_label[order[1:]] & (np.diff(position[order]) == 0)][::-1]
    first_own = np.full(ids.max() + 1, -1)
    first_own[ids[own]] = position[own]
    is_moved = untimed & (position < first_own[ids])
    position = np.where(is_moved, first_own[ids], position)
    return position, order[order_by(ids[order], position[order], is_moved[order].view(np.uint8))]


def _when(rows: Rows) -> tuple[Ints, Ints, Ints]:
    assert rows.position is not None
    return rows.moments(), rows.position, rows.times()


def _is_forgotten(earlier: Ints, later: Ints, wait: float) -> Bools:
    return np.asarray((earlier != NO_TIME) & (later - earlier > wait))


def agree(batch: Batch, ours: Ints, theirs: Ints) -> Bools:
    """In their scores, or where they have none, in the predicted class."""
    same_class = batch.predicted[ours] == batch.predicted[theirs]
    if isinstance(scores := batch.scores, SparseScores):
        same = same_class & (scores.lengths[ours] == scores.lengths[theirs])
        lengths = scores.lengths[ours] * same
        a, b = (ranges(scores.starts[rows], lengths) for rows in (ours, theirs))
        differ = (scores.codes[a] != scores.codes[b]) | (scores.values[a] != scores.values[b])
        same[np.arange(len(ours)).repeat(lengths)[differ]] = False
        return np.asarray(same)
    if scores is None:
        return np.asarray(same_class)
    first, second = (np.atleast_2d(scores)[:, rows] for rows in (ours, theirs))
    unscored = np.isnan(first) & np.isnan(second)
    return np.asarray(
        ((first == second) | unscored).all(axis=0) & (same_class | ~unscored.all(axis=0))
    )
