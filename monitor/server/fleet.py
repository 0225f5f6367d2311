"""The fleet's process: it pulls, merges, and serves what a sidecar does."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import partial

from prometheus_client import CollectorRegistry
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from monitor.engine.core import require_history
from monitor.events.reference import References
from monitor.fleet.aggregator import Aggregator
from monitor.fleet.members import MemberPool
from monitor.server import lifecycle
from monitor.server.fleet_status import FleetStatus, row_of
from monitor.server.http.front import Site
from monitor.server.page.readings import Readings
from monitor.server.page.routes import PageRoutes
from monitor.server.routes import json_route, reset_route, result_routes
from monitor.server.snapshots.scheduler import SnapshotScheduler
from monitor.settings import Settings
from monitor.sources.reference import ReferenceFiles
from monitor.store.database import Database
from monitor.units import SECOND

log = logging.getLogger(__name__)

_FIRST_WAIT = 5.0  # seconds, at least; a member that joins later makes the counters jump


def serve_fleet(settings: Settings) -> None:
    """Runs until SIGTERM or SIGINT."""
    require_history(settings)
    references = ReferenceFiles(settings.for_serving()).of
    lifecycle.run(settings, partial(_fleet, settings, references, MemberPool(settings)))


@contextmanager
def _fleet(
    settings: Settings, references: References, members: MemberPool, registry: CollectorRegistry
) -> Iterator[Site]:
    database = Database(settings.data_dir)
    with database.opening():
        aggregator = Aggregator(settings, references, database)
    with closing(database), ExitStack() as running:
        snapshots, status = SnapshotScheduler(aggregator), FleetStatus(aggregator)
        readings = Readings(aggregator)
        registry.register(snapshots)
        registry.register(status)
        for worker in (snapshots, _PullLoop(aggregator, members)):
            worker.start()
            running.callback(worker.stop)
        yield Site(
            [
                *result_routes(
                    readings.read,
                    aggregator.selection,
                    registry,
                    aggregator.settings.limits.samples,
                ),
                json_route("/v1/status", status.document),
                reset_route(aggregator.reset_reference),
                *PageRoutes(readings, snapshots, status).routes,
                Route("/v1/events", _takes_no_events, methods=["POST"]),
            ]
        )


def _takes_no_events(_: Request) -> Response:
    return JSONResponse({"error": "a fleet takes no events: send them to one of its members"}, 404)


class _PullLoop:
    def __init__(self, aggregator: Aggregator, members: MemberPool) -> None:
        self._aggregator, self._members = aggregator, members
        self._every = aggregator.settings.fleet.every / SECOND
        self._states: dict[str, str] = {}
        self._stopping, self._merging = threading.Event(), threading.Lock()

    def start(self) -> None:
        """Returns after the first round, so that the first scrape has the members' events."""
        self._round(max(self._every, _FIRST_WAIT))
        threading.Thread(target=self._run, name="rounds", daemon=True).start()

    def stop(self) -> None:
        """Waits for a merge, which writes to the store, but not for the members."""
        with self._merging:
            self._stopping.set()

    def _run(self) -> None:
        due = time.monotonic() + self._every
        while not self._stopping.wait(due - time.monotonic()):
            due = time.monotonic() + self._every
            self._round(self._every)

    def _round(self, seconds: float) -> None:
        try:
            members = self._members.call(seconds, self._aggregator.wanted)
            with self._merging:
                if not self._stopping.is_set():
                    self._aggregator.update(members)
        except Exception:
            log.exception("a merge failed")
        rows = list(map(row_of, self._aggregator.merge.memberships))
        for row in rows:
            if row["state"] != self._states.get(row["name"]):
                fields = {"member": row["name"], "state": row["detail"]}
                log.log(logging.INFO if row["ok"] else logging.WARNING, "member", extra=fields)
        self._states = {row["name"]: row["state"] for row in rows}
