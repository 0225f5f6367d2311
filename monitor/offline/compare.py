"""Pairs the events of two models in logs, and refuses a pairing that is likely wrong."""

import numpy as np
from msgspec.structs import replace

from monitor.arrays import Ints
from monitor.engine.blocks import Range, range_of
from monitor.engine.matching import (
    AT_OTHER_TIMES,
    LEAST_SHARED,
    as_pairs,
    labels_agree,
    match,
    match_ids,
    notes_on_times,
)
from monitor.errors import InputError
from monitor.events.batch import Batch
from monitor.events.rejections import quote
from monitor.offline.model_log import ModelLog
from monitor.stats.comparison import Comparison
from monitor.stats.differences import compare_events
from monitor.units import NO_TIME

_ADVICE = (
    "To pair by a field, add --field id=NAME; if the models scored different events, --unpaired."
)
_FEWEST_SORTED = 20  # changes of score; fewer can run one way by chance
_STRETCHES, _A_STRETCH = 20, 3  # at most; and the events of the smaller side in one, at least


def compare_model_logs(
    a: ModelLog, b: ModelLog, unpaired: bool, by_position: bool, with_curves: bool = True
) -> Comparison:
    by_id = a.has_ids and b.has_ids and not by_position
    # The rows of two versions of a model are as a rule different requests.
    if unpaired or (a.version and b.version and not (by_id or by_position)):
        return _unpaired(a, b, with_curves)
    if by_id:
        rows_a, rows_b, repeats = match_ids(a.events.id, b.events.id)
    else:
        (rows_a, rows_b), repeats = _by_position(a, b, by_position), (0, 0)
    if by_id and len(rows_a) < LEAST_SHARED * min(len(a.events), len(b.events)):
        shared = f"only {len(rows_a):,} of their" if len(rows_a) else "no"
        comparison = _unpaired(a, b, with_curves)
        comparison["notes"].append(f"Taken for a split of traffic: the models share {shared} ids.")
        return comparison
    ours, theirs = (replace(e.events, id=None)[rows] for e, rows in ((a, rows_a), (b, rows_b)))
    agree = labels_agree(ours.label, theirs.label, a.classes, b.classes)
    _require_agreement("labels", ~agree, (a, rows_a), (b, rows_b), by_id)
    if ours.weight is not None and theirs.weight is not None:
        differ = ~np.isclose(ours.weight, theirs.weight, rtol=1e-5, atol=0)
        _require_agreement("weights", differ, (a, rows_a), (b, rows_b), by_id)
    notes = _notes(a, b, ours, by_id, repeats)
    ours, theirs = as_pairs(ours, theirs)
    comparison = compare_events(
        a.sample(ours, paired=True),
        b.sample(theirs, paired=True),
        paired=True,
        with_curves=with_curves,
    )
    comparison["left_out"] = {"a": len(a.events) - len(ours), "b": len(b.events) - len(theirs)}
    comparison["notes"] += notes
    return comparison


def _unpaired(a: ModelLog, b: ModelLog, with_curves: bool) -> Comparison:
    ours, theirs, notes = a.events, b.events, []
    if a.version and b.version and (both := _side_by_side(ours, theirs)):
        ours, theirs = both
        if count := len(a.events) + len(b.events) - len(ours) - len(theirs):
            notes.append(f"Only the time in which both ran counts: {count:,} events are left out.")
    comparison = compare_events(
        a.sample(ours, paired=False), b.sample(theirs, paired=False), False, with_curves=with_curves
    )
    times = _times(ours), _times(theirs)
    took_turns = a.version and b.version and all(times) and not _are_mingled(ours, theirs)
    comparison["notes"] += notes + ([AT_OTHER_TIMES] if took_turns else notes_on_times(*times))
    return comparison


def _side_by_side(a: Batch, b: Batch) -> tuple[Batch, Batch] | None:
    """The events of the time in which both ran, if one is a canary: that time holds most of its
    events. Otherwise one followed the other, and they share no more than a rollout."""
    if not ((ours := _times(a)) and (theirs := _times(b))):
        return None
    first, last = max(ours[0], theirs[0]), min(ours[1], theirs[1])
    inside = [own[(own.times() >= first) & (own.times() <= last)] for own in (a, b)]
    enough = min(len(a), len(b)) / 2
    is_canary = min(map(len, inside)) >= enough and _are_mingled(*inside)
    return (inside[0], inside[1]) if is_canary else None


