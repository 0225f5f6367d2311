"""How often the comparisons and the ranking of segments raise a false alarm.

python -m benchmarks.comparison_simulation [untimed | swaps | power | segments] [FILE...]
"""

import argparse
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np

from benchmarks.traffic import REAL, Stream, Traffic
from monitor import Monitor, compare
from monitor.engine.results import ResultHeader, build_results
from monitor.engine.worst_segments import WorstSegment, worst_segments
from monitor.events.classes import ClassList
from monitor.stats.differences import ModelSample, compare_events
from monitor.stats.result import Result
from monitor.stats.sample import Sample
from monitor.stats.selection import select
from monitor.stats.sufficient import StackedStats, SufficientStats
from monitor.units import DAY

TESTED = ("roc_auc", "mcc", "f1", "accuracy")

Random = np.random.Generator


@dataclass(frozen=True)
class Case:
    events: int = 500
    classes: int = 2
    positives: float = 0.3
    decimals: int = 12
    weights: bool = False
    paired: bool = True


CASES = {
    "paired, 500 events": Case(),
    "paired, 100 events": Case(events=100),
    "paired, 2% positives of 5,000": Case(events=5000, positives=0.02),
    "paired, heavy ties": Case(decimals=1),
    "paired, weights": Case(weights=True),
    "paired, 4 classes": Case(classes=4),
    "unpaired, 500 events each": Case(paired=False),
    "unpaired, 4 classes": Case(classes=4, paired=False),
}


def rejections(case: Case, runs: int, seed: int = 0) -> dict[str, float]:
    """The share of runs with p < 0.05, for two equally good models that agree in part."""
    random, counts = np.random.default_rng(seed), Counter[str]()
    for _ in range(runs):
        first = _events(random, case)
        both = first, first if case.paired else _events(random, case)
        comparison = compare_events(*(_model(random, case, *e) for e in both), case.paired)
        counts.update(name for name in TESTED if comparison[name]["p"] < 0.05)
    return {name: counts[name] / runs for name in TESTED}


def _events(random: Random, case: Case) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
    chances = [1 - case.positives, case.positives] if case.classes == 2 else None
    label = random.choice(case.classes, case.events, p=chances)
    signal = random.normal(size=(case.classes, case.events))
    signal[label, np.arange(case.events)] += 2
    return label, signal, random.gamma(2, size=case.events) if case.weights else None


def _model(
    random: Random, case: Case, label: np.ndarray, signal: np.ndarray, weight: np.ndarray | None
) -> ModelSample:
    odds = np.exp(signal + 0.7 * random.normal(size=signal.shape))
    scores = (odds / odds.sum(axis=0)).round(case.decimals)
    positive, predicted = 1 if case.classes == 2 else None, scores.argmax(axis=0)
    shown = scores[1] if positive else scores
    sample = Sample(case.classes, positive, "probability", label, predicted, shown, weight)
    return ModelSample(
        "model", list(map(str, range(case.classes))), SufficientStats(sample), case.events
    )


@dataclass(frozen=True)
class Market:
    """Segments of 5 to 2,000 events, most of them small, in which the model is equally good."""

    segments: int = 200
    classes: int = 2
    mixes: bool = False  # each has a class mix of its own
    knows_mix: bool = False  # and the model's scores allow for it
    noise: float = 0.0  # the share of labels that are drawn anew
    weights: bool = False
    harm: float = 0.0  # the share of the model's skill that is lost in segment 0, of 1,000 events


MARKETS = {
    "alike": Market(),
    "1,000 alike": Market(segments=1000),
    "class mixes differ": Market(mixes=True),
    "class mixes differ, and the model knows": Market(mixes=True, knows_mix=True),
    "3% of labels are noise": Market(noise=0.03),
    "weights": Market(weights=True),
    "4 classes, mixes differ": Market(classes=4, mixes=True),
    "one has lost a quarter of its skill": Market(mixes=True, harm=0.25),
}


