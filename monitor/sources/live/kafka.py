"""One Kafka topic. Partitions are assigned, never balanced, and their offsets live in the store."""

import logging
import re
import time
from collections.abc import Generator
from contextlib import closing
from threading import Event
from typing import Any

from confluent_kafka import (
    Consumer,
    KafkaError,
    KafkaException,
    Message,
    TopicPartition,
)

from monitor.errors import InputError
from monitor.settings import Settings
from monitor.sources.lines import LineDecoder
from monitor.sources.live.kafka_messages import Bookmark, MessageBatch
from monitor.sources.live.kafka_options import client_options, without_secrets
from monitor.sources.live.kafka_registry import Registry
from monitor.sources.live.source import Delivery, Positions, SourceStatus
from monitor.units import MIB

log = logging.getLogger(__name__)

# In seconds:
_WAIT = 0.05  # for a batch to fill
_ASK_EVERY = 5  # whether the cluster is there, and whether the topic has grown
_PATIENCE = 2  # for its answer

_FIRST_BATCH = 64  # messages; later batches are sized by the bytes of the one before
_LARGEST_BATCH = 20_000


class KafkaTopic:
    def __init__(self, brokers: str, topic: str, settings: Settings) -> None:
        if not re.fullmatch(r"[A-Za-z0-9._-]{1,249}", topic):
            shown = topic.partition("?")[0]
            raise InputError(
                f"{shown!r}: expected only a topic's name. Settings go in kafka.options."
            )
        self._topic, self._name = topic, f"kafka://{brokers}/{topic}"
        self._kafka, self._options = settings.kafka, client_options(brokers, settings.kafka)
        self._decoder, self._registry = LineDecoder(self._name, settings), Registry(settings.kafka)
        self._problem: str | None = "connecting"
        self._last_error: str | None = None  # the client's own, which says more than a time-out
        self._next: dict[int, Bookmark] = {}  # of the partitions that are owned
        self._key = ""
        self._count: int | None = None
        self._lag: int | None = None
        try:  # without brokers it connects to nothing, and only checks the settings
            self._consumer(self._options | {"bootstrap.servers": "", "log_level": "0"}).close()
        except KafkaException as error:
            raise InputError(f"kafka.options: {self._explain(error.args[0])}") from None

    def statuses(self) -> list[SourceStatus]:
        owned = sorted(self._next)
        detail = self._problem or f"reading {len(owned)} of {self._count} partitions"
        status = SourceStatus(
            name=self._name,
            ok=not self._problem,
            detail=detail,
            lag=self._lag,
            lag_unit="messages",
            cluster=self._key,
            topic=self._topic,
            partitions=owned,
            partition_count=self._count,
        )
        return [status]

    def deliveries(self, stored: Positions, stopping: Event) -> Generator[Delivery, None, None]:
        self._next, self._key = {}, ""
        size, ask_at = _FIRST_BATCH, 0.0
        with closing(self._consumer(self._options)) as consumer:
            while not stopping.is_set():
                if time.monotonic() >= ask_at:
                    self._ask(consumer, stored)
                    ask_at = time.monotonic() + (1 if self._problem else _ASK_EVERY)
                if batch := self._without_errors(consumer.consume(size, _WAIT)):
                    messages = MessageBatch(self._name, batch, self._next, self._registry)
                    positions = {f"{self._key} {p}": own for p, own in messages.bookmarks.items()}
                    yield Delivery(messages.reads(self._decoder), positions, messages.locate)
                    self._next = self._next | messages.bookmarks
                    fitting = len(batch) * MIB // (messages.size + 1)
                    size = max(1, min(fitting, 4 * size, _LARGEST_BATCH))
                self._lag = self._measure_lag(consumer)

    def _consumer(self, options: dict[str, str]) -> Consumer:
        own: dict[str, Any] = {"error_cb": self._on_error, "logger": _ClientLog(options)}
        return Consumer(options | own)

    def _ask(self, consumer: Consumer, stored: Positions) -> None:
        """Takes up the partitions that are new, if the cluster answers."""
        try:
            cluster = consumer.list_topics(self._topic, _PATIENCE)
        except KafkaException as error:
            return self._fail(self._last_error or self._explain(error.args[0]))
        topic = cluster.topics[self._topic]
        if topic.error:
            return self._fail(self._explain(topic.error))
        # By the cluster's id, since its brokers' names may change while its offsets hold.
        key = f"kafka {cluster.cluster_id} {self._topic}"
        if key != self._key:
            consumer.incremental_unassign(consumer.assignment())
            self._key, self._next = key, {}
        owned = set(filter(self._kafka.owns, topic.partitions))
        new = {p: Bookmark(*stored(f"{key} {p}") or ()) for p in owned - set(self._next)}
        consumer.incremental_assign([own.start(self._topic, p) for p, own in new.items()])
        self._next, self._count = self._next | new, len(topic.partitions)
        if absent := sorted(set(self._kafka.partitions) - owned):
            return self._fail(f"the topic has no partition {absent[0]} (kafka.partitions)")
        if self._problem:
            log.info("reading a topic", extra={"source": self._name, "partitions": sorted(owned)})
        self._problem = self._last_error = None
        return None

    def _without_errors(self, batch: list[Message]) -> list[Message]:
        if not any(map(Message.error, batch)):
            return batch
        for error in filter(None, map(Message.error, batch)):
            # librdkafka looks for the group's coordinator, though reading needs none.
            if error.code() != KafkaError.GROUP_AUTHORIZATION_FAILED:
                self._fail(self._explain(error))
        return [message for message in batch if not message.error()]

    def _measure_lag(self, consumer: Consumer) -> int | None:
        """From what the last fetch said. The position also passes transactions' markers."""
        lags = []
        for place in consumer.position([TopicPartition(self._topic, p) for p in self._next]):
            low, high = consumer.get_watermark_offsets(place, cached=True) or (-1, -1)
            reached = place.offset if place.offset >= 0 else self._next[place.partition].offset
            if high >= 0:
                lags.append(max(high - max(reached, low), 0))
        return sum(lags) if lags or (self._key and not self._next) else None

    def _on_error(self, error: KafkaError) -> None:
        if error.code() == KafkaError._ALL_BROKERS_DOWN:
            self._fail(self._last_error or self._explain(error))
        else:
            self._last_error = self._explain(error)

    def _fail(self, problem: str) -> None:
        if self._problem in (None, "connecting"):
            log.warning("a source cannot be read", extra={"source": self._name, "why": problem})
        self._problem = problem

    def _explain(self, error: KafkaError) -> str:
        return without_secrets(error.str(), self._options)


class _ClientLog:
    """librdkafka's own lines, which among other things say when retention has passed an offset."""

    def __init__(self, options: dict[str, str]) -> None:
        self._options = options

    def log(self, level: int, form: str, *values: object) -> None:
        if level >= logging.WARNING or "debug" in self._options:
            log.warning("librdkafka", extra={"why": without_secrets(form % values, self._options)})
