"""Events without a score, and rows that name only their highest classes, on every path."""

import msgspec
import numpy as np
import pytest
from pytest import approx
from scipy.special import expit
from sklearn.metrics import roc_auc_score

from benchmarks.traffic import Traffic
from monitor import Monitor, compare, replay, replay_snapshots
from monitor.engine.results import ResultHeader, build_results
from monitor.events.classes import ClassList
from monitor.events.predictions import log_odds
from monitor.stats.binned import BinnedCounts, fit_edges
from monitor.stats.sample import Sample
from monitor.stats.selection import select
from monitor.stats.sketch import Sketch
from monitor.stats.sufficient import SufficientStats
from monitor.store.sketches import SketchRecord, pack, unpack
from tests.support.alerts import Watching
from tests.support.fleet import Fleet, Pod
from tests.support.oracle import assert_right
from tests.support.streams import (
    flat,
    random_stream,
    top_k_stream,
    without_some_scores,
)

FORMS = pytest.mark.parametrize("form", ["binary", "scores", "top 2", "top 5", "top 7"])
WEIGHTS = pytest.mark.parametrize("weights", [False, True])
NEEDS_EVENTS = ("roc_auc_ovo", "roc_auc_ovo_weighted", "confidence_auc")


def events_of(form, length=300, **options):
    if form.startswith("top"):
        events = top_k_stream(1, length, int(form[4:]), **options)
    else:
        events = random_stream(4, length, form, **options)
    return without_some_scores(events, [*range(20, length, 37), *range(100, 106)])


def values(result, but=()):
    metrics = {name: value for name, value in result["metrics"].items() if name not in but}
    return flat([metrics, result["per_class"], result["confusion"], result["unscored"]])


def result_of(sample):
    codes = tuple(range(sample.classes))
    classes = ClassList(tuple(map(str, codes)), codes, None)
    header = ResultHeader("model", (), "all", None, sample.events, sample.events)
    return next(build_results([header], classes, SufficientStats(sample), select()))


def top_sample(k, length=400, classes=6, seed=0):
    """Every 25th event has no score."""
    random = np.random.default_rng(seed)
    label = random.integers(classes, size=length)
    scores = random.dirichlet(np.ones(classes), length).T + 0.3 * np.eye(classes)[:, label]
    scores /= 1.3
    predicted = scores.argmax(axis=0)
    scores[scores < np.sort(scores, axis=0)[-k]] = np.nan
    scores[:, ::25] = np.nan
    weight = random.gamma(1, size=length)
    return Sample(classes, None, "probability", label, predicted, scores, weight)


@FORMS
@WEIGHTS
@pytest.mark.parametrize("score_type", ["probability", "logit"])
def test_windows_are_scikit_learns_on_the_scored_events(form, weights, score_type, log_file):
    events = events_of(form, 200, weights=weights, score_type=score_type)
    results = replay(log_file(events), windows=[50], score_type=score_type)
    for result in results:
        assert_right(result, events[result["seen"] - 50 : result["seen"]], score_type)
    assert [each["metrics"]["roc_auc"] is None for each in results] == [False, False, True, False]


@pytest.mark.parametrize(("unscored", "auc"), [(2, 1), (3, None)])
def test_a_tenth_may_lack_a_score(unscored, auc):
    label = [0, 1] * 10
    score = [None] * unscored + [0.2 + 0.6 * each for each in label[unscored:]]
    [result] = replay({"label": label, "prediction": label, "score": score})
    assert (result["unscored"], result["metrics"]["roc_auc"]) == (unscored, auc)
    assert result["metrics"]["accuracy"] == 1


@FORMS
def test_intervals_are_those_of_the_scored_events(form, log_file):
    events = [event | {"time": None} for event in events_of(form, weights=True)]
    [whole] = replay(log_file(events))
    [scored] = replay(log_file([event for event in events if "prediction" not in event]))
    assert whole["intervals"]["roc_auc"] == approx(scored["intervals"]["roc_auc"])


