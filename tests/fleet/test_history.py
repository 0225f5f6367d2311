"""The fleet's history holds each of its members' events once, for as long as it is kept."""

import sqlite3
from dataclasses import replace

import numpy as np
import pytest

from benchmarks.traffic import Traffic
from monitor.fleet.members import Member
from monitor.units import DAY, KIB, MINUTE, SECOND
from tests.support.fleet import Fleet, Pod, history_of, on_the_hour
from tests.support.streams import START, Clock, send

MONTH = on_the_hour(Traffic(300, 30).whole(np.random.default_rng(0)))
FIRST, END = MONTH.time[0] // DAY * DAY, (MONTH.time[-1] // DAY + 1) * DAY


@pytest.fixture
def clock():
    return Clock(END / SECOND)


def pod_of(stream, clock, **settings):
    pod = Pod(clock=clock, alerting=False, **settings)
    pod.feed(stream)
    return pod


def days(start, stop):
    return MONTH[(MONTH.time >= FIRST + start * DAY) & (MONTH.time < FIRST + stop * DAY)]


def events(fleet):
    return sum(result["events"] for result in history_of(fleet))


def assert_same_days(fleet, pod):
    ours, theirs = history_of(fleet), history_of(pod)
    assert [(r["end"], r["confusion"]) for r in ours] == [
        (r["end"], r["confusion"]) for r in theirs
    ]
    for own, other in zip(ours, theirs, strict=True):
        bound = own["auc_error_bound"] + other["auc_error_bound"] + 1e-9
        assert own["metrics"]["roc_auc"] == pytest.approx(other["metrics"]["roc_auc"], abs=bound)


@pytest.mark.parametrize("seed", range(3))
def test_any_course_of_events_ends_with_one_sidecars_history(seed, clock):
    """Late events, corrections, coarsening, restarts, missed pulls and answers in pieces."""
    random = np.random.default_rng(seed)
    stream = Traffic(4000, 20, classes=2 + seed % 2).whole(random)
    stream = replace(stream, time=on_the_hour(stream, 8).time + stream.time % 2 * 7 * MINUTE)
    settings = {"alerting": False, "join_time": "prediction"}
    pods, whole = [Pod(clock=clock, **settings) for _ in range(3)], Pod(clock=clock, **settings)
    fleet = Fleet(clock=clock, page=100 * KIB, alerting=False)
    owner = random.choice(3, len(stream), p=[0.7, 0.25, 0.05])
    lateness = (random.random(len(stream)) < 0.05) * random.exponential(20_000, len(stream))
    joined = []
    for rows in np.array_split((np.arange(len(stream)) + lateness).argsort(), 25):
        for number, pod in enumerate(pods):
            own = rows[owner[rows] == number]
            predictions = [
                {"id": int(row), "time": stream.time[row] / SECOND}
                | {
                    "scores" if stream.scores.ndim == 2 else "score": stream.scores[
                        ..., row
                    ].tolist()
                }
                for row in own[:5]
            ]
            joined += [(pod, each["id"]) for each in predictions]
            for each in (pod, whole):
                each.feed(stream[own[5:]])
                send(each.live, *predictions)
        for place in random.integers(len(joined), size=30):
            label = {"id": joined[place][1], "label": int(random.integers(2))}
            for each in (joined[place][0], whole):
                send(each.live, label)
        match random.integers(8):
            case 0:
                pods[random.integers(3)].restart()
            case 1:
                fleet.restart(alerting=False)
            case 2 if len(joined) < 200:
                next(iter(pods[0].live.engine.series.values())).shrink_history(0)
        fleet.update(*(pod for pod in pods if random.random() < 0.7))
        assert not fleet.aggregator.failure
        assert events(fleet) <= sum(pod.live.read().results[0]["seen"] for pod in pods)
    fleet.update(*pods)
    while fleet.sent:
        fleet.update(*pods)
    assert whole.live.counters.join.corrected.total() > 50
    assert_same_days(fleet, whole)


def test_only_what_has_changed_is_sent(clock):
    fleet = Fleet(pod := pod_of(MONTH, clock), clock=clock)
    assert len(fleet.sent) > 100
    fleet.restart()
    fleet.update(pod)
    assert fleet.sent == []
    pod.feed(days(3, 4)[:1])
    fleet.update(pod)
    assert [each.slot for each in fleet.sent] == [(FIRST + 3 * DAY, DAY)]
    assert events(fleet) == len(MONTH) + 1


def test_corrections_that_cancel_in_the_counts_still_arrive():
    pod = Pod([{"id": n, "score": 0.6 + n / 10} for n in range(2)])
    send(pod.live, {"id": 0, "label": 0}, {"id": 1, "label": 1})
    fleet = Fleet(pod)
    send(pod.live, {"id": 0, "label": 1}, {"id": 1, "label": 0})
    before = history_of(fleet)
    fleet.update(pod)
    assert [r["metrics"]["roc_auc"] for r in before + history_of(fleet)] == [1, 0]


