import sqlite3
import stat
from contextlib import closing

import numpy as np
import pytest
from pytest import approx

from monitor import InputError
from monitor.engine.durable import DurableEngine
from monitor.store.database import StoreUnavailable
from tests.engine.join.test_against_a_dictionary import unmatched
from tests.support.restarts import Restarts
from tests.support.streams import flat, live_engine, random_stream, send, table_of_events

EVENT = {"label": 1, "score": 0.9}


def test_a_backup_of_a_running_store_restores(store, tmp_path):
    store.start(windows=["all"])
    store.send(EVENT, {"id": "a", "score": 0.2})
    store.durable.checkpoint()
    store.send(EVENT)
    restored = Restarts(tmp_path / "restored")
    restored.folder.mkdir()
    with closing(sqlite3.connect(store.file)) as reader:
        reader.execute("VACUUM INTO ?", [str(restored.file)])
    restored.start(windows=["all"])
    restored.send({"id": "a", "label": 0})
    assert restored.results()[0]["confusion"] == [[1, 0], [0, 2]]
    restored.crash()


def test_crashes_and_checkpoints_at_any_point_change_nothing(store):
    settings = {"windows": [20, "40s", "all"], "segments": ["shop"], "join": {"max_wait": "30s"}}
    whole = random_stream(1, 300, "scores", weights=True, disorder=3)
    undisturbed, random = live_engine(store.clock, **settings), np.random.default_rng(0)
    store.start(**settings)
    for place, (event, half) in enumerate(zip(whole, unmatched(0, 300), strict=True)):
        store.clock.seconds += 1
        events = [
            event | {"shop": place % 3},
            half | {"shop": place % 2},
            {"label": 1, "score": "x"},
        ]
        send(undisturbed, *events)
        store.send(*events)
        store.durable.maintain()
        if random.random() < 0.1:
            store.durable.checkpoint()
        if random.random() < 0.1:
            store.start(**settings)
    restored, expected = store.start(**settings).live.read(), undisturbed.read()
    assert flat(restored.results) == approx(flat(expected.results))
    restored.counters.last_sign = expected.counters.last_sign  # which each stop moves on
    assert flat(restored.counters.as_dict()) == approx(flat(expected.counters.as_dict()))
    assert flat(restored.alerts) == approx(flat(expected.alerts))


@pytest.mark.parametrize("checkpointed", [False, True])
def test_windows_and_segments_can_change_between_starts(store, checkpointed):
    store.start(windows=["1h"], segments=["shop"])
    for _ in range(50):
        store.clock.seconds += 60
        store.send(EVENT | {"shop": "a"})
    if checkpointed:
        store.durable.checkpoint()
    store.start(windows=[7, "10m", "24h"], segments=["country"])
    assert [(result["window"], result["events"]) for result in store.results()] == [
        ("7", 7),
        ("10m", 10),
        ("24h", 50),
    ]


def test_summaries_are_stored_in_place_of_their_events(store):
    settings = {"windows": ["all"], "memory_limit": "400KiB"}
    store.start(**settings)
    random = np.random.default_rng(0)
    for _ in range(40):
        store.send(*[{"label": int(s > random.random()), "score": s} for s in random.random(2500)])
    before = store.results()
    store.durable.checkpoint()
    assert store.start(**settings).size < 100_000 * 8
    assert flat(store.results()) == approx(flat(before))
    assert before[0]["auc_error_bound"] > 0


def test_disk_use_levels_off(store):
    store.start(windows=[100, "1m"], history={"keep": "5m"}, join={"max_wait": "2m"})
    sizes = []
    for turn in range(150):
        store.clock.seconds += 20
        store.send(*[{"id": f"{turn}-{n}", "score": 0.5} for n in range(200)], *[EVENT] * 200)
        store.durable.maintain()
        sizes.append(store.durable.size)
    assert max(sizes[100:]) <= 1.1 * max(sizes[50:100])
    assert store.durable.live.counters.join.waiting["default"] == 7 * 200


def test_at_the_limit_on_state_the_oldest_halves_expire_and_ingestion_goes_on(store):
    store.start(limits={"state": "1MiB"})
    for turn in range(12):
        store.send(*[{"id": f"{turn}-{n}", "score": 0.5} for n in range(4000)])
        store.durable.maintain()
    join = store.durable.live.counters.join
    assert store.durable.size <= 2**20
    assert 0 < join.evicted.total() == 48_000 - join.waiting["default"]
    store.send({"id": "0-0", "label": 1}, {"id": "11-0", "label": 1})
    assert store.results()[0]["seen"] == 1


