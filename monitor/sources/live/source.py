"""What a live source is."""

from collections.abc import Callable, Generator
from threading import Event
from typing import Any, NotRequired, Protocol, TypedDict

from msgspec import Struct, field

from monitor.events.rejections import Rejection
from monitor.sources.live.readers import Read

Positions = Callable[[str], Any]  # what the store has under a key, or None


class Delivery(Struct):
    """Rows, and the positions just past them. The two are committed together."""

    reads: list[Read]
    positions: dict[str, Any] = field(default_factory=dict)
    locate: Callable[[Rejection], Rejection] = lambda rejection: rejection


class SourceStatus(TypedDict):
    name: str
    ok: bool
    detail: str
    lag: int | None
    lag_unit: str  # bytes or messages
    cluster: NotRequired[str]  # tells equal topic names on two clusters apart
    topic: NotRequired[str]
    partitions: NotRequired[list[int]]  # those that this process owns
    partition_count: NotRequired[int | None]  # of the topic


class Source(Protocol):
    def deliveries(self, stored: Positions, stopping: Event) -> Generator[Delivery, None, None]:
        """Starts at the stored positions. Is resumed only once its last delivery is on disk."""

    def statuses(self) -> list[SourceStatus]:
        """One for each name that the user gave. Called from other threads, and never waits."""
