"""What fires and what does not. The rates and delays themselves are in `benchmarks/`."""

from dataclasses import replace

import numpy as np
import pytest
from pytest import approx
from sklearn.metrics import balanced_accuracy_score, roc_auc_score

from benchmarks.alert_simulation import BASE, firings
from benchmarks.alert_streams import Model, separation
from benchmarks.alert_traffic import backtest, episodes
from benchmarks.traffic import Stream, Traffic
from monitor.alerts.baseline import fit
from monitor.alerts.metrics import WatchedMetrics
from monitor.units import DAY, HOUR, SECOND
from tests.support.alerts import Watching, stream
from tests.support.figures import month

DAILY = Traffic(1000, 60, auc=0.9, hourly=0.02, daily=0.01)


def days(traffic, first, count, fall=0.0, seed=0):
    random = np.random.default_rng([seed, first])
    return [traffic.day(day, random, fall) for day in range(first, first + count)]


def joined(streams):
    columns = zip(*((s.time, s.label, s.scores) for s in streams), strict=True)
    return Stream(*(np.concatenate(column, axis=-1) for column in columns))


def test_one_fault_is_one_episode_that_explains_itself():
    watching = Watching().feed(days(DAILY, 0, 1)[0][:500])
    assert watching.status["state"] == "learning"
    watching.feed(*days(DAILY, 1, 40))
    assert (watching.status["state"], watching.events) == ("ok", [])

    watching.feed(*(fault := days(DAILY, 41, 10, fall=0.25)))
    status, [fired] = watching.status, watching.events
    assert (status["state"], status["since"]) == ("degraded", fired["since"])
    assert abs(np.datetime64(fired["since"][:-1], "us").astype(int) - fault[0].time[0]) < 9 * HOUR
    lead = status["checks"][0]
    assert lead["current"] < lead["low"] < lead["reference"] < lead["high"]
    assert all(f"{lead[part]:.3f}" in status["summary"] for part in ("current", "low", "high"))

    watching.feed(*days(DAILY, 51, 2))
    assert watching.states == ["firing", "resolved"]
    assert len({(event["alert"], event["class"]) for event in watching.events}) == 1
    watching.feed(*days(DAILY, 53, 30))
    check = watching.status["checks"][0]
    assert watching.states == ["firing", "resolved"]
    assert check["reference"] == approx(0.9, abs=0.01), "the fault is no part of what is usual"
    assert check["smallest_drop"] < 0.05


def test_the_watched_values_are_scikit_learns():
    events = joined(days(Traffic(1000, 40), 0, 40))[: 1 << 15]
    checks = {c["alert"]: c for c in Watching().feed(events).status["checks"]}
    for name, oracle in (
        ("roc_auc", lambda own: roc_auc_score(own.label, own.scores)),
        ("balanced_accuracy", lambda own: balanced_accuracy_score(own.label, own.predicted)),
    ):
        windows = [oracle(events[-(1 << bits) :]) for bits in range(7, 14)]
        assert min(abs(checks[name]["current"] - value) for value in windows) < 1.5e-3
        assert checks[name]["reference"] == approx(oracle(events), abs=0.005)


def test_scores_that_come_loose_from_their_labels_fire_before_a_window_has_filled_twice():
    past, random = joined(days(DAILY, 0, 42)), np.random.default_rng(0)
    delays = []
    for start in range(35_000, 41_000, 1000):
        [(begun, _)] = episodes(past[: start + 1000].harmed("broken", start, random))
        delays.append(begun - start)
    assert 0 < np.median(delays) < 128


def test_sharper_scores_that_rank_as_well_are_no_fault():
    random, rows = np.random.default_rng(5), np.arange(30_000)
    label = (random.random(len(rows)) < 0.3).astype(int)
    logits = random.normal(size=len(rows)) + separation(0.7) * (label - 0.5)
    scores = 1 / (1 + np.exp(-logits * np.where(rows > 12_000, 3, 1)))
    assert not episodes(Stream(1_700_000_000 * SECOND + rows * 216 * SECOND, label, scores))


@pytest.mark.parametrize("name", ["flights_at_gate", "flights_at_takeoff", "electricity"])
def test_real_traffic_is_quiet_until_it_is_broken(data, name):
    random = np.random.default_rng(1)
    steady = Stream.read(data / "real" / f"{name}.parquet").steady(random)
    false = episodes(steady)
    assert len(false) <= 2 * round(steady.years)
    assert sum(end - start for start, end in false) < 0.08 * len(steady)
    start = len(steady) // 3
    [(begun, ended)] = [e for e in episodes(steady.harmed("broken", start, random)) if e[1] > start]
    assert (begun - start < 0.03 * len(steady), ended) == (True, len(steady))


