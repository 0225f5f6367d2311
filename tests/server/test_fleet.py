"""A real fleet, of real sidecars."""

import os
import shutil
import signal
import subprocess

import numpy as np
import pytest
from sklearn.metrics import confusion_matrix, roc_auc_score

from tests.support.alerts import BROKEN, HEALTHY
from tests.support.alerts import rows as event_rows
from tests.support.browser import chromium, load_images, page_with, visit
from tests.support.kafka import Cluster
from tests.support.needs import program
from tests.support.processes import eventually, free_port
from tests.support.streams import random_stream

QUICK = ["--fleet-every", "200ms", "--snapshot-grace", "1ms"]


@pytest.fixture
def fleet(sidecar, tmp_path):
    def start(*arguments, **options):
        return sidecar(*arguments, *QUICK, command="fleet", folder=tmp_path / "fleet", **options)

    return start


def in_history(fleet, headers=None):
    return sum(result["events"] for result in fleet.get("/v1/history", headers).json())


def rows(fleet):
    return {row["name"]: row for row in fleet.get("/v1/status").json()["sources"]}


def test_three_sidecars_give_the_pooled_events_results(sidecar, fleet, tmp_path):
    random, members, labels, scores = np.random.default_rng(0), [], [], []
    for number, mix in enumerate([[0.9, 0.1, 0], [0.2, 0.3, 0.5], [0, 0.05, 0.95]]):
        label = random.choice(3, 40_000, p=mix)
        odds = np.exp(random.normal(size=(len(label), 3)) + (number + 1) * np.eye(3)[label] / 2)
        labels.append(label)
        scores.append(odds / odds.sum(axis=1, keepdims=True))
        names, order = np.array(["ant", "cat", "dog"]), np.roll(range(3), number)
        events = [
            {"label": name, "scores": dict(zip(names[order].tolist(), row, strict=True))}
            for name, row in zip(names[label].tolist(), scores[-1][:, order].tolist(), strict=True)
        ]
        members.append(
            sidecar("--window", ["1h", "60m"][number % 2], folder=tmp_path / str(number))
        )
        assert members[-1].post(events).json()["accepted"] == len(events)
    aggregator = fleet(*(member.url for member in members))
    [result] = eventually(lambda: [r for r in aggregator.results() if r["events"] == 120_000])
    labels, scores = np.concatenate(labels), np.concatenate(scores)
    assert result["confusion"] == confusion_matrix(labels, scores.argmax(axis=1)).tolist()
    for code, own in enumerate(result["per_class"].values()):
        error = abs(own["roc_auc"] - roc_auc_score(labels == code, scores[:, code]))
        assert error <= result["auc_error_bound"] < 1e-4
    assert aggregator.value("evalmon_roc_auc", window="1h") == result["metrics"]["roc_auc"]
    check = [program("promtool"), "check", "metrics"]
    subprocess.run(check, input=aggregator.get("/metrics").body, check=True)

    assert aggregator.post(b"", path="/v1/snapshots").status == 202
    [entry] = eventually(lambda: aggregator.get("/v1/snapshots").json())
    snapshot = aggregator.get(f"/v1/snapshots/{entry['path']}/snapshot.json").json()
    assert snapshot["result"]["confusion"] == result["confusion"]
    assert aggregator.get(f"/v1/snapshots/{entry['path']}/roc.png").body.startswith(b"\x89PNG")
    assert "takes no events" in aggregator.post({"label": 1}).json()["error"]
    assert aggregator.stop() == 0 and "Traceback" not in aggregator.log


def test_the_page_shows_the_whole_and_each_member(sidecar, fleet, tmp_path):
    members = [sidecar(folder=tmp_path / name) for name in "ab"]
    for seed, member in enumerate(members):
        member.post([event | {"time": None} for event in random_stream(seed, 300)])
    aggregator = fleet(*(member.url for member in members))
    members[1].stop(signal.SIGKILL)
    eventually(lambda: rows(aggregator)[members[1].url]["state"] == "stale")
    with chromium() as browser:
        page = visit(browser, aggregator.url)
        assert load_images(page)
        text, top = page.inner_text("main"), page.inner_text("#notices")
    assert page.errors == []
    assert f"{members[1].url} is stale; no response" in top and members[0].url not in top
    for words in ("1000-per-member", "600", members[0].url, "stale; no response"):
        assert words in text


