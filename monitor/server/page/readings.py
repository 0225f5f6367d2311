"""What the page reads from. It can show a scrape's results until it has its own."""

from typing import Any, NamedTuple, Protocol

from monitor.engine.evaluator import LiveResults, LiveSource
from monitor.engine.label_flow import LabelFlow
from monitor.server.page.alert_log import AlertLog, AlertsByModel
from monitor.units import MINUTE

_OLDEST = 10 * MINUTE  # an older one is not worth showing, even with its age


class Readable(LiveSource, Protocol):
    def read(self, max_age: float) -> LiveResults: ...


class Ingestion(NamedTuple):
    sources: list[Any]  # of a fleet, its members too
    rejections: list[dict[str, Any]]  # the newest first
    failure: str | None  # of the store


class Process(Protocol):
    """A sidecar or a fleet."""

    @property
    def flow(self) -> LabelFlow | None: ...  # a fleet takes no events
    def ingestion(self) -> Ingestion: ...  # without waiting for the engine
    def schema(self, model: str) -> dict[str, Any] | None: ...


class PageReading(NamedTuple):
    taken: int
    current: LiveResults
    alerts: AlertsByModel  # up to then


class Readings:
    def __init__(self, live: Readable) -> None:
        self.live, self.log = live, AlertLog(live.settings.data_dir)
        self.latest: PageReading | None = None
        live.on_alert.append(self.log.add)

    def read(self, max_age: float) -> LiveResults:
        taken, current = self.live.clock(), self.live.read(max_age)
        self.latest = PageReading(taken, current, self.log.events)
        return current

    def recent(self) -> PageReading | None:
        return None if (latest := self.latest) is None or self._is_old(latest) else latest

    def _is_old(self, reading: PageReading) -> bool:
        return self.live.clock() - reading.taken > _OLDEST
