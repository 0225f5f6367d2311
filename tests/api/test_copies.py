"""A copy goes on as its original does."""

import copy
import pickle

import numpy as np
import pandas as pd
import pytest

from monitor import Monitor, RiverMetric

COPIES = pytest.mark.parametrize(
    "copied", [copy.deepcopy, lambda own: pickle.loads(pickle.dumps(own))], ids=["copy", "pickle"]
)
START = 1_780_000_000


def clock():
    return START + 60_000


def events(size, falls_at):
    chance = np.random.default_rng(0)
    label, skill = chance.integers(2, size=size), np.where(np.arange(size) < falls_at, 1.5, 0.2)
    score = 1 / (1 + np.exp(-chance.normal((2 * label - 1) * skill)))
    columns = {
        "id": np.arange(size),
        "time": START + np.arange(size),
        "shop": label ^ (score > 0.7),
    }
    return pd.DataFrame(columns | {"label": label, "score": score})


def state(monitor):
    snapshot = monitor.snapshot("a")
    alerts = monitor._live.alert_statuses()
    told = monitor.drift(), monitor.floors(), monitor.comparisons(), monitor.mistakes()
    return monitor.results(), monitor.history(step="1h"), snapshot, alerts, told, monitor.rejected


def test_a_monitor_goes_on_to_the_same_results_and_alerts():
    log = events(24_000, falls_at=15_000)
    settings = {"segments": ["shop"], "floors": ["mcc=0.5@1d"], "compare": ["a,b"]}
    monitors = [Monitor(windows=[1000, "1d"], clock=clock, estimate=True, **settings) for _ in "ab"]
    for start in range(0, len(log), 6000):
        new, late = log[start : start + 6000], log[max(start - 500, 0) : start + 5500]
        monitors[1] = copy.deepcopy(pickle.loads(pickle.dumps(monitors[1])))
        for monitor in monitors:
            monitor.update_many(new.drop(columns="label"), model="a")
            monitor.update_many(new.drop(columns="label")[::10], model="b")
            monitor.update_many(late[["id", "time", "label"]])
            monitor.update(label=1, score=7, model="a")
            monitor.update(label=start % 2, id=int(start + 1), time=START + start + 2)
    original, copied = map(state, monitors)
    assert original[3][0]["state"] == "degraded" and original[0][0]["seen"] == 23_500
    assert "since 2026-05-29 00:" in original[3][0]["summary"]  # before the last copy was made
    for ours, theirs in zip(original, copied, strict=True):
        assert ours == theirs


@COPIES
def test_a_copy_is_apart_and_needs_no_reference_file(copied, tmp_path):
    events(2000, 2000).to_csv(file := tmp_path / "reference.csv")
    monitor = Monitor(windows=["all"], reference=file)
    monitor.update(score=0.9, id="a")
    file.unlink()
    other = copied(copied(monitor))
    other.update(label=1, id="a")
    assert other.results()[0]["confusion"] == [[0, 0], [0, 1]] and not monitor.results()
    assert copied(Monitor()).results() == []


def test_a_pickle_holds_no_secret_of_a_shared_file(tmp_path):
    (config := tmp_path / "evalmon.yaml").write_text("token: s3cret")
    assert b"s3cret" not in pickle.dumps(Monitor(config=config))


@COPIES
def test_a_river_metric_goes_on(copied):
    metrics = [RiverMetric("log_loss", 100)]
    for number, (label, score) in enumerate(events(300, 300)[["label", "score"]].to_numpy()):
        metrics += [copied(metrics[-1])] if number in (0, 5, 250) else []
        for metric in metrics:
            metric.update(bool(label), {True: score, False: 1 - score})
    assert [each.get() for each in metrics] == [pytest.approx(metrics[0].get())] * 4
    assert metrics[0].get() > 0 and not metrics[-1].bigger_is_better
