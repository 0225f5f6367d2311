import numpy as np
import pytest
from prometheus_client import CollectorRegistry

from monitor import Monitor


def samples(limit):
    random, count = np.random.default_rng(0), 20_000
    label, shop = random.integers(50, size=count), random.integers(300, size=count)
    is_wrong = (random.random(count) < 0.05) | (label == 7) | (shop == 13)
    prediction = np.where(is_wrong, (label + 1) % 50, label)
    monitor = Monitor(windows=["1h"], segments=["shop"], limits={"samples": limit})
    monitor.update_many({"label": label, "prediction": prediction, "shop": shop})
    monitor.register(registry := CollectorRegistry())
    return {
        (sample.name, *sorted(sample.labels.items())): sample.value
        for family in registry.collect()
        for sample in family.samples
        if "timestamp" not in sample.name
    }


@pytest.mark.parametrize("limit", [2000, 400, 200])
def test_a_large_scrape_keeps_the_headlines_and_what_is_worst(limit):
    whole, some = samples(100_000), samples(limit)
    flag = ("evalmon_scrape_trimmed",)
    assert (whole.pop(flag), some.pop(flag)) == (0, 1)
    assert len(some) <= limit < len(whole)
    assert some.items() <= whole.items()
    model = ("model", "default"), ("window", "1h")
    assert ("evalmon_mcc_low", *model) in some
    assert some["evalmon_class_recall", ("class", "7"), *model] == 0
    shop = model[0], ("segment", "shop"), ("value", "13"), model[1]
    assert some["evalmon_segment_accuracy", *shop] == 0
