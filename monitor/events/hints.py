"""What a model's first rows suggest besides their form: other candidates for a role, and doubts."""

from collections import Counter
from collections.abc import Iterator, Sequence
from operator import eq
from typing import Any

import numpy as np
from msgspec.structs import replace

from monitor.arrays import Ints
from monitor.events.batch import versions_of
from monitor.events.categorical import Categorical
from monitor.events.classes import usual_positive
from monitor.events.codes import other_codes
from monitor.events.families import speaks_of_scores
from monitor.events.layout import Predictions, is_fraction
from monitor.events.model_rows import ModelRows
from monitor.events.names import class_name, is_label, plain_name
from monitor.events.numbers import read_numbers
from monitor.events.rejections import quote, typed
from monitor.events.rivals import MOST_FIELDS, find_rivals
from monitor.events.schema import Schema
from monitor.settings import Settings

FEWEST = 5  # rows: fewer may look like anything by chance

_SAMPLE = 2000  # rows
_REPEATED = 0.4  # of the rows: fewer may be retries


def regression(rows: ModelRows) -> tuple[str, str] | None:
    """Labels that are numbers and hardly ever repeat are no classes."""
    values = [name for name in rows.label.values if is_label(name)]
    if rows.settings.classes or len(values) < FEWEST or not rows.outputs:
        return None
    numbers, labelled = read_numbers(values), np.count_nonzero(rows.label.present())
    if not np.isfinite(numbers).all() or len(values) < min(labelled / 2, 100):
        return None
    column = rows.output("prediction")
    is_measured = is_fraction(numbers).mean() > 0.5 or (
        column is not None and np.mean(is_fraction(p := read_numbers(column)) & (abs(p) > 1)) > 0.5
    )
    message = (
        f"the labels are numbers such as {values[0]} and {values[1]} that hardly repeat, which "
        "looks like regression. evalmon evaluates classifiers only; if another field holds the "
        "class, add --field label=NAME."
    )
    return ("bad_label", message) if is_measured else None


def confidence_of_many(rows: ModelRows, read: Predictions) -> tuple[str, str] | None:
    predicted = list(filter(is_label, read.prediction.values))
    places = np.flatnonzero(rows.label.apply(is_label, bool))[:_SAMPLE]
    is_open = not (predicted or rows.settings.positive) and rows.free and len(places)
    if is_open and (rivals := find_rivals(rows, places, ())):
        label = rows.fields.used.get("label", "NAME")
        return "ambiguous_score", (
            f"there is one score beside over two classes. If {quote(label)} is the model's answer "
            f"and the score its confidence, add {as_confidence(rivals[0], label)}"
        )
    # A few rows may not predict every class, but a 0/1 model with odd labels is still binary.
    is_of_two = rows.settings.positive or usual_positive(predicted)
    is_among_labels = bool(predicted) and set(predicted) < set(rows.label.values)
    if rows.settings.score_of or (len(predicted) < 3 and (is_of_two or not is_among_labels)):
        return None
    return "ambiguous_score", (
        "there is one score beside a prediction of over two classes. If it is the confidence in "
        "the predicted class, add --score-of predicted; to leave it out, add --field score="
    )


def as_confidence(truth: str, answer: str) -> str:
    """The flags that read a score as the confidence in an answer."""
    fields = typed(f"label={truth}"), typed(f"prediction={answer}")
    return f"--field {fields[0]} --field {fields[1]} --score-of predicted"


def two_classes_in_other_codes(rows: ModelRows, read: Predictions) -> tuple[str, str] | None:
    """Where the scores allow just two classes. Others take any label, and `meaning` asks later."""
    is_of_two = read.score is not None if read.scores is None else len(read.scores.names) == 2
    if rows.settings.classes or not is_of_two:
        return None
    places = np.flatnonzero(rows.label.apply(is_label, bool) & read.given())[:_SAMPLE]
    both = zip(rows.label[places].tolist(), _answers(read, places), strict=True)
    pairs = Counter((label, answer) for label, answer in both if answer)
    true, predicted = (Counter(pair[side] for pair in pairs.elements()) for side in (0, 1))
    message = other_codes(true, predicted, pairs, read.scores.names if read.scores else ())
    return ("unknown_class", message) if message else None


def _answers(read: Predictions, places: Ints) -> list[str | None]:
    """The logged prediction, or else the class with the highest score."""
    logged = read.prediction[places].tolist()
    if read.scores is None:
        return logged
    values = np.nan_to_num(read.scores.values[:, places], nan=-np.inf)
    tops = (read.scores.names[place] for place in values.argmax(axis=0))
    return [own or top for own, top in zip(logged, tops, strict=True)]


def with_hints(schema: Schema, rows: ModelRows, read: Predictions, settings: Settings) -> Schema:
    places = np.flatnonzero(rows.validity.kept & read.given())[:_SAMPLE]
    if not len(places):
        return schema
    if not rows.label.present().any() and (likely := _likely_label(rows, read, places)):
        schema = replace(schema, likely_label=likely)
    notes, doubt = list(_unused_scores(rows, read, settings)), _unclaimed_column(schema, rows)
    if repeats := _repeated_ids(rows, places, settings):
        is_joined = not rows.label[places].present().all()
        doubt = doubt or (repeats if is_joined else None)
        notes += [] if is_joined else [repeats]
    return replace(schema, rivals=_rivals(rows, read, places), doubt=doubt, notes=tuple(notes))


