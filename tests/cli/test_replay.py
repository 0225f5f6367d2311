import csv
import io
import os
import pty
import subprocess

import polars
import pytest
from pytest import approx

from tests.support.figures import columns, rows
from tests.support.processes import EVALMON
from tests.support.streams import flat, random_stream

EVENTS = [{"label": y, "score": s} for y, s in [(0, 0.1), (0, 0.6), (1, 0.35), (1, 0.8)]]


def test_one_window_reads_like_a_classification_report(evalmon, log_file):
    lines = [line.split() for line in evalmon("replay", log_file(EVENTS)).out.splitlines()]
    assert ["1", "0.5000", "0.5000", "0.5000", "0.0000", "0.7500", "0.8333", "2"] in lines
    assert lines[-2:] == [["0", "1", "1"], ["1", "1", "1"]]


def test_the_table_leads_with_the_headlines_and_leaves_the_long_list_to_a_flag(evalmon, log_file):
    events = [{"label": y, "prediction": "fraud"} for y in ("fraud", "legit")]
    out = evalmon("replay", log := log_file(events)).out
    assert out.splitlines()[3].startswith("roc_auc") and "recall (macro)" in out
    assert "not watched" in out and "kappa" not in out
    assert "kappa" in evalmon("replay", log, "--all-metrics").out


@pytest.mark.parametrize(("seed", "power"), [(0, 1), (1, 1), (2, 1e-6), (3, 30), (4, -1e-7)])
def test_a_printed_threshold_makes_the_same_cut(evalmon, log_file, seed, power):
    made, flags = columns(300, seed=seed), ["--score-type", "raw"] * (power < 0)
    made["score"] = made["score"] ** power if power > 0 else (1 - made["score"]) * power
    line = "replay", log_file(rows(made)), *flags
    printed = dict(
        row.split()[:2] for row in evalmon(*line, "--all-metrics").out.splitlines() if row
    )
    [result] = evalmon(*line, "--threshold", printed["best_threshold_mcc"], "--format=json").results
    assert result["metrics"]["mcc"] == approx(result["metrics"]["best_mcc"], abs=1e-12)


def test_many_results_read_like_a_time_series(evalmon, log_file):
    out = evalmon(
        "replay", log_file(EVENTS), "--window", 2, "--step", 1, "--metrics", "roc_auc"
    ).out
    assert [line.split()[-1] for line in out.splitlines()] == ["roc_auc", "-", "-", "0.0000", "-"]


def test_json_lines_csv_and_parquet_give_one_result(evalmon, log_file, tmp_path):
    events = random_stream(0, 300, weights=True)
    polars.DataFrame(events).write_csv(tmp_path / "log.csv")
    polars.DataFrame(events).write_parquet(tmp_path / "log.parquet")
    expected = evalmon("replay", log_file(events), "--format", "json", "--window", "1m").results
    for name in ("log.csv", "log.parquet"):
        outcome = evalmon("replay", tmp_path / name, "--format", "json", "--window", "1m")
        assert flat(outcome.results) == approx(flat(expected))


def test_csv_has_empty_cells_for_undefined_values_and_no_formulas(evalmon, log_file):
    events = [event | {"model": "=cmd()", "@shop": "x"} for event in EVENTS[:2]]
    out = evalmon("replay", log_file(events), "--format", "csv", "--segment", "@shop").out
    whole, segment = csv.DictReader(io.StringIO(out))
    assert (whole["model"], segment["segment"]) == ("'=cmd()", "'@shop=x")
    assert (whole["roc_auc"], whole["accuracy"]) == ("", "0.5")
    assert float(whole["accuracy_low"]) < 0.5


def test_names_cannot_steer_the_terminal(evalmon, log_file):
    events = [{"label": "a\x1b[2J", "prediction": "b", "model": "m\x07"}]
    outcome = evalmon("replay", log_file(events))
    assert "a\\x1b[2J" in outcome.out
    assert not {"\x1b", "\x07"} & set(outcome.out + outcome.err)