def test_a_busy_stream_is_quiet_and_then_fires_within_the_hour():
    busy = Traffic(60_000, 20, hourly=0.015)
    last = days(busy, 20, 1, fall=0.1)[0]
    noon = last.time[0] + 12 * HOUR
    morning = (healthy := days(busy, 20, 1, seed=1)[0])[healthy.time < noon]
    [fired] = backtest([*days(busy, 0, 20), morning, last[last.time >= noon]])
    assert 0 < np.datetime64(fired["time"][:-1], "us").astype(int) - noon < HOUR


def test_a_quarter_of_the_drop_never_fires_and_all_of_it_does():
    steady = Traffic(40_000, 0, auc=0.9)
    month = days(steady, 0, 28)
    assert backtest([*month, *days(steady, 28, 20, fall=0.01)]) == []
    assert [e["state"] for e in backtest([*month, *days(steady, 28, 3, fall=0.04)])] == ["firing"]


def test_a_slow_decline_does_not_become_usual():
    traffic = Traffic(2000, 0, auc=0.9, daily=0.005)
    *_, last = backtest(days(traffic, day, 1, fall=0.1 * day / 300)[0] for day in range(300))
    assert last["state"] == "firing" and last["seen"] < 200 * 2000


def test_a_lucky_burst_on_the_first_day_proves_no_level():
    quiet, history = Traffic(100, 0, auc=0.8, share=0.5), Watching(alerting=False)
    events = joined(days(replace(quiet, per_day=1100, auc=0.99), 0, 1) + days(quiet, 1, 200))
    [series] = history.feed(events).live.engine.series.values()
    series.history.settle()
    timeline = series.history.timeline(0, len(events), 32)
    baseline = fit(WatchedMetrics, timeline, None, series.settings.alert, share=1.0)
    assert baseline.usual[0, 0] == approx(roc_auc_score(events.label, events.scores), abs=0.01)


@pytest.mark.parametrize("share", [0.25, 0.3])
def test_a_lucky_hour_does_not_end_a_fault_of_five_days(share):
    made = month(share=share)
    assert len(episodes(Stream(made["time"] * SECOND, made["label"], made["score"]))) == 1


def test_a_young_history_says_that_it_sees_only_large_falls():
    watching = Watching().feed(*days(DAILY, 0, 3))
    young = watching.status["checks"][0]["smallest_drop"]
    assert f"fall of {young:.2f}" in watching.status["summary"]
    assert young > 3 * watching.feed(*days(DAILY, 3, 40)).status["checks"][0]["smallest_drop"]


@pytest.mark.parametrize(
    "spoil",
    [
        lambda events: replace(events, label=0 * events.label),
        lambda events: replace(events, scores=np.roll(events.scores, 1000)),
    ],
    ids=["one class", "chance"],
)
def test_a_model_that_cannot_be_watched_is_never_ok(spoil):
    assert Watching().feed(spoil(joined(days(DAILY, 0, 40)))).status["state"] == "learning"


@pytest.mark.filterwarnings("error")
def test_events_that_weigh_nothing_are_not_watched_and_raise_no_warning():
    events = joined(days(DAILY, 0, 5))
    watching = Watching().feed(events, sample_weight=np.zeros(len(events)))
    assert watching.status["state"] == "learning"


@pytest.mark.parametrize("loss", ["a class", "the scores", "the weights"])
def test_a_model_whose_auc_can_no_longer_be_measured_is_not_ok(loss):
    def spoil(events):
        if loss == "a class":
            return watching.feed(events[events.label == 0])
        if loss == "the weights":
            return watching.feed(events, sample_weight=np.zeros(len(events)))
        return watching.feed(events, score=np.nan * events.scores, prediction=1 * events.predicted)

    watching = Watching().feed(joined(days(DAILY, 0, 30)))
    assert spoil(days(DAILY, 30, 1)[0][:700]).status["state"] == "ok", "some hours are no loss"
    status = spoil(joined(days(DAILY, 31, 3))).status
    assert (status["state"], status["checks"][0]["current"]) == ("learning", None)
    assert "ROC AUC cannot be measured" in status["summary"]
    assert watching.feed(*days(DAILY, 34, 1)).status["state"] == "ok"


