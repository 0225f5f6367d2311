"""A backlog that comes after live events takes its place in count windows by its time."""

import numpy as np
import pytest

from monitor.engine.compaction import compact_oldest
from monitor.units import SECOND
from tests.support.restarts import Restarts
from tests.support.streams import START, live_engine, table_of_events

SETTINGS = {"windows": ["7", "60", "100s", "all"], "segments": ["shop"], "keep_mistakes": 5}


@pytest.fixture
def store(tmp_path):
    yield (restarts := Restarts(tmp_path / "data"))
    restarts.crash()


def events(seconds, seed=0):
    random = np.random.default_rng(seed)
    return [
        {
            "time": START + int(second),
            "label": int(random.integers(2)),
            "score": random.random(),
            "shop": "ab"[random.integers(2)],
            "version": f"v{random.integers(2)}",
        }
        for second in seconds
    ]


def send(store, rows):
    with store.durable.transaction() as transaction:
        transaction.ingest(table_of_events(rows, store.durable.live.settings))
        transaction.mark_as_backlog(max(row["time"] for row in rows) * SECOND)


def held(live):
    """Each window's events and mistakes."""
    return {
        (view.series, view.window.name): (
            view.seen,
            sorted(score for batch in view.contents.batches() for score in batch.scores.tolist()),
            view.mistakes(),
        )
        for view in live.views()
    }


def in_order(store, rows, **settings):
    live = live_engine(store.clock, **settings)
    live.ingest(table_of_events(sorted(rows, key=lambda row: row["time"]), live.settings))
    return live


@pytest.mark.parametrize("seed", range(12))
def test_windows_hold_what_they_would_in_order_across_restarts(store, seed):
    random = np.random.default_rng(seed)
    store.clock.seconds = START + 400
    store.start(**SETTINGS)
    rows = events(range(400), seed)
    # Logs before the live events, or among them; and too few of those to fill a window, or enough.
    is_live = (
        np.arange(400) + random.integers([1, 150][seed % 2], size=400) >= [395, 300][seed % 3 > 0]
    )
    live = [row for row, own in zip(rows, is_live, strict=True) if own]
    past = [row for row, own in zip(rows, is_live, strict=True) if not own]
    store.send(*live)
    for start in random.permutation(range(0, len(past), 45)):
        send(store, past[start : start + 45])
        if random.random() < 0.3:
            store.durable.checkpoint()
        if random.random() < 0.3:
            store.start(**SETTINGS)
    assert held(store.durable.live) == held(in_order(store, rows, **SETTINGS))


def test_posted_events_after_the_backlog_still_count_by_arrival(store):
    store.clock.seconds = START + 400
    store.start(windows=["3"])
    store.send(*events([390, 391, 392]))
    send(store, events(range(100)))
    store.send(*(late := events([200, 150, 101], seed=1)))
    [(_, scores, _)] = [
        own for (key, _), own in held(store.durable.live).items() if not key.segment
    ]
    assert scores == sorted(row["score"] for row in late)


def test_a_stray_time_among_live_events_does_not_let_the_backlog_in(store):
    store.clock.seconds = START + 400
    store.start(windows=["10"])
    store.send(*events([*range(390, 399), -1000]))
    send(store, events(range(100)))
    parts = store.durable.live.views()[0].contents.parts
    times = np.concatenate([block.events.time[rows] for block, rows in parts]) // SECOND - START
    assert np.count_nonzero(times >= 390) == 9


def test_a_backlog_stays_out_of_a_window_that_is_compacted(store):
    store.clock.seconds = START + 60_000
    store.start(windows=["20000", "50000", "all"], alert_enabled=False)
    live = [row | {"label": 1, "version": None} for row in events(range(30_000, 60_000))]
    store.send(*live)
    [series] = store.durable.live.engine.series.values()
    while sum(map(len, series.buffer.blocks)) > 10_000:
        assert compact_oldest(series.buffer, series._sample, 64)
    past = [row | {"label": 0, "version": None} for row in events(range(30_000))]
    for start in range(0, 30_000, 10_000):
        send(store, past[start : start + 10_000])
    supports = [np.sum(each["confusion"], axis=1).tolist() for each in store.results()]
    assert supports[0] == [0, pytest.approx(20_000, rel=0.02)]
    assert supports[1] == [pytest.approx(20_000, rel=0.05), 30_000]
    assert supports[2] == [30_000, 30_000]


def test_estimates_and_comparisons_keep_to_the_live_events(store):
    def of_both(rows):
        return [
            row | {"model": m, "id": row["time"], "version": None} for row in rows for m in "ab"
        ]

    def unlabelled(rows):
        return [row | {"model": "a", "label": None, "version": None} for row in rows]

    store.clock.seconds = START + 4000
    store.start(windows=["50"], estimate=True, compare=[("a", "b")], compare_memory="4KB")
    live = events(range(3900, 4000))
    store.send(*of_both(live), *unlabelled(live))
    before = store.durable.live.read().comparisons
    send(store, of_both(past := events(range(3000), seed=1)) + unlabelled(past))
    assert store.durable.live.read().comparisons == before
    predictions = store.durable.live.views()[0].cbpe.predictions.batches()
    assert np.concatenate([each.scores for each in predictions]).tolist() == [
        row["score"] for row in live[-50:]
    ]
