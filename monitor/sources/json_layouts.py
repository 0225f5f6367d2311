"""A table that is one JSON object, as pandas' `to_json` and many services write it."""

import json
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import islice
from typing import Any

import msgspec

from monitor.errors import InputError
from monitor.events.rejections import quote
from monitor.events.roles import find_roles
from monitor.sources.text import Encoding, as_utf8
from monitor.units import MIB, format_size

_LARGEST = 128 * MIB  # it is decoded at once, which takes many times as much
_ROWS = 2000  # that are encoded at once
_COMMENT = re.compile(rb"\n[ \t]*(?://|#|```).*")
_TABLE = re.compile(rb'\{\s*"(?:schema"|[^"]*"\s*:\s*(?:\[|\{\s*"\d)|\d[^"]*"\s*:\s*\{)')
_OF_EVENTS = "label", "score", "scores", "prediction", "id"

Rows = Iterable[dict[str, Any]]


def only_object(
    source: str, blocks: Iterator[bytes], encoding: Encoding, taken: list[bytes]
) -> dict[str, Any] | None:
    """The object on a text's only line, if it has objects or lists in it.

    Of most logs it takes a single block. Those that it took are added to `taken`.
    """
    size = 0
    for block in blocks:
        taken.append(block)
        text = _without_comments(encoding.decode(block))
        if text.partition(b"\n")[2].strip() or not (size or re.search(rb'"\s*:\s*[{\[]', text)):
            return None
        if (size := size + len(block)) > _LARGEST:
            raise InputError(
                f"{source}: a single JSON object of over {format_size(_LARGEST)} is not read. Save "
                "the rows as Parquet, or in pandas with to_json(orient='records', lines=True)."
            )
    text = as_utf8(_without_comments(encoding.decode(b"".join(taken)))).removesuffix(b",")
    try:
        found = json.loads(text, parse_constant=lambda word: None if word == "NaN" else word)
    except (ValueError, RecursionError) as error:
        if _TABLE.match(text):  # or all its rows would pass for one torn line
            raise InputError(f"{source}: the JSON is cut short or damaged: {error}") from None
        return None
    return found if isinstance(found, dict) else None


def rows_of(document: dict[str, Any], fields: Mapping[str, str]) -> tuple[str, Rows] | None:
    """The name of its layout, and its rows. None for an object that is one event.

    >>> form, rows = rows_of({"label": {"7": 1}, "score": {"7": 0.9}}, {})
    >>> form, list(rows)
    ("pandas' JSON by columns", [{'index': '7', 'label': 1, 'score': 0.9}])
    """
    values, own = list(document.values()), _roles_among(document, fields)
    if columns := _split(document):
        return "pandas' split JSON", _zipped(columns)
    if _holds(values, dict) and all(each.keys() == values[0].keys() for each in values):
        inner = list(values[0])
        if len(_roles_among(inner, fields)) > len(own) or (not own and _is_index(document)):
            return "pandas' JSON by index", ({"index": at} | row for at, row in document.items())
        is_nested = any("." in path for path in fields.values())
        if _is_index(inner) or (len(own) > 1 and not is_nested):
            columns = {name: list(map(cells.get, inner)) for name, cells in document.items()}
            return "pandas' JSON by columns", _zipped({"index": inner} | columns)
    if len(lists := [name for name, value in document.items() if _holds(value, dict)]) == 1:
        rows, others = document[lists[0]], document.keys() - lists
        if _roles_among(rows[0], fields) and not _roles_among(others, fields):
            shared = {n: v for n, v in document.items() if not isinstance(v, list | dict)}
            return f"the JSON list {quote(lists[0])}", (shared | row for row in rows)
    if _holds(values, list) and _has_one_length(values):
        return "JSON with a list a column", _zipped(document)
    return None


def _split(document: dict[str, Any]) -> dict[str, Any] | None:
    """The columns of `{"columns": [...], "index": [...], "data": [[...], ...]}`."""
    names, data, index = (document.get(key, []) for key in ("columns", "data", "index"))
    if not (_holds(names, str | int) and _holds(data, list) and _has_one_length([names, *data])):
        return None
    columns = dict(zip(map(str, names), zip(*data, strict=True), strict=True))
    has_index = isinstance(index, list) and len(index) == len(data)
    return {"index": index} | columns if has_index else columns


def as_lines(source: str, rows: Rows) -> Iterator[bytes]:
    encode, rest = msgspec.json.Encoder().encode_lines, iter(rows)
    while some := list(islice(rest, _ROWS)):
        try:
            yield encode(some)
        except (ValueError, RecursionError) as error:
            raise InputError(f"{source}: the JSON is damaged: {error}") from None


def _without_comments(text: bytes) -> bytes:
    return _COMMENT.sub(b"", b"\n" + text).strip()


def _holds(value: Any, kind: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(one, kind) for one in value)


def _has_one_length(lists: Iterable[Any]) -> bool:
    return len(set(map(len, lists))) == 1


def _is_index(keys: Collection[str]) -> bool:
    """Row numbers or times."""
    return bool(keys) and all(key[:1].isdigit() for key in keys)


def _roles_among(names: Collection[str], fields: Mapping[str, str]) -> set[str]:
    """Of those that make an event."""
    roles = find_roles(islice(names, 5000), fields)
    return {
        role
        for role in _OF_EVENTS
        if any(name in names or name.partition(".")[0] in names for name in roles.get(role, ()))
    }


def _zipped(columns: Mapping[str, Any]) -> Rows:
    return (dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True))
