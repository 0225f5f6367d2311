"""A RiverMetric that is read often gives what a pass over its window gives."""

import pickle

import numpy as np
import pytest
from pytest import approx
from sklearn import metrics

from monitor import RiverMetric
from monitor.api.carried import CarriedMetric

ORACLES = {
    "roc_auc": lambda y, scores, w: np.mean(
        [
            metrics.roc_auc_score(y == code, scores[:, code], sample_weight=w)
            for code in ([1] if scores.shape[1] == 2 else range(scores.shape[1]))
        ]
    ),
    "mcc": lambda y, scores, w: metrics.matthews_corrcoef(y, scores.argmax(1), sample_weight=w),
    "f1_macro": lambda y, scores, w: metrics.f1_score(
        y, scores.argmax(1), average="macro", sample_weight=w
    ),
}


def stream(seed, count, classes, weights=None):
    """With many ties, but none for the highest of two scores."""
    random = np.random.default_rng(seed)
    label = random.integers(classes, size=count)
    odds = random.exponential(size=(count, classes))
    odds[np.arange(count), label] *= 3
    scores = (odds / odds.sum(axis=1, keepdims=True)).round(2)
    scores[scores[:, 1] == 0.5, 1] = 0.49
    weight = np.ones(count) if weights is None else random.gamma(2, size=count)
    if weights == "wild":  # a sum that has held one of these has lost all the others
        weight[random.random(count) < 0.003] = 1e9
        weight *= 1e-6 ** (weight < 1e9)
    return label, scores, weight


FORMS = {
    "by class": lambda row: dict(enumerate(row.tolist())),
    "binary": lambda row: float(row[1]),
    "class": lambda row: int(row.argmax()),
}


@pytest.fixture
def carried(monkeypatch):
    """Counts the readings that took the shortcut."""
    readings, catch_up = [], CarriedMetric.catch_up
    monkeypatch.setattr(
        CarriedMetric, "catch_up", lambda own: readings.append(catch_up(own)) or readings[-1]
    )
    return readings


@pytest.mark.parametrize("weights", [None, "mild", "wild"])
@pytest.mark.parametrize(
    ("name", "classes", "form", "window"),
    [
        ("roc_auc", 2, "by class", 400),
        ("roc_auc", 2, "binary", "all"),
        ("roc_auc", 4, "by class", 300),
        ("mcc", 2, "binary", 400),
        ("mcc", 4, "by class", "all"),
        ("f1_macro", 3, "class", 400),
    ],
)
def test_it_agrees_with_scikit_learn(name, classes, form, window, weights, carried):
    if name == "mcc" and weights == "wild":
        name = "f1_macro"  # scikit-learn's MCC loses its digits to such weights
    label, scores, weight = stream(classes, 1500, classes, weights)
    metric, random = RiverMetric(name, window), np.random.default_rng(0)
    for stop in range(1, len(label) + 1):
        metric.update(int(label[stop - 1]), FORMS[form](scores[stop - 1]), float(weight[stop - 1]))
        if stop > 100 and random.random() < 0.04:
            rows = slice(0 if window == "all" else max(stop - window, 0), stop)
            expected = ORACLES[name](label[rows], scores[rows], weight[rows])
            assert metric.get() == approx(expected, abs=1e-9)
    assert sum(carried) > 20


ODD = [
    (1, {0: 0.2, 1: 7.5}, 1),
    (1, {0: 0.2, 1: float("nan")}, 1),
    (1, {0: 0.2, 1: "high"}, 1),
    (1, {1: 0.7, 0: 0.3}, 1),
    (1, {0: np.float32(0.3), 1: np.float32(0.7)}, 1),
    (1, {1: 0.7}, 1),
    (1, {0: 0.1, 1: 0.2, 2: 0.7}, 1),
    ("True", {0: 0, 1: 1}, 1),
    (None, {0: 0.2, 1: 0.8}, 1),
    ([1], {0: 0.2, 1: 0.8}, 1),
    (2, {0: 0.2, 1: 0.8}, 1),
    (0, {0: 0.2, 1: 0.8}, 0),
    (0, {0: 0.2, 1: 0.8}, -1),
    (0, {0: 0.2, 1: 0.8}, None),
    (0, 0.8, 1),
    (0, 1, 1),
]


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("roc_auc", {}),
        ("roc_auc_weighted", {"classes": [1, 0], "positive": 0}),
        ("f1", {"threshold": 0.7}),
        ("cost", {"cost": "fp=1,fn=20"}),
        ("accuracy", {"map_labels": {0: 1, 1: 0}}),
        ("roc_auc", {"score_type": "logit"}),
    ],
)
def test_odd_events_and_settings_count_as_in_a_monitor(name, settings):
    label, scores, _ = stream(1, 300 + 200 * len(ODD), 2)
    metric, beside = RiverMetric(name, 120, **settings), RiverMetric(name, 120, **settings)
    for number, event in enumerate(
        zip(label.tolist(), map(FORMS["by class"], scores), strict=True)
    ):
        is_odd = number >= 300 and number % 200 == 110
        for each in (metric, beside):
            each.update(*(ODD[(number - 300) // 200] if is_odd else event))
        if number % 30 == 29:
            expected = beside.monitor.results()[0]["metrics"][name]
            assert metric.get() == approx(
                np.nan if expected is None else expected, abs=1e-12, nan_ok=True
            )
    assert metric.monitor.rejected == beside.monitor.rejected != {}
    [ours], [theirs] = metric.monitor.results(), beside.monitor.results()
    assert ours | {"end": None} == theirs | {"end": None}


def test_it_is_undefined_once_a_class_has_left(carried):
    metric = RiverMetric("roc_auc", 300)
    for number in range(800):
        metric.update(number < 450 and number % 2 == 0, number * 0.618 % 1)
        if number % 10 == 9:
            assert np.isnan(metric.get()) == (number >= 748)
    assert any(carried[-3:])


def test_a_copy_has_every_event_and_a_reused_dict_does_no_harm(carried):
    label, scores, _ = stream(2, 600, 2)
    each, reused = [RiverMetric("roc_auc", 400)], {}
    for number in range(600):
        each += [pickle.loads(pickle.dumps(each[0]))] * (number == 455)
        reused.update(FORMS["by class"](scores[number]))
        for metric in each:
            metric.update(int(label[number]), reused)
            _ = number % 10 or metric.get()
    expected = metrics.roc_auc_score(label[200:], scores[200:, 1])
    assert [metric.get() for metric in each] == [approx(expected)] * 2 and any(carried)
