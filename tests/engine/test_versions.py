"""A model's versions: their metrics, marks, blame and comparisons, in every interface."""

import csv

import numpy as np
import pytest
from prometheus_client import CollectorRegistry
from sklearn.metrics import roc_auc_score

from monitor import Monitor, compare, replay
from monitor.engine.history_query import HistoryQuery
from monitor.errors import InputError
from tests.support.alerts import BROKEN, HEALTHY, rows
from tests.support.fleet import Fleet, Pod, history_of
from tests.support.streams import START, Clock, live_engine, send

DAY = 86_400


def answers(version, count=300, lead=1.0, start=START - 3000, step=1, seed=0, ids=None):
    """The labels depend on the `seed` alone, so that two versions can share them."""
    label = np.random.default_rng(seed).integers(2, size=count)
    noise = np.random.default_rng([seed, *version.encode()]).normal(size=count)
    scores = 1 / (1 + np.exp(-noise - lead * (2 * label - 1)))
    return [
        {"model": "fraud", "model_version": version, "time": start + step * at}
        | {"id": f"{ids or version}-{at}", "label": int(label[at]), "score": float(scores[at])}
        for at in range(count)
    ]


def auc(events):
    return pytest.approx(
        roc_auc_score(*zip(*((e["label"], e["score"]) for e in events), strict=True))
    )


def aucs(results):
    return {each.get("version"): each["metrics"]["roc_auc"] for each in results}


def apart(events):
    """The predictions, and labels that name no version."""
    labels = [{"id": each["id"], "label": each["label"]} for each in events]
    return [{k: v for k, v in each.items() if k != "label"} for each in events], labels


def marks(steps):
    return [
        (step["end"][:10], *v.values()) for step in steps for v in step.get("versions_began", ())
    ]


V1, V2 = answers("1.1"), answers("1.10", 200, lead=0.3, start=START - 2000, seed=1)
EXPECTED = {None: auc(V1 + V2), "1.1": auc(V1), "1.10": auc(V2)}


@pytest.mark.parametrize("flags", [[], ["--window", 1000], ["--metrics", "roc_auc", "--step", 50]])
def test_a_replay_gives_each_version_its_metrics(evalmon, log_file, flags):
    log = log_file(V1 + V2)
    assert aucs(evalmon("replay", log, "--format", "json", *flags).results) == EXPECTED
    shown = evalmon("replay", log, *flags).out
    assert "Versions of fraud" in shown and "Segments" not in shown


def test_python_prometheus_and_a_fleet_agree():
    monitor = Monitor(windows=["all"], clock=lambda: START)
    for event in V1 + V2:
        monitor.update(
            version=event["model_version"],
            **{k: v for k, v in event.items() if k != "model_version"},
        )
    assert aucs(monitor.results()) == EXPECTED
    monitor.register(registry := CollectorRegistry())
    labels = {"model": "fraud", "version": "1.10"}
    value = registry.get_sample_value
    assert value("evalmon_version_roc_auc", labels | {"window": "all"}) == auc(V2)
    assert value("evalmon_version_began_timestamp_seconds", labels) == START - 2000
    assert {each["segments"]["model_version"] for each in monitor.mistakes()} == {"1.1", "1.10"}

    fleet = Fleet(Pod(V1), Pod(V2[100:]), Pod(V2[:100]))
    assert aucs(fleet.results) == pytest.approx(
        {k: v.expected for k, v in EXPECTED.items()}, abs=1e-4
    )
    began = {"1.1": START - 3000, "1.10": START - 2000}
    assert fleet.values("version_began_timestamp_seconds", "version") == began
    assert not fleet.values("segment_roc_auc", "value")
    fleet.restart()
    fleet.update()
    assert [version for _, version, _ in marks(history_of(fleet))] == list(began)


def test_results_are_as_without_versions_where_there_is_one_or_the_role_is_left_out(log_file):
    assert aucs(replay(log_file(V1))) == aucs(Pod(V1).live.read().results) == {None: auc(V1)}
    assert aucs(replay(log_file(V1 + V2), fields={"version": ""})) == {None: auc(V1 + V2)}
    odd = [each | {"model_version": {"major": 1}} for each in V2]
    assert aucs(replay(log_file(V1 + odd))) == {None: auc(V1 + V2)}


def test_a_version_that_is_asked_for_as_a_segment_stays_one():
    fleet = Fleet(pod := Pod(V1 + V2, segments=["model_version"], limits={"versions": 1}))
    for results in (pod.live.read().results, fleet.results):
        segments = [{}, {"model_version": "1.1"}, {"model_version": "1.10"}]
        assert [each["segment"] for each in results] == segments
        assert not any("version" in each for each in results)
    assert fleet.values("segment_window_events", "value") == {"1.1": 300, "1.10": 200}
    with pytest.raises(InputError, match="Leave out one"):
        Monitor(segments=["model_version"], fields={"version": "release"})


