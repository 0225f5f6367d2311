"""What is kept from one evaluation of a large window to the next gives way when it must."""

import numpy as np
import pytest
from msgspec.structs import replace
from pytest import approx
from sklearn.metrics import confusion_matrix, log_loss, roc_auc_score

from monitor.engine import buffer, condensing, view
from monitor.engine.blocks import Block, CompactedBlock
from monitor.engine.view import SeriesKey
from monitor.stats.sketch import Sketch
from tests.support.oracle import assert_right
from tests.support.streams import START, Clock, flat, live_engine, random_stream, send


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(view, "_LARGE", 1)
    monkeypatch.setattr(buffer, "_FULL_BLOCK", 256)
    monkeypatch.setattr(condensing, "MOST_ROWS", 16)


def blocks_of(live):
    return live.engine.series[SeriesKey("default")].buffer.blocks


@pytest.mark.parametrize("form", ["binary", "scores"])
def test_corrections_reach_the_sums_of_blocks(form):
    events = [e | {"time": None} for e in random_stream(2, 900, form)]
    live = live_engine(windows=[700])
    send(live, *({**event, "id": n, "label": None} for n, event in enumerate(events)))
    send(live, *({"id": n, "label": event["label"]} for n, event in enumerate(events)))
    assert_right(live.read().results[0], events[-700:])
    assert sum("_known" in vars(block) for block in blocks_of(live)) > 1
    for n in range(0, 900, 111):
        events[n]["label"] = events[n + 5]["label"]
        send(live, {"id": n, "label": events[n]["label"]})
    assert_right(live.read().results[0], events[-700:])


def test_a_new_class_leaves_the_results_as_if_nothing_were_kept(monkeypatch):
    events = [e | {"time": None} for e in random_stream(1, 600, "scores")]
    later = [e | {"time": None} for e in random_stream(2, 40, "scores")]
    live = live_engine(windows=[1000])
    send(live, *events)
    live.read()
    send(live, *later)
    [kept] = live.read().results
    assert len(kept["classes"]) == 4 and kept["events"] == 640
    monkeypatch.setattr(Block, "known", lambda *_: {})
    live.evaluator.outdate()
    assert flat(kept) == approx(flat(live.read().results[0]), abs=1e-12)


def test_a_block_forgets_what_was_worked_out_under_another_meaning():
    send(live := live_engine(), *random_stream(1, 5))
    [block], classes = blocks_of(live), live.views()[0].classes
    others = replace(classes, positive=0), replace(classes, order=(1, 0))
    for meaning in [(classes, "logit"), *((other, "probability") for other in others)]:
        block.known(classes, "probability")["sum"] = 1
        assert block.known(classes, "probability") and not block.known(*meaning)


def test_a_window_past_the_limit_follows_new_events_and_corrections(monkeypatch):
    random, count, clock = np.random.default_rng(0), 60_000, Clock(START + 3600)
    label = (random.random(count) < 0.3).astype(int)
    score, times = random.beta(2 + 2 * label, 3), START + np.linspace(0, 3599, count)
    live = live_engine(clock, windows=["2h"], memory_limit="2MiB")
    series = lambda: live.engine.series[SeriesKey("default")]  # noqa: E731

    def check(stop):
        [result], truth, scores = live.read().results, label[:stop], score[:stop]
        assert result["confusion"] == confusion_matrix(truth, scores >= 0.5).tolist()
        assert result["metrics"]["log_loss"] == approx(log_loss(truth, scores))
        error = abs(result["metrics"]["roc_auc"] - roc_auc_score(truth, scores))
        assert error <= result["auc_error_bound"] + 1e-12

    for stop in range(10_000, count + 1, 10_000):
        rows = range(stop - 10_000, stop)
        send(live, *({"id": n, "score": score[n], "time": times[n]} for n in rows))
        send(live, *({"id": n, "label": int(label[n]), "time": times[n]} for n in rows))
        live.tidy()
        check(stop)
    assert series().buffer.compacted
    assert any(Sketch in vars(block).get("_known", (0, {}))[1] for block in blocks_of(live))

    with monkeypatch.context() as unchanged:
        unchanged.setattr(CompactedBlock, "merge_many", None)
        assert series().view(series().windows[0]).sketch().support().sum() == count
    label[rows := np.arange(0, count, 97)] ^= 1
    send(live, *({"id": n, "label": int(label[n])} for n in rows.tolist()))
    check(count)

    held = series().usage().fixed
    clock.seconds += 3 * 3600
    assert live.read().results[0]["events"] == 0 and series().usage().fixed < held - 100_000
