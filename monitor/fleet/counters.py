"""The members' counters as one set that never falls, since Prometheus reads a fall as a restart."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import Any, NamedTuple

from msgspec import Struct, field
from msgspec.structs import asdict

from monitor.engine.counters import TEXTS, Counters
from monitor.engine.join.counts import ANY_MODEL, JoinCounts
from monitor.engine.view import SeriesKey
from monitor.fleet import wire

Amounts = Counter[tuple[str, str]]  # by the counter's name, and its model or reason

SEEN = "seen"
_JOIN = "join."
_TIMES = {"last_arrival", "last_label"}
_LEVELS = {"scores", "out_of_range", "join.waiting", "join.waiting_labels"}
_NOT_SENT = {"join", "last_sign", "sent_until", "first_epoch", *TEXTS}
# A member counts these under no model once theirs is gone, and they are shown only as totals.
_TOTALS = {"join.repeated", "join.ignored", "join.damaged", "join.expired_labels"}
_NAMES = {*asdict(Counters()), *(_JOIN + name for name in asdict(JoinCounts()))} - _NOT_SENT
_MOST_ABSENT = 1000
_LATEST = 2**57  # µs


class MemberCounters(Struct, frozen=True):
    counts: Amounts = field(default_factory=Counter)  # these only rise
    levels: Amounts = field(default_factory=Counter)
    times: Amounts = field(default_factory=Counter)
    retired: frozenset[str] = frozenset()  # models whose counts stand, though they are not told
    first_epochs: Mapping[str, float] = {}  # by model


def flattened(record: wire.SummaryRecord, seen: Mapping[SeriesKey, int]) -> MemberCounters:
    """Leaves out the counters that only a newer member has. Raises ValueError."""
    counters = MemberCounters(
        retired=frozenset(record.retired), first_epochs=record.counters.get("first_epoch", {})
    )
    counters.counts.update({(SEEN, key.model): n for key, n in seen.items() if not key.segment})
    named = record.counters | {_JOIN + name: values for name, values in record.join.items()}
    for name in _NAMES & named.keys():
        own = counters.levels if name in _LEVELS else counters.counts
        for key, amount in named[name].items():
            if amount < 0 or (name in _TIMES and amount > _LATEST):
                raise ValueError(f"the counter {name} is out of range")
            key = ANY_MODEL if name in _TOTALS else key
            (counters.times if name in _TIMES else own)[name, key] += amount  # type: ignore[assignment]
    for model, amount in named.get("out_of_range", {}).items():
        if amount and not counters.levels["scores", model]:
            raise ValueError("scores are out of range, but there are none")
    return counters


def counters_of(counters: MemberCounters) -> Counters:
    state: dict[str, Any] = defaultdict(dict, join=defaultdict(dict))
    for amounts in (counters.counts, counters.levels, counters.times):
        for (name, key), amount in amounts.items():
            if name != SEEN:
                group = state["join"] if name.startswith(_JOIN) else state
                group[name.removeprefix(_JOIN)][key] = amount
    return Counters.of_dict(state)


class _Said(NamedTuple):
    counts: Amounts
    partitions: frozenset[Any]
    first_epochs: Mapping[str, float]


def _model(key: tuple[str, str]) -> str | None:
    """Whose count it is."""
    name, label = key
    if name == "join.delays":  # by bucket and model
        return label.partition(" ")[2]
    return None if name == "rejected" else label


class Totals:
    """A member that is away counts with what it last said."""

    def __init__(self) -> None:
        self.counts, self.times = Amounts(), Amounts()
        self._last: dict[str, _Said] = {}  # by identity, oldest first
        self._lost = Amounts()  # counted once, but in no member's counters any more

    def update(
        self, present: Mapping[str, tuple[MemberCounters, frozenset[Any]]], settled: bool
    ) -> None:
        """`present` has each counted member's counters and Kafka partitions, by identity.

        Whoever takes over a partition counts its events anew. So the former owner's counts go,
        and the totals stand still until the new owner has passed them, or is `settled`.
        """
        owned = frozenset().union(*(partitions for _, partitions in present.values()))
        before = self._last
        self._last = {
            identity: last
            for identity, last in self._last.items()
            if identity not in present and not last.partitions & owned
        }
        while len(self._last) > _MOST_ABSENT:
            self._lost += self._last.pop(next(iter(self._last))).counts
        for identity, (counters, partitions) in present.items():
            earlier, _, epochs = before.get(identity) or _Said(Amounts(), frozenset(), {})
            anew = {
                m for m, epoch in counters.first_epochs.items() if epochs.get(m, epoch) != epoch
            }
            self._lost.update({key: n for key, n in earlier.items() if _model(key) in anew})
            standing = {key: n for key, n in earlier.items() if _model(key) in counters.retired}
            epochs = {m: epochs[m] for m in counters.retired & epochs.keys()}
            self._last[identity] = _Said(
                Amounts({**standing, **counters.counts}),
                partitions,
                {**epochs, **counters.first_epochs},
            )
            self.times = self.times | counters.times
        total = self._lost.copy()
        for said in self._last.values():
            total.update(said.counts)
        if settled:
            self._lost += self.counts - total
        self.counts = Amounts(
            {key: max(total[key], self.counts[key]) for key in [*total, *self.counts]}
        )
