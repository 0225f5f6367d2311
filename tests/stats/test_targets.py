"""The values of --at-fpr, --at-top and --cost, against scikit-learn and brute force."""

import itertools

import numpy as np
import pytest
from sklearn.metrics import roc_curve

from monitor import InputError, replay
from monitor.settings import load_settings
from monitor.stats.catalog import asked_for
from monitor.stats.headlines import asked, threshold_of
from monitor.stats.sample import Sample
from monitor.stats.selection import select, selection_of
from monitor.stats.sketch import Sketch
from monitor.stats.sufficient import SufficientStats
from tests.support.streams import (
    START,
    Clock,
    flat,
    live_engine,
    random_stream,
    send,
    top_k_stream,
    without_some_scores,
)

SHARES = {"0_01": 0.01, "0_1": 0.1, "0_25": 0.25, "0_9": 0.9}
ASKED = {"at_fpr": SHARES.values(), "at_top": SHARES.values(), "cost": "fp=2,fn=7"}


def finite(value):
    return float(value) if np.isfinite(value) else None


def oracle(truth, score, weight):
    """Of one class. A score of -inf is that of a row which leaves it out."""
    truth, score, weight = truth[weight > 0], score[weight > 0], weight[weight > 0]
    positives, total, expected = weight[truth].sum(), weight.sum(), {}
    cuts = np.unique(score)[::-1]
    for name, share in SHARES.items():
        recall = threshold = None
        if truth.any() and not truth.all():
            fpr, tpr, at = roc_curve(
                truth, score.clip(-1e300), sample_weight=weight, drop_intermediate=False
            )
            best = np.argmax(tpr[fpr <= share + 1e-12])
            recall, threshold = tpr[best], finite(at[best])
        expected |= {f"recall_at_fpr_{name}": recall, f"threshold_at_fpr_{name}": threshold}
        room, tp = share * total, 0.0
        for cut in cuts:
            tied = weight[score == cut].sum()
            tp += weight[(score == cut) & truth].sum() * min(room / tied, 1)
            if (room := room - tied) < 1e-11 * total:
                break
        expected[f"precision_at_top_{name}"] = tp / (share * total)
        expected[f"recall_at_top_{name}"] = tp / positives if positives else None
        expected[f"threshold_at_top_{name}"] = finite(cut)
    costs = {cut: cost(truth, score >= cut, weight) for cut in (np.inf, *cuts)}
    least = min(costs.values())
    lowest = min(cut for cut, own in costs.items() if own < least + 1e-11)
    return expected | {"best_cost": least, "best_threshold_cost": finite(lowest)}


def cost(truth, flagged, weight):
    return np.average(2 * (flagged & ~truth) + 7 * (truth & ~flagged), weights=weight)


def columns(events, name, score_type="probability"):
    def score(event):
        if "score" in event:
            own = event["score"]
            return own if name == "1" else 1 - own if score_type == "probability" else -own
        own = event["scores"].get(name, -np.inf)
        if score_type == "logit":
            return own - np.logaddexp.reduce([s for n, s in event["scores"].items() if n != name])
        return own

    truth = np.array([event["label"] == name for event in events])
    weight = np.array([event.get("sample_weight", 1.0) for event in events])
    return truth, np.array(list(map(score, events))), weight


def assert_right(result, events, score_type="probability"):
    for name, found in result["per_class"].items():
        truth, score, weight = columns(events, name, score_type)
        if not weight.any() or np.isinf(score).all():
            continue
        expected = oracle(truth, score, weight)
        assert {key: found[key] for key in expected} == pytest.approx(expected, abs=1e-9), name
        matrix, code = np.array(result["confusion"]), result["classes"].index(name)
        errors = np.array([matrix[:, code].sum(), matrix[code].sum()]) - matrix[code, code]
        assert found["cost"] == pytest.approx(errors @ [2, 7] / matrix.sum(), abs=1e-9)


@pytest.mark.parametrize("weights", [False, True])
@pytest.mark.parametrize("score_type", ["probability", "logit", "raw"])
@pytest.mark.parametrize(("form", "seed"), [("binary", 1), ("binary", 2), ("scores", 4)])
def test_every_window_of_a_random_stream(form, seed, score_type, weights, log_file):
    events = random_stream(seed, 130, form, score_type, weights)
    for size, step in ((6, 13), (100, 15)):
        for result in replay(
            log_file(events), windows=[size], step=step, score_type=score_type, **ASKED
        ):
            assert_right(result, events[: result["seen"]][-size:], score_type)
            assert_within_intervals(result)


