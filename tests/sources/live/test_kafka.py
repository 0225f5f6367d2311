import io
import json
import os
import random
import re
import signal
import sqlite3
import threading
import time
from contextlib import closing
from datetime import datetime
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import fastavro
import pytest
from msgspec import msgpack

from tests.releases.record import FLAGS
from tests.releases.test_opening import RELEASES, restore
from tests.support.kafka import Cluster
from tests.support.processes import eventually

EVENT = {"label": 1, "score": 0.9}


@pytest.fixture
def cluster():
    with Cluster() as cluster:
        yield cluster


def counted(sidecar, events):
    eventually(lambda: (sidecar.value("evalmon_events_total") or 0) >= events)
    return sidecar.value("evalmon_events_total") == events


def source(sidecar):
    return sidecar.get("/v1/status").json()["sources"][0]


def test_predictions_and_labels_on_two_topics_across_a_kill(cluster, sidecar):
    scores, labels = cluster.topic(), cluster.topic(2)
    cluster.send(scores, [{"id": n, "score": 0.1 + n % 2 * 0.8} for n in range(500)])
    cluster.send(labels, [{"id": n, "label": n % 2} for n in range(200)])
    first = sidecar(cluster.url(scores, labels))
    assert counted(first, 200)
    first.stop(signal.SIGKILL)
    cluster.send(labels, [{"id": n, "label": n % 2} for n in range(200, 500)])
    second = sidecar(cluster.url(scores), cluster.url(labels))
    assert counted(second, 500)
    assert second.results()[0]["confusion"] == [[250, 0], [0, 250]]
    assert second.value("evalmon_repeated_halves_total") == 0
    eventually(lambda: second.value("evalmon_source_lag_messages", source=cluster.url(labels)) == 0)


def test_a_poison_message_is_counted_and_passed(cluster, sidecar):
    topic = cluster.topic()
    indented = b'{\n  "label": 0,\n  "score": 0.2\n}'
    poison = b"\x00\x00\x00\x00\x07\xff\xfeavro"
    cluster.send(topic, [EVENT, [EVENT, EVENT], None, b"", indented, poison, EVENT], partition=2)
    running = sidecar(cluster.url(topic))
    assert counted(running, 5)
    [recent] = eventually(lambda: running.get("/v1/status").json()["rejected"]["recent"])
    assert (recent["source"], recent["line"]) == (f"{cluster.url(topic)}[2]", 5)
    assert running.value("evalmon_rejected_events_total") == 1


def test_a_message_without_a_time_counts_at_its_timestamp(cluster, sidecar):
    topic, now = cluster.topic(), time.time()
    six_days_ago = round(now - 6 * 86_400) * 1000
    cluster.send(topic, [EVENT, [EVENT] * 3, EVENT | {"time": now - 60}], timestamp=six_days_ago)
    cluster.send(topic, [EVENT] * 10, timestamp=round(now + 3600) * 1000)  # a clock that is off
    for wrong_unit in (round(now), time.time_ns()):
        cluster.send(topic, [EVENT] * 50, timestamp=wrong_unit)
    running = sidecar(cluster.url(topic), "--window", "1h", "--window", "7d")
    assert counted(running, 115)
    assert {r["window"]: r["events"] for r in running.results()} == {"1h": 111, "7d": 115}


def test_a_truncated_partition_counts_nothing_twice(cluster, sidecar, tmp_path):
    """The mock cannot truncate, so the stored offset is moved past the end instead."""
    topic, folder = cluster.topic(1), tmp_path / "kept"
    cluster.send(topic, [EVENT] * 30)
    first = sidecar(cluster.url(topic), "--data-dir", folder)
    assert counted(first, 30)
    first.stop()
    with sqlite3.connect(folder / "state.sqlite") as database:
        [(position,)] = database.execute("SELECT position FROM positions")
        moved = [50, *msgpack.decode(position)[1:]]
        database.execute("UPDATE positions SET position = ?", [msgpack.encode(moved)])
    database.close()
    second = sidecar(cluster.url(topic), "--data-dir", folder)
    eventually(lambda: "offset reset" in second.log)
    cluster.send(topic, [{"label": 0, "score": 0.1}] * 5)
    assert counted(second, 35)
    second.stop(signal.SIGKILL)
    cluster.send(topic, [{"label": 0, "score": 0.1}] * 2)
    third = sidecar(cluster.url(topic), "--data-dir", folder)
    assert counted(third, 37)
    assert third.results()[0]["confusion"] == [[7, 0], [0, 30]]


