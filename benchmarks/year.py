"""A sidecar's year on an injected clock: `python -m benchmarks.year`. Prints a row every 30 days.

A model gets a version a week, and its labels up to 20 days late or never. Every fortnight another
model is tried for a week, and goes silent. In the first three quarters the engine is abandoned now
and then, between a commit and its checkpoint, and a new one starts from the folder.
"""

import tempfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from prometheus_client import CollectorRegistry, generate_latest

from monitor.engine.history_query import HistoryQuery
from monitor.outputs.prometheus import ResultsCollector
from monitor.units import SECOND, format_time
from tests.support.restarts import Restarts
from tests.support.streams import START

DAY, WEEK = 86_400, 7 * 86_400
_DAYS, _LATEST_LABEL, _NEVER = 365, 20 * DAY, 0.1
_BETWEEN_KILLS = 12 * DAY  # on average


class Month(NamedTuple):
    day: int
    events: int
    models: int
    series: int
    held: int  # bytes of windows and histories
    disk: int
    samples: int  # of a scrape


class Year:
    def __init__(self, folder: Path, a_day: int, tick: int, keep_days: int) -> None:
        """Events are sent every `tick` seconds."""
        self.store, self.kills = Restarts(folder / "data"), 0
        self._count, self._tick, self._keep = a_day * tick // DAY, tick, keep_days * DAY
        self._settings = {"segments": ["shop"], "join": {"max_wait": "30d"}}
        self._settings["history"] = {"keep": f"{keep_days}d"}
        self._random = np.random.default_rng(0)
        self._due = defaultdict(list)  # labels, by the tick at which they are sent
        self._truth = folder / "truth"  # each label's time, class, score and week

    def months(self) -> Iterator[Month]:
        self.store.start(**self._settings)
        for number in range(_DAYS * DAY // self._tick):
            passed = (number + 1) * self._tick
            self.store.clock.seconds = START + passed
            events = [*self._predictions(number), *self._due.pop(number, ()), *self._trial(passed)]
            assert self.store.send(*events).accepted == len(events)
            if passed < _DAYS * DAY * 0.75 and self._random.random() < self._tick / _BETWEEN_KILLS:
                self.store.start(**self._settings)
                self.kills += 1
            self.store.durable.maintain()
            if passed % (30 * DAY) < self._tick:
                yield self._month(passed // DAY)

    def check_history(self) -> tuple[int, int]:
        """Against scikit-learn. Returns how many days and versions' marks it has held right."""
        from sklearn.metrics import confusion_matrix, roc_auc_score  # once memory is measured

        live, now = self.store.durable.live, self.store.clock.seconds
        query = HistoryQuery.of(live.clock(), model="fraud")
        steps = {step["end"]: step for step in query.results(live.views(), live.engine.selection)}
        time, label, score, week = np.fromfile(self._truth).reshape(-1, 4).T
        time, label, score, week = (own[time < now] for own in (time, label, score, week))
        days = range(int(now - self._keep) // DAY + 1, int(time.max()) // DAY + 1)
        assert min(steps) >= _text(days[0] * DAY), "what has expired is gone"
        began = {f"week-{w:.0f}": time[week == w].min() for w in np.unique(week)}
        marks = 0
        for day in days:
            step, rows = steps[_text((day + 1) * DAY)], time // DAY == day
            assert step["confusion"] == confusion_matrix(label[rows], score[rows] >= 0.5).tolist()
            error = abs(step["metrics"]["roc_auc"] - roc_auc_score(label[rows], score[rows]))
            assert error <= step["auc_error_bound"] + 1e-12
            own = [{"version": v, "time": _text(t)} for v, t in began.items() if t // DAY == day]
            assert step.get("versions_began", []) == own
            marks += len(own)
        assert step["seen"] == len(time), "none is lost, or counted twice"
        return len(days), marks

    def _answers(self, count: int) -> tuple[np.ndarray, np.ndarray]:
        label = self._random.integers(2, size=count)
        return label, 1 / (1 + np.exp(1 - 2 * label - self._random.normal(size=count)))

    def _predictions(self, number: int) -> Iterator[dict]:
        random, count = self._random, self._count
        label, score = self._answers(count)
        made = START + number * self._tick + np.sort(random.integers(self._tick, size=count))
        known = made + (random.random(count) ** 4 * _LATEST_LABEL).astype(int)
        week, comes = (made - START) // WEEK, random.random(count) > _NEVER
        with self._truth.open("ab") as out:
            np.column_stack([known, label, score, week])[comes].tofile(out)
        for at in range(count):
            shared = {"model": "fraud", "id": f"{number}-{at}"}
            version, shop = f"week-{week[at]}", f"shop-{at % 5}"
            yield shared | {
                "model_version": version,
                "shop": shop,
                "time": int(made[at]),
                "score": float(score[at]),
            }
            if comes[at]:
                late = shared | {"time": int(known[at]), "label": int(label[at])}
                self._due[(known[at] - START) // self._tick].append(late)

    def _trial(self, passed: int) -> list[dict]:
        fortnight, rest = divmod(passed, 2 * WEEK)
        pairs = zip(*(own.tolist() for own in self._answers(self._count // 10)), strict=True)
        model = f"trial-{fortnight}"
        return [{"model": model, "label": a, "score": b} for a, b in pairs if rest < WEEK]

    def _month(self, day: int) -> Month:
        live, registry = self.store.durable.live, CollectorRegistry()
        registry.register(ResultsCollector(live.read, live.engine.selection))
        samples = generate_latest(registry).count(b"\nevalmon_")
        counts = len(live.engine.validator.classes), len(live.engine.series)
        seen = live.engine.series["fraud", ()].seen
        disk = sum(file.stat().st_size for file in self.store.folder.iterdir())
        return Month(day, seen, *counts, live.read().memory, disk, samples)


def _text(seconds: float) -> str:
    return format_time(int(seconds) * SECOND)


def _resident_megabytes() -> float:
    return int(Path("/proc/self/statm").read_text().split()[1]) * 4096 / 1e6


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        year = Year(Path(folder), a_day=5000, tick=DAY // 2, keep_days=120)
        print("| day | events | models | series | windows and history | process | disk | samples |")
        for day, events, models, series, held, disk, samples in year.months():
            sizes = f"{held / 1e6:.1f} MB | {_resident_megabytes():.0f} MB | {disk / 1e6:.0f} MB"
            print(
                f"| {day} | {events:,} | {models} | {series} | {sizes} | {samples:,} |", flush=True
            )
        print(
            "{} kills. The history is right on {} days, with {} marks.".format(
                year.kills, *year.check_history()
            )
        )
