"""A sidecar's side of a fleet: `/v1/summary`."""

import asyncio
import itertools
import uuid
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import BaseRoute, Route

from monitor.engine.class_agreement import ModelClasses
from monitor.engine.live import LiveEngine
from monitor.engine.view import SeriesKey, View
from monitor.errors import InputError
from monitor.files import write_atomically
from monitor.fleet import wire, withholding
from monitor.fleet.offering import HistoryOffer
from monitor.stats.sketch import FEWEST_ROWS, MOST_ROWS
from monitor.store.sketches import pack
from monitor.units import MIB, NO_TIME

_USUAL_SIZE = 16 * MIB
_SEGMENTS_COARSER = 16  # times; they are many, and must not take the rows of whole models
_A_ROW, _A_CELL, _A_PART = 25, 32, 400  # bytes, at most


def routes(live: LiveEngine, sources: Callable[[], Sequence[Mapping[str, Any]]]) -> list[BaseRoute]:
    exporter = SummaryExporter(live, sources, identity_of(live.settings.data_dir))
    turn = asyncio.Lock()  # waiting here takes none of the threads that scrapes need

    async def summary(request: Request) -> Response:
        query, numbers = request.query_params, []
        for name, usual in (("size", _USUAL_SIZE), ("history", 0), ("after", 0), ("segments", 0)):
            if not (given := query.get(name, str(usual))).isdecimal() or len(given) > 15:
                return JSONResponse({"error": f"{name}: expected a whole number"}, 400)
            numbers.append(int(given))
        size, history, after, segments = numbers
        wanted = wire.HistoryRequest(history, query.get("run", ""), after, bool(segments))
        async with turn:
            gone = await request.is_disconnected()
            body = b"" if gone else await run_in_threadpool(exporter.encoded, size, wanted)
        return Response(body, headers={"cache-control": "no-store"}, media_type=wire.MEDIA_TYPE)

    return [Route("/v1/summary", summary)]


def identity_of(folder: Path) -> str:
    """Made with the folder's first use, so that it lasts as long as the events do."""
    file = folder / "identity"
    try:
        if not file.exists() or not file.read_bytes().strip():
            write_atomically(file, f"{uuid.uuid4()}\n".encode())
        return file.read_text(errors="replace").strip()
    except OSError as error:
        raise InputError(f"{file}: {error.strerror}") from None


class SummaryExporter:
    """Holds the engine's lock only to take views. For one thread at a time."""

    def __init__(
        self, live: LiveEngine, sources: Callable[[], Sequence[Mapping[str, Any]]], identity: str
    ) -> None:
        self._live, self._sources, self._identity = live, sources, identity
        self._run, self._started = str(uuid.uuid4()), live.clock()
        self._serials, self._offer = itertools.count(), HistoryOffer(self._run)
        self._known: dict[tuple[SeriesKey, str], tuple[Any, wire.WindowRecord]] = {}

    def encoded(self, size: int = _USUAL_SIZE, wanted: wire.HistoryRequest | None = None) -> bytes:
        """Scores are rounded so that the windows take about `size` bytes at most."""
        live = self._live
        sources = self._sources()  # first, so that no lag means that the views hold everything
        with live.lock:
            views, active = live.views(), live.active_counters()
            models = {v.series.model: self._model(v) for v in views if not v.series.segment}
            alerts, changed = live.alert_statuses(), self._threshold_changed()
            counters, withheld = active.for_fleet(), withholding.reasons(active)
            retired = sorted(live.engine.validator.retired)
        rows = _rows_within(size, views, models)
        self._known = {(v.series, v.window.name): self._part(v, rows) for v in views}
        seen = {view.series: view.seen for view in views}
        join = counters.pop("join", {})
        record = wire.SummaryRecord(
            wire.FORMAT_VERSION,
            self._identity,
            self._run,
            self._started,
            [
                wire.WindowSpec(each.name, each.events, each.duration)
                for each in live.settings.every_window()
            ],
            list(live.settings.named_segments),
            models,
            [self._series(key, count) for key, count in seen.items()],
            counters,
            join,
            [{**each, "checks": []} if each["segment"] else each for each in alerts],
            msgspec.convert(sources, list[wire.SourceRecord]),
            withheld=withheld,
            retired=retired,
            versions={
                view.series.model: {v: (m.began, m.last, m.events) for v, m in marks.items()}
                for view in views
                if (marks := view.versions)
            },
        )
        if wanted and wanted.size and live.settings.history.keep:
            record.history = self._offer.record(views, wanted, changed)
            record.history.is_timed = live.engine.is_timed
        return msgspec.msgpack.encode(record, enc_hook=np.generic.item)

    def _threshold_changed(self) -> dict[str, int]:
        return {
            key.model: time
            for key, series in self._live.engine.series.items()
            if series.watch and not key.segment
            if (time := series.watch.state.predictions_since.time) != NO_TIME
        }

    def _model(self, view: View) -> ModelClasses:
        return ModelClasses.of(
            self._live.engine.validator.classes[view.series.model], view.settings
        )

    def _series(self, key: SeriesKey, seen: int) -> wire.SeriesRecord:
        known = (self._known.get((key, each.name)) for each in self._live.settings.every_window())
        parts = [each[1] if each else None for each in known]
        return wire.SeriesRecord(key.model, key.segment[0] if key.segment else None, seen, parts)

    def _part(self, view: View, rows: int) -> tuple[Any, wire.WindowRecord]:
        if view.series.segment:
            rows = max(rows // _SEGMENTS_COARSER, FEWEST_ROWS)
        events = view.contents.events
        fingerprint = view.fingerprint, min(rows, events)
        before, part = self._known.get((view.series, view.window.name), (None, None))
        if part and before == fingerprint:
            return fingerprint, msgspec.structs.replace(part, end=view.end)
        sketch = pack(view.sketch(rows)) if events and not view.withheld else None
        return fingerprint, wire.WindowRecord(next(self._serials), events, view.end, sketch)


def _rows_within(size: int, views: Sequence[View], models: Mapping[str, ModelClasses]) -> int:
    """The most rows a class that keep all the sketches within `size`."""
    events = np.array([view.contents.events for view in views])
    classes = np.array([len(view.classes.names) for view in views])
    columns = np.where([models[view.series.model].binary for view in views], 1, classes)
    coarser = np.array([_SEGMENTS_COARSER if view.series.segment else 1 for view in views])
    room = size - _A_PART * len(views) - _A_CELL * np.minimum(events, classes**2).sum()
    rows = MOST_ROWS
    while rows > FEWEST_ROWS and _A_ROW * columns @ np.minimum(events, rows // coarser) > room:
        rows //= 2
    return rows
