import numpy as np
import pytest
from msgspec.structs import replace
from pytest import approx
from sklearn.metrics import confusion_matrix, roc_auc_score

from benchmarks.traffic import Stream, Traffic
from monitor.engine.view import SeriesKey
from monitor.units import DAY, HOUR, MIB, MINUTE, SECOND
from tests.alerts.test_detection import days, joined
from tests.alerts.test_revisions import correct, post, store  # noqa: F401
from tests.support.alerts import Watching


def history_of(live):
    live.tidy()
    (history := live.engine.series[SeriesKey("default")].history).settle()
    return history


def result_of(live, start, end):
    view = live.views()[0]
    view = replace(view, contents=history_of(live).between(start, end))
    return view.evaluate(live.engine.selection)


def assert_exact_but_for_auc(result, events, most_bound=2e-3):
    assert result["confusion"] == confusion_matrix(events.label, events.predicted).tolist()
    assert result["auc_error_bound"] <= most_bound
    true_auc = roc_auc_score(events.label, events.scores)
    assert result["metrics"]["roc_auc"] == approx(true_auc, abs=result["auc_error_bound"] + 1e-9)


@pytest.mark.parametrize(
    "warp",
    [
        lambda s: s,
        lambda s: 0.499 + s / 500,
        lambda s: np.where(s < 0.02, s**40, s),
        lambda s: s**9,
    ],
    ids=["plain", "narrow", "a long tail", "tiny"],
)
def test_a_day_is_exact_but_for_a_small_bound_on_auc_in_any_order_of_arrival(warp):
    every = [Stream(d.time, d.label, warp(d.scores)) for d in days(Traffic(20_000, 0), 0, 20)]
    live = Watching(alerting=False).feed(*every[10:], *every[9::-1]).live
    for day in (every[0], every[12], every[-1]):
        start = day.time[0] // DAY * DAY
        assert_exact_but_for_auc(result_of(live, start, start + DAY), day)


def test_periods_grow_with_their_age_and_end_at_history_keep():
    live = Watching(history={"keep": "20d"}).feed(*days(Traffic(300_000, 0), 0, 1)).live
    assert max(p.times[1] - p.times[0] for p in history_of(live).periods) < HOUR
    watching = Watching(history={"keep": "20d"}).feed(*days(Traffic(10_000, 0), 0, 30))
    history = history_of(watching.live)
    for period in history.periods:
        first, last = period.times
        length = HOUR if history.latest - first < 15 * DAY - HOUR else DAY
        assert first // length == last // length and history.latest - last < 20 * DAY + MINUTE
    assert (
        history.expired == approx(90_000, rel=0.05) and history.end == watching.live.views()[0].seen
    )
    watching.clock.seconds += 21 * DAY / SECOND
    assert history_of(watching.live).expired == history.end


def test_histories_keep_within_the_memory_limit():
    watching = Watching(memory_limit="8MiB", segments=["shop"], windows=[100])
    every = days(Traffic(10_000, 0), 0, 40)
    for day in every:
        watching.feed(day, shop=np.arange(len(day)) % 20).live.tidy()
    assert sum(each.history.nbytes for each in watching.live.engine.series.values()) < 2.5 * MIB
    start = every[30].time[0] // DAY * DAY
    assert_exact_but_for_auc(result_of(watching.live, start, start + DAY), every[30], 0.05)


def test_corrections_reach_old_periods_and_all_of_it_outlives_a_crash(store):  # noqa: F811
    store.start(windows=[100])
    first, *later = days(Traffic(2000, 0), 0, 30)
    ids = [f"r{n}" for n in range(len(first))]
    post(store, Stream(first.time, 0 * first.label, first.scores), ids)
    post(store, joined(later))
    assert history_of(store.durable.live).periods[0].times[0] == first.time[0]
    correct(store, ids[::2], first.label[::2])
    store.durable.checkpoint()
    correct(store, ids[1::2], first.label[1::2])
    live, start = store.start(windows=[100]).live, first.time[0] // DAY * DAY
    assert_exact_but_for_auc(result_of(live, start, start + DAY), first)
