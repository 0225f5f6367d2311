"""Writes the Python calls' keyword types from the settings: `python -m scripts.keywords`."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import tzinfo
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, get_args, get_origin, get_type_hints

from monitor.settings.calls import CALLS
from monitor.settings.declare import OneOf, period
from monitor.settings.loading import DECLARED, spellings_of
from monitor.settings.model import ModelSettings
from monitor.settings.schema import Settings
from monitor.settings.spans import Span
from monitor.units import parse_duration

FILE = Path(__file__).parents[1] / "monitor/settings/keywords.py"

_HEAD = '''"""The keywords of the Python calls. Generated from the settings: run `make generate`."""

from collections.abc import Iterable, Mapping
from datetime import datetime, timedelta, tzinfo
from os import PathLike
from typing import Any, Literal, TypedDict
'''

# What a parser takes for a value of each type. All take text, and None for "not set".
_ACCEPTED: dict[type, list[str]] = {
    bool: ["bool"],
    int: ["int", "str"],
    float: ["float", "str"],
    Span: ["int", "str", "timedelta"],
    Path: ["str", "PathLike[str]"],
    tzinfo: ["str", "tzinfo"],
    NoneType: [],
}

Keywords = dict[str, str]  # the type of each


def source() -> str:
    """A keyword stands once, in a base class of the calls that take it."""
    taken = {_camel(call.name): call.keys() for call in CALLS}
    by_any = [key for key in DECLARED if any(key in keys for keys in taken.values())]
    per_model = dict(ModelSettings.declarations())

    sections: dict[str, Keywords] = defaultdict(dict)
    for key in by_any:
        section, _, name = key.rpartition(".")
        if section:
            sections[section][name] = _type_of(key)
    classes = [_class(f"{_camel(name)}Keywords", own) for name, own in sections.items()]
    classes.append(_class("PerModelKeywords", _keywords(k for k in by_any if k in per_model)))

    models = {"models": "Mapping[str, PerModelKeywords] | None"}
    of_calls = {call: _keywords(keys) | models for call, keys in taken.items()}
    shared: dict[tuple[str, ...], Keywords] = defaultdict(dict)
    for name, type_ in (_keywords(by_any) | models).items():
        shared[tuple(call for call in of_calls if name in of_calls[call])][name] = type_
    bases = defaultdict(list)
    for number, (calls, keywords) in enumerate(shared.items(), 1):
        classes.append(_class(f"_Group{number}", keywords, about=f"For {', '.join(calls)}."))
        for call in calls:
            bases[call].append(f"_Group{number}")
    classes += [
        f"class {call}Keywords(\n" + "".join(f"    {base},\n" for base in own) + "):\n    pass\n"
        for call, own in bases.items()
    ]
    return "\n\n".join([_HEAD, *classes])


def _keywords(keys: Iterable[str]) -> Keywords:
    """Each spelling of the keys, and their sections."""
    keywords: Keywords = {}
    for key in keys:
        keywords |= dict.fromkeys(spellings_of(key, DECLARED[key]), _type_of(key))
        if section := key.rpartition(".")[0]:
            keywords[section] = f"{_camel(section)}Keywords | None"
    return keywords


def _type_of(key: str) -> str:
    declared = DECLARED[key]
    if declared.accepts:
        types = [declared.accepts]
    elif isinstance(declared.parse, OneOf):
        types = ["Literal[" + ", ".join(f'"{each}"' for each in declared.parse.choices) + "]"]
    elif declared.parse in (period, parse_duration):
        types = ["str", "timedelta"]
    else:
        field: Any = Settings
        for name in key.split("."):
            field = get_type_hints(field)[name]
        types = _accepted(field)
    return _union([*types, "None"])


def _accepted(field: Any) -> list[str]:
    origin, arguments = get_origin(field), get_args(field)
    if origin is UnionType:
        return [each for argument in arguments for each in _accepted(argument)]
    if origin is tuple:  # a list, or one of its items
        items = _accepted(arguments[0])
        return [f"Iterable[{_union(items)}]", *items]
    if origin is dict:  # a mapping, or texts of the form KEY=VALUE
        return [f"Mapping[str, {_union(_accepted(arguments[1]))}]", "Iterable[str]"]
    return _ACCEPTED.get(field, ["str"])


def _class(name: str, keywords: Keywords, about: str = "") -> str:
    lines = [f"class {name}(TypedDict, total=False):"]
    lines += [f'    """{about}"""', ""] if about else []
    lines += [f"    {keyword}: {type_}" for keyword, type_ in keywords.items()]
    return "\n".join(lines) + "\n"


def _union(types: list[str]) -> str:
    return " | ".join(dict.fromkeys(types))


def _camel(name: str) -> str:
    return "".join(word[0].upper() + word[1:] for word in name.split("_"))


if __name__ == "__main__":
    FILE.write_text(source())
