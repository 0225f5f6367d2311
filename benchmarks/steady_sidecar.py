"""What a sidecar with default settings costs, at 1,000 predictions a second that all get a label.

A day cannot be waited for, so the past is sent in bulk. Its newest part comes at the full rate and
through the join, and is more than the memory limit keeps exact. The rest, which ends up in
sketches, is thinner, but enough to fill them. So the windows are as large as they ever get, while
the join holds 100 minutes of pairs, where `limits.state` would let it hold 12 hours.
"""

import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import cycle

import numpy as np
import polars as pl
from sklearn.metrics import roc_auc_score

from benchmarks.harness import Row
from benchmarks.inputs import Shape, columns
from benchmarks.serving import Server, sidecar
from monitor import Client
from monitor.settings import Settings
from monitor.units import SECOND
from tests.support.processes import fetch

RATE, LATE = 1000, 600  # predictions a second; and seconds until their labels come
SCRAPED_EVERY, MEASURED = 15, 60  # seconds; the latter holds one checkpoint
_BRIEFLY = 30  # seconds
THIN, FULL = 3_600_000, 6_000_000  # events of the past
_A_REQUEST, _A_TICK = 20_000, 10  # events


def rows() -> Iterator[Row]:
    work = "Default settings, 1,000 predictions a second with late labels, scraped every 15 s"
    yield from measured(work, targets=("5%", "200"))
    yield from measured("The same with `--memory-limit 64MiB`", "--memory-limit", "64MiB")
    work = "A new sidecar at that rate, not scraped, sent to by 8 clients"
    yield Row(work, _new_sidecar(8), _new_sidecar(1), "by one", unit="% of a core")


def measured(work: str, *options: str, targets: tuple[str, str] = ("", "")) -> Iterator[Row]:
    events = columns(Shape(THIN + FULL + (LATE + 2 * MEASURED) * RATE, seed=30))
    with sidecar(*options) as running:
        running.post_all(_past(events), connections=1)
        fetch(f"{running.url}/metrics")
        taking = _share_of_a_core(running, lambda: _live(running, events, 0))
        with ThreadPoolExecutor(1) as thread:
            scraping = thread.submit(_scrape, running)
            serving = _share_of_a_core(running, lambda: _live(running, events, MEASURED * RATE))
        scraping.result()
        megabytes, own = running.megabytes("VmRSS"), running.megabytes("RssAnon")
        _check(running, events)
        snapshots = _snapshots(running) / (Settings().snapshot.every / SECOND)
    cpu = 100 * (serving + snapshots)
    note = f"{taking:.1%} with no scrape or snapshot; {snapshots:.1%} for snapshots"
    yield Row(work, cpu, unit="% of a core", target=targets[0], note=note)
    work = "Its memory, with its child at rest"
    note = f"{megabytes - own:.0f} MB of it are files that the system may page out"
    yield Row(work, megabytes, unit="MB", target=targets[1], note=note)


def _new_sidecar(senders: int) -> float:
    """Each client has a thread and a connection of its own, as a model server's workers have."""

    def send(clients: list[Client]) -> None:
        begun = time.monotonic()
        for count, client in zip(range(_BRIEFLY * RATE), cycle(clients)):
            time.sleep(max(begun + count / RATE - time.monotonic(), 0))
            client.log_prediction(f"{count:036}", count % 97 / 97)
            client.log_label(f"{max(count - RATE, 0):036}", count > RATE and count % 3 == 0)

    with sidecar() as running, ExitStack() as stack:
        clients = [stack.enter_context(Client(running.url)) for _ in range(senders)]
        for client in clients:  # they start apart
            client.log(label=1, score=0.5)
            time.sleep(0.2 / senders)
        return 100 * _share_of_a_core(running, lambda: send(clients))


def _share_of_a_core(running: Server, work: Callable[[], None]) -> float:
    before, begun = running.cpu_seconds(), time.monotonic()
    work()
    return (running.cpu_seconds() - before) / (time.monotonic() - begun)


