"""The sizes that a figure is drawn in."""

from typing import NamedTuple


class Sheet(NamedTuple):
    """On a page, a figure has no title, and is as high as its legend and footnote make it."""

    width: float  # inches
    is_of_page: bool

    @property
    def is_narrow(self) -> bool:
        return self.width < 5

    @property
    def plot_edges(self) -> tuple[float, float]:
        """Of a timeline, in inches from the left. A page lays its links over that."""
        return (0.5, self.width - 0.12) if self.is_of_page else (0.75, self.width - 0.3)


FILE = Sheet(8.0, False)
NARROW = Sheet(3.7, True)  # whose smallest letters are 10 px high on a phone
MIDDLE = Sheet(7.0, True)
WIDE = Sheet(11.5, True)
