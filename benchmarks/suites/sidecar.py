"""The sidecar, with every event on disk before its answer, beside river pipelines that store none.

EVALMON_BENCHMARK_WAITING sets how many predictions wait in the join's rows (10,000,000).
"""

import json
import os
import statistics
import threading
import time
import timeit
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle, islice, takewhile

import numpy as np

from benchmarks import steady_sidecar
from benchmarks.harness import Row, module, run
from benchmarks.inputs import Shape, log
from benchmarks.serving import Server, data_folder, peer, sidecar
from monitor import Client
from tests.support.kafka import Cluster
from tests.support.processes import fetch

WINDOW = 100_000
SAME_WORK = ("--window", WINDOW, "--metrics", "roc_auc,mcc,f1")
EVENTS = Shape(2_000_000)
RATE = {"unit": "events/s", "more_is_better": True, "peer_name": "river"}
_UNTIL_EXPECTED = 3  # scrapes, from which a sidecar learns their period


def rows() -> Iterator[Row]:
    feeding = (over_http, from_a_file, from_kafka, joined, client)
    for part in (*feeding, memory_and_restart, scrapes, scrapes_under_load, steady_sidecar.rows):
        yield from part()


def over_http() -> Iterator[Row]:
    for work, lines, connections, target in (
        ("HTTP, batches of 1,000 on 16 connections", 1000, 16, "4x"),
        ("HTTP, one event a request on 256 connections", 1, 256, "1.5x"),
        ("HTTP, batches of 1,000 on one connection", 1000, 1, ""),
    ):
        rates = []
        for server in (lambda: sidecar(*SAME_WORK), lambda: peer(WINDOW)):
            with server() as running:
                rates.append(running.events_a_second(log(EVENTS), lines, connections, seconds=8))
        yield Row(work, *rates, target=target, **RATE)


def from_a_file() -> Iterator[Row]:
    file = log(EVENTS)
    theirs = run(module("peers.river_replay", file, 2, WINDOW, WINDOW), repeats=1)
    expected, times = json.loads(theirs.output.splitlines()[-1])["roc_auc"], []
    for _ in range(3):
        with sidecar(file, *SAME_WORK) as running:
            seconds, result = _until_seen(running, EVENTS.events)
        assert abs(result["metrics"]["roc_auc"] - expected) < 1e-9
        times.append(seconds)
    work = "A followed file of 2M events, from the start of the process"
    yield Row(work, statistics.median(times), theirs.seconds, "river", target="4x")


def from_kafka() -> Iterator[Row]:
    with Cluster() as cluster, log(EVENTS).open("rb") as lines:
        topic = cluster.topic(partitions=32)  # the mock keeps only 5 MB of each
        for number, part in enumerate(iter(lambda: list(islice(lines, 2500)), [])):
            cluster.send(topic, map(bytes.strip, part), number % 32)
        command = module("peers.river_kafka", cluster.brokers, topic, EVENTS.events, WINDOW)
        theirs = run(command, repeats=1)
        with sidecar(cluster.url(topic), *SAME_WORK) as running:
            seconds, _ = _until_seen(running, EVENTS.events)
    work = "A Kafka topic of 2M events, from the start of the process"
    yield Row(work, seconds, theirs.seconds, "river", target="2x", note="mock cluster")


def client() -> Iterator[Row]:
    calls, score, scores = (
        100_000,
        np.float64(0.8312345),
        np.random.default_rng(0).dirichlet([1] * 10),
    )
    with sidecar() as running, Client(running.url) as sender:
        for work, call in {
            "`Client.log`": lambda: sender.log(label=1, score=0.8312345),
            "`Client.log`, ten numpy scores": lambda: sender.log(label=1, scores=scores, model="m"),
            "`Client.log_prediction`, a numpy score": lambda: sender.log_prediction("r-17", score),
        }.items():
            seconds = statistics.median(timeit.repeat(call, sender.flush, number=calls, repeat=3))
            yield Row(
                work, seconds / calls * 1e6, unit="µs", target="under 5", note="while sending"
            )
        assert sender.flush(60) and sender.counts.accepted == 9 * calls


def memory_and_restart() -> Iterator[Row]:
    size = 1_000_000
    with data_folder() as folder:
        with sidecar("--window", size, folder=folder) as ours, peer(size) as theirs:
            both = (ours, theirs)
            idle = [each.megabytes() for each in both]
            for each in both:
                with each.scraped():
                    each.post_all(_batches(EVENTS))
                assert each.settled()["seen"] == EVENTS.events
            now, peak = ([each.megabytes(kind) for each in both] for kind in ("VmRSS", "VmHWM"))
        with sidecar("--window", size, folder=folder) as again:
            assert again.result()["events"] == size
    yield Row("Memory, idle", *idle, "river", "MB", target="under 100")
    work, note = "Memory, a two-class window of 1M, scraped", f"peak {peak[0]:.0f} MB"
    yield Row(work, *now, "river", "MB", target="under 155", note=note)
    yield Row(
        "Ready after SIGKILL, 1M events in the window", again.seconds_to_ready, target="under 3"
    )


