"""Places a figure's axes, legend and captions."""

from collections.abc import Sequence
from io import BytesIO
from textwrap import fill
from typing import Any

import matplotlib.figure
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.legend import Legend
from matplotlib.transforms import Bbox

from monitor.figures.sheets import FILE, Sheet
from monitor.figures.theme import DPI, HEIGHT, MUTED, styled

Entries = list[tuple[Artist, str]]  # of a legend

TOP, BOTTOM = 4.8, 0.95  # of the axes, in inches, as are all places here
_MARGIN = 0.2
_WIDEST_SQUARE = 4.9
_FOR_LABELS = 0.52  # under an axis
_NOTE_LETTER, _NOTE_LINE = 0.0635, 0.145  # on a page


class Figure(matplotlib.figure.Figure):
    def _repr_png_(self) -> bytes:
        """A notebook knows how to show a figure only once pyplot has made one."""
        image = BytesIO()
        with styled():
            self.savefig(image, format="png", dpi=DPI)
        return image.getvalue()


class FigureLayout:
    """Axes are placed by hand: a layout engine would double the time that a figure takes."""

    def __init__(self, events: int, log_fpr: bool, sheet: Sheet = FILE) -> None:
        self.events, self.log_fpr, self.sheet = events, log_fpr, sheet
        self.width, self.is_narrow = sheet.width, sheet.is_narrow
        self.figure = Figure(figsize=(self.width, HEIGHT), dpi=DPI)
        self.ceiling, self.floor = TOP + 0.1, TOP  # of what has been placed

    @property
    def extent(self) -> Bbox:
        """What a page shows."""
        return Bbox.from_extents(0, self.floor - 0.04, self.width, self.ceiling)

    def axes(self, left: float, bottom: float, width: float, height: float, **more: Any) -> Axes:
        self.floor = min(self.floor, bottom - _FOR_LABELS)
        place = left / self.width, bottom / HEIGHT, width / self.width, height / HEIGHT
        return self.figure.add_axes(place, **more)

    def square(self, x: str, y: str, part: tuple[float, float] = (0, 1), **more: Any) -> Axes:
        """Two shares against each other, with room for a legend. It may be only a `part` of the
        square's height."""
        left, wide, high = (0.58, 2.95, 2.65) if self.is_narrow else (0.7, 3.85, 3.85)
        bottom = TOP - high * (1 - part[0])
        axes = self.axes(left, bottom, wide, high * (part[1] - part[0]), **more)
        axes.set(xlim=(-0.015, 1.015), ylim=(-0.015, 1.015), xlabel=x, ylabel=y)
        return axes

    def panels(self, count: int, heading: float, beside: float = 0) -> list[Axes]:
        """Up to six small axes, in reading order, each with so much room above and on its right."""
        columns = (2 if count == 4 else 3) - bool(beside and count != 4) - self.is_narrow
        columns = min(count, columns if not self.is_narrow else 1 if beside else 2)
        rows, left = -(-count // columns), 0.6 if self.is_narrow else 0.7
        wide = (self.width - left + 0.25) / columns
        high = 1.35 + heading if self.is_narrow else 4.15 / rows
        return [
            self.axes(
                left + place % columns * wide,
                TOP + 0.3 - (place // columns + 1) * high,
                wide - 0.42 - beside,
                high - 0.3 - heading,
            )
            for place in range(count)
        ]

    def name_panels(self, x: str, y: str) -> None:
        write, middle = self.figure.text, (TOP + self.floor + _FOR_LABELS) / 2
        write(0.53, (self.floor + 0.07) / HEIGHT, x, ha="center", color=MUTED)
        left = (0.04 if self.is_narrow else _MARGIN) / self.width
        write(left, middle / HEIGHT, y, va="center", rotation=90, color=MUTED)

    def legend(self, entries: Entries, title: str, axes: Axes | None = None, **place: Any) -> None:
        """By default on the right, in room that the axes give up; on a page, below them."""
        if place:
            self._legend(entries, title, axes, **place)
        elif self.sheet.is_of_page:
            self._below(entries, title)
        else:
            legend = self._legend(entries, title, loc="upper left", labelspacing=0.7)
            wide = min(self.width - 0.95 - legend.get_window_extent().width / DPI, _WIDEST_SQUARE)
            for each in self.figure.axes:
                left, bottom, _, height = each.get_position().bounds
                each.set_position((left, bottom, wide / self.width, height))
            legend.set_bbox_to_anchor(((0.85 + wide) / self.width, (TOP + 0.03) / HEIGHT))

    def key(self, entries: Entries) -> None:
        """A legend of a few short entries, side by side."""
        look: dict[str, Any] = {"columnspacing": 1.2, "handlelength": 1.5}
        if self.sheet.is_of_page:
            self._below(entries, "", ncols=2 if self.is_narrow else 6, **look)
        else:
            self._legend(entries, "", loc="upper right", borderaxespad=0.5, ncols=4, **look)

    def caption(self, title: str, facts: Sequence[str], note: str) -> None:
        """A page has the title and the facts itself."""
        write, left = self.figure.text, _MARGIN / self.width
        if not self.sheet.is_of_page:
            write(left, 1 - 0.32 / HEIGHT, title, size=13, weight="bold")
            write(left, 1 - 0.55 / HEIGHT, "  ·  ".join(facts), size=9, color=MUTED)
            write(left, 0.08 / HEIGHT, fill(note.strip(), 135), size=7.5, color=MUTED, va="bottom")
        elif note := fill(note.strip(), int((self.width - 0.1) / _NOTE_LETTER)):
            top = (self.floor - 0.03) / HEIGHT
            write(0.05 / self.width, top, note, size=8, color=MUTED, va="top", linespacing=1.3)
            self.floor -= 0.05 + _NOTE_LINE * (note.count("\n") + 1)

    def _below(self, entries: Entries, title: str, **look: Any) -> None:
        corner = 0.02 / self.width, self.floor / HEIGHT
        look = {"labelspacing": 0.35, "handlelength": 1.6} | look
        legend = self._legend(entries, title, loc="upper left", bbox_to_anchor=corner, **look)
        self.floor -= legend.get_window_extent().height / DPI

    def _legend(
        self, entries: Entries, title: str, axes: Axes | None = None, **place: Any
    ) -> Legend:
        handles, place = [handle for handle, _ in entries], {"borderaxespad": 0} | place
        legend = (axes or self.figure).legend(
            handles, ["-"] * len(entries), title=title, alignment="left", **place
        )
        legend.get_title().set_color(MUTED)
        # Set afterwards, since matplotlib hides a label that starts with an underscore.
        for text, (_, label) in zip(legend.get_texts(), entries, strict=True):
            text.set_text(label)
        return legend
