"""Infers a model's schema from some of its rows. Nothing else learns from the form of the data."""

import numpy as np
from msgspec.structs import replace

from monitor.arrays import Bools, Floats
from monitor.events import hints
from monitor.events.families import (
    Family,
    SeveralFamilies,
    find_family,
    named_family,
    speaks_of_scores,
)
from monitor.events.layout import Predictions, is_fraction, read_predictions
from monitor.events.model_rows import ModelRows
from monitor.events.names import is_label, spelt
from monitor.events.numbers import read_numbers
from monitor.events.schema import Schema, most_strays
from monitor.events.table import as_categorical
from monitor.settings import Settings

_SAMPLE = 1000  # rows in which columns are searched for scores
_RARE = 0.01  # so few fractions among 0s and 1s are slips, not scores


def infer(rows: ModelRows, settings: Settings) -> Schema:
    """Each step reads the rows by what the steps before it have found."""
    if refusal := hints.regression(rows):
        return Schema(refusal=refusal)
    schema = Schema(prediction_is_score=_prediction_is_score(rows, settings))
    read = _tried(rows, schema, settings)
    predicting = rows.predicting(read.given() | _has_bare_scores(rows))
    try:
        if family := _class_columns(rows, read, predicting, settings):
            read = _tried(rows, schema := replace(schema, columns=family), settings)
    except SeveralFamilies as doubt:
        if not _is_most(read.given(), predicting):
            return replace(schema, refusal=("ambiguous_field", str(doubt)))
    if _has_one_score(read) and _has_many_classes(rows, read):
        if rows.settings.score_of == "predicted":
            schema = replace(schema, score_is_confidence=True)
        elif refusal := hints.confidence_of_many(rows, read):
            return replace(schema, refusal=refusal)
    if not schema.score_is_confidence and (refusal := hints.two_classes_in_other_codes(rows, read)):
        return replace(schema, refusal=refusal)
    return hints.with_hints(schema, rows, read, settings)


def _tried(rows: ModelRows, schema: Schema, settings: Settings) -> Predictions:
    return read_predictions(rows, schema, settings, rows.validity.part(slice(None), ""))


def _prediction_is_score(rows: ModelRows, settings: Settings) -> bool:
    """It is where it holds fractions, in the rows that have no other score."""
    if (column := rows.output("prediction")) is None or rows.settings.map_predictions:
        return False
    numbers = read_numbers(column)
    if not is_fraction(numbers).any():
        return False
    unscored = ~_tried(rows, Schema(), settings).scored()
    names = np.count_nonzero(unscored & np.isinf(numbers))
    numbers = numbers[unscored & np.isfinite(numbers)]
    fractions = is_fraction(numbers) & ~np.isin(numbers, read_numbers(list(rows.settings.classes)))
    whole = numbers[~fractions]
    if fractions.sum() < names:
        return False
    could_be_scores = np.isin(whole, (0, 1)).all() or rows.settings.score_type != "probability"
    return bool(fractions.sum() > len(whole) * (_RARE if could_be_scores else 1))


def _has_bare_scores(rows: ModelRows) -> Bools:
    """The rows with a number in a field that is named after a class."""
    names = filter(None, (*rows.label.values, *rows.settings.classes))
    classes = {spelt(name).casefold() for name in names}
    found = np.zeros(len(rows), dtype=bool)
    for name in rows.free:
        if spelt(name).casefold() in classes:
            found |= np.isfinite(rows.numbers(name))
    return found


def _class_columns(
    rows: ModelRows, read: Predictions, predicting: Bools, settings: Settings
) -> Family | None:
    """Raises SeveralFamilies."""
    if (pattern := settings.fields.get("scores")) is not None or settings.fields.get("score"):
        return named_family(rows.free, pattern) if pattern and "*" in pattern else None
    if (
        not rows.free
        or not predicting.any()
        or (read.scores is not None and _is_most(read.scored(), predicting))
    ):
        return None
    free, is_scored = rows.free, _is_most(read.scored(), predicting)
    if is_scored:
        # A field that is called a score beats any guess, unless one score cannot be the whole.
        if not (_has_one_score(read) and _has_many_classes(rows, read)):
            return None
        free = tuple(filter(speaks_of_scores, free))
    declared = list(map(spelt, rows.settings.classes))
    classes = {*filter(is_label, (*rows.label.values, *read.prediction.values)), *declared}

    def sample(name: str) -> Floats:
        return (column := rows.numbers(name)[predicting])[:: len(column) // _SAMPLE + 1]

    def search(names: tuple[str, ...]) -> Family | None:
        found = find_family(names, classes, bool(declared), rows.settings.score_type, sample)
        if found or declared or _is_most(read.given(), predicting):
            return found
        # The labels may use other codes. Columns that add up to 1 are scores all the same.
        return find_family(names, (), False, rows.settings.score_type, sample)

    # Columns that few rows have may be an odd row's. If they fit the pattern, they are read anyway.
    usual = tuple(name for name in free if np.isnan(sample(name)).mean() < 0.5)
    family = search(usual)
    if usual != free and not (
        family and speaks_of_scores(family.pattern) and len(family.columns) > 1
    ):
        family = search(free)
    if family is None or (is_scored and len(family.columns) < 3) or _is_one_hot(family, rows, read):
        return None
    # A header in capitals does not respell the classes.
    known = {name.casefold(): name for name in sorted(classes)}
    columns = {
        name if name in classes else known.get(name.casefold(), name): column
        for name, column in family.columns.items()
    }
    alike = named_family(usual, family.pattern).columns.values()
    return Family(family.pattern, columns, tuple(sorted(set(alike) - set(columns.values()))))


def _is_one_hot(family: Family, rows: ModelRows, read: Predictions) -> bool:
    """Whether the columns spell the label, while a logged prediction says otherwise."""
    labels = rows.label.map(lambda name: name and name.casefold())
    labelled = labels.apply(is_label, bool)
    for name, column in family.columns.items():
        is_true = labels.apply({name.casefold()}.__contains__, bool)
        if (rows.numbers(column) != is_true)[labelled].any():
            return False
    pairs = zip(labels[labelled].tolist(), read.prediction[labelled].tolist(), strict=True)
    return any(answer and answer.casefold() != label for label, answer in pairs)


def _has_one_score(read: Predictions) -> bool:
    """In most of the rows that have any prediction."""
    if read.score is None or not _is_most(~np.isnan(read.score), given := read.given()):
        return False
    return read.scores is None or not _is_most(
        Predictions(read.prediction, None, read.scores).scored(), given
    )


def _is_most(some: Bools, every: Bools) -> bool:
    return bool(np.count_nonzero(some) * 2 > np.count_nonzero(every))


def _has_many_classes(rows: ModelRows, read: Predictions) -> bool:
    if rows.settings.classes:
        return len(rows.settings.classes) > 2
    counts = rows.label.counts() + as_categorical(read.prediction).counts()
    common = {n.casefold() for n, c in counts.items() if is_label(n) and c > most_strays(len(rows))}
    # Among hundreds of classes, none need be common.
    sizes = sorted(count for name, count in counts.items() if is_label(name))
    return len(common) > 2 or sum(sizes[-2:]) * 2 < sum(sizes)
