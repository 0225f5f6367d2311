"""From a member's summary to sketches that are safe to merge."""

from itertools import pairwise
from math import inf, isfinite
from typing import NamedTuple

import msgspec
import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from monitor.engine.blocks import CompactedBlock
from monitor.engine.class_agreement import ModelClasses
from monitor.engine.counters import OUT_OF_RANGE, Counters
from monitor.engine.periods import LENGTHS
from monitor.engine.versions import MOST_MARKS
from monitor.engine.view import SeriesKey
from monitor.events.batch import NO_SERIAL
from monitor.events.rejections import quote
from monitor.fleet import wire, withholding
from monitor.fleet.counters import MemberCounters, counters_of, flattened
from monitor.settings.limits import Limits
from monitor.settings.spans import Span, span
from monitor.stats.alert_status import AlertStatus
from monitor.stats.histogram import ScoreHistogram, ranks
from monitor.stats.sketch import Sketch
from monitor.store.fleet_tables import Slot
from monitor.store.sketches import SketchRecord, unpack

Size = tuple[int | None, int | None]  # a window's events and duration, however it is spelt

_RESIDUE = 1e-6  # the share of a sum of weights that corrections and rounding may leave


class BadSummary(Exception):
    """Says why a member cannot be counted."""


class MemberWindow(NamedTuple):
    serial: int
    events: int
    end: int | None
    sketch: Sketch | None


class MemberSlot(NamedTuple):
    series: SeriesKey
    slot: Slot
    periods: list[CompactedBlock]


class MemberSummary(Struct, frozen=True, eq=False):
    record: wire.SummaryRecord  # without its series, or its history's slots
    windows: dict[Size, str]
    seen: dict[SeriesKey, int]
    parts: dict[tuple[SeriesKey, Size], MemberWindow]
    counters: MemberCounters
    withheld: dict[str, str]  # why, by model
    alerts: dict[SeriesKey, AlertStatus]
    coded: dict[str, ModelClasses]  # the models that offer a history, as that numbers their classes
    slots: list[MemberSlot]
    size: int  # in bytes


class _Version(msgspec.Struct):
    format: int


def parse_summary(
    body: bytes, limits: Limits, before: MemberSummary | None = None
) -> MemberSummary:
    """What has not changed since `before` is not checked, or held, twice. Raises BadSummary."""
    try:
        if (version := msgspec.msgpack.decode(body, type=_Version).format) != wire.FORMAT_VERSION:
            raise BadSummary(
                f"its summary has format {version}, and this evalmon reads {wire.FORMAT_VERSION}. "
                "Upgrade the older of the two."
            )
        record = msgspec.msgpack.decode(body, type=wire.SummaryRecord)
        with np.errstate(all="ignore"):  # what overflows fails a check
            return replace(_validated(record, limits, before), size=len(body))
    except (ValueError, RecursionError, msgspec.MsgspecError) as error:
        raise BadSummary(f"its response is not a valid summary: {str(error)[:200]}") from None


