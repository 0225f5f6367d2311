"""How the sidecar itself is doing, for `/v1/status` and for Prometheus."""

import shutil
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from prometheus_client.metrics_core import Metric
from prometheus_client.registry import Collector

from monitor.engine.durable import DurableEngine
from monitor.engine.label_flow import LabelFlow
from monitor.outputs.exposition import Families
from monitor.server.feeder import Feeder
from monitor.server.page.readings import Ingestion
from monitor.server.rejected import RejectedLog
from monitor.server.routes import MAX_AGE, status_of
from monitor.settings import Settings
from monitor.sources.live.source import SourceStatus


class Status(Collector):
    def __init__(
        self, durable: DurableEngine, feeders: list[Feeder], rejected: RejectedLog, flow: LabelFlow
    ) -> None:
        self.flow = flow
        self._durable, self._feeders, self._rejected = durable, feeders, rejected

    def sources(self) -> list[SourceStatus]:
        return [status for feeder in self._feeders for status in feeder.statuses()]

    def ingestion(self) -> Ingestion:
        return Ingestion(self.sources(), self._rejected.recent(), self._durable.failure)

    def schema(self, model: str) -> dict[str, Any] | None:
        return self._durable.live.schemas().get(model)

    def document(self) -> dict[str, Any]:
        durable = self._durable
        shared = status_of(durable.live.read(MAX_AGE), self.sources(), self._rejected.recent())
        for model, schema in durable.live.schemas().items():
            shared["models"].get(model, {})["schema"] = schema
        return shared | {"store": {"bytes": durable.size, "failure": durable.failure}}

    def collect(self) -> Iterable[Metric]:
        families, durable, settings = Families(), self._durable, self._durable.live.settings
        for source in self.sources():
            labels, unit = {"source": source["name"]}, source["lag_unit"]
            families.gauge("source_up", "1 while the source can be read", labels, source["ok"])
            families.gauge(f"source_lag_{unit}", f"Unread {unit}", labels, source["lag"])
        add_store(families, durable.size, durable.failure, settings)
        return families


def add_store(families: Families, size: int, failure: str | None, settings: Settings) -> None:
    families.gauge("store_bytes", "Stored state", {}, size)
    families.gauge("store_limit_bytes", "The limit on stored state", {}, settings.limits.state)
    families.gauge("store_failing", "1 while writes fail", {}, bool(failure))
    with suppress(OSError):
        free = shutil.disk_usage(settings.data_dir).free
        families.gauge("disk_free_bytes", "Room on the data folder's disk", {}, free)
