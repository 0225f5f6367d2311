"""The members' counters as one set that never falls, since Prometheus reads a fall as a restart."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import Any

from msgspec import Struct, field
from msgspec.structs import asdict

from monitor.engine.counters import TEXTS, Counters
from monitor.engine.join.counts import JoinCounts
from monitor.engine.view import SeriesKey
from monitor.fleet import wire

Amounts = Counter[tuple[str, str]]  # by the counter's name, and its model or reason

SEEN = "seen"
_JOIN = "join."
_TIMES = {"last_arrival", "last_label"}
_LEVELS = {"scores", "out_of_range", "join.waiting", "join.waiting_labels"}
_NOT_SENT = {"join", "last_sign", *TEXTS}
_NAMES = {*asdict(Counters()), *(_JOIN + name for name in asdict(JoinCounts()))} - _NOT_SENT
_MOST_ABSENT = 1000
_LATEST = 2**57  # µs


class MemberCounters(Struct, frozen=True):
    counts: Amounts = field(default_factory=Counter)  # these only rise
    levels: Amounts = field(default_factory=Counter)
    times: Amounts = field(default_factory=Counter)
    retired: frozenset[str] = frozenset()  # models whose counts stand, though they are not told


def flattened(record: wire.SummaryRecord, seen: Mapping[SeriesKey, int]) -> MemberCounters:
    """Leaves out the counters that only a newer member has. Raises ValueError."""
    counters = MemberCounters(retired=frozenset(record.retired))
    counters.counts.update({(SEEN, key.model): n for key, n in seen.items() if not key.segment})
    named = record.counters | {_JOIN + name: values for name, values in record.join.items()}
    for name in _NAMES & named.keys():
        own = counters.levels if name in _LEVELS else counters.counts
        for key, amount in named[name].items():
            if amount < 0 or (name in _TIMES and amount > _LATEST):
                raise ValueError(f"the counter {name} is out of range")
            (counters.times if name in _TIMES else own)[name, key] = amount  # type: ignore[assignment]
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


class Totals:
    """A member that is away counts with what it last said."""

    def __init__(self) -> None:
        self.counts, self.times = Amounts(), Amounts()
        self._last: dict[str, tuple[Amounts, frozenset[Any]]] = {}  # by identity, oldest first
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
            if identity not in present and not last[1] & owned
        }
        while len(self._last) > _MOST_ABSENT:
            self._lost += self._last.pop(next(iter(self._last)))[0]
        total = self._lost.copy()
        for identity, (counters, partitions) in present.items():
            earlier = before[identity][0] if identity in before else Amounts()
            standing = {key: n for key, n in earlier.items() if key[1] in counters.retired}
            self._last[identity] = Amounts({**standing, **counters.counts}), partitions
            self.times = self.times | counters.times
        for counts, _ in self._last.values():
            total.update(counts)
        if settled:
            self._lost += self.counts - total
        self.counts = Amounts(
            {key: max(total[key], self.counts[key]) for key in [*total, *self.counts]}
        )
