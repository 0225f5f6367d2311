"""What --at-fpr, --at-top and --cost ask for is in every output."""

import csv
import json

import numpy as np
import pytest

from benchmarks.traffic import Traffic
from monitor import Monitor, replay, replay_snapshots
from monitor.api.river import RiverMetric
from monitor.stats.headlines import asked
from tests.support.fleet import Fleet, Pod
from tests.support.streams import START, Clock, random_stream

FLAGS = "--at-fpr", "0.05", "--at-top", "10%", "--cost", "fp=1,fn=20"
ASKED = {"at_fpr": 0.05, "at_top": 0.1, "cost": {"fp": 1, "fn": 20}}
BOUNDED = ["recall_at_fpr_0_05", "precision_at_top_0_1", "recall_at_top_0_1", "cost", "best_cost"]
NAMES = {*BOUNDED, "threshold_at_fpr_0_05", "threshold_at_top_0_1", "best_threshold_cost"}
EVENTS = [e | {"shop": "ab"[n % 2]} for n, e in enumerate(random_stream(2, 600))]


def own(result):
    values = {name: result["metrics"][name] for name in asked(result["metrics"])}
    assert values.keys() == NAMES and None not in values.values()
    return values


@pytest.fixture
def whole(log_file):
    return replay(log_file(EVENTS), **ASKED)[0]


@pytest.mark.parametrize("more", [(), ("--metrics", "mcc"), ("--metrics", "cost")])
@pytest.mark.parametrize("window", ["all", "200"])
def test_the_table(evalmon, log_file, more, window):
    out = evalmon(
        "replay", log_file(EVENTS), "--window", window, "--segment=shop", *FLAGS, *more
    ).out
    model, segments = out.split("Segments of")
    assert set(model.split()) >= NAMES
    assert set(segments.split()) >= set(BOUNDED)


def test_the_table_of_several_classes_has_each_ones_thresholds(evalmon, log_file):
    out = evalmon("replay", log_file(random_stream(4, 200, "scores")), *FLAGS).out
    assert set(out.split()) >= NAMES
    assert "add --positive CLASS" in out


def test_a_gate_on_the_cost_of_several_classes_says_what_it_needs(evalmon, log_file):
    line = "replay", log_file(random_stream(4, 200, "scores")), *FLAGS, "--fail-under=cost=20"
    outcome = evalmon(*line)
    assert outcome.status == 1 and "add --positive CLASS" in outcome.err
    assert evalmon(*line, "--positive=cat").status == 0


def test_csv_and_openmetrics(evalmon, log_file, whole):
    file, interval = log_file(EVENTS), whole["intervals"]["recall_at_fpr_0_05"]
    [row] = csv.DictReader(evalmon("replay", file, "--format=csv", *FLAGS).out.splitlines())
    assert {name: float(row[name]) for name in NAMES} == own(whole)
    assert float(row["recall_at_fpr_0_05_low"]) == interval["low"]
    text = evalmon("replay", file, "--format=openmetrics", "--segment=shop", *FLAGS).out
    for name in NAMES:
        assert all(f"\nevalmon_{kind}{name}{{" in text for kind in ("", "class_", "segment_"))
    assert all(f"\nevalmon_{name}_high{{" in text for name in BOUNDED)


def test_a_sidecar_with_its_segments_history_and_floors(sidecar, evalmon, log_file, whole):
    floors = "--floor", "cost=0.01@all", "--floor", "recall_at_fpr_0_05=0.01@500"
    running = sidecar("--window=all", "--segment=shop", *FLAGS, *floors)
    running.post([event | {"time": None} for event in EVENTS])
    for name, value in own(whole).items():
        assert running.value(f"evalmon_{name}") == pytest.approx(value)
    [of_a] = replay(log_file(EVENTS[::2]), **ASKED)
    for name, value in own(of_a).items():
        assert running.value(f"evalmon_segment_{name}", value="a") == pytest.approx(value)
    statuses = running.get("/v1/status").json()["floors"]
    assert [(s["state"], s.get("at_most")) for s in statuses] == [("below", True), ("ok", None)]
    assert set(evalmon("history", running.url).out.split()) >= NAMES


