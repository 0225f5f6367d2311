"""What holds for every metric of the catalog."""

import random

import pytest

from monitor import InputError, replay
from monitor.stats.selection import select
from tests.support.streams import flat, random_stream

FORMS = pytest.mark.parametrize("form", ["binary", "scores"])


def untimed(form, **options):
    return [event | {"time": None} for event in random_stream(1, 200, form, **options)]


def values(result):
    return flat([result["metrics"], result["per_class"]])


@FORMS
def test_order_does_not_matter(form, log_file):
    events = untimed(form, weights=True)
    shuffled = random.Random(0).sample(events, len(events))
    assert flat(replay(log_file(shuffled))) == pytest.approx(flat(replay(log_file(events))))


def test_names_of_classes_do_not_matter(log_file):
    events, new = untimed("scores"), {"fox": "a", "cat": "c", "dog": "b"}
    renamed = [
        {"label": new[e["label"]], "scores": {new[name]: s for name, s in e["scores"].items()}}
        for e in events
    ]
    [before], [after] = replay(log_file(events)), replay(log_file(renamed))
    assert after["metrics"] == pytest.approx(before["metrics"])
    for name in new:
        assert after["per_class"][new[name]] == pytest.approx(before["per_class"][name])


@FORMS
def test_weight_two_is_the_row_twice(form, log_file):
    events = untimed(form)
    weighted = [event | {"sample_weight": 2} for event in events[:70]] + events[70:]
    [twice], [heavy] = replay(log_file(events[:70] + events)), replay(log_file(weighted))
    assert values(heavy) == pytest.approx(values(twice))


@FORMS
@pytest.mark.parametrize("scale", [1e-48, 7, 1e49])
def test_scaling_every_weight_changes_nothing(form, scale, log_file):
    events = untimed(form, weights=True)
    scaled = [event | {"sample_weight": event["sample_weight"] * scale} for event in events]
    [before], [after] = replay(log_file(events)), replay(log_file(scaled))
    for part in ("metrics", "intervals", "per_class_intervals"):
        assert flat(after[part]) == pytest.approx(flat(before[part]))


@FORMS
def test_values_stay_in_their_range_and_in_their_interval(form, log_file):
    for result in replay(log_file(untimed(form, weights=True)), windows=[8]):
        for metric in select().metrics:
            value, interval = result["metrics"][metric.name], result["intervals"].get(metric.name)
            low, high = metric.range
            assert value is None or low <= value <= high, metric.name
            if interval:
                assert low <= interval["low"] <= value + 1e-12, metric.name
                assert value - 1e-12 <= interval["high"] <= high, metric.name


@pytest.mark.parametrize("weight", [1e160, 1e-200])
def test_a_weight_that_would_overflow_is_rejected(weight):
    with pytest.raises(InputError, match="between 1e-50 and 1e50"):
        replay({"label": [0, 1], "score": [0.1, 0.9], "sample_weight": [1, weight]})


def test_a_name_brings_its_averages_but_not_micro():
    assert select(["f1", "roc_auc_ovo"]).names == ["roc_auc_ovo", "f1", "f1_macro", "f1_weighted"]
    assert select(["fbeta"], [0.5]).names == ["fbeta_0_5", "fbeta_0_5_macro", "fbeta_0_5_weighted"]
    assert not select(["f1"]).intervals
    assert select(["f1", "intervals"]).intervals


def test_an_unknown_name_gets_a_suggestion():
    with pytest.raises(InputError, match="Did you mean 'roc_auc'"):
        select(["rocauc"])
