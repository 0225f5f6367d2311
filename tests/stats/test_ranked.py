"""The ways in which large windows are ranked, at sizes that scikit-learn can follow."""

import numpy as np
import pytest

from monitor import arrays
from monitor.engine import view
from monitor.stats import pairs, parts, ranked
from tests.support.oracle import assert_right
from tests.support.streams import live_engine, random_stream, send


@pytest.fixture
def small_pieces(monkeypatch):
    monkeypatch.setattr(arrays, "_FEWEST_PACKED", 8)
    monkeypatch.setattr(ranked, "_PIECE", 32)
    monkeypatch.setattr(ranked, "_A_MARK", 4)
    monkeypatch.setattr(parts, "_COUNTED", 50)
    monkeypatch.setattr(view, "_LARGE", 1)
    for module in (ranked, pairs, parts):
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
