"""Reads one model's predictions by its schema: the score, the scores and the predicted class."""

import numpy as np
from msgspec import Struct

from monitor.arrays import Bools, Floats
from monitor.events.categorical import Categorical
from monitor.events.families import Family, named_family, speaks_of_scores
from monitor.events.fields import finite, read_names
from monitor.events.model_rows import ModelRows
from monitor.events.names import POOLED, class_name, is_label, is_too_long, mapping, spelt
from monitor.events.numbers import read_scores
from monitor.events.rejections import ValidityMask, quote
from monitor.events.schema import Schema
from monitor.events.scores import ClassScores, holds_many, is_structured_answer, read_class_scores
from monitor.events.table import Cells, Column, as_categorical, as_list, pick, value_at
from monitor.settings import Settings


class Predictions(Struct):
    prediction: Categorical
    score: Floats | None = None
    scores: ClassScores | None = None

    def scored(self) -> Bools:
        rows = (
            np.zeros(len(self.prediction), bool) if self.score is None else self.score == self.score
        )
        if self.scores is not None:
            rows |= ~np.isnan(self.scores.values).all(axis=0)
        return rows

    def given(self) -> Bools:
        """Which rows hold a prediction in any form."""
        return self.scored() | self.prediction.present()


def read_predictions(
    rows: ModelRows, schema: Schema, settings: Settings, validity: ValidityMask
) -> Predictions:
    return _Reading(rows, schema, settings, validity).read()


def is_fraction(numbers: Floats) -> Bools:
    return (numbers != np.floor(numbers)) & (numbers == numbers)  # type: ignore[no-any-return]


class _Reading:
    def __init__(
        self, rows: ModelRows, schema: Schema, settings: Settings, validity: ValidityMask
    ) -> None:
        self._rows, self._schema, self._settings = rows, schema, settings
        self._own, self._validity = rows.settings, validity
        self._declared = list(map(spelt, self._own.classes))
        self._is_unbounded = self._own.score_type != "probability"
        self._read = Predictions(Categorical.constant(None, len(rows)))

    def read(self) -> Predictions:
        rows, read, used = self._rows, self._read, self._rows.fields.used
        for role in ("score", "scores"):
            if (column := rows.output(role)) is not None:
                self._take_scores(column)
        if (column := rows.output("prediction")) is not None:
            self._take_prediction(column)
        if self._schema.columns:
            self._take_class_columns(self._schema.columns)
        is_asked = read.score is None and read.scores is None and self._own.score_of
        if is_asked and (column := rows.output("confidence")) is not None:
            self._take_scores(column)
            used["score"] = used["confidence"]
        if self._own.map_predictions:
            _translate(read, self._own.map_predictions)
        if self._own.score_of == "predicted":
            _unpack_winners(read)
        if self._schema.score_is_confidence:
            _as_top_scores(read)
        return read

    def _take_scores(self, column: Column) -> None:
        """Whatever the field is called, a number is a binary score and a list has one a class."""
        read, validity = self._read, self._validity
        binary = (
            None if holds_many(value_at(column, 0)) else read_scores(column, self._is_unbounded)
        )
        if binary is None or _has_lists(column, np.isinf(binary)):
            limit = self._settings.limits.classes
            scores, binary = read_class_scores(
                column, self._declared, limit, validity, self._is_unbounded
            )
            read.scores = _joined(read.scores, scores)
        if binary is not None:
            read.score = _filled(read.score, finite(binary, column, "score", validity))

    def _take_prediction(self, column: Column) -> None:
        read, validity = self._read, self._validity
        unscored = ~read.scored()
        if np.count_nonzero(unscored) and (is_score := self._scoring(column) & unscored).any():
            if is_score.all():
                self._take_scores(column)
                used = self._rows.fields.used
                used["scores" if read.score is None else "score"] = used["prediction"]
                return
            cells = list(zip(as_list(column), is_score.tolist(), strict=True))
            self._take_scores([cell if mine else None for cell, mine in cells])
            column = [None if mine else cell for cell, mine in cells]
        column = column.compact() if isinstance(column, Categorical) else column  # no other model's
        names = read_names(column, self._answer, "prediction", self._settings.limits.name, validity)
        if not all(name is None or is_label(name) for name in names.values):
            classes = {*self._declared, *self._own.map_predictions}
            classes |= {*(read.scores.names if read.scores else ())}
            classes |= {*(self._schema.columns.columns if self._schema.columns else ())}
            names = names.map(lambda name: name if is_label(name) or name in classes else None)
        read.prediction = names
        if any(map(self._is_stray_score, names.values)):
            validity.reject(
                names.apply(self._is_stray_score, bool),
                "ambiguous_field",
                "the prediction is a fraction, but the model has another score, or its first "
                "predictions were classes. Add --field score=NAME, and --field prediction= if it "
                "is the other.",
            )

    def _answer(self, cell: object) -> object:
        """A text that is too long to be a class is none of them."""
        name = class_name(cell)
        return POOLED if is_too_long(self._settings.limits.name, name) else name

    def _is_stray_score(self, name: str | None) -> bool:
        is_fraction = name is not None and name.startswith("0.") and name[2:].isdecimal()
        return (
            is_fraction
            and len(self._declared) <= 2
            and name not in (*self._declared, *self._own.map_predictions)
            and "prediction" not in self._settings.fields
        )

    def _scoring(self, column: Column) -> Bools:
        """Which predictions are scores: lists always, and numbers if the schema says so."""
        first = value_at(column, 0)
        if isinstance(column, np.ndarray | Cells) and isinstance(first, list | dict | np.ndarray):
            return np.ones(len(column), dtype=bool)
        if not self._schema.prediction_is_score:
            return as_categorical(column).apply(_holds_scores, bool)
        if not np.count_nonzero(is_text := np.isinf(read_scores(column, self._is_unbounded))):
            return ~is_text
        return ~is_text | as_categorical(column).apply(_holds_scores, bool)

    def _take_class_columns(self, family: Family) -> None:
        rows, read = self._rows, self._read
        columns = family.columns
        if speaks_of_scores(family.pattern) or "scores" in self._settings.fields:
            # A class that the model has gained since brings a column of the same form.
            known = {*columns.values(), *family.others}
            later = [name for name in rows.free if name not in known]
            columns = columns | named_family(later, family.pattern).columns if later else columns
        numbers = [self._column_of_scores(name) for name in columns.values()]
        if np.isnan(numbers[0]).all() and np.isnan(numbers).all():
            return
        if len(numbers) > 1:
            scores = ClassScores(list(columns), np.array(numbers))
            rows.fields.used["scores"] = _listed(list(columns.values()))
            if not self._is_unbounded:
                _reject_holes(scores, self._validity)
            read.scores = _joined(read.scores, scores)
        elif self._is_positive(next(iter(columns))):
            read.score = _filled(read.score, numbers[0])
            rows.fields.used["score"] = next(iter(columns.values()))

    def _column_of_scores(self, name: str) -> Floats:
        numbers, field = self._rows.numbers(name), self._rows.fields.field(name)
        if field is None or not np.count_nonzero(np.isinf(numbers)):
            return numbers
        cells = pick(field, self._rows.rows)
        return finite(read_scores(cells, self._is_unbounded), cells, "score", self._validity)

    def _is_positive(self, name: str) -> bool:
        wanted = [spelt(self._own.positive)] if self._own.positive else ["1", "yes", "positive"]
        return name.casefold() in map(str.casefold, wanted)


