"""A model's versions for people."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from monitor.errors import printable
from monitor.outputs.terminal import grid, metric_value
from monitor.stats.headlines import OVERALL
from monitor.stats.result import Result

MOST_VERSIONS = 20


def version_tables(results: Iterable[Result]) -> Iterator[str]:
    """`results` has the last one of each series and window."""
    windows = defaultdict[tuple[str, str], list[Result]](list)
    for result in results:
        if "version" in result:
            windows[result["model"], result["window"]].append(result)
    for (model, window), own in sorted(windows.items()):
        heading = f"Versions of {printable(model)}"
        heading += "" if window.lower() == "all" else f", each one's last window {window}"
        heading += (
            f": the latest {MOST_VERSIONS} of {len(own):,}" if len(own) > MOST_VERSIONS else ":"
        )
        yield f"{heading}\n\n{grid([list(map(printable, row)) for row in version_rows(own)], 2)}"


def version_rows(results: list[Result]) -> list[list[str]]:
    """A header, and a row for each of one window's versions, the latest last."""
    known = list(results[0]["metrics"])
    columns = [name for name in OVERALL if name in known] or known[: len(OVERALL)]
    rows = [["version", "end", "events", *columns]]
    for each in sorted(results, key=lambda each: each["end"] or "")[-MOST_VERSIONS:]:
        values = [metric_value(name, each["metrics"][name]) for name in columns]
        rows.append([each["version"], each["end"] or "-", f"{each['events']:,}", *values])
    return rows


def versions_began(steps: Iterable[Result]) -> Iterator[str]:
    """A line for each mark in a history."""
    for step in steps:
        for mark in step.get("versions_began", ()):
            yield printable(f"{step['model']}: version {mark['version']} began at {mark['time']}")
