"""A replay on two Dask workers, held against the same replay on one machine."""

import json
import logging
import os
import re
import socket
import subprocess
import sys

import numpy as np
import polars as pl
import psutil
import pytest
from distributed import LocalCluster

from benchmarks.traffic import Traffic
from monitor.engine.history_query import HistoryQuery
from monitor.offline.cluster.connecting import connected
from monitor.offline.cluster.run import ClusterReplay
from monitor.offline.replay import Replay
from monitor.settings import load_settings
from monitor.settings.spans import Span
from monitor.sources.files import read_logs
from tests.engine.join.test_default_label import Clicks
from tests.support.processes import EVALMON, fetch
from tests.support.streams import START, flat, random_stream, top_k_stream, without_some_scores

NEED_EVENTS = (("intervals", "roc_auc"), ("metrics", "confidence_auc"))


@pytest.fixture(scope="module")
def address():
    with LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        silence_logs=logging.CRITICAL,
    ) as cluster:
        yield cluster.scheduler_address


@pytest.fixture
def both(evalmon, log_file, address):
    def run(shares, *options):
        files = [log_file(share, f"part-{n}.jsonl") for n, share in enumerate(shares)]
        line = ["replay", *files, "--format", "json", *options]
        return evalmon(*line), evalmon(*line, "--cluster", address)

    return run


def assert_same(local, shared):
    def key(result):
        return result["model"], str(result["segment"]), result["window"], result["end"] or ""

    def comparable(result):
        """Sketches cannot pair one class's scores with another's, and cut a window's time into
        other parts than single events do."""
        paired = result["positive"] is None or len(result["classes"]) > 2
        return {
            path: value
            for path, value in flat(result).items()
            if not (paired and ("ovo" in str(path) or path[:2] in NEED_EVENTS))
            and not (is_cut(result) and ("intervals" in path[0] or path[0] == "fluctuations"))
        }

    def is_cut(result):
        return result["end"] and result["window"] == "all"

    assert shared.err == local.err
    expected, found = sorted(local.results, key=key), sorted(shared.results, key=key)
    assert list(map(key, found)) == list(map(key, expected)) != []
    for ours, theirs in zip(found, expected, strict=True):
        assert comparable(ours) == pytest.approx(comparable(theirs), abs=1e-9)


def dealt(events, seed, count=4):
    """Shuffled into files of very different sizes."""
    random = np.random.default_rng(seed)
    shares = random.choice(count, len(events), p=(p := 4.0 ** np.arange(count)) / p.sum())
    return [[e for e, s in zip(events, shares, strict=True) if s == n] for n in range(count)]


def apart(events, seed):
    """With late labels, some corrected, some repeated and some missing."""
    random, rows = np.random.default_rng(seed), []
    names = sorted({event["label"] for event in events})
    for number, event in enumerate(events):
        prediction = event | {"id": f"é{number}"}
        label = {"id": prediction["id"], "label": prediction.pop("label"), "time": event["time"]}
        rows.append(prediction)
        for _ in range(random.choice(4, p=[0.1, 0.6, 0.2, 0.1])):
            rows.append(label := label | {"time": label["time"] + int(random.integers(1, 25))})
            label = label | {"label": str(random.choice(names))}
    return [*rows, {"id": "nobody", "label": names[0], "time": START}]


WINDOWS = [
    [],
    ["--window", "30s", "--window", "all"],
    ["--window", "45s", "--window", "all", "--window", "10s", "--step", "20s"],
]


@pytest.mark.parametrize("windows", WINDOWS)
@pytest.mark.parametrize(
    ("seed", "form", "score_type"),
    [(1, "binary", "probability"), (2, "scores", "logit"), (5, "classes", "raw")],
)
@pytest.mark.parametrize("unmatched", [False, True])
def test_results_are_those_of_one_machine(both, windows, seed, form, score_type, unmatched):
    events = random_stream(seed, 120, form, score_type, weights=seed == 2, disorder=5)
    for number, event in enumerate(events):
        event |= {"model": "ab"[number % 5 == 0], "country": "DF"[number % 3 == 0]}
    shares = dealt(apart(events, seed) if unmatched else events, seed)
    assert_same(*both(shares, *windows, "--score-type", score_type, "--segment", "country"))


def test_results_come_in_the_same_order(both):
    local, shared = both(dealt(random_stream(0, 100), 0), *WINDOWS[2])
    order = [[(r["end"], r["window"]) for r in each.results] for each in (local, shared)]
    assert order[0] == order[1]


@pytest.mark.parametrize("delay", ["0s", "15s"])
def test_the_view_by_cohort(both, delay):
    shares = dealt(apart(random_stream(3, 120), 3), 3)
    cohort = ["--join-time", "prediction", "--join-delay", delay]
    assert_same(*both(shares, *WINDOWS[2], *cohort))


