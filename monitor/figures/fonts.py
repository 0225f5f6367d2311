"""Finds installed fonts for users' names, in whatever script."""

from functools import lru_cache
from typing import NamedTuple

from matplotlib.font_manager import fontManager
from matplotlib.ft2font import FT2Font

from monitor.figures.theme import FONT


class Fallbacks(NamedTuple):
    fonts: list[str]
    missing: str  # the letters that no font has

    @property
    def warning(self) -> str:
        if not self.missing:
            return ""
        return (
            f" No installed font has the letter U+{ord(self.missing[0]):04X}, so it shows as a "
            "box. Install one, such as Noto Sans, and delete matplotlib's cache folder."
        )


def fallbacks_for(text: str) -> Fallbacks:
    return _search(frozenset(c for c in text if not c.isascii() and c.isprintable()))


@lru_cache(16)
def _search(letters: frozenset[str]) -> Fallbacks:
    # Last Resort has every letter, as a box.
    upright = [
        font
        for font in fontManager.ttflist
        if font.style == "normal" and font.weight == 400 and "Last Resort" not in font.name
    ]
    found, lacking = [], set(letters)
    for font in sorted(upright, key=lambda f: (f.name != FONT, "Sans" not in f.name, f.name)):
        if lacking and font.name not in found:
            face = FT2Font(font.fname)
            if own := {letter for letter in lacking if face.get_char_index(ord(letter))}:
                found.append(font.name)
                lacking -= own
    return Fallbacks([name for name in found if name != FONT], "".join(sorted(lacking)))
