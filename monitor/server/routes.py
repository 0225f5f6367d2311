"""What a sidecar and a fleet both serve: `/metrics`, `/v1/results` and `/v1/status`."""

import gzip
import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from importlib import metadata
from typing import Any

import msgspec
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, CollectorRegistry, generate_latest
from prometheus_client.metrics_core import Metric
from prometheus_client.registry import Collector
from starlette.datastructures import QueryParams
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Route

from monitor.engine.evaluator import LiveResults, LiveSource
from monitor.engine.forgetting import NoSuchModel
from monitor.engine.history_query import MOST_CELLS
from monitor.engine.mistakes_query import mistakes_of
from monitor.errors import InputError, did_you_mean
from monitor.events.rejections import quote
from monitor.outputs.exposition import Families
from monitor.outputs.prometheus import ResultsCollector
from monitor.sources.live.source import SourceStatus
from monitor.stats.selection import Selection
from monitor.store.database import StoreUnavailable
from monitor.units import format_time

MAX_AGE = 1.0  # seconds that a slow reading may be used again


def result_routes(
    read: Callable[[float], LiveResults],
    selection: Selection,
    registry: CollectorRegistry,
    most_samples: int,
) -> list[BaseRoute]:
    registry.register(ResultsCollector(lambda: read(MAX_AGE), selection, most_samples))

    # Starlette runs a plain function in a thread, so that evaluation blocks no other request.
    def metrics(request: Request) -> Response:
        text, headers = generate_latest(registry), {"vary": "accept-encoding"}
        if "gzip" in request.headers.get("accept-encoding", ""):
            text, headers["content-encoding"] = gzip.compress(text, 1), "gzip"
        return Response(text, headers=headers, media_type=CONTENT_TYPE_PLAIN_0_0_4)

    def results(request: Request) -> Response:
        try:
            wanted = parameters(request.query_params, ("model", "window"))
        except InputError as error:
            return json_response({"error": str(error)}, 400)
        chosen = (current := read(MAX_AGE)).results
        for key in sorted(wanted):
            known = dict.fromkeys(str(each.get(key)) for each in chosen)
            if not (chosen := [each for each in chosen if each.get(key) == wanted[key]]):
                hint = did_you_mean(wanted[key], known) if known else ""
                message = f"{key}: {quote(wanted[key])} has no results. {hint}"
                return json_response({"error": message.strip()}, 404)
        fits = (
            sum(len(each["classes"]) ** 2 for each in chosen if not each["segment"]) <= MOST_CELLS
        )
        whole = current.with_matrices(chosen) if fits else chosen
        return json_response([msgspec.Raw(msgspec.json.encode(each)) for each in whole])

    return [Route("/metrics", metrics), Route("/v1/results", results)]


def parameters(
    given: QueryParams, single: Sequence[str], repeatable: Sequence[str] = ()
) -> dict[str, str]:
    """The `single` ones. A misspelt one must not pass for a question about everything."""
    for name in given:
        if name not in (known := (*single, *repeatable)):
            raise InputError(f"{quote(name)} is no parameter. {did_you_mean(name, known)}")
        if name in single and len(given.getlist(name)) > 1:
            raise InputError(f"{name}: give it once")
    return {name: value for name, value in given.items() if name in single}


def reset_route(reset_reference: Callable[[str | None], list[str]]) -> Route:
    # Not a coroutine, so that it waits for the engine's lock in a thread.
    def reset(request: Request) -> Response:
        # A misspelt or misplaced model must not reset every model.
        query, headers = request.query_params, request.headers
        has_body = headers.get("content-length", "0") != "0" or "transfer-encoding" in headers
        if has_body or set(query) - {"model"} or len(query.getlist("model")) > 1:
            error = "send no body: only ?model=NAME for one model, or nothing for all"
            return json_response({"error": error}, 400)
        model = query.get("model")
        try:
            models = reset_reference(model)
        except StoreUnavailable as error:
            return json_response({"error": str(error)}, 503)
        if model is not None and not models:
            return json_response({"error": f"no model {model!r} is being watched"}, 404)
        return json_response({"reset": models})

    return Route("/v1/reference/reset", reset, methods=["POST"])


def mistakes_route(live: LiveSource) -> Route:
    def respond(request: Request) -> Response:
        try:
            given = parameters(request.query_params, ("model", "window", "limit"))
            if not re.fullmatch(r"[0-9]{1,9}", limit := given.pop("limit", "999999")):
                raise InputError("limit: expected a number, such as 20")
        except InputError as error:
            return json_response({"error": str(error)}, 400)
        try:
            return json_response(mistakes_of(live.views(), live.settings, int(limit), **given))
        except InputError as error:
            return json_response({"error": str(error)}, 404)

    return Route("/v1/mistakes", respond)


def forget_route(forget: Callable[[str], None]) -> Route:
    def respond(request: Request) -> Response:
        try:
            if (model := parameters(request.query_params, ["model"]).get("model")) is None:
                raise InputError("name the model: /v1/forget?model=NAME")
            forget(model)
        except StoreUnavailable as error:
            return json_response({"error": str(error)}, 503)
        except InputError as error:
            status = 404 if isinstance(error, NoSuchModel) else 400
            return json_response({"error": str(error)}, status)
        return json_response({"forgotten": model})

    return Route("/v1/forget", respond, methods=["POST"])


def json_route(path: str, content: Callable[[], Any]) -> Route:
    return Route(path, lambda _: json_response(content()))


def json_response(content: Any, status: int = 200) -> Response:
    body = msgspec.json.encode(content)
    return Response(body, status, {"cache-control": "no-store"}, "application/json")


def status_of(
    current: LiveResults, sources: list[SourceStatus], rejections: list[dict[str, Any]]
) -> dict[str, Any]:
    counters, arrivals = current.counters, current.counters.last_arrival
    seen = {each["model"]: each["seen"] for each in current.results if not each["segment"]}
    models = {
        model: {
            "last_event": format_time(arrivals[model]) if model in arrivals else None,
            "waiting": counters.join.waiting[model],
            "coverage": counters.coverage(model, seen.get(model, 0)),
            "withheld": counters.withheld(model),
        }
        for model in sorted({*seen, *arrivals, *counters.scores})
    }
    return {
        "version": VERSION,
        "alerts": current.alerts,
        "drift": current.drift,
        "floors": current.floors,
        "models": models,
        "waiting_labels": counters.join.waiting_labels.total(),
        "sources": sources,
        "rejected": {"counts": dict(counters.rejected), "recent": rejections},
    }


VERSION = metadata.version("evalmon")


class ServerCollector(Collector):
    def __init__(self, answers: Counter[int]) -> None:
        self._answers = answers

    def collect(self) -> Iterable[Metric]:
        families = Families()
        counts = {str(code): count for code, count in ({200: 0} | self._answers).items()}
        families.counter("http_requests", "Requests answered, probes aside", "code", counts)
        families.gauge("build_info", "Always 1; the label has the version", {"version": VERSION}, 1)
        return families
