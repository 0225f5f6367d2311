"""What a report, a snapshot and the page cost: time, size, and the sidecar's latency meanwhile."""

import signal
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import cycle
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks import inputs
from benchmarks.harness import EVALMON, Row, run
from benchmarks.inputs import Shape
from benchmarks.traffic import Traffic
from monitor.units import DAY
from tests.support.processes import Sidecar, eventually

_EVENTS = 1_000_000
_PHASE = 15.0  # seconds
_PHASES = 3  # with snapshots, and as many without, by turns
_A_DAY = 300  # events of each of the page's models

Work = dict[str, tuple[Callable[[], object], float]]


def rows() -> Iterator[Row]:
    for classes in (2, 10):
        yield from _report(classes)
    yield from _latency()
    yield from _page()
    yield _shutdown("200 models", Shape(200_000, models=200))
    yield _shutdown("1,000 classes", Shape(3_000, classes=1000))


def _report(classes: int) -> Iterator[Row]:
    replay = [*EVALMON, "replay", inputs.log(Shape(_EVENTS, classes)), "--format", "json"]
    with tempfile.TemporaryDirectory() as folder:
        ours, plain = run([*replay, "--report", folder]), run(replay)
        size = Path(folder, "default/all/snapshot.json").stat().st_size
    work, note = f"1M events of {classes} classes", f"{ours.cpu_seconds:.1f} s of CPU"
    peer = plain.seconds, "without --report"
    yield Row(f"report on {work}", ours.seconds, *peer, target="10 s", note=note)
    yield Row(f"snapshot's JSON, {work}", size / 1000, unit="KB", target="200 KB")


def _latency() -> Iterator[Row]:
    """One event every 10 ms and a scrape a second, while snapshots follow each other unbroken."""
    log = inputs.log(Shape(_EVENTS, 10))
    with tempfile.TemporaryDirectory() as folder:
        sidecar = Sidecar(Path(folder), "--window", _EVENTS, "--snapshot-every", "1d")
        try:
            event = _fill(sidecar, log)
            work = {"ingestion": (lambda: sidecar.post(event), 0.01)}
            work["scrape"] = (lambda: sidecar.get("/metrics"), 1.0)
            times = {(name, busy): list[float]() for name in work for busy in (False, True)}
            for busy in (False, True) * _PHASES:
                own = _during(work, lambda: _take_snapshots(sidecar)) if busy else _during(work)
                for name in work:
                    times[name, busy] += own[name]
            taken = len(sidecar.get("/v1/snapshots").json())
        finally:
            sidecar.stop()
    for name in work:
        idle, busy = (np.percentile(times[name, own], 99) * 1000 for own in (False, True))
        title = f"99th percentile of {name} during snapshots, 1M events of 10 classes"
        note = f"{len(times[name, True]):,} requests during {taken} snapshots"
        yield Row(title, busy, idle, "without", "ms", target="over 0.5x", note=note)


