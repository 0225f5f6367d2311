"""Models of which only one outcome is ever reported."""

import json

import numpy as np
import pytest
from pytest import approx
from sklearn.metrics import precision_score, recall_score, roc_auc_score

from monitor import InputError, Monitor, replay
from monitor.units import SECOND, format_time
from tests.support.streams import START, Clock, live_engine, send

DAY = 86_400
FRAUD = {"default_label": 0, "default_after": "45d"}
FLAGS = "--default-label", 0, "--default-after", "45d"


class Payments:
    """100 days of them. Those that are blocked can bring no chargeback."""

    def __init__(self, count=3000, slowest=44):
        random = np.random.default_rng(0)
        self.time = START + np.sort(random.integers(100 * DAY, size=count))
        self.fraud = random.random(count) < 0.06
        self.score = random.beta(1 + 3 * self.fraud, 3)
        self.blocked = self.score > 0.85
        self.reported = self.time + random.integers(1, slowest * DAY, count)
        actions = np.where(self.blocked, "Block", "allow")
        self.predictions = [
            {"id": f"p{n}", "score": self.score[n], "time": int(self.time[n]), "action": actions[n]}
            for n in range(count)
        ]
        self.labels = [
            {"id": f"p{n}", "label": 1, "time": int(self.reported[n])}
            for n in np.flatnonzero(self.fraud & (self.reported <= self.time[-1]))
        ]

    def assert_true(self, result, end, rows=True):
        rows = rows & (self.time <= end - 45 * DAY)
        truth, score = (
            (self.fraud & (self.reported <= min(end, self.time[-1])))[rows],
            self.score[rows],
        )
        assert result["events"] == rows.sum()
        assert {name: result["metrics"][name] for name in ("roc_auc", "precision", "recall")} == {
            "roc_auc": approx(roc_auc_score(truth, score), abs=1e-9),
            "precision": approx(precision_score(truth, score >= 0.5), abs=1e-9),
            "recall": approx(recall_score(truth, score >= 0.5), abs=1e-9),
        }


@pytest.fixture
def files(log_file):
    def write(payments):
        return log_file(payments.predictions), "--labels", log_file(payments.labels, "y.jsonl")

    return write


@pytest.mark.parametrize("slowest", [44, 70])
def test_a_replay_gives_scikit_learns_values_on_the_mature_rows(slowest, files, evalmon):
    payments = Payments(slowest=slowest)
    _, out, err = evalmon("replay", *files(payments), *FLAGS, "--format", "json")
    payments.assert_true(result := json.loads(out), payments.time[-1])
    assert f"left out {3000 - result['events']:,} immature predictions" in err
    assert "without a" not in err


def test_maturity_is_judged_as_of_a_time(files, evalmon):
    payments, end = Payments(slowest=70), START + 80 * DAY
    as_of = "--as-of", format_time(end * SECOND)
    _, out, _ = evalmon("replay", *files(payments), *FLAGS, *as_of, "--format", "json")
    payments.assert_true(json.loads(out), end)


def test_predictions_whose_outcome_is_never_seen_are_left_out(files, evalmon):
    payments, unless = Payments(), ("--default-unless", "action=block")
    _, out, err = evalmon("replay", *files(payments), *FLAGS, *unless, "--format", "json")
    payments.assert_true(json.loads(out), payments.time[-1], ~payments.blocked)
    assert f"({payments.blocked.mean():.1%}) that --default-unless names" in err
    status, _, err = evalmon("replay", *files(payments), *FLAGS, "--default-unless", "acton=block")
    assert status == 2 and "no field 'acton'" in err


def test_a_log_whose_labels_are_all_in_needs_no_wait(log_file):
    payments = Payments()
    labels, join = log_file(payments.labels, "y.jsonl"), FRAUD | {"default_after": 0}
    results = replay(log_file(payments.predictions), labels=labels, windows=["10d"], join=join)
    assert sum(result["events"] for result in results) == 3000
    assert sum(sum(result["confusion"][1]) for result in results) == len(payments.labels)


