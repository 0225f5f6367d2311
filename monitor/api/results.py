"""A list of results, with the forms that a notebook or an experiment tracker wants."""

import re
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from typing import TYPE_CHECKING, Any, SupportsIndex, overload
from zlib import crc32

from monitor.stats.result import Interval, Result

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_LONGEST_PART = 40  # characters: MLflow allows a key 250
_TYPES = {"end": datetime, "seen": int, "events": int}
_TYPES |= dict.fromkeys(("model", "segment", "window", "class", "metric"), str)


class Results(list[Result]):
    """A list of `Result` dicts. A notebook shows it as a table.

    `replay`, `Monitor.results` and `Monitor.history` return one. Make one of any other results,
    such as a sidecar's, with `Results(those)`.

    Examples
    --------
    >>> from monitor import replay
    >>> results = replay({"label": [0, 1, 0, 1], "score": [0.1, 0.8, 0.4, 0.35]}, windows=[2])
    >>> len(results), results[-1]["metrics"]["roc_auc"], type(results[:1]).__name__
    (2, 0.0, 'Results')
    """

    def to_pandas(self, *, per_class: bool = False, wide: bool = False) -> Any:
        """Make a tidy frame.

        Parameters
        ----------
        per_class : bool, default=False
            Each class's values in place of the overall ones, with a column "class".
        wide : bool, default=False
            A column for each metric in place of a row, and no intervals or estimates.

        Returns
        -------
        pandas.DataFrame
            With "model", "segment", "window", "end" (in UTC), "seen" and "events"; then "metric",
            "value", the 95% interval's "low" and "high", and "estimated" if there are estimates.

        Examples
        --------
        >>> from monitor import replay
        >>> results = replay({"label": [0, 1, 0, 1], "score": [0.1, 0.8, 0.4, 0.35]}, windows=[2])
        >>> results.to_pandas().query("metric == 'roc_auc'")["value"].tolist()
        [1.0, 0.0]
        """
        import pandas  # type: ignore[import-untyped]

        types = {datetime: "datetime64[us, UTC]", int: "int64", str: "str", float: "float64"}
        return pandas.DataFrame(
            {
                name: pandas.Series(cells, dtype=types[_TYPES.get(name, float)])
                for name, cells in self._columns(per_class, wide).items()
            }
        )

    def to_polars(self, *, per_class: bool = False, wide: bool = False) -> Any:
        """Make the frame of `to_pandas` in polars.

        Parameters
        ----------
        per_class, wide : bool, default=False
            As in `to_pandas`.

        Returns
        -------
        polars.DataFrame
            An undefined value is null.

        Examples
        --------
        >>> from monitor import replay
        >>> results = replay({"label": [0, 1, 0, 1], "score": [0.1, 0.8, 0.4, 0.35]}, windows=[2])
        >>> results.to_polars(wide=True)["roc_auc"].to_list()
        [1.0, 0.0]
        """
        import polars

        columns = self._columns(per_class, wide)
        schema: dict[str, Any] = {name: _TYPES.get(name, float) for name in columns}
        return polars.DataFrame(columns, schema | {"end": polars.Datetime("us", "UTC")})

    def flat(self, *, per_class: bool = False) -> dict[str, float]:
        """Give the last result of each series as numbers by name, for `mlflow.log_metrics`.

        Parameters
        ----------
        per_class : bool, default=False
            Each class's values too, as "class.cat/f1".

        Returns
        -------
        dict of str to float
            Without the undefined values. A key is like "fraud/1h/country.DE/roc_auc_low": it has
            the model and the window where there are several. A name that MLflow would refuse gets
            underscores and a checksum.

        Examples
        --------
        >>> from monitor import replay
        >>> replay({"label": [0, 1], "score": [0.1, 0.8]}, metrics=["mcc"]).flat()
        {'events': 2.0, 'mcc': 1.0}
        """
        varying = [key for key in ("model", "window") if len({own.get(key) for own in self}) > 1]
        last = {(own["model"], own["window"], *own["segment"].items()): own for own in self}
        flat = {}
        for result in last.values():
            names = [str(result.get(key)) for key in varying]
            names += [f"{field}.{value}" for field, value in result["segment"].items()]
            prefix = "".join(f"{_key_part(name)}/" for name in names)
            flat[f"{prefix}events"] = float(result["events"])
            for row in (*_values(result), *(_values_by_class(result) if per_class else ())):
                own = f"{_key_part('class.' + row['class'])}/" if "class" in row else ""
                for column, ending in _ENDINGS.items():
                    if row.get(column) is not None:
                        flat[f"{prefix}{own}{row['metric']}{ending}"] = float(row[column])
        return flat

    def plot(self, metrics: str | Sequence[str] = (), *, segments: bool = False) -> "Figure":
        """Draw the metrics over time, or over the events seen, with their 95% intervals.

        Parameters
        ----------
        metrics : str or sequence of str, optional
            By default ROC AUC, MCC and F1.
        segments : bool, default=False
            A line for each segment too, and not only for each window of each model.

        Returns
        -------
        matplotlib.figure.Figure
            With a panel for each metric.

        Raises
        ------
        InputError
            If there are no results, or they lack a metric.

        Examples
        --------
        >>> from monitor import replay
        >>> results = replay({"label": [0, 1, 0, 1], "score": [0.1, 0.8, 0.4, 0.35]}, windows=[2])
        >>> len(results.plot(["roc_auc", "accuracy"]).axes)
        2
        """
        from monitor.api.plot import plot_results

        return plot_results(self, [metrics] if isinstance(metrics, str) else metrics, segments)

    @overload
    def __getitem__(self, index: SupportsIndex) -> Result: ...
    @overload
    def __getitem__(self, index: slice) -> "Results": ...
    def __getitem__(self, index: SupportsIndex | slice) -> "Result | Results":
        if isinstance(index, slice):
            return Results(super().__getitem__(index))
        return super().__getitem__(index)

    def _repr_html_(self) -> str:
        from monitor.api.display import results_table

        return results_table(self)

    def _columns(self, per_class: bool, wide: bool) -> dict[str, list[Any]]:
        rows: list[dict[str, Any]] = []
        for result in self:
            which = {
                "model": result["model"],
                "segment": segment_name(result),
                "window": result["window"],
                "end": result["end"] and datetime.fromisoformat(result["end"]),
                "seen": result["seen"],
                "events": result["events"],
            }
            own = _values_by_class(result) if per_class else _values(result)
            rows += (which | row for row in (_widened(own) if wide else own))
        names = ["model", "segment", "window", "end", "seen", "events", *["class"] * per_class]
        names += ["metric", "value", "low", "high"] * (not wide)
        names += {name: None for row in rows for name in row if name not in names}
        return {name: [row.get(name) for row in rows] for name in names}