def _validated(
    record: wire.SummaryRecord, limits: Limits, before: MemberSummary | None
) -> MemberSummary:
    _require(len(record.models) <= limits.models, "there are more models than limits.models")
    for model in record.models.values():
        _check_model(model, limits)
    for model_name, versions in record.versions.items():
        _require(model_name in record.models, f"model {quote(model_name)} has no classes")
        _require(len(versions) <= MOST_MARKS, "a model has too many versions")
    for alerts in record.alerts:
        _require(len(alerts["segment"]) <= 1, "a segment has several fields")
        values = [v for check in alerts["checks"] for v in check.values() if isinstance(v, float)]
        _require(all(map(isfinite, values)), "an alert's value is not finite")
    sizes = [(window.events, window.duration) for window in record.windows]
    for window, size in zip(record.windows, sizes, strict=True):
        _require(span(window.name) == Span(window.name, *size), "a window is not as its name says")
    known = before.parts if before and before.record.run == record.run else {}
    seen, parts = {}, {}
    for series in record.series:
        key = SeriesKey(series.model, (series.segment,) if series.segment else ())
        _require(key not in seen, f"a series of model {quote(key.model)} comes twice")
        _require(key.model in record.models, f"model {quote(key.model)} has no classes")
        _require(len(series.parts) == len(sizes), "a series lacks a window")
        seen[key] = series.seen
        for size, part in zip(sizes, series.parts, strict=True):
            if part is None:
                continue
            _require(part.events <= series.seen, "a window has more events than its series")
            if (old := known.get((key, size))) and old.serial == part.serial:
                sketch = old.sketch
            else:
                sketch = (
                    _sketch(part.sketch, record.models[key.model], part.events)
                    if part.sketch
                    else None
                )
            parts[key, size] = MemberWindow(part.serial, part.events, part.end, sketch)
    _require(all(SeriesKey(model) in seen for model in record.models), "a model has no series")
    flat = flattened(record, seen)
    withheld = _withheld(record, counters_of(flat))
    for (key, _), own in parts.items():
        _require(own.sketch or not own.events or key.model in withheld, "a sketch is missing")
    windows = {size: window.name for size, window in zip(sizes, record.windows, strict=True)}
    rest, coded, slots = replace(record, series=[]), {}, []
    if history := record.history:
        _require(history.after <= history.through, "the history's serials fall")
        coded = {model: _coded(record, model, names) for model, names in history.classes.items()}
        slots = [_slot(each, coded, seen) for each in history.slots]
        _check_apart(slots)
        rest.history = replace(history, slots=[])
    statuses = {SeriesKey(s["model"], tuple(s["segment"].items())): s for s in record.alerts}
    return MemberSummary(rest, windows, seen, parts, flat, withheld, statuses, coded, slots, size=0)


def _withheld(record: wire.SummaryRecord, counters: Counters) -> dict[str, str]:
    # Release 0.1.0 sends no reasons, since it has only one.
    reasons = record.withheld or {}
    return {
        model: withholding.explained(reasons.get(model, OUT_OF_RANGE))
        for model in counters.scores
        if counters.withheld(model)
    }


def _coded(record: wire.SummaryRecord, model: str, names: list[str]) -> ModelClasses:
    listed = record.models.get(model)
    if listed is None or sorted(names) != sorted(listed.classes):
        raise ValueError(f"the history of model {quote(model)} has other classes than the model")
    return replace(listed, classes=tuple(names))


def _slot(
    record: wire.SlotRecord, models: dict[str, ModelClasses], seen: dict[SeriesKey, int]
) -> MemberSlot:
    key, slot = (
        SeriesKey(record.model, tuple(record.segment.items())),
        Slot(record.start, record.length),
    )
    _require(key in seen and key.model in models, "a slot has no series")
    _require(slot.length in LENGTHS and slot.start % slot.length == 0, "a slot is not aligned")
    events = sum(each.events for each in record.periods)
    _require(0 < events <= seen[key], "a slot has no events, or more than its series")
    periods = []
    for each in record.periods:
        first, last = each.times
        # What release 0.1.0 had compacted may last longer than its slot.
        _require(slot.start <= first < slot.end and first <= last, "a period is not in its slot")
        sketch = _sketch(each.sketch, models[key.model], each.events)
        periods.append(CompactedBlock(sketch, each.events, (0, 0), each.times, (NO_SERIAL,) * 2))
    return MemberSlot(key, slot, periods)


def _check_apart(slots: list[MemberSlot]) -> None:
    for (key, slot), (next_key, next_slot) in pairwise(sorted(each[:2] for each in slots)):
        _require(key != next_key or slot.end <= next_slot.start, "slots overlap")


