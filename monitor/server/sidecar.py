"""Puts the sidecar together, and starts and stops its parts."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from typing import Protocol

from prometheus_client import CollectorRegistry

from monitor.engine.durable import DurableEngine
from monitor.engine.label_flow import FlowingEngine
from monitor.fleet import export
from monitor.fleet.deduplication import refuse_foreign_partitions
from monitor.server import lifecycle
from monitor.server.feeder import Feeder
from monitor.server.http.front import Site
from monitor.server.http.uploads import Uploads
from monitor.server.ingest import Ingestor
from monitor.server.lifecycle import prepare_for_threads, release_free_memory
from monitor.server.page.readings import Readings
from monitor.server.page.routes import PageRoutes
from monitor.server.rejected import RejectedLog
from monitor.server.routes import (
    forget_route,
    json_route,
    mistakes_route,
    reset_route,
    result_routes,
)
from monitor.server.sidecar_status import Status
from monitor.server.snapshots.scheduler import SnapshotScheduler
from monitor.settings import Settings
from monitor.sources.live.opening import open_sources
from monitor.sources.live.source import Source
from monitor.sources.reference import ReferenceFiles
from monitor.store.database import StoreUnavailable

log = logging.getLogger(__name__)

_UPKEEP_SECONDS = 1.0
_RELEASE_EVERY = 5  # rounds of upkeep


def serve(settings: Settings, on_listening: Callable[[str], None] | None = None) -> None:
    """Runs until SIGTERM or SIGINT. `on_listening` is given the sidecar's URL."""
    prepare_for_threads()
    live = FlowingEngine(settings, ReferenceFiles(settings.for_serving()).of)
    lifecycle.run(settings, partial(_sidecar, live, open_sources(live.settings)), on_listening)


@contextmanager
def _sidecar(
    live: FlowingEngine, sources: list[Source], registry: CollectorRegistry
) -> Iterator[Site]:
    with closing(DurableEngine(live)) as durable, ExitStack() as running:
        refuse_foreign_partitions(durable.position_keys(), live.settings)
        rejected = RejectedLog(live.settings.data_dir, live.clock)
        snapshots, ingestor = SnapshotScheduler(live), Ingestor(durable, rejected)
        feeders = [Feeder(source, durable, rejected) for source in sources]
        status, readings = Status(durable, feeders, rejected, live.flow), Readings(live)
        readings.log.keep_only(live.engine.validator.classes.__contains__)
        page = PageRoutes(readings, snapshots, status)

        def forget(model: str) -> None:
            durable.forget(model)
            page.forget(model)

        registry.register(snapshots)
        registry.register(status)
        routes = [
            *result_routes(
                readings.read, live.engine.selection, registry, live.settings.limits.samples
            ),
            json_route("/v1/status", status.document),
            *page.routes,
            reset_route(live.reset_reference),
            mistakes_route(live),
            forget_route(forget),
            *ingestor.parcels.routes(),
            *export.routes(live, status.sources),
        ]
        # They stop in the reverse order, so the last snapshot has every event.
        workers: list[_Background] = [snapshots, _Upkeep(durable), ingestor, *feeders]
        for worker in workers:
            worker.start()
            running.callback(worker.stop)
        running.callback(setattr, live, "is_stopping", True)
        yield Site(routes, {"/v1/events": Uploads(live.settings, ingestor.submit)})


class _Background(Protocol):
    def start(self) -> None: ...
    def stop(self) -> None: ...


class _Upkeep(threading.Thread):
    def __init__(self, durable: DurableEngine) -> None:
        super().__init__(name="upkeep")
        self._durable, self._stopping = durable, threading.Event()
        durable.live.watched_every = _UPKEEP_SECONDS

    def stop(self) -> None:
        self._stopping.set()
        self.join()

    def run(self) -> None:
        rounds = 0
        while not self._stopping.wait(_UPKEEP_SECONDS):
            if (rounds := rounds + 1) % _RELEASE_EVERY == 0:
                release_free_memory()
            try:
                self._durable.maintain()
            except StoreUnavailable as error:
                log.error("the store is failing", extra={"why": error})
            except Exception:
                log.exception("upkeep failed")
