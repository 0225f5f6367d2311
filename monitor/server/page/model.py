"""What one model's page shows."""

from collections.abc import Callable
from typing import Any

from monitor.engine.evaluator import LiveSource
from monitor.outputs.findings.concerns import Concern
from monitor.outputs.segment_table import ranked_tables
from monitor.outputs.version_table import version_rows
from monitor.server.page.address import DEFAULT_RANGE, RANGES, PageChoice
from monitor.server.page.background import RepeatedWork
from monitor.server.page.cards import Card
from monitor.server.page.details import ModelDetails, details_of
from monitor.server.page.periods import period_of
from monitor.server.page.readings import PageReading
from monitor.server.page.snapshots import ShownSnapshot, shown_snapshot
from monitor.server.snapshots.scheduler import SnapshotScheduler
from monitor.stats.result import Result
from monitor.units import parse_duration

_LEAST_REST = 3.0  # seconds, between two readings of a history
_FAILED = "evalmon failed to read this history. See its log."


class ModelPages:
    def __init__(
        self,
        live: LiveSource,
        scheduler: SnapshotScheduler,
        schema_of: Callable[[str], dict[str, Any] | None],
    ) -> None:
        self._live, self._scheduler, self._schema_of = live, scheduler, schema_of
        self.details = RepeatedWork[ModelDetails](_LEAST_REST)

    def page(
        self,
        card: Card,
        reading: PageReading,
        choice: PageChoice,
        deadline: float,
        unknown: list[str],
    ) -> dict[str, Any]:
        """What the address names in vain is said in `unknown`."""
        model, current = card.name, reading.current
        if choice.range and choice.range not in RANGES:
            unknown.append(f"There is no range {choice.range}. This is {DEFAULT_RANGE}.")
        span = choice.range if choice.range in RANGES else DEFAULT_RANGE
        arguments = model, parse_duration(span.replace("1y", "366d")), self._scheduler.store
        details, has_failed = self.details.get(
            (model, span),
            lambda: details_of(self._live, reading, *arguments, self._schema_of),
            deadline,
        )
        results = [result for result in current.results if result["model"] == model]
        windows = {result["window"]: result for result in results if not result["segment"]}
        result = windows.get(choice.window or "", card.result)
        if choice.window and result and choice.window not in windows:
            unknown.append(f"There is no window {choice.window}. This is {result['window']}.")
        window = (
            result["window"] if result else next((c["window"] for c in current.comparisons), "")
        )
        in_window = [each for each in results if each["window"] == window]
        statuses = [status for status in current.alerts if status["model"] == model]
        degraded = [s["segment"] for s in statuses if s["segment"] and s["state"] == "degraded"]
        told = [(segment, "degraded: its alert fires") for segment in degraded]
        versions = [each for each in in_window if "version" in each]
        snapshot = self._snapshot(result, choice, unknown)
        period = None
        if (choice.start or choice.stop) and details and details.chronicle:
            try:
                ends = choice.start or "", choice.stop or ""
                period = period_of(details.chronicle, *ends, self._live.settings)
            except ValueError as error:
                unknown.append(str(error))
        return {
            "card": card,
            "concerns": _with_story(card.concerns, details),
            "is_withheld": any(each.badge == "withheld" for each in card.concerns),
            "range": span,
            "details": details,
            "failure": _FAILED * has_failed,
            "period": period,
            "windows": list(windows),
            "result": result,
            "colours": snapshot.colours if snapshot else {},
            "segments": next(ranked_tables(in_window, told), None),
            "versions": version_rows(versions) if versions else [],
            "alerts": next((status for status in statuses if not status["segment"]), None),
            "floors": [floor for floor in current.floors if floor["model"] == model],
            "comparisons": [
                each
                for each in current.comparisons
                if each["window"] == window and _is_of(model, each["a"], each["b"])
            ],
            "snapshot": snapshot,
            "awaits_snapshot": not snapshot and _can_be_drawn(result),
        }

    def _snapshot(
        self, result: Result | None, choice: PageChoice, unknown: list[str]
    ) -> ShownSnapshot | None:
        if not result:
            return None
        store, log_fpr = self._scheduler.store, self._live.settings.figure.log_fpr
        entries = store.of_window((result["model"], result["window"]))
        if not entries and _can_be_drawn(result):
            self._scheduler.request(result["model"])
        shown = shown_snapshot(store, entries, choice.taken, self._live.clock(), log_fpr)
        if choice.taken and not (shown and shown.is_chosen):
            instead = " These figures are of the latest." * bool(shown)
            unknown.append(f"No snapshot of {choice.taken} is kept.{instead}")
        return shown


def _can_be_drawn(result: Result | None) -> bool:
    return bool(result and result["events"] and "withheld" not in result)


def _is_of(model: str, *names: str) -> bool:
    return any(name == model or name.startswith(f"{model}@") for name in names)


def _with_story(concerns: list[Concern], details: ModelDetails | None) -> list[Concern]:
    """The history tells an episode under way better than its alert does."""
    falls = details.chronicle.falls if details and details.chronicle else []
    told = next((f.sentence for f in falls if not f.is_over and not f.segment and f.size > 0), None)
    return [
        own._replace(cause=told) if told and own.badge == "degraded" else own for own in concerns
    ]
