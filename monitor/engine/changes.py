"""What some rows do to a live engine, as a value: it can be stored first and applied after."""

from collections.abc import Sequence

import numpy as np
from msgspec import Struct, field
from msgspec.structs import replace

from monitor.engine.counters import Cause, Counters
from monitor.engine.join.rounds import Joined
from monitor.events.batch import NO_CLASS, Batch
from monitor.events.rejections import Rejected
from monitor.events.validation import ValidationResult


class Changes(Struct, frozen=True):
    now: int
    batches: list[tuple[str, Batch]]  # labelled events and corrections, by model
    counters: Counters
    predictions: dict[str, Batch] = field(default_factory=dict)  # unlabelled, for the estimate
    restarted: dict[str, int] = field(default_factory=dict)  # these start over, in a new epoch
    drift: dict[str, Batch] = field(default_factory=dict)  # what that warning keeps of them all


def changes_of(source: str, validated: ValidationResult, joined: Joined, now: int) -> Changes:
    """Also moves the labels that the join refused from `validated`'s accepted to its rejected."""
    counters = Counters(unlabelled=joined.unlabelled, join=joined.counts)
    for rejected in validated.rejected:
        if rejected.model is not None and rejected.reason != "too_many_models":
            counters.scores[rejected.model] += len(rejected)
            counters.last_sign[rejected.model] = now
            counters.out_of_range[rejected.model] += len(rejected)
            _blame(counters, rejected.model, rejected.reason, rejected.messages, len(rejected))
    if joined.refused:
        _reject_labels(source, validated, joined, counters)
    for rejected in (*validated.rejected, *validated.revoked):
        counters.rejected[rejected.reason] += len(rejected)
    for model, batch in validated.to_count:
        counters.scores[model] += len(batch)
        counters.last_arrival[model] = now
        # With a default label, even an event that brings its own waits to mature.
        if joined.counts.waiting.get(model) and batch.label.max(initial=NO_CLASS) != NO_CLASS:
            counters.last_label[model] = now
    validated.ignored = joined.ignored
    counters.last_label |= dict.fromkeys(+joined.counts.reported, now)
    for model, batch in joined.batches:
        counters.last_label[model] = now
        if batch.serial is not None:
            counters.labels[model] += len(batch)
    return Changes(now, joined.batches, counters)


def changes_by_time(joined: Joined, now: int) -> Changes:
    """Predictions that mature keep their model from retiring, but are no sign that labels come."""
    changes = changes_of("", ValidationResult(), joined, now)
    changes.counters.last_sign, changes.counters.last_label = changes.counters.last_label, {}
    return changes


def without_superseded(changes: Sequence[Changes]) -> list[Changes]:
    """A model's classes are renumbered when it starts over, so its earlier batches are void."""
    kept, over = [], set[str]()
    for each in reversed(changes):
        kept.append(_without(each, over) if over else each)
        over |= each.restarted.keys()
    return kept[::-1]


def _without(changes: Changes, models: set[str]) -> Changes:
    return replace(
        changes,
        batches=[(model, batch) for model, batch in changes.batches if model not in models],
        predictions={m: batch for m, batch in changes.predictions.items() if m not in models},
        drift={m: batch for m, batch in changes.drift.items() if m not in models},
    )


def _blame(counters: Counters, model: str, reason: str, messages: list[str], count: int) -> None:
    cause = Cause(reason, next(iter(messages), reason), count)
    counters.causes[model] = cause.against(counters.causes.get(model))


def _reject_labels(
    source: str, validated: ValidationResult, joined: Joined, counters: Counters
) -> None:
    for model, reason, lines, messages, are_lost in joined.refused:
        counters.labels[model] += len(lines)
        counters.refused_labels[model] += len(lines)
        _blame(counters, model, reason, messages, len(lines))
        if not are_lost:
            counters.rejected[reason] += len(lines)
            continue
        validated.rejected.append(Rejected(source, reason, lines, messages))
        validated.labels = [
            (scope, own[~np.isin(own.position, lines)])  # type: ignore[arg-type]
            for scope, own in validated.labels
        ]
