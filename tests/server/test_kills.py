"""SIGKILL at random moments, while HTTP, a rotating file and Kafka all feed the sidecar.

EVALMON_TEST_KILLS sets how many (20), and EVALMON_TEST_SEED the events and the moments. A run
mostly waits, so many kills are soonest done as two runs at once, with different seeds.
"""

import gzip
import json
import os
import random
import shutil
import signal
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from monitor import Client
from tests.support.kafka import Cluster
from tests.support.processes import EVALMON, eventually, free_port

KILLS = int(os.environ.get("EVALMON_TEST_KILLS", 20))
SEED = int(os.environ.get("EVALMON_TEST_SEED", 0))
WINDOWS = ["--window", "all", "--window", "24h", "--window", "500"]
START = time.time()
MATURING = "models: {maturing: {join: {default_label: 0, default_after: 1s}}}"


class Feed:
    """One source's events: a model of its own, and its part of two models that all three share."""

    def __init__(self, name, labels_for):
        self.name, self.labels_for = name, labels_for
        self.chance, self.sent, self.steps = random.Random(f"{SEED} {name}"), [], 0

    def next(self):
        chance, step = self.chance, self.steps
        events = [self._whole(self.name) for _ in range(chance.randint(1, 12))]
        events += [
            self._whole("shared") | {"time": START - chance.choice([3600, 200_000])},
            {"model": "joined", "id": f"{self.name}-{step}", "score": chance.random()},
            {"id": f"{self.labels_for}-{step}", "label": chance.randint(0, 1)},
            {"model": self.name, "label": 1, "score": "bad"},
            {"model": "maturing", "id": f"m-{self.name}-{step}", "score": chance.random()},
        ]
        if step % 3 == 0:  # before or after its prediction matures, as the kills have it
            events.append({"id": f"m-{self.labels_for}-{step}", "label": 1})
        self.sent += events
        self.steps += 1
        return events

    def _whole(self, model):
        label = self.chance.randint(0, 1)
        return {"model": model, "label": label, "score": self.chance.betavariate(2 + label, 2)}


def as_lines(events):
    return "".join(json.dumps(event) + "\n" for event in events).encode()


class RotatingLog:
    """Writes lines in two parts. Rotates by turns in both ways, and packs the file before."""

    def __init__(self, file):
        self.file, self.chance, self.rotations = file, random.Random(SEED), 0

    def write(self, events):
        data = as_lines(events)
        cut = self.chance.randrange(len(data))
        with self.file.open("ab", buffering=0) as log:
            log.write(data[:cut])
            time.sleep(0.005)
            log.write(data[cut:])
        if self.chance.random() < 0.04 / (1 + self.rotations / 20):
            self._rotate()

    def _rotate(self):
        before, self.rotations = self._rotated(), self.rotations + 1
        (os.rename if self.rotations % 2 else shutil.copy)(self.file, self._rotated())
        self.file.write_bytes(b"")
        if before.exists() and self.chance.random() < 0.5:
            packed = before.with_name(f"{before.name}.gz")
            packed.write_bytes(gzip.compress(before.read_bytes()))
            shutil.copystat(before, packed)
            before.unlink()

    def _rotated(self):
        return self.file.with_name(f"{self.file.name}-{20270000 + self.rotations}")


def outcome(sidecar):
    """All that must not depend on the kills. Sources interleave freely in a shared count window."""
    results = {
        (each["model"], each["window"]): {
            name: each[name] for name in ("seen", "events", "confusion", "metrics")
        }
        for each in sidecar.results()
        if each["window"] != "500" or each["model"] not in ("shared", "joined", "maturing")
    }
    counted = (
        "rejected_events_total",
        "waiting_predictions",
        "waiting_labels",
        "repeated_halves_total",
        "late_events_total",
    )
    counters = {
        (sample.name, *sample.labels.values()): sample.value
        for sample in sidecar.samples()
        if sample.name.removeprefix("evalmon_") in counted
    }
    return results, counters


def test_kills_change_no_result(sidecar, tmp_path):
    address, chance = f"127.0.0.1:{free_port()}", random.Random(SEED)
    feeds = [Feed("http", "file"), Feed("file", "kafka"), Feed("kafka", "http")]
    log, over = RotatingLog(tmp_path / "app.log"), threading.Event()

    (config := tmp_path / "evalmon.yaml").write_text(MATURING)
    settings = [*WINDOWS, "--config", config]

    def keep_feeding(feed, send):
        while not over.wait(0.02 if KILLS <= 100 else 0.06):
            send(feed.next())

    with Cluster() as cluster, Client(address) as client, ThreadPoolExecutor(3) as pool:
        topic = cluster.topic(4)
        arguments = [log.file, cluster.url(topic), "--listen", address, *settings]

        def to_http(events):
            for event in events:
                client.log(event)
            client.flush(0)

        def to_kafka(events):
            own = [event for event in events if event.get("model") == "kafka"]
            cluster.send(topic, own, partition=0)  # only a partition keeps an order
            cluster.send(topic, [event for event in events if event not in own])

        running = sidecar(*arguments)
        eventually(lambda: running.value("evalmon_source_up", source=str(log.file)) == 0)
        jobs = list(map(pool.submit, [keep_feeding] * 3, feeds, [to_http, log.write, to_kafka]))
        try:
            for turn in range(KILLS - KILLS // 5):
                time.sleep(chance.uniform(0, 0.8))
                running.stop(signal.SIGKILL)
                if (
                    turn % 4 == 0 and turn // 4 < KILLS // 5
                ):  # and one in five as it starts or restores
                    command = [*EVALMON, "serve", *map(str, arguments)]
                    starting = subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.DEVNULL)
                    time.sleep(chance.uniform(0.2, 0.8))
                    starting.kill()
                    assert starting.wait() == -signal.SIGKILL
                assert "level=error" not in running.log
                running = sidecar(*arguments)
        finally:
            over.set()
        for job in jobs:
            job.result()
        assert client.flush(120) and client.counts.dropped == 0

        undisturbed = sidecar(*settings, folder=tmp_path / "undisturbed")
        for feed in feeds:
            assert undisturbed.post(as_lines(feed.sent)).status == 200
        eventually(lambda: all(s["lag"] == 0 for s in running.get("/v1/status").json()["sources"]))
        for each in (running, undisturbed):
            eventually(lambda: each.value("evalmon_waiting_predictions", model="maturing") == 0)  # noqa: B023
        time.sleep(1.5)  # a reading may be a second old, and anything counted twice would come now
        expected_results, expected_counters = outcome(undisturbed)
        results, counters = outcome(running)

    print(f"{KILLS} kills, {sum(len(f.sent) for f in feeds):,} events, {log.rotations} rotations")
    assert len(results) == 15 and log.rotations >= 2
    assert counters == expected_counters
    for key, expected in expected_results.items():
        # Sums of floats differ in their last bits with the order of the sources.
        assert results[key] == expected | {"metrics": pytest.approx(expected["metrics"], abs=1e-12)}
