"""Rows that name only the winning class, as a Hugging Face pipeline gives them."""

import numpy as np
import pytest
from pytest import approx
from sklearn.metrics import confusion_matrix, log_loss, roc_auc_score

from monitor import Monitor


def monitored(names, label, chances, batch, **settings):
    monitor = Monitor(**settings)
    scores = [[{"label": names[row.argmax()], "score": row.max()}] for row in chances]
    for start in range(0, len(label), batch):
        rows = slice(start, start + batch)
        monitor.update_many(label=names[label[rows]], scores=scores[rows])
        result = monitor.results()[0]
    return result


@pytest.mark.parametrize("threshold", [None, 0.3])
@pytest.mark.parametrize("batch", [1, 80])
def test_of_two_classes_the_loser_has_the_rest(batch, threshold):
    chance = (random := np.random.default_rng(0)).random(80)
    label, names = (random.random(80) < chance).astype(int), np.array(["NEGATIVE", "POSITIVE"])
    settings = {"threshold": threshold, "classes": list(names)} if threshold else {}
    result = monitored(names, label, np.transpose([1 - chance, chance]), batch, **settings)
    assert result["metrics"]["roc_auc"] == approx(roc_auc_score(label, chance))
    assert result["metrics"]["log_loss"] == approx(log_loss(label, chance))
    assert result["confusion"] == confusion_matrix(label, chance >= (threshold or 0.5)).tolist()


def test_a_third_class_leaves_nothing_of_that():
    chances = np.random.default_rng(0).dirichlet([1, 1, 1], 90)
    chances = chances[np.argsort(chances.argmax(axis=1) == 2, kind="stable")]
    label, names = chances.argmax(axis=1), np.array(["cat", "dog", "fox"])
    label[:40] = label[:40][::-1]
    result = monitored(names, label, chances, batch=20)
    named = np.where(chances == chances.max(axis=1, keepdims=True), chances, -1)
    expected = np.mean([roc_auc_score(label == code, named[:, code]) for code in range(3)])
    assert result["metrics"]["roc_auc"] == approx(expected)
    assert result["metrics"]["log_loss"] is None