def test_a_departed_members_events_stay_and_count_once_when_it_returns(clock):
    leaving, staying = pod_of(days(0, 10), clock), pod_of(days(9, 10), clock)
    fleet = Fleet(leaving, staying, clock=clock)
    staying.feed(days(10, 30))
    fleet.update(staying)
    rows = fleet.database.connection.execute("SELECT length FROM fleet_slots WHERE member = 1")
    assert rows.fetchall() == [(DAY,)] * 10  # its hours have been joined
    total = len(MONTH) + len(days(9, 10))
    fleet.restart()
    fleet.update()
    assert events(fleet) == total
    leaving.feed(days(9, 10)[:1])
    for _ in range(2):
        fleet.update(leaving, staying)
    assert events(fleet) == total + 1


def test_aliases_and_copies_of_a_folder_count_once(clock):
    first, copy = (pod_of(days(0, stop), clock, identity="x") for stop in (5, 6))
    fleet = Fleet(first.member("a"), first.member("b"), copy, clock=clock)
    assert events(fleet) == len(days(0, 5))
    fleet.update(first.member("a", "no response"), copy)
    assert events(fleet) == len(days(0, 6))


def replicas(stream, count, clock, **columns):
    partition, pods = np.searchsorted(MONTH.time, stream.time) % 4, []
    for number in range(count):
        pods.append(Pod(clock=clock, partitions=list(range(number, 4, count)), alerting=False))
        pods[-1].feed(stream[partition % count == number], **columns)
    return pods


@pytest.mark.parametrize(("before", "after"), [(2, 3), (3, 2), (2, 2)])
def test_partitions_that_are_read_again_count_once_and_the_older_past_stays(before, after, clock):
    fleet = Fleet(*replicas(days(0, 20.5), before, clock), clock=clock)
    clock.seconds += 1
    new = replicas(days(8.5, 30), after, clock)  # Kafka retains less than the fleet
    fleet.update(new[0])
    assert events(fleet) < len(MONTH)
    fleet.restart()
    fleet.update(*new)
    assert_same_days(fleet, pod_of(MONTH, clock))


@pytest.mark.parametrize("started", [10, 30], ids=["an empty topic", "newer messages"])
def test_a_replaced_replicas_past_stays_when_kafka_retains_none_of_it(started, clock):
    clock.seconds = (FIRST + 10 * DAY) / SECOND - 1
    fleet = Fleet(*replicas(days(0, 9), 1, clock), clock=clock)
    clock.seconds = (FIRST + started * DAY) / SECOND
    new = Pod(clock=clock, partitions=list(range(4)), alerting=False)
    clock.seconds = END / SECOND
    new.feed(days(20, 30))
    send(new.live, {"label": 1, "score": 0.9})  # a stray event without a time
    fleet.update(new)
    assert events(fleet) == len(days(0, 9)) + len(days(20, 30)) + 1


def test_events_without_times_that_are_read_again_count_once(clock):
    def read(count):
        pod = Pod(partitions=[0, 1], clock=clock)
        clock.seconds += 60
        send(pod.live, *[{"label": 1, "score": 0.9}] * count)
        return pod

    fleet = Fleet(old := read(5), clock=clock)
    new = read(7)
    send(old.live, {"label": 1, "score": 0.9})
    for members, count in (([old, new], 6), ([new], 7), ([old], 6)):
        fleet.update(*members)
        assert events(fleet) == count


def test_the_fleet_keeps_for_its_own_time_and_not_for_the_members(clock):
    clock.seconds -= 24 * DAY / SECOND
    fleet = Fleet(clock=clock, history_keep="20d")
    pod = pod_of(days(0, 6), clock, history_keep="6d12h")
    for day in range(6, 30):
        fleet.update(pod)
        clock.seconds += DAY / SECOND
        pod.feed(days(day, day + 1))
    pod.feed(days(12, 13)[:3])  # too old for the member
    fleet.update(pod)
    assert_same_days(fleet, pod_of(days(10, 30), clock))
    [(earliest,)] = fleet.database.connection.execute("SELECT min(start) FROM fleet_slots")
    assert earliest >= FIRST + 10 * DAY
    clock.seconds += 21 * DAY / SECOND
    fleet.update(Pod(clock=clock))
    assert not fleet.database.connection.execute("SELECT 1 FROM fleet_slots").fetchall()


def test_a_hundred_members_stay_within_the_memory_with_exact_counts(clock):
    stream = Traffic(10_000, 6).whole(np.random.default_rng(0))
    stream = on_the_hour(stream, 24)
    pods = [pod_of(stream[number::100], clock) for number in range(100)]
    fleet = Fleet(*pods, clock=clock, fleet_memory="200KiB", alerting=False)
    history = fleet.aggregator.views()[0].history
    assert history.resolution.coarseness and history.nbytes <= 50 * KIB
    assert_same_days(fleet, pod_of(stream, clock))


def test_past_the_limit_of_the_store_the_members_periods_are_rounded(clock):
    streams = (Traffic(5000, 4).whole(np.random.default_rng(seed)) for seed in range(2))
    pods = [pod_of(on_the_hour(stream), clock) for stream in streams]
    fleet = Fleet(*pods, clock=clock, limits_state="600KiB", alerting=False)
    before, total = fleet.aggregator.size, events(fleet)
    for _ in range(12):
        fleet.update(*pods)
    assert fleet.aggregator.size <= 600 * KIB < before
    assert events(fleet) == total


