"""--since and --until give what a log gives whose other predictions were taken out beforehand."""

import json
import subprocess
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl
import pytest
from deltalake import write_deltalake

from monitor import InputError, Monitor, compare, replay

START = datetime(2027, 3, 24, tzinfo=UTC)  # Berlin's clocks change on the 28th
SINCE, UNTIL = START + timedelta(days=3, hours=23), START + timedelta(days=5, hours=1)
RANGE = {"since": SINCE, "until": UNTIL}
FLAGS = "--since", SINCE.isoformat(), "--until", UNTIL.isoformat(), "--format", "json"
QUICK = {"metrics": "roc_auc,accuracy"}
BERLIN = "Europe/Berlin"

_random = np.random.default_rng(0)
_label = _random.integers(2, size=480)
EVENTS = pl.DataFrame(
    {
        "id": [f"r{n}" for n in range(480)],
        "time": [START + timedelta(minutes=30 * n) for n in range(480)],
        "label": _label,
        "score": (_random.random(480) + 0.5 * _label) / 1.5,
    }
)
IS_INSIDE = pl.col("time").is_between(SINCE, UNTIL, closed="left")
INSIDE = EVENTS.filter(IS_INSIDE)
PREDICTIONS = EVENTS.drop("label")
# Some come before their prediction, and most after --until.
_delays = pl.Series(_random.integers(-30, 100, 480) * 3600 * 10**6).cast(pl.Duration("us"))
LABELS = EVENTS.drop("score").with_columns(time=pl.col("time") + _delays)
MIXED = pl.concat([PREDICTIONS, LABELS], how="diagonal").sort("time")

_local = pl.col("time").dt.convert_time_zone(BERLIN)
TIMES = {
    "instants": pl.col("time"),
    "nanoseconds with a zone": _local.dt.cast_time_unit("ns"),
    "local": _local.dt.replace_time_zone(None),
    "seconds": pl.col("time").dt.epoch("s").cast(pl.Float64),
    "milliseconds": pl.col("time").dt.epoch("ms"),
    "texts with offsets": _local.dt.to_string("%FT%T%:z"),
}


def by_day(frame, folder, form="parquet", time=TIMES["instants"], zone="UTC"):
    dated = frame.with_columns(time=time, date=pl.col("time").dt.convert_time_zone(zone).dt.date())
    if form == "delta":
        write_deltalake(folder, dated.to_arrow(), partition_by=["date"])
        return folder
    for (day,), rows in dated.partition_by("date", as_dict=True, include_key=False).items():
        (own := folder / f"date={day}").mkdir(parents=True)
        more = {"row_group_size": 12} if form == "parquet" else {}
        getattr(rows, f"write_{form}")(own / f"part.{form}", **more)
    return folder


def spoil(folder, *days):
    for day in days:
        [file] = folder.glob(f"date=2027-{day}/*")
        file.write_bytes(b"\x93NUMPY")


@pytest.mark.parametrize("times", TIMES)
def test_each_kind_of_time(evalmon, tmp_path, times):
    by_day(EVENTS, tmp_path, time=TIMES[times], zone="Pacific/Auckland")
    outcome = evalmon("replay", tmp_path, *FLAGS, "--timezone", BERLIN, "--window", "6h")
    assert outcome.results == json.loads(json.dumps(replay(INSIDE, windows=["6h"])))
    skipped = {"local": "7 of 11 files and 3 row groups", "texts with offsets": None}
    if expected := skipped.get(times, "9 of 11 files and 3 row groups"):
        assert f"skipped {expected}" in outcome.err
    else:
        assert "skipped" not in outcome.err


@pytest.mark.parametrize("form", ["parquet", "delta", "ndjson", "csv", "ipc"])
@pytest.mark.parametrize("join", [{}, {"time": "prediction", "delay": "2d"}])
def test_labels_count_whenever_they_came(tmp_path, form, join):
    own = QUICK | {"join": join, "windows": ["all", "1d"]}
    expected = replay(LABELS, PREDICTIONS.filter(IS_INSIDE), **own)
    assert len(INSIDE) in [each["events"] for each in expected]
    apart, labels = by_day(PREDICTIONS, tmp_path / "p", form), by_day(LABELS, tmp_path / "l", form)
    assert replay(apart, labels=labels, **RANGE, **own) == expected
    mixed = by_day(MIXED, tmp_path / "mixed", form)
    assert replay(mixed, **RANGE, **own) == expected
    assert replay(mixed, **RANGE, **own, partition_margin=0) == expected


def test_frames_are_filtered_too(tmp_path):
    assert replay(EVENTS, **RANGE, **QUICK) == replay(INSIDE, **QUICK)
    labels = by_day(LABELS, tmp_path)
    assert replay(labels, PREDICTIONS, **RANGE, **QUICK)[0]["events"] == len(INSIDE)
    other = EVENTS.with_columns(score=pl.col("score").reverse())
    assert compare(EVENTS, other, **RANGE) == compare(INSIDE, other.filter(IS_INSIDE))


def test_labels_whose_score_is_nan_are_found(tmp_path):
    by_day(MIXED.with_columns(pl.col("score").fill_null(np.nan)), tmp_path)
    assert replay(tmp_path, **RANGE, **QUICK)[0]["events"] == len(INSIDE)


def test_labels_in_a_pipe_are_found(evalmon, monkeypatch, tmp_path):
    MIXED.write_parquet(tmp_path / "log", row_group_size=16)
    with subprocess.Popen(["cat", tmp_path / "log"], stdout=subprocess.PIPE, text=True) as cat:
        monkeypatch.setattr("sys.stdin", cat.stdout)
        assert evalmon("replay", "-", *FLAGS).results[0]["events"] == len(INSIDE)


