"""No event poisons a live model: not by its place, its batch, or a restart."""

import numpy as np
import pytest
from sklearn import metrics

from monitor import Monitor
from monitor.engine.view import View
from monitor.store.database import StoreUnavailable
from tests.support.restarts import Restarts
from tests.support.streams import Clock, flat, live_engine, send, table_of_events

PETS = ["cat", "dog", "fox"]
TRIAL = {"label": 1, "score": 0.83}
SETTINGS = {"windows": ["all"], "metrics": ["roc_auc", "f1", "mcc", "accuracy"]}


@pytest.fixture
def store(tmp_path):
    (restarts := Restarts(tmp_path / "data")).start(**SETTINGS)
    yield restarts
    restarts.crash()


def good_stream(form, length, seed=0):
    random = np.random.default_rng(seed)
    names = PETS if form in ("by class", "columns", "classes", "bare") else [0, 1]
    events = []
    for _ in range(length):
        label = random.integers(len(names))
        logits = random.normal(size=len(names)) + 1.5 * (np.arange(len(names)) == label)
        scores = (np.exp(logits) / np.exp(logits).sum()).tolist()
        by_class = dict(zip(map(str, names), scores, strict=True))
        features = random.dirichlet([1] * 3).tolist()
        output = {
            "binary": {"score": scores[1]},
            "features": {"score": scores[1]}
            | dict(zip(["a_score", "b_score", "c_score"], features, strict=True)),
            "fractions": {"prediction": round(scores[1], 1)},
            "list": {"scores": scores},
            "two by class": {"scores": by_class},
            "by class": {"scores": by_class},
            "columns": {f"prob_{name}": score for name, score in by_class.items()},
            "bare": by_class,
            "classes": {"prediction": names[int(logits.argmax())]},
            "two classes": {"prediction": names[int(logits.argmax())]},
        }
        events.append({"label": names[label]} | output[form])
    return events


FORMS = [
    "binary",
    "features",
    "fractions",
    "list",
    "two by class",
    "by class",
    "columns",
    "bare",
    "classes",
    "two classes",
]
WIDE = {"label": "n1", "scores": {f"n{n}": 1 / 1200 for n in range(1200)}}
TWO_SETS = {"label": "x", "prob_x": 0.4, "prob_y": 0.6, "score_x": 0.3, "score_y": 0.7}
NEVER_VALID = [
    WIDE,
    {"label": [1], "score": 0.5},
    {"label": 1, "score": 7},
    {"what": 1},
    {"model": "other", "label": "a", "prediction": "b"},
]


def odd_events(form):
    like = good_stream(form, 1, seed=99)[0]
    if like["label"] in PETS:
        shapes = [{"label": 0, "scores": [0.2, 0.3, 0.4, 0.1]}, TRIAL]
        return [
            *NEVER_VALID,
            *shapes,
            *[TWO_SETS, {"label": "x", "scores": {"x": 0.5, "y": 0.5}}] * (form != "classes"),
        ]
    labels = [like | {"label": label} for label in (-1, 2, "?", "yes")]
    return [*NEVER_VALID, *labels, TWO_SETS, {"label": "cat", "scores": {"cat": 0.5, "dog": 0.5}}]


def result_of(live):
    return flat([each for each in live.read().results if each["model"] == "default"])


def expected(events):
    send(live := live_engine(**SETTINGS), *events)
    assert live.read().results[0]["events"] == len(events)
    return pytest.approx(result_of(live))


def apart(events):
    predictions = [
        {k: v for k, v in e.items() if k != "label"} | {"id": n} for n, e in enumerate(events)
    ]
    return predictions, [{"id": n, "label": each["label"]} for n, each in enumerate(events)]


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("form", FORMS)
def test_odd_events_at_any_place_in_any_batches_with_restarts(store, form, seed):
    random, odd = np.random.default_rng([seed, FORMS.index(form)]), odd_events(form)
    events = list(good := good_stream(form, 320, seed))
    if seed % 2:
        events = [row for pair in zip(*apart(good), strict=True) for row in pair]
    for place in (0, random.integers(5), random.integers(len(events)), len(events)):
        events.insert(place, odd[random.integers(len(odd))])
    while events:
        size = random.choice([1, 1, 1, 2, 7, 40, 250], p=[0.25, 0.25, 0.2, 0.15, 0.1, 0.04, 0.01])
        store.send(*events[:size])
        del events[:size]
        if random.random() < 0.1:
            if random.random() < 0.5:
                store.durable.checkpoint()
            store.start(**SETTINGS)
        if random.random() < 0.1:
            assert not store.durable.live.read().failures
    assert result_of(store.durable.live) == expected(good)


