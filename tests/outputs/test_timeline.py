import pickle

import numpy as np
import pytest
from msgspec.structs import replace
from sklearn.metrics import roc_auc_score

from benchmarks.traffic import Traffic
from monitor import draw, replay
from monitor.outputs.snapshot.timeline import LIVE_WINDOWS, timeline_of
from monitor.server.snapshots.past import WindowPast
from monitor.units import DAY, format_time
from tests.alerts.test_detection import days
from tests.support.alerts import Watching
from tests.support.figures import columns, snapshot_from, texts
from tests.support.streams import live_engine, send

MONTH = Traffic(4000, 30).whole(np.random.default_rng(0)).columns()


def assert_shows(timeline, results):
    assert timeline["seen"] == [result["seen"] for result in results]
    for name, own in timeline["metrics"].items():
        values = [result["metrics"][name] for result in results]
        assert own["value"] == pytest.approx(values, abs=2e-3 if name == "roc_auc" else 1e-5)


@pytest.mark.parametrize("window", ["1d", "all", "7d", "5m"])
def test_a_month_is_told_by_day(window):
    settings = {"windows": [window], "metrics": ["roc_auc", "mcc"], "step": "1d"}
    timeline, results = snapshot_from(MONTH, **settings)["timeline"], replay(MONTH, windows=["1d"])
    assert timeline["source"] == "A point for each 1d"
    assert_shows(timeline, results)
    assert timeline["end"][:-1] == [result["end"] for result in results[:-1]]
    assert timeline["end"][-1] == format_time(int(MONTH["time"][-1].astype(int)))


def test_a_short_window_is_kept_to_as_far_back_as_the_history_allows():
    timeline = snapshot_from(MONTH, windows=["6h"], metrics=["mcc"])["timeline"]
    assert timeline["source"] == "A point for each 6h, or more where the history is coarser"
    assert 15 * 4 + 14 <= len(timeline["seen"]) <= 16 * 4 + 15


def test_an_untimed_log_is_told_by_events_however_long():
    short = columns(5000)
    timeline = snapshot_from(short, windows=[500])["timeline"]
    assert_shows(timeline, replay(short, windows=[500]))
    assert set(timeline["end"]) == {None}

    long = columns(300_010)
    timeline = snapshot_from(long, alerting=False)["timeline"]
    assert 30 < len(timeline["seen"]) <= 100 and timeline["seen"][-2:] == [295_000, 300_010]
    parts = np.split(np.arange(300_010), timeline["seen"][:-1])
    aucs = [roc_auc_score(long["label"][part], long["score"][part]) for part in parts]
    assert timeline["metrics"]["roc_auc"]["value"] == pytest.approx(aucs, abs=2e-3)


def test_events_of_one_instant_are_told_by_events():
    snapshot = snapshot_from(columns(1000) | {"time": np.full(1000, 1.8e9)}, windows=["1h"])
    assert snapshot["timeline"]["seen"] == [200, 400, 600, 800, 1000]
    assert "Events seen" in texts(draw(snapshot, "timeline"))


def test_a_burst_after_a_trickle_is_told_by_events():
    times = 1.8e9 + np.append(np.arange(50) * 60, 3000 + np.arange(3950) / 200)
    snapshot = snapshot_from(columns(4000) | {"time": times}, windows=["1m"])
    assert snapshot["timeline"]["seen"] == list(range(200, 4001, 200))


@pytest.mark.parametrize(("last", "axis"), [(60, "Time (UTC)"), (0.001, "Events seen")])
def test_points_that_time_would_pile_up_are_drawn_by_events(last, axis):
    times = 1.8e9 + np.cumsum([60] * 3000 + [last] * 1000)
    snapshot = snapshot_from(columns(4000) | {"time": times}, windows=[200])
    assert axis in texts(draw(snapshot, "timeline"))


def test_a_live_timeline_looks_back_a_fixed_way_and_reuses_its_points():
    every, known = days(Traffic(3000, 0), 0, 81), {}
    watching = Watching(windows=["1d"], alerting=False).feed(*every[:80])
    selection = watching.live.engine.selection
    timeline_of(watching.live.views()[0], selection, LIVE_WINDOWS, known)
    before = dict(known)
    [view] = watching.feed(every[80]).live.views()
    timeline = timeline_of(view, selection, LIVE_WINDOWS, known)
    assert timeline["end"][0] == format_time(int(every[21].time[0]) // DAY * DAY + DAY)
    assert sum(known[key] is before.get(key) for key in known) > 30
    assert (
        timeline["metrics"]["mcc"]["value"]
        == (timeline_of(view, selection, LIVE_WINDOWS)["metrics"]["mcc"]["value"])
    )
    assert timeline_of(replace(view, history=None), selection) is None


def test_a_corrected_label_changes_a_remembered_point():
    live, known = live_engine(windows=[1000]), {}
    send(live, *({"id": n, "score": 0.9 if n % 2 else 0.1} for n in range(400)))
    send(live, *({"id": n, "label": n % 2} for n in range(400)))

    def mcc():
        timeline = timeline_of(live.views()[0], live.engine.selection, LIVE_WINDOWS, known)
        return timeline["metrics"]["mcc"]["value"]

    assert mcc() == [1, 1]
    send(live, *({"id": n, "label": 1 - n % 2} for n in range(200)))
    assert mcc() == [-1, 1]


def test_the_worker_is_sent_a_fraction_of_the_history():
    live = Watching(windows=[1000]).feed(*days(Traffic(10_000, 0), 0, 100)).live
    [view], past = live.views(), WindowPast(live.engine.selection)
    sent = pickle.dumps((past.apart(view), past.lately(view, [])))
    assert len(sent) < len(pickle.dumps(view.history)) / 2


def test_estimates_alone_give_a_timeline(log_file):
    known, later = columns(2000), columns(30_000, seed=1)
    reference = log_file(
        {"label": int(label), "score": score} for label, score in zip(*known.values(), strict=True)
    )
    settings = {"estimate": True, "reference": reference, "windows": [50], "metrics": ["mcc"]}
    snapshot = snapshot_from({"score": later["score"]}, **settings)
    own = snapshot["timeline"]["metrics"]["mcc"]
    assert set(own["value"]) == {None} and 140 < len(own["estimated"]) < 290
    assert own["estimated"][-1] == round(snapshot["result"]["estimated"]["metrics"]["mcc"], 5)
    assert "estimated" in texts(draw(snapshot, "timeline"))