def test_the_page_of_an_empty_fleet_asks_for_no_events(sidecar, fleet):
    aggregator = fleet(sidecar().url)
    html = page_with(aggregator, "No member has")
    assert "curl" not in html and 'class="notice' not in html


def test_the_token_aliases_restarts_and_copies(sidecar, fleet, tmp_path):
    env, token = os.environ | {"EVALMON_TOKEN": "sesame"}, {"Authorization": "Bearer sesame"}
    listen, other = (f"127.0.0.1:{free_port()}" for _ in range(2))

    def member(address, name):
        return sidecar("--window", "all", "--listen", address, folder=tmp_path / name, env=env)

    def state():
        status = aggregator.get("/v1/status", token).json()
        [result] = aggregator.get("/v1/results", token).json()
        return result["events"], result["seen"], [row["state"] for row in status["sources"]]

    first = member(listen, "first")
    first.post([{"label": 1, "score": 0.9}] * 3, token)
    assert first.get("/v1/summary").status == 401
    assert first.get("/v1/summary?size=big", token).status == 400
    aggregator = fleet(listen, listen.replace("127.0.0.1", "localhost"), other, env=env)
    assert aggregator.get("/v1/results").status == 401
    assert state() == (3, 3, ["up", "up", "down"])
    first.stop(signal.SIGKILL)
    eventually(lambda: state() == (3, 3, ["stale", "stale", "down"]))
    shutil.copytree(first.data_dir, tmp_path / "copy" / first.data_dir.name)
    member(listen, "first").post({"label": 0, "score": 0.1}, token)
    member(other, "copy")
    eventually(lambda: state() == (4, 4, ["up", "up", "failing"]))
    assert in_history(aggregator, token) == 4


def test_a_trial_is_degraded_through_a_kill_of_everything_until_it_is_reset(
    sidecar, fleet, tmp_path, evalmon
):
    members = [sidecar("--no-alerting", folder=tmp_path / name) for name in "ab"]
    urls = [member.url for member in members]
    aggregator = fleet(*urls)
    for phase, model in enumerate((HEALTHY, BROKEN)):
        for number, member in enumerate(members):
            member.post(event_rows((model, 1500), seed=2 * phase + number, time=None))
    eventually(lambda: in_history(aggregator) == 6000)
    assert aggregator.value("evalmon_degraded") == 1
    for each in (aggregator, *members):
        each.stop(signal.SIGKILL)
    aggregator = fleet(*urls)
    assert (in_history(aggregator), aggregator.value("evalmon_degraded")) == (6000, 1)
    assert evalmon("reset-reference", aggregator.url).out.endswith("for default.\n")
    assert aggregator.value("evalmon_alert_learning") == 1
    assert aggregator.stop() == 0 and "Traceback" not in aggregator.log


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "name the sidecars"),
        (["ftp://localhost"], "is not of the form http://HOST:PORT"),
        (["http://localhost:port"], "is not of the form"),
        (["http://me:secret@localhost"], "takes no secret"),
        (["localhost", "--segment", "city"], "--segment is for the members"),
        (["localhost", "--threshold", "0.8"], "--threshold is for the members"),
        (["localhost", "--reference", "absent.csv"], "--reference: "),
        (["localhost", "--history-keep", "0s"], "add --no-alerting"),
    ],
)
def test_bad_usage_gets_a_message(evalmon, arguments, message):
    outcome = evalmon("fleet", *arguments)
    assert outcome.status == 2 and message in outcome.err and "me:secret" not in outcome.err