@pytest.mark.parametrize("form", FORMS)
def test_each_odd_event_gives_way_to_one_request(form):
    good = good_stream(form, 100)
    for odd in odd_events(form):
        for requests in ([[odd], good], [[odd, *good]]):
            live = live_engine(**SETTINGS)
            accepted = [send(live, *request).accepted for request in requests]
            assert accepted[-1] >= 100 and result_of(live) == expected(good), odd


@pytest.mark.parametrize("form", FORMS)
def test_a_few_events_give_the_same_singly_as_at_once(form):
    for length in (1, 2, 3, 6, 15):
        singly, at_once = live_engine(**SETTINGS), live_engine(**SETTINGS)
        send(at_once, *(events := good_stream(form, length, seed=length)))
        for event in events:
            send(singly, event)
        assert result_of(singly) == pytest.approx(result_of(at_once))


def test_a_revoked_event_is_counted_as_rejected():
    send(live := live_engine(), TRIAL)
    send(live, *good_stream("by class", 50))
    assert live.counters.rejected == {"unknown_class": 1}


@pytest.mark.parametrize(("size", "lost"), [(1, 1), (300, 0)])
def test_a_stray_first_label_gives_way_and_predictions_go_on_waiting(store, size, lost):
    predictions, labels = apart(good_stream("binary", 300))
    store.send(*predictions, {"id": "odd", "score": 0.4})
    store.send({"id": "odd", "label": -1})
    store.start(**SETTINGS)
    for start in range(0, 300, size):
        store.send(*labels[start : start + size])
    [result] = store.results()
    assert (result["classes"], result["events"]) == (["0", "1"], 301 - lost)


def test_a_settled_model_gains_a_class_that_many_events_score():
    live, events = live_engine(**SETTINGS), good_stream("columns", 500)
    send(live, *events[:300])
    assert send(live, *(e | {"prob_owl": 0, "label": "owl"} for e in events[300:])).accepted == 200
    assert live.read().results[0]["classes"] == [*PETS, "owl"]


@pytest.mark.parametrize(
    ("form", "other"),
    [
        ("list", {"label": 1, "scores": [0.1] * 10}),
        ("two by class", TWO_SETS | {"scores": {"x": 1}}),
    ],
)
def test_a_settled_model_rejects_another_models_scores_however_many(form, other):
    send(live := live_engine(**SETTINGS), *(good := good_stream(form, 300)))
    assert send(live, *[other] * 20).accepted == 0
    assert result_of(live) == expected(good)


@pytest.mark.parametrize("order", [1, -1])
def test_a_stray_0_and_1_do_not_make_a_model_binary(order):
    live, strays = live_engine(**SETTINGS), [{"label": 1, "prediction": 0}]
    for events in (strays, good_stream("classes", 300))[::order]:
        send(live, *events)
    assert live.read().results[0]["positive"] is None


@pytest.mark.parametrize("size", [1, 40])
@pytest.mark.parametrize("come_apart", [False, True])
def test_a_missing_answer_is_wrong_and_a_label_that_came_apart_is_none(size, come_apart):
    events = [
        each | {"id": n} | ({} if n % 4 else {"prediction": None})
        for n, each in enumerate(good_stream("classes", 60))
    ]
    right = sum(each["label"] == each["prediction"] for each in events)
    rows = (
        [row for pair in zip(*apart(events), strict=True) for row in pair] if come_apart else events
    )
    live = live_engine(**SETTINGS, missing_prediction="wrong")
    for start in range(0, len(rows), size):
        send(live, *rows[start : start + size])
    [result] = live.read().results
    assert (result["events"], result["metrics"]["accuracy"]) == (60, pytest.approx(right / 60))