def assert_within_intervals(result):
    pairs = [(result["metrics"], result["intervals"])]
    pairs += zip(result["per_class"].values(), result["per_class_intervals"].values(), strict=True)
    for values, intervals in pairs:
        for name in asked(result["metrics"], thresholds=False):
            assert (values[name] is None) == (intervals[name] is None), name
            if own := intervals[name]:
                assert 0 <= own["low"] <= values[name] + 1e-12, name
                assert values[name] - 1e-12 <= own["high"] <= (7 if "cost" in name else 1), name


def test_rows_that_name_only_some_classes(log_file):
    events = top_k_stream(3, 300, k=2, weights=True)
    [result] = replay(log_file(events), **ASKED)
    assert_right(result, events)
    assert_within_intervals(result)


def test_a_tie_at_the_top_counts_as_the_mean_over_the_ways_to_break_it():
    label, score = np.array([1, 1, 0, 0, 1, 0]), np.array([0.9, 0.5, 0.5, 0.5, 0.5, 0.1])
    orders = map(np.array, itertools.permutations(range(6)))
    mean = np.mean([label[o][np.argsort(-score[o], kind="stable")[:3]].mean() for o in orders])
    [result] = replay({"label": label, "score": score}, at_top=0.5)
    assert result["metrics"]["precision_at_top_0_5"] == pytest.approx(mean)
    assert result["metrics"]["threshold_at_top_0_5"] == 0.5


def test_an_fpr_that_is_met_exactly_is_allowed():
    label = [0] * 29 + [1] + [0] * 71  # and 0.29 * 100 < 29
    [result] = replay({"label": label, "score": np.linspace(1, 0, 101)}, at_fpr=0.29)
    assert result["metrics"]["recall_at_fpr_0_29"] == 1


@pytest.mark.parametrize("score_type", ["probability", "logit", "raw"])
def test_the_thresholds_can_be_given_back(score_type, log_file):
    file = log_file(random_stream(2, 400, score_type=score_type, weights=True))
    settings = {"score_type": score_type, "at_fpr": 0.1, "cost": "fp=1,fn=3"}
    found = replay(file, **settings)[0]["metrics"]
    then = replay(file, threshold=found["threshold_at_fpr_0_1"], **settings)[0]["metrics"]
    assert then["recall"] == pytest.approx(found["recall_at_fpr_0_1"])
    assert then["specificity"] >= 0.9 - 1e-12
    then = replay(file, threshold=found["best_threshold_cost"], **settings)[0]["metrics"]
    assert then["cost"] == pytest.approx(found["best_cost"])


def test_several_classes_have_means_of_rates_and_costs_only_by_class(log_file):
    file = log_file(random_stream(4, 200, "scores"))
    [result], [of_cat] = replay(file, **ASKED), replay(file, positive="cat", **ASKED)
    for name in asked(result["metrics"]):
        each = [own[name] for own in result["per_class"].values()]
        is_rate = name.startswith(("recall", "precision"))
        assert result["metrics"][name] == (pytest.approx(np.mean(each)) if is_rate else None)
        assert of_cat["metrics"][name] == result["per_class"]["cat"][name]