def _rivals(rows: ModelRows, read: Predictions, places: Ints) -> tuple[str, ...]:
    """Looked for only where `meaning` may ask for them, since it takes reading every field."""
    places = places[rows.label[places].apply(is_label, bool)]
    if not (rows.free and len(places)):
        return ()
    label, predicted = rows.label[places].tolist(), _answers(read, places)
    is_suspect = label == predicted
    if read.score is not None:
        score = read.score[places]
        changes = np.diff(Categorical.of(label).codes[score.argsort()].astype(int))
        is_suspect |= int(np.count_nonzero(changes)) < 2 or not (score < 0.5).any()
    return find_rivals(rows, places, set(filter(None, predicted))) if is_suspect else ()


def _likely_label(rows: ModelRows, read: Predictions, places: Ints) -> str | None:
    """The field with no role that agrees best with the model's answers."""
    answers = _answers(read, places := places[:200])
    if read.score is not None and not any(answers):
        answers = ["1" if score >= 0.5 else "0" for score in read.score[places]]
    classes, agreement = {*answers, "0", "1"}, Counter[str]()
    for name in rows.free[:MOST_FIELDS]:
        column = rows.fields.field(name)
        if all(class_name(cell) in classes for cell in rows.cells(column, places[:5])):
            own = list(map(class_name, rows.cells(column, places)))
            if classes.issuperset(own) and len(set(own)) > 1:
                agreement[name] = sum(map(eq, own, answers))
    return max(agreement, key=agreement.__getitem__, default=None)


def _unused_scores(rows: ModelRows, read: Predictions, settings: Settings) -> Iterator[str]:
    if read.scored().any() or {"score", "scores"} & settings.fields.keys():
        return
    if "confidence" in rows.outputs:
        yield "a confidence is not used unasked. For its metrics, add --score-of predicted"
    elif names := score_candidates(rows):
        yield (
            f"there is no score, and so no AUC. If it is {' or '.join(map(quote, names[:3]))}, "
            f"add --field {typed(f'score={names[0]}')}"
        )


def score_candidates(rows: ModelRows) -> list[str]:
    speaking = filter(speaks_of_scores, rows.free[:MOST_FIELDS])
    return [name for name in speaking if np.isfinite(rows.numbers(name)).mean() > 0.5]


def _unclaimed_column(schema: Schema, rows: ModelRows) -> str | None:
    """Columns named after classes that need not add up to 1 may have another one beside them."""
    if not (family := schema.columns) or family.pattern != "*" or rows.settings.classes:
        return None
    own = np.array([rows.numbers(name) for name in family.columns.values()])
    if np.mean(np.abs(own.sum(axis=0) - 1) <= 0.05) > 0.9:
        return None
    for name in sorted(family.others)[:MOST_FIELDS]:
        numbers = rows.numbers(name)
        if ((numbers >= 0) & (numbers <= 1)).mean() > 0.9 and is_fraction(numbers).any():
            named = ",".join(family.columns)
            return (
                f"{quote(name)} may be the score of a class that is never the label. If so, add "
                f"--classes {typed(f'{named},{name}')}; if not, --classes {typed(named)}"
            )
    return None


def _repeated_ids(rows: ModelRows, places: Ints, settings: Settings) -> str | None:
    """Rows that share an id, and are not copies of each other."""
    if "id" in settings.fields or (column := rows.fields.peek("id")) is None:
        return None
    logged = rows.cells(column, places)
    if set(map(type, logged)) in ({int}, {str}) and len(set(logged)) == len(logged):
        return None  # at once, since each of a table's many small files is looked at
    ids: list[object] = list(map(plain_name, logged))
    if versions := versions_of(rows.segments, settings.segment_fields):  # each may answer an id
        ids = [id and (id, own) for id, own in zip(ids, versions[places].tolist(), strict=True)]
    given = len(ids) - ids.count(None)
    if given < FEWEST or (distinct := len(set(ids) - {None})) > (1 - _REPEATED) * given:
        return None

    def distinct_with(cells: Sequence[Any]) -> int:
        return len({(id, repr(cell)) for id, cell in zip(ids, cells, strict=True) if id})

    said = f"{given:,} rows have only {distinct:,} different ids"
    for name in rows.free[:MOST_FIELDS]:
        cells = rows.cells(rows.fields.field(name), places)
        if len(set(map(repr, cells))) ** 2 <= given and distinct_with(cells) == given:
            cure = f"If it names the model, add --field {typed(f'model={name}')}"
            return f"{said}, once for each {quote(name)}. {cure}"
    outputs = zip(*(rows.cells(each, places) for each in rows.outputs.values()), strict=True)
    if not rows.outputs or distinct_with(list(outputs)) - distinct < _REPEATED * given:
        return None
    name = rows.fields.roles.get("id", ["NAME"])[0]
    unique = (
        other
        for other in rows.free[:MOST_FIELDS]
        if len(set(map(repr, own := rows.cells(rows.fields.field(other), places)))) == len(own)
        and not isinstance(own[0], float)
    )
    other, same = typed(f"id={next(unique, 'NAME')}"), typed(f"id={name}")
    return (
        f"{said}. Name a field that is unique, as in --field {other}; or add "
        f"--field {same}, and each different prediction under an id starts a new pair"
    )
