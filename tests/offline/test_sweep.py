"""Many windows at once give what each gives alone."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy.special import expit
from sklearn.metrics import roc_auc_score

from monitor import arrays, replay
from monitor.cli import main
from monitor.engine import json_template
from monitor.engine.view import View
from monitor.offline import steps, sweep
from monitor.offline.replay import Replay
from monitor.offline.sweep import Sweep
from monitor.outputs.report.story import Stories
from monitor.settings import load_settings
from monitor.sources.files import read_logs
from monitor.stats import masked_auc, ranking, scores, sliding, sliding_auc, sliding_tables
from monitor.stats.sample import Sample
from monitor.stats.selection import select
from tests.support.streams import flat, random_stream, top_k_stream, without_some_scores

COUNTED = "roc_auc,mcc,f1,precision,recall,specificity,accuracy,balanced_accuracy,kappa,fbeta"
SUMMED = "roc_auc,log_loss,brier,ece,top_3_accuracy"


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(sliding_auc, "_BLOCK", 16)
    monkeypatch.setattr(sliding_auc, "_THREADED", 50)
    monkeypatch.setattr(sliding, "_THREADED", 50)
    monkeypatch.setattr(masked_auc, "_BITS", 200)
    monkeypatch.setattr(sliding_tables, "_COUNTS", 300)
    monkeypatch.setattr(sliding_tables, "_A_RUN", 20)
    monkeypatch.setattr(scores, "_SUMMED", 64)
    monkeypatch.setattr(scores, "_PIECE", 32)
    monkeypatch.setattr(arrays, "_FEWEST_PACKED", 8)
    monkeypatch.setattr(steps, "LONGEST_FEED", 90)


def assert_same_as_alone(log, monkeypatch, **settings):
    """With every metric; and with those that are swept in other ways, or also with weights."""
    monkeypatch.setattr(ranking, "_FEWEST_PRUNED", 8)
    swept = [replay(log, metrics=metrics, **settings) for metrics in (None, COUNTED, SUMMED)]
    with monkeypatch.context() as by_masks:
        by_masks.setattr(sliding_auc, "_A_RUN", np.inf)
        swept.append(replay(log, metrics="roc_auc", **settings))
    monkeypatch.setattr(ranking, "_FEWEST_PRUNED", np.inf)
    monkeypatch.setattr(steps, "_FEWEST_SWEPT", np.inf)
    alone = replay(log, **settings)
    assert len(alone) > 5
    expected = flat(alone)
    assert flat(swept[0]).keys() == expected.keys()
    for results in swept:
        assert len(results) == len(alone)
        for key, value in flat(results).items():
            if value != expected[key]:
                assert type(value) is float and value == approx(expected[key], 1e-9, 1e-9), key
    return swept[0]


@pytest.mark.parametrize("weights", [False, True])
@pytest.mark.parametrize("form", ["binary", "scores", "classes"])
@pytest.mark.parametrize(
    ("window", "step"),
    [(1, 1), (5, 1), (40, 3), (40, 11), (4, 9), ("all", 7), ("20s", 2), ("30s", "4s"), (9, "5s")],
)
def test_random_streams(window, step, form, weights, log_file, monkeypatch):
    log = log_file(random_stream(7, 200, form, weights=weights, disorder=5))
    assert_same_as_alone(log, monkeypatch, windows=[window], step=step)


def test_a_huge_weight_leaves_no_trace_once_it_is_gone(log_file, monkeypatch):
    events = random_stream(3, 120, weights=True)
    for event in events[::25]:
        event["sample_weight"] = 2**50
    assert_same_as_alone(log_file(events), monkeypatch, windows=[8], step=1)


def test_a_class_whose_score_is_sometimes_missing(log_file, monkeypatch):
    events = random_stream(2, 120, "scores")
    for event in events[::30]:
        del event["scores"]["dog"]
    assert_same_as_alone(log_file(events), monkeypatch, windows=[12], step=2)


@pytest.mark.parametrize("weights", [False, True])
@pytest.mark.parametrize("form", ["binary", "scores", "top 2"])
@pytest.mark.parametrize(("window", "step"), [(1, 1), (4, 1), (20, 1), (40, 11), ("all", 7)])
def test_events_without_a_score(window, step, form, weights, log_file, monkeypatch):
    events = random_stream(7, 200, form, weights=weights)
    events = top_k_stream(7, 200, 2, weights=weights) if form == "top 2" else events
    log = log_file(without_some_scores(events, [9, 30, 31, *range(70, 76), 120, 150, 199]))
    assert_same_as_alone(log, monkeypatch, windows=[window], step=step)


@pytest.mark.parametrize("score_type", ["probability", "logit"])
def test_long_steps_with_ties_and_both_zeros(score_type, log_file, monkeypatch):
    events = random_stream(1, 400, score_type=score_type)
    for place, event in enumerate(events[::9]):
        event["score"] = [0.0, -0.0][place % 2]
    assert_same_as_alone(
        log_file(events), monkeypatch, windows=[60], step=20, score_type=score_type
    )


def days_of_luck(classes, days=12, events=6000):
    """Some days are better than others."""
    random = np.random.default_rng(classes)
    time = np.sort(random.integers(days * 86_400, size=events))
    label = random.integers(classes, size=events)
    odds = np.exp(random.normal(size=(events, classes)))
    odds[np.arange(events), label] *= random.uniform(1, 12, days)[time // 86_400]
    chances = (odds / odds.sum(axis=1, keepdims=True)).round(3)
    scores = {"score": chances[:, 1]} if classes == 2 else {"scores": chances}
    shop = random.choice(["a", "b"], events)
    return {"time": 1_798_761_600 + time, "label": label, "shop": shop, **scores}


@pytest.mark.parametrize("classes", [2, 6])
def test_intervals_are_widened_alike_by_parts_and_by_earlier_windows(classes, monkeypatch):
    monkeypatch.setattr(steps, "LONGEST_FEED", 2500)
    monkeypatch.setattr(sliding_tables, "_COUNTS", 5000)
    settings = {"windows": ["4h", "3d", 700], "step": "16h", "segments": ["shop"]}
    results = assert_same_as_alone(days_of_luck(classes), monkeypatch, **settings)
    widened = {r["window"] for r in results if "design_effect" in (r["intervals"]["roc_auc"] or ())}
    assert widened == {"4h", "3d", "700"} and any("fluctuations" in each for each in results)


@pytest.mark.parametrize("classes", [2, 6])
def test_every_metric_is_swept(classes, monkeypatch):
    alone, evaluate = [], View.evaluate
    monkeypatch.setattr(View, "evaluate", lambda *given: alone.append(1) or evaluate(*given))
    monkeypatch.setattr(steps, "LONGEST_FEED", 6000)
    assert len(replay(days_of_luck(classes), windows=["1d"], step="6h")) == 48 and len(alone) == 1


@pytest.mark.parametrize(
    "flags",
    [
        "--window 1d --step 6h --segment shop",
        "--window 1000 --step 500 --segment shop",
        "--window 6000",
        "--window 1d --step 6000",
        "--window 2h --step 1d --segment shop",
    ],
)
def test_a_table_is_the_same_though_only_what_it_shows_is_computed(
    flags, tmp_path, monkeypatch, capsys
):
    pd.DataFrame(days_of_luck(2)).to_csv(log := tmp_path / "log.csv", index=False)
    monkeypatch.setattr(steps, "LONGEST_FEED", 6000)
    tables = []
    for narrow in (Replay.narrow, lambda *_: False):
        monkeypatch.setattr(Replay, "narrow", narrow)
        assert main(["replay", str(log), *flags.split()]) == 0
        tables.append(capsys.readouterr().out)
    assert tables[0] == tables[1] != ""


def test_windows_that_end_at_one_time_come_in_the_order_of_their_events(monkeypatch):
    log = {"time": [1_798_761_600] * 8, "label": [0, 1] * 4, "score": np.arange(8) / 8}
    results = assert_same_as_alone(log, monkeypatch, windows=[2, 4], step=2)
    assert [each["seen"] for each in results] == [2, 2, 4, 4, 6, 6, 8, 8]


def test_a_sweep_holds_only_some_days_of_the_history(monkeypatch):
    held, note = [], Sweep.note_past
    monkeypatch.setattr(Sweep, "note_past", lambda own: note(own) or held.append(len(own._pasts)))
    monkeypatch.setattr(steps, "LONGEST_FEED", 6000)
    replay(days_of_luck(2, 200, 2000), windows=["7d"], step="1d", metrics="f1,intervals")
    assert len(held) > 150 and max(held) < 40


@pytest.mark.parametrize(
    ("step", "room", "expected"),
    [(1000, 2**29, True), (100_000, 2**29, False), (1000, 2**24, False)],
)
def test_tables_are_carried_only_where_that_is_quicker_and_fits(step, room, expected):
    label, starts = np.arange(400_000) % 2, np.arange(4) * step
    sample = Sample(2, 1, "probability", label, label, label / 2, None)
    assert sliding.can_slide(sample, select(), starts, starts + 100_000, room) is expected


@pytest.mark.parametrize(("window", "step"), [("2d", "9h"), (1000, 250), ("1d", 500)])
def test_a_report_is_of_the_same_windows(window, step, monkeypatch, tmp_path):
    monkeypatch.setattr(steps, "LONGEST_FEED", 2500)
    pd.DataFrame(days_of_luck(2)).to_csv(log := tmp_path / "log.csv", index=False)
    settings, snapshots = load_settings({"windows": [window], "step": step}), []
    for fewest in (3, np.inf):
        monkeypatch.setattr(steps, "_FEWEST_SWEPT", fewest)
        run, stories = Replay(settings, with_alerts=True), Stories(settings)
        run.log.read(read_logs([str(log)], run.settings))
        list(run.results(stories.add))
        [story] = stories
        snapshots.append(stories.snapshot(story, run.alerts, run.engine))
    assert snapshots[0] == snapshots[1] and snapshots[0]["folds"]


@pytest.mark.parametrize("decimals", [None, 4, 1])
@pytest.mark.parametrize("score_type", ["probability", "logit"])
def test_windows_that_are_counted_by_masks(score_type, decimals, monkeypatch):
    monkeypatch.setattr(sliding_auc, "_by_updates", None)
    monkeypatch.setattr(steps, "LONGEST_FEED", 1 << 19)
    random = np.random.default_rng(0)
    label = (random.random(20_003) < 0.2).astype(int)
    score = random.normal(size=len(label)) + label
    score = expit(score) if score_type == "probability" else score
    score = score if decimals is None else score.round(decimals)
    settings = {"windows": [7001], "step": 500, "score_type": score_type, "metrics": "roc_auc"}
    results = replay({"label": label, "score": score}, **settings)
    assert len(results) == 41
    for result in results:
        rows = slice(result["seen"] - result["events"], result["seen"])
        assert result["metrics"]["roc_auc"] == approx(
            roc_auc_score(label[rows], score[rows]), 1e-12
        )


@pytest.mark.parametrize("weights", [False, True])
@pytest.mark.parametrize("form", ["binary", "scores", "classes"])
@pytest.mark.parametrize("window", ["3", "20s"])
def test_json_from_a_template_is_that_of_each_result(
    window, form, weights, log_file, monkeypatch, capsys
):
    events = [e | {"model": 'a "%d\\n'} for e in random_stream(4, 400, form, weights=weights)]
    options = ["--window", window, "--step", "1", "--metrics", COUNTED, "--format", "json"]
    command = ["replay", str(log_file(events)), *options, "--fail-under", "accuracy=2"]
    monkeypatch.setattr(steps, "LONGEST_FEED", 250)
    monkeypatch.setattr(json_template, "_A_PIECE", 1)
    made, encoded = [], json_template.EncodedResults
    monkeypatch.setattr(sweep, "EncodedResults", lambda lines: made.append(1) or encoded(lines))
    together = main(command), capsys.readouterr()
    assert len(made) > 4 and len(together[1].out.splitlines()) >= 400
    monkeypatch.setattr(sweep, "_FEWEST_ENCODED", np.inf)
    assert together == (main(command), capsys.readouterr())


@pytest.mark.parametrize(
    "more", [["--window", "9"], ["--segment", "shop"], ["--floor", "accuracy=0.9@20"]], ids=str
)
def test_json_lines_keep_their_order_and_reach_the_floors(more, log_file, monkeypatch, capsys):
    events = [e | {"shop": n % 2} for n, e in enumerate(random_stream(4, 400))]
    options = ["--window", "5", "--step", "1", "--metrics", COUNTED, "--format", "json", *more]
    monkeypatch.setattr(steps, "LONGEST_FEED", 400)
    first = main(command := ["replay", str(log_file(events)), *options]), capsys.readouterr()
    assert first[0] == 0
    monkeypatch.setattr(sweep, "_FEWEST_ENCODED", np.inf)
    assert first == (main(command), capsys.readouterr())
