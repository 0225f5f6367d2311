"""What a page says of a model at its top, and on its card."""

from collections.abc import Iterable
from enum import IntEnum
from typing import NamedTuple


class Tone(IntEnum):
    """Its name is a class of the pages' style."""

    GOOD = 0
    PLAIN = 1  # nothing can be said yet
    WARN = 2
    BAD = 3


class Concern(NamedTuple):
    tone: Tone
    badge: str
    headline: str
    cause: str
    cure: str = ""
    size: float = 0.0  # to rank those of one tone


def ranked(concerns: Iterable[Concern]) -> list[Concern]:
    """The worst first. Good news stands only alone."""
    every = sorted(concerns, key=lambda each: (-each.tone, -each.size))
    return [each for each in every if each.tone != Tone.GOOD] or every[:1]


def urgency(concerns: list[Concern]) -> tuple[int, float]:
    """To sort by, of `ranked` ones."""
    return -concerns[0].tone, -concerns[0].size