def _past(events: dict[str, np.ndarray]) -> Iterator[bytes]:
    now, label, score = time.time(), events["label"], events["score"]
    full_since = now - FULL / RATE
    thin = pl.DataFrame({"time": np.linspace(now - 25 * 3600, full_since - LATE, THIN)})
    thin = thin.with_columns(label=label[:THIN], score=score[:THIN])
    yield from (part.write_ndjson().encode() for part in thin.iter_slices(_A_REQUEST))

    def lines(first: int, delay: int, name: str) -> bytes:
        own = np.arange(first, first + _A_REQUEST)
        times = full_since - LATE + delay + (own - THIN) / RATE
        frame = pl.DataFrame({"id": _ids(own), name: events[name][own], "time": times})
        return frame.write_ndjson().encode()

    for first in range(THIN, THIN + FULL + LATE * RATE, _A_REQUEST):
        yield lines(first, 0, "score")
        if first >= THIN + LATE * RATE:
            yield lines(first - LATE * RATE, LATE, "label")


def _ids(numbers: np.ndarray) -> pl.Series:
    """As long as UUIDs."""
    return pl.Series(numbers).cast(pl.String).str.zfill(36)


def _scrape(running: Server) -> None:
    begun = time.monotonic()
    for count in range(MEASURED // SCRAPED_EVERY):
        time.sleep(begun + (count + 0.5) * SCRAPED_EVERY - time.monotonic())
        fetch(f"{running.url}/metrics")


def _live(running: Server, events: dict[str, np.ndarray], first: int) -> None:
    """From so many events after the past, through one client."""
    labelled = np.arange(MEASURED * RATE) + THIN + FULL + first
    predicted = labelled + LATE * RATE
    each = zip(
        *(_ids(predicted), events["score"][predicted].tolist()),
        *(_ids(labelled), events["label"][labelled].tolist()),
        strict=True,
    )
    begun = time.monotonic()
    with Client(running.url) as client:
        for count, (new_id, score, old_id, label) in enumerate(each):
            if count % _A_TICK == 0:
                time.sleep(max(begun + count / RATE - time.monotonic(), 0))
            client.log_prediction(new_id, score)
            client.log_label(old_id, label)
    assert client.counts.accepted == 2 * len(labelled)


def _check(running: Server, events: dict[str, np.ndarray]) -> None:
    """Labels came in order of time, so each window holds the last so many."""
    time.sleep(1.05)  # so that no earlier reading may be used again
    results = {each["window"]: each for each in fetch(f"{running.url}/v1/results").json()}
    seen = THIN + FULL + 2 * MEASURED * RATE
    fewest = {"1000": 1000, "1h": 0.9 * 3600 * RATE, "24h": FULL + 0.9 * THIN}
    for name, result in results.items():
        assert result["seen"] == seen and result["events"] >= fewest.pop(name)
        label, score = (events[key][seen - result["events"] : seen] for key in ("label", "score"))
        assert result["confusion"][1][1] == np.count_nonzero(label & (score >= 0.5))
        error = abs(result["metrics"]["roc_auc"] - roc_auc_score(label, score))
        assert error <= result["auc_error_bound"] + 1e-9
    assert not fewest and results["24h"]["auc_error_bound"] > 0


def _snapshots(running: Server) -> float:
    """The CPU seconds of a round with all of its figures. One that is asked for starts a process
    more than a periodic one does, so this is a little too much."""
    url, before = f"{running.url}/v1/snapshots", running.cpu_seconds()
    assert not fetch(url).json(), "a periodic round has been counted as serving"
    fetch(url, b"")
    while len(taken := fetch(url).json()) < 3:
        time.sleep(0.5)
    for entry in taken:
        folder = f"{url}/{entry['path']}"
        for name in fetch(f"{folder}/snapshot.json").json()["figures"]:
            assert fetch(f"{folder}/{name}.png").status == 200
    return running.cpu_seconds() - before
