"""On real traffic: how often an alert names a version, and how often equal versions differ.

python -m benchmarks.versions
"""

from collections import Counter
from dataclasses import replace

import numpy as np

from benchmarks.traffic import REAL, Stream
from monitor import compare
from monitor.api.columns import table_of
from monitor.engine.live import LiveEngine
from monitor.settings import load_settings
from monitor.units import DAY

_ALERTS, _COMPARISONS = 10, 100  # runs a stream
_CANARY = 0.3  # of the requests
_AFTER, _A_POST = 12_000, 4000  # events


def blamed(stream: Stream, is_new: np.ndarray) -> str:
    """The version that the first alert names."""
    live = LiveEngine(load_settings({}), lambda model: None, lambda: int(stream.time[-1]) + 1)
    live.on_alert.append((fired := []).append)
    for start in range(0, len(stream), _A_POST):
        rows = slice(start, start + _A_POST)
        versions = {"model_version": np.where(is_new[rows], "new", "old")}
        live.ingest(table_of(stream[rows].columns() | versions, {}))
        live.watch()
        if fired:
            return fired[0]["cause"].get("model_version", "none")
    return "no alert"


def alerts(real: Stream, seed: int) -> dict[str, str]:
    random = np.random.default_rng(seed)
    onset = int(np.clip(30 * len(real) / (real.years * 365), 8000, 30_000))
    stream = real.steady(random)[: onset + _AFTER]
    at, is_canary = np.arange(len(stream)), random.random(len(stream)) < _CANARY
    broken = stream.harmed("broken", onset, random)
    canary = replace(stream, scores=np.where(is_canary, broken.scores, stream.scores))
    return {
        "a broken release": blamed(broken, at >= onset),
        "a broken canary": blamed(canary, is_canary & (at >= onset)),
        "a fault long after a release": blamed(broken, at >= onset // 2),
        "a fault of both, in a canary": blamed(broken, is_canary & (at >= onset * 0.9)),
    }


def comparisons(real: Stream, seed: int) -> dict[str, str]:
    """Two weeks of one model, under two names."""
    random = np.random.default_rng(seed)
    start = random.integers(real.time[0], real.time[-1] - 14 * DAY)
    stream = real[slice(*real.time.searchsorted([start, start + 14 * DAY]))]
    is_late = stream.time >= start + 7 * DAY
    splits = {"a canary in the second week": is_late & (random.random(len(stream)) < _CANARY)}
    outcomes = {}
    for name, is_new in (splits | {"a week each": is_late}).items():
        log = stream.columns() | {"model": "m", "model_version": np.where(is_new, "new", "old")}
        outcomes[name] = "a winner" if compare("m@new", "m@old", log)["better"] else "none"
    return outcomes


def main() -> None:
    for file in sorted(REAL.glob("*.parquet")):
        real, counts = Stream.read(file), dict[str, Counter[str]]()
        for run, runs in ((alerts, _ALERTS), (comparisons, _COMPARISONS)):
            for seed in range(runs):
                for case, outcome in run(real, seed).items():
                    counts.setdefault(case, Counter())[outcome] += 1
        for case, own in counts.items():
            print(f"| {file.stem} | {case} | {dict(own)} |", flush=True)


if __name__ == "__main__":
    main()
