"""What the stored events of each model mean: its schema, classes and kind of scores."""

import logging
from itertools import compress
from typing import Any

import numpy as np
from msgspec import convert, to_builtins

from monitor.engine.core import Engine
from monitor.engine.counters import OUT_OF_RANGE
from monitor.engine.live import LiveEngine
from monitor.engine.series import Series
from monitor.engine.view import SeriesKey
from monitor.errors import InputError
from monitor.events.batch import NO_CLASS
from monitor.events.classes import ClassError, Classes
from monitor.events.description import given_settings
from monitor.events.names import spelt
from monitor.events.predictions import cut, highest
from monitor.events.rejections import quote, typed
from monitor.events.schema import Schema
from monitor.events.usage import ClassUsage
from monitor.store.records import StoredClasses, StoredModel, StoredSchema

log = logging.getLogger(__name__)


def store_model(live: LiveEngine, model: str) -> StoredModel:
    validator, settings = live.engine.validator, live.settings.of_model(model)
    classes, schema = validator.classes[model], validator.schemas.get(model) or Schema()
    return StoredModel(
        model,
        convert(classes.dump(), StoredClasses),
        classes.now().positive,
        settings.score_type,
        [settings.threshold],
        convert(to_builtins(schema, builtin_types=[bytes]), StoredSchema),
        _reading(live, model),
        model in live.counters.doubts,
    )


def _reading(live: LiveEngine, model: str) -> dict[str, Any]:
    own = live.settings.of_model(model)
    given = given_settings(
        own, "score_type", "score_of", "map_labels", "map_predictions", "missing_prediction"
    )
    return given | {
        "fields": live.settings.fields,
        "classes": list(own.classes),
        "positive": own.positive,
    }


def restore_model(engine: Engine, stored: StoredModel) -> str | None:
    """Returns the settings of the stored events, if today's would misread them."""
    classes = engine.validator.classes[stored.name] = engine.validator.new_classes(stored.name)
    if stored.schema:
        schema = convert(to_builtins(stored.schema, builtin_types=[bytes]), Schema)
        engine.validator.schemas[stored.name] = schema
    try:
        classes.resume(to_builtins(stored.classes), stored.positive)
    except ClassError:
        classes.load(to_builtins(stored.classes))
        names = list(map(quote, stored.classes.names))
        return (
            f"the classes {' and '.join(names)}, of which {names[stored.positive or 0]} is positive"
        )
    same = stored.score_type == engine.settings.of_model(stored.name).score_type
    return None if same else f"--score-type {stored.score_type}"


def recall_usage(live: LiveEngine, models: list[StoredModel]) -> None:
    """From the events that the windows hold."""
    validator = live.engine.validator
    for stored in models:
        classes, series = (
            validator.classes[stored.name],
            live.engine.series.get(SeriesKey(stored.name)),
        )
        held = [block.events for block in series.buffer.blocks] if series else []
        for events in held:
            validator.observe(stored.name, events)
        classes.usage.events = series.seen if series else 0
        classes.events = classes.usage.events + live.counters.join.waiting[stored.name]


def reopen_schemas(live: LiveEngine, models: list[StoredModel]) -> set[str]:
    """A model that has no schema, or new settings, infers one from its next events. Returns those
    whose events seemed misread, and would be read otherwise now."""
    validator, reread = live.engine.validator, set()
    for stored in models:
        model, now = stored.name, _reading(live, stored.name)
        if stored.schema and stored.reading == now:
            continue
        series = live.engine.series.get(SeriesKey(model))
        held = (series.seen if series else 0) + live.counters.join.waiting[model]
        before = validator.schemas.get(model) or Schema()
        is_doubted = stored.schema and (stored.is_doubted or validator.doubt(model))
        validator.schemas[model] = Schema(time_format=before.time_format, inherited=held)
        if series and not stored.schema:
            _recall_scored(validator.classes[model], series)
        if is_doubted and _is_reread(before, stored.reading, now):
            reread.add(model)
    return reread