@pytest.mark.parametrize("is_checkpointed", [True, False])
def test_a_late_label_counts_for_its_version_and_marks_outlast_a_crash(store, is_checkpointed):
    settings = {"windows": ["all"], "segments": ["page"]}
    store.start(**settings)
    plain = [{k: v for k, v in e.items() if k != "model_version"} for e in answers("none", 50)]
    predictions, labels = apart(plain + V1)
    for events in (predictions[:50], predictions[50:], V2):
        store.send(*events)
    if is_checkpointed:
        store.durable.checkpoint()
    store.clock.seconds += 2 * DAY
    store.start(**settings)
    store.send(*labels)
    live = store.start(**settings).live
    assert aucs(store.results()) == EXPECTED | {None: auc(plain + V1 + V2)}
    steps = HistoryQuery.of(live.clock()).results(live.views(), live.engine.selection)
    assert [each[:2] for each in marks(steps)] == [("2027-01-01", "1.10"), ("2027-01-03", "1.1")]


def test_only_recent_versions_keep_their_series_and_all_keep_their_marks():
    clock = Clock()
    live = live_engine(clock, windows=[100], limits={"versions": 3}, compare="fraud@v0,fraud@v9")
    for week in range(10):
        clock.seconds = START + 6 * DAY * week + 100
        send(live, *answers(f"v{week}", 90 if week == 2 else 20, start=clock.seconds - 100))
        for late in range(1, week):  # which must not push the newest out
            send(live, *answers(f"v{late}", 1, start=clock.seconds, ids=f"late-{week}-{late}"))
            live.tidy()
    kept = {each.get("version"): each["seen"] for each in live.read().results}
    assert kept == {None: 306, "v0": 20, "v2": 97, "v8": 21, "v9": 20}
    steps = HistoryQuery.of(live.clock()).results(live.views(), live.engine.selection)
    assert [each[1] for each in marks(steps)] == [f"v{week}" for week in range(10)]


def test_the_command_shows_where_versions_began(sidecar, evalmon):
    (running := sidecar()).post(V1 + V2)
    assert (
        "fraud: version 1.10 began at 2026-12-31T23:26:40Z" in evalmon("history", running.url).out
    )
    [row] = csv.DictReader(evalmon("history", running.url, "--format", "csv").out.splitlines())
    assert row["versions_began"] == "1.1 1.10"


def story(*phases):
    """Each phase is a number of events, and the versions that take turns in it, with models."""
    events = []
    for seed, (count, *turns) in enumerate(phases):
        own = [
            rows((model, count), seed=9 * seed + at, model_version=v)
            for at, (v, model) in enumerate(turns)
        ]
        events += [own[at % len(own)][at] for at in range(count)]
    return [each | {"time": START - len(events) + at} for at, each in enumerate(events)]


OLD = 12_000, ("v1", HEALTHY)
STORIES = {
    "a bad release": ("v2", OLD, (3000, ("v2", BROKEN))),
    "a bad canary": ("v2", OLD, (6000, ("v1", HEALTHY), ("v1", HEALTHY), ("v2", BROKEN))),
    "a fault long after a release": (None, OLD, (6000, ("v2", HEALTHY)), (3000, ("v2", BROKEN))),
    "a fault of both": (None, OLD, (3000, *[("v1", BROKEN)] * 9, ("v2", BROKEN))),
}


@pytest.mark.parametrize("name", STORIES)
def test_an_alert_runs_on_across_versions_and_names_one_only_if_it_is_to_blame(name):
    blamed, *phases = STORIES[name]
    pod, fired = Pod(), []
    pod.live.on_alert.append(fired.append)
    events, fleet = story(*phases), Fleet(clock=Clock())
    for start in range(0, len(events), 3000):
        send(pod.live, *events[start : start + 3000])
    fleet.update(pod)
    [status] = pod.live.read().alerts
    assert status["state"] == fleet.alerts["state"] == "degraded"
    for said in (fired[0], status, *[fleet.alerts] * (name != "a bad canary")):
        assert said["cause"].get("model_version") == blamed
        assert ("with version v2" in said["summary"]) == bool(blamed)


def both_ways(log_file, *posts):
    """The comparison of a sidecar, and that of a log."""
    live = live_engine(Clock(), windows=["all"], compare="fraud@v2,fraud@v1")
    for events in posts:
        send(live, *events)
    log = log_file([each for events in posts for each in events])
    return *live.read().comparisons, compare("fraud@v2", "fraud@v1", log)


@pytest.mark.parametrize("has_ids", [True, False])
def test_a_canary_is_compared_unpaired_and_in_a_log_only_while_both_ran(log_file, has_ids):
    old, new = answers("v1", 2000), answers("v2", 300, 0.3, START - 1900, step=3, seed=1)
    events = [each if has_ids else each | {"id": None} for each in old + new]
    live, logged = both_ways(log_file, events)
    for each in (live, logged):
        assert (each["paired"], each["better"], each["roc_auc"]["a"]) == (
            False,
            "fraud@v1",
            auc(new),
        )
    assert live["roc_auc"]["b"] == auc(old) and "different times" in live["notes"][0]
    assert logged["roc_auc"]["b"] == auc(old[1100:1998]) and "both ran" in logged["notes"][0]