def ranking(market: Market, random: Random) -> list[WorstSegment]:
    classes = market.classes
    sizes = (5 * 400 ** random.random(market.segments) ** 2).astype(int)
    sizes[0] = 1000
    usual = np.array([0.8, 0.2]) if classes == 2 else np.full(classes, 1 / classes)
    mixes = random.dirichlet(4 * usual if market.mixes else 1e9 * usual, market.segments)
    mixes[0] = usual
    mix = mixes.clip(1e-6).repeat(sizes, axis=0).T
    label = (random.random(sizes.sum()) > mix.cumsum(axis=0)[:-1]).sum(axis=0)
    skill = np.linspace(1.2, 2, classes)[label]  # some classes are harder than others
    skill[: sizes[0]] *= 1 - market.harm
    logits = random.normal(size=mix.shape)
    logits[label, np.arange(len(label))] += skill
    odds = np.exp(1.6 * logits) * (mix if market.knows_mix else usual[:, None])
    scores, positive = odds / odds.sum(axis=0), 1 if classes == 2 else None
    drawn = random.integers(classes, size=len(label))
    label = np.where(random.random(len(label)) < market.noise, drawn, label)
    weight = random.gamma(2, size=len(label)) if market.weights else None
    shown, predicted = scores[1] if positive else scores, scores.argmax(axis=0)
    sample = Sample(classes, positive, "probability", label, predicted, shown, weight)
    return worst_segments(results_of(sample, sizes))


def results_of(sample: Sample, sizes: np.ndarray) -> list[Result]:
    """As a sidecar has them: the whole model with intervals, and the segments without."""
    codes = tuple(range(sample.classes))
    classes = ClassList(tuple(map(str, codes)), codes, sample.positive)
    selection, stats = select(["roc_auc", "recall", "intervals"]), SufficientStats(sample)
    header = ResultHeader("model", (), "all", None, len(sample.label), len(sample.label))
    [whole] = build_results([header], classes, stats, selection)
    ends = sizes.cumsum().tolist()
    windows = (
        SufficientStats(sample[end - size : end]) for size, end in zip(sizes, ends, strict=True)
    )
    headers = [
        header._replace(segment=(("shop", str(number)),), events=size)
        for number, size in enumerate(sizes.tolist())
    ]
    return [
        whole,
        *build_results(headers, classes, StackedStats.stack(windows, True), selection.stackable()),
    ]


