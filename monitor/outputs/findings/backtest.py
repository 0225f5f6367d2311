"""What a replay has found of each model."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from monitor.engine.core import Engine
from monitor.engine.view import SeriesKey, View
from monitor.outputs.findings.chronicle import Chronicle, chronicle_of
from monitor.outputs.findings.concerns import Concern, Tone, of_chance, ranked
from monitor.outputs.wording import between, several
from monitor.settings.spans import Span
from monitor.stats.alert_status import DRIFT, FLOOR, AlertEvent
from monitor.units import instant_of

_TOLD = 3  # falls


class Finding(NamedTuple):
    concerns: list[Concern]
    chronicle: Chronicle | None


class ReplayFindings(dict[str, Finding]):
    """By model. Each is worked out when it is first asked for, which is after the last result."""

    def __init__(self, engine: Engine, alerts: Sequence[AlertEvent]) -> None:
        self._engine, self._alerts = engine, alerts

    def __missing__(self, model: str) -> Finding:
        alerts = [event for event in self._alerts if event["model"] == model]
        series = self._engine.series[SeriesKey(model)]
        segments = [view for view in self.segments(model) if not self.is_fold(view)]
        chronicle = chronicle_of(series.view(Span("all")), segments, alerts)
        concerns = [*_of_falls(chronicle), *_of_floors(alerts), *_of_drift(alerts)]
        concerns += of_chance(*chronicle.auc) if chronicle and chronicle.auc else ()
        watch = self._of_watch(model)
        concerns = ranked([*concerns, watch])
        is_news = watch not in concerns and not (chronicle and chronicle.falls)  # beside the others
        self[model] = Finding([*concerns, *[watch] * is_news], chronicle)
        return self[model]

    def sentences(self, model: str) -> list[str]:
        return [own.sentence for own in self[model].concerns]

    def segments(self, model: str) -> list[View]:
        """Those that have a history, for its sake: their contents mean nothing."""
        own = (s for key, s in self._engine.series.items() if key.model == model and key.segment)
        return [series.view(Span("all")) for series in own if series.history]

    def is_fold(self, segment: View) -> bool:
        [(field, _)] = segment.series.segment
        return field.casefold() == self._engine.settings.figure.fold_field.casefold()

    def _of_watch(self, model: str) -> Concern:
        if not (watch := self._engine.series[SeriesKey(model)].watch):
            cause = "Its alerts are turned off, so the lack of any says nothing."
            return Concern(Tone.PLAIN, "not watched", "Nothing was watched", cause)
        if (status := watch.status())["state"] != "learning":
            return Concern(
                Tone.GOOD, "ok", "No fall was found", f"No alert fired. {status['summary']}"
            )
        headline = "Not watched at the end" if status["checks"] else "Nothing was watched"
        return Concern(Tone.PLAIN, "not watched", headline, status["summary"])


def _of_falls(chronicle: Chronicle | None) -> Iterator[Concern]:
    falls = chronicle.falls if chronicle else []
    for fall in falls[:_TOLD]:
        tone, badge, headline = Tone.BAD, "degraded", "Worse than usual at the end"
        if fall.is_over:
            tone, badge, headline = Tone.WARN, "fell", "It fell, and recovered"
        if fall.segment:
            badge, headline = "segment fell", "A segment fell" + ", and is back" * fall.is_over
        more = several(len(falls) - _TOLD, "smaller fall")
        rest = f"The report has {more} too." * (len(falls) > _TOLD and fall is falls[_TOLD - 1])
        # In the chronicle's order, and before floors and drift.
        yield Concern(tone, badge, headline, fall.sentence, rest, 1 + falls[0].size)


def _of_floors(alerts: Sequence[AlertEvent]) -> Iterator[Concern]:
    floors: dict[object, list[AlertEvent]] = {}
    for event in alerts:
        if event["alert"] == FLOOR:
            floors.setdefault(tuple(event["cause"].values()), []).append(event)
    for events in floors.values():
        fired = [event for event in events if event["state"] == "firing"]
        cause = f"{_dated(fired[-1])} It was broken {several(len(fired), 'time')}."
        side, limit = ("above", "limit") if fired[-1].get("low") is None else ("below", "floor")
        if events[-1] is fired[-1]:
            headline = f"{side.capitalize()} its {limit} at the end"
            yield Concern(Tone.BAD, f"{side} {limit}", headline, cause)
        else:
            headline = f"It was {side} its {limit}"
            yield Concern(Tone.WARN, f"was {side} {limit}", headline, cause, size=0.5)


def _of_drift(alerts: Sequence[AlertEvent]) -> Iterator[Concern]:
    events = [event for event in alerts if event["alert"] == DRIFT]
    if not (fired := [event for event in events if event["state"] == "firing"]):
        return
    cause, headline = fired[-1]["summary"], "Its scores are unusual at the end"
    if (last := events[-1])["state"] == "resolved":
        when = f"in events {fired[-1]['seen']:,} to {last['seen']:,}"
        if (since := fired[-1].get("since")) and last["time"]:
            when = between(instant_of(since), instant_of(last["time"]))
        headline, cause = "Its scores moved, and came back", f"They were unusual {when}."
    more = f" That is the last of {len(fired)} such warnings." * (len(fired) > 1)
    yield Concern(Tone.WARN, "drift", headline, cause + more)


def _dated(event: AlertEvent) -> str:
    when = f"{event['time'][:10]}" if event["time"] else f"event {event['seen']:,}"
    return f"At {when}: {event['summary']}"
