"""One model's classes: their names, codes and order, and which is positive."""

from collections import Counter
from contextlib import suppress
from copy import copy
from typing import Any

from msgspec import Struct

from monitor.errors import InputError
from monitor.events.batch import NO_CLASS
from monitor.events.names import NO_LABEL, POOLED, natural_order, spelt
from monitor.events.rejections import quote
from monitor.events.schema import HANDFUL
from monitor.events.usage import ClassUsage
from monitor.settings.model import ModelSettings

_POSITIVE_OF = {"0": "1", "-1": "1", "1": "1", "no": "yes", "yes": "yes"}
_POSITIVE_OF |= {"negative": "positive", "positive": "positive"}
_USUAL_NEGATIVE = {"1": "0", "0": "1", "yes": "no", "positive": "negative"}
_MOST_REMEMBERED = 100  # names that are no class


class ClassError(Exception):
    """An event names a class that the model cannot have."""

    def __init__(self, reason: str, message: str) -> None:
        super().__init__(message)
        self.reason = reason


class ClassList(Struct, frozen=True):
    """The classes at one moment."""

    names: tuple[str, ...]  # by code
    order: tuple[int, ...]  # the codes as results list them: as declared, or else sorted
    positive: int | None

    @property
    def listed(self) -> list[str]:
        return [self.names[code] for code in self.order]