def test_classes_are_matched_by_name_as_they_appear():
    def predictions(day, *pairs):
        time = START - day * 86400
        return [{"label": label, "prediction": other, "time": time} for label, other in pairs]

    shares = predictions(3, ("fox", "cat")), predictions(3, ("Dog", "fox"), ("cat", "cat"))
    pods, later = list(map(Pod, shares)), predictions(2, ("ant", "fox"))
    fleet = Fleet(*pods)
    send(pods[0].live, *later)
    fleet.restart()
    fleet.update(pods[0])
    assert fleet.results[0]["classes"] == ["ant", "cat", "fox"]  # which its window holds
    assert history_of(fleet)[0]["classes"] == ["ant", "cat", "Dog", "fox"]
    assert_same_days(fleet, Pod([*shares[0], *shares[1], *later]))


def test_the_history_follows_the_majority_and_loses_nothing_to_a_misfit(clock):
    odd, others = pod_of(days(0, 1), clock, positive="0"), [pod_of(days(1, 2), clock) for _ in "ab"]
    fleet = Fleet(clock=clock)
    for members, count in (([odd], len(days(0, 1))), ([odd, *others], 2 * len(days(1, 2)))) * 2:
        fleet.update(*members)
        assert events(fleet) == count


def test_a_member_that_starts_over_with_other_classes_takes_its_periods_back(clock):
    fleet = Fleet(pod_of(days(0, 3), clock, identity="x", positive="0"), clock=clock)
    fleet.update(again := pod_of(days(2, 4), clock, identity="x"))
    assert_same_days(fleet, again)


def test_segments_have_a_history_once_they_are_watched(clock):
    pod = Pod(clock=clock, segments=["city"])
    pod.feed(days(28, 30), city=np.array(["A", "B"])[np.arange(len(days(28, 30))) % 2])
    fleet = Fleet(pod, clock=clock)
    assert [bool(view.history) for view in fleet.aggregator.views()] == [True, False, False]
    fleet.restart(alert_segments=True)
    fleet.update(pod)
    found, expected = (history_of(each, segments=["city"]) for each in (fleet, pod))
    assert [r["confusion"] for r in found] == [r["confusion"] for r in expected]


def test_while_the_store_fails_the_windows_go_on_and_nothing_is_lost(clock):
    fleet = Fleet(pod := pod_of(days(0, 10), clock), clock=clock)
    assert fleet.alerts["state"] == "ok"
    fleet.database.connection.execute("PRAGMA max_page_count = 1")
    pod.feed(days(10, 30))
    for _ in range(2):
        fleet.update(pod)
        assert (fleet.results[0]["events"], events(fleet)) == (len(MONTH), len(days(0, 10)))
        assert fleet.values("store_failing") == {"": 1}
        assert fleet.alerts["state"] == "learning" and "is full" in fleet.alerts["summary"]
    fleet.database.connection.execute("PRAGMA max_page_count = 1000000")
    fleet.update(pod)
    assert (fleet.alerts["state"], fleet.values("store_failing")) == ("ok", {"": 0})
    assert_same_days(fleet, pod)


def test_a_damaged_store_is_refused_with_advice(evalmon, clock):
    fleet = Fleet(pod_of(days(0, 1), clock), clock=clock)
    copy = fleet.database.file.parent / "copy"
    copy.mkdir()
    with sqlite3.connect(copy / "state.sqlite") as damaged:
        fleet.database.connection.backup(damaged)
        damaged.execute("UPDATE fleet_slots SET checksum = 0")
    damaged.close()
    outcome = evalmon("fleet", "127.0.0.1:1", "--listen", "127.0.0.1:0", "--data-dir", copy)
    assert outcome.status == 2 and "is damaged" in outcome.err


def test_floors_are_judged_on_the_pooled_history(clock):
    pods = [pod_of(MONTH[number::2], clock) for number in range(2)]
    [floor] = (
        Fleet(*pods, Member("down"), clock=clock, floor="roc_auc=0.9@7d").aggregator.read().floors
    )
    assert (floor["state"], floor["events"]) == ("below", len(days(23, 30)))


@pytest.mark.parametrize("window", ["1d", "10d"])
def test_intervals_allow_for_good_and_bad_days_as_a_sidecars_do(window, clock):
    stream = on_the_hour(Traffic(2000, 30, daily=0.06).whole(np.random.default_rng(0)))
    pods = [pod_of(stream[number::2], clock, windows=[window]) for number in range(2)]
    [ours] = Fleet(*pods, clock=clock, alerting=False).results
    [theirs] = pod_of(stream, clock, windows=[window]).live.read().results
    ours, theirs = (each["intervals"]["roc_auc"] for each in (ours, theirs))
    assert theirs["design_effect"] > 5
    assert ours["se"] == pytest.approx(theirs["se"], rel=0.1)
