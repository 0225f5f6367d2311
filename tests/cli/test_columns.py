"""A result's values do not depend on how the others were asked for."""

import csv

import numpy as np
from pytest import approx

from monitor import replay, worst_segments


def test_a_beta_that_is_given_twice_shifts_no_column(evalmon, log_file):
    log = log_file([{"label": n % 3 // 2, "score": n / 9} for n in range(9)])
    twice, once = (evalmon("replay", log, "--betas", b, "--format=csv") for b in ("2,2.0", "2"))
    header, row = csv.reader(twice.out.splitlines())
    assert len(header) == len(set(header)) == len(row) and twice.out == once.out


def test_weighted_segments_have_the_same_evidence_without_intervals():
    random = np.random.default_rng(0)
    label, shop = random.integers(2, size=3000), random.choice(list("abc"), 3000)
    score = (random.random(3000) + label * np.where(shop == "a", 0.2, 0.4)) / 1.4
    log = {"label": label, "score": score, "shop": shop}
    log["sample_weight"] = random.lognormal(0, 1.2, 3000)

    def evidence(metrics, **more):
        results = replay(log, segments=["shop"], metrics=metrics, **more)
        return [each["evidence"] for each in worst_segments(results)]

    assert (expected := evidence(None))[0] > 0
    for metrics in ("roc_auc,accuracy", "roc_auc,intervals"):
        assert evidence(metrics) == approx(expected)
    assert evidence("roc_auc", step=500) == approx(expected)