def test_intervals_widen_with_dependence_all_the_same():
    columns = Traffic(2000, 14, daily=0.08).whole(np.random.default_rng(0)).columns()
    [clean] = replay(columns)
    columns["prediction"] = (columns["score"] >= 0.5).astype(int)
    columns["score"][::100] = np.nan
    [result] = replay(columns)
    assert clean["intervals"]["roc_auc"]["design_effect"] > 3
    assert result["intervals"]["roc_auc"] == approx(clean["intervals"]["roc_auc"], rel=0.1)


@FORMS
@WEIGHTS
def test_a_fleet_has_what_one_sidecar_would(form, weights, log_file):
    events = events_of(form, weights=weights)
    shares = events[:100], events[100:106], events[106:108], events[108:]
    [merged] = Fleet(*map(Pod, shares)).results
    [exact] = replay(log_file(events))
    assert exact["unscored"] and exact["metrics"]["ece"]
    assert values(merged, NEEDS_EVENTS) == approx(values(exact, NEEDS_EVENTS), abs=1e-9)


def test_the_count_is_exported_and_printed(log_file, evalmon):
    events = events_of("binary")
    assert Fleet(Pod(events)).values("window_unscored_events") == {"": 14}
    assert "Events without a score: 14." in evalmon("replay", log_file(events)).out


@FORMS
def test_corrections_reach_compacted_events(form):
    events = [e | {"id": n, "time": None} for n, e in enumerate(events_of(form, 6000))]
    changed = [{"id": e["id"], "label": events[e["id"] - 1]["label"]} for e in events[20::74]]
    results = []
    for limit in ("100KiB", "1GiB"):
        monitor = Monitor(windows=["all"], memory_limit=limit)
        monitor.update_many([{k: v for k, v in e.items() if k != "label"} for e in events])
        for start in range(0, 6000, 1000):
            monitor.update_many(
                [{"id": e["id"], "label": e["label"]} for e in events[start:][:1000]]
            )
        monitor.update_many(changed)
        results += monitor.results()
    compacted, exact = results
    assert compacted["unscored"] == exact["unscored"] > 0 < compacted["auc_error_bound"]
    for name in ("log_loss", "ece", "top_3_accuracy", "top_5_accuracy"):
        assert compacted["metrics"][name] == approx(exact["metrics"][name])
    error = abs(compacted["metrics"]["roc_auc"] - exact["metrics"]["roc_auc"])
    assert error <= compacted["auc_error_bound"]


def test_a_confidence_gives_calibration_and_its_auc_but_no_loss():
    sample = top_sample(1)
    rows = sample.is_scored
    confidence, weight = np.nanmax(sample.scores[:, rows], axis=0), sample.weight[rows]
    right, bins = (sample.predicted == sample.label)[rows], np.ceil(confidence * 10).astype(int)
    ece = np.abs(np.bincount(bins, weight * (confidence - right))).sum() / weight.sum()
    pieces = [Sketch.of(sample[start : start + 4]) for start in range(0, 400, 4)]
    for each in (sample, Sketch.merge(pieces)):
        metrics = result_of(each)["metrics"]
        auc = roc_auc_score(right, confidence, sample_weight=weight)
        assert (metrics["confidence_auc"], metrics["ece"]) == approx((auc, ece))
        assert [metrics[name] for name in ("log_loss", "brier", "top_3_accuracy")] == [None] * 3


def test_top_k_rows_that_add_up_to_one_have_no_loss():
    scores = [{"a": 0.75, "b": 0.25}, {"b": 0.5, "c": 0.5}]
    [result] = replay({"label": ["c", "b"], "scores": scores})
    assert [result["metrics"][name] for name in ("log_loss", "brier", "ece")] == [None, None, 0.625]


def test_a_tie_at_the_kth_place_counts_by_its_chance():
    [result] = replay({"label": [3], "scores": [[0.4, 0.2, 0.1, 0.1, 0.1, 0.1]]})
    assert [result["metrics"][f"top_{k}_accuracy"] for k in (3, 5)] == [0.25, 0.75]