def test_an_event_without_a_score_counts_only_in_the_cost(log_file):
    events = random_stream(2, 100)
    [few] = replay(log_file(without_some_scores(events, range(90, 100))), **ASKED)
    expected = oracle(*columns(events[:90], "1"))
    assert {name: few["metrics"][name] for name in expected} == pytest.approx(expected)
    (_, fp), (fn, _) = few["confusion"]
    assert few["metrics"]["cost"] == pytest.approx((2 * fp + 7 * fn) / 100)
    [many] = replay(log_file(without_some_scores(events, range(80, 100))), **ASKED)
    assert [name for name in asked(many["metrics"]) if many["metrics"][name] is not None] == [
        "cost"
    ]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("events", "settings"),
    [
        ([{"label": 1, "score": 0.9}], {}),
        ([{"label": 0, "score": 0.9}], {}),
        ([{"label": n % 2, "score": 0.5} for n in range(40)], {}),
        ([{"label": n % 2, "score": 1.0 - n % 2} for n in range(40)], {}),
        ([{"label": n % 2, "score": 0.5, "sample_weight": 0} for n in range(9)], {}),
        ([{"label": n % 2, "score": n / 9, "sample_weight": 1e9 ** (n % 3)} for n in range(9)], {}),
        ([{"label": "a", "prediction": "a"}], {}),
        ([{"label": "abc"[n % 3], "prediction": "ab"[n % 2]} for n in range(40)], {}),
        ([{"label": n % 2, "score": (n - 20) * 1e300} for n in range(40)], {"score_type": "raw"}),
        ([{"label": n % 2, "score": n} for n in range(150)], {}),  # withheld
        ([{"label": "ab"[n % 2], "scores": {"a": 1.0, "b": 0.0, "c": 0.0}} for n in range(9)], {}),
    ],
)
def test_degenerate_windows(events, settings):
    clock = Clock(START + 100_000)
    live = live_engine(clock, windows=["all", "1s"], **ASKED, **settings)
    send(live, *(event | {"time": START + 600 * n} for n, event in enumerate(events)))
    current = live.read()
    assert not current.failures
    for result in current.results:
        assert_within_intervals(result)


@pytest.mark.parametrize("scale", [1e-48, 1e49])
def test_scaling_every_weight_changes_nothing(scale, log_file):
    events = random_stream(2, 200, weights=True)
    scaled = [event | {"sample_weight": event["sample_weight"] * scale} for event in events]
    [before], [after] = replay(log_file(events), **ASKED), replay(log_file(scaled), **ASKED)
    for part in ("metrics", "intervals", "per_class_intervals"):
        assert flat(after[part]) == pytest.approx(flat(before[part]))


def test_asking_changes_no_other_value(log_file):
    file = log_file(random_stream(2, 400))
    plain, more = (flat(replay(file, windows=[200], **own)) for own in ({}, ASKED))
    assert {key: more[key] for key in plain} == plain


@pytest.mark.parametrize("score_type", ["probability", "logit"])
def test_a_sketch_is_close_in_the_far_tail_and_its_threshold_is_safe(score_type):
    random = np.random.default_rng(0)
    label = (random.random(400_000) < 0.01).astype(int)
    score = 2.5 * random.normal(size=len(label)) + 6 * label - 7
    score = 1 / (1 + np.exp(-score)) if score_type == "probability" else score
    sample = Sample(2, 1, score_type, label, label, score, None)
    exact, rounded = (
        {m.name: float(m.value(stats)) for m in asked_for([0.001], [0.001], (1, 20))}
        for stats in map(SufficientStats, (sample, Sketch.of(sample, 2048)))
    )
    for name in asked(exact, thresholds=False):
        assert rounded[name] == pytest.approx(exact[name], abs=0.003), name
    assert np.mean(score[label == 0] >= rounded["threshold_at_fpr_0_001"]) <= 0.001


def test_asking_is_enough_whatever_metrics_says():
    settings = load_settings({"metrics": "mcc", "at_fpr": ["1%,0.00001", 0.01]})
    names = ["recall_at_fpr_0_01", "threshold_at_fpr_0_01"]
    names += ["recall_at_fpr_0_00001", "threshold_at_fpr_0_00001"]
    assert selection_of(settings).names == ["mcc", *names]


def test_outputs_know_the_asked_metrics_by_their_names():
    selection = select(asked=asked_for([0.01], [1e-7], (1, 2)))
    assert asked(selection.names) == selection.asked
    for metric in selection.metrics:
        assert (threshold_of(metric.name) in selection.names) >= bool(metric.at_target)


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"at_fpr": 1}, "0.01 or 1%"),
        ({"at_fpr": 0}, "not above 0"),
        ({"at_top": 100}, "not a share"),
        ({"cost": "fn=20"}, "as in fp=1,fn=20"),
        ({"cost": ["fp=1,fn=20", "fp=1,fn=5"]}, "give one cost"),
        ({"cost": {"fp": -1, "fn": 2}}, "fp=-1 is not between"),
        ({"metrics": "recall_at_fpr_0_001"}, r"Add --at-fpr 0\.001\."),
        ({"metrics": "cost"}, "Add --cost"),
    ],
)
def test_bad_settings(settings, said):
    with pytest.raises(InputError, match=said):
        replay({"label": [0, 1], "score": [0.1, 0.9]}, **settings)
