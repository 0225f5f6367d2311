import subprocess

import numpy as np
import pytest
from prometheus_client.openmetrics.parser import text_string_to_metric_families

from monitor.outputs import timed_samples
from tests.support.alerts import BROKEN, HEALTHY, START, rows
from tests.support.needs import program
from tests.support.processes import prometheus
from tests.support.streams import Clock, live_engine, send

MODEL = 'a "b" \\ é'


def test_a_backfill_is_queried_back_from_prometheus(evalmon, log_file, tmp_path):
    log = log_file(rows((HEALTHY, 6000), (BROKEN, 3000), (HEALTHY, 6000), model=MODEL))
    replay = "replay", log, "--window", "30m", "--step", "5m", "--format"
    results, text = evalmon(*replay, "json").results, evalmon(*replay, "openmetrics").out
    (tmp_path / "history.txt").write_text(text)
    command = [
        program("promtool"),
        "tsdb",
        "create-blocks-from",
        "openmetrics",
        "history.txt",
        "tsdb",
    ]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)

    with prometheus(tmp_path, {}, "--storage.tsdb.retention.time=100y") as query:
        [auc] = query("evalmon_roc_auc[1d]", time=START + 20_000)
        [degraded] = query("evalmon_degraded[1d]", time=START + 20_000)
        stored = query('{__name__=~"evalmon_.*"}[1d]', time=START + 20_000)
    assert auc["metric"] == {"__name__": "evalmon_roc_auc", "model": MODEL, "window": "30m"}
    aucs = [result["metrics"]["roc_auc"] for result in results]
    assert [float(value) for _, value in auc["values"]] == pytest.approx(aucs, abs=1e-12)
    firing = [time - START for time, value in degraded["values"] if value == "1"]
    assert 6000 < firing[0] < 7000 < 9000 < firing[-1] < 14_000
    written = sum(len(family.samples) for family in text_string_to_metric_families(text))
    assert sum(len(series["values"]) for series in stored) == written


def states(text, name):
    families = text_string_to_metric_families(text)
    return {int(float(s.timestamp)): s.value for f in families if f.name == name for s in f.samples}


@pytest.mark.parametrize("is_guessing", [False, True])
def test_a_backfill_vouches_for_a_model_when_a_sidecar_would(is_guessing, evalmon, log_file):
    events = rows((HEALTHY, 3000))
    if is_guessing:
        labels = np.random.default_rng(0).permutation([event["label"] for event in events]).tolist()
        events = [event | {"label": label} for event, label in zip(events, labels, strict=True)]
    replay = "replay", log_file(events), "--window", 300, "--format", "openmetrics"
    text, engine, live = evalmon(*replay).out, live_engine(Clock(START + 3000)), {}
    for start in range(0, 3000, 300):
        send(engine, *events[start : start + 300])
        live[events[start + 299]["time"]] = engine.read().alerts[0]["state"]
    assert set(live.values()) == ({"learning"} if is_guessing else {"learning", "ok"})
    assert states(text, "evalmon_degraded") == {t: 0 for t, own in live.items() if own == "ok"}
    assert states(text, "evalmon_alert_learning") == {t: s == "learning" for t, s in live.items()}
    assert "evalmon_degraded" not in evalmon(*replay, "--no-alerting").out


def test_the_last_result_of_an_instant_stands(evalmon, log_file):
    log = log_file([event | {"time": START} for event in rows((HEALTHY, 250))])
    text = evalmon("replay", log, "--window", 100, "--format", "openmetrics").out
    [events] = (f for f in text_string_to_metric_families(text) if f.name == "evalmon_events")
    assert [(sample.value, float(sample.timestamp)) for sample in events.samples] == [(250, START)]


def test_samples_that_wait_on_disk_come_out_the_same(evalmon, log_file, monkeypatch):
    log = log_file(rows((HEALTHY, 3000)))
    replay = "replay", log, "--window", "30m", "--window", 500, "--format", "openmetrics"
    expected = evalmon(*replay).out
    monkeypatch.setattr(timed_samples, "_MOST_HELD", 150)
    assert evalmon(*replay).out == expected and expected.count("\n") > 600


def test_a_log_without_times_is_refused(evalmon, log_file):
    outcome = evalmon("replay", log_file([{"label": 1, "score": 0.9}]), "--format", "openmetrics")
    assert (outcome.status, outcome.out) == (2, "")
    assert "--field time=NAME" in outcome.err
