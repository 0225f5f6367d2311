"""The warning that needs no labels."""

import json
import signal
import subprocess
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from pytest import approx

from benchmarks.alert_drift import collapsed, moving, shifted, warnings
from benchmarks.traffic import Traffic
from monitor import Monitor
from monitor.api.columns import table_of
from monitor.engine.predictions import Thinning
from monitor.events.batch import Batch
from monitor.offline import drift
from monitor.units import DAY, HOUR, SECOND
from tests.engine.test_durable import Restarts
from tests.support.needs import program
from tests.support.processes import EVALMON
from tests.support.streams import Clock, live_engine

CYCLES = moving(Traffic(1000, 40), hourly=0.5, weekend=0.5, daily=0.1)(np.random.default_rng(0))
FAULT = CYCLES.time[0] // DAY * DAY + 35 * DAY + 12 * HOUR
LATE = CYCLES.time >= FAULT
A_DAY = collapsed(CYCLES, LATE & (CYCLES.time < FAULT + DAY))
END = CYCLES.time[-1] // SECOND + 1


def unlabelled(stream):
    return {name: column for name, column in stream.columns().items() if name != "label"}


def status(columns, **settings):
    (monitor := Monitor(clock=lambda: END, **settings)).update_many(columns)
    [own] = monitor.drift()
    return own


def test_daily_and_weekly_cycles_are_usual():
    assert warnings(CYCLES) == []
    own = status(unlabelled(CYCLES))
    assert (own["alert"], own["state"]) == ("drift", "ok")
    assert all(c["low"] <= c["reference"] <= c["high"] for c in own["checks"])


@pytest.mark.parametrize(
    ("stream", "check", "words", "hours"),
    [
        (collapsed(CYCLES, LATE), "variety", "Scores have collapsed", 2),
        (shifted(CYCLES, -3.0 * LATE), "percentile", "Scores have fallen", 24),
        (shifted(CYCLES, 3.0 * LATE), None, "", 24),
    ],
)
def test_a_change_is_one_warning_that_explains_itself(stream, check, words, hours):
    [event] = warnings(stream)
    assert 0 < stream.time[event["seen"] - 1] - FAULT < hours * HOUR
    assert not event["low"] <= event["current"] <= event["high"]
    assert event["summary"].startswith(words) and check in (None, event["cause"]["check"])
    assert f"is {event['current']:.3f}, and usually {event['low']:.3f}" in event["summary"]


def test_scores_that_stop_or_classes_without_scores():
    columns = unlabelled(CYCLES) | {"prediction": CYCLES.predicted.astype(int)}
    missing = columns | {"score": np.where(LATE, np.nan, CYCLES.scores)}
    assert status(missing)["summary"].startswith("Scores have gone missing")
    names = np.array(["ham", "spam"])[columns["prediction"]]
    assert status({"time": columns["time"], "prediction": names})["state"] == "ok"
    own = status({"time": columns["time"], "prediction": np.where(LATE, "ham", names)})
    assert own["summary"].startswith("Class spam has been predicted less")


@pytest.mark.parametrize("classes", [3, 150])
def test_many_classes(classes):
    stream = Traffic(300, 40, classes=classes).whole(np.random.default_rng(0))
    assert warnings(stream) == []
    [event] = warnings(collapsed(stream, stream.time >= FAULT))
    assert stream.time[event["seen"] - 1] - FAULT < 12 * HOUR


@pytest.mark.parametrize("form", [lambda p: 600 + np.log(p), lambda p: p.round(1)])
def test_scores_of_any_scale(form):
    columns = unlabelled(CYCLES) | {"prediction": CYCLES.predicted.astype(int)}
    for stream, state in ((CYCLES, "ok"), (shifted(CYCLES, 3.0 * LATE), "firing")):
        assert status(columns | {"score": form(stream.scores)}, score_type="raw")["state"] == state


