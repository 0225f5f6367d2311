"""`GET /v1/history`, for a sidecar and a fleet alike."""

import asyncio

import msgspec
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import QueryParams
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from monitor.engine.evaluator import LiveSource
from monitor.engine.history_query import HistoryQuery, NoSuchSeries
from monitor.errors import InputError
from monitor.server.routes import json_response, parameters
from monitor.stats.selection import selection_of


def history_route(live: LiveSource) -> Route:
    selection = selection_of(live.settings)
    turn = asyncio.Lock()  # waiting here takes none of the threads that scrapes need

    def answer(query: HistoryQuery) -> Response:
        # A result takes far less room as JSON, so each is encoded as it comes.
        results = query.results(live.views(retired_too=True), selection)
        return json_response([msgspec.Raw(msgspec.json.encode(each)) for each in results])

    async def respond(request: Request) -> Response:
        try:
            query = _query(request.query_params, live.clock())
            async with turn:
                if await request.is_disconnected():
                    return Response(status_code=408)
                return await run_in_threadpool(answer, query)
        except InputError as error:
            status = 404 if isinstance(error, NoSuchSeries) else 400
            return json_response({"error": str(error)}, status)

    return Route("/v1/history", respond)


def _query(given: QueryParams, now: int) -> HistoryQuery:
    single = parameters(given, ("since", "until", "step", "model"), ["segment"])
    return HistoryQuery.of(now, segments=given.getlist("segment"), **single)
