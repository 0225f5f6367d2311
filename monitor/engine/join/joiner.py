"""The join of a live engine: a round for each batch, with what the log holds of its ids."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import takewhile

import numpy as np

from monitor.arrays import Bools, Ints, order_by
from monitor.engine.join import records
from monitor.engine.join.arrivals import scoped, sort_out
from monitor.engine.join.counts import ANY_MODEL
from monitor.engine.join.pairing import FOR_EVER
from monitor.engine.join.rounds import Joined, Round
from monitor.events.batch import Batch, BinaryScore, Labels, R
from monitor.events.classes import ClassError, Classes
from monitor.settings import Settings
from monitor.store.join_log import JoinLog, Write
from monitor.store.join_pages import Columns, Owner, Records

_A_TURN, _EVICTED_A_TURN = 50_000, 2000  # records


class Joiner:
    def __init__(
        self, settings: Settings, classes: Mapping[str, Classes], log: JoinLog | None = None
    ) -> None:
        self.serial = 0  # of the last pair
        self.epochs = Counter[str]()  # a model's predictions of an earlier one are void
        self.log = log
        self.stalled: dict[str, str] = {}  # why a model's predictions cannot mature
        self._settings, self._classes = settings, classes
        self._longest_wait = max(own.join.live_wait for own in settings.every_model())

    def join(
        self,
        batches: Sequence[tuple[str, Batch]],
        labels: Sequence[tuple[str | None, Labels]],
        came_at: Callable[[Ints], Ints],
    ) -> Joined:
        """Rows take effect by position, for which `came_at` gives the clock."""

        def arrived(rows: R) -> R:
            assert rows.position is not None
            return rows.but(clock=came_at(rows.position))

        joined = Joined()
        events: dict[str, list[Batch]] = defaultdict(list)
        predictions: dict[str, list[Batch]] = defaultdict(list)
        new_labels = [arrived(scoped(own, scope)) for scope, own in labels]
        for model, batch in batches:
            own = sort_out(model, batch, self._classes[model], self._settings.of_model(model))
            if own.whole:
                events[model].append(own.whole)
            if own.predictions:
                predictions[model].append(arrived(own.predictions))
            new_labels += [arrived(own.labels)] if own.labels else []
            if own.unlabelled or own.unobservable:
                joined.unlabelled[model] += own.unlabelled
                joined.counts.unobservable[model] += own.unobservable
        if predictions or new_labels:
            self.log = self.log or JoinLog.temporary()
            new = [*new_labels, *(each for own in predictions.values() for each in own)]
            ids = np.concatenate([each.id for each in new if each.id is not None])
            self._play(self.log.find(ids), predictions, new_labels, joined)
        for model, batch in joined.batches:
            events[model].append(batch)
        joined.batches = [(model, _in_order(parts)) for model, parts in events.items()]
        return joined

    def advance(
        self, now: int, complete_until: Callable[[str], int | None], for_room: bool = False
    ) -> Joined | None:
        """One turn of what time brings: predictions mature, as far as their model's labels are
        complete, or the oldest rows leave. None if nothing is due."""
        if self.log is None:
            return None
        models = sorted(self.log.models)
        for model in filter(self._matures, models):
            until = (complete_until(model) or now) - self._settings.of_model(model).join.maturity
            if model not in self.stalled and (joined := self._mature(model, until)):
                return joined
        for model in models:
            oldest, before = self.log.oldest(model, 1), now - self._wait(model)
            if self._expired(oldest, before):
                return self._drop(self._expired(self.log.oldest(model, _A_TURN), before))
        return self._evict() if for_room else None

    def recount(self, model: str) -> int:
        """Has the model's pairs wait again, as if they had never counted. Returns how many."""
        count = 0
        while self.log and (writes := self.log.counted(model, _A_TURN)):
            for batch in self._predictions(self.log.take(writes))[model]:
                self.log.write(self._to_store(model, batch.but(serial=None)))
                count += len(batch)
        return count

    def _play(
        self,
        stored: list[Records],
        predictions: Mapping[str, list[Batch]],
        labels: list[Labels],
        joined: Joined,
        is_mature: Callable[[str, Batch], Bools] | None = None,
    ) -> None:
        assert self.log
        old = self._predictions(stored)
        old_labels = [records.restore_labels(own) for own in stored if own.owner.kind == "label"]
        parts = {model: (old[model], predictions.get(model, [])) for model in [*old, *predictions]}
        played = Round(parts, (old_labels, labels), self._settings, self._wait)
        to_write: list[tuple[Owner, Columns]] = []
        for model, pairing in played.pairings(self._classes, joined, is_mature):
            if events := pairing.events(self.serial + 1, in_order=True):
                joined.batches.append((model, events.but(clock=None)))
                self.serial += len(events)
            if len(pairing.repeats) and pairing.predictions.position is not None:
                joined.repeats[model] = pairing.predictions.position[pairing.repeats]
            to_write += self._to_store(model, pairing.to_keep(every=bool(is_mature)))
        self.log.write([*to_write, *records.store_labels(played.labels_to_keep(joined))])
        self._count_damage(joined)

    def _mature(self, model: str, until: int, for_room: bool = False) -> Joined | None:
        """In the order of their times, so no further than where the writes of this turn end."""
        assert self.log
        writes, following = self.log.earliest(
            model, until, _EVICTED_A_TURN if for_room else _A_TURN
        )
        if not writes:
            return None
        time, position = (following.time, following.position) if following else (until, FOR_EVER)
        assert time is not None and position is not None

        def is_due(_: str, batch: Batch) -> Bools:
            assert batch.position is not None
            times = batch.times()
            return np.asarray((times < time) | ((times == time) & (batch.position < position)))

        joined, taken = Joined(), self.log.take(writes)
        batches = self._predictions(taken)[model]
        try:
            if not for_room:
                self._play(taken, {}, [], joined, is_due)
                return joined
            lost = sum(int(np.count_nonzero(is_due(model, batch))) for batch in batches)
            joined.counts.waiting[model] -= lost
            joined.counts.expired[model] = joined.counts.evicted[ANY_MODEL] = lost
            batches = [batch[~is_due(model, batch)] for batch in batches]
        except ClassError as error:
            self.stalled[model], joined = str(error), Joined()
        self.log.write(each for batch in batches for each in self._to_store(model, batch))
        return joined

    def _evict(self) -> Joined | None:
        """Predictions that have yet to mature go last, and by cohort: those with a label were
        written later than the others, and would be all that is left."""
        assert self.log
        if not (writes := self.log.oldest(None, _EVICTED_A_TURN)):
            return None
        if (own := list(takewhile(lambda write: not self._is_immature(write), writes))) or (
            own := self.log.counted(writes[0].model, _EVICTED_A_TURN)
        ):
            joined = self._drop(own)
        else:
            return self._mature(writes[0].model, FOR_EVER, for_room=True)
        counts = joined.counts
        counts.evicted[ANY_MODEL] = counts.expired.total() + counts.expired_labels.total()
        return joined

    def _expired(self, writes: list[Write], before: float) -> list[Write]:
        return list(takewhile(lambda w: w.clock < before and not self._is_immature(w), writes))

    def _drop(self, writes: list[Write]) -> Joined:
        assert self.log
        counts = (joined := Joined()).counts
        for owner, rows, _ in self.log.take(writes):
            if owner.kind == "label":
                alone = int(np.count_nonzero(~rows["is_used"]))
                counts.waiting_labels[owner.model] -= alone
                counts.expired_labels[owner.model] += alone
            elif owner.kind == "waiting" and self._is_current(owner):
                counts.waiting[owner.model] -= len(rows)
                counts.expired[owner.model] += len(rows)
        self._count_damage(joined)
        return joined

    def _count_damage(self, joined: Joined) -> None:
        assert self.log
        for owner, count in self.log.damaged.items():
            joined.counts.damaged[owner.model] += count
            if owner.kind == "waiting" and self._is_current(owner):
                joined.counts.waiting[owner.model] -= count
        self.log.damaged.clear()

    def _predictions(self, stored: list[Records]) -> dict[str, list[Batch]]:
        batches = defaultdict(list)
        for own in stored:
            if own.owner.kind != "label" and self._is_current(own.owner):
                classes = self._classes[model := own.owner.model].now()
                total = float(self._settings.of_model(model).score_type == "probability")
                binary = None if classes.positive is None else BinaryScore(classes.positive, total)
                batches[model].append(
                    records.restore_predictions(
                        own, self._settings.segment_fields, len(classes.names), binary
                    )
                )
        return batches

    def _to_store(self, model: str, batch: Batch) -> Iterable[tuple[Owner, Columns]]:
        return records.store_predictions(
            model, self.epochs[model], batch, self._settings.segment_fields
        )

    def _is_current(self, owner: Owner) -> bool:
        return owner.epoch == self.epochs[owner.model] and owner.model in self._classes

    def _matures(self, model: str) -> bool:
        return model != ANY_MODEL and self._settings.of_model(model).join.has_default

    def _is_immature(self, write: Write) -> bool:
        return write.time is not None and self._matures(write.model)

    def _wait(self, model: str) -> float:
        is_any = model == ANY_MODEL
        return self._longest_wait if is_any else self._settings.of_model(model).join.live_wait


def _in_order(parts: list[Batch]) -> Batch:
    if len(parts) == 1:
        return parts[0]
    batch = Batch.concat(parts)
    assert batch.position is not None
    return batch[order_by(batch.position)]
