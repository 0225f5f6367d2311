"""How each live model is now. `ok` means that none of these concerns applies."""

from collections import defaultdict
from collections.abc import Iterator

from monitor.engine.counters import Counters
from monitor.engine.evaluator import LiveResults
from monitor.engine.label_flow import LabelFlow, ModelFlow
from monitor.events.incomplete import looks_like_an_id
from monitor.events.rejections import quote, typed
from monitor.events.roles import IMPLIED
from monitor.events.schema import HANDFUL
from monitor.outputs.findings.concerns import Concern, Tone, of_chance_in, ranked
from monitor.outputs.findings.falls import segment_name
from monitor.outputs.terminal import metric_value
from monitor.outputs.wording import capitalised, how_long, percent, several
from monitor.stats.alert_status import AlertStatus
from monitor.stats.floor_status import FloorStatus
from monitor.stats.headlines import title_of
from monitor.stats.result import Result
from monitor.units import MINUTE, instant_of

_PATIENCE = 15 * MINUTE  # at least, with a silence
_PAUSES = 2  # usual ones, after which it is too long
_LABELS_MISSED = 10  # that were to be expected
_MANY_REJECTED = 0.01
_MOST_SEGMENTS = 3


def health_of(current: LiveResults, flow: LabelFlow | None, now: int) -> dict[str, list[Concern]]:
    """By model, also of one whose every event is rejected. A fleet has no `flow`."""
    counters, found = current.counters, defaultdict[str, list[Concern]](list)
    whole = (each for each in current.results if not each["segment"])
    results = {each["model"]: each for each in sorted(whole, key=lambda r: r["events"])}  # largest
    withheld = {r["model"]: r["withheld"] for r in current.results if "withheld" in r}
    segments = defaultdict(list)
    for status in current.alerts:
        if not status["segment"]:
            found[status["model"]].append(_of_alert(status, now))
        elif status["state"] == "degraded":
            segments[status["model"]].append(_of_alert(status, now))
    models = {*results, *counters.last_arrival, *counters.scores, *counters.doubts}
    for model in models:
        own, why = found[model], counters.withheld(model) or withheld.get(model)
        if why:
            own[:] = [each for each in own if each.tone == Tone.BAD]
            is_seen = model in results or model in counters.last_arrival
            headline = "Its results are withheld" if is_seen else "Its events are rejected"
            own.append(Concern(Tone.WARN, "withheld", headline, capitalised(why), size=3))
        elif model in results and not own:
            cause = "Its alerts are turned off, so nobody would hear of a fall."
            own.append(Concern(Tone.PLAIN, "unwatched", "Not watched", cause))
        if model in results and not any(each.badge == "degraded" for each in own):
            own += of_chance_in(results[model])
        own += _worst_segments(segments[model])
        own += () if why else _of_rejections(model, counters, model in counters.last_arrival)
        own += _of_labels(model, counters, results.get(model), flow, now)
        own += _of_silence(model, counters, flow, now)
    for floor in current.floors:
        found[floor["model"]] += [_of_floor(floor)] if floor["state"] == "below" else []
    for drift in current.drift:
        if drift["state"] == "firing":
            cure = f"If the change was meant, run: {_reset(drift['model'])}"
            concern = Concern(Tone.WARN, "drift", "Its scores are unusual", drift["summary"], cure)
            found[drift["model"]].append(concern)
    return {model: ranked(found[model]) for model in models if found[model]}


def _of_alert(status: AlertStatus, now: int) -> Concern:
    summary = status.get("summary", "")
    if status["state"] == "ok":
        return Concern(Tone.GOOD, "ok", "All is well", summary)
    if status["state"] == "learning":
        return Concern(Tone.PLAIN, "learning", "It is too soon to tell", summary)
    lead = next(iter(status["checks"]), None)
    size = (lead["reference"] or 0) - (lead["current"] or 0) if lead else 0
    lasted = f" for {how_long(now - instant_of(since))}" if (since := status.get("since")) else ""
    if status["segment"]:
        headline = f"{segment_name(status['segment'])} has been worse than usual{lasted}"
        return Concern(Tone.BAD, "segment degraded", headline, summary, size=size)
    cure = f"Look at what changed then. If it was meant, run: {_reset(status['model'])}"
    return Concern(Tone.BAD, "degraded", f"Worse than usual{lasted}", summary, cure, 1 + size)


def _reset(model: str) -> str:
    return f"evalmon reset-reference --model {typed(model)}"


def _worst_segments(concerns: list[Concern]) -> list[Concern]:
    worst = ranked(concerns)[:_MOST_SEGMENTS]
    if more := len(concerns) - len(worst):
        worst[-1] = worst[-1]._replace(cure=f"So {'is' if more == 1 else 'are'} {more:,} more.")
    return worst


def _of_floor(floor: FloorStatus) -> Concern:
    side, limit = ("above", "limit") if floor.get("at_most") else ("below", "floor")
    window = floor["window"] + " events" * (floor["window"].isdecimal() or floor["window"] == "all")
    value = metric_value(floor["metric"], floor["value"])
    cause = f"{title_of(floor['metric'])} over {window} is {value}, {side} {floor['floor']:g}."
    return Concern(Tone.BAD, f"{side} {limit}", f"{side.capitalize()} its {limit}", cause)


