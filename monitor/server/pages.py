"""The live page, and the history, snapshots, comparisons and ranked segments behind it."""

import asyncio
from importlib.resources import files
from pathlib import Path
from typing import Any, Protocol

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Route

from monitor.engine.evaluator import LiveResults, LiveSource
from monitor.engine.worst_segments import worst_segments
from monitor.figures.catalog import BY_NAME, FIGURES, MEDIA_TYPES, PALETTE
from monitor.files import DATA_FILE
from monitor.server.history import history_route
from monitor.server.routes import MAX_AGE, json_response, json_route
from monitor.server.snapshots.scheduler import SnapshotScheduler
from monitor.server.snapshots.store import LATEST, SnapshotEntry
from monitor.server.snapshots.worker import WorkError
from monitor.units import format_time

_PAGE_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'"
)
_FILE_POLICY = "default-src 'none'; style-src 'unsafe-inline'; sandbox"  # an SVG has its own style
_TYPES = MEDIA_TYPES | {"json": "application/json", "js": "text/javascript"}
_TYPES |= {"html": "text/html", "css": "text/css"}
_LISTED = 1000


class Readable(LiveSource, Protocol):
    def read(self, max_age: float) -> LiveResults: ...


def routes(live: Readable, snapshots: SnapshotScheduler, is_fleet: bool = False) -> list[BaseRoute]:
    static = {file.name: file for file in (files("monitor") / "server/static").iterdir()}
    about = {
        "figures": {kind.name: kind.title for kind in FIGURES},
        "fleet": is_fleet,
        "format": live.settings.figure.format,
        "palette": PALETTE,
        "token": bool(live.settings.token or live.settings.token_file),
    }

    def page(request: Request) -> Response:
        if (name := request.path_params.get("name", "index.html")) == "about.json":
            return json_response(about)
        if name not in static:
            return _missing("no such file")
        headers = {"content-security-policy": _PAGE_POLICY, "cache-control": "no-cache"}
        return Response(static[name].read_bytes(), 200, headers, _TYPES[name.rpartition(".")[2]])

    served = _SnapshotRoutes(live, snapshots)
    return [
        Route("/", page),
        Route("/static/{name}", page),
        json_route("/v1/comparisons", lambda: live.read(MAX_AGE).comparisons),
        json_route("/v1/segments", lambda: worst_segments(live.read(MAX_AGE).results)),
        history_route(live),
        Route("/v1/snapshots", served.index),
        Route("/v1/snapshots", served.take, methods=["POST"]),
        Route("/v1/snapshots/{model}/{window}/{name}/{file}", served.file),
    ]


class _SnapshotRoutes:
    def __init__(self, live: LiveSource, scheduler: SnapshotScheduler) -> None:
        self._live, self._scheduler = live, scheduler
        self._drawing = asyncio.Lock()  # waiting here takes none of the threads that scrapes need

    def index(self, request: Request) -> Response:
        query = request.query_params
        if not (limit := query.get("limit", str(_LISTED))).isdecimal() or len(limit) > 9:
            return json_response({"error": "limit: expected a number, such as 100"}, 400)
        entries = [
            entry
            for entry in reversed(self._scheduler.store.entries())
            if entry.key == (query.get("model", entry.key[0]), query.get("window", entry.key[1]))
        ]
        return json_response([_listed(entry) for entry in entries[: int(limit)]])

    def take(self, request: Request) -> Response:
        models = {view.series.model for view in self._live.views()}
        if (wanted := request.query_params.get("model")) is not None:
            if wanted not in models:
                return _missing("no such model")
            models = {wanted}
        for model in models:
            self._scheduler.request(model)
        return json_response({"models": sorted(models)}, 202)

    async def file(self, request: Request) -> Response:
        """No part of the URL reaches the disk: each only picks among known names."""
        parts, store = request.path_params, self._scheduler.store
        entry = store.find(f"{parts['model']}/{parts['window']}", parts["name"])
        name, _, format = parts["file"].rpartition(".")
        if entry is None:
            return _missing("no such snapshot; /v1/snapshots lists them")
        if parts["file"] != DATA_FILE and not (name in BY_NAME and format in MEDIA_TYPES):
            return _missing(f"a snapshot has {DATA_FILE}, and the figures that it names")
        file = store.folder_of(entry) / parts["file"]
        content = await run_in_threadpool(_content, file)
        if content is None and name in BY_NAME:
            options = self._live.settings.figure.but(format=format)
            try:
                async with self._drawing:
                    if not await request.is_disconnected():  # as when stepping on quickly
                        await run_in_threadpool(self._scheduler.draw, entry, name, options)
            except WorkError as error:
                return json_response({"error": str(error)}, 503)
            content = await run_in_threadpool(_content, file)
        if content is None:
            return _missing("the snapshot has no such file")
        caching = "no-store" if parts["name"] == LATEST else "private, max-age=3600, immutable"
        headers = {"content-security-policy": _FILE_POLICY, "cache-control": caching}
        return Response(content, 200, headers, _TYPES[format])


def _listed(entry: SnapshotEntry) -> dict[str, Any]:
    return {
        "model": entry.key[0],
        "window": entry.key[1],
        "taken": format_time(entry.taken),
        "reason": entry.reason,
        "bytes": entry.size,
        "path": entry.path,
    }


def _content(file: Path) -> bytes | None:
    try:
        return file.read_bytes()
    except FileNotFoundError:
        return None


def _missing(message: str) -> Response:
    return json_response({"error": message}, 404)
