"""A field that holds every class's score: a list in class order, or an object by class."""

import re
from collections.abc import Sequence
from itertools import chain, compress
from typing import Any

import msgspec
import numpy as np
from msgspec import Struct

from monitor.arrays import Bools, Floats, Ints
from monitor.events.categorical import Categorical
from monitor.events.names import class_name
from monitor.events.numbers import FARTHEST, read_scores
from monitor.events.packed import packed_rows
from monitor.events.rejections import ValidityMask, quote
from monitor.events.table import Cells, Column, as_list, is_empty, value_at

_WRAPS = {"label", "values"}  # an object with such a key may not be one by class
_NUMPY_SCALAR = re.compile(r"np\.\w+\(([^()]*)\)")


class ClassScores(Struct, frozen=True):
    names: Sequence[str]
    values: Floats  # a row for each name; NaN where an event lacks that score
    listed: Ints | None = None  # the length of each event's list, where its places are the names


def holds_many(value: Any) -> bool:
    """Whether a cell is a list or an object, or the text of one."""
    if isinstance(value, str):
        start = value.lstrip()[:1]
        return start in ("[", "{") or (start == "(" and ", " in value)  # (1.5) is a negative
    return isinstance(value, list | tuple | dict | np.ndarray)


def is_structured_answer(text: str) -> bool:
    """Whether this is the text of an object that holds words, and so no scores by class.

    >>> is_structured_answer('{"answer": "cat", "sure": 0.9}'), is_structured_answer('{"cat": 0.9}')
    (True, False)
    """
    cell = _plain(text) if ":" in text else None
    return isinstance(cell, dict) and bool(np.isinf(read_scores(list(cell.values()), False)).any())


def read_class_scores(
    column: Column,
    declared: Sequence[str],
    most_classes: int,
    validity: ValidityMask,
    is_unbounded: bool,
) -> tuple[ClassScores | None, Floats | None]:
    """The scores by class, and the binary scores of the rows that hold just one number."""
    members = column.members() if isinstance(column, Cells) else None
    if members and _is_vector(members):
        return read_class_scores(members["values"], declared, most_classes, validity, is_unbounded)
    if members and not is_pair(members) and (names := _class_names(members)):
        values = np.array([read_scores(each, is_unbounded) for each in members.values()])
        return _checked(ClassScores(names, values), column, validity), None
    cells, rows = column, None
    if isinstance(column, np.ndarray) and column.ndim == 2 and column.dtype.kind in "iuf":
        rows, names = column.T.astype(np.float64, order="C"), _positions(column.shape[1], declared)
    else:
        cells = _parse_texts(as_list(column))
        if not is_pair(first := cells[0]) and (rows := packed_rows(cells)) is not None:
            names = _class_names(first) if type(first) is dict else _positions(len(rows), declared)
    if rows is not None and 1 < len(names) <= most_classes:
        rows = rows.clip(-FARTHEST, FARTHEST) if is_unbounded else rows
        is_named = declared or isinstance(value_at(cells, 0), dict)
        listed = None if is_named else np.full(rows.shape[1], len(rows), dtype=np.int32)
        return _checked(ClassScores(names, _strict(rows), listed), column, validity), None
    scores, binary = _read_unlike(as_list(cells), declared, most_classes, validity, is_unbounded)
    return scores and _checked(scores, column, validity), binary


