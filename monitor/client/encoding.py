"""Events as JSON, with the values of numpy, pandas and tensors, whose libraries stay unloaded."""

from __future__ import annotations

import json
import math
import os
from collections.abc import Callable, Mapping
from datetime import date
from typing import Any


def is_missing(value: Any) -> bool:
    """As an empty cell of a frame is."""
    if isinstance(value, float):
        return math.isnan(value)
    return value is None or type(value).__name__ in ("NAType", "NaTType")


def _plain(value: Any) -> Any:
    if isinstance(value, float):
        return float(value)
    if hasattr(value, "tolist"):
        if getattr(getattr(value, "dtype", None), "kind", None) == "M":
            # `tolist` would give a number, of a unit that it does not name.
            return str(value) if value == value else None
        # `predict_proba` of one row has the shape (1, K), and `predict` has (1,).
        return (value.squeeze() if getattr(value, "ndim", 0) else value).tolist()
    if isinstance(value, Mapping):
        return dict(value)
    if is_missing(value):
        return None
    if (kind := type(value).__name__) == "Period":
        value = value.start_time
    if isinstance(value, date) or kind == "Timedelta":
        return value.isoformat()
    if isinstance(value, (str, os.PathLike)) or kind in ("UUID", "Decimal", "Interval"):
        return str(value)
    if hasattr(type(value), "__members__"):  # of an Enum
        return value.value
    raise TypeError(f"a {kind} cannot be sent as JSON")


def _strict(value: Any) -> Any:
    """With null for what is no finite number, and plain keys, as msgspec writes them."""
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if value is None or isinstance(value, (str, int)):
        return value
    if isinstance(value, dict):
        return {_strict(key): _strict(each) for key, each in value.items()}
    if isinstance(value, (list, tuple)):
        return list(map(_strict, value))
    return _strict(_plain(value))


_as_text = json.JSONEncoder(
    check_circular=False, allow_nan=False, separators=(",", ":"), default=_plain
).encode


def _encode_with_json(event: Any) -> bytes:
    try:
        return _as_text(event).encode()
    except (TypeError, ValueError):
        return _as_text(_strict(event)).encode()


encode: Callable[[Any], bytes]
try:
    import msgspec

    encode = msgspec.json.Encoder(enc_hook=_plain).encode  # several times as fast
except ImportError:
    encode = _encode_with_json
