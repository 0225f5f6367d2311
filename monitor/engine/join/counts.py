"""What became of the predictions and labels that were sent apart."""

from collections import Counter
from collections.abc import Iterator

import numpy as np
from msgspec import Struct, field
from msgspec.structs import asdict

from monitor.arrays import Ints
from monitor.units import DAY, HOUR, MINUTE, SECOND

ANY_MODEL = ""
TALLIES = ("predicted", "paired", "true")
FEW_CLASSES = 16  # the others are tallied as one

DELAY_BOUNDS = [SECOND, 10 * SECOND, MINUTE, 10 * MINUTE, HOUR, 6 * HOUR]
DELAY_BOUNDS += [DAY, 3 * DAY, 7 * DAY, 30 * DAY, 90 * DAY]


class JoinCounts(Struct):
    """By model. A label that names none counts under ANY_MODEL."""

    waiting: Counter[str] = field(default_factory=Counter)  # predictions
    waiting_labels: Counter[str] = field(default_factory=Counter)
    expired: Counter[str] = field(default_factory=Counter)  # predictions
    expired_labels: Counter[str] = field(default_factory=Counter)
    evicted: Counter[str] = field(default_factory=Counter)  # those that expired early, for room
    repeated: Counter[str] = field(default_factory=Counter)
    corrected: Counter[str] = field(default_factory=Counter)
    reused: Counter[str] = field(default_factory=Counter)  # ids, by a different prediction
    ignored: Counter[str] = field(default_factory=Counter)  # labels dated before their id's last
    reported: Counter[str] = field(default_factory=Counter)  # predictions that got a label
    defaulted: Counter[str] = field(default_factory=Counter)
    unobservable: Counter[str] = field(default_factory=Counter)  # left out by --default-unless
    damaged: Counter[str] = field(default_factory=Counter)
    delay_seconds: Counter[str] = field(default_factory=Counter)
    delays: Counter[str] = field(default_factory=Counter)  # by "bucket model"
    # By "tally code model": what was predicted, and for pairs, what was predicted and true.
    classes: Counter[str] = field(default_factory=Counter)

    def add(self, later: "JoinCounts") -> None:
        for name, counts in asdict(later).items():
            getattr(self, name).update(counts)

    def observe_delays(self, model: str, delays: Ints) -> None:
        if not len(delays):
            return
        late_by = np.maximum(delays, 0)
        self.delay_seconds[model] += float(late_by.sum(dtype=float)) / SECOND  # type: ignore[assignment]
        for bucket, count in enumerate(np.bincount(np.searchsorted(DELAY_BOUNDS, late_by))):
            self.delays[f"{bucket} {model}"] += int(count)

    def observe_classes(self, model: str, *codes: Ints) -> None:
        """One column for each of `TALLIES`."""
        for tally, own in zip(TALLIES, codes, strict=True):
            for code, count in enumerate(_tallied(own)):
                self.classes[f"{tally} {code} {model}"] += count

    def tally(self, name: str, model: str) -> Ints:
        return np.array([self.classes[f"{name} {code} {model}"] for code in range(FEW_CLASSES + 1)])

    def forget(self, model: str) -> None:
        """What describes the model's present state."""
        self.waiting.pop(model, None)
        for key in [key for key in self.classes if key.split(" ", 2)[2] == model]:
            del self.classes[key]

    def erase(self, model: str) -> None:
        """What is exported only as a total stays in it."""
        self.forget(model)
        own = self.expired, self.corrected, self.reused, self.defaulted, self.unobservable
        for counts in (*own, self.reported, self.delay_seconds):
            counts.pop(model, None)
        for bucket in range(len(DELAY_BOUNDS) + 1):
            self.delays.pop(f"{bucket} {model}", None)
        for counts in (self.repeated, self.ignored, self.damaged, self.expired_labels):
            if model in counts:
                counts[ANY_MODEL] += counts.pop(model)

    def histogram(self, model: str) -> Iterator[tuple[float, int]]:
        """Each bound in seconds, with the number of labels that were at most that late."""
        total = 0
        for bucket, bound in enumerate([*DELAY_BOUNDS, np.inf]):
            total += self.delays[f"{bucket} {model}"]
            yield bound / SECOND, total

    def usual_delay(self, model: str) -> float:
        """The least bound within which 95% of the labels came, or else the last."""
        *bounds, (_, total) = self.histogram(model)
        return SECOND * next((b for b, count in bounds if count >= 0.95 * total), bounds[-1][0])


def _tallied(codes: Ints) -> list[int]:
    """No class counts as the first, and the classes past a few count as one."""
    if codes.max(initial=0) == 1:  # five times as fast
        return [len(codes) - (ones := int(np.count_nonzero(codes == 1))), ones]
    return list(np.bincount(codes.clip(0, FEW_CLASSES)).tolist())
