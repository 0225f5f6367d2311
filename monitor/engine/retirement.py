"""Which models have gone silent. They come back, as they were, with their next event."""

from collections.abc import Mapping

from monitor.engine.counters import Counters
from monitor.events.classes import Classes
from monitor.events.schema import HANDFUL
from monitor.settings import Settings
from monitor.units import HOUR

_STRAY_IDLE = HOUR  # for a name with a handful of events, while every place is taken
_MOST_RETIRED = 4  # times limits.models


class Retirement:
    def __init__(
        self, settings: Settings, counters: Counters, classes: Mapping[str, Classes], now: int
    ) -> None:
        self._settings, self._counters, self._classes = settings, counters, classes
        self._silence = {model: now - last for model, last in _last_heard(counters).items()}
        self.retired = {model for model in self._silence if self._is_idle(model)}
        if len(in_place := classes.keys() - self.retired) >= settings.limits.models:
            self.retired |= set(filter(self._is_stray, in_place))
        # Predictions need a place, but late labels ask for none. They must not take one too many.
        quiet = [(counters.last_arrival.get(model, 0), model) for model in in_place - self.retired]
        surplus = sorted(quiet)[: max(len(quiet) - settings.limits.models, 0)]
        self.retired |= {model for last, model in surplus if now - last > _STRAY_IDLE}

    def to_forget(self) -> list[str]:
        """Those of which nothing is left to keep; and past a limit, those with fewest events."""
        keep, waiting = self._settings.history.keep or 0, self._counters.join.waiting
        spent = {m for m in self.retired if self._silence[m] > keep and not waiting[m]}
        rest = sorted(self.retired - spent, key=lambda model: (-self._events(model), model))
        return [*sorted(spent), *rest[_MOST_RETIRED * self._settings.limits.models :]]

    def _is_idle(self, model: str) -> bool:
        """Not while a window of time holds its events, or some of them have yet to mature."""
        own = self._settings.of_model(model)
        if own.join.has_default and self._counters.join.waiting[model]:
            return False
        windows = (each.duration or 0 for each in own.windows)
        return self._silence[model] > max(self._settings.model_idle, *windows)

    def _is_stray(self, model: str) -> bool:
        return self._events(model) <= HANDFUL and self._silence.get(model, 0) > _STRAY_IDLE

    def _events(self, model: str) -> int:
        return self._classes[model].events if model in self._classes else 0


def excuse_stop(counters: Counters, stopped: int | None, now: int) -> None:
    """The time in which the sidecar did not run is no model's silence."""
    heard = _last_heard(counters)
    pause = now - (stopped or max(heard.values(), default=now))
    counters.last_sign |= {
        model: min(last + pause, now) for model, last in heard.items() if pause > 0
    }


def _last_heard(counters: Counters) -> dict[str, int]:
    models = {*counters.last_arrival, *counters.last_label, *counters.last_sign}
    return {model: counters.last_heard(model) for model in models}