def test_a_stray_date_and_events_without_times(both):
    events = random_stream(0, 40)
    assert_same(*both([events, [events[0] | {"time": 86400 * 400}]], *WINDOWS[2]))
    assert_same(*both([[{"label": n % 2, "score": n / 9}] for n in range(5)]))


def test_labels_name_the_classes_that_predictions_only_imply(both):
    predictions = [{"id": n, "score": n / 20} for n in range(20)]
    labels = [{"id": n, "label": ["no", "YES", "yes"][n % 3 and 2]} for n in range(20)]
    assert_same(*both([labels[:1], predictions[:9], labels[1:], predictions[9:]]))


def test_a_file_is_judged_by_the_classes_of_the_files_before_it(both):
    good = [{"label": ["fine", "fraud"][n % 2], "score": n / 50} for n in range(50)]
    typo = {"label": "fien", "score": 0.3}
    local, shared = both(
        [good, [typo, *good], [typo] * 2, good], "--positive", "fraud", "--max-rejected", "5%"
    )
    assert "rejected 3 (unknown_class)" in shared.err
    assert_same(local, shared)
    confident = [{"label": n % 2, "prediction": n % 2, "score": 0.9} for n in range(50)]
    assert_same(*both([[{"label": 0, "prediction": 0, "score": 0.1}] * 50, confident]))


def test_the_first_values_of_a_segment_have_room_wherever_they_are(both):
    events = [e | {"city": "EDCBAABCDEFG"[n % 12]} for n, e in enumerate(random_stream(0, 60))]
    local, shared = both(dealt(events, 1), "--segment", "city", "--limits-segment-values", "3")
    assert {r["segment"].get("city") for r in shared.results} == {None, *"EDC", "__other__"}
    assert_same(local, shared)


GOOD = [{"label": n % 2, "score": n / 100} for n in range(100)]


@pytest.mark.parametrize(
    ("shares", "options"),
    [
        ([GOOD, [{"label": 1, "score": 7}] * 2], []),
        ([GOOD, GOOD], ["--window", "1h"]),
        ([GOOD, GOOD], ["--segment", "contry"]),
        ([[{"id": 1, "score": 0.5}], [{"id": 2, "label": 1}]], []),
        ([GOOD, [{"id": 1, "score": 0.5}], [{"id": 1, "label": 5}]], ["--max-rejected", "0"]),
        ([GOOD, [{"what": "is this"}]], ["--max-rejected", "0"]),
    ],
)
def test_bad_input_is_refused_in_the_same_words(both, shares, options):
    local, shared = both(shares, *options)
    assert (local.status, local.out) == (2, "")
    assert shared == local


def test_rejections_count_against_all_the_rows_and_gates_hold(both):
    shares = [GOOD, GOOD, [{"label": 1, "score": 7}]]
    assert_same(*both(shares))
    local, shared = both(shares, "--fail-under", "roc_auc=0.9")
    assert (shared.status, shared.err) == (1, local.err)


@pytest.mark.parametrize("limit", ["1GiB", "100KiB"])
def test_a_large_log_equals_the_local_replay_within_the_bound(evalmon, address, tmp_path, limit):
    random = np.random.default_rng(0)
    for part in range(4):
        labels = random.random(60_000) < 0.1 + 0.2 * part
        rows = np.column_stack([labels, 1 / (1 + np.exp(-random.normal(labels * 1.5)))])
        np.savetxt(tmp_path / f"{part}.csv", rows, "%d,%.9f", header="label,score", comments="")
    line = ["replay", tmp_path, "--format", "json"]
    [exact] = evalmon(*line).results
    [shared] = evalmon(*line, "--cluster", address, "--memory-limit", limit).results
    assert shared["confusion"] == exact["confusion"]
    error = abs(shared["metrics"]["roc_auc"] - exact["metrics"]["roc_auc"])
    assert 0 < error <= shared["auc_error_bound"]
    assert (shared["auc_error_bound"] < 1e-4) == (limit == "1GiB")


@pytest.fixture(scope="module")
def month(tmp_path_factory):
    """The files of three pods, with good and bad days. City B breaks on days 20 to 23."""
    random, folder = np.random.default_rng(0), tmp_path_factory.mktemp("month")
    frames = []
    for city, traffic in (("A", Traffic(400, 30, daily=0.02)), ("B", Traffic(600, 30, daily=0.02))):
        for day in range(traffic.days):
            stream = traffic.day(day, random, fall=0.35 * (city == "B" and 20 <= day < 24))
            frames.append(pl.DataFrame(stream.columns()).with_columns(city=pl.lit(city)))
    frame = pl.concat(frames).with_columns(pl.col("time").dt.truncate("1h")).sort("time")
    for pod in range(3):
        frame[pod::3].write_parquet(folder / f"{pod}.parquet")
    return folder