def test_it_is_never_degraded_and_can_be_turned_off():
    monitor = Monitor(clock=lambda: END)
    monitor.update_many(CYCLES[~LATE].columns())
    monitor.update_many(unlabelled(collapsed(CYCLES, LATE)[LATE]))
    current = monitor._read()
    assert [each["state"] for each in (*current.alerts, *current.drift)] == ["ok", "firing"]
    for off in ({"drift": False}, {"enabled": False}):
        (monitor := Monitor(alert=off)).update_many(score=[0.3])
        assert monitor.drift() == []


@pytest.mark.parametrize("with_labels", [False, True])
def test_serving_agrees_with_replaying(with_labels, evalmon, tmp_path, monkeypatch):
    columns = A_DAY.columns() if with_labels else unlabelled(A_DAY)
    log, alerts = tmp_path / "log.parquet", tmp_path / "alerts.jsonl"
    pl.DataFrame(columns).sample(fraction=1, shuffle=True, seed=0).write_parquet(log)
    assert evalmon("replay", log, "--alerts", alerts).status == 0
    lines = map(json.loads, alerts.read_text().splitlines())
    replayed = [line for line in lines if line["alert"] == "drift"]
    assert [line["state"] for line in replayed] == ["firing", "resolved"]

    live, served = live_engine(Clock(END)), []
    monkeypatch.setattr(live.drift, "_announce", served.append)
    for start in range(0, len(A_DAY), 333):
        live.ingest(table_of({k: v[start : start + 333] for k, v in columns.items()}, {}))
        live.watch()
    assert served == replayed


def test_a_log_without_labels_is_refused_unless_it_is_for_drift(evalmon, tmp_path):
    pl.DataFrame(unlabelled(CYCLES[:100])).write_parquet(log := tmp_path / "log.parquet")
    assert evalmon("replay", log).status == 2
    assert evalmon("replay", log, "--alerts", tmp_path / "a", "--no-alert-drift").status == 2
    gated = evalmon("replay", log, "--alerts", tmp_path / "a", "--fail-under", "roc_auc=0.5")
    assert gated.status == 1


def test_restarts_change_nothing(tmp_path):
    stream, store = collapsed(CYCLES, LATE), Restarts(tmp_path)
    store.clock = Clock(END)
    for turn, start in enumerate(range(0, len(stream), 3700)):
        durable = store.start()
        with durable.transaction() as transaction:
            transaction.ingest(table_of(unlabelled(stream[start : start + 3700]), {}))
        if turn % 3:
            durable.checkpoint()
    [own], expected = store.start().live.read().drift, status(unlabelled(stream))
    store.crash()
    assert own["state"] == "firing" and own["since"] == expected["since"]
    assert own["checks"][0] == approx(expected["checks"][0], abs=0.01)


def test_a_new_threshold_is_no_drift(tmp_path):
    store = Restarts(tmp_path)
    store.clock = Clock(END)
    for part, settings in ((CYCLES[~LATE], {}), (CYCLES[LATE], {"threshold": 0.02})):
        with store.start(**settings).transaction() as transaction:
            transaction.ingest(table_of(unlabelled(part), {}))
    assert store.durable.live.read().drift[0]["state"] == "ok"
    store.crash()


def test_a_sidecar_warns_without_a_label_until_it_is_reset(sidecar, evalmon):
    server, scores = sidecar(), np.random.default_rng(0).random(900).tolist()
    for _ in range(20):
        server.post([{"score": score} for score in scores])
    assert server.value("evalmon_drift") == 0
    server.post([{"score": 0.25}] * 3000)
    server.stop(signal.SIGKILL)

    server = sidecar()
    assert server.value("evalmon_drift") == 1 and server.value("evalmon_degraded") is None
    assert server.value("evalmon_drift_current", check="variety") < 0.5
    [own] = server.get("/v1/status").json()["drift"]
    assert (own["alert"], own["state"]) == ("drift", "firing")
    lint = [program("promtool"), "check", "metrics"]
    linted = subprocess.run(lint, input=server.get("/metrics").body, capture_output=True)
    assert (linted.returncode, linted.stderr) == (0, b"")
    assert evalmon("reset-reference", server.url).status == 0
    server.stop(signal.SIGKILL)
    assert sidecar().value("evalmon_drift") is None


