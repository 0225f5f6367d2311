"""A line a record on standard error, as logfmt or JSON, and few of them."""

import json
import logging
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from msgspec import Struct

from monitor.units import SECOND, format_time

_BURST = 10  # records from one line of code...
_PERIOD = 60  # ...in this many seconds
_STANDARD = {*vars(logging.makeLogRecord({})), "message", "color_message"}
_BARE = re.compile(r"[\w.:/@+*,-]+")


class Formatter(logging.Formatter):
    """What is given as `extra` becomes fields."""

    def __init__(self, as_json: bool) -> None:
        super().__init__()
        self._as_json = as_json

    def format(self, record: logging.LogRecord) -> str:
        fields: dict[str, Any] = {
            "time": format_time(int(record.created) * SECOND),
            "level": record.levelname.lower(),
            "msg": record.getMessage().strip(),
        }
        fields |= {name: value for name, value in vars(record).items() if name not in _STANDARD}
        if record.exc_info:
            fields["trace"] = self.formatException(record.exc_info)
        if self._as_json:
            return json.dumps(fields, default=str)
        return " ".join(f"{name}={_logfmt(str(value))}" for name, value in fields.items())


def _logfmt(text: str) -> str:
    return text if _BARE.fullmatch(text) else json.dumps(text, ensure_ascii=not text.isprintable())


class _Allowance(Struct):
    since: float
    used: int = 0


class RateLimit(logging.Filter):
    """The first record to pass after a quiet spell says how many were left out."""

    def __init__(self) -> None:
        super().__init__()
        self._allowances: dict[tuple[str, int], _Allowance] = {}

    def filter(self, record: logging.LogRecord) -> bool:
        place = (record.pathname, record.lineno)
        allowance = self._allowances.setdefault(place, _Allowance(record.created))
        if record.created - allowance.since >= _PERIOD:
            if allowance.used > _BURST:
                record.suppressed = allowance.used - _BURST
            allowance.since, allowance.used = record.created, 0
        allowance.used += 1
        return allowance.used <= _BURST


@contextmanager
def structured_logs(form: str) -> Iterator[None]:
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(Formatter(as_json=form == "json"))
    handler.addFilter(RateLimit())
    logging.getLogger("monitor").setLevel(logging.INFO)
    logging.getLogger().addHandler(handler)
    try:
        yield
    finally:
        logging.getLogger().removeHandler(handler)
