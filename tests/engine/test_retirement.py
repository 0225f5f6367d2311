"""A model's end: forgotten when asked, or retired by its silence."""

import sqlite3

import numpy as np
import pytest
from prometheus_client import CollectorRegistry, generate_latest

from monitor.engine.forgetting import NoSuchModel, forget_stored
from monitor.engine.history_query import HistoryQuery
from monitor.errors import InputError
from monitor.outputs.prometheus import ResultsCollector
from tests.support.fleet import Fleet, Pod
from tests.support.restarts import Restarts

HOUR, DAY = 3600, 86_400


@pytest.fixture
def store(tmp_path):
    yield (restarts := Restarts(tmp_path))
    restarts.crash()


def events(model, count=200, lead=1.0):
    random = np.random.default_rng(count)
    label = random.integers(2, size=count)
    scores = 1 / (1 + np.exp(-random.normal(lead * (2 * label - 1))))
    pairs = zip(label.tolist(), scores.tolist(), strict=True)
    return [{"model": model, "label": label, "score": score} for label, score in pairs]


def scrape(store):
    live, registry = store.durable.live, CollectorRegistry()
    registry.register(ResultsCollector(live.read, live.engine.selection))
    return generate_latest(registry).decode()


def seen(store):
    return {each["model"]: each["seen"] for each in store.results() if not each["segment"]}


def wait(store, seconds):
    store.clock.seconds += seconds
    store.durable.maintain()


@pytest.mark.parametrize("is_checkpointed", [True, False])
@pytest.mark.parametrize("how", ["running", "running, then a crash", "stopped"])
def test_a_forgotten_model_leaves_no_trace_and_the_others_stay_whole(store, how, is_checkpointed):
    settings = {"windows": ["30d", 150], "segments": ["page"]}
    store.start(**settings)
    for model in ("old", "kept"):
        store.send(*(each | {"page": "home"} for each in events(model)))
        store.send(*({"model": model, "id": f"{model}-id-{n}", "score": 0.9} for n in (1, 2)))
        store.send({"id": f"{model}-id-1", "label": 1}, {"id": f"{model}-id-1", "label": 1})
    if is_checkpointed:
        store.durable.checkpoint()
    before = [each for each in store.results() if each["model"] == "kept"]
    if how == "stopped":
        store.crash()
        forget_stored(store.folder, "old")
    else:
        store.durable.forget("old")
    if how != "running":
        store.start(**settings)

    assert store.results() == before
    assert '"old"' not in (text := scrape(store))
    assert "evalmon_repeated_halves_total 2.0" in text, "a total never falls"
    with sqlite3.connect(store.file) as database:
        assert ("old",) not in database.execute("SELECT model FROM join_writes").fetchall()
    store.send({"id": "old-id-2", "label": 1}, {"id": "kept-id-2", "label": 1})
    assert store.send({"model": "old", "label": "cat", "prediction": "dog"}).accepted == 1
    store.start(**settings)
    assert seen(store) == {"kept": 202, "old": 1}


@pytest.mark.parametrize("is_running", [True, False])
def test_a_forgotten_models_ids_are_in_none_of_the_stores_bytes(store, is_running):
    def holding():
        return [f.name for f in store.folder.iterdir() if b"customer-" in f.read_bytes()]

    store.start()
    for part in range(3):
        predictions = [
            {"model": "old", "id": f"customer-{part}-{n}", "score": 0.9} for n in range(900)
        ]
        store.durable.checkpoint()
        store.send(*predictions, *events("kept"))
        store.send(
            *(
                {"model": "old", "id": e["id"], "label": n % 2}
                for n, e in enumerate(predictions[::2])
            )
        )
    assert holding()
    if is_running:
        store.durable.forget("old")
    else:
        store.crash()
        forget_stored(store.folder, "old")
    assert not holding()
    store.start()
    assert seen(store) == {"kept": 600}


def test_a_refused_start_names_the_command_that_mends_it(store):
    store.start()
    store.send(*events("fraud"))
    with pytest.raises(InputError, match=f"evalmon forget fraud --data-dir {store.folder}"[:60]):
        store.start(score_type="logit")
    forget_stored(store.folder, "fraud")
    store.start(score_type="logit")
    assert store.send({"model": "fraud", "label": 1, "score": 3.5}).accepted == 1


def test_forgetting_is_refused_where_it_cannot_be_meant(store, tmp_path):
    store.start()
    store.send(*events("fraud"))
    with pytest.raises(NoSuchModel, match="fraud"):
        store.durable.forget("fruad")
    with pytest.raises(InputError, match="in use"):
        forget_stored(store.folder, "fraud")
    store.crash()
    with pytest.raises(NoSuchModel, match="fraud"):
        forget_stored(store.folder, "fruad")
    with pytest.raises(InputError, match="holds no state"):
        forget_stored(tmp_path / "elsewhere", "fraud")
    store.start()
    assert seen(store) == {"fraud": 200}


