"""A year's table in daily partitions, and one week of it. Each figure is a whole process."""

import json
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import EVALMON, INPUTS, Row, module, run

_EVENTS = 3_000_000
_WEEK = "2027-03-01", "2027-03-08"


def rows() -> Iterator[Row]:
    week = ["--since", _WEEK[0], "--until", _WEEK[1]]
    for work, form, flags in [
        ("Hive Parquet, 3M events in 365 files", "hive", []),
        ("one week of it", "hive", week),
        ("the same, with --partition-margin 1d", "hive", [*week, "--partition-margin", "1d"]),
        ("Delta, 3M events in 365 files", "delta", []),
        ("one week of it", "delta", week),
    ]:
        table = _table(form)
        ours = run([*EVALMON, "replay", table, "--metrics=roc_auc", "--format=json", *flags])
        peer = run(module("peers.polars_table", table, *(_WEEK if flags else ())))
        assert abs(json.loads(ours.output)["metrics"]["roc_auc"] - float(peer.output)) < 1e-9
        note = f"{ours.peak_mb:.0f} MB against {peer.peak_mb:.0f}"
        yield Row(work, ours.seconds, peer.seconds, "polars and rapidstats", note=note)


def _table(form: str) -> Path:
    import numpy as np
    import polars as pl

    if not (folder := INPUTS / f"year-{form}").exists():
        random = np.random.default_rng(0)
        label = random.integers(2, size=_EVENTS)
        step = np.timedelta64(365 * 86_400_000_000 // _EVENTS, "us")
        frame = pl.DataFrame(
            {
                "id": np.arange(_EVENTS),
                "time": np.datetime64("2027-01-01") + np.arange(_EVENTS) * step,
                "label": label,
                "score": (random.random(_EVENTS) + label / 2) / 1.5,
            }
        ).with_columns(date=pl.col("time").dt.date())
        if form == "delta":
            frame.write_delta(folder, delta_write_options={"partition_by": ["date"]})
        else:
            frame.write_parquet(folder, partition_by="date")
    return folder
