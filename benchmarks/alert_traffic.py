"""False alarms and delays of the alerts on dependent traffic, beside the three-sigma rule.

python -m benchmarks.alert_traffic [real | ordered | simulated | busy] [--streams N]
    [--harmed N] [FILE...]
"""

import argparse
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.peers.drift_detectors import three_sigma_by_day
from benchmarks.traffic import BUSY, HARMS, REAL, SIMULATED, Stream
from monitor.api.columns import table_of
from monitor.events.parsing import FieldReader
from monitor.offline.replay import Replay
from monitor.settings import load_settings
from monitor.stats.alert_status import AlertEvent
from monitor.units import HOUR, MINUTE

Make = Callable[[np.random.Generator], Stream]


def backtest(parts: Iterable[Stream]) -> list[AlertEvent]:
    """What `evalmon replay --alerts` lists, with default settings."""
    replay = Replay(load_settings({"metrics": "mcc"}), with_alerts=True)
    reader = FieldReader(replay.settings)
    replay.log.read(reader.read(table_of(part.columns(), {})) for part in parts)
    list(replay.results())
    return replay.alerts


def episodes(stream: Stream) -> list[tuple[int, int]]:
    return spans(backtest([stream]), len(stream))


def spans(lines: list[AlertEvent], events: int) -> list[tuple[int, int]]:
    """The events at which each episode began and ended."""
    ends = [*(line["seen"] for line in lines), events]
    return list(zip(ends[::2], ends[1::2], strict=False))


def table(makers: dict[str, Make], streams: int, harmed: int) -> Iterator[str]:
    yield (
        "| stream | false episodes a year (worst run) | three-sigma | events degraded (worst run) "
        f"| delay: {' | '.join(HARMS)} | flapping |\n" + "| --- " * 8 + "|"
    )
    rows = []
    for name, make in makers.items():
        runs = np.array([_run(make, seed, seed < harmed) for seed in range(streams)])
        rows.append(runs)
        yield _row(name, runs)
    yield _row("all", np.concatenate(rows))


def _run(make: Make, seed: int, with_harms: bool) -> list[float]:
    steady = make(random := np.random.default_rng(seed))
    false, count, start = episodes(steady), len(steady), len(steady) // 3
    theirs = len(three_sigma_by_day(steady)) / steady.years
    row = [len(false) / steady.years, theirs, sum(end - begun for begun, end in false) / count]
    if not with_harms:
        return row + [np.nan] * (2 * len(HARMS) + 1)
    flaps = 0
    for harm in HARMS:
        harmed = steady.harmed(harm, start, random)
        ours = [begun for begun, _ in episodes(harmed) if begun > start]
        peer = [begun for begun in three_sigma_by_day(harmed) if begun > start]
        # A harm that is never found has taken the rest of the stream.
        row += [np.log(min(found, default=count) - start) for found in (ours, peer)]
        flaps += len(ours) > 1
    return [*row, flaps / len(HARMS)]


def _row(name: str, runs: np.ndarray) -> str:
    (ours, theirs, degraded, *delays, flaps), worst = np.nanmean(runs, axis=0), runs.max(axis=0)
    pairs = np.exp(delays).reshape(-1, 2)
    cells = [f"{own / peer:.2f} ({own:,.0f} events)" for own, peer in pairs]
    return (
        f"| {name} | {ours:.1f} ({worst[0]:.1f}) | {theirs:.1f} | {degraded:.1%} ({worst[2]:.0%}) "
        f"| {' | '.join(cells)} | {flaps:.0%} |"
    )


def ordered(files: list[Path]) -> Iterator[str]:
    """With their seasons, so that an episode may well be true."""
    yield "| stream | episodes a year | three-sigma | events degraded |\n" + "| --- " * 4 + "|"
    for file in files:
        found = episodes(stream := Stream.read(file))
        ours, theirs = (len(each) / stream.years for each in (found, three_sigma_by_day(stream)))
        degraded = sum(end - begun for begun, end in found) / len(stream)
        yield f"| {file.stem} | {ours:.1f} | {theirs:.1f} | {degraded:.0%} |"


def busy(streams: int) -> Iterator[str]:
    yield "| stream | false episodes | then AUC falls by | and fires after |\n" + "| --- " * 4 + "|"
    for name, traffic, fall, runs in (
        ("300,000 a day for 20 days", BUSY, 0.1, streams),
        ("10,000,000 a day for 3 days", replace(BUSY, per_day=10_000_000, days=3), 0.25, 1),
    ):
        false, delays = 0, []
        for seed in range(runs):
            random = np.random.default_rng(seed)
            last = traffic.day(traffic.days, random, fall)  # from midnight, the quietest hour
            last = last[last.time < last.time[0] + 6 * HOUR]
            events = backtest(part for days in (traffic.each_day(random), [last]) for part in days)
            times = [np.datetime64(e["time"][:-1], "us").astype(int) for e in events[::2]]
            false += sum(time < last.time[0] for time in times)
            late = [(time - last.time[0]) / MINUTE for time in times if time >= last.time[0]]
            delays.append(min(late, default=np.inf))
        delay = f"{min(delays):.0f} to {max(delays):.0f} minutes"
        yield f"| {name} | {false} in {runs} runs | {fall} | {delay} |"


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument(
        "part", nargs="?", choices=("real", "ordered", "simulated", "busy"), default="real"
    )
    parser.add_argument("files", nargs="*", type=Path, help="real logs of your own")
    parser.add_argument("--streams", type=int, default=20, help="runs of each")
    parser.add_argument("--harmed", type=int, default=20, help="of those, that are harmed too")
    arguments = parser.parse_intermixed_args()
    files = arguments.files or sorted(REAL.glob("*.parquet"))
    runs = arguments.streams, arguments.harmed
    if arguments.part == "ordered":
        lines = ordered(files)
    elif arguments.part == "busy":
        lines = busy(arguments.streams)
    elif arguments.part == "simulated":
        lines = table({name: each.whole for name, each in SIMULATED.items()}, *runs)
    else:
        lines = table({file.stem: Stream.read(file).steady for file in files}, *runs)
    for line in lines:
        print(line, flush=True)


if __name__ == "__main__":
    main()