def _translate(read: Predictions, codes: dict[str, str]) -> None:
    translated = mapping(codes)
    read.prediction = read.prediction.map(translated)
    if read.scores:
        read.scores = ClassScores(list(map(translated, read.scores.names)), read.scores.values)


def _unpack_winners(predictions: Predictions) -> None:
    """Scores that name only the winner are a prediction with its confidence."""
    if predictions.scores is None:
        return
    given = ~np.isnan(predictions.scores.values)
    if (counts := given.sum(axis=0)).max() == 1:
        winners = np.where(counts, given.argmax(axis=0), len(given))
        predictions.prediction = Categorical(winners, [*predictions.scores.names, None])
        predictions.score = _filled(
            predictions.score, np.fmax.reduce(predictions.scores.values, axis=0)
        )
        predictions.scores = None


def _as_top_scores(read: Predictions) -> None:
    """Among many classes, a confidence is the score of the predicted class alone."""
    if read.score is None or read.scores is not None:
        return
    prediction, names = read.prediction, read.prediction.values
    values = np.full((len(names), len(prediction)), np.nan)
    values[prediction.codes, np.arange(len(prediction))] = read.score
    named = [place for place, name in enumerate(names) if name is not None]
    read.score = None
    read.scores = ClassScores([names[at] for at in named], values[named]) if named else None


def _reject_holes(scores: ClassScores, validity: ValidityMask) -> None:
    """One empty cell is a fault, unless the other classes make up the whole without it."""
    if np.count_nonzero(missing := np.isnan(scores.values)):
        total = np.where(np.isfinite(scores.values), scores.values, 0).clip(0, 1).sum(axis=0)
        validity.reject(
            (missing.sum(axis=0) == 1) & (total < 0.99),
            "bad_score",
            lambda row: (
                f"the score of {quote(scores.names[int(missing[:, row].argmax())])} is empty"
            ),
        )


def _holds_scores(cell: object) -> bool:
    """A class may well be called `(none)` or `[UNK]`."""
    if not isinstance(cell, str):
        return holds_many(cell)
    return holds_many(cell) and "0." in cell and not is_structured_answer(cell)


def _has_lists(column: Column, unread: Bools) -> bool:
    if not np.count_nonzero(unread):
        return False
    return any(map(holds_many, as_list(pick(column, np.flatnonzero(unread)))))


def _filled(first: Floats | None, second: Floats) -> Floats:
    return second if first is None else np.where(np.isnan(first), second, first)


def _joined(first: ClassScores | None, second: ClassScores | None) -> ClassScores | None:
    if first is None or second is None:
        return first or second
    unscored = np.isnan(first.values).all(axis=0)
    values = np.vstack([first.values, np.where(unscored, second.values, np.nan)])
    listed = [0 if own.listed is None else own.listed for own in (first, second)]
    return ClassScores([*first.names, *second.names], values, np.where(unscored, *listed[::-1]))


def _listed(names: list[str]) -> str:
    return ", ".join(names) if len(names) < 6 else f"{names[0]} to {names[-1]} ({len(names):,})"