def test_alerts_and_floors_come_within_hours_of_one_machines(evalmon, address, month, tmp_path):
    def alerts(*more):
        line = ["--segment", "city", "--alert-segments", "--floor", "roc_auc=0.7@1d", *more]
        line += ["--no-alert-drift"]  # which a cluster has not
        assert evalmon("replay", month, "--alerts", tmp_path / "alerts.jsonl", *line).status == 0
        events = map(json.loads, (tmp_path / "alerts.jsonl").read_text().splitlines())
        return sorted(events, key=lambda e: (str(e["segment"]), e["alert"] == "floor", e["seen"]))

    local, shared = alerts(), alerts("--cluster", address)
    kinds = [[(e["segment"], e["state"]) for e in events] for events in (local, shared)]
    assert kinds[0] == kinds[1] and len(local) == 6
    for ours, theirs in zip(shared[::2], local[::2], strict=True):
        assert abs(ours["seen"] - theirs["seen"]) <= 150  # the events of two or three hours


def test_a_report_and_a_backfill_show_the_episode(evalmon, address, month, tmp_path):
    line = ["replay", month, "--window", "1d", "--metrics", "roc_auc", "--format", "openmetrics"]
    local, shared = evalmon(*line), evalmon(*line, "--cluster", address, "--report", tmp_path)
    degraded = [re.findall(r"^evalmon_degraded\S+ (\S+)", e.out, re.M) for e in (local, shared)]
    # On the first day, it is learning.
    assert [(1 + each.index("1.0"), each[-1]) for each in degraded] == [(20, "0.0")] * 2
    snapshot = json.loads((tmp_path / "default/1d/snapshot.json").read_text())
    assert [event["state"] for event in snapshot["alerts"]] == ["firing", "resolved"]
    assert "timeline" in snapshot["figures"] and (tmp_path / "index.html").exists()


@pytest.mark.parametrize("windows", [[], ["--window", "1d"], ["--window", "7d", "--step", "1d"]])
def test_intervals_allow_for_dependence_as_on_one_machine(evalmon, address, month, windows):
    line = ["replay", month, *windows, "--format", "json"]
    local, shared = (
        np.array([r["intervals"]["roc_auc"]["se"] for r in evalmon(*line, *more).results])
        for more in ([], ["--cluster", address])
    )
    assert np.median(np.abs(np.log(shared / local))) < 0.15


def test_late_and_corrected_labels_reach_the_history(log_file, address):
    """Some are too old for the window when they come, and some take effect ahead of their time."""
    events = random_stream(3, 600)
    rows = [row | {"time": START + (row["time"] - START) * 600} for row in apart(events, 3)]
    files = [log_file(share, f"{n}.jsonl") for n, share in enumerate(dealt(rows, 3))]
    options = {"window": "1h", "step": "25m", "join_time": "prediction", "join_delay": "40m"}
    settings = load_settings(options | {"format": "openmetrics", "cluster": address})
    local, shared = Replay(settings), ClusterReplay(settings)
    local.log.read(read_logs(files, local.settings))
    shared.read(list(map(str, files)), lambda share: None, lambda line: None)
    found = []
    for replay in (local, shared):
        results = list(replay.results())
        views = [series.view(Span("all")) for series in replay.engine.series.values()]
        results += HistoryQuery.of(0, step="1h").results(views, replay.engine.selection)
        found.append([(r["end"], r["seen"], r["confusion"]) for r in results])
    assert found[0] == found[1] and local.log.join.corrected.total() > 50


def test_periods_are_made_longer_to_fit_the_memory(evalmon, address, month, tmp_path):
    line = ["replay", month, "--format", "json", "--alerts", tmp_path / "alerts.jsonl"]
    [exact] = evalmon(*line).results
    [shared] = evalmon(*line, "--cluster", address, "--memory-limit", "1MiB").results
    assert shared["confusion"] == exact["confusion"]
    events = list(map(json.loads, (tmp_path / "alerts.jsonl").read_text().splitlines()))
    assert [event["state"] for event in events] == ["firing", "resolved"]
    assert events[0]["time"][11:13] in ("11", "23")  # at the end of half a day, or of a whole


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--window", "1000"], "--window 1000 counts events"),
        (["--window", "1h", "--step", "50"], "--step 50 counts events"),
        (["--alerts", "out.jsonl"], "has events without a time, so its alerts would need"),
        (["--floor", "roc_auc=0.5@50"], "has events without a time, so its history would need"),
        (["--estimate"], "--estimate is calibrated on the first events"),
        (["-"], "-: --cluster needs files"),
    ],
)
def test_what_needs_one_order_is_refused(evalmon, log_file, address, options, message):
    outcome = evalmon("replay", log_file(GOOD), *options, "--cluster", address)
    assert outcome.status == 2 and message in outcome.err


