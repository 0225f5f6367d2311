"""KServe's inference logger: responses in the V1 and V2 protocols."""

from collections.abc import Iterator
from typing import Any

from monitor.events.roles import IMPLIED, usual_role
from monitor.sources.servers.events import Event, Told, batch, event, prediction_of, tensor_rows
from monitor.sources.servers.flat_lists import as_rows, is_flat

FIRST = IMPLIED + "first"  # in a slice of a response: the position of its first row


def has_tensors(body: dict[str, Any]) -> bool:
    first = outputs[0] if isinstance(outputs := body.get("outputs"), list) and outputs else None
    return isinstance(first, dict) and "shape" in first and "datatype" in first


def response_events(body: dict[str, Any], told: Told) -> list[Event]:
    if "outputs" in body:
        rows = output_rows(body["outputs"], told)
    elif isinstance(values := body["predictions"], list):
        role = told.role_of("predictions")
        # V1 has an item for each instance, but a pipeline's result may be passed on as it is.
        if FIRST not in body and values and (role or isinstance(values[0], dict)):
            values = as_rows(values, "predictions", told, listed=True)
        rows = [prediction_of(value, "predictions", role) for value in values]
    else:
        raise ValueError("its predictions are not a list")
    # The caller sees the body's id, so that is the one its labels will carry.
    return batch(rows, body.get("id") or body.get(IMPLIED + "id"), body.get(FIRST, 0))


def slices(body: dict[str, Any], count: int) -> Iterator[dict[str, Any]]:
    """A large response as about so many smaller ones."""
    outputs = body.get("outputs", ())
    columns = [tensor_rows(out["shape"], out["data"]) for out in outputs] or [body["predictions"]]
    if len({len(rows) for rows in columns}) > 1 or len(columns[0]) < 2:
        yield body
        return
    step = max(len(columns[0]) // count, 1)
    for first in range(0, len(columns[0]), step):
        parts = [rows[first : first + step] for rows in columns]
        if not outputs:
            yield body | {FIRST: first, "predictions": parts[0]}
            continue
        own = [
            {
                "name": out["name"],
                "datatype": out.get("datatype"),
                "shape": [len(part), *(out["shape"][1:] or [1])],
                "data": part,
            }
            for out, part in zip(outputs, parts, strict=True)
        ]
        yield body | {FIRST: first, "outputs": own}


def output_rows(outputs: list[dict[str, Any]], told: Told, asked: int | None = None) -> list[Event]:
    """Each output under its own name, and under its role where no other output is like it."""
    columns = _columns(outputs, told, asked)
    kinds = {
        str(out["name"]): _kind(str(out.get("datatype")), columns[str(out["name"])])
        for out in outputs
    }
    if list(kinds.values()) == ["score"]:  # alone, floats may as well be classes
        kinds = dict.fromkeys(kinds, "prediction")
    named: dict[str, list[Any]] = {}
    for name, rows in columns.items():
        role = told.role_of(name)
        if role or usual_role(name) != "label":  # a response cannot know the truth
            named[name] = rows
        is_alone = list(kinds.values()).count(kinds[name]) == 1
        if is_alone and not role and usual_role(name) in (None, "label"):
            named |= event(**{kinds[name]: rows})
    return [dict(zip(named, row, strict=True)) for row in zip(*named.values(), strict=True)]


def _columns(outputs: list[dict[str, Any]], told: Told, asked: int | None) -> dict[str, list[Any]]:
    """A model that does not batch leaves out the first dimension: shape [2] may be one row."""
    columns = {str(out["name"]): tensor_rows(out["shape"], out["data"]) for out in outputs}
    if len(outputs) == 1 and len(outputs[0]["shape"]) > 1:
        return columns
    doubtful = [
        name
        for out in outputs
        if len(out["shape"]) == 1
        and _is_float(str(out.get("datatype")))
        and is_flat(columns[name := str(out["name"])])
    ]
    counts = {len(rows) for name, rows in columns.items() if name not in doubtful}
    if not counts and len({len(rows) for rows in columns.values()}) > 1:
        counts = {1}
    for name in sorted(doubtful, key=lambda name: not told.role_of(name)):  # the named one decides
        if counts:
            columns[name] = [columns[name]] if counts == {1} else columns[name]
        else:
            # JSON may write the float 1 as an integer.
            values = [float(v) if v in (0, 1) else v for v in columns[name]]
            columns[name] = as_rows(values, name, told, asked, listed=True)
            counts = {len(columns[name])} if told.role_of(name) else set()
    if len(lengths := {len(rows) for rows in columns.values()}) > 1:
        raise ValueError(f"its outputs have {min(lengths)} and {max(lengths)} rows")
    return columns


def _is_float(datatype: str) -> bool:
    return datatype.startswith(("FP", "BF"))


def _kind(datatype: str, rows: list[Any]) -> str:
    if rows and isinstance(rows[0], list):
        return "scores"
    return "score" if _is_float(datatype) else "prediction"