@pytest.mark.parametrize(
    ("events", "gate", "status", "message"),
    [
        (EVENTS, "roc_auc=0.75", 0, ""),
        (EVENTS, "roc_auc=0.76", 1, "roc_auc is 0.75, and must be at least 0.76"),
        (EVENTS[:2], "roc_auc=0", 1, "roc_auc is undefined"),
        (EVENTS, "auc=0.5", 2, "Did you mean 'roc_auc'?"),
        (EVENTS, "log_loss=5", 0, ""),
        (EVENTS, "log_loss=0.1", 1, "and must be at most 0.1"),
        (EVENTS, "cost=0.1", 2, "Add --cost"),
    ],
)
def test_fail_under(evalmon, log_file, events, gate, status, message):
    outcome = evalmon("replay", log_file(events), "--fail-under", gate)
    assert outcome.status == status
    assert message in outcome.err


def test_fail_under_looks_at_each_models_last_result(evalmon, log_file):
    wrong, right = {"label": 1, "score": 0.1}, {"label": 1, "score": 0.9}
    log = log_file([wrong | {"model": "a"}, right | {"model": "a"}, wrong | {"model": "b"}])
    outcome = evalmon("replay", log, "--window", 1, "--fail-under", "accuracy=1")
    assert (outcome.status, "'a'" in outcome.err, "'b'" in outcome.err) == (1, False, True)


def test_a_few_bad_rows_are_told_of_and_many_stop_the_replay(evalmon, log_file):
    bad = {"label": 1, "score": 3.7}
    outcome = evalmon("replay", log_file([*EVENTS * 25, bad]), "--format", "json")
    assert outcome.results[0]["events"] == 100
    assert "log.jsonl:101: score 3.7 is not a probability" in outcome.err

    outcome = evalmon("replay", log_file([*EVENTS * 25, bad, bad]), "--window", 1)
    assert (outcome.status, outcome.out) == (2, "")
    assert "(2 of 102 rows are like it).\nFor logits, add --score-type logit" in outcome.err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["absent.jsonl"], "absent.jsonl"),
        (["x", "--window", "soon"], "--window: 'soon' is not a number of events"),
        (["x", "--config", "absent.yaml"], "absent.yaml: No such file"),
        (["x", "--classes", "a,b", "--positive", "c"], "positive: 'c' is not one of the classes"),
        (["x", "--windw", "5"], "--windw"),
    ],
)
def test_bad_usage_has_status_2(evalmon, arguments, message):
    outcome = evalmon("replay", *arguments)
    assert outcome.status == 2
    assert message in outcome.err


def test_a_closed_pipe_ends_it_quietly(log_file):
    line = [*EVALMON, "replay", log_file(EVENTS * 500), "--window", "1", "--format", "json"]
    with subprocess.Popen(line, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.readline()
        process.stdout.close()
        assert b"Error" not in process.stderr.read()
    assert process.returncode == 141


def test_a_full_disk_is_said_without_a_traceback(log_file):
    with open("/dev/full", "w") as full:
        done = subprocess.run(
            [*EVALMON, "replay", log_file(EVENTS)], stdout=full, stderr=subprocess.PIPE
        )
    assert (done.returncode, b"Traceback" in done.stderr) == (2, False)
    assert b"No space left" in done.stderr


def test_a_terminal_gets_a_progress_bar(log_file):
    screen, terminal = pty.openpty()
    line, environment = [*EVALMON, "replay", log_file(EVENTS)], os.environ | {"TERM": "xterm"}
    subprocess.run(line, stdout=subprocess.DEVNULL, stderr=terminal, env=environment, check=True)
    assert b"reading" in os.read(screen, 65536)
    os.close(screen)
    os.close(terminal)


def test_columns_of_classes_named_by_a_letter_are_not_taken_for_a_usual_name(evalmon, tmp_path):
    (log := tmp_path / "log.csv").write_text("label,prob_A,prob_B\nA,.9,.1\nB,.2,.8\nA,.7,.3\n")
    [result] = evalmon("replay", log, "--positive", "B", "--format", "json").results
    assert result["metrics"]["roc_auc"] == 1


def test_a_file_that_is_named_twice_is_read_once(evalmon, log_file):
    log = log_file(EVENTS)
    assert evalmon("replay", log, log.parent, log, "--format", "json").results[0]["seen"] == 4
