"""The kept mistakes, against sorting all of a window's events."""

import csv
import json

import numpy as np
import pytest

from monitor import InputError, Monitor, replay_snapshots
from monitor.engine.mistakes_query import mistakes_of
from tests.support.processes import eventually
from tests.support.restarts import Restarts


def stream(random, count, classes=2, start=0):
    events = []
    for number in range(start, start + count):
        event = {"id": f"r{number}", "label": int(random.integers(classes))}
        event["page"] = f"p{number % 3}"
        if classes == 2:
            event["score"] = float(random.random())
        else:
            event["scores"] = random.dirichlet([1] * classes).tolist()
        events.append(event)
    return events


def expected(events, most):
    def chances(event):
        return event.get("scores") or [1 - event["score"], event["score"]]

    wrong = [each for each in events if np.argmax(chances(each)) != each["label"]]
    return [each["id"] for each in sorted(wrong, key=lambda e: -max(chances(e)))[:most]]


def ids(store, window):
    live = store.durable.live
    return [each["id"] for each in mistakes_of(live.views(), live.settings, window=window)]


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("seed", range(2))
def test_each_window_has_its_own_whatever_the_batches_the_disorder_and_the_crashes(
    tmp_path, seed, classes
):
    random, store, sent = np.random.default_rng(seed), Restarts(tmp_path), []
    settings = {"windows": [50, 2000, "10m"], "keep_mistakes": 5, "segments": ["page"]}
    store.start(**settings)
    for _ in range(25):
        store.clock.seconds += 60
        events = stream(random, random.choice([1, 30, 900]), classes, len(sent))
        for event in events:
            event["time"] = store.clock.seconds - 1 - int(random.integers(300))
        store.send(*events)
        sent += events
        if random.random() < 0.3:
            store.durable.checkpoint()
        if random.random() < 0.3:
            store.start(**settings)
        recent = [each for each in sent if each["time"] >= store.clock.seconds - 600]
        for window, held in (("50", sent[-50:]), ("2000", sent[-2000:]), ("10m", recent)):
            assert ids(store, window) == expected(held, 5)
    store.durable.checkpoint()
    [series] = [each for key, each in store.durable.live.engine.series.items() if not key.segment]
    assert sum(map(len, series.mistakes.parts)) <= 30 * 5
    store.crash()


def falling(count):
    scores = np.linspace(0.99, 0.6, count)
    return {
        "id": list(map(str, range(count))),
        "label": np.arange(count) % 50 == 0,
        "score": scores,
    }


def test_a_confidence_that_keeps_falling_leaves_every_window_whole():
    monitor, columns = Monitor(windows=[50, 3000, 9000], keep_mistakes=5), falling(20_000)
    for start in range(0, 20_000, 100):
        monitor.update_many(**{name: own[start : start + 100] for name, own in columns.items()})
    for window in (50, 3000, 9000):
        found = [int(each["id"]) for each in monitor.mistakes(window=window)]
        assert found == [20_000 - window + n for n in range(1, 6)]
    [series] = monitor._live.engine.series.values()
    assert sum(map(len, series.mistakes.parts)) < 2 * (9000 + 30 * 5)


def test_past_the_memory_limit_they_are_thinned_but_for_the_most_confident():
    monitor = Monitor(windows=["all"], keep_mistakes=5, memory_limit="8MiB")
    columns = falling(600_000)
    for start in range(0, 600_000, 20_000):
        monitor.update_many(**{name: own[start : start + 20_000] for name, own in columns.items()})
    assert [each["id"] for each in monitor.mistakes()] == list("12345")
    [series] = monitor._live.engine.series.values()
    assert series.mistakes.nbytes < 8 * 2**20


def test_a_mistake_says_what_is_needed_to_find_it():
    monitor = Monitor(segments=["page"], positive="fraud", clock=lambda: 1_800_000_000)
    monitor.update(id="a", label="legit", score=0.9, segment={"page": "home"}, time=1_799_999_000)
    monitor.update(label="fraud", score=0.3)
    monitor.update(id="weightless", label="fraud", score=0.0, weight=0)
    first, second = monitor.mistakes()
    assert first == {
        "model": "default",
        "window": "1000",
        "id": "a",
        "time": "2027-01-15T07:43:20Z",
        "label": "legit",
        "prediction": "fraud",
        "score": 0.9,
        "segments": {"page": "home"},
    }
    assert (second["id"], second["score"], second["segments"]) == (None, 0.3, {"page": None})


def test_they_follow_late_and_corrected_labels():
    monitor = Monitor(windows=[3, "1h"])
    monitor.update_many(id=list("abcd"), score=[0.99, 0.9, 0.8, 0.3])
    monitor.update_many(id=list("abcd"), label=[1, 1, 0, 0])
    assert [each["id"] for each in monitor.mistakes()] == ["c"]
    monitor.update_many(id=list("abc"), label=[0, 0, 1])
    assert [each["id"] for each in monitor.mistakes(window=3)] == ["b"]
    assert [each["id"] for each in monitor.mistakes(window="1h")] == ["a", "b"]


