"""Two versions of a model that answer one request: each prediction gets the request's labels."""

from functools import reduce
from operator import add

import numpy as np
from msgspec.structs import replace

from monitor.arrays import Bools, Ints, run_starts, stable_order
from monitor.engine.join.links import Linked, Side, link
from monitor.events.batch import Batch, Labels
from monitor.events.categorical import Categorical
from monitor.settings.model import ONE_REQUEST


def link_versions(
    predictions: Side[Batch],
    versions: Categorical | None,
    labels: Side[Labels],
    in_scope: Bools | None,
    ids: int,
    wait: float,
) -> Linked:
    """As `link`, which would have the second version's prediction replace the first's."""
    if versions is None or not len(shared := _shared_ids(predictions, versions)):
        return link(predictions, labels, in_scope, ids, wait)
    groups = np.where(np.isin(predictions.ids, shared), versions.codes.astype(np.intp), -1)
    parts = []
    for group in np.unique(groups).tolist():
        rows = np.flatnonzero(groups == group)
        stored = int(rows.searchsorted(predictions.stored))
        own = Side(predictions.rows[rows], predictions.ids[rows], stored)
        parts.append(_among_all(link(own, labels, in_scope, ids, wait), rows))
    links, *of_rows, reused = zip(*parts, strict=True)
    repeats, repeated, replaced = map(np.concatenate, of_rows)
    return Linked(reduce(add, links), repeats, repeated, replaced, sum(reused))


def _among_all(own: Linked, rows: Ints) -> Linked:
    links = replace(own.links, prediction=rows[own.links.prediction])
    return Linked(links, rows[own.repeats], rows[own.repeated], rows[own.replaced], own.reused)


def _shared_ids(predictions: Side[Batch], versions: Categorical) -> Ints:
    ids = predictions.ids
    if len(versions.values) < 2 or not len(rows := np.flatnonzero(np.bincount(ids)[ids] > 1)):
        return ids[:0]
    times, codes = predictions.rows.times(), versions.codes
    rows = rows[stable_order(ids[rows])]
    starts = run_starts(ids[rows])
    (first, last), (lowest, highest) = (
        [end.reduceat(own[rows], starts) for end in (np.minimum, np.maximum)]
        for own in (times, codes)
    )
    return np.asarray(ids[rows[starts]][(lowest < highest) & (last <= first + ONE_REQUEST)])
