"""The ways in which large windows are ranked, at sizes that scikit-learn can follow."""

import numpy as np
import pytest
from sklearn.metrics import average_precision_score, roc_auc_score

from monitor import Monitor, arrays
from monitor.engine import view
from monitor.stats import pairs, parts, pooled, sufficient
from tests.support.oracle import assert_right
from tests.support.streams import live_engine, random_stream, send


@pytest.fixture
def small_pieces(monkeypatch):
    monkeypatch.setattr(arrays, "_FEWEST_PACKED", 8)
    monkeypatch.setattr(pooled, "_PIECE", 32)
    monkeypatch.setattr(pooled, "_A_MARK", 4)
    monkeypatch.setattr(parts, "_COUNTED", 50)
    monkeypatch.setattr(view, "_LARGE", 1)
    for module in (pooled, pairs, parts, sufficient):
        monkeypatch.setattr(module, "THREADED", 1)


@pytest.mark.parametrize("spread", [1.0, 1e-13, 0.0])
@pytest.mark.parametrize("middle", [0.0, 0.5, -3.0])
def test_values_that_differ_only_in_their_last_bits_are_put_in_order(middle, spread):
    values = middle + spread * np.random.default_rng(0).normal(size=10_000)
    values[:4] = -np.inf, -0.0, 0.0, 1e300
    order, ascending = arrays.ordered(values)
    assert np.array_equal(ascending, np.sort(values))
    assert np.array_equal(values[order], ascending) and len(set(order.tolist())) == len(values)


@pytest.mark.parametrize("weights", [False, True])
@pytest.mark.parametrize("score_type", ["probability", "logit"])
@pytest.mark.parametrize("form", ["binary", "scores"])
def test_a_window_in_pieces_and_threads(form, score_type, weights, small_pieces):
    events = random_stream(1, 300, form, score_type, weights)
    live = live_engine(windows=[200], score_type=score_type)
    for stop in range(100, 301, 100):
        send(live, *({**event, "time": None} for event in events[stop - 100 : stop]))
        assert_right(live.read().results[0], events[:stop][-200:], score_type)


@pytest.mark.parametrize("sign", [0, 1, -1])
def test_scores_whose_complements_round_together_stay_in_one_piece(sign, small_pieces):
    random = np.random.default_rng(sign + 1)
    scores = 10.0 ** random.uniform(-18, -14, 400)
    scores[::3] = 1 - scores[::3]
    labels = random.random(400) < 0.5 if not sign else sign * scores > sign * 0.5
    live = live_engine(windows=["all"])
    send(
        live, *({"label": int(y), "score": s} for y, s in zip(labels, scores.tolist(), strict=True))
    )
    pooled_problem = np.append(labels, ~labels), np.append(scores, 1 - scores)
    found = live.read().results[0]["metrics"]
    assert found["roc_auc_micro"] == pytest.approx(roc_auc_score(*pooled_problem), abs=1e-12)
    expected = average_precision_score(*pooled_problem)
    assert found["average_precision_micro"] == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize("seed", range(6))
def test_the_negative_class_of_an_inverted_model_with_weights_has_no_mcc(seed, small_pieces):
    random = np.random.default_rng(seed)
    labels, (noise, weights) = random.integers(2, size=400), random.random((2, 400))
    monitor = Monitor(window=400)
    monitor.update_many(label=labels, score=(1 - labels + noise.round(1)) / 2.5, weight=weights)
    assert monitor.results()[0]["per_class"]["0"]["best_mcc"] == 0