def test_serving_agrees_with_a_replay_across_restarts_and_idle_periods(store, log_file):
    payments, join = Payments(slowest=70), FRAUD | {"default_unless": "action=block"}
    settings = {"windows": ["all", 500], "join": join, "segments": ["action"]}
    events = sorted(payments.predictions + payments.labels, key=lambda event: event["time"])
    for start in range(0, len(events), 150):
        store.clock.seconds = events[start : start + 150][-1]["time"]
        store.start(**settings)
        store.send(*events[start : start + 150])
        if start % 450 == 0:
            store.durable.maintain()
    store.clock.seconds += 10 * DAY
    store.start(**settings).maintain()
    as_of = format_time(store.clock())
    replayed = replay(log_file(events), **settings, as_of=as_of, step=10**6)
    by_key = [
        {(r["window"], *r["segment"]): r["confusion"] for r in each}
        for each in (store.results(), replayed)
    ]
    assert by_key[0] == by_key[1]
    payments.assert_true(store.results()[0], store.clock.seconds, ~payments.blocked)
    share = store.durable.live.counters.unobservable_share("default", store.results()[0]["seen"])
    assert share == approx(payments.blocked.mean())


def test_no_window_is_all_positives_where_times_are_whole_days():
    live = live_engine(clock := Clock(), windows=[100], join=FRAUD)
    send(live, *({"id": n, "score": 0.9, "time": START} for n in range(1000)))
    send(live, *({"id": n, "label": 1} for n in range(0, 1000, 10)))
    assert live.read().results == []
    clock.seconds += 45 * DAY
    live.catch_up()
    assert live.read().results[0]["confusion"] == [[0, 90], [0, 10]]


def test_a_report_that_repeats_its_predictions_score_counts_once():
    monitor = Monitor(clock=lambda: now, windows=[10], map_labels="cb=1,1=0", **FRAUD)
    now = START
    monitor.update(id=1, score=0.9)
    monitor.update(id=1, score=0.9, label="cb")
    monitor.update(score=0.8, label="cb")
    monitor.update(score=0.1)
    assert monitor.results() == []
    now += 45 * DAY
    assert monitor.results()[0]["confusion"] == [[1, 0], [0, 2]]


def test_each_model_has_its_own_wait():
    models = {"fraud": FRAUD, "clicks": {"join": FRAUD | {"default_after": "30m"}}}
    live = live_engine(clock := Clock(), windows=["1h"], models=models)
    send(live, *({"model": name, "id": 1, "score": 0.2} for name in ("fraud", "clicks", "other")))
    held = []
    for seconds in (1801, 45 * DAY + 1):
        clock.seconds = START + seconds
        live.catch_up()
        held.append({result["model"]: result["events"] for result in live.read().results})
    assert held == [{"clicks": 1}, {"clicks": 0, "fraud": 1}]


def test_a_replay_of_chargebacks_alone_stops_and_names_the_cure(files, evalmon):
    status, out, err = evalmon("replay", *files(payments := Payments()))
    assert (status, out) == (2, "") and "--default-label 0 --default-after" in err
    assert evalmon("replay", *files(payments), "--join-sampled").status == 0


@pytest.mark.parametrize("rare", [0, 1])
def test_a_fair_sample_of_a_rare_class_is_not_taken_for_one_outcome(rare, log_file):
    random = np.random.default_rng(0)
    is_rare = random.random(3000) < 0.02
    scores = abs(1 - rare - random.beta(1 + 3 * is_rare, 3))
    labels = [{"id": n, "label": int(is_rare[n] == rare)} for n in range(0, 3000, 5)]
    [result] = replay(log_file([{"id": n, "score": s} for n, s in enumerate(scores)] + labels))
    assert result["events"] == 600


def test_a_sidecar_withholds_chargebacks_alone_and_is_right_once_it_is_told(store):
    payments = Payments()
    store.clock.seconds = payments.time[-1]
    store.start(windows=["all"])
    store.send(*payments.predictions)
    store.send(*payments.labels)
    [result] = store.results()
    assert "--default-label 0" in result["withheld"] and not any(result["metrics"].values())
    for _ in range(2):
        store.start(windows=["all"], join=FRAUD).maintain()
        payments.assert_true(store.results()[0], store.clock.seconds)


def test_a_default_that_is_no_class_loses_nothing(store):
    settings = {"windows": [10], "classes": "legit,fraud", "positive": "fraud"}
    store.start(**settings, join=FRAUD)
    store.send({"id": 1, "score": 0.2})
    store.clock.seconds += 45 * DAY
    store.durable.maintain()
    assert "--default-label" in store.durable.live.read().counters.withheld("default")
    store.start(**settings, join=FRAUD | {"default_label": "legit"}).maintain()
    assert store.results()[0]["confusion"] == [[1, 0], [0, 0]]


