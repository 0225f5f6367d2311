"""One round of the join: all that is known of some ids, and what comes of it.

A replay has each id in one round. A live engine has one for each batch, with what it has stored.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from msgspec import Struct, field

from monitor.arrays import Bools, Ints, highest_so_far, order_by
from monitor.engine.join.counts import ANY_MODEL, JoinCounts
from monitor.engine.join.label_codes import LabelCodes, may_change
from monitor.engine.join.links import Linked, Side
from monitor.engine.join.pairing import Maturing, Pairing
from monitor.engine.join.shadows import link_versions
from monitor.events.batch import Batch, Labels, R, versions_of
from monitor.events.categorical import Categorical
from monitor.events.classes import ClassError, Classes
from monitor.events.rejections import EXPLAINED, quote
from monitor.ids import concatenated, ids_of, is_given, numbered, quickly_hashed
from monitor.settings import Settings

_NO_LABELS = Labels(
    label=Categorical.constant(None, 0),
    scope=Categorical.constant(ANY_MODEL, 0),
    id=ids_of([]),
    position=np.empty(0, np.int64),
)

Parts = tuple[Sequence[R], Sequence[R]]  # those from the store, and the new ones


class Refusal(NamedTuple):
    """Labels that name a class which a model cannot have."""

    model: str
    reason: str
    positions: Ints  # ascending
    messages: list[str]  # for the first of them
    are_lost: bool  # else they came earlier, or another model could use them


class Joined(Struct):
    batches: list[tuple[str, Batch]] = field(default_factory=list)  # one a model
    counts: JoinCounts = field(default_factory=JoinCounts)
    unlabelled: Counter[str] = field(default_factory=Counter)  # and with no id to wait by
    refused: list[Refusal] = field(default_factory=list)
    ignored: Ints | None = None  # the positions of labels that were dated too early to count
    repeats: dict[str, Ints] = field(default_factory=dict)  # positions of repeated predictions

    def without_repeats(self, batches: Sequence[tuple[str, Batch]]) -> list[tuple[str, Batch]]:
        """Of the batches that were joined."""
        return [
            (model, own[~np.isin(own.position, self.repeats[model])])  # type: ignore[arg-type]
            if model in self.repeats
            else (model, own)
            for model, own in batches
        ]


class Round:
    """Making one changes nothing, so threads can make several at once."""

    def __init__(
        self,
        predictions: Mapping[str, Parts[Batch]],
        labels: Parts[Labels],
        settings: Settings,
        wait: Callable[[str], float],
        keeps_ids: bool = True,
    ) -> None:
        self._settings, self._wait = settings, wait
        sides: list[list[Any]] = [[*old, *new] for old, new in predictions.values()]
        sides.append([_NO_LABELS, *labels[0], *labels[1]])
        ids = concatenated([part.id for side in sides for part in side])
        cuts = np.cumsum([sum(map(len, side)) for side in sides[:-1]], dtype=int)
        *batches, every = (
            type(side[0]).concat([part.but(id=None) for part in side]).but(id=own)
            for side, own in zip(sides, np.split(ids, cuts), strict=True)
        )
        numbers = numbered(ids, hashes := quickly_hashed(ids))
        blank = np.flatnonzero(hashes == 0)
        blank = blank[~is_given(ids[blank])]
        numbers[blank] = blank  # each is on its own
        *of_models, of_labels = np.split(numbers, cuts)
        self._labels: Side[Labels] = Side(every, of_labels, sum(map(len, labels[0])))
        self._models: dict[str, tuple[Side[Batch], Linked]] = {}
        for model, batch, own in zip(predictions, batches, of_models, strict=True):
            stored = sum(map(len, predictions[model][0]))
            side = Side(batch if keeps_ids else batch.but(id=None), own, stored)
            versions, in_scope = (
                versions_of(batch.segments, settings.segment_fields),
                self._in_scope(model),
            )
            linked = link_versions(side, versions, self._labels, in_scope, len(ids), wait(model))
            self._models[model] = side, linked
        # By label: whether it met a prediction, paired with one, and so on.
        self._met, self._used, self._news, self._ignored, self._held = np.zeros(
            (5, len(every)), bool
        )

    def pairings(
        self,
        classes: Mapping[str, Classes],
        joined: Joined,
        is_mature: Callable[[str, Batch], Bools] | None = None,
    ) -> Iterator[tuple[str, Pairing]]:
        """Counts in `joined`. Raises ClassError if a default label is needed, and is no class."""
        labels, refused = self._labels.rows, []
        for model, (side, linked) in self._models.items():
            settings, rows = self._settings.of_model(model), linked.links.label
            mature = None
            if is_mature and settings.join.has_default:
                (chosen := is_mature(model, side.rows))[linked.repeats] = False
                mature = np.flatnonzero(chosen)
            due = 0 if mature is None else len(mature)
            codes = LabelCodes(labels.label[rows], due, classes[model], settings)
            maturing = None if mature is None else Maturing(mature, codes.default() if due else 0)
            pairing = Pairing(side, linked, codes.codes(), labels.weight, settings.join, maturing)
            pairing.count(model, joined.counts)
            self._met[rows] = self._used[pairing.used] = True
            self._news[pairing.news] = self._ignored[pairing.ignored] = True
            for error, own in codes.refused():
                refused.append((model, error, rows[own]))
                self._held[rows[own]] |= may_change(classes[model])
            yield model, pairing
        for each in refused:
            joined.refused += self._refusals(*each)

    def labels_to_keep(self, joined: Joined, only_waiting: bool = False) -> Labels:
        """One for each id and scope that has news, in order. Counts in `joined`.

        Call it after `pairings`.
        """
        labels, ids, stored = self._labels.rows, self._labels.ids, self._labels.stored
        assert labels.scope is not None and labels.position is not None
        is_new = np.arange(len(labels)) >= stored
        was_used = np.zeros(len(labels), bool) if labels.is_used is None else labels.is_used
        is_used = was_used | self._used | self._held
        is_repeat, is_ignored = (
            self._used & ~self._news & ~self._ignored,
            self._ignored & ~self._news,
        )
        rows = np.flatnonzero(~is_new | (~self._met if only_waiting else is_used | ~self._met))
        keys = ids[rows] * len(labels.scope.values) + labels.scope.codes[rows]
        clock, time = labels.moments(), labels.times()
        order = order_by(keys, is_new[rows].view(np.uint8), clock[rows], labels.position[rows])
        rows, keys = rows[order], keys[order]
        follows, stands = np.flatnonzero(keys[1:] == keys[:-1]) + 1, rows
        if len(follows):
            earlier, later = rows[follows - 1], rows[follows]
            waits = labels.scope[earlier].apply(self._wait, float)
            is_forgotten = (earlier < stored) & (clock[later] - clock[earlier] > waits)
            self._count(joined.counts.expired_labels, earlier[is_forgotten & ~is_used[earlier]])
            is_afresh = np.ones(len(rows), bool)
            is_afresh[follows[~is_forgotten]] = False
            stands = rows[highest_so_far(is_afresh.cumsum(), time[rows])]
            names, waits_too = labels.label.codes, ~self._met[later] & ~is_forgotten
            is_same = names[later] == names[stands[follows - 1]]
            is_repeat[later[waits_too & is_same]] = True
            is_ignored[later[waits_too & ~is_same & (stands[follows] != later)]] = True
        last = np.append(keys[1:] != keys[:-1], True)[: len(rows)]
        last &= is_new[rows] | (is_used != was_used)[rows]
        changed = np.isin(keys, keys[last]) if len(follows) else last
        self._count(joined.counts.waiting_labels, rows[changed & (~is_new & ~was_used)[rows]], -1)
        self._count(joined.counts.waiting_labels, rows[last][~is_used[rows[last]]])
        self._count(joined.counts.repeated, np.flatnonzero(is_repeat & is_new))
        self._count(joined.counts.ignored, ignored := np.flatnonzero(is_ignored & is_new))
        joined.ignored = labels.position[ignored] if len(ignored) else None
        order = np.flatnonzero(last)[order_by(labels.position[rows[last]])]
        return labels[stands[order]].but(clock=clock[rows[order]], is_used=is_used[rows[order]])

    def _in_scope(self, model: str) -> Bools | None:
        scope = self._labels.rows.scope
        assert scope is not None
        applies = {model, ANY_MODEL}
        return None if applies.issuperset(scope.values) else scope.apply(applies.__contains__, bool)

    def _count(self, counts: dict[str, int], rows: Ints, sign: int = 1) -> None:
        assert self._labels.rows.scope is not None
        for scope, count in self._labels.rows.scope[rows].counts().items() if len(rows) else ():
            counts[scope] += sign * count

    def _refusals(self, model: str, error: ClassError, rows: Ints) -> Iterator[Refusal]:
        labels = self._labels.rows
        assert labels.position is not None and labels.id is not None
        rows = rows[labels.position[rows].argsort()]
        is_lost = (rows >= self._labels.stored) & ~self._used[rows] & ~self._news[rows]
        self._news[rows[is_lost]] = True  # so that a second model does not reject them again
        for own, are_lost in ((rows[is_lost], True), (rows[~is_lost], False)):
            ids = labels.id[own[:EXPLAINED]].tolist()
            messages = [f"the label of id {quote(id.decode())}: {error}" for id in ids]
            if messages:
                yield Refusal(model, error.reason, labels.position[own], messages, are_lost)
