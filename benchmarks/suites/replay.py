"""`evalmon replay` beside river on the same log, whole process, with the AUCs checked."""

import json
from collections.abc import Iterator
from dataclasses import replace

from benchmarks.harness import EVALMON, Row, Run, module, run
from benchmarks.inputs import Shape, log

THREE = ("--metrics", "roc_auc,mcc,f1")
TWO, TEN = Shape(2_000_000), Shape(500_000, 10)


def rows() -> Iterator[Row]:
    yield beside_river("2M events, 2 classes", TWO, target="15x")
    yield beside_river("0.5M events, 10 classes", TEN, target="30x")
    yield beside_river("2 classes, every metric", TWO, metrics=(), target="6x")
    yield beside_river("10 classes, every metric", TEN, metrics=(), target="2x")
    yield beside_river("2 classes, step 100", TWO, step=100, target="4x")
    yield beside_river("10 classes, step 100", TEN, step=100, target="4x")
    yield beside_river("0.5M, 2 classes, step 1", Shape(500_000, seed=1), step=1, target="2x")
    yield beside_river("50k, 10 classes, step 1", Shape(50_000, 10, 1), 10_000, 1, target="2x")
    yield beside_river("1M, window 100, step 100", Shape(1_000_000, seed=2), 100, 100)
    yield beside_river("2M, window 1M", replace(TWO, seed=3), 1_000_000, 10_000)
    yield beside_river("50k, 100 classes", Shape(50_000, 100, 4), 10_000, 1000)
    yield beside_river("12k, 1,000 classes", Shape(12_000, 1000, 5), 10_000, 2000)
    yield beside_river(
        "1M, 15m window, disorder", Shape(1_000_000, seed=6, times=True), "900s", "60s"
    )
    yield beside_river("1M, weights", Shape(1_000_000, seed=7, weights=True))
    yield beside_river("1M, heavy ties", Shape(1_000_000, seed=8, decimals=2))
    yield beside_river("0.3M, 10 classes as objects", Shape(300_000, 10, 9, objects=True))
    yield beside_river("50k, 200 other fields", Shape(50_000, seed=10, other_fields=200))
    yield beside_river("1M, 200 models", Shape(1_000_000, seed=11, models=200), 1000, 1000)
    segmented = replace(TWO, seed=12, segments=1000)
    yield beside_river("2M, 1,000 segments", segmented, target="5x")
    yield from whole_log()
    yield from start_up()


def beside_river(
    work: str,
    shape: Shape,
    window: int | str = 100_000,
    step: int | str = 10_000,
    metrics: tuple[str, ...] = THREE,
    target: str = "",
) -> Row:
    file, fields = (
        log(shape),
        ["model"] * (shape.models > 1) + ["all", "shop"] * (shape.segments > 0),
    )
    options = ["--window", window, "--step", step, *metrics, "--format", "json"]
    options += ["--segment", "shop"] * (shape.segments > 0)
    ours = run([*EVALMON, "replay", file, *options])
    tenth = run([*EVALMON, "replay", log(replace(shape, events=shape.events // 10)), *options])
    peer = run(module("peers.river_replay", file, shape.classes, window, step, *fields), 1)
    floor = run(module("peers.parse_only", file))
    _check_agreement(ours, peer)
    note = f"parsing alone {floor.seconds:.2f} s; {ours.peak_mb:.0f} MB to {peer.peak_mb:.0f} MB"
    note += f"; growth {ours.seconds / tenth.seconds:.1f}"
    return Row(work, ours.seconds, peer.seconds, "river", target=target, note=note)


def whole_log() -> Iterator[Row]:
    def replay(events: int) -> Run:
        file = log(Shape(events, seed=13), "parquet")
        return run([*EVALMON, "replay", file, *THREE, "--format", "json"])

    ours, file = replay(10_000_000), log(Shape(10_000_000, seed=13), "parquet")
    growth = f"growth {ours.seconds / replay(1_000_000).seconds:.1f}"
    for library, target in (("rapidstats", "2x"), ("scikit-learn", "10x")):
        peer = run(module("peers.whole_log", file, library))
        _check_agreement(ours, peer)
        note = f"{growth}; {ours.peak_mb:.0f} MB to {peer.peak_mb:.0f} MB"
        yield Row(
            "10M rows of Parquet, once",
            ours.seconds,
            peer.seconds,
            library,
            target=target,
            note=note,
        )


def start_up() -> Iterator[Row]:
    yield Row("`evalmon --help`", run([*EVALMON, "--help"], 9).seconds, target="under 0.3 s")
    for ending in ("jsonl", "csv", "parquet"):
        ours = run([*EVALMON, "replay", log(Shape(1000, seed=14), ending)], 9)
        yield Row(f"1,000 rows of {ending}, every metric", ours.seconds, target="under 0.7 s")


def _check_agreement(ours: Run, peer: Run) -> None:
    """The peer's last AUC is among ours. Several series come out in another order."""
    theirs = json.loads(peer.output.splitlines()[-1])["roc_auc"]
    lines = ours.output.splitlines()
    whole = lines if ours.output.startswith('{"model"') else lines[1:]
    aucs = [json.loads(line)["metrics"]["roc_auc"] for line in whole[-5000:]]
    if not any(auc is not None and abs(auc - theirs) < 1e-9 for auc in aucs):
        raise AssertionError(f"the peer's AUC is {theirs}, and evalmon's last is {aucs[-1]}")