def test_so_too_in_python():
    monitor = Monitor(**SETTINGS, missing_prediction="wrong")
    monitor.update(prediction="cat", id=1)
    monitor.update(id=2)
    monitor.update(label="cat", id=1)
    monitor.update(label="dog")
    monitor.update_many([{"id": 2, "label": "dog"}, {"id": 3, "label": "dog", "prediction": None}])
    [result] = monitor.results()
    assert (result["events"], result["metrics"]["accuracy"]) == (4, 0.25)


def test_single_events_show_a_truth_in_other_words():
    live = live_engine(**SETTINGS)
    for each in good_stream("binary", 100):
        answer, churn = int(each["score"] > 0.5), ["No", "Yes"][each["label"]]
        send(live, each | {"label": answer, "Churn": churn})
    assert "--field label=Churn" in live.read().results[0]["withheld"]


def test_labels_in_other_codes_are_each_rejected_once():
    events = [{"label": ["no", "yes"][n % 2], "pred": n % 2, "score": n % 2} for n in range(30)]
    live = live_engine(**SETTINGS)
    for pair in zip(*apart(events), strict=True):
        for row in pair:
            send(live, row)
    assert live.counters.rejected.total() == 30
    assert "--map-labels" in live.counters.withheld("default")


def test_a_failed_commit_leaves_no_evidence(store):
    store.send(TRIAL)
    good = good_stream("by class", 30)
    with pytest.raises(StoreUnavailable), store.durable.transaction() as transaction:
        transaction.ingest(table_of_events(good, store.durable.live.settings))
        raise StoreUnavailable("the disk is full")
    assert store.results()[0]["classes"] == ["0", "1"]
    store.send(*good)
    assert result_of(store.durable.live) == expected(good)


@pytest.mark.parametrize("before", [5, 300])
def test_the_reading_of_predictions_and_dates_outlives_a_restart(store, before):
    events = [each | {"time": "13/01/2020"} for each in good_stream("fractions", before)]
    store.send(*events)
    store.start(**SETTINGS)
    assert store.send(last := {"label": 0, "prediction": 0.0, "time": "02/01/2020"}).accepted == 1
    assert result_of(store.durable.live) == expected([*events, last])


@pytest.mark.parametrize(
    "fault", [{"time": "soon"}, {"label": 5}, {"score": None}, {"sample_weight": -1}]
)
def test_results_are_withheld_while_many_events_are_rejected(store, fault):
    good = [each | {"model": "a"} for each in good_stream("binary", 1000)]
    store.send(*good[:300])
    store.send(*(each | fault for each in good[:100]), *(each | {"model": "b"} for each in good))
    store.start(**SETTINGS)
    of_a, of_b = store.results()
    assert "% of recent events are rejected: " in of_a["withheld"] and "withheld" not in of_b
    store.send(*good)
    assert "withheld" not in store.results()[0]


def test_refused_labels_withhold_results_however_few_predictions_have_one(store):
    predictions, labels = apart(good_stream("binary", 2000))
    store.send(*predictions, *labels[:60])
    store.send(*(each | {"label": "fraud"} for each in labels[60:90]))
    assert "of recent labels are rejected" in store.results()[0]["withheld"]


def test_a_doubt_withholds_results_until_a_setting_settles_it(store):
    events = [
        e | {"prediction": int(e["score"] > 0.5), "score": max(e["score"], 1 - e["score"])}
        for e in good_stream("binary", 300)
    ]
    store.send(*events)
    assert "--score-of predicted" in store.results()[0]["withheld"]
    store.durable.checkpoint()
    store.start(**SETTINGS, score_of="positive")
    assert "withheld" not in store.results()[0] and store.results()[0]["events"] == 300


def test_events_that_were_misread_go_when_the_cure_is_set(store):
    events = [e | {"label": PETS.index(e["label"])} for e in good_stream("by class", 300)]
    store.send(*events)
    assert "--map-labels=0=cat,1=dog,2=fox" in store.results()[0]["withheld"]
    store.start(**SETTINGS, map_labels="0=cat,1=dog,2=fox")
    store.send(*events)
    assert result_of(store.durable.live) == expected(good_stream("by class", 300))


