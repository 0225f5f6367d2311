"""The look that all figures share."""

import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from matplotlib import style

HEIGHT, DPI = 5.6, 130  # inches
FONT = "DejaVu Sans"  # which comes with matplotlib

INK, MUTED, FAINT, GRID = "#1c2330", "#5b6472", "#aab1bc", "#e9ecf0"
ACCENT, ALARM, CALM = "#1f66ad", "#bd1f01", "#00795c"

_THEME: dict[str, Any] = {
    "font.sans-serif": [FONT],
    "font.size": 9.5,
    "text.parse_math": False,  # a $ in a name is a $
    "text.color": INK,
    "axes.edgecolor": FAINT,
    "axes.labelcolor": MUTED,
    "axes.titlesize": 9.5,
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.color": GRID,
    "xtick.color": FAINT,
    "ytick.color": FAINT,
    "xtick.labelcolor": MUTED,
    "ytick.labelcolor": MUTED,
    "xtick.labelsize": 9,
    "ytick.labelsize": 9,
    "legend.frameon": False,
    "legend.fontsize": 8.5,
    "legend.title_fontsize": 8.5,
    "lines.linewidth": 1.6,
    "svg.hashsalt": "evalmon",  # the same data gives the same file
}
_styling = threading.RLock()  # matplotlib's style is global


@contextmanager
def styled(fallbacks: Sequence[str] = ()) -> Iterator[None]:
    """`fallbacks` are fonts for the letters that the usual one lacks."""
    fonts = {"font.family": [FONT, *fallbacks, "sans-serif"]}
    with _styling, style.context(["default", _THEME, fonts]), warnings.catch_warnings():
        # The figure's footnote says so, once and with the cure.
        warnings.filterwarnings("ignore", "Glyph .* missing from font|.* support .* natively")
        yield
