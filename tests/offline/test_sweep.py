"""Many windows at once give what each gives alone."""

import numpy as np
import pytest
from pytest import approx

from monitor import replay
from monitor.offline import steps
from monitor.stats import order, ranking, scores, sliding, sliding_auc, sliding_tables
from tests.support.streams import flat, random_stream, top_k_stream, without_some_scores

COUNTED = "roc_auc,mcc,f1,precision,recall,specificity,accuracy,balanced_accuracy,kappa,fbeta"


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(sliding_auc, "_BLOCK", 16)
    monkeypatch.setattr(sliding_auc, "_THREADED", 50)
    monkeypatch.setattr(sliding, "_THREADED", 50)
    monkeypatch.setattr(sliding_tables, "_COUNTS", 300)
    monkeypatch.setattr(sliding_tables, "_A_RUN", 20)
    monkeypatch.setattr(scores, "_SUMMED", 64)
    monkeypatch.setattr(scores, "_PIECE", 32)
    monkeypatch.setattr(order, "_FEWEST_PACKED", 8)
    monkeypatch.setattr(steps, "_LONGEST_FEED", 90)


@pytest.fixture(
    params=[COUNTED, "roc_auc,log_loss,ece,top_3_accuracy", None], ids=["counted", "sums", "all"]
)
def metrics(request):
    return request.param


def assert_same_as_alone(log, monkeypatch, **settings):
    monkeypatch.setattr(ranking, "_FEWEST_PRUNED", 8)
    swept = replay(log, **settings)
    monkeypatch.setattr(ranking, "_FEWEST_PRUNED", np.inf)
    monkeypatch.setattr(steps, "_FEWEST_SWEPT", np.inf)
    alone = replay(log, **settings)
    assert len(alone) > 5
    values = flat(swept)
    for key, expected in flat(alone).items():
        assert values.pop(key) == (
            approx(expected, 1e-9, 1e-9) if type(expected) is float else expected
        ), key
    assert not values


@pytest.mark.parametrize("weights", [False, True])
@pytest.mark.parametrize("form", ["binary", "scores", "classes"])
@pytest.mark.parametrize(
    ("window", "step"),
    [(1, 1), (5, 1), (40, 3), (40, 11), (4, 9), ("all", 7), ("20s", 2), ("30s", "4s"), (9, "5s")],
)
def test_random_streams(window, step, form, weights, metrics, log_file, monkeypatch):
    log = log_file(random_stream(7, 200, form, weights=weights, disorder=5))
    assert_same_as_alone(log, monkeypatch, metrics=metrics, windows=[window], step=step)


def test_a_huge_weight_leaves_no_trace_once_it_is_gone(metrics, log_file, monkeypatch):
    events = random_stream(3, 120, weights=True)
    for event in events[::25]:
        event["sample_weight"] = 2**50
    assert_same_as_alone(log_file(events), monkeypatch, metrics=metrics, windows=[8], step=1)


def test_a_class_whose_score_is_sometimes_missing(metrics, log_file, monkeypatch):
    events = random_stream(2, 120, "scores")
    for event in events[::30]:
        del event["scores"]["dog"]
    assert_same_as_alone(log_file(events), monkeypatch, metrics=metrics, windows=[12], step=2)


@pytest.mark.parametrize("weights", [False, True])
@pytest.mark.parametrize("form", ["binary", "scores", "top 2"])
@pytest.mark.parametrize(("window", "step"), [(1, 1), (4, 1), (20, 1), (40, 11), ("all", 7)])
def test_events_without_a_score(window, step, form, weights, metrics, log_file, monkeypatch):
    events = random_stream(7, 200, form, weights=weights)
    events = top_k_stream(7, 200, 2, weights=weights) if form == "top 2" else events
    log = log_file(without_some_scores(events, [9, 30, 31, *range(70, 76), 120, 150, 199]))
    assert_same_as_alone(log, monkeypatch, metrics=metrics, windows=[window], step=step)


@pytest.mark.parametrize("score_type", ["probability", "logit"])
def test_long_steps_with_ties_and_both_zeros(score_type, metrics, log_file, monkeypatch):
    events = random_stream(1, 400, score_type=score_type)
    for place, event in enumerate(events[::9]):
        event["score"] = [0.0, -0.0][place % 2]
    assert_same_as_alone(
        log_file(events), monkeypatch, metrics=metrics, windows=[60], step=20, score_type=score_type
    )
