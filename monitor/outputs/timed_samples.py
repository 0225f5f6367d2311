"""Samples of many moments, written series by series as OpenMetrics wants them."""

import sqlite3
from array import array
from collections import defaultdict
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime, timedelta
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple, TextIO

import msgspec
import numpy as np

from monitor.arrays import Floats
from monitor.outputs.exposition import Families, Labels

_MOST_HELD = 1 << 20  # samples, of 16 bytes
_ESCAPES = str.maketrans({"\\": r"\\", '"': r"\"", "\n": r"\n"})
_EPOCH, _MILLISECOND = datetime(1970, 1, 1, tzinfo=UTC), timedelta(milliseconds=1)


class _TimeSeries(NamedTuple):
    family: int
    name: str  # with its labels
    held: "array[float]"  # milliseconds and values, by turns


class TimedSamples(Families):
    """Makes no object for a sample. What does not fit in memory waits in `database`."""

    def __init__(self, database: sqlite3.Connection) -> None:
        super().__init__()
        self._database = database
        self._headings: dict[str, tuple[int, str]] = {}  # by family, with its number
        self._series: list[_TimeSeries] = []
        self._by_labels = defaultdict[object, dict[str, "array[float]"]](dict)  # and by family
        self._labels: Labels | None = None  # of the last sample, which the next as a rule shares
        self._by_family: dict[str, array[float]] = {}
        self._now, self._held = 0.0, 0
        database.execute("CREATE TABLE runs (family, series, samples)")
        database.execute("CREATE INDEX in_order ON runs (family, series)")

    def at(self, time: str) -> None:
        """The time of the samples that follow."""
        self._now = float((datetime.fromisoformat(time) - _EPOCH) // _MILLISECOND)
        if self._held > _MOST_HELD:
            self._spill()

    def gauge(
        self, name: str, help: str, labels: Labels, value: float | None, kind: str = "gauge"
    ) -> None:
        if value is None:
            return
        if labels is not self._labels:
            self._labels, self._by_family = labels, self._by_labels[tuple(labels.items())]
        if (held := self._by_family.get(name)) is None:
            held = self._by_family[name] = self._new_series(name, help, labels, kind).held
        held.append(self._now)
        held.append(value)
        self._held += 1

    def counter(self, name: str, help: str, label: str, counts: Mapping[str, float]) -> None:
        for key, count in sorted(counts.items()):
            self.gauge(name, help, {label: key}, count, "counter")

    def write(self, out: TextIO) -> None:
        headings, before, ends = dict(self._headings.values()), np.empty(0), list[str]()
        for series, times, values in self._in_order():
            if not np.array_equal(times, before):
                before, ends = times, [f" {time:.3f}\n" for time in (times / 1000).tolist()]
            pieces = [series.name + " "] * (3 * len(ends))
            pieces[1::3], pieces[2::3] = _texts(values), ends
            out.write(headings.pop(series.family, "") + "".join(pieces))
        out.write("# EOF\n")

    def _in_order(self) -> Iterator[tuple[_TimeSeries, Floats, Floats]]:
        self._spill()
        runs = self._database.execute(
            "SELECT series, samples FROM runs ORDER BY family, series, rowid"
        )
        for number, own in groupby(runs, itemgetter(0)):
            # Prometheus takes one sample a millisecond: the last result of that instant stands.
            times, values = np.frombuffer(b"".join(run for _, run in own)).reshape(-1, 2)[::-1].T
            times, places = np.unique(times, return_index=True)
            yield self._series[number], times, values[places] + 0.0  # which makes -0.0 plain 0.0

    def _spill(self) -> None:
        runs = ((s.family, number, s.held.tobytes()) for number, s in enumerate(self._series))
        self._database.executemany("INSERT INTO runs VALUES (?, ?, ?)", filter(itemgetter(2), runs))
        for series in self._series:
            del series.held[:]
        self._held = 0

    def _new_series(self, name: str, help: str, labels: Labels, kind: str) -> _TimeSeries:
        name = f"evalmon_{name}"
        heading = f"# HELP {name} {help.translate(_ESCAPES)}\n# TYPE {name} {kind}\n"
        family, _ = self._headings.setdefault(name, (len(self._headings), heading))
        pairs = ",".join(f'{label}="{text.translate(_ESCAPES)}"' for label, text in labels.items())
        suffix = "_total" if kind == "counter" else ""
        self._series.append(_TimeSeries(family, f"{name}{suffix}{{{pairs}}}", array("d")))
        return self._series[-1]


def _texts(values: Floats) -> list[str]:
    """As `repr` has them. JSON's encoder is five times as fast, and differs only in exponents.

    >>> _texts(np.array([3, 0.1, 1e-5, 1e16, np.inf]))
    ['3.0', '0.1', '1e-05', '1e+16', 'inf']
    """
    numbers, sizes = values.tolist(), np.abs(values)
    texts = msgspec.json.encode(numbers)[1:-1].decode().split(",")
    for place in np.flatnonzero(~((sizes >= 1e-4) & (sizes < 1e15)) & (sizes != 0)).tolist():
        texts[place] = repr(numbers[place])
    return texts