def scrapes() -> Iterator[Row]:
    for name, shape, windows in (
        ("two classes, a window of 100,000", Shape(200_000), ["--window", WINDOW]),
        ("two classes, a window of 1M", EVENTS, ["--window", 1_000_000]),
        ("ten classes, a window of 100,000", Shape(200_000, classes=10), ["--window", WINDOW]),
        ("ten classes, a window of 1M", Shape(1_000_000, classes=10), ["--window", 1_000_000]),
        ("20 models, the default windows", Shape(200_000, models=20), []),
        (
            "1,000 segments, the default windows",
            Shape(500_000, segments=1000),
            ["--segment", "shop"],
        ),
    ):
        with sidecar(*windows) as running:
            running.post_all(_batches(shape))
            times = []
            for count in range(6):
                running.post_all(islice(_batches(shape), 8), connections=1)
                time.sleep(2.6 + count / 2)  # with no rhythm, so that nothing is made ahead
                times.append(timeit.timeit(lambda: fetch(f"{running.url}/metrics"), number=1))
        work = f"An unexpected scrape after 8,000 new events, every metric: {name}"
        yield Row(work, statistics.median(times[1:]) * 1000, unit="ms")


def scrapes_under_load() -> Iterator[Row]:
    shape = Shape(1_000_000, classes=10)
    with sidecar("--window", shape.events) as running:
        running.post_all(_batches(shape))
        for period, count in ((0.25, 120), (1, 60), (15, 8)):
            scrapes, probes = _under_load(running, shape, period, count)
            work = "`/metrics`, 99th percentile: ten classes, every metric, 1M events"
            work += f", 10,000 a second, scraped every {period} s"
            note = f"of {count} scrapes; `/-/healthy` {np.percentile(probes, 99):.0f} ms"
            note += f"; the {_UNTIL_EXPECTED} before them took up to "
            note += f"{max(scrapes[:_UNTIL_EXPECTED]):.0f} ms"
            slowest = np.percentile(scrapes[_UNTIL_EXPECTED:], 99)
            yield Row(work, slowest, unit="ms", target="under 150", note=note)


def _under_load(
    running: Server, shape: Shape, period: float, count: int
) -> tuple[list[float], list[float]]:
    """The milliseconds of each scrape, which keep time as Prometheus does; and of each probe."""
    done, scrapes, probes = threading.Event(), [], []

    def timed(path: str) -> float:
        return 1000 * timeit.timeit(lambda: fetch(running.url + path), number=1)

    def probe() -> None:
        while not done.wait(0.05):
            probes.append(timed("/-/healthy"))

    paced = takewhile(lambda _: not done.wait(0.1), cycle(islice(_batches(shape), 100)))
    with ThreadPoolExecutor() as pool:
        others = pool.submit(running.post_all, paced, 1), pool.submit(probe)
        begun = time.monotonic() + 1
        try:
            for number in range(_UNTIL_EXPECTED + count):
                time.sleep(max(begun + number * period - time.monotonic(), 0))
                scrapes.append(timed("/metrics"))
        finally:
            done.set()
    for each in others:
        each.result()
    return scrapes, probes


def joined() -> Iterator[Row]:
    waiting = int(os.environ.get("EVALMON_BENCHMARK_WAITING", 10_000_000))
    pairs, random = min(1_500_000, waiting // 2), np.random.default_rng(0)
    ids = random.integers(256, size=(waiting + 2 * pairs, 16), dtype=np.uint8)

    def body(rows: np.ndarray, rest: str) -> bytes:
        digits, values = ids[rows].tobytes().hex(), random.random(len(rows)).tolist()
        uuids = (digits[at : at + 32] for at in range(0, len(digits), 32))
        return "".join(
            f'{{"id":"{u[:8]}-{u[8:12]}-{u[12:16]}-{u[16:20]}-{u[20:]}",'
            f'"{rest}":{value if rest == "score" else round(value)}}}\n'
            for u, value in zip(uuids, values, strict=True)
        ).encode()

    def steady(labelled: np.ndarray, first_new: int) -> Iterator[bytes]:
        """Each label comes with a new prediction, so as many wait throughout."""
        for at in range(0, pairs, 1000):
            yield body(np.arange(1000) + first_new + at, "score")
            yield body(labelled[at : at + 1000], "label")

    shuffled = pairs + random.permutation(waiting - pairs)
    loads = {
        "labels in the predictions' order": list(steady(np.arange(pairs), waiting)),
        "labels in random order": list(steady(shuffled, waiting + pairs)),
    }
    rates, peaks = {order: [] for order in loads}, []
    for server in (lambda: sidecar(*SAME_WORK), lambda: peer(WINDOW, "join")):
        with server() as running:
            running.post_all(body(np.arange(1000) + at, "score") for at in range(0, waiting, 1000))
            for order, bodies in loads.items():
                with running.scraped():
                    rates[order].append(pairs / running.post_all(bodies, connections=16))
            assert running.settled()["seen"] == 2 * pairs
            peaks.append(running.megabytes())
    for order, both in rates.items():
        work = f"Joined pairs with {waiting:,} UUIDs waiting, {order}"
        yield Row(
            work, *both, target="0.5x" if "random" in order else "1x", **RATE | {"unit": "pairs/s"}
        )
    yield Row("Peak memory of that join", *peaks, "river", "MB", target="under 400")


def _batches(shape: Shape) -> Iterator[bytes]:
    with log(shape).open("rb") as lines:
        while body := b"".join(islice(lines, 1000)):
            yield body


def _until_seen(running: Server, events: int) -> tuple[float, dict]:
    while (result := running.result())["seen"] < events:
        time.sleep(0.1)
    assert result["seen"] == events
    return time.perf_counter() - running.started, result
