"""How often the 95% intervals cover the truth.

python -m benchmarks.interval_coverage [untimed | real | simulated | independent] [FILE...]
"""

import argparse
from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import product
from pathlib import Path
from statistics import NormalDist

import numpy as np

from benchmarks.traffic import REAL, SIMULATED, Stream, Traffic
from monitor import replay
from monitor.stats.sample import Sample
from monitor.stats.selection import select
from monitor.stats.sufficient import SufficientStats
from monitor.units import DAY

AUCS, RECALLS = (0.7, 0.8, 0.9, 0.96), (0.5, 0.7, 0.85, 0.95)
PREVALENCE = 0.1
BOUNDED = [metric for metric in select().metrics if metric.interval]
METRICS = [*(metric.name for metric in BOUNDED), "intervals"]
INDEPENDENT = {
    "50 a day": Traffic(50, 730),
    "1,000 a day": Traffic(1000, 365),
    "5,000 a day, 1% positives": Traffic(5000, 180, auc=0.95, share=0.01),
    "2,000 a day, ten classes": Traffic(2000, 180, classes=10),
}

Make = Callable[[np.random.Generator], Stream]
Cell = tuple[float, float]
normal = NormalDist()


def two_classes(positives: int, runs: int, seed: int = 0) -> dict[str, dict[Cell, float]]:
    """Gaussian scores, cut where recall is as the cell says. By metric, then (AUC, recall)."""
    random, events = np.random.default_rng(seed), round(positives / PREVALENCE)
    coverage: dict[str, dict[Cell, float]] = defaultdict(dict)
    for auc, recall in product(AUCS, RECALLS):
        gap = normal.inv_cdf(auc) * 2**0.5
        cut = gap - normal.inv_cdf(recall)

        def windows(gap: float = gap, cut: float = cut) -> Iterator[SufficientStats]:
            for _ in range(runs):
                label = (random.random(events) < PREVALENCE).astype(np.int16)
                score = random.normal(size=events) + gap * label
                yield SufficientStats(
                    Sample(2, 1, "raw", label, (score >= cut).astype(np.int16), score, None)
                )

        truth = _truth(recall, 1 - normal.cdf(cut)) | {"roc_auc": auc}
        for name, share in _covered(windows(), truth).items():
            coverage[name][auc, recall] = share
    return coverage


def many_classes(classes: int, each: int, runs: int, seed: int = 0) -> dict[str, dict[Cell, float]]:
    """Macro averages, with `each` events a class. The truth is that of a million events."""
    random = np.random.default_rng(seed)
    coverage: dict[str, dict[Cell, float]] = defaultdict(dict)
    for gap in (0.7, 1.2, 1.8, 2.4):

        def stats(events: int, gap: float = gap) -> SufficientStats:
            label = random.integers(classes, size=events)
            odds = np.exp(random.normal(size=(classes, events)))
            odds[label, np.arange(events)] *= np.exp(gap)
            scores = odds / odds.sum(axis=0)
            return SufficientStats(
                Sample(classes, None, "raw", label, scores.argmax(axis=0), scores, None)
            )

        large = stats(1_000_000)
        truth = {metric.name: float(metric.value(large)) for metric in BOUNDED}
        for name, share in _covered((stats(each * classes) for _ in range(runs)), truth).items():
            coverage[name][round(truth["roc_auc"], 2), round(truth["recall"], 2)] = share
    return coverage


def _truth(recall: float, fpr: float) -> dict[str, float]:
    tp, fn = PREVALENCE * recall, PREVALENCE * (1 - recall)
    fp, tn = (1 - PREVALENCE) * fpr, (1 - PREVALENCE) * (1 - fpr)
    return {
        "mcc": (tp * tn - fp * fn) / ((tp + fp) * (tp + fn) * (tn + fp) * (tn + fn)) ** 0.5,
        "f1": 2 * tp / (2 * tp + fp + fn),
        "precision": tp / (tp + fp),
        "recall": recall,
        "accuracy": tp + tn,
    }


def _covered(windows: Iterator[SufficientStats], truth: dict[str, float]) -> dict[str, float]:
    covered = [
        [(ends := m.interval(stats)).low <= truth[m.name] <= ends.high for m in BOUNDED]
        for stats in windows
    ]
    return dict(zip((metric.name for metric in BOUNDED), np.mean(covered, axis=0), strict=True))