def untimed_tables(runs: int) -> Iterator[str]:
    yield _header("two equal models", *TESTED)
    for name, case in CASES.items():
        yield _row(name, *rejections(case, runs).values())
    yield "\n" + _header("segments", "a sound one is called worse", "the harmed one is first")
    for name, market in MARKETS.items():
        random = np.random.default_rng(0)
        lists = [ranking(market, random) for _ in range(runs // 25)]
        harmed = {"shop": "0"} if market.harm else None
        false = np.mean(
            [any(e["evidence"] >= 1 and e["segment"] != harmed for e in own) for own in lists]
        )
        first = np.mean([own[0]["segment"] == harmed for own in lists]) if harmed else None
        yield _row(name, false, first)


DAYS = 14
Pair = tuple[Stream, Stream]
FORTNIGHTS = {
    "independent": Traffic(500, DAYS),
    "each day's own luck, slight": Traffic(500, DAYS, daily=0.02),
    "each day's own luck": Traffic(2000, DAYS, daily=0.04),
    "bursts of 50 by user": Traffic(500, DAYS, burst=50, by_user=0.1),
}


def fortnight(stream: Stream, random: Random) -> Stream:
    """Consecutive days of those that have events."""
    days = np.unique(stream.time // DAY)
    first = random.integers(len(days) - DAYS + 1)
    return stream[
        slice(*stream.time.searchsorted(DAY * (days[[first, first + DAYS - 1]] + [0, 1])))
    ]


def blurred(stream: Stream, noise: float, random: Random) -> Stream:
    """A worse model: the log-odds have noise added."""
    factors = np.exp(noise * random.normal(size=stream.scores.shape))
    odds = stream.scores * factors
    return replace(
        stream, scores=odds / (odds.sum(0) if odds.ndim == 2 else odds + 1 - stream.scores)
    )


def swapped(stream: Stream, random: Random, by_coin: bool = False) -> Pair:
    """Two equal models: a good and a worse one, whose names are swapped on a random half of the
    days. A coin for each day is harder, since it seldom gives each name as many good days."""
    days, day_of = np.unique(stream.time // DAY, return_inverse=True)
    draws = random.random(len(days))
    swaps = (draws < (0.5 if by_coin else np.median(draws)))[day_of]
    worse = blurred(stream, 1, random).scores
    return (
        replace(stream, scores=np.where(swaps, worse, stream.scores)),
        replace(stream, scores=np.where(swaps, stream.scores, worse)),
    )


def split(pair: Pair, random: Random) -> Pair:
    """Each event goes to one of the two models."""
    first = random.random(len(pair[0])) < 0.5
    return pair[0][first], pair[1][~first]


def winner(pair: Pair, paired: bool, timed: bool = True) -> str | None:
    logs = [{k: v for k, v in each.columns().items() if timed or k != "time"} for each in pair]
    return compare(*logs, unpaired=not paired, by_position=paired)["better"]


def winners(make: Callable[[Random], Pair], runs: int) -> list[float]:
    """How often one is named, paired and unpaired: with the times, and without them."""
    found = []
    for seed in range(runs):
        pair = make(random := np.random.default_rng(seed))
        both = (pair, True), (split(pair, random), False)
        found.append([bool(winner(*own, timed)) for timed in (True, False) for own in both])
    return np.mean(found, axis=0).tolist()


def swaps_table(files: list[Path], runs: int) -> Iterator[str]:
    yield _header("14 days of", "paired", "unpaired", "paired, untimed", "unpaired, untimed")
    for by_coin, file in product((False, True), files):
        days = partial(fortnight, Stream.read(file))
        found = winners(lambda r, days=days, coin=by_coin: swapped(days(r), r, coin), runs)
        yield _row(file.stem + ", by coin" * by_coin, *found)


def power_table(files: list[Path], runs: int) -> Iterator[str]:
    yield _header("14 days of", "paired", "unpaired", "paired, untimed", "unpaired, untimed")
    for name, traffic in FORTNIGHTS.items():
        yield _row(f"{name}: equal models", *winners(partial(rivals, traffic, 0), runs))
    for gap in (0.015, 0.03):
        make = partial(rivals, FORTNIGHTS["independent"], gap)
        yield _row(f"independent: AUCs {gap} apart", *winners(make, runs))
    for file in files:
        days = partial(fortnight, Stream.read(file))
        found = winners(lambda r, days=days: (own := days(r), blurred(own, 1, r)), runs // 5)
        yield _row(f"{file.stem}: one model is worse", *found)


def rivals(traffic: Traffic, gap: float, random: Random) -> Pair:
    """Two models on the same events, each with luck of its own. The second's AUC is `gap` lower."""
    events = traffic.whole(random)
    return tuple(
        _rescored(events, replace(traffic, auc=traffic.auc - own), random) for own in (0, gap)
    )


def _rescored(events: Stream, traffic: Traffic, random: Random) -> Stream:
    day, user = events.time // DAY, np.cumsum(random.random(len(events)) < 1 / traffic.burst)
    luck = traffic.daily * _drawn(day, random) + traffic.by_user * _drawn(user, random)
    return replace(events, scores=_scores(events.label, traffic.auc + luck, random))


def _drawn(groups: np.ndarray, random: Random) -> np.ndarray:
    """One normal draw for each group."""
    distinct, places = np.unique(groups, return_inverse=True)
    return random.normal(size=len(distinct))[places]


def _scores(label: np.ndarray, auc: np.ndarray, random: Random) -> np.ndarray:
    """Gaussian, with an AUC that is about right near 0.85."""
    gap = 1.47 + (auc - 0.85) * 6.07
    return 1 / (1 + np.exp(1 - 1.47 * (random.normal(size=len(label)) + (label - 0.5) * gap)))


@dataclass(frozen=True)
class Shops:
    """14 days of segments whose sizes differ thirtyfold. Swings are in AUC."""

    segments: int = 20
    events: int = 30_000
    shared: float = 0.0  # each day's luck, the same in all segments
    own: float = 0.0  # each day's luck in each segment
    burst: int = 1  # a user's events in a row, on average; a user keeps to one segment
    by_user: float = 0.0

    def log(self, random: Random, harm: float = 0.0) -> dict[str, np.ndarray]:
        """Segment 0 is of average size, and its AUC is lower by `harm`."""
        events = Traffic(self.events // DAYS, DAYS).whole(random)
        sizes = np.geomspace(1, 30, self.segments)
        sizes[0] = sizes[1:].mean()
        day, user = events.time // DAY, np.cumsum(random.random(len(events)) < 1 / self.burst)
        shop = random.choice(self.segments, user[-1] + 1, p=sizes / sizes.sum())[user]
        luck = self.shared * _drawn(day, random) + self.by_user * _drawn(user, random)
        luck += self.own * _drawn(day * self.segments + shop, random)
        scores = _scores(events.label, 0.85 + luck - harm * (shop == 0), random)
        return events.columns() | {"score": scores, "shop": shop}


SHOPS = {
    "20, independent": Shops(),
    "20, days' luck shared by all": Shops(shared=0.05),
    "20, each with its own days' luck": Shops(own=0.05),
    "3, each with its own days' luck": Shops(segments=3, own=0.05),
    "200, each with its own days' luck": Shops(segments=200, events=100_000, own=0.05),
    "20, bursts of 50 by user": Shops(burst=50, by_user=0.1),
    "200, bursts of 50 by user": Shops(segments=200, events=100_000, burst=50, by_user=0.1),
}


def called_worse(log: dict[str, np.ndarray]) -> tuple[set[str], set[str]]:
    """The segments with evidence from 1 up: as ranked, and if the events were independent."""
    monitor = Monitor(windows=["all"], segments=["shop"], alerting=False, history={"keep": "0s"})
    monitor.update_many(log)
    results = monitor.results()
    plain = [{k: v for k, v in each.items() if k != "fluctuations"} for each in results]
    return tuple(
        {each["segment"]["shop"] for each in worst_segments(own) if each["evidence"] >= 1}
        for own in (results, plain)
    )


def dealt(stream: Stream, random: Random, harm: float = 0.0) -> dict[str, np.ndarray]:
    """14 real days, whose hours are dealt out to ten segments. In segment 0, a share `harm` of the
    scores are replaced by random others."""
    days = fortnight(stream, random)
    hours, hour_of = np.unique(days.time // (DAY // 24), return_inverse=True)
    shop, scores = random.integers(10, size=len(hours))[hour_of], days.scores.copy()
    rows = np.flatnonzero((shop == 0) & (random.random(len(days)) < harm))
    scores[..., rows] = days.scores[..., random.integers(len(days), size=len(rows))]
    return replace(days, scores=scores).columns() | {"shop": shop}


def segments_table(files: list[Path], runs: int) -> Iterator[str]:
    columns = "a sound one is called worse", "if untimed", "a bad one is found", "if untimed"
    yield _header("segments", *columns)
    logs = {name: (shops.log, 0.15) for name, shops in SHOPS.items()}
    logs |= {f"10, of {file.stem}": (partial(dealt, Stream.read(file)), 1.0) for file in files}
    for name, (log, harm) in logs.items():
        random = np.random.default_rng(0)
        false = [list(map(bool, called_worse(log(random)))) for _ in range(runs)]
        found = [["0" in own for own in called_worse(log(random, harm))] for _ in range(runs // 4)]
        yield _row(name, *np.mean(false, axis=0), *np.mean(found, axis=0))


def _header(*titles: str) -> str:
    return f"| {' | '.join(titles)} |\n" + "| --- " * len(titles) + "|"


def _row(name: str, *shares: float | None) -> str:
    return f"| {name} | " + " | ".join("" if s is None else f"{s:.1%}" for s in shares) + " |"


def main() -> None:
    tables = {"swaps": swaps_table, "power": power_table, "segments": segments_table}
    runs = {"untimed": 10_000, "swaps": 1000, "power": 1000, "segments": 400}
    parser = argparse.ArgumentParser()
    parser.add_argument("part", nargs="?", choices=runs, default="untimed")
    parser.add_argument("files", nargs="*", type=Path, help="real logs of your own")
    parser.add_argument("--runs", type=int)
    arguments = parser.parse_intermixed_args()
    part, files = arguments.part, arguments.files or sorted(REAL.glob("*.parquet"))
    count = arguments.runs or runs[part]
    for line in tables[part](files, count) if part in tables else untimed_tables(count):
        print(line, flush=True)


if __name__ == "__main__":
    main()