def test_a_default_label_does_not_stand_in_for_a_skipped_one(tmp_path):
    reported = MIXED.filter(pl.col("label").ne_missing(0))
    own = QUICK | {"default_label": 0, "default_after": "5d", "as_of": "2027-05-01"}
    found = replay(by_day(reported, tmp_path), **RANGE, **own)
    assert found == replay(reported.filter(IS_INSIDE | pl.col("score").is_null()), **own)


def test_a_delta_tables_other_files_are_never_opened(tmp_path):
    spoil(by_day(EVENTS, tmp_path, "delta"), "03-26", "03-30")
    assert replay(tmp_path, **RANGE, **QUICK) == replay(INSIDE, **QUICK)


def test_a_time_that_deltas_log_cuts_off_is_not_lost(tmp_path):
    time = START + timedelta(microseconds=900)
    write_deltalake(tmp_path, EVENTS[:2].with_columns(time=time).to_arrow())
    assert replay(tmp_path, since=time, **QUICK)[0]["events"] == 2


def test_a_partitions_date_is_trusted_only_with_a_margin(evalmon, tmp_path):
    by_day(EVENTS, tmp_path, "csv")
    late = tmp_path / "date=2027-04-02/late.csv"  # it landed days after it happened
    INSIDE[:1].write_csv(late)
    outcome = evalmon("replay", tmp_path, *FLAGS)
    assert outcome.results[0]["events"] == len(INSIDE) + 1
    assert "read 5 of 11 files in vain" in outcome.err and "--partition-margin 1d" in outcome.err
    late.unlink()
    spoil(tmp_path, "03-25", "03-31")
    outcome = evalmon("replay", tmp_path, *FLAGS, "--partition-margin", "1d")
    assert outcome.results[0]["events"] == len(INSIDE) and "skipped 5 of 10 files" in outcome.err


def test_a_date_key_that_is_the_time(evalmon, tmp_path):
    for day in (1, 2, 3):
        (folder := tmp_path / f"date=2027-01-0{day}").mkdir()
        EVENTS[:10].drop("time").write_parquet(folder / "part.parquet")
    flags = "--since", "2027-01-02", "--until", "2027-01-03", "--timezone", "Asia/Tokyo"
    outcome = evalmon("replay", tmp_path, *flags, "--format", "json")
    assert [(r["events"], r["end"]) for r in outcome.results] == [(10, "2027-01-01T15:00:00Z")]
    assert "skipped 2 of 3 files" in outcome.err
    assert "Rows: 10 labelled events" in evalmon("check", tmp_path, *flags).out


def test_rows_outside_have_no_say(evalmon, log_file):
    """Neither their faults, nor their classes, nor the lines among them that are no JSON."""
    rows = EVENTS.with_columns(pl.col("time").dt.epoch("s")).to_dicts()
    for row in rows[:50]:
        row |= {"label": "cat", "score": "none"}
    file = log_file(rows)
    lines = file.read_text().splitlines(True)
    file.write_text("".join([*lines[:9], "{torn\n" * 20, *lines[9:]]))
    outcome = evalmon("replay", file, *FLAGS)
    assert outcome.results == json.loads(json.dumps(replay(INSIDE)))
    assert "rejected" not in outcome.err


def test_messages_give_the_rows_true_number(evalmon, tmp_path):
    wrong = pl.when(pl.col("id") == "r200").then(7.0).otherwise("score")
    EVENTS.with_columns(score=wrong).write_parquet(tmp_path / "log", row_group_size=16)
    assert f"{tmp_path}/log:201:" in evalmon("replay", tmp_path / "log", *FLAGS).err


def test_a_reference_is_read_whole(evalmon, tmp_path):
    EVENTS.write_csv(tmp_path / "log.csv")
    assert len(INSIDE) < 100  # too few for one
    flags = "--reference", tmp_path / "log.csv", "--alerts", tmp_path / "alerts"
    assert evalmon("replay", tmp_path / "log.csv", *FLAGS, *flags).status == 0


def test_compare_takes_a_range(evalmon, tmp_path):
    other = EVENTS.with_columns(score=pl.col("score").reverse())
    logs = by_day(EVENTS, tmp_path / "a"), by_day(other, tmp_path / "b", "csv")
    [found] = evalmon("compare", *logs, *FLAGS).results
    assert found["mcc"] == compare(INSIDE, other.filter(IS_INSIDE))["mcc"]


def test_a_duration_counts_back_from_now():
    now = datetime.now(ZoneInfo(BERLIN))
    recent = EVENTS[:4].with_columns(time=pl.Series([now - timedelta(days=n) for n in range(4)]))
    assert replay(recent, since="60h", until=timedelta(hours=12), **QUICK)[0]["events"] == 2


@pytest.mark.parametrize(
    ("log", "given", "cause"),
    [
        (EVENTS, {"since": "2030-01-01"}, "no prediction from 2030-01-01T00:00:00Z. Check --since"),
        (EVENTS, {"since": UNTIL, "until": SINCE}, "--since must be before --until"),
        (EVENTS, {"until": "yesterday"}, "until: 'yesterday' is not a duration"),
        (EVENTS.drop("time"), RANGE, "no time, which --since needs"),
    ],
)
def test_refusals(log, given, cause):
    with pytest.raises(InputError, match=cause):
        replay(log, **given)


def test_live_events_have_no_range():
    with pytest.raises(InputError, match="would ignore it"):
        Monitor(since="1d")
