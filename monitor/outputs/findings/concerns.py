"""What a page says of a model at its top, and on its card."""

from collections.abc import Iterable, Iterator
from enum import IntEnum
from typing import NamedTuple

from monitor.stats.result import Result

FEWEST_JUDGED = 100  # events
_CHANCE, _NEAR = 0.5, 0.06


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

    @property
    def sentence(self) -> str:
        return f"{self.headline}. {self.cause} {self.cure}".strip()


def of_chance(auc: float, low: float, high: float) -> Iterator[Concern]:
    """By the AUC's interval. Alerts see only falls, and so nothing in a model that never worked."""
    cause = f"ROC AUC is {auc:.2f} ({low:.2f} to {high:.2f}), where guessing gives 0.5."
    if high < _CHANCE - _NEAR / 2:
        cure = "Is the score the other class's, or are the labels swapped? See --positive."
        yield Concern(Tone.BAD, "worse than chance", "Worse than chance", cause, cure, 1)
    elif low <= _CHANCE and high < _CHANCE + _NEAR:
        cure = "Check that each score is with its own label."
        yield Concern(Tone.BAD, "at chance", "No better than chance", cause, cure, 1)


def of_chance_in(result: Result) -> Iterator[Concern]:
    auc, ends = result["metrics"].get("roc_auc"), result["intervals"].get("roc_auc")
    if auc is not None and ends and result["events"] >= FEWEST_JUDGED:
        yield from of_chance(auc, ends["low"], ends["high"])


def ranked(concerns: Iterable[Concern]) -> list[Concern]:
    """The worst first. Good news stands only alone."""
    every = sorted(concerns, key=lambda each: (-each.tone, -each.size))
    return [each for each in every if each.tone != Tone.GOOD] or every[:1]


def urgency(concerns: list[Concern]) -> tuple[int, float]:
    """To sort by, of `ranked` ones."""
    return -concerns[0].tone, -concerns[0].size