def test_without_the_extra_the_message_says_what_to_install(evalmon, log_file, monkeypatch):
    monkeypatch.delitem(sys.modules, "monitor.offline.cluster.connecting", raising=False)
    monkeypatch.setitem(sys.modules, "distributed", None)
    outcome = evalmon("replay", log_file(GOOD), "--cluster", "local")
    assert outcome.status == 2 and "pip install 'evalmon[cluster]'" in outcome.err


def test_the_command_starts_a_cluster_of_its_own(log_file):
    line = [*EVALMON, "replay", log_file(GOOD, "a.jsonl"), log_file(GOOD[:7], "b.jsonl")]
    local, shared = (
        subprocess.run([*line, *more], capture_output=True, text=True, check=True)
        for more in ([], ["--cluster", "local"])
    )
    assert (shared.stdout, shared.stderr) == (local.stdout, local.stderr)


@pytest.mark.parametrize("address", ["nonsense", "tcp://127.0.0.1:{}"])
def test_a_wrong_address_gets_a_message(log_file, address):
    with socket.socket() as bound:  # and not listening
        bound.bind(("127.0.0.1", 0))
        line = [
            *EVALMON,
            "replay",
            log_file(GOOD),
            "--cluster",
            address.format(bound.getsockname()[1]),
        ]
        patience = os.environ | {"DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT": "1s"}
        ended = subprocess.run(line, capture_output=True, text=True, env=patience, timeout=50)
    assert ended.returncode == 2
    assert ended.stderr.startswith("evalmon: --cluster") and ended.stderr.count("\n") == 1


def test_a_local_cluster_is_on_loopback_encrypted_and_without_pages():
    def listeners():
        family = [psutil.Process(), *psutil.Process().children(recursive=True)]
        return {c.laddr for each in family for c in each.net_connections() if c.status == "LISTEN"}

    before = listeners()
    with connected("local", most_workers=1) as client:
        assert {address.ip for address in listeners() - before} == {"127.0.0.1"}
        assert client.scheduler.address.startswith("tls://")
        port = client.scheduler_info()["services"]["dashboard"]
        for path in ("status", "health", "json/identity.json"):
            assert fetch(f"http://127.0.0.1:{port}/{path}").status == 404


@pytest.mark.parametrize("classes", [2, 7, 24])
def test_events_without_a_score_and_top_k_rows(both, classes):
    events = random_stream(1, 300) if classes == 2 else top_k_stream(1, 300, 3, classes)
    shares = dealt(without_some_scores(events, range(5, 300, 20)), 0)
    local, shared = both(shares, "--window", "all", "--window", "40s")
    assert local.results[-1]["unscored"] and local.results[-1]["metrics"]["roc_auc"]
    assert_same(local, shared)


def test_recall_at_an_fpr_the_top_share_and_cost(both):
    events = random_stream(2, 300)
    asked = "--at-fpr=0.05", "--at-top=0.1", "--cost=fp=1,fn=20"
    local, shared = both([events[::2], events[1::2]], "--window=50s", *asked)
    assert local.results[0]["intervals"]["recall_at_fpr_0_05"]
    assert_same(local, shared)


def test_labels_in_another_workers_skipped_files_are_found(evalmon, tmp_path, address):
    for day in range(4):
        rows = {"id": np.arange(40) + 40 * (day % 2), "time": 1_800_000_000 + 86_400 * day}
        rows |= {"score": np.arange(40) / 40} if day < 2 else {"label": np.arange(40) % 3 // 2}
        (folder := tmp_path / f"day={day}" / "model=m").mkdir(parents=True)
        pl.DataFrame(rows).write_parquet(folder / "part.parquet")
    line = "replay", tmp_path, "--since=2027-01-16", "--until=2027-01-17", "--format=json"
    assert_same(local := evalmon(*line), evalmon(*line, "--cluster", address))
    assert [(each["model"], each["events"]) for each in local.results] == [("m", 40)]


def test_labels_that_end_early_stop_it_as_on_one_machine(both):
    events = Clicks(minutes=120, labelled=60).events
    local, shared = both(dealt(events, 0), "--default-label", 0, "--default-after", "30m")
    assert (shared.status, shared.err) == (2, local.err) and "--as-of" in shared.err