def test_new_settings_keep_the_events_of_a_sound_model(store):
    store.send(*(events := good_stream("binary", 300)))
    store.start(**SETTINGS, fields={"score": "p"})
    store.send(*({"label": each["label"], "p": each["score"]} for each in events))
    truth, scores = ([each[role] for each in events] for role in ("label", "score"))
    [result] = store.results()
    assert result["events"] == 600
    assert result["metrics"]["roc_auc"] == pytest.approx(metrics.roc_auc_score(truth, scores))


def test_a_model_of_one_class_can_be_read(store):
    store.start()
    store.send({"model": "pets", "label": "cat", "scores": {"cat": 0.9}})
    store.send({"model": "pets", "label": "cat", "prediction": "cat"})
    assert store.results()[0]["metrics"]["accuracy"] == 1
    store.start(memory_limit="1MiB")
    store.send(
        *[
            {"model": "pets", "label": "cat", "scores": {"cat": 0.9}},
            {"model": "pets", "label": "cat", "prediction": "cat"},
        ]
        * 30_000
    )
    store.durable.checkpoint()
    store.start()
    assert store.results()[1]["events"] == 60_002 and not store.durable.live.read().failures


def test_a_window_that_fails_costs_only_itself(monkeypatch):
    def stats(view, sound=View.stats):
        if not view.withheld and ("c", "x") in view.series.segment:
            raise ArithmeticError
        return sound(view)

    monkeypatch.setattr(View, "stats", stats)
    live = live_engine(windows=[10], segments=["c"])
    send(live, TRIAL | {"c": "x"}, TRIAL | {"c": "y"})
    current = live.read()
    assert ["withheld" in each for each in current.results] == [False, True, False]
    assert current.failures == {"default": 1}


def test_the_schema_is_shown_with_settings_that_give_the_same():
    send(live := live_engine(**SETTINGS), *(events := good_stream("columns", 300)))
    schema = live.schemas()["default"]
    assert (schema["settled"], schema["scores"], schema["classes"]) == (True, "by class", PETS)
    assert schema["settings"] == {"fields": {"label": "label", "scores": "prob_*"}, "classes": PETS}
    send(pasted := live_engine(**SETTINGS, **schema["settings"]), *events)
    assert result_of(pasted) == result_of(live)


def test_one_models_settings_leave_the_others_alone():
    events = [*good_stream("columns", 30), TRIAL | {"model": "other"}]
    send(live := live_engine(**SETTINGS), *events)
    pasted = live_engine(**SETTINGS, **live.schemas()["default"]["settings"])
    assert send(pasted, *events).accepted == len(events)


def test_a_trials_fields_go_with_it():
    send(live := live_engine(), TRIAL)
    send(live, *good_stream("by class", 50))
    assert live.schemas()["default"]["fields"] == {"label": "label", "scores": "scores"}


def test_a_class_that_no_window_or_score_holds_leaves_the_results():
    live, events = live_engine(windows=[20, 100]), good_stream("by class", 400)
    send(live, *events[:250], events[0] | {"label": "owl"})
    assert live.read().results[0]["classes"] == [*PETS, "owl"]
    send(live, *(each for each in events[250:] * 2 if each["label"] != "fox"))
    for result in live.read().results:
        assert result["classes"] == list(result["per_class"]) == PETS
        assert np.shape(result["confusion"]) == (3, 3)


def test_many_events_without_an_answer_withhold_the_rest():
    events = [{"id": n, "label": "ab"[n % 2], "prediction": "ab"[n % 7 % 2]} for n in range(900)]
    events[::3] = [{"id": each["id"], "label": each["label"]} for each in events[::3]]
    send(live := live_engine(Clock()), *events)
    assert "--missing-prediction wrong" in live.read().results[0]["withheld"]
    send(live, {"id": 0, "prediction": "a"})  # so the labels had only come first
    assert "withheld" not in live.read().results[0]


@pytest.mark.parametrize(("every", "classes"), [(12, "abc"), (500, "ab")])
def test_a_third_label_that_is_never_predicted_is_a_class_if_it_is_common(every, classes):
    live = live_engine(Clock())
    for start in range(0, 12_000, 100):
        labels = ["ab"[n % 2] if n % every or n < 2000 else "c" for n in range(start, start + 100)]
        send(live, *({"label": own, "prediction": "ab"[n % 7 % 2]} for n, own in enumerate(labels)))
    assert live.read().results[0]["classes"] == list(classes)
