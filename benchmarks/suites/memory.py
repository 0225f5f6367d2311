"""What an event costs, and 100M of them through one window, exact and in fixed memory."""

import json
import tempfile
import time
from collections.abc import Iterator

from benchmarks.harness import EVALMON, Row, run
from benchmarks.inputs import Shape, log
from monitor.engine.durable import DurableEngine
from monitor.engine.live import LiveEngine
from monitor.settings import load_settings
from monitor.sources.lines import LineDecoder


def rows() -> Iterator[Row]:
    yield from _sidecar_costs()
    yield from _fixed_memory()


def _fixed_memory() -> Iterator[Row]:
    files = [log(Shape(10_000_000, seed=30 + part), "parquet") for part in range(10)]
    for window in ("all", 90_000_000):
        line = [*EVALMON, "replay", *files, "--window", window, "--step", "all", "--format", "json"]
        line += ["--metrics", "roc_auc,mcc,f1", "--memory-limit"]
        fixed, exact = run([*line, "64MiB"], 1), run([*line, "16GiB"], 1)
        rounded, truth = json.loads(fixed.output), json.loads(exact.output)
        error = abs(rounded["metrics"]["roc_auc"] - truth["metrics"]["roc_auc"])
        note = f"AUC off by {error:.0e}, bound {rounded['auc_error_bound']:.0e}"
        work = f"100M events, window {window}, 64MiB"
        yield Row(work, fixed.seconds, exact.seconds, "exact", target="0.5x", note=note)
        yield Row(
            "the same, peak memory",
            fixed.peak_mb,
            exact.peak_mb,
            "exact",
            "MB",
            target="under 250 MB",
        )


def _sidecar_costs() -> Iterator[Row]:
    """What the page on sizing is worked out from: a durable engine, alerts on, one window."""
    for shape in (Shape(1_000_000, seed=40), Shape(300_000, 10, 41), Shape(30_000, 100, 42)):
        lines = log(shape).read_bytes().splitlines(keepends=True)
        bodies = [b"".join(lines[start : start + 1000]) for start in range(0, len(lines), 1000)]
        with tempfile.TemporaryDirectory() as folder:
            live = LiveEngine(
                load_settings({"data_dir": folder, "windows": "24h"}), lambda model: None
            )
            durable, reader, start = (
                DurableEngine(live),
                LineDecoder("", live.settings),
                time.process_time(),
            )
            for body in bodies:
                with durable.transaction() as transaction:
                    transaction.ingest(reader.decode(body))
            taken = time.process_time()
            live.read()
            evaluated = time.process_time()
            held = sum(series.usage().exact for series in live.engine.series.values())
            durable.close()
        each = [value / shape.events for value in (taken - start, evaluated - taken, held)]
        note = f"a scrape {each[1] * 1e6:.2f} µs an event of a window; kept in {each[2]:.0f} bytes"
        yield Row(
            f"CPU to take an event of {shape.classes} classes", each[0] * 1e6, unit="µs", note=note
        )