@pytest.mark.parametrize("is_watched", [True, False], ids=["after a fit", "with the log"])
def test_a_broken_burst_just_before_the_end_of_a_log_is_not_ok(is_watched):
    log = joined(days(replace(DAILY, classes=10), 0, 12))
    burst = days(Traffic(5000, 1, classes=10), 0, 1)[0]
    burst = burst.harmed("broken", 0, np.random.default_rng(0))
    burst = replace(burst, time=log.time[-1] - np.arange(len(burst), 0, -1) * SECOND // 100)
    if is_watched:
        assert Watching().feed(log, burst).states == ["firing"]
    else:
        watching = Watching().feed(log[-1:], burst, log[:-1])
        assert watching.status["state"] != "ok"


def test_the_segment_or_class_that_accounts_for_a_fall_is_named():
    def with_countries(watching, healthy, broken=None):
        country = np.random.default_rng(0).choice(["DE", "BR", "US"], len(healthy))
        scores = np.where((country == "BR") & bool(broken), 1 - healthy.scores, healthy.scores)
        return watching.feed(replace(healthy, scores=scores), country=country)

    watching = with_countries(Watching(segments=["country"]), joined(days(DAILY, 0, 40)))
    status = with_countries(watching, days(DAILY, 40, 1)[0], broken=True).status
    assert status["cause"] == {"country": "BR"} and "mostly in country = BR" in status["summary"]

    watching = with_countries(Watching(segments=["country"]), joined(days(DAILY, 0, 40)))
    status = with_countries(watching, days(DAILY, 40, 1, fall=0.3)[0]).status
    assert status["state"] == "degraded" and "country" not in status["cause"]

    five = replace(DAILY, classes=5)
    sunk = joined(days(five, 40, 5)).harmed("sunk", 0, None)
    status = Watching().feed(*days(five, 0, 40), sunk).status
    assert status["state"] == "degraded" and "class 1" in status["summary"]


def test_last_months_log_seeds_a_history_that_has_begun():
    watching = Watching().feed(days(DAILY, 40, 1)[0][:300]).feed(joined(days(DAILY, 0, 40)))
    assert watching.status["state"] == "ok" and watching.status["checks"][0]["smallest_drop"] < 0.06
    assert watching.feed(*days(DAILY, 41, 1, fall=0.2)).states == ["firing"]


def test_what_fires_does_not_depend_on_the_batching():
    events = joined([*days(DAILY, 0, 12), *days(DAILY, 12, 3, fall=0.3), *days(DAILY, 15, 3)])
    whole, cut = Watching().feed(events), Watching()
    cut.feed(*(events[start : start + 97] for start in range(0, len(events), 97)))
    assert whole.states == cut.states == ["firing", "resolved"]
    assert [e["seen"] for e in whole.events] == approx([e["seen"] for e in cut.events], abs=64)


def test_a_fault_at_the_end_of_a_backlog_that_comes_out_of_order_fires_at_the_next_reading():
    traffic = Traffic(4000, 0, auc=0.9)
    backlog = joined(days(traffic, 0, 24) + days(traffic, 24, 1, fall=0.3))
    partitions = np.arange(len(backlog)) % 4
    watching = Watching().feed(backlog[partitions.argsort(kind="stable")])
    assert (watching.status["state"], watching.states) == ("degraded", ["firing"])


def test_independent_events_without_times():
    steady = [firings(stream((BASE, 100_000), seed=seed), 2) for seed in range(8)]
    assert steady == [[]] * 8
    falls = [stream((BASE, 20_000), (BASE.but(auc_now=0.92), 8000), seed=s) for s in range(15)]
    assert 1000 < np.median([min(firings(f, 2), default=np.inf) - 20_000 for f in falls]) < 3200


@pytest.mark.parametrize(
    ("before", "change", "fires"),
    [
        (Model(share=0.2), {"share": 0.5}, False),
        (Model(share=0.2), {"auc_now": 0.99}, False),
        (Model(share=0.2, answers=False), {"shift": -0.5}, False),
        (Model(share=0.2, weighted=True), {}, False),
        (Model(share=0.2, grain=2), {}, False),
        (Model(share=0.2), {"shift": -1}, True),
        (Model(share=0.2, answers=False), {"others_rise": 0.6}, True),
        (Model(share=0.2, weighted=True), {"auc_now": 0.85}, True),
        (Model(share=0.1, classes=10), {"auc_now": 0.8}, True),
        (Model(share=0.01, classes=100), {"auc_now": 0.5}, True),
    ],
)
def test_changes_that_matter_and_that_do_not(before, change, fires):
    events = stream((before, 40_000), (before.but(**change), 30_000))
    assert [seen > 40_000 for seen in firings(events, before.classes)] == [True] * fires


def test_a_reference_of_time_gives_the_level_and_nothing_fires_within_it():
    worse = [*days(DAILY, 0, 5), *days(DAILY, 5, 2, fall=0.3), *days(DAILY, 7, 23)]
    watching = Watching(reference="20d").feed(*worse[:19])
    assert (watching.status["state"], watching.events) == ("learning", [])
    first = joined(worse)
    first = first[first.time < first.time[0] + 20 * DAY]
    level = watching.feed(*worse[19:]).status["checks"][0]["reference"]
    assert level == approx(roc_auc_score(first.label, first.scores), abs=0.01)


@pytest.mark.parametrize("score_type", ["probability", "raw"])
def test_a_coarse_history_has_the_usual_level_of_an_exact_one(score_type):
    events = joined(days(Traffic(2000, 20, auc=0.88), 0, 20))
    watching = Watching(score_type=score_type).feed(events)
    [series] = watching.live.engine.series.values()
    for _ in range(7):
        series.history.coarsen()
    series.watch.resume(series.watch.state)
    expected = roc_auc_score(events.label, events.scores)
    assert watching.status["checks"][0]["reference"] == approx(expected, abs=0.005)
