"""`GET /`: all models at a glance, or the one that the address names."""

import gzip
import threading
import time
from collections.abc import Iterator
from functools import partial
from typing import Any

from starlette.requests import Request
from starlette.responses import Response

from monitor.engine.evaluator import LiveResults
from monitor.errors import did_you_mean
from monitor.events.rejections import quote
from monitor.outputs.findings.concerns import Tone
from monitor.outputs.pages.rendering import compile_all, render
from monitor.server.page.address import RANGES, PageChoice
from monitor.server.page.background import RepeatedWork
from monitor.server.page.cards import Card, cards_of, matching
from monitor.server.page.figures import PageFigures
from monitor.server.page.model import ModelPages
from monitor.server.page.readings import Ingestion, Process, Readings
from monitor.server.routes import MAX_AGE, VERSION
from monitor.server.snapshots.scheduler import SnapshotScheduler
from monitor.units import SECOND, date_of

_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'self'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'"
)
_PATIENCE = 0.12  # seconds that an answer waits for fresher numbers
_MOST_NOTICES = 5


class LivePage:
    def __init__(self, readings: Readings, scheduler: SnapshotScheduler, process: Process) -> None:
        self._readings, self._live, self._process = readings, readings.live, process
        self._refreshing = RepeatedWork[LiveResults](MAX_AGE / 2)
        self._models = ModelPages(self._live, scheduler, process.schema)
        self.figures, self._was_visited = PageFigures(scheduler), False

    def clear(self) -> None:
        for each in (self._refreshing, self._models.details, self.figures):
            each.clear()

    def respond(self, request: Request) -> Response:
        is_first = not self._was_visited
        page = self._page(PageChoice.of(request.query_params), request).encode(errors="replace")
        self.figures.tidy()
        if is_first:  # so that the next click need not wait for it
            threading.Thread(target=compile_all, daemon=True).start()
        headers = {"content-security-policy": _POLICY, "cache-control": "no-store"}
        if "gzip" in request.headers.get("accept-encoding", ""):
            page, headers["content-encoding"] = gzip.compress(page, 1), "gzip"
        return Response(page, 200, headers | {"vary": "accept-encoding"}, "text/html")

    def _refresh(self, deadline: float) -> tuple[bool, bool]:
        """Whether better numbers are about to come, and whether they have failed to."""
        # The first visit has the templates to compile, and so makes do with a scrape's numbers.
        is_first, self._was_visited = not self._was_visited, True
        if is_first and self._readings.recent():
            return True, False
        outcome, has_failed = self._refreshing.get(
            (), partial(self._readings.read, MAX_AGE), deadline
        )
        return not (outcome or has_failed), has_failed

    def _page(self, choice: PageChoice, request: Request) -> str:
        deadline, settings = time.monotonic() + _PATIENCE, self._live.settings
        is_pending, has_failed = self._refresh(deadline)
        reading, now = self._readings.recent(), self._live.clock()
        cards = cards_of(reading.current, self._process.flow, now) if reading else None
        unknown = ["evalmon failed to work out the numbers. See its log."] * has_failed
        card, model = _chosen(cards, choice, unknown) if cards is not None else None, None
        if card and reading:
            model = self._models.page(card, reading, choice, deadline, unknown)
            window = choice.window or (model["result"] and model["result"]["window"])
            span = choice.range or model["range"]
            choice = choice._replace(model=card.name, window=window, range=span)
            is_pending |= model["awaits_snapshot"] or not (model["details"] or model["failure"])
        ingestion = self._process.ingestion()
        return render(
            "live.html",
            title=_title(cards or [], card),
            version=VERSION,
            taken=f"{date_of(reading.taken):%H:%M:%S} UTC" if reading else "",
            age=(now - reading.taken) / SECOND if reading else 0,
            now=now,
            address=choice.link() if card else "",
            is_pending=is_pending,
            notices=[*(("warn", words) for words in unknown), *_notices(ingestion)],
            cards=cards,
            query=choice.q or "",
            matching=matching(cards or (), choice.q or ""),
            model=model,
            ingestion=reading and _totals(reading.current, ingestion),
            is_fleet=self._process.flow is None,
            has_token=bool(settings.token or settings.token_file),
            base=f"http://{request.headers.get('host', 'localhost')}/",
            settings=settings,
            log_fpr=settings.figure.log_fpr,
            RANGES=RANGES,
            loading="lazy",
            source=self.figures.source,
            link=choice.link,
            period_link=lambda cell: choice.link(start=cell.ends[0], stop=cell.ends[1]),
            model_link=lambda name: PageChoice(name).link(),
        )


def _title(cards: list[Card], chosen: Card | None) -> str:
    troubled = sum(card.concerns[0].tone >= Tone.WARN for card in cards)
    return f"({troubled}) " * bool(troubled) + (f"{chosen.name} · " if chosen else "") + "evalmon"


def _chosen(cards: list[Card], choice: PageChoice, unknown: list[str]) -> Card | None:
    """A model that is the only one needs no choosing."""
    if choice.model is None:
        return cards[0] if len(cards) == 1 and not choice.q else None
    if not (card := next((own for own in cards if own.name == choice.model), None)):
        hint = did_you_mean(choice.model, [own.name for own in cards]) if cards else ""
        hint = hint if hint.startswith("Did") else "It may be retired, or have sent no event yet."
        unknown.append(f"There is no model {quote(choice.model)}. {hint}")
    return card


def _notices(ingestion: Ingestion) -> Iterator[tuple[str, str]]:
    """What may make every model's numbers wrong. Each has a tone."""
    if ingestion.failure:
        yield "bad", f"Events cannot be stored: {ingestion.failure}"
    away = [own for own in ingestion.sources if not own["ok"] or own.get("state", "up") != "up"]
    for own in away[:_MOST_NOTICES]:
        said = f"Member {own['name']} is" if "state" in own else f"Source {own['name']}:"
        yield "warn" if own.get("state") == "stale" else "bad", f"{said} {own['detail']}."
    if len(away) > _MOST_NOTICES:
        yield "warn", f"And {len(away) - _MOST_NOTICES:,} more: see Sources, below."


def _totals(current: LiveResults, ingestion: Ingestion) -> dict[str, Any]:
    counters = current.counters
    seen = {each["model"]: each["seen"] for each in current.results if not each["segment"]}
    totals = {
        "Labelled events": sum(seen.values()),
        "Waiting for a label": counters.join.waiting.total(),
        "Waiting for a prediction": counters.join.waiting_labels.total(),
        "Rejected": counters.rejected.total(),
    }
    return ingestion._asdict() | {"totals": totals, "reasons": (+counters.rejected).most_common()}