@pytest.mark.parametrize("order", ["whole", "labels last", "labels between"])
def test_versions_that_answer_the_same_ids_are_paired(log_file, order):
    old, new = answers("v1", ids="r"), answers("v2", lead=2, ids="r")
    (first, labels), (second, _) = apart(old), apart(new)
    posts = {"whole": [old, new], "labels last": [first, second, labels]}
    expected = compare(log_file(new, "new.jsonl"), log_file(old, "old.jsonl"))["roc_auc"]
    for each in both_ways(log_file, *posts.get(order, [first, labels, second])):
        assert (each["paired"], each["events"]) == (True, 300)
        assert [each["roc_auc"][key] for key in "ab"] == [auc(new), auc(old)]
        assert each["roc_auc"]["z"] == pytest.approx(expected["z"], rel=0.3)


def test_an_id_that_a_later_version_uses_again_starts_a_new_pair(store):
    store.start(windows=["all"])
    versions = answers("v1", ids="r"), answers("v2", start=START + DAY - 999, ids="r", seed=1)
    for events in versions:
        for post in apart(events):
            store.send(*post)
        store.clock.seconds += DAY
    assert list(aucs(store.results()).values())[1:] == list(map(auc, versions))


def test_a_name_that_is_no_version_is_refused_with_those_that_are(log_file):
    with pytest.raises(InputError, match=r"fraud@1\.1"):
        compare("fraud@1.2", "fraud@1.1", log_file(V1 + V2))
    with pytest.raises(InputError, match="--field version=NAME"):
        compare("fraud@1.10", "fraud@1.1", log_file(V1 + V2), fields={"version": ""})


def daily_rounds(plan):
    """Each day's requests have the same ids, and labels of their own. `plan` has each day's posts:
    a version's predictions, or L for the labels. Returns the posts, and each version's events."""
    posts, truth = [], {"v1": [], "v2": []}
    for day, steps in enumerate(plan):
        time = START + day * DAY
        for step in steps.split():
            time += 2 * 3600 if step.endswith("again") else 1
            events = answers(step[:2], 60, start=time, step=0, seed=day, ids="r")
            predictions, labels = apart(events)
            stamped = [each | {"time": time} for each in labels]
            posts.append((time, stamped if step == "L" else predictions))
            truth.get(step, []).extend(events)
    return posts, truth


@pytest.mark.parametrize(
    "plan",
    [
        ["v1 v2 L"] * 3,
        ["v1 v2 L", "v1 L v2", "v2 v1 L"],
        ["v1 L", "v1 v2 L", "v2 L", "v2 L"],
        ["v1 v2 v1-again L"],
    ],
)
def test_a_shadow_shares_the_labels_of_ids_that_come_again(log_file, plan):
    posts, truth = daily_rounds(plan)
    log = log_file([each for _, events in posts for each in events])
    found = [list(replay(log, fields={"id": "id"}))]
    for size in (1, 2, 3, 5, 99):  # of the posts that come together
        live = live_engine(clock := Clock(), windows=["all"], fields={"id": "id"})
        for start in range(0, len(posts), size):
            times, together = zip(*posts[start : start + size], strict=True)
            clock.seconds = times[-1]
            send(live, *(each for events in together for each in events))
        found.append(live.read().results)
    for results in found:
        got = {r["version"]: (r["events"], r["metrics"]["roc_auc"]) for r in results[1:]}
        assert got == {version: (len(own), auc(own)) for version, own in truth.items()}


def test_a_shadow_waits_for_its_own_label_where_an_id_has_had_one():
    live = live_engine(clock := Clock(), windows=["all"], fields={"id": "id"})
    for clock.seconds, events in daily_rounds(["v1 v2 L", "v1 v2"])[0]:
        send(live, *events)
    assert [each["events"] for each in live.read().results] == [120, 60, 60]


def test_a_version_is_not_compared_with_its_own_model(log_file):
    with pytest.raises(InputError, match="fraud holds the events of"):
        compare("fraud", "fraud@1.10", log_file(V1 + V2))
    live = live_engine(Clock(), windows=["all"], compare="fraud@1.10,fraud")
    send(live, *V1, *V2)
    assert live.read().comparisons[0]["verdict"].startswith("No verdict: fraud holds")


@pytest.mark.parametrize("turns", ["1222221", "12111112"])
def test_versions_that_took_turns_did_not_run_side_by_side(log_file, turns):
    sizes = [300] * (len(turns) - 1) + [30]
    events = [
        each | {"id": None}
        for at, (turn, size) in enumerate(zip(turns, sizes, strict=True))
        for each in answers(f"v{turn}", size, start=START + 300 * at, seed=at)
    ]
    [note] = compare("fraud@v2", "fraud@v1", log_file(events))["notes"]
    assert "different times" in note
