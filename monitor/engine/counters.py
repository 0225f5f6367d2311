"""What a live engine counts besides the events in its windows."""

from collections import Counter
from collections.abc import Container, Iterable
from itertools import chain
from typing import Any, NamedTuple

from msgspec import Struct, field
from msgspec.structs import asdict

from monitor.engine.join.counts import JoinCounts
from monitor.events.rejections import typed
from monitor.events.schema import HANDFUL

OUT_OF_RANGE = "score_out_of_range"
OF_SCHEMA = ("unknown_class", "no_positive_class", "bad_scores", "ambiguous_field")
TEXTS = ("causes", "doubts")  # which may quote events, and so stay out of `as_dict`

_RECENT = 1000  # events
_TOLERATED = 0.1  # so many rejected leave a biased sample
_ELSEWHERE = "the members withhold its results. Their own pages say why."


class Cause(NamedTuple):
    reason: str
    message: str
    lead: int  # rejections for this reason, less those for others

    def against(self, earlier: "Cause | None") -> "Cause":
        """The majority vote of Boyer and Moore (1981), with a lead that can be caught up."""
        if earlier is None or earlier.reason == self.reason:
            return self._replace(
                lead=min(self.lead + (earlier.lead if earlier else 0), _RECENT // 10)
            )
        winner = max(self, earlier, key=lambda cause: cause.lead)
        return winner._replace(lead=min(abs(self.lead - earlier.lead), _RECENT // 10))


class Counters(Struct):
    """All are by model, but for `rejected`, which is by reason."""

    rejected: Counter[str] = field(default_factory=Counter)
    unlabelled: Counter[str] = field(default_factory=Counter)  # and with no id to wait by
    late: Counter[str] = field(default_factory=Counter)
    pooled: Counter[str] = field(default_factory=Counter)
    # Recent events and those of them that were rejected, under the names of the stored formats.
    scores: Counter[str] = field(default_factory=Counter)
    out_of_range: Counter[str] = field(default_factory=Counter)
    # The same for the labels that came apart.
    labels: Counter[str] = field(default_factory=Counter)
    refused_labels: Counter[str] = field(default_factory=Counter)
    last_arrival: dict[str, int] = field(default_factory=dict)
    last_label: dict[str, int] = field(default_factory=dict)
    # Of life, other than those: a rejected or matured event. Each stop moves it on.
    last_sign: dict[str, int] = field(default_factory=dict)
    # The latest time that `evalmon send` has brought. Events up to it are a backlog, even if they
    # get their label or mature later.
    sent_until: dict[str, int] = field(default_factory=dict)
    # In which its counts began. If a fleet finds another, the model has been forgotten since.
    first_epoch: dict[str, int] = field(default_factory=dict)
    join: JoinCounts = field(default_factory=JoinCounts)
    causes: dict[str, Cause] = field(default_factory=dict)  # of most recent rejections
    doubts: dict[str, str] = field(default_factory=dict)  # about the meaning of the events

    def add(self, later: "Counters") -> None:
        """Counts add up, except that those of recent events fade as more come."""
        for (every, rejected), (more, _) in zip(self._recent(), later._recent(), strict=True):
            for model, count in more.items():
                for recent in (every, rejected):
                    recent[model] *= (1 - 1 / _RECENT) ** count  # type: ignore[assignment]
        for model, cause in later.causes.items():
            self.causes[model] = cause.against(self.causes.get(model))
        _update(self, later.as_dict())

    def forget(self, model: str) -> None:
        """What describes the model's present state. Counts of past faults stay."""
        self._forget_recent(model)
        self.join.forget(model)
        for counts in (self.unlabelled, self.last_arrival, self.last_label, self.sent_until):
            counts.pop(model, None)

    def erase(self, model: str) -> None:
        """All that is exported under the model's name."""
        self.forget(model)
        self.join.erase(model)
        for counts in (self.late, self.pooled, self.first_epoch):
            counts.pop(model, None)

    def without(self, models: Iterable[str]) -> "Counters":
        """A copy."""
        counters = Counters.of_dict(self.as_dict())
        counters.causes, counters.doubts = dict(self.causes), dict(self.doubts)
        for model in models:
            counters.erase(model)
        return counters

    def forget_recent_but(self, models: Container[str]) -> None:
        """A name all of whose events were rejected is no model, so no limit has counted it."""
        for name in [name for name in self.scores if name not in models]:
            self._forget_recent(name)

    def last_heard(self, model: str) -> int:
        times = self.last_arrival, self.last_label, self.last_sign
        return max(each.get(model, 0) for each in times)

    def withheld(self, model: str) -> str | None:
        """Why the model's results would mislead, if they would, and what to do."""
        return self.doubts.get(model) or self.rejecting(model)

    def rejecting(self, model: str) -> str | None:
        """The cause, if so many events are rejected that the rest are a biased sample."""
        cause = self.causes.get(model)
        # Scores on another scale are never slips.
        fewest = HANDFUL if cause and cause.reason != OUT_OF_RANGE else 0
        for (every, rejected), what in zip(self._recent(), ("events", "labels"), strict=True):
            if rejected[model] > max(_TOLERATED * every[model], fewest):
                if cause is None:
                    return _ELSEWHERE
                share = f"{rejected[model] / every[model]:.0%} of recent {what} are rejected"
                cure = f" If the model has changed for good, run: evalmon forget {typed(model)}"
                return f"{share}: {cause.message.rstrip('.')}.{cure * (cause.reason in OF_SCHEMA)}"
        return None

    def _recent(self) -> list[tuple[Counter[str], Counter[str]]]:
        return [(self.scores, self.out_of_range), (self.labels, self.refused_labels)]

    def _forget_recent(self, model: str) -> None:
        by_model: list[dict[str, Any]] = [*chain(*self._recent()), self.causes, self.doubts]
        for each in (*by_model, self.last_sign):
            each.pop(model, None)

    def coverage(self, model: str, seen: int) -> float | None:
        """The share of all the model's predictions that have a label."""
        return seen / every if (every := seen + self._lacking(model)) else None

    def unobservable_share(self, model: str, seen: int) -> float | None:
        hidden = self.join.unobservable[model]
        return hidden / (hidden + seen + self._lacking(model)) if hidden else None

    def _lacking(self, model: str) -> int:
        return self.unlabelled[model] + self.join.waiting[model] + self.join.expired[model]

    def for_fleet(self) -> dict[str, Any]:
        """A fleet takes a model for withheld where over a tenth of `scores` is `out_of_range`."""
        named = self.as_dict()
        named.get("join", {}).pop("classes", None)
        named.pop("last_sign", None)
        named.pop("sent_until", None)
        withheld = filter(self.withheld, [*self.scores, *self.doubts])
        marks = {model: self.scores[model] or 1 for model in withheld}
        named |= {"scores": named.get("scores", {}) | marks, "out_of_range": marks}
        return {name: own for name, own in named.items() if not name.endswith("labels")}

    def as_dict(self) -> dict[str, Any]:
        return _dump(self)

    @classmethod
    def of_dict(cls, state: dict[str, Any]) -> "Counters":
        counters = cls()
        _update(counters, state)
        return counters


def _dump(counts: Any) -> dict[str, Any]:
    named = {name: value for name, value in asdict(counts).items() if value and name not in TEXTS}
    return {name: dict(v) if isinstance(v, dict) else _dump(v) for name, v in named.items()}


def _update(counts: Any, state: dict[str, Any]) -> None:
    for name, values in state.items():
        if isinstance(own := getattr(counts, name), dict):
            own.update(values)  # which adds in a Counter, and replaces in a dict
        else:
            _update(own, values)