def test_at_the_limit_on_state_whole_cohorts_go(store):
    store.start(windows=["all"], join=FRAUD, limits={"state": "1MiB"})
    for first in range(0, 40_000, 1000):
        store.clock.seconds += 60
        store.send(*({"id": n, "score": 0.5} for n in range(first, first + 1000)))
        store.send(*({"id": n, "label": 1} for n in range(first, first + 1000, 10)))
        store.durable.maintain()
    store.clock.seconds += 45 * DAY
    store.start(windows=["all"], join=FRAUD).maintain()
    [result] = store.results()
    assert 0 < result["events"] < 40_000
    assert sum(result["confusion"][1]) / result["events"] == approx(0.1, abs=0.001)


def test_cohorts_within_the_delay_are_left_out_so_a_gate_fails(log_file, evalmon):
    payments = Payments()
    labels = [
        {"id": f"p{n}", "label": int(fraud), "time": int(time + (1 if fraud else 59) * DAY)}
        for n, (fraud, time) in enumerate(zip(payments.fraud, payments.time, strict=True))
    ]
    log = log_file(payments.predictions + [e for e in labels if e["time"] <= payments.time[-1]])
    cohorts = "--join-time", "prediction", "--join-delay", "60d", "--window", "10d"
    status, out, err = evalmon(
        "replay", log, *cohorts, "--fail-under", "precision=0.9", "--format", "json"
    )
    events = sum(json.loads(line)["events"] for line in out.splitlines())
    assert (status, events) == (1, (payments.time <= payments.time[-1] - 60 * DAY).sum())
    assert f"left out {3000 - events:,} immature" in err


@pytest.mark.parametrize(
    ("join", "message"),
    [
        ({"default_label": 0}, "needs --default-after"),
        ({"default_after": "1d"}, "need --default-label"),
        (FRAUD | {"max_wait": "1d"}, "at least --default-after"),
        (FRAUD | {"default_after": "200d"}, "too recent .* --as-of"),
        (FRAUD | {"default_label": "legit"}, "--positive|--default-label"),
    ],
)
def test_settings_that_cannot_work_are_refused(join, message, log_file):
    payments = Payments(300)
    with pytest.raises(InputError, match=message):
        replay(log_file(payments.predictions + payments.labels), join=join, classes="0,1")


def test_labels_under_other_ids_do_not_leave_every_prediction_with_the_default(log_file):
    payments = Payments(300)
    labels = [label | {"id": label["id"].upper()} for label in payments.labels]
    with pytest.raises(InputError, match="no label has a prediction's id"):
        replay(log_file(payments.predictions + labels), join=FRAUD)


@pytest.mark.parametrize("after", ["45d", 0])
def test_a_file_of_untimed_labels_corrects_the_logs_own(after, log_file):
    payments = Payments(600)
    log = log_file([row | {"label": 0} for row in payments.predictions])
    labels = log_file([{"id": row["id"], "label": 1} for row in payments.labels], "y.jsonl")
    as_of = format_time((int(payments.time[-1]) + 45 * DAY) * SECOND)
    [result] = replay(log, labels=labels, join=FRAUD | {"default_after": after}, as_of=as_of)
    payments.assert_true(result, payments.time[-1] + 45 * DAY)


def test_a_monitor_reads_the_field_of_a_condition_that_is_no_segment():
    monitor = Monitor(windows=["all"], join=FRAUD | {"default_unless": "action=block"})
    for action in ("block", "allow"):
        monitor.update(score=0.2, time=1e9, segment={"action": action})
    monitor.update_many(score=[0.2] * 3, time=1e9, action=["allow", "block", "allow"])
    assert monitor.results()[0]["events"] == 3


def test_a_time_in_the_far_future_does_not_mature_everything(files, evalmon):
    payments = Payments()
    payments.labels.append({"id": "p1", "label": 1, "time": "2100-01-01"})
    status, _, err = evalmon("replay", *files(payments), *FLAGS)
    assert status == 2
    advised = evalmon("replay", *files(payments), *FLAGS, *err.split()[-2:], "--format", "json")
    payments.assert_true(advised.results[0], payments.time[-1])


