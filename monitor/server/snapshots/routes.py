"""`/v1/snapshots`."""

import asyncio
from pathlib import Path

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Route

from monitor.engine.evaluator import LiveSource
from monitor.figures.catalog import BY_NAME, MEDIA_TYPES
from monitor.files import DATA_FILE
from monitor.server.routes import json_response
from monitor.server.snapshots.scheduler import SnapshotScheduler
from monitor.server.snapshots.store import LATEST
from monitor.server.snapshots.worker import WorkError

_POLICY = "default-src 'none'; style-src 'unsafe-inline'; sandbox"  # an SVG has its own style
_TYPES = MEDIA_TYPES | {"json": "application/json"}
_LISTED = 1000


def snapshot_routes(live: LiveSource, scheduler: SnapshotScheduler) -> list[BaseRoute]:
    served = _SnapshotRoutes(live, scheduler)
    return [
        Route("/v1/snapshots", served.index),
        Route("/v1/snapshots", served.take, methods=["POST"]),
        Route("/v1/snapshots/{model}/{window}/{name}/{file}", served.file),
    ]


def file_response(content: bytes, format: str, is_lasting: bool) -> Response:
    caching = "private, max-age=3600, immutable" if is_lasting else "no-store"
    headers = {"content-security-policy": _POLICY, "cache-control": caching}
    return Response(content, 200, headers, _TYPES[format])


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
        return json_response([entry.listed for entry in entries[: int(limit)]])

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
        return file_response(content, format, is_lasting=parts["name"] != LATEST)


def _content(file: Path) -> bytes | None:
    try:
        return file.read_bytes()
    except FileNotFoundError:
        return None


def _missing(message: str) -> Response:
    return json_response({"error": message}, 404)