def test_a_partition_that_is_truncated_during_the_upgrade_from_0_1_0(cluster, sidecar, tmp_path):
    topic, store = cluster.topic(1), restore(RELEASES[0], tmp_path)
    stopped = int(datetime.fromisoformat("2027-01-02T14:00:55Z").timestamp() * 1000)  # that store
    old, new = ({"model": "kept", "label": label, "score": 0.9} for label in (1, 0))
    cluster.send(topic, [old] * 30, timestamp=stopped - 60_000)
    cluster.send(topic, [new] * 5, timestamp=stopped + 1000)
    with closing(sqlite3.connect(store)) as database, database:
        key = f"kafka {cluster.producer.list_topics().cluster_id} {topic} 0"
        database.execute("INSERT INTO positions VALUES (?, ?)", [key, msgpack.encode(50)])
    running = sidecar(cluster.url(topic), *FLAGS)
    assert eventually(lambda: running.value("evalmon_events_total", model="kept")) == 5


def test_a_backlog_of_compressed_batches_is_not_all_fetched_at_once(sidecar):
    """Each of 48 batches takes 0.3 MB on a broker, and 7 MB in memory."""
    chance, large = random.Random(0), {"batch.size": 10**7, "message.max.bytes": 10**7}
    events = [EVENT | {"input": chance.randbytes(6000).hex() * 12} for _ in range(50)]
    batch = [json.dumps(event).encode() for event in events]
    with Cluster(6, **large, **{"compression.type": "zstd", "linger.ms": 10_000}) as cluster:
        topic = cluster.topic(48)
        for partition in range(48):
            cluster.send(topic, batch, partition)
        running = sidecar(cluster.url(topic))
        assert counted(running, 48 * 50)
        status = Path(f"/proc/{running.process.pid}/status").read_text()
    assert int(re.search(r"VmHWM:\s+(\d+) kB", status)[1]) < 250_000


AVRO = {
    "type": "record",
    "name": "Event",
    "fields": [{"name": "label", "type": ["null", "int"]}, {"name": "score", "type": "double"}],
}
SCHEMAS = {1: {"schema": json.dumps(AVRO)}, 3: {"schema": "", "schemaType": "PROTOBUF"}}


class _Registry(BaseHTTPRequestHandler):
    def do_GET(self):
        schema = SCHEMAS.get(int(self.path.partition("?")[0].rpartition("/")[2]))
        status = 503 if self.server.is_down else 200 if schema else 404
        self.send_response(status)
        self.end_headers()
        error = {"error_code": status * 100, "message": "no"}
        self.wfile.write(json.dumps(schema if status == 200 else error).encode())


@pytest.fixture
def registry():
    with HTTPServer(("127.0.0.1", 0), _Registry) as server:
        server.is_down = False
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def framed(schema, payload):
    return b"\0" + schema.to_bytes(4) + payload


def reasons(running, count):
    def recent():
        return running.get("/v1/status").json()["rejected"]["recent"]

    eventually(lambda: len(recent()) == count)
    return " ".join(each["message"] for each in recent())


def test_schema_registrys_framing(cluster, sidecar, registry, tmp_path):
    fastavro.schemaless_writer(avro := io.BytesIO(), AVRO, {"label": 0, "score": 0.2})
    topic, url = cluster.topic(1), f"http://127.0.0.1:{registry.server_port}"
    cluster.send(topic, [framed(10, json.dumps(EVENT).encode())] * 20)
    cluster.send(topic, [framed(1, avro.getvalue()), framed(1, avro.getvalue()[:3])])
    cluster.send(topic, [framed(3, b"\0\x08\x01"), framed(4, b"\x02")])

    without = sidecar(cluster.url(topic), "--data-dir", tmp_path / "without")
    assert counted(without, 20)
    assert "--kafka-registry" in reasons(without, 4)
    without.stop()

    registry.is_down = True
    running = sidecar(cluster.url(topic), "--kafka-registry", url)
    eventually(lambda: "a source failed" in running.log)
    registry.is_down = False
    assert counted(running, 21)
    assert running.results()[0]["confusion"] == [[1, 0], [0, 20]]
    said = reasons(running, 3)
    assert all(words in said for words in ("does not fit", "Protobuf", "does not have"))