def _check_model(model: ModelClasses, limits: Limits) -> None:
    count = len(model.classes)
    _require(count <= max(limits.classes, 2), "a model has more classes than limits.classes")
    _require(0 < count == len(set(model.classes)), "a model's classes are not distinct")
    _require(model.positive in (None, *model.classes), "the positive class is not a class")
    _require(model.binary or not model.assumed, "a class is assumed for no reason")
    _require(
        not model.binary or (count == 2 and model.positive), "a binary score needs two classes"
    )


def _sketch(record: SketchRecord, model: ModelClasses, events: int) -> Sketch:
    count = len(model.classes)
    positive = None if model.positive is None else model.classes.index(model.positive)
    sketch = unpack(record, count, positive, model.score_type)
    _check_cells(sketch, events)
    _require(
        max([*sketch.columns, *(sketch.lost or ())], default=0) < count, "scores have no class"
    )
    if sketch.has_binary_score:
        _require(count == 2 and set(sketch.columns) <= {positive}, "a binary score is not alone")
    if sketch.scored_cells or sketch.top:
        _require(sketch.columns, "scored events have no scores")
    scored = sketch.scored() if sketch.scored_cells else sketch
    if scored is not sketch:
        _check_cells(scored, sketch.events)
    support = np.bincount(scored.cell_classes()[0], scored.sums[1], count)
    total = float(scored.sums[1].sum())
    for code, histogram in sketch.columns.items():
        _check_histogram(histogram, model.score_type, float(support[code]), total)
    if calibration := sketch.calibration_sums:
        losses = [calibration.log_loss, calibration.squared_error]
        is_unknown = record.calibration is None and np.isnan(losses).all()
        values = np.append([] if is_unknown else losses, calibration.bins)
        _require(np.isfinite(values).all(), "a sum of calibration is not finite")
        _require(values.min() >= -_RESIDUE * total, "a sum of calibration is negative")
        _require(
            abs(calibration.total - total) <= _RESIDUE * total, "the calibration does not add up"
        )
    if top := sketch.top:
        beyond = abs(top.hits - total / 2) > (0.5 + _RESIDUE) * total  # unknown ones are NaN
        _require(top.fewest <= top.most and not beyond.any(), "the top classes do not add up")
    return sketch


def _check_cells(sketch: Sketch, events: int) -> None:
    count, sums, (label, predicted) = sketch.classes, sketch.sums, sketch.cell_classes()
    _require(((label >= 0) & (label < count) & (predicted < count)).all(), "a cell has no class")
    totals = sums.sum(axis=1, keepdims=True)
    _require(np.isfinite(totals).all(), "a weight is not finite")
    _require((sums >= -_RESIDUE * totals).all(), "a weight is negative")
    _require((sums[0] % 1 == 0).all() and totals[0] <= events, "the counts do not add up")


def _check_histogram(histogram: ScoreHistogram, score_type: str, own: float, total: float) -> None:
    scores, mixed = histogram.scores, histogram.mixed.view(np.uint8)
    for weights, expected in ((histogram.positives, own), (histogram.negatives, total - own)):
        _require(weights.min(initial=0) >= 0, "a weight is negative")
        gap = abs(weights.sum(dtype=float) - expected)
        _require(gap <= _RESIDUE * total, "the scores' weights do not add up")
        _require(len(scores) == len(weights) == len(mixed), "columns are ragged")
    lowest, highest = (-_RESIDUE, 1 + _RESIDUE) if score_type == "probability" else (-inf, inf)
    named = histogram.named().scores
    _require(((named >= lowest) & (named <= highest)).all(), "a score is out of range")
    rows = ranks(scores, score_type == "probability") >> histogram.shift
    _require((rows[1:] > rows[:-1]).all(), "scores are out of order")
    _require(mixed.max(initial=0) <= 1, "a flag is neither 0 nor 1")


def _require(holds: object, otherwise: str) -> None:
    if not holds:
        raise ValueError(otherwise)