class Topic:
    """Predictions, and labels that come a round later, keyed by id."""

    def __init__(self, cluster):
        self.cluster, self.name, self._due = cluster, cluster.topic(partitions=6), []
        self.url, self._random = cluster.url(self.name), np.random.default_rng(0)
        self.labels, self.scores = [], []

    def send(self, count=1500):
        labels = self._random.integers(2, size=count)
        scores = 1 / (1 + np.exp(-self._random.normal(labels - 0.5)))
        ids = range(len(self.labels), len(self.labels) + count)
        predictions = [{"id": n, "score": s} for n, s in zip(ids, scores.tolist(), strict=True)]
        self.cluster.send(self.name, [*predictions, *self._due])
        self._due = [{"id": n, "label": y} for n, y in zip(ids, labels.tolist(), strict=True)]
        self.labels += labels.tolist()
        self.scores += scores.tolist()

    def assert_counted_once(self, fleet):
        count = len(self.labels) - len(self._due)
        labels, scores = self.labels[:count], np.array(self.scores[:count])
        eventually(lambda: fleet.value("evalmon_window_events") == count)
        eventually(lambda: fleet.value("evalmon_waiting_predictions") == len(self._due))
        eventually(lambda: fleet.value("evalmon_source_lag_messages") == 0)
        [result] = fleet.results()
        assert result["confusion"] == confusion_matrix(labels, scores >= 0.5).tolist()
        assert result["metrics"]["roc_auc"] == pytest.approx(
            roc_auc_score(labels, scores), abs=1e-9
        )
        assert fleet.value("evalmon_events_total") == result["seen"] == count
        assert in_history(fleet) == count
        assert owners(fleet) == [1] * 6


def owners(fleet):
    return [s.value for s in fleet.samples() if s.name == "evalmon_fleet_partition_owners"]


@pytest.fixture
def kafka(sidecar, fleet, tmp_path):
    """A topic, a way to start its replicas at fixed addresses, and their fleet."""
    with Cluster() as cluster:
        topic, addresses = Topic(cluster), [f"127.0.0.1:{free_port()}" for _ in range(3)]

        def replica(number, of, volume):
            options = ["--kafka-replica", f"{number}/{of}", "--listen", addresses[number]]
            return sidecar(topic.url, "--window", "all", *options, folder=tmp_path / volume)

        yield topic, replica, fleet(*addresses)


def test_replicas_that_are_killed_or_rebuilt_end_with_an_undisturbed_runs_counts(kafka):
    topic, replica, aggregator = kafka
    replicas = [replica(number, 3, f"volume-{number}") for number in range(3)]
    for _ in range(2):
        topic.send()
    topic.assert_counted_once(aggregator)
    topic.send()
    for each in replicas[1:]:
        each.stop(signal.SIGKILL)
    topic.send()
    eventually(lambda: owners(aggregator) == [1, 0, 0, 1, 0, 0])
    assert rows(aggregator)[f"topic {topic.name}"]["detail"] == "no owner: partition 1, 2, 4, 5"
    replica(1, 3, "volume-1")
    replica(2, 3, "empty")
    topic.send()
    topic.assert_counted_once(aggregator)


def test_the_procedure_for_changing_the_number_of_replicas(kafka):
    topic, replica, aggregator = kafka
    old = [replica(number, 2, f"old-{number}") for number in range(2)]
    for _ in range(2):
        topic.send()
    topic.assert_counted_once(aggregator)

    replica(2, 3, "new-2")  # too early: the old ones still read its partitions
    eventually(lambda: owners(aggregator) == [1, 1, 2, 1, 1, 2])
    eventually(lambda: any(r["detail"].endswith("too") for r in rows(aggregator).values()))
    assert (
        aggregator.value("evalmon_window_events")
        == aggregator.value("evalmon_events_total")
        == 1500
    )

    for each in old:
        each.stop(signal.SIGKILL)
    with pytest.raises(AssertionError, match="which this replica no longer reads"):
        replica(0, 3, "old-0")
    topic.send()
    for number in range(2):
        replica(number, 3, f"new-{number}")
    topic.send()
    topic.assert_counted_once(aggregator)
