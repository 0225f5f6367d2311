"""The join of a replay: one round for each part of the ids."""

from collections.abc import Callable, Iterator, Mapping

import numpy as np

from monitor.arrays import Bools, Ints, distinct, is_among
from monitor.engine.join.rounds import Joined, Round
from monitor.errors import InputError
from monitor.events.batch import NO_CLASS, NO_SERIAL, Batch, Labels, Rows
from monitor.events.classes import ClassError, Classes
from monitor.offline.partitions import Partitions
from monitor.settings import Settings
from monitor.settings.joining import Join
from monitor.threads import in_threads
from monitor.units import NO_TIME

Unmatched = Partitions[str | None]  # a model's predictions, or under None, the labels


def is_mature(batch: Batch, join: Join, end: int) -> Bools:
    return np.asarray(batch.times() <= max(end - join.lag, NO_TIME))


class LastTimes(dict[str, tuple[int, int]]):
    """By model with a default label: the times of its last label and its last prediction."""

    def add(self, more: Mapping[str, tuple[int, int]]) -> None:
        for model, (label, prediction) in more.items():
            known = self.get(model, (label, prediction))
            self[model] = max(known[0], label), max(known[1], prediction)


class LogJoin:
    """`end` is the time at which the log stands."""

    def __init__(self, settings: Settings, classes: Mapping[str, Classes], end: int) -> None:
        self.joined = Joined()  # without batches
        self.immature = self.repeats = 0  # predictions
        self.last = LastTimes()
        self._settings, self._classes, self._end = settings, classes, end

    def events(self, unmatched: Unmatched, keeps_ids: bool) -> Iterator[tuple[str, Batch]]:
        def prepare(load: Callable[[], dict[str | None, list[Rows]]]) -> Round:
            streams = dict(load())
            labels = [each for each in streams.pop(None, []) if isinstance(each, Labels)]
            predictions = {
                str(model): ((), [each for each in own if isinstance(each, Batch)])
                for model, own in streams.items()
            }
            return Round(predictions, ((), labels), self._settings, self._wait, keeps_ids)

        serial = 0
        for played in in_threads(prepare, unmatched.parts(), worthwhile=unmatched.is_large):
            try:
                for model, pairing in played.pairings(self._classes, self.joined, self._is_mature):
                    events = pairing.events(serial, in_order=False)
                    serial += len(events)
                    self.repeats += len(pairing.repeats)
                    if self._settings.of_model(model).join.maturity:
                        last = pairing.last_label(), int(pairing.predictions.times().max())
                        self.last.add({model: last})
                    if self._settings.of_model(model).join.lag:
                        is_immature = ~self._is_mature(model, pairing.predictions)
                        is_immature[pairing.repeats] = False
                        self.immature += int(np.count_nonzero(is_immature))
                        events = events[self._is_mature(model, events)]
                    if events:
                        yield model, self._lean(events)
            except ClassError as error:
                raise InputError(str(error)) from None
            played.labels_to_keep(self.joined, only_waiting=True)

    def _is_mature(self, model: str, batch: Batch) -> Bools:
        return is_mature(batch, self._settings.of_model(model).join, self._end)

    def _wait(self, model: str) -> float:
        return self._settings.of_model(model).join.max_wait or np.inf

    def _lean(self, events: Batch) -> Batch:
        """Without the columns that say nothing. Only a pair that is corrected needs its serial."""
        serial = events.serial
        assert serial is not None and events.clock is not None
        if np.array_equal(events.clock, events.times()):
            events = events.but(clock=None)
        if self._settings.estimate:  # which tells pairs from whole events by it
            return events
        if events.retracts is None:
            return events.but(serial=None)
        is_corrected = is_among(serial, np.sort(serial[events.retracts != NO_CLASS]))
        return events.but(serial=np.where(is_corrected, serial, NO_SERIAL))


class Serials:
    """Numbers one model's corrected pairs anew as they are played back, since a correction finds
    the sketch that holds its pair by the range of the serials there."""

    def __init__(self, corrected: list[Ints]) -> None:
        self._old = distinct(np.concatenate(corrected))
        self._new = np.zeros(len(self._old), np.int64)
        self._played = 0

    def renumbered(self, events: Batch) -> Batch:
        start, self._played = self._played, self._played + len(events)
        if events.serial is None:
            return events
        places = self._old.searchsorted(events.serial)
        is_known = self._old.take(places, mode="clip") == events.serial
        serial = np.where(events.serial == NO_SERIAL, NO_SERIAL, np.arange(start, self._played))
        is_pair = is_known if events.retracts is None else is_known & (events.retracts == NO_CLASS)
        self._new[places[is_pair]] = serial[is_pair]
        serial[is_known] = self._new[places[is_known]]
        return events.but(serial=serial)
