"""A model's concerns, on a clock that the test moves."""

from monitor.engine.label_flow import FlowingEngine
from monitor.outputs.findings.health import health_of
from monitor.outputs.pages.numbers import worst_checks
from monitor.settings import Settings
from monitor.settings.joining import Join
from monitor.units import MINUTE
from tests.support.figures import columns, rows
from tests.support.streams import Clock, send

GOOD = rows(columns(2000, skill=2.5))


def started():
    live = FlowingEngine(Settings(), lambda model: None, clock := Clock())
    return live, clock


def badges(live):
    return [each.badge for each in health_of(live.read(), live.flow, live.clock())["default"]]


def test_silence_is_stale_unless_it_is_the_models_habit():
    live, clock = started()
    send(live, *GOOD)
    assert badges(live) == ["ok"]
    for expected in ("stale", "stale", "ok"):  # a batch a day
        clock.seconds += 86_400
        assert badges(live) == [expected]
        send(live, *GOOD)
    clock.seconds += 3 * 86_400
    assert badges(live) == ["stale"]


def test_late_labels_have_stopped_only_when_they_are_later_than_usual():
    live, clock = started()

    def predict(first):
        send(live, *({"id": first + n, "score": e["score"]} for n, e in enumerate(GOOD)))

    predict(0)
    assert badges(live) == ["unlabelled"]
    clock.seconds += 3000
    send(live, *({"id": n, "label": e["label"]} for n, e in enumerate(GOOD)))
    for step, expected in enumerate(["ok", "ok", "labels stopped"], 1):
        predict(step * 10_000)
        assert badges(live) == [expected]
        clock.seconds += 2000


def test_with_a_default_label_stopped_labels_are_no_fall():
    settings = Settings(join=Join(default_label="0", default_after=30 * MINUTE))
    live, seen = FlowingEngine(settings, lambda model: None, clock := Clock()), []
    for step in range(16):
        send(live, *({"id": f"{step}-{n}", "score": e["score"]} for n, e in enumerate(GOOD)))
        clock.seconds += 300
        clicks = [{"id": f"{step}-{n}", "label": 1} for n, e in enumerate(GOOD) if e["label"]]
        if step < 8:
            send(live, *clicks)
        live.catch_up()
        seen += badges(live)
    assert "degraded" not in seen and badges(live) == ["labels stopped"]


def test_some_rejections_and_unusual_scores_are_not_ok():
    live, _ = started()
    send(live, *GOOD[:1000], *[{"label": 1, "score": "high"}] * 50, *GOOD[1000:])
    assert badges(live) == ["rejections"]
    live, _ = started()
    for _ in range(10):
        send(live, *({"score": n * 0.618 % 1, "id": None} for n in range(900)))
    send(live, *[{"score": 0.5}] * 3000)
    assert set(badges(live)) == {"drift", "unlabelled"}


def test_a_score_of_the_wrong_class_is_worse_than_chance():
    live, _ = started()
    send(live, *rows(columns(500, skill=-1.5)))
    assert badges(live)[0] == "worse than chance"


def test_of_many_firing_checks_the_one_that_fell_furthest_is_first():
    def check(name, state, current):
        evidence = 1 if state == "firing" else 0.2
        return {"class": name, "state": state, "evidence": evidence, "current": current} | usual

    usual = {"reference": 0.9}
    checks = [check("a", "ok", 0.9), *(check(f"c{n}", "firing", 0.8) for n in range(193))]
    ranked = worst_checks([*checks, check("zebra", "firing", 0.0)])
    assert (ranked[0]["class"], ranked[-1]["class"]) == ("zebra", "a")
