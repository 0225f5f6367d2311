"""The calls' keywords are typed from the settings, and none is ignored without a word."""

import re
from functools import partial

import pandas as pd
import pytest
from mypy import api as mypy

from monitor import InputError, Monitor, RiverMetric, compare, replay, replay_snapshots
from monitor.settings.calls import CALLS
from monitor.settings.loading import DECLARED
from scripts import keywords
from tests.support.needs import ROOT

LOG = {"label": [0, 1] * 100, "score": [0.1, 0.8, 0.4, 0.35] * 50}
REPLAY, SNAPSHOTS = partial(replay, LOG), partial(replay_snapshots, LOG)
COMPARE = partial(compare, LOG, LOG)

PROGRAM = """
from datetime import timedelta
from pathlib import Path

from monitor import Monitor, RiverMetric, compare, draw, replay, replay_snapshots

monitor = Monitor(windows=[1000, "1h", timedelta(days=1)], join={"max_wait": "30d"})
Monitor(window=1000, alerting=False, classes=range(3), models={"a": {"positive": 1}})
replay("log.csv", step="1h", report=Path("out"), fields={"label": "truth"})
compare("a.csv", "b.csv", unpaired=True)
RiverMetric("mcc", 500, threshold=0.8)
draw(replay_snapshots("log.csv", segments=["fold"])[0])
events: int = monitor.snapshot()["result"]["events"]

Monitor(windoes=[1000])  # call-arg
Monitor(data_dir="state")  # call-arg
Monitor(score_type="logits")  # arg-type
Monitor(join={"max_weight": "30d"})  # arg-type
replay("log.csv", fail_under={"mcc": 0.5})  # call-arg
replay_snapshots("log.csv", report="out")  # call-arg
compare("a.csv", "b.csv", windows=[1000])  # call-arg
RiverMetric("mcc", segments=["shop"])  # call-arg
monitor.snapshot()["rock"]  # typeddict-item
"""


def test_the_types_are_current():
    assert keywords.FILE.read_text() == keywords.source(), "run make generate"


def test_mypy_passes_good_calls_and_catches_the_others(tmp_path, monkeypatch):
    monkeypatch.chdir(ROOT)
    (program := tmp_path / "program.py").write_text(PROGRAM)
    report, _, _ = mypy.run(["--no-error-summary", str(program)])
    found = re.findall(r"program.py:(\d+): error: .*\[([\w-]+)\]$", report, re.MULTILINE)
    lines = enumerate(PROGRAM.splitlines(), 1)
    assert found == [(str(n), line.split("# ")[1]) for n, line in lines if "#" in line], report
    assert 'did you mean "windows"' in report


def test_every_ignored_key_is_a_setting():
    assert {key for call in CALLS for each in call.ignored for key in each.keys} <= DECLARED.keys()


@pytest.mark.parametrize(
    ("call", "given", "message"),
    [
        (Monitor, {"data_dir": "state"}, r"data_dir: Monitor\(\) would ignore it.*evalmon serve"),
        (Monitor, {"snapshot_every": "1m"}, "snapshot.every: "),
        (Monitor, {"limits": {"classes": 5, "state": "1GiB"}}, "limits.state: "),
        (Monitor, {"step": 10}, "Call replay"),
        (Monitor, {"encoding": "cp1251"}, "reads no file"),
        (REPLAY, {"fail_under": {"mcc": 0.9}}, "no exit status"),
        (REPLAY, {"alerts": "alerts.jsonl"}, "alerts_file: "),
        (REPLAY, {"cluster": "local"}, "only the command"),
        (REPLAY, {"compare": "a,b"}, "Call compare"),
        (REPLAY, {"log_fpr": True}, "without report="),
        (REPLAY, {"models": {"default": {"reference": 100}}}, "results hold no alerts"),
        (SNAPSHOTS, {"report": "out"}, "draws nothing"),
        (COMPARE, {"windows": [10]}, "whole logs"),
        (RiverMetric, {"windows": [10]}, "its own arguments"),
        (RiverMetric, {"segments": ["shop"]}, "Use Monitor"),
    ],
)
def test_a_keyword_that_would_be_ignored_is_refused(call, given, message):
    with pytest.raises(InputError, match=message):
        call(**given)


def test_the_advice_gives_a_keyword_its_effect(tmp_path):
    assert SNAPSHOTS(reference=128)[0]["reference"]["events"] == 128
    COMPARE(report=tmp_path, figure_format="svg")
    assert (tmp_path / "comparison.svg").exists()
    (file := tmp_path / "reference.csv").write_text("label,score\n" + "0,0.2\n1,0.9\n1,x\n" * 60)
    monitor = Monitor(reference=file, max_rejected="50%")
    monitor.update_many(LOG)
    assert monitor.snapshot()["reference"]["events"] == 120


def test_a_shared_file_may_hold_any_key(tmp_path):
    config = tmp_path / "evalmon.yaml"
    config.write_text("windows: [100]\ndata_dir: state\nfail_under: {mcc: 0.9}\nstep: 50\n")
    monitor = Monitor(config=config)
    monitor.update_many(LOG)
    assert [result["events"] for result in monitor.results()] == [100]
    assert len(REPLAY(config=config)) == 4
    assert COMPARE(config=config)["events"] == 200


def test_labels_may_be_a_frame_in_both_replays():
    labels = pd.DataFrame({"id": [1, 2], "label": [0, 1]})
    scores = {"id": [1, 2], "score": [0.2, 0.9]}
    assert replay(scores, labels=labels)[0]["events"] == 2
    assert replay_snapshots(scores, labels=labels)[0]["result"]["events"] == 2
