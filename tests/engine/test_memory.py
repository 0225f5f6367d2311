"""What the memory limit covers besides the windows' events."""

import tracemalloc

import numpy as np
from sklearn.metrics import confusion_matrix

from benchmarks.suites.limits import top_5
from monitor import Monitor
from monitor.api.columns import table_of
from monitor.units import MIB
from tests.support.streams import Clock, live_engine, send


def test_a_large_matrix_is_held_as_its_cells_and_given_whole(sidecar):
    events = top_5(300, classes=400)
    monitor = Monitor(windows=["all"], metrics=["accuracy"])
    monitor.update_many(events)
    monitor.floors()  # which evaluates
    assert monitor._live.read().results[0]["confusion"] is None
    (running := sidecar("--window", "all", "--metrics", "accuracy")).post(events)
    pairs = [(each["label"], max(each["scores"], key=each["scores"].get)) for each in events]
    for [result] in (monitor.results(), running.results()):
        expected = confusion_matrix(*zip(*pairs, strict=True), labels=result["classes"])
        assert result["confusion"] == expected.tolist()
    cells = [each.value for each in running.samples() if each.name == "evalmon_confusion_events"]
    assert sum(cells) == len(events)


def test_a_table_of_few_scores_among_many_classes_is_never_whole_as_an_array(store):
    names = [f"c{n % 1000}" for n in range(20_000)]
    events = [{"label": name, "prediction": name, "score": 0.5} for name in names]
    events[15_000]["score"] = "high"
    store.start(score_of="predicted", alert={"enabled": False}, history={"keep": "0s"})
    tracemalloc.start()
    validated = store.send(*events)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 20_000 * 1000 * 8 / 2
    assert validated.accepted == 19_999
    assert [each.lines.tolist() for each in validated.rejected] == [[15_001]]


def test_what_cannot_shrink_leaves_less_room_for_the_windows():
    def held(**settings):
        live = live_engine(Clock(), windows=["all"], memory_limit=8 * MIB, **settings)
        random = np.random.default_rng(0)
        for _ in range(8):
            scores = random.random(10_000).round(3)
            live.ingest(table_of({"label": scores > random.random(10_000), "score": scores}, {}))
        [view] = live.views()
        return sum(len(block) for block, _ in view.contents.parts)

    quiet = {"alert": {"enabled": False}, "history": {"keep": "0s"}}
    assert held(**quiet) == 80_000 > held(sources=["kafka://127.0.0.1/events"], **quiet)


def test_events_wait_for_their_segments_in_bounded_memory():
    live = live_engine(
        Clock(), windows=[100], segments=["shop"], history={"keep": "0s"}, alert={"enabled": False}
    )
    send(live, {"label": 0, "scores": [1 / 200] * 200, "shop": "a"})
    wide = {"label": np.zeros(1000, int), "scores": np.full((1000, 200), 1 / 200), "shop": "a"}
    for _ in range(10):
        live.ingest(table_of(None, wide))
    assert sum(batch.nbytes for own in live._unsplit.values() for batch in own) < 4 * MIB