def test_lone_and_infinite_logits_rank():
    logits = np.array([[np.nan, 2, np.nan], [np.inf, 0, -np.inf], [np.inf, np.inf, 0]]).T
    expected = [[np.nan, expit(2), np.nan], [1, 0, 0], [0.5, 0.5, 0]]
    np.testing.assert_allclose(expit(log_odds(logits)).T, expected)


@pytest.mark.parametrize("k", [2, 6])
def test_release_0_1_0_sees_no_part_as_a_whole(k):
    record = pack(Sketch.of(top_sample(k)))
    assert (record.columns, record.calibration) == ({}, None)
    assert record.partial_columns and record.partial_calibration


def test_a_column_that_release_0_1_0_dropped_is_not_taken_as_left_out():
    sample = top_sample(6)[1:25]
    record = msgspec.msgpack.decode(msgspec.msgpack.encode(pack(Sketch.of(sample))))
    del record["columns"][2], record["lost"], record["top"]
    old = unpack(msgspec.convert(record, SketchRecord), 6, None, "probability")
    result = result_of(Sketch.merge([old, Sketch.of(top_sample(6))]))
    assert [name for name, own in result["per_class"].items() if own["roc_auc"] is None] == ["2"]
    assert result["metrics"]["top_3_accuracy"] is None


def test_alerts_count_the_same_from_events_and_from_sketches():
    sample, stops = top_sample(2), np.arange(2, 402, 2)
    edges = fit_edges([sample], range(6))
    sketches = [Sketch.of(sample[stop - 2 : stop]) for stop in stops]
    counts = BinnedCounts.of_sample(sample, stops, edges)
    assert BinnedCounts.of_sketches(sketches, 6, edges).bins == approx(counts.bins)
    assert counts.total().roc_auc()[0] == approx(SufficientStats(sample).auc, abs=0.005)


def test_alerts_watch_the_auc_of_the_scored_events():
    watching, traffic, random = Watching(), Traffic(3000, 30, auc=0.9), np.random.default_rng(0)
    for day in range(24):
        events = traffic.day(day, random, 0.25 * (day >= 21))
        score = np.where(np.arange(len(events)) % 50, events.scores, np.nan)
        watching.feed(events, score=score, prediction=events.label)
        assert day >= 21 or not watching.events
    assert [(each["alert"], each["state"]) for each in watching.events] == [("roc_auc", "firing")]


@pytest.mark.parametrize("unpaired", [False, True])
def test_a_comparison_leaves_them_out_and_says_so(unpaired):
    random = np.random.default_rng(0)
    label = random.integers(2, size=1000)
    a, b = (expit(random.normal(size=1000) + gap * label) for gap in (2, 1))
    columns = {"label": label, "prediction": label}
    clean = compare(columns | {"score": a}, columns | {"score": b}, unpaired=unpaired)
    a[::50] = np.nan
    result = compare(columns | {"score": a}, columns | {"score": b}, unpaired=unpaired)
    rows = ~np.isnan(a)
    assert result["roc_auc"]["a"] == approx(roc_auc_score(label[rows], a[rows]))
    assert result["roc_auc"]["z"] == approx(clean["roc_auc"]["z"], rel=0.05)
    assert "no score in 20 of 1,000 events" in result["notes"][0]


@pytest.mark.parametrize("form", ["binary", "top 2"])
def test_a_snapshot_has_its_curves_and_is_drawn(form, log_file, tmp_path, evalmon):
    events = events_of(form)
    if form == "top 2":  # a class that none of its own events names
        events = [e for e in events if e["label"] != "a" or "a" not in e.get("scores", ())]
    [snapshot] = replay_snapshots(log_file(events))
    assert all(snapshot[section] for section in ("roc", "thresholds", "reliability", "folds"))
    assert np.isfinite([v for v in flat(snapshot).values() if isinstance(v, float)]).all()
    (tmp_path / "snapshot.json").write_bytes(msgspec.json.encode(snapshot))
    drawn = evalmon("draw", tmp_path)
    assert len(drawn.out.splitlines()) == len(snapshot["figures"]), drawn.err
