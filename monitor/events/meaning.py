"""Whether a model's labelled events make sense as they were read. If not, its numbers would be
right for the wrong question, so a replay stops and a sidecar withholds them.

Each doubt names its cure, and an explicit setting always ends it.
"""

from collections import Counter
from collections.abc import Iterator

from monitor.events import free_text
from monitor.events.classes import Classes
from monitor.events.codes import other_codes
from monitor.events.families import named_family
from monitor.events.hints import FEWEST, as_confidence
from monitor.events.names import POOLED
from monitor.events.rejections import quote, typed
from monitor.events.schema import HANDFUL, Schema
from monitor.settings import Settings
from monitor.settings.model import ModelSettings

_LIVE_RARER = 30  # events of the rarer class: a stream's first few are often all right
_MANY_NEGATIVES = 30  # confident ones are doubt enough, even before a positive is predicted


def doubt(
    model: str, schema: Schema, classes: Classes, settings: Settings, is_live: bool = False
) -> str | None:
    own, rarer = settings.of_model(model), _LIVE_RARER if is_live else 2
    return (
        schema.doubt
        or _unread_column(schema, classes, HANDFUL if is_live else 0)
        or _other_codes(classes)
        or _pooled_in_error(classes, own, is_live)
        or _unpooled(classes, model if is_live else None)
        or _confidence(schema, classes, own, settings, rarer)
        or _label_is_the_answer(schema, classes, settings, rarer)
    )


def notes(model: str, schema: Schema, classes: Classes, settings: Settings) -> Iterator[str]:
    own = settings.of_model(model)
    yield from schema.notes
    if classes.usage.is_perfect and _has_both(classes, 2) and "label" not in settings.fields:
        yield "the model is never wrong. Make sure that the label is the truth, and not its answer"
    is_high = 0.5 <= classes.usage.lowest_score < 1 and own.score_type == "probability"
    if is_high and _has_both(classes, HANDFUL) and not own.score_of:
        yield "the score is never below 0.5. Make sure that it is not a confidence"
    if pooled := classes.usage.predicted[POOLED]:
        yield f"{pooled:,} predictions are none of the classes, and count as wrong under {POOLED}"


def _has_both(classes: Classes, rarer: int) -> bool:
    counts = classes.usage.true.most_common(2)
    return classes.usage.events >= FEWEST and len(counts) == 2 and counts[1][1] >= rarer


def _unread_column(schema: Schema, classes: Classes, strays: int) -> str | None:
    """A column that is named after a label which came only after the schema was settled."""
    if not (family := schema.columns) or classes.is_declared:
        return None
    for name, column in named_family(family.others, family.pattern).columns.items():
        if name in classes or classes.refused_labels[name.casefold()] > strays:
            return (
                f"the column {quote(column)} turns out to be a class's score. Name all the "
                f"classes, as in --classes {typed(','.join([*family.columns, name]))}"
            )
    return None


def _other_codes(classes: Classes) -> str | None:
    usage = classes.usage
    if classes.is_declared:
        return None
    predicted, pairs = usage.predicted.copy(), usage.pairs.copy()
    for name, rows in classes.refused_predictions.most_common(1):
        predicted[name] += rows
        pairs.update({(label, name): 0 for label in usage.true})
    if len(classes.pooled) == 1:  # which may be a code rather than free text
        [name] = classes.pooled.values()
        predicted = Counter({name if n == POOLED else n: c for n, c in predicted.items()})
        pairs = Counter({(y, name if n == POOLED else n): c for (y, n), c in pairs.items()})
    return other_codes(usage.true, predicted, pairs, classes.scored)


def _pooled_in_error(classes: Classes, own: ModelSettings, is_live: bool) -> str | None:
    usage = classes.usage
    if not is_live and (late := sorted(n for n in usage.true if n.casefold() in classes.pooled)):
        return (
            f"predictions of {quote(late[0])} were taken for none of the classes, before it came "
            "as a label. Name the classes with --classes."
        )
    is_obeyed = own.map_predictions or own.missing_prediction == "wrong"
    if is_obeyed or usage.events < FEWEST or usage.predicted[POOLED] <= usage.events / 2:
        return None
    example = min(classes.pooled.values(), default="ANSWER")
    return (
        f"most predictions, such as {quote(example)}, are none of the classes. Translate them with "
        f"--map-predictions ANSWER=CLASS; to count them as wrong, map one of them to {POOLED}."
    )


def _unpooled(classes: Classes, live_model: str | None) -> str | None:
    """Answers that became classes because they came before the labels that would have told."""
    true, predicted = classes.usage.true, classes.usage.predicted
    if classes.is_declared or not free_text.are_all_classes(true):
        return None
    odd = [n for n, _ in predicted.most_common() if n not in true and n != POOLED]
    odd = [name for name in odd if name not in classes.scored]
    if not (
        free_text.are_too_many(len(odd), true)
        or free_text.are_too_many(len(free_text.sentences(odd, true)), ())
        or (len(true) == 2 and sum(predicted[name] for name in odd) > HANDFUL)
    ):
        return None
    again = f", and run: evalmon forget {typed(live_model)}" if live_model else ""
    return (
        f"some predictions, such as {quote(odd[0])}, are never a label. To count them as wrong, "
        f"add --classes={typed(','.join(sorted(true)))}{again}. If they are classes, name them too."
    )


def _confidence(
    schema: Schema, classes: Classes, own: ModelSettings, settings: Settings, rarer: int
) -> str | None:
    """A confidence between two classes is at least 0.5."""
    usage, listed = classes.usage, classes.now()
    if own.score_of or own.score_type != "probability" or usage.lowest_score < 0.5:
        return None
    if listed.positive is None or max(high for _, high in usage.scores.values()) == 0.5:
        return None
    positives = usage.predicted[listed.names[listed.positive]]
    negatives = usage.predicted.total() - positives
    if "prediction" in schema.fields and not schema.prediction_is_score:
        is_logged = own.threshold is None
        if (
            negatives >= (1 if positives else _MANY_NEGATIVES)
            if is_logged
            else _has_both(classes, rarer)
        ):
            return (
                "the score is never below 0.5, even where the negative class is predicted, so it "
                "may be the confidence in the predicted class. Add --score-of predicted, or "
                "--score-of positive."
            )
    elif schema.rivals and _has_both(classes, rarer):
        label, rival = schema.fields.get("label", "NAME"), schema.rivals[0]
        truth, answer = (label, rival) if "label" in settings.fields else (rival, label)
        return (
            f"the score is never below 0.5, so it may be the confidence in a predicted class. If "
            f"{quote(answer)} is that class, add {as_confidence(truth, answer)}. If the score is "
            "the positive class's, add --score-of positive."
        )
    return None


def _label_is_the_answer(
    schema: Schema, classes: Classes, settings: Settings, rarer: int
) -> str | None:
    if "label" in settings.fields or not schema.rivals:
        return None
    if not (classes.usage.is_perfect and _has_both(classes, rarer)):
        return None
    label, rivals = schema.fields.get("label", "NAME"), schema.rivals[:3]
    truth, same = typed(f"label={rivals[0]}"), typed(f"label={label}")
    return (
        f"{quote(label)} agrees with the model on every row, so it may be the model's answer, and "
        f"{' or '.join(map(quote, rivals))} the truth. If so, add --field {truth}; if "
        f"the model is perfect, add --field {same}"
    )
