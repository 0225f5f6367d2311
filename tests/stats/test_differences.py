from functools import partial

import numpy as np
import pytest
from pytest import approx
from scipy import stats
from sklearn import metrics

from benchmarks.comparison_simulation import CASES, FORTNIGHTS, rejections, rivals, swapped, winners
from benchmarks.traffic import Traffic
from monitor.api.compare import compare
from monitor.outputs.comparison import scope
from monitor.stats.comparison import METRICS


def components(own, scores, weight):
    """DeLong's, from every pair of a positive and a negative."""
    wins = (np.sign(scores[own, None] - scores[None, ~own]) + 1) / 2
    return np.average(wins, 1, weight[~own]), np.average(wins, 0, weight[own])


def quadratic(label, a, b, weight, code):
    """The difference in a class's AUC, and each event's part in its standard error."""
    own, parts = label == code, np.zeros(len(label))
    sides = zip(components(own, a, weight), components(own, b, weight), (own, ~own), strict=True)
    for ours, theirs, rows in sides:
        shares = weight[rows] / weight[rows].sum()
        gap, size = shares @ (ours - theirs), 1 / (shares @ shares)
        parts[rows] = shares * (ours - theirs - gap) * np.sqrt(size / (size - 1))
    return gap, parts


def two_models(seed, classes, count=60, decimals=8):
    random = np.random.default_rng(seed)
    label = random.permutation(np.arange(count) % classes)
    signal = random.normal(size=(count, classes)) + np.eye(classes)[label]
    odds = np.exp(signal + random.normal(size=(2, count, classes)))
    return label, *(odds / odds.sum(axis=-1, keepdims=True)).round(decimals)


def se_of(test):
    return (test["high"] - test["low"]) / 2 / stats.norm.ppf(0.975)


@pytest.mark.parametrize("seed", range(6))
def test_two_classes_equal_delongs_covariance_matrices(seed):
    label, a, b = two_models(seed, 2, decimals=1 + seed % 2 * 7)
    ours, theirs = (components(label == 1, s[:, 1], np.ones(60)) for s in (a, b))
    covariance = sum(np.cov(pair) / len(pair[0]) for pair in zip(ours, theirs, strict=True))
    z = (ours[0].mean() - theirs[0].mean()) / np.sqrt([1, -1] @ covariance @ [1, -1])
    logs = [{"label": label, "score": scores[:, 1]} for scores in (a, b)]
    test = compare(*logs)["roc_auc"]
    assert (test["z"], test["p"]) == approx((z, 2 * stats.norm.sf(abs(z))), abs=1e-12)
    assert se_of(compare(*logs, unpaired=True)["roc_auc"]) == approx(np.sqrt(covariance.trace()))


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(("classes", "decimals"), [(2, 1), (3, 8), (4, 1)])
def test_each_class_and_their_mean_equal_the_quadratic_definition(classes, decimals, weighted):
    label, a, b = two_models(classes, classes, decimals=decimals)
    weight = np.random.default_rng(0).gamma(2, size=60) if weighted else np.ones(60)
    result = compare(*({"label": label, "scores": s, "sample_weight": weight} for s in (a, b)))
    expected = [quadratic(label, a[:, code], b[:, code], weight, code) for code in range(classes)]
    for code, (gap, parts) in enumerate(expected):
        test = result["per_class"][str(code)]["roc_auc"]
        assert test["a"] == approx(
            metrics.roc_auc_score(label == code, a[:, code], sample_weight=weight)
        )
        assert (test["difference"], se_of(test)) == approx((gap, np.linalg.norm(parts)), abs=1e-12)
    gap, parts = (np.mean(each, axis=0) for each in zip(*expected, strict=True))
    macro = result["roc_auc_macro"]
    assert (macro["difference"], se_of(macro)) == approx((gap, np.linalg.norm(parts)), abs=1e-12)


@pytest.mark.parametrize("classes", [2, 3])
def test_counted_metrics_equal_scikit_learns_and_vary_as_its_gradient_says(classes):
    label, a, b = two_models(1, classes, count=3000)
    a, b, average = a.argmax(1), b.argmax(1), "binary" if classes == 2 else "macro"
    result = compare({"label": label, "prediction": a}, {"label": label, "prediction": b})
    kinds, counts = np.unique([label, a, b], axis=1, return_counts=True)
    oracles = {
        "mcc": metrics.matthews_corrcoef,
        "accuracy": metrics.accuracy_score,
        "f1": lambda *both, **weight: metrics.f1_score(*both, average=average, **weight),
    }
    for name, oracle in oracles.items():

        def gap(weight, oracle=oracle):
            ours, theirs = (oracle(kinds[0], own, sample_weight=weight) for own in kinds[1:])
            return ours - theirs

        gradient = [(gap(counts + step) - gap(counts)) * 1e3 for step in np.eye(len(counts)) / 1e3]
        assert result[name]["a"] == approx(oracle(label, a))
        assert result[name]["difference"] == approx(gap(counts))
        assert se_of(result[name]) == approx(np.sqrt(counts @ np.square(gradient)), rel=2e-3)
    assert result["roc_auc"]["p"] is None and "MCC" in result["verdict"]


