"""Every metric, at every step of random streams."""

import pytest

from monitor import replay
from monitor.stats.selection import select
from tests.support.oracle import assert_right
from tests.support.streams import START, Clock, live_engine, random_batches, random_stream, send

KINDS = [
    ("binary", "probability", False),
    ("binary", "probability", True),
    ("binary", "logit", False),
    ("binary", "raw", True),
    ("scores", "probability", False),
    ("scores", "probability", True),
    ("scores", "logit", True),
    ("scores", "raw", False),
    ("classes", "probability", False),
    ("classes", "probability", True),
]


@pytest.mark.parametrize(("seed", "kind"), list(enumerate(KINDS)), ids=str)
def test_live_windows_under_any_batching_and_disorder(seed, kind):
    form, score_type, weights = kind
    events = random_stream(seed, 45, form, score_type, weights, disorder=6)
    size, clock, sent = [1, 2, 5, 10, 20][seed % 5], Clock(), []
    live = live_engine(clock, windows=[size, "12s"], score_type=score_type)
    for batch in random_batches(seed, events):
        clock.seconds = START + len(sent) + 1  # some of the batch is still ahead of it
        assert send(live, *batch).accepted == len(batch)
        sent += batch
        by_count, by_time = live.read().results
        assert_right(by_count, sent[-size:], score_type)
        timely = [event for event in sent if clock.seconds - 12 <= event["time"] < clock.seconds]
        assert_right(by_time, timely, score_type)


@pytest.mark.parametrize(("seed", "kind"), list(enumerate(KINDS, 11)), ids=str)
def test_replayed_windows_at_every_step(seed, kind, log_file):
    form, score_type, weights = kind
    events = random_stream(seed, 24, form, score_type, weights, disorder=6)
    ordered = sorted(events, key=lambda event: event["time"])
    results = replay(log_file(events), windows=[10], step=1, score_type=score_type)
    assert [result["seen"] for result in results] == list(range(1, 25))
    for seen, result in enumerate(results, 1):
        assert_right(result, ordered[:seen][-10:], score_type)


@pytest.mark.parametrize("form", ["binary", "scores"])
def test_a_long_stream(form, log_file, monkeypatch):
    monkeypatch.setattr("monitor.stats.scores._PIECE", 50)
    events = random_stream(5, 1500, form, weights=True)
    [result] = replay(log_file(events))
    assert set(result["metrics"]) == set(select().names)
    assert_right(result, events)