def test_a_fleet_needs_nothing_of_its_members(whole):
    pods = (Pod(EVENTS[half::2], clock=Clock(START + 3600)) for half in (0, 1))
    [pooled] = Fleet(*pods, **ASKED).results
    assert own(pooled) == pytest.approx(own(whole))
    assert all(pooled["intervals"][name] for name in BOUNDED)


def test_a_compacted_window_stays_close_and_keeps_its_design_effect():
    stream = Traffic(10_000, 20, daily=0.03).whole(np.random.default_rng(0)).columns()
    [exact], [rounded] = (
        replay(stream, windows=["25d"], memory_limit=limit, **ASKED) for limit in ("1GB", "2MB")
    )
    assert rounded["auc_error_bound"] > 0
    assert own(rounded) == pytest.approx(own(exact), abs=0.003)
    for name in BOUNDED:
        assert rounded["intervals"][name] == pytest.approx(exact["intervals"][name], rel=0.4)
    assert rounded["intervals"]["recall_at_fpr_0_05"]["design_effect"] > 5


def test_the_report_and_its_snapshot(evalmon, log_file, tmp_path, whole):
    [snapshot] = replay_snapshots(log_file(EVENTS), metrics="mcc", **ASKED)
    assert own(snapshot["result"]) == own(whole)
    assert set(snapshot["timeline"]["metrics"]) == {"mcc", *BOUNDED[:2], "cost"}
    assert evalmon("replay", log_file(EVENTS), "--report", tmp_path / "r", *FLAGS).status == 0
    page = (tmp_path / "r/index.html").read_text()
    assert all(
        title in page for title in ("Recall at 5% FPR", "Precision in top 10%", "Least cost")
    )
    assert f"threshold {whole['metrics']['best_threshold_cost']}" in page


def test_gates_and_floors_in_a_replay(evalmon, log_file, tmp_path, whole):
    def gated(name, change):
        gate = f"{name}={whole['metrics'][name] + change}"
        return evalmon("replay", log_file(EVENTS), *FLAGS, "--fail-under", gate).status

    assert [gated("recall_at_fpr_0_05", change) for change in (-0.01, 0, 0.01)] == [0, 0, 1]
    assert [gated("best_cost", change) for change in (-0.01, 0, 0.01)] == [1, 0, 0]
    alerts = tmp_path / "alerts.jsonl"
    outcome = evalmon(
        "replay", log_file(EVENTS), *FLAGS, "--floor=cost=0.1@all", "--alerts", alerts
    )
    assert "above it once" in outcome.err
    [event] = [e for e in map(json.loads, alerts.read_text().splitlines()) if e["alert"] == "floor"]
    assert (event["low"], event["high"]) == (None, 0.1)
    assert event["summary"].endswith("above its limit of 0.1.")


def test_they_are_estimated_before_the_labels():
    random = np.random.default_rng(0)
    score = random.beta(1, 4, 40_000)
    label = (random.random(len(score)) < score).astype(int)
    monitor = Monitor(windows=["all"], estimate=True, reference=20_000, **ASKED)
    monitor.update_many(label=label[:20_000], score=score[:20_000])
    monitor.update_many(score=score[20_000:])
    estimate = monitor.results()[0]["estimated"]
    [truth] = replay({"label": label[20_000:], "score": score[20_000:]}, **ASKED)
    for name in BOUNDED:
        interval = estimate["intervals"][name]
        assert interval["low"] < truth["metrics"][name] < interval["high"], name


def test_river():
    metric = RiverMetric("cost", cost="fp=1,fn=20")
    metric.update(True, 0.1)
    metric.update(False, 0.2)
    assert (metric.get(), metric.bigger_is_better) == (10, False)
