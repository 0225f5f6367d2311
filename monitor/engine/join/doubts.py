"""Whether the labels that a model has been joined with would mislead."""

from monitor.engine.join.counts import ANY_MODEL, FEW_CLASSES, TALLIES, JoinCounts
from monitor.events.classes import Classes
from monitor.events.incomplete import UNANSWERED
from monitor.events.parsed import DEFAULT_MODEL
from monitor.events.rejections import quote
from monitor.events.schema import HANDFUL
from monitor.settings.joining import Join
from monitor.settings.model import ModelSettings

_FEWEST = 10  # pairs
_TOLERATED = 0.1  # events without an answer, for each that has one
_NEARLY_ALL = 0.95
_CLEARLY = 0.2  # between two shares


def join_doubt(model: str, counts: JoinCounts, classes: Classes, join: Join) -> str | None:
    if join.has_default:
        return _all_default(model, counts, classes)
    return None if join.sampled else _one_sided(model, counts, classes)


def unanswered(
    model: str, counts: JoinCounts, classes: Classes, settings: ModelSettings
) -> str | None:
    """Where no prediction has ever come apart, a label with an id is an event without an answer."""
    labels = counts.waiting_labels
    alone = labels[model] + labels[ANY_MODEL] * (model == DEFAULT_MODEL)
    if alone <= max(_TOLERATED * classes.usage.events, HANDFUL) or not classes.usage.events:
        return None
    is_joined = any(any(own.values()) for own in (counts.waiting, counts.reported, counts.expired))
    if is_joined or settings.missing_prediction == "wrong" or settings.join.has_default:
        return None
    return (
        f"{alone:,} events have a label but no prediction, so the rest is a biased sample. "
        + UNANSWERED
    )


def _all_default(model: str, counts: JoinCounts, classes: Classes) -> str | None:
    """Labels come, and yet every event has the default one."""
    if len(classes.usage.true) != 1 or counts.defaulted[model] < _FEWEST:
        return None
    [name] = classes.usage.true
    if counts.reported[model] >= _FEWEST and counts.defaulted[model] < classes.usage.events:
        return (
            f"every label is {quote(name)}, and so is the default one. --default-label names the "
            "class of a prediction that gets no label."
        )
    if counts.reported[model] or (alone := counts.waiting_labels).total() < _FEWEST:
        return None
    [(scope, count)] = alone.most_common(1)
    whose = "" if scope == ANY_MODEL else f" for the model {quote(scope)}"
    return (
        f"every event has the default label, while {count:,} labels{whose} have found no "
        "prediction. Give a label its prediction's id, and its model's name or none."
    )


def _one_sided(model: str, counts: JoinCounts, classes: Classes) -> str | None:
    """Only one outcome is ever reported.

    Labels of a rare class are nearly all alike too, even as a fair sample. So they must also
    be unlike the predictions: name the positive class, which the model seldom does; or have
    picked out the predictions of their class.
    """
    lacking = counts.waiting[model] + counts.expired[model]
    if lacking <= classes.usage.events:
        return None
    predicted, paired, true = (counts.tally(name, model) for name in TALLIES)
    code, pairs, listed = int(true.argmax()), true.sum(), classes.now()
    if pairs < _FEWEST or true[code] < _NEARLY_ALL * pairs or code == FEW_CLASSES:
        return None
    usual = predicted[code] / max(predicted.sum(), 1)
    expected = true if code == listed.positive else paired
    if expected[code] / pairs - usual < _CLEARLY:
        return None
    others = [name for name in listed.names if name != listed.names[code]]
    other = others[0] if len(others) == 1 and " " not in others[0] else "CLASS"
    return (
        f"{true[code] / pairs:.0%} of the labels are {quote(listed.names[code])}, and {lacking:,} "
        "predictions have none, so the labelled ones are a biased sample. If no label means the "
        f"other class, add --default-label {other} --default-after TIME, where TIME is how long "
        "labels take. To evaluate only the labelled ones, add --join-sampled."
    )