def _are_mingled(a: Batch, b: Batch) -> bool:
    """Whether most stretches of their time hold both. After a rollback, one lies within the other's
    time and yet never ran beside it."""
    count = np.clip(min(len(a), len(b)) // _A_STRETCH, 1, _STRETCHES)
    edges = np.quantile(np.append(a.times(), b.times()), np.arange(1, count) / count)
    ours, theirs = (set(np.unique(edges.searchsorted(own.times())).tolist()) for own in (a, b))
    return 2 * len(ours & theirs) > len(ours | theirs)


def _times(events: Batch) -> Range | None:
    times = range_of(events.time, NO_TIME)
    return None if NO_TIME in times else times


def _by_position(a: ModelLog, b: ModelLog, insists: bool) -> tuple[Ints, Ints]:
    (numbers_a, count_a), (numbers_b, count_b) = a.row_numbers(), b.row_numbers()
    if not insists:
        how = " If the rows do correspond, one by one from the first, add --by-position."
        if count_a != count_b:
            raise InputError(
                f"{a.name} has {count_a:,} rows and {b.name} has {count_b:,}, and there are no "
                f"ids in both to pair them by.\n{_ADVICE}{how}"
            )
        if _is_sorted(a.events) and _is_sorted(b.events) and not _is_same(a.events, b.events):
            raise InputError(
                f"the rows of {a.name} and {b.name} are each sorted by score, so their order is "
                f"unlikely to pair them.\n{_ADVICE}{how}"
            )
    return match(numbers_a, numbers_b)


def _is_sorted(events: Batch) -> bool:
    """Within each label. Labels that agree then say nothing of whether the rows do."""
    if events.scores is None:
        return False
    order = events.label.argsort(kind="stable")
    same_label = np.diff(events.label.take(order)) == 0
    for column in np.atleast_2d(events.scores):
        steps = np.diff(column.take(order))[same_label]
        rises, falls = np.count_nonzero(steps > 0), np.count_nonzero(steps < 0)
        if not (rises and falls) and rises + falls >= _FEWEST_SORTED:
            return True
    return False


def _is_same(a: Batch, b: Batch) -> bool:
    if a.scores is None or b.scores is None:
        return False
    return np.array_equal(a.scores, b.scores, equal_nan=True)


def _require_agreement(
    what: str, differ: np.ndarray, a: tuple[ModelLog, Ints], b: tuple[ModelLog, Ints], by_id: bool
) -> None:
    if not (count := np.count_nonzero(differ)):
        return
    first = int(differ.argmax())

    def said(side: ModelLog, rows: Ints) -> str:
        row, events = int(rows[first]), side.events
        if what == "weights" and events.weight is not None:
            return f"{events.weight[row]:g} at {side.place(row)}"
        return f"{quote(side.classes.names[events.label[row]])} at {side.place(row)}"

    ids = a[0].events.id
    pair = (
        f"id {quote(ids[a[1][first]].decode())}"
        if by_id and ids is not None
        else "one pair of rows"
    )
    raise InputError(
        f"the {what} disagree in {count:,} of {len(differ):,} pairs, matched by "
        f"{'id' if by_id else 'position'}: {pair} has {said(*a)} and {said(*b)}.\n{_ADVICE}"
    )


def _notes(
    a: ModelLog, b: ModelLog, paired: Batch, by_id: bool, repeats: tuple[int, int]
) -> list[str]:
    notes = [f"Rows are paired by {'id' if by_id else 'position'}."]
    changes = np.count_nonzero(paired.label[1:] != paired.label[:-1])
    if not by_id and len(paired) > _FEWEST_SORTED and changes < len(a.classes.names):
        notes.append("They are sorted by label, so the labels cannot confirm that pairing.")
    for side, count in zip((a, b), repeats, strict=True):
        if count:
            notes.append(f"{count:,} rows of {side.name} repeat an id; they pair in turn.")
    if (a.events.weight is None) != (b.events.weight is None):
        weighted = b if a.events.weight is None else a
        notes.append(f"Only {weighted.name} has weights; they count for both.")
    return notes