@pytest.mark.parametrize("case", ["paired, 500 events", "unpaired, 500 events each"])
def test_equal_models_are_told_apart_in_one_run_of_twenty(case, monkeypatch):
    monkeypatch.setattr("monitor.stats.differences._curve", lambda *_: {})  # most of the time
    for name, share in rejections(CASES[case], 3000, seed=1).items():
        assert 0.04 <= share <= 0.06, name


def test_the_mljar_models_differ(data):
    logs = [data / f"public/mljar_income_{name}.csv" for name in ("decision_tree", "xgboost")]
    result = compare(*logs)
    assert result["better"] == "mljar_income_xgboost" and result["events"] == 6512
    for name in ("roc_auc", "mcc", "f1", "accuracy"):
        assert result[name]["high"] < 0 and result[name]["p"] < 1e-9


def test_a_model_does_not_differ_from_itself_as_logits_or_in_another_order_of_classes():
    label, scores, _ = two_models(0, 3)
    names = np.array(["cat", "dog", "fox"])
    logits = np.log(scores[:, ::-1]) + 3
    a = {"label": names[label], "scores": scores, "model": "a"}
    b = {"label": np.char.upper(names[label]), "scores": logits, "model": "b"}
    models = {
        "a": {"classes": "cat,dog,fox"},
        "b": {"classes": "FOX,DOG,CAT", "score_type": "logit"},
    }
    result = compare(a, b, models=models)
    tests = [result["mcc"], result["f1"], *(c["roc_auc"] for c in result["per_class"].values())]
    assert [(test["difference"], test["p"]) for test in tests] == [approx((0, 1))] * 5
    assert result["verdict"].startswith("No difference")


def test_the_scale_of_weights_changes_nothing():
    label, a, b = two_models(0, 3)
    weight = np.arange(60) % 4
    small, large = (
        compare(*({"label": label, "scores": s, "sample_weight": weight * by} for s in (a, b)))
        for by in (1e-6, 1e6)
    )
    for name in ("roc_auc", "mcc", "f1", "accuracy"):
        assert small[name] == approx(large[name])


def test_a_few_events_prove_nothing():
    result = compare(*({"label": [0, 0, 1, 1], "score": s} for s in ([0, 0, 1, 1], [1, 1, 0, 0])))
    assert result["roc_auc"]["difference"] == 1 and result["roc_auc"]["p"] is None
    assert result["better"] is None and not result["enough_events"]


def test_a_class_of_one_event_leaves_the_mean_testable():
    label, a, b = two_models(0, 3)
    label = np.append(label[1:] % 2, 2)
    result = compare({"label": label, "scores": a}, {"label": label, "scores": b})
    assert result["per_class"]["2"]["roc_auc"]["p"] is None and result["roc_auc"]["p"] > 0


def test_the_verdict_says_when_a_threshold_spoils_the_better_ranking():
    label, a, b = two_models(0, 2, count=2000)
    sharp = (a[:, 1] + b[:, 1]) / 3.7
    result = compare({"label": label, "score": sharp}, {"label": label, "score": b[:, 1]})
    assert result["better"] == "a" and "predicted classes of b are better" in result["verdict"]


def test_no_winner_is_named_between_models_whose_names_are_swapped_by_day():
    def make(random):
        return swapped(Traffic(1000, 14, daily=0.05).whole(random), random, by_coin=True)

    paired, unpaired, *untimed = winners(make, runs=50)
    assert max(paired, unpaired) <= 0.12 and min(untimed) >= 0.2


def test_independent_timed_events_keep_most_of_the_power():
    *timed, paired, unpaired = winners(partial(rivals, FORTNIGHTS["independent"], 0.03), runs=50)
    assert timed[0] >= 0.85 * paired > 0.6 and timed[1] >= 0.8 * unpaired > 0.4


def test_with_a_design_effect_p_is_small_just_when_the_interval_leaves_out_zero():
    random, tests = np.random.default_rng(0), []
    for gap in np.linspace(0, 0.08, 15):
        pair = rivals(FORTNIGHTS["bursts of 50 by user"], gap, random)
        result = compare(*(each.columns() for each in pair))
        tests += [result[name] for name in METRICS if "design_effect" in result[name]]
    small = [test["p"] < 0.05 for test in tests]
    assert small == [test["low"] * test["high"] > 0 for test in tests]
    assert 10 < sum(small) < len(small) - 10


@pytest.mark.parametrize("unpaired", [False, True])
def test_the_times_of_one_log_are_enough(unpaired):
    random = np.random.default_rng(0)
    timed, other = (e.columns() for e in rivals(Traffic(2000, 14, daily=0.08), 0, random))
    del other["time"]
    one_way, back = (compare(*logs, unpaired=unpaired) for logs in ((timed, other), (other, timed)))
    assert one_way["roc_auc"]["design_effect"] > 4
    assert back["roc_auc"]["z"] == approx(-one_way["roc_auc"]["z"])
    assert "events count as one independent event" in scope(one_way)
