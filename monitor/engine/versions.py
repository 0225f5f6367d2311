"""A model's versions: where each began, and which are recent.

The version is the last of a batch's segments, so the join carries it to a late label, and each
version is a series as a segment is.
"""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from monitor.events.batch import Batch, versions_of
from monitor.settings.model import VERSION
from monitor.units import NO_TIME

MOST_MARKS = 1000  # of a model
_NEVER = np.iinfo(np.int64).max


class VersionSpan(NamedTuple):
    """Of a version's labelled events."""

    began: int  # the earliest time, or NO_TIME
    last: int
    position: int  # how many of the model's came before the first
    events: int

    def joined(self, other: "VersionSpan | None") -> "VersionSpan":
        if other is None:
            return self
        began = min({self.began, other.began} - {NO_TIME}, default=NO_TIME)
        last, position = max(self.last, other.last), min(self.position, other.position)
        return VersionSpan(began, last, position, self.events + other.events)


Marks = Mapping[str, VersionSpan]  # by version


class Versions:
    """`fields` are those of the events' segments."""

    def __init__(self, fields: Sequence[str]) -> None:
        self.marks: dict[str, VersionSpan] = {}
        self._fields = fields

    def add(self, events: Batch, before: int) -> None:
        """The model has had `before` events."""
        if (versions := versions_of(events.segments, self._fields)) is None:
            return
        for version, rows in versions.groups():
            if version is not None:
                times = events.times()[rows]
                first = 0 if isinstance(rows, slice) else int(rows[0])
                began, last = int(times.min(where=times != NO_TIME, initial=_NEVER)), times.max()
                mark = VersionSpan(min(began, int(last)), int(last), before + first, len(times))
                self.note(version, mark)

    def note(self, version: str, mark: VersionSpan) -> None:
        self.marks[version] = mark.joined(self.marks.get(version))
        if len(self.marks) > MOST_MARKS:
            by_last = sorted(self.marks.items(), key=lambda each: each[1].last)
            self.marks = dict(by_last[MOST_MARKS // 10 :])

    def recent(self, most: int, idle: int) -> list[str]:
        """Of those that are not idle: the newest, and the largest, which may outlast many canaries.

        By their last events, old versions' late labels would take turns at pushing the others out.
        """
        latest = max((mark.last for mark in self.marks.values()), default=0)
        marks = {
            version: mark for version, mark in self.marks.items() if mark.last >= latest - idle
        }
        newest = sorted(marks, key=lambda v: (marks[v].began, marks[v].position), reverse=True)
        largest = sorted(newest, key=lambda version: -marks[version].events)
        return list(dict.fromkeys([*newest[:1], *largest[:1], *newest]))[:most]


def segment_of(version: str) -> tuple[tuple[str, str]]:
    return ((VERSION, version),)


def of_version(events: Batch, fields: Sequence[str], version: str | None) -> Batch:
    """Without a `version`, all of them."""
    if version is None:
        return events
    versions = versions_of(events.segments, fields)
    return events[versions.apply(lambda own: own == version, bool) if versions else slice(0)]


def model_and_version(name: str, models: Collection[str]) -> tuple[str, str | None]:
    """What `fraud@v2` stands for. A model's own name may hold an @ too.

    >>> [model_and_version(name, ["a", "b@c"]) for name in ("a@v2", "b@c", "b@c@v2", "d@v2", "d")]
    [('a', 'v2'), ('b@c', None), ('b@c', 'v2'), ('d', 'v2'), ('d', None)]
    """
    if name in models or "@" not in name:
        return name, None
    known = (model for model in models if name.startswith(f"{model}@"))
    model = max(known, key=len, default=name.partition("@")[0])
    return model, name[len(model) + 1 :]
