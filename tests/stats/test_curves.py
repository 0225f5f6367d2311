import numpy as np
import pytest
from sklearn import metrics

from monitor.stats import curves
from monitor.stats.curves import TOLERANCE, thin
from monitor.stats.scores import Scores, ScoreTable


def case(seed, events=300, share=0.3):
    random = np.random.default_rng(seed)
    label = random.random(events) < share
    score = (random.normal(size=events) + 1.5 * label).round([1, 12][seed % 2])
    weight = random.gamma(2, size=events) if seed % 4 > 1 else None
    sides = [
        Scores.sort(score[side], None if weight is None else weight[side])
        for side in (label, ~label)
    ]
    return label, score, weight, sides


def distances(points, to):
    return np.abs(np.transpose(points)[:, None] - np.transpose(to)[None]).max(axis=2).min(axis=1)


@pytest.mark.parametrize("seed", range(8))
def test_roc_corners_are_scikit_learns(seed):
    label, score, weight, sides = case(seed)
    ours = curves.roc(ScoreTable.of(*sides))
    theirs = metrics.roc_curve(label, score, sample_weight=weight, drop_intermediate=False)[:2]
    assert distances(ours, theirs).max() < 1e-12
    area = metrics.roc_auc_score(label, score, sample_weight=weight)
    assert metrics.auc(*ours) == pytest.approx(area, abs=1e-12)


@pytest.mark.parametrize("seed", range(8))
def test_precision_recall_steps_are_scikit_learns(seed):
    label, score, weight, sides = case(seed)
    ours = curves.precision_recall(ScoreTable.of(*sides))
    precision, recall, _ = metrics.precision_recall_curve(label, score, sample_weight=weight)
    assert distances(np.array(ours)[:, 1::2], (recall, precision)).max() < 1e-12
    area = metrics.average_precision_score(label, score, sample_weight=weight)
    assert metrics.auc(*ours) == pytest.approx(area, abs=1e-12)


@pytest.mark.parametrize("seed", range(4))
def test_counts_at_thresholds_are_scikit_learns(seed):
    label, score, weight, sides = case(seed)
    cuts = np.sort([-9.0, 0.05, 9.0, *score[:5]])
    for cut, matrix in zip(cuts, curves.at_thresholds(*sides, cuts).matrix, strict=True):
        expected = metrics.confusion_matrix(label, score >= cut, sample_weight=weight)
        assert matrix == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize(("seed", "share"), [(0, 0.3), (1, 0.3), (3, 0.3), (5, 0.01)])
def test_a_thinned_curve_keeps_its_shape_on_both_kinds_of_axis(seed, share):
    whole = curves.roc(ScoreTable.of(*case(seed, 300_000, share)[3]))
    kept = thin(*whole, most=250)
    assert len(kept) <= 250
    assert (kept[0], kept[-1]) == (0, len(whole.fpr) - 1)
    x = np.concatenate([np.geomspace(1e-6, 1, 5000), np.linspace(0, 1, 5000)])
    gaps = np.interp(x, *whole) - np.interp(x, whole.fpr[kept], whole.tpr[kept])
    assert np.abs(gaps).max() < 3 * TOLERANCE


def test_thinning_keeps_a_narrow_dip_in_either_curve():
    x, flat = np.linspace(0, 1, 100_000), np.full(100_000, 0.9)
    dipped = flat.copy()
    dipped[31_337] = 0.2
    assert 31_337 in thin(x, flat, dipped, most=20)


@pytest.mark.parametrize("seed", [1, 3])
def test_a_long_table_is_drawn_from_few_rows_that_keep_its_shape(seed):
    label, score, weight, sides = case(seed, 300_000)
    table = ScoreTable.of(*sides)
    ours, (recall, precision) = curves.roc(table), curves.precision_recall(table)
    assert len(ours.fpr) < len(table.scores)
    fpr, tpr, _ = metrics.roc_curve(label, score, sample_weight=weight)
    x = np.concatenate([np.geomspace(1e-6, 1, 5000), np.linspace(0, 1, 5000)])
    assert np.abs(np.interp(x, *ours) - np.interp(x, fpr, tpr)).max() < TOLERANCE / 10
    area = metrics.average_precision_score(label, score, sample_weight=weight)
    assert metrics.auc(recall, precision) == pytest.approx(area, abs=1e-6)
    true, found, _ = metrics.precision_recall_curve(label, score, sample_weight=weight)
    at = np.flatnonzero(found[:-1] > found[1:])  # where a threshold passes a positive
    gaps = np.interp(found[at] * (1 - 1e-9), recall, precision) - true[at]
    assert np.abs(gaps).max() < TOLERANCE