def test_events_positions_and_receipts_commit_together_or_not_at_all(store):
    def write(count):
        with store.durable.transaction() as transaction:
            transaction.set_position("log", {"offset": count})
            transaction.remember(f"key-{count}", b"answer")
            events = [EVENT, *({"id": n, "score": 0.5} for n in range(count))]
            transaction.ingest(table_of_events(events, store.durable.live.settings))

    def state():
        with store.durable.transaction() as transaction:
            receipts = transaction.receipt("key-1"), transaction.receipt("key-9000")
        waiting = store.durable.live.counters.join.waiting["default"]
        return store.results()[0]["seen"], waiting, store.durable.position("log"), receipts

    database = store.start()._database.connection
    write(1)
    database.execute("PRAGMA max_page_count = 30")
    with pytest.raises(StoreUnavailable, match="full"):
        write(9000)
    assert state() == (1, 1, {"offset": 1}, (b"answer", None))
    assert "full" in store.durable.failure

    database.execute("PRAGMA max_page_count = 100000")
    write(9000)
    assert store.durable.failure is None
    store.start()
    assert state() == (2, 9000, {"offset": 9000}, (b"answer", b"answer"))


def test_receipts_are_kept_for_a_day(store):
    store.start()
    for key in ("old", "new"):
        with store.durable.transaction() as transaction:
            transaction.remember(key, b"answer")
        store.clock.seconds += 13 * 3600
    store.durable.maintain()
    with store.durable.transaction() as transaction:
        assert (transaction.receipt("old"), transaction.receipt("new")) == (None, b"answer")


def test_only_mapped_fields_are_stored_and_only_the_owner_can_read_them(store):
    store.start()
    store.send(
        {"id": 1, "score": 0.5, "email": "secret-address"}, EVENT | {"email": "secret-address"}
    )
    for file in [store.folder, *store.folder.iterdir()]:
        assert not stat.S_IMODE(file.stat().st_mode) & 0o077
        assert file.is_dir() or b"secret-address" not in file.read_bytes()


def test_a_second_process_is_refused(store):
    store.start()
    with pytest.raises(InputError, match="in use by another evalmon"):
        DurableEngine(live_engine(data_dir=store.folder))


@pytest.mark.parametrize("damage", ["header", "half", "score"])
def test_a_damaged_store_is_left_as_it_is(store, damage):
    store.start()
    store.send(*[{"label": 1, "score": 0.123}] * 5000)
    store.durable.checkpoint()
    store.crash()
    whole = store.file.read_bytes()
    damaged = {
        "header": b"x" * 100 + whole[100:],
        "half": whole[: len(whole) // 2],
        "score": whole.replace(np.float64(0.123).tobytes(), np.float64(0.9).tobytes()),
    }[damage]
    store.file.write_bytes(damaged)
    with pytest.raises(InputError, match=r"is damaged.*move it aside"):
        store.start()
    assert store.file.read_bytes() == damaged


@pytest.mark.parametrize(
    ("change", "message"),
    [("user_version = 99", "has format 99"), ("application_id = 7", "is not evalmon's")],
)
def test_a_store_of_another_format_is_refused(store, change, message):
    store.start()
    store.crash()
    (database := sqlite3.connect(store.file)).execute(f"PRAGMA {change}")
    database.close()
    with pytest.raises(InputError, match=message):
        store.start()


@pytest.mark.parametrize("change", [{"score_type": "logit"}, {"positive": "0"}, {"classes": "a,b"}])
def test_settings_that_would_change_what_stored_scores_mean_are_refused(store, change):
    store.start()
    store.send(EVENT, {"label": 0, "score": 0.1})
    with pytest.raises(InputError, match="holds events of the model 'default'"):
        store.start(**change)
    store.start()
    assert store.results()[0]["seen"] == 2


@pytest.mark.parametrize(
    "change", [{"positive": "spam"}, {"classes": "spam,ham", "positive": "spam"}]
)
def test_classes_that_were_only_assumed_can_be_named_at_a_restart(store, change):
    store.start(windows=[5])
    store.send({"id": 1, "score": 0.1}, {"id": 2, "score": 0.9})
    store.start(windows=[5], **change)
    store.send({"id": 1, "label": "ham"}, {"id": 2, "label": "spam"})
    assert store.results()[0]["metrics"]["accuracy"] == 1


def test_a_model_whose_results_were_withheld_starts_over_with_the_right_score_type(store):
    store.start(windows=[5])
    store.send(EVENT, EVENT | {"score": 3.7}, EVENT | {"model": "sound"})
    store.start(windows=[5], models={"default": {"score_type": "logit"}})
    store.send({"label": 0, "score": -2})
    assert [(r["model"], r["confusion"]) for r in store.results()] == [
        ("default", [[1, 0], [0, 0]]),
        ("sound", [[0, 0], [0, 1]]),
    ]


def test_classes_can_be_declared_later_in_any_order(store):
    store.start(windows=[5])
    store.send({"label": "a", "scores": {"a": 0.9, "b": 0.1}})
    store.start(windows=[5], classes="c,b,a")
    store.send({"label": "c", "scores": [0.8, 0.1, 0.1]})
    assert store.results()[0]["metrics"]["accuracy"] == 1
