"""What a replay says has happened, against what was done to the log."""

import numpy as np
import pytest
from sklearn.metrics import recall_score, roc_auc_score

from benchmarks.traffic import Traffic
from monitor.api.replay import _read
from monitor.outputs.findings.backtest import ReplayFindings
from monitor.settings.calls import REPLAY
from tests.support.figures import columns, month


def found(log, **settings):
    run, _ = _read(REPLAY, [log], {"report": "unwritten", "alert_drift": False, **settings}, None)
    list(run.floors.watch(run.results()))
    return ReplayFindings(run.engine, run.alerts)["default"]


def test_a_fall_has_its_true_dates_size_and_cause():
    log = month(share=0.3)
    [concern], chronicle = found(log, segments=["country"], windows=["1d"])
    [fall], during = chronicle.falls, slice(19 * 1500, 24 * 1500)
    auc = roc_auc_score(log["label"][during], log["score"][during])
    assert fall.value == pytest.approx(auc, abs=0.005)
    assert (
        f"to {fall.value:.3f} from 20 to 24 June 2027. Most of it is country = BR (0."
        in concern.cause
    )
    assert fall.blamed.value == pytest.approx(0.5, abs=0.04) and fall.blamed.share > 0.85
    assert chronicle.heat[0].name == "country = BR"
    dark = [day for day, cell in enumerate(chronicle.heat[0].cells) if cell.shade > 3]
    assert dark == list(range(19, 24))
    days = [
        roc_auc_score(*(log[k].reshape(30, -1)[d] for k in ("label", "score"))) for d in range(30)
    ]
    assert chronicle.timeline.data["metrics"]["ROC AUC"]["value"] == pytest.approx(days, abs=0.002)


def test_a_small_segment_that_fell_is_found_without_any_alert():
    [concern, _], chronicle = found(month(share=0.03), segments=["country"], alerting=False)
    assert concern.cause.startswith("In country = BR, ROC AUC fell from its usual 0.")
    assert concern.cause.endswith("from 20 to 24 June 2027.") and not chronicle.falls[0].fired


def test_a_fall_of_all_blames_no_segment_not_even_the_largest():
    log = month(fallen=(), share=0.8, a_day=700)
    log["score"][-3500:] = np.random.default_rng(0).permutation(log["score"][-3500:])
    [concern], chronicle = found(log, segments=["country"])
    assert (
        concern.badge == "degraded" and "has fallen" in concern.cause and "BR" not in concern.cause
    )
    assert len(chronicle.falls) == 1


def test_scores_that_sank_are_told_by_recall_and_without_times_by_events():
    log = columns(16_000, skill=2.2)
    log["score"][9000:12_000] /= 3
    [concern], chronicle = found(log)
    [fall] = chronicle.falls
    assert (fall.during.start, fall.during.stop) == pytest.approx((9000, 12_000), abs=100)
    part = slice(fall.during.start, fall.during.stop)
    truth = recall_score(log["label"][part], log["score"][part] >= 0.5)
    assert fall.value == pytest.approx(truth)
    assert concern.cause.startswith("Recall of class 1 fell") and " in events " in concern.cause
    assert list(chronicle.timeline.data["metrics"]) == ["ROC AUC", "Recall of class 1"]


def test_a_class_that_collapsed_is_named():
    log = columns(14_000, 5, skill=3)
    log["scores"][11_000:, 3] = 1e-6
    concerns, _ = found(log)
    assert "class 3" in concerns[0].cause


@pytest.mark.parametrize(("skill", "badge"), [(-1.5, "worse than chance"), (0, "at chance")])
def test_a_model_that_never_worked_is_no_calm_one(skill, badge):
    assert found(columns(3000, skill=skill)).concerns[0].badge == badge


def test_a_warning_that_ended_and_a_limit_are_told_as_such():
    log = month(fallen=(), a_day=600)
    log["time"] = log["time"] // 86400 * 86400  # only dates
    log["score"][12_000:15_000] = 0.5
    said = [
        each.sentence for each in found(log, alert_drift=True, floors=["log_loss=0.5@1d"]).concerns
    ]
    assert "from 21 to 25 June 2027" in said[0] and said[1].startswith("It was above its limit")
    assert said[2].startswith("Its scores moved, and came back. They were unusual from 2")


def test_dependent_traffic_without_a_fault_has_no_finding():
    random = np.random.default_rng(0)
    stream = Traffic(1000, 60, hourly=0.04, weekend=0.03, daily=0.02, burst=20, by_user=0.1)
    log = stream.whole(random).columns()
    log["shop"] = np.repeat(random.integers(6, size=len(log["label"])), 20)[: len(log["label"])]
    [concern], _ = found(log, segments=["shop"])
    assert (concern.badge, concern.cause[:15]) == ("ok", "No alert fired.")
