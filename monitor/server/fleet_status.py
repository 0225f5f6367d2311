"""How the members are doing, for `/v1/status` and for Prometheus."""

import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from prometheus_client.metrics_core import Metric
from prometheus_client.registry import Collector

from monitor.fleet import wire
from monitor.fleet.aggregator import Aggregator, Merge
from monitor.fleet.deduplication import Membership, Partition
from monitor.outputs.exposition import Families
from monitor.server.page.readings import Ingestion
from monitor.server.routes import MAX_AGE, status_of
from monitor.server.sidecar_status import add_store

_LISTED = 20  # partitions in one sentence


class FleetStatus(Collector):
    flow = None

    def __init__(self, aggregator: Aggregator) -> None:
        self._aggregator = aggregator

    def ingestion(self) -> Ingestion:
        merge = self._aggregator.merge
        sources = [*map(row_of, merge.memberships), *_source_rows(merge)]
        return Ingestion(sources, [], self._aggregator.failure)

    def schema(self, model: str) -> None:
        """Each member reads its own events."""

    def document(self) -> dict[str, Any]:
        aggregator, (sources, rejections, failure) = self._aggregator, self.ingestion()
        store = {"bytes": aggregator.size, "failure": failure}
        return status_of(aggregator.read(MAX_AGE), sources, rejections) | {"store": store}

    def collect(self) -> Iterable[Metric]:
        families, aggregator = Families(), self._aggregator
        merge = aggregator.merge
        for membership in merge.memberships:
            labels = {"member": membership.member.name}
            help = "1 while the member answers, and nothing of it is left out"
            families.gauge("fleet_member_up", help, labels, membership.is_up)
            families.gauge(
                "fleet_member_age_seconds", "Since its last summary", labels, _age(membership)
            )
            for model, degraded in _health(membership).items():
                help = "1 while the model does worse than usual on this member alone"
                families.gauge("fleet_member_degraded", help, labels | {"model": model}, degraded)
        for size, window in merge.windows.items():
            count = sum(
                size in membership.summary.windows
                for membership in merge.memberships
                if membership.summary
            )
            help = "Members whose events are in the window"
            families.gauge("fleet_window_members", help, {"window": window.name}, count)
        for topic, owners in _by_topic(merge.owners).items():
            for number, count in owners.items():
                help = "Members that read the partition; should be 1"
                labels = {"topic": topic, "partition": str(number)}
                families.gauge("fleet_partition_owners", help, labels, count)
        for source in _sources(merge):
            labels, unit = {"source": source.name}, source.lag_unit
            families.gauge("source_up", "1 while the source can be read", labels, source.ok)
            families.gauge(f"source_lag_{unit}", f"Unread {unit}", labels, source.lag)
        add_store(families, aggregator.size, aggregator.failure, aggregator.settings)
        return families


def row_of(membership: Membership) -> dict[str, Any]:
    """A member, in the shape of a source."""
    member, age = membership.member, _age(membership)
    degraded = [model for model, is_degraded in _health(membership).items() if is_degraded]
    state = "failing" if membership.faults and member.state == "up" else member.state
    remarks = [member.problem, *membership.faults, *membership.notes]
    remarks += ["its last summary still counts"] * (state == "stale" and bool(membership.summary))
    remarks += [f"degraded: {', '.join(degraded)}"] * bool(degraded)
    said = "; ".join(remark.rstrip(".") for remark in remarks if remark)
    return {
        "name": member.name,
        "ok": membership.is_up,
        "detail": f"{state}; {said}" if said else state,
        "lag": None if age is None else round(age),
        "lag_unit": "seconds",
        "state": state,
        "degraded": degraded,
    }


def _age(membership: Membership) -> float | None:
    return None if membership.member.heard is None else time.monotonic() - membership.member.heard


def _health(membership: Membership) -> dict[str, bool]:
    """Whether each model that the member itself can watch is degraded there."""
    return {
        status["model"]: status["state"] == "degraded"
        for status in (membership.summary.record.alerts if membership.summary else ())
        if not status["segment"] and status["state"] != "learning"
    }


def _sources(merge: Merge) -> list[wire.SourceRecord]:
    """The members' own sources. Those of one name are one, which works only if all do."""
    by_name = defaultdict(list)
    for membership in merge.memberships:
        for source in membership.summary.record.sources if membership.summary else ():
            by_name[source.name, source.lag_unit].append(source)
    sources = {}
    for (name, unit), own in by_name.items():
        lags = [source.lag for source in own if source.lag is not None]
        lag = sum(lags) if len(lags) == len(own) else None
        sources[name] = wire.SourceRecord(name, all(source.ok for source in own), lag, unit)
    return list(sources.values())


def _source_rows(merge: Merge) -> Iterator[dict[str, Any]]:
    for source in _sources(merge):
        detail = "read by members" if source.ok else "some member cannot read it"
        lag = {"lag": source.lag, "lag_unit": source.lag_unit}
        yield {"name": source.name, "ok": source.ok, "detail": detail, **lag}
    for topic, owners in _by_topic(merge.owners).items():
        wrong = {
            "no owner": [number for number, count in owners.items() if not count],
            "several owners": [number for number, count in owners.items() if count > 1],
        }
        faults = [
            f"{what}: partition {', '.join(map(str, own[:_LISTED]))}" + " …" * (len(own) > _LISTED)
            for what, own in wrong.items()
            if own
        ]
        detail = "; ".join(faults) or f"each of {len(owners):,} partitions has one owner"
        lag = {"lag": None, "lag_unit": "messages"}
        yield {"name": f"topic {topic}", "ok": not faults, "detail": detail, **lag}


def _by_topic(owners: dict[Partition, int]) -> dict[str, dict[int, int]]:
    """A topic is named with its cluster only where several have one of that name."""
    clusters = Counter(topic for _, topic in {partition[:2] for partition in owners})
    topics: dict[str, dict[int, int]] = defaultdict(dict)
    for (cluster, topic, number), count in owners.items():
        topics[topic if clusters[topic] == 1 else f"{topic}@{cluster}"][number] = count
    return topics
