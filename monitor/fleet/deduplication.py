"""Which members count, so that no event counts twice."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from msgspec import Struct, field

from monitor.errors import InputError
from monitor.fleet.members import Member
from monitor.fleet.validation import MemberSummary
from monitor.settings import Settings


class Partition(NamedTuple):
    cluster: str
    topic: str
    number: int


class Membership(Struct):
    """A member's place in one merge."""

    member: Member
    summary: MemberSummary | None = None  # if it counts
    faults: list[str] = field(default_factory=list)  # why all or some of it is left out
    notes: list[str] = field(default_factory=list)
    is_alias: bool = False

    @property
    def fresh(self) -> MemberSummary | None:
        """Its summary, if that counts and is the answer to the last pull."""
        return self.summary if self.member.state == "up" else None

    @property
    def is_up(self) -> bool:
        return self.member.state == "up" and not self.faults


def partitions_of(summary: MemberSummary) -> frozenset[Partition]:
    return frozenset(
        Partition(source.cluster or "", source.topic, number)
        for source in summary.record.sources
        if source.topic
        for number in source.partitions
    )


def deduplicated(members: Sequence[Member]) -> list[Membership]:
    """Of two that hold the same events, one that responds goes before one that does not, and
    then the one that started first, so that the choice is steady."""
    memberships = [Membership(member) for member in members]
    with_summary = [
        (membership, membership.member.summary)
        for membership in memberships
        if membership.member.summary
    ]
    with_summary.sort(key=lambda pair: (pair[0].member.state != "up", pair[1].record.started))
    runs: dict[str, str] = {}  # these three hold members' names
    folders: dict[str, str] = {}
    owners: dict[Partition, str] = {}
    for membership, summary in with_summary:
        record, name, partitions = summary.record, membership.member.name, partitions_of(summary)
        if runs.setdefault(record.run, name) != name:
            membership.is_alias = True
            membership.notes.append(f"the same as {runs[record.run]}, and counted once")
        elif record.identity in folders and membership.member.state != "up":
            membership.notes.append(f"has moved to {folders[record.identity]}")
        elif record.identity in folders:
            membership.faults.append(
                f"left out: its data folder is a copy of that of {folders[record.identity]}. "
                "Start it with an empty one."
            )
        elif shared := sorted(partitions & owners.keys()):
            _, topic, number = shared[0]
            membership.faults.append(f"left out: {owners[shared[0]]} reads {topic}[{number}] too")
        else:
            membership.summary, folders[record.identity] = summary, name
            owners |= dict.fromkeys(partitions, name)
    return memberships


class Ownership:
    """How many responding members read each partition. Topics outlast their last reader."""

    def __init__(self) -> None:
        self._sizes: dict[tuple[str, str], int] = defaultdict(int)

    def count(self, memberships: Sequence[Membership]) -> dict[Partition, int]:
        readers = [
            s.member.summary for s in memberships if s.member.state == "up" and not s.is_alias
        ]
        owners = Counter[Partition]()
        sizes: dict[tuple[str, str], int] = defaultdict(int)
        for summary in filter(None, readers):
            owners.update(partitions_of(summary))
            for source in summary.record.sources:
                if source.topic and source.partition_count:
                    topic = source.cluster or "", source.topic
                    sizes[topic] = max(sizes[topic], source.partition_count)
        if all(membership.member.state == "up" for membership in memberships):
            self._sizes.clear()  # nobody is missing who might read another topic
        self._sizes |= sizes
        known = [Partition(*topic, n) for topic, size in self._sizes.items() for n in range(size)]
        return {partition: owners[partition] for partition in sorted(known)}


def refuse_foreign_partitions(positions: Iterable[str], settings: Settings) -> None:
    """`positions` are the store's keys. Its events cannot be told apart by partition, so those
    of one that has changed its owner cannot be taken out."""
    for key in sorted(positions):
        if key.startswith("kafka "):
            _, topic, partition = key.rsplit(" ", 2)
            if not settings.kafka.owns(int(partition)):
                raise InputError(
                    f"{settings.data_dir} holds events of {topic}[{partition}], which this replica "
                    "no longer reads, so a fleet would count them twice. Put --kafka-replica or "
                    "--kafka-partitions back; or start with an empty --data-dir, which is filled "
                    "from what Kafka retains."
                )
