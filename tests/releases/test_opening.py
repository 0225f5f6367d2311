"""What a release stored opens whole: this code gives the answers that the release itself gave."""

import gzip
import json
import sqlite3
import time
from contextlib import closing
from pathlib import Path

import msgspec
import pytest
from pytest import approx

from monitor.fleet.members import Member
from monitor.fleet.validation import parse_summary
from monitor.settings import load_settings
from tests.releases.record import (
    FLAGS,
    KEY,
    KEYED,
    answers,
    append,
    move_followed_file,
    send,
    wait_for,
)
from tests.support.fleet import Fleet
from tests.support.processes import eventually
from tests.support.streams import flat

RELEASES = sorted(Path(__file__).parent.glob("[0-9]*.*"))


@pytest.fixture(params=RELEASES, ids=lambda folder: folder.name)
def release(request):
    return request.param


def unpacked(file):
    return gzip.decompress(file.read_bytes())


def recorded(release):
    return json.loads(unpacked(release / "answers.json.gz"))


def restore(release, folder):
    """Returns the store."""
    for file in [release / "state.sqlite.gz", *release.glob("snapshots/**/*.gz")]:
        copy = folder / "evalmon-data" / file.relative_to(release).with_suffix("")
        copy.parent.mkdir(parents=True, exist_ok=True)
        copy.write_bytes(unpacked(file))
    (folder / "events.jsonl").write_bytes((release / "events.jsonl").read_bytes())
    move_followed_file(store := folder / "evalmon-data" / "state.sqlite", folder)
    return store


def assert_holds(now, then):
    """Later code may add keys. A window of time ends now, and so at another time."""
    now, then = flat(now), {path: v for path, v in flat(then).items() if path[-1] != "end"}
    assert {path: now.get(path, "absent") for path in then} == approx(then, abs=1e-9)


def assert_answers(now, then):
    for each in (now, then):
        each["samples"] = {f"{name}{labels}": value for name, labels, value in each["samples"]}
        # The alerts' numbers belong to a release's method. What was watched must still be.
        each["alerts"] = {s["model"]: True for s in each["alerts"] if s["state"] == "ok"}
    assert len(now["results"]) == len(then["results"])
    assert_holds(now, then)


def test_a_store_opens_and_goes_on_as_the_release_did(release, tmp_path, sidecar):
    restore(release, tmp_path)
    then, running = recorded(release), sidecar(*FLAGS)
    assert_answers(answers(running), then["opened"])
    append(tmp_path, then["appended"])
    send(running, then["later"])
    wait_for(running, "followed", 30)
    assert_answers(answers(running), then["continued"])


def test_idempotency_keys_and_kafka_offsets_are_kept(release, tmp_path, sidecar):
    store = restore(release, tmp_path)
    with closing(sqlite3.connect(store)) as database, database:
        database.execute("UPDATE receipts SET at = ?", [time.time_ns() // 1000])  # kept for a day
    running = sidecar(*FLAGS)
    reply = running.post(KEYED, KEY)
    assert (reply.headers["idempotent-replayed"], reply.json()["accepted"]) == ("true", 1)
    assert running.value("evalmon_events_total", model="keyed") == 1
    running.stop()
    with closing(sqlite3.connect(store)) as database:
        rows = database.execute("SELECT position FROM positions WHERE source LIKE 'kafka %'")
        offsets = [msgspec.msgpack.decode(position)[0] for (position,) in rows]
    assert sum(offsets) == recorded(release)["kafka"]["messages"]


def test_snapshots_are_listed_served_and_drawn(release, tmp_path, sidecar, evalmon):
    restore(release, tmp_path)
    running = sidecar(*FLAGS)
    files = sorted(release.glob("snapshots/**/*.gz"))
    eventually(lambda: len(running.get("/v1/snapshots").json()) == len(files))
    for file in files:
        path, then = file.parent.relative_to(release), json.loads(unpacked(file))
        assert running.get(f"/v1/{path}/snapshot.json").json() == then
        drawn = evalmon("draw", tmp_path / "evalmon-data" / path)
        assert [Path(line).stem for line in drawn.out.splitlines()] == then["figures"], drawn.err


def test_a_fleet_merges_a_members_summary(release):
    summary = parse_summary(unpacked(release / "summary.msgpack.gz"), load_settings().limits)
    results = Fleet(Member("old", summary, time.monotonic(), None)).results
    now = {(r["model"], str(r["segment"])): r for r in results if r["window"] == "all"}
    for then in recorded(release)["opened"]["results"]:
        if then["window"] == "all":
            merged = now[then["model"], str(then["segment"])]
            assert (merged["events"], merged["confusion"]) == (then["events"], then["confusion"])
            bound = merged["auc_error_bound"] + then["auc_error_bound"] + 1e-9
            assert merged["metrics"]["roc_auc"] == approx(then["metrics"]["roc_auc"], abs=bound)
