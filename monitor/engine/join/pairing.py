"""The events that one model's predictions make with the labels that belong to them."""

import numpy as np
from msgspec import Struct

from monitor.arrays import Bools, Floats, Ints, highest_so_far, order_by, stable_order
from monitor.engine.join.counts import JoinCounts
from monitor.engine.join.links import Linked, Links, Side
from monitor.events.batch import NO_CLASS, NO_SERIAL, Batch
from monitor.settings.joining import Join
from monitor.units import NO_TIME

# In place of a label's row, in the link that makes a prediction count when it matures.
_DEFAULT, _KNOWN_EARLY = -1, -2
FOR_EVER = np.iinfo(np.int64).max  # as a time or a position


class Maturing(Struct, frozen=True):
    """The predictions that reach the age of `default_after`, and the class of the unlabelled."""

    rows: Ints
    default: int


class Pairing:
    """`codes` has the class of each link's label, and `weights` the weight of each label."""

    def __init__(
        self,
        side: Side[Batch],
        linked: Linked,
        codes: Ints,
        weights: Floats | None,
        join: Join,
        maturing: Maturing | None,
    ) -> None:
        self._side, self._linked, self._join = side, linked, join
        self.predictions = before = side.rows
        self.repeats = linked.repeats
        self._serial = np.full(len(before), NO_SERIAL) if before.serial is None else before.serial
        self._was_counted = self._serial != NO_SERIAL
        links, codes = linked.links[codes != NO_CLASS], codes[codes != NO_CLASS]
        self.used = links.label
        self._links, self._codes = self._without_outdated(links, codes)
        self._find_news()
        self._steps, self._step_codes = self._in_effect(maturing)
        self._weight = self._weights(weights, maturing)
        self._find_changes()

    def events(self, first_serial: int, in_order: bool) -> Batch:
        """Pairs and their corrections. Serials rise with the events if those are `in_order`."""
        steps, codes, retracts = self._changes
        if in_order:
            order = order_by(steps.clock, steps.position)
            steps, codes, retracts = steps[order], codes[order], retracts[order]
        first = steps.prediction[retracts == NO_CLASS]
        self._serial = self._serial.copy()
        self._serial[first] = np.arange(first_serial, first_serial + len(first))
        bare = self.predictions.but(label=None, label_time=None, paired_at=None, clock=None)
        time = None if self._paired_at.max(initial=NO_TIME) == NO_TIME else self._paired_at
        return bare.but(time=time, weight=self._weight, serial=self._serial, position=None)[
            steps.prediction
        ].but(
            label=codes,
            retracts=retracts if len(first) < len(steps) else None,
            clock=steps.clock,
            position=steps.position,
        )

    def count(self, model: str, counts: JoinCounts) -> None:
        steps, codes, retracts = self._changes
        first, linked, before = retracts == NO_CLASS, self._linked, self.predictions
        paired = steps.prediction[first]
        new = before.predicted[self._side.stored :]
        lost = 0 if self._join.has_default else self._uncounted(linked.replaced, paired)
        counts.waiting[model] += len(new) - len(linked.repeats) - len(paired) - lost
        counts.expired[model] += lost
        counts.repeated[model] += len(linked.repeats)
        counts.reused[model] += linked.reused
        counts.corrected[model] += len(steps) - len(paired)
        counts.reported[model] += self._reported
        counts.defaulted[model] += self._defaulted
        counts.observe_delays(model, self._delays)
        if not self._join.has_default:
            counts.observe_classes(model, new, before.predicted[paired], codes[first])

    def last_label(self) -> int:
        """When the last one came. One without a time may have come at any."""
        before, times = self.predictions, self._linked.links.time
        times = np.append(times, before.times()[before.label != NO_CLASS])
        return int(np.where(times == NO_TIME, FOR_EVER, times).max(initial=NO_TIME))

    def to_keep(self, every: bool) -> Batch:
        """The predictions that are new or have changed, or `every` one, as they are now. New ones
        have a negative position. Call `events` first."""
        before, linked, links = self.predictions, self._linked, self._links
        label, clock = before.label.copy(), before.moments().copy()
        label_time = (
            np.full(len(label), NO_TIME) if before.label_time is None else before.label_time
        )
        label_time = label_time.copy()
        label[self._steps.prediction] = self._step_codes
        last = _is_last(links.prediction)
        label[links.prediction[last]] = self._codes[last]
        label_time[links.prediction[last]] = links.time[last]
        np.maximum.at(clock, linked.links.prediction, linked.links.clock)
        np.maximum.at(clock, linked.repeated, clock[linked.repeats])
        is_new = np.arange(len(label)) >= self._side.stored
        is_kept = is_new | every
        for rows in (linked.links.prediction, linked.repeated, self._steps.prediction):
            is_kept[rows] = True
        is_kept[linked.repeats] = False
        ids = before.id
        if ids is not None and len(replaced := linked.replaced):
            # No label can reach these any more, but with a default one they have yet to count.
            is_kept[replaced] = self._join.has_default & (self._serial[replaced] == NO_SERIAL)
            (ids := ids.copy())[replaced] = b""
        assert before.position is not None
        return before.but(
            position=np.where(is_new, -1, before.position),
            id=ids,
            label=label,
            label_time=label_time,
            clock=clock,
            weight=self._weight,
            serial=self._serial,
            paired_at=self._paired_at,
        )[is_kept]

    def _without_outdated(self, links: Links, codes: Ints) -> tuple[Links, Ints]:
        """A label that is dated before an earlier one corrects nothing."""
        latest, known = links.time, self.predictions.label_time
        if not (is_last := _is_last(links.prediction)).all():
            latest = latest[highest_so_far(np.append(0, is_last[:-1].cumsum()), latest)]
        if known is not None:
            latest = np.maximum(latest, known[links.prediction])
        is_outdated = (links.time != NO_TIME) & (links.time < latest)
        self.ignored = outdated = links.label[is_outdated]
        if not len(outdated):
            return links, codes
        final = self.predictions.label.copy()
        last = np.flatnonzero(~is_outdated)[_is_last(links.prediction[~is_outdated])]
        final[links.prediction[last]] = codes[last]
        self.ignored = outdated[(codes != final[links.prediction])[is_outdated]]
        return links[~is_outdated], codes[~is_outdated]

    def _find_news(self) -> None:
        """The labels that are no repeats, and how long after its prediction each first one came."""
        links, before = self._links, self.predictions
        known = before.label
        if before.label_time is not None:  # a default is no label
            known = np.where(before.label_time == NO_TIME, NO_CLASS, known)
        earlier = _previous(links.prediction, self._codes, known)
        self.news = links.label[earlier != self._codes]
        self._reported, self._delays = int(np.count_nonzero(earlier == NO_CLASS)), links.time[:0]
        if (timed := (earlier == NO_CLASS) & (links.time != NO_TIME)).any():
            made = before.times()[links.prediction[timed]]
            self._delays = (links.time[timed] - made)[made != NO_TIME]

    def _in_effect(self, maturing: Maturing | None) -> tuple[Links, Ints]:
        """Each label at the moment at which it takes effect: not before its prediction has come,
        or with a default label, has matured. Of several at one moment, only the last does."""
        links, codes, before = self._links, self._codes, self.predictions
        assert before.position is not None
        ready, self._defaulted = before.moments(), 0
        if self._join.has_default:
            ready, is_ready = before.times(), self._was_counted.copy()
            ready = np.where(ready == NO_TIME, before.moments(), ready + self._join.maturity)
            if maturing:
                rows, own = maturing.rows, before.label[maturing.rows]
                none, is_ready[rows] = np.full(len(rows), NO_TIME), True
                labels = np.where(own == NO_CLASS, _DEFAULT, _KNOWN_EARLY)
                links = Links(rows, labels, none, before.position[rows], none) + links
                codes = np.append(np.where(own == NO_CLASS, maturing.default, own), codes)
                order = stable_order(links.prediction)
                links, codes = links[order], codes[order].astype(np.int16)
            links, codes = links[is_ready[links.prediction]], codes[is_ready[links.prediction]]
        rows = links.prediction
        clock, position = ready[rows], before.position[rows]
        is_early = (links.clock < clock) | ((links.clock == clock) & (links.position <= position))
        if maturing and not self._join.maturity:  # a log whose labels are all in
            is_early[:] = True
        elif self._side.stored:
            is_early &= (rows >= self._side.stored) | (links.label < 0)
        if not is_early.all():
            clock = np.where(is_early, clock, links.clock)
            position = np.where(is_early, position, links.position)
        steps = Links(rows, links.label, clock, position, links.time)
        stands = _is_last(rows)
        if not stands.all():
            stands[:-1] |= (clock[1:] != clock[:-1]) | (position[1:] != position[:-1])
        if maturing:
            self._defaulted = int(np.count_nonzero(links.label[stands] == _DEFAULT))
        return steps[stands], codes[stands]

    def _weights(self, of_labels: Floats | None, maturing: Maturing | None) -> Floats | None:
        """A prediction of weight 1 takes that of the label with which it first counts, or which
        came before it matured."""
        before = self.predictions
        if of_labels is None:
            return before.weight
        weight = np.ones(len(before)) if before.weight is None else before.weight.copy()
        links = self._steps[np.append(True, _is_last(self._steps.prediction))[:-1]]
        if self._join.has_default and maturing is None:
            links = self._links
        links = links[links.label >= 0]
        links = links[(weight[links.prediction] == 1) & ~self._was_counted[links.prediction]]
        weight[links.prediction] = of_labels[links.label]
        return weight

    def _find_changes(self) -> None:
        steps, codes, before = self._steps, self._step_codes, self.predictions
        counted = np.where(self._was_counted, before.label, np.int16(NO_CLASS))
        retracts = _previous(steps.prediction, codes, counted)
        if not (changes := retracts != codes).all():
            steps, codes, retracts = steps[changes], codes[changes], retracts[changes]
        self._changes = steps, codes, retracts
        first = steps[retracts == NO_CLASS]
        self._paired_at = time = before.times()
        if before.paired_at is not None:
            self._paired_at = np.where(self._was_counted, before.paired_at, time)
        if (first.time != NO_TIME).any():
            made = time[first.prediction]
            later = np.maximum(made, first.time)
            self._paired_at = self._paired_at.copy()
            self._paired_at[first.prediction] = (
                np.where(made == NO_TIME, later, made) if self._join.by_cohort else later
            )

    def _uncounted(self, rows: Ints, paired: Ints) -> int:
        if not len(rows):
            return 0
        return int(np.count_nonzero(~self._was_counted[rows] & ~np.isin(rows, paired)))


def _is_last(rows: Ints) -> Bools:
    """Of each stretch of equal values."""
    is_last = np.ones(len(rows), dtype=bool)
    np.not_equal(rows[1:], rows[:-1], out=is_last[:-1])
    return is_last


def _previous(predictions: Ints, codes: Ints, at_first: Ints) -> Ints:
    """The code of each link's forerunner, or what its prediction had `at_first`."""
    previous = at_first.take(predictions)
    follows = np.flatnonzero(predictions[1:] == predictions[:-1])
    previous[follows + 1] = codes[follows]
    return previous