def timed(stream: Stream, days: int) -> np.ndarray:
    """Of the windows of so many days, from the first on: by metric, whether each covers the whole
    stream's value, and its width. First as evalmon has them, then for the same events untimed."""
    [whole] = replay(stream.columns(), metrics=METRICS)
    results = replay(stream.columns(), windows=[f"{days}d"], metrics=METRICS)
    rows = []
    for result in results:
        end = np.datetime64(result["end"][:-1], "us").astype(int)
        events = stream[slice(*stream.time.searchsorted([end - days * DAY, end]))].columns()
        del events["time"]
        [alone] = replay(events, metrics=METRICS, classes=whole["classes"])
        rows.append(
            [[_judged(own, whole, metric.name) for metric in BOUNDED] for own in (result, alone)]
        )
    return np.array(rows)


def _judged(result: dict, whole: dict, name: str) -> tuple[float, float]:
    if not (interval := result["intervals"][name]):
        return np.nan, np.nan
    low, high = interval["low"], interval["high"]
    return low <= whole["metrics"][name] <= high, high - low


def timed_table(makers: dict[str, Make], runs: int) -> Iterator[str]:
    names = " | ".join(metric.name for metric in BOUNDED)
    for days in (7, 1):
        yield f"| windows of {days}d | {names} | mean | if untimed | times as wide |"
        yield "| --- " * (len(BOUNDED) + 4) + "|"
        rows = []
        for name, make in makers.items():
            streams = (make(np.random.default_rng(seed)) for seed in range(runs))
            found = np.concatenate([timed(stream, days) for stream in streams])
            ours, untimed = np.ma.masked_invalid(found[..., 0]).mean(axis=0).filled(np.nan)
            wider = np.nanmean(found[:, 0, :, 1] / found[:, 1, :, 1])
            rows.append([*ours, np.nanmean(ours), np.nanmean(untimed), wider])
            yield _row(name, rows[-1])
        yield _row("mean", np.ma.masked_invalid(rows).mean(axis=0).filled(np.nan)) + "\n"


def _row(name: str, cells: list[float]) -> str:
    return f"| {name} | " + " | ".join(f"{c:.1%}" for c in cells[:-1]) + f" | {cells[-1]:.2f} |"


def untimed_table(runs: int) -> Iterator[str]:
    yield "| events | " + " | ".join(metric.name for metric in BOUNDED) + " |"
    for title, found in (
        ("2 classes, 300 positives", two_classes(300, runs)),
        ("2 classes, 30 positives", two_classes(30, runs)),
        ("5 classes, 300 each", many_classes(5, 300, runs)),
        ("5 classes, 30 each", many_classes(5, 30, runs)),
    ):
        cells = [
            f"{np.mean(list(own.values())):.1%}, worst {min(own.values()):.1%} "
            f"at {min(own, key=own.get)}"
            for own in found.values()
        ]
        yield f"| {title} | " + " | ".join(cells) + " |"


def main() -> None:
    parser = argparse.ArgumentParser()
    parts = "untimed", "real", "simulated", "independent"
    parser.add_argument("part", nargs="?", choices=parts, default="untimed")
    parser.add_argument("files", nargs="*", type=Path, help="real logs of your own")
    parser.add_argument("--runs", type=int, help="of each cell (2,000) or stream (3)")
    parser.add_argument("--in-order", action="store_true", help="do not shuffle real logs' days")
    arguments = parser.parse_intermixed_args()
    if arguments.part == "untimed":
        lines = untimed_table(arguments.runs or 2000)
    elif arguments.part == "real":
        files = arguments.files or sorted(REAL.glob("*.parquet"))
        streams = {file.stem: Stream.read(file) for file in files}
        if arguments.in_order:
            lines = timed_table({name: lambda _, s=s: s for name, s in streams.items()}, 1)
        else:
            lines = timed_table(
                {name: s.steady for name, s in streams.items()}, arguments.runs or 3
            )
    else:
        traffic = SIMULATED if arguments.part == "simulated" else INDEPENDENT
        lines = timed_table({name: t.whole for name, t in traffic.items()}, arguments.runs or 3)
    for line in lines:
        print(line, flush=True)


if __name__ == "__main__":
    main()
