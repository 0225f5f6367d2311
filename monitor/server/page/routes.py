"""The page's paths, and those of the questions that a sidecar and a fleet both answer for it."""

import asyncio
from functools import cached_property
from importlib.resources import files
from typing import TYPE_CHECKING

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Route

from monitor.engine.worst_segments import worst_segments
from monitor.server.history import history_route
from monitor.server.page.readings import Process, Readings
from monitor.server.routes import MAX_AGE, json_response, json_route
from monitor.server.snapshots.routes import snapshot_routes
from monitor.server.snapshots.scheduler import SnapshotScheduler

if TYPE_CHECKING:
    from monitor.server.page.live import LivePage

_STATIC = {"page.js": "text/javascript", "icon.svg": "image/svg+xml", "style.css": "text/css"}


class PageRoutes:
    """The templates and all behind them load with the first visit: many a sidecar never has one."""

    def __init__(self, readings: Readings, scheduler: SnapshotScheduler, process: Process) -> None:
        self._parts, live = (readings, scheduler, process), readings.live
        self._turns = asyncio.Semaphore(2)  # waiting here takes none of the threads of scrapes
        self.routes: list[BaseRoute] = [
            Route("/", self._respond),
            Route("/figures/{key}.svg", self._figure),
            Route("/static/{name}", _static),
            json_route("/v1/comparisons", lambda: readings.read(MAX_AGE).comparisons),
            json_route("/v1/segments", lambda: worst_segments(readings.read(MAX_AGE).results)),
            history_route(live),
            *snapshot_routes(live, scheduler),
        ]

    def forget(self, model: str) -> None:
        """Nothing of the model may be shown again."""
        readings = self._parts[0]
        readings.log.keep_only(model.__ne__)
        readings.latest = None
        if "_page" in vars(self):
            self._page.clear()

    @cached_property
    def _page(self) -> "LivePage":
        from monitor.server.page.live import LivePage

        return LivePage(*self._parts)

    async def _respond(self, request: Request) -> Response:
        async with self._turns:
            return await run_in_threadpool(lambda: self._page.respond(request))

    async def _figure(self, request: Request) -> Response:
        page = await run_in_threadpool(lambda: self._page)
        return await page.figures.respond(request)


def _static(request: Request) -> Response:
    if (name := request.path_params["name"]) not in _STATIC:
        return json_response({"error": "no such file"}, 404)
    if name == "style.css":
        from monitor.outputs.pages.rendering import stylesheet

        content = stylesheet().encode()
    else:
        content = (files("monitor") / "server/static" / name).read_bytes()
    return Response(content, 200, {"cache-control": "no-cache"}, _STATIC[name])
