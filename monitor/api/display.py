"""Results as a table in a notebook."""

from collections.abc import Sequence
from html import escape

from monitor.api.results import segment_name
from monitor.stats.headlines import OVERALL, asked, exactly, is_threshold, title_of
from monitor.stats.result import Result

_AT_EACH_END = 10  # rows of a long list
_LONGEST = 60  # characters of a name


def results_table(results: Sequence[Result]) -> str:
    if not results:
        return "<p>No results.</p>"
    left_out = len(results) - 2 * _AT_EACH_END
    shown = [*results[:_AT_EACH_END], *results[-_AT_EACH_END:]] if left_out > 1 else results
    known = list(dict.fromkeys(name for result in shown for name in result["metrics"]))
    metrics = [*(name for name in OVERALL if name in known), *asked(known)] or known[:4]
    columns = {
        "model": [own["model"][:_LONGEST] for own in shown],
        "segment": [segment_name(own)[:_LONGEST] for own in shown],
        "window": [own["window"] for own in shown],
        "end (UTC)": [(own["end"] or "")[:19].replace("T", " ").rstrip("Z") for own in shown],
        "seen": [f"{own['seen']:,}" for own in shown],
        "events": [f"{own['events']:,}" for own in shown],
        **{title_of(name): [_value(own, name) for own in shown] for name in metrics},
        "withheld": [own.get("withheld", "") for own in shown],
    }
    columns = {title: cells for title, cells in columns.items() if any(cells)}
    rows = [_row("td", cells) for cells in zip(*columns.values(), strict=True)]
    if left_out > 1:
        gap = f'<tr><td colspan="{len(columns)}">… {left_out:,} more</td></tr>'
        rows.insert(_AT_EACH_END, gap)
    # The classes keep Jupyter from reading what stands between two $ as a formula.
    return (
        '<table class="tex2jax_ignore mathjax_ignore">'
        f"<thead>{_row('th', list(columns))}</thead><tbody>{''.join(rows)}</tbody></table>"
    )


def _row(tag: str, cells: Sequence[str]) -> str:
    return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>"


def _value(result: Result, metric: str) -> str:
    if (value := result["metrics"].get(metric)) is None:
        return "–"  # noqa: RUF001
    if interval := result["intervals"].get(metric):
        return f"{value:.3f} [{interval['low']:.3f}, {interval['high']:.3f}]"
    return exactly(value) if is_threshold(metric) else f"{value:.3f}"
