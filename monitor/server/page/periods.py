"""The period that an address names, beside the usual events."""

from typing import NamedTuple

from msgspec.structs import replace

from monitor.outputs.findings.chronicle import Chronicle
from monitor.outputs.findings.over_time import Cell
from monitor.outputs.pages.pictures import Picture, against
from monitor.outputs.wording import between, instant_of
from monitor.settings import Settings


class ShownPeriod(NamedTuple):
    ends: tuple[str, str]
    words: str
    events: int
    figures: list[Picture]
    neighbours: list[tuple[str, Cell]]


def period_of(chronicle: Chronicle, start: str, stop: str, settings: Settings) -> ShownPeriod:
    """Raises ValueError, in words for the page."""
    view = chronicle.view
    assert view.history
    try:
        if start.isdecimal() and stop.isdecimal():
            first, last = min(int(start), view.seen), min(int(stop), view.seen)
            contents, words = view.history.at(first, last), f"events {first + 1:,} to {last:,}"
        else:
            begin, end = instant_of(start), instant_of(stop)
            contents, words = view.history.between(begin, end), between(begin, end)
    except (ValueError, TypeError, OverflowError):
        raise ValueError("The address names no period: give two times in UTC.") from None
    if not contents.events:
        raise ValueError(f"The history holds nothing {'of ' * start.isdecimal()}{words}.")
    own = replace(view, contents=contents)
    # The history may have joined it with its neighbours since the address was made.
    if not start.isdecimal() and (times := own.times()) and not begin <= times[0] <= times[1] < end:
        words = between(min(times[0], begin), max(times[1] + 1, end))
    figures = against(own, view.reference, ("in this period", "as usual"), settings)
    cells = chronicle.timeline.cells if chronicle.timeline else []
    place = next((at for at, cell in enumerate(cells) if cell.ends[0] == start), None)
    sides = [] if place is None else [("Earlier", place - 1), ("Later", place + 1)]
    neighbours = [(side, cells[at]) for side, at in sides if 0 <= at < len(cells)]
    return ShownPeriod((start, stop), words, contents.events, figures, neighbours)
