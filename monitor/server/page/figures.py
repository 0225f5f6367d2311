"""Gives each figure of a page an address, and draws it when a browser asks for that."""

import asyncio
import threading
import time
from hashlib import blake2b

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response

from monitor.figures.sheets import Sheet
from monitor.outputs.pages.pictures import Picture
from monitor.server.page.background import IDLE, Expiry
from monitor.server.routes import json_response
from monitor.server.snapshots.routes import file_response
from monitor.server.snapshots.scheduler import SnapshotScheduler
from monitor.server.snapshots.worker import WorkError

_MOST = 300


class PageFigures:
    """An address changes with what the figure shows, so a browser asks for each only once."""

    def __init__(self, scheduler: SnapshotScheduler) -> None:
        self._scheduler = scheduler
        self._offered: dict[str, tuple[float, Picture, Sheet]] = {}  # the last offered is last
        self._lock, self._expiry = threading.Lock(), Expiry(self.clear)
        self._drawing = asyncio.Lock()  # waiting here takes none of the threads that scrapes need

    def source(self, picture: Picture, sheet: Sheet) -> str:
        key = blake2b(repr((picture.identity, sheet)).encode(), digest_size=12).hexdigest()
        with self._lock:
            self._offered.pop(key, None)
            self._offered[key] = time.monotonic(), picture, sheet
        return f"figures/{key}.svg"

    def tidy(self) -> None:
        """After each page. A picture holds events, which must not stay once nobody looks."""
        self._expiry.postpone()
        with self._lock:
            fresh = time.monotonic() - IDLE / 2
            kept = [each for each in self._offered.items() if each[1][0] > fresh]
            self._offered = dict(kept[-_MOST:])

    def clear(self) -> None:
        with self._lock:
            self._offered = {}

    async def respond(self, request: Request) -> Response:
        if (offered := self._offered.get(request.path_params["key"])) is None:
            return json_response({"error": "the page no longer shows this figure"}, 404)
        _, picture, sheet = offered
        try:
            async with self._drawing:
                if await request.is_disconnected():  # as when stepping on quickly
                    return Response(status_code=408)
                svg = await run_in_threadpool(self._scheduler.drawn, picture, sheet)
        except WorkError as error:
            return json_response({"error": str(error)}, 503)
        return file_response(svg, "svg", is_lasting=True)