def test_a_model_that_no_label_reaches_is_withheld_until_one_does():
    payments = Payments()
    live = live_engine(Clock(payments.time[-1]), windows=["all"], join=FRAUD)
    send(live, *(row | {"model": "fraud"} for row in payments.predictions))
    send(live, *(row | {"model": "Fraud"} for row in payments.labels))
    assert "labels for the model 'Fraud'" in live.read().results[0]["withheld"]
    send(live, *payments.labels)
    payments.assert_true(live.read().results[0], payments.time[-1])


def test_a_default_that_is_the_reported_class_is_refused(files, evalmon):
    line = "--default-label", 1, "--default-after", "45d"
    status, _, err = evalmon("replay", *files(Payments()), *line)
    assert status == 2 and "so is the default one" in err


def test_labels_that_alone_name_their_model(files, evalmon):
    payments = Payments()
    payments.labels = [row | {"model": "fraud"} for row in payments.labels]
    status, _, err = evalmon("replay", *files(payments), *FLAGS)
    assert status == 2
    advised = evalmon("replay", *files(payments), *FLAGS, *err.split()[-2:], "--format", "json")
    payments.assert_true(advised.results[0], payments.time[-1])


@pytest.mark.parametrize("ids", [np.float32([2e7, 17]), np.float64([2**60, 17]), [2.0**60, 17]])
def test_an_id_that_has_lost_digits_is_rejected(ids):
    monitor = Monitor()
    assert monitor.update_many(id=ids, label=[1, 1]) == 1
    assert monitor.rejected == {"bad_id": 1}


CLICKS = {"windows": ["1h", "all"], "join": {"default_label": 0, "default_after": "30m"}}


class Clicks:
    """100 impressions a minute. Clicks take up to five, and stop after `labelled` minutes."""

    def __init__(self, minutes, labelled):
        random, count = np.random.default_rng(0), 100 * minutes
        time, clicked = START + np.arange(count) * 0.6, random.random(count) < 0.3
        score, at = random.beta(1 + 3 * clicked, 3 - clicked), time + random.uniform(1, 300, count)
        self.clicked = clicked
        self.events = [{"id": n, "score": score[n], "time": time[n]} for n in range(count)]
        labels = [{"id": int(n), "label": 1, "time": at[n]} for n in np.flatnonzero(clicked)]
        self.events += [each for each in labels if each["time"] < START + 60 * labelled]
        self.held_up = [each for each in labels if each["time"] >= START + 60 * labelled]

    def during(self, start, stop):
        return [each for each in self.events if start <= each["time"] < stop]


def test_when_labels_stop_no_click_is_taken_for_none_and_their_return_mends_it(store):
    clicks = Clicks(minutes=240, labelled=120)
    for minute in range(240):
        store.clock.seconds = START + 60 * (minute + 1)
        if minute in (0, 200):
            store.start(**CLICKS)
        store.send(*clicks.during(store.clock.seconds - 60, store.clock.seconds))
        store.durable.maintain()
    now = store.durable.live.read()
    assert now.counters.last_label["default"] == (START + 120 * 60) * SECOND
    _, every = now.results
    assert sum(every["confusion"][1]) == clicks.clicked[: every["events"]].sum() > 3000

    store.send(*clicks.held_up)
    store.durable.maintain()
    _, every = store.results()
    assert every["events"] == approx(100 * 210, abs=1)
    assert sum(every["confusion"][1]) == clicks.clicked[: every["events"]].sum()


def test_predictions_mature_if_they_stopped_with_their_labels():
    clicks, live = Clicks(minutes=60, labelled=60), live_engine(clock := Clock(), **CLICKS)
    clock.seconds += 3600
    send(live, *clicks.events)
    clock.seconds += DAY
    live.catch_up()
    assert live.read().results[1]["events"] == 6000


def test_a_replay_whose_labels_end_early_stops_and_names_the_cure(log_file, evalmon):
    clicks = Clicks(minutes=240, labelled=120)
    line = "replay", log_file(clicks.events), "--default-label", 0, "--default-after", "30m"
    status, _, err = evalmon(*line)
    assert status == 2
    [result] = evalmon(*line, *err.split()[-2:], "--format", "json").results
    assert sum(result["confusion"][1]) == clicks.clicked[: result["events"]].sum() > 2000
