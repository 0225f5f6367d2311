"""Rejected rows: their reasons, their lines, and how many of them are too many."""

import shlex
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
from msgspec import Struct, field
from msgspec.structs import replace

from monitor.arrays import Bools, Ints, ascends
from monitor.errors import InputError
from monitor.events.categorical import Categorical

EXPLAINED = 100
_LONGEST = 600  # characters of a flag's value


class Rejection(NamedTuple):
    source: str
    line: int
    reason: str  # a short name from a fixed set, since it becomes a Prometheus label
    message: str

    def __str__(self) -> str:
        return f"{self.source}:{self.line}: {self.message}"


class Rejected(Struct, frozen=True):
    """Rows that were rejected for one reason. The first of them have a message."""

    source: str
    reason: str
    lines: Ints
    messages: list[str]
    model: str | None = None

    def __len__(self) -> int:
        return len(self.lines)

    def __iter__(self) -> Iterator[Rejection]:
        for index, line in enumerate(self.lines.tolist()):
            message = self.messages[index] if index < len(self.messages) else self.reason
            yield Rejection(self.source, line, self.reason, message)


class ValidityMask:
    """Which rows are still good. A row is rejected once, for the first fault found."""

    def __init__(self, source: str, lines: Ints, model: str | None = None) -> None:
        self.source = source
        self.lines = lines
        self.model = model
        self.kept: Bools = np.ones(len(lines), dtype=bool)
        self.rejected: list[Rejected] = []

    def __getstate__(self) -> dict[str, Any]:
        """As a rule the lines are consecutive. They would be half of what a worker sends."""
        lines = self.lines
        is_range = len(lines) and lines[-1] - lines[0] == len(lines) - 1 and ascends(lines)
        return vars(self) | {"lines": range(lines[0], lines[-1] + 1) if is_range else lines}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if isinstance(lines := state["lines"], range):
            self.lines = np.arange(lines.start, lines.stop)

    def reject(
        self, rows: Bools | np.bool_, reason: str, message: str | Callable[[int], str]
    ) -> None:
        if not np.count_nonzero(rows) or not len(bad := np.flatnonzero(rows & self.kept)):
            return
        self.kept[bad] = False
        explained = bad[:EXPLAINED].tolist()
        messages = [message if isinstance(message, str) else message(row) for row in explained]
        self.rejected.append(Rejected(self.source, reason, self.lines[bad], messages, self.model))

    def reject_each(self, faults: Mapping[int, tuple[str, str]]) -> None:
        """`faults` has a reason and a message by row."""
        for reason in dict.fromkeys(reason for reason, _ in faults.values()):
            rows = np.zeros(len(self.lines), dtype=bool)
            rows[[row for row, fault in faults.items() if fault[0] == reason]] = True
            self.reject(rows, reason, lambda row: faults[row][1])

    def ignore(self, lines: Ints) -> None:
        """Leave out lines that were never meant as events, whatever was found wrong with them."""
        self.kept &= ~np.isin(self.lines, lines)
        earlier, self.rejected = self.rejected, []
        for rejected in earlier:
            if (stays := ~np.isin(rejected.lines, lines)).any():
                messages = list(compress(rejected.messages, stays))
                own = rejected.lines[stays]
                self.rejected.append(replace(rejected, lines=own, messages=messages))

    def assign_to(self, model: str) -> None:
        self.model = model
        self.rejected = [replace(each, model=model) for each in self.rejected]

    def split_by(self, models: Categorical) -> None:
        """Tells whose each row was that has been rejected so far."""
        earlier, self.rejected = self.rejected, []
        for each in earlier:
            for model, own in models[self.lines.searchsorted(each.lines)].groups():
                places = np.arange(len(each))[own]
                messages = [each.messages[at] for at in places[places < len(each.messages)]]
                self.rejected.append(
                    Rejected(self.source, each.reason, each.lines[own], messages, model)
                )

    def part(self, rows: slice | Ints, model: str) -> "ValidityMask":
        part = ValidityMask(self.source, self.lines[rows], model)
        part.kept = self.kept[rows].copy()
        return part


class RejectionCounts(Struct):
    """A stream's rejections by reason, with the first of each."""

    counts: Counter[str] = field(default_factory=Counter)
    first: dict[str, Rejection] = field(default_factory=dict)

    def add(self, rejected: Rejected) -> None:
        self.counts[rejected.reason] += len(rejected)
        if rejected.reason not in self.first:
            self.first[rejected.reason] = next(iter(rejected))

    def too_many(self, rows: int, max_rejected: float) -> bool:
        """Whether so large a share of all `rows` is rejected that the rest is a biased sample."""
        # A log that is still being written ends in a torn line, however short it is.
        # And one row without an answer is no bias.
        excused = self.counts["torn_line"] + (self.counts["missing_prediction"] == 1)
        return self.counts.total() - excused > max_rejected * rows

    def raise_if_too_many(self, rows: int, max_rejected: float) -> None:
        """The InputError names the three commonest causes."""
        if self.too_many(rows, max_rejected):
            causes = [
                _with_count(str(self.first[reason]), count, rows)
                for reason, count in self.counts.most_common(3)
            ]
            limit = f"Over {max_rejected * 100:g}% of the rows are rejected"
            raise InputError("\n".join([*causes, f"{limit}; --max-rejected raises that."]))


def _with_count(message: str, count: int, rows: int) -> str:
    """The count goes after what is wrong, and before what to do."""
    fault, _, advice = message.partition(". ")
    like_it = f" ({count:,} of {rows:,} rows are like it)" if count > 1 else ""
    return f"{fault.rstrip('.')}{like_it}.\n{advice}".rstrip()


def typed(argument: str) -> str:
    """A flag's value for a message, as a shell needs it.

    >>> print(typed("label=churned"), typed("label=Is Fraud"))
    label=churned 'label=Is Fraud'
    """
    return shlex.quote(argument if len(argument) <= _LONGEST else argument[:_LONGEST] + "...")


def quote(value: object) -> str:
    """A user's value for a message: short, and on one line."""
    try:
        shown = repr(value.item() if isinstance(value, np.generic) else value)
    except (RecursionError, ValueError):  # too deep, or a number too long, to print
        shown = f"<{type(value).__name__}>"
    return shown if len(shown) <= 60 else shown[:57] + "..."