def _of_rejections(model: str, counters: Counters, has_events: bool) -> Iterator[Concern]:
    """Fewer than would withhold the results."""
    rejected = counters.out_of_range[model] + counters.refused_labels[model]
    share = rejected / max(counters.scores[model], counters.labels[model], 1)
    is_many = share > _MANY_REJECTED and (rejected > HANDFUL / 2 or not has_events)
    if is_many and (cause := counters.causes.get(model)):
        said = f"{percent(min(share, 1))} of recent events are rejected: {cause.message}"
        yield Concern(Tone.WARN, "rejections", "Events are rejected", said, size=1)


def _of_silence(
    model: str, counters: Counters, flow: LabelFlow | None, now: int
) -> Iterator[Concern]:
    usual = flow.models.get(model, ModelFlow()).events.usual_pause if flow else 0
    if (silence := now - counters.last_arrival.get(model, now)) > max(_PATIENCE, _PAUSES * usual):
        cause = f"No event has come for {how_long(silence)}, so these numbers are old."
        cure = f"Check what sends them. If the model is retired, run: evalmon forget {typed(model)}"
        yield Concern(Tone.WARN, "stale", "Its events have stopped", cause, cure, 2)


def _of_labels(
    model: str, counters: Counters, result: Result | None, flow: LabelFlow | None, now: int
) -> Iterator[Concern]:
    own = flow.models.get(model, ModelFlow()) if flow else ModelFlow()
    strays, stray_id = flow.strays(model) if flow else (0, None)
    seen = result["seen"] if result else 0
    is_new = not seen and not counters.join.reported[model]
    is_overdue = not is_new and _is_overdue(model, counters, seen, own, now)
    predictions = several(own.unlabelled, "prediction")
    if (
        own.id
        and min(strays, own.unlabelled) >= HANDFUL
        and (is_new or is_overdue or 2 * strays >= own.unlabelled)
    ):
        cause = (
            f"{several(strays, 'label')} found no prediction, and {predictions} no label. "
            f"A prediction has the id {quote(own.id)}, and a label {quote(stray_id)}."
        )
        cure = "Send both with the same id, or pair them by another field: --field id=NAME."
        yield Concern(Tone.WARN, "ids do not match", "Its labels never match", cause, cure, 2.5)
    elif flow and flow.complete_until(model):
        cause = (
            f"No label has come for {how_long(now - counters.last_label.get(model, now))}. Until "
            "one does, predictions wait and get no default label, so these numbers are old."
        )
        cure = "Check what sends the labels."
        yield Concern(Tone.WARN, "labels stopped", "Its labels have stopped", cause, cure, 2)
    elif is_overdue:
        cause = f"No label has come with the last {predictions}, so these numbers are old."
        cause += _fields(own)
        yield Concern(Tone.WARN, "labels stopped", "Its labels have stopped", cause, _flags(own), 2)
    elif not seen and model in counters.last_arrival:
        is_lost = bool(own.unlabelled and not own.id)
        cause = "Predictions have come, but none counts with a label yet."
        cause += " They have no id, so no label can find them." * is_lost + _fields(own)
        tone, headline = (
            (Tone.WARN, "No label can come") if is_lost else (Tone.PLAIN, "No labels yet")
        )
        yield Concern(tone, "unlabelled", headline, cause, _flags(own) * is_new, 3.5 * is_lost)


def _is_overdue(model: str, counters: Counters, seen: int, own: ModelFlow, now: int) -> bool:
    """By how many predictions usually come for a label, and by how late labels usually are."""
    join = counters.join
    labels = max(seen - join.defaulted[model], join.reported[model], 1)
    lacking = counters.unlabelled[model] + join.waiting[model] + join.expired[model]
    a_label = max((seen + lacking - own.unlabelled) / labels, 2)
    if own.unlabelled < _LABELS_MISSED * a_label:
        return False
    if not (own.id and join.reported[model]):  # labels came with their events
        return own.unlabelled >= 100 or now - own.since > _PATIENCE
    pause = max(_PATIENCE, join.usual_delay(model), _PAUSES * own.labels.usual_pause)
    return now - own.since > pause


def _fields(own: ModelFlow) -> str:
    names = ", ".join(quote(name) for name in own.fields if not name.startswith(IMPLIED))
    return f" Their fields are {names}." * bool(names)


def _flags(own: ModelFlow) -> str:
    if not own.unused:
        return "Check what sends the labels." * bool(own.unlabelled)
    ids = [name for name in own.unused if looks_like_an_id(name)]
    label = typed(f"label={next((name for name in own.unused if name not in ids), 'NAME')}")
    cure = f"If one of them is the label, add --field {label}."
    if not own.id:
        cure += f" If labels come apart, add --field {typed('id=' + next(iter(ids), 'NAME'))}."
    return cure