def _read_unlike(
    cells: Sequence[Any],
    declared: Sequence[str],
    most: int,
    validity: ValidityMask,
    is_unbounded: bool,
) -> tuple[ClassScores | None, Floats | None]:
    """Rows that differ in their classes, their order or their form."""
    cells = [
        cell if type(cell) is dict and _WRAPS.isdisjoint(cell) else _plain(cell) for cell in cells
    ]
    binary = read_scores(
        [None if type(cell) in (list, dict) else cell for cell in cells], is_unbounded
    )
    places = {n: _positions(n, declared) for n in {len(c) for c in cells if type(c) is list}}
    keys = [c if type(c) is dict else places[len(c)] if type(c) is list else () for c in cells]
    lengths = np.fromiter(map(len, keys), np.intp, len(keys))

    def reject(rows: Bools, message: str) -> None:
        validity.reject(rows, "bad_scores", lambda row: f"scores {quote(cells[row])} {message}")

    is_list = np.array([type(cell) is list for cell in cells])
    misfit = f"do not match the {len(declared)} of --classes" if declared else "are empty"
    reject(is_list & (lengths == 0), misfit)
    listed = lengths * is_list if places and not declared else None
    scored = [c.values() if type(c) is dict else c for c in compress(cells, lengths.tolist())]
    values = _strict(read_scores(list(chain.from_iterable(scored)), is_unbounded))
    names = Categorical.of(list(chain.from_iterable(keys))).map(class_name)
    row_of = np.arange(len(cells)).repeat(lengths)
    # The commonest names get the room that there is, not those of an odd row that came first.
    counts = np.bincount(names.codes[lengths[row_of] <= most], minlength=len(names.values))
    is_past = (-counts).argsort(kind="stable").argsort() >= most
    past = (np.bincount(row_of[is_past[names.codes]], minlength=len(cells)) > 0) | (lengths > most)
    message = f"the scores pass the limit of {most:,} classes (limits.classes)"
    validity.reject(past, "too_many_classes", message)
    usable = names.apply(lambda name: isinstance(name, str), bool) & validity.kept[row_of]
    names = names[usable].compact()
    matrix = np.full((len(names.values), len(cells)), np.nan)
    matrix[names.codes, row_of[usable]] = values[usable]
    reject((matrix == matrix).sum(axis=0) < lengths, "have an empty name, or name a class twice")
    scores = ClassScores(names.values, matrix, listed) if len(matrix) else None
    return scores, None if np.isnan(binary).all() else binary


def _plain(cell: Any) -> Any:
    """A cell as a list, an object by class, or a single value."""
    if type(cell) is list and len(cell) > 1 and type(cell[0]) is float:
        return cell
    if isinstance(cell, str) and holds_many(cell):
        cell = _parse_text(cell)
    if isinstance(cell, dict) and _is_vector(cell):
        cell = cell["values"]
    if isinstance(cell, np.ndarray | tuple):
        cell = cell.tolist() if isinstance(cell, np.ndarray) else list(cell)
    if isinstance(cell, list) and len(cell) == 1 and isinstance(cell[0], list):
        cell = cell[0]  # a batch of one, as predict_proba gives it
    pairs = cell if isinstance(cell, list) else [cell]
    if pairs and all(map(is_pair, pairs)):
        named = {str(pair["label"]): pair["score"] for pair in pairs}
        return named if len(named) == len(pairs) else cell
    if isinstance(cell, list) and len(cell) == 1:
        return np.inf if holds_many(cell[0]) else cell[0]
    return dict(cell) if isinstance(cell, dict) else cell


def is_pair(value: Any) -> bool:
    """Hugging Face's form."""
    return isinstance(value, dict) and "label" in value and "score" in value


def _is_vector(members: dict[str, Any]) -> bool:
    """Spark's dense vector."""
    return "type" in members and "values" in members and is_empty(members.get("indices") or [])


def _parse_texts(cells: Sequence[Any]) -> Sequence[Any]:
    try:
        return list(map(msgspec.json.decode, cells)) if isinstance(cells[0], str) else cells
    except (ValueError, TypeError, RecursionError):
        return cells


def _parse_text(text: str) -> Any:
    """JSON, or what Python, numpy and PostgreSQL print."""
    from ast import literal_eval

    plain = _NUMPY_SCALAR.sub(r"\1", text.strip())
    if ":" not in plain:
        inner = plain.strip("[]{}() ")
        if not plain.endswith(("]", "}", ")")) or not inner:
            return text
        return inner.split(";") if ";" in inner else inner.replace(",", " ").split()
    try:
        return literal_eval(plain)
    except (ValueError, TypeError, SyntaxError, MemoryError, RecursionError):
        return text


def _strict(values: Floats) -> Floats:
    """A score that is named must be a number."""
    missing = np.isnan(values)
    return np.where(missing, np.inf, values) if np.count_nonzero(missing) else values


def _checked(scores: ClassScores, column: Column, validity: ValidityMask) -> ClassScores:
    if np.count_nonzero(broken := np.isinf(scores.values)):
        validity.reject(
            broken.any(axis=0),
            "bad_score",
            lambda row: f"scores {quote(value_at(column, row))} are not all numbers",
        )
    return scores


def _class_names(keys: Any) -> list[str]:
    names = [name for key in keys if isinstance(name := class_name(key), str)]
    return names if len(set(names)) == len(keys) else []


def _positions(length: int, declared: Sequence[str]) -> list[str]:
    if declared:
        return list(declared) if len(declared) == length else []
    return list(map(str, range(length)))