def test_no_right_to_a_consumer_group_is_needed(cluster, sidecar):
    topic = cluster.topic()
    cluster.refuse_groups()
    running = sidecar(cluster.url(topic))
    cluster.send(topic, [EVENT] * 10)
    assert counted(running, 10)
    assert source(running)["ok"]
    assert running.stop() == 0
    assert "cannot be read" not in running.log


def test_outages_at_the_start_and_later(cluster, sidecar):
    topic = cluster.topic()
    cluster.send(topic, [EVENT] * 10)
    cluster.down()
    running = sidecar(cluster.url(topic))
    assert running.post(EVENT).status == 200
    for total in (21, 31):
        eventually(lambda: running.value("evalmon_source_up") == 0)
        cluster.up()
        cluster.send(topic, [EVENT] * 10)
        assert counted(running, total)
        eventually(lambda: running.value("evalmon_source_up") == 1)
        cluster.down()
    assert running.stop() == 0


@pytest.mark.parametrize(
    ("flag", "value", "owned"),
    [("--kafka-replica", "evalmon-1/2", [1, 3]), ("--kafka-partitions", "0,2-3", [0, 2, 3])],
)
def test_a_replica_reads_only_its_own_partitions(cluster, sidecar, flag, value, owned):
    topic = cluster.topic(5)
    for partition in range(5):
        cluster.send(topic, [EVENT] * 2**partition, partition)
    running = sidecar(cluster.url(topic), flag, value)
    assert counted(running, sum(2**partition for partition in owned))
    assert (source(running)["partitions"], source(running)["partition_count"]) == (owned, 5)


def test_messages_that_retention_took_are_reported_and_passed(cluster, sidecar):
    if "EVALMON_TEST_KAFKA" in os.environ:
        pytest.skip("only the mock drops old messages at 5 MB")
    topic = cluster.topic(1)
    cluster.send(topic, [EVENT])
    first = sidecar(cluster.url(topic))
    assert counted(first, 1)
    first.stop(signal.SIGKILL)
    for _ in range(20):
        cluster.send(topic, [EVENT | {"padding": "x" * 500_000}])
    second = sidecar(cluster.url(topic))
    eventually(lambda: second.value("evalmon_events_total") > 1 and source(second)["lag"] == 0)
    assert second.value("evalmon_events_total") < 21
    assert "offset reset" in second.log


def test_security_settings_reach_the_client_and_no_output(cluster, sidecar, tmp_path, monkeypatch):
    options = tmp_path / "client.properties"
    options.write_text(
        "# the mock speaks no SASL\nsecurity.protocol=SASL_PLAINTEXT\n"
        "sasl.mechanism = PLAIN\nsasl.username=monitor\n"
    )
    monkeypatch.setenv("EVALMON_KAFKA_PASSWORD", "hunter2,=x")
    running = sidecar(cluster.url(cluster.topic()), "--kafka-options-file", options)
    eventually(lambda: "SASL" in source(running)["detail"])
    shown = running.get("/v1/status").body + running.get("/metrics").body + running.log.encode()
    assert b"hunter2" not in shown


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["kafka://127.0.0.1:1"], "kafka://HOST:PORT/TOPIC"),
        (["kafka://me:hunter2@127.0.0.1:1/t"], "no user or password"),
        (["kafka://127.0.0.1:1/t?sasl.password=hunter2"], "kafka.options"),
        (["kafka://127.0.0.1:1/t", "--kafka-replica", "3/3"], "I/N"),
        (["kafka://127.0.0.1:1/t", "--config", "typo.yml"], "sasl.pasword"),
        (["kafka://127.0.0.1:1/t", "--kafka-options", "sasl.mechanism=AWS_MSK_IAM"], "AWS_MSK_IAM"),
        (["log.zip"], "replay"),
    ],
)
def test_what_can_never_work_is_refused(evalmon, tmp_path, monkeypatch, arguments, words):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "typo.yml").write_text("kafka: {options: {sasl.pasword: hunter2}}")
    outcome = evalmon("serve", *arguments)
    assert outcome.status == 2
    assert words in outcome.err and "hunter2" not in outcome.err
