"""Finding the columns that hold one class's score each."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import lru_cache

import numpy as np
from msgspec import Struct

from monitor.arrays import Floats
from monitor.events.names import class_name

_WORD = (
    r"(?:prob(?:a|as|s|ability|abilities)?|scores?|pred(?:icted|iction)?|logits?|conf(?:idence)?|p)"
)
_SPEAKS_OF_SCORES = re.compile(rf"(?<![a-z]){_WORD}(?![a-z])", re.IGNORECASE)
_GLUED = re.compile(rf"({_WORD})(\d+)|(.*[(\[])(.+)([)\]])", re.IGNORECASE)  # p0, P(cat)
_SEPARATOR = re.compile(r"[_.:/ -]+")
_ROUNDING = 0.005  # of a score written with two decimals


class SeveralFamilies(Exception):
    """Two sets of columns could each be the scores."""


class Family(Struct, frozen=True):
    """Columns whose names differ only in the class."""

    pattern: str  # prob_*
    columns: dict[str, str]  # by class, in the order of the table
    others: tuple[str, ...] = ()  # fields that fit the pattern, but are no class's


def named_family(names: Collection[str], pattern: str) -> Family:
    """
    >>> named_family(["age", "m1_cat", "m1_dog"], "m1_*").columns
    {'cat': 'm1_cat', 'dog': 'm1_dog'}
    """
    form = re.compile("(.+)".join(map(re.escape, pattern.split("*", 1))), re.IGNORECASE)
    matches = [match for name in names if (match := form.fullmatch(name))]
    return Family(pattern, {c: m[0] for m in matches if isinstance(c := class_name(m[1]), str)})


def find_family(
    names: tuple[str, ...],
    classes: Collection[str],
    declared: bool,
    score_type: str,
    numbers: Callable[[str], Floats],
) -> Family | None:
    """The columns of these classes, and of those that no event has named yet.

    Names alone are not proof: `feature_0` and `feature_1` match the classes 0 and 1. So the names
    must speak of scores, or be the classes' own words, or the rows must add up to 1.
    """
    wanted = {name.casefold() for name in classes}
    found = []
    for family in _families(names):
        matched = [name for name in family.columns if name.casefold() in wanted]
        speaks = speaks_of_scores(family.pattern)
        if wanted and not matched:
            continue
        is_bare = family.pattern == "*"
        if not (speaks or is_bare or all(_is_share(numbers(family.columns[n])) for n in matched)):
            continue
        candidates = matched if declared else list(family.columns)
        values = {name: numbers(family.columns[name]) for name in candidates}
        values = {name: column for name, column in values.items() if _mostly(column, np.inf)}
        matched = [name for name in matched if name in values]
        members = _adding_up(values, matched, hard_too=speaks or (is_bare and bool(matched)))
        if not members and speaks and (matched or (len(values) > 1 and score_type == "logit")):
            members = list(values)
        elif not members and is_bare and len(matched) > 1:
            members = matched if declared or not any(map(str.isdecimal, matched)) else []
        if members:
            fits = ("logit" in family.pattern.lower()) == (score_type == "logit")
            columns = {name: family.columns[name] for name in members}
            # Columns that only a few odd rows have lose to those that most rows have.
            is_usual = np.isfinite([values[name] for name in members]).any(axis=0).mean() > 0.5
            rank = is_usual, len(matched), fits, speaks, len(columns), len(family.pattern)
            found.append((rank, Family(family.pattern, columns)))
    found.sort(key=lambda pair: pair[0], reverse=True)
    best = set(found[0][1].columns.values()) if found else set()
    for rank, family in found[1:]:
        if rank[:4] == found[0][0][:4] and best.isdisjoint(family.columns.values()):
            raise SeveralFamilies(
                f"the columns {found[0][1].pattern} and {family.pattern} could each be the scores. "
                f"Add --field 'scores={found[0][1].pattern}', or the other."
            )
    return found[0][1] if found else None


def speaks_of_scores(name: str) -> bool:
    return bool(_SPEAKS_OF_SCORES.search(name))


def _adding_up(values: dict[str, Floats], matched: Sequence[str], hard_too: bool) -> list[str]:
    """The columns, among them all of `matched`, whose rows are probabilities that add up to 1."""
    shares = [name for name, column in values.items() if _is_share(column)]
    if not set(matched) <= set(shares):
        return []
    for members in _choices(shares, matched):
        if len(members) > 1:
            rows = np.array([values[name] for name in members])
            rows = rows[:, np.isfinite(rows).all(axis=0)]
            close = np.abs(rows.sum(axis=0) - 1) <= min(_ROUNDING * len(members), 0.05)
            # Only 0 and 1 may as well be the label, one-hot.
            if close.sum() > 0.9 * len(close) and (hard_too or (rows % 1).any()):
                return members
    return []


def _choices(shares: list[str], matched: Sequence[str]) -> Iterator[list[str]]:
    yield shares
    if matched:
        first, last = shares.index(matched[0]), shares.index(matched[-1])
        starts, stops = range(first + 1)[-12:], range(last + 1, len(shares) + 1)[:12]
        runs = [shares[start:stop] for start in starts for stop in stops]
        yield from sorted(runs, key=len, reverse=True)
        yield list(matched)


def _is_share(column: Floats) -> bool:
    return _mostly(column, 1 + _ROUNDING)


def _mostly(column: Floats, below: float) -> bool:
    """Whether there are numbers, and all but a few bad rows are smaller in size than `below`."""
    good = np.count_nonzero(np.abs(column) < below)
    return bool(good and good >= 0.5 * np.count_nonzero(~np.isnan(column)))


@lru_cache(maxsize=8)
def _families(names: tuple[str, ...]) -> list[Family]:
    columns: dict[str, dict[str, str]] = defaultdict(dict)
    for name in names:
        for pattern, part in _splits(name):
            if isinstance(spelt := class_name(part), str):
                columns[pattern][spelt] = name
    return [
        Family(pattern, members)
        for pattern, members in columns.items()
        if len(members) > 1 or speaks_of_scores(pattern)
    ]


def _splits(name: str) -> Iterator[tuple[str, str]]:
    yield "*", name
    for gap in list(_SEPARATOR.finditer(name))[:8]:
        yield name[: gap.end()] + "*", name[gap.end() :]
        yield "*" + name[gap.start() :], name[: gap.start()]
        if gap[0][1:] and gap[0].endswith("-"):  # prob_-1
            yield name[: gap.end() - 1] + "*", name[gap.end() - 1 :]
    if glued := _GLUED.fullmatch(name):
        yield (f"{glued[1]}*", glued[2]) if glued[1] else (f"{glued[3]}*{glued[5]}", glued[4])