def _recall_scored(classes: Classes, series: Series) -> None:
    batches = [block.events for block in series.buffer.blocks]
    rows = [
        ~np.isnan(b.score_rows(len(classes)))
        for b in batches
        if b.scores is not None and not b.binary
    ]
    if rows:
        shares = np.hstack(rows).mean(axis=1)
        classes.is_dense = bool(((shares == 0) | (shares > 0.9)).all())
        classes.add_scored(list(compress(classes.now().names, shares)))


def _is_reread(schema: Schema, before: dict[str, Any], now: dict[str, Any]) -> bool:
    """False where the new settings only confirm what was found."""
    fields = now["fields"].items() - before["fields"].items() - schema.fields.items()
    changed = {key for key in before.keys() | now.keys() if before.get(key) != now.get(key)}
    return bool(
        fields
        or changed & {"map_labels", "map_predictions"}
        or ("score_of" in changed and now.get("score_of") == "predicted")
        or ("classes" in changed and schema.doubt)
    )


def note_thresholds(live: LiveEngine, models: list[StoredModel]) -> bool:
    """Tells the alerts of the models whose threshold has changed, and says if any has."""
    changed = {
        each.name
        for each in models
        if (now := live.settings.of_model(each.name).threshold) not in each.threshold
        and (each.threshold or _was_cut_elsewhere(live, each.name, now))
    }
    for key, series in live.engine.series.items():
        if series.watch and key.model in changed:
            series.watch.forget_predictions()
    for model in changed & live.drift.watches.keys():
        live.drift.watches[model].forget_predictions()
    return bool(changed)


def _was_cut_elsewhere(live: LiveEngine, model: str, threshold: float | None) -> bool:
    """Where no threshold was stored: whether the last events would be predicted otherwise now."""
    series = live.engine.series.get(SeriesKey(model))
    if not series or not series.buffer.blocks:
        return False
    events, classes = series.buffer.blocks[-1].events, series.classes.now()
    if events.scores is None or classes.positive is None:
        return False
    if events.binary:
        now = cut(np.asarray(events.scores), classes.positive, series.settings.cut)
    else:
        now = highest(events.score_rows(len(classes.names)), classes, threshold)
    return bool(((now != events.predicted) & (now != NO_CLASS)).any())


def gaining_a_default(live: LiveEngine) -> list[str]:
    """The models whose events so far are only the reported outcome, and now have a default."""
    gaining = []
    for model, classes in live.engine.validator.classes.items():
        join, series = live.settings.of_model(model).join, live.engine.series.get(SeriesKey(model))
        if not (join.has_default and series and series.seen):
            continue
        has_matured = live.counters.join.defaulted[model]
        default = classes.usage.true[spelt(str(join.default_label))]
        is_reported_only = default < 0.05 * classes.usage.true.total()
        if not has_matured and is_reported_only and live.counters.join.waiting[model] > series.seen:
            gaining.append(model)
    return gaining


def recount(live: LiveEngine, model: str) -> None:
    """Its pairs leave the windows and the history, to count again with their cohorts."""
    log.warning("a model's pairs are counted again, with its default label", extra={"model": model})
    waiting = live.counters.join.waiting[model] + live.joiner.recount(model)
    live.drop_events(model)
    live.counters.join.waiting[model] = waiting
    live.counters.last_arrival[model] = live.clock()
    live.engine.validator.classes[model].usage = ClassUsage()


def to_start_over(
    live: LiveEngine, conflicts: dict[str, str | None], reread: set[str]
) -> list[str]:
    """The models whose events do not fit the settings, and are of no worth. Refuses any other."""
    over = []
    for model, conflict in conflicts.items():
        cause = live.counters.causes.get(model) if live.counters.withheld(model) else None
        if (conflict and cause and cause.reason == OUT_OF_RANGE) or model in reread:
            over.append(model)
        elif conflict:
            folder = live.settings.data_dir
            raise InputError(
                f"{folder} holds events of the model {quote(model)} that were read with "
                f"{conflict}. Keep that setting; or delete the model's state: "
                f"evalmon forget {typed(model)} --data-dir {typed(str(folder))}"
            )
    return over
