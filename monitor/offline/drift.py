"""The drift warning in a replay."""

from collections.abc import Iterator, Mapping

from monitor.engine.drift import Drift
from monitor.engine.predictions import bare
from monitor.events.batch import Batch
from monitor.events.classes import Classes
from monitor.offline.external_sort import RUN, ExternalSort
from monitor.settings import Settings
from monitor.sources.parallel import map_in_order, workers_allowed
from monitor.stats.alert_status import AlertEvent

_FEWEST_ASIDE = 100_000  # predictions


class DriftBacktest:
    """It needs nothing of the labels, so it goes through the predictions on its own."""

    def __init__(self, settings: Settings, classes: Mapping[str, Classes]) -> None:
        is_on = any(own.alert.warns_of_drift for own in settings.every_model())
        self.is_wanted = is_on and bool(settings.alerts_file or settings.report)
        self._classes, self._events = classes, list[AlertEvent]()
        self._drift = Drift(settings, classes, self._events.append)
        self._predictions = ExternalSort[str, Batch](min(RUN, settings.memory_limit or RUN) // 4)
        self._taken = 0

    def take(self, model: str, batch: Batch) -> None:
        if self._drift.is_on(model):
            self._predictions.add(model, bare(batch, self._classes[model].now()))
            self._taken += len(batch)

    def begin(self) -> Iterator[list[AlertEvent]]:
        """Once the whole log has been taken. Its one item is the warnings, which another process
        works out meanwhile, if that is worth it."""
        workers = min(workers_allowed(), self._taken > _FEWEST_ASIDE)
        nothing = list[AlertEvent]()
        outcomes = map_in_order(DriftBacktest._run, iter([self]), workers, first=[nothing])
        next(outcomes)  # which forks, and waits for nothing
        return outcomes

    def _run(self) -> list[AlertEvent]:
        for batches in self._predictions.rounds():
            self._drift.add(self._drift.select(batches.items()))
        self._drift.look()
        return self._events