_ENDINGS = {"value": "", "low": "_low", "high": "_high", "estimated": "_estimated"}


def segment_name(result: Result) -> str:
    return ",".join(f"{field}={value}" for field, value in result["segment"].items())


def _values(result: Result) -> Iterator[dict[str, Any]]:
    estimates = result["estimated"]["metrics"] if "estimated" in result else {}
    return _rows(result["metrics"], result["intervals"], estimates)


def _values_by_class(result: Result) -> Iterator[dict[str, Any]]:
    estimates = result["estimated"]["per_class"] if "estimated" in result else {}
    for name, values in result["per_class"].items():
        rows = _rows(values, result["per_class_intervals"].get(name, {}), estimates.get(name, {}))
        yield from ({"class": name} | row for row in rows)


def _rows(
    values: Mapping[str, float | None],
    intervals: Mapping[str, Interval | None],
    estimates: Mapping[str, float | None],
) -> Iterator[dict[str, Any]]:
    for metric, value in values.items():
        row = {"metric": metric, "value": value}
        if interval := intervals.get(metric):
            row |= {"low": interval["low"], "high": interval["high"]}
        yield row | {"estimated": estimates[metric]} if metric in estimates else row


def _widened(rows: Iterator[dict[str, Any]]) -> list[dict[str, Any]]:
    by_class: dict[str | None, dict[str, Any]] = {}
    for row in rows:
        start = {"class": row["class"]} if "class" in row else {}
        by_class.setdefault(row.get("class"), start)[row["metric"]] = row["value"]
    return list(by_class.values())


def _key_part(name: str) -> str:
    """As MLflow allows one on any system. It may become a folder's name.

    >>> _key_part("country.DE"), _key_part("../a=b")
    ('country.DE', '_._a_b-8a850235')
    """
    plain = re.sub(r"[^\w. -]|^[. ]|[. ]$", "_", name[:_LONGEST_PART])
    return name if plain == name != "" else f"{plain}-{crc32(name.encode(errors='replace')):08x}"
