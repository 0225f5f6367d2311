"""The worst segments for people."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from monitor.engine.worst_segments import WorstSegment, worst_segments
from monitor.errors import printable
from monitor.outputs.terminal import grid, metric_value
from monitor.settings.spans import PER_MEMBER, span
from monitor.stats.headlines import OVERALL, asked, is_asked
from monitor.stats.result import Result, is_segment
from monitor.units import DAY, instant_of

_ALL_UP_TO = 20
_WORST = 10

Told = Sequence[tuple[Mapping[str, str], str]]  # segments, and words on each


class SegmentTable(NamedTuple):
    model: str
    window: str
    summary: str
    rows: list[list[str]]  # with a header


def segment_tables(results: Sequence[Result]) -> Iterator[str]:
    for model, window, summary, rows in ranked_tables(results):
        heading = f"Segments of {printable(model)}, last window {window}: {summary}"
        if window.lower() == "all":
            heading = f"Segments of {printable(model)}: {summary}"
        yield heading + "\n\n" + grid([list(map(printable, row)) for row in rows], texts=2)


def ranked_tables(results: Sequence[Result], told: Told = ()) -> Iterator[SegmentTable]:
    """`results` has one for each series and window. A few segments are listed whole. Those of which
    something graver is `told` than this window shows come first, with those words."""
    windows = defaultdict[tuple[str, str], list[Result]](list)
    for result in results:
        windows[result["model"], result["window"]].append(result)
    for (model, window), own in sorted(windows.items()):
        if segments := {_name(each["segment"]): each for each in own if is_segment(each)}:
            graver = {_name(segment): words for segment, words in reversed(told)}
            listing = _listing(
                segments, worst_segments(own, most=None), graver, dict(_stopped(own))
            )
            yield SegmentTable(model, window, *listing)


def _stopped(results: list[Result]) -> Iterator[tuple[str, str]]:
    """A segment that fell silent still has its last events, which must not pass for recent ones."""
    ends = {_name(each["segment"]): end for each in results if (end := each["end"])}
    duration = span(results[0]["window"].removesuffix(PER_MEMBER)).duration
    for name, end in ends.items():
        if "" in ends and instant_of(ends[""]) - instant_of(end) >= (duration or DAY):
            yield name, f", as of {end[:16].replace('T', ' ')}"


def _listing(
    segments: dict[str, Result],
    ranked: list[WorstSegment],
    told: dict[str, str],
    dates: dict[str, str],
) -> tuple[str, list[list[str]]]:
    found = {_name(each["segment"]): each for each in ranked}
    names = [*found, *(name for name in segments if name not in found)]
    names.sort(key=lambda name: name not in told)
    shown = names if len(names) <= _ALL_UP_TO else names[:_WORST]
    first = next(iter(segments.values()))
    known = first["metrics"]
    others = [name for name in known if not is_asked(name)]
    columns = [name for name in OVERALL if name in known] or others[: len(OVERALL)]
    columns += asked(known, thresholds=False, costs=first["positive"] is not None)
    rows = [["segment", "finding", "evidence", "events", *columns]]
    for name in shown:
        values = [metric_value(each, segments[name]["metrics"].get(each)) for each in columns]
        evidence = f"{found[name]['evidence']:.2f}" if name in found else "-"
        finding = told.get(name) or _finding(found.get(name)) + dates.get(name, "")
        rows.append([name, finding, evidence, f"{segments[name]['events']:,}", *values])
    worse = sum(each["evidence"] >= 1 for each in ranked)
    summary = f"{f'{worse:,}' if worse else 'none'} of {len(names):,} "
    summary += f"{'is' if worse < 2 else 'are'} worse than chance explains (evidence from 1 up)."
    if fallen := len(told.keys() & segments.keys()):
        whose = "its" if fallen < 2 else "their"
        summary = f"{fallen:,} fell from {whose} usual level. Over all these events, {summary}"
    return summary + f" These are the worst {len(shown)}." * (len(shown) < len(names)), rows


def _finding(worst: WorstSegment | None) -> str:
    if worst is None:
        return "not tested"
    if worst["evidence"] < 1:
        return "may be chance" if worst["evidence"] else "no worse"
    return f"worse: {worst['metric']} {worst['value']:.3f}, expected {worst['expected']:.3f}"


def _name(segment: Mapping[str, str]) -> str:
    return " ".join(f"{field}={value}" for field, value in segment.items())