def _page() -> Iterator[Row]:
    """A year of 30 models. Each gets an event every 300 ms, and Prometheus scrapes every 15 s."""
    random, midnight = np.random.default_rng(0), time.time() // 86400 * 86400
    year = Traffic(_A_DAY, 365, daily=0.01).whole(random)
    times = year.time / 1e6 - year.time[0] // DAY * 86400 + midnight - 365 * 86400
    log = pl.DataFrame({"time": times, "label": year.label, "score": year.scores})
    with tempfile.TemporaryDirectory() as folder:
        sidecar = Sidecar(Path(folder), "--snapshot-every", "1d")
        try:
            for model in range(30):
                for part in log.with_columns(model=pl.lit(f"m{model}")).iter_slices(30_000):
                    assert sidecar.post(part.write_ndjson().encode()).status == 200
            events = cycle(
                {"model": f"m{n % 30}", "label": n % 7 % 2, "score": 0.4} for n in range(210)
            )
            work = {"ingestion": (lambda: sidecar.post([next(events)]), 0.01)}
            work["scrape"] = (lambda: sidecar.get("/metrics"), _PHASE)
            sidecar.get("/metrics")
            closed, first = _during(work), _timed(lambda: sidecar.get("/"))
            models = cycle(range(30))
            work["cards"] = (lambda: sidecar.get("/"), 2.0)
            work["a model's year"] = (lambda: sidecar.get("/?model=m0&range=1y"), 2.0)
            work["another model each time"] = (
                lambda: sidecar.get(f"/?model=m{next(models)}&range=1y"),
                2.0,
            )
            opened = _during(work)
            chosen = partial(sidecar.get, "/?model=m29&range=1y")
            whole = _timed(lambda: eventually(lambda: b"in the last year" in chosen().body))
        finally:
            sidecar.stop(signal.SIGKILL)
    of = "a year of 30 models"
    yield Row(f"live page, the first visit, {of}", first * 1000, unit="ms")
    for name in list(work)[2:]:
        note = f"the slowest of {len(opened[name])}; median {np.median(opened[name]) * 1000:.0f} ms"
        yield Row(
            f"live page, {name}, {of}",
            max(opened[name]) * 1000,
            unit="ms",
            target="300 ms",
            note=note,
        )
    yield Row(f"live page, until a newly chosen year is told, {of}", whole * 1000, unit="ms")
    for share, name in ((50, "median"), (99, "99th percentile")):
        idle, busy = (np.percentile(own["ingestion"], share) * 1000 for own in (closed, opened))
        yield Row(f"{name} of ingestion with three pages open, {of}", busy, idle, "without", "ms")


def _during(
    work: Work, wait: Callable[[], None] = lambda: time.sleep(_PHASE + 1)
) -> dict[str, list[float]]:
    """The times of each request, which is made again and again with a pause between."""
    times, done = {name: list[float]() for name in work}, threading.Event()
    threads = [
        threading.Thread(target=_repeat, args=[*own, times[name], done])
        for name, own in work.items()
    ]
    for thread in threads:
        thread.start()
    wait()
    done.set()
    for thread in threads:
        thread.join()
    return times


def _timed(request: Callable[[], object]) -> float:
    start = time.perf_counter()
    request()
    return time.perf_counter() - start


def _take_snapshots(sidecar: Sidecar) -> None:
    """Returns when the last one has its picture, so that none runs into the next phase."""
    latest = sidecar.data_dir / "snapshots/default" / str(_EVENTS) / "latest"
    end = time.monotonic() + _PHASE
    while time.monotonic() < end:
        before = latest.resolve()
        sidecar.post(b"", path="/v1/snapshots")
        eventually(lambda before=before: latest.resolve() != before, seconds=600)


def _shutdown(what: str, shape: Shape) -> Row:
    with tempfile.TemporaryDirectory() as folder:
        sidecar = Sidecar(Path(folder))
        try:
            _fill(sidecar, inputs.log(shape))
        finally:
            start = time.perf_counter()
            sidecar.stop()
        seconds = time.perf_counter() - start
        files = list(sidecar.data_dir.glob("snapshots/*/*/2*/snapshot.json"))
        note = (
            f"{len(files)} snapshots, {sum(f.stat().st_size for f in files) / 1e6:.1f} MB of JSON"
        )
    return Row(f"shutdown with {what}, three windows", seconds, target="16 s", note=note)


def _fill(sidecar: Sidecar, log: Path) -> bytes:
    """Returns one of the events."""
    with log.open("rb") as file:
        while lines := file.readlines(8_000_000):
            assert sidecar.post(b"".join(lines)).status == 200
        file.seek(0)
        return file.readline()


def _repeat(
    request: Callable[[], object], every: float, times: list[float], done: threading.Event
) -> None:
    while not done.wait(every):
        times.append(_timed(request))
