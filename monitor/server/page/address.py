"""What is chosen lives in the address, so that it can be shared and Back works."""

from collections.abc import Mapping
from typing import NamedTuple
from urllib.parse import urlencode

RANGES = {"1h": "hour", "6h": "6 hours", "1d": "day", "7d": "7 days", "30d": "30 days"}
RANGES |= {"90d": "90 days", "1y": "year"}
DEFAULT_RANGE = "30d"

_KEYS = {"start": "from", "stop": "to"}


class PageChoice(NamedTuple):
    model: str | None = None
    window: str | None = None
    range: str | None = None
    start: str | None = None  # of a period: a time, or a count of events
    stop: str | None = None
    taken: str | None = None  # a snapshot's time; without one, the page follows the latest
    q: str | None = None

    @classmethod
    def of(cls, query: Mapping[str, str]) -> "PageChoice":
        return cls(*(query.get(_KEYS.get(name, name)) or None for name in cls._fields))

    def link(self, **changes: str | None) -> str:
        """A snapshot is of one window, so it does not go along to another."""
        own = self._asdict() | ({"taken": None} if "window" in changes else {}) | changes
        given = {_KEYS.get(name, name): value for name, value in own.items() if value is not None}
        return f"?{urlencode(given, safe=':')}"
