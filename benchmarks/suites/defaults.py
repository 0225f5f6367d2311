"""Replays with no `--metrics`, as users type them, beside release 0.1.0 on the same log."""

import json
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from sklearn.metrics import roc_auc_score

from benchmarks.harness import EVALMON, INPUTS, Row, run
from benchmarks.inputs import Shape, columns, log

RELEASE = "1299ae8"
MONTH = Shape(1_500_000, days=30)
WEEKS = ["--window", "7d", "--step", "1h"]
BACKFILL = ["--window", "1h", "--window", "24h", "--step", "5m", "--format", "openmetrics"]


def rows() -> Iterator[Row]:
    as_json = [*WEEKS, "--format", "json"]
    yield beside_release(
        "1.5M events of 30 days, 7d by the hour, table", MONTH, WEEKS, _same, "10x"
    )
    yield beside_release("the same, JSON", MONTH, as_json, _same_values, "5x")
    yield beside_release("the same log, backfill", MONTH, BACKFILL, _same_samples, "5x")
    small, ten = Shape(15_000, seed=1, days=3), Shape(100_000, 10, 2, days=10)
    yield beside_release("15,000 events of 3 days, backfill", small, BACKFILL, _same_samples)
    yield beside_release("100,000 of 10 classes, 7d by the hour, table", ten, WEEKS, _same)
    yield beside_release("the same, JSON", ten, as_json, _same_values)
    weighted = Shape(300_000, seed=3, weights=True, days=10)
    yield beside_release("300,000 with weights, 7d by the hour, table", weighted, WEEKS, _same)
    yield beside_release("the same, JSON", weighted, as_json, _same_values)


def beside_release(
    work: str, shape: Shape, flags: list[str], check: Callable[[str, str], None], target: str = ""
) -> Row:
    arguments = ["replay", log(shape), *flags]
    ours = run([*EVALMON, *arguments])
    theirs = run(
        ["env", f"PYTHONPATH={_release()}", sys.executable, "-Pm", "monitor", *arguments], 1
    )
    check(ours.output, theirs.output)
    if check is _same_values and shape.classes == 2:
        _check_last_week(json.loads(ours.output.splitlines()[-1]), shape)
    note = f"{ours.peak_mb:.0f} MB to {theirs.peak_mb:.0f} MB"
    return Row(work, ours.seconds, theirs.seconds, "0.1.0", target=target, note=note)


def _release() -> Path:
    if not (folder := INPUTS / RELEASE).exists():
        archive, clone = INPUTS / f"{RELEASE}.zip", Path(__file__).parents[2]
        subprocess.run(["git", "archive", "-o", archive, RELEASE, "monitor"], cwd=clone, check=True)
        shutil.unpack_archive(archive, folder)
        subprocess.run([sys.executable, "-m", "compileall", "-q", folder], check=True)
    return folder


def _same(ours: str, theirs: str) -> None:
    assert ours == theirs != ""


def _same_values(ours: str, theirs: str) -> None:
    """Not the intervals, which 0.1.0 had too narrow for dependent events."""
    for lines in zip(ours.splitlines(), theirs.splitlines(), strict=True):
        new, old = map(json.loads, lines)
        names = list(old["metrics"])
        values = [np.array([each["metrics"][n] for n in names], float) for each in (new, old)]
        np.testing.assert_allclose(*values, atol=1e-9)


def _same_samples(ours: str, theirs: str) -> None:
    """Of those at the end of both outputs."""

    def samples(text: str) -> dict[tuple[str, str], float]:
        lines = (line.rsplit(" ", 2) for line in text.splitlines()[1:] if line[0] != "#")
        return {(name, time): float(value) for name, value, time in lines}

    new, old = samples(ours), samples(theirs)
    skipped = "_low{", "_high{", "_degraded{", "_firing{"
    shared = [key for key in new.keys() & old.keys() if not any(s in key[0] for s in skipped)]
    assert len(shared) > 1000
    np.testing.assert_allclose([new[k] for k in shared], [old[k] for k in shared], atol=1e-9)


def _check_last_week(result: dict, shape: Shape) -> None:
    last = {name: column[-result["events"] :] for name, column in columns(shape).items()}
    auc = roc_auc_score(last["label"], last["score"], sample_weight=last.get("sample_weight"))
    assert abs(result["metrics"]["roc_auc"] - auc) < 1e-9