def test_a_flood_is_thinned_whatever_the_batching():
    time = np.arange(300_000) * 10
    batch = Batch(label=time, predicted=time, time=time)

    def kept(size):
        thinning, parts = Thinning(), (batch[at : at + size] for at in range(0, len(batch), size))
        return np.concatenate([part[thinning.rows(part)].time for part in parts]).tolist()

    assert kept(700) == kept(len(batch)) == sorted(set(kept(9999)))
    assert len(kept(700)) == approx(3 * 1024 * (1 + np.log(100_000 / 1024)), rel=0.01)
    count = len(kept(700))
    batch = batch[np.arange(len(batch)).reshape(3, -1, 500).swapaxes(0, 1).ravel()]
    assert len(kept(700)) == len(kept(len(batch))) == count  # as partitions would take turns


def test_histories_keep_to_their_share_of_the_memory():
    live = live_engine(Clock(END), memory_limit="16MiB")
    stream = replace(CYCLES, time=CYCLES.time[-1] - (CYCLES.time[-1] - CYCLES.time) // 3)
    for model in "abc":
        live.ingest(table_of(unlabelled(stream) | {"model": np.full(len(stream), model)}, {}))
    assert any(w.history.resolution.coarseness > 2 for w in live.drift.watches.values())
    assert {own["state"] for own in live.read().drift} == {"ok"}


@pytest.mark.parametrize("winner", [3, 77, 140])
def test_one_of_many_classes_takes_over(winner):
    codes = np.random.default_rng(0).integers(150, size=len(CYCLES))
    columns = {"time": CYCLES.columns()["time"], "prediction": np.where(LATE, winner, codes)}
    assert status(columns | {"prediction": codes})["state"] == "ok"
    told = f"Class {winner} has been predicted more", "Predictions have gone to fewer classes"
    assert status(columns)["summary"].startswith(told)


def test_it_is_not_ok_while_the_events_are_rejected():
    (monitor := Monitor(clock=lambda: END)).update_many(unlabelled(CYCLES))
    monitor.update_many(score=[7.0] * 2000)
    assert monitor.drift()[0]["state"] == "learning"


def test_a_share_that_was_always_whole_has_a_narrow_range():
    [scored] = [own for own in status(unlabelled(CYCLES))["checks"] if own["check"] == "scored"]
    assert scored["low"] > 0.95


def test_a_prediction_that_is_sent_again_and_again_counts_once():
    columns = unlabelled(CYCLES) | {"id": np.arange(len(CYCLES.time))}
    (monitor := Monitor(clock=lambda: END)).update_many(columns)
    for _ in range(5):
        monitor.update_many({name: own[-1:].repeat(200) for name, own in columns.items()})
    assert [own["state"] for own in monitor.drift()] == ["ok"]
    monitor.update_many({name: own[-1:].repeat(1000) for name, own in unlabelled(CYCLES).items()})
    assert [own["state"] for own in monitor.drift()] == ["firing"]


def test_a_long_log_gets_the_same_warnings_from_a_second_process(evalmon, tmp_path, monkeypatch):
    stream = moving(Traffic(3000, 40), hourly=0.5, weekend=0.5, daily=0.1)(np.random.default_rng(0))
    assert len(stream.time) > drift._FEWEST_ASIDE
    log = tmp_path / "log.parquet"
    pl.DataFrame(collapsed(stream, stream.time >= FAULT).columns()).write_parquet(log)
    replay = "replay", log, "--metrics", "accuracy", "--format", "json", "--alerts"
    subprocess.run([*EVALMON, *replay, tmp_path / "aside"], check=True, capture_output=True)
    monkeypatch.setattr(drift, "workers_allowed", lambda: 0)
    evalmon(*replay, tmp_path / "alone")
    assert '"drift"' in (text := (tmp_path / "alone").read_text())
    assert (tmp_path / "aside").read_text() == text
