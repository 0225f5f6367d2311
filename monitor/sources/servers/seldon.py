"""Seldon Core v1: feedback, and the responses that it may refer to."""

import re
from collections.abc import Sequence
from typing import Any

from monitor.events.roles import IMPLIED
from monitor.sources.servers.events import Event, Told, batch, event, prediction_of, tensor_rows
from monitor.sources.servers.flat_lists import as_rows, is_flat

_PLACEHOLDER = re.compile(r"t:\d+")


def is_payload(data: Any) -> bool:
    return isinstance(data, dict) and ("ndarray" in data or "tensor" in data)


def seldon_events(record: dict[str, Any], told: Told) -> list[Event]:
    """The declared classes name the positions that the record's own `names` do not."""
    is_feedback = "truth" in record
    response = (record.get("response") or {}) if is_feedback else record
    request = record.get(IMPLIED + "id") or (response.get("meta") or {}).get("puid")
    data, rows, role = response.get("data"), [], told.role_of("data")
    own, asked = _names(data), _asked(record) if is_feedback else None
    if data:
        values = _rows(data)
        if not _counts_rows(data):
            is_row = len(own) == len(values) and all(type(v) is float and v % 1 for v in values)
            values = as_rows(values, "data", told, asked or (1 if is_row else None), listed=True)
        for row in values:
            if own and isinstance(row, list) and len(row) == len(own) and role != "part":
                scores = dict(zip(own, row, strict=True))
                rows.append({"data": scores} if role else event(scores=scores))
            else:
                rows.append(prediction_of(row, "data", role))
    if is_feedback:
        truth = record["truth"]["data"]
        truths = _rows(truth)
        if (len(rows) or asked) == 1 < len(truths):  # one row, one-hot
            truths = [truths]
        classes = _names(truth) or own or told.model.classes
        labels = [event(label=_label(row, classes)) for row in truths]
        if rows and len(rows) != len(labels):
            raise ValueError(f"it has {len(rows)} responses but {len(labels)} truths")
        rows = [row | label for row, label in zip(rows, labels, strict=True)] if rows else labels
    return batch(rows, request)


def _asked(feedback: dict[str, Any]) -> int | None:
    """How many rows the request or the truth shows. A flat truth may be one row, one-hot."""
    request = feedback.get("request")
    data: Any = request.get("data") if isinstance(request, dict) else None
    if is_payload(data) and _counts_rows(data):
        return len(_rows(data))
    truths = _rows(truth := feedback["truth"]["data"])
    may_be_one_hot = is_flat(truths) and (truths.count(1), truths.count(0)) == (1, len(truths) - 1)
    return None if may_be_one_hot and not _counts_rows(truth) else len(truths)


def _counts_rows(data: dict[str, Any]) -> bool:
    """Whether it has two dimensions, so that the first is the rows."""
    if "tensor" in data:
        return len(data["tensor"]["shape"]) > 1
    return bool(rows := _rows(data)) and isinstance(rows[0], list)


def _rows(data: dict[str, Any]) -> list[Any]:
    if "tensor" in data:
        return tensor_rows(data["tensor"]["shape"], data["tensor"]["values"])
    if not isinstance(data["ndarray"], list):
        raise ValueError("its ndarray is not a list")
    return data["ndarray"]


def _names(data: dict[str, Any] | None) -> list[str]:
    names = list(map(str, (data or {}).get("names") or ()))
    return [] if len(names) < 2 or all(map(_PLACEHOLDER.fullmatch, names)) else names


def _label(truth: Any, classes: Sequence[str]) -> Any:
    """From an index, a one-hot row or a name."""
    if isinstance(truth, list) and len(truth) > 1:
        if sorted(truth) != [0] * (len(truth) - 1) + [1]:
            raise ValueError(f"the truth {truth!s:.60} is not one-hot")
        return classes[truth.index(1)] if classes else truth.index(1)
    truth = truth[0] if isinstance(truth, list) else truth
    is_index = type(truth) in (int, float) and truth in range(len(classes))
    return classes[int(truth)] if is_index else truth
