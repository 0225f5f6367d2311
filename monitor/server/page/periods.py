"""The period that an address names, beside the usual events."""

from typing import NamedTuple

from msgspec.structs import replace

from monitor.outputs.findings.chronicle import Chronicle
from monitor.outputs.findings.over_time import Cell
from monitor.outputs.pages.pictures import Picture, against
from monitor.outputs.wording import between
from monitor.settings import Settings
from monitor.units import instant_of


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
    is_counted = start.isdecimal() and stop.isdecimal()
    try:
        begin, end = map(int if is_counted else instant_of, (start, stop))
        words = f"events {begin + 1:,} to {end:,}" if is_counted else between(begin, end)
    except (ValueError, TypeError, OverflowError):
        raise ValueError(
            "The address names no period: give two times in UTC, or two counts of events."
        ) from None
    if end <= begin:
        raise ValueError(f"The period must end after it begins, but runs from {start} to {stop}.")
    if is_counted:
        contents = view.history.at(min(begin, view.seen), end := min(end, view.seen))
    else:
        contents = view.history.between(begin, end)
    if not contents.events:
        raise ValueError(f"The history holds nothing {'of ' * is_counted}{words}.")
    own = replace(view, contents=contents)
    if is_counted:
        words = f"events {begin + 1:,} to {end:,}"
    # The history may have joined it with its neighbours since the address was made.
    elif (times := own.times()) and not begin <= times[0] <= times[1] < end:
        words = between(min(times[0], begin), max(times[1] + 1, end))
    figures = against(own, view.reference, ("in this period", "as usual"), settings)
    cells = chronicle.timeline.cells if chronicle.timeline else []
    place = next((at for at, cell in enumerate(cells) if cell.ends[0] == start), None)
    sides = [] if place is None else [("Earlier", place - 1), ("Later", place + 1)]
    neighbours = [(side, cells[at]) for side, at in sides if 0 <= at < len(cells)]
    return ShownPeriod((start, stop), words, contents.events, figures, neighbours)