def test_top_k_scores_give_the_predicted_classs_and_no_scores_the_newest():
    monitor, names = Monitor(), [f"c{n}" for n in range(100)]
    for n, name in enumerate(names):
        scores = {names[n - 1]: 0.5 + n / 1000, name: 0.2}
        monitor.update(id=n, label=name, scores=scores, model="top")
        monitor.update(id=n, label=n % 3, prediction=(n + 1) % 3, model="hard")
    top, hard = (monitor.mistakes(model)[0] for model in ("top", "hard"))
    assert (top["id"], top["prediction"], top["score"]) == ("99", "c98", 0.599)
    assert (hard["id"], hard["score"]) == ("99", None)


def test_an_unusable_id_costs_a_whole_event_only_its_id():
    monitor = Monitor()
    assert monitor.update_many(id=["x" * 300, 2.0**60, "ok"], label=[0] * 3, score=[0.9] * 3) == 3
    assert [each["id"] for each in monitor.mistakes()] == ["ok", None, None]


def test_with_none_kept_no_id_reaches_the_disk(tmp_path):
    (store := Restarts(tmp_path)).start(keep_mistakes=0)
    store.send(*({"id": "secret-id", "label": n % 2, "score": 0.9} for n in range(200)))
    store.send({"id": "secret-id", "label": 0, "score": 0.99})
    with pytest.raises(InputError, match="keep_mistakes"):
        ids(store, "1000")
    store.durable.checkpoint()
    [(records,)] = store.durable._database.connection.execute(
        "SELECT group_concat(hex(record)) FROM (SELECT record FROM state UNION ALL "
        "SELECT record FROM blocks)"
    )
    assert b"secret-id".hex().upper() not in records
    store.crash()


def test_a_replay_writes_those_of_its_last_windows(evalmon, tmp_path):
    events = stream(np.random.default_rng(0), 3000)
    events[-1] |= {"id": "=cmd()", "label": 0, "score": 1.0}
    log, labels, out = (tmp_path / name for name in ("log.jsonl", "labels.jsonl", "out.csv"))
    for file, left_out in ((log, {"label"}), (labels, {"score", "page"})):
        rows = ({k: v for k, v in each.items() if k not in left_out} for each in events)
        file.write_text("\n".join(map(json.dumps, rows)))
    evalmon("replay", log, "--labels", labels, "--window", 500, "--mistakes", out)
    with out.open() as file:
        written = [row["id"] for row in csv.DictReader(file)]
    assert written == ["'=cmd()", *expected(events[-500:], 100)[1:]]
    [snapshot] = replay_snapshots(events, keep_mistakes=7)
    assert [each["id"] for each in snapshot["mistakes"]] == expected(events, 7)


def test_triage_after_an_alert_and_then_the_models_end(sidecar, evalmon):
    random, running = np.random.default_rng(0), sidecar("--window", 1000, "--segment", "page")
    good, bad = stream(random, 3000), stream(random, 1000, start=3000)
    for event in good:
        event["label"] = int(random.random() < event["score"])
    for event in bad:
        event["label"] = int(event["score"] < 0.5)
    running.post(good)
    running.post(bad)
    assert running.value("evalmon_degraded") == 1

    worst = expected(bad, 100)
    table = evalmon("mistakes", running.url).out.splitlines()
    assert [line.split()[2] for line in table] == ["id", *worst[:20]]
    lines = evalmon("mistakes", running.url, "--format", "json").out.splitlines()
    assert [json.loads(line)["id"] for line in lines] == worst
    assert worst[0].encode() not in running.get("/metrics").body
    for query, status in (("modle=x", 400), ("limit=-1", 400), ("model=x", 404), ("window=7", 404)):
        assert running.get(f"/v1/mistakes?{query}").status == status
    [entry] = eventually(lambda: running.get("/v1/snapshots").json())
    snapshot = running.get(f"/v1/snapshots/{entry['path']}/snapshot.json").json()
    assert [each["id"] for each in snapshot["mistakes"]] == worst

    assert "is forgotten" in evalmon("forget", "default", running.url).out
    assert running.value("evalmon_degraded") is None
    assert running.get("/v1/mistakes").json() == []


@pytest.mark.parametrize("flag", ["--mistakes", "--alerts"])
def test_a_replay_never_writes_over_its_log(evalmon, log_file, flag):
    before = (log := log_file(stream(np.random.default_rng(0), 30))).read_bytes()
    assert "would overwrite" in evalmon("replay", log.parent, flag, log).err
    assert log.read_bytes() == before
