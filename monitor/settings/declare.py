"""How a setting is declared, and the parsers that turn what users type into its value."""

import math
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, TypeVar

from msgspec import Struct

from monitor.errors import did_you_mean
from monitor.units import parse_duration

T = TypeVar("T")


class Declaration(Struct, frozen=True):
    default: Any
    parse: Callable[[Any], Any]
    help: str
    metavar: str = "VALUE"
    flag: str | None = None  # where it is not the key, with dashes
    repeatable: bool = False
    accepts: str | None = None  # its type as a Python keyword, where the field's does not tell
    secret: bool = False  # never shown; and no flag, since other users can read a command line


def setting(default: Any, parse: Callable[[Any], Any], help: str, **details: Any) -> Any:
    """A member of a group that users can set. `details` are the rest of `Declaration`."""
    return Declaration(default, parse, help, **details)


def flag_of(key: str, declaration: Declaration) -> str:
    return declaration.flag or "--" + key.replace(".", "-").replace("_", "-")


def text(value: Any) -> str:
    if isinstance(value, list | Mapping):
        raise ValueError("expected one value")
    return str(value).strip()


def path(value: Any) -> Path:
    return Path(text(value)).expanduser()


def number(value: Any) -> float:
    try:
        parsed = float(text(value))
    except ValueError:
        parsed = math.nan
    if not math.isfinite(parsed):
        raise ValueError(f"{value!r} is not a number")
    return parsed


def positive_number(value: Any) -> float:
    if (parsed := number(value)) <= 0:
        raise ValueError(f"{value!r} is not above 0")
    return parsed


def count(value: Any) -> int:
    if not (parsed := positive_number(value)).is_integer():
        raise ValueError(f"{value!r} is not a whole number")
    return int(parsed)


def share(value: Any) -> float:
    """
    >>> share("5%"), share(0.05)
    (0.05, 0.05)
    """
    spelt = text(value)
    parsed = number(spelt[:-1]) / 100 if spelt.endswith("%") else number(spelt)
    if not 0 <= parsed <= 1:
        raise ValueError(f"{value!r} is not a share, such as 0.05 or 5%")
    return parsed


def period(value: Any) -> int:
    if (parsed := parse_duration(value)) <= 0:
        raise ValueError(f"{value!r} is not above 0")
    return parsed


def switch(value: Any) -> bool:
    spelt = text(value).lower()
    if spelt not in ("true", "yes", "on", "1", "false", "no", "off", "0"):
        raise ValueError(f"{value!r} is not true or false")
    return spelt in ("true", "yes", "on", "1")


class OneOf:
    def __init__(self, *choices: str) -> None:
        self.choices = choices

    def __call__(self, value: Any) -> str:
        if (spelt := text(value).lower()) not in self.choices:
            raise ValueError(f"{spelt!r} is not known. {did_you_mean(spelt, self.choices)}")
        return spelt


one_of = OneOf  # as the other parsers are spelt


def several(parse: Callable[[Any], T]) -> Callable[[Any], tuple[T, ...]]:
    """A list, or one text with commas."""

    def parse_all(value: Any) -> tuple[T, ...]:
        if isinstance(value, Mapping):
            raise ValueError("expected a list")
        if isinstance(value, str):
            value = [part for part in value.split(",") if part.strip()]
        return tuple(map(parse, value if isinstance(value, Iterable) else [value]))

    return parse_all


def assignments(parse: Callable[[Any], T]) -> Callable[[Any], tuple[T, ...]]:
    """Several of the form NAME=VALUE, or a mapping in which a name may have several values."""

    def parse_all(value: Any) -> tuple[T, ...]:
        if hasattr(value, "items"):
            value = [f"{name}={each}" for name, own in value.items() for each in several(text)(own)]
        return several(parse)(value)

    return parse_all


def pairs(
    parse_key: Callable[[Any], str], parse: Callable[[Any], T]
) -> Callable[[Any], dict[str, T]]:
    """A mapping, or texts of the form KEY=VALUE."""

    def split(pair: Any) -> tuple[str, str]:
        key, equals, value = text(pair).partition("=")
        if not equals:
            raise ValueError(f"{pair!r} is not of the form KEY=VALUE")
        return key, value

    def parse_all(value: Any) -> dict[str, T]:
        items = value.items() if isinstance(value, Mapping) else several(split)(value)
        return {parse_key(key): parse(item) for key, item in items}

    return parse_all
