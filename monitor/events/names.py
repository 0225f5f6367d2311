"""How the values of labels, ids, models and segments are spelt."""

import math
import re
import string
import unicodedata
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any

import numpy as np

# These mean "no label", unless the model is known to have such a class.
NO_LABEL = frozenset({"nan", "na", "n/a", "null", "<na>", "#n/a", "\\n"})

YES_AND_NO = frozenset({"0", "1", "-1", "no", "yes", "n", "y", "negative", "positive"})

POOLED = "__other__"  # stands for every prediction that is none of the classes

# As pandas, spreadsheets and numpy's savetxt write them: 2.0, 2,0 and 2.000e+00.
_WHOLE_NUMBER = re.compile(r"(-?(?:0|[1-9]\d*))(?:\.0+|,00?)")
_EXPONENT = re.compile(r"-?\d\.\d+[eE][-+]0\d")
_PADDING = " \x00\u200b\ufeff"
_FULL_WIDTH = {ord(plain) + 0xFEE0: plain for plain in string.ascii_letters + string.digits}
_TRUTH = {"true": "1", "false": "0"}


class NotAName:
    """Stands for a list or an object where a name belongs."""


def plain_name(value: Any) -> str | type[NotAName] | None:
    """
    >>> plain_name(17.0), plain_name(" DE "), plain_name("")
    ('17', 'DE', None)
    """
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, str):
        if not value.isascii():
            value = unicodedata.normalize("NFC", value.encode(errors="replace").decode())
            value = value.translate(_FULL_WIDTH)
        return str(value).strip().strip(_PADDING) or None
    if isinstance(value, bytes):
        return plain_name(value.decode(errors="backslashreplace"))  # binary ids stay distinct
    if isinstance(value, float):
        return None if math.isnan(value) else str(int(value) if value.is_integer() else value)
    if isinstance(value, list | tuple | dict | set | np.ndarray):
        return NotAName
    return None if value is None else str(value)


def class_name(value: Any) -> str | type[NotAName] | None:
    """
    >>> [class_name(value) for value in (2, 2.0, "2.0", True, "FALSE", "007", "F")]
    ['2', '2', '2', '1', '0', '007', 'F']
    """
    if type(value) is int or (type(value) is str and len(value) < 64):
        return _remembered_class_name(value)
    return _class_name(value)


def _class_name(value: Any) -> str | type[NotAName] | None:
    name = plain_name(value)
    if not isinstance(name, str):
        return name
    if _EXPONENT.fullmatch(name):
        return plain_name(float(name))
    whole = _WHOLE_NUMBER.fullmatch(name)
    return whole[1] if whole else _TRUTH.get(name.lower(), name)


_remembered_class_name = lru_cache(maxsize=2048)(_class_name)


def spelt(setting: str) -> str:
    """A class that a setting names."""
    return str(class_name(setting))


def mapping(codes: Mapping[str, str]) -> Callable[[Any], Any]:
    """
    >>> list(map(mapping({"True": "cat", "DOG": "1.0"}), ["1", "dog", "fox", None]))
    ['cat', '1', 'fox', None]
    """
    folded = {spelt(code).casefold(): spelt(name) for code, name in codes.items()}
    return lambda name: name and folded.get(name.casefold(), name)


def is_label(name: str | None) -> bool:
    """Whether this is a label whatever the model's classes are."""
    return name is not None and name.casefold() not in NO_LABEL


def natural_order(name: str) -> tuple[int, float, str]:
    """A sort key that puts 2 before 10."""
    if re.fullmatch(r"-?\d+(\.\d+)?", name):
        return 0, float(name), name
    return 1, 0, name.casefold()


def is_too_long(limit: int, name: object) -> bool:
    """`limit` is in bytes, of which a letter has four at most."""
    return isinstance(name, str) and len(name) * 4 > limit and len(name.encode()) > limit
