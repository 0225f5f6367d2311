"""A sidecar's peak memory at each documented limit, and at several together.

Each load is sent, scraped, read, and drawn; then the sidecar is killed, restarted and scraped.
`python -m benchmarks.suites.limits WORD` runs the loads whose names hold the word.
"""

import re
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from http.client import HTTPConnection
from itertools import chain, islice
from pathlib import Path

import msgspec
import numpy as np

from benchmarks.harness import INPUTS, Row, markdown
from benchmarks.inputs import Shape, events
from benchmarks.serving import Server, data_folder, sidecar
from monitor.units import GIB, MIB

_CONTAINERS = {"256MiB": GIB, "1GiB": 2 * GIB}  # by --memory-limit, as in deploy/kubernetes
_lines = msgspec.json.Encoder().encode_lines

Bodies = Iterator[bytes]


def top_5(count: int, model: str = "tags", seed: int = 0, classes: int = 1000) -> list[dict]:
    random = np.random.default_rng(seed)
    named = (random.integers(classes, size=(count, 1)) + np.arange(5) * 7) % classes
    scores = -np.sort(-random.dirichlet(np.ones(6), count)[:, :5]).round(4)
    labels = named[np.arange(count), random.geometric(0.7, count).clip(max=5) - 1]
    return [
        {
            "model": model,
            "label": f"c{label}",
            "scores": {f"c{c}": s for c, s in zip(*row, strict=True)},
        }
        for label, *row in zip(labels.tolist(), named.tolist(), scores.tolist(), strict=True)
    ]


def in_requests(every: list[dict], size: int, **fields: object) -> Bodies:
    return (
        _lines([e | fields for e in every[at : at + size]]) for at in range(0, len(every), size)
    )


def largest(some: list[dict]) -> Bodies:
    """Two requests at `limits.request`, which together fill `http.buffer`."""
    body = _lines(some)
    yield from [body * ((32 * MIB - 16_384) // len(body))] * 2


def models(count: int) -> Bodies:
    """Each with two weeks of history, from which its alerts learn."""
    own, now = events(Shape(5000)), time.time()
    own = [each | {"time": now - 240 * (len(own) - at)} for at, each in enumerate(own)]
    return chain.from_iterable(in_requests(own, 5000, model=f"m{n}") for n in range(count))


def versions() -> Bodies:
    own = events(Shape(20_000, classes=100))
    for number in range(6):
        yield from in_requests(own, 1000, model="wide", model_version=number // 2)


def waiting() -> Bodies:
    for part in range(100):
        ids = range(part * 10_000, (part + 1) * 10_000)
        yield _lines([{"model": "late", "id": f"{n:036}", "score": n % 997 / 997} for n in ids])


LOADS: dict[str, Callable[[], Bodies]] = {
    "50,000 events with the top 5 of 1,000 classes": lambda: in_requests(top_5(50_000), 500),
    "two 32MiB requests of those": lambda: largest(top_5(5000)),
    "two 32MiB requests of two classes": lambda: largest(events(Shape(5000, decimals=3))),
    "25 models of 1,000 classes": lambda: (_lines(top_5(2000, f"t{n}", n)) for n in range(25)),
    "200 models with histories": lambda: models(200),
    "1,000 segment values": lambda: in_requests(events(Shape(500_000, segments=1000)), 10_000),
    "full windows of 100 classes, in versions": versions,
    "full windows of two classes, at 1GiB": lambda: (
        body for seed in range(7) for body in largest(events(Shape(200_000, seed=seed, decimals=6)))
    ),
    "1,000,000 waiting predictions": waiting,
    "together: 100 models, 1,000 classes, segments, full windows, a 32MiB request": lambda: chain(
        models(100),
        in_requests(top_5(50_000), 500),
        in_requests(events(Shape(200_000, segments=1000)), 10_000),
        versions(),
        islice(largest(top_5(5000)), 1),
    ),
}


def rows(word: str = "") -> Iterator[Row]:
    for name, load in LOADS.items():
        if word in name:
            yield _measured(name, load())


def _measured(name: str, bodies: Bodies) -> Row:
    peaks, together, limit = {}, [0.0], "1GiB" if name.endswith("1GiB") else "256MiB"
    flags = "--memory-limit", limit, "--segment", "shop"
    with data_folder() as folder:
        with sidecar(*flags, folder=folder) as server, _watching(server, together):
            server.post_all(bodies, connections=2)
            peaks["taken"] = server.megabytes()
            _ask(server, "/metrics")
            peaks["scraped"] = server.megabytes()
            model = msgspec.json.decode(_ask(server, "/v1/status"))["alerts"][-1:]
            _ask(server, "/v1/results")
            for each in model:
                _ask(server, f"/v1/history?since=7d&model={each['model']}")
                _draw(server, each["model"])
            peaks["read"] = server.megabytes()
        with sidecar(*flags, folder=folder) as server:
            _ask(server, "/metrics")
            peaks["restarted"] = server.megabytes()
    note = ", ".join(f"{phase} {peak:,.0f}" for phase, peak in peaks.items())
    return Row(
        name,
        max(*together, *peaks.values()),
        _CONTAINERS[limit] / 1e6,
        "container",
        "MB",
        note=note,
    )


def _ask(server: Server, path: str, method: str = "GET") -> bytes:
    connection = HTTPConnection("127.0.0.1", server.port)
    connection.request(method, path)
    body = (answer := connection.getresponse()).read()
    connection.close()
    assert answer.status < 300, (path, body)
    return body


def _draw(server: Server, model: str) -> None:
    """A snapshot of the model's largest window, with its ROC curve."""
    _ask(server, f"/v1/snapshots?model={model}", "POST")
    deadline = time.monotonic() + 300
    while not (
        taken := msgspec.json.decode(_ask(server, f"/v1/snapshots?model={model}&window=24h"))
    ):
        assert time.monotonic() < deadline, "no snapshot was taken"
        time.sleep(0.2)
    _ask(server, f"/v1/snapshots/{taken[0]['path']}/roc.png")


@contextmanager
def _watching(server: Server, peak: list[float]) -> Iterator[None]:
    """Keeps the most that the sidecar and its children hold at once, looking 20 times a second."""
    done, process = threading.Event(), Path(f"/proc/{server.process.pid}")

    def watch() -> None:
        while not done.wait(0.05):
            with suppress(OSError, TypeError):  # a thread or a child has just ended
                files = process.glob("task/*/children")
                children = [Path("/proc", n) for file in files for n in file.read_text().split()]
                # One that has not yet become a worker only shares its parent's memory.
                workers = [
                    each for each in children if b"worker" in (each / "cmdline").read_bytes()
                ]
                peak[0] = max(peak[0], sum(map(_megabytes, [process, *workers])))

    (thread := threading.Thread(target=watch)).start()
    try:
        yield
    finally:
        done.set()
        thread.join()


def _megabytes(process: Path) -> float:
    return int(re.search(r"VmRSS:\s+(\d+)", (process / "status").read_text())[1]) * 1024 / 1e6


if __name__ == "__main__":
    INPUTS.mkdir(exist_ok=True)
    for row in chain.from_iterable(map(rows, sys.argv[1:] or [""])):
        print(markdown(row), flush=True)