def test_a_degraded_model_that_goes_silent_stops_alerting_and_keeps_its_past(store):
    store.start(join={"max_wait": "90d"})
    store.send(*events("fraud", 3000), {"model": "fraud", "id": 7, "score": 0.9})
    store.send(*events("fraud", 1000, lead=-1))
    wait(store, 13 * DAY)
    assert 'evalmon_degraded{model="fraud"} 1' in scrape(store)
    wait(store, 2 * DAY)
    assert "fraud" not in scrape(store)

    live = store.start(join={"max_wait": "90d"}).live
    assert "fraud" not in scrape(store)
    query = HistoryQuery.of(live.clock(), model="fraud")
    past = query.results(live.views(retired_too=True), live.engine.selection)
    assert sum(each["events"] for each in past) == 4000
    store.send({"id": 7, "label": 1})
    assert seen(store) == {"fraud": 4001}


def test_a_model_stays_while_its_events_are_rejected_or_a_window_holds_them(store):
    store.start(models={"monthly": {"windows": ["30d"]}})
    store.send(*events("broken"), *events("monthly"))
    for _ in range(4):
        wait(store, 5 * DAY)
        store.send(*[{"model": "broken", "label": 1, "score": "high"}] * 50)
    assert 'evalmon_results_withheld{model="broken"} 1' in scrape(store)
    assert seen(store).keys() == {"broken", "monthly"}


def test_stray_names_give_their_places_up_and_do_not_pile_up(store):
    store.start(limits={"models": 5})
    store.send(*events("quiet"))
    for hour in range(8):
        store.send(*({"model": f"stray-{hour}-{n}", "label": 1, "score": 0.5} for n in range(9)))
        assert store.send(*events("real")).accepted == 0
        wait(store, HOUR + 1)
    assert store.send(*events("real")).accepted == 200
    assert seen(store) == {"quiet": 200, "real": 200}
    assert len(store.durable.live.engine.validator.classes) == 2 + 4 * 5


def test_a_late_label_counts_but_takes_no_place_past_the_limit(store):
    settings = {"limits": {"models": 2}, "join": {"max_wait": "90d"}}
    store.start(**settings)
    store.send(*events("old"), {"model": "old", "id": 7, "score": 0.9})
    wait(store, 15 * DAY)
    store.send(*events("a"), *events("b"))
    store.send({"id": 7, "label": 1})
    assert seen(store).keys() == {"a", "b"}
    store.start(**settings)
    assert seen(store).keys() == {"a", "b"}
    store.durable.forget("b")
    wait(store, HOUR)
    assert seen(store) == {"a": 200, "old": 201}


def test_a_retired_model_is_deleted_with_its_history(store):
    store.start(history={"keep": "30d"})
    store.send(*events("fraud"))
    wait(store, 29 * DAY)
    assert store.durable.live.engine.series
    wait(store, 2 * DAY)
    assert not store.start().live.engine.series


@pytest.mark.parametrize("days", [13.99, 500])
def test_a_long_stop_retires_nothing(store, days):
    store.start()
    store.send(*events("fraud"))
    store.durable.close()
    store.durable, store.clock.seconds = None, store.clock.seconds + days * DAY
    store.start()
    wait(store, DAY)
    store.start()
    assert seen(store) == {"fraud": 200}


def test_a_fleet_leaves_out_what_all_have_retired_and_counts_it_once_when_it_is_back(store):
    live, pod = store.start(windows=["all"]).live, Pod()
    pod.live = live
    pod.restart()
    fleet = Fleet(pod, clock=store.clock, windows=["all"])

    def pooled():
        fleet.update(pod)
        return {each["model"]: each["seen"] for each in fleet.results}

    store.send(*events("a"), *events("b"))
    assert pooled() == {"a": 200, "b": 200}
    wait(store, 15 * DAY)
    store.send(*events("b"))
    assert pooled() == pooled() == {"b": 400}
    store.send(*events("a", 20))
    assert pooled() == {"a": 220, "b": 400}
    for count, total in ((30, 250), (300, 550)):
        store.durable.forget("a")
        store.send(*events("a", count))
        assert pooled() == pooled() == {"a": total, "b": 400}, "no poll saw that it was gone"
    store.durable.forget("a")
    pooled()
    store.send(*events("a", 7))
    assert pooled()["a"] == 557


def test_a_fleet_also_sees_that_a_model_of_an_older_store_was_forgotten(store):
    store.start(windows=["all"])
    store.send(*events("a"))
    store.durable.live.counters.first_epoch.clear()  # which 0.1.0 did not keep
    store.durable.checkpoint()
    (pod := Pod()).live = store.start(windows=["all"]).live
    pod.restart()
    (fleet := Fleet(pod, clock=store.clock, windows=["all"])).update(pod)
    store.durable.forget("a")
    store.send(*events("a", 30))
    fleet.update(pod)
    assert [each["seen"] for each in fleet.results] == [230]