class Classes:
    """Codes are given in order of appearance, and never change."""

    def __init__(self, settings: ModelSettings, limit: int) -> None:
        self._limit = limit
        self._names: list[str] = []
        self._codes: dict[str, int] = {}  # by exact spelling, and by folded where that is free
        self.is_declared = bool(settings.classes)
        self._positive = spelt(settings.positive) if settings.positive else None
        self._binary = False  # since a binary score was seen
        self.places = 0  # the longest list of scores, whose places are then the only classes
        self._assumed: list[int] = []  # classes of a binary model that no event has named yet
        self._list: ClassList | None = None
        self.scored: set[str] = set()  # the names that scores by class have come under
        self.is_dense = False  # so every event scores them all
        self.pooled: dict[str, str] = {}  # some predictions that are no class, by folded name
        self.usage = ClassUsage()
        self.events = 0  # that it has taken, with a label or without
        self.labels_apart = Counter[str]()  # refused ones too; counted while it has few events
        self.refused_labels = Counter[str]()  # some of them, by folded name
        self.refused_predictions = Counter[str]()
        self._support = Counter[str]()
        self._votes = Counter[str]()  # for names that were refused
        for name in map(spelt, settings.classes):
            if name in self._names:
                raise InputError(f"classes: {name!r} is named twice")
            self._append(name)
        if self.is_declared and self._positive and self._find(self._positive) is None:
            raise InputError(f"positive: {self._positive!r} is not one of the classes")

    def __len__(self) -> int:
        return len(self._names)

    def __contains__(self, name: str) -> bool:
        return self._find(name) is not None

    @property
    def named(self) -> list[str]:
        """The classes that events have named, without the pooled one."""
        names = (name for code, name in enumerate(self._names) if code not in self._assumed)
        return [name for name in names if name != POOLED]

    def now(self) -> ClassList:
        if self._list is None:
            codes = list(range(len(self)))
            if not self.is_declared:
                codes.sort(key=lambda code: natural_order(self._names[code]))
            codes.sort(key=lambda code: self._names[code] == POOLED)
            self._list = ClassList(tuple(self._names), tuple(codes), self._positive_code())
        return self._list

    def code(self, name: str | None) -> int:
        """The code of a known class, or NO_CLASS."""
        code = None if name is None else self._find(name)
        return NO_CLASS if code is None else code

    def is_label(self, name: str | None) -> bool:
        """False for no value, and for NA and its like unless the model has such a class."""
        return name is not None and (name.casefold() not in NO_LABEL or self.code(name) >= 0)

    def is_settled(self, name: str | None) -> bool:
        """Whether an event that names this class has nothing to teach about it."""
        return name is None or ((code := self.code(name)) >= 0 and code not in self._assumed)

    @property
    def is_binary(self) -> bool:
        return self._binary

    def admit(self, names: list[str], binary_score: bool = False, listed: int = 0) -> None:
        """Learn the classes that one event names: all of them, or none and a ClassError.

        `listed` is the length of its list of scores, if that has only its places for names.
        """
        new = list({name.casefold(): name for name in names if not self.is_settled(name)}.values())
        if new == [POOLED]:
            self._append(POOLED)
            return
        if new and self.is_declared:
            raise ClassError("unknown_class", f"{quote(new[0])} is not one of --classes")
        if places := max(listed, self.places):
            _require_places(new if self.places else [*self.named, *new], places)
        if len(self) - len(self._assumed) + len(new) > self._limit:
            raise ClassError(
                "too_many_classes",
                f"{quote(new[-1])} is past the limit of {self._limit:,} classes (limits.classes). "
                "If the field holds ids, name the right one with --field label=NAME; if answers "
                "can be free text, name the classes with --classes.",
            )
        if (binary_score and not self._binary) or (new and self._binary):
            self._admit_binary(new, self._positive_code() if self._binary else None)
        else:
            for name in new:
                self._append(name)
        self.places = places

    def could_be_binary(self, names: list[str]) -> bool:
        try:
            self._copy().admit(names, binary_score=True)
        except ClassError:
            return False
        return True

    def could_adopt(self, other: "Classes") -> bool:
        try:
            self._copy().admit(other.named, other.is_binary, other.places)
        except ClassError:
            return False
        return True

    def add_scored(self, names: list[str]) -> None:
        self.scored.update(names)
        self._list = None

    def pool(self, name: str) -> None:
        if len(self.pooled) < 10 * _MOST_REMEMBERED:
            self.pooled[name.casefold()] = name

    def refuse(self, name: str, labels: int, predictions: int) -> None:
        """Counts the rows that were rejected for a name."""
        for counts, rows in (
            (self.refused_labels, labels),
            (self.refused_predictions, predictions),
        ):
            if rows and (name.casefold() in counts or len(counts) < _MOST_REMEMBERED):
                counts[name.casefold()] += rows

    def vote(self, name: str, events: int) -> int:
        """How many events have had this name, which is no class yet."""
        if len(self._votes) > 2 * _MOST_REMEMBERED:
            self._votes = Counter(dict(self._votes.most_common(_MOST_REMEMBERED)))
        self._votes[name] += events
        return self._votes[name]

    def support(self, name: str, events: int) -> None:
        """Counts the events that a class rests on, up to where it is beyond doubt."""
        self._support[name] = min(self._support[name] + events, HANDFUL + 1)

    def give_way(self, name: str, events: int) -> bool:
        """One of a binary model's classes that rests on a handful of labels, or both, yield to a
        name that has more. The codes stay, so waiting predictions keep their meaning."""
        votes, support = self.vote(name, events), self._support | self.usage.true
        weak = [code for code, own in enumerate(self._names) if support[own] <= HANDFUL]
        for codes in [] if self.is_declared else [*([code] for code in weak), weak]:
            tried = self._copy()
            tried._assumed = list({*self._assumed, *codes})
            with suppress(ClassError):
                tried.admit([name])
                if max(sum(support[own] for own in self.named if own not in tried), 1) < votes:
                    self._rename(tried._names)
                    self._assumed = [c for c in tried._assumed if self._names[c] not in support]
                    self.support(name, self._votes.pop(name))
                    return True
        return False

    def adopt(self, other: "Classes") -> None:
        """Gains what `other` has learnt, under its own codes. Raises ClassError."""
        self.admit(other.named, other.is_binary, other.places)
        self.admit([POOLED] if POOLED in other else [])
        self.add_scored(list(other.scored))
        self.is_dense |= other.is_dense
        self.pooled |= other.pooled
        self._support |= other._support

    def dump(self) -> dict[str, Any]:
        return {
            "names": list(self._names),
            "binary": self._binary,
            "assumed": self._assumed,
            "places": self.places,
            "scored": sorted(self.scored),
            "is_dense": self.is_dense,
            "labels_apart": dict(self.labels_apart.most_common(_MOST_REMEMBERED)),
            "support": {
                n: min(c, HANDFUL + 1)
                for n, c in (self._support | self.usage.true).items()
                if self._binary
            },
        }

    def load(self, state: dict[str, Any]) -> None:
        self._rename(state["names"])
        self._binary, self._assumed = state["binary"], state["assumed"]
        self.places, self.is_dense = state["places"], state["is_dense"]
        self.labels_apart = Counter(state["labels_apart"])
        self.scored, self._support = set(state["scored"]), Counter(state["support"])

    def resume(self, state: dict[str, Any], positive: int | None) -> None:
        """Like `load`, but today's settings may name more classes, or ones that were assumed.

        Raises ClassError if a binary score would change hands.
        """
        declared = list(self._names)
        self.load(state)
        if not self._binary:
            for name in declared:
                if self.code(name) < 0:
                    self._append(name)
            return
        assert positive is not None
        named = {c: name for c, name in enumerate(self._names) if c not in self._assumed}
        self._admit_binary([name for name in declared if not self.is_settled(name)], positive)
        if any(self._names[code] != name for code, name in named.items()):
            raise ClassError("unknown_class", "another class is positive")

    def _copy(self) -> "Classes":
        tried = copy(self)
        tried._rename(self._names)
        return tried

    def _rename(self, names: list[str]) -> None:
        self._names, self._codes, self._list = [], {}, None
        for name in names:
            self._append(name)

    def _admit_binary(self, new: list[str], positive_code: int | None) -> None:
        """A binary score needs both classes at once, so one that no event has named is assumed."""
        named = [name for code, name in enumerate(self._names) if code not in self._assumed] + new
        if len(named) > 2:
            raise ClassError(
                "unknown_class",
                f"{quote(named[2])} is a third class beside {quote(named[0])} and "
                f"{quote(named[1])}, but a binary score means two. Give a score for each class, "
                "name the two with --classes, translate codes with --map-labels or "
                "--map-predictions, or leave the score out with --field score=",
            )
        wanted = self._positive or (usual_positive(named) if named else "1")
        if (
            wanted is None
            and self._binary
            and named[0] in _POSITIVE_OF.keys() - _POSITIVE_OF.values()
        ):
            wanted = _POSITIVE_OF[named[0]]  # so the new name is a third class
        if wanted is None:
            raise ClassError(
                "no_positive_class",
                f"the class {quote(named[-1])} does not say whose score a binary score is. "
                "Add --positive CLASS.",
            )
        alike = [name for name in named if name.casefold() == wanted.casefold()]
        positive = alike[0] if len(alike) == 1 else wanted
        others = [name for name in named if name != positive]
        if len(others) > 1:
            raise ClassError(
                "unknown_class",
                f"{quote(others[1])} is a third class beside {quote(others[0])} and "
                f"the positive {quote(positive)}, but a binary score means two. "
                f"If {quote(others[0])} was a stray, name the two with --classes.",
            )
        negative = others[0] if others else _USUAL_NEGATIVE.get(wanted, f"not {positive}")
        first = positive_code == 0 if self._binary else self._names[:1] == [positive]
        names = [positive, negative] if first else [negative, positive]
        self._assumed = [code for code, name in enumerate(names) if name not in named]
        self._binary = True
        self._rename(names)

    def _positive_code(self) -> int | None:
        # A stray such as "?" does not make a 0/1 model one of many classes, as a 2 does. Nor do a
        # stray 0 and 1 make one of named classes binary.
        numbers = [name for name in self._names if natural_order(name)[0] == 0]
        names = [name for name in self._names if name != POOLED]
        is_leading = len(names) < 4 or names[:2] == numbers
        has_pair = len(numbers) == 2 and is_leading and not self.is_declared
        if self.is_dense and len(self.scored) == 2:
            names, has_pair = list(self.scored), False
        positive = self._positive or usual_positive(numbers if has_pair else names)
        return None if positive is None else self._find(positive)

    def _find(self, name: str) -> int | None:
        code = self._codes.get(name)
        return self._codes.get(name.casefold()) if code is None else code

    def _append(self, name: str) -> None:
        self._codes[name] = len(self)
        self._codes.setdefault(name.casefold(), len(self))
        self._names.append(name)
        self._list = None


def _require_places(names: list[str], places: int) -> None:
    allowed = set(map(str, range(places))) if names else set()
    if strays := [name for name in names if name not in allowed]:
        raise ClassError(
            "unknown_class",
            f"{quote(strays[0])} is not one of 0 to {places - 1}, the places in a list of scores. "
            "Name the classes in the list's order with --classes.",
        )


def usual_positive(names: list[str]) -> str | None:
    """The positive class of 0/1, -1/1, no/yes and negative/positive."""
    positives = {_POSITIVE_OF.get(name.casefold()) for name in names}
    if len(positives) != 1 or (positive := positives.pop()) is None:
        return None
    return positive if sum(name.casefold() != positive for name in names) < 2 else None
