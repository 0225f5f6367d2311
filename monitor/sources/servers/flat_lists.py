"""A flat list in a response: one row's score for each class, or a batch's answer for each row.

Only the record and the settings decide, so neither batching nor a restart changes the reading.
"""

import shlex
from math import isfinite
from typing import Any

from monitor.events.numbers import read_number
from monitor.events.scores import is_pair
from monitor.sources.servers.events import Told, Unclear

_SLACK = 0.02  # rounded probabilities add up to 1 within this
_SLACK_OF_TWO = 0.005  # their roundings cancel, and two rows' scores often come near 1 by chance


def is_flat(values: list[Any]) -> bool:
    if len(values) < 2:
        return False
    return all(map(is_pair, values)) or not any(isinstance(v, list | dict) for v in values)


def as_rows(
    values: list[Any], output: str, told: Told, asked: int | None = None, *, listed: bool
) -> list[Any]:
    """`asked` is how many rows there were, if known. `listed`: by its protocol, a list is rows."""
    if not is_flat(values):
        return values
    role, are_pairs = told.role_of(output), is_pair(values[0])
    if role and not (role == "part" and are_pairs):
        is_batch: bool | None = role in ("score", "prediction")
    elif asked in (1, len(values)):
        is_batch = asked != 1
    else:
        is_batch = (_pairs_are_rows if are_pairs else _values_are_rows)(values, told, listed)
    if is_batch is None:
        raise unclear(len(values), output, scores=not are_pairs)
    return values if is_batch else [values]


def unclear(count: int, output: str, *, scores: bool = True, more: str = "") -> Unclear:
    def flag(role: str) -> str:
        return "--field " + shlex.quote(f"{role}={output}")

    return Unclear(
        f"{count:,} values may be one row or a batch. For one row's scores, add {flag('scores')}; "
        f"for a class a row, {flag('prediction')}"
        + (f"; for a score a row, {flag('score')}" if scores else "")
        + more
    )


def add_up(numbers: list[float], slack: float = _SLACK) -> bool:
    return all(0 <= number <= 1 for number in numbers) and abs(sum(numbers) - 1) <= slack


def _values_are_rows(values: list[Any], told: Told, listed: bool) -> bool | None:
    numbers = list(map(read_number, values))
    if not all(map(isfinite, numbers)):
        return listed or not any(map(isfinite, numbers))  # names of classes
    if listed and all(type(value) is not float for value in values):
        return True
    are_whole = all(number.is_integer() for number in numbers)
    are_shares = add_up(numbers, _SLACK_OF_TWO if listed and len(values) == 2 else _SLACK)
    classes = len(told.model.classes)
    if classes and classes != len(values):
        return True if are_whole or not are_shares else None
    if classes > 2 and not are_whole:  # a score a row would mean two classes
        return False
    if are_shares:
        return None if listed or are_whole else False
    return True if told.model.score_type == "probability" and (listed or are_whole) else None


def _pairs_are_rows(pairs: list[dict[str, Any]], told: Told, listed: bool) -> bool | None:
    """One text's classes, or the winners of several texts."""
    scores = [read_number(pair["score"]) for pair in pairs]
    if len({str(pair["label"]) for pair in pairs}) < len(pairs) or not all(map(isfinite, scores)):
        return True
    if told.model.score_type != "probability":
        return None
    if add_up(scores, _SLACK_OF_TWO if len(pairs) == 2 else _SLACK):
        return None if listed else False
    classes = len(told.model.classes)
    if classes and not listed and min(scores) < 1 / classes - _SLACK:  # too low to have won
        return False
    may_be_top = sum(scores) < 1 and scores == sorted(scores, reverse=True)
    return None if may_be_top else True
