"""Results for other programs: JSON Lines and CSV."""

import csv
import re
from collections.abc import Iterable
from itertools import groupby, islice
from typing import Any, NamedTuple, TextIO, cast

import msgspec

from monitor.engine.json_template import EncodedResults
from monitor.stats.result import Result
from monitor.stats.selection import Selection
from monitor.threads import ahead

_AT_ONCE = 32


def write_json(results: Iterable[Result], out: TextIO) -> None:
    encode = msgspec.json.Encoder().encode_lines
    for kind, own in groupby(results, type):
        if kind is EncodedResults:  # so many that writing them takes a third of the time
            out.writelines(ahead(cast(EncodedResults, each).lines.decode() for each in own))
        while some := list(islice(own, _AT_ONCE)):
            out.write(encode(some).decode())


class CsvColumns(NamedTuple):
    metrics: list[str]
    bounded: list[str]  # those with an interval
    versions_began: bool = False

    @classmethod
    def of_selection(cls, selection: Selection) -> "CsvColumns":
        bounded = [m.name for m in selection.metrics if m.interval and selection.intervals]
        return cls(selection.names, bounded)

    @classmethod
    def of_result(cls, result: Result) -> "CsvColumns":
        return cls(list(result["metrics"]), list(result["intervals"]))


def write_csv(results: Iterable[Result], columns: CsvColumns, out: TextIO) -> None:
    """One row a result. Per-class values and the confusion matrix are in the JSON."""
    metrics, bounded, has_marks = columns
    ends = [f"{name}_{end}" for name in bounded for end in ("low", "high")]
    writer = csv.writer(out, lineterminator="\n")
    which = ["model", "segment", "window", "end", "seen", "events"]
    writer.writerow([*which, *metrics, *ends, "unscored", *["versions_began"] * has_marks])
    for result in results:
        segment = ",".join(f"{field}={value}" for field, value in result["segment"].items())
        row: list[Any] = [as_text(result["model"]), as_text(segment), result["window"]]
        row += [result["end"], result["seen"], result["events"], *result["metrics"].values()]
        for name in bounded:
            interval = result["intervals"][name]
            row += [interval["low"], interval["high"]] if interval else [None, None]
        row.append(result["unscored"])
        if has_marks:
            row.append(as_text(" ".join(v["version"] for v in result.get("versions_began", ()))))
        writer.writerow(row)


def as_text(cell: str) -> str:
    """A user's text that no spreadsheet will run as a formula.

    >>> as_text("=1+1"), as_text("-1")
    ("'=1+1", '-1')
    """
    return f"'{cell}" if re.match(r"\s*[=+@-]", cell) and not cell[1:].isdecimal() else cell
