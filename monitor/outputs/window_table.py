"""One window's result for people."""

from collections.abc import Sequence
from textwrap import fill

import numpy as np

from monitor.errors import printable
from monitor.outputs.terminal import amount, grid, metric_value, number, signed
from monitor.stats.headlines import (
    AVERAGED,
    FEWEST_CLASSES,
    HEADLINES,
    asked,
    by_threshold,
    is_asked,
)
from monitor.stats.result import Estimate, Interval, Result

AVERAGES = ("macro", "weighted", "micro")

_CLASS_COLUMNS = ("precision", "recall", "f1", "mcc", "roc_auc", "average_precision")
_WIDEST_MATRIX = 15


def title(result: Result) -> str:
    segment = [f"{field}={value}" for field, value in result["segment"].items()]
    return printable(" ".join([result["model"], *segment]))


def report(result: Result, findings: Sequence[str] = (), in_full: bool = False) -> str:
    """The headlines and the findings first. Only `in_full` has the other metrics."""
    heading = f"Model {title(result)}, window {result['window']}: {result['events']:,} events"
    if result["end"]:
        heading += f" up to {result['end']}"
    if result["positive"] is not None:
        heading += f"; positive class {printable(result['positive'])}"
    parts = [heading]
    if result["events"] or "estimated" not in result:
        rest = [name for name in _overall(result) if name not in HEADLINES]
        parts += [_headlines(result), paragraphs([*findings, *_remarks(result)])]
        parts += [_by_class(result), _asked(result)]
        parts += [_listed(result, [_row(result, name) for name in rest]) * in_full]
        parts += [f"{len(rest)} more metrics: add --all-metrics." * bool(rest and not in_full)]
        parts += [_confusion(result)]
    if "estimated" in result:
        estimate = result["estimated"]
        parts += [estimate_heading(estimate), grid(estimate_rows(estimate)), drift(estimate)]
    return "\n\n".join(filter(None, parts))


def paragraphs(texts: Sequence[str]) -> str:
    look = {"break_on_hyphens": False, "break_long_words": False}
    return "\n".join(fill(printable(text), 100, **look) for text in texts)  # type: ignore[arg-type]


def _headlines(result: Result) -> str:
    rows = [_row(result, name) for name in HEADLINES if name in result["metrics"]]
    for row in rows:
        row[0] += " (macro)" * (result["positive"] is None and row[0] in AVERAGED)
    return _listed(result, rows)


def _remarks(result: Result) -> list[str]:
    remarks, values = [], result["per_class"]
    recalls = {name: own for name in values if (own := values[name].get("recall")) is not None}
    if len(recalls) > 2:
        name = min(recalls, key=recalls.__getitem__)
        remarks.append(f"The weakest class is {name}, with a recall of {recalls[name]:.3f}.")
    if len(values) == 2 and result["positive"] is None:
        remarks.append("Macro is the mean of both classes. For one's own, add --positive CLASS.")
    if 0 < (count := result.get("unscored", 0)) < result["events"]:
        remarks.append(
            f"Events without a score: {count:,}. Ranking and calibration leave them out, and are "
            "undefined past 10%."
        )
    if bound := result["auc_error_bound"]:
        remarks.append(f"Older scores are rounded, which moves an AUC by at most {bound:.1e}.")
    return remarks


def _by_class(result: Result) -> str:
    metrics = result["metrics"]
    columns = [name for name in _CLASS_COLUMNS if name in metrics]
    rows = [["class", *columns, "support"]]
    for name, values in result["per_class"].items():
        cells = [number(values[column]) for column in columns]
        rows.append([printable(name), *cells, amount(values["support"])])
    for average in AVERAGES:
        names = [f"{column}_{average}" for column in columns]
        if any(name in metrics for name in names):
            cells = [number(metrics[name]) if name in metrics else "" for name in names]
            rows.append([f"{average} avg", *cells, ""])
    return grid(rows)


def _overall(result: Result) -> list[str]:
    """The metrics that apply, and that no other table has."""
    names = []
    for name in result["metrics"]:
        family, _, average = name.rpartition("_")
        in_table = family in _CLASS_COLUMNS and family in result["metrics"]
        applies = len(result["classes"]) >= FEWEST_CLASSES.get(name, 0)
        if applies and not (average in AVERAGES and in_table) and not is_asked(name):
            names.append(name)
    return names


def _asked(result: Result) -> str:
    """Thresholds and costs are of one class. Without a positive one, each class has its own."""
    names = asked(result["metrics"])
    if result["positive"] is not None or not names:
        return _listed(result, [_row(result, name) for name in names])
    means = [_row(result, name) for name in names if result["metrics"][name] is not None]
    tables = [_listed(result, means, "mean over classes")]
    for group in by_threshold(names):
        rows = [
            [printable(of), *(metric_value(name, values[name]) for name in group)]
            for of, values in result["per_class"].items()
        ]
        tables.append(grid([["class", *group], *rows]))
    note = "Each class is set against the rest. To choose one, add --positive CLASS."
    return "\n\n".join(filter(None, [*tables, note]))


def _row(result: Result, name: str) -> list[str]:
    value, interval = result["metrics"][name], result["intervals"].get(name)
    return [name, metric_value(name, value), ends(interval, name)]


def _listed(result: Result, rows: list[list[str]], what: str = "metric") -> str:
    header = [what, "value", "95% interval" if result["intervals"] else ""]
    return grid([header, *rows]) if rows else ""


def _confusion(result: Result) -> str:
    if result["confusion"] is None:
        return ""
    names = list(map(printable, result["classes"]))
    if len(names) <= _WIDEST_MATRIX:
        rows = [[n, *map(amount, row)] for n, row in zip(names, result["confusion"], strict=True)]
        return grid([["true \\ predicted", *names], *rows])
    errors = np.array(result["confusion"]) * ~np.eye(len(names), dtype=bool)
    largest = np.argsort(-errors, axis=None, kind="stable")[: min(10, np.count_nonzero(errors))]
    cells = zip(*np.unravel_index(largest, errors.shape), strict=True)
    rows = [[names[row], names[column], amount(errors[row, column])] for row, column in cells]
    return grid([["most confused: true", "predicted", "events"], *rows], texts=2) if rows else ""


def estimate_heading(estimate: Estimate) -> str:
    return f"Estimated, not measured: {estimate['events']:,} predictions that came without a label"


def estimate_rows(estimate: Estimate) -> list[list[str]]:
    """With a header. The gap is shown once labels have given one."""
    rows = [["metric", "estimate", "95% interval", "gap (measured - estimated)"]]
    for name in estimate["gap"] or estimate["metrics"]:  # the headline metrics have a gap
        value, gap = metric_value(name, estimate["metrics"][name]), estimate["gap"].get(name)
        rows.append([name, value, ends(estimate["intervals"].get(name), name), signed(gap)])
    has_gap = any(gap is not None for gap in estimate["gap"].values())
    return rows if has_gap else [row[:-1] for row in rows]


def ends(interval: Interval | None, name: str = "") -> str:
    if not interval:
        return ""
    return f"{metric_value(name, interval['low'])} to {metric_value(name, interval['high'])}"


def drift(estimate: Estimate) -> str:
    scores, predictions = (number(estimate["drift"][of]) for of in ("scores", "predictions"))
    return f"Drift from the reference (0 to 1): scores {scores}, predicted classes {predictions}"
