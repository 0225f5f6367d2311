"""A part of a stream, as users spell it: so many events, so much time, or all of it."""

from typing import Any

from msgspec import Struct

from monitor.settings.declare import period, text

PER_MEMBER = "-per-member"  # after the name of a fleet's count window: the union of the members'


class Span(Struct, frozen=True):
    """The size of a window or of a step. With neither size, it is the whole stream."""

    name: str
    events: int | None = None
    duration: int | None = None

    @property
    def size(self) -> tuple[int | None, int | None]:
        """The same for 24h and 1d."""
        return self.events, self.duration

    def fits(self, other: "Span") -> bool:
        """Whether it is no longer than the other, whatever the traffic."""
        both = zip(self.size, other.size, strict=True)
        return all(theirs is None or (own or theirs + 1) <= theirs for own, theirs in both)


def span(value: Any) -> Span:
    """
    >>> span("1000").events, span("2s").duration
    (1000, 2000000)
    """
    if isinstance(value, Span):
        return value
    name = text(value)
    if name.lower() == "all":
        return Span(name)
    digits = name.replace("_", "")
    if digits.isdecimal() and int(digits) > 0:
        return Span(name, events=int(digits))
    try:
        return Span(name, duration=period(value))
    except ValueError:
        raise ValueError(
            f"{name!r} is not a number of events (1000), a duration (15m, 1h, 7d) or 'all'"
        ) from None
