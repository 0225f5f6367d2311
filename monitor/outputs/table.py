"""Results for people: a report where each window has one result, else a time series."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from typing import TextIO

from monitor.errors import printable
from monitor.outputs.findings.concerns import of_chance_in
from monitor.outputs.segment_table import segment_tables
from monitor.outputs.terminal import aligned, column_widths, metric_value, number, signed
from monitor.outputs.version_table import version_tables
from monitor.outputs.window_table import AVERAGES, paragraphs, report, title
from monitor.stats.headlines import SERIES_COLUMNS, TOP, asked, is_asked
from monitor.stats.result import FEW_CLASSES, Result

_MOST_REPORTS = 24
_LOOK_AHEAD = 500  # results that set the columns' widths


def write_table(
    results: Iterable[Result],
    out: TextIO,
    findings: Callable[[str], list[str]] | None = None,
    in_full: bool = False,
    completed: Callable[[], Iterable[Result]] = tuple,
) -> None:
    """The whole models, and then their segments as of their last results. A model's `findings`
    are known only after those, so they end a time series. If the results have only what a time
    series shows, `completed` gives the last ones again, whole."""
    last: dict[tuple[object, ...], Result] = {}

    def of_models(results: Iterable[Result]) -> Iterator[Result]:
        for result in results:
            if result["segment"] and len(result["classes"]) > FEW_CLASSES:
                result = {**result, "confusion": None, "per_class": {}, "per_class_intervals": {}}
            last[result["model"], result["window"], *result["segment"].items()] = result
            if not result["segment"]:
                yield result

    rest = of_models(results)
    first = list(islice(rest, _LOOK_AHEAD))
    windows = {(result["model"], result["window"]) for result in first}
    if len(windows) == len(first) <= _MOST_REPORTS:
        deque(of_models(completed()), maxlen=0)
        reports = (
            report(r, findings(r["model"]) if findings else _unwatched(r), in_full)
            for r in last.values()
            if not r["segment"]
        )
        out.write("\n\n\n".join(reports) + "\n")
    else:
        out.writelines(line + "\n" for line in _series(first, rest))
        if any(result["segment"] for result in last.values()):
            deque(of_models(completed()), maxlen=0)
        if findings:
            for model in dict.fromkeys(result["model"] for result in last.values()):
                out.write(f"\nModel {printable(model)}\n{paragraphs(findings(model))}\n")
    for tables in (version_tables, segment_tables):
        out.writelines(f"\n\n{table}\n" for table in tables(list(last.values())))


def _unwatched(result: Result) -> list[str]:
    said = [concern.sentence for concern in of_chance_in(result)]
    return [*said, "It was not watched for falls over time. For that, add --report DIR."]


def write_series(results: list[Result], out: TextIO) -> None:
    """A line for each result, a segment's too. There is at least one."""
    out.writelines(line + "\n" for line in _series(results, iter(())))


def _series(first: list[Result], rest: Iterator[Result]) -> Iterator[str]:
    estimates = any("estimated" in result for result in first)
    has_positive = any(result["positive"] is not None for result in first)
    wanted = asked(first[0]["metrics"], has_positive and not estimates, has_positive)
    others = [name for name in first[0]["metrics"] if not is_asked(name)]
    few = [name for name in others if name.rpartition("_")[2] not in AVERAGES] or others
    columns = few if len(few) <= 10 else [name for name in SERIES_COLUMNS if name in few]
    if estimates:  # which need room
        columns = [name for name in TOP if name in few] or columns
    columns = columns + wanted or list(first[0]["metrics"])

    def cells(result: Result) -> list[str]:
        values = [metric_value(name, result["metrics"].get(name)) for name in columns]
        counts = [f"{result['seen']:,}", f"{result['events']:,}"]
        row = [title(result), result["window"], result["end"] or "-", *counts, *values]
        return row + _estimated(result, columns) if estimates else row

    header = ["model", "window", "end", "seen", "events", *columns]
    if estimates:
        header += ["|", "unlabelled", *(f"est. {name}" for name in columns)]
        header += [f"gap {columns[0]}", "score drift"]
    widths = column_widths([header, *map(cells, first)])
    if len(first) == _LOOK_AHEAD:
        widths[3] += 4  # room for `seen` to grow
    yield aligned(header, widths, texts=3)
    for result in chain(first, rest):
        if "estimated" in result and not estimates:  # a reference took long to come
            yield from chain([""], _series([result, *islice(rest, _LOOK_AHEAD - 1)], rest))
            return
        yield aligned(cells(result), widths, texts=3)


def _estimated(result: Result, columns: list[str]) -> list[str]:
    if (estimate := result.get("estimated")) is None:
        return ["|", *"-" * (len(columns) + 3)]
    values = [metric_value(name, estimate["metrics"].get(name)) for name in columns]
    gap, drift = signed(estimate["gap"].get(columns[0])), number(estimate["drift"]["scores"])
    return ["|", f"{estimate['events']:,}", *values, gap, drift]
